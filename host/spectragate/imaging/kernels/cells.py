"""One cycle by its 2 x 2 cells: what the sweep needs to know of it, and where it can be read."""

from collections.abc import Sequence

import numpy as np
from numpy import float32 as f32

from spectragate.imaging.flags import DEAD, FAINT, LIT
from spectragate.imaging.flatfield import PLANE_CLIPPED, PLANE_FORMAT, PLANE_ZERO, FlatField
from spectragate.imaging.frames import FrameSet
from spectragate.imaging.kernels.cell_responses import LIGHT, PART, SENSOR
from spectragate.imaging.kernels.rows import FrameTable
from spectragate.imaging.kernels.sweep import Output, Window, sweep
from spectragate.imaging.kernels.threads import share_out
from spectragate.imaging.response import signal_of
from spectragate.spectra.grid import Floats, Ints, Singles

_MONOCHROME_SHARES = 0.25, 0.5, 0.25  # of a cell's parts in its one channel


class Cells:
    """One cycle by cells, where they would lie with no shifts. See `Readout` for the rest."""

    def __init__(
        self, flat: FlatField, cycle: FrameSet, light: Floats, mixing: Floats | None = None
    ) -> None:
        ambient = [] if cycle.ambient is None else [cycle.ambient]
        self._frames = FrameTable(flat.pixel_format, [*cycle.frames, *ambient])
        planes = [*(plane for light in flat.white for plane in light), *flat.dark]
        self._planes = FrameTable(PLANE_FORMAT, planes)
        self._lights, self._parts = _lights(cycle), _parts(flat, cycle)
        # From the parts' ratios to the plate, to the channels' responses: (lights, 3, channels).
        had = light * cycle.stretches.repeat(len(flat.dark)) * flat.code_step
        self._to_responses = (np.eye(light.size) / had)[self._parts["white_plane"]]
        if len(flat.dark) == 1:
            self._to_responses *= np.array(_MONOCHROME_SHARES)[:, None]
        if mixing is not None:
            self._to_responses = self._to_responses @ mixing
        height, width = flat.size
        self._sensor, self._stray = _sensor(flat), _stray(flat, cycle)
        self.whole: Window = 0, 0, width // 2, height // 2
        moves = np.vstack([cycle.shifts, cycle.ambient_shifts]) // 2
        corners = *np.maximum(-moves.min(axis=0), 0), *(self.whole[2:] - moves.max(axis=0))
        self._seen = overlap(self.whole, tuple(map(int, corners)))

    def blank(self, window: Window, depth: int, every: int = 1) -> Singles:
        """An empty map, (rows, columns, depth).

        It is already NaN where a shift takes a light out of the frame.
        """
        left, top, right, bottom = window
        x0, y0, x1, y1 = overlap(window, self._seen)
        first, last, rows = (-((top - y) // every) for y in (y0, y1, bottom))
        out = np.empty((rows, right - left, depth), f32)
        out[:first] = out[last:] = out[:, : x0 - left] = out[:, x1 - left :] = np.nan
        return out

    def responses(self, window: Window) -> Singles:
        """Each cell's responses, (rows, columns, channels), or NaN where it cannot be measured."""
        channels, threes = self._to_responses.shape[2], []
        for first in range(0, channels, 3):
            threes.append(self.blank(window, 3))
            self.fill(threes[-1], window, window, Output.WEIGHTED, np.eye(channels + 1, 3, -first))
        return np.dstack(threes)[..., :channels]

    def fill(
        self,
        out: Singles,
        window: Window,
        part: Window,
        output: Output,
        to_xyz: Floats,
        standard: Floats | None = None,
        every: int = 1,
    ) -> None:
        """Write `part` of the `blank` of `window`, or of `every` so many of its rows.

        `to_xyz`, (channels + 1, 3), gives X/Xn, Y/Yn and Z/Zn; its last row is the offset.
        """
        left, top, right, bottom = overlap(overlap(window, part), self._seen)
        first, last = (-((window[1] - y) // every) for y in (top, bottom))
        parts = self._parts.copy()
        parts["weights"] = self._to_responses @ to_xyz[:-1]
        x, y, z = to_xyz[-1].astype(f32)
        light, a, b = np.zeros(3, f32) if standard is None else standard.astype(f32)
        arguments = (
            self._frames.rows,
            self._planes.rows,
            self._sensor,
            self._lights,
            parts,
            self._stray,
            (x, y, z),
            (light, a, b),
            output.value,
            (left, first, right, last),
            window,
            every,
            out.ravel(),
        )
        rows = last - first
        share_out(sweep, arguments, rows, 4 * rows * (right - left) * len(self._lights))


def overlap(window: Window, other: Sequence[int]) -> Window:
    """The part of `window` within `other`; if there is none, an empty window inside the first."""
    left, top, right, bottom = window
    x0, y0 = min(max(other[0], left), right), min(max(other[1], top), bottom)
    return x0, y0, max(min(other[2], right), x0), max(min(other[3], bottom), y0)


def _first_row(flat: FlatField) -> int:
    """The row of a cell whose second pixel lies on the diagonal of one colour."""
    (_, right), (below, _) = flat.pixel_format.sites
    return int(right != below)


def _colours(flat: FlatField) -> Ints:
    """The colour of each of a cell's three parts."""
    sites, first = flat.pixel_format.sites, _first_row(flat)
    return np.array([*sites[first], sites[1 - first][1]])


def _stray(flat: FlatField, cycle: FrameSet) -> Singles:
    """Grids of stray light as `add_light` takes it: (lights, parts, rows, columns)."""
    codes = np.zeros((*flat.brightest.shape, 1, 1)) if cycle.stray is None else cycle.stray.levels
    zero = signal_of(0, PLANE_ZERO * flat.code_step, cycle.ambient_shares).astype(f32)[
        :, None, None, None
    ]
    return np.asarray(codes.take(_colours(flat), axis=1) + zero, f32)


def _sensor(flat: FlatField) -> np.void:
    sensor: np.void = np.zeros(1, SENSOR)[0]
    sensor["first_row"], sensor["coarseness"] = _first_row(flat), flat.block.bit_length() - 2
    sensor["rows"], sensor["columns"] = flat.size[0] // 2, flat.size[1] // 2
    sensor["clipped_from"] = flat.pixel_format.clip_level
    sensor["bend"], sensor["code_step"] = flat.bend, flat.code_step
    sensor["least_white"] = DEAD * flat.pixel_format.full_scale / flat.code_step
    return sensor


def _lights(cycle: FrameSet) -> np.ndarray:
    lights = np.empty(len(cycle.frames), LIGHT)
    lights["x"], lights["y"] = cycle.shifts.T // 2
    lights["ambient_x"], lights["ambient_y"] = cycle.ambient_shifts.T // 2
    lights["ambient_share"] = cycle.ambient_shares
    return lights


def _parts(flat: FlatField, cycle: FrameSet) -> np.ndarray:
    colours, levels = _colours(flat), flat.brightest
    lowest = np.where(levels >= LIT, FAINT, -1.0)
    lowest[np.arange(len(levels)), levels.argmax(axis=1)] = LIT / np.minimum(cycle.stretches, 1)
    parts = np.empty((len(levels), len(colours)), PART)
    parts["white_plane"] = np.arange(levels.size).reshape(levels.shape)[:, colours]
    parts["dark_plane"] = levels.size + colours
    parts["lowest_code"] = levels[:, colours] >= LIT
    as_held = PLANE_ZERO + lowest[:, colours] * flat.pixel_format.full_scale / flat.code_step
    parts["lowest_white"] = np.ceil(as_held).clip(0, PLANE_CLIPPED)
    return parts
