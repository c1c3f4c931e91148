"""The broker, the disk and the clock fail under a daemon of its own."""

import subprocess

import pytest

from spectragate.station.journal import EVENTS, JournalReader
from tests.rig.belt import GOOD, Belt
from tests.rig.plant import OPEN_ACL

YEAR_S = 365 * 86_400


def journalled(plant, code):
    with JournalReader(plant.folder.journal) as journal:
        return [event for event in journal.read(EVENTS) if event.code == code]


@pytest.mark.parametrize(
    ("alarm", "level", "harm", "mend"),
    [
        ("broker_unreachable", "error", lambda b: b.stop(), lambda b: b.start()),
        ("broker_slow", "warning", lambda b: b.freeze(), lambda b: b.thaw()),
        ("broker_login", "error", lambda b: b.admit(False), lambda b: b.admit(True)),
        (
            "broker_denied",
            "error",
            lambda b: b.set_acl("pattern read #\n"),
            lambda b: b.set_acl(OPEN_ACL),
        ),
    ],
)
def test_the_line_runs_on_without_its_broker_and_tells_all_later(running, alarm, level, harm, mend):
    before = len(journalled(running, alarm))
    harm(running.broker)
    Belt(running.rig).feed([GOOD] * 5)
    running.wait(lambda: len(journalled(running, alarm)) > before)
    mend(running.broker)
    running.wait(lambda: len({m["seq"] for m in running.heard["measurement"]}) == 5)
    assert running.wait(lambda: running.events(alarm))[0]["level"] == level


def test_with_a_full_disk_no_part_passes_and_each_is_counted_afterwards(running):
    changes = len(running.rig.changes)
    running.fill_disk(True)
    Belt(running.rig).feed([GOOD] * 5)
    running.wait_until("waiting", "journal_failed")
    running.wait(lambda: running.heard["health"] and not running.board.outputs_now()["ready"])
    running.fill_disk(False)
    running.wait(lambda: running.missed == 5 and running.events("journal_failed"))
    running.wait(lambda: running.heard["gate"])
    assert not any(c.output == "gate" and c.level for c in running.rig.changes[changes:])
    assert not running.heard["measurement"]


@pytest.mark.parametrize(("shift_s", "way"), [(-YEAR_S, "back"), (YEAR_S, "forward")])
def test_a_clock_that_jumps_is_reported_and_changes_nothing_else(running, shift_s, way):
    running.set_clock(shift_s)
    running.wait_until("ready", "clock_jumped")
    beats = len(running.heard["health"])
    running.wait(lambda: len(running.heard["health"]) > beats + 4)  # past the camera's timeout
    assert 0 < running.heard["health"][-1]["calibration_age_s"] < 86_400
    assert running.measure()["verdict"] == "pass"
    assert f"set {way} by {YEAR_S}" in running.events("clock_set")[-1]["message"]
    assert not running.events("camera_lost")
    running.set_clock(0)


def test_a_second_daemon_is_refused_and_the_first_does_not_notice(running):
    second = subprocess.run(running.daemon.args, capture_output=True, text=True)
    assert second.returncode == 1
    assert "in use by another spectragate process" in " ".join(second.stderr.split())
    assert not running.events("controller_lost")
