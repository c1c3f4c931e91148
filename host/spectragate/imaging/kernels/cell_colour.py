"""CIELAB and CIEDE2000 of runs of cells, in single precision and in lanes.

A maths library would take one number at a time, so there is nothing here but arithmetic and square
roots. A count of cells is rounded up to whole lanes, for which a run has room.
"""

from collections.abc import Callable

import numpy as np
from numpy import float32 as f32
from numpy.polynomial import Chebyshev, Polynomial

from spectragate.colorimetry.difference import BLUE, blue_rotation, hue_weight
from spectragate.colorimetry.lab import KNEE, TOE_SLOPE
from spectragate.imaging.kernels.compiled import inlined, step
from spectragate.imaging.kernels.lanes import (
    LANES,
    Lanes,
    any_above,
    bits_of,
    from_bits,
    inverse_sqrt,
    load,
    sqrt,
    store,
    where_above,
)
from spectragate.imaging.kernels.rows import SPAN
from spectragate.spectra.grid import Floats, Singles

Lab = tuple[f32, f32, f32]


# A run of cells is one array of rows: three of colour coordinates, then five to work in.
RUN = SPAN // 2
RUN_FLOATS = 8 * RUN
FIRST, SECOND, THIRD, _STRETCH, _CHROMAS, _X, _Y, _TURN = range(0, RUN_FLOATS, RUN)
_PRODUCT = _STRETCH  # which is used up by then

_TINY = 1e-18  # keeps a grey's hue from being 0 / 0
_BLUE_COS, _BLUE_SIN = f32(np.cos(BLUE)), f32(np.sin(BLUE))
_BLUE_FROM = 0.15  # the cosine of a hue's angle from blue below which the rotation has died away


def _terms(function: Callable[[Floats], Floats], degree: int, *ends: float) -> tuple[f32, ...]:
    """The polynomial nearest to a function between two ends, highest power first."""
    nearest = Chebyshev.interpolate(function, degree, ends).convert(kind=Polynomial)
    return tuple(map(f32, nearest.coef[::-1]))


def _even_weight(cos: Floats) -> Floats:
    return np.asarray((hue_weight(np.arccos(cos)) + hue_weight(-np.arccos(cos))) / 2)


def _odd_weight(cos: Floats) -> Floats:
    return np.asarray((hue_weight(np.arccos(cos)) - _even_weight(cos)) / np.sqrt(1 - cos**2))


def _rotation(above_half: Floats) -> Floats:
    """R_T over vividness, by how far the cosine of the hue's angle from blue lies above 0.5."""
    return np.asarray(blue_rotation(np.arccos(above_half + 0.5)))


# T is exactly a polynomial in the hue's cosine, plus its sine times another.
_EVEN_WEIGHT, _ODD_WEIGHT = _terms(_even_weight, 4, -1, 1), _terms(_odd_weight, 3, -1, 1)
_ROTATION = _terms(_rotation, 13, _BLUE_FROM - 0.5, 0.5)
_ROOT_MENDING = _terms(lambda miss: (1 - miss) ** (-2 / 3), 4, -0.122, 0.092)


@step
def run_to_lab(run: Singles, count: int) -> None:
    """Turn X/Xn, Y/Yn and Z/Zn into L*, a* and b*."""
    for row in FIRST, SECOND, THIRD:
        for i in range(row, row + count, LANES):
            store(run, i, _compress(load(run, i)))
    for i in range(0, count, LANES):
        fx, fy, fz = load(run, FIRST + i), load(run, SECOND + i), load(run, THIRD + i)
        store(run, FIRST + i, 116 * fy - 16)
        store(run, SECOND + i, 500 * (fx - fy))
        store(run, THIRD + i, 200 * (fy - fz))


@inlined
def _compress(value: Lanes) -> Lanes:
    """The cube root, mended from the rough inverse that a third of the float's bits gives."""
    inverse = from_bits(0x54A2FA8C - bits_of(value) * (1 / 3))
    rough = value * inverse * inverse
    root = rough * _polynomial(_ROOT_MENDING, 1 - rough * inverse)
    if any_above(KNEE, value):
        return where_above(value, KNEE, root, value * TOE_SLOPE + 4 / 29)
    return root


