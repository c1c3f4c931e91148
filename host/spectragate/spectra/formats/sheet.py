"""Spectra in a sheet of cells, with the wavelengths along a row or down a column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from spectragate.spectra.bands import WIDEST_STEP_NM
from spectragate.spectra.conditions import combined, parse_conditions
from spectragate.spectra.formats.cells import HEAD_ROWS, Rows, turn
from spectragate.spectra.formats.numbers import is_number, parse_numbers
from spectragate.spectra.formats.records import Contents, Record
from spectragate.spectra.formats.table import Table, plain
from spectragate.spectra.source import Scale, Source
from spectragate.spectra.tables import Conditions

MIN_WAVELENGTHS = 4

# Only these words may stand beside a wavelength: "led450" and "K/S 450" are none.
_WORDS = (
    r"(?:[\s_%()\[\]@]|spectral|spectrum|spec|reflectance|refl\.?|pct"
    r"|wavelength|wl|band|nm|[μu]m|[rxλ])*"
)
_WAVELENGTH = re.compile(rf"{_WORDS}(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?){_WORDS}")
_AXIS_TITLE = r"(?:wavelengths?|wellenl\w+|lambda|λ|wl|nm)\b.*"
_CONDITION_TITLE = r"spec|gl(?:oss|anz)|sc[ie]|cond|bedingung|mod(?:e|us)\b|property|filter|illum"
_UNIT = re.compile(r"[(\[]?(?:|%|% ?r|r ?%|-|nm|a\.?u\.?|percent)[)\]]?", re.I)
_NOT_REFLECTED = re.compile(r"absorbance|transmittance|%\s?T\b|\bK/S\b|^abs$", re.I | re.M)
_PERCENT = re.compile(r"%\s?R(?:\b|efl|\d)|\bR\s?%|(?<![\d\s])\s*%|^\s*%|percent\b|pct", re.I)


@dataclass(frozen=True)
class Layout:
    """A sheet turned so that the wavelengths, by column, lie along row `top`."""

    rows: Rows
    top: int
    wavelengths_nm: dict[int, float]
    turned: bool


def find_layout(rows: Rows) -> Layout | None:
    """Find the row or column that looks most like wavelengths, as names can look like them too."""
    columns = turn(rows)
    candidates = [
        (_likeness(line, found, turned), turned, top, found)
        for turned, lines in ((False, rows[:HEAD_ROWS]), (True, columns[:HEAD_ROWS]))
        for top, line, found in islice(_wavelength_lines(lines), 3)
    ]
    if not candidates:
        return None
    _, turned, top, found = max(candidates, key=lambda candidate: candidate[0])
    if turned:
        rows = columns
    return Layout(rows, top, found, turned)


def read_sheet(layout: Layout, source: Source) -> Contents:
    columns = list(layout.wavelengths_nm)
    table = Table.below(layout.rows, layout.top, source, "column" if layout.turned else "row")
    if layout.turned:
        table = _with_columns_before(_without_further_axes(table, layout), layout)
    table = table.samples(columns).without_total(columns)
    others = [c for c in range(len(table.header)) if c not in layout.wavelengths_nm]
    if layout.turned:
        # The names are the last full row above the numbers, but for a row of units.
        above = {c: table.column(c) for c in range(columns[0]) if table.rows}
        full = [c for c, cells in above.items() if all(cells) and not _UNIT.fullmatch(cells[0])]
        axis = [c for c in table.titled(_AXIS_TITLE) if c in full]
        words = [c for c in full[::-1] if not _is_figure(above[c][0])]
        name_column = table.name_column(axis + words + [c for c in full if not table.header[c]])
        titles = [[row[c] for row in layout.rows] for c in above if c != name_column]
    else:
        name_column = table.name_column(list(filter(table.may_name, others)))
        titles = layout.rows[: layout.top]
    preamble = [" ".join(line) for line in titles]
    stated = parse_conditions("\n".join(preamble))
    records = table_records(table, layout.wavelengths_nm, name_column, stated)
    said = "\n".join([*preamble, *(record.name for record in records if len(records) == 1)])
    is_other = _NOT_REFLECTED.search(said) and "reflect" not in said.casefold()
    scale = _stated_scale(table, columns, preamble)
    return Contents(records, scale, "transmittance" if is_other else None)


def wavelengths_in(line: Sequence[str]) -> dict[int, float]:
    """The wavelengths in nm that a header's cells name, by position."""
    nanometres: dict[int, float] = {}
    micrometres: dict[int, float] = {}
    misfits = 0
    for position, cell in enumerate(line):
        if len(cell) < 40 and (
            match := _WAVELENGTH.fullmatch(unicodedata.normalize("NFKC", cell).casefold())
        ):
            value = float(match[1].replace(",", "."))
            if 150 <= value <= 3000:
                nanometres[position] = value
            elif 0.15 <= value <= 3:
                micrometres[position] = round(value * 1000, 6)
            elif (misfits := misfits + 1) > 3:
                return {}
    if len(nanometres) >= max(MIN_WAVELENGTHS, len(micrometres)):
        return nanometres
    # Reflectance can look like micrometres, but does not climb evenly from 0.4 to 0.7.
    values = list(micrometres.values())
    is_axis = len(values) >= MIN_WAVELENGTHS and _evenness(values) > 0.7 and _coverage(values) > 250
    return micrometres if is_axis else {}


