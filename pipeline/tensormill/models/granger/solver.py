"""Temporal graphical models: the Granger graph of many series, and its clusters that predict themselves.

    x_i(t) = c_i + sum_u sum_j Phi_ij(u) x_j(t - u) + noise,     j among i's candidates and in its cluster

Each worker holds the matrix of series, sparse if it is sparse. Beyond that, memory grows with the series
times their candidates, and only the time of the pairwise tests grows with the square of the series.
"""

import math
from typing import Any

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.workspace import Workspace
from tensormill.models.granger.decomposition import hard_cost
from tensormill.models.granger.gathering import gathered
from tensormill.models.granger.lagged import COLLINEAR
from tensormill.models.granger.results import cautions, courses, edge_parts, intercepts
from tensormill.models.granger.sizing import Extent, check_gathering, choose_defaults, peak_memory
from tensormill.models.granger.stability import stability
from tensormill.models.granger.stages import find_clusters
from tensormill.models.shared.solver import Solver
from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.options.granger import GrangerOptions
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData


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

        ratios = series.deviations[:, None] / series.deviations[parents]
        parts = {
            "weights": sizes[order].astype(np.float64),
            "assignment": aligned(clusters, -1),
            "left_out": reasons,
            "parents": aligned(rows[parents], -1),
            "coefficients": aligned(solution.coefficients * ratios[:, :, None], 0),
            "intercepts": aligned(intercepts(series, parents, solution.coefficients), np.nan),
            **edge_parts(tests, rows, options),
        }
        error = solution.costs.sum() - whole.regressions.ridge * np.square(solution.coefficients).sum()
        metrics = outcome.metrics | {
            **options.model_dump(include={"lags", "candidates", "ridge"}),
            "size_penalty": whole.size_penalty,
            "cost": hard_cost(solution, clusters, whole.size_penalty),
            "relative_error": math.sqrt(max(0, error) / max(solution.variances.sum(), COLLINEAR)),
            "absent": tensor.absent,
            "tests": tests.tested,
            "edges": len(parts["edges"]),
        }
        if options.resamples:
            by_series, metrics["stability"] = stability(shared, clusters, options, work)
            parts["stability"] = aligned(by_series, np.nan)
        shares, by_time = aligned(outcome.results[:, order], 0), courses(series, clusters, rank, tensor)
        factors = tuple(factor.astype(options.dtype) for factor in (shares, by_time))
        warnings = cautions(tensor, parts, metrics, options)
        return ModelData("granger", tensor.modes, factors, parts, outcome.history, metrics, warnings)
