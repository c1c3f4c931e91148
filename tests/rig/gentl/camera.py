"""The camera behind the rig's producer: its registers, its triggers and its faults."""

import struct
import threading
import time

import numpy as np
from genicam import genapi, gentl
from harvesters.util.pfnc import dict_by_names

from spectragate.imaging.pixels import PixelFormat
from spectragate.simulator.sensor import Sensor
from tests.rig.gentl import wire
from tests.rig.gentl.nodes import description, standard_nodes
from tests.rig.support import wait_for

_BUFFER, _DEVICE = gentl.BUFFER_INFO_CMD_LIST, gentl.DEVICE_INFO_CMD_LIST
_LOCKED_WHILE_STREAMING = {"Width", "Height", "PixelFormat", "ReverseX"}
_FRAME_TRIGGERS = ("FrameStart", "ExposureStart", "FrameBurstStart")


class _Port(genapi.AbstractPort):
    def __init__(self, answer):
        super().__init__()
        self._answer = answer

    def read(self, address, length):
        return self._answer(wire.READ, address, b"")

    def write(self, address, data):
        self._answer(wire.WRITE, address, data)

    def get_access_mode(self):
        return genapi.EAccessMode.RW


class RigCamera:
    """A camera that harvesters finds through the .cti file at `producer`.

    `render(start_us, exposure_us, light)` gives the sensor's (height, width) codes. `sensor` sets
    its timing. `nodes` adds to or replaces the standard features, and None removes one. Writes to
    the `stuck` features are ignored. At a software trigger, `now()` gives `(start_us, light)`.
    Timestamps are in nanoseconds, or in ticks of `tick_hz`; 0 means none. `first_id=None` gives
    frames no ids. `transport` is only a label: nothing here touches a network.

    `family` takes the features of one of the `FAMILIES`. The producer gives `kind` as the vendor
    and the model, and `address` as the IP address. A `garbled` producer has no features of its own
    for the device, and words its errors in GBK. A `rolling` shutter spends one readout on clearing
    the rows, and then starts them one after another during a second.
    """

    def __init__(
        self,
        folder,
        render,
        width=64,
        height=48,
        pixel_format="BayerRG12",
        *,
        sensor=None,
        nodes=None,
        stuck=(),
        now=lambda: (time.monotonic() * 1e6, None),
        kind=("Spectragate", "Rig"),
        serial="R1",
        padding=0,
        tick_hz=None,
        first_id=1,
        transport="Custom",
        family=None,
        address=None,
        garbled=False,
        rolling=False,
    ):
        self.sensor = sensor or Sensor()
        self._render, self._now, self._stuck = render, now, stuck
        self._padding, self._tick_hz, self._first_id = padding, tick_hz, first_id
        self._serial, self._transport, self._rolling = serial, transport, rolling
        self._vendor, self._model = kind
        every = standard_nodes(width, height, [pixel_format], self.sensor)
        every |= (family.nodes(every) if family else {}) | (nodes or {})
        self._nodes = {name: node for name, node in every.items() if node}
        self._triggers = self._nodes["TriggerSelector"].choices
        self._frame_trigger = next(name for name in _FRAME_TRIGGERS if name in self._triggers)
        self._port = _Port(self._answer)
        self._exposing = threading.RLock()
        self._faults = []
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "camera.xml").write_text(description(self._nodes))
        constants = {"GevDeviceIPAddress": address} if address else {}
        (folder / "module.xml").write_text(description({}, **constants))
        if garbled:
            (folder / "garbled").touch()
        self._wire = wire.Wire(folder, (2 * width + padding) * height, self._answer)
        self.producer = str(self._wire.producer)
        self.replug()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unplug()

    @property
    def host_pid(self):
        """The process that last opened the camera."""
        return self._wire.host_pid

    def value(self, name, selected=None):
        """What a feature holds, for its selector's present choice or for `selected`."""
        if name not in self._nodes:
            return None
        return self._values.get(self._key(name, selected), self._nodes[name].initial)

    def node_map(self):
        """The camera's features in this process, with no producer between."""
        node_map = genapi.NodeMap()
        node_map.load_xml_from_string(description(self._nodes))
        node_map.connect(self._port, "Device")
        return node_map

    def listens_to(self, source):
        """Whether each trigger from this source, and nothing else, would start a frame."""
        on = [name for name in self._triggers if self.value("TriggerMode", name) == "On"]
        return on == [self._frame_trigger] and self.value("TriggerSource", *on) == source

    def pulse(self, start_us, width_us, light=None, line="Line0"):
        """A high pulse on a trigger input. Returns once the producer has the frame, if any."""
        falling = self.value("TriggerActivation", self._frame_trigger) == "FallingEdge"
        with self._exposing:
            if self._streaming and self.listens_to(line) and not falling:
                self._expose(start_us, width_us, light)

    def fail_next(self, *faults):
        """What befalls the next frames: None, "dropped", "incomplete", "short", "empty", "resized".

        A short frame lacks its second half, and an empty one everything, yet the producer calls
        them complete. For a stray frame, call `pulse`.
        """
        self._faults += faults

    def hang(self):
        """Stop answering. Returns once the host is stuck in a register access."""
        self._wire.asked.clear()
        self._wire.responsive.clear()
        wait_for(self._wire.asked.is_set)

    def resume(self):
        self._wire.responsive.set()

    def unplug(self):
        self._wire.unplug()

    def replug(self):
        self.restart()
        self._wire.plug()

    def restart(self):
        """Return to the state at power-up, without the producer noticing."""
        with self._exposing:  # or a frame under way would be sent in the format of power-up
            self._values, self._streaming = {}, False

    def _key(self, name, selected=None):
        selector = self._nodes[name].selector
        return name, selector and (selected or self.value(selector))

    def _answer(self, what, address, data):
        if what == wire.DEVICE_INFO:
            return self._device_info(address)
        name, node = list(self._nodes.items())[address // 8]
        if what == wire.WRITE:
            self._write(name, node.decode(data))
            return b""
        if name == "PayloadSize":
            row_bytes = PixelFormat.parse(self.value("PixelFormat")).row_bytes(self.value("Width"))
            return node.encode((row_bytes + self._padding) * self.value("Height"))
        return node.encode(self.value(name))

    def _device_info(self, fact):
        if fact == _DEVICE.DEVICE_INFO_ACCESS_STATUS:
            return struct.pack("<i", gentl.DEVICE_ACCESS_STATUS_LIST.DEVICE_ACCESS_STATUS_READWRITE)
        if fact == _DEVICE.DEVICE_INFO_TIMESTAMP_FREQUENCY:
            if not self._tick_hz or "GevTimestampTickFrequency" in self._nodes:
                raise wire.RefusedError(wire.NOT_AVAILABLE)
            return struct.pack("<Q", self._tick_hz)
        texts = {
            _DEVICE.DEVICE_INFO_VENDOR: self._vendor,
            _DEVICE.DEVICE_INFO_MODEL: self._model,
            _DEVICE.DEVICE_INFO_TLTYPE: self._transport,
            _DEVICE.DEVICE_INFO_SERIAL_NUMBER: self._serial,
        }
        return texts.get(fact, "rig").encode() + b"\0"

    def _write(self, name, value):
        if self._streaming and name in _LOCKED_WHILE_STREAMING:
            raise wire.RefusedError(wire.ACCESS_DENIED)
        if name in ("AcquisitionStart", "AcquisitionStop"):
            self._streaming = name == "AcquisitionStart"
        elif name == "TriggerSoftware":
            if self._streaming and self.listens_to("Software"):
                start_us, light = self._now()
                self._expose(start_us, None, light)
        elif name not in self._stuck:
            rounds = name in ("ExposureTime", "ExposureTimeAbs")
            self._values[self._key(name)] = self.sensor.set_exposure(value) if rounds else value

    def _expose(self, start_us, width_us, light):
        with self._exposing:
            by_pulse = self.value("ExposureMode") == "TriggerWidth"
            self.sensor.timing = "pulse" if by_pulse else "shared"
            if (shot := self.sensor.trigger(start_us, width_us)) is None:
                return
            fault = self._faults.pop(0) if self._faults else None
            if fault != "dropped":
                codes = self._render(start_us, shot.exposure_us * shot.lit_share, light)
                if self._rolling and width_us is not None:
                    codes = self._roll(codes, shot.exposure_us, width_us)
                self._wire.announce(self._facts(shot, self._transmit(codes), fault))

    def _roll(self, codes, exposure_us, lit_us):
        """Darken each row by the part of its exposure that comes after the light."""
        starts_us = self.sensor.readout_us * np.linspace(1, 2, len(codes))
        shares = ((lit_us - starts_us) / exposure_us).clip(0, 1)
        return (codes * shares[:, None]).astype(codes.dtype)

    def _transmit(self, codes):
        """Put a picture on the wire as the features have it, and return its size in bytes."""
        pixel_format = PixelFormat.parse(self.value("PixelFormat"))
        x, y = self.value("OffsetX") or 0, self.value("OffsetY") or 0
        codes = codes[:, ::-1] if self.value("ReverseX") else codes
        codes = codes[y : y + self.value("Height"), x : x + self.value("Width")]
        codes = self._process(codes, pixel_format.full_scale)
        rows = np.ascontiguousarray(pixel_format.pack(codes)).view(np.uint8)
        padded = np.ndarray((len(rows), rows.shape[1] + self._padding), np.uint8, self._wire.pixels)
        padded[:, : rows.shape[1]], padded[:, rows.shape[1] :] = rows, 0xEE
        return padded.size

    def _process(self, codes, full_scale):
        """Basler's saturation, which mixes the colours of each 2 x 2 cell, and tone curves."""
        if (saturation := self.value("BslSaturation") or 1) != 1:
            cells = codes.reshape(len(codes) // 2, 2, -1, 2)
            grey = cells.mean(axis=(1, 3), keepdims=True)
            codes = (grey + saturation * (cells - grey)).clip(0, full_scale).reshape(codes.shape)
        gamma = 1 if self.value("GammaEnable") is False else self.value("Gamma") or 1
        if self.value("BslColorSpace") == "sRgb":
            gamma /= 2.2
        return codes if gamma == 1 else full_scale * (codes / full_scale) ** gamma

    def _facts(self, shot, size, fault):
        facts = {
            _BUFFER.BUFFER_INFO_IS_INCOMPLETE: fault == "incomplete",
            _BUFFER.BUFFER_INFO_SIZE_FILLED: {"short": size // 2, "empty": 0}.get(fault, size),
            _BUFFER.BUFFER_INFO_WIDTH: self.value("Width") - 2 * (fault == "resized"),
            _BUFFER.BUFFER_INFO_HEIGHT: self.value("Height"),
            _BUFFER.BUFFER_INFO_XPADDING: self._padding,
            _BUFFER.BUFFER_INFO_PAYLOADTYPE: gentl.PAYLOADTYPE_INFO_IDS.PAYLOAD_TYPE_IMAGE,
            _BUFFER.BUFFER_INFO_PIXELFORMAT: dict_by_names[self.value("PixelFormat")],
            _BUFFER.BUFFER_INFO_CONTAINS_CHUNKDATA: False,
        }
        if self._first_id is not None:
            count = self._first_id + shot.id - 1
            wraps = self._transport == "GEV"
            facts[_BUFFER.BUFFER_INFO_FRAMEID] = (count - 1) % 65535 + 1 if wraps else count
        if self._tick_hz is None:
            facts[_BUFFER.BUFFER_INFO_TIMESTAMP_NS] = round(shot.timestamp_us * 1000)
        elif self._tick_hz:
            facts[_BUFFER.BUFFER_INFO_TIMESTAMP] = round(shot.timestamp_us * self._tick_hz / 1e6)
        return facts
