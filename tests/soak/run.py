"""Running a plant's belt through random faults."""

import json
import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from spectragate.station.journal import EVENTS, GATE, MEASUREMENTS, JournalReader
from tests.rig.belt import GOOD, OFF_SHADE, PALETTE, Belt
from tests.rig.plant import GATE_DELAY_US, OPEN_ACL
from tests.rig.support import wait_for
from tests.soak.evidence import Evidence

_PITCH_US = 4000
_BURST = 60

# The firmware's own main.py, behind a probe that writes down when each cycle begins.
_PROBE = """
from pico import modules
from spectragate_firmware.line import Line

def start(self, source, trigger, start=Line.start, log=open({path!r}, "a")):
    if number := start(self, source, trigger):
        log.write("%08x-%d %d\\n" % (self.boot, number, modules._world.now_us))
        log.flush()
    return number

Line.start = start
"""


class Soak:
    """Kills fall in the first half, so that one daemon lives long enough to show a leak."""

    def __init__(self, plant, seed):
        self.plant, self.belt, self.random = plant, Belt(plant.rig), random.Random(seed)
        self.done = Counter()
        self._unknowable = 0
        self._memory_mb, self._open_files = [], []
        flash, self._starts = plant.board.flash, plant.folder.root.with_name("starts")
        (flash / "probe.py").write_text(_PROBE.format(path=str(self._starts)))
        (flash / "main.py").write_text("import probe\n" + (flash / "main.py").read_text())
        plant.board.reboot()

    def run(self, parts, kills, faults, progress=lambda parts: None):
        """`faults` names methods of this class, each of which is called once."""
        plan = [(self.random.uniform(0, parts / 2), "kill") for _ in range(kills)]
        plan += [(self.random.uniform(0, parts), fault) for fault in faults]
        self.plant.start()
        self.plant.wait_until("ready")
        for due, fault in [*sorted(plan), (parts, None)]:
            while len(self.belt.parts) < due or not self._memory_mb:
                self._burst()
                self._look_at_daemon()
                progress(len(self.belt.parts))
            if fault is not None:
                getattr(self, fault)()
                self.done[fault] += 1
        return self._gather()

    def kill(self):
        """At any instant of a burst. One time in five, stop it cleanly and kill it as it starts."""
        self._burst()
        time.sleep(self.random.uniform(0, _BURST * _PITCH_US / 1e6))
        if self.random.random() < 0.2:
            self.plant.daemon.terminate()
            self.plant.daemon.wait()
            self.plant.start()
            time.sleep(self.random.uniform(0, 2))
        self.plant.kill()
        self.plant.start()
        self._trickle_until(lambda: self.plant.status["state"] == "ready")
        self._memory_mb, self._open_files = [], []

    def camera_unplugged(self):
        self._suffer("camera_lost", self.plant.camera.unplug, self.plant.camera.replug)

    def camera_hung(self):
        self._suffer("camera_lost", self.plant.camera.hang, self.plant.camera.resume)

    def camera_crashed(self):
        self._suffer("camera_lost", lambda: os.kill(self.plant.camera.host_pid, signal.SIGKILL))

    def frames_spoilt(self):
        for fault in ("dropped", "incomplete", "short"):
            self.plant.camera.fail_next(*[None] * self.random.randrange(30), fault)
        self._burst()

    def stray_trigger(self):
        self._burst()
        self.plant.camera.pulse(self.plant.board.now_us(), 400, [0.2] * 16)

    def controller_rebooted(self):
        self._cut_power(self.plant.board.reboot)

    def controller_unplugged(self):
        self._cut_power(self.plant.board.unplug, self.plant.board.plug)

    def link_noisy(self):
        self.plant.board.set_noise(0.002, self.random.randrange(1000))
        self._burst(3)
        self.plant.board.set_noise(0)

    def broker_down(self):
        self.plant.broker.stop()
        self._burst(5)
        self.plant.broker.start()
        self._trickle_until(lambda: "as spectragate:line1" in self.plant.broker.log)

    def broker_frozen(self):
        self.plant.broker.freeze()
        self._burst(5)
        self.plant.broker.thaw()

    def topics_denied(self):
        self.plant.broker.set_acl("pattern read #\n")
        self._burst(3)
        self.plant.broker.set_acl(OPEN_ACL)

    def disk_full(self):
        self.plant.fill_disk(True)
        self._burst(2)
        self.plant.fill_disk(False)
        self._trickle_until(lambda: self.plant.board.outputs_now()["ready"])

    def clock_jumped(self):
        self.plant.set_clock(self.random.choice([-1, 1]) * self.random.randrange(10, 10**8))
        self._burst(5)
        self.plant.set_clock(0)

    def parts_too_fast(self):
        self.belt.feed(self._colours(_BURST), self.random.randrange(1500, 3000))

    def _burst(self, count=1):
        for _ in range(count):
            self.belt.feed(self._colours(_BURST), _PITCH_US)

    def _colours(self, count):
        others = [self.random.randrange(len(PALETTE)) for _ in range(count)]
        return [self.random.choice([GOOD, GOOD, OFF_SHADE, other]) for other in others]

    def _trickle_until(self, condition):
        """The belt slows while the station is down, so that most parts are measured."""
        self.plant.wait(lambda: condition() or self.belt.feed(self._colours(1), 50_000))

    def _suffer(self, alarm, harm, mend=lambda: None, wait=None):
        def cleared():
            return sum(alarm in event["message"] for event in self.plant.events("alarm_cleared"))

        wait = wait or self._trickle_until
        self._settle()
        raised_before, cleared_before = len(self.plant.events(alarm)), cleared()
        self._burst()
        self.belt.finish()
        harm()
        wait(lambda: len(self.plant.events(alarm)) > raised_before)
        mend()
        wait(lambda: cleared() > cleared_before and self.plant.status["state"] == "ready")

    def _cut_power(self, harm, mend=lambda: None):
        """What the controller had not yet reported is gone with it: at most the last burst."""
        self._suffer("controller_lost", harm, mend, self.plant.wait)
        self._unknowable += min(max(self._unaccounted(), 0), _BURST)

    def _settle(self):
        """Wait until the subscriber has heard of every part. If it never does, the checks tell."""

        def settled():
            status, heard = self.plant.status, self.plant.heard
            with JournalReader(self.plant.folder.journal) as journal:
                told = heard["event"] and heard["event"][-1]["number"] == journal.last(EVENTS)
            return status["state"] == "ready" and told and self._unaccounted() <= 0

        with suppress(AssertionError):
            wait_for(settled)

    def _unaccounted(self):
        with JournalReader(self.plant.folder.journal) as journal:
            missed = sum(e.count for e in journal.read(EVENTS) if e.code == "parts_missed")
            return len(self.belt.parts) - self._unknowable - journal.last() - missed

    def _look_at_daemon(self):
        process = Path("/proc", str(self.plant.daemon.pid))
        status = dict(line.split(":") for line in (process / "status").read_text().splitlines())
        self._memory_mb.append(int(status["RssAnon"].split()[0]) / 1000)
        self._open_files.append(len(list((process / "fd").iterdir())))

    def _gather(self):
        plant = self.plant
        # However slow the machine, a good part on its own gets through in the end.
        plant.wait(lambda: self._gate_edges() or self.belt.feed([GOOD], GATE_DELAY_US))
        self.belt.finish(2 * GATE_DELAY_US)
        self._settle()
        with JournalReader(plant.folder.journal) as journal:
            with suppress(AssertionError):
                wait_for(lambda: self._all_told(journal))
            measurements, fates = (
                [json.loads(text) for _, text in journal.payloads(stream, 0, journal.last(stream))]
                for stream in (MEASUREMENTS, GATE)
            )
        edges, starts = self._gate_edges(), map(str.split, self._starts.read_text().splitlines())
        return Evidence(
            self.belt.parts,
            {cycle: int(time_us) for cycle, time_us in starts},
            list(zip(edges[::2], edges[1::2], strict=True)),
            *(measurements, fates, plant.heard["measurement"], plant.missed, self._unknowable),
            *(self._memory_mb, self._open_files),
        )

    def _all_told(self, journal):
        fates = {fate["seq"] for fate in self.plant.heard["gate"][:]} - {None}
        heard = {message["seq"] for message in self.plant.heard["measurement"][:]}
        return len(fates) == len(heard) == journal.last()

    def _gate_edges(self):
        return [change.time_us for change in self.plant.rig.changes[:] if change.output == "gate"]


FAULTS = [name for name in vars(Soak) if name not in ("run", "kill") and name[0] != "_"]
