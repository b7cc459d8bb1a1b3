"""One method from one start: its memberships, and their merit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor, held
from tensormill.engine.execution.graph import Node, listed
from tensormill.engine.fitting.inline import is_one_task, with_blocks
from tensormill.kernels.coordinates import Entries
from tensormill.models.communities.block_model import BlockModel
from tensormill.models.communities.graphfuse import GraphFuse
from tensormill.models.communities.refinement import Ties, strongest
from tensormill.models.communities.spectral import FEW_PRODUCTS, Spectral
from tensormill.models.communities.views import Margins
from tensormill.models.cp.sides import Side
from tensormill.spec.options.communities import CommunityOptions
from tensormill.store.tensors import Partition

GRAPHFUSE, REGULARISED, PLAIN = "GraphFuse", "regularised spectral", "plain spectral"
_PRODUCTS_PER_SWEEP = 4
"""`max_iter` bounds the eigenvectors too, whose products cost less than a sweep of the cores."""
_JITTER = 0.4
"""Every start would find the same eigenvectors, even of noise. So later ones weigh each node at random."""


class Attempt(NamedTuple):
    method: str
    start: int
    least_merit: float = 0.0
    """Spectral clusters with less than this are given up."""
    is_patient: bool = True
    """Whether the eigenvectors may take more than a few products."""
    cores: Panels | None = None
    """GraphFuse's, if this start has been fitted already."""


class Answer(NamedTuple):
    method: str
    assignment: np.ndarray
    blocks: BlockModel
    merit: float

    def beats(self, other: "Answer") -> bool:
        """Return whether it is better by more than rounding, which depends on the plan."""
        return self.merit > other.merit * (1 + 1e-9) + 1e-12


Result = tuple[Answer, Panels]
"""An answer with its memberships, of which a row sums to 1 or is zero."""


@dataclass(frozen=True)
class Methods:
    """The three methods, on one graph."""

    x: Blocks
    executor: Executor
    edges: Sequence[Partition | Node]
    margins: Margins
    options: CommunityOptions
    features: Sequence[Side] = ()

    @property
    def are_comparable(self) -> bool:
        """Whether merit may choose. Edges cannot judge what features have parted, nor cores left bare."""
        return bool(self.options.rounds) and self.options.rank > 1 and not self.features

    def results(self, attempts: Sequence[Attempt]) -> Iterator[Result]:
        """Yield each attempt's result. On a small graph each is one task, and they run side by side."""
        if self.features or not is_one_task(self.x):
            yield from map(self._result, attempts)
            return
        resources = self.executor.resources
        tasks = [
            self._as_task(attempt, number % resources.workers * resources.threads)
            for number, attempt in enumerate(attempts)
        ]
        answers, rows = ([task[item] for task in tasks] for item in (0, 1))
        for answer, part in zip(self.executor.fetch(*answers, keep=rows, name="methods"), rows, strict=True):
            yield answer, Panels(self.x.axes[0], self.options.rank, [part])

    def ties(self, trust: np.ndarray | float = 1.0) -> Ties:
        return Ties.of(self.x, self.margins.totals, self.options.rank, self.executor, trust)

    def _as_task(self, attempt: Attempt, lane: int) -> Node:
        edges = Node(listed, *(self.executor.load(part, at) for at, part in enumerate(self.edges)), lane=lane)
        cores = attempt.cores and attempt.cores.parts[0]
        arguments = edges, self.margins, self.options, attempt._replace(cores=None), cores
        return Node(_inline_result, with_blocks(listed, self.x, lane), *arguments, lane=lane)

    def _result(self, attempt: Attempt) -> Result:
        return self._from_cores(attempt) if attempt.method == GRAPHFUSE else self._from_eigenvectors(attempt)

    def _from_cores(self, attempt: Attempt) -> Result:
        graphfuse = GraphFuse(self.x, self.options, self.executor, self.features)
        cores = attempt.cores or graphfuse.rough_cores(attempt.start)
        rows = self.ties().refine(cores, self.features, self.options.rounds)
        answer = self._judged(GRAPHFUSE, rows)
        if self.are_comparable and (answer.blocks.trust()[answer.blocks.totals > 0] < 1).any():
            return self._settled(answer, rows, rows)
        return answer, rows

    def _from_eigenvectors(self, attempt: Attempt) -> Result:
        """Return the clusters as they are, or as they settle, whichever is better."""
        options, is_plain, seed = self.options, attempt.method == PLAIN, (self.options.seed, attempt.start)
        jitter = np.random.default_rng(seed).uniform(1 - _JITTER, 1 + _JITTER, len(self.margins.degrees))
        spectral = Spectral.of(
            self.x,
            self.margins,
            options.rank,
            self.executor,
            is_plain=is_plain,
            jitter=jitter if attempt.start else 1.0,
        )
        ties, most_products = self.ties(), _PRODUCTS_PER_SWEEP * options.max_iter
        if not attempt.is_patient:
            most_products = min(most_products, FEW_PRODUCTS)
        for vectors in spectral.eigenvectors(seed, most_products):
            rows = ties.softened(chosen := spectral.clusters(vectors, seed))
            if (answer := self._judged(attempt.method, rows)).merit < attempt.least_merit:
                return answer, rows
        return self._settled(answer, rows, chosen)

    def _settled(self, answer: Answer, rows: Panels, start: Panels) -> Result:
        """Settle from `start` with less weight on views of noise, and keep that unless it is worse."""
        settled = self.ties(answer.blocks.trust()).settled(start, self.options.rounds)
        other = self._judged(answer.method, settled)
        return (answer, rows) if answer.beats(other) else (other, settled)

    def _judged(self, method: str, rows: Panels) -> Answer:
        columns = self.executor.fetch(*rows.each(strongest), keep=rows.parts, name="memberships")
        assignment = np.concatenate(columns)
        blocks = BlockModel.of(self.edges, self.margins, assignment, rows.width, self.executor)
        return Answer(method, assignment, blocks, blocks.merit())


def _inline_result(
    inline: tuple[Blocks, Executor],
    edges: list[Entries],
    margins: Margins,
    options: CommunityOptions,
    attempt: Attempt,
    cores: np.ndarray | None,
) -> tuple[Answer, np.ndarray]:
    x, executor = inline
    if cores is not None:
        attempt = attempt._replace(cores=Panels(x.axes[0], options.rank, [held(cores)]))
    answer, rows = Methods(x, executor, list(map(held, edges)), margins, options)._result(attempt)
    return answer, executor.fetch(*rows.parts)[0]
