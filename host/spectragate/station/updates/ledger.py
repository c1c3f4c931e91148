"""What a station remembers of its updates, apart from the journal."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from spectragate.errors import InputError
from spectragate.files import decode_document, encode_document, write_file
from spectragate.models.file import encode_model, load_model
from spectragate.models.model import Model
from spectragate.station.store.folder import Folder
from spectragate.station.store.selection import load_selection
from spectragate.station.updates.report import Report

VERSION = 1


class Staged(msgspec.Struct, frozen=True):
    model: str
    key: str | None  # that signed it
    report: Report


class Probation(msgspec.Struct, frozen=True):
    report: Report
    journal: str
    after_seq: int
    usual_trouble: float  # the share of troubled parts under the model before
    proven: tuple[str, ...]  # the ledger's `previous`, up to the last that was not on probation


class Ledger(msgspec.Struct, frozen=True):
    versions: dict[str, int] = {}  # each key's highest
    signed: Report | None = None  # what became of the newest signed update
    previous: tuple[str, ...] = ()  # the models to go back to, the latest last
    staged: Staged | None = None
    probation: Probation | None = None

    def answer_to(self, update_id: str) -> Report | None:
        return self.signed if self.signed and self.signed.id == update_id else None

    def noting(self, report: Report) -> "Ledger":
        return replace(self, signed=report) if self.answer_to(report.id) else self


class _Stored(msgspec.Struct, frozen=True):
    ledger: Ledger
    upon_model: tuple[str, Ledger] | None = None  # holds instead, if that model is selected


def load_ledger(folder: Folder) -> Ledger:
    if not (path := folder.updates).exists():
        return Ledger()
    stored = decode_document("updates", VERSION, _Stored, path.read_bytes(), path)
    if stored.upon_model is None:
        return stored.ledger
    model, after = stored.upon_model
    ledger = after if load_selection(folder).model == model else stored.ledger
    save_ledger(folder, ledger)
    return ledger


def save_ledger(folder: Folder, ledger: Ledger) -> None:
    _write(folder, _Stored(ledger))


def swap_model(folder: Folder, model: Model, after: Ledger, select: Callable[[], None]) -> None:
    """Change the model and the ledger as one. Whatever is cut short, the selection decides."""
    store_model(folder, model)
    _write(folder, _Stored(load_ledger(folder), (model.id, after)))
    select()
    save_ledger(folder, after)


def store_model(folder: Folder, model: Model) -> None:
    write_file(folder.model(model.id), encode_model(model))


def staged_model(folder: Folder) -> Model:
    """It only reads, so any thread may call it. A model half swapped in still counts as staged."""
    path, staged = folder.updates, None
    if path.exists():
        staged = decode_document("updates", VERSION, _Stored, path.read_bytes(), path).ledger.staged
    if staged is None:
        raise InputError("no model is staged; leave out --staged")
    return load_model(folder.model(staged.model))


def _write(folder: Folder, stored: _Stored) -> None:
    write_file(folder.updates, encode_document("updates", VERSION, stored))
