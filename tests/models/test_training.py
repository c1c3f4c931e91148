from dataclasses import replace

import numpy as np
import pytest

from spectragate.errors import InputError
from spectragate.models.file import decode_model, encode_model
from spectragate.models.training import METHODS, train
from spectragate.spectra.tables import Responses, Spectra
from tests.models.imager import CHANNELS, capture, errors_of, paints

CHART, PARTS = paints(100), paints(200, seed=1)
RESPONSES = capture(CHART)


@pytest.fixture(autouse=True)
def short_swarms(monkeypatch):
    monkeypatch.setattr("spectragate.models.swarm.ITERATIONS", 500)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_travels_in_a_file_and_ignores_the_order_of_rows_and_columns(method):
    model = train(RESPONSES, CHART, method)
    shuffled = RESPONSES.select(RESPONSES.names[::-1]).select_channels(
        [CHANNELS[column] for column in (4, 0, 5, 2, 1, 3)]
    )
    other = train(shuffled, CHART.select(sorted(CHART.names)), method)
    ours, theirs = (
        m.predict(capture(PARTS)) for m in (model, decode_model(encode_model(other), "a file"))
    )
    assert np.array_equal(ours.reflectance, theirs.reflectance)
    assert np.array_equal(ours.uncertainty, theirs.uncertainty)
    assert np.median(errors_of(model, capture(PARTS), PARTS)) < 5


def test_the_cross_validated_error_foretells_the_error_on_other_samples():
    model = train(RESPONSES, CHART)
    later = errors_of(model, capture(PARTS, seed=1), PARTS).mean()
    assert model.training.cross_validated.de2000["D65"].mean == pytest.approx(later, rel=0.25)


def test_repeated_captures_do_not_flatter_the_cross_validated_error():
    names = tuple(f"{name} take {take}" for take in range(3) for name in CHART.names)
    chart = Spectra(names, np.tile(CHART.reflectance, (3, 1)))
    thrice = Responses(names, CHANNELS, np.tile(RESPONSES.values, (3, 1)))
    once, repeated = (
        train(*tables, "wt-nonlin").training.cross_validated.de2000["D65"].mean
        for tables in ((RESPONSES, CHART), (thrice, chart))
    )
    assert repeated == pytest.approx(once, rel=0.05)


def test_references_that_were_not_captured_are_left_out():
    assert train(RESPONSES.select(CHART.names[:24]), CHART).training.samples == 24


def test_progress_rises_within_its_range():
    shares = []
    train(RESPONSES, CHART, "pi", progress=shares.append)
    assert shares == sorted(set(shares))
    assert 0 < shares[0] < shares[-1] <= 1


def with_column(column, values):
    changed = RESPONSES.values.copy()
    changed[:, column] = values
    return replace(RESPONSES, values=changed)


@pytest.mark.parametrize(
    ("responses", "message"),
    [
        (replace(RESPONSES, names=("A1", *CHART.names[1:])), "no row named 'A1'"),
        (RESPONSES.select(CHART.names[:10]), "too few samples.* has 10 .* needs 16"),
        (RESPONSES.select([]), "too few samples"),
        (with_column(2, 0), "'cold:B' is dead"),
        (with_column(2, 1), "'cold:B' is dead or saturated"),
        (with_column(4, 2 * RESPONSES.values[:, 1]), "'warm:G' is a duplicate of 'cold:G'"),
        (replace(RESPONSES, values=RESPONSES.values[::-1]), "each name stands for the same sample"),
        (Responses(CHART.names, tuple(map(str, range(129))), np.ones((100, 129))), "1 to 128"),
    ],
)
def test_a_bad_training_set_is_refused_with_its_cause(responses, message):
    with pytest.raises(InputError, match=message):
        train(responses, CHART)


def test_only_the_default_takes_fewer_samples_than_channels():
    chart = paints(24)
    values = np.hstack([capture(chart, seed=seed).values for seed in range(8)])
    responses = Responses(chart.names, tuple(f"led {number}" for number in range(48)), values)
    assert train(responses, chart).training.cross_validated.de2000["D65"].mean < 2
    with pytest.raises(InputError, match=r"too few samples.* needs 50"):
        train(responses, chart, "pi")


def test_an_unknown_method_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"unknown method 'psi'.*gcbbpso-nonlin"):
        train(RESPONSES, CHART, "psi")
