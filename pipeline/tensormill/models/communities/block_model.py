"""How well an assignment of the nodes explains the edges, by which answers are compared without labels.

In a degree-corrected block model (Karrer and Newman 2011), view v has `rate * d_i d_j / sum(d)` edges between
nodes i and j, where d is the degree in that view. Here there is a rate within each community of each view,
and one between them all. The umbrella is one more community.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.models.communities.views import Margins
from tensormill.models.shared.algebra import reciprocal
from tensormill.store.tensors import Partition

_TELLING_DEGREE = 10
"""A view's say levels off past this mean degree. The edges of a dense view mostly repeat each other, as do
those among all papers of one subject."""
_CUT_POWER = 1 / 3
_TRUSTED = 1 / 3
"""A view counts in full if it is this share as assortative as the best one."""


class BlockModel(NamedTuple):
    """The counts of edges' ends, as views x (rank + 1), with the umbrella last."""

    inside: np.ndarray
    """Of the edges that lie within each community."""
    volumes: np.ndarray
    """Of all edges."""
    nodes: int

    @classmethod
    def of(
        cls,
        edges: Sequence[Partition | Node],
        margins: Margins,
        assignment: np.ndarray,
        rank: int,
        executor: Executor,
    ) -> "BlockModel":
        """Count the ends, in one pass over the edges."""
        per_edge, width = reciprocal(margins.mean_weights)[:, None], rank + 1
        tallies = executor.over(edges, _ends, executor.share(assignment % width), width).tallies()
        inside, volumes = (tally.dense(len(per_edge) * width).reshape(-1, width) for tally in tallies)
        return cls(inside * per_edge, volumes * per_edge, int(np.count_nonzero(margins.degrees)))

    @property
    def totals(self) -> np.ndarray:
        return np.asarray(self.volumes.sum(axis=1))

    def within(self) -> dict[str, float]:
        """Return the share of all edges that lies within a community, and the share that chance gives."""
        found, expected = (float(cells[:, :-2].sum() / self.totals.sum()) for cells in self._cells())
        return {"share": found, "by_chance": expected}

    def likelihood(self) -> float:
        """Return the log-likelihood per edge, over that with no communities."""
        (found, expected), say = self._cells(), self._say()
        rates = (found + 1) / (expected + 1)
        return float(say @ (found * np.log(rates) - expected * (rates - 1)).sum(axis=1) / (say @ self.totals))

    def chance_likelihood(self) -> float:
        """Return how much of the `likelihood` is owed to fitting the rates, if the edges are new ones."""
        free_rates = (np.count_nonzero(self._cells()[1] >= 1, axis=1) - 1).clip(0)
        return float(self._say() @ free_rates / (self._say() @ self.totals))

    def merit(self) -> float:
        """Return the likelihood over a root of the communities' mean conductance.

        The likelihood alone would cut a wide community in two, such as a ring or a cloud of points, and miss
        a bottleneck. Conductance alone would cut off a few nodes that hang by one edge.
        """
        say = self._say()
        one_edge = say @ self.totals / self.totals.sum()  # Or any piece that lies apart would be perfect.
        cuts, volumes = (say @ ends[:, :-1] + one_edge for ends in (self.volumes - self.inside, self.volumes))
        return float(max(0.0, self.likelihood() + self._activity()) / np.mean(cuts / volumes) ** _CUT_POWER)

    def trust(self) -> np.ndarray:
        """Return for each view 1, or less if it bears the communities out far less than another does.

        Settling lifts a sparse view to nearly the weight of a dense one. A view of noise loses that lift.
        """
        found, expected = (cells[:, -1] for cells in self._cells())
        assortativity = np.where(self.totals, ((expected - found) / (expected + 1)).clip(0.01), 0)
        by_edges = self.totals / self.totals[assortativity.argmax()]
        return np.asarray(
            np.maximum((assortativity / (_TRUSTED * assortativity.max())) ** 2, by_edges).clip(max=1)
        )

    def _activity(self) -> float:
        """Return what the communities of an edge's two ends tell of its view, which its degrees leave out."""
        shares = self._say()[:, None] * self.volumes
        shares /= shares.sum()
        return 2 * float(entr(shares.sum(axis=0)).sum() + entr(shares.sum(axis=1)).sum() - entr(shares).sum())

    def _cells(self) -> list[np.ndarray]:
        """Return the ends within each community and, last, between them: as found, and by chance."""
        by_chance = self.volumes**2 * reciprocal(self.totals)[:, None]
        return [np.c_[ends, (self.totals - ends.sum(axis=1)).clip(0)] for ends in (self.inside, by_chance)]

    def _say(self) -> np.ndarray:
        return np.asarray(1 / (1 + self.totals / (_TELLING_DEGREE * self.nodes)))


def _ends(edges: Entries, groups: np.ndarray, width: int) -> list[Tally]:
    offsets = edges.indices[2].astype(np.int64) * width
    first, second = (groups.take(nodes) + offsets for nodes in edges.indices[:2])
    volumes = Tally.total([Tally.of(first, edges.values), Tally.of(second, edges.values)])
    return [Tally.of(first, np.where(first == second, 2 * edges.values, 0)), volumes]
