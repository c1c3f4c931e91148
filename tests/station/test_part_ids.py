"""A part's id, given ahead of it, is never another part's."""

import threading
import time

import pytest

from spectragate.contract.commands import NamePart, Pause, Resume, SelectJob, StartLot, Trigger
from spectragate.contract.messages import PartState
from spectragate.devices.head import Shot
from spectragate.devices.pairing import Pairer
from spectragate.errors import InputError
from spectragate.station.journal import MEASUREMENTS
from spectragate.station.tracking import PartIds
from tests.rig.bench import OPERATOR


def name(bench, *parts):
    for part in parts:
        bench.perform(NamePart(part), OPERATOR)


def ids(bench, count):
    """With no id of its own, a simulated part goes by its sample's name."""
    return [bench.measure("Carrot").part for _ in range(count)]


def test_ids_wait_in_a_queue_that_ignores_a_repeat(bench):
    name(bench, "Q1", "Q2", "Q1", "Q3", "Q3")
    assert ids(bench, 4) == ["Q1", "Q2", "Q3", "Carrot"]
    name(bench, "Q3")  # the same part may come again
    assert ids(bench, 1) == ["Q3"]


def test_a_trigger_with_its_own_id_leaves_the_queue_alone(bench):
    name(bench, "Q1")
    for count, part in enumerate(["own", None], 1):
        bench.wait(lambda: bench.hardware.board.outputs_now()["ready"])
        bench.perform(Trigger(part))
        bench.wait(lambda count=count: bench.journal.last() == count)
    assert [m.part for m in bench.journal.read(MEASUREMENTS)] == ["own", "Q1"]


def miss_a_part(bench):
    bench.hardware.board.trip_sensor(count=2, every_us=1000)
    bench.wait(lambda: bench.station.reporter.missed and bench.journal.last())


@pytest.mark.parametrize(
    ("slip", "why", "dropped"),
    [
        (lambda bench: [bench.perform(Pause()), bench.perform(Resume())], "paused", 3),
        (lambda bench: bench.perform(StartLot("4711")), "new lot", 3),
        (lambda bench: bench.perform(SelectJob("default", "4711")), "new lot", 3),
        (miss_a_part, "missed", 2),
        (lambda bench: bench.hardware.board.reboot(), "controller was away", 3),
    ],
)
def test_what_may_put_the_queue_out_of_step_empties_it_with_an_event(bench, slip, why, dropped):
    name(bench, "Q1", "Q2", "Q3")
    slip(bench)
    (event,) = bench.wait(lambda: bench.events("part_ids_dropped"))
    assert (event.count, why in event.message, "'Q3'" in event.message) == (dropped, True, True)
    assert ids(bench, 1) == ["Carrot"]
    name(bench, "Q4")
    assert ids(bench, 1) == ["Q4"]


def test_the_part_before_a_missed_one_keeps_its_id(bench):
    name(bench, "Q1", "Q2")
    miss_a_part(bench)
    assert [m.part for m in bench.journal.read(MEASUREMENTS)] == ["Q1"]


def test_an_id_meant_for_a_part_that_came_during_a_pause_names_no_other(bench):
    bench.perform(Pause())
    name(bench, "A17")
    bench.hardware.board.trip_sensor()
    bench.wait(lambda: bench.station.reporter.missed)
    bench.perform(Resume())
    assert ids(bench, 1) == ["Carrot"]


def test_an_id_given_while_a_part_waits_for_its_frames_goes_to_the_next_part(bench, monkeypatch):
    exposed, reported = threading.Event(), Pairer.reported
    monkeypatch.setattr(Pairer, "reported", lambda *cycle: (reported(*cycle), exposed.set()))
    name(bench, "A17")
    bench.hardware.camera.inject("lose", after=2)  # the cycle's last frame
    bench.hardware.send("Carrot")
    bench.wait(exposed.is_set)
    name(bench, "A18")
    bench.hardware.send("Smurf")
    bench.wait(lambda: bench.journal.last() >= 2)
    found = [(m.part, m.verdict) for m in bench.journal.read(MEASUREMENTS)]
    assert found == [("A17", "invalid"), ("A18", "measured")]


