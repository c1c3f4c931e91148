"""Following each part along the line: its id, its place on a web, and what the gate did with it."""

import math
import time
from collections import deque
from collections.abc import Iterable

from spectragate.contract.alarms import AlarmCode
from spectragate.contract.config import BeltSettings
from spectragate.contract.messages import (
    UNTOLD,
    GateResult,
    Measurement,
    PartState,
    cycle_id,
    now,
)
from spectragate.devices.controller.events import Cycle, Gated
from spectragate.devices.pairing import PATIENCE_S
from spectragate.errors import InputError, some
from spectragate.station.journal import GATE, MEASUREMENTS, Journal, JournalError
from spectragate.station.reporter import Reporter

_MOST_IDS = 256
_REMEMBERED = 256  # more parts than the firmware holds in flight and unreported together
_PATIENCE_S = 2.0  # for the controller's word on earlier parts
_LATE_S = 2 * PATIENCE_S  # for a measurement, which may first wait for a frame that is lost


class PartIds:
    """A queue of ids, from which each part takes the oldest as it triggers.

    A part with no id is better than one with another's. So the queue is emptied whenever it may
    be out of step with the belt. Times are `time.monotonic()` seconds.
    """

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._waiting: dict[str, tuple[float, PartState]] = {}  # with when each was given
        self._named: dict[str, tuple[str | None, PartState]] = {}  # the latest parts', by cycle
        self._latest: str | None = None  # the latest part's id
        self._closed_s = -math.inf  # the part for an id given before this has gone by
        self.last_triggered: str | None = None  # a cycle
        self.dropped = 0  # since the start

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def give(self, part: str, given_s: float, state: PartState = UNTOLD) -> None:
        """Queue an id with its part's readings. One that is waiting already takes only those.

        The latest part's id is that part coming again, or its label read twice. It waits only
        while it is alone, since it would put every id behind it on the wrong part.
        """
        if part in self._waiting:
            since_s, earlier = self._waiting[part]
            self._waiting[part] = since_s, state.otherwise(earlier)
            return
        if part == self._latest and self._waiting:
            raise InputError(
                f"{part!r} is the latest part's id, so it is taken for a label that was read "
                "twice; if that part does come again, name it after the next one has been measured"
            )
        if self._latest in self._waiting:
            self.empty("the latest part's id had been repeated")
        if given_s < self._closed_s:
            raise InputError(f"a part went by before the id {part!r} could be given to it")
        if len(self._waiting) >= _MOST_IDS:
            raise InputError(f"{_MOST_IDS} ids are waiting for their parts already")
        self._waiting[part] = given_s, state

    def triggered(self, cycle: str, part: str | None, state: PartState = UNTOLD) -> None:
        """Note a cycle that a command has fired. One that brings its id takes no other."""
        self.last_triggered = cycle
        if part in self._waiting:
            state = state.otherwise(self._waiting.pop(part)[1])
        self._name(cycle, part, state)

    def part_started(self, cycle: str, started_s: float) -> None:
        part, state = self.of(cycle)
        if part is None:
            oldest = next(iter(self._waiting), None)
            if oldest is not None and self._waiting[oldest][0] < started_s:
                self._name(cycle, oldest, state.otherwise(self._waiting.pop(oldest)[1]))
            else:
                self._closed_s = max(self._closed_s, started_s)
        self._latest, _ = self.of(cycle)

    def part_missed(self) -> None:
        """Drop every id that waits.

        The controller does not say when the part was missed, so any id may have been that part's.
        """
        self._closed_s, self._latest = time.monotonic(), None
        self.empty("a part was missed")

    def of(self, cycle: str) -> tuple[str | None, PartState]:
        """The id of a cycle's part, and the readings that came with it or with its trigger."""
        return self._named.get(cycle, (None, UNTOLD))

    def is_current(self, part: str) -> bool:
        """Whether this id is waiting, or is the one that the latest part took."""
        return part in self._waiting or part == self._latest

    def empty(self, why: str) -> None:
        if dropped := list(self._waiting):
            self._waiting.clear()
            self.dropped += len(dropped)
            message = f"{why}, so no part will get the id {some(dropped, _MOST_IDS)}"
            self._reporter.event("warning", "part_ids_dropped", message, len(dropped))

    def _name(self, cycle: str, part: str | None, state: PartState) -> None:
        self._named[cycle] = part, state
        if len(self._named) > _MOST_IDS:
            del self._named[next(iter(self._named))]