@step
def run_to_de2000(run: Singles, count: int, standard: Lab, out: Singles) -> None:
    """Turn Lab into its CIEDE2000 from a standard. `out` may be the run itself.

    The formula is as Sharma, Wu and Dalal (2005) state it, with hues as vectors, not angles.
    It takes four loops because a processor overlaps the turns of short loops only.
    """
    l1, a1, b1 = standard
    own_chroma = _length(a1, b1)
    for i in range(0, count, LANES):
        l2, a2, b2 = load(run, FIRST + i), load(run, SECOND + i), load(run, THIRD + i)
        from_mid = _square(0.5 * l2 + (0.5 * l1 - 50))
        store(run, FIRST + i, (l2 - l1) / (1 + 0.015 * from_mid * inverse_sqrt(20 + from_mid)))
        store(run, _STRETCH + i, 1.5 - 0.5 * _vividness(own_chroma + _length(a2, b2)))
    for i in range(0, count, LANES):
        stretch, a2, b2 = load(run, _STRETCH + i), load(run, SECOND + i), load(run, THIRD + i)
        c1, c2 = _length(stretch * a1, b1), _length(stretch * a2, b2)
        # Each hue is a vector of the length c1 * c2.
        x1, y1, x2, y2 = stretch * a1 * c2, b1 * c2, stretch * a2 * c1, b2 * c1
        turn = where_above(b1 * a2, a1 * b2, -1, 1)
        # The sum of two hues and the normal to their difference both point along their mean, and
        # one of the two is long wherever the other vanishes.
        store(run, _X + i, x1 + x2 + turn * (y2 - y1))
        store(run, _Y + i, y1 + y2 - turn * (x2 - x1))
        store(run, _CHROMAS + i, c1 + c2)
        store(run, SECOND + i, c2 - c1)
        store(run, THIRD + i, _square(x2 - x1) + _square(y2 - y1))  # dH squared, times c1 * c2
        store(run, _PRODUCT + i, c1 * c2)
        store(run, _TURN + i, turn)
    for i in range(0, count, LANES):
        x, y = load(run, _X + i), load(run, _Y + i)
        inverse = inverse_sqrt(x * x + (y * y + _TINY))
        cos, sin = x * inverse, y * inverse
        store(run, _X + i, _polynomial(_EVEN_WEIGHT, cos) + sin * _polynomial(_ODD_WEIGHT, cos))
        store(run, _Y + i, cos * _BLUE_COS + sin * _BLUE_SIN)
    for i in range(0, count, LANES):
        chromas, blue = load(run, _CHROMAS + i), load(run, _Y + i)
        vivid = load(run, SECOND + i) / (1 + 0.045 / 2 * chromas)
        hue_scale = 1 + 0.015 / 2 * chromas * load(run, _X + i)
        hue_squared = load(run, THIRD + i) / (_square(hue_scale) * load(run, _PRODUCT + i))
        total = _square(load(run, FIRST + i)) + vivid * vivid + hue_squared
        if any_above(blue, _BLUE_FROM):
            rotation = where_above(blue, _BLUE_FROM, _polynomial(_ROTATION, blue - 0.5), 0)
            hue = load(run, _TURN + i) * sqrt(hue_squared)
            total = total + _vividness(chromas) * rotation * vivid * hue
        store(out, i, sqrt(total))


@inlined
def _square(x: Lanes) -> Lanes:
    return x * x


@inlined
def _length(x: Lanes, y: Lanes) -> Lanes:
    return sqrt(x * x + (y * y + _TINY))


@inlined
def _vividness(chromas: Lanes) -> Lanes:
    """sqrt(C^7 / (C^7 + 25^7)), where C is half of this sum of two chromas."""
    ratio = chromas * (1 / 50)
    seventh = _square(ratio * ratio * ratio) * ratio + _TINY
    return seventh * inverse_sqrt(seventh * seventh + seventh)


@inlined
def _polynomial(terms: tuple[f32, ...], x: Lanes) -> Lanes:
    total = terms[0] * x + terms[1]
    for term in terms[2:]:
        total = total * x + term
    return total
