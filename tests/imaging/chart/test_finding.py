import numpy as np
import pytest

from spectragate.errors import InputError
from spectragate.imaging.chart.finding import find_chart
from spectragate.imaging.regions import boxes_of
from spectragate.simulator.booth import Booth
from spectragate.simulator.samples import training_samples
from spectragate.simulator.scenes import WHITE_PLATE, Chart
from spectragate.simulator.settings import SimulatorSettings
from spectragate.spectra.reading import read_spectra
from spectragate.spectra.tables import Spectra
from tests.imaging.chart.painting import paint, pigments


def named(reflectance):
    return Spectra(tuple(f"p{n}" for n in range(len(reflectance))), reflectance, source="lab.csv")


REFERENCE = named(pigments(48))


def assert_found(painted, reference=REFERENCE, **given):
    chart = find_chart(painted.picture, reference, **given)
    assert tuple(region.name for region in chart.regions) == reference.names
    assert (painted.strays(chart.regions), chart.disagreeing) == ([], ())
    return chart


@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turn_deg", [10, 80, 185, 270])
def test_the_reference_settles_the_orientation(turn_deg, mirrored, by_column):
    how = {"turn_deg": turn_deg, "mirrored": mirrored, "by_column": by_column}
    chart = assert_found(paint(REFERENCE.reflectance, 6, 8, **how))
    assert (chart.rows, chart.columns) == ((6, 8) if turn_deg in (10, 185) else (8, 6))


@pytest.mark.parametrize(
    "how",
    [
        {"cast": [1.4, 0.9, 0.4]},
        {"noise": 0.04},
        {"keystone": 0.1, "turn_deg": -10},
        {"turn_deg": 40},
        {"gap": 0, "ground": 0.85},
        {"gap": 14, "ground": 0.3},
        {"oblong": 1.6},
        {"channels": 1},
        {"channels": 48},
        {"size": (160, 120)},
        {"size": (2048, 1500), "channels": 1, "share": 0.3},
    ],
    ids=str,
)
def test_how_the_chart_is_seen_does_not_change_the_result(how):
    assert_found(paint(REFERENCE.reflectance, 6, 8, **how))


def test_regions_take_a_fair_part_of_each_patch():
    painted = paint(REFERENCE.reflectance, 6, 8)
    patch_px = 4 * np.sum(painted.patches == 0)
    assert min(r.width * r.height for r in assert_found(painted).regions) > 0.4 * patch_px


def test_a_picture_of_single_pixels_gives_regions_in_those():
    painted = paint(REFERENCE.reflectance, 6, 8)
    pixels = painted.picture[..., 1].repeat(2, axis=0).repeat(2, axis=1)
    assert painted.strays(find_chart(pixels, REFERENCE, cell_px=1).regions) == []


@pytest.mark.parametrize(("count", "rows", "columns"), [(41, 6, 8), (25, 5, 5), (12, 1, 12)])
@pytest.mark.parametrize("is_given", [False, True])
def test_any_shape_and_unused_cells_at_the_end(count, rows, columns, is_given):
    reference = named(pigments(count))
    painted = paint(reference.reflectance, rows, columns, turn_deg=175)
    chart = assert_found(painted, reference, shape=(rows, columns) if is_given else None)
    assert (chart.rows, chart.columns) == (rows, columns)


def test_a_whole_edge_of_blacks_may_merge_with_the_gaps():
    reflectance = pigments(48)
    reflectance[:8] = reflectance[::8] = reflectance[[20, 21, 47]] = 0.03
    assert_found(paint(reflectance, 6, 8, ground=0.03, turn_deg=5), named(reflectance))


def test_channels_without_signal_and_dead_pixels_do_no_harm():
    painted = paint(REFERENCE.reflectance, 6, 8, channels=9)
    random = np.random.default_rng(0)
    painted.picture[..., :4] = random.standard_cauchy((240, 320, 4))
    painted.picture[..., 4] = np.nan
    painted.picture[random.random((240, 320)) < 0.002] = np.inf
    assert_found(painted)


def test_corners_a_few_pixels_off_in_any_order_give_the_same_regions():
    painted = paint(REFERENCE.reflectance, 6, 8, turn_deg=7)
    corners = np.add(painted.corners, [[6, -5], [-4, 6], [5, 5], [-6, 0]])[[2, 0, 1, 3]]
    assert assert_found(painted, corners=corners.tolist()) == assert_found(painted)


@pytest.mark.parametrize("shape", [None, (6, 8)])
def test_corners_find_a_chart_whose_patches_show_no_edges(shape):
    painted = paint(REFERENCE.reflectance, 6, 8, gap=0, blur=2, noise=0, turn_deg=5)
    painted.picture *= np.resize([0.4, 0.4, 1.6, 1.6], (320, 1)).astype(np.float32)  # a weave
    painted.picture *= np.random.default_rng(0).uniform(0.2, 1.8, (240, 320, 1))
    corners = (np.array(painted.corners) + 4).tolist()
    assert_found(painted, shape=shape, corners=corners)


