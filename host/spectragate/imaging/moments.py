"""Means, variances and clipping of rectangles on the raw mosaic, in one pass over their pixels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from spectragate.imaging.pixels import PixelFormat, Pixels
from spectragate.imaging.rows import SPARE, FrameTable, Ints, prefetch_row, read_row
from spectragate.imaging.threads import share_out
from spectragate.spectra.grid import Floats

_SPAN = 256  # columns summed at a time; their totals stay in the first-level cache
_AHEAD = 8  # rows fetched ahead of the one being summed
# Where each running total of a column starts in one array, which tells the compiler they are apart.
_CEILING, _PIVOT, _SUM, _SQUARES, _STEPS, _ODD = (_SPAN * place for place in range(6))
_ROWS = 254  # summed at a time: 127 of each parity keep a float32's sums and counts exact
_ZERO = 128  # `_ODD` counts pixels left out in ones, and pixels at zero in these


class Moments(NamedTuple):
    """Each as (frames, boxes, colours), in codes, of the pixels below the ceiling."""

    count: Floats
    mean: Floats
    variance: Floats
    noise_variance: Floats  # half the mean squared step between neighbours of one colour
    left_out: Floats  # how many reached the ceiling
    zeros: Floats  # how many read zero


def moments(
    pixel_format: PixelFormat,
    frames: Sequence[Pixels],
    boxes: Ints,
    ceilings: Floats | float | None = None,
) -> Moments:
    """Sum boxes (frames, boxes, 4) of x, y, width and height, which must lie within the frames.

    `ceilings`, (frames, boxes, colours), default to the code at which the format clips.
    """
    shape = (*boxes.shape[:2], len(pixel_format.colours))
    limits = np.full(shape, pixel_format.clip_level if ceilings is None else ceilings, np.float32)
    table, sites = FrameTable(pixel_format, frames), np.array(pixel_format.sites)
    boxes = np.ascontiguousarray(boxes).reshape(-1, 4)
    totals = np.zeros((len(Moments._fields), len(boxes), shape[2]))

    def work(start: int, stop: int) -> None:
        columns = np.empty(_ODD + _SPAN, np.float32)
        scratch = np.empty(2 * (_SPAN + SPARE), np.uint16)
        _sum_boxes(
            table.rows, boxes, limits, sites, start, stop, columns, scratch.ctypes.data, totals
        )

    share_out(work, len(boxes), int(boxes[:, 2] @ boxes[:, 3]))
    return Moments(*totals.reshape(-1, *shape))


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nnan", "nsz"})
def _sum_boxes(
    frames: Ints,
    boxes: Ints,
    ceilings: NDArray[np.float32],
    sites: Ints,
    start: int,
    stop: int,
    columns: NDArray[np.float32],
    scratch: int,
    totals: Floats,
) -> None:
    for box in range(start, stop):
        frame, region = divmod(box, ceilings.shape[1])
        left, top = boxes[box, 0], boxes[box, 1]
        right, bottom = left + boxes[box, 2], top + boxes[box, 3]
        for x in range(left, right, _SPAN):
            width = min(_SPAN, right - x)
            for band in range(top, bottom, _ROWS):
                end = min(band + _ROWS, bottom)
                for y in range(band, min(band + 2, end)):
                    even, odd = sites[y & 1, x & 1], sites[y & 1, ~x & 1]
                    limits = ceilings[frame, region, even], ceilings[frame, region, odd]
                    _sum_columns(frames, frame, x, width, y, end, limits, columns, scratch)
                    _add_columns(columns, 0, width, (end - y + 1) // 2, totals, box, even)
                    _add_columns(columns, 1, width, (end - y + 1) // 2, totals, box, odd)
        for colour in range(totals.shape[2]):
            count = max(totals[0, box, colour], 1.0)
            mean = totals[1, box, colour] / count
            totals[1, box, colour] = mean
            totals[2, box, colour] = max(totals[2, box, colour] / count - mean * mean, 0.0)
            totals[3, box, colour] /= 2 * count


@njit(inline="always")
def _sum_columns(
    frames: Ints,
    frame: int,
    x: int,
    width: int,
    top: int,
    bottom: int,
    ceilings: tuple[float, float],
    columns: NDArray[np.float32],
    scratch: int,
) -> None:
    """Total every second row, column by column, so that the loop needs no shuffles."""
    nothing = np.float32(0)
    above = read_row(frames, frame, top, x, width, scratch)
    for i in range(width):
        columns[_CEILING + i] = ceilings[1] if i & 1 else ceilings[0]
        columns[_PIVOT + i] = above[i]  # squares are taken about it, to keep their precision
        columns[_SUM + i] = columns[_SQUARES + i] = columns[_STEPS + i] = columns[_ODD + i] = 0
    for y in range(top, bottom, 2):
        ahead = y + 2 * _AHEAD
        prefetch_row(frames, frame, ahead if ahead < bottom else ahead - bottom + top | 1, x, width)
        row = read_row(frames, frame, y, x, width, scratch + (y - top & 2) * (_SPAN + SPARE))
        for i in range(width):
            code, before, ceiling = np.float32(row[i]), np.float32(above[i]), columns[_CEILING + i]
            kept = code < ceiling
            offset = code - columns[_PIVOT + i] if kept else nothing
            step = code - before if kept & (before < ceiling) else nothing
            columns[_SUM + i] += offset
            columns[_SQUARES + i] += offset * offset
            columns[_STEPS + i] += step * step
            columns[_ODD + i] += np.float32(_ZERO) if code == 0 else np.float32(not kept)
        above = row


@njit(error_model="numpy", fastmath={"contract", "reassoc"})
def _add_columns(
    columns: NDArray[np.float32],
    parity: int,
    width: int,
    rows: int,
    totals: Floats,
    box: int,
    colour: int,
) -> None:
    """Add the even or the odd columns to their colour's totals."""
    total = squares = steps = 0.0
    left_out = zeros = 0
    count = (width - parity + 1) // 2
    for pair in range(count):
        i = 2 * pair + (parity & 1)
        odd = np.int32(columns[_ODD + i])
        pivot, offsets = np.float64(columns[_PIVOT + i]), np.float64(columns[_SUM + i])
        pivots = pivot * (rows - odd % _ZERO)
        total += pivots + offsets
        squares += columns[_SQUARES + i] + pivot * (pivots + 2 * offsets)
        steps += columns[_STEPS + i]
        left_out += odd % _ZERO
        zeros += odd // _ZERO
    totals[0, box, colour] += count * rows - left_out
    totals[1, box, colour] += total
    totals[2, box, colour] += squares
    totals[3, box, colour] += steps * rows / max(rows - 1, 1)
    totals[4, box, colour] += left_out
    totals[5, box, colour] += zeros
