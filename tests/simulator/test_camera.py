"""The simulated camera's own ways. What it shares with real ones is in the contract suite."""

import numpy as np
import pytest

from spectragate.errors import DeviceError
from spectragate.simulator.camera import SimulatedCamera
from spectragate.simulator.sensor import Sensor
from spectragate.simulator.settings import SimulatorSettings


def light_meter(start_us, exposure_us, duties):
    return np.full((32, 32), round(exposure_us * duties[0]), np.uint16)


def open_camera(timing="pulse"):
    got, settings = [], SimulatorSettings(width=32, height=32, timing=timing)
    return SimulatedCamera(settings, light_meter, got.append, lambda: (0, [0.5])), got


def ids_and_codes(camera, frames):
    camera.close()
    return [(f.id, None if f.pixels is None else f.pixels[0, 0]) for f in frames]


def test_a_trigger_during_exposure_or_readout_is_dropped_without_a_gap_in_ids():
    sensor = Sensor(readout_us=2000)
    shots = [sensor.trigger(start_us, 1000) for start_us in (0, 500, 2999, 3000)]
    assert [shot and shot.id for shot in shots] == [1, None, None, 2]


def test_frames_are_stamped_on_the_cameras_own_clock():
    sensor = Sensor(clock_offset_us=5e6, clock_drift_ppm=40)
    stamps = [sensor.trigger(start_us, 100).timestamp_us for start_us in (0, 1e6)]
    assert stamps == pytest.approx([5_000_000, 6_000_040], abs=0.01)


def test_exposures_are_rounded_and_kept_in_range():
    assert [Sensor().set_exposure(us) for us in (1, 1001.2, 1e9)] == [20, 1002, 1e6]


def test_a_cameras_own_timer_gathers_no_light_after_the_pulse():
    camera, frames = open_camera("shared")
    camera.set_exposure(1000)
    camera.pulse(0, 1500, [1])
    camera.pulse(10_000, 400, [1])
    assert ids_and_codes(camera, frames) == [(1, 1000), (2, 400)]


def test_a_software_camera_sees_the_light_of_the_moment_and_ignores_the_wire():
    camera, frames = open_camera("software")
    camera.pulse(0, 500, [1])
    for exposure_us in (1000, 600):
        camera.set_exposure(exposure_us)
        camera.trigger()
    assert ids_and_codes(camera, frames) == [(1, 500), (2, 300)]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("ignore", [(1, 100), (2, 300)]),
        ("lose", [(1, 100), (3, 300)]),
        ("spoil", [(1, 100), (2, None), (3, 300)]),
        ("add", [(1, 100), (2, 200), (3, 0), (4, 300)]),
    ],
)
def test_a_fault_befalls_the_chosen_trigger_alone(fault, expected):
    camera, frames = open_camera()
    camera.inject(fault, after=1)
    for number in (1, 2, 3):
        camera.pulse(10_000 * number, 100 * number, [1])
    assert ids_and_codes(camera, frames) == expected


def test_an_unplugged_cameras_last_word_is_one_error():
    camera, got = open_camera()
    camera.unplug()
    camera.unplug()
    camera.pulse(0, 100, [1])
    with pytest.raises(DeviceError, match="unplugged"):
        camera.set_exposure(100)
    camera.close()
    assert [type(item) for item in got] == [DeviceError]
