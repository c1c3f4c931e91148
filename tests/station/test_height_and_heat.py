"""Parts that lie higher or are warmer than their standard, with and without a reading."""

import numpy as np
import pytest
import tifffile
from msgspec.structs import replace

from spectragate.contract.commands import NamePart, SelectJob, Standardize, Teach, no_progress
from spectragate.errors import InputError
from spectragate.offline import failed_part_in
from spectragate.simulator.scenes import BELT, EMPTY_BELT, Part
from spectragate.spectra.writing import write_spectra
from spectragate.station.reporter import Author
from spectragate.station.store.references import booth_history
from tests.rig.bench import ENGINEER, configure, running
from tests.rig.designed import designed
from tests.rig.plant import SAMPLES

NM = np.arange(400, 701, 10)
PALE, ORANGE = np.full(31, 0.6), 0.06 + 0.75 / (1 + np.exp((575 - NM) / 14))


@pytest.fixture
def bench(tmp_path):
    with running(designed(tmp_path)) as bench:
        yield bench


def told(bench, part, **readings):
    bench.wait_until("ready")
    bench.perform(NamePart(f"P{bench.journal.last()}", **readings))
    return bench.measure("part", part)


def select(bench, text):
    (bench.station.folder.jobs / "job.toml").write_text(text)
    bench.perform(SelectJob("job"))


def test_a_height_that_comes_with_the_id_is_corrected_for_and_kept(bench):
    bench.teach(Part(PALE), height_mm=0)
    raised = Part(PALE, height_mm=20)
    assert bench.measure("untold", raised).regions[0].difference > 1.5
    found = told(bench, raised, height_mm=20)
    assert (found.verdict, found.height_mm, found.temperature_c) == ("pass", 20, None)
    assert found.regions[0].difference < min(0.15, found.regions[0].difference_uncertainty)
    # Its reading is lost, but others have shown how far parts may lie.
    assert bench.measure("dark", Part(0.93 * PALE, height_mm=20)).verdict == "unsure"


def test_a_declared_height_keeps_a_raised_dark_part_from_passing(bench):
    select(bench, "height_tolerance_mm = 10")
    bench.teach(Part(PALE))
    (region,) = bench.measure("dark", Part(0.945 * PALE, height_mm=10)).regions
    assert region.difference < 0.6
    assert region.verdict == "unsure"


def test_teaching_proposes_wider_tolerances_only_for_parts_that_scatter(bench):
    def proposed(parts):
        return bench.perform_on(Teach(parts=len(parts), replace=True), parts).wider_tolerances

    assert proposed([Part(PALE)] * 5) == {}
    wider = proposed([Part(PALE, height_mm=mm) for mm in (-5, -2, 0, 3, 5)])
    assert wider == {"height_tolerance_mm": pytest.approx(8, abs=2)}
    wider = proposed([Part(ORANGE, warmer_k=k) for k in (0, 4, 8, 12, 16)])
    assert wider["temperature_tolerance_k"] == pytest.approx(13, abs=5)


@pytest.mark.parametrize("reading", ["height_mm", "temperature_c"])
def test_readings_for_only_some_taught_parts_are_refused(bench, reading):
    bench.wait_until("ready")
    bench.perform(NamePart("first", **{reading: 5}))
    with pytest.raises(InputError, match="for all, or for none"):
        bench.teach(Part(PALE, height_mm=5))


def test_cooling_parts_teach_the_station_to_correct_for_warmth(bench, cli):
    bench.teach(Part(ORANGE, warmer_k=10), temperature_c=33)
    hot, path = Part(ORANGE, warmer_k=45), bench.station.folder.root
    before = told(bench, hot, temperature_c=68)
    assert (before.verdict, before.regions[0].difference > 1) == ("unsure", True)
    degrees = "--temperature", 50, "--temperature", 35, "--temperature", 23
    assert cli("cool", path, "Carrot", "Banana", *degrees, "--json").json["edge_nm_per_k"] is None
    learnt = cli("cool", path, "Pork", "Smurf", *degrees, "--json").json
    assert learnt["edge_nm_per_k"] == pytest.approx(0.1, abs=0.03)
    (after,) = told(bench, hot, temperature_c=68).regions
    assert after.difference < min(0.4, after.difference_uncertainty)
    assert cli("cool", path, "--forget", "--json").json["readings"] == 0
    assert told(bench, hot, temperature_c=68).regions[0].difference > 1


