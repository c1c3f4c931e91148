from dataclasses import replace

import numpy as np
import pytest

from spectragate.colorimetry.agreement import colour_errors
from spectragate.spectra.reading import read_spectra
from spectragate.spectra.writing import write_spectra
from tests.models.correction.instruments import glossier
from tests.models.imager import paints
from tests.reports.reader import read_page, table_under

CHART = paints(60)
FIT = ("correction", "fit", "measured.csv", "reference.csv", "-o", "c.json")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = (("unfamiliar",),) + ((),) * 59
    write_spectra("measured.csv", replace(CHART, uncertainty=np.full(60, 0.001), flags=flags))
    write_spectra("reference.csv", glossier(CHART).select(CHART.names[:9]))


def test_pick_then_fit_then_apply(cli):
    picked = cli("correction", "pick", "measured.csv", "-n", 12).out.splitlines()
    assert cli("correction", "pick", "measured.csv", "--json").json == picked
    write_spectra("reference.csv", glossier(CHART).select(picked))
    fitted = cli(*FIT, "--json").json
    assert (fitted["method"], fitted["samples"], fitted["strength"]) == ("bayes", 12, 1)

    assert cli("correction", "apply", "c.json", "measured.csv", "-o", "out.csv").code == 0
    corrected = read_spectra("out.csv")
    assert corrected.names == CHART.names
    assert colour_errors(corrected.reflectance, glossier(CHART, 0).reflectance).mean() < 0.05
    assert corrected.uncertainty == pytest.approx(fitted["after"]["bound"], rel=1e-3)
    assert corrected.flags[:2] == (("unfamiliar",), ())


def test_apply_names_the_samples_that_the_fit_says_nothing_about(cli):
    cli(*FIT, "--method", "r-model")
    write_spectra("odd.csv", replace(CHART.select(["paint 3"]), reflectance=np.full((1, 31), 1.3)))
    assert "'paint 3'" in cli("correction", "apply", "c.json", "odd.csv", "-o", "out.csv").err
    assert read_spectra("out.csv").flags == (("outside_correction",),)


def test_the_report_agrees_with_the_command_and_names_the_worst_sample(cli, tmp_path):
    reference = glossier(CHART).select(CHART.names[:9])
    reference.reflectance[4] += 0.01
    write_spectra("reference.csv", reference)
    fitted = cli(*FIT, "--method", "berns-petersen", "--report", "r.html", "--json").json
    page = read_page(tmp_path / "r.html")

    errors = table_under(page, "Errors")
    published = {"r-model", "berns-petersen", "bde", "exhaustive"}
    assert set(errors) == {"none", "bayes", "surface", *published}
    assert errors["berns-petersen"][0] == f"{fitted['after']['mean']:.2f}"
    under_f2 = colour_errors(CHART.reflectance[:9], reference.reflectance, "F2")
    assert errors["none"][6:9] == [f"{f(under_f2):.2f}" for f in (np.mean, np.median, np.max)]
    # Nine wins in nine happen by chance twice in 2 ** 9.
    assert table_under(page, "Is the difference real?")["none"][:3] == [
        "9 of 9",
        "0.0039",
        "better",
    ]
    assert next(iter(table_under(page, "The worst samples"))) == "paint 4"
    assert len(page.find_all("svg")) == 7


def test_a_report_on_instruments_that_agree_exactly_says_so(cli, tmp_path):
    write_spectra("reference.csv", CHART.select(CHART.names[:6]))
    assert "support no correction" in cli(*FIT, "--report", "r.html").out
    tests = table_under(read_page(tmp_path / "r.html"), "Is the difference real?")
    assert tests["none"][:3] == ["0 of 6", "1", "undecided"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--bands", 4), "--bands needs --method"),
        (("--report", "c.json"), "also uses it"),
        (("-o", "reference.csv"), "also uses it"),
    ],
)
def test_a_fit_that_would_mislead_or_lose_a_file_is_refused(cli, tmp_path, options, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    outcome = cli(*FIT, *options)
    assert outcome.code == 1
    assert message in outcome.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
