from dataclasses import replace

import numpy as np
import pytest
from msgspec.structs import replace as changed

from spectragate.errors import InputError
from spectragate.models.matching import under_lights
from spectragate.models.training import train
from spectragate.spectra.lights import Lights, Setup
from spectragate.spectra.tables import Responses
from tests.models.imager import CHANNELS, capture, paints

LIGHTS = Lights(("cold", "warm"), ("blue", "amber"), ((1.0, 0.2), (0.1, 0.8)))
SETUP = Setup(LIGHTS, "Acme 12", "plate 7")
CHART = paints(40)
RESPONSES = replace(capture(CHART), white=np.full(6, 1e-4), setup=SETUP)
OTHER_DUTIES = changed(LIGHTS, duties=((1.0, 0.2), (0.1, 0.7)))


@pytest.fixture(scope="module")
def model():
    return train(RESPONSES, CHART, "least-squares")


def test_a_model_keeps_the_setup_of_its_responses(model):
    assert model.setup == SETUP


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"setup": changed(SETUP, camera="Acme 5")}, "camera 'Acme 5'.*'Acme 12'"),
        ({"setup": changed(SETUP, plate="plate 8")}, "plate 'plate 8'.*'plate 7'"),
        ({"setup": changed(SETUP, lights=OTHER_DUTIES)}, "other duties for 'warm'"),
        ({"white": None}, "holds raw signal.*trained on ratios to white"),
        (
            {"setup": Setup(), "channels": tuple(c.replace("warm", "A") for c in CHANNELS)},
            "the lights 'cold', 'A'.*model's lights",
        ),
        ({"channels": (*CHANNELS[:5], "warm:IR")}, "no column named 'warm:B'"),
    ],
)
def test_responses_captured_in_another_way_are_refused(model, change, message):
    with pytest.raises(InputError, match=message):
        model.predict(replace(RESPONSES, **change))


def test_ratios_to_white_are_refused_by_a_model_of_raw_signal():
    with pytest.raises(InputError, match=r"holds ratios to white.*trained on raw signal"):
        train(capture(CHART), CHART, "pi").predict(RESPONSES)


def test_an_unknown_setup_or_the_same_lights_in_another_order_are_accepted(model):
    turned = Lights(("warm", "cold"), ("amber", "blue"), ((0.8, 0.1), (0.2, 1.0)))
    expected = model.predict(RESPONSES).reflectance
    for setup in (Setup(), Setup(turned)):
        assert np.array_equal(model.predict(replace(RESPONSES, setup=setup)).reflectance, expected)


@pytest.mark.parametrize(("kept", "lights"), [(5, ("cold", "warm")), (3, ("cold",))])
def test_columns_can_be_removed_from_a_capture_before_training(kept, lights):
    model = train(RESPONSES.select_channels(CHANNELS[:kept]), CHART, "pi")
    assert (model.channels, model.setup.lights.names) == (CHANNELS[:kept], lights)
    assert model.predict(RESPONSES).reflectance.shape == (40, 31)


def test_lights_that_contradict_the_capture_are_refused_for_training():
    with pytest.raises(InputError, match="other duties for 'warm'"):
        train(RESPONSES, CHART, lights=OTHER_DUTIES)


def test_raw_signals_of_single_leds_add_by_duty():
    each_led = Responses(("tile",), ("amber", "blue"), np.array([[10.0, 100.0]]))
    assert under_lights(each_led, LIGHTS).values[0] == pytest.approx([102, 18])


def test_ratios_to_white_mix_by_the_whites_signal_at_full_duty():
    halves = Setup(Lights.each_led(("blue", "amber"), 0.5))
    values, white = np.array([[0.2, 0.8]]), np.array([1.0, 5.0])
    mixed = under_lights(Responses(("tile",), ("blue:G", "amber:G"), values, white, halves), LIGHTS)
    assert mixed.channels == ("cold:G", "warm:G")
    assert mixed.white == pytest.approx([2 + 2, 0.2 + 8])
    assert mixed.values[0] == pytest.approx([0.5, (0.2 * 0.2 + 8 * 0.8) / 8.2])
