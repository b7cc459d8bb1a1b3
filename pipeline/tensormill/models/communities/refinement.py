"""From the cores of communities to every node's membership.

Least squares gives a loading only to the densest nodes of a sparse graph. So each node's row of U, of unit
length, then turns towards the communities that it is more tied to than its degree alone would make it:

    U[i] ~ max(0, (W U)[i] - resolution * d[i] d'U),    W = sum_v w_v X_v,    d = W 1,    sum(d) = 1

This raises the modularity of W. A node that no core reaches keeps a row of zeros: it is in the umbrella.
A round takes one product with the views, and two with the features if there are any.

Least squares would also rather split a large dense community than give a core to a small or sparse one. So
the node that the cores load least for its degree, with its neighbours, is offered a community, for which the
two likest are merged.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import entr

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import small
from tensormill.engine.fitting.state import gather, nodes_of
from tensormill.models.cp.sides import Side
from tensormill.models.shared.algebra import reciprocal
from tensormill.models.shared.least_squares import constant

_EVENNESS = 0.75
"""A view's weight is its total to minus this power. At 1, a view of a few stray edges would count in full."""
_INERTIA = 0.2
"""The share of a node's degree that holds it where it is. All nodes move at once, and would swing."""
_BOLDNESS = (0.7, 0.85, 1.1, 1.5, 2.5)
"""Shares of the way from the rate between communities to Newman's resolution, which favours equal sizes. The
next is tried if one leaves a community empty, since the rank says how many are wanted."""
_LEAST_GAIN = 1e-4
_AT_REST = 0.005
"""The rounds end early once none moves a membership by this much."""


@dataclass(frozen=True)
class Ties:
    """The weighted sum W of the views, which is never formed."""

    x: Blocks
    executor: Executor
    weights: Panels
    """A row per view, with its w in every column."""
    degrees: Panels

    @classmethod
    def of(
        cls, x: Blocks, totals: np.ndarray, rank: int, executor: Executor, trust: np.ndarray | float = 1.0
    ) -> "Ties":
        """Weigh the views, whose entries add up to `totals`, and of which some may have less `trust`."""
        per_view = trust * reciprocal(totals**_EVENNESS)
        per_view = per_view / (per_view @ totals) / x.scale
        weights = x.axes[2].from_array(np.repeat(per_view[:, None], rank, axis=1))
        degrees = x.mttkrp([None, constant(x.axes[1], np.ones(rank)), weights], 0).map(_first_column, width=1)
        executor.compute(nodes_of([weights, degrees]), "degrees")
        return cls(x, executor, weights, degrees)

    def refine(self, cores: Panels, features: Sequence[Side], rounds: int) -> Panels:
        """Return the memberships, whose rows sum to 1 or are zero."""
        rows = self._filled(rounds, cores.map(_unit_rows), features)
        if rounds and not features and cores.width > 1:  # Edges cannot judge what features have parted.
            rows = self._mended(rounds, rows, cores)
        return rows.map(_unit_rows, 1)

    def settled(self, rows: Panels, rounds: int) -> Panels:
        """Return the memberships that `rows` settle into, with no mending."""
        return self._filled(rounds, rows.map(_unit_rows), ()).map(_unit_rows, 1)

    def softened(self, chosen: Panels) -> Panels:
        """Return memberships that are half a node's `chosen` community, and half the shares of its ties."""
        return chosen.map(_with_ties, self._ties(chosen))

    def _filled(self, rounds: int, start: Panels, features: Sequence[Side]) -> Panels:
        for boldness in _BOLDNESS:
            rows = self._after(rounds, start, features, boldness)
            if self.executor.fetch(rows.total(_sizes))[0].all():
                break
        return rows

    def _mended(self, rounds: int, rows: Panels, cores: Panels) -> Panels:
        """Offer neglected nodes a community, for as long as that tells more of where the ties run."""
        strays, flows = self.degrees.map(_neglect, cores), self._flows(rows)
        for _ in range(rows.width):
            if not (neglect := gather(strays, self.executor)).any():
                break
            seed = np.zeros(neglect.shape)
            seed[np.argmax(neglect >= neglect.max() * (1 - 1e-6))] = 1
            circle = self._ties(rows.axis.from_array(seed).times(np.ones((1, rows.width)), rows.width))
            kept, freed = _likest(flows)
            tried = self._filled(rounds, rows.map(_reseeded, circle, kept, freed), ())
            if _information(new := self._flows(tried)) <= _information(flows) + _LEAST_GAIN:
                break
            rows, flows, strays = tried, new, strays.map(_outside, tried, freed)
        return rows

    def _flows(self, rows: Panels) -> np.ndarray:
        """Return the share of W between each two communities."""
        chosen = rows.map(_chosen)
        return np.asarray(gather(chosen.inner(self._ties(chosen)), self.executor))

    def _ties(self, rows: Panels) -> Panels:
        return self.x.mttkrp([None, rows.recut(self.x.axes[1]), self.weights], 0)

    def _after(self, rounds: int, rows: Panels, features: Sequence[Side], boldness: float) -> Panels:
        for _ in range(rounds):
            ties = self._ties(rows)
            sums = rows.column_dots(ties), rows.total(_volumes, self.degrees)
            pulls = ties.map(_beyond_chance, rows, self.degrees, small(_chance, boldness, *sums))
            for side in features:
                likeness = _likeness(rows, side)
                scale = small(_equal_gain, side.weight, rows.column_dots(likeness), *sums)
                pulls = pulls.map(_plus_scaled, likeness, scale)
            moving = (turned := pulls.map(_turned, ties)).total(_moving, rows)
            rows = turned
            if not self.executor.fetch(moving, keep=rows.parts, name="refine")[0]:
                break
        return rows


