"""The fitted maps from responses, (samples, channels), to reflectance, (samples, 31)."""

from functools import cached_property
from itertools import combinations_with_replacement

import msgspec
import numpy as np

from spectragate.models.arrays import expect_shape
from spectragate.spectra.grid import BANDS, Floats

_NEIGHBOURS = 512  # keeps wt-nonlin's cost for each sample bounded


class _Fitted(msgspec.Struct, frozen=True, eq=False, dict=True, tag=str.lower):
    pass


class Linear(_Fitted, frozen=True):
    matrix: Floats
    offset: Floats

    def check(self, channels: int) -> None:
        expect_shape(self.matrix, channels, BANDS)
        expect_shape(self.offset, BANDS)

    def apply(self, values: Floats) -> Floats:
        return values @ self.matrix + self.offset


class Polynomial(_Fitted, frozen=True):
    scale: Floats
    matrix: Floats

    def check(self, channels: int) -> None:
        expect_shape(self.scale, channels)
        expect_shape(self.matrix, polynomial_terms(self.scale[None]).size, BANDS)

    def apply(self, values: Floats) -> Floats:
        return polynomial_terms(values / self.scale) @ self.matrix


class Local(_Fitted, frozen=True):
    """A polynomial fitted anew for each sample, to training samples weighted by their nearness."""

    scale: Floats
    values: Floats  # divided by `scale`
    reflectance: Floats

    def check(self, channels: int) -> None:
        expect_shape(self.scale, channels)
        expect_shape(self.values, *self.reflectance.shape[:1], channels)
        expect_shape(self.reflectance, len(self.values), BANDS)

    def apply(self, values: Floats) -> Floats:
        scaled = values / self.scale
        rows = zip(scaled, polynomial_terms(scaled), strict=True)
        return np.array([self._refit(*row) for row in rows]).reshape(-1, BANDS)

    @cached_property
    def _terms(self) -> Floats:
        return polynomial_terms(self.values)

    def _refit(self, value: Floats, terms: Floats) -> Floats:
        distances = np.linalg.norm(self.values - value, axis=1)
        near = np.argsort(distances, kind="stable")[:_NEIGHBOURS]
        weighted = self._terms[near].T / (distances[near] + 1e-3) ** 2
        gram = weighted @ self._terms[near]
        gram += 1e-10 * gram[0, 0] * np.eye(len(gram))  # there may be more terms than samples
        return np.asarray(np.linalg.solve(gram, terms) @ weighted @ self.reflectance[near])


class Bumps(msgspec.Struct, frozen=True, eq=False, dict=True):
    """Gaussians in the space of spectra. Their sum is smooth, and zero far from every centre."""

    axes: Floats  # (31, dimensions): from `compressed` reflectance to a place
    centres: Floats  # (bumps, dimensions)
    heights: Floats  # (bumps, 31)

    def __post_init__(self) -> None:
        expect_shape(self.axes, BANDS, *self.centres.shape[-1:])
        expect_shape(self.heights, *self.centres.shape[:-1], BANDS)
        expect_shape(self.centres, len(self.heights), self.axes.shape[-1])

    def apply(self, reflectance: Floats) -> Floats:
        return gaussians(compressed(reflectance) @ self.axes, self.centres) @ self.heights


class Kernel(_Fitted, frozen=True):
    """A linear map of straightened responses, and bumps that take up what it leaves."""

    curvature: Floats  # for each channel
    linear: Linear
    bumps: Bumps | None

    def check(self, channels: int) -> None:
        expect_shape(self.curvature, channels)
        self.linear.check(channels)

    def apply(self, values: Floats) -> Floats:
        reflectance = self.linear.apply(straightened(values, self.curvature))
        if self.bumps is not None:
            reflectance += self.bumps.apply(reflectance)
        return reflectance


Reconstruction = Linear | Polynomial | Local | Kernel


def polynomial_terms(values: Floats) -> Floats:
    """A constant, and for each three columns their products up to the third degree, less cubes.

    That is 17 terms for one light on an RGB camera, and 16 more for each further light.
    """
    terms = [np.ones(len(values))]
    for first in range(0, values.shape[1], 3):
        group = values.T[first : first + 3]
        for degree in (1, 2, 3):
            for factors in combinations_with_replacement(range(len(group)), degree):
                if degree < 3 or len(set(factors)) > 1:
                    terms.append(group[list(factors)].prod(axis=0))
    return np.column_stack(terms)


def straightened(values: Floats, curvature: Floats | float) -> Floats:
    """Undo a bend in the imager's response, as from light that the sample throws back on itself."""
    return values * (1 + curvature * values)


def compressed(reflectance: Floats) -> Floats:
    """Roughly as the eye sees it. The offset keeps the slope finite at black."""
    return np.sqrt(np.maximum(reflectance, 0) + 0.01)


def gaussians(places: Floats, centres: Floats) -> Floats:
    """exp(-distance^2 / 2), as (places, centres)."""
    exponent = places @ centres.T
    exponent -= np.vecdot(centres, centres) / 2
    exponent -= np.vecdot(places, places)[:, None] / 2
    return np.exp(exponent, out=exponent)