def test_a_warm_samples_map_is_corrected_as_its_reading_is(bench, cli, tmp_path):
    path, degrees = bench.station.folder.root, ("--temperature", 50, "--temperature", 23)
    assert cli("cool", path, "Orange", "Cyan", "Banana", *degrees).code == 0
    options = "--temperature", 60, "--maps", tmp_path / "maps", "--yes", "--json"
    (sample,) = cli("measure", path, "Orange", *options).json
    lab = tifffile.imread(tmp_path / "maps" / "Orange.lab.tif")[50:70, 70:90].mean(axis=(0, 1))
    assert lab == pytest.approx([sample[axis] for axis in "Lab"], abs=0.2)


def test_a_warm_sample_is_not_learnt_as_a_material(bench, cli, tmp_path):
    path, lab = bench.station.folder.root, tmp_path / "lab.csv"
    names = ["Carrot", "Banana", "Pork", "Smurf", "Cyan", "Orange"]
    write_spectra(lab, SAMPLES.select(names))
    measuring = "measure", path, *names, "--material", "lacquer", "--temperature"
    assert "only samples at 18 to 28 C are kept" in cli(*measuring, 55).err
    assert "0 of the samples" in cli("material", "add", path, "lacquer", lab).err
    assert cli(*measuring, 25).code == 0
    cool = cli("material", "add", path, "lacquer", lab, "--json").json
    assert cli(*measuring, 55).code == 0
    assert cli("material", "add", path, "lacquer", lab, "--json").json["before"] == cool["before"]


def test_a_sample_is_judged_against_a_warm_standard_only_with_its_temperature(bench, cli):
    path, degrees = bench.station.folder.root, ("--temperature", 50, "--temperature", 23)
    assert "In jobs with no material" in cli("cool", path, "Orange", "Cyan", "Banana", *degrees).out
    orange = SAMPLES.select(["Orange"]).reflectance[0]
    bench.teach(Part(orange, warmer_k=27), temperature_c=50)
    (untold,) = cli("measure", path, "Orange", "--json").json
    assert (untold["verdict"], untold["dE"]) == ("measured", None)
    assert "so give --temperature" in cli("measure", path, "Orange").out
    assert cli("measure", path, "Orange", "--temperature=23", "--json").json[0]["verdict"] == "pass"


@pytest.mark.parametrize(
    ("taught_c", "sample_c", "reasons"),
    [
        (28, None, ["no_temperature"]),  # the job allows for 2 K, and the sample may be at 23 C
        (None, 23, ["no_taught_temperature"]),
        (24.5, None, []),
        (None, None, []),
    ],
)
def test_a_sample_is_not_judged_if_it_may_be_colder_than_its_standard(
    bench, cli, taught_c, sample_c, reasons
):
    bench.teach(Part(SAMPLES.select(["Orange"]).reflectance[0]), temperature_c=taught_c)
    told = ("--temperature", sample_c) if sample_c else ()
    (found,) = cli("measure", bench.station.folder.root, "Orange", *told, "--json").json
    assert (found["verdict"], found["reasons"]) == ("measured" if reasons else "pass", reasons)


def test_parts_that_cooled_vouch_only_for_colours_like_their_own(bench, cli):
    degrees = "--temperature", 50, "--temperature", 23
    for names in ["Gray-80", "Gray-70", "Gray-50"], ["Smurf", "Blue Sky", "Cyan"]:
        assert cli("cool", bench.station.folder.root, *names, *degrees).code == 0
        bench.teach(Part(ORANGE), temperature_c=23)
        (region,) = told(bench, Part(ORANGE, warmer_k=30), temperature_c=53).regions
        assert region.difference < region.difference_uncertainty


