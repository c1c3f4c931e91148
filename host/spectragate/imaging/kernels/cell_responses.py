"""One light's responses in a run of 2 x 2 cells, from its raw frame and the flat field.

A cell is read in three parts: one corner, the diagonal that a Bayer mosaic gives to green, and the
other corner. A monochrome cell's three parts share one channel.
"""

import numpy as np
from numpy import float32 as f32

from spectragate.imaging.flatfield import PLANE_CLIPPED, PLANE_ZERO
from spectragate.imaging.kernels.cell_colour import FIRST, RUN, SECOND, THIRD
from spectragate.imaging.kernels.compiled import inlined, step
from spectragate.imaging.kernels.lanes import LANES, Lanes, load, load_pairs, store, where_above
from spectragate.imaging.kernels.rows import (
    SCRATCH_ROW,
    Codes,
    address_of,
    codes_at,
    prefetch,
    read_row,
    row_address,
)
from spectragate.imaging.response import less_ambient, linear, response_of, signal_of
from spectragate.spectra.grid import Ints, Singles

Run = tuple[int, int, int]  # the x, y and count of a run of cells
_Rows = tuple[Codes, Codes]  # a run's pixels: the first part's row, and the last part's
_Planes = tuple[Codes, Codes, Codes]  # a run's levels, for each part
_Parts = tuple[np.void, np.void, np.void]

PART = np.dtype(
    [
        ("white_plane", np.int64),  # which is its channel too
        ("dark_plane", np.int64),
        ("lowest_code", np.uint16),  # a dead channel may read zero
        ("lowest_white", np.uint16),  # as the plane holds it; below it a cell is starved
        ("weights", f32, 3),  # of its response in each output, over its light and `code_step`
    ]
)
LIGHT = np.dtype(
    [
        ("x", np.int64),  # the shift, in cells
        ("y", np.int64),
        ("ambient_x", np.int64),  # the same in the ambient frame
        ("ambient_y", np.int64),
        ("ambient_share", f32),
    ]
)
SENSOR = np.dtype(
    [
        ("first_row", np.int64),  # of a cell's two: the one that begins with the first part
        ("coarseness", np.int64),  # 2 to its power cells a side share a level of the planes
        ("columns", np.int64),  # of cells
        ("rows", np.int64),
        ("clipped_from", np.int64),
        ("bend", f32, 4),
        ("code_step", f32),
        ("least_white", f32),  # responses are taken against no less
    ]
)

_linear, _less_ambient = inlined(linear), inlined(less_ambient)
_signal_of, _response_of = inlined(signal_of), inlined(response_of)


@step
def add_light(
    frames: Ints,
    planes: Ints,
    sensor: np.void,
    lights: np.ndarray,
    parts: np.ndarray,
    number: int,
    run: Run,
    every: int,
    stray: tuple[Singles, Singles, Singles],
    work: Singles,
    scratch: int,
) -> None:
    """Add one light's weighted responses to `work`, and fetch the run `every` so many rows below.

    `stray` has each part's stray light along the run, in codes, less what `PLANE_ZERO` adds to the
    dark. A cell that clips or is starved in any of its parts turns to NaN.
    """
    light, own = lights[number], (parts[number, 0], parts[number, 1], parts[number, 2])
    place, share = (run[0] + light["x"], run[1] + light["y"], run[2]), light["ambient_share"]
    whites = _read_planes(planes, sensor, _whites(own), place, scratch + 4 * SCRATCH_ROW)
    darks = _read_planes(planes, sensor, _darks(own), place, scratch + 7 * SCRATCH_ROW)
    lit = _read_rows(frames, number, sensor, place, scratch)
    # In bytes. What has been decoded or enlarged lies in scratch, with nothing below it.
    below = (
        0 if frames[number, 2] else 2 * every * frames[number, 1],
        0 if sensor["coarseness"] else every * planes[0, 1],
    )
    if share:
        place = run[0] + light["ambient_x"], run[1] + light["ambient_y"], run[2]
        unlit = _read_rows(frames, len(lights), sensor, place, scratch + 2 * SCRATCH_ROW)
        room = unlit, _read_planes(planes, sensor, _darks(own), place, scratch + 10 * SCRATCH_ROW)
        _respond(sensor, own, lit, room, share, whites, darks, stray, below, work)
        _void_pixels(unlit, (0, 0, 0), sensor["clipped_from"], work)
    else:  # compiled apart, with nothing in its loop for the ambient frame
        _respond(sensor, own, lit, None, f32(0), whites, darks, stray, below, work)
    lowest = own[0]["lowest_code"], own[1]["lowest_code"], own[2]["lowest_code"]
    _void_pixels(lit, lowest, sensor["clipped_from"], work)
    _void_whites(whites[0], own[0]["lowest_white"], work)
    _void_whites(whites[1], own[1]["lowest_white"], work)
    _void_whites(whites[2], own[2]["lowest_white"], work)


