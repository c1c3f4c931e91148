"""Means, variances and clipping of rectangles on the raw mosaic, in one pass over their pixels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from spectragate.imaging.kernels.compiled import inlined, kernel, step
from spectragate.imaging.kernels.lanes import LANES, load, store
from spectragate.imaging.kernels.rows import (
    SCRATCH_ROW,
    FrameTable,
    floats_in,
    prefetch,
    prefetch_row,
    read_row,
    row_address,
    scratch_space,
)
from spectragate.imaging.kernels.threads import next_span, share_out
from spectragate.imaging.pixels import PixelFormat, Pixels
from spectragate.spectra.grid import Floats, Ints, Singles

_STRIP = 512  # columns summed at a time, so that their totals stay in the first-level cache
_BAND = 248  # rows summed at a time: so few keep a float32's sums and counts exact
_AHEAD = 16  # rows fetched ahead of those being summed
_FEWEST_FOR_FOURS = 16
# Where each running total of a column starts in one array, which tells the compiler they are apart.
# The gaps keep them from sharing places in the cache.
_CEILING, _PIVOT, _SUM, _SQUARES, _JUMPS, _ODD = ((_STRIP + LANES) * row for row in range(6))
_ZERO = 128  # `_ODD` counts pixels left out in ones, and pixels at zero in these

Strip = tuple[int, int, int, int, int]  # frame, x, width, first row, count of every second row
_Sums = tuple[
    float, float, float, float, float
]  # pixels, their total, squares and jumps, and zeros


class Moments(NamedTuple):
    """Statistics of the pixels below the ceiling, each as (frames, boxes, colours) and in codes."""

    kept: Floats  # how many
    mean: Floats
    variance: Floats  # exact in small boxes; in others, what varies within 8 rows is sampled
    noise_variance: Floats  # half the mean squared jump between neighbours of one colour
    left_out: Floats  # how many reached the ceiling
    zeros: Floats  # how many read zero


def moments(
    pixel_format: PixelFormat,
    frames: Sequence[Pixels],
    boxes: Ints,
    ceilings: Floats | float | None = None,
    meanwhile: Callable[[], object] = lambda: None,
) -> Moments:
    """Sum boxes (frames, boxes, 4) of x, y, width and height, which must lie within the frames.

    `ceilings`, (frames, boxes, colours), default to the code at which the format clips. The
    caller's thread does `meanwhile` while the others begin.
    """
    shape = (*boxes.shape[:2], len(pixel_format.colours))
    limits = np.full(shape, pixel_format.clip_level if ceilings is None else ceilings, np.float32)
    table, sites = FrameTable(pixel_format, frames), np.array(pixel_format.sites)
    boxes = np.ascontiguousarray(boxes).reshape(-1, 4)
    totals = np.zeros((len(Moments._fields), len(boxes), shape[2]))
    arguments = table.rows, boxes, limits, sites, totals
    share_out(_sum_boxes, arguments, len(boxes), int(boxes[:, 2] @ boxes[:, 3]), meanwhile)
    return Moments(*totals.reshape(-1, *shape))


@kernel
def _sum_boxes(
    queue: Ints, frames: Ints, boxes: Ints, ceilings: Singles, sites: Ints, totals: Floats
) -> None:
    scratch = scratch_space()
    columns = floats_in(scratch)
    start, stop = next_span(queue)
    while start < stop:
        for box in range(start, stop):
            _sum_box(frames, boxes, box, ceilings, sites, columns, scratch, totals)
            for colour in range(totals.shape[2]):
                count = max(totals[0, box, colour], 1.0)
                mean = totals[1, box, colour] / count
                totals[1, box, colour] = mean
                totals[2, box, colour] = max(totals[2, box, colour] / count - mean * mean, 0.0)
                totals[3, box, colour] /= 2 * count
        start, stop = next_span(queue)


@step
def _sum_box(
    frames: Ints,
    boxes: Ints,
    box: int,
    ceilings: Singles,
    sites: Ints,
    columns: Singles,
    scratch: int,
    totals: Floats,
) -> None:
    frame, region = divmod(box, ceilings.shape[1])
    left, top = boxes[box, 0], boxes[box, 1]
    right, bottom = left + boxes[box, 2], top + boxes[box, 3]
    for x in range(left, right, _STRIP):
        width = min(_STRIP, right - x)
        for first in range(top, min(top + 2, bottom)):
            even, odd = sites[first & 1, x & 1], sites[first & 1, ~x & 1]
            limits = ceilings[frame, region, even], ceilings[frame, region, odd]
            y, following = first, min(box + 1, len(boxes) - 1)
            then = following // ceilings.shape[1], boxes[following, 0], boxes[following, 1]
            if first == top:
                then = frame, x, top + 1
            while y < bottom:
                rows = (min(_BAND, bottom - y) + 1) // 2
                fours = frame, x, width, y, rows & -4
                if rows >= _FEWEST_FOR_FOURS and _sum_fours(
                    frames, fours, then, min(limits), columns, scratch
                ):
                    rows &= -4
                else:
                    _sum_each(frames, (frame, x, width, y, rows), limits, columns, scratch)
                _add_columns(columns, width, rows, totals, box, (even, odd))
                y += 2 * rows


@step
def _sum_fours(
    frames: Ints,
    strip: Strip,
    then: tuple[int, int, int],
    ceiling: float,
    columns: Singles,
    scratch: int,
) -> bool:
    """Total the columns four rows at a time, as fast as memory; stop at a zero or the ceiling.

    `then` is the frame, x and y at which the next strip starts.
    """
    frame, x, width, top, rows = strip
    bits = frames[frame, 3]
    _restart(columns, read_row(frames, frame, top, x, width, scratch))
    for y in range(top, top + 2 * rows, 8):
        past = y + _AHEAD - top - 2 * rows
        soon = (frame, x, y + _AHEAD) if past < 0 else (then[0], then[1], then[2] + past)
        ahead, down = row_address(frames, soon[0], soon[2], soon[1]), 2 * frames[soon[0], 1]
        a = read_row(frames, frame, y, x, width, scratch)
        b = read_row(frames, frame, y + 2, x, width, scratch + SCRATCH_ROW)
        c = read_row(frames, frame, y + 4, x, width, scratch + 2 * SCRATCH_ROW)
        d = read_row(frames, frame, y + 6, x, width, scratch + 3 * SCRATCH_ROW)
        for i in range(0, width, LANES):
            for row in range(4):
                prefetch(ahead + row * down + (i * bits >> 3))
            second, third = load(b, i), load(c, i)
            offset = load(a, i) + second + third + load(d, i) - 4 * load(columns, _PIVOT + i)
            jump = second - third
            store(columns, _SUM + i, load(columns, _SUM + i) + offset)
            store(columns, _SQUARES + i, load(columns, _SQUARES + i) + offset * offset)
            store(columns, _JUMPS + i, load(columns, _JUMPS + i) + jump * jump)
        for row in range(4):  # the last pixels may lie in a further cache line
            prefetch(ahead + row * down + (width * bits >> 3) - 1)
        lowest, highest = np.uint16(1), np.uint16(0)
        for i in range(width):
            lowest, highest = (
                min(lowest, a[i], b[i], c[i], d[i]),
                max(highest, a[i], b[i], c[i], d[i]),
            )
        if lowest == 0 or highest >= ceiling:
            return False
    for i in range(width):
        # The squares of four pixels: those of their mean, and three times the noise.
        squares, jumps = columns[_SQUARES + i], columns[_JUMPS + i]
        columns[_SQUARES + i] = np.float32(1 / 4) * squares + np.float32(3 / 2) * jumps
        columns[_JUMPS + i] = np.float32(4 - 4 / rows) * jumps
    return True


@step
def _sum_each(
    frames: Ints, strip: Strip, ceilings: tuple[float, float], columns: Singles, scratch: int
) -> None:
    """Total the columns pixel by pixel, leaving out what reaches its ceiling."""
    frame, x, width, top, rows = strip
    nothing = np.float32(0)
    above = read_row(frames, frame, top, x, width, scratch)
    _restart(columns, above)
    for i in range(width):
        columns[_CEILING + i] = ceilings[1] if i & 1 else ceilings[0]
    for number in range(rows):
        y = top + 2 * number
        prefetch_row(frames, frame, y + _AHEAD, x, width)
        row = read_row(frames, frame, y, x, width, scratch + (number & 1) * SCRATCH_ROW)
        for i in range(width):
            code, before, ceiling = np.float32(row[i]), np.float32(above[i]), columns[_CEILING + i]
            kept = code < ceiling
            offset = code - columns[_PIVOT + i] if kept else nothing
            jump = code - before if kept & (before < ceiling) else nothing
            columns[_SUM + i] += offset
            columns[_SQUARES + i] += offset * offset
            columns[_JUMPS + i] += jump * jump
            columns[_ODD + i] += np.float32(_ZERO) if code == 0 else np.float32(not kept)
        above = row


@inlined
def _restart(columns: Singles, first_row: Pixels) -> None:
    for i in range(len(first_row)):
        columns[_PIVOT + i] = first_row[i]  # sums are taken about it, to keep their precision
        columns[_SUM + i] = columns[_SQUARES + i] = columns[_JUMPS + i] = columns[_ODD + i] = 0


@step
def _add_columns(
    columns: Singles, width: int, rows: int, totals: Floats, box: int, colours: tuple[int, int]
) -> None:
    """Add the even and the odd columns to their colours' totals."""
    even = odd = 0.0, 0.0, 0.0, 0.0, 0.0
    for pair in range(width // 2):
        even = _plus_column(even, columns, 2 * pair, rows)
        odd = _plus_column(odd, columns, 2 * pair + 1, rows)
    if width & 1:
        even = _plus_column(even, columns, width - 1, rows)
    for parity, (count, total, squares, jumps, zeros) in enumerate((even, odd)):
        colour = colours[parity]
        totals[0, box, colour] += count
        totals[1, box, colour] += total
        totals[2, box, colour] += squares
        totals[3, box, colour] += jumps * rows / max(rows - 1, 1)
        totals[4, box, colour] += (width - parity + 1) // 2 * rows - count
        totals[5, box, colour] += zeros


@inlined
def _plus_column(sums: _Sums, columns: Singles, i: int, rows: int) -> _Sums:
    odd, kept = np.int32(columns[_ODD + i]), np.float64(rows)
    pivot, offsets = np.float64(columns[_PIVOT + i]), np.float64(columns[_SUM + i])
    kept -= np.int32(odd % _ZERO)
    return (
        sums[0] + kept,
        sums[1] + (pivot * kept + offsets),
        sums[2] + (columns[_SQUARES + i] + pivot * (pivot * kept + 2 * offsets)),
        sums[3] + columns[_JUMPS + i],
        sums[4] + np.int32(odd // _ZERO),
    )
