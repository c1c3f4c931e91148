"""What a soak leaves behind, and the checks on it. Each check gives what it finds wrong."""

from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass
from statistics import median

import numpy as np

from spectragate.colorimetry.agreement import colour_errors
from tests.rig.belt import PALETTE
from tests.rig.plant import GATE_DELAY_US, GATE_HOLD_US, STANDARD

_TOLERANCE = 1.0
_WRONG = 2.0  # CIEDE2000. On these colours the model itself errs by up to 1.3
_GATE_LAG_US = 1000  # the firmware does not move the gate during a short exposure
_GROWTH_MB = 6.0  # SQLite's two page caches, of 2 MB each, may still be filling
_IS_BAD = colour_errors(PALETTE, np.tile(STANDARD, (len(PALETTE), 1))) > _TOLERANCE


@dataclass
class Evidence:
    parts: list[tuple[int, int]]  # the simulator's: time at the sensor, and colour
    starts_us: dict[str, int]  # the board's: when each cycle began
    openings_us: list[tuple[int, int]]  # the gate pin's
    journal: list[dict]
    fates: list[dict]
    heard: list[dict]  # the subscriber's measurements, repeats and all
    missed: int  # as the subscriber was told
    unknowable: int  # parts that a controller had not reported when it lost its power
    memory_mb: list[float]  # of the last daemon, from time to time
    open_files: list[int]

    def __post_init__(self):
        self.times_us = [time_us for time_us, _ in self.parts]

    def part_of(self, record):
        return bisect_right(self.times_us, self.starts_us[record["cycle"]]) - 1

    def through_gate(self):
        """The parts that were in the gate while it was open."""
        through = set()
        for rise_us, fall_us in self.openings_us:
            earliest_us = rise_us - GATE_DELAY_US - GATE_HOLD_US
            first = bisect_left(self.times_us, earliest_us + _GATE_LAG_US)
            last = bisect_left(self.times_us, fall_us - GATE_DELAY_US - _GATE_LAG_US)
            through.update(range(first, last))
        return through


def no_committed_measurement_lost(evidence):
    kept = {(m["journal"], m["seq"]): m for m in evidence.journal}
    heard = {(m["journal"], m["seq"]) for m in evidence.heard}
    yield from (f"seq {key[1]} never reached the subscriber" for key in kept.keys() - heard)
    for message in evidence.heard:
        if kept.get((message["journal"], message["seq"])) != message:
            yield f"seq {message['seq']} was published, and is not so in the journal"


def no_gap_in_seq(evidence):
    for side, records in {"journal": evidence.journal, "subscriber": evidence.heard}.items():
        seqs = {record["seq"] for record in records}
        yield from (f"the {side} lacks seq {n}" for n in set(range(1, max(seqs))) - seqs)


def no_wrong_spectrum_marked_valid(evidence):
    valid = [m for m in evidence.journal if m["verdict"] != "invalid"]
    measured = np.array([m["regions"][0]["reflectance"] for m in valid])
    true = PALETTE[[evidence.parts[evidence.part_of(m)][1] for m in valid]]
    for measurement, error in zip(valid, colour_errors(measured, true), strict=True):
        if not error < _WRONG:
            yield f"seq {measurement['seq']} is off by {error:.1f}"


def no_bad_part_passed(evidence):
    through = evidence.through_gate()
    passes = {evidence.part_of(m) for m in evidence.journal if m["verdict"] == "pass"}
    yield from (f"part {n} is bad" for n in through | passes if _IS_BAD[evidence.parts[n][1]])
    yield from (f"part {n} went through with no pass on record" for n in through - passes)
    if not through:
        yield "no part went through at all"


def every_fate_is_true(evidence):
    through, fates = evidence.through_gate(), Counter(fate["seq"] for fate in evidence.fates)
    for seq in (m["seq"] for m in evidence.journal if fates[m["seq"]] != 1):
        yield f"seq {seq} has {fates[seq]} fates"
    for fate in evidence.fates:
        if fate["passed"] and evidence.part_of(fate) not in through:
            yield f"seq {fate['seq']} is said to have passed a gate that was shut"


def every_part_is_accounted_for(evidence):
    measured = Counter(map(evidence.part_of, evidence.journal))
    yield from (f"part {n} has {count} measurements" for n, count in measured.items() if count > 1)
    known = len(evidence.journal) + evidence.missed + evidence.unknowable
    if known != len(evidence.parts):
        yield f"{len(evidence.parts)} parts came, and {known} are accounted for"


def memory_is_flat(evidence):
    early, late = ends(evidence.memory_mb)
    if late > early + _GROWTH_MB:
        yield f"it grew from {early:.1f} to {late:.1f} MB"


def open_files_are_flat(evidence):
    early, late = ends(evidence.open_files)
    if late > early + 1:
        yield f"they grew from {early} to {late}"


def ends(series):
    """The medians of the first and the last fifth."""
    fifth = max(len(series) // 5, 1)
    return median(series[:fifth]), median(series[-fifth:])


CHECKS = [
    no_committed_measurement_lost,
    no_gap_in_seq,
    no_wrong_spectrum_marked_valid,
    no_bad_part_passed,
    every_fate_is_true,
    every_part_is_accounted_for,
    memory_is_flat,
    open_files_are_flat,
]
