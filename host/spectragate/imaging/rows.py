"""Rows of raw frames for compiled kernels, read in place whatever the format and the padding.

Kernels take frames as a table of addresses, so that one compilation serves every pixel format,
memory layout and number of lights. Nothing here checks bounds: callers do, before they call.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from spectragate.imaging.pixels import PACKINGS, PixelFormat, Pixels

Ints = NDArray[np.int64]
Codes = NDArray[np.uint16]
Singles = NDArray[np.float32]

_WORDS, _BYTES = -2, -1  # layouts; a packed one is its place in PACKINGS
_FIRST, _SECOND, _THIRD, _FOURTH = PACKINGS.values()
_CACHE_LINE = 64
SPAN = 512  # the most pixels read at a time, so that a kernel's work stays in the first-level cache
SCRATCH_ROW = 2 * SPAN + _CACHE_LINE  # in bytes, with room to unpack whole groups at both ends


class FrameTable:
    """Frames of one format. `rows` holds each one's address, stride in bytes, layout and bits."""

    def __init__(self, pixel_format: PixelFormat, frames: Sequence[Pixels]) -> None:
        self._frames = [  # held, so that the addresses stay good
            frame if frame.strides[1] == frame.itemsize and frame.flags.aligned else frame.copy()
            for frame in frames
        ]
        if pixel_format.packing:
            layout = list(PACKINGS).index(pixel_format.packing)
        else:
            layout = _BYTES if pixel_format.bits == 8 else _WORDS
        pixels, elements = pixel_format.group
        bits = 8 * pixel_format.dtype.itemsize * elements // pixels
        self.rows: Ints = np.array(
            [(frame.ctypes.data, frame.strides[0], layout, bits) for frame in self._frames]
        )


def workspace(floats: int) -> tuple[Singles, int]:
    """Floats that start on a cache line, and the address of four scratch rows that they keep alive.

    Wide loads and stores take twice as long across two lines.
    """
    memory = np.empty(floats + SCRATCH_ROW + _CACHE_LINE, np.float32)
    address = memory.ctypes.data
    skipped = -address % _CACHE_LINE
    return memory[skipped // 4 :][:floats], address + skipped + 4 * floats


@intrinsic
def _pointer(_context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.voidptr(types.int64), emit


@intrinsic
def _prefetch(_context: Any, pointer: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [arguments[0].type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", fnty=kind)
        builder.call(function, [arguments[0], word(0), word(2), word(1)])  # read, level 2, data

    return types.void(types.voidptr), emit


@njit(inline="always")
def prefetch_row(frames: Ints, frame: int, y: int, x: int, count: int) -> None:
    """Ask for pixels that are read soon: a processor does not foresee a jump of a whole row."""
    start = frames[frame, 0] + y * frames[frame, 1] + (x * frames[frame, 3] >> 3)
    for line in range(start & -_CACHE_LINE, start + (count * frames[frame, 3] >> 3), _CACHE_LINE):
        _prefetch(_pointer(line))  # type: ignore[call-arg]


@njit(inline="always")
def read_row(frames: Ints, frame: int, y: int, x: int, count: int, scratch: int) -> Codes:
    """`count` codes from (x, y) on: in place if they are 16-bit, else at address `scratch`."""
    start, layout = frames[frame, 0] + y * frames[frame, 1], frames[frame, 2]
    first = start + 2 * x if layout == _WORDS else _decode(start, layout, x, count, scratch)
    codes: Codes = carray(_pointer(first), count, np.uint16)  # type: ignore[call-arg]
    return codes


@njit(forceinline=True)
def _unpack(start: int, x: int, count: int, scratch: int, runs: Any) -> int:
    pixels = len(runs)
    first, groups = x // pixels, (x % pixels + count + pixels - 1) // pixels
    packed = carray(_pointer(start + first * (pixels + 1)), groups * (pixels + 1), np.uint8)  # type: ignore[call-arg]
    codes = carray(_pointer(scratch), groups * pixels, np.uint16)  # type: ignore[call-arg]
    for group in range(groups):
        for pixel in range(pixels):
            (low, low_from, low_bits), (high, high_from, high_bits) = runs[pixel]
            lower = packed[np.uint64(group * (pixels + 1) + low)] >> low_from
            upper = packed[np.uint64(group * (pixels + 1) + high)] >> high_from
            code = lower & (1 << low_bits) - 1 | (upper & (1 << high_bits) - 1) << low_bits
            codes[np.uint64(group * pixels + pixel)] = code
    return scratch + 2 * (x % pixels)


@njit
def _decode(start: int, layout: int, x: int, count: int, scratch: int) -> int:
    """Widen a row into `scratch` and return pixel x's address. Constant runs vectorise."""
    if layout == 0:
        return _unpack(start, x, count, scratch, _FIRST)
    if layout == 1:
        return _unpack(start, x, count, scratch, _SECOND)
    if layout == 2:
        return _unpack(start, x, count, scratch, _THIRD)
    if layout == 3:
        return _unpack(start, x, count, scratch, _FOURTH)
    narrow = carray(_pointer(start + x), count, np.uint8)  # type: ignore[call-arg]
    codes = carray(_pointer(scratch), count, np.uint16)  # type: ignore[call-arg]
    for pixel in range(count):
        codes[pixel] = narrow[pixel]
    return scratch
