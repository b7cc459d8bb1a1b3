"""Shifts, trends and seasons make no edges, and hide none."""

import numpy as np
import pytest
import scipy.sparse

import tensormill as tm
from tensormill.cli.main import invoke

TIMES = np.arange(168)
WEEK = np.where(TIMES % 7 < 5, 1, 0.2)


def drifting(kind, generator):
    """Six independent series, which change at nearby times."""
    noise, since = generator.normal(size=(6, len(TIMES))), TIMES - 60 - np.arange(6)[:, None]
    return {
        "starts": (since > 0) * (8 + noise),
        "ends": generator.poisson(20 * (since < 0)),
        "shifts": noise + 6 * (since > 0),
        "trends": noise + since / 20,
        "season": noise + 3 * np.sin(2 * np.pi * since / 12),
        "weeks that start": generator.poisson(30 * WEEK * (since > 0)),
    }[kind].astype(float)


def edges(values, **options):
    return tm.granger(values, threads=1, **options).parts["edges"].tolist()


@pytest.mark.parametrize("kind", ["starts", "ends", "shifts", "trends", "season", "weeks that start"])
def test_a_shared_drift_is_no_edge_and_an_effect_beneath_it_is(kind):
    """At the stated rate, over 3 runs of 12 have an edge 2 times in 1,000."""
    generator = np.random.default_rng(0)
    runs = [drifting(kind, generator) for _ in range(12)]
    assert sum(bool(edges(values)) for values in runs) <= 3
    plain = tm.granger(runs[0], detrend=False, fdr=1)
    assert plain.parts["edge_p"].min() < 1e-4
    runs[0][4, 1:] += runs[0][2, :-1]
    assert [2, 4] in edges(runs[0])


def test_a_cycle_that_no_calendar_has_is_no_edge():
    generator, wave = np.random.default_rng(0), 3 * np.sin(2 * np.pi * (TIMES - np.arange(6)[:, None]) / 9.3)
    assert sum(bool(edges(wave + generator.normal(size=wave.shape))) for _ in range(12)) <= 3


@pytest.mark.parametrize("points", [120, 160], ids=["too few for a baseline", "just enough"])
def test_a_season_that_comes_round_two_or_three_times_is_no_edge(points):
    """At the stated rate, over 5 runs of 30 have an edge 3 times in 1,000."""
    generator = np.random.default_rng(0)
    wave = 3 * np.sin(2 * np.pi * (TIMES[:points] - 2 * np.arange(8)[:, None]) / 52.18)
    runs = [wave + generator.normal(size=wave.shape) for _ in range(30)]
    assert sum(bool(edges(values)) for values in runs) <= 5
    runs[0][4, 1:] += runs[0][2, :-1]
    assert [2, 4] in edges(runs[0])


def test_only_the_series_that_drift_are_touched():
    values = np.random.default_rng(0).normal(size=(4, len(TIMES)))
    values[1, 1:] += 0.7 * values[0, :-1]
    values[2, 90:] += 5
    values[3] += 6 * WEEK
    model, plain = (tm.granger(values, lags=1, detrend=detrend) for detrend in (True, False))
    assert model.parts["baseline_pieces"].tolist() == [0, 0, 2, 0]
    assert model.parts["baseline_period"].tolist() == [0, 0, 0, 7]
    assert model.parts["edges"][0].tolist() == [0, 1]
    assert model.parts["edge_f"][0] == pytest.approx(plain.parts["edge_f"][0])


def test_coefficients_keep_their_units_across_a_shift_and_gaps():
    generator = np.random.default_rng(0)
    values = generator.normal(size=(2, 3000))
    values[1, 1:] += 0.5 * values[0, :-1]
    values[0, 1000:] += 20
    x = tm.tensor(
        np.ma.array(values * [[1], [10]], mask=generator.random(values.shape) < 0.1), absent="unobserved"
    )
    assert tm.granger(x, lags=1, ridge=0).parts["coefficients"][1, 1, 0] == pytest.approx(5, abs=0.5)


def test_sparse_series_read_in_spans_have_the_same_baselines(monkeypatch):
    counts = np.random.default_rng(0).poisson(9 * WEEK * (110 + np.arange(6)[:, None] < TIMES))
    reference = tm.granger(counts, lags=1, fdr=1)
    monkeypatch.setattr("tensormill.models.granger.lagged.TILE_ELEMENTS", 400)
    model = tm.granger(scipy.sparse.coo_array(counts), lags=1, fdr=1)
    assert reference.parts["baseline_pieces"].all()
    for name in ("coefficients", "edge_f", "edge_q"):
        np.testing.assert_allclose(model.parts[name], reference.parts[name], atol=1e-8)


def test_a_fit_without_an_edge_says_that_first(tmp_path, capsys):
    model = tm.granger(drifting("shifts", np.random.default_rng(1)), output=tmp_path / "m.zarr")
    assert model.warnings[0].startswith("no edge is significant")
    assert invoke(["show", str(tmp_path / "m.zarr")]) == 0
    assert capsys.readouterr().out.startswith("no edge is significant")


def test_a_few_events_under_a_baseline_are_still_no_edge():
    generator = np.random.default_rng(0)
    assert sum(bool(edges(generator.poisson(0.1, (20, 30)))) for _ in range(40)) <= 1
