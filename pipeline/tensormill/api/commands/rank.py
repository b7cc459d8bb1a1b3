"""`rank`: a sweep over the ranks of CP, and the one to use."""

from typing import Any

from tensormill.analysis.summaries.parts import as_columns
from tensormill.api.outputs import Output
from tensormill.api.results import Item, Result
from tensormill.api.tensor import as_tensor
from tensormill.engine.fitting.workspace import workspace
from tensormill.models.cp import solver as cp
from tensormill.models.cp.rank_choice import recommend
from tensormill.models.cp.rank_sweep import sweep
from tensormill.recipes.weighting import scheme_for, weighted
from tensormill.spec.options.rank import RankOptions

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


class Ranks(Result, kind="ranks"):
    recommended: int | None
    reason: str
    starts: int
    ranks: list[Item]


def rank(x: Any, output: Output | None, options: RankOptions) -> Ranks:
    tensor, widest = as_tensor(x).data, options.of_fit(options.ranks[-1])
    tensor.refuse_unobserved("rank", ", or else compare the held-out errors of `fit cp --holdout 0.1`")
    cp.CpSolver().check(tensor, widest)
    scheme = scheme_for(tensor, widest)
    with workspace(options) as work:
        rows = sweep(weighted(tensor, scheme, work.executor).tensor if scheme else tensor, options, work)
    chosen, reason = recommend(rows, options.starts)
    rows = [row | {"recommended": row["rank"] == chosen} for row in rows]
    result = Ranks(recommended=chosen, reason=reason, starts=options.starts, ranks=rows)
    return result.with_table(lambda: [as_columns([row | {"reason": reason} for row in rows], _COLUMNS)])
