import json
from dataclasses import replace

import numpy as np
import pytest

from spectragate.errors import InputError
from spectragate.models.correction.fitting import fit_correction
from spectragate.models.correction.matrix import (
    Errors,
    correct_spectra,
    load_correction,
    save_correction,
)
from spectragate.spectra.tables import Conditions, Spectra
from tests.models.correction.instruments import glossier
from tests.models.imager import paints

EXCLUDED, INCLUDED = Conditions(specular="excluded"), Conditions(specular="included")
DARKS = Spectra(paints(20).names, 0.2 * paints(20).reflectance, EXCLUDED)


@pytest.fixture(scope="module")
def correction():
    return fit_correction(DARKS, replace(glossier(DARKS), conditions=INCLUDED), "berns-petersen")


def test_the_file_holds_the_documented_formula(correction, tmp_path):
    save_correction(path := tmp_path / "c.json", correction)
    assert load_correction(path) == correction
    stored = json.loads(path.read_text())
    stored["curves"] = np.random.default_rng(0).normal(size=(31, 32)).tolist()
    path.write_text(json.dumps(stored))
    a, curves, s = np.array(stored["matrix"]), np.array(stored["curves"]), DARKS.reflectance[0]
    expected = a @ [*s, 1] + curves[:, 0] * np.sqrt(s + 0.005) + s * (curves[:, 1:] @ s)
    assert load_correction(path).apply(s) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"matrix": [[1.0] * 32] * 30}, "matrix must be 31 x 32"),
        ({"curves": [[None] * 32] * 31}, "damaged"),
        ({"after": {"mean": 1, "bound": -1, "spectral_rms": 0}}, "not negative"),
        ({"version": 2}, "version 2"),
    ],
)
def test_a_damaged_file_is_refused(correction, tmp_path, damage, message):
    save_correction(path := tmp_path / "c.json", correction)
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(InputError, match=message):
        load_correction(path)


def test_no_uncertainty_stays_below_the_corrections_own_and_flags_are_kept(correction):
    flags = ((), ("unfamiliar",), ())
    table = replace(
        DARKS.select(DARKS.names[:3]), uncertainty=np.array([0, 9, np.nan]), flags=flags
    )
    corrected = correct_spectra(correction, table)
    assert corrected.uncertainty == pytest.approx([correction.after.bound, 9, np.nan], nan_ok=True)
    assert corrected.flags == flags
    assert corrected.conditions == INCLUDED


def test_a_colour_far_from_the_fitted_ones_is_flagged_and_gets_no_bound(correction):
    corrected = correct_spectra(correction, Spectra(("white",), np.full((1, 31), 0.9)))
    assert corrected.flags == (("outside_correction",),)
    assert np.isnan(corrected.uncertainty).all()


def test_spectra_measured_in_another_way_are_refused(correction):
    with pytest.raises(InputError, match="specular included"):
        correct_spectra(correction, correct_spectra(correction, DARKS))


@pytest.mark.parametrize("count", [6, 9, 12, 100])
def test_the_bound_holds_nine_times_in_ten_however_few_the_samples(count):
    draws = np.linalg.norm(np.random.default_rng(0).normal(size=(1000, count + 1, 2)), axis=-1)
    held = [further <= Errors.of(np.array(seen), draws[0]).bound for further, *seen in draws]
    assert 0.88 < np.mean(held) < 0.99
