"""The camera behind the rig's producer: its registers, its triggers and its faults."""

import struct
import threading
import time

import numpy as np
from genicam import gentl
from harvesters.util.pfnc import dict_by_names

from spectragate.imaging.pixels import PixelFormat
from spectragate.simulator.sensor import Sensor
from tests.rig.gentl import wire
from tests.rig.gentl.nodes import description, standard_nodes
from tests.rig.support import wait_for

_BUFFER, _DEVICE = gentl.BUFFER_INFO_CMD_LIST, gentl.DEVICE_INFO_CMD_LIST
_LOCKED_WHILE_STREAMING = {"Width", "Height", "PixelFormat", "ReverseX"}


class RigCamera:
    """A camera that harvesters finds through the .cti file at `producer`.

    `render(start_us, exposure_us, light)` gives the sensor's (height, width) codes. `sensor` sets
    its timing. `nodes` adds to or replaces the standard features, and None removes one. Writes to
    the `stuck` features are ignored. At a software trigger, `now()` gives `(start_us, light)`.
    Timestamps are in nanoseconds, or in ticks of `tick_hz`; 0 means none. `first_id=None` gives
    frames no ids. `transport` is only a label: nothing here touches a network.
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
        serial="R1",
        padding=0,
        tick_hz=None,
        first_id=1,
        transport="Custom",
    ):
        self.sensor = sensor or Sensor()
        self._render, self._now, self._stuck = render, now, stuck
        self._padding, self._tick_hz, self._first_id = padding, tick_hz, first_id
        self._serial, self._transport = serial, transport
        every = standard_nodes(width, height, [pixel_format], self.sensor) | (nodes or {})
        self._nodes = {name: node for name, node in every.items() if node}
        self._exposing = threading.RLock()
        self._faults = []
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "camera.xml").write_text(description(self._nodes))
        (folder / "module.xml").write_text(description({}))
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

    def pulse(self, start_us, width_us, light=None, line="Line0"):
        """A high pulse on a trigger input. Returns once the producer has the frame, if any."""
        if self._armed(line) and self.value("TriggerActivation", "FrameStart") != "FallingEdge":
            self._expose(start_us, width_us, light)

    def fail_next(self, *faults):
        """What befalls the next frames: None, "dropped", "incomplete", "short" or "resized".

        A short frame lacks its second half, yet the producer calls it complete. For a stray frame,
        call `pulse`.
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
            _DEVICE.DEVICE_INFO_VENDOR: "Spectragate",
            _DEVICE.DEVICE_INFO_MODEL: "Rig",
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
            if self._armed("Software"):
                start_us, light = self._now()
                self._expose(start_us, None, light)
        elif name not in self._stuck:
            rounds = name.startswith("ExposureTime")
            self._values[self._key(name)] = self.sensor.set_exposure(value) if rounds else value

    def _armed(self, source):
        return (
            self._streaming
            and self.value("TriggerMode", "FrameStart") == "On"
            and self.value("TriggerMode", "FrameBurstStart") == "Off"
            and self.value("TriggerSource", "FrameStart") == source
        )

    def _expose(self, start_us, width_us, light):
        with self._exposing:
            by_pulse = self.value("ExposureMode") == "TriggerWidth"
            self.sensor.timing = "pulse" if by_pulse else "shared"
            if (shot := self.sensor.trigger(start_us, width_us)) is None:
                return
            fault = self._faults.pop(0) if self._faults else None
            if fault != "dropped":
                codes = self._render(start_us, shot.exposure_us * shot.lit_share, light)
                self._wire.announce(self._facts(shot, self._transmit(codes), fault))

    def _transmit(self, codes):
        """Put a picture on the wire as the features have it, and return its size in bytes."""
        pixel_format = PixelFormat.parse(self.value("PixelFormat"))
        x, y = self.value("OffsetX") or 0, self.value("OffsetY") or 0
        codes = codes[:, ::-1] if self.value("ReverseX") else codes
        codes = codes[y : y + self.value("Height"), x : x + self.value("Width")]
        if self.value("GammaEnable") is not False and (gamma := self.value("Gamma") or 1) != 1:
            codes = pixel_format.full_scale * (codes / pixel_format.full_scale) ** gamma
        rows = np.ascontiguousarray(pixel_format.pack(codes)).view(np.uint8)
        padded = np.ndarray((len(rows), rows.shape[1] + self._padding), np.uint8, self._wire.pixels)
        padded[:, : rows.shape[1]], padded[:, rows.shape[1] :] = rows, 0xEE
        return padded.size

    def _facts(self, shot, size, fault):
        facts = {
            _BUFFER.BUFFER_INFO_IS_INCOMPLETE: fault == "incomplete",
            _BUFFER.BUFFER_INFO_SIZE_FILLED: size // 2 if fault == "short" else size,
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
