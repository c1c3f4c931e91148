"""The one mapping between a station and a PLC. Modbus and OPC UA each serve one of these."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from spectragate.contract.alarms import AlarmCode
from spectragate.contract.commands import Pause
from spectragate.contract.messages import Status
from spectragate.contract.plc import PlcSettings
from spectragate.contract.roles import Actor, Source
from spectragate.errors import SpectragateError
from spectragate.plc.codes import STATES, VERDICTS
from spectragate.plc.commands import CommandHandshake
from spectragate.plc.jobs import number_of
from spectragate.plc.results import PartResult, ResultQueue, short_id
from spectragate.plc.signals import CONSTANTS, INPUTS, MOST_ALARMS, OUTPUTS, Values
from spectragate.station.api import OutputAlarms, StationApi

_BEAT_S = 0.25
_ACKNOWLEDGEMENT = "Control/AckSeq", "Control/AckJournalId"
_AT_REST = {signal.name: 0.0 if signal.kind == "Float" else signal.blank for signal in INPUTS}


class ProcessImage:
    """All that one PLC reads and writes. It belongs to the servers' event loop.

    `show` gets the values that have changed. It must not suspend, and then no request can fall
    between two values of one result.
    """

    def __init__(
        self,
        source: Source,
        settings: PlcSettings,
        api: StationApi,
        show: Callable[[Values], Awaitable[None]],
    ) -> None:
        self._source, self._settings, self._api, self._show = source, settings, api, show
        self.results = ResultQueue(source, settings, api)
        self._commands = CommandHandshake(source, api, self.results, self.refresh)
        self.control: Values = dict(_AT_REST)
        self._values = {signal.name: signal.blank for signal in OUTPUTS} | CONSTANTS
        self._shown: Values = {}
        self._part: PartResult | None = None  # whose values those are
        self._heard_s = time.monotonic()  # when the PLC's heartbeat last changed
        self._alarms = OutputAlarms(api)
        self._loop, self._changed, self._rung = asyncio.get_running_loop(), asyncio.Event(), False
        api.watch(self._ring)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for work in self._follow, self._beat, self._watch, self._commands.run:
                    tasks.create_task(work())
        finally:
            self._alarm("silent", None)  # no heartbeat could clear it now, and it bars a resume

    async def write(self, actor: Actor, values: Values) -> None:
        """Take what an operator has written in one request. A read that follows sees its effect."""
        if values.get("Control/Heartbeat") not in (None, self.control["Control/Heartbeat"]):
            self._heard_s = time.monotonic()
            self._alarm("silent", None)  # now, since a resume may come in this very request
        self.control |= values
        if values.keys() & _ACKNOWLEDGEMENT:
            self.results.acknowledge(*(self.control[name] for name in _ACKNOWLEDGEMENT))
        if "Control/CommandId" in values:
            self._commands.write(self.control, actor)
        await self.refresh()

    async def refresh(self) -> None:
        values, results, status = self._values, self.results, self._api.status()
        if (stalled := self._api.stalled) or status.state != "ready":
            results.expire()
        results.update()
        if results.shown is not self._part:
            self._part = results.shown
            values |= {f"LastPart/{name}": value for name, value in self._part.values().items()}
        values |= self._of_station(status) | self._counts() | self._commands.values()
        ids_waiting, ids_dropped = self._api.part_ids()
        values |= {
            "PartIds/Waiting": ids_waiting,
            "PartIds/Dropped": ids_dropped % 2**32,
            "State": STATES["fault" if stalled else status.state],
            "Results/Waiting": results.waiting,
            "Results/Lost": results.lost,
            "Results/Overrun": results.overrun,
        }
        # Comparing lists takes NaN as equal to itself.
        changes = {name: v for name, v in values.items() if [v] != [self._shown.get(name)]}
        self._shown |= changes
        await self._show(changes)
        overrun = "the PLC has fallen behind the results, or some were lost before it read them"
        self._alarm("overrun", overrun if results.overrun else None)

    def _ring(self) -> None:
        """Wake the event loop.

        The station calls this on its own threads, after each commit and each change of status.
        """
        if self._api.status().state != "ready":
            self.results.expire()
        if not self._rung:
            self._rung = True
            with suppress(RuntimeError):  # the servers have stopped
                self._loop.call_soon_threadsafe(self._changed.set)

    async def _follow(self) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            self._rung = False
            await self.refresh()

    async def _beat(self) -> None:
        while True:
            if not self._api.stalled:
                self._values["Heartbeat"] = (self._values["Heartbeat"] + 1) % 0x10000
            self._changed.set()
            await asyncio.sleep(_BEAT_S)

    async def _watch(self) -> None:
        """Keep the station paused for as long as the PLC is silent. Only a command resumes it."""
        watchdog = Actor("watchdog", "operator", self._source)
        while limit_s := self._settings.watchdog_s:
            await asyncio.sleep(_BEAT_S / 2)
            silent = time.monotonic() - self._heard_s > limit_s
            message = f"the PLC's heartbeat has not changed for {limit_s:g} s, so the line pauses"
            self._alarm("silent", message if silent else None)
            if silent and not self._api.status().paused:
                with suppress(SpectragateError):  # that is on record, and it is tried again
                    await asyncio.wrap_future(self._api.submit(watchdog, Pause()))

    def _alarm(self, kind: str, message: str | None) -> None:
        self._alarms(AlarmCode(f"{self._source}_{kind}"), message)

    def _of_station(self, status: Status) -> Values:
        alarms = sorted((a.level != "error", AlarmCode(a.code).number) for a in status.alarms)
        return {
            "JobNumber": number_of(self._api.folder, status.job, status.job_revision),
            "Job": status.job or "",
            "Lot": status.lot or "",
            "AlarmCount": len(alarms),
            "Alarms": [*(number for _, number in alarms), *[0] * MOST_ALARMS][:MOST_ALARMS],
            "JournalId": short_id(self._api.journal.id),
            "Simulated": status.simulated,
        }

    def _counts(self) -> Values:
        if (health := self._api.health_if_known()) is None:
            return {}
        counts = {verdict.title(): health.verdicts.get(verdict, 0) for verdict in VERDICTS} | {
            "Missed": health.missed,
            "GatePassed": health.gate_passed,
            "GateRejected": health.gate_rejected,
        }
        return {f"Counts/{name}": count % 2**32 for name, count in counts.items()}
