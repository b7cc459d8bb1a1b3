"""Temporal graphical models: the Granger graph of many series, and its clusters that predict themselves.

    x_i(t) = c_i + sum_u sum_j Phi_ij(u) x_j(t - u) + noise,     j among i's candidates and in its cluster

Each worker holds the matrix of series, sparse if it is sparse. Beyond that, memory grows with the series
times their candidates, and only the time of the pairwise tests grows with the square of the series.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.workspace import Workspace
from tensormill.models.granger.decomposition import hard_cost
from tensormill.models.granger.gathering import STEP, UNDATED, gathered, is_measured
from tensormill.models.granger.lagged import COLLINEAR, Series, batches
from tensormill.models.granger.pairwise import Tests
from tensormill.models.granger.sizing import Extent, check_gathering, choose_defaults, peak_memory
from tensormill.models.granger.stability import stability
from tensormill.models.granger.stages import find_clusters
from tensormill.models.shared.solver import Solver
from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.options.granger import LEFT_OUT, GrangerOptions, no_edge
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

_NAMED = 5


def _earlier(init: WarmStart, rows: np.ndarray, rank: int) -> np.ndarray:
    shares = np.asarray(init.factors[0], np.float64)[rows, :rank]
    return np.pad(shares, ((0, 0), (0, rank - shares.shape[1])))


class GrangerSolver(Solver[GrangerOptions]):
    def prepare(self, tensor: TensorData, options: GrangerOptions, executor: Executor) -> TensorData:
        check_gathering(tensor, options, executor.resources)
        return gathered(tensor, options, executor)

    def plan(self, tensor: TensorData, options: GrangerOptions, executor: Executor) -> dict[str, Any]:
        series, _, chosen, _ = choose_defaults(tensor, options, executor)
        resources = executor.resources
        peak = peak_memory(Extent.of(tensor, len(series)), options, chosen, resources)
        return {
            "kind": "series plan",
            "shape": list(tensor.shape),
            "nnz": tensor.nnz,
            "series": len(series),
            **chosen.model_dump(include={"lags", "candidates", "ridge", "resamples"}),
            "workers": 0 if resources.shares_memory else resources.workers,
            "threads": resources.threads,
            "memory_bytes": resources.limit_for(peak),
            "memory_limit_bytes": resources.memory,
            "whole_copies": {"the series": series.nbytes} if resources.workers > 1 else {},
        }

    def fit(
        self, tensor: TensorData, options: GrangerOptions, work: Workspace, init: WarmStart | None
    ) -> ModelData:
        series, shared, options, reasons = choose_defaults(tensor, options, work.executor)
        rows, rank = np.flatnonzero(reasons == 0), options.rank
        earlier = _earlier(init, rows, rank) if init else None
        tests, whole, outcome = find_clusters(series, shared, options, work, earlier)
        found = outcome.results.argmax(axis=1)
        solution, sizes = whole.regressions.solve(found), np.bincount(found, minlength=rank)
        # A hierarchy's numbers tell the order of its splits, and a warm start's are the earlier model's.
        order = np.arange(rank) if init or options.hierarchical else np.argsort(-sizes, kind="stable")
        clusters, parents = np.argsort(order)[found], whole.regressions.parents

        def aligned(values: np.ndarray, fill: float) -> np.ndarray:
            """Return `values` with a row for every series of the input."""
            out = np.full((len(reasons), *values.shape[1:]), fill, values.dtype)
            out[rows] = values
            return out

        ratios = series.units[:, None] / series.units[parents]
        parts = {
            "weights": sizes[order].astype(np.float64),
            "assignment": aligned(clusters, -1),
            "left_out": reasons,
            "baseline_pieces": aligned(series.baselines.counts if series.baselines else 0 * rows, 0),
            "baseline_period": aligned(series.baselines.periods if series.baselines else 0 * rows, 0),
            "parents": aligned(rows[parents], -1),
            "coefficients": aligned(solution.coefficients * ratios[:, :, None], 0),
            "intercepts": aligned(_intercepts(series, parents, solution.coefficients), np.nan),
            **_edge_parts(tests, rows, options),
        }
        error = solution.costs.sum() - whole.regressions.ridge * np.square(solution.coefficients).sum()
        metrics = outcome.metrics | {
            **options.model_dump(include={"lags", "candidates", "ridge"}),
            "size_penalty": whole.size_penalty,
            "cost": hard_cost(solution, clusters, whole.size_penalty),
            "relative_error": math.sqrt(max(0, error) / max(solution.variances.sum(), COLLINEAR)),
            "absent": tensor.absent,
            "detrended": int(series.has_baseline.sum()),
            "common_level": int(series.has_level.sum()),
            "tests": tests.tested,
            "edges": len(parts["edges"]),
        }
        if options.resamples:
            by_series, metrics["stability"] = stability(shared, clusters, options, work)
            parts["stability"] = aligned(by_series, np.nan)
        shares, by_time = aligned(outcome.results[:, order], 0), _courses(series, clusters, rank, tensor)
        factors = tuple(factor.astype(options.dtype) for factor in (shares, by_time))
        warnings = _cautions(tensor, parts, metrics, options)
        return ModelData("granger", tensor.modes, factors, parts, outcome.history, metrics, warnings)


def _edge_parts(tests: Tests, rows: np.ndarray, options: GrangerOptions) -> dict[str, np.ndarray]:
    """Return the model's arrays of significant edges, the most significant first."""
    targets, slots = np.nonzero(tests.q[:, : options.max_causes] <= options.fdr)
    order = np.lexsort((-tests.f[targets, slots], tests.q[targets, slots]))
    places = targets[order], slots[order]
    columns = {f"edge_{name}": getattr(tests, name)[places] for name in ("f", "p", "q", "effect")}
    return {"edges": rows[np.column_stack([tests.sources[places], places[0]])], **columns}


def _intercepts(series: Series, parents: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return each regression's constant, in the units of its series."""
    lags, rows = coefficients.shape[2], np.arange(len(series))
    tiles = batches(rows, len(series.times) * (lags + 1))
    means = np.concatenate([np.nanmean(series.lagged(tile, lags), axis=2) for tile in tiles])
    means += (series.means / series.units)[:, None]
    return series.units * (means[:, 0] - (coefficients * means[parents, 1:]).sum(axis=(1, 2)))


def _courses(series: Series, clusters: np.ndarray, rank: int, tensor: TensorData) -> np.ndarray:
    """Return at each time the mean of each cluster's standardised series, over those that were observed."""
    series = replace(series, baselines=None)
    sums, counts = np.zeros((2, len(series.times), rank))
    for rows in batches(np.arange(len(series)), len(series.times)):
        values, members = series.read(rows).T, np.eye(rank)[clusters[rows]]
        sums += np.nan_to_num(values) @ members
        counts += ~np.isnan(values) @ members
    return np.asarray(sums / counts.clip(1))[np.asarray(tensor.modes[1].columns[STEP])]


def _cautions(
    tensor: TensorData, parts: dict[str, np.ndarray], metrics: dict[str, Any], options: GrangerOptions
) -> list[str]:
    found = [] if metrics["edges"] else [no_edge(metrics["tests"])]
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
        found.append("without an edge, the clusters may be chance; --resamples 20 measures them")
    return found
