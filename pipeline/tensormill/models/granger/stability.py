"""How well clusters survive the loss of a fifth of their time points, beside what chance would give.

A series' stability is the Jaccard overlap of its companions in the fit and in a refit. Refits share most of
their data with the fit, so even noise scores well above 0. The same is therefore measured with the times
shuffled, which keeps each series' values and what they do together, and destroys only who follows whom.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.engine.execution.executor import held
from tensormill.engine.execution.graph import Node
from tensormill.engine.fitting.inline import InlineExecutor
from tensormill.engine.fitting.workspace import Workspace
from tensormill.models.granger.lagged import Series
from tensormill.models.granger.stages import find_clusters
from tensormill.spec import progress
from tensormill.spec.options.granger import GrangerOptions
from tensormill.store.location import Location

_BLOCKS, _HIDDEN_SHARE = 20, 0.2


def stability(
    shared: Node, clusters: np.ndarray, options: GrangerOptions, work: Workspace
) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the stability of each series, and a summary. Each resample is one task, of three fits."""
    assert options.resamples
    plain = options.model_copy(update={"init": None})
    calls = [(shared, clusters, plain, work.scratch, number) for number in range(options.resamples)]
    found, shuffled = zip(*work.executor.map(_resample, calls, "resampling"), strict=True)
    by_series = np.mean(found, axis=0)
    return by_series, {
        "resamples": options.resamples,
        "mean": float(by_series.mean()),
        "shuffled": float(np.mean(shuffled)),
        "shuffled_high": float(np.quantile(shuffled, 0.95)),
    }


def _resample(
    series: Series, clusters: np.ndarray, options: GrangerOptions, scratch: Location, number: int
) -> tuple[np.ndarray, float]:
    generator, work = np.random.default_rng([options.seed, number]), Workspace(InlineExecutor(), scratch)
    predicted = np.arange(options.lags or 0, len(series.times))
    blocks = np.array_split(predicted, min(_BLOCKS, len(predicted)))
    chosen = generator.choice(len(blocks), max(1, round(_HIDDEN_SHARE * len(blocks))), replace=False)
    hidden = np.concatenate([blocks[at] for at in chosen])
    times = series.times.copy()
    times[times >= 0] = generator.permutation(times[times >= 0])

    def refit(**changes: np.ndarray) -> np.ndarray:
        with progress.listening(lambda *_: None):
            changed = replace(series, **changes)  # type: ignore[arg-type]
            *_, outcome = find_clusters(changed, held(changed), options, work)
        return outcome.results.argmax(axis=1)

    chance = _overlaps(refit(times=times), refit(times=times, hidden=hidden))
    return _overlaps(clusters, refit(hidden=hidden)), float(chance.mean())


def _overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the Jaccard overlap of each series' companions, which is 1 if it is alone both times."""
    pairs = first * (second.max() + 1) + second
    both, left, right = (np.bincount(labels)[labels] - 1 for labels in (pairs, first, second))
    return np.where(left + right, both / np.maximum(left + right - both, 1), 1.0)
