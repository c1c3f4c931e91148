"""Rows of raw frames for compiled kernels, read in place whatever the format and the padding.

Kernels take frames as a table of addresses, so that one compilation serves every pixel format,
memory layout and number of lights. Nothing here checks bounds: callers do, before they call.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import cfunc, types
from numba.np.numpy_support import carray
from numpy.typing import NDArray

from spectragate.imaging.kernels.compiled import inlined, instruction, step, versioned
from spectragate.imaging.kernels.lanes import LANES
from spectragate.imaging.pixels import PACKINGS, PixelFormat, Pixels
from spectragate.spectra.grid import Ints, Singles

Codes = NDArray[np.uint16]

_DECODER = types.int64(*[types.int64] * 4)
_CACHE_LINE = 64
SPAN = 2048  # the most pixels read at a time
SCRATCH_ROW = 2 * SPAN + _CACHE_LINE  # in bytes, with room to unpack whole groups at both ends
_SCRATCH_BYTES = 13 * SCRATCH_ROW  # the most rows that a kernel reads at once
_FLOATS = 4 * SPAN  # the most that a kernel works in


class FrameTable:
    """Frames of one format.

    `rows` holds each one's address, stride, decoder, bits of a pixel, and width in pixels.
    """

    def __init__(self, pixel_format: PixelFormat, frames: Sequence[Pixels]) -> None:
        self._frames = [  # held, so that the addresses stay good
            frame if frame.strides[1] == frame.itemsize and frame.flags.aligned else frame.copy()
            for frame in frames
        ]
        decoder = _decoder(pixel_format.packing).address if pixel_format.dtype == np.uint8 else 0
        pixels, elements = pixel_format.group
        bits = 8 * pixel_format.dtype.itemsize * elements // pixels
        width = frames[0].shape[1] // elements * pixels
        self.rows: Ints = np.array(
            [(_address(frame), frame.strides[0], decoder, bits, width) for frame in self._frames]
        )


def _address(frame: Pixels) -> int:
    return int(frame.__array_interface__["data"][0])  # several times as quick as `ctypes`


@instruction
def scratch_space(_context: Any) -> Any:
    """The address of scratch rows on the calling kernel's own stack, followed by its `floats_in`.

    It starts on a cache line, since wide loads and stores take twice as long across two.
    """

    def emit(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        with builder.goto_entry_block():
            space = builder.alloca(ir.IntType(8), _SCRATCH_BYTES + 4 * _FLOATS)
        space.align = _CACHE_LINE
        return builder.ptrtoint(space, ir.IntType(64))

    return types.int64(), emit


@instruction
def _pointer(_context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.voidptr(types.int64), emit


@instruction
def address_of(_context: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array = context.make_array(row)(context, builder, arguments[0])
        return builder.ptrtoint(array.data, ir.IntType(64))

    return types.int64(row), emit


@instruction
def _call(_context: Any, decoder: Any, start: Any, x: Any, count: Any, scratch: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        function = builder.inttoptr(arguments[0], ir.FunctionType(word, [word] * 4).as_pointer())
        return builder.call(function, arguments[1:])

    return types.int64(*[types.int64] * 5), emit


@instruction
def _prefetch(_context: Any, pointer: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [arguments[0].type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", fnty=kind)
        builder.call(function, [arguments[0], word(0), word(3), word(1)])  # read, level 1, data

    return types.void(types.voidptr), emit


@inlined
def codes_at(address: int, count: int) -> Codes:
    return carray(_pointer(address), count, np.uint16)


@inlined
def floats_in(scratch: int) -> Singles:
    """The floats that a kernel works in, which follow the rows of its `scratch_space`."""
    return carray(_pointer(scratch + _SCRATCH_BYTES), _FLOATS, np.float32)


@inlined
def row_address(frames: Ints, frame: int, y: int, x: int) -> int:
    return int(frames[frame, 0] + y * frames[frame, 1] + (x * frames[frame, 3] >> 3))


@inlined
def prefetch(address: int) -> None:
    """Ask for memory that is read soon: a processor does not foresee a jump of a whole row.

    The address need not exist. A processor drops most of a burst, so ask within a loop of work.
    """
    _prefetch(_pointer(address))


@inlined
def prefetch_row(frames: Ints, frame: int, y: int, x: int, count: int) -> None:
    start = row_address(frames, frame, y, x)
    for line in range(start & -_CACHE_LINE, start + (count * frames[frame, 3] >> 3), _CACHE_LINE):
        prefetch(line)


@inlined
def read_row(frames: Ints, frame: int, y: int, x: int, count: int, scratch: int) -> Codes:
    """`count` codes from (x, y) on: in place where that can be, or else at address `scratch`.

    The memory behind them may be read up to a whole number of pairs of lanes.
    """
    start, decoder = frames[frame, 0] + y * frames[frame, 1], frames[frame, 2]
    if decoder:
        first = _call(decoder, start, x, count, scratch)
    elif x + (count + 2 * LANES - 1 & -2 * LANES) > frames[frame, 4]:
        first = _copy(start + 2 * x, count, scratch)
    else:
        first = start + 2 * x
    return codes_at(first, count)


@step
def _copy(address: int, count: int, scratch: int) -> int:
    codes, copy = codes_at(address, count), codes_at(scratch, count)
    for i in range(count):
        copy[i] = codes[i]
    return scratch


@cache
def _decoder(packing: str | None) -> Any:
    """A C function that widens part of a row into scratch, and returns its first pixel's address.

    Each packing has its own, compiled when it is first met: constant runs let the loop vectorise.
    """
    runs = PACKINGS[packing] if packing else (((0, 0, 8), (0, 0, 0)),)
    pixels, size = len(runs), len(runs) + bool(packing)

    def decode(start: int, x: int, count: int, scratch: int) -> int:
        groups = (x % pixels + count + pixels - 1) // pixels
        packed = carray(_pointer(start + x // pixels * size), groups * size, np.uint8)
        codes = codes_at(scratch, groups * pixels)
        for group in range(groups):
            for pixel in range(pixels):
                (low, low_from, low_bits), (high, high_from, high_bits) = runs[pixel]
                lower = packed[np.uint64(group * size + low)] >> low_from & (1 << low_bits) - 1
                upper = packed[np.uint64(group * size + high)] >> high_from & (1 << high_bits) - 1
                codes[np.uint64(group * pixels + pixel)] = lower | upper << low_bits
        return scratch + 2 * (x % pixels)

    return cfunc(_DECODER, cache=True)(versioned(decode, packing or "8"))
