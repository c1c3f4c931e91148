"""A cross-check against a producer that we did not write: the one in the genicam wheel.

Its cameras have no trigger and no exposure, so a station refuses them. Discovery, the features and
the stream can still be held against it.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import genicam
import numpy as np
import pytest
from harvesters.core import Buffer

from spectragate.devices.camera.discovery import load_producers, open_camera
from spectragate.devices.camera.features import Features
from spectragate.devices.camera.interface import CameraInfo, CameraSettings
from spectragate.devices.camera.ring import Ring
from spectragate.devices.camera.stream import Acquisition
from spectragate.errors import DeviceError
from tests.rig.support import wait_for

VIKY = str(Path(genicam.__file__).with_name("viky.cti"))


def test_its_three_cameras_are_listed_and_one_without_exposure_control_is_refused(connect):
    with pytest.raises(DeviceError, match=r"several cameras.*'0 .*'1 .*'2 \(Machine Vision Games"):
        connect(producer=VIKY)
    with pytest.raises(DeviceError, match="has no ExposureTime feature"):
        connect(producer=VIKY, serial="1")


@pytest.mark.skipif(sys.platform != "linux", reason="GenICam cameras need Linux")
def test_our_pixels_are_those_that_harvesters_decodes(cleanup, monkeypatch):
    harvester = cleanup.enter_context(load_producers(CameraSettings(producer=VIKY)))
    with ThreadPoolExecutor(1) as pool:  # on the main thread, harvesters would take SIGINT
        acquirer, kind, serial = pool.submit(open_camera, harvester, "1").result()
    features = Features(acquirer.remote_device.node_map)
    wanted = {"ChunkModeActive": False, "PixelFormat": "Mono8", "Width": 320, "Height": 200}
    for name, value in wanted.items():
        features.require(name, value, "")
    decoded, try_fetch = [], acquirer.try_fetch

    def fetch_and_decode(**arguments):
        if raw := try_fetch(**arguments):
            buffer = Buffer(module=raw, node_map=acquirer.remote_device.node_map)
            decoded.append(buffer.payload.components[0].data.reshape(200, 320).copy())
        return raw

    monkeypatch.setattr(acquirer, "try_fetch", fetch_and_decode)
    info = CameraInfo(kind, serial, "Mono8", 320, 200, "shared", 1, 1, 0, {})
    memory = cleanup.enter_context(os.fdopen(os.memfd_create("frames")))
    stream = Acquisition(acquirer, info, Ring(memory.fileno(), info), wait_ms=20)
    ring = Ring(memory.fileno(), info)
    arrivals = [wait_for(stream.fetch) for _ in range(5)]  # three are lent, and two are copied
    assert arrivals[0].id < arrivals[1].id < arrivals[2].id
    for arrival, expected in zip(arrivals, decoded, strict=True):
        assert np.ptp(expected) > 0
        np.testing.assert_array_equal(ring.borrow(arrival.loan)[0], expected)
