import colour
import numba
import numpy as np
import pytest

from spectragate.imaging.kernels.cell_colour import RUN, RUN_FLOATS, run_to_de2000, run_to_lab


@numba.njit
def run_of(triple):
    run = np.empty(RUN_FLOATS, np.float32)
    for axis in range(3):
        run[RUN * axis : RUN * (axis + 1)] = triple[axis]
    return run


@numba.njit
def lab_of(relative):
    run = run_of(relative)
    run_to_lab(run, 1)
    return run[0], run[RUN], run[2 * RUN]


@numba.njit
def difference_of(standard, sample):
    run = run_of(sample)
    run_to_de2000(run, 1, standard, run)
    return run[0]


def compiled(standards, samples):
    pairs = zip(np.float32(standards), np.float32(samples), strict=True)
    return np.array([difference_of(tuple(one), sample) for one, sample in pairs])


def test_the_published_pairs_hold_in_single_precision(data):
    table = np.loadtxt(data / "formats/ciede2000testdata.txt", skiprows=5)
    # Pairs 10 and 14 have exactly opposite hues, where the formula jumps and rounding picks a side.
    table = np.delete(table, [9, 13], axis=0)
    assert compiled(table[:, :3], table[:, 3:6]) == pytest.approx(table[:, 6], abs=1e-3)


@pytest.mark.parametrize("distance", [0, 0.1, 3, 80])
def test_differences_agree_with_colour_science_all_over_colour_space(distance):
    rng = np.random.default_rng(0)
    standards = rng.uniform([0, -110, -110], [100, 110, 110], (3000, 3))
    standards[:100, 1:] = 0
    samples = standards + rng.normal(0, distance, standards.shape)
    expected = colour.delta_E(standards, samples, "CIE 2000")
    assert np.abs(compiled(standards, samples) - expected).max() < 0.005


def test_lab_agrees_with_colour_science_from_below_black_to_above_white():
    relative = np.random.default_rng(0).uniform(-0.2, 1.5, (2000, 3)) ** 3
    found = np.array([lab_of(row) for row in np.float32(relative)])
    assert np.abs(found - colour.XYZ_to_Lab(relative, (1 / 3, 1 / 3))).max() < 1e-3


def test_a_cell_is_not_swayed_by_the_blue_dark_or_unknown_cells_beside_it():
    rng, standard = np.random.default_rng(0), np.float32([40, 20, -30])
    relative = rng.uniform(0, 1, (RUN, 3)) ** 3
    relative[::50] = np.nan

    @numba.njit
    def both(run, standard):
        run_to_lab(run, RUN)
        run_to_de2000(run, RUN, standard, run)

    run = np.zeros(RUN_FLOATS, np.float32)
    run[: 3 * RUN] = relative.T.ravel()
    both(run, tuple(standard))
    expected = colour.delta_E(standard, colour.XYZ_to_Lab(relative, (1 / 3, 1 / 3)), "CIE 2000")
    np.testing.assert_allclose(run[:RUN], expected, atol=0.005)
