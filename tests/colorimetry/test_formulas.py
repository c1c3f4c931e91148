import numpy as np
import pytest

from spectragate.colorimetry.formulas import Formula, components
from spectragate.errors import InputError

FAR = [100, -50, 50], [20, 10, -20]  # results from Bruce Lindbloom's calculator
# The worked example in the documentation of colour-science.
VIVID = [48.99183622, -0.10561667, 400.65619925], [50.65907324, -0.11671910, 402.82235718]
BOX = Formula("box", box={"dL": (-2.0, 1.0), "da": (-0.5, 0.5), "db": (-1.0, 4.0)})


@pytest.mark.parametrize(
    ("formula", "pair", "published"),
    [
        (Formula("cmc", cmc=(1, 1)), FAR, 66.320207),
        (Formula("cmc"), FAR, 47.038863),
        (Formula("de94"), VIVID, 1.6711191),
        (Formula("de94-textiles"), VIVID, 0.8404677),
        (Formula("de76"), ([50, 0, 0], [52, 3, -6]), 7),
    ],
)
def test_formulas_give_published_values(formula, pair, published):
    assert formula(*np.array(pair, float)) == pytest.approx(published, abs=1e-5)


def test_the_default_gives_the_pairs_of_sharma_wu_and_dalal(data):
    pairs = np.loadtxt(data / "formats" / "ciede2000testdata.txt", comments=("#", "LAB"))
    assert len(pairs) == 34
    assert Formula()(pairs[:, :3], pairs[:, 3:6]) == pytest.approx(pairs[:, 6], abs=1e-4)


@pytest.mark.parametrize(
    ("step", "used"), [((1, 0, 0), 1), ((-1, 0, 0), 0.5), ((0.2, -0.4, 1), 0.8), ((0, 0, -3), 3)]
)
def test_a_box_gives_the_share_used_of_its_nearest_limit(step, used):
    standard = np.array([50.0, 10, 10])
    assert BOX(standard, standard + step) == pytest.approx(used)


@pytest.mark.parametrize(
    ("box", "message"),
    [({}, "go together"), ({"dL": (-1, 1)}, "needs dL with"), ({"dL": (1, 2)}, "below 0")],
)
def test_a_box_that_would_let_anything_through_is_refused(box, message):
    with pytest.raises(InputError, match=message):
        Formula("box", box=box)


def test_hue_is_signed_the_short_way_round():
    below, above = np.array([[50, 30, -4], [52, 30, 4]], float)
    assert components(below, above) == pytest.approx([2, 0, 8, 0, 8])
    assert components(above, below) == pytest.approx([-2, 0, -8, 0, -8])


def test_both_sets_of_components_add_up_to_the_same_distance():
    _, da, db, dc, dh = components(*np.random.default_rng(0).uniform(-60, 60, (2, 50, 3))).T
    assert np.hypot(dc, dh) == pytest.approx(np.hypot(da, db))
