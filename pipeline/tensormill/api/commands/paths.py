"""`paths`: the second-order paths through each term."""

from typing import Any

import numpy as np

from tensormill.analysis.labels import Frame, described_rows, records_of
from tensormill.api.outputs import Output
from tensormill.api.results import Item, Result
from tensormill.api.tensor import as_tensor
from tensormill.engine.execution.session import session
from tensormill.recipes.weighting import term_mode, term_paths
from tensormill.spec.errors import InputError
from tensormill.spec.options.topics import PathOptions


class Paths(Result, kind="paths"):
    paths: float
    terms_without: int
    leaders: list[Item]
    counts: list[float] | None = None
    """The paths through every term, unless they go to an output."""


def paths(x: Any, output: Output | None, options: PathOptions) -> Paths:
    tensor = as_tensor(x).data
    if not tensor.norm:
        raise InputError("the tensor has no nonzero entries, so there are no paths to count")
    with session(options) as executor:
        counts = term_paths(tensor, term := term_mode(tensor.modes), executor)

    def table(rows: np.ndarray) -> Frame:
        return described_rows(tensor.modes, term, rows) | {"paths": counts[rows]}

    leaders = records_of(table(np.argsort(-counts, kind="stable")[: options.top]))
    result = Paths(paths=float(counts.sum() / 3), terms_without=int((counts == 0).sum()), leaders=leaders)
    if output is None:
        result["counts"] = counts.tolist()
    return result.with_table(lambda: [table(np.arange(len(counts)))])
