"""A stretch of the journal as a file: a table, spectra for the lab's software, or a lot report."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import attrgetter
from pathlib import Path

import numpy as np

from spectragate.errors import InputError
from spectragate.files import StrPath, replacing
from spectragate.spectra.formats.cells import field
from spectragate.spectra.grid import BANDS, WAVELENGTHS_NM
from spectragate.spectra.tables import INVALID, Spectra
from spectragate.spectra.writing import DELIMITERS, SPECTRA_SUFFIXES, write_spectra
from spectragate.station.folder import Folder
from spectragate.station.history import Stretch
from spectragate.station.journal import JournalReader
from spectragate.station.records import Measurement, RegionResult

SUFFIXES = (*SPECTRA_SUFFIXES, ".html")
MOST_SPECTRA = 100_000  # in the lab's formats, which are written whole; a table has no limit

_OF_PART = (
    *("seq", "time", "simulated", "part", "lot", "position_m", "job", "standard", "material"),
    *("model", "calibration", "illuminant", "observer", "formula", "tolerance", "verdict"),
)
_OF_REGION = {
    "region": "name",
    "region_verdict": "verdict",
    **{"L": "L", "a": "a", "b": "b", "dE": "difference"},
    **{"dE_uncertainty": "difference_uncertainty", "dL": "dl", "da": "da", "db": "db"},
    **{"dC": "dc", "dH": "dh", "strength": "strength", "yellowness": "yellowness"},
    **{"shade": "shade", "uncertainty": "uncertainty"},
}


def export(folder: Folder, stretch: Stretch, path: StrPath) -> None:
    """Write the format that the extension names. The station may be running."""
    suffix = Path(path).suffix.lower()
    with JournalReader(folder.journal) as journal:
        measurements = stretch.measurements(journal)
        if (first := next(measurements, None)) is None:
            raise InputError(f"the journal of {folder.root} holds no such measurements")
        measurements = chain([first], measurements)
        if suffix == ".html":
            _write_report(path, folder, stretch, journal, first, measurements)
        elif suffix in DELIMITERS:
            _write_table(path, DELIMITERS[suffix], measurements)
        else:
            write_spectra(path, _spectra(measurements))


def _write_report(
    path: StrPath,
    folder: Folder,
    stretch: Stretch,
    journal: JournalReader,
    first: Measurement,
    measurements: Iterator[Measurement],
) -> None:
    from spectragate.reports.lot import lot_report  # Matplotlib takes half a second to load
    from spectragate.reports.lot_figures import LotFigures
    from spectragate.reports.page import write_report

    figures = LotFigures(first, first)
    figures.add(measurements)
    fates = stretch.fates(journal, first, figures.last)
    write_report(path, lot_report(stretch.lot, figures, fates, folder))


def _write_table(path: StrPath, delimiter: str, measurements: Iterable[Measurement]) -> None:
    """One row for each region, which `read_spectra` reads as its spectrum."""
    of_part, of_region = attrgetter(*_OF_PART), attrgetter(*_OF_REGION.values())
    header = ["name", *_OF_PART, *_OF_REGION, "flags", *(f"{nm:g}" for nm in WAVELENGTHS_NM)]
    with replacing(path) as file:
        file.write((delimiter.join(header) + "\n").encode("utf-8-sig"))
        for part in measurements:
            shared = delimiter.join(map(field, of_part(part)))
            for region in part.regions:
                flags = [INVALID, *region.flags] if region.reflectance is None else region.flags
                bands = map(repr, region.reflectance) if region.reflectance else [""] * BANDS
                own = map(field, (*of_region(region), " ".join(flags)))
                row = delimiter.join((field(_name(part, region)), shared, *own, *bands))
                file.write(f"{row}\n".encode())


def _spectra(measurements: Iterable[Measurement]) -> Spectra:
    valid = (
        (_name(part, region), region.reflectance)
        for part in measurements
        for region in part.regions
        if region.reflectance is not None
    )
    spectra = dict(islice(valid, MOST_SPECTRA + 1))
    if len(spectra) > MOST_SPECTRA:
        raise InputError(f"that is over {MOST_SPECTRA} spectra; choose fewer, or write a .csv")
    return Spectra(tuple(spectra), np.array(list(spectra.values())).reshape(-1, BANDS))


def _name(part: Measurement, region: RegionResult) -> str:
    """A part's id may repeat, and `seq` never does."""
    words = part.part, f"#{part.seq}", region.name if len(part.regions) > 1 else None
    return " ".join(filter(None, words))
