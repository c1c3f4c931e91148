"""A Gaussian-process regression on the instruments' difference.

All bands are fitted together, so twelve samples give 372 values. The strength of each effect and
each noise is the one under which those values are most likely, found by a fixed-point
iteration. An effect that the samples do not show shrinks to nothing.
"""

import numpy as np
from scipy import linalg
from threadpoolctl import threadpool_limits

from spectragate.models.correction.effects import EFFECTS, NOISES, TERMS
from spectragate.models.correction.terms import UNCHANGED, values_of
from spectragate.spectra.grid import BANDS, Floats

_GROUP = 16  # samples; the cost of a group's likelihood grows with its cube
_GROUPS = 3
_STEPS = 20
_DAMPING = 0.7
_NOISE_SHARE = 0.2  # at the start; noise that starts large is slow to give way to an effect
_DARK = 0.02  # the reflectance below which noise stops falling
_JITTER = 1e-9  # a variance far below any instrument's, for samples that agree exactly


def bayesian(measured: Floats, reference: Floats) -> Floats:
    """Coefficients from the same samples on both instruments, each (samples, 31)."""
    if np.allclose(measured, reference, rtol=0, atol=_JITTER):
        return UNCHANGED
    # Noise grows about as the root of reflectance, and the eye forgives it at a like rate.
    scale = np.sqrt(np.maximum(measured, 0) + _DARK)
    design = values_of(TERMS, measured) / scale[..., None]
    difference = (reference - measured) / scale
    with threadpool_limits(1):  # on a busy machine, BLAS threads mostly wait for each other
        weights = _posterior_mean(design, difference, *_tune(design, difference))
    return np.asarray(UNCHANGED + np.einsum("tb,tbc->bc", weights, TERMS))


def _tune(design: Floats, difference: Floats) -> tuple[Floats, Floats]:
    """Each effect's strength and the noise's covariance, from a few groups of the samples."""
    count = min(-(-len(design) // _GROUP), _GROUPS)
    spread = np.linspace(0, len(design) - 1, min(len(design), count * _GROUP)).round().astype(int)
    groups = [spread[first::count] for first in range(count)]
    problems = [(_kernels(design[group]), difference[group].ravel()) for group in groups]
    variances = np.repeat([1, _NOISE_SHARE], [len(EFFECTS), len(NOISES)])
    variances *= np.mean(difference**2) / (_NOISE_SHARE * len(variances))
    for _ in range(_STEPS):
        seen, expected = np.sum([_evidence(variances, *problem) for problem in problems], axis=0)
        variances *= (seen / expected) ** _DAMPING
    strengths, noises = np.split(variances, [len(EFFECTS)])
    return strengths, np.tensordot(noises, NOISES, 1) + _JITTER * np.eye(BANDS)


def _kernels(design: Floats) -> Floats:
    """The covariance that each effect and each noise gives a group's values, flattened."""
    samples, rows = len(design), design.reshape(-1, len(TERMS))
    effects = [(rows * each) @ rows.T * np.tile(curve, (samples,) * 2) for each, curve in EFFECTS]
    noises = [np.kron(np.eye(samples), noise) for noise in NOISES]
    return np.reshape(effects + noises, (-1, len(rows) ** 2))


def _evidence(variances: Floats, kernels: Floats, difference: Floats) -> Floats:
    """The two parts of the likelihood's slope in each variance. At its peak they are equal."""
    size = len(difference)
    covariance = (variances @ kernels).reshape(size, size) + _JITTER * np.eye(size)
    precision = linalg.inv(covariance, assume_a="pos")
    scores = precision @ difference
    parts = [kernels @ np.outer(scores, scores).ravel(), kernels @ precision.ravel()]
    return np.asarray(np.maximum(parts, _JITTER))


def _posterior_mean(design: Floats, difference: Floats, strengths: Floats, noise: Floats) -> Floats:
    """The weights, (terms, 31), from all the samples, at a cost linear in their number."""
    priors = np.tensordot(strengths, [np.multiply.outer(*effect) for effect in EFFECTS], 1)
    variances, axes = np.linalg.eigh(priors)
    # With weights = roots @ white the prior is white, and what remains is a ridge regression.
    roots = axes * np.sqrt(np.maximum(variances, 0))[:, None]
    precision = np.linalg.inv(noise)
    columns = design.mT.reshape(len(design), -1)
    gram = columns.T @ columns * np.tile(precision, (len(TERMS),) * 2)
    for _side in ("left", "right"):
        gram = (roots.mT @ gram.reshape(len(TERMS), BANDS, -1)).reshape(gram.shape).T
    moments = np.einsum("tbk,sbt,sb->tk", roots, design, difference @ precision, optimize=True)
    white = linalg.cho_solve(linalg.cho_factor(gram + np.eye(len(gram))), moments.ravel())
    return np.asarray(np.einsum("tbk,tk->tb", roots, white.reshape(-1, BANDS)))
