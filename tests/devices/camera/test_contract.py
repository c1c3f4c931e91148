"""What a station may expect of any camera, held against the simulated one and the real driver."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

from spectragate.devices.camera.interface import Camera
from spectragate.errors import DeviceError
from spectragate.imaging.pixels import PixelFormat
from spectragate.simulator.camera import SimulatedCamera
from spectragate.simulator.sensor import Sensor
from spectragate.simulator.settings import SimulatorSettings

FULL, HALF = [1.0], [0.5]


def render(start_us, exposure_us, light):
    """One code for each microsecond of full light."""
    return np.full((48, 64), round(exposure_us * light[0]), np.uint16)


def now():
    return 0.0, HALF


@dataclass
class Bench:
    camera: Camera
    pulse: Callable
    unplug: Callable
    lose_next: Callable
    spoil_next: Callable


@pytest.fixture(params=["simulated", "harvesters"])
def bench(request, inbox, cleanup, plug_in, connect):
    def simulated(timing="pulse", pixel_format="BayerRG12"):
        settings = SimulatorSettings(width=64, height=48, timing=timing, pixel_format=pixel_format)
        camera = SimulatedCamera(settings, render, inbox.put, now)
        cleanup.callback(camera.close)
        faults = (lambda: camera.inject("lose"), lambda: camera.inject("spoil"))
        return Bench(camera, camera.pulse, camera.unplug, *faults)

    def harvesters(timing="pulse", pixel_format="BayerRG12"):
        rig = plug_in(render, pixel_format=pixel_format, sensor=Sensor(timing), now=now)
        camera = connect(rig, trigger="software" if timing == "software" else "hardware")
        faults = (lambda: rig.fail_next("dropped"), lambda: rig.fail_next("incomplete"))
        return Bench(camera, rig.pulse, rig.unplug, *faults)

    return simulated if request.param == "simulated" else harvesters


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("Mono8", (48, 64), "uint8"),
        ("BayerGB12", (48, 64), "uint16"),
        ("Mono12p", (48, 96), "uint8"),
    ],
)
def test_frames_are_as_the_camera_describes_them(bench, inbox, name, shape, dtype):
    b = bench(pixel_format=name)
    assert (b.camera.info.pixel_format, b.camera.info.height, b.camera.info.width) == (name, 48, 64)
    before_s = time.monotonic()
    b.pulse(0, 200, FULL)
    frame = inbox.take()
    assert (frame.pixels.shape, frame.pixels.dtype) == (shape, dtype)
    assert (PixelFormat.parse(name).unpack(frame.pixels) == 200).all()
    assert before_s <= frame.arrived_s <= time.monotonic()


def test_a_cycle_of_17_lights_arrives_whole_in_order_and_stamped(bench, inbox):
    b = bench()
    assert b.camera.info.timing == "pulse"
    widths_us = 100 * np.arange(1, 18)
    starts_us = np.cumsum([0, *(widths_us[:-1] + b.camera.info.readout_us)])
    for start_us, width_us in zip(starts_us, widths_us, strict=True):
        b.pulse(start_us, width_us, FULL)
    frames = [inbox.take() for _ in widths_us]
    assert [frame.pixels[0, 0] for frame in frames] == list(widths_us)
    assert list(np.diff([frame.id for frame in frames])) == [1] * 16
    stamps_us = [frame.timestamp_us for frame in frames]
    np.testing.assert_allclose(np.diff(stamps_us), np.diff(starts_us), rtol=1e-4)


def test_a_shared_exposure_is_the_one_read_back_not_the_one_asked_for(bench, inbox):
    b = bench("shared")
    assert b.camera.info.timing == "shared"
    assert b.camera.set_exposure(1) == b.camera.info.shortest_exposure_us
    assert b.camera.set_exposure(1e12) == b.camera.info.longest_exposure_us
    assert b.camera.set_exposure(1001.3) == 1002
    b.pulse(0, 3000, FULL)
    assert (inbox.take().pixels == 1002).all()


def test_a_software_trigger_takes_one_frame_and_the_wire_none(bench, inbox):
    b = bench("software")
    assert b.camera.info.timing == "software"
    b.camera.set_exposure(600)
    b.pulse(0, 600, FULL)
    b.camera.trigger()
    assert (inbox.take().pixels == 300).all()


def test_a_wired_camera_refuses_a_software_trigger_and_carries_on(bench, inbox):
    b = bench()
    with pytest.raises(DeviceError, match="software"):
        b.camera.trigger()
    b.pulse(0, 100, FULL)
    assert inbox.take().pixels[0, 0] == 100


def test_a_trigger_while_busy_shows_in_the_timestamps_but_not_the_ids(bench, inbox):
    b = bench()
    for start_us, width_us in [(0, 100), (1000, 200), (5000, 300)]:
        b.pulse(start_us, width_us, FULL)
    first, second = inbox.take(), inbox.take()
    assert (second.pixels[0, 0], second.id) == (300, first.id + 1)
    assert second.timestamp_us - first.timestamp_us == pytest.approx(5000, abs=1)


def test_a_lost_frame_leaves_a_gap_and_an_incomplete_one_arrives_without_pixels(bench, inbox):
    b = bench()
    b.pulse(0, 100, FULL)
    b.lose_next()
    b.pulse(10_000, 200, FULL)
    b.spoil_next()
    b.pulse(20_000, 300, FULL)
    b.pulse(30_000, 400, FULL)
    first, spoilt, last = inbox.take(), inbox.take(), inbox.take()
    assert spoilt.pixels is None
    spoilt.release()
    assert (last.pixels[0, 0], last.id) == (400, first.id + 3)


def test_a_lost_camera_says_so_once_and_then_raises(bench, inbox):
    b = bench("shared")
    b.unplug()
    assert isinstance(inbox.take(), DeviceError)
    for _ in range(2):
        with pytest.raises(DeviceError):
            b.camera.set_exposure(1000)
    b.camera.close()
    assert inbox.empty()


def test_closing_is_silent_and_final_and_leaves_borrowed_frames_readable(bench, inbox):
    b = bench("shared")
    b.camera.set_exposure(100)
    b.pulse(0, 100, FULL)
    frame = inbox.take()
    b.camera.close()
    b.camera.close()
    b.pulse(10_000, 100, HALF)
    with pytest.raises(DeviceError):
        b.camera.set_exposure(1000)
    assert inbox.empty()
    assert (frame.pixels == 100).all()
    frame.release()
