"""A small simulated imager, and smooth spectra for it to read."""

import numpy as np
from scipy.special import expit

from spectragate.colorimetry.agreement import colour_errors
from spectragate.models.correction.fitting import fit_correction
from spectragate.spectra.grid import WAVELENGTHS_NM
from spectragate.spectra.tables import Responses, Spectra

CHANNELS = ("cold:R", "cold:G", "cold:B", "warm:R", "warm:G", "warm:B")
PEAKS_NM = (595, 515, 440, 640, 555, 475)


def bells(peaks_nm, width_nm):
    """(31, peaks), each column summing to 1."""
    curves = np.exp(-(((WAVELENGTHS_NM[:, None] - peaks_nm) / width_nm) ** 2) / 2)
    return curves / curves.sum(axis=0)


SENSITIVITY = bells(PEAKS_NM, 25)


def paints(count, seed=0):
    random = np.random.default_rng(seed)
    shapes = random.normal(size=(count, 7)) @ bells(np.linspace(400, 700, 7), 40).T
    reflectance = 0.02 + 0.88 * expit(9 * shapes + random.normal(-0.7, 1, (count, 1)))
    return Spectra(tuple(f"paint {number}" for number in range(count)), reflectance)


def capture(spectra, noise=0.001, bend=0.0, seed=0):
    """With `bend`, each channel reads the v for which v + bend v^2 is its true signal."""
    values = spectra.reflectance @ SENSITIVITY
    values = 2 * values / (1 + np.sqrt(1 + 4 * bend * values))
    values += np.random.default_rng(seed).normal(0, noise, values.shape)
    return Responses(spectra.names, CHANNELS, values)


def errors_of(model, responses, spectra):
    return colour_errors(model.predict(responses).reflectance, spectra.reflectance)


def dimming(spectra, factor=0.9):
    """The correction for a material that is truly this much darker than it reads."""
    darker = Spectra(spectra.names, factor * spectra.reflectance, spectra.conditions)
    return fit_correction(spectra, darker, "r-model")
