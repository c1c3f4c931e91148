"""Stains and streaks in a Lab map."""

import math
from dataclasses import dataclass

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from spectragate.errors import InputError
from spectragate.imaging.cell_colour import (
    FIRST,
    RUN,
    RUN_FLOATS,
    SECOND,
    THIRD,
    Lab,
    run_to_de2000,
)
from spectragate.imaging.compiled import kernel
from spectragate.imaging.rows import Singles

MOST_DEFECTS = 100  # the largest; a part with more needs no longer list
_ENOUGH_FOR_A_MEDIAN = 10_000

Mask = NDArray[np.bool_]


class DefectLimits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A defect is `area_px` or more of pixels that differ by over `difference` once smoothed."""

    difference: float = 1.2  # CIEDE2000
    area_px: int = 144
    smoothing_px: int = 14  # the side of the square averaged: above the weave, below the defect

    def __post_init__(self) -> None:
        if not 0 < self.difference < math.inf or self.area_px < 1:
            raise InputError("a defect's difference and area_px must be above 0")
        if not 0 <= self.smoothing_px <= 1000:
            raise InputError("smoothing_px must be from 0 to 1000")


class Defect(msgspec.Struct, frozen=True):
    """A box in pixels. `difference` is the greatest, or None if none of it could be measured."""

    x: int
    y: int
    width: int
    height: int
    area_px: int
    difference: float | None


@dataclass(frozen=True, eq=False)
class Survey:
    """One area's defects, largest first, and the map in which they were found."""

    defects: tuple[Defect, ...]
    differences: Singles  # smoothed, by cells; NaN outside the area and where not known
    origin: tuple[int, int]  # the map's top left corner, in pixels


def survey(
    lab: Singles, limits: DefectLimits, origin: tuple[int, int] = (0, 0), inside: Mask | None = None
) -> Survey:
    """Find what stands out from the median colour of a map's cells, or of those `inside`.

    A patch that cannot be measured counts as well: a stain may be bright enough to clip.
    """
    inside = np.ones(lab.shape[:2], bool) if inside is None else inside
    differences = _smoothed_difference(lab, inside & np.isfinite(lab[..., 0]), limits.smoothing_px)
    marked = inside & ~(differences <= limits.difference)
    return Survey(_patches(marked, differences, limits, origin), differences, origin)


def _patches(
    marked: Mask, differences: Singles, limits: DefectLimits, origin: tuple[int, int]
) -> tuple[Defect, ...]:
    if 4 * np.count_nonzero(marked) < limits.area_px:
        return ()
    _, labels, stats, _ = cv2.connectedComponentsWithStats(marked.view(np.uint8))
    defects = []
    for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:MOST_DEFECTS]:
        x, y, width, height, cells = stats[label].tolist()
        if 4 * cells >= limits.area_px:
            box = np.s_[y : y + height, x : x + width]
            peak = float(np.fmax.reduce(differences[box][labels[box] == label]))
            place = origin[0] + 2 * x, origin[1] + 2 * y, 2 * width, 2 * height
            defects.append(Defect(*place, 4 * cells, None if math.isnan(peak) else peak))
    return tuple(defects)


def _smoothed_difference(lab: Singles, known: Mask, smoothing_px: int) -> Singles:
    """Each cell's CIEDE2000 from the median colour, with Lab averaged first.

    Averaging the differences instead would keep the noise, since they are never negative.
    """
    step = max(1, math.isqrt(known.size // _ENOUGH_FOR_A_MEDIAN))
    if not (sample := lab[::step, ::step][known[::step, ::step]]).size:
        return np.full(known.shape, np.nan, np.float32)
    colour = np.median(sample, axis=0).astype(np.float32)
    # Cells that are unknown or beyond the edge count as the median: they can raise no alarm.
    offsets = _offsets(lab.ravel(), known.ravel(), tuple(colour)).reshape(lab.shape)
    side = smoothing_px // 2 | 1
    cv2.blur(offsets, (side, side), offsets, borderType=cv2.BORDER_CONSTANT)
    return _differences(offsets.ravel(), known.ravel(), tuple(colour)).reshape(known.shape)


@kernel
def _offsets(lab: Singles, known: Mask, colour: Lab) -> Singles:
    out, nothing = np.empty_like(lab), (np.float32(0), np.float32(0), np.float32(0))
    for i in range(len(known)):
        light, a, b = lab[3 * i] - colour[0], lab[3 * i + 1] - colour[1], lab[3 * i + 2] - colour[2]
        out[3 * i], out[3 * i + 1], out[3 * i + 2] = (light, a, b) if known[i] else nothing
    return out


@kernel
def _differences(offsets: Singles, known: Mask, colour: Lab) -> Singles:
    out, run = np.empty(len(known), np.float32), np.empty(RUN_FLOATS, np.float32)
    for start in range(0, len(known), RUN):
        count, some = min(RUN, len(known) - start), offsets[3 * start :]
        for i in range(count):
            run[FIRST + i] = colour[0] + some[3 * i]
            run[SECOND + i] = colour[1] + some[3 * i + 1]
            run[THIRD + i] = colour[2] + some[3 * i + 2]
        run_to_de2000(run, count, colour)
        for i in range(count):
            at = np.uint64(start + i)
            out[at] = run[FIRST + i] if known[at] else np.float32(np.nan)
    return out
