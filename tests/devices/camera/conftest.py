import sys
from contextlib import ExitStack
from itertools import count
from queue import Queue

import numpy as np
import pytest

from spectragate.devices.camera.genicam import GenicamCamera
from spectragate.devices.camera.interface import CameraSettings
from tests.rig.gentl import RigCamera


class Inbox(Queue):
    def take(self):
        return self.get(timeout=60)


@pytest.fixture(autouse=True)
def _no_installed_producers(monkeypatch):
    """A maker's producer would search the network for cameras."""
    monkeypatch.delenv("GENICAM_GENTL64_PATH", raising=False)


@pytest.fixture
def inbox():
    """What the camera has delivered."""
    return Inbox()


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def scene():
    """12-bit codes in which a shifted, flipped or bent picture shows."""
    return np.random.default_rng(0).integers(0, 4096, (48, 64), np.uint16)


@pytest.fixture
def plug_in(tmp_path, cleanup, scene):
    """Make a rig camera. It sees `scene` unless it is given a `render`."""
    numbers = count()

    def plug(render=lambda *_: scene, **options):
        folder = tmp_path / f"camera {next(numbers)}"
        return cleanup.enter_context(RigCamera(folder, render, **options))

    return plug


@pytest.fixture
def connect(cleanup, inbox):
    """Open a rig camera, or else whatever the settings find, through harvesters."""
    if sys.platform != "linux":
        pytest.skip("GenICam cameras need Linux")

    def open_camera(rig=None, **settings):
        settings = {"producer": rig and rig.producer, "timeout_s": 60} | settings
        camera = GenicamCamera(CameraSettings(**settings), inbox.put)
        cleanup.callback(camera.close)
        return camera

    return open_camera