def test_a_full_queue_refuses_the_next_id_and_drops_none():
    queue = PartIds(None)
    for number in range(256):
        queue.give(str(number), 0)
    with pytest.raises(InputError, match="256 ids are waiting"):
        queue.give("256", 0)
    queue.part_started("cycle", 1)
    assert queue.of("cycle")[0] == "0"


@pytest.mark.parametrize("missed", [False, True])
def test_an_id_that_was_still_on_its_way_when_its_part_went_by_is_refused(missed):
    queue, given_s = PartIds(None), time.monotonic() - 2
    if missed:
        queue.part_missed()
    else:
        queue.part_started("first", given_s + 1)
    with pytest.raises(InputError, match="went by"):
        queue.give("A17", given_s)
    queue.part_started("second", time.monotonic())
    assert queue.of("second")[0] is None


def test_a_label_that_is_read_again_after_its_part_shifts_no_other_id(bench):
    name(bench, "Q1")
    assert ids(bench, 1) == ["Q1"]
    name(bench, "Q1", "Q2")
    assert ids(bench, 2) == ["Q2", "Carrot"]


def test_whoever_names_a_carrier_again_too_soon_is_told_so(bench):
    name(bench, "1", "2", "3")
    assert ids(bench, 1) == ["1"]
    with pytest.raises(InputError, match="read twice"):
        name(bench, "1")
    assert ids(bench, 1) == ["2"]
    name(bench, "1")
    assert ids(bench, 3) == ["3", "1", "Carrot"]


def test_each_trigger_keeps_its_own_readings_and_takes_its_id_out_of_the_queue():
    queue = PartIds(None)
    for part, height_mm in ("11", 1.0), ("12", 2.0):
        queue.give(part, 0, PartState(height_mm))
    triggers = {"a": ("11", 31.0), "b": (None, 32.0), "c": (None, 33.0)}
    for cycle, (part, temperature_c) in triggers.items():
        queue.triggered(cycle, part, PartState(None, temperature_c))
    for cycle in triggers:
        queue.part_started(cycle, 1)
    assert list(map(queue.of, triggers)) == [
        ("11", PartState(1.0, 31.0)),
        ("12", PartState(2.0, 32.0)),
        (None, PartState(None, 33.0)),
    ]


def test_a_repeated_command_does_not_confirm_an_id_whose_part_is_long_gone(bench):
    first = bench.submit(NamePart("Q1"))
    first.result()
    assert ids(bench, 2) == ["Q1", "Carrot"]
    with pytest.raises(InputError, match="no longer holds"):
        bench.station.api.repeat(OPERATOR, NamePart("Q1"), first).result()


def test_a_part_that_has_triggered_keeps_its_job_and_lot_through_a_changeover(bench, monkeypatch):
    (bench.station.folder.jobs / "other.toml").write_text("")
    bench.perform(StartLot("A"))
    name(bench, "Q1")
    line, held = bench.station.line, []
    take = line.take

    def with_late_frames(events):
        held.extend(event for event in events if isinstance(event, Shot))
        take([event for event in events if not isinstance(event, Shot)])

    with monkeypatch.context() as patch:
        patch.setattr(line, "take", with_late_frames)
        bench.hardware.send("Carrot")
        bench.wait(lambda: held)
        bench.perform(SelectJob("other", "B"))
    bench.station.supervisor.between_parts(lambda: take(held))
    bench.measure("Smurf")
    parts = [(m.part, m.job, m.lot) for m in bench.journal.read(MEASUREMENTS)]
    assert parts == [("Q1", "default", "A"), ("Smurf", "other", "B")]
