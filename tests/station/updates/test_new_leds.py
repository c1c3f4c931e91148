"""A head whose LEDs are replaced after it was commissioned."""

import numpy as np
import pytest

from spectragate.cli.hosting import hardware_for
from spectragate.colorimetry.agreement import colour_errors
from spectragate.simulator.samples import belt_samples, training_samples
from spectragate.simulator.settings import SimulatorSettings
from spectragate.spectra.writing import write_spectra
from spectragate.station.daemon import open_station
from spectragate.station.store.folder import Folder
from tests.rig.heads import copy_of_second_head, fit_leds
from tests.rig.updates import active_model

MATERIAL = belt_samples(SimulatorSettings()).names[:12]
SAMPLES = belt_samples(SimulatorSettings()).select(["Pork", "Carrot", "Smurf", "Banana", "Cyan"])


@pytest.fixture
def root(tmp_path):
    return copy_of_second_head(tmp_path).root


@pytest.fixture
def read_chart(root, cli, tmp_path):
    write_spectra(chart := tmp_path / "chart.cxf", training_samples())
    return lambda: cli("model", "adapt", root, "--chart", chart, "--vouch", "--yes")


def errors_and_bounds(cli, root):
    found = cli("measure", root, *SAMPLES.names, "--yes", "--json").json
    errors = colour_errors(np.array([one["reflectance"] for one in found]), SAMPLES.reflectance)
    return errors, np.array([one["uncertainty"] for one in found])


def alarms_on(root):
    with open_station(Folder(root), hardware_for) as station:
        station.instrument.connect()
        return {alarm.code for alarm in station.selector.active().alarms}


def test_bounds_are_wide_until_the_chart_has_been_read_whoever_vouches(root, cli, read_chart):
    (root / "jobs" / "matte.toml").write_text('surface = "like-chart"\n')
    assert cli("job", "select", root, "matte").code == 0
    usual_errors, usual = errors_and_bounds(cli, root)
    fit_leds(root, seed=3, shift_nm=6)
    assert cli("standardize", root, "--vouch").code == 0
    errors, bounds = errors_and_bounds(cli, root)
    assert (errors > usual).any()
    assert (errors < bounds).all()
    assert "model_untested" in alarms_on(root)
    assert "the LEDs have changed" in str(cli("doctor", root, "--json").json)
    assert read_chart().code == 0
    assert "model_untested" not in alarms_on(root)
    errors, bounds = errors_and_bounds(cli, root)
    assert errors.mean() < usual_errors.mean() + 0.15
    assert bounds.mean() < 1.2 * usual.mean()


def test_a_standard_from_before_is_shown_as_outdated_and_cannot_come_back(root, cli, read_chart):
    for _ in range(2):
        assert cli("teach", root, "--name", "Pork", "--in-view").code == 0
    fit_leds(root, seed=3, shift_nm=6)
    assert "'default' no longer holds; teach it again" in read_chart().err
    assert "the LEDs changed since" in cli("status", root).out
    assert "taught, outdated" in cli("standard", "list", root).out
    assert "Pork: measured (standard_outdated)" in cli("measure", root, "Pork").out
    assert cli("teach", root, "--name", "Pork", "--in-view", "--replace").code == 0
    for revision in 1, 2, 3:
        refused = cli("standard", "revert", root, "--job", "default", revision)
        assert "read before the LEDs changed" in refused.err
    assert cli("teach", root, "--name", "Pork", "--in-view").code == 0
    assert cli("standard", "revert", root, "--job", "default", 4).code == 0
    assert cli("standard", "list", root, "--json").json[0]["outdated"] is None
    assert cli("measure", root, "Pork", "--json").json[0]["verdict"] == "pass"


def test_one_led_ends_a_standard_and_a_material_but_the_same_leds_do_not(root, cli, read_chart):
    write_spectra(lab := root / "lab.cxf", belt_samples(SimulatorSettings()).select(MATERIAL))
    assert cli("measure", root, *MATERIAL, "--material", "paper", "--yes").code == 0
    assert cli("material", "add", root, "paper", lab).code == 0
    assert cli("teach", root, "--name", "Pork", "--in-view").code == 0
    assert "again" not in read_chart().err
    assert cli("measure", root, "Pork", "--json").json[0]["verdict"] == "pass"
    fit_leds(root, seed=7, shift_nm=2, **{strongest_blue(root): 4})
    said = read_chart().err
    assert "'default' no longer holds" in said
    assert "measure and add 'paper' again" in said


@pytest.mark.parametrize("shift_nm", [-4, -1.5])
def test_an_led_as_bright_as_the_old_one_is_in_a_standards_bound(root, cli, read_chart, shift_nm):
    def reading():
        (found,) = cli("measure", root, "Pork", "--yes", "--json").json
        return found["dE"], found["dE_uncertainty"]

    assert cli("teach", root, "--name", "Pork", "--in-view").code == 0
    assert cli("standardize", root).code == 0
    _, usual = reading()
    assert usual < 0.25
    fit_leds(root, seed=7, shift_nm=2, lime=shift_nm)
    assert cli("standardize", root, "--vouch").code == 0
    error, bound = reading()
    assert bound > max(error, 2 * usual)
    assert "model_untested" in alarms_on(root)
    if "no longer holds" not in read_chart().err:
        assert reading()[1] > 2 * usual
    assert cli("teach", root, "--name", "Pork", "--in-view", "--replace").code == 0
    assert reading()[1] < 1.2 * usual


def strongest_blue(root):
    mixtures = active_model(Folder(root)).setup.lights.mixtures().values()
    blues = "led435", "led450", "led470"
    return max(blues, key=lambda led: sum(duties.get(led, 0) for duties in mixtures))


def test_commissioning_with_new_lights_names_the_standards_that_it_ends(root, cli, tmp_path):
    assert cli("teach", root, "--name", "Pork", "--in-view").code == 0
    write_spectra(chart := tmp_path / "chart.cxf", training_samples())
    done = cli("commission", root, "--chart", chart, "--keep-booth", "--yes")
    assert "'default' no longer holds; teach it again" in done.err
