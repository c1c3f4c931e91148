"""The correction for a surface alone: three numbers that all bands share.

What a surface mirrors, loses and traps changes every band by one curve, r = a + b s + c s^2. It is
fitted to colour. A few broad channels leave errors in a spectrum that belong to its dyes and that
the eye hardly sees, and among a dozen samples those can drown a fit to the whole spectrum.
"""

import numpy as np

from spectragate.colorimetry.lab import lab_jacobian
from spectragate.models.correction.terms import OWN, UNCHANGED, term, values_of
from spectragate.spectra.grid import Floats

_TERMS = np.array([term(offset=1), term(OWN), term(quadratic=OWN)])


def surface(measured: Floats, reference: Floats) -> Floats:
    """Coefficients from the same samples on both instruments, each (samples, 31)."""
    to_colour = lab_jacobian((measured + reference) / 2).mT
    design = (to_colour @ values_of(_TERMS, measured)).reshape(-1, len(_TERMS))
    difference = (to_colour @ (reference - measured)[..., None]).ravel()
    return np.asarray(UNCHANGED + np.tensordot(np.linalg.lstsq(design, difference)[0], _TERMS, 1))
