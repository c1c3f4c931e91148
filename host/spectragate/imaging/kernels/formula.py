"""CIEDE2000 compiled in full precision, for judging.

A part needs it six times, for few colours each time. In NumPy that is 400 small calls.
"""

from typing import Self

import numpy as np
from msgspec.structs import astuple
from numba.extending import register_jitable

from spectragate.colorimetry import difference
from spectragate.colorimetry.difference import de2000_of
from spectragate.colorimetry.formulas import Formula
from spectragate.imaging.kernels.compiled import kernel
from spectragate.spectra.grid import Floats

for _part in ("de2000_of", "polar", "vividness", "hue_weight", "blue_rotation"):
    register_jitable(error_model="numpy")(getattr(difference, _part))


class CompiledFormula(Formula, frozen=True):
    """A formula that gives the same differences, and CIEDE2000's sooner."""

    @classmethod
    def of(cls, formula: Formula) -> Self:
        return cls(*astuple(formula))

    def __call__(self, standard: Floats, sample: Floats) -> Floats:
        if self.name != "de2000":
            return super().__call__(standard, sample)
        both = np.empty((2, *np.broadcast(standard, sample).shape))
        both[0], both[1] = standard, sample
        return _de2000(both.reshape(2, -1, 3)).reshape(both.shape[1:-1])


@kernel
def _de2000(both: Floats) -> Floats:
    out = np.empty(both.shape[1])
    for i in range(len(out)):
        (l1, a1, b1), (l2, a2, b2) = both[0, i], both[1, i]
        out[i] = de2000_of(l1, a1, b1, l2, a2, b2)
    return out
