from pathlib import Path

import numpy as np
import pytest

from spectragate.errors import DeviceError
from spectragate.imaging.pixels import PixelFormat
from tests.rig.gentl.nodes import Node

DEPTHS = ["8", "10", "12", "16", "10p", "12p", "10Packed", "12Packed"]
ORDERS = ["BayerRG", "BayerGR", "BayerGB", "BayerBG"]
FORMATS = [f"Mono{depth}" for depth in DEPTHS] + [
    ORDERS[n % 4] + depth for n, depth in enumerate(DEPTHS)
]


def numbered(start_us, exposure_us, light):
    return np.full((48, 64), light, np.uint16)


def fire(rig, numbers):
    for number in numbers:
        rig.pulse(10_000 * number, 100, number)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_arrives_bit_for_bit_without_its_padding(plug_in, connect, inbox, name):
    pixel_format, padding = PixelFormat.parse(name), 6 + FORMATS.index(name) % 3
    codes = np.random.default_rng(1).integers(0, 2**pixel_format.bits, (5, 200, 64), np.uint16)
    rig = plug_in(lambda *shot: codes[shot[2]], height=200, pixel_format=name, padding=padding)
    assert connect(rig).info.pixel_format == name
    fire(rig, range(5))
    frames = [inbox.take() for _ in range(5)]  # some in the producer's buffers, and some copied
    np.testing.assert_array_equal([pixel_format.unpack(one.pixels) for one in frames], codes)


@pytest.mark.parametrize("transport", ["GEV", "U3V"])
def test_ids_count_on_past_16_bits_and_still_show_a_loss(plug_in, connect, inbox, transport):
    rig = plug_in(numbered, transport=transport, first_id=65_533)
    connect(rig)
    rig.fail_next(None, None, None, None, "dropped")
    fire(rig, range(6))
    assert [inbox.take().id - 65_533 for _ in range(5)] == [0, 1, 2, 3, 5]


@pytest.mark.parametrize(
    "options",
    [
        {"tick_hz": 125_000_000},
        {"tick_hz": 62_500_000, "nodes": {"GevTimestampTickFrequency": Node(62_500_000)}},
    ],
)
def test_ticks_become_microseconds(plug_in, connect, inbox, options):
    rig = plug_in(numbered, **options)
    connect(rig)
    fire(rig, [0])
    assert inbox.take().timestamp_us == pytest.approx(rig.sensor.clock_offset_us, abs=0.1)


def test_ids_and_timestamps_that_a_camera_lacks_are_not_made_up(plug_in, connect, inbox):
    rig = plug_in(numbered, tick_hz=0, first_id=None)
    connect(rig)
    fire(rig, [7])
    frame = inbox.take()
    assert (frame.pixels[0, 0], frame.id, frame.timestamp_us) == (7, None, None)


def test_a_half_filled_buffer_is_not_passed_off_as_a_picture(plug_in, connect, inbox):
    rig = plug_in(numbered)
    connect(rig)
    rig.fail_next("short", "incomplete", "incomplete")
    fire(rig, range(4))
    assert [inbox.take().pixels is None for _ in range(4)] == [True, True, True, False]


def test_a_buffer_that_was_left_empty_never_shows_an_earlier_frame(plug_in, connect, inbox):
    rig = plug_in(numbered)
    connect(rig)
    for number in range(1, 100):  # every buffer has then been used
        fire(rig, [number])
        inbox.take().release()
    rig.fail_next(*["empty"] * 5)
    fire(rig, range(100, 105))
    frames = [inbox.take() for _ in range(5)]
    assert not any(frame.pixels.any() for frame in frames)


def test_a_frame_of_another_size_ends_the_camera(plug_in, connect, inbox):
    rig = plug_in()
    connect(rig)
    rig.fail_next("resized")
    rig.pulse(0, 1000)
    error = inbox.take()
    assert isinstance(error, DeviceError)
    assert "62 x 48, not 64 x 48" in str(error)


def test_a_burst_that_nobody_fetches_meanwhile_loses_nothing(plug_in, connect, inbox):
    rig = plug_in(numbered)
    connect(rig)
    rig.hang()
    fire(rig, range(34))
    rig.resume()
    assert [inbox.take().pixels[0, 0] for _ in range(34)] == list(range(34))


def test_frames_on_loan_are_never_overwritten(plug_in, connect, inbox):
    rig = plug_in(numbered)
    connect(rig)

    def take(number):
        fire(rig, [number])
        return inbox.take()

    held = []
    while (frame := take(len(held))).pixels is not None:
        held.append(frame)
    assert len(held) >= 3 * 17
    assert frame.id == held[-1].id + 1  # the frame that found no room is still accounted for
    held[5].release()
    newcomer = take(1000)
    held.pop(5).release()  # a second release must not give the newcomer's slot away
    assert take(1001).pixels is None
    assert newcomer.pixels[0, 0] == 1000
    assert all((frame.pixels == frame.id - 1).all() for frame in held)


def test_a_frame_that_is_dropped_unreleased_frees_its_slot_but_a_view_keeps_it(
    plug_in, connect, inbox
):
    rig = plug_in(numbered)
    connect(rig)
    fire(rig, [1])
    corner = inbox.take().pixels[:2, :2]
    for number in range(2, 300):
        fire(rig, [number])
        assert inbox.take().pixels[0, 0] == number
    assert (corner == 1).all()


def test_a_12_megapixel_ring_fits_any_cycle_and_copies_no_frame_of_two_lights(
    plug_in, connect, inbox
):
    frame_bytes = 2 * 3000 * 4096
    rig = plug_in(lambda *shot: np.full((3000, 4096), shot[2], np.uint16), width=4096, height=3000)
    connect(rig)
    for cycle in range(4):
        frames = []
        for number in range(3 * cycle, 3 * cycle + 3):
            fire(rig, [number])
            frames.append(inbox.take())
        for number, frame in enumerate(frames, 3 * cycle):
            assert (frame.pixels == number).all()
            frame.release()
    files = Path(f"/proc/{rig.host_pid}/fd").iterdir()
    ring = next(file for file in files if "memfd:frames" in str(file.resolve())).stat()
    buffers = 7 * frame_bytes  # four for the producer, and three to lend
    assert 17 * frame_bytes < ring.st_size - buffers <= 500e6
    assert ring.st_blocks * 512 == pytest.approx(buffers, rel=0.01)


def test_frames_on_loan_leave_the_producer_its_buffers_for_a_burst(plug_in, connect, inbox):
    rig = plug_in(numbered)
    connect(rig)
    fire(rig, range(10))
    held = [inbox.take() for _ in range(10)]
    rig.hang()
    fire(rig, range(10, 74))
    rig.resume()
    held += [inbox.take() for _ in range(64)]
    assert [frame.pixels[-1, -1] for frame in held] == list(range(74))
