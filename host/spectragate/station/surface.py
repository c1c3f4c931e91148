"""The correction for a surface alone: three numbers that all bands share.

What a surface mirrors, loses and traps changes every band by one curve, r = a + b s + c s^2. It is
fitted to colour. A few broad channels leave errors in a spectrum that belong to its dyes and that
the eye hardly sees, and among a dozen samples those can drown a fit to the whole spectrum.
"""

import numpy as np
from msgspec.structs import replace

from spectragate.colorimetry.agreement import colour_errors, spectral_errors
from spectragate.colorimetry.lab import lab_jacobian
from spectragate.models.correction.matrix import Correction, Errors
from spectragate.models.correction.samples import Samples
from spectragate.models.correction.terms import OWN, UNCHANGED, correct, term, values_of
from spectragate.spectra.grid import Floats

METHOD = "surface"
_TERMS = np.array([term(offset=1), term(OWN), term(quadratic=OWN)])


def or_surface(samples: Samples, fitted: Correction) -> Correction:
    """`fitted`, unless a surface's correction gives the same samples less cross-validated error."""
    ours, lab = samples.measured, samples.reference
    held_out = np.empty_like(lab)
    for out in samples.held_out:
        held_out[out] = correct(_fit(ours[~out], lab[~out]), ours[out])
    after = Errors.of(colour_errors(held_out, lab), spectral_errors(held_out, lab))
    if after.mean >= fitted.after.mean:
        return fitted
    matrix, curves = (tuple(map(tuple, half.tolist())) for half in np.hsplit(_fit(ours, lab), 2))
    return replace(fitted, method=METHOD, after=after, strength=1.0, matrix=matrix, curves=curves)


def _fit(ours: Floats, lab: Floats) -> Floats:
    to_colour = lab_jacobian((ours + lab) / 2).mT
    design = (to_colour @ values_of(_TERMS, ours)).reshape(-1, len(_TERMS))
    weights = np.linalg.lstsq(design, (to_colour @ (lab - ours)[..., None]).ravel())[0]
    return np.asarray(UNCHANGED + np.tensordot(weights, _TERMS, 1))
