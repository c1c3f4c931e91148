"""Colour differences."""

import numpy as np

from spectragate.spectra.grid import Floats

# T is 1 plus these four waves of the hue.
_HARMONICS, _PHASES = np.array([1.0, 2, 3, 4]), np.radians([-30, 0, 6, -63])
_AMPLITUDES = np.array([-0.17, 0.24, 0.32, -0.20])
BLUE, _BLUE_WIDTH, _MOST_ROTATION = np.radians([275, 25, 60]).tolist()
_TURN = 2 * np.pi


def de2000(standard: Floats, sample: Floats) -> Floats:
    """CIEDE2000 between Lab colours, (..., 3), which broadcast against each other.

    As Sharma, Wu and Dalal (2005) state it. colour-science gives the same, but its checks and
    conversions would take a third of a part's time.
    """
    (l1, a1, b1), (l2, a2, b2) = (
        (lab[..., 0], lab[..., 1], lab[..., 2]) for lab in (standard, sample)
    )
    stretch = 1.5 - 0.5 * _vividness(0.5 * (np.hypot(a1, b1) + np.hypot(a2, b2)))
    (c1, h1), (c2, h2) = _polar(stretch * a1, b1), _polar(stretch * a2, b2)
    half_turn = 0.5 * (h2 - h1)
    half_turn -= np.pi * np.rint(half_turn / np.pi)  # the shorter way round
    chroma, hue, from_mid = 0.5 * (c1 + c2), (h1 + half_turn) % _TURN, (0.5 * (l1 + l2) - 50) ** 2
    dl = (l2 - l1) / (1 + 0.015 * from_mid / np.sqrt(20 + from_mid))
    dc = (c2 - c1) / (1 + 0.045 * chroma)
    dh = 2 * np.sqrt(c1 * c2) * np.sin(half_turn) / (1 + 0.015 * chroma * hue_weight(hue))
    rotation = _vividness(chroma) * blue_rotation(hue - BLUE)
    return np.asarray(np.sqrt(dl * dl + dc * dc + dh * (dh + rotation * dc)))


def hue_weight(hue: Floats) -> Floats:
    """The formula's T, for hues in radians."""
    return np.asarray(1 + np.cos(hue[..., None] * _HARMONICS + _PHASES) @ _AMPLITUDES)


def blue_rotation(from_blue: Floats) -> Floats:
    """The formula's R_T for the most vivid colours, by the hue's angle from blue in radians."""
    return np.asarray(-2 * np.sin(_MOST_ROTATION * np.exp(-((from_blue / _BLUE_WIDTH) ** 2))))


def _polar(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    return np.hypot(a, b), np.arctan2(b, a) % _TURN


def _vividness(chroma: Floats) -> Floats:
    seventh = chroma**7
    return np.asarray(np.sqrt(seventh / (seventh + 25.0**7)))
