import json
import subprocess
import zlib
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

import spectragate_link
from spectragate_link.frames import LONGEST_FRAME, Decoder, encode
from tests.rig.support import program

counts = st.integers(0, 2**40)
frames = st.tuples(
    counts,
    counts,
    counts,
    st.sampled_from(["hello", "cycle", "ack"]),
    st.lists(st.integers(-(2**62), 2**62), max_size=20),
)
noise = st.binary(max_size=40) | st.text("$*,\n\r0123af", max_size=40).map(str.encode)


def with_crc(body):
    return b"$%b*%08x\n" % (body, zlib.crc32(body))


def test_a_frame_is_a_line_of_text_with_the_common_crc32():
    assert encode(7, 2, 1, "verdict", [5, -3]) == with_crc(b"7,2,1,verdict,5,-3")


@given(st.lists(st.tuples(noise, frames), max_size=6), st.integers(1, 50))
def test_frames_are_found_whatever_lies_between_them_and_however_they_are_cut(pieces, size):
    stream = b"".join(junk + encode(*frame) for junk, frame in pieces)
    decoder = Decoder()
    found = [f for at in range(0, len(stream), size) for f in decoder.feed(stream[at : at + size])]
    assert found == [frame for _, frame in pieces]


@given(frames, frames, st.data())
def test_a_damaged_frame_is_dropped_and_costs_no_other(damaged, following, data):
    line = encode(*damaged)
    at = data.draw(st.integers(0, len(line) - 1))
    other = bytes([line[at] ^ data.draw(st.integers(1, 255))])
    wreck = data.draw(
        st.sampled_from([line[:at], line[:at] + line[at + 1 :], line[:at] + other + line[at + 1 :]])
    )
    assert Decoder().feed(wreck + encode(*following)) == [following]


@given(st.binary(max_size=30) | st.text("01,-x.", max_size=30).map(str.encode))
def test_nonsense_with_a_good_crc_gives_integers_or_nothing(body):
    for session, number, acknowledged, _, values in Decoder().feed(with_crc(body)):
        assert all(type(value) is int for value in [session, number, acknowledged, *values])


def test_an_overlong_frame_is_dropped():
    assert Decoder().feed(encode(1, 1, 0, "step", [0] * LONGEST_FRAME)) == []


def test_micropython_reads_a_megabyte_without_a_newline_and_then_our_frame_in_a_small_heap():
    frame = (2**30 - 1, 3, 2, "cycle", [-1, 2**70])
    script = (
        "import json\nfrom spectragate_link.frames import Decoder\nd = Decoder()\n"
        "for _ in range(4096): d.feed(b'$\\xff' * 128)\n"
        f"print(json.dumps(d.feed({with_crc(b'1,1,1,%b' % bytes([255])) + encode(*frame)!r})))"
    )
    output = subprocess.check_output(
        [program("micropython"), "-X", "heapsize=64k", "-c", script],
        env={"MICROPYPATH": str(Path(spectragate_link.__file__).parents[1])},
    )
    assert json.loads(output) == [list(frame)]
