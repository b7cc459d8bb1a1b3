"""What most series do at the same time makes no edges, and a hub that moves them keeps its own."""

import numpy as np
import pytest
import scipy.sparse
from scipy import signal

import tensormill as tm
from tensormill.cli.main import invoke

TIMES = np.arange(400)


def together(kind, count, generator):
    """Series of which none drives another."""
    noise, sizes = generator.normal(size=(count, len(TIMES))), generator.uniform(0.7, 1.5, (count, 1))
    level = signal.lfilter([0.6], [1, -0.8], generator.normal(size=len(TIMES)))
    is_off = np.convolve(generator.random(len(TIMES)) < 0.03, np.ones(4), "same") > 0
    return {
        "days off": generator.poisson(20 * sizes * np.where((TIMES % 7 > 4) | is_off, 0.1, 1)),
        "level": noise + sizes * level,
        "opposite signs": noise + sizes * level * (-1) ** np.arange(count)[:, None],
        "gaps": np.ma.array(noise + sizes * level, mask=generator.random(noise.shape) < 0.1),
    }[kind].astype(float)


def fit(values, **options):
    return tm.granger(tm.tensor(values, absent="unobserved"), threads=1, **options)


def edges(values, **options):
    return fit(values, **options).parts["edges"].tolist()


@pytest.mark.parametrize("count", [4, 12])
@pytest.mark.parametrize("kind", ["days off", "level", "opposite signs", "gaps"])
def test_a_common_level_is_no_edge_and_an_effect_beneath_it_is(kind, count, monkeypatch):
    """At the stated rate, over 3 runs of 12 have an edge 2 times in 1,000."""
    generator = np.random.default_rng(0)
    runs = [together(kind, count, generator) for _ in range(12)]
    assert sum(bool(edges(values)) for values in runs) <= 3
    runs[0][2, 1:] += 0.8 * runs[0][0, :-1]
    assert [0, 2] in edges(runs[0])
    monkeypatch.setattr("tensormill.models.granger.sizing.with_common_level", lambda series: series)
    assert len(edges(runs[1])) > count


@pytest.mark.parametrize("count", [2, 3, 4, 20])
@pytest.mark.parametrize("memory", [0, 0.7])
def test_a_hub_keeps_its_edges_and_its_many_followers_get_none(count, memory):
    values = np.random.default_rng(0).normal(size=(count, len(TIMES)))
    values[0] = signal.lfilter([1], [1, -memory], values[0])
    values[1:, 1:] += 0.5 * values[0, :-1]
    model = fit(values)
    causes = model.parts["edges"][:, 0]
    assert np.count_nonzero(causes == 0) == count - 1
    assert tm.info(model)["common_level"] < count
    if count > 3:
        assert np.count_nonzero(causes) <= count // 5


def test_a_level_of_a_few_series_is_not_common():
    generator = np.random.default_rng(0)
    values = np.vstack([together("level", 4, generator), generator.normal(size=(8, len(TIMES)))])
    assert [tm.info(fit(rows))["common_level"] for rows in (values[:4], values)] == [4, 0]


def test_series_that_swing_at_one_pace_share_no_level():
    noises = np.random.default_rng(0).normal(size=(30, 8, len(TIMES)))
    models = [fit(values, lags=2) for values in signal.lfilter([1], [1, -0.5, 0.6], noises)]
    assert sum(tm.info(model)["common_level"] > 0 for model in models) <= 2


def test_shared_shocks_that_do_not_last_need_no_allowance():
    shocks = np.random.default_rng(0).normal(size=(20, 9, len(TIMES)))
    models = [fit(values) for values in signal.lfilter([1], [1, -0.5], shocks[:, 1:] + shocks[:, :1])]
    assert sum(tm.info(model)["common_level"] > 0 for model in models) <= 4
    assert sum(len(model.parts["edges"]) > 0 for model in models) <= 4


def test_sparse_series_read_one_at_a_time_have_the_same_level(monkeypatch):
    counts = np.random.default_rng(0).poisson(np.where(TIMES % 23 < 4, 3, 0.1), (6, len(TIMES)))
    reference = tm.granger(counts, lags=1, fdr=1)
    monkeypatch.setattr("tensormill.models.granger.lagged.TILE_ELEMENTS", 400)
    model = tm.granger(scipy.sparse.coo_array(counts), lags=1, fdr=1)
    assert tm.info(reference)["common_level"] == 6
    np.testing.assert_allclose(model.parts["edge_q"], reference.parts["edge_q"], atol=1e-8)


def test_show_counts_the_series_that_share_a_level(tmp_path, capsys):
    fit(together("level", 5, np.random.default_rng(0)), output=tmp_path / "m.zarr")
    assert invoke(["show", str(tmp_path / "m.zarr")]) == 0
    assert "5 series rise and fall together" in capsys.readouterr().out
