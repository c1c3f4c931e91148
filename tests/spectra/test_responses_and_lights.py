import shutil
from dataclasses import replace

import numpy as np
import pytest

from spectragate.errors import InputError
from spectragate.spectra.lights import Lights, Setup
from spectragate.spectra.reading import read_lights, read_responses
from spectragate.spectra.tables import Responses
from spectragate.spectra.writing import write_lights, write_responses
from tests.spectra.support import save, save_workbook, turned

LIGHTS = Lights(("A", "-1"), ("450", "630"), ((0.25, 1.0), (0.5, 0.0)))
CAPTURE = Responses(
    ("navy", "=red"),
    ("A:R", "A:G"),
    np.array([[0.125, -0.002], [1.025, 0.5]]),
    np.array([0.00012, 0.00034]),
    Setup(LIGHTS, "Maker M1", "plate 7"),
)
CLEAN = [
    ["name", "A:R", "A:G"],
    ["@white", "0.00012", "0.00034"],
    ["navy", "0.125", "-0.002"],
    ["=red", "1.025", "0.5"],
]
HEADER, WHITE, *BODY = CLEAN
VARIANTS = {
    "semicolons": ([[cell.replace(".", ",") for cell in row] for row in CLEAN], ";", "utf-16"),
    "titles and units": ([["Line 1"], ["Shift", "2"], HEADER, ["", "-", "-"], WHITE, [], *BODY],),
    "other title, white last": ([["Trial"], ["Probe", "A : R", "A:G"], *BODY, WHITE],),
    "extra columns": ([["", *HEADER, "temp", "by"], *(["1", *r, "21", "Jo"] for r in CLEAN[1:])],),
    "turned": (turned(CLEAN),),
    "through a spreadsheet": ([HEADER, ["=@White", "1.2E-04", "3.4E-04"], *BODY],),
    "typographic minus": ([[cell.replace("-", "\u2212") for cell in row] for row in CLEAN],),
}


def assert_is_the_capture(responses):
    assert (responses.names, responses.channels) == (CAPTURE.names, CAPTURE.channels)
    np.testing.assert_array_equal(responses.values, CAPTURE.values)
    np.testing.assert_array_equal(responses.white, CAPTURE.white)


@pytest.mark.parametrize("variant", VARIANTS)
def test_responses_as_people_save_them_read_as_the_clean_ones(tmp_path, variant):
    assert_is_the_capture(read_responses(save(tmp_path / "r.csv", *VARIANTS[variant])))


def test_lights_come_from_a_workbook_with_leds_named_by_numbers(tmp_path):
    rows = [["Light", 450, 630], ["A", 0.25, 1], [-1, 0.5, 0]]
    assert read_lights(save_workbook(tmp_path / "l.xlsx", "0%", notes=[["x"]], duty=rows)) == LIGHTS


def test_channels_match_in_another_case():
    assert CAPTURE.select_channels(["a:g"]).values.tolist() == [[-0.002], [0.5]]


def test_written_tables_come_back_with_their_setup(tmp_path):
    write_responses(tmp_path / "r.csv", CAPTURE)
    write_lights(tmp_path / "l.tsv", LIGHTS)
    assert (tmp_path / "r.csv").read_text().splitlines()[1] == "@white,0.00012,0.00034"
    assert_is_the_capture(read_responses(tmp_path / "r.csv"))
    assert read_responses(tmp_path / "r.csv").setup == CAPTURE.setup
    assert read_lights(tmp_path / "l.tsv") == LIGHTS


def test_a_setup_stays_with_its_table_when_samples_are_taken_out(tmp_path):
    write_responses(tmp_path / "r.csv", CAPTURE)
    assert read_responses(save(tmp_path / "r.csv", CLEAN[:-1], ";")).setup == CAPTURE.setup


@pytest.mark.parametrize("white", [CAPTURE.white, None])
def test_a_setup_does_not_attach_to_another_table(tmp_path, white):
    path = tmp_path / "r.csv"
    write_responses(path, replace(CAPTURE, white=white))
    other = replace(CAPTURE, values=CAPTURE.values / 2, white=CAPTURE.white * 1.01)
    write_responses(tmp_path / "other.csv", other)
    shutil.copy(tmp_path / "other.csv", path)
    with pytest.raises(InputError, match=r"written for another table.*setup=ignore"):
        read_responses(path)
    assert read_responses(path, setup="ignore").setup == Setup()


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([*CLEAN, ["grey", "0.1", ""]], "row 5, 'grey', has no number under 'A:G'"),
        ([HEADER, ["#NAME?", *WHITE[1:]], *BODY], "a spreadsheet has put #NAME"),
        ([HEADER, ["@white", "0", "1"], *BODY], "above 0"),
        ([HEADER, ["navy", "0.1", "#DIV/0!"]], "no number under 'A:G'"),
        ([*CLEAN, WHITE], "only one row @white"),
        ([row[1:] for row in CLEAN], "no names"),
        (CLEAN[1:], "numbers where the titles"),
        ([HEADER, ["navy", "1.234", "987"]], "decimals or thousands"),
        ([[*HEADER, "flags"], [*BODY[0], "invalid"]], "flagged invalid"),
    ],
)
def test_responses_that_could_be_misread_are_refused(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_responses(save(tmp_path / "r.csv", rows))


def test_counts_with_thousands_marks(tmp_path):
    path = save(tmp_path / "r.csv", [HEADER, ["navy", "1.234", "20.345,5"]], ";")
    assert read_responses(path).values.tolist() == [[1234, 20345.5]]


def test_duties_in_percent_need_saying_so(tmp_path):
    path = save(tmp_path / "l.csv", [["name", "450", "630"], ["A", "25", "100"], ["-1", "50", "0"]])
    with pytest.raises(InputError, match="scale=percent"):
        read_lights(path)
    assert read_lights(path, scale="percent") == LIGHTS


def test_colour_channels_down_a_column_are_channels_with_no_white_row(tmp_path):
    rows = [["", "001", "002"], ["A:R", "0.1", "0.4"], ["A:G", "0.2", "0.5"], ["A:B", "0.3", "0.6"]]
    responses = read_responses(save(tmp_path / "r.csv", rows))
    assert (responses.names, responses.channels) == (("001", "002"), ("A:R", "A:G", "A:B"))
    assert responses.values[1].tolist() == [0.4, 0.5, 0.6]


def test_numbered_samples_under_no_title_keep_their_first_row(tmp_path):
    rows = [["", "blue", "red"], ["0", "512", "90"], ["1", "77", "1800"], ["2", "5", "6"]]
    responses = read_responses(save(tmp_path / "r.csv", rows))
    assert (responses.names, responses.channels) == (("0", "1", "2"), ("blue", "red"))
