"""How a station says what state it is in and what has happened to it."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from spectragate.errors import SpectragateError
from spectragate.station.journal import Journal
from spectragate.station.records import Alarm, Event, Fate, Level, Measurement, Status, Verdict, now

log = logging.getLogger("spectragate")


class Reporter:
    """Keeps the status, the alarms and the counts, and journals events. Any thread may call it."""

    def __init__(self, name: str, simulated: bool, journal: Journal) -> None:
        self._journal = journal
        self._lock = threading.RLock()
        self._watchers: list[Callable[[], None]] = []
        self._verdicts: Counter[Verdict] = Counter()
        self.status = Status(station=name, time=now(), state="starting", simulated=simulated)
        self.missed = self._misses_told = 0
        self.gate_passed = self.gate_rejected = 0

    @property
    def verdicts(self) -> dict[Verdict, int]:
        with self._lock:
            return dict(self._verdicts)

    def watch(self, watcher: Callable[[], None]) -> None:
        self._watchers.append(watcher)

    def update(self, **changes: Any) -> None:
        """Change fields of the status."""
        with self._lock:
            if replace(self.status, **changes) == self.status:
                return
            self.status = replace(self.status, **changes, time=now())
        self._notify()

    def alarm(self, code: str, message: str | None, level: Level = "error") -> None:
        """Raise an alarm, or clear it with None. Only its coming and its going are events."""
        with self._lock:
            others = [alarm for alarm in self.status.alarms if alarm.code != code]
            was_raised = len(others) < len(self.status.alarms)
            raised = [] if message is None else [Alarm(code, message, level)]
            self.update(alarms=tuple(sorted(others + raised, key=lambda alarm: alarm.code)))
            if message is not None and not was_raised:
                self.event(level, code, message)
            elif message is None and was_raised:
                self.event("info", "alarm_cleared", f"{code} has cleared")

    def event(self, level: Level, code: str, message: str, count: int | None = None) -> None:
        log.log(logging.getLevelNamesMapping()[level.upper()], "%s: %s", code, message)
        event = Event(
            station=self.status.station,
            time=now(),
            level=level,
            code=code,
            message=message,
            count=count,
        )
        try:
            self._journal.append_event(event)
        except SpectragateError as error:
            log.error("the event above is not journalled: %s", error)
        self._notify()

    def committed(self, measurements: Sequence[Measurement]) -> None:
        with self._lock:
            self._verdicts.update(measurement.verdict for measurement in measurements)
        self._notify()

    def gated(self, fate: Fate) -> None:
        if fate.seq is not None:  # a part with no measurement has been counted as missed
            self.gate_passed += fate.passed is True
            self.gate_rejected += fate.passed is not True
        self._notify()

    def pass_yield(self, gated: bool) -> float | None:
        """The share of parts that got through the gate or, with none, were judged to pass."""
        good, known = self.gate_passed, self.gate_passed + self.gate_rejected
        if not gated:
            verdicts = Counter(self.verdicts)
            good, known = verdicts["pass"], verdicts.total() - verdicts["measured"]
        return good / (known + self.missed) if known else None

    def miss(self, count: int) -> None:
        """Count parts that went by unmeasured. `tell_misses` journals them."""
        self.missed += count

    def tell_misses(self) -> None:
        """One event for all misses since the last, so that a flood of them stays small."""
        if untold := self.missed - self._misses_told:
            self._misses_told = self.missed
            self.event("warning", "parts_missed", f"{untold} went by unmeasured", count=untold)

    def _notify(self) -> None:
        for watcher in self._watchers:
            watcher()
