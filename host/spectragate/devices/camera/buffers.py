"""The producer's buffers, laid in the ring's memory so that a frame can be lent without a copy."""

import ctypes
import mmap
import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectragate.devices.camera.ring import Loan, Ring

LENDABLE = 3  # an ambient frame and two lights. The producer gets so many buffers more
_MAP_FIXED = 0x10
# A buffer is never freed, or the allocator would hand out pages that the station may be reading.
_ALLOCATED: list[bytes] = []


class _Shared(NamedTuple):
    flag: int
    start: int  # of the buffer's first byte, in the ring's file
    private: tuple[slice, slice]  # its two ends, which share their pages with other objects
    content: NDArray[np.uint8]  # which, unlike `bytes`, can be written


class SharedBuffers:
    """Makes the buffers that harvesters announces, and keeps those that are on loan from it."""

    def __init__(self, ring: Ring) -> None:
        self._ring = ring
        self._shared: dict[int, _Shared] = {}  # by the id of its bytes
        self._on_loan: dict[int, Any] = {}  # GenTL's buffers, by their flags

    def allocate(self, count: int, size: int) -> list[bytes]:
        """Make buffers of so many bytes.

        The GenTL binding takes nothing but `bytes`, whose place cannot be chosen. So the ring's
        file is mapped over all the whole pages that each one spans.
        """
        buffers = [bytes(size) for _ in range(count)]
        _ALLOCATED.extend(buffers)
        for buffer in buffers:
            address = np.frombuffer(buffer, np.uint8).ctypes.data
            head = min(-address % mmap.PAGESIZE, size)
            middle = (size - head) // mmap.PAGESIZE * mmap.PAGESIZE
            flag, offset = self._ring.extend(mmap.PAGESIZE + size)
            if middle:
                _map_over(address + head, middle, self._ring.descriptor, offset + mmap.PAGESIZE)
            ends = slice(0, head), slice(head + middle, size)
            content = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))
            self._shared[id(buffer)] = _Shared(flag, offset + mmap.PAGESIZE - head, ends, content)
        return buffers

    def lend(self, buffer: Any, start: int, stride: int) -> Loan | None:
        """Lend a filled GenTL buffer, unless the producer cannot spare it."""
        shared = self._shared.get(id(raw := buffer.raw_buffer))
        if shared is None or len(self._on_loan) >= LENDABLE:
            return None
        if (start | stride) & 1:  # the station would have to copy 16-bit pixels at odd addresses
            return None
        for end in shared.private:
            os.pwrite(self._ring.descriptor, raw[end], shared.start + end.start)
        self._on_loan[shared.flag] = buffer
        return self._ring.lend(shared.flag, shared.start + start, stride)

    def take_back(self) -> list[Any]:
        """The GenTL buffers that the station has released since the last call."""
        return [self._on_loan.pop(flag) for flag in [*self._on_loan] if self._ring.is_free(flag)]

    def queue(self, buffer: Any) -> None:
        """Clear a GenTL buffer, and give it back to the producer.

        What a camera then fails to send is black, and never an earlier part's.
        """
        if shared := self._shared.get(id(buffer.raw_buffer)):
            whole = len(shared.content) & -8
            shared.content[:whole].view(np.uint64).fill(0)  # a third quicker than the binding's way
            shared.content[whole:] = 0
        buffer.parent.queue_buffer(buffer, clear_buffer=shared is None)


def _map_over(address: int, length: int, descriptor: int, offset: int) -> None:
    call = ctypes.CDLL(None, use_errno=True).mmap
    call.argtypes = ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long
    call.restype = ctypes.c_void_p
    access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED
    if call(address, length, access, flags, descriptor, offset) != address:
        raise OSError(ctypes.get_errno(), "cannot share the camera's buffers")
