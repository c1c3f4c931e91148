"""The default reconstruction. Every setting is chosen by leave-one-out colour error.

Most of what a plain linear map gets wrong on a real imager is one bend in its response, shared
by all channels and all materials. That is undone first. Then comes a ridge regression that
weights samples as the eye does, and last a Gaussian-kernel fit to what remains.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar

from spectragate.colorimetry.lab import lab_jacobian, to_lab
from spectragate.models.closed_form import full_scale
from spectragate.models.reconstruction import (
    Bumps,
    Kernel,
    Linear,
    compressed,
    gaussians,
    straightened,
)
from spectragate.spectra.grid import BANDS, WAVELENGTHS_NM, Floats

MAX_BUMPS = 128

_BENDS = (-0.4, 0.95)  # the square's share of the straightened response to white
_PENALTIES = np.logspace(-9, -2, 15)
_DEGREES_OF_FREEDOM = 3  # of the Student's t by which outlying samples lose weight
_SMOOTH_SHARES = (0.3, 0.03)
_SMOOTH_PRICE = 1.02  # the most that a gain on other materials may cost on the trained one
_SMOOTH_COVARIANCE = np.exp(-((np.subtract.outer(WAVELENGTHS_NM, WAVELENGTHS_NM) / 70) ** 2) / 2)
_BUMP_WIDTHS = (0.5, 1.0, 2.0)  # in root-mean-square distances of the samples from their mean
_BUMP_PENALTIES = np.logspace(-4, 2, 7)


@dataclass(frozen=True)
class _Fit:
    coefficients: Floats
    residuals: Floats  # of each sample, had it been left out
    error: float


@dataclass(frozen=True)
class _Samples:
    """What is to be fitted, and how much each sample's error matters."""

    target: Floats
    weights: Floats
    to_colour: Floats  # (samples, 31, 3): from a spectral error to nearly its CIEDE2000 parts

    @classmethod
    def of(cls, reflectance: Floats) -> Self:
        to_colour, lab = lab_jacobian(reflectance), to_lab(reflectance)
        # Squared, the sensitivity would suit constant noise; but light samples are also noisier.
        weights = (to_colour**2).sum(axis=(1, 2)) ** 0.75
        to_colour[..., 1:] /= 1 + 0.03 * np.hypot(lab[:, 1], lab[:, 2])[:, None, None]
        return cls(reflectance, weights / weights.mean(), to_colour)

    def error(self, residuals: Floats) -> float:
        return float(np.linalg.norm(residuals[:, None] @ self.to_colour, axis=2).mean())

    def ridge(self, design: Floats, penalty: Floats, pull: Floats | float = 0) -> _Fit:
        """Minimise the weighted squares plus c' penalty c - 2 c' pull."""
        weighted = design * self.weights[:, None]
        inverse = np.linalg.inv(weighted.T @ design + penalty)
        coefficients = inverse @ (weighted.T @ self.target + pull)
        kept = np.maximum(1 - np.vecdot(weighted @ inverse, design), 1e-9)
        residuals = (self.target - design @ coefficients) / kept[:, None]
        return _Fit(coefficients, residuals, self.error(residuals))

    def without_outliers(self, fit: _Fit) -> Self:
        squares = self.weights * (fit.residuals**2).sum(axis=1) + 1e-12
        trust = (_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM + squares / np.median(squares))
        return replace(self, weights=self.weights * trust)


def fit_kernel(values: Floats, reflectance: Floats) -> Kernel:
    """Fit to plain arrays: (samples, channels) and (samples, 31)."""
    samples = _Samples.of(reflectance)
    white = _white(values, reflectance)
    ratios = values / white
    _, strength, first = _tune(ratios, samples, 1e-6)
    samples = samples.without_outliers(first)
    bend, strength, fit = _tune(ratios, samples, strength)
    design = _design(ratios, bend)
    fit = _with_smooth_spectra(design, samples, strength, fit)
    linear = Linear(fit.coefficients[:-1] * (1 - bend) / white[:, None], fit.coefficients[-1])
    bumps = _fit_bumps(design @ fit.coefficients, replace(samples, target=fit.residuals))
    return Kernel(bend / (1 - bend) / white, linear, bumps)


