"""The fitted maps from responses, (samples, channels), to reflectance, (samples, 31)."""

import msgspec

from spectragate.models.arrays import expect_shape
from spectragate.spectra.grid import BANDS, Floats


class Linear(msgspec.Struct, frozen=True, eq=False, tag="linear"):
    matrix: Floats
    offset: Floats

    def check(self, channels: int) -> None:
        expect_shape(self.matrix, channels, BANDS)
        expect_shape(self.offset, BANDS)

    def apply(self, values: Floats) -> Floats:
        return values @ self.matrix + self.offset


Reconstruction = Linear
