"""Colour differences."""

import colour
import numpy as np

from spectragate.spectra.grid import Floats


def de2000(standard: Floats, sample: Floats) -> Floats:
    """CIEDE2000 between Lab colours, (..., 3), which broadcast against each other."""
    return np.asarray(colour.difference.delta_E_CIE2000(standard, sample), float)
