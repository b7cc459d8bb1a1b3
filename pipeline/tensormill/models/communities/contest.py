"""The choice among the answers of three methods, each of which is best on some kinds of graph.

GraphFuse, regularised and plain spectral clustering each give an answer, and `BlockModel.merit` compares
them. The method that wins is then run from other starts. Those may do better still, and they show whether
the answer is stable. Only the best answer's memberships are kept; of the others, one number a node.
"""

from collections.abc import Sequence

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.models.communities.attempts import GRAPHFUSE, PLAIN, REGULARISED, Answer, Attempt, Methods
from tensormill.spec import progress

_RIVAL = 0.9
"""An answer counts towards the stability if it has this share of the best merit."""
_HOPELESS = 0.5
"""Plain spectral clustering is given up if its clusters have under this share of the best merit."""


class Contest:
    winner: Answer
    memberships: Panels
    """The winner's."""

    def __init__(self, methods: Methods, first: Attempt, other_starts: Sequence[int]) -> None:
        """Hold the contest, given GraphFuse's `first` attempt, and the starts that it has in reserve."""
        self._methods, self._repeats = methods, len(other_starts)
        self._answers: list[Answer] = []
        self._planned = (3 if methods.are_comparable else 1) + self._repeats
        with methods.executor.sweeping():
            entered = self._enter_each_method(first) if methods.are_comparable else self._enter([first])
            # Of attempts that tie, the later is spectral, which another seed is surer to repeat.
            best = [attempt for attempt, answer in entered if not self.winner.beats(answer)][-1]
            starts = other_starts if best.method == GRAPHFUSE else range(1, 1 + self._repeats)
            self._enter([Attempt(best.method, start, is_patient=best.is_patient) for start in starts])

    def rivals(self) -> list[np.ndarray]:
        """Return the assignments that another seed might end in: the runners-up, and all near the best."""
        others = [answer for answer in self._answers if answer is not self.winner]
        others.sort(key=lambda answer: -round(answer.merit, 9))
        near = sum(answer.merit >= _RIVAL * self.winner.merit for answer in others)
        return [answer.assignment for answer in others[: max(min(2, self._repeats), near)]]

    def _enter_each_method(self, first: Attempt) -> list[tuple[Attempt, Answer]]:
        entered = self._enter([first, Attempt(REGULARISED, 0, is_patient=False)])
        best_so_far = self.winner.merit
        entered += self._enter([Attempt(PLAIN, 0, _HOPELESS * best_so_far)])
        if best_so_far < _RIVAL * self.winner.merit:
            # Plain clustering excels on long, thin graphs, where regularised eigenvectors are slow too.
            self._planned += 1
            entered = self._enter([Attempt(REGULARISED, 0)]) + entered
        return entered

    def _enter(self, attempts: Sequence[Attempt]) -> list[tuple[Attempt, Answer]]:
        """Make the attempts, keep the best so far, and return each with its answer."""
        before = len(self._answers)
        progress.report("comparing methods", len(self._answers), self._planned)
        for answer, rows in self._methods.results(attempts):
            if not self._answers or (self._methods.are_comparable and answer.beats(self.winner)):
                self.winner, self.memberships = answer, rows
            del rows  # Or a loser's would stay in memory throughout the next attempt.
            self._answers.append(answer)
            progress.report("comparing methods", len(self._answers), self._planned)
        return list(zip(attempts, self._answers[before:], strict=True))
