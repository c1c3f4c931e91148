"""The flat field summed over regions, at the places where one cycle's shifts put them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectragate.imaging.flags import DEAD, FAINT, LIT, STRAY_SHARE, Fault, too_many_left_out
from spectragate.imaging.flatfield import PLANE_CLIPPED, PLANE_FORMAT, PLANE_ZERO, FlatField
from spectragate.imaging.moments import Moments, moments
from spectragate.imaging.rows import Ints
from spectragate.spectra.grid import Floats


@dataclass(frozen=True, eq=False)
class Places:
    """Arrays are (lights, boxes, colours) and in codes, unless stated."""

    boxes: Ints  # (lights, boxes, 4), all inside the frame
    dark: Floats
    white: Floats  # never below the DEAD level
    own_response: Floats  # the plate's: 1, but for a dead channel
    unevenness: Floats  # the white's variance over its squared mean
    lit: NDArray[np.bool_]
    faults: Ints  # (boxes,)


def places_of(flat: FlatField, boxes: Ints, shifts: Ints) -> Places:
    """Sum the flat field over boxes (boxes, 4) moved by shifts (lights, boxes, 2)."""
    moved = boxes + np.pad(shifts, ((0, 0), (0, 0), (0, 2)))
    corners = moved[..., :2]
    outside = (corners < 0) | (corners + moved[..., 2:] > flat.size[::-1])
    moved = np.where(outside.any(axis=2, keepdims=True), boxes, moved)
    plate = _plane_moments(flat, list(flat.white), moved)
    darks = _plane_moments(flat, [flat.dark] * len(flat.lights), moved)
    full_scale = flat.pixel_format.full_scale
    measured = (plate.mean - PLANE_ZERO) * flat.code_step
    white = np.maximum(measured, DEAD * full_scale)
    lit = white >= LIT * full_scale
    clipped = too_many_left_out(plate, STRAY_SHARE * flat.block**2)
    failing = (white < FAINT * full_scale) & (flat.brightest >= LIT)[:, None]
    starved = (failing | ~lit.any(axis=2, keepdims=True)) & ~clipped
    return Places(
        boxes=moved,
        dark=(darks.mean - PLANE_ZERO) * flat.code_step,
        white=white,
        own_response=measured / white,
        unevenness=plate.variance * (flat.code_step / white) ** 2,
        lit=lit,
        faults=Fault.OUTSIDE_FRAME.where(outside)
        | Fault.WHITE_CLIPPED.where(clipped)
        | Fault.STARVED.where(starved),
    )


def _plane_moments(flat: FlatField, planes: list[NDArray[np.uint16]], boxes: Ints) -> Moments:
    """Each light's planes (colours, rows, columns), over the blocks nearest to its boxes."""
    limit = np.array(flat.dark.shape[:0:-1])
    start = np.minimum((boxes[..., :2] + flat.block // 2) // flat.block, limit - 1)
    stop = (boxes[..., :2] + boxes[..., 2:] + flat.block // 2) // flat.block
    blocks = np.concatenate([start, np.maximum(stop - start, 1)], axis=2)
    colours = len(flat.dark)
    frames = [plane for light in planes for plane in light]
    found = moments(PLANE_FORMAT, frames, np.repeat(blocks, colours, axis=0), PLANE_CLIPPED)
    return Moments(*(field.reshape(len(planes), colours, -1).swapaxes(1, 2) for field in found))