def _white(values: Floats, reflectance: Floats) -> Floats:
    """Each channel's response to a perfect white; in a channel of mere noise, its largest value."""
    design = _with_offset(reflectance)
    gram = design.T @ design + _penalty(design, 1e-3)
    white = np.linalg.solve(gram, design.T @ values).sum(axis=0)
    return np.maximum(white, full_scale(values))


def _tune(ratios: Floats, samples: _Samples, strength: float) -> tuple[float, float, _Fit]:
    """The best bend at this strength of penalty, then the best strength for that bend."""

    def fit(bend: float, strength: float) -> _Fit:
        design = _design(ratios, bend)
        return samples.ridge(design, _penalty(design, strength))

    search = minimize_scalar(
        lambda bend: fit(bend, strength).error, bounds=_BENDS, options={"xatol": 1e-3}
    )
    bend = float(search.x)
    return min(((bend, s, fit(bend, s)) for s in _PENALTIES), key=lambda tried: tried[2].error)


def _with_smooth_spectra(design: Floats, samples: _Samples, strength: float, plain: _Fit) -> _Fit:
    """Also fit smooth spectra of every shape, as the imager would see them.

    A chart's few dyes leave some shapes unseen, which other materials then get badly wrong.
    """
    spectra = _with_offset(samples.target)
    weighted = spectra.T * samples.weights
    gram = weighted @ spectra + _penalty(spectra, 1e-6)
    imager = np.linalg.solve(gram, weighted @ design)[:BANDS]
    power = samples.weights @ (samples.target**2).mean(axis=1)
    for share in _SMOOTH_SHARES:
        pull = share * power * imager.T @ _SMOOTH_COVARIANCE
        fit = samples.ridge(design, _penalty(design, strength) + pull @ imager, pull)
        if fit.error <= _SMOOTH_PRICE * plain.error:
            return fit
    return plain


def _fit_bumps(estimates: Floats, samples: _Samples) -> Bumps | None:
    """Kernel ridge regression on a bounded number of centres; none where it gains nothing."""
    spectra = compressed(estimates)
    variances, axes = np.linalg.eigh(np.cov(spectra.T))
    # Whitened, so that a shape of spectrum that the training set lacks lies far from all of it.
    axes = (axes / np.sqrt(variances + 1e-3 * variances[-1]))[:, variances > 1e-5 * variances[-1]]
    axes /= np.sqrt((spectra @ axes).var(axis=0).sum())
    chosen = _spread(spectra @ axes)
    best, least = None, samples.error(samples.target)
    for width in _BUMP_WIDTHS:
        places = spectra @ axes / width
        design = gaussians(places, places[chosen])
        roughness = design[chosen] + 1e-6 * np.eye(len(chosen))
        for strength in _BUMP_PENALTIES:
            fit = samples.ridge(design, strength * roughness)
            if fit.error < least:
                best, least = Bumps(axes / width, places[chosen], fit.coefficients), fit.error
    return best


def _spread(places: Floats) -> list[int]:
    """Rows that cover the set: each lies farthest from those before it."""
    chosen: list[int] = []
    gaps = np.linalg.norm(places - places.mean(axis=0), axis=1)
    while len(chosen) < MAX_BUMPS and gaps.max() > 1e-3:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(places - places[chosen[-1]], axis=1))
    return chosen


def _design(ratios: Floats, bend: float) -> Floats:
    return _with_offset((1 - bend) * straightened(ratios, np.array(bend / (1 - bend))))


def _with_offset(columns: Floats) -> Floats:
    return np.column_stack([columns, np.ones(len(columns))])


def _penalty(design: Floats, strength: float) -> Floats:
    """On every coefficient but the offset."""
    return np.diag([strength * len(design)] * (design.shape[1] - 1) + [0.0])
