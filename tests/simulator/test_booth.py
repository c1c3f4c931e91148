import colour
import msgspec
import numpy as np
import pytest

from spectragate.errors import InputError
from spectragate.simulator.booth import Booth
from spectragate.simulator.optics import Leds
from spectragate.simulator.scenes import EMPTY_BELT, WHITE_PLATE, Part, Plain
from spectragate.simulator.settings import SimulatorSettings
from spectragate.spectra.writing import write_csv

EVEN, DARK = np.full(16, 0.25), np.zeros(16)
ALONE = np.eye(16)
GREY = np.full(31, 0.5)


def quiet(**changes):
    """A booth without noise, room light or black level, at 16 bits."""
    settings = {"full_well_e": 1e12, "ambient": 0, "black_level": 0, "pixel_format": "BayerRG16"}
    return Booth(SimulatorSettings(**settings | changes))


def rgb(codes, region):
    patch = codes[region.y : region.y + region.height, region.x : region.x + region.width]
    return np.array([patch[0::2, 0::2].mean(), patch[0::2, 1::2].mean(), patch[1::2, 1::2].mean()])


def seen(booth, scene, duties, exposure_us=2000, time_us=0):
    return rgb(booth.render(scene, duties, exposure_us, time_us), booth.part_region)


def test_a_response_is_the_integral_of_light_sample_and_camera():
    booth, nm = quiet(), np.arange(380, 781)
    orange = colour.SDS_COLOURCHECKERS["cc_ohta"]["orange"]
    camera = colour.MSDS_CAMERA_SENSITIVITIES["Nikon 5100 (NPL)"][nm]
    light = EVEN @ booth.led_spectra.power
    expected = (light * orange[nm]) @ camera / (light @ camera)
    sample, white = Part(orange[np.arange(400, 701, 10)]), Part(np.ones(31))
    ratio = seen(booth, sample, EVEN) / seen(booth, white, EVEN)
    assert ratio == pytest.approx(expected, rel=0.01)


def test_lights_add_and_signal_grows_with_exposure():
    booth = quiet()
    blue, red = (seen(booth, WHITE_PLATE, ALONE[led], 1000) for led in (2, 9))
    both = seen(booth, WHITE_PLATE, 0.5 * ALONE[2] + ALONE[9], 3000)
    assert both == pytest.approx(3 * (0.5 * blue + red), rel=0.001)


@pytest.mark.parametrize("pixel_format", ["BayerRG12", "Mono12"])
def test_white_clips_within_6_ms_of_all_leds_and_50_ms_of_any_one(pixel_format):
    booth = Booth(SimulatorSettings(pixel_format=pixel_format))
    assert booth.render(WHITE_PLATE, EVEN, 2000).max() < 3000
    assert booth.render(WHITE_PLATE, EVEN, 6000).max() == 4095
    assert {booth.render(WHITE_PLATE, led, 50_000).max() for led in ALONE} == {4095}


@pytest.mark.parametrize(
    ("order", "red_at"), [("RG", (0, 0)), ("GR", (0, 1)), ("GB", (1, 0)), ("BG", (1, 1))]
)
def test_red_light_falls_on_the_red_sites_of_each_mosaic(order, red_at):
    cell = quiet(pixel_format=f"Bayer{order}8").render(WHITE_PLATE, ALONE[9], 5000)[100:102, :2]
    assert np.unravel_index(cell.argmax(), (2, 2)) == red_at


@pytest.mark.parametrize(("width", "height", "binned"), [(1024, 768, 1), (256, 192, 16)])
def test_noise_follows_the_photon_transfer_curve(width, height, binned):
    booth = Booth(SimulatorSettings(width=width, height=height, pixel_format="Mono16", ambient=0))
    codes_per_e, black = 65535 / (30_000 * binned), 0.015 * 65535
    for duties in (DARK, EVEN / 10, EVEN):
        first, second = (booth.render(WHITE_PLATE, duties, 3000).astype(float) for _ in range(2))
        electrons = (first.mean() - black) / codes_per_e
        variance = np.var((first - second) / codes_per_e) / 2
        assert variance == pytest.approx(electrons + 36 * binned, rel=0.04)


def test_a_black_level_of_zero_clips_the_noise():
    settings = SimulatorSettings(black_level=0, ambient=0, width=1024, height=768)
    codes = Booth(settings).render(WHITE_PLATE, DARK, 100)
    assert np.mean(codes == 0) > 0.5
    assert codes.mean() > 0.2


def test_the_pixels_gains_differ_and_stay():
    booth = quiet(pixel_format="Mono16")
    first, second = (booth.render(WHITE_PLATE, EVEN, 3000)[110:130, 150:170] for _ in range(2))
    assert first.std() / first.mean() == pytest.approx(0.007, rel=0.2)
    assert first == pytest.approx(second, abs=1)


