"""The whole daemon: at a 12 MP camera's full rate with every client in use, and on small frames.

At the full rate it takes turns with the first release, which runs its own form of this benchmark.
That release has no PLC servers, and nobody watches its console.
"""

import json
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import msgspec
import numpy as np

from spectragate.cli.hosting import hardware_for
from spectragate.cli.reach import perform
from spectragate.contract.commands import Standardize, Teach, TeachBelt
from spectragate.inspection.geometry import Grid
from spectragate.inspection.job import Job
from spectragate.lighting.fitting import fit_lights
from spectragate.messaging.output import MqttOutput
from spectragate.models.file import encode_model
from spectragate.models.training import train
from spectragate.simulator.booth import Booth
from spectragate.simulator.samples import belt_samples, training_samples
from spectragate.simulator.scenes import EMPTY_BELT, WHITE_PLATE, Chart, Part
from spectragate.station.daemon import open_station
from spectragate.station.operations.models import ActivateModel
from spectragate.station.operations.viewing import Capture
from spectragate.station.store.jobs import write_job
from tests.benchmarks.bench_messaging import paho_rate, sync_s
from tests.benchmarks.bench_plc import SPAWN, apart, plc_tables
from tests.benchmarks.harness import Row
from tests.benchmarks.release import both_versions
from tests.rig.bench import commissioned
from tests.rig.mosquitto import Mosquitto, Subscriber
from tests.rig.plc import ModbusSocket, NodeOpcUa, reserved_address
from tests.rig.support import wait_for
from tests.rig.wired import Wired

FRAME_PERIOD_MS = 1000 / 23.5
FULL_SIZE = {"width": 4096, "height": 3000, "readout_us": 33_000}
AIM_CORES, AIM_MB = 0.2, 500
ROUNDS = 3
TWELVE_REGIONS = Job(grid=Grid(x=1248, y=900, width=1600, height=1200, rows=3, columns=4, fill=0.4))
FULL_SIZE_PARTS = 400
SMALL_PARTS = 10_000
# Either version's `full_size_rows` gives the parts that passed, cores, memory, and two delays.
ONE_RUN = """
import json, pathlib, tempfile
from tests.benchmarks.bench_daemon import full_size_rows
with tempfile.TemporaryDirectory() as folder:
    rows = list(full_size_rows(pathlib.Path(folder)))
figures = [float(row.ours.split()[0]) for row in rows]
pathlib.Path("figures.json").write_text(json.dumps([rows[0].met, *figures[1:]]))
"""


class Playback:
    """Rendering 12 MP takes a second, so each picture is made once, small, and then enlarged."""

    def __init__(self, settings):
        small = msgspec.structs.replace(settings, width=1024, height=750, full_well_e=1e9)
        self._booth, self._made = Booth(small), {}
        self._noise = np.random.default_rng(0).integers(0, 24, (3000, 4096), np.uint16)

    def render(self, scene, duties, exposure_us, time_us=0):
        key = id(scene), tuple(np.round(duties, 3)), exposure_us
        if key not in self._made:
            cells = self._booth.render(scene, duties, exposure_us).reshape(375, 1, 2, 512, 1, 2)
            codes = np.broadcast_to(cells, (375, 4, 2, 512, 4, 2)).reshape(3000, 4096)
            self._made[key] = np.minimum(codes + self._noise, 4095)
        return self._made[key]


def commission(rig, part):
    chart = Chart(training_samples(), 10, 14)
    lights = fit_lights(rig.booth.led_spectra, ["A", "D90"]).lights

    def under(scene, operation):
        with rig.stage.holding(scene):
            return perform(rig.folder.root, operation)

    under(WHITE_PLATE, Standardize(lights=lights))
    captured = under(chart, Capture(regions=tuple(chart.regions(rig.booth.size)), lights=lights))
    under(WHITE_PLATE, ActivateModel(encode_model(train(captured.responses(), chart.reference))))
    under(EMPTY_BELT, TeachBelt())
    under(part, Teach(in_view=True))


def cpu_s(daemon, camera):
    """The camera process's other thread is the rig's stand-in for DMA, and is not counted."""
    files = f"/proc/{daemon}/stat", f"/proc/{camera}/task/{camera}/stat"
    ticks = (Path(file).read_text().rpartition(")")[2].split()[11:13] for file in files)
    return sum(int(tick) for pair in ticks for tick in pair) / os.sysconf("SC_CLK_TCK")


def memory_mb(*pids):
    lines = (Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2] for pid in pids)
    return sum(int(line.split()[0]) for line in lines) / 1000


def scan_modbus(address, taken):
    with ModbusSocket(address) as plc:
        while True:
            words = plc.read_words(0, 125)
            if words[43]:  # the low word of Results/Waiting
                plc.write_words(502, words[4:6])
                taken.value += 1
            time.sleep(0.01)


def watch_console(address):
    """As its page does."""
    connection = HTTPConnection(address)
    while True:
        connection.request("GET", "/api/live")
        assert b'"status"' in connection.getresponse().read()
        time.sleep(0.25)


@contextmanager
def clients_at_work(tables):
    """Two PLCs that acknowledge each result, and a browser. Yields how many each PLC has had."""
    by_modbus = SPAWN.Value("i")
    with (
        apart(scan_modbus, tables["modbus"]["address"], by_modbus),
        apart(watch_console, tables["console"]["address"]),
        NodeOpcUa() as node,
        node.session(tables["opcua"]["address"], secure=True) as session,
    ):
        fields = ["Seq", "Verdict", "DeltaE", "RegionsDeltaE", "Reflectance"]
        session.ask("subscribe", {"interval": 100, "fields": fields, "names": ["Heartbeat"]})
        session.ask("take", ["LastPart/Verdict", "LastPart/DeltaE", "State"], 50)
        yield lambda: (by_modbus.value, len(session.ask("taken")), len(session.ask("events")))


