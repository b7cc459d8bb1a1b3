"""The choice among the answers of three methods, each of which is best on some kinds of graph.

GraphFuse, regularised and plain spectral clustering each give an answer, and `BlockModel.merit` compares
them. The method that wins is then run from other starts. Those may do better still, and they show whether
the answer is stable. Only the best answer's memberships are kept; of the others, one number a node.
"""

from typing import NamedTuple

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.loop import Outcome
from tensormill.engine.fitting.state import gather
from tensormill.models.communities.block_model import BlockModel
from tensormill.models.communities.graphfuse import GraphFuse
from tensormill.models.communities.refinement import Ties, strongest
from tensormill.models.communities.spectral import Spectral
from tensormill.models.communities.views import Views
from tensormill.spec import progress
from tensormill.spec.options.communities import CommunityOptions

GRAPHFUSE, REGULARISED, PLAIN = "GraphFuse", "regularised spectral", "plain spectral"
_OTHER_STARTS = 3
_PRODUCTS_PER_SWEEP = 4
"""`max_iter` bounds the eigenvectors too, whose products cost less than a sweep of the cores."""
_RIVAL = 0.9
"""An answer counts towards the stability if it has this share of the best merit."""
_JITTER = 0.4
"""Every start would find the same eigenvectors, even of noise. So later ones weigh each node at random."""
_HOPELESS = 0.5
"""Clusters with under this share of the best merit are not worth settling."""


class Answer(NamedTuple):
    method: str
    assignment: np.ndarray
    blocks: BlockModel
    merit: float

    def beats(self, other: "Answer") -> bool:
        """Return whether it is better by more than rounding, which depends on the plan."""
        return self.merit > other.merit * (1 + 1e-9) + 1e-12


class Contest:
    winner: Answer
    memberships: Panels
    """The winner's. A row sums to 1, or is zero."""

    def __init__(self, x: Blocks, views: Views, options: CommunityOptions, executor: Executor) -> None:
        self.x, self.views, self.options, self.executor = x, views, options, executor
        self.ties = Ties.of(x, views.margins.totals, options.rank, executor)
        self._answers: list[Answer] = []
        self._is_open = bool(options.rounds) and options.rank > 1

    def run(self, graphfuse: GraphFuse, outcome: Outcome[Panels]) -> None:
        """Enter every method, given the cores of GraphFuse's best start."""
        if graphfuse.features:  # Edges cannot judge what features have parted.
            self._is_open = False
        ranking = np.argsort(np.round(outcome.metrics["start_objectives"], 9), kind="stable")
        numbers = [int(at) for at in ranking if at != outcome.metrics["best_start"]][:_OTHER_STARTS]
        steps = 3 + len(numbers)
        progress.report("comparing methods", 0, steps)
        self.enter_cores(outcome.results, graphfuse)
        if self._is_open:
            for done, method in enumerate((REGULARISED, PLAIN), 1):
                progress.report("comparing methods", done, steps)
                self.enter_spectral(method, 0)
        method = self.winner.method
        for done, number in enumerate(numbers):
            progress.report("comparing methods", 3 + done, steps)
            if method == GRAPHFUSE:
                self.enter_cores(graphfuse.rough_cores(number), graphfuse)
            else:
                self.enter_spectral(method, 1 + done)
        progress.report("comparing methods", steps, steps)

    def enter_spectral(self, method: str, start: int) -> None:
        """Enter its clusters as they are, or as they settle, whichever is better."""
        options, is_plain = self.options, method == PLAIN
        margins, generator = self.views.margins, np.random.default_rng([options.seed, start])
        jitter = generator.uniform(1 - _JITTER, 1 + _JITTER, len(margins.degrees)) if start else 1.0
        spectral = Spectral.of(self.x, margins, options.rank, self.executor, is_plain=is_plain, jitter=jitter)
        most_products = _PRODUCTS_PER_SWEEP * options.max_iter
        rows = self.ties.softened(chosen := spectral.clusters((options.seed, start), most_products))
        answer = self._judged(method, rows)
        if not self._answers or answer.merit >= _HOPELESS * self.winner.merit:
            answer, rows = self._settled(answer, rows, chosen)
        self._enter(answer, rows)

    def rivals(self) -> list[np.ndarray]:
        """Return the assignments that another seed might end in: the next two, and all near the best."""
        others = [answer for answer in self._answers if answer is not self.winner]
        others.sort(key=lambda answer: -round(answer.merit, 9))
        near = sum(answer.merit >= _RIVAL * self.winner.merit for answer in others)
        return [answer.assignment for answer in others[: max(2, near)]]

    def enter_cores(self, cores: Panels, graphfuse: GraphFuse) -> None:
        """Enter the communities that these cores settle into."""
        rows = self.ties.refine(cores, graphfuse.features, self.options.rounds)
        answer = self._judged(GRAPHFUSE, rows)
        if self._is_open and (answer.blocks.trust()[answer.blocks.totals > 0] < 1).any():
            answer, rows = self._settled(answer, rows, rows)
        self._enter(answer, rows)

    def _settled(self, answer: Answer, rows: Panels, start: Panels) -> tuple[Answer, Panels]:
        """Settle from `start` with less weight on views of noise, and keep that unless it is worse."""
        ties = Ties.of(self.x, self.views.margins.totals, rows.width, self.executor, answer.blocks.trust())
        settled = ties.settled(start, self.options.rounds)
        other = self._judged(answer.method, settled)
        return (answer, rows) if answer.beats(other) else (other, settled)

    def _judged(self, method: str, rows: Panels) -> Answer:
        self.executor.compute(rows.parts, "memberships")
        assignment = np.concatenate(gather(rows.each(strongest), self.executor))
        blocks = BlockModel.of(self.views, assignment, rows.width, self.executor)
        return Answer(method, assignment, blocks, blocks.merit())

    def _enter(self, answer: Answer, rows: Panels) -> None:
        if not self._answers or (self._is_open and answer.beats(self.winner)):
            self.winner, self.memberships = answer, rows
        self._answers.append(answer)