@inlined
def _whites(parts: _Parts) -> tuple[int, int, int]:
    return parts[0]["white_plane"], parts[1]["white_plane"], parts[2]["white_plane"]


@inlined
def _darks(parts: _Parts) -> tuple[int, int, int]:
    return parts[0]["dark_plane"], parts[1]["dark_plane"], parts[2]["dark_plane"]


@inlined
def _read_rows(frames: Ints, frame: int, sensor: np.void, run: Run, scratch: int) -> _Rows:
    x, y, count, first = 2 * run[0], 2 * run[1], 2 * run[2], sensor["first_row"]
    return (
        read_row(frames, frame, y + first, x, count, scratch),
        read_row(frames, frame, y + 1 - first, x, count, scratch + SCRATCH_ROW),
    )


@inlined
def _read_planes(
    planes: Ints, sensor: np.void, which: tuple[int, int, int], run: Run, scratch: int
) -> _Planes:
    coarseness = sensor["coarseness"]
    return (
        _read_plane(planes, which[0], coarseness, run, scratch),
        _read_plane(planes, which[1], coarseness, run, scratch + SCRATCH_ROW),
        _read_plane(planes, which[2], coarseness, run, scratch + 2 * SCRATCH_ROW),
    )


@inlined
def _read_plane(planes: Ints, plane: int, coarseness: int, run: Run, scratch: int) -> Codes:
    x, y, count = run
    if not coarseness:
        return read_row(planes, plane, y, x, count, scratch)
    blocks = codes_at(row_address(planes, plane, y >> coarseness, x >> coarseness), count)
    levels = codes_at(scratch, count)
    for i in range(count):
        levels[i] = blocks[np.uint64((x + i >> coarseness) - (x >> coarseness))]
    return levels


@inlined
def _respond(
    sensor: np.void,
    parts: _Parts,
    lit: _Rows,
    room: tuple[_Rows, _Planes] | None,
    share: f32,
    whites: _Planes,
    darks: _Planes,
    stray: tuple[Singles, Singles, Singles],
    below: tuple[int, int],
    work: Singles,
) -> None:
    """`room` holds the ambient frame's pixels, and the dark at their place."""
    bend = sensor["bend"][0], sensor["bend"][1], sensor["bend"][2], sensor["bend"][3]
    scale = sensor["code_step"], sensor["least_white"]
    first, middle, last = _weights(parts[0]), _weights(parts[1]), _weights(parts[2])
    for i in range(0, len(whites[0]), LANES):
        one, two, three = _levels(lit, i, below[0], bend)
        if room is not None:
            unlit = _levels(room[0], i, below[0], bend)
            one = _less_room(one, unlit[0], share, room[1][0], darks[0], i, scale[0])
            two = _less_room(two, unlit[1], share, room[1][1], darks[1], i, scale[0])
            three = _less_room(three, unlit[2], share, room[1][2], darks[2], i, scale[0])
        one = _response(one, share, whites[0], darks[0], stray[0], i, below[1], scale)
        two = _response(two, share, whites[1], darks[1], stray[1], i, below[1], scale)
        three = _response(three, share, whites[2], darks[2], stray[2], i, below[1], scale)
        for axis in range(3):
            total = load(work, RUN * axis + i)
            total = total + first[axis] * one + middle[axis] * two + last[axis] * three
            store(work, RUN * axis + i, total)


