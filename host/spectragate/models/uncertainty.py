"""A bound on each prediction's colour error, and whether its response is familiar."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from spectragate.models.arrays import expect_shape
from spectragate.spectra.grid import Floats

COVERAGE = 0.9


class ErrorModel(msgspec.Struct, frozen=True, eq=False):
    centre: Floats
    whitening: Floats
    familiar: float
    bound: float

    def check(self, channels: int) -> None:
        expect_shape(self.centre, channels)
        expect_shape(self.whitening, channels, channels)

    def assess(self, values: Floats, reflectance: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        distance = np.linalg.norm((values - self.centre) @ self.whitening, axis=1) / self.familiar
        return self.bound * np.maximum(distance, 1), distance > 3


def fit_error_model(values: Floats, held_out: Floats, errors: Floats) -> ErrorModel:
    centre = values.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(values.T))
    whitening = axes / np.sqrt(np.abs(variances) + 1e-5 * variances[-1])
    familiar = np.linalg.norm((values - centre) @ whitening, axis=1).max()
    return ErrorModel(centre, whitening, float(familiar), float(np.quantile(errors, COVERAGE)))
