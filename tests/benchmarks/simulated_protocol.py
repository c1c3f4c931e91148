"""The simulated imager on which lights and reconstructions are compared.

Spectra are summed over 400-700 nm in steps of 5. Each light is scaled so that a perfect white
gives 1 in its strongest channel, and each response gets Gaussian noise of 0.5% plus 0.001.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from spectragate.spectra.grid import WAVELENGTHS_NM
from spectragate.spectra.lights import Lights, channel_names
from spectragate.spectra.reading import read_emission, read_spectra
from spectragate.spectra.tables import Emission, Responses, Spectra, positions

NM = np.arange(400.0, 701.0, 5.0)
COLOURS = ("R", "G", "B")
HEADS = ("modelled_16", "stlab_10")
TRAINING = ("imager16/cotton_reference", "imager16/polyester_reference")
TESTS = ("reflectance/colorchecker_sg", "reflectance/colorchecker_dc", "reflectance/paint_chips")


def samples(data, *tables):
    """The spectra of these tables as one, each name led by its table's."""
    read = {table: read_spectra(data / f"{table}.csv") for table in tables}
    names = tuple(f"{table}/{name}" for table, spectra in read.items() for name in spectra.names)
    return Spectra(names, np.vstack([spectra.reflectance for spectra in read.values()]))


@dataclass(frozen=True)
class Imager:
    leds: Emission
    sensitivity: np.ndarray  # (LEDs, colours, NM): each LED's power times each channel's response

    @classmethod
    def load(cls, data, head, camera="Sony_ILCE-7M3"):
        leds = read_emission(data / "leds" / f"{head}.csv")
        cameras = read_emission(data / "cameras" / "rawtoaces_52.csv")
        rows = positions([f"{camera}:{c}" for c in COLOURS], cameras.names, cameras.source)
        return cls(leds, _on_grid(leds)[:, None] * _on_grid(cameras)[rows])

    def capture(self, spectra, lights, random):
        """Noisy responses under these lights."""
        values, _ = self._read(spectra, lights, random)
        return Responses(spectra.names, channel_names(lights.names, COLOURS), values)

    def capture_each_led(self, spectra, random):
        """Noisy responses under each LED alone, brought back to one scale."""
        values, scale = self._read(spectra, Lights.each_led(self.leds.names), random)
        return Responses(spectra.names, channel_names(self.leds.names, COLOURS), values * scale)

    def _read(self, spectra, lights, random):
        weights = np.tensordot(lights.on(self.leds.names), self.sensitivity, 1)
        scale = weights.sum(axis=2).max(axis=1).repeat(len(COLOURS))
        reflectance = CubicSpline(WAVELENGTHS_NM, spectra.reflectance, axis=1)(NM)
        clean = reflectance @ weights.reshape(-1, len(NM)).T / scale
        return clean + random.normal(size=clean.shape) * (0.005 * clean + 0.001), scale


def _on_grid(table):
    return np.array([np.interp(NM, table.wavelengths_nm, row) for row in table.power])
