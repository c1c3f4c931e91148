"""Frames in memory that the camera process fills and the station reads.

The memory is a file without a name, so it goes when its last user does, however that one ends.
"""

import mmap
import os
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectragate.devices.camera.interface import CameraInfo
from spectragate.imaging.pixels import PixelFormat

_BUDGET_BYTES = 500_000_000
_LONGEST_CYCLE = 17  # ambient and 16 LEDs
_FREE, _LENT = b"\0", b"\1"


class Ring:
    """A page of flags, one for each slot, and then the slots.

    Only the camera process marks a slot lent and only the station frees it, so no lock is needed.
    """

    def __init__(self, descriptor: int, info: CameraInfo) -> None:
        pixel_format = PixelFormat.parse(info.pixel_format)
        self.row_bytes = pixel_format.row_bytes(info.width)
        self._height = info.height
        self._type = pixel_format.dtype
        self._slot_bytes = -(-self.row_bytes * info.height // mmap.PAGESIZE) * mmap.PAGESIZE
        affordable = _BUDGET_BYTES // self._slot_bytes
        self._slots = min(max(affordable, _LONGEST_CYCLE + 1), 8 * _LONGEST_CYCLE)
        os.ftruncate(descriptor, mmap.PAGESIZE + self._slots * self._slot_bytes)
        self._memory = mmap.mmap(descriptor, 0)

    def store(self, rows: NDArray[np.uint8]) -> int | None:
        """Copy a frame in and return its slot, or None if all are lent."""
        # Always the lowest free slot: pages that are never touched cost no memory.
        slot = self._memory.find(_FREE, 0, self._slots)
        if slot < 0:
            return None
        np.copyto(self._rows(slot), rows)
        self._mark(slot, _LENT)
        return slot

    def borrow(self, slot: int) -> tuple[NDArray[Any], Callable[[], None]]:
        """A slot's pixels, and what frees it: once, and by itself if the pixels are dropped."""
        rows = self._rows(slot)
        return rows.view(self._type), weakref.finalize(rows, self._mark, slot, _FREE)

    def _rows(self, slot: int) -> NDArray[np.uint8]:
        start = mmap.PAGESIZE + slot * self._slot_bytes
        return np.ndarray((self._height, self.row_bytes), np.uint8, self._memory, start)

    def _mark(self, slot: int, flag: bytes) -> None:
        self._memory[slot : slot + 1] = flag
