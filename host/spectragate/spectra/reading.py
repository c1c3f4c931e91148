"""Reading tables from files."""

import csv
from pathlib import Path

import numpy as np
from scipy.interpolate import PchipInterpolator

from spectragate.errors import InputError
from spectragate.files import StrPath, decode_document
from spectragate.spectra.grid import WAVELENGTHS_NM, Floats
from spectragate.spectra.lights import Lights, Setup
from spectragate.spectra.tables import WHITE_ROW, Emission, Responses, Spectra
from spectragate.spectra.writing import SETUP_VERSION, setup_path


def read_spectra(path: StrPath) -> Spectra:
    table = read_emission(path)
    if table.wavelengths_nm[0] > 400 or table.wavelengths_nm[-1] < 700:
        raise InputError(f"{path} does not cover 400-700 nm")
    resample = PchipInterpolator(table.wavelengths_nm, table.power, axis=1)
    return Spectra(table.names, np.asarray(resample(WAVELENGTHS_NM), float), source=str(path))


def read_emission(path: StrPath) -> Emission:
    names, columns, values = _read(path)
    return Emission(names, np.array(columns, float), values, str(path))


def read_responses(path: StrPath) -> Responses:
    names, channels, values = _read(path)
    white = values[names.index(WHITE_ROW)] if WHITE_ROW in names else None
    beside = setup_path(path)
    setup = Setup()
    if beside.exists():
        setup = decode_document("setup", SETUP_VERSION, Setup, beside.read_bytes(), beside)
    table = Responses(names, channels, values, white, setup, str(path))
    return table.select([name for name in names if name != WHITE_ROW])


def read_lights(path: StrPath) -> Lights:
    return Lights.of(*_read(path))


def _read(path: StrPath) -> tuple[tuple[str, ...], tuple[str, ...], Floats]:
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    kept = [i for i, title in enumerate(header) if i and title not in ("uncertainty", "flags")]
    values = np.array([[row[i] for i in kept] for row in rows], float)
    return tuple(row[0] for row in rows), tuple(header[i] for i in kept), values
