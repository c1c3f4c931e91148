"""A part's id, given ahead of it, is never another part's."""

import time

import pytest

from spectragate.errors import InputError
from spectragate.station.journal import MEASUREMENTS
from spectragate.station.loop.part_ids import PartIds
from spectragate.station.operations.running import NamePart
from tests.rig.bench import commissioned, running


def test_an_id_given_while_a_part_waits_for_its_frames_goes_to_the_next_part(tmp_path):
    with running(commissioned(tmp_path)) as bench:
        bench.wait_until("ready")
        bench.perform(NamePart("A17"))
        bench.hardware.camera.inject("lose", after=2)  # the cycle's last frame
        bench.hardware.send("Carrot")
        bench.wait(lambda: bench.station.head._pairer.undecided or bench.journal.last())
        bench.perform(NamePart("A18"))
        bench.hardware.send("Smurf")
        bench.wait(lambda: bench.journal.last() >= 2)
        found = [(m.part, m.verdict) for m in bench.journal.read(MEASUREMENTS)]
    assert found == [("A17", "invalid"), ("A18", "measured")]


def test_each_part_takes_the_last_id_given_since_the_part_before():
    ids = PartIds()
    for given_s, part in (1, "typo"), (2, "A17"), (6, "A19"):
        ids.give(part, given_s)
    assert [ids.take(started_s) for started_s in (3, 5, 7, 9)] == ["A17", None, "A19", None]


@pytest.mark.parametrize("missed", [False, True])
def test_an_id_that_waited_in_the_queue_while_its_part_went_by_is_refused(missed):
    ids, given_s = PartIds(), time.monotonic() - 2
    if missed:
        ids.forget()
    else:
        ids.take(given_s + 1)
    with pytest.raises(InputError, match="went by"):
        ids.give("A17", given_s)
    assert ids.take(time.monotonic()) is None