def strongest(rows: np.ndarray) -> np.ndarray:
    """Return each node's strongest column, or -1 if it has none."""
    rounded = rows.round(9)  # So that a tie does not fall with the plan.
    return np.where(rounded.any(axis=1), rounded.argmax(axis=1), -1)


def _chosen(rows: np.ndarray) -> np.ndarray:
    return np.asarray(strongest(rows)[:, None] == np.arange(rows.shape[1]), float)


def _sizes(rows: np.ndarray) -> np.ndarray:
    return np.asarray(_chosen(rows).sum(axis=0))


def _neglect(degrees: np.ndarray, cores: np.ndarray) -> np.ndarray:
    return np.asarray(degrees / (cores.max(axis=1, keepdims=True) + 1e-9))


def _outside(neglect: np.ndarray, rows: np.ndarray, column: int) -> np.ndarray:
    return np.asarray(neglect * (1 - _chosen(rows)[:, [column]]))


def _information(flows: np.ndarray) -> float:
    """Return a block model's likelihood, the mutual information of a tie's ends (Karrer and Newman 2011)."""
    return float(entr(flows.sum(axis=0)).sum() * 2 - entr(flows).sum())


def _likest(flows: np.ndarray) -> tuple[int, int]:
    """Return an empty community and another, or else the two that are most tied for their volumes."""
    volumes = flows.sum(axis=0)
    chance = np.outer(volumes, volumes)
    likeness = np.where(chance > 0, flows * reciprocal(chance), np.inf).round(6)
    np.fill_diagonal(likeness, -1)
    first, second = divmod(int(likeness.argmax()), len(flows))
    return first, second


def _reseeded(rows: np.ndarray, circle: np.ndarray, kept: int, freed: int) -> np.ndarray:
    merged = rows * (circle == 0)
    merged[:, kept] += merged[:, freed]
    merged[:, freed] = circle[:, 0] > 0
    return _unit_rows(merged)


def _with_ties(chosen: np.ndarray, ties: np.ndarray) -> np.ndarray:
    return _unit_rows(chosen + _unit_rows(ties, 1) * chosen.any(axis=1, keepdims=True), 1)


def _first_column(panel: np.ndarray) -> np.ndarray:
    return panel[:, :1]


def _turned(pulls: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """Return unit rows along the pulls; along its ties, for a node that none draws more than chance."""
    return _unit_rows(np.where((pulls > 0).any(axis=1, keepdims=True), pulls, ties))


def _moving(rows: np.ndarray, before: np.ndarray) -> int:
    return int(np.count_nonzero(np.abs(rows - before) > _AT_REST))


def _unit_rows(panel: np.ndarray, order: int = 2) -> np.ndarray:
    kept = np.maximum(panel, 0, dtype=np.float64)
    return np.asarray(kept * reciprocal(np.linalg.norm(kept, order, axis=1, keepdims=True)))


def _volumes(rows: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    return np.asarray(degrees[:, 0].astype(np.float64) @ rows)


def _shares(dots: np.ndarray, volumes: np.ndarray) -> tuple[float, float]:
    """Return the share of W that lies within communities, and the share that chance would put there."""
    return float(dots.sum()), float(volumes @ volumes)


def _chance(boldness: float, dots: np.ndarray, volumes: np.ndarray) -> np.ndarray:
    """Return the ties expected per unit of degree, times a resolution from the rates within and between."""
    found, expected = _shares(dots, volumes)
    within = max(found / (expected or 1), 1.01)
    between = np.clip((1 - found) / max(1 - expected, 1e-9), 0.02, 0.99)
    newman = (within - between) / np.log(within / between)
    return np.asarray((between + boldness * (newman - between)) * volumes)


def _beyond_chance(ties: np.ndarray, rows: np.ndarray, degrees: np.ndarray, chance: np.ndarray) -> np.ndarray:
    return np.asarray(ties + degrees * (_INERTIA * rows - chance))


def _likeness(rows: Panels, side: Side) -> Panels:
    """Return `Y Y' U`, with Y centred over the nodes that have features."""
    known = side.known or constant(rows.axis, np.ones(1))

    def centred(matrix: Panels) -> Panels:
        return matrix.map(_less_mean, known, matrix.total(_volumes, known), known.total(np.count_nonzero))

    profiles = side.y.mttkrp([centred(rows), None], 1).map(np.asarray)  # As a factor, in the fit's dtype.
    return centred(side.y.mttkrp([None, profiles], 0))


def _less_mean(panel: np.ndarray, known: np.ndarray, sums: np.ndarray, count: int) -> np.ndarray:
    return np.asarray((panel - sums / count) * known)


def _equal_gain(weight: float, dots: np.ndarray, *sums: Any) -> float:
    """Return the scale at which the features gain as much from the communities as the views do."""
    found, expected = _shares(*sums)
    return weight * max(0.0, found - expected) / dots.sum() if dots.sum() > 1e-12 else 0.0


def _plus_scaled(panel: np.ndarray, other: np.ndarray, scale: float) -> np.ndarray:
    return panel + scale * other
