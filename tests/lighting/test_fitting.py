import colour
import numpy as np
import pytest

from spectragate.errors import InputError
from spectragate.lighting.fitting import fit_lights
from spectragate.simulator.optics import modelled_leds
from spectragate.spectra.tables import Emission

LEDS = modelled_leds()
NM = LEDS.wavelengths_nm


def lamp(power, nm=NM):
    return Emission(("lamp",), nm, np.array([power]), "lamp.csv")


@pytest.mark.parametrize(
    ("target", "cct_k", "duv"),
    [
        ("A", 2856, 0),
        ("D65", 6504, 0.0032),
        ("d90", 9005, 0.0032),
        ("D160", 16009, 0.0031),
        ("HZ", 1924, 0),
        ("3200 K", 3200, 0),
    ],
)
def test_a_fitted_light_has_its_targets_colour_temperature(target, cct_k, duv):
    (quality,) = fit_lights(LEDS, [target]).quality.values()
    assert quality.cct_k == pytest.approx(cct_k, rel=0.005)
    assert quality.duv == pytest.approx(duv, abs=0.0004)
    assert quality.ra > 85


def test_the_duties_give_the_published_chromaticity_of_a():
    (duties,) = fit_lights(LEDS, ["A"]).lights.on(LEDS.names)
    xyz = duties @ LEDS.power @ colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"][NM]
    assert colour.XYZ_to_xy(xyz) == pytest.approx([0.44757, 0.40745], abs=0.001)


def test_a_target_mixed_from_the_leds_gives_back_its_duties():
    duties = np.random.default_rng(0).uniform(0, 0.2, 16)
    duties[3] = 1
    fit = fit_lights(LEDS, [lamp(1e-3 * duties @ LEDS.power)])
    assert fit.lights.duties[0] == pytest.approx(duties, abs=1e-5)
    assert fit.quality["lamp"].residual < 1e-6


def test_a_head_of_one_fluorescent_tube_has_that_tubes_published_figures():
    tube = colour.SDS_ILLUMINANTS["FL2"]
    quality = fit_lights(lamp(tube.values, tube.wavelengths), ["F2"]).quality["F2"]
    assert (quality.cct_k, quality.ra) == (pytest.approx(4230, abs=15), pytest.approx(64, abs=1))


def test_the_residual_is_the_share_of_the_target_that_is_missing():
    two_lines = LEDS.power[2] + np.roll(LEDS.power[2], 150)
    quality = fit_lights(lamp(LEDS.power[2]), [lamp(two_lines)]).quality["lamp"]
    assert quality.residual == pytest.approx(np.sqrt(0.5), abs=0.001)


@pytest.mark.parametrize("budget", [0.5, 2.0, 16.0])
def test_a_light_is_as_bright_as_the_budget_or_its_busiest_led_allows(budget):
    for duties in np.array(fit_lights(LEDS, ["A", "D90"], budget).lights.duties):
        assert 0.9999 < max(duties.max(), duties.sum() / budget) <= 1


def test_a_light_far_from_white_has_no_colour_temperature():
    quality = fit_lights(LEDS, [lamp(LEDS.power[6])]).quality["lamp"]
    assert (quality.cct_k, quality.duv, quality.ra) == (None, None, None)


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ([], "at least one target"),
        (["sunset"], "unknown target 'SUNSET'"),
        (["D6500"], "650000 K; daylight runs from D40 to D250"),
        (["20K"], "1000K to 25000K"),
        (["A", "a"], "a name of its own"),
        ([lamp(0 * NM)], "lamp.csv: 'lamp' gives no light"),
        ([lamp(NM[100:], NM[100:])], "lamp.csv covers 480-780 nm"),
    ],
)
def test_a_target_that_cannot_be_fitted_is_refused_with_the_cause(targets, message):
    with pytest.raises(InputError, match=message):
        fit_lights(LEDS, targets)
