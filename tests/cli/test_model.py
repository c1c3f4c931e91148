from dataclasses import replace

import pytest

from spectragate.models.correction.matrix import save_correction
from spectragate.models.file import load_model, save_model
from spectragate.models.training import train
from spectragate.spectra.lights import Lights, Setup
from spectragate.spectra.reading import read_spectra
from spectragate.spectra.writing import write_responses
from tests.models.imager import capture, dimming, paints

CHART = paints(40)
RESPONSES = replace(capture(CHART), setup=Setup(Lights.each_led(("cold", "warm")), "Acme 12"))


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = train(RESPONSES, CHART, "pi")
    save_model("model", model)
    save_correction("dimming", dimming(CHART))
    return model


def test_show_tells_what_the_model_was_trained_with(cli, model):
    out = cli("model", "show", "model").out
    for fact in (model.id, "pi, trained on 40", "lights: cold, warm", "Acme 12", "spectral RMS"):
        assert fact in out
    shown = cli("model", "show", "model", "--json").json
    assert (shown["id"], shown["training"]["samples"]) == (model.id, 40)


def test_an_added_correction_is_applied_by_predict(cli, model):
    assert "'velvet'" in cli("model", "add-correction", "model", "velvet", "dimming").out
    write_responses("chart.csv", RESPONSES)
    cli("predict", "model", "chart.csv", "--material", "velvet", "-o", "found.csv")
    expected = 0.9 * model.predict(RESPONSES).reflectance
    assert read_spectra("found.csv").reflectance == pytest.approx(expected, abs=2e-3)


def test_with_an_output_the_first_model_stays_as_it_is(cli, model):
    shown = cli("model", "add-correction", "model", "velvet", "dimming", "-o", "new", "--json").json
    assert list(shown["corrections"]) == list(load_model("new").corrections) == ["velvet"]
    assert load_model("model").id == model.id


def test_a_correction_is_replaced_only_when_asked(cli):
    arguments = "model", "add-correction", "model", "velvet", "dimming"
    first = cli(*arguments, "--json").json["id"]
    save_correction("dimming", dimming(CHART, 0.8))
    assert "--replace" in cli(*arguments).err
    assert load_model("model").id == first
    assert cli(*arguments, "--replace", "--json").json["id"] != first
