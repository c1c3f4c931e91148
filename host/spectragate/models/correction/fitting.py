"""Fitting a correction to samples measured on both instruments."""

from itertools import combinations

import numpy as np

from spectragate.colorimetry.agreement import colour_errors, spectral_errors
from spectragate.models.correction.matrix import Correction, Errors
from spectragate.spectra.grid import BANDS, Floats
from spectragate.spectra.tables import Spectra

DEFAULT = "exhaustive"
FOLDS = 12


def fit_correction(
    measured: Spectra, reference: Spectra, method: str = DEFAULT, bands: int = 3, seed: int = 0
) -> Correction:
    names = sorted(set(measured.names) & set(reference.names))
    s, r = measured.select(names).reflectance, reference.select(names).reflectance
    held_out = np.empty_like(r)
    for fold in range(min(FOLDS, len(s))):
        test = np.arange(len(s)) % FOLDS == fold
        matrix = _best_bands(s[~test], r[~test], bands)
        held_out[test] = s[test] @ matrix[:, :BANDS].T + matrix[:, BANDS]
    before, after = (Errors.of(colour_errors(x, r), spectral_errors(x, r)) for x in (s, held_out))
    rows = tuple(map(tuple, _best_bands(s, r, bands).tolist()))
    return Correction(rows, method, len(s), before, after)


def _best_bands(measured: Floats, reference: Floats, bands: int) -> Floats:
    subsets = np.array(list(combinations(range(BANDS), bands)))
    centred = measured - measured.mean(axis=0)
    gram, moments = centred.T @ centred + 1e-12 * np.eye(BANDS), (centred.T @ reference)[subsets]
    slopes = np.linalg.solve(gram[subsets[:, :, None], subsets[:, None, :]], moments)
    matrix = np.zeros((BANDS, BANDS))
    for band, best in enumerate((slopes * moments).sum(axis=1).argmax(axis=0)):
        matrix[band, subsets[best]] = slopes[best, :, band]
    return np.column_stack([matrix, reference.mean(axis=0) - matrix @ measured.mean(axis=0)])
