"""The measuring loop."""

import time
from contextlib import suppress

from spectragate.devices.controller.driver import Controller
from spectragate.devices.head import Device, Lost, News
from spectragate.errors import DeviceError, SpectragateError
from spectragate.station.inspector import Inspector
from spectragate.station.records import Alarm, Health, State, now
from spectragate.station.requests import Requests
from spectragate.station.service import Service
from spectragate.station.station import NotReadyError, Station, blaming
from spectragate.station.updates.desk import Desk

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
        self._updates = Desk(station, self.requests)
        self._inspector: Inspector | None = None  # set while the controller takes parts
        self._raised: set[str] = set()
        self._signalled: tuple[Controller, bool] | None = None
        self._retry_at_s, self._retry_s = 0.0, _RETRY_S[0]
        self._started_s = self._chores_at_s = time.monotonic()

    def run(self) -> None:
        try:
            while not self._station.stopping:
                self._get_ready()
                self._signal_alarms()
                self._take(self._head.poll(_IDLE_S))
                self._perform_requests()
                self._updates.tend()
                self._do_chores()
            self._stand_down()
        finally:
            self._head.close()
            self._updates.close()
            self._reporter.tell_misses()
            self.requests.refuse_all()
            self._reporter.update(state="stopped")

    def stop(self) -> None:
        """Finish the parts under way, and end `run`. Safe in a signal handler."""
        self._station.stopping = True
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
        self._station.intake.take(news, self._inspector)
        for item in news:
            if isinstance(item, Lost):
                self._obstruct("fault", [NotReadyError(f"{item.device}_lost", str(item.error))])

    def _perform_requests(self) -> None:
        for request in self.requests.take():
            if self._updates.takes(request):
                continue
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

    def _signal_alarms(self) -> None:
        """Keep the controller's `alarm` output on while the status holds any alarm."""
        with suppress(DeviceError):
            wanted = controller, on = self._head.controller, bool(self._reporter.status.alarms)
            if wanted != self._signalled:
                controller.set_alarm(on)
                self._signalled = wanted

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
        inspector, selection = self._inspector, self._station.selection
        alarms = [Alarm(obstacle.code, str(obstacle)) for obstacle in obstacles]
        alarms += inspector.alarms if inspector else ()
        for code in self._raised - {alarm.code for alarm in alarms}:
            self._reporter.alarm(code, None)
        for alarm in alarms:
            self._reporter.alarm(alarm.code, alarm.message, alarm.level)
        self._raised = {alarm.code for alarm in alarms}
        standard = inspector and inspector.judge.standard
        self._station.intake.view.beat()
        self._reporter.update(
            state=state,
            job=selection.job,
            standard=standard and standard.name,
            lot=selection.lot,
            model=selection.model,
            calibration=inspector and inspector.calibration.record.id,
        )

    def _health(self) -> Health:
        inspector, config = self._inspector, self._station.config
        return Health(
            station=config.name,
            time=now(),
            uptime_s=time.monotonic() - self._started_s,
            verdicts=self._reporter.verdicts,
            missed=self._reporter.missed,
            gate_passed=self._reporter.gate_passed,
            gate_rejected=self._reporter.gate_rejected,
            pass_yield=self._reporter.pass_yield(config.controller.gate.mode != "monitor"),
            backlog=self._station.journal.backlog(),
            calibration_age_s=None if inspector is None else inspector.calibration.age_s,
        )
