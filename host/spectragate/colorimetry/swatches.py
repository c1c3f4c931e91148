"""Colours to show on a screen. They are for the eye, never for judging."""

import colour
import numpy as np

from spectragate.colorimetry.lab import tristimulus_weights
from spectragate.spectra.grid import Floats

_SRGB = colour.RGB_COLOURSPACES["sRGB"]


def to_srgb(reflectance: Floats) -> Floats:
    """Encoded sRGB, 0..1, as (..., 3), clipped to the gamut."""
    linear = reflectance @ (tristimulus_weights("D65", 2) @ _SRGB.matrix_XYZ_to_RGB.T / 100)
    return np.asarray(colour.models.eotf_inverse_sRGB(np.clip(linear, 0, 1)), float)


def swatches(reflectance: Floats) -> list[str]:
    """`#rrggbb` for each row."""
    return [f"#{row.tobytes().hex()}" for row in np.rint(255 * to_srgb(reflectance)).astype("u1")]