def test_light_falls_off_to_the_corners_and_differs_by_led():
    booth = quiet(pixel_format="Mono16")
    one, other = (booth.render(WHITE_PLATE, ALONE[led], 5000)[40:] for led in (0, 1))
    assert one[-10:, -10:].mean() < 0.87 * one[75:85, 155:165].mean()
    assert np.ptp(one / other) > 0.1 * np.mean(one / other)


def test_the_same_seed_gives_the_same_frames():
    first, again, other = (
        Booth(SimulatorSettings(seed=seed)).render(EMPTY_BELT, EVEN, 2000) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_warm_leds_fade_and_redden_as_their_data_sheets_say():
    head = Leds.of(SimulatorSettings())
    cold, warm, nm = head.at(25), head.at(35), head.data_sheet.wavelengths_nm
    kept = warm.sum(axis=1) / cold.sum(axis=1)
    shift_nm = warm @ nm / warm.sum(axis=1) - cold @ nm / cold.sum(axis=1)
    blue, amber = map(head.data_sheet.names.index, ("led450", "led592"))
    assert kept[[blue, amber]] == pytest.approx([0.985, 0.905], abs=0.005)
    assert shift_nm[[blue, amber]] == pytest.approx([0.4, 1.2], abs=0.01)


def test_the_leds_warm_up_with_time_and_with_the_knob_alike():
    booth = quiet(warm_up_k=10, warm_up_s=60)
    cold = seen(booth, WHITE_PLATE, ALONE[9])
    settled = seen(booth, WHITE_PLATE, ALONE[9], time_us=3600e6)
    booth.warmer_k = 10
    assert seen(booth, WHITE_PLATE, ALONE[9]) == pytest.approx(settled, rel=1e-4)
    assert settled[0] < 0.95 * cold[0]


def test_leds_can_age_and_die():
    booth = quiet()
    new = seen(booth, WHITE_PLATE, ALONE[1])
    booth.led_output[:2] = 0, 0.8
    assert seen(booth, WHITE_PLATE, ALONE[0] + ALONE[1]) == pytest.approx(0.8 * new, rel=0.001)


def test_room_light_is_a_share_of_the_leds():
    booth = quiet()
    leds = seen(booth, WHITE_PLATE, EVEN).max()
    booth.ambient = 0.2
    assert seen(booth, WHITE_PLATE, DARK).max() == pytest.approx(0.2 * leds, rel=0.02)


def test_the_tile_is_the_same_in_every_scene_until_it_gets_dirty():
    booth = quiet()
    scenes = WHITE_PLATE, EMPTY_BELT, Part(GREY, texture=0.2, offset=(-150, -110))
    clean, *others = (rgb(booth.render(scene, EVEN, 2000), booth.tile) for scene in scenes)
    assert np.allclose(others, clean, rtol=1e-4)
    booth.tile_dirt = 0.1
    red, _, blue = rgb(booth.render(EMPTY_BELT, EVEN, 2000), booth.tile) / clean
    assert 0.87 < blue < 0.9 < red < 0.93


def test_leds_and_camera_come_from_files(tmp_path):
    nm = np.arange(400, 701, 5)
    header, leds, cameras = ["name", *map(str, nm)], tmp_path / "leds.csv", tmp_path / "cameras.csv"
    write_csv(leds, header, [["flat", *np.ones(61)], ["dim", *np.full(61, 0.5)]])
    bands = {"R": nm >= 600, "G": (nm >= 500) & (nm < 600), "B": nm < 500}
    write_csv(cameras, header, [[f"Box:{c}", *(band * 1.0)] for c, band in bands.items()])
    booth = quiet(leds_file=str(leds), camera_file=str(cameras), camera_name="Box")
    ramp = Plain(np.linspace(0.1, 0.7, 31))
    assert booth.leds == ("flat", "dim")
    ratio = seen(booth, ramp, ALONE[1]) / seen(booth, Plain(2 * GREY), ALONE[0])
    assert ratio == pytest.approx([0.3, 0.2, 0.1], abs=0.004)
    with pytest.raises(InputError, match=r"cameras\.csv: no row named 'Other:R'"):
        quiet(camera_file=str(cameras), camera_name="Other")


@pytest.mark.parametrize("table", [{"width": 321}, {"ambient": -1}, {"material": "fur"}, {"x": 1}])
def test_an_impossible_setting_is_refused_by_its_key(table):
    with pytest.raises(msgspec.ValidationError, match=next(iter(table))):
        msgspec.convert(table, SimulatorSettings)
