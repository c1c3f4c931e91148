"""A fitted correction, and its file."""

import math
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from spectragate.errors import InputError
from spectragate.files import StrPath, decode_document, encode_document, write_file
from spectragate.spectra.grid import BANDS, Floats

VERSION = 1
COVERAGE = 0.9


class Errors(msgspec.Struct, frozen=True):
    """Errors on samples that were not fitted to: CIEDE2000 under D65, and spectral RMS."""

    mean: float
    bound: float  # holds for 90% of samples
    spectral_rms: float

    def __post_init__(self) -> None:
        if not all(0 <= error < math.inf for error in msgspec.structs.astuple(self)):
            raise InputError("a correction's errors must be finite, and not negative")

    @classmethod
    def of(cls, colour_errors: Floats, spectral_errors: Floats) -> Self:
        # The k-th smallest of n errors exceeds a further one with probability k / (n + 1).
        bound = np.quantile(colour_errors, COVERAGE, method="weibull")
        return cls(float(colour_errors.mean()), float(bound), float(spectral_errors.mean()))


class Correction(msgspec.Struct, frozen=True, dict=True):
    """r = A (s, 1): the reference instrument's reflectance r, from the measured one s."""

    matrix: tuple[tuple[float, ...], ...]  # A, 31 x 32
    method: str
    samples: int
    before: Errors
    after: Errors  # cross-validated

    def __post_init__(self) -> None:
        if [len(row) for row in self.matrix] != [BANDS + 1] * BANDS:
            raise InputError(f"a correction's matrix must be {BANDS} x {BANDS + 1}")
        if not np.isfinite(self._array).all():
            raise InputError("a correction holds a value that is not a finite number")

    @cached_property
    def _array(self) -> Floats:
        return np.array(self.matrix).T.copy()

    def apply(self, reflectance: Floats) -> Floats:
        """Correct reflectance given as (..., 31)."""
        return np.asarray(reflectance @ self._array[:BANDS] + self._array[BANDS])


def save_correction(path: StrPath, correction: Correction) -> None:
    write_file(path, encode_document("correction", VERSION, correction))


def load_correction(path: StrPath) -> Correction:
    return decode_document("correction", VERSION, Correction, Path(path).read_bytes(), path)