def test_corners_choose_between_two_charts_in_view():
    painted = paint(REFERENCE.reflectance, 6, 8)
    other = paint(pigments(140, seed=1), 10, 14)
    painted.picture = np.hstack([painted.picture, other.picture])
    assert_found(painted, corners=painted.corners)


@pytest.mark.parametrize("channels", [1, 3, 16])
def test_patches_that_disagree_are_named(channels):
    real = REFERENCE.reflectance.copy()
    darkest, *_, light, lightest = np.argsort(real.mean(axis=1))
    real[[darkest, lightest]] = real[[lightest, darkest]]
    real[light] *= 0.8  # a thumbprint
    chart = find_chart(paint(real, 6, 8, channels=channels).picture, REFERENCE)
    assert chart.disagreeing == tuple(f"p{n}" for n in sorted([darkest, light, lightest]))


def test_a_ramp_is_not_taken_for_its_reverse():
    greys = named(np.outer(np.linspace(0.05, 0.9, 12), np.ones(31)))
    assert_found(paint(greys.reflectance, 3, 4, turn_deg=180, channels=1), greys)


def test_a_symmetric_chart_is_refused():
    reference = named(np.vstack([pigments(12), pigments(12)[::-1]]))
    with pytest.raises(InputError, match="more than one orientation"):
        find_chart(paint(reference.reflectance, 4, 6).picture, reference)


@pytest.mark.parametrize("channels", [1, 3])
def test_another_chart_is_refused(channels):
    with pytest.raises(InputError, match=r"do not match the 48 of lab\.csv"):
        find_chart(paint(pigments(48, seed=2), 6, 8, channels=channels).picture, REFERENCE)


def test_too_few_patches_to_be_sure_of_are_refused():
    with pytest.raises(InputError, match="needs 12 patches, not 6"):
        find_chart(paint(pigments(6), 2, 3).picture, named(pigments(6)))


def test_a_chart_partly_out_of_view_is_refused():
    with pytest.raises(InputError, match="whole chart is in view"):
        find_chart(paint(REFERENCE.reflectance, 6, 8).picture[:, :255], REFERENCE)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_an_empty_view_is_refused_even_with_corners(noise):
    belt = np.random.default_rng(0).normal(0.04, noise, (120, 160, 3))
    with pytest.raises(InputError, match="no grid of patches"):
        find_chart(belt, REFERENCE)
    with pytest.raises(InputError, match="do not match"):
        find_chart(belt, REFERENCE, (6, 8), [(20, 20), (300, 20), (300, 220), (20, 220)])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"shape": (4, 6)}, "48 patches do not fit a chart of 4 x 6"),
        ({"shape": (4, 12)}, "do not match"),
        ({"corners": [(0, 0), (9, 0), (9, 9)]}, "four points"),
        ({"corners": [(0, 0), (9000, 0), (9000, 90), (0, 90)]}, "in the frame"),
        ({"corners": [(0, 0), (10, 10), (20, 20), (30, 30)]}, "do not span"),
    ],
)
def test_a_shape_or_corners_that_cannot_be_right_are_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        find_chart(paint(REFERENCE.reflectance, 6, 8).picture, REFERENCE, **given)


@pytest.mark.parametrize(
    ("file", "rows", "columns", "by_column"),
    [("formats/cc24_ref.cie", 4, 6, False), ("reflectance/colorchecker_sg.csv", 10, 14, True)],
)
@pytest.mark.parametrize("channels", [1, 6])
def test_colorcheckers(data, file, rows, columns, by_column, channels):
    reference = read_spectra(data / file)
    how = {"by_column": by_column, "channels": channels, "turn_deg": 188, "ground": 0.008}
    assert_found(paint(reference.reflectance, rows, columns, **how), reference)


@pytest.mark.parametrize(
    ("pixel_format", "material", "turn_deg"),
    [("BayerRG12", "matte", 0), ("BayerRG12", "gloss", 184), ("Mono12", "satin", -4)],
)
def test_the_simulated_booth_under_each_led(pixel_format, material, turn_deg):
    booth = Booth(SimulatorSettings(pixel_format=pixel_format))
    scene = Chart(training_samples(), 10, 14, material, rotation_deg=turn_deg)

    def cells(shown):
        frames = np.dstack([booth.render(shown, duties, 3000) for duties in np.eye(16)])
        signal = frames - booth.settings.black_level * booth.pixel_format.full_scale
        return np.dstack([signal[y::2, x::2] for y, x in ((0, 0), (0, 1), (1, 1))])

    chart = find_chart(cells(scene) / cells(WHITE_PLATE), scene.reference)
    surfaces = scene.paint(booth.size, 0).surfaces
    for surface, (x, y, width, height) in enumerate(boxes_of(chart.regions, surfaces.shape), 1):
        assert np.all(surfaces[y : y + height, x : x + width] == surface)
    assert chart.disagreeing == ()
