"""The parts of a fitted model that follow from its tests, coefficients and clusters."""

import math
from typing import Any

import numpy as np

from tensormill.models.granger.gathering import STEP, UNDATED, is_measured
from tensormill.models.granger.lagged import Series, batches
from tensormill.models.granger.pairwise import Tests
from tensormill.spec.options.granger import LEFT_OUT, GrangerOptions
from tensormill.store.tensors import TensorData

_NAMED = 5


def edge_parts(tests: Tests, rows: np.ndarray, options: GrangerOptions) -> dict[str, np.ndarray]:
    """Return the model's arrays of significant edges, the most significant first."""
    targets, slots = np.nonzero(tests.q[:, : options.max_causes] <= options.fdr)
    order = np.lexsort((-tests.f[targets, slots], tests.q[targets, slots]))
    places = targets[order], slots[order]
    columns = {f"edge_{name}": getattr(tests, name)[places] for name in ("f", "p", "q", "effect")}
    return {"edges": rows[np.column_stack([tests.sources[places], places[0]])], **columns}


def intercepts(series: Series, parents: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return each regression's constant, in the units of its series."""
    lags, rows = coefficients.shape[2], np.arange(len(series))
    tiles = batches(rows, len(series.times) * (lags + 1))
    means = np.concatenate([np.nanmean(series.lagged(tile, lags), axis=2) for tile in tiles])
    means += (series.means / series.deviations)[:, None]
    return series.deviations * (means[:, 0] - (coefficients * means[parents, 1:]).sum(axis=(1, 2)))


def courses(series: Series, clusters: np.ndarray, rank: int, tensor: TensorData) -> np.ndarray:
    """Return at each time the mean of each cluster's standardised series, over those that were observed."""
    sums, counts = np.zeros((2, len(series.times), rank))
    for rows in batches(np.arange(len(series)), len(series.times)):
        values, members = series.read(rows).T, np.eye(rank)[clusters[rows]]
        sums += np.nan_to_num(values) @ members
        counts += ~np.isnan(values) @ members
    return np.asarray(sums / counts.clip(1))[np.asarray(tensor.modes[1].columns[STEP])]


def cautions(
    tensor: TensorData, parts: dict[str, np.ndarray], metrics: dict[str, Any], options: GrangerOptions
) -> list[str]:
    found = []
    for code, why in LEFT_OUT.items():
        if len(rows := np.flatnonzero(parts["left_out"] == code)):
            names = ", ".join([*map(repr, tensor.modes[0].texts(rows[:_NAMED])), "..."][: len(rows)])
            found.append(f"{len(rows):,} series left out ({why}): {names}")
    if undated := tensor.summary.get(UNDATED):
        names = ", ".join([*map(repr, undated[:_NAMED]), "..."][: len(undated)])
        found.append(f"{len(undated):,} label(s) of {tensor.modes[1].name} left out (not a date): {names}")
    gaps = math.prod(tensor.shape) - tensor.nnz
    if gaps and tensor.absent == "unobserved" and not options.absent and is_measured(tensor):
        found.append(f"{gaps:,} points have no row and are taken as gaps; --absent zero reads them as zeros")
    full = int((np.bincount(parts["edges"][:, 1]) == options.max_causes).sum())
    if full and options.max_causes < parts["weights"].sum() - 1:
        found.append(f"{full:,} series have max_causes, {options.max_causes:,}, causes and may have more")
    if empty := int((parts["weights"] == 0).sum()):
        found.append(f"{empty} of {options.rank} clusters are empty")
    if forced := sum(split["saving"] < 0 for split in metrics.get("splits", ())):
        found.append(f"{forced} of the splits raised the cost, so the data support fewer clusters")
    if (stability := metrics.get("stability")) and stability["mean"] <= stability["shuffled_high"]:
        found.append(
            f"the clusters' stability, {stability['mean']:.2f}, is within what shuffled times give "
            f"(up to {stability['shuffled_high']:.2f}), so they may be chance"
        )
    elif not stability and options.rank > 1 and not len(parts["edges"]):
        found.append("no edge is significant, so the clusters may be chance; --resamples 20 measures them")
    return found
