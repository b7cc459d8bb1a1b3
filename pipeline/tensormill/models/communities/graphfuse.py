"""The cores of a multi-view graph's communities, by GraphFuse (Papalexakis, Akoglu and Ienco 2013).

    minimise  sum_v |X_v - A diag(C[v]) A'|^2 + w |Y - A D'|^2,    with A, C >= 0 and an L1 penalty on A

Each view X_v is symmetric, so one factor A (nodes x rank, unit columns) serves both node modes. Its rows
are solved as in CP, with the other copy held, and are drawn towards that copy so that they cannot swing.
A sweep takes two products with the views, and two with the features Y if there are any.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import small
from tensormill.engine.fitting.loop import DictState
from tensormill.engine.fitting.state import nodes_of
from tensormill.kernels.nonnegative import column_sums
from tensormill.models.cp.sides import Side
from tensormill.models.shared.algebra import hadamard
from tensormill.models.shared.kruskal import unit_columns
from tensormill.models.shared.least_squares import Equations, objective_noise
from tensormill.spec.options.communities import CommunityOptions

_ALIKE_SWEEPS = 10
"""A start first treats all views alike, or its components would each settle on the noise of one."""
_PASSES = 4


@dataclass
class GraphFuse:
    x: Blocks
    options: CommunityOptions
    executor: Executor
    features: Sequence[Side] = ()
    results: tuple[str, ...] = ("nodes",)

    def __post_init__(self) -> None:
        self.noise = objective_noise(self.options.dtype)

    def start(self, number: int) -> DictState:
        drawn = self.x.axes[0].random(self.options.rank, (self.options.seed, number))
        state = self._at(unit_columns(drawn.map(np.square)), None)
        for _ in range(_ALIKE_SWEEPS):
            self.executor.compute(nodes_of(state), "start")
            state = self._at(self._next_nodes(state), None)
        return state

    def step(self, state: DictState, sweep: int) -> DictState:
        return self._at(self._next_nodes(state), state["views"])

    def _next_nodes(self, state: DictState) -> Panels:
        nodes, views = state["nodes"], state["views"]
        product = self.x.mttkrp([None, state["mirror"], views], 0)
        equations = Equations(product, small(hadamard, state["gram"], views.gram()))
        for side, (columns, _) in zip(self.features, state["features"], strict=True):
            # A stands twice in the views' term and once in this one, which so has half the say.
            equations = side.added_to(equations, columns, self.x.norm / 2**0.5)
        pull = small(np.diag, equations.overlaps(nodes, state["gram"]))
        equations = equations.plus(nodes.map(np.multiply, pull), small(np.diag, pull))
        thresholds = small(np.multiply, pull, self.options.l1 / nodes.axis.length**0.5)
        return unit_columns(equations.descended(nodes, _PASSES, thresholds))

    def _at(self, nodes: Panels, views: Panels | None) -> DictState:
        """The state for these `nodes`. Without earlier `views`, all get the same weights."""
        mirror, gram = nodes.recut(self.x.axes[1]), nodes.gram()
        product = self.x.mttkrp([nodes, mirror, None], 2)
        if views is None:
            views = product.map(_alike, product.total(column_sums), product.axis.length)
        else:
            views = Equations(product, small(np.square, gram)).descended(views, _PASSES)
        features = [side.columns(nodes) for side in self.features]
        sums = self.x.norm, product.column_dots(views), gram, views.gram()
        metrics = small(_metrics, *sums, self.options.feature_weight, *(own.error for own in features))
        return {
            "nodes": nodes,
            "mirror": mirror,
            "gram": gram,
            "views": views,
            "features": features,
            "metrics": metrics,
        }


def _alike(panel: np.ndarray, sums: np.ndarray, views: int) -> np.ndarray:
    return np.broadcast_to(sums / views, panel.shape)


def _metrics(
    norm: float, dots: np.ndarray, nodes: np.ndarray, views: np.ndarray, weight: float, *errors: float
) -> dict[str, float]:
    """A few components explain little of a large sparse graph, so the loop stops on what they do explain."""
    explained = float(2 * dots.sum() - (nodes**2 * views).sum()) / norm**2
    objective = -explained - weight * sum(1 - error for error in errors)
    return {"objective": objective, "relative_error": max(0.0, 1 - explained) ** 0.5}
