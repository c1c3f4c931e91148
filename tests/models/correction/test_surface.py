"""The default takes one curve for all bands only where that validates better."""

from dataclasses import replace

import numpy as np

from spectragate.colorimetry.agreement import colour_errors
from spectragate.colorimetry.lab import tristimulus_weights
from spectragate.models.correction.fitting import fit_correction
from spectragate.simulator.samples import training_samples

LAB = training_samples()


def corrected(seen):
    """From every twelfth patch: the method that is kept, and its mean error on all of them."""
    ours = replace(LAB, reflectance=seen).select(LAB.names[::12])
    fit = fit_correction(ours, LAB)
    return fit.method, colour_errors(fit.apply(seen), LAB.reflectance).mean()


def test_gloss_is_corrected_through_spectral_errors_that_the_eye_does_not_see():
    noise, weights = np.random.default_rng(0).normal(0, 0.02, (140, 31)), tristimulus_weights()
    noise -= noise @ weights @ np.linalg.pinv(weights)
    method, error = corrected(0.04 + 0.9 * LAB.reflectance + noise)
    assert (method, error < 0.15) == ("surface", True)


def test_a_difference_that_depends_on_the_wavelength_keeps_the_fuller_fit():
    method, error = corrected(LAB.reflectance * np.linspace(0.9, 1.05, 31))
    assert (method, error < 0.15) == ("bayes", True)
