"""The handshake by which a PLC gives a command, which runs once however often it is written."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from spectragate.contract import commands
from spectragate.contract.roles import Actor, Source
from spectragate.errors import InputError, SpectragateError
from spectragate.plc.codes import CommandCode, CommandFailure
from spectragate.plc.jobs import job_numbered
from spectragate.plc.results import ResultQueue
from spectragate.plc.signals import Values
from spectragate.plc.stored import PlcRecord, StoredRecord
from spectragate.station.api import StationApi

_HIGHEST_ID = 32767  # which a PLC's signed 16-bit integer holds. The next is 1
RESULT_PATIENCE_S = 10.0  # after a trigger. Even a lost frame gives a result well within this
_LEAST_READING = 1e-12
_OF_PART = "part", "height_mm", "temperature_c"
# The station's command for each code, and which arguments it takes.
_COMMANDS: dict[int, tuple[type[commands.Command[Any]], tuple[str, ...]]] = {
    CommandCode.SELECT_JOB: (commands.SelectJob, ("job", "lot", "reopen")),
    CommandCode.START_LOT: (commands.StartLot, ("lot", "reopen")),
    CommandCode.END_LOT: (commands.EndLot, ()),
    CommandCode.PAUSE: (commands.Pause, ()),
    CommandCode.RESUME: (commands.Resume, ()),
    CommandCode.TRIGGER: (commands.Trigger, _OF_PART),
    CommandCode.STANDARDIZE: (commands.Standardize, ()),
    CommandCode.NEXT_PART: (commands.NamePart, _OF_PART),
}
_INTERRUPTED = "the station stopped during this command, so it may or may not have run"
_PERHAPS_OLD = (
    "the station's memory of commands is damaged or from a backup, so this one may have run "
    "before; it was not run now. If it is still wanted, give it again with the next id"
)


class _Request(msgspec.Struct, frozen=True):
    """The control block as it stood when the id was written."""

    id: int
    code: int
    arguments: dict[str, Any]  # a face gives an `InputError` for one that it could not read
    actor: Actor
    written_s: float  # by `time.monotonic()`

    @classmethod
    def of(cls, control: Values, actor: Actor) -> "_Request":
        held = {name.partition("/")[2]: value for name, value in control.items()}
        given = {
            "job": held["JobNumber"],
            "lot": _name(held["Lot"], held["LotNumber"]),
            "reopen": bool(held["Reopen"]),
            "part": _name(held["PartId"], held["PartNumber"]),
            "height_mm": _reading(held["HeightMm"]) if held["HasHeight"] else None,
            "temperature_c": _reading(held["TemperatureC"]) if held["HasTemperature"] else None,
        }
        _, taken = _COMMANDS.get(held["Command"], (None, ()))
        arguments = {key: given[key] for key in taken if given[key] is not None}
        return cls(held["CommandId"], held["Command"], arguments, actor, time.monotonic())

    @property
    def gist(self) -> str:
        """What tells this request from another with the same id.

        A sensor's readings are left out, since they change with every scan.
        """
        return repr([self.code, *(self.arguments.get(key) for key in ("job", "lot", "part"))])


def _reading(value: float) -> float | InputError:
    """A round number whose words were swapped is all but zero, and must not be taken for it."""
    if 0 < abs(value) < _LEAST_READING:
        return InputError(f"{value:g} is no height or temperature; check the word order")
    return round(value, 3)


def _name(text: str | InputError, number: int) -> str | InputError | None:
    text = text.strip(" \0") if isinstance(text, str) else text
    return text or (str(number) if number else None)


class _Outcome(PlcRecord, frozen=True):
    """The latest command that was taken. An id of None is not known."""

    id: int | None = 0
    gist: str = ""
    failure: CommandFailure = CommandFailure.NONE
    message: str = ""


class _FailedError(Exception):
    def __init__(self, failure: CommandFailure, error: object) -> None:
        super().__init__(error)
        self.failure = failure


class CommandHandshake:
    """Runs each of a PLC's commands once.

    Ids count up, and one that is not ahead of the latest runs nothing. Each id is on the disk
    before its command runs, so neither side's restart runs one twice.
    """

    def __init__(
        self,
        source: Source,
        api: StationApi,
        results: ResultQueue,
        refresh: Callable[[], Awaitable[None]],
    ) -> None:
        self._api, self._results, self._refresh = api, results, refresh
        self._own = {
            CommandCode.SKIP_RESULTS.value: results.skip,
            CommandCode.RESET_OVERRUN.value: results.reset_overrun,
        }
        self._stored = StoredRecord(api.folder, f"{source}-command", _Outcome)
        self._latest = self._stored.load(missing=_Outcome(), damaged=_Outcome(id=None))
        if self._stored.is_from_backup(self._latest):
            self._latest = _Outcome(id=None)
        self._written: _Request | None = None
        self._has_had_id = False  # since the start
        self._queue = asyncio.Queue[_Request]()
        self._executing = False
        if not self._latest.id:
            self._remember(self._latest)  # it takes its room now, in case the disk fills

    def write(self, control: Values, actor: Actor) -> None:
        """Take the control block, whose id has just been written."""
        request, before = _Request.of(control, actor), self._written
        self._written = request if request.id else None
        if request.id and not self._has_had_id:
            self._has_had_id = True
            if self._may_have_run(request):
                self._remember(
                    _Outcome(request.id, request.gist, CommandFailure.INTERRUPTED, _PERHAPS_OLD)
                )
                self._api.refuse(actor, _title(request), InputError(_PERHAPS_OLD))
        is_old = request.id not in (0, self._latest.id) and not self._is_new(request)
        if is_old and (before is None or before.id != request.id):
            self._api.refuse(actor, _title(request), InputError(self._id_used(request)))
        self._take_next()

    def values(self) -> Values:
        shown, request, executing = self._latest, self._written, self._executing
        if request and not executing and not self._is_latest(request):
            shown = _Outcome(request.id, "", CommandFailure.ID_USED, self._id_used(request))
        is_over = bool(shown.id) and not executing
        return {
            "Command/NextId": self._next_id,
            "Command/Id": shown.id or 0,
            "Command/Executing": executing,
            "Command/Done": is_over and not shown.failure,
            "Command/Failed": is_over and bool(shown.failure),
            "Command/Error": int(shown.failure) if is_over else 0,
            "Command/Message": shown.message if is_over else "",
        }

    async def run(self) -> None:
        while True:
            request, failure, message = await self._queue.get(), CommandFailure.NONE, ""
            try:
                await self._record(request)
                await self._carry_out(request)
            except _FailedError as error:
                failure, message = error.failure, str(error)
            self._remember(replace(self._latest, failure=failure, message=message))
            self._executing = False
            self._take_next()
            await self._refresh()

    @property
    def _next_id(self) -> int:
        return (self._latest.id or 0) % _HIGHEST_ID + 1

    def _is_new(self, request: _Request) -> bool:
        ahead = (request.id - self._next_id) % _HIGHEST_ID
        return 0 < request.id <= _HIGHEST_ID and (not self._latest.id or ahead < _HIGHEST_ID // 2)

    def _is_latest(self, request: _Request) -> bool:
        """Whether the block repeats the latest command.

        A block with no code is no other command: the PLC has cleared it, or is filling it in.
        """
        return request.id == self._latest.id and (
            not request.code or request.gist == self._latest.gist
        )

    def _may_have_run(self, first: _Request) -> bool:
        """Whether the first id after a start may have run before.

        An id beyond the next one shows that the station's folder has gone back in time.
        """
        if not self._latest.id:
            return self._latest.id is None
        return self._is_new(first) and first.id != self._next_id

    def _remember(self, outcome: _Outcome) -> None:
        self._latest = outcome
        with suppress(OSError):  # after a restart it then reads as interrupted
            self._stored.save(outcome)

    def _id_used(self, request: _Request) -> str:
        return f"{request.id} is not a new id, so nothing was run; the next id is {self._next_id}"

    def _take_next(self) -> None:
        if (request := self._written) and not self._executing and self._is_new(request):
            self._latest = _Outcome(
                request.id, request.gist, CommandFailure.INTERRUPTED, _INTERRUPTED
            )
            self._executing = True
            self._queue.put_nowait(request)

    async def _record(self, request: _Request) -> None:
        try:
            await asyncio.to_thread(self._stored.save, self._latest, sync=True)
        except OSError as error:
            if (
                request.code != CommandCode.PAUSE
            ):  # which is safe to run twice, and must always work
                why = f"its id cannot be stored, so it did not run: {error.strerror}"
                raise self._refusal(request, CommandFailure.NOT_RECORDED, why) from error

    async def _carry_out(self, request: _Request) -> None:
        if action := self._own.get(request.code):
            action()
            return
        command, last_seq = await self._command_of(request), self._api.journal.last()
        try:
            # Its id has waited for the disk. A part that went by meanwhile came after the command.
            running = self._api.submit(request.actor, command, asked_s=request.written_s)
            answer = await asyncio.wrap_future(running)
        except SpectragateError as error:
            raise _FailedError(CommandFailure.REFUSED, error) from error
        if request.code == CommandCode.TRIGGER:
            await self._wait_for_result(request, answer, last_seq)

    async def _wait_for_result(self, request: _Request, cycle: str, after_seq: int) -> None:
        """Wait until a triggered part's result is in the journal.

        The station answers a trigger as its cycle begins, while the last verdict still shows.
        """
        try:
            async with asyncio.timeout(RESULT_PATIENCE_S):
                await self._results.wait_for_cycle(cycle, after_seq)
        except TimeoutError as error:
            why = f"no result came within {RESULT_PATIENCE_S:g} s of the trigger"
            raise self._refusal(request, CommandFailure.NO_RESULT, why) from error

    async def _command_of(self, request: _Request) -> commands.Command[Any]:
        if request.code not in _COMMANDS:
            why = f"no command has the code {request.code}"
            raise self._refusal(request, CommandFailure.UNKNOWN_COMMAND, why)
        (kind, _), arguments = _COMMANDS[request.code], dict(request.arguments)
        for unread in arguments.values():
            if isinstance(unread, InputError):
                raise self._refusal(request, CommandFailure.BAD_ARGUMENT, unread)
        try:
            if "job" in arguments:
                arguments["job"] = await job_numbered(self._api.folder, arguments["job"])
        except (InputError, OSError) as error:
            raise self._refusal(request, CommandFailure.UNKNOWN_JOB, error) from error
        try:
            return self._api.parse(request.actor, kind.command, arguments)
        except SpectragateError as error:
            raise _FailedError(CommandFailure.BAD_ARGUMENT, error) from error

    def _refusal(self, request: _Request, failure: CommandFailure, why: object) -> _FailedError:
        """Put on record what the station itself has not seen."""
        self._api.refuse(request.actor, _title(request), InputError(str(why)))
        return _FailedError(failure, why)


def _title(request: _Request) -> str:
    return (
        _COMMANDS[request.code][0].command if request.code in _COMMANDS else f"code {request.code}"
    )
