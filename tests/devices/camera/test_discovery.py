import os
from pathlib import Path

import pytest

from spectragate.errors import DeviceError


def test_cameras_are_found_on_the_gentl_path_and_picked_by_serial(plug_in, connect, monkeypatch):
    folders = [str(Path(plug_in(serial=serial).producer).parent) for serial in ("A1", "B2")]
    monkeypatch.setenv("GENICAM_GENTL64_PATH", os.pathsep.join(["", *folders, "/no/such/folder"]))
    both = r"'A1 \(Spectragate Rig\)', 'B2 \(Spectragate Rig\)'"
    with pytest.raises(DeviceError, match=f"several cameras; set camera.serial to one of {both}"):
        connect()
    with pytest.raises(DeviceError, match=f"'C3'; found {both}"):
        connect(serial="C3")
    info = connect(serial="B2").info
    assert (info.type, info.serial) == ("Spectragate Rig", "B2")


def test_a_camera_that_two_producers_show_is_one_camera(plug_in, connect, monkeypatch):
    folders = [str(Path(plug_in(serial="A1").producer).parent) for _ in range(2)]
    monkeypatch.setenv("GENICAM_GENTL64_PATH", os.pathsep.join(folders))
    assert connect().info.serial == "A1"


def test_without_a_producer_the_message_says_how_to_get_one(connect, tmp_path):
    with pytest.raises(DeviceError, match=r"camera\.producer .* GENICAM_GENTL64_PATH"):
        connect()
    with pytest.raises(DeviceError, match=r"gone\.cti is not a file"):
        connect(producer=str(tmp_path / "gone.cti"))


def test_a_producer_that_does_not_load_is_told_from_a_missing_camera(plug_in, connect, tmp_path):
    (broken := tmp_path / "broken.cti").write_text("not a library")
    with pytest.raises(DeviceError, match=r"broken\.cti': .*(?i:load)"):
        connect(producer=str(broken))
    rig = plug_in()
    rig.unplug()
    with pytest.raises(DeviceError, match=r"no camera found .* check its cable"):
        connect(rig)


def test_a_camera_in_use_is_refused_and_its_user_not_disturbed(plug_in, connect, inbox):
    rig = plug_in()
    connect(rig)
    with pytest.raises(DeviceError, match="close any other program"):
        connect(rig)
    rig.pulse(0, 1000)
    assert inbox.take().pixels is not None
