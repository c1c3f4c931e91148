"""Frames in memory that the camera process fills and the station reads.

The memory is a file without a name, so it goes when its last user does, however that one ends.
"""

import mmap
import os
import weakref
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from spectragate.devices.camera.interface import CameraInfo
from spectragate.imaging.pixels import PixelFormat

_BUDGET_BYTES = 500_000_000
_LONGEST_CYCLE = 17  # ambient and 16 LEDs
_UNUSED_FOR = 100  # frames, after which a slot's memory is given back
_FREE, _LENT = b"\0", b"\1"


class Loan(msgspec.Struct, frozen=True, array_like=True):
    """Where a frame's rows lie in the ring's file, and the flag that keeps them there."""

    flag: int
    start: int
    stride: int


class Ring:
    """The shared memory through which frames pass.

    It holds a page of flags, the slots for copies of frames, and then the producer's own buffers.
    Each slot and buffer has a flag. Only the camera process marks one lent and only the station
    frees it, so no lock is needed. The station makes its `Ring` last, and so maps all of the file.
    """

    def __init__(self, descriptor: int, info: CameraInfo) -> None:
        pixel_format = PixelFormat.parse(info.pixel_format)
        self.row_bytes = pixel_format.row_bytes(info.width)
        self._height = info.height
        self._type = pixel_format.dtype
        self._slot_bytes = _whole_pages(self.row_bytes * info.height)
        affordable = _BUDGET_BYTES // self._slot_bytes
        self._slots = min(max(affordable, _LONGEST_CYCLE + 1), 8 * _LONGEST_CYCLE)
        self.descriptor, self._flags = descriptor, self._slots
        os.ftruncate(descriptor, max(os.fstat(descriptor).st_size, self._start(self._slots)))
        self._memory = mmap.mmap(descriptor, 0)
        self._lent = 0
        self._last_used: dict[int, int] = {}  # by slot, as a count of frames lent

    def extend(self, size: int) -> tuple[int, int]:
        """Add room for a buffer to the file, and return its flag and its start."""
        start = os.fstat(self.descriptor).st_size
        os.ftruncate(self.descriptor, start + _whole_pages(size))
        self._flags += 1
        return self._flags - 1, start

    def lend(self, flag: int, start: int, stride: int) -> Loan:
        self._mark(flag, _LENT)
        self._lent += 1
        return Loan(flag, start, stride)

    def is_free(self, flag: int) -> bool:
        return self._memory[flag : flag + 1] == _FREE

    def store(self, rows: NDArray[np.uint8]) -> Loan | None:
        """Copy a frame into a slot and lend that, unless all are lent."""
        # Always the lowest free slot: pages that are never touched cost no memory.
        slot = self._memory.find(_FREE, 0, self._slots)
        if slot < 0:
            return None
        loan = self.lend(slot, self._start(slot), self.row_bytes)
        np.copyto(self._rows(loan), rows)
        self._last_used[slot] = self._lent
        return loan

    def shrink(self) -> None:
        """Give back the memory of one slot that only a burst or a longer cycle has needed."""
        for slot, used in self._last_used.items():
            if self._lent - used >= _UNUSED_FOR and self.is_free(slot):
                self._memory.madvise(mmap.MADV_REMOVE, self._start(slot), self._slot_bytes)
                del self._last_used[slot]
                return

    def borrow(self, loan: Loan) -> tuple[NDArray[Any], Callable[[], None]]:
        """A frame's pixels, and what frees them: once, and by itself if the pixels are dropped."""
        rows = self._rows(loan)
        return rows.view(self._type), weakref.finalize(rows, self._mark, loan.flag, _FREE)

    def _rows(self, loan: Loan) -> NDArray[np.uint8]:
        shape = self._height, self.row_bytes
        return np.ndarray(shape, np.uint8, self._memory, loan.start, (loan.stride, 1))

    def _start(self, slot: int) -> int:
        return mmap.PAGESIZE + slot * self._slot_bytes

    def _mark(self, flag: int, state: bytes) -> None:
        self._memory[flag : flag + 1] = state


def _whole_pages(size: int) -> int:
    return -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
