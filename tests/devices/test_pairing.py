"""Frames carry their true cycle and step in their pixels, so a wrong pairing shows."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spectragate.devices.camera.interface import Frame
from spectragate.devices.controller.events import Cycle, Step
from spectragate.devices.pairing import PATIENCE_S, Pairer

READOUT_US = 5000


@dataclass
class Wires:
    """Plays a controller and a camera to a `Pairer`."""

    exposures_us: tuple = (4000, 2000, 4000)
    stamps: str | None = "start"
    drift: float = 80e-6
    delay_s: float = 0.004
    time_us: int = 0
    cycles: int = 0
    frame_id: int = 0
    timeline: list = field(default_factory=list)
    on_loan: set = field(default_factory=set)

    def cycle(self, after_s=0.5, faults=None):
        self.time_us += round(after_s * 1e6)
        self.cycles += 1
        self.timeline.append((self.time_us / 1e6, "started", self.cycles))
        steps = []
        for index, exposure_us in enumerate(self.exposures_us):
            steps.append(Step(self.time_us, exposure_us, 0))
            fault = (faults or {}).get(index)
            if fault == "displace":  # a stray trigger just before ours makes the camera drop ours
                self.frame(self.time_us - 700 * (index + 1), exposure_us, (-1, -1))
            elif fault != "ignore":
                self.frame(self.time_us, exposure_us, (self.cycles, index), fault)
            if fault == "add":
                self.frame(self.time_us + exposure_us + READOUT_US / 2, 20, (-1, -1))
            self.time_us += exposure_us + READOUT_US
        report = Cycle(1, self.cycles, "sensor", 1, tuple(steps), complete=True)
        self.timeline.append(((self.time_us - READOUT_US) / 1e6, "reported", report))
        return self

    def frame(self, start_us, exposure_us, label, fault=None):
        self.frame_id += 1
        if fault == "lose":
            return
        stamp = (start_us + exposure_us * (self.stamps == "end")) * (1 + self.drift) + 7e9
        at_s = (start_us + exposure_us) / 1e6 + self.delay_s
        pixels, key = None if fault == "spoil" else np.array(label), self.frame_id
        self.on_loan.add(key)
        frame = Frame(pixels, key, self.stamps and stamp, at_s, lambda: self.on_loan.remove(key))
        self.timeline.append((at_s, "arrived", frame))

    def faults(self):
        """Each cycle's fault, having checked the frames of those that have none."""
        pairer, pairings = Pairer(quiet_s=0.03, timed=True), []
        self.timeline.sort(key=lambda entry: entry[0])
        ends = [entry[0] for entry in self.timeline[1:]] + [self.time_us / 1e6 + 3 * PATIENCE_S]
        for (at_s, method, item), until_s in zip(self.timeline, ends, strict=True):
            getattr(pairer, method)(*((item,) if method == "arrived" else (item, at_s)))
            for now_s in np.linspace(at_s, until_s, 4):
                pairings += pairer.decide(now_s)
        for pairing in pairings:
            if pairing.fault is None:
                wanted = [[pairing.cycle.number, step] for step in range(len(self.exposures_us))]
                assert [frame.pixels.tolist() for frame in pairing.frames] == wanted
            for frame in pairing.frames:
                frame.release()
        assert [pairing.cycle.number for pairing in pairings] == list(range(1, self.cycles + 1))
        assert not self.on_loan
        return [pairing.fault for pairing in pairings]


@pytest.mark.parametrize("stamps", ["start", "end", None])
@pytest.mark.parametrize("step", [0, 1, 2])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("ignore", "frame_lost"),
        ("lose", "frame_lost"),
        ("spoil", "frame_incomplete"),
    ],
)
def test_a_bad_frame_costs_its_own_part_and_no_other(stamps, step, fault, reason):
    wires = Wires(stamps=stamps).cycle().cycle(faults={step: fault}).cycle(after_s=5)
    assert wires.faults() == [None, reason, None]


def test_a_frame_too_many_makes_the_part_invalid():
    assert Wires().cycle().cycle(faults={0: "add"}).cycle().faults() == [None, "frame_extra", None]


def test_a_stray_trigger_that_takes_the_place_of_ours_is_told_by_its_time():
    wires = Wires().cycle().cycle(faults={1: "displace"}).cycle()
    assert wires.faults() == [None, "frame_mistimed", None]


def test_a_stale_frame_spoils_the_part_that_follows_it_closely_and_no_later_one():
    wires = Wires().cycle()
    wires.frame(wires.time_us + 100_000, 20, (-1, -1))
    wires.cycle().cycle()
    wires.frame(wires.time_us + 100_000, 20, (-1, -1))
    assert wires.cycle(after_s=30).faults() == [None, "frame_extra", None, None]


@pytest.mark.parametrize("stamps", ["start", "end"])
def test_parts_back_to_back_are_all_paired_though_frames_lag_by_cycles(stamps):
    wires = Wires(stamps=stamps, delay_s=0.1).cycle().cycle()
    for _ in range(200):
        wires.cycle(after_s=0)
    assert set(wires.faults()) == {None}


def test_parts_are_paired_after_a_weekend_of_drift():
    wires = Wires().cycle().cycle(after_s=200_000).cycle(after_s=0.002).cycle()
    assert wires.faults() == [None] * 4


def test_without_stamps_parts_too_close_to_tell_apart_are_invalid():
    wires = Wires(stamps=None).cycle().cycle(after_s=0).cycle(after_s=1)
    assert wires.faults() == ["frames_ambiguous", "frames_ambiguous", None]


@settings(max_examples=400)
@given(
    st.sampled_from([(4000, 2000, 4000), (3000, 3000, 3000), (3000, 3000)]),
    st.sampled_from(["start", "end"]),
    st.sampled_from([0.001, 0.004, 0.05]),
    st.lists(
        st.tuples(
            st.sampled_from([0, 0, 0.003, 0.3, 4, 100, 50_000]),
            st.dictionaries(
                st.integers(0, 2), st.sampled_from(["ignore", "lose", "spoil", "add", "displace"])
            ),
        ),
        max_size=8,
    ),
)
def test_no_frame_is_ever_paired_with_the_wrong_light(exposures_us, stamps, delay_s, cycles):
    wires = Wires(exposures_us, stamps, delay_s=delay_s).cycle()
    for after_s, faults in cycles:
        wires.cycle(after_s, faults)
    assert len(wires.faults()) == len(cycles) + 1
