"""The whole view on a coarse grid: sampling frames onto it, and reading it at other places."""

import numpy as np

from spectragate.imaging.kernels.compiled import inlined, kernel, step
from spectragate.imaging.kernels.lanes import LANES, load, store
from spectragate.imaging.kernels.rows import prefetch_row, read_row, scratch_space
from spectragate.imaging.response import linear
from spectragate.spectra.grid import Floats, Ints, Singles

_AHEAD = 24  # samples fetched ahead of the one being summed
_STEPS = np.arange(LANES, dtype=np.float32)
_linear = inlined(linear)


@kernel
def sample_frames(
    frames: Ints,
    places: Ints,
    width: int,
    sites: Ints,
    weights: Floats,
    bend: tuple[float, ...],
    out: Singles,
) -> None:
    """Add two rows of `width` pixels at each place, (x, y), to `out`: (frames, colours, places)."""
    scratch = scratch_space()
    for frame in range(out.shape[0]):
        for place in range(len(places)):
            x, y = places[min(place + _AHEAD, len(places) - 1)]
            prefetch_row(frames, frame, y, x, width)
            prefetch_row(frames, frame, y + 1, x, width)
            for line in range(2):
                row = read_row(
                    frames, frame, places[place, 1] + line, places[place, 0], width, scratch
                )
                even = odd = 0
                for i in range(width // 2):
                    even += row[2 * i]
                    odd += row[2 * i + 1]
                for side, total in enumerate((even, odd)):
                    level = _linear(2 * total / width, bend)
                    out[frame, sites[line, side], place] += weights[line, side] * level


@kernel
def box_means(grids: Singles, boxes: Ints, cells_per_px: Floats, out: Floats) -> None:
    """Add each light's mean over each of its boxes to `out`: (lights, boxes, colours).

    A box counts as a cell wide at least, which interpolates between the cells.
    """
    for light in range(boxes.shape[0]):
        for box in range(boxes.shape[1]):
            x, y, width, height = boxes[light, box]
            left, right = _span(x, width, cells_per_px[0], grids.shape[3])
            top, bottom = _span(y, height, cells_per_px[1], grids.shape[2])
            for row in range(int(top), int(np.ceil(bottom))):
                down = (min(row + 1, bottom) - max(row, top)) / (bottom - top)
                for column in range(int(left), int(np.ceil(right))):
                    weight = down * (min(column + 1, right) - max(column, left)) / (right - left)
                    for colour in range(grids.shape[1]):
                        out[light, box, colour] += weight * grids[light, colour, row, column]


@kernel
def stretch_lines(lines: Singles, out: Singles) -> None:
    """Interpolate each line to the length of `out`'s."""
    places = out.shape[1]
    roomy = np.empty(places + LANES, np.float32)
    for number in range(len(lines)):
        stretch(lines[number], places, 0, places, roomy)
        for place in range(places):
            out[number, place] = roomy[place]


@step
def stretch(line: Singles, places: int, start: int, stop: int, out: Singles) -> None:
    """Interpolate a line of cells to so many places, and put those from `start` on into `out`.

    Beyond its end cells' middles it is level. `out` needs room for `LANES` more.
    """
    cells = len(line)
    pitch, per_place = places / cells, cells / places
    for cell in range(int(start * per_place) - 1, min(int(stop * per_place) + 1, cells)):
        low, high = line[max(cell, 0)], line[min(cell + 1, cells - 1)]
        middle, slope = (cell + 0.5) * pitch - 0.5, (high - low) * per_place
        first, last = int(np.ceil(middle)), int(np.ceil((cell + 1.5) * pitch - 0.5))
        for place in range(max(first, start), min(last, stop), LANES):
            store(out, place - start, low + slope * (load(_STEPS, 0) + (place - middle)))


@inlined
def _span(start_px: int, length_px: int, cells_per_px: float, cells: int) -> tuple[float, float]:
    middle, half = (start_px + length_px / 2) * cells_per_px, max(length_px * cells_per_px, 1) / 2
    return max(middle - half, 0.0), min(middle + half, float(cells))
