"""The form of every correction: r = A (s, 1) + b sqrt(s) + s (Q s), band by band.

The published methods fill A alone, or nearly. Coefficients are one array, (31, 64): each row
holds one band's part of A, b and Q, in that order.
"""

import numpy as np

from spectragate.spectra.grid import BANDS, Floats

OFFSET, ROOT = BANDS, BANDS + 1
COLUMNS = 2 * BANDS + 2
_ROOT_FLOOR = 0.005  # keeps the root's slope finite at black

# Each is a matrix that acts on s: the band itself, and its first and second differences.
OWN: Floats = np.eye(BANDS)
SLOPE: Floats = np.gradient(OWN, axis=0)
CURVATURE: Floats = np.diff(np.pad(OWN, ((1, 1), (0, 0)), "edge"), 2, axis=0)


def term(
    linear: Floats | float = 0,
    offset: Floats | float = 0,
    root: float = 0,
    quadratic: Floats | float = 0,
) -> Floats:
    """Coefficients from their parts. A matrix given as one row serves every band."""
    made = np.empty((BANDS, COLUMNS))
    made[:, :OFFSET], made[:, OFFSET] = linear, offset
    made[:, ROOT], made[:, -BANDS:] = root, quadratic
    return made


UNCHANGED = term(OWN)


def correct(coefficients: Floats, reflectance: Floats) -> Floats:
    """Apply coefficients to reflectance given as (..., 31)."""
    weights = coefficients.T
    linear = reflectance @ weights[:OFFSET] + weights[OFFSET]
    quadratic = reflectance * (reflectance @ weights[-BANDS:])
    return np.asarray(linear + weights[ROOT] * root_of(reflectance) + quadratic)


def values_of(terms: Floats, reflectance: Floats) -> Floats:
    """What each of several terms gives for each sample, as (samples, 31, terms)."""
    return np.stack([correct(one, reflectance) for one in terms], axis=-1)


def root_of(reflectance: Floats) -> Floats:
    return np.sqrt(np.maximum(reflectance, 0) + _ROOT_FLOOR)
