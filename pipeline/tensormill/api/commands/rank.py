"""`rank`: a sweep over the ranks of CP, and the one to use."""

from typing import Any

from tensormill.analysis.summaries.parts import as_columns
from tensormill.api.commands.fit import chosen_part, rank_choice
from tensormill.api.outputs import Output
from tensormill.api.results import Item, Result
from tensormill.engine.fitting.workspace import workspace
from tensormill.models.shared.rank_search import Listing
from tensormill.models.shared.solver import solver_of
from tensormill.spec.kinds import KINDS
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
    score: str
    """The column by which the ranks were compared."""
    starts: int
    ranks: list[Item]


def rank(x: Any, output: Output | None, options: RankOptions) -> Ranks:
    kind, ranks = KINDS["cp"], options.ranks
    tensor = chosen_part(x, widest := options.of_fit(ranks[-1]))
    solver_of(kind).check(tensor, widest)
    with workspace(options) as work:
        work.executor.grow_for(tensor.nnz)
        choice = rank_choice(kind, tensor, widest, work, None, Listing(ranks, options.starts))
    columns = _COLUMNS | {choice["score"]: float}
    if "found_again" in choice["ranks"][0]:
        columns["found_again"] = int
    choice["ranks"] = [{name: row[name] for name in columns if name in row} for row in choice["ranks"]]
    rows = [row | {"reason": choice["reason"]} for row in choice["ranks"]]
    return Ranks(**choice, starts=options.starts).with_table(lambda: [as_columns(rows, columns)])
