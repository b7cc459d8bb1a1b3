"""`rank`: a sweep over the ranks of CP, and the one to use."""

from typing import Any

from tensormill.api.runs import Run
from tensormill.api.tensor import as_tensor
from tensormill.engine.fitting.workspace import workspace
from tensormill.models.cp import solver as cp
from tensormill.models.cp.rank_choice import recommend
from tensormill.models.cp.rank_sweep import sweep
from tensormill.recipes.weighting import scheme_for, weighted
from tensormill.spec.options.rank import RankOptions
from tensormill.store.location import PathLike

_COLUMNS = {
    "rank": int,
    "relative_error": float,
    "gain": float,
    "noise_gain": float,
    "core_consistency": float,
    "factor_match": float,
    "starts_at_best": int,
    "congruence": float,
    "degenerate": bool,
    "dead": int,
    "converged": bool,
    "recommended": bool,
    "reason": str,
}


def rank(x: Any, output: PathLike | None, options: RankOptions, run: Run) -> dict[str, Any]:
    tensor, widest = as_tensor(x).data, options.of_fit(options.ranks[-1])
    tensor.refuse_unobserved("rank", ", or else compare the held-out errors of `fit cp --holdout 0.1`")
    cp.CpSolver().check(tensor, widest)
    scheme = scheme_for(tensor, widest)
    with workspace(options) as work:
        rows = sweep(weighted(tensor, scheme, work.executor).tensor if scheme else tensor, options, work)
    chosen, reason = recommend(rows, options.starts)
    rows = [row | {"recommended": row["rank"] == chosen} for row in rows]
    result = {
        "kind": "ranks",
        "recommended": chosen,
        "reason": reason,
        "starts": options.starts,
        "ranks": rows,
    }
    if output is None:
        return result
    from tensormill.analysis.tables.frames import as_columns
    from tensormill.api.result_tables import write_table

    table = as_columns([row | {"reason": reason} for row in rows], _COLUMNS)
    return write_table([table], output, options, run, result)
