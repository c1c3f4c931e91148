from dataclasses import replace

import numpy as np
import pytest

from spectragate.errors import InputError
from spectragate.models.correction.fitting import fit_correction
from spectragate.models.training import train
from spectragate.spectra.tables import Conditions
from tests.models.imager import CHANNELS, capture, dimming, paints

CHART = replace(paints(60), conditions=Conditions(specular="included"))
RESPONSES = capture(CHART)


@pytest.fixture(scope="module")
def model():
    return train(RESPONSES, CHART)


def test_tables_match_by_name_and_arrays_follow_the_models_channels(model):
    assert model.channels == CHANNELS
    from_table = model.predict(RESPONSES.select_channels(CHANNELS[::-1])).reflectance
    assert np.array_equal(from_table, model.predict(RESPONSES.values).reflectance)
    assert np.abs(from_table - CHART.reflectance).mean() < 0.02


@pytest.mark.parametrize(("values", "count"), [(RESPONSES.values[0], 1), (np.empty((0, 6)), 0)])
def test_one_sample_or_none_keeps_the_shapes(model, values, count):
    found = model.predict(values)
    assert (found.reflectance.shape, found.uncertainty.shape) == ((count, 31), (count,))
    assert len(found.flags) == count


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.ones((4, 5)), r"\(samples, 6\).*'cold:R'"),
        (np.ones((2, 4, 6)), r"got shape \(2, 4, 6\)"),
        ([[0.5] * 6, [0.5, np.nan, 0.5, 0.5, 0.5, 0.5]], "sample 2 reads nan in channel 'cold:G'"),
        ([1e300] * 6, "cannot be a response"),
    ],
)
def test_a_bad_array_is_refused(model, values, message):
    with pytest.raises(InputError, match=message):
        model.predict(values)


def test_a_correction_serves_its_material_alone_and_makes_another_model(model):
    corrected = model.with_correction("velvet", dimming(CHART))
    plain = model.predict(RESPONSES).reflectance
    assert corrected.predict(RESPONSES, "velvet").reflectance == pytest.approx(
        0.9 * plain, abs=2e-3
    )
    assert np.array_equal(corrected.predict(RESPONSES).reflectance, plain)
    assert corrected.id != model.id
    assert not model.corrections
    with pytest.raises(InputError, match=r"no correction for 'silk'.*'velvet'"):
        corrected.predict(RESPONSES, "silk")


def test_no_bound_is_narrower_than_the_corrections_own(model):
    scatter = np.random.default_rng(0).uniform(0.7, 1.1, (60, 1))
    rough = fit_correction(
        CHART, replace(CHART, reflectance=scatter * CHART.reflectance), "r-model"
    )
    bounds = model.with_correction("rough", rough).predict(RESPONSES, "rough").uncertainty
    assert bounds.min() >= rough.after.bound > model.predict(RESPONSES).uncertainty.min()


def test_a_colour_unlike_those_a_correction_was_fitted_to_is_flagged(model):
    pale = replace(CHART, reflectance=0.6 + 0.2 * CHART.reflectance)
    found = model.with_correction("pale", dimming(pale)).predict([[0.7] * 6, [0.1] * 6], "pale")
    assert found.flags == ((), ("outside_correction",))


def test_corrected_predictions_stand_for_the_conditions_of_the_corrections_reference(model):
    excluded = replace(CHART, conditions=Conditions(specular="excluded"))
    corrected = model.with_correction("gloss", fit_correction(CHART, excluded))
    assert corrected.conditions_for("gloss").specular == "excluded"
    assert corrected.conditions_for(None).specular == "included"
    with pytest.raises(InputError, match=r"specular excluded.*specular included"):
        model.with_correction("gloss", dimming(excluded))


def test_the_same_training_gives_the_same_id(model):
    assert train(RESPONSES, CHART).id == model.id
    assert train(capture(CHART, seed=1), CHART).id != model.id
