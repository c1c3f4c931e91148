import numpy as np
import pytest

from spectragate.colorimetry.formulas import Formula
from spectragate.imaging.kernels.formula import CompiledFormula


def test_the_compiled_formula_gives_the_published_pairs(data):
    table = np.loadtxt(data / "formats/ciede2000testdata.txt", skiprows=5)
    found = CompiledFormula()(table[:, :3], table[:, 3:6])
    assert found == pytest.approx(table[:, 6], abs=1e-4)


@pytest.mark.parametrize("formula", [Formula(), Formula("cmc", (1.0, 1.0))])
def test_it_broadcasts_and_keeps_nan_as_the_plain_formula_does(formula):
    rng = np.random.default_rng(0)
    standards, samples = rng.uniform(0, 100, (4, 1, 3)), rng.uniform(-100, 100, (2, 4, 50, 3))
    standards[0, 0, 1:], samples[0, 1, 0] = 0, np.nan
    found = CompiledFormula.of(formula)(standards, samples)
    np.testing.assert_allclose(found, formula(standards, samples), rtol=1e-9)
