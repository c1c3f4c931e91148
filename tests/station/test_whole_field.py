"""Located parts, stains and kept frames, on the real firmware in the simulated booth."""

import shutil
import subprocess
import sys
import threading
from dataclasses import replace

import msgspec
import numpy as np
import pytest
import spectral

from spectragate.colorimetry.agreement import colour_errors
from spectragate.console.heat_map import heat_map
from spectragate.contract.commands import MeasureTravel, SelectJob, Standardize, Teach
from spectragate.contract.regions import Region
from spectragate.errors import SpectragateError
from spectragate.inspection.geometry import Defects, Locate
from spectragate.simulator.scenes import EMPTY_BELT, Part, Stain
from spectragate.station.store import failed_parts as recorder
from tests.rig.bench import commissioned, configure, running
from tests.rig.stains import OUTLINE, holds, run_job, through_a_job

GREY, LIGHT = np.full(31, 0.3), np.full(31, 0.6)
CLEAN, STAINED = Part(GREY), Part(GREY, stain=Stain(0.8 * GREY, 20, -10, 14))


def kept(folder):
    return sorted(folder.failed_parts.glob("2*"), key=lambda path: int(path.name[17:]))


def test_a_job_fails_faint_stains_and_passes_clean_weave_however_the_parts_arrive(tmp_path):
    with running(commissioned(tmp_path)) as bench:
        for clean, marked, centre in through_a_job(
            bench, bench.hardware.samples.reflectance[:3], 2
        ):
            assert (clean.verdict, clean.defects) == ("pass", ())
            assert (marked.verdict, marked.reasons[0]) == ("fail", "defect")
            (defect,) = marked.defects
            assert holds(defect, *centre)
            assert 144 <= defect.area_px < 1.5 * np.pi * 12**2


def test_a_region_follows_its_spot_and_a_part_that_cannot_be_found_is_invalid(tmp_path, cli):
    part = Part(GREY, stain=Stain(LIGHT, 60, 30, 16))
    askew = replace(part, offset=(-14, 9), rotation_deg=-18)
    with running(commissioned(tmp_path)) as bench:
        with bench.hardware.stage.holding(part):
            made = cli("job", "new", tmp_path, "spot", "--region", "spot,212,142,16,16", "--locate")
        assert made.code == 0, made.err
        bench.perform(SelectJob("spot"))
        with bench.hardware.stage.holding(askew):
            bench.perform(Teach(parts=3, in_view=True))
        for scene in (part, askew):
            found = bench.measure("part", scene)
            assert found.verdict == "pass"
            assert colour_errors(np.array(found.regions[0].reflectance), LIGHT) < 2
        assert msgspec.structs.astuple(found.pose) == pytest.approx((-14, 9, -18), abs=1)
        for scene in (EMPTY_BELT, replace(part, rotation_deg=45), replace(part, offset=(70, 0))):
            lost = bench.measure("lost", scene)
            assert (lost.verdict, lost.reasons, lost.pose) == ("invalid", ("not_located",), None)
            assert lost.regions[0].reflectance is None


def test_a_stain_fails_the_part_wherever_it_lies_and_glare_never_passes(tmp_path):
    with running(commissioned(tmp_path)) as bench:
        view = bench.station.line.view
        assert bench.measure("unsearched", STAINED).defects is None
        assert view.marked is None
        run_job(bench, defects=Defects(areas=(Region("face", 72, 56, 176, 128),)))
        bench.teach(CLEAN)

        within = bench.measure("within", STAINED)
        assert (within.verdict, within.regions[0].verdict) == ("fail", "fail")
        glaring = bench.measure("glaring", Part(GREY, stain=Stain(10 * GREY, -66, 40, 12)))
        assert (glaring.verdict, glaring.reasons) == ("invalid", ("area_unread",))
        beside = bench.measure("beside", Part(GREY, stain=Stain(0.8 * GREY, -66, 40, 12)))
        assert (beside.verdict, beside.reasons) == ("fail", ("defect",))
        assert beside.regions[0].verdict == "pass"
        assert bench.measure("none", EMPTY_BELT).reasons == ("empty_belt",)
        clean = bench.measure("clean", CLEAN)
        bench.wait(lambda: view.latest.measurement.seq == clean.seq)
        assert heat_map(view.latest.maps).seq == clean.seq

        marked = heat_map(view.marked)
        assert marked.seq == beside.seq
        picture = np.frombuffer(marked.levels, np.uint8).reshape(-1, marked.columns)
        dots = picture.shape[1] / 176
        assert (
            picture[round((160 - 56) * dots), round((94 - 72) * dots)] > 200 > 60 > picture[14, 14]
        )
        with pytest.raises(SpectragateError, match="outside the frame"):
            run_job(bench, "wide", defects=Defects(areas=(Region("all", 0, 0, 400, 100),)))


