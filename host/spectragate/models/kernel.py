"""The default reconstruction. Every setting is chosen by leave-one-out error.

Most of what a plain linear map gets wrong on a real imager is one bend in its response, shared
by all channels and all materials. That is undone first. Then comes a ridge regression that
weights samples as the eye does and leans on a physical model of the imager, and last a
Gaussian-kernel fit to what remains.
"""

from itertools import product

import numpy as np
from scipy.optimize import minimize_scalar

from spectragate.models.closed_form import full_scale, responsivity
from spectragate.models.reconstruction import (
    Bumps,
    Kernel,
    Linear,
    compressed,
    gaussians,
    straightened,
)
from spectragate.models.regression import Ridge, Weighting, free_offset, with_offset
from spectragate.spectra.grid import BANDS, WAVELENGTHS_NM, Floats

MAX_BUMPS = 128

_CURVATURES = (-0.3, 4.0)  # per unit of the response to white
_PENALTIES = np.logspace(-1, 1, 5)  # in variances of each channel's noise
_RESPONSIVITY_PENALTIES = np.logspace(-7, -1, 7)
_RESPONSIVITY_WIDTH_NM = 20
_TIE_BREAK = 1e-3  # just enough smoothing to choose among the curves that a small chart leaves open
_TINT = 0.4  # an imagined spectrum is a sample's times a smooth curve, about this far from 1
_TINT_WIDTH_NM = 70
_IMAGINED_SHARES = (0, 1, 4)  # for each real sample; 0 suits a camera that subtracts its channels
_BUMP_WIDTHS = (0.5, 1.0, 2.0)  # in root-mean-square distances of the samples from their mean
_BUMP_PENALTIES = np.logspace(-3, 2, 6)  # in samples


def fit_kernel(values: Floats, reflectance: Floats) -> Kernel:
    """Fit to plain arrays: (samples, channels) and (samples, 31)."""
    weighting = Weighting.of(reflectance)
    white = _white(values, reflectance, weighting)
    ratios = values / white
    for _ in range(2):  # the second time, with little weight on what the first found to be outliers
        trusted = weighting
        curvature = _curvature(ratios, reflectance, trusted)
        straight = straightened(ratios, curvature)
        fit = _fit_linear(straight, reflectance, trusted)
        weighting = trusted.without_outliers(fit.residuals)
    linear = Linear(fit.coefficients[:-1] / white[:, None], fit.coefficients[-1])
    bumps = _fit_bumps(with_offset(straight) @ fit.coefficients, fit.residuals, trusted)
    return Kernel(curvature / white, linear, bumps)


def _channels(values: Floats, reflectance: Floats, weighting: Weighting) -> tuple[Floats, Floats]:
    """Each channel's smooth responsivity, (31, channels), and the variance of its noise."""
    roughness = np.linalg.inv(_smooth(_RESPONSIVITY_WIDTH_NM) + 1e-3 * np.eye(BANDS))
    design, penalty = with_offset(reflectance), free_offset(np.asarray(roughness, float))
    fits = [weighting.ridge(design, values, size * penalty) for size in _RESPONSIVITY_PENALTIES]
    noise = np.array([weighting.mean_square(fit.residuals) for fit in fits])
    best = [fits[i].coefficients[:BANDS, column] for column, i in enumerate(noise.argmin(axis=0))]
    return np.column_stack(best), noise.min(axis=0) + 1e-10


def _white(values: Floats, reflectance: Floats, weighting: Weighting) -> Floats:
    """Each channel's response to a perfect white; in a channel of mere noise, its largest value."""
    largest = full_scale(values)
    seen = _channels(values / largest, reflectance, weighting)[0] ** 2 + 1e-30
    mean_seen = np.maximum(reflectance.mean(axis=0), 1e-3) @ seen / seen.sum(axis=0)
    return np.asarray(np.maximum(values.mean(axis=0) / mean_seen, largest))