class Odometer:
    """Counts metres from a lot's first reading, and goes on from `last` after a restart."""

    def __init__(self, belt: BeltSettings, reporter: Reporter, last: Measurement | None) -> None:
        self._belt, self._reporter = belt, reporter
        self._lot = None if last is None else last.lot
        self._position_m = None if last is None else last.position_m
        self._boot: int | None = None
        self._origin_m = 0.0

    def position_m(self, cycle: Cycle, lot: str | None) -> float:
        here_m = self._belt.distance_m(cycle.trigger_us, cycle.trigger_encoder)
        if lot != self._lot or self._position_m is None:
            self._origin_m = here_m
        elif cycle.boot != self._boot:
            self._origin_m = here_m - self._position_m
            self._reporter.event(
                "warning",
                "position_resumed",
                f"the position goes on from {self._position_m:.3f} m; whatever went by during the "
                "restart is not counted",
            )
        self._lot, self._boot = lot, cycle.boot
        self._position_m = round(here_m - self._origin_m, 4)
        return self._position_m


class GateLog:
    """Journals one `GateResult` for each measured part. Those in flight outlast a restart."""

    def __init__(self, journal: Journal, reporter: Reporter) -> None:
        self._journal, self._reporter = journal, reporter
        self._settled: deque[str] = deque(maxlen=2 * _REMEMBERED)
        self._in_flight: dict[str, Measurement] = {}
        self._heard: dict[str, tuple[bool | None, float]] = {}
        self._earlier: list[str] = []
        self._session_s = 0.0

    def recall(self) -> None:
        """Take up the parts from before the start. A session may have begun already."""
        journal = self._journal
        known = journal.read(GATE, first=journal.last(GATE) - 2 * _REMEMBERED)
        self._settled.extend(result.cycle for result in known)
        recent = journal.read(MEASUREMENTS, first=journal.last() - _REMEMBERED + 1)
        self._in_flight = {m.cycle: m for m in recent if m.gated and m.cycle not in self._settled}
        self._heard = {c: word for c, word in self._heard.items() if c not in self._settled}
        self._earlier = list(self._in_flight) if self._session_s else []

    def expect(self, measurements: Iterable[Measurement]) -> None:
        self._in_flight |= {m.cycle: m for m in measurements if m.gated}
        self._session_s = -math.inf  # any word on earlier parts came before these cycles

    def hear(self, gated: Gated) -> None:
        """Take the controller's report on a part.

        A new session may repeat a report whose acknowledgement was lost.
        """
        if (cycle := cycle_id(gated.boot, gated.number)) not in self._settled:
            self._heard[cycle] = gated.passed, time.monotonic()

    def begin_session(self) -> None:
        """Start to wait for the controller's reports on earlier parts.

        It sends them to a new session at once, unless it has restarted.
        """
        self._earlier, self._session_s = list(self._in_flight), time.monotonic()

    def settle(self) -> None:
        """Journal each result that has found its measurement, or has waited long enough."""
        now_s = time.monotonic()
        while self._earlier and self._session_s < now_s - _PATIENCE_S:
            if (cycle := self._earlier.pop(0)) in self._in_flight:
                self._heard.setdefault(cycle, (None, self._session_s))
        try:
            for cycle, (passed, heard_s) in list(self._heard.items()):
                if cycle in self._in_flight or heard_s < now_s - _LATE_S:
                    self._record(cycle, passed, self._in_flight.get(cycle))
        except JournalError as error:  # the results wait for the next time
            self._reporter.alarm(AlarmCode.JOURNAL_FAILED, str(error))

    def _record(self, cycle: str, passed: bool | None, measurement: Measurement | None) -> None:
        result = GateResult(
            station=self._reporter.status.station,
            time=now(),
            cycle=cycle,
            seq=measurement.seq if measurement else None,
            part=measurement.part if measurement else None,
            lot=measurement.lot if measurement else None,
            verdict=measurement.verdict if measurement else None,
            passed=passed,
        )
        self._journal.append_to(GATE, result)
        del self._heard[cycle]
        self._in_flight.pop(cycle, None)
        self._settled.append(cycle)
        self._reporter.gated(measurement, passed)
