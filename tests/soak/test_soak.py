"""A short soak, and proof that each of its checks would notice what it is there for."""

from copy import deepcopy

import pytest

from tests.rig.belt import GOOD, OFF_SHADE
from tests.rig.plant import GATE_DELAY_US, GATE_HOLD_US, Plant
from tests.soak import evidence as checks
from tests.soak.run import FAULTS, Soak


def lose_a_commit(evidence):
    evidence.journal.pop()


def withhold_one(evidence):
    evidence.heard = [message for message in evidence.heard if message["seq"] != 2]


def swap_a_part(evidence):
    place = evidence.part_of(next(m for m in evidence.journal if m["verdict"] == "pass"))
    evidence.parts[place] = evidence.parts[place][0], OFF_SHADE


def open_the_gate(evidence, colour):
    passes = {evidence.part_of(m) for m in evidence.journal if m["verdict"] == "pass"}
    times_us = (t for n, (t, c) in enumerate(evidence.parts) if c == colour and n not in passes)
    due_us = next(times_us) + GATE_DELAY_US
    evidence.openings_us.append((due_us, due_us + GATE_HOLD_US))


def overlook_a_miss(evidence):
    evidence.missed -= 1


SABOTAGE = [
    (checks.no_committed_measurement_lost, lose_a_commit),
    (checks.no_committed_measurement_lost, withhold_one),
    (checks.no_gap_in_seq, withhold_one),
    (checks.no_wrong_spectrum_marked_valid, swap_a_part),
    (checks.no_bad_part_passed, swap_a_part),
    (checks.no_bad_part_passed, lambda e: open_the_gate(e, OFF_SHADE)),
    (checks.no_bad_part_passed, lambda e: open_the_gate(e, GOOD)),
    (checks.every_fate_is_true, lambda e: e.openings_us.clear()),
    (checks.every_fate_is_true, lambda e: e.fates.clear()),
    (checks.every_part_is_accounted_for, overlook_a_miss),
    (checks.memory_is_flat, lambda e: e.memory_mb.extend([max(e.memory_mb) + 10] * 20)),
    (checks.open_files_are_flat, lambda e: e.open_files.extend([max(e.open_files) + 2] * 20)),
]


@pytest.mark.timeout(600)
def test_a_short_soak_passes_every_check_and_none_of_them_is_blind(tmp_path):
    faults = [fault for fault in FAULTS if fault != "camera_hung"]  # that one only waits
    with Plant(tmp_path) as plant:
        evidence = Soak(plant, seed=1).run(parts=2500, kills=2, faults=faults)
    assert [finding for check in checks.CHECKS for finding in check(evidence)] == []

    assert {check for check, _ in SABOTAGE} == set(checks.CHECKS)
    for check, sabotage in SABOTAGE:
        sabotage(spoilt := deepcopy(evidence))
        assert list(check(spoilt)), (check, sabotage)
