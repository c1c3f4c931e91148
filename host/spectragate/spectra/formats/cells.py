"""Delimited text and workbooks as rows of cells, in which names stay text."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any, TypeVar

from spectragate.errors import InputError, some
from spectragate.spectra.formats.numbers import is_number
from spectragate.spectra.source import MAX_BYTES, MAX_CELLS, Source

T = TypeVar("T")
Rows = list[list[str]]

HEAD_ROWS = 200  # a table's header is looked for this far down

# What a spreadsheet would run as a formula, and what a reader would trim.
_NEEDS_GUARD = re.compile(r"'*+(?:[-=+@\s].*|.*\s)", re.S)
_PLAIN_NUMBER = re.compile(r"[-+]\d+(?:\.\d+)?(?:e[-+]?\d+)?", re.A)
# Quoted whatever our delimiter, since the spreadsheet of another country splits on another.
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')


def guarded(text: str) -> str:
    """The text behind an apostrophe, if a spreadsheet would not leave it as it is."""
    return (
        f"'{text}" if _NEEDS_GUARD.fullmatch(text) and not _PLAIN_NUMBER.fullmatch(text) else text
    )


def cell_text(cell: str) -> str:
    """What a cell says: the reverse of `guarded`, without stray spaces, accents composed."""
    is_guarded = cell.startswith("'") and _NEEDS_GUARD.fullmatch(cell[1:])
    return unicodedata.normalize("NFC", cell[1:] if is_guarded else cell.rstrip("\0").strip())


def delimited(rows: Iterable[Sequence[str]], delimiter: str) -> bytes:
    text = "".join(delimiter.join(row) + "\n" for row in rows)
    # Without the byte order mark, Excel takes UTF-8 for the local code page.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def field(value: object) -> str:
    """A value as a cell of delimited text. `None` and NaN leave it empty."""
    if isinstance(value, float):
        return f"{value:.7g}" if value == value else ""
    text = "" if value is None else guarded(str(value))
    return quoted(text) if _NEEDS_QUOTES.search(text) else text


def quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def turn(rows: Rows) -> Rows:
    return [list(column) for column in zip_longest(*rows, fillvalue="")]


def find_table(content: bytes | str, find: Callable[[Rows], T | None], source: Source) -> T | None:
    """What `find` makes of the one sheet in which it finds anything."""
    if isinstance(content, bytes):
        sheets = _read_workbook(content, source)
    else:
        sheets = {"": _split_text(content, source)}
    for rows in sheets.values():
        source.limit(len(rows) * max(map(len, rows), default=0), MAX_CELLS, "cells")
    found = {name: table for name, rows in sheets.items() if (table := find(rows)) is not None}
    if len(found) > 1:
        raise source.question("more than one sheet holds a table", "sheet", *found)
    return next(iter(found.values()), None)


def _split_text(text: str, source: Source) -> Rows:
    """Split at whichever delimiter sets off the most numbers."""
    source.limit(sum(map(text.count, ",;\t| \n")) // 2, MAX_CELLS, "cells")
    try:
        scores = {mark: _numbers_found(text, mark) for mark in "\t;|, "}
        scores[" "] //= 2  # spaces also set off the numbers within names and titles
        return list(_split(text, max(scores, key=scores.__getitem__)))
    except csv.Error as error:
        raise source.error(f"it is no table, or a quotation mark is left open: {error}") from error


def _read_workbook(content: bytes, source: Source) -> dict[str, Rows]:
    """The visible sheets of an xlsx file, or the one that the options name."""
    import openpyxl  # a fifth of a second, which no other format should cost

    try:
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        source.limit(sum(part.file_size for part in parts), 2 * MAX_BYTES, "bytes unpacked")
        with warnings.catch_warnings(action="ignore"):  # of styles and other things not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            visible = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible"]
            chosen = source.options.get("sheet")
            if chosen and chosen not in sheets:
                raise source.error(f"no sheet is named {chosen!r}; there are {some(sheets, 20)}")
            return {n: _sheet_rows(sheets[n], source) for n in ([chosen] if chosen else visible)}
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, OSError, SyntaxError, ValueError) as error:
        raise source.error(f"it is no xlsx workbook, or is damaged: {error}") from error


def _sheet_rows(sheet: Any, source: Source) -> Rows:
    sheet.reset_dimensions()  # the size that a sheet declares is often wrong
    rows, count = [], 0
    for row in sheet.iter_rows():
        count += len(row) + 1
        source.limit(count, MAX_CELLS, "cells")
        rows.append([_shown(cell) for cell in row])
    return rows


def _shown(cell: Any) -> str:
    if cell.value is None:
        return ""
    if cell.data_type == "n" and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return f"{cell.value * 100:.12g}%"
    return str(cell.value)


def _split(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _numbers_found(text: str, delimiter: str) -> int:
    if delimiter not in text:
        return 0
    rows = islice(_split(text[: csv.field_size_limit()], delimiter), HEAD_ROWS)
    return sum(is_number(cell) for row in rows for cell in row)
