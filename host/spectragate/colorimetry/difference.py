"""Colour differences."""

from typing import Any

import numpy as np

from spectragate.spectra.grid import Floats

Values = Any  # arrays that broadcast against each other or, in a kernel, single numbers

_DEGREE = np.pi / 180
BLUE, _BLUE_WIDTH, _MOST_ROTATION = np.radians([275, 25, 60]).tolist()
_TURN = 2 * np.pi


def de2000(standard: Floats, sample: Floats) -> Floats:
    """CIEDE2000 between Lab colours, (..., 3), which broadcast against each other.

    colour-science gives the same, but takes far longer for its checks and conversions.
    """
    return np.asarray(
        de2000_of(*(lab[..., axis] for lab in (standard, sample) for axis in range(3)))
    )


def de2000_of(l1: Values, a1: Values, b1: Values, l2: Values, a2: Values, b2: Values) -> Values:
    """CIEDE2000 as Sharma, Wu and Dalal (2005) state it. It is compiled too, with its helpers."""
    stretch = 1.5 - 0.5 * vividness(0.5 * (np.hypot(a1, b1) + np.hypot(a2, b2)))
    (c1, h1), (c2, h2) = polar(stretch * a1, b1), polar(stretch * a2, b2)
    half_turn = 0.5 * (h2 - h1)
    half_turn -= np.pi * np.rint(half_turn / np.pi)  # the shorter way round
    chroma, hue, from_mid = 0.5 * (c1 + c2), (h1 + half_turn) % _TURN, (0.5 * (l1 + l2) - 50) ** 2
    dl = (l2 - l1) / (1 + 0.015 * from_mid / np.sqrt(20 + from_mid))
    dc = (c2 - c1) / (1 + 0.045 * chroma)
    dh = 2 * np.sqrt(c1 * c2) * np.sin(half_turn) / (1 + 0.015 * chroma * hue_weight(hue))
    rotation = vividness(chroma) * blue_rotation(hue - BLUE)
    return np.sqrt(dl * dl + dc * dc + dh * (dh + rotation * dc))


def de94(standard: Floats, sample: Floats, textiles: bool = False) -> Floats:
    """CIE 1994, as CIE 116 states it: with the weights of the graphic arts, or of textiles."""
    lightness, of_chroma, of_hue = (2, 0.048, 0.014) if textiles else (1, 0.045, 0.015)
    chroma = np.hypot(standard[..., 1], standard[..., 2])
    return _in_ellipsoid(standard, sample, lightness, 1 + of_chroma * chroma, 1 + of_hue * chroma)


def cmc(standard: Floats, sample: Floats, of_lightness: float, of_chroma: float) -> Floats:
    """CMC(l:c), as ISO 105-J03 states it."""
    lightness, (chroma, hue) = standard[..., 0], polar(standard[..., 1], standard[..., 2])
    degrees = np.degrees(hue)
    by_hue = np.where(
        (degrees >= 164) & (degrees <= 345),
        0.56 + np.abs(0.2 * np.cos(np.radians(degrees + 168))),
        0.36 + np.abs(0.4 * np.cos(np.radians(degrees + 35))),
    )
    vivid = np.sqrt(chroma**4 / (chroma**4 + 1900))
    sl = np.where(lightness < 16, 0.511, 0.040975 * lightness / (1 + 0.01765 * lightness))
    sc = 0.638 + 0.0638 * chroma / (1 + 0.0131 * chroma)
    sh = sc * (1 + vivid * (by_hue - 1))
    return _in_ellipsoid(standard, sample, of_lightness * sl, of_chroma * sc, sh)


def hue_weight(hue: Values) -> Values:
    """The formula's T, for hues in radians."""
    slow = -0.17 * np.cos(hue - 30 * _DEGREE) + 0.24 * np.cos(2 * hue)
    return 1 + slow + 0.32 * np.cos(3 * hue + 6 * _DEGREE) - 0.20 * np.cos(4 * hue - 63 * _DEGREE)


def blue_rotation(from_blue: Values) -> Values:
    """The formula's R_T for the most vivid colours, by the hue's angle from blue in radians."""
    return -2 * np.sin(_MOST_ROTATION * np.exp(-((from_blue / _BLUE_WIDTH) ** 2)))


def _in_ellipsoid(
    standard: Floats, sample: Floats, sl: Floats | float, sc: Floats, sh: Floats
) -> Floats:
    """A difference, given the half axes in lightness, chroma and hue at which it is 1."""
    step = sample - standard
    dc = np.hypot(sample[..., 1], sample[..., 2]) - np.hypot(standard[..., 1], standard[..., 2])
    dh_squared = np.maximum(step[..., 1] ** 2 + step[..., 2] ** 2 - dc**2, 0)
    return np.asarray(np.sqrt((step[..., 0] / sl) ** 2 + (dc / sc) ** 2 + dh_squared / sh**2))


def polar(a: Values, b: Values) -> tuple[Values, Values]:
    return np.hypot(a, b), np.arctan2(b, a) % _TURN


def vividness(chroma: Values) -> Values:
    seventh = chroma**7
    return np.sqrt(seventh / (seventh + 25.0**7))
