"""Writing tables to files."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from spectragate.files import StrPath, encode_document, write_file
from spectragate.spectra.grid import WAVELENGTHS_NM, Floats
from spectragate.spectra.lights import Lights, Setup
from spectragate.spectra.tables import WHITE_ROW, Responses, Spectra

SETUP_VERSION = 1


def write_spectra(
    path: StrPath,
    spectra: Spectra,
    uncertainty: Floats | None = None,
    flags: Sequence[Sequence[str]] | None = None,
) -> None:
    header = ["name", *(f"{nm:g}" for nm in WAVELENGTHS_NM)]
    rows = [[n, *row] for n, row in zip(spectra.names, spectra.reflectance.tolist(), strict=True)]
    if uncertainty is not None:
        header.append("uncertainty")
        rows = [[*row, bound] for row, bound in zip(rows, uncertainty.tolist(), strict=True)]
    if flags is not None:
        header.append("flags")
        rows = [[*row, " ".join(codes)] for row, codes in zip(rows, flags, strict=True)]
    write_csv(path, header, rows)


def write_responses(path: StrPath, responses: Responses) -> None:
    """Write the table and, beside it, the setup it was captured with."""
    rows = [[n, *row] for n, row in zip(responses.names, responses.values.tolist(), strict=True)]
    if responses.white is not None:
        rows.insert(0, [WHITE_ROW, *responses.white.tolist()])
    write_csv(path, ["name", *responses.channels], rows)
    if responses.setup == Setup():
        setup_path(path).unlink(missing_ok=True)
    else:
        write_file(setup_path(path), encode_document("setup", SETUP_VERSION, responses.setup))


def write_lights(path: StrPath, lights: Lights) -> None:
    rows = [[name, *row] for name, row in zip(lights.names, lights.duties, strict=True)]
    write_csv(path, ["name", *lights.leds], rows)


def write_csv(path: StrPath, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([f"{c:.7g}" if isinstance(c, float) else c for c in row] for row in rows)
    write_file(path, text.getvalue().encode())


def setup_path(responses_path: StrPath) -> Path:
    return Path(responses_path).with_suffix(".setup.json")
