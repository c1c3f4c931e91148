import numpy as np
import pytest

from spectragate.errors import InputError
from spectragate.simulator.samples import apparent_reflectance, belt_samples, training_samples
from spectragate.simulator.scenes import BELT, Chart, Part, Stain
from spectragate.simulator.settings import SimulatorSettings

SIZE = 320, 240
GREY, WHITE = np.full(31, 0.3), np.full(31, 0.9)


def at_550_nm(scene, time_us=0, size=SIZE):
    picture = scene.paint(size, time_us)
    brightness = 1 if picture.brightness is None else picture.brightness
    return picture.reflectance[picture.surfaces, 15] * brightness


@pytest.mark.parametrize("size", [SIZE, (160, 120), (640, 400)])
@pytest.mark.parametrize(
    "placing", [{}, {"rotation_deg": 7, "offset": (3.5, -2)}, {"rotation_deg": 180}]
)
def test_each_region_of_a_chart_shows_its_own_patch_and_nothing_else(size, placing):
    chart = Chart(training_samples(), 10, 14, **placing)
    image = at_550_nm(chart, size=size)
    regions = chart.regions(size)
    assert tuple(region.name for region in regions) == chart.reference.names
    for r, reflectance in zip(regions, chart.reference.reflectance, strict=True):
        assert set(image[r.y : r.y + r.height, r.x : r.x + r.width].flat) == {reflectance[15]}


def test_a_chart_is_in_reading_order_and_turns_clockwise():
    upright, turned = (
        Chart(training_samples(), 10, 14, rotation_deg=d).regions(SIZE) for d in (0, 5)
    )
    assert upright[0].y == upright[13].y < upright[14].y
    assert upright[0].x == upright[14].x < upright[1].x
    assert turned[13].y > turned[0].y


def test_a_chart_too_small_for_its_patches_is_refused():
    with pytest.raises(InputError, match="140 patches do not fit a chart of 4 x 6"):
        Chart(training_samples(), 4, 6)


def test_no_part_on_the_belt_is_on_the_training_chart():
    chart, belt = training_samples().reflectance, belt_samples(SimulatorSettings()).reflectance
    assert (len(chart), len(belt)) == (140, 39)
    assert abs(chart[:, None] - belt).max(axis=2).min() > 0.005


def test_a_part_carries_its_pattern_texture_and_stain_along():
    marks = {"texture": 0.1, "stain": Stain(BELT, 10, 5, 8)}
    part = Part(np.array([GREY, WHITE]), **marks, velocity_px_s=(1000, -500), at_us=1e6)
    moved = np.roll(at_550_nm(part, 1e6), (-10, 20), axis=(0, 1))
    assert np.allclose(at_550_nm(part, 1.02e6), moved, atol=1e-4)


def test_texture_and_stain_have_the_size_asked_for():
    textured = at_550_nm(Part(GREY, texture=0.1))[50:190, 70:250]
    assert (textured.mean(), textured.std()) == pytest.approx((0.3, 0.03), rel=0.1)
    rows, columns = np.nonzero(at_550_nm(Part(GREY, stain=Stain(WHITE, 20, -10, 12))) == 0.9)
    assert (columns.mean(), rows.mean()) == (179.5, 109.5)
    assert len(rows) == pytest.approx(np.pi * 12**2, rel=0.02)


def test_gloss_lifts_black_and_a_textile_darkens_mid_tones():
    levels = np.array([0.0, 0.5, 1.0])
    assert np.array_equal(apparent_reflectance(levels, "matte"), levels)
    assert apparent_reflectance(levels, "gloss")[[0, 2]] == pytest.approx([0.025, 1])
    assert apparent_reflectance(levels, "textile")[1] < 0.47
