"""What the booth measures: spectra from the data sets in colour-science, and surface finishes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import colour
import numpy as np
from colour.quality.cfi2017 import load_TCS_CIE2017

from spectragate.simulator.settings import Material, SimulatorSettings
from spectragate.spectra.grid import WAVELENGTHS_NM, Floats
from spectragate.spectra.reading import read_spectra
from spectragate.spectra.tables import Spectra

_CHART_ENDS = ("White", "Black")  # of the memory colour chart; the rest of it rides the belt


@dataclass(frozen=True)
class _Finish:
    mirrored: float  # the share of the light that the surface mirrors into the camera, uncoloured
    trapped: float  # the share of the light leaving the body that falls back on it


_FINISHES: dict[Material, _Finish] = {
    "matte": _Finish(0.0, 0.0),
    "satin": _Finish(0.008, 0.04),
    "gloss": _Finish(0.025, 0.08),
    "textile": _Finish(0.003, 0.15),
}


def apparent_reflectance(reflectance: Floats, material: Material) -> Floats:
    """What the booth sees of a sample, given what a spectrophotometer reads (after Saunderson)."""
    finish = _FINISHES[material]
    body = reflectance * (1 - finish.trapped) / (1 - finish.trapped * reflectance)
    return finish.mirrored + (1 - finish.mirrored) * body


@cache
def training_samples() -> Spectra:
    """140 patches: CIE 224's 99 samples, the ColorChecker, NIST's vivid 15, a white and a black."""
    cie = load_TCS_CIE2017(colour.SpectralShape(380, 780, 5)).to_sds()
    return _on_grid(
        {f"CES{number:02}": sample for number, sample in enumerate(cie, 1)}
        | {f"CC {name}": patch for name, patch in colour.SDS_COLOURCHECKERS["cc_ohta"].items()}
        | dict(colour.quality.SDS_VS["NIST CQS 9.0"])
        | {name: colour.SDS_COLOURCHECKERS["PMC"][name] for name in _CHART_ENDS},
        "the simulated chart",
    )


def belt_samples(settings: SimulatorSettings) -> Spectra:
    """The parts: those of `samples_file`, or 39 that are not on the training chart."""
    if settings.samples_file:
        return read_spectra(settings.samples_file)
    memory_colours = list(colour.SDS_COLOURCHECKERS["PMC"].items())[4:]  # after the skin tones
    return _on_grid(
        {name: patch for name, patch in memory_colours if name not in _CHART_ENDS}
        | dict(colour.quality.SDS_TCS["CIE 2024"]),
        "the simulated parts",
    )


def _on_grid(samples: Mapping[str, colour.SpectralDistribution], source: str) -> Spectra:
    rows = [np.interp(WAVELENGTHS_NM, s.wavelengths, s.values) for s in samples.values()]
    return Spectra(tuple(samples), np.array(rows), source=source)
