"""Writing a journal. Whoever holds the station's lock does; everyone else only reads."""

import sqlite3
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import msgspec

from spectragate.files import StrPath
from spectragate.station.journal import storage
from spectragate.station.journal.reader import JournalReader, Raw
from spectragate.station.journal.storage import (
    EVENTS,
    MEASUREMENTS,
    STREAMS,
    R,
    Stream,
)
from spectragate.station.records import Event, Measurement


class JournalSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[journal]` table of station.toml."""

    keep_days: Annotated[float, msgspec.Meta(gt=0)] = 30
    max_size_mb: Annotated[float, msgspec.Meta(ge=1)] = 10_000
    max_undelivered: Annotated[int, msgspec.Meta(ge=1)] = 2_000_000


class Journal(JournalReader):
    """A journal to append to, made if there is none. Any thread may use it."""

    def __init__(self, path: StrPath, settings: JournalSettings = JournalSettings()) -> None:  # noqa: B008
        self.settings = settings
        self._write_lock = threading.RLock()
        super().__init__(path)

    def close(self) -> None:
        with self._write_lock:
            super().close()
            self._writing.close()

    @property
    def full(self) -> bool:
        """Whether undelivered measurements have reached the cap. Appending still works."""
        return self.backlog() >= self.settings.max_undelivered

    def append(self, entries: Sequence[tuple[Measurement, Raw | None]]) -> list[Measurement]:
        """Number the measurements and commit them to the disk, all or none."""
        with self._transaction(sync=True) as database:
            return [self._insert(database, MEASUREMENTS, *entry) for entry in entries]

    def append_event(self, event: Event) -> Event:
        return self.append_to(EVENTS, event)

    def append_to(self, stream: Stream[R], record: R) -> R:
        with self._transaction(sync=True) as database:
            return self._insert(database, stream, record, None)

    def attach(self, output: str) -> None:
        """Keep every record until this output has delivered it, from the oldest there is."""
        with self._transaction(sync=True) as database:
            for stream in STREAMS:
                start = f"(SELECT ifnull(min(seq) - 1, 0) FROM {stream.name})"
                query = f"INSERT OR IGNORE INTO cursor VALUES (?, ?, {start})"
                database.execute(query, (output, stream.name))

    def detach_others(self, outputs: Collection[str]) -> None:
        """Stop keeping records for outputs that are no longer configured."""
        with self._transaction(sync=True) as database:
            query = f"DELETE FROM cursor WHERE output NOT IN ({','.join('?' * len(outputs))})"
            database.execute(query, tuple(outputs))

    def advance(self, output: str, stream: Stream[Any], seq: int, journal_id: str) -> None:
        """Note that an output has delivered up to `seq`, unless that was of an earlier journal."""
        with self._transaction(sync=False) as database:
            if journal_id == self.id:
                query = "UPDATE cursor SET seq = max(seq, ?) WHERE output = ? AND stream = ?"
                database.execute(query, (seq, output, stream.name))

    def _open(self) -> None:
        with storage.explained(self.path):
            self._writing = storage.connect(self.path, create=True)
            storage.check_version(self._writing, self.path)
            storage.prepare(self._writing)
        super()._open()

    @contextmanager
    def _transaction(self, *, sync: bool) -> Iterator[sqlite3.Connection]:
        """Without `sync` it does not wait for the disk, and a power cut may undo it whole."""
        with self._write_lock, storage.explained(self.path), self._writing as database:
            database.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            database.execute("BEGIN IMMEDIATE")
            yield database

    def _insert(
        self, database: sqlite3.Connection, stream: Stream[R], record: R, raw: Raw | None
    ) -> R:
        (seq,) = database.execute(f"SELECT ifnull(max(seq), 0) + 1 FROM {stream.name}").fetchone()
        record = msgspec.structs.replace(record, journal=self.id, **{stream.counter: seq})
        content = msgspec.json.encode(record), raw.to_bytes() if raw else b""
        keys = getattr(record, "time", ""), getattr(record, "lot", None)
        query = f"INSERT INTO {stream.name} VALUES (?, ?, ?, ?, ?, ?)"
        database.execute(query, (seq, *keys, storage.checksum(*content), *content))
        return record