@inlined
def _weights(part: np.void) -> tuple[f32, f32, f32]:
    """A part's weights, taken out of the record that the loop would read for every cell."""
    return part["weights"][0], part["weights"][1], part["weights"][2]


@inlined
def _levels(rows: _Rows, i: int, below: int, bend: tuple[f32, ...]) -> tuple[Lanes, Lanes, Lanes]:
    """The three parts' linear codes. As in the flat field, the diagonal is averaged first."""
    prefetch(address_of(rows[0]) + 4 * i + below)
    prefetch(address_of(rows[1]) + 4 * i + below)
    (a, b), (c, d) = load_pairs(rows[0], 2 * i), load_pairs(rows[1], 2 * i)
    return _linear(a, bend), _linear(0.5 * (b + c), bend), _linear(d, bend)


@inlined
def _less_room(
    lit: Lanes, unlit: Lanes, share: f32, dark_there: Codes, dark: Codes, i: int, code_step: f32
) -> Lanes:
    """Take the room's light off a level.

    The ambient frame is first given the dark level of the lit frame's place.
    """
    return _less_ambient(lit, unlit + (load(dark, i) - load(dark_there, i)) * code_step, share)


@inlined
def _response(
    level: Lanes,
    share: f32,
    white: Codes,
    dark: Codes,
    stray: Singles,
    i: int,
    below: int,
    scale: tuple[f32, f32],
) -> Lanes:
    """One part's signal in codes, over the plate's in the planes' levels."""
    code_step, least = scale
    prefetch(address_of(white) + 2 * i + below)
    prefetch(address_of(dark) + 2 * i + below)
    signal = _signal_of(level, load(dark, i) * code_step, share)
    plate = load(white, i) - PLANE_ZERO
    return _response_of(signal, load(stray, i), where_above(plate, least, plate, least), 1)


@inlined
def _void_pixels(rows: _Rows, lowest: tuple[int, int, int], top: int, work: Singles) -> None:
    upper, lower = rows
    if _all_within(upper, max(lowest), top) and _all_within(lower, max(lowest), top):
        return
    for i in range(len(upper) // 2):
        a, b, c, d = upper[2 * i], upper[2 * i + 1], lower[2 * i], lower[2 * i + 1]
        lit = (a >= lowest[0]) & (min(b, c) >= lowest[1]) & (d >= lowest[2])
        _void_unless(lit & (max(a, b, c, d) < top), work, i)


@inlined
def _void_whites(white: Codes, lowest: int, work: Singles) -> None:
    if not _all_within(white, lowest, PLANE_CLIPPED):
        for i in range(len(white)):
            _void_unless((white[i] >= lowest) & (white[i] < PLANE_CLIPPED), work, i)


@inlined
def _all_within(codes: Codes, lowest: int, top: int) -> bool:
    """Whether a run needs no closer look. A code below the lowest wraps round to a high one."""
    highest = np.uint16(0)
    for i in range(len(codes)):
        highest = max(highest, np.uint16(codes[i] - np.uint16(lowest)))
    return bool(np.int64(highest) + np.int64(lowest) < top)


@inlined
def _void_unless(usable: bool, work: Singles, i: int) -> None:
    spoilt = f32(0) if usable else f32(np.nan)
    work[FIRST + i] += spoilt
    work[SECOND + i] += spoilt
    work[THIRD + i] += spoilt
