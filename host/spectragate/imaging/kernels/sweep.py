"""The pass over raw frames that gives every 2 x 2 cell its responses, Lab or colour difference."""

from enum import IntEnum

import numpy as np

from spectragate.imaging.kernels.cell_colour import (
    FIRST,
    RUN,
    SECOND,
    THIRD,
    Lab,
    run_to_de2000,
    run_to_lab,
)
from spectragate.imaging.kernels.cell_responses import add_light
from spectragate.imaging.kernels.compiled import inlined, kernel, step
from spectragate.imaging.kernels.grid_sums import stretch
from spectragate.imaging.kernels.lanes import LANES
from spectragate.imaging.kernels.rows import floats_in, scratch_space
from spectragate.imaging.kernels.threads import next_span
from spectragate.spectra.grid import Ints, Singles

Window = tuple[int, int, int, int]  # left, top, right and bottom, in cells

_BANDS_PER_GRID_ROW = 8  # at least; the rows of cells in one band share their stray light


class Output(IntEnum):
    WEIGHTED = 0  # three weighted sums of the responses
    LAB = 1
    DIFFERENCE = 2


@kernel
def sweep(
    queue: Ints,
    frames: Ints,
    planes: Ints,
    sensor: np.void,
    lights: np.ndarray,
    parts: np.ndarray,
    grids: Singles,
    offset: Lab,
    standard: Lab,
    output: int,
    area: Window,
    window: Window,
    every: int,
    out: Singles,
) -> None:
    """Fill an area of `out`, which holds `every` so many rows of `window` and counts its own.

    `grids` has the stray light of each light and part of a cell, on a coarse grid over the frame.
    """
    scratch, (left, top, right, _) = scratch_space(), area
    work, band = floats_in(scratch), -1
    stray = np.zeros((len(lights), grids.shape[1], right - left + LANES), np.float32)
    band_rows = max(sensor["rows"] // (grids.shape[2] * _BANDS_PER_GRID_ROW), 1)
    start, stop = next_span(queue)
    while start < stop:
        for row in range(top + start, top + stop):
            y = window[1] + row * every
            if band != y // band_rows:
                band = y // band_rows
                _spread(grids, sensor, lights, left, right, (band + 0.5) * band_rows, work, stray)
            for x in range(left, right, RUN):
                run = x, y, min(RUN, right - x)
                for i in range(run[2]):
                    work[FIRST + i], work[SECOND + i], work[THIRD + i] = offset
                for n in range(len(lights)):
                    own = _of_parts(stray, n, x - left)
                    add_light(
                        frames, planes, sensor, lights, parts, n, run, every, own, work, scratch
                    )
                at = row * (window[2] - window[0]) + x - window[0]
                _finish(work, run[2], standard, output, out, at)
        start, stop = next_span(queue)


@step
def _spread(
    grids: Singles,
    sensor: np.void,
    lights: np.ndarray,
    left: int,
    right: int,
    y: float,
    work: Singles,
    out: Singles,
) -> None:
    """Interpolate the grids along a line that lies `y` cells from the top, and is then shifted."""
    _, parts, rows, columns = grids.shape
    for number in range(len(lights)):
        light = lights[number]
        between = min(max((y + light["y"]) * rows / sensor["rows"] - 0.5, 0.0), rows - 1)
        upper, lower = int(between), min(int(between) + 1, rows - 1)
        down, start, stop = np.float32(between - upper), left + light["x"], right + light["x"]
        for part in range(parts):
            above, below = grids[number, part, upper], grids[number, part, lower]
            for i in range(columns):
                work[i] = above[i] + down * (below[i] - above[i])
            stretch(work[:columns], sensor["columns"], start, stop, out[number, part])


@inlined
def _of_parts(stray: Singles, light: int, start: int) -> tuple[Singles, Singles, Singles]:
    return stray[light, 0, start:], stray[light, 1, start:], stray[light, 2, start:]


@step
def _finish(work: Singles, count: int, standard: Lab, output: int, out: Singles, at: int) -> None:
    if output != Output.WEIGHTED:
        run_to_lab(work, count)
    if output == Output.DIFFERENCE:
        ragged = count % LANES  # and then its last lanes would spill over
        run_to_de2000(work, count, standard, work if ragged else out[at:])
        for i in range(count if ragged else 0):
            out[np.uint64(at + i)] = work[FIRST + i]
    else:
        for i in range(count):
            for axis in range(3):
                out[np.uint64(3 * (at + i) + axis)] = work[RUN * axis + i]