def _curvature(ratios: Floats, reflectance: Floats, weighting: Weighting) -> float:
    penalty = free_offset(np.diag(_channels(ratios, reflectance, weighting)[1]))

    def error(curvature: float) -> float:
        design = with_offset(straightened(ratios, curvature) / (1 + curvature))
        return weighting.colour_error(weighting.ridge(design, reflectance, penalty).residuals)

    return float(minimize_scalar(error, bounds=_CURVATURES, options={"xatol": 1e-3}).x)


def _fit_linear(ratios: Floats, reflectance: Floats, weighting: Weighting) -> Ridge:
    """Fit the samples and, where that helps, others like them as the imager would see them.

    A chart's few dyes leave some shapes unseen, which other materials then get badly wrong.
    """
    noise = free_offset(np.diag(_channels(ratios, reflectance, weighting)[1]))
    design, imager = with_offset(ratios), _imager(ratios, reflectance, weighting)
    spectra = with_offset(reflectance)
    moments = spectra.T * weighting.weights @ spectra / len(spectra)
    moments[:BANDS, :BANDS] *= 1 + _TINT**2 * _smooth(_TINT_WIDTH_NM)
    gram, pull = imager.T @ moments @ imager + noise, imager.T @ moments[:, :BANDS]
    fits = (
        weighting.ridge(design, reflectance, strength * noise + share * gram, share * pull)
        for strength, share in product(_PENALTIES, _IMAGINED_SHARES)
    )
    return min(fits, key=lambda fit: weighting.colour_error(fit.residuals))


def _imager(ratios: Floats, reflectance: Floats, weighting: Weighting) -> Floats:
    """The map from spectra to responses, both `with_offset`, in which no band takes signal away.

    That bound pins down each channel's curve from far fewer samples than smoothness alone.
    """
    centre, mean = (np.average(each, 0, weighting.weights) for each in (ratios, reflectance))
    roots, bends = np.sqrt(weighting.weights)[:, None], np.diff(np.eye(BANDS), 2, axis=0)
    curves = responsivity(
        np.pad(roots * (ratios - centre), ((0, len(bends)), (0, 0))),
        np.vstack([roots * (reflectance - mean), _TIE_BREAK * bends]),
    )
    return np.block([[curves, np.zeros((BANDS, 1))], [centre - mean @ curves, 1]])


def _fit_bumps(estimates: Floats, residuals: Floats, weighting: Weighting) -> Bumps | None:
    """Kernel ridge regression on a bounded number of centres; none where it gains nothing."""
    spectra = compressed(estimates)
    variances, axes = np.linalg.eigh(np.cov(spectra.T))
    # Whitened, so that a shape of spectrum that the training set lacks lies far from all of it.
    axes = (axes / np.sqrt(variances + 1e-3 * variances[-1]))[:, variances > 1e-5 * variances[-1]]
    axes /= np.sqrt((spectra @ axes).var(axis=0).sum())
    chosen = _spread(spectra @ axes)
    best, least = None, weighting.colour_error(residuals)
    for width in _BUMP_WIDTHS:
        places = spectra @ axes / width
        design = gaussians(places, places[chosen])
        roughness = (design[chosen] + 1e-6 * np.eye(len(chosen))) / len(design)
        for strength in _BUMP_PENALTIES:
            fit = weighting.ridge(design, residuals, strength * roughness)
            if (error := weighting.colour_error(fit.residuals)) < least:
                best, least = Bumps(axes / width, places[chosen], fit.coefficients), error
    return best


def _spread(places: Floats) -> list[int]:
    """Rows that cover the set: each lies farthest from those before it."""
    chosen: list[int] = []
    gaps = np.linalg.norm(places - places.mean(axis=0), axis=1)
    while len(chosen) < MAX_BUMPS and gaps.max() > 1e-3:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(places - places[chosen[-1]], axis=1))
    return chosen


def _smooth(width_nm: float) -> Floats:
    """The covariance, (31, 31), of random curves that change over this width."""
    places = WAVELENGTHS_NM[:, None] / width_nm
    return gaussians(places, places)
