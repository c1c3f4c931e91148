"""A bound on each prediction's colour error, and whether its response is familiar."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from spectragate.colorimetry.lab import to_lab
from spectragate.models.arrays import expect_shape
from spectragate.spectra.grid import Floats

COVERAGE = 0.9

_UNFAMILIAR = 3.0  # times the distance within which 95% of held-out training samples lie
_NOISE_FLOOR = 0.005  # of a channel's typical value: a difference below it is never novel
_TRAITS = 3
_SHRINKAGE = 10  # samples' worth of belief that no trait matters


class ErrorModel(msgspec.Struct, frozen=True, eq=False):
    """log(bound) is linear in a sample's lightness, chroma and novelty."""

    centre: Floats
    whitening: Floats  # scaled so that 95% of samples like the training set have a novelty below 1
    slopes: Floats
    intercept: float

    def check(self, channels: int) -> None:
        expect_shape(self.centre, channels)
        expect_shape(self.whitening, channels, channels)
        expect_shape(self.slopes, _TRAITS)

    def assess(self, values: Floats, reflectance: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """The bound on CIEDE2000 under D65, and whether each response is unfamiliar."""
        whitened = (values - self.centre) @ self.whitening
        novelty = np.sqrt(np.vecdot(whitened, whitened))
        bound = np.exp(_traits(reflectance, novelty) @ self.slopes + self.intercept)
        return bound * _extrapolation(novelty), novelty > _UNFAMILIAR


def fit_error_model(
    values: Floats, folds: NDArray[np.int64], held_out: Floats, errors: Floats
) -> ErrorModel:
    """From each training sample's prediction and error while its fold was held out."""
    distances = np.empty(len(values))
    for fold in np.unique(folds):
        centre, whitening = _whiten(values[folds != fold])
        whitened = (values[folds == fold] - centre) @ whitening
        distances[folds == fold] = np.linalg.norm(whitened, axis=1)
    usual = np.quantile(distances, 0.95)
    novelty = distances / usual
    traits = _traits(held_out, novelty)
    logs = np.log(errors / _extrapolation(novelty) + 1e-6)
    slopes = _slopes(traits, logs)
    # The k-th smallest of n errors exceeds a further one with probability k / (n + 1).
    intercept = np.quantile(logs - traits @ slopes, COVERAGE, method="weibull")
    centre, whitening = _whiten(values)
    return ErrorModel(centre, whitening / usual, slopes, float(intercept))


def _whiten(values: Floats) -> tuple[Floats, Floats]:
    """The centre, and the matrix that makes Mahalanobis distances from it plain lengths."""
    centre, typical = values.mean(axis=0), np.sqrt((values**2).mean(axis=0)) + 1e-30
    deviations = (values - centre) / typical
    variances, axes = np.linalg.eigh(deviations.T @ deviations / len(values))
    return centre, axes / np.sqrt(variances + _NOISE_FLOOR**2) / typical[:, None]


def _traits(reflectance: Floats, novelty: Floats) -> Floats:
    """Each is held to the range of real samples, past which `_extrapolation` takes over."""
    lightness, a, b = to_lab(reflectance).T
    traits = np.column_stack([lightness / 100, np.sqrt(np.hypot(a, b) / 100), novelty])
    return np.clip(traits, 0, 1)


def _extrapolation(novelty: Floats) -> Floats:
    """Beyond the training set, a linear map's error grows in step with the distance."""
    return np.maximum(novelty, 1)


def _slopes(traits: Floats, logs: Floats) -> Floats:
    centred = traits - traits.mean(axis=0)
    gram = centred.T @ centred + np.diag(_SHRINKAGE * centred.var(axis=0) + 1e-9)
    slopes = np.linalg.solve(gram, centred.T @ logs)
    slopes[-1] = max(slopes[-1], 0)  # novelty never earns a narrower bound
    return np.asarray(slopes, float)
