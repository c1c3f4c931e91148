import csv
from dataclasses import replace

import pytest

from spectragate.spectra.writing import write_responses, write_spectra
from tests.models.imager import CHANNELS, capture, paints
from tests.reports.reader import read_page, table_under

STUDY = ("study", "train.csv", "train_reference.csv")
TESTS = [word for n in ("one", "two") for word in ("--test", f"{n}.csv", f"{n}_reference.csv")]
COLD = "=$1<b>$"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    channels = tuple(channel.replace("cold", COLD) for channel in CHANNELS)
    for seed, (name, count) in enumerate({"train": 80, "one": 30, "two": 2}.items()):
        write_spectra(f"{name}_reference.csv", paints(count, seed))
        write_responses(f"{name}.csv", replace(capture(paints(count, seed)), channels=channels))


def test_the_report_the_table_and_the_result_agree(cli, tmp_path):
    one_light, both = cli(*STUDY, *TESTS, "-o", "r.html", "--json").json["best"]
    assert both["cross_validated"]["mean"] < one_light["cross_validated"]["mean"] / 2

    with (tmp_path / "r.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 3 * 6
    assert rows[0]["method"] == both["method"]
    assert float(rows[0]["test2_p95"]) == pytest.approx(both["tests"][1]["p95"], rel=1e-5)
    assert not rows[0]["lights"].startswith("=")

    page = read_page(tmp_path / "r.html")
    first = [f"{COLD} + warm", both["method"], f"{both['cross_validated']['mean']:.2f}"]
    assert table_under(page, "The ranking")["1"][:3] == first
    assert table_under(page, "The charts")["test 2"] == ["two.csv", "2", "0", "0"]
    assert COLD in [text.get_text() for text in page.select("svg text")]


def test_a_study_needs_no_test_chart_and_replaces_its_own_table(cli, tmp_path):
    for method in ("pi", "rls"):
        outcome = cli(*STUDY, "--method", method, "--most-lights", 1, "-o", "r.html")
    assert "the 2 with up to 1 of the 2 lights" in outcome.out
    assert (tmp_path / "r.csv").read_text().count(",rls,") == 2


@pytest.mark.parametrize("report", ["train.html", "one.html", "r.csv"])
def test_the_table_never_takes_the_place_of_another_file(cli, tmp_path, report):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    outcome = cli(*STUDY, "-o", report)
    assert outcome.code == 1
    assert "another name" in outcome.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
