"""Reconstructions with a closed form, on plain arrays: (samples, channels) and (samples, 31)."""

import numpy as np

from spectragate.models.reconstruction import Linear
from spectragate.spectra.grid import Floats


def least_squares(values: Floats, reflectance: Floats) -> Linear:
    """The pseudo-inverse with an offset, which takes up flare and surface reflection."""
    centre, mean = values.mean(axis=0), reflectance.mean(axis=0)
    matrix = np.linalg.lstsq(values - centre, reflectance - mean)[0]
    return Linear(matrix, mean - centre @ matrix)