def test_a_moving_part_under_room_light_is_clean_to_its_edges_and_fails_alike_later(tmp_path, cli):
    commissioned(tmp_path)
    line = {"moving": True, "belt_speed_m_s": 0.05, "px_per_m": 8000}
    folder = configure(tmp_path, line, belt={"speed_m_s": 0.05}, failed_parts={"keep_mb": 9})
    with running(folder) as bench:
        bench.perform_on(MeasureTravel(), [STAINED] * 3)
        run_job(bench, locate=Locate(OUTLINE), defects=Defects())
        bench.hardware.booth.ambient = 0.1
        assert bench.measure("clean", CLEAN).defects == ()
        failed = bench.measure("stained", STAINED)
    (defect,) = failed.defects
    assert (defect.x + defect.width / 2, defect.y + defect.height / 2) == pytest.approx(
        (180, 110), abs=3
    )
    (again,) = cli("measure", tmp_path, "--frames", *kept(folder), "--json").json
    assert again["reflectance"] == failed.regions[0].reflectance
    assert again["defects"] == msgspec.to_builtins(list(failed.defects))


def test_failed_parts_are_kept_under_the_cap_and_outlive_their_calibration_and_job(tmp_path, cli):
    folder = commissioned(tmp_path / "line", failed_parts={"keep_mb": 2})
    with running(folder) as bench:
        run_job(bench, locate=Locate(OUTLINE), defects=Defects())
        bench.teach(CLEAN)
        scenes = [STAINED] * 3 + [CLEAN, Part(0.9 * GREY), replace(STAINED, rotation_deg=9)]
        *_, dark, turned = (bench.measure("part", scene) for scene in scenes)
        bench.hardware.booth.led_output *= 0.9
        bench.perform(Standardize())
        bench.teach(Part(LIGHT), replace=True)
    places = kept(folder)
    assert [int(place.name[17:]) for place in places] == [dark.seq - 2, dark.seq, turned.seq]
    files = {file.stat().st_ino: file.stat().st_size for file in folder.failed_parts.glob("*/*")}
    assert sum(files.values()) <= 2e6

    for place, then in zip(places[1:], (dark, turned), strict=True):
        copy = shutil.copytree(place, tmp_path / place.name)
        (now,) = cli("measure", folder.root, "--frames", copy, "--json").json
        region = then.regions[0]
        assert (now["reflectance"], now["uncertainty"]) == (region.reflectance, region.uncertainty)
        assert (now["verdict"], now["flags"]) == ("fail", list(region.flags))
        assert now["defects"] == msgspec.to_builtins(list(then.defects))

    told = cli("measure", folder.root, "--frames", copy, "--maps", tmp_path / "maps")
    assert f"{copy.name}: fail" in told.out
    (stain,) = turned.defects
    cube = spectral.open_image(str(tmp_path / "maps" / f"{copy.name}.hdr"))
    x, y = (stain.x + stain.width // 2) // 2, (stain.y + stain.height // 2) // 2
    assert cube[y - 3 : y + 3, x - 3 : x + 3].mean() == pytest.approx(0.8 * 0.3, abs=0.015)


def test_a_disk_that_stalls_costs_frames_and_no_part(tmp_path, monkeypatch, cli):
    folder, disk = commissioned(tmp_path, failed_parts={"keep_mb": 99}), threading.Event()
    add = recorder.FolderQuota.add
    monkeypatch.setattr(recorder.FolderQuota, "add", lambda *what: disk.wait() and add(*what))
    monkeypatch.setattr(recorder, "MOST_WAITING_BYTES", 1_000_000)
    with running(folder) as bench:
        try:
            cli("job", "new", tmp_path, "a", "--outline", "64,48,192,144", "--defects", "1.2,144")
            bench.perform(SelectJob("a"))
            assert [bench.measure("part", STAINED).verdict for _ in range(4)] == ["fail"] * 4
        finally:
            disk.set()
        assert (bench.station.reporter.missed, len(bench.events("frames_not_kept"))) == (0, 1)
    assert len(kept(folder)) == 2


def test_a_sample_in_view_is_mapped(tmp_path, cli):
    commissioned(tmp_path)
    (sample,) = cli("measure", tmp_path, "Carrot", "--maps", tmp_path / "maps", "-y", "--json").json
    cube = spectral.open_image(str(tmp_path / "maps" / "Carrot.hdr"))
    assert (
        colour_errors(cube[45:75, 60:100].mean(axis=(0, 1)), np.array(sample["reflectance"])) < 0.3
    )


_COUNT_KERNELS = """
import pathlib, sys
from spectragate.imaging.kernels import differences, formula, moments, plane_sums, ratios, sweep
from tests.station.test_whole_field import STAINED, running
from spectragate.station.store.folder import Folder

def loaded():
    modules = differences, formula, moments, plane_sums, ratios, sweep
    kernels = (k for m in modules for k in vars(m).values())
    return [len(k.overloads) for k in kernels if hasattr(k, "overloads")]

with running(Folder(pathlib.Path(sys.argv[1]))) as bench:
    bench.wait_until("ready")
    before = loaded()
    assert bench.measure("first", STAINED).defects
    assert loaded() == before
"""


def test_a_fresh_station_has_every_kernel_loaded_before_it_says_ready(tmp_path, pytestconfig):
    with running(commissioned(tmp_path)) as bench:
        run_job(bench, locate=Locate(OUTLINE), defects=Defects())
    command = [sys.executable, "-c", _COUNT_KERNELS, tmp_path]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
