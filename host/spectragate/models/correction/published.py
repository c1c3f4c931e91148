"""The published corrections. Each takes the samples on both instruments, (samples, 31)."""

from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import NDArray

from spectragate.models.correction.terms import CURVATURE, OWN, SLOPE, UNCHANGED, term, values_of
from spectragate.spectra.grid import BANDS, WAVELENGTHS_NM, Floats

GENERATIONS = 20
_BATCH = 5000  # subsets solved at once, which bounds the memory
_JITTER = 1e-12  # keeps a subset of bands that move in step solvable

Indices = NDArray[np.intp]


def r_model(measured: Floats, reference: Floats) -> Floats:
    """Chung et al.: each band from itself, its two neighbours and an offset."""
    neighbours = [np.arange(max(band - 1, 0), min(band + 2, BANDS)) for band in range(BANDS)]
    return _Regression(measured, reference).coefficients(neighbours)


def berns_petersen(measured: Floats, reference: Floats) -> Floats:
    """Seven faults of a spectrophotometer, each of one size over the whole spectrum."""
    along = np.linspace(0, 1, BANDS)[:, None]
    wave = np.sin(2 * np.pi * (WAVELENGTHS_NM[:, None] - WAVELENGTHS_NM[0]) / 200)
    photometric = [term(offset=1), term(OWN), term(OWN, quadratic=-OWN)]
    wavelength = [term(shift * SLOPE) for shift in (1, along * (1 - along), wave)]
    faults = np.array([*photometric, *wavelength, term(CURVATURE)])
    design = values_of(faults, measured).reshape(-1, len(faults))
    sizes = np.linalg.lstsq(design, (reference - measured).ravel())[0]
    return UNCHANGED + np.tensordot(sizes, faults, 1)


def exhaustive(measured: Floats, reference: Floats, bands: int) -> Floats:
    """Each band from whichever `bands` bands fit it best, found by trying them all."""
    regression = _Regression(measured, reference)
    subsets = np.array(list(combinations(range(BANDS), bands)))
    finalists = np.concatenate(
        [
            regression.best(subsets[first : first + _BATCH])
            for first in range(0, len(subsets), _BATCH)
        ]
    )
    return regression.coefficients(list(regression.best(finalists)))


def binary_evolution(measured: Floats, reference: Floats, bands: int, seed: int) -> Floats:
    """The same search by binary differential evolution, with a population for each band."""
    regression, random = _Regression(measured, reference), np.random.default_rng(seed)
    size = round(comb(BANDS, bands) ** (1 / 3))
    target = np.arange(BANDS)[:, None]

    def subsets_of(bits: NDArray[np.bool_]) -> Indices:
        return np.nonzero(bits)[-1].reshape(BANDS, size, bands)

    def fitness_of(bits: NDArray[np.bool_]) -> Floats:
        return regression.explained(subsets_of(bits), target[..., None, None])[..., 0]

    population = random.permuted(np.tile(np.arange(BANDS) < bands, (BANDS, size, 1)), axis=-1)
    fitness = fitness_of(population)
    for _ in range(GENERATIONS):
        first = random.integers(size, size=(BANDS, size))
        second = (first + random.integers(1, size, (BANDS, size))) % size
        one, other = population[target, first], population[target, second]
        # Both hold as many bits that the other lacks, so the two masks pair up in order.
        lost, gained = one & ~other, other & ~one
        trial = population.copy()
        trial[lost], trial[gained] = population[gained], population[lost]
        trial_fitness = fitness_of(trial)
        better = trial_fitness > fitness
        population[better], fitness[better] = trial[better], trial_fitness[better]
    return regression.coefficients(list(subsets_of(population)[target[:, 0], fitness.argmax(1)]))


class _Regression:
    """Least squares with an offset, of reference bands on subsets of the measured ones."""

    def __init__(self, measured: Floats, reference: Floats) -> None:
        self._measured_mean, self._reference_mean = measured.mean(axis=0), reference.mean(axis=0)
        centred = measured - self._measured_mean
        self._gram = centred.T @ centred + _JITTER * OWN
        self._moments = centred.T @ reference

    def explained(self, subsets: Indices, targets: Indices) -> Floats:
        """The sum of squares that subsets, (..., K), explain of target bands, as (..., targets)."""
        moments = self._moments[subsets[..., None], targets]
        return np.asarray(np.sum(self._slopes(subsets, moments) * moments, axis=-2))

    def best(self, subsets: Indices) -> Indices:
        """For each band, the best of these subsets."""
        return np.asarray(subsets[self.explained(subsets, np.arange(BANDS)).argmax(axis=0)])

    def coefficients(self, subsets: list[Indices]) -> Floats:
        """The fit of each band on its own subset."""
        matrix = np.zeros((BANDS, BANDS))
        for band, subset in enumerate(subsets):
            matrix[band, subset] = self._slopes(subset, self._moments[subset, band])
        return term(matrix, self._reference_mean - matrix @ self._measured_mean)

    def _slopes(self, subsets: Indices, moments: Floats) -> Floats:
        gram = self._gram[subsets[..., None], subsets[..., None, :]]
        return np.asarray(np.linalg.solve(gram, moments))
