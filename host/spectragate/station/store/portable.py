"""Tables as records that can travel over the socket and be stored as JSON."""

from typing import Self

import msgspec
import numpy as np

from spectragate.spectra.lights import Setup
from spectragate.spectra.tables import Conditions, Responses, Spectra


class PortableSpectra(msgspec.Struct, frozen=True):
    names: tuple[str, ...]
    reflectance: list[list[float]]
    conditions: Conditions
    source: str

    @classmethod
    def of(cls, spectra: Spectra) -> Self:
        return cls(spectra.names, spectra.reflectance.tolist(), spectra.conditions, spectra.source)

    def spectra(self) -> Spectra:
        return Spectra(self.names, np.array(self.reflectance), self.conditions, self.source)


class PortableResponses(msgspec.Struct, frozen=True):
    names: tuple[str, ...]
    channels: tuple[str, ...]
    values: list[list[float]]
    white: list[float]
    setup: Setup

    def responses(self, source: str = "the capture") -> Responses:
        values, white = np.array(self.values), np.array(self.white)
        return Responses(self.names, self.channels, values, white, self.setup, source)
