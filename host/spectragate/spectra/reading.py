"""Reading tables from files of any supported format, which is told by their content.

Options follow the path (`lab.csv::scale=percent`) or come as keywords.
"""

from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import Unpack

import numpy as np

from spectragate.errors import InputError
from spectragate.files import StrPath
from spectragate.spectra.bands import FILLED, first_hole, on_bands
from spectragate.spectra.conditions import combined, contradictions, describe
from spectragate.spectra.formats import cells, cgats, channels, cxf, qtx, sheet
from spectragate.spectra.formats.records import Contents, Record
from spectragate.spectra.lights import Lights
from spectragate.spectra.repeats import averaged, rows_by_name
from spectragate.spectra.scale import FULL_SCALE, as_fractions
from spectragate.spectra.setup_file import read_setup
from spectragate.spectra.source import Options, Source
from spectragate.spectra.tables import INVALID, WHITE_ROW, Conditions, Emission, Responses, Spectra


def read_spectra(path: StrPath, **options: Unpack[Options]) -> Spectra:
    """Reflectance on the 31 bands, as fractions."""
    source = Source.of(path, options)
    contents = _contents(source)
    if contents.quantity not in (None, "reflectance"):
        held = (
            "a lamp's light"
            if contents.quantity == "emission"
            else "transmittance, absorbance or K/S"
        )
        raise source.error(f"it holds {held}, not reflectance")
    records, conditions = _of_one_condition(contents.records, source)
    records = _complete(records, [first_hole(record) for record in records], source)
    names = [record.name for record in records]
    values, filled = on_bands(records, source)
    reflectance = as_fractions(values, names, contents.scale, source)
    groups = rows_by_name(names, source)
    bounds = np.array([[record.uncertainty] for record in records])
    codes = [(*r.flags, FILLED) if row in filled else r.flags for row, r in enumerate(records)]
    flags = tuple(
        tuple(dict.fromkeys(code for row in rows for code in codes[row]))
        for rows in groups.values()
    )
    return Spectra(
        tuple(groups),
        averaged(reflectance, groups),
        conditions,
        str(source),
        None if np.isnan(bounds).all() else averaged(bounds, groups)[:, 0],
        flags if any(flags) else None,
    )


def read_emission(path: StrPath, **options: Unpack[Options]) -> Emission:
    """The spectra of LEDs or lamps, on the file's own wavelengths and scale."""
    source = Source.of(path, options)
    contents = _contents(source)
    if contents.quantity not in (None, "emission"):
        raise source.error(f"it holds {contents.quantity}, not the spectra of lights")
    axis = np.array(contents.records[0].wavelengths_nm)
    missing = np.isnan([record.values for record in contents.records])
    holes = [axis[row][0] if row.any() else None for row in missing]
    records = _complete(contents.records, holes, source)
    groups = rows_by_name([record.name for record in records], source)
    power = averaged(np.array([record.values for record in records]), groups)
    return Emission(tuple(groups), axis, power, str(source))


def read_responses(path: StrPath, **options: Unpack[Options]) -> Responses:
    """Camera responses, with the white plate's row and the setup saved beside them, if any."""
    source = Source.of(path, options)
    table = _named_values(source)
    whites = [row for row, name in enumerate(table.names) if channels.is_white(name)]
    samples = [row for row in range(len(table.names)) if row not in whites[:1]]
    if len(whites) > 1 or not samples:
        raise source.error(f"it needs a sample, and can have only one row {WHITE_ROW}")
    white = table.values[whites[0]] if whites else None
    if white is not None and white.min() <= 0:
        raise source.error(f"row {WHITE_ROW} needs a signal above 0 in every channel")
    groups = rows_by_name([table.names[row] for row in samples], source)
    values = averaged(table.values[samples], groups)
    responses = Responses(tuple(groups), table.columns, values, white, source=str(source))
    return replace(responses, setup=read_setup(responses, source))


def read_lights(path: StrPath, **options: Unpack[Options]) -> Lights:
    source = Source.of(path, options)
    table = _named_values(source)
    if table.values.max() > 1 and "scale" not in source.options:
        cause = f"it has a duty of {table.values.max():g}, and duties run from 0 to 1"
        raise source.question(cause, "scale", "percent")
    groups = rows_by_name(table.names, source)
    try:
        return Lights.of(tuple(groups), table.columns, averaged(table.values, groups))
    except InputError as error:
        raise source.error(str(error)) from error


def _contents(source: Source) -> Contents:
    content = source.content()
    text = content if isinstance(content, str) else ""
    lines = text.replace("\r\n", "\n").replace("\r", "\n")
    if cxf.is_xml(text):
        contents = cxf.read_cxf(text, source)
    elif cgats.is_cgats(lines):
        contents = cgats.read_cgats(lines, source)
    elif qtx.is_qtx(lines):
        contents = qtx.read_qtx(lines, source)
    elif layout := cells.find_table(content, sheet.find_layout, source):
        contents = sheet.read_sheet(layout, source)
    else:
        raise source.error("found no spectra: no row or column lists wavelengths, such as 400, 410")
    if not contents.records:
        raise source.error("it has wavelengths, but no samples")
    return contents


def _named_values(source: Source) -> channels.NamedValues:
    found = cells.find_table(source.content(), channels.find_header, source)
    if found is None:
        raise source.error("found no table: a row of titles, then rows of a name and numbers")
    table = channels.read_named_values(*found, source)
    return replace(table, values=table.values / FULL_SCALE[source.options.get("scale", "fraction")])


def _of_one_condition(records: list[Record], source: Source) -> tuple[list[Record], Conditions]:
    """The records that the options choose. What the file leaves unstated, the options state."""
    options = source.options
    chosen = Conditions(options.get("geometry"), options.get("specular"), options.get("uv"))
    held = dict.fromkeys(record.conditions for record in records)
    kept = [conditions for conditions in held if not contradictions(conditions, chosen)]
    if not kept:
        said = "; ".join(map(describe, held))
        raise source.error(f"it has no readings with {describe(chosen)}, only with {said}")
    for one, other in combinations(kept, 2):
        for field in contradictions(one, other):
            answers = {getattr(conditions, field) or "excluded": None for conditions in kept}
            cause = f"it mixes measuring conditions ({describe(one)}; {describe(other)})"
            raise source.question(cause, field, *answers)
    return [r for r in records if r.conditions in kept], reduce(combined, kept, chosen)


def _complete(records: list[Record], holes: list[float | None], source: Source) -> list[Record]:
    kept = []
    for record, hole_nm in zip(records, holes, strict=True):
        if hole_nm is None and INVALID not in record.flags:
            kept.append(record)
        elif "incomplete" not in source.options:
            is_invalid = INVALID in record.flags
            fault = "is flagged invalid" if is_invalid else f"has no number at {hole_nm:g} nm"
            raise source.question(f"{record.place}, {record.name!r}, {fault}", "incomplete")
    if not kept:
        raise source.error("none of its spectra is complete")
    return kept
