"""The measuring loop."""

import time
from contextlib import suppress

from spectragate.devices.controller.events import Missed
from spectragate.devices.head import Device, Lost, News, Shot
from spectragate.errors import DeviceError, SpectragateError
from spectragate.station.inspector import Inspector
from spectragate.station.journal import JournalError
from spectragate.station.records import Health, State, now
from spectragate.station.requests import Requests
from spectragate.station.service import Service
from spectragate.station.station import NotReadyError, Station, blaming

_IDLE_S = 0.25
_CHORES_S = 1.0
_RETRY_S = (0.25, 8.0)  # after the first failure, and doubling up to


class Line:
    """Runs a station until `stop`: operations between parts, and each part to the journal."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._head = station.head
        self._reporter = station.reporter
        self.requests = Requests(station.head.wake)
        self._inspector: Inspector | None = None  # set while the controller takes parts
        self._obstacles: set[str] = set()
        self._retry_at_s, self._retry_s = 0.0, _RETRY_S[0]
        self._started_s = self._chores_at_s = time.monotonic()
        self._stopping = False

    def run(self) -> None:
        try:
            while not self._stopping:
                self._get_ready()
                self._take(self._head.poll(_IDLE_S))
                self._perform_requests()
                self._do_chores()
            self._stand_down()
        finally:
            self._head.close()
            self._reporter.tell_misses()
            self.requests.refuse_all()
            self._reporter.update(state="stopped")

    def stop(self) -> None:
        """Finish the parts under way, and end `run`. Safe in a signal handler."""
        self._stopping = True
        self._head.wake()

    def service(self) -> Service:
        return Service(
            name=self._station.config.name,
            folder=self._station.folder.root,
            journal=self._station.journal,
            status=lambda: self._reporter.status,
            health=self._health,
            watch=self._reporter.watch,
            submit=self.requests.submit_remote,
            alarm=self._reporter.alarm,
        )

    def _take(self, news: list[News]) -> None:
        if shots := [item for item in news if isinstance(item, Shot)]:
            self._measure(shots)
        for item in news:
            if isinstance(item, Missed):
                self._reporter.miss(item.count)
            elif isinstance(item, Lost):
                self._obstruct("fault", [NotReadyError(f"{item.device}_lost", str(item.error))])

    def _measure(self, shots: list[Shot]) -> None:
        """Measure, commit, and only then give the verdicts."""
        assert self._inspector is not None
        entries = []
        for shot in shots:
            with shot:
                part = self._station.hardware.part_id(shot.cycle)
                entries.append(self._inspector.inspect(shot, part))
        try:
            measurements = self._station.journal.append(entries)
        except JournalError as error:
            self._reporter.alarm("journal_failed", str(error))
            self._reporter.miss(len(shots))
            return
        with suppress(DeviceError):  # a controller that is gone passes nothing
            for shot, measurement in zip(shots, measurements, strict=True):
                self._head.controller.give_verdict(shot.cycle, measurement.verdict == "pass")
        self._reporter.committed(measurements)
        self._reporter.alarm("journal_failed", None)

    def _perform_requests(self) -> None:
        for request in self.requests.take():
            if request.operation.fires:
                self._stand_down()
                self._reporter.update(state="busy")
            answer = request.perform(self._station)
            self._retry_at_s = 0
            self._get_ready()  # so that whoever hears the answer finds the station changed
            answer()

    def _do_chores(self) -> None:
        if time.monotonic() >= self._chores_at_s:
            self._chores_at_s = time.monotonic() + _CHORES_S
            self._reporter.tell_misses()

    def _get_ready(self) -> None:
        """Take parts if nothing stands in the way; else say what does, and try again later."""
        if time.monotonic() < self._retry_at_s:
            return
        if absent := [*self._connect("controller"), *self._connect("camera")]:
            self._obstruct("fault", absent)
            return
        try:
            inspector = self._station.inspector()
            if self._station.selection.paused:
                self._stand_down()
            else:
                self._take_up(inspector)
        except NotReadyError as obstacle:
            self._obstruct("waiting", [obstacle])
        else:
            self._retry_s = _RETRY_S[0]
            self._show("paused" if self._inspector is None else "ready", [])

    def _connect(self, device: Device) -> list[NotReadyError]:
        if not self._head.connected(device):
            try:
                self._head.connect(device)
            except SpectragateError as error:
                return [NotReadyError(f"{device}_lost", str(error))]
            self._station.reconsider()
        return []

    def _take_up(self, inspector: Inspector) -> None:
        """Go on with this inspector. Under the same calibration no part is missed."""
        if self._inspector is None or self._inspector.calibration is not inspector.calibration:
            self._stand_down()
            record = inspector.calibration.record
            with blaming("self_test_failed"):
                self._head.load(record.lights, record.exposures_us)
                # One cycle proves the trigger wire, sets the clocks and warms the kernels.
                with self._head.shoot() as shot:
                    inspector.inspect(shot, None)
                self._head.controller.arm()
        self._inspector = inspector

    def _stand_down(self) -> None:
        if self._inspector is not None:
            news = self._head.stand_down()
            self._take([item for item in news if not isinstance(item, Lost)])
            self._inspector = None
            self._take([item for item in news if isinstance(item, Lost)])

    def _obstruct(self, state: State, obstacles: list[NotReadyError]) -> None:
        self._stand_down()
        self._retry_at_s = time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, _RETRY_S[1])
        self._show(state, obstacles)

    def _show(self, state: State, obstacles: list[NotReadyError]) -> None:
        messages = {obstacle.code: str(obstacle) for obstacle in obstacles}
        for code in self._obstacles | messages.keys():
            self._reporter.alarm(code, messages.get(code))
        self._obstacles = set(messages)
        selection = self._station.selection
        self._reporter.update(
            state=state,
            job=selection.job,
            lot=selection.lot,
            model=selection.model,
            calibration=self._inspector and self._inspector.calibration.record.id,
        )

    def _health(self) -> Health:
        inspector = self._inspector
        return Health(
            station=self._station.config.name,
            time=now(),
            uptime_s=time.monotonic() - self._started_s,
            verdicts=self._reporter.verdicts,
            missed=self._reporter.missed,
            backlog=self._station.journal.backlog(),
            calibration_age_s=None if inspector is None else inspector.calibration.age_s,
        )
