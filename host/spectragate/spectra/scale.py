"""Whether a file's reflectance is in fractions or in percent, decided once for all its samples."""

from collections.abc import Sequence

import numpy as np

from spectragate.spectra.grid import WAVELENGTHS_NM, Floats
from spectragate.spectra.source import Scale, Source

BRIGHTEST = 4.0  # neon pigments reach about 3 where they fluoresce
WHITEST = 1.05  # without fluorescence: a perfect white, and an instrument's error
DARKEST_PERCENT = 0.1  # no sample that an instrument can read reflects less over most bands
BLACKEST_PERCENT = 0.25  # a gloss black with its specular excluded reads from here to about 1
_FLAT = 1.2  # a black's highest band over its lowest
LOWEST = -0.25  # noise and reconstruction dip below zero, but not this far

FULL_SCALE: dict[Scale, float] = {"fraction": 1.0, "percent": 100.0}


def as_fractions(
    values: Floats, names: Sequence[str], stated: Scale | None, source: Source
) -> Floats:
    """Bring (samples, 31) to 0..1, by the option, or else by the values and what the file says."""
    scale = source.options.get("scale") or evident_scale(values, stated)
    if scale is None:
        said = f" though it is marked as {stated}," if stated else ""
        cause = (
            f"its values run from {values.min():.4g} to {values.max():.4g}, the highest in "
            f"{names[values.max(axis=1).argmax()]!r},{said} so the scale may be percent or fraction"
        )
        raise source.question(cause, "scale")
    fractions = values / FULL_SCALE[scale]
    for row, band in np.argwhere((fractions > BRIGHTEST) | (fractions < LOWEST))[:1]:
        raise source.error(
            f"{names[row]!r} has {values[row, band]:g} at {WAVELENGTHS_NM[band]:g} nm, "
            f"which is no reflectance as a {scale}"
        )
    return fractions


def evident_scale(values: Floats, stated: Scale | None = None) -> Scale | None:
    """The scale on which the values make sense, or `None` if that is both or neither."""
    if stated == "fraction":
        return stated if values.max() <= BRIGHTEST else None
    if values.max() > BRIGHTEST or (values.min(axis=1) > 1.2 * WHITEST).any():
        # Nothing returns more light than it gets in every band. But a few such values among
        # fractions are more likely a slip of the hand than a file of blacks.
        mostly_fractions = np.mean(values <= WHITEST) > 2 / 3 and stated != "percent"
        return None if mostly_fractions else "percent"
    too_dark_for_percent = (np.median(values, axis=1) < DARKEST_PERCENT).any()
    if stated == "percent":
        return None if too_dark_for_percent else "percent"
    bright = values[values.max(axis=1) > WHITEST]
    plausible = _fluoresce(bright) and not _may_be_blacks(values)
    return "fraction" if too_dark_for_percent or plausible else None


def _may_be_blacks(values: Floats) -> bool:
    """Whether all are nearly flat. One that is exactly flat was typed, and is no measured black."""
    lowest, highest = values.min(axis=1), values.max(axis=1)
    flat = (lowest < highest) & (highest < _FLAT * lowest)
    return bool(np.all(flat & (lowest > BLACKEST_PERCENT)))


def _fluoresce(values: Floats) -> bool:
    """Whether each has a peak that it pays for at shorter wavelengths, unlike a flat black."""
    peak = values.max(axis=1)
    absorbs = values[:, 0] < np.minimum(0.8 * peak, WHITEST)
    falls_back = values[:, -1] < np.minimum(0.95 * peak, WHITEST)
    return bool(np.all(absorbs & falls_back))