def test_how_far_parts_lie_outlasts_a_restart_and_ends_with_new_tolerances(tmp_path):
    folder, dark = designed(tmp_path), Part(0.93 * PALE, height_mm=20)
    with running(folder) as bench:
        select(bench, "")
        bench.teach(Part(PALE), height_mm=0)
        told(bench, Part(PALE, height_mm=20), height_mm=20)
    with running(folder) as bench:
        assert bench.measure("untold", dark).verdict == "unsure"
        select(bench, "height_tolerance_mm = 0.5")
        assert bench.measure("untold", Part(PALE)).verdict == "pass"


def test_a_stray_reading_is_named_everywhere_until_it_is_forgotten(tmp_path, cli):
    folder, named = designed(tmp_path), "temperature of 250 C for 'stray'"
    with running(folder) as bench:
        bench.teach(good := bench.hardware.part("Carrot"), temperature_c=23)
        bench.perform(NamePart("stray", temperature_c=250))
        bench.measure("stray", good)
        told(bench, good, temperature_c=23)
        assert "seldom_passes" not in bench.alarms  # every part has had its own reading
        assert bench.measure("untold", good).verdict == "unsure"
        assert named in bench.wait(lambda: bench.alarms.get("seldom_passes"))
    with running(folder) as bench:
        bench.wait_until("ready")
        assert "job forget-readings" in bench.alarms["seldom_passes"]
        told(bench, good, temperature_c=23)
        assert named in cli("budget", tmp_path).err
        assert "unsure" in cli("measure", tmp_path, "Carrot").out
        assert named in cli("job", "forget-readings", tmp_path).out
        assert named in bench.events("readings_forgotten")[0].message
        assert "seldom_passes" not in bench.alarms
        assert bench.measure("untold", good).verdict == "pass"
        assert "remembers no" in cli("job", "forget-readings", tmp_path).err


def test_a_failed_part_is_judged_again_with_the_reach_of_its_time(tmp_path):
    with running(configure(designed(tmp_path).root, failed_parts={"keep_mb": 50})) as bench:
        bench.teach(Part(PALE), height_mm=0)
        told(bench, Part(PALE, height_mm=20), height_mm=20)
        (then,) = bench.measure("dark", Part(0.5 * PALE)).regions
    (kept,) = bench.station.folder.failed_parts.glob("2*")
    (again,) = failed_part_in(kept, None, (), False).measure(None, no_progress)
    assert again.uncertainty == pytest.approx(then.uncertainty, abs=0.02)


def test_a_part_with_no_reading_is_taken_to_be_like_its_standard(bench):
    bench.teach(raised := Part(PALE, height_mm=20), height_mm=20)
    assert bench.measure("untold", raised).regions[0].difference_uncertainty < 0.3


def test_a_standard_whose_height_was_corrected_by_another_slope_passes_nothing(bench):
    bench.teach(Part(PALE, height_mm=20), height_mm=20)
    history = booth_history(bench.station.folder)
    _, booth = history.current()
    steeper = {led: 2 * per_mm for led, per_mm in booth.light_per_mm.items()}
    history.add(replace(booth, light_per_mm=steeper), Author(ENGINEER, None), "", "", ())
    bench.perform(Standardize())
    found = told(bench, Part(1.07 * PALE, height_mm=20), height_mm=20)
    assert (found.regions[0].difference < 0.5, found.verdict) == (True, "unsure")


def test_no_height_makes_the_empty_belt_pass(bench):
    with pytest.raises(InputError, match="cannot be told from the empty belt"):
        bench.teach(Part(0.9 * BELT, height_mm=30), height_mm=30)
    bench.teach(Part(0.9 * BELT), height_mm=0)
    assert told(bench, EMPTY_BELT, height_mm=30).reasons == ("empty_belt",)


def test_a_part_that_the_distance_sensor_did_not_see_is_invalid(tmp_path):
    sensor = {"height_sensor": {"heights_mm": [10, -10]}}
    with running(configure(designed(tmp_path).root, controller=sensor)) as bench:
        assert bench.measure("far off", Part(PALE, height_mm=12)).reasons == ("no_height",)
        assert told(bench, Part(PALE, height_mm=12), height_mm=12).verdict == "measured"
