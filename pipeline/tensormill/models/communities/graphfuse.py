"""The cores of a multi-view graph's communities, by GraphFuse (Papalexakis, Akoglu and Ienco 2013).

    minimise  sum_v |X_v - A diag(C[v]) A'|^2 + w |Y - A D'|^2,    with A, C >= 0 and an L1 penalty on A

Each view X_v is symmetric, so one factor A (nodes x rank, unit columns) serves both node modes. Its rows
are solved as in CP, with the other copy held, and are drawn towards that copy so that they cannot swing.
A sweep takes two products with the views, and two with the features Y if there are any. It holds A twice
(before and after), and one product.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.loop import Algorithm
from tensormill.engine.fitting.state import State, nodes_of
from tensormill.models.cp.sides import Side
from tensormill.models.cp.state import SideFit
from tensormill.models.shared.algebra import hadamard
from tensormill.models.shared.kruskal import unit_columns
from tensormill.models.shared.least_squares import Equations, objective_noise
from tensormill.spec.options.communities import CommunityOptions

_ALIKE_SWEEPS = 10
"""A start first treats all views alike, or its components would each settle on the noise of one."""
_PASSES, _ROUGH_SWEEPS = 4, 20


class GraphFuseState(State):
    nodes: Panels
    """A, which is nodes x rank."""
    mirror: Panels
    """A again, as the factor of the second node mode."""
    gram: Node
    views: Panels
    """C, which is views x rank."""
    features: list[SideFit]


@dataclass
class GraphFuse(Algorithm[GraphFuseState, Panels]):
    x: Blocks
    options: CommunityOptions
    executor: Executor
    features: Sequence[Side] = ()

    def __post_init__(self) -> None:
        self.noise = objective_noise(self.options.dtype)

    def start(self, number: int) -> GraphFuseState:
        drawn = self.x.axes[0].random(self.options.rank, (self.options.seed, number))
        state = self._at(unit_columns(drawn.map(np.square)), None)
        for _ in range(_ALIKE_SWEEPS):
            self.executor.compute(nodes_of(state), "start")
            state = self._at(self._next_nodes(state), None)
        return state

    def step(self, state: GraphFuseState, sweep: int) -> GraphFuseState:
        return self._at(self._next_nodes(state), state.views)

    def answer(self, state: GraphFuseState) -> Panels:
        return state.nodes

    def rough_cores(self, number: int) -> Panels:
        """Return A after a few sweeps from this start, with no history or checkpoints."""
        state = self.start(number)
        for sweep in range(min(_ROUGH_SWEEPS, self.options.max_iter)):
            self.executor.compute(nodes_of(state), "sweep")
            state = self.step(state, sweep)
        self.executor.compute(state.nodes.parts, "sweep")
        return state.nodes

    def _next_nodes(self, state: GraphFuseState) -> Panels:
        nodes, views = state.nodes, state.views
        product = self.x.mttkrp([None, state.mirror, views], 0)
        equations = Equations(product, small(hadamard, state.gram, views.gram()))
        for side, fit in zip(self.features, state.features, strict=True):
            # A stands twice in the views' term and once in this one, which so has half the say.
            equations = side.added_to(equations, fit.factor, self.x.norm / 2**0.5)
        pull = small(np.diag, equations.overlaps(nodes, state.gram))
        equations = equations.plus(nodes.map(np.multiply, pull), small(np.diag, pull))
        thresholds = small(np.multiply, pull, self.options.l1 / nodes.axis.length**0.5)
        return unit_columns(replace(equations, thresholds=thresholds).descended(nodes, _PASSES))

    def _at(self, nodes: Panels, views: Panels | None) -> GraphFuseState:
        """Return the state for these `nodes`, with C solved for. Without earlier `views`, all are alike."""
        mirror, gram = nodes.recut(self.x.axes[1]), nodes.gram()
        product = self.x.mttkrp([nodes, mirror, None], 2)
        if views is None:
            views = product.map(_alike, product.column_sums(), product.axis.length)
        else:
            views = Equations(product, small(np.square, gram)).descended(views, _PASSES)
        features = [side.fit(nodes) for side in self.features]
        sums = self.x.norm, product.column_dots(views), gram, views.gram()
        metrics = small(_metrics, *sums, self.options.feature_weight, *(fit.error for fit in features))
        return GraphFuseState(nodes, mirror, gram, views, features, metrics=metrics)


def _alike(panel: np.ndarray, sums: np.ndarray, views: int) -> np.ndarray:
    return np.broadcast_to(sums / views, panel.shape)


def _metrics(
    norm: float, dots: np.ndarray, nodes: np.ndarray, views: np.ndarray, weight: float, *errors: float
) -> dict[str, float]:
    """Return minus the share explained as the objective: in a large sparse graph the error hardly moves."""
    explained = float(2 * dots.sum() - (nodes**2 * views).sum()) / norm**2
    objective = -explained - weight * sum(1 - error for error in errors)
    return {"objective": objective, "relative_error": max(0.0, 1 - explained) ** 0.5}
