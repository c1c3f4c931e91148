"""All that an output, the console or the command line may see and ask of a running station."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from spectragate.contract.alarms import AlarmCode, Level
from spectragate.contract.checks import TileRecord
from spectragate.contract.commands import Command, Progress, no_progress
from spectragate.contract.messages import FullStatus, Health, Status, now
from spectragate.contract.roles import Actor
from spectragate.errors import SpectragateError
from spectragate.station.counts import PartCounts, Series
from spectragate.station.dispatcher import Dispatcher, Request
from spectragate.station.journal import JournalError
from spectragate.station.operations.registry import Context
from spectragate.station.store.verification import latest_tiles

R = TypeVar("R")


class StationApi:
    """A station as its clients have it. Every member may be used from any thread."""

    def __init__(self, context: Context, dispatcher: Dispatcher) -> None:
        self.name, self.folder = context.config.name, context.folder
        self.white = context.config.white
        self.journal, self.view = context.journal, context.line.view
        self._reporter, self._selector = context.reporter, context.selector
        self._dispatcher, self._part_ids = dispatcher, context.line.part_ids
        self.gated = context.config.gated
        self._started_s = time.monotonic()

    def status(self) -> Status:
        return self._reporter.status

    def health(self) -> Health:
        """The counts since the start. Raises `JournalError` while the journal cannot be read."""
        counts, job = self._reporter.counts(), self._selector.current
        return Health(
            station=self.name,
            time=now(),
            uptime_s=time.monotonic() - self._started_s,
            verdicts=dict(counts.verdicts),
            missed=counts.missed,
            gate_passed=counts.gate_passed,
            gate_rejected=counts.gate_rejected,
            pass_yield=counts.pass_yield(self.gated),
            backlog=self.journal.backlog(),
            calibration_age_s=None if job is None else job.calibration.age_s,
        )

    def health_if_known(self) -> Health | None:
        """The health, or None while the journal cannot be read.

        The alarms must still be seen then.
        """
        with suppress(JournalError):
            return self.health()
        return None

    def series(self) -> tuple[Series, PartCounts]:
        """What parts are judged by now, and in which lot, with the counts since that changed."""
        return self._reporter.series()

    def part_ids(self) -> tuple[int, int]:
        """How many ids wait for their parts, and how many have been dropped since the start."""
        return self._part_ids.waiting, self._part_ids.dropped

    def full_status(self) -> FullStatus:
        status = replace(self.status(), job_file_differs=self._selector.file_differs())
        return FullStatus(**asdict(status), running=True, health=self.health_if_known())

    def verification(self) -> tuple[TileRecord, ...]:
        """The latest record of each tile that `verify` has read, oldest first."""
        return latest_tiles(self.folder)

    @property
    def stalled(self) -> bool:
        """Whether the station calls itself ready while its loop stands still."""
        return self.status().state == "ready" and self.view.stalled

    def watch(self, watcher: Callable[[], None]) -> None:
        """Have a function called after each commit and each change of status. It must not block."""
        self._reporter.watch(watcher)

    def alarm(self, code: AlarmCode, message: str | None, level: Level = "error") -> None:
        """Raise an alarm, or clear it with no message."""
        self._reporter.alarm(code, message, level)

    def parse(self, actor: Actor, name: str, arguments: dict[str, Any]) -> Command[Any]:
        """Make a command of a name and arguments from JSON. A refusal is recorded and raised."""
        return self._dispatcher.parse(actor, name, arguments)

    def submit(
        self,
        actor: Actor,
        command: Command[R],
        progress: Progress = no_progress,
        stop: threading.Event | None = None,
        asked_s: float | None = None,
    ) -> Future[R]:
        """Queue a command. The future gives its result, or a `SpectragateError`.

        Setting `stop` cancels the command, if it has not finished. A client that has held it back
        says when it arrived, by `time.monotonic()`, since a part may have gone by meanwhile.
        """
        stop, asked_s = stop or threading.Event(), asked_s or time.monotonic()
        request = Request(command, actor, progress, stop=stop, asked_s=asked_s)
        return self._dispatcher.submit(request)

    def repeat(self, actor: Actor, command: Command[R], earlier: Future[R]) -> Future[R]:
        """Answer a command that was given before: with its result, if that still holds."""
        request = Request(command, actor, earlier=earlier)
        earlier.add_done_callback(lambda _: self._dispatcher.submit(request))
        return request.future

    def refuse(self, actor: Actor, name: str, error: SpectragateError) -> None:
        """Put on record a request that a client has refused itself, as one that it cannot read."""
        self._dispatcher.refuse(actor, name, error)

    def provide(self, kind: type[Command[R]], handler: Callable[[Any], R]) -> None:
        """Carry out one kind of command for the station. The measuring loop calls `handler`."""
        self._dispatcher.provide(kind, handler)


class OutputAlarms:
    """The alarms that one output has raised. It passes only their changes on to the station.

    So an output may state its alarms at every turn, and never clears what another has raised.
    """

    def __init__(self, api: StationApi) -> None:
        self._api = api
        self._messages: dict[AlarmCode, str | None] = {}

    def __call__(self, code: AlarmCode, message: str | None, level: Level = "error") -> None:
        if self._messages.get(code) != message:
            self._messages[code] = message
            self._api.alarm(code, message, level)