def table_records(
    table: Table, wavelengths_nm: dict[int, float], name_column: int | None, stated: Conditions
) -> list[Record]:
    """A record for each row, with the conditions that its cells or else the whole file state."""
    if twice := [nm for nm, count in Counter(wavelengths_nm.values()).items() if count > 1]:
        raise table.source.error(f"it has {twice[0]:g} nm twice; keep one value a wavelength")
    columns = sorted(wavelengths_nm, key=wavelengths_nm.__getitem__)
    axis = tuple(wavelengths_nm[c] for c in columns)
    others = [c for c in range(len(table.header)) if c not in wavelengths_nm and c != name_column]
    rows = zip(
        table.names(name_column),
        table.places,
        table.numbers(columns),
        _row_conditions(table, others, stated),
        parse_numbers(table.optional("uncertainty"), table.source).tolist(),
        table.optional("flags"),
        strict=True,
    )
    return [
        Record(name, place, axis, values, conditions, uncertainty, tuple(flags.split()))
        for name, place, values, conditions, uncertainty, flags in rows
    ]


def _with_columns_before(table: Table, layout: Layout) -> Table:
    """Add the samples that stand left of the wavelengths. Whole numbers there count the rows."""
    before = {
        f"column {number}": line
        for number, line in enumerate(layout.rows[: layout.top], 1)
        if any(_is_figure(line[c]) for c in layout.wavelengths_nm)
    }
    return replace(table, rows=[*before.values(), *table.rows], places=[*before, *table.places])


def _without_further_axes(table: Table, layout: Layout) -> Table:
    """Scanning spectrophotometers give each sample its own wavelengths, and its name above them."""
    axis, first = layout.rows[layout.top], min(layout.wavelengths_nm)
    rows, places, titles = [], [], axis[:first]
    for row, place in zip(table.rows, table.places, strict=True):
        if all(row[c] == axis[c] for c in layout.wavelengths_nm):
            titles = row[:first]
        else:
            rows.append(
                [own or title for own, title in zip(row, titles, strict=False)] + row[first:]
            )
            places.append(place)
    return replace(table, rows=rows, places=places) if len(rows) < len(table.rows) else table


def _is_figure(cell: str) -> bool:
    return is_number(cell) and not cell.isdigit()


def _wavelength_lines(lines: Rows) -> Iterator[tuple[int, list[str], dict[int, float]]]:
    for position, line in enumerate(lines):
        if found := wavelengths_in(line):
            yield position, line, found


def _likeness(line: Sequence[str], found: dict[int, float], turned: bool) -> tuple[float, ...]:
    values = list(found.values())
    is_titled = any(re.fullmatch(_AXIS_TITLE, plain(cell)) for cell in line[: min(found)])
    in_nm = re.search(r"(?<![\d.,])\d{3}", line[min(found)]) is not None
    coverage, evenness = _coverage(values), round(_evenness(values), 1)
    # Where row and column look alike, fine steps win; then "nm" in the corner heads the column.
    ties = abs(values[1] - values[0]) <= WIDEST_STEP_NM, is_titled and turned
    return coverage > 100, evenness > 0.7, is_titled, in_nm, coverage, evenness, *ties


def _coverage(wavelengths_nm: Sequence[float]) -> float:
    return min(max(wavelengths_nm), 700) - max(min(wavelengths_nm), 400)


def _evenness(wavelengths_nm: Sequence[float]) -> float:
    """The share of steps that are near the usual one."""
    steps = np.diff(wavelengths_nm)
    usual = np.median(steps)
    return float(np.mean(np.abs(steps - usual) < 0.2 * abs(usual)))


def _row_conditions(table: Table, columns: Sequence[int], stated: Conditions) -> list[Conditions]:
    conditions = [stated] * len(table.rows)
    for column in columns:
        title = plain(table.header[column])
        if re.search(r"name|id\b|loc|pos|patch|date|time", title) or not table.rows:
            continue
        if is_number(table.rows[0][column]):
            continue
        # "M1" or "on" is a condition only under a title that says so; "SCI" is one anywhere.
        subjects = ["specular", "condition"] if re.search(_CONDITION_TITLE, title) else [""]
        subjects = ["uv"] if "uv" in title.split() else subjects
        cells = table.column(column)
        said = {c: parse_conditions("\n".join(f"{s} {c}" for s in subjects)) for c in set(cells)}
        if all(said[cell] != Conditions() for cell in said if cell):
            conditions = [combined(said[c], old) for c, old in zip(cells, conditions, strict=True)]
    return conditions


def _stated_scale(table: Table, columns: Sequence[int], preamble: list[str]) -> Scale | None:
    if set(table.optional("scale")) == {"fraction"}:
        return "fraction"
    if table.rows and "%" in table.rows[0][columns[0]]:
        return "fraction"  # which is how a cell with a percent sign has been read
    titles = [table.header[columns[0]], *preamble]
    return "percent" if any(_PERCENT.search(title) for title in titles) else None
