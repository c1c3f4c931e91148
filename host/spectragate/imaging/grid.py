"""A coarse grid over the whole view, on which light that spreads is worked out.

A cycle's matrix products are kept small. For larger ones BLAS wakes threads, which then spin on the
cores that the pixel kernels need.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import erf

from spectragate.imaging.kernels.grid_sums import box_means, sample_frames, stretch_lines
from spectragate.imaging.kernels.rows import FrameTable
from spectragate.imaging.pixels import PixelFormat, Pixels
from spectragate.spectra.grid import Floats, Ints, Singles
from spectragate.spectra.optics import HALO_WIDTHS

_CELLS = 48  # along the longer side; with fewer, the narrowest halo hides in the card's edge
_SAMPLE_PX = 16  # half a cache line
_ENOUGH_LEVELS = 8  # of a plane, along each side of a cell
# Samples lie at other places in neighbouring cells, so that no edge or pattern biases them all.
_STAGGER = np.array([[0.7549, 0.3820], [0.6180, 0.5698]])


class ViewGrid:
    """The grid for one size of frame, as `grid_for` gives it.

    Arrays on it end in (rows, columns).
    """

    def __init__(self, size: tuple[int, int]) -> None:
        sides = np.array(size[::-1]) & -2
        counts = np.rint(_CELLS * sides / sides.max()).clip(1, sides // 2).astype(int)
        self.size, self.shape = size, (int(counts[1]), int(counts[0]))
        self._cells_per_px, pitch = counts / sides, sides / counts
        self._width = int(min(_SAMPLE_PX, pitch[0] // 2 * 2))
        cells = np.indices(self.shape)[::-1].reshape(2, -1).T
        corners = cells * pitch + cells @ _STAGGER % 1 * (pitch - (self._width, 2))
        self._places = np.ascontiguousarray(2 * np.rint(corners / 2), np.int64)
        self._down, self._across = (
            _spreads(count, sides.max() / step)
            for count, step in zip(self.shape, pitch[::-1], strict=True)
        )

    def sample(
        self, pixel_format: PixelFormat, frames: Sequence[Pixels], bend: tuple[float, ...]
    ) -> Singles:
        """Linear codes as (frames, colours, rows, columns), from a few pixels in each cell."""
        out = np.zeros((len(frames), len(pixel_format.colours), len(self._places)), np.float32)
        table, (sites, weights) = FrameTable(pixel_format, frames), _site_weights(pixel_format)
        sample_frames(table.rows, self._places, self._width, sites, weights, bend, out)
        return out.reshape(*out.shape[:2], *self.shape)

    def means(self, planes: NDArray[np.generic], *, whole: bool = False) -> Singles:
        """Planes that span the view, averaged in each cell. Unless `whole`, some levels will do."""
        for axis, count in zip((-2, -1), self.shape, strict=True):
            length = planes.shape[axis]
            taken = length if whole else min(length, _ENOUGH_LEVELS * count)
            planes = planes.take(((np.arange(taken) + 0.5) * length / taken).astype(int), axis)
            edges = np.linspace(0, taken, count + 1)[:, None] - np.arange(taken)
            shares = (np.diff(edges.clip(0, 1), axis=0) * count / taken).astype(np.float32)
            planes = shares @ planes if axis == -2 else planes @ shares.T
        return np.asarray(planes, np.float32)

    def halos(self, signal: Singles) -> Singles:
        """The signal as each halo spreads it and then evenly, on a new axis before the rows."""
        return np.asarray(self._down @ (signal[..., None, :, :] @ self._across))

    def scattered(self, signal: Singles, scatter: Singles) -> Singles:
        """What the lens has spread onto each cell. The signal ends in (colours, rows, columns)."""
        halos = self.halos(signal)
        return np.asarray(scatter[:, None] @ halos.reshape(*halos.shape[:-2], -1)).reshape(
            signal.shape
        )

    def over(self, levels: Singles, boxes: Ints) -> Floats:
        """The mean of (lights, colours, rows, columns) in each box, as (lights, boxes, colours)."""
        out = np.zeros((*boxes.shape[:2], levels.shape[1]))
        box_means(levels, boxes, self._cells_per_px, out)
        return out

    def enlarged(self, levels: Singles, rows: int, columns: int) -> Singles:
        """Levels interpolated to so many places down and across the view."""
        wide = _stretched(levels, columns)
        return _stretched(wide.swapaxes(-1, -2), rows).swapaxes(-1, -2)


@cache
def grid_for(size: tuple[int, int]) -> ViewGrid:
    return ViewGrid(size)


@cache
def _site_weights(pixel_format: PixelFormat) -> tuple[Ints, Floats]:
    sites = np.array(pixel_format.sites)
    return sites, 1 / np.bincount(sites.ravel())[sites]


def _spreads(count: int, longer_side: float) -> Singles:
    """How each halo, and then the even veil, shares light among a line of so many cells."""
    halos = (_gaussian(count, width * longer_side) for width in HALO_WIDTHS)
    return np.array([*halos, np.full((count, count), 1 / count)], np.float32)


def _gaussian(count: int, deviation: float) -> Singles:
    """How much of each cell's light falls in each other one. What leaves the view is lost."""
    apart = np.subtract.outer(np.arange(count), np.arange(count))
    near, far = (erf((apart + side) / (deviation * np.sqrt(2))) for side in (-0.5, 0.5))
    return np.asarray(((far - near) / 2).round(7), np.float32)


def _stretched(levels: Singles, places: int) -> Singles:
    out = np.empty((*levels.shape[:-1], places), np.float32)
    lines = np.ascontiguousarray(levels, np.float32).reshape(-1, levels.shape[-1])
    stretch_lines(lines, out.reshape(-1, places))
    return out
