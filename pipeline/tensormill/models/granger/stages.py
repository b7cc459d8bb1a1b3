"""A fit's stages in their order: test every pair, keep each series' best candidates, and decompose."""

import numpy as np

from tensormill.engine.execution.graph import Node
from tensormill.engine.fitting.loop import Outcome
from tensormill.engine.fitting.workspace import Workspace
from tensormill.models.granger.decomposition import Decomposition
from tensormill.models.granger.hierarchy import Hierarchy
from tensormill.models.granger.lagged import Series
from tensormill.models.granger.pairwise import Tests, granger_tests
from tensormill.models.granger.regressions import Regressions
from tensormill.spec.options.granger import GrangerOptions


def find_clusters(
    series: Series, shared: Node, options: GrangerOptions, work: Workspace, init: np.ndarray | None = None
) -> tuple[Tests, Decomposition, Outcome[np.ndarray]]:
    """Return the tests, the problem and the shares. `options` must have their lags, candidates and ridge."""
    assert options.lags
    assert options.candidates is not None
    rows, kept = np.arange(len(series)), max(options.max_causes, options.candidates)
    tests = granger_tests(series, shared, rows, options.lags, kept, options.fdr, work.executor)
    whole = Decomposition(Regressions.of(shared, tests, options, work.executor), options, init)
    is_split = options.hierarchical and options.rank > 1
    return tests, whole, Hierarchy(whole, work).run() if is_split else whole.run(work)
