import numpy as np
import pytest

from spectragate.errors import InputError
from spectragate.models.correction.picking import PICKS, pick_samples
from spectragate.spectra.tables import Spectra
from tests.models.imager import paints

each_method = pytest.mark.parametrize("method", PICKS)


@each_method
def test_near_duplicates_are_picked_once(method):
    colours = paints(6).reflectance.repeat(20, axis=0)
    colours += np.random.default_rng(0).normal(0, 0.001, colours.shape)
    chart = Spectra(tuple(f"{row // 20} {row}" for row in range(120)), colours)
    assert [name[0] for name in pick_samples(chart, 6, method)] == list("012345")


@each_method
def test_the_order_of_rows_changes_nothing(method):
    chart = paints(60)
    backwards = chart.select(chart.names[::-1])
    assert pick_samples(backwards, 12, method) == pick_samples(chart, 12, method)


@each_method
def test_all_samples_can_be_picked_even_where_all_are_alike(method):
    greys = Spectra(tuple("abcde"), np.full((5, 31), 0.5))
    assert pick_samples(greys, 5, method) == greys.names


def test_the_condition_pick_is_better_conditioned_than_chance():
    chart, random = paints(100), np.random.default_rng(0)
    picked = chart.select(pick_samples(chart, 8, "condition")).reflectance
    drawn = [random.choice(chart.reflectance, 8, replace=False) for _ in range(100)]
    assert np.linalg.cond(picked) < np.percentile(np.linalg.cond(drawn), 5)


def test_a_large_table_is_picked_from_over_its_whole_range():
    chart = paints(10_000)
    lightness = chart.select(pick_samples(chart, 6)).reflectance.mean(axis=1)
    darker, lighter = np.percentile(chart.reflectance.mean(axis=1), [25, 75])
    assert lightness.min() < darker < lighter < lightness.max()


@pytest.mark.parametrize(
    ("count", "method", "message"),
    [(11, "variance", "11 of the 10"), (0, "variance", "1 to 10"), (3, "best", "unknown method")],
)
def test_an_impossible_pick_is_refused(count, method, message):
    with pytest.raises(InputError, match=message):
        pick_samples(paints(10), count, method)
