"""A part's way through the board: trigger, cycle, gate, and what is reported of each."""

from os import urandom

from spectragate_firmware.gate import MOST_IN_FLIGHT, Monitor
from spectragate_firmware.sequencer import Cycle, Sequencer
from spectragate_firmware.triggers import Triggers
from spectragate_link.messages import SOURCES

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from spectragate_firmware.gate import Tracker
    from spectragate_firmware.hardware import Hardware, Stamp
    from spectragate_firmware.link import Link
    from spectragate_firmware.sequencer import Sequence


class Line:
    def __init__(self, hardware: "Hardware", link: "Link") -> None:
        self._hardware = hardware
        self._link = link
        self._cycles = 0
        self._parts = 0  # since the boot, measured or missed
        self._missed = 0
        self._fates: list[list[int]] = []
        self.boot = int.from_bytes(urandom(4), "little") >> 2
        self.attended = False  # by a host that has configured the board
        self.sequence: Sequence | None = None
        self.triggers = Triggers(hardware.inputs, 0, 1)
        self.tracker: Tracker = Monitor(hardware, False, 0, 0)
        self.sequencer = Sequencer(hardware, self._drive_gate, self._report_lit)

    def is_busy(self) -> bool:
        return bool(self.sequencer.cycle) or self.tracker.is_full() or self._link.is_backed_up()

    def update(self) -> None:
        # Triggers come first: one that arrived during the last exposure found the board busy.
        self._take_triggers()
        self._finish_cycle()
        self.tracker.drive()
        self._retire(everything=False)
        self._report()
        self._hardware.outputs["ready"].set(self.triggers.armed and not self.is_busy())

    def rest_us(self) -> int:
        return min(self.sequencer.rest_us(), self.triggers.rest_us(), self.tracker.rest_us())

    def start(self, source: int, trigger: "Stamp") -> int:
        """Begin a cycle and return its number, or 0 if none can begin."""
        if self.sequence is None or self.is_busy():
            return 0
        self._cycles += 1
        self.sequencer.cycle = Cycle(self._cycles, source, self.sequence, trigger)
        if self.triggers.armed:  # otherwise the host is reading a plate or a chart
            self._parts += 1
            self.tracker.track(self._cycles, 1, trigger, trigger)
        self._link.channel.send("started", [self._cycles])
        return self._cycles

    def stand_down(self) -> None:
        """Stop everything, and reject every part in flight."""
        self._hardware.make_safe()
        self.triggers.armed = False
        self.sequence = None
        self.sequencer.cut_short()
        self._finish_cycle()
        self._retire(everything=True)
        self.tracker = Monitor(self._hardware, False, 0, 0)
        self._report()
        self.attended = False

    def count_parts(self) -> int:
        """All parts so far, for a new host to hold against its records. Misses count from here."""
        self._missed = 0
        return self._parts

    def keep_undelivered(self) -> None:
        """Keep for the next host the fates that this one may never have heard."""
        for kind, values in self._link.channel.unacknowledged:
            if kind == "gated":
                self._fates.append(values)
        self._fates = sorted(self._fates)[-2 * MOST_IN_FLIGHT :]

    def _take_triggers(self) -> None:
        if triggers := self.triggers.take():
            count, first, last = triggers
            if self.triggers.armed and self.start(self.triggers.source, first):
                count -= 1
            if count:
                self._parts += count
                self._missed += count
                self.tracker.track(0, count, first, last)
                if (cycle := self.sequencer.cycle) and SOURCES[cycle.source] == "sensor":
                    cycle.crowded = True

    def _finish_cycle(self) -> None:
        cycle, hardware = self.sequencer.cycle, self._hardware
        if cycle and cycle.is_over():
            self.sequencer.cycle = None
            head = [self.boot, cycle.number, cycle.source, cycle.sequence.number]
            when = [hardware.clock.total(cycle.trigger[0]), hardware.belt.total(cycle.trigger[1])]
            how = [int(not cycle.cut_short), int(cycle.crowded)]
            self._link.channel.send("cycle", head + how + when + cycle.steps)

    def _retire(self, everything: bool) -> None:
        for number, passed in self.tracker.retire(everything):
            self._fates.append([self.boot, number, int(passed)])

    def _report(self) -> None:
        if not self.attended or self._link.is_backed_up():
            return
        while self._fates:
            self._link.channel.send("gated", self._fates.pop(0))
        if self._missed:
            self._link.channel.send("missed", [self._missed])
            self._missed = 0

    def _drive_gate(self) -> None:
        self.tracker.drive()

    def _report_lit(self, number: int, step: int) -> None:
        self._link.channel.send("lit", [number, step])
