"""How far measured spectra lie from their references."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from spectragate.colorimetry.difference import de2000
from spectragate.colorimetry.lab import to_lab
from spectragate.spectra.grid import Floats

CHECK_ILLUMINANTS = ("D65", "A", "F11")


class Summary(msgspec.Struct, frozen=True):
    mean: float
    median: float
    p95: float
    max: float

    @classmethod
    def of(cls, errors: Floats) -> Self:
        return cls(float(errors.mean()), *np.percentile(errors, [50, 95, 100]).tolist())


class Agreement(msgspec.Struct, frozen=True):
    samples: int
    de2000: dict[str, Summary]  # by illuminant, for the 10 degree observer
    spectral_rms: Summary


def colour_errors(measured: Floats, reference: Floats, illuminant: str = "D65") -> Floats:
    """CIEDE2000 for each row of two reflectance arrays, for the 10 degree observer."""
    return de2000(to_lab(reference, illuminant), to_lab(measured, illuminant))


def spectral_errors(measured: Floats, reference: Floats) -> Floats:
    """The root mean square over the bands, for each row."""
    return np.asarray(np.sqrt(np.mean((measured - reference) ** 2, axis=-1)))


def agreement(
    measured: Floats, reference: Floats, illuminants: Sequence[str] = CHECK_ILLUMINANTS
) -> Agreement:
    return Agreement(
        len(measured),
        {name: Summary.of(colour_errors(measured, reference, name)) for name in illuminants},
        Summary.of(spectral_errors(measured, reference)),
    )