def full_size_rows(folder):
    frames_at, heard_at = [], []
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder / "broker"))
        tables = plc_tables(stack, acknowledge=True)
        tables |= {"mqtt": {"broker": broker.url}}
        tables |= {"console": {"address": stack.enter_context(reserved_address())}}
        rig = stack.enter_context(Wired(folder, FULL_SIZE, **tables))
        rig.booth.render = Playback(rig.booth.settings).render
        write_job(rig.folder, "default", TWELVE_REGIONS)
        daemon = stack.enter_context(rig.daemon(stderr=subprocess.DEVNULL))
        wait_for((rig.folder.state / "control.sock").exists)
        part = Part(belt_samples(rig.booth.settings).reflectance[0])
        commission(rig, part)
        stack.enter_context(rig.stage.holding(part))
        wait_for(lambda: rig.board.outputs_now()["ready"])

        def note(message):
            heard_at.append((time.perf_counter(), message.payload))

        def pulse(*arguments, deliver=rig.camera.pulse):
            deliver(*arguments)
            frames_at.append(time.perf_counter())

        rig.camera.pulse = pulse
        stack.enter_context(Subscriber(broker, "+/+/measurement", on_message=note))
        taken = stack.enter_context(clients_at_work(tables))
        pids = daemon.pid, rig.camera.host_pid
        spent_s, start_s = cpu_s(*pids), time.perf_counter()
        rig.board.trip_sensor(FULL_SIZE_PARTS, round(3000 * FRAME_PERIOD_MS))
        while len(heard_at) < FULL_SIZE_PARTS and time.perf_counter() < start_s + 120:
            time.sleep(0.2)
        share = (cpu_s(*pids) - spent_s) / (time.perf_counter() - start_s)
        used_mb = memory_mb(*pids)
        wait_for(lambda: min(taken()) >= len(heard_at))
    rate = (len(frames_at) - 3) / (frames_at[-1] - frames_at[2])
    good = sum(msgspec.json.decode(payload)["verdict"] == "pass" for _, payload in heard_at)
    yield Row("parts that passed", "", f"{good}", met=good == FULL_SIZE_PARTS and rate > 23.4)
    yield Row("cores", "", f"{share:.3f}")
    yield Row("memory", "", f"{used_mb:.0f} MB")
    delays_ms = [1e3 * (s - sent) for (s, _), sent in zip(heard_at, frames_at[2::3], strict=False)]
    for percentile in 50, 99:
        yield Row("delay", "", f"{np.percentile(delays_ms, percentile):.1f} ms")


def one_run(version):
    version.python("-c", ONE_RUN)
    return json.loads((version.place / "figures.json").read_text())


def side_by_side_rows(folder):
    """The middle figures of each version's runs. The first run also compiles the kernels."""
    versions = both_versions(folder)
    runs = np.array([[one_run(version) for version in versions] for _ in range(ROUNDS)])
    (_, *released), (_, *ours) = np.median(runs, axis=0)
    case = f"12 MP through harvesters at 23.5 frames/s: runs that passed all {FULL_SIZE_PARTS}"
    whole = runs[..., 0].sum(axis=0)
    yield Row(case, *(f"{count:.0f}" for count in whole), "", "all", whole[1] == ROUNDS)
    cases = (
        "cores",
        "memory (MB)",
        "last frame to a subscriber, median (ms)",
        "99th percentile (ms)",
    )
    limits = AIM_CORES, AIM_MB, None, released[-1]
    for case, theirs, own, limit in zip(cases, released, ours, limits, strict=True):
        target = (f"<= {limit:g}", own <= limit) if limit else ()
        yield Row(f"  {case}", f"{theirs:g}", f"{own:g}", f"{own / theirs:.2f}x", *target)
    yield Row("  the same in each run", *(" ".join(map(str, ms)) + " " for ms in runs[..., -1].T))


def small_frame_rows(path):
    """From frames in memory: no controller can fire the lights thousands of times a second."""
    with Mosquitto(path / "broker") as broker:
        mqtt = {"broker": broker.url, "catch_up_per_s": 1e9}
        with open_station(commissioned(path / "small", mqtt=mqtt), hardware_for) as station:
            station.perform(Teach(in_view=True, name="Pork"))
            station.line.use(station.selector.active(), station.selector.selection)
            with station.hardware.presenting("Pork"):
                shot = station.instrument.head.shoot()
            station.instrument.head.close()
            station.line.take([shot])
            [(part, _)] = station.journal.latest(1)
            assert part.verdict == "pass"
            shots = [replace(shot, cycle=replace(shot.cycle, number=n)) for n in range(SMALL_PARTS)]
            peer = paho_rate(broker, msgspec.json.encode(part))
            with MqttOutput(station.config.mqtt, station.api):
                for group in (1, 10):
                    start_s = time.perf_counter()
                    for first in range(0, SMALL_PARTS, group):
                        station.line.take(shots[first : first + group])
                    wait_for(lambda: station.journal.backlog() == 0)
                    ours = SMALL_PARTS / (time.perf_counter() - start_s)
                    case = f"small frames to Mosquitto, {group} a commit, against bare paho"
                    figures = f"{peer:.0f}/s", f"{ours:.0f}/s", f"{ours / peer:.3f}x"
                    target = (">= 0.1x", ours >= 0.1 * peer) if group > 1 else ()
                    yield Row(case, *figures, *target)
    yield Row("the disk's sync of 4 kB, median", "", f"{1e3 * sync_s(path):.2f} ms")


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from small_frame_rows(Path(folder))
        yield from side_by_side_rows(Path(folder))
