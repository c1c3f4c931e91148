"""Colours to show on a screen. They are for the eye, never for judging."""

from functools import cache

import colour
import numpy as np

from spectragate.colorimetry.lab import tristimulus_weights
from spectragate.spectra.grid import Floats


def to_srgb(reflectance: Floats) -> Floats:
    """Encoded sRGB, 0..1, as (..., 3), clipped to the gamut."""
    return np.asarray(colour.models.eotf_inverse_sRGB((reflectance @ _weights()).clip(0, 1)), float)


def swatches(reflectance: Floats) -> list[str]:
    """`#rrggbb` for each row."""
    codes = _code_edges().searchsorted(reflectance @ _weights()).astype("u1")
    return [f"#{row.tobytes().hex()}" for row in codes]


@cache
def _weights() -> Floats:
    """(31, 3): reflectance @ weights is linear sRGB."""
    matrix = colour.RGB_COLOURSPACES["sRGB"].matrix_XYZ_to_RGB
    return np.asarray(tristimulus_weights("D65", 2) @ matrix.T / 100)


@cache
def _code_edges() -> Floats:
    """The linear values at which each 8-bit code gives way to the next."""
    return np.asarray(colour.models.eotf_sRGB(np.arange(0.5, 255) / 255))
