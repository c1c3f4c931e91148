"""Second instruments whose faults are known."""

from dataclasses import replace

import numpy as np


def glossier(spectra, noise=0.0003):
    """As read with the gloss included, a worn white, and wavelengths 1 nm off."""
    s = spectra.reflectance
    reading = 0.03 + 0.95 * s + 0.02 * s**2 + 0.1 * np.gradient(s, axis=1)
    return noisy(replace(spectra, reflectance=reading), noise)


def noisy(spectra, noise):
    random = np.random.default_rng(7)
    return replace(spectra, reflectance=random.normal(spectra.reflectance, noise))
