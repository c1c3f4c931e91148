"""From the producer's buffers to the ring, accounting for every frame."""

import time
from typing import Any

import numpy as np
from genicam import gentl
from harvesters.core import Callback, ImageAcquirer

from spectragate.devices.camera.buffers import LENDABLE, SharedBuffers
from spectragate.devices.camera.features import Features
from spectragate.devices.camera.interface import CameraInfo
from spectragate.devices.camera.messages import Arrival
from spectragate.devices.camera.ring import Loan, Ring
from spectragate.errors import DeviceError

# The producer drops a frame in silence when it has no buffer, and harvesters gives it three.
# They need only bridge the time until this process has passed a frame on. A link carries
# so many bytes a second, so their bytes say how long that may take: 0.1 s at 10 Gbit/s.
_BUFFER_BUDGET_BYTES = 120_000_000
_FEWEST_BUFFERS, _MOST_BUFFERS = 4, 64


class FrameCounter:
    """Turns a camera's frame ids, which wrap, into ones that do not."""

    def __init__(self, *, skips_zero: bool) -> None:
        self._skips_zero = skips_zero  # GigE Vision's 16-bit ids go from 65535 to 1
        self._last = 0
        self._wrapped = 0

    def unwrap(self, frame_id: int) -> int:
        # A counter that restarts looks like a wrap after many lost frames, which is safe.
        if frame_id < self._last:
            self._wrapped += 2**16 - self._skips_zero if self._last < 2**16 else 2**32
        self._last = frame_id
        return self._wrapped + frame_id


class _Incomplete(Callback):  # type: ignore[misc]
    """Tells an incomplete buffer from a timeout: `try_fetch` returns None for both."""

    seen = False

    def emit(self, context: object = None) -> None:
        self.seen = True


class Acquisition:
    """A running acquisition. Each `fetch` waits up to `wait_ms`, holding the GIL."""

    def __init__(self, acquirer: Any, info: CameraInfo, ring: Ring, wait_ms: int) -> None:
        self._acquirer, self._info, self._ring, self._wait_ms = acquirer, info, ring, wait_ms
        features = Features(acquirer.remote_device.node_map)
        transport = _if_known(acquirer.device, "tl_type")
        self._counter = FrameCounter(skips_zero=transport == "GEV")
        self._ticks_per_s = (
            _if_known(acquirer.device, "timestamp_frequency")
            or features.read("GevTimestampTickFrequency")
            or (1e9 if transport == "U3V" else None)
        )
        self._incomplete = _Incomplete()
        acquirer.add_callback(ImageAcquirer.Events.INCOMPLETE_BUFFER, self._incomplete)
        acquirer.timeout_period_on_update_event_data_call = wait_ms
        affordable = _BUFFER_BUDGET_BYTES // (ring.row_bytes * info.height)
        buffers = min(max(affordable, _FEWEST_BUFFERS), _MOST_BUFFERS)
        acquirer.num_buffers = max(buffers, acquirer.min_num_buffers) + LENDABLE
        self._buffers = SharedBuffers(ring)
        self._spent: list[Any] = []  # buffers to be queued again
        acquirer._create_raw_buffers = self._buffers.allocate  # or else every frame is copied
        acquirer.start()

    def fetch(self) -> Arrival | None:
        """The next frame, or None if none came."""
        while self._spent:  # only now, so that clearing them has held up no frame's report
            self._buffers.queue(self._spent.pop())
        self._incomplete.seen = False
        # Raw, because harvesters would unpack the pixels, which takes longer than measuring them.
        buffer = self._acquirer.try_fetch(timeout=self._wait_ms / 2000, is_raw=True)
        arrived_s = time.monotonic()
        self._spent += self._buffers.take_back()
        if buffer is None:
            self._ring.shrink()
            return Arrival(None, None, None, arrived_s) if self._incomplete.seen else None
        frame_id, timestamp_us = _if_known(buffer, "frame_id"), self._timestamp_us(buffer)
        frame_id = None if frame_id is None else self._counter.unwrap(frame_id)
        return Arrival(self._pass_on(buffer), frame_id, timestamp_us, arrived_s)

    def _pass_on(self, buffer: Any) -> Loan | None:
        """Lend the buffer itself or else a copy, if the camera has sent the whole picture."""
        if (layout := self._layout(buffer)) is None:
            loan = None
        elif loan := self._buffers.lend(buffer, *layout):
            return loan
        else:
            shape, (start, stride) = (self._info.height, self._ring.row_bytes), layout
            rows = np.ndarray(shape, np.uint8, buffer.raw_buffer, start, (stride, 1))
            loan = self._ring.store(rows)
        self._spent.append(buffer)
        return loan

    def _layout(self, buffer: Any) -> tuple[int, int] | None:
        """Where the picture starts and how far apart its rows lie, or None if some are missing."""
        width, height, row_bytes = self._info.width, self._info.height, self._ring.row_bytes
        size = _if_known(buffer, "width") or width, _if_known(buffer, "height") or height
        if size != (width, height):
            raise DeviceError(f"the camera sent {size[0]} x {size[1]}, not {width} x {height}")
        start = _if_known(buffer, "image_offset") or 0
        stride = row_bytes + (_if_known(buffer, "padding_x") or 0)
        filled = _if_known(buffer, "size_filled") or len(buffer.raw_buffer)
        if filled < start + stride * (height - 1) + row_bytes:
            return None  # the rest of the buffer still holds an earlier frame
        return start, stride

    def _timestamp_us(self, buffer: Any) -> float | None:
        if nanoseconds := _if_known(buffer, "timestamp_ns"):
            return float(nanoseconds / 1000)
        ticks = _if_known(buffer, "timestamp")
        return ticks * 1_000_000 / self._ticks_per_s if ticks and self._ticks_per_s else None


def _if_known(module: Any, name: str) -> Any:
    """A fact about a buffer or a device, or None: GenTL makes nearly all of them optional."""
    try:
        return getattr(module, name)
    except (
        gentl.NotImplementedException,
        gentl.NotAvailableException,
        gentl.NoDataException,
        gentl.InvalidParameterException,
        gentl.InvalidIdException,
    ):
        return None
