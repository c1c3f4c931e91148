import pytest

from spectragate.simulator.booth import Booth
from spectragate.simulator.settings import SimulatorSettings
from spectragate.spectra.lights import Lights
from spectragate.spectra.reading import read_lights
from spectragate.spectra.writing import write_csv, write_responses, write_spectra
from tests.benchmarks.booth_trial import Standardized, training_chart


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder, chart = tmp_path_factory.mktemp("tables"), training_chart()
    booth = Booth(SimulatorSettings())
    leds = booth.led_spectra
    rows = [[name, *power] for name, power in zip(leds.names, leds.power.tolist(), strict=True)]
    write_csv(folder / "leds.csv", ["name", *map(str, leds.wavelengths_nm)], rows)
    write_csv(folder / "lamp.csv", ["name", *map(str, leds.wavelengths_nm)], [rows[6], rows[-1]])
    each_led = Standardized(booth, Lights.each_led(booth.leds)).capture(chart)
    write_responses(folder / "each_led.csv", each_led)
    write_spectra(folder / "chart.csv", chart.reference)
    return folder


def test_fit_writes_a_light_for_each_name_and_each_row_of_a_file(cli, tables, tmp_path):
    targets = "--target", "A", "--target", tables / "lamp.csv"
    shown = cli("lights", "fit", tables / "leds.csv", *targets, "-o", tmp_path / "lights.csv").out
    lights = read_lights(tmp_path / "lights.csv")
    assert lights.names == ("A", "led525", "cool")
    assert lights.mixtures()["cool"] == {"cool": pytest.approx(1, abs=1e-5)}
    assert "2856" in shown.splitlines()[1]
    assert shown.splitlines()[2].split() == ["led525", "-", "-", "-", "0.0%"]


def test_fit_reports_as_json(cli, tables, tmp_path):
    options = "--target", "D50", "--duty-budget", 1, "-o", tmp_path / "lights.csv", "--json"
    result = cli("lights", "fit", tables / "leds.csv", *options).json
    assert result["quality"]["D50"]["cct_k"] == pytest.approx(5003, abs=15)
    assert sum(result["lights"]["duties"][0]) == pytest.approx(1, abs=1e-4)


def test_fit_names_a_target_file_that_is_missing(cli, tables, tmp_path):
    options = "--target", "nowhere.csv", "-o", tmp_path / "lights.csv"
    outcome = cli("lights", "fit", tables / "leds.csv", *options)
    assert (outcome.code, "nowhere.csv" in outcome.err) == (1, True)
    assert not (tmp_path / "lights.csv").exists()


def test_designed_lights_train_a_model_from_the_same_capture(cli, tables, tmp_path):
    inputs, lights = (tables / "each_led.csv", tables / "chart.csv"), tmp_path / "lights.csv"
    outcome = cli("lights", "design", *inputs, "-n", 2, "-o", lights)
    assert (outcome.code, outcome.err) == (0, "")
    assert "exposure (us)" in outcome.out
    assert read_lights(lights).names == ("mix1", "mix2")
    assert cli("train", *inputs, "--lights", lights, "-o", tmp_path / "model").code == 0


def test_design_warns_of_a_light_too_dim_for_the_exposure_limit(cli, tables, tmp_path):
    options = "-n", 1, "--longest-exposure-us", 200, "-o", tmp_path / "lights.csv", "--json"
    outcome = cli("lights", "design", tables / "each_led.csv", tables / "chart.csv", *options)
    assert outcome.json["exposures"]["mix1"]["exposure_us"] == 200
    assert "mix1 brings white to only" in outcome.err


def test_design_does_not_write_over_the_capture(cli, tables):
    inputs = tables / "each_led.csv", tables / "chart.csv"
    before = inputs[0].read_bytes()
    outcome = cli("lights", "design", *inputs, "-o", inputs[0])
    assert (outcome.code, inputs[0].read_bytes()) == (1, before)
