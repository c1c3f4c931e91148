import colour
import numpy as np
import pytest

from spectragate.colorimetry.difference import de2000


def test_the_34_pairs_of_sharma_wu_and_dalal(data):
    table = np.loadtxt(data / "formats/ciede2000testdata.txt", skiprows=5)
    assert len(table) == 34
    assert de2000(table[:, :3], table[:, 3:6]) == pytest.approx(table[:, 6], abs=1e-4)


def test_one_standard_is_compared_with_many_samples():
    """Pairs 17 to 19 of Sharma, Wu and Dalal (2005)."""
    samples = np.array([[73, 25, -18], [61, -5, 29], [56, -27, -3]])
    found = de2000(np.array([50, 2.5, 0]), samples)
    assert found == pytest.approx([27.1492, 22.8977, 31.9030], abs=1e-4)


def test_it_agrees_with_colour_science_all_round_the_hues_and_on_greys():
    one, other = np.random.default_rng(0).normal((50, 0, 0), 30, (2, 5000, 3))
    one[:100, 1:] = other[50:150, 1:] = 0
    assert de2000(one, other) == pytest.approx(colour.delta_E(one, other, "CIE 2000"), abs=1e-10)
