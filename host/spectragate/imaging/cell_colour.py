"""CIELAB and CIEDE2000 of runs of cells in single precision, in loops that vectorise.

A call to a maths library would stop that, so there is nothing here but arithmetic and square roots.
Every constant is wrapped, because a bare one would turn the whole loop to double precision.
"""

import math

import numpy as np
from numpy import float32 as f32

from spectragate.colorimetry.lab import KNEE, TOE_SLOPE
from spectragate.imaging.compiled import inlined, step
from spectragate.imaging.rows import SPAN, Singles

Lab = tuple[f32, f32, f32]


# A run of cells is one array of rows: three of colour coordinates, then four to work in.
RUN = SPAN // 2
FIRST, SECOND, THIRD, _STRETCH, _CHROMA, _X, _Y, RUN_FLOATS = (RUN * row for row in range(8))

_TINY = 1e-24  # keeps a grey's hue from being 0 / 0
_H30, _H6, _H63, _H275 = (
    (f32(math.cos(angle)), f32(math.sin(angle))) for angle in np.radians([30, -6, 63, 275])
)


@step
def run_to_lab(run: Singles, count: int, offset: Lab) -> None:
    """Turn X/Xn, Y/Yn and Z/Zn, once `offset` is added to them, into L*, a* and b*."""
    for i in range(count):
        x, y, z = (
            run[FIRST + i] + offset[0],
            run[SECOND + i] + offset[1],
            run[THIRD + i] + offset[2],
        )
        fx, fy, fz = _compress(x), _compress(y), _compress(z)
        run[FIRST + i] = f32(116) * fy - f32(16)
        run[SECOND + i], run[THIRD + i] = f32(500) * (fx - fy), f32(200) * (fy - fz)


@inlined
def _compress(value: f32) -> f32:
    """The cube root, by Newton's method on its inverse from a third of the float's exponent."""
    bits = f32(value).view(np.int32)
    inverse = np.int32(f32(0x54A2FA8C) - f32(bits) * f32(1 / 3)).view(f32)
    for _ in range(3):
        inverse *= f32(4 / 3) - f32(1 / 3) * value * inverse * inverse * inverse
    toe = value * f32(TOE_SLOPE) + f32(4 / 29)
    return f32(value * inverse * inverse if value > f32(KNEE) else toe)


@step
def run_to_de2000(run: Singles, count: int, standard: Lab) -> None:
    """Turn Lab into its CIEDE2000 from a standard, in the first row.

    The formula is as Sharma, Wu and Dalal (2005) state it, with hues as unit vectors, not angles.
    It takes four loops because a processor overlaps the turns of short loops only.
    """
    l1, a1, b1 = standard
    half, one = f32(0.5), f32(1)
    for i in range(count):
        l2, a2, b2 = run[FIRST + i], run[SECOND + i], run[THIRD + i]
        from_mid = (half * (l1 + l2) - f32(50)) ** 2
        run[FIRST + i] = (l2 - l1) / (one + f32(0.015) * from_mid / np.sqrt(f32(20) + from_mid))
        run[_STRETCH + i] = f32(1.5) - half * _vividness(half * (_length(a1, b1) + _length(a2, b2)))
    for i in range(count):
        stretch, a2, b2 = run[_STRETCH + i], run[SECOND + i], run[THIRD + i]
        c1, c2 = _length(stretch * a1, b1), _length(stretch * a2, b2)
        x1, y1, x2, y2 = stretch * a1 / c1, b1 / c1, stretch * a2 / c2, b2 / c2
        turn = one if x1 * y2 >= y1 * x2 else -one
        # The sum of two hues and the normal to their difference both point along their mean, and
        # one of the two is long wherever the other vanishes.
        run[_X + i], run[_Y + i] = x1 + x2 + turn * (y2 - y1), y1 + y2 - turn * (x2 - x1)
        run[_CHROMA + i] = chroma = half * (c1 + c2)
        run[SECOND + i] = (c2 - c1) / (one + f32(0.045) * chroma)
        run[THIRD + i] = turn * np.sqrt(c1 * c2 * ((x2 - x1) ** 2 + (y2 - y1) ** 2))
    for i in range(count):
        x, y = run[_X + i], run[_Y + i]
        cos, sin = x / _length(x, y), y / _length(x, y)
        run[_X + i], run[_Y + i] = _hue_weight(cos, sin), _blue_rotation(cos, sin)
    for i in range(count):
        light, vivid, chroma = run[FIRST + i], run[SECOND + i], run[_CHROMA + i]
        hue = run[THIRD + i] / (one + f32(0.015) * chroma * run[_X + i])
        rotation = f32(-2) * _vividness(chroma) * run[_Y + i]
        run[FIRST + i] = np.sqrt(light * light + vivid * vivid + hue * hue + rotation * vivid * hue)


@inlined
def _length(x: f32, y: f32) -> f32:
    return f32(np.sqrt(x * x + y * y + f32(_TINY)))


@inlined
def _vividness(chroma: f32) -> f32:
    seventh = (chroma * chroma * chroma) ** 2 * chroma
    return f32(np.sqrt(seventh / (seventh + f32(25.0**7))))


@inlined
def _hue_weight(cos: f32, sin: f32) -> f32:
    """T, by the formulas for multiple angles."""
    cos2, sin2 = cos * cos - sin * sin, f32(2) * cos * sin
    cos3, sin3 = cos2 * cos - sin2 * sin, sin2 * cos + cos2 * sin
    cos4, sin4 = cos2 * cos2 - sin2 * sin2, f32(2) * cos2 * sin2
    return (
        f32(1)
        - f32(0.17) * (cos * _H30[0] + sin * _H30[1])
        + f32(0.24) * cos2
        + f32(0.32) * (cos3 * _H6[0] + sin3 * _H6[1])
        - f32(0.20) * (cos4 * _H63[0] + sin4 * _H63[1])
    )


@inlined
def _blue_rotation(cos: f32, sin: f32) -> f32:
    """sin(60 deg x exp(-((hue - 275 deg) / 25 deg)^2)), by Taylor series of acos^2, exp and sin."""
    one = f32(1)
    v = one - cos * _H275[0] - sin * _H275[1]
    tail = f32(4 / 45) + v * (f32(1 / 35) + v * f32(16 / 1575))
    angle_squared = v * (f32(2) + v * (f32(1 / 3) + v * tail))
    e = angle_squared * f32(1 / math.radians(25) ** 2 / 8)
    eighth_root = one / (one + e * (one + e * (f32(1 / 2) + e * (f32(1 / 6) + e * f32(1 / 24)))))
    angle = f32(math.pi / 3) * ((eighth_root**2) ** 2) ** 2
    a = angle * angle
    return angle * (one - a * (f32(1 / 6) - a * (f32(1 / 120) - a * f32(1 / 5040))))
