"""Granger's memory: long series are worked on in pieces, and a limit is kept or refused."""

import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse

import tensormill as tm
from tensormill.engine.execution.resources import Resources
from tensormill.models.granger.lagged import Series
from tensormill.models.granger.regressions import covariances


def with_tiles_of(elements, monkeypatch):
    for module in ("lagged", "pairwise", "sizing"):
        monkeypatch.setattr(f"tensormill.models.granger.{module}.TILE_ELEMENTS", elements)


@pytest.mark.parametrize("density", [0.3, 0.9], ids=["sparse", "dense"])
@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("times", ["even", "skipped", "shuffled", "hidden"])
def test_moments_are_the_same_when_time_is_cut(density, has_gaps, times, monkeypatch):
    generator, steps = np.random.default_rng(0), np.arange(200)
    if times == "skipped":
        steps = np.insert(steps, [3] + [90] * 30, -1)
    elif times == "shuffled":
        steps = generator.permutation(steps)
    values = scipy.sparse.random_array((5, 200), density=density, rng=generator).tocsr()
    with monkeypatch.context() as patch:
        with_tiles_of(100, patch)
        series = Series.of(values, has_gaps, steps)
        series = replace(series, hidden=np.r_[20:50, 101]) if times == "hidden" else series
        parents = np.array([[0, 3, 1], [4, 2, 4]])
        in_pieces = covariances(series, parents, 2)
    np.testing.assert_allclose(in_pieces, covariances(series, parents, 2), rtol=0, atol=1e-12)


def counts(series, steps, density):
    """Every second series echoes the one before it."""
    values = (np.random.default_rng(0).random((series, steps)) < density).astype(float)
    values[1::2, 1:] += values[::2, :-1]
    return values


@pytest.mark.parametrize(
    ("shape", "density", "options"),
    [
        ((6, 5000), 0.03, {"max_lags": 2}),
        ((4, 10_000), 0.7, {"lags": 1, "rank": 4}),
        ((6, 100), 0.7, {"max_lags": 10}),
    ],
    ids=["long and sparse", "long and dense", "many lags"],
)
def test_the_limit_that_a_refusal_names_is_kept(shape, density, options, monkeypatch):
    with_tiles_of(1 << 14, monkeypatch)
    x, options = tm.tensor(counts(*shape, density)), options | {"threads": 1}
    with pytest.raises(tm.InputError, match="raise it to") as refusal:
        tm.granger(x, **options, memory_limit="100MB")
    limit = float(re.search(r"raise it to ([\d.]+) MB", str(refusal.value))[1])
    tm.granger(x, **options)  # Compiling allocates too.
    tracemalloc.start()
    try:
        tm.granger(x, **options, memory_limit=f"{limit}MB")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    usable = Resources(1, 1, int(limit * 1e6), shares_memory=True).usable
    assert usable / 3 < peak <= usable
