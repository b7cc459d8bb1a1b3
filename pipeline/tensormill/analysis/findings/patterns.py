"""A log's patterns. A CP model proposes each one's labels, and what those have together is counted."""

import math
from collections.abc import Sequence

import numpy as np

from tensormill.analysis.findings.finding import Chapter, Finding
from tensormill.analysis.findings.log import Block, Log
from tensormill.analysis.findings.sentences import capitalised, number, share
from tensormill.analysis.findings.timing import timing
from tensormill.analysis.labels import Frame
from tensormill.analysis.summaries.top_labels import largest
from tensormill.kernels.coordinates import Entries
from tensormill.recipes.weights import divided_by_norms
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData

_LISTED, _LEAST_LIFT = 12, 1.5
_LEAST_EXCESS = 5
"""In standard deviations of Poisson's, by which a block must exceed what chance gives."""
_LEAST_SHARE = 0.02
"""Of its own amount, by which a pattern must exceed that."""
_COVERED = 0.9
"""A pattern's labels are the fewest that hold this share of it."""


class Pattern:
    def __init__(self, log: Log, number: int, rows: dict[int, np.ndarray], by_time: np.ndarray) -> None:
        """`rows` are its labels by mode, from the largest, and `by_time` is what they have together."""
        self._log, self.id, self.rows, self._by_time = log, f"pattern-{number}", rows, by_time
        self._found, self._total = found, total = by_time.sum(), log.totals[0].sum()
        self._expected = total * math.prod(log.totals[at][own].sum() / total for at, own in rows.items())
        least = max(_LEAST_LIFT * self._expected, self._expected + _LEAST_EXCESS * math.sqrt(self._expected))
        self._is_joint, self._when = found >= least, None
        self.excess = found - self._expected if self._is_joint else 0
        """How much of the log it has beyond what chance would give it."""
        if (
            found
            and log.time is not None
            and (when := timing(by_time, log.totals[log.time], log.modes[log.time]))
        ):
            inside, among = by_time[when.bins].sum(), log.totals[log.time][when.bins].sum()
            self._when, self._shares = when, (inside / among, (found - inside) / (total - among))
            self.excess = max(self.excess, among * (self._shares[0] - self._shares[1]))

    @property
    def is_telling(self) -> bool:
        return bool(self.excess > _LEAST_SHARE * self._found)

    def repeats(self, other: "Pattern") -> bool:
        """Return whether most of its labels, by their amounts, and most of its times are the other's."""

        def is_within(rows: np.ndarray, among: np.ndarray, at: int) -> bool:
            amounts = self._log.totals[at][rows]
            return bool(amounts[np.isin(rows, among)].sum() > amounts.sum() / 2)

        if self._when and other._when and self._log.time is not None:
            times = np.flatnonzero(self._when.bins), np.flatnonzero(other._when.bins)
            if not is_within(*times, self._log.time):
                return False
        return all(is_within(rows, other.rows[at], at) for at, rows in self.rows.items())

    @property
    def block(self) -> Block:
        times = {self._log.time: self._when.bins} if self._when and self._log.time is not None else {}
        return self._log.block(self.rows) | times

    def _shared_labels(self) -> str | None:
        """Return its labels, if its two modes have the very same ones."""
        (at, rows), (other, others) = self.rows.items()
        label_set = self._log.modes[at].label_set
        if not label_set or label_set != self._log.modes[other].label_set or np.setxor1d(rows, others).size:
            return None
        return self._log.named(at, rows).removeprefix(f"{self._log.modes[at].name} ")

    def finding(self, cells: Entries) -> Finding:
        log, when = self._log, self._when
        labels = " with ".join(log.named(at, own) for at, own in self.rows.items())
        amount = f"{number(self._found)} {log.unit} ({share(self._found, self._total)})"
        verb = "has" if sum(map(len, self.rows.values())) == 1 else "have"
        sentences = [
            f"{amount} join {labels}." if len(self.rows) > 1 else f"{capitalised(labels)} {verb} {amount}."
        ]
        if len(self.rows) == 2 and (shared := self._shared_labels()):
            sentences = [f"{amount} are among {shared}."]
        if self._is_joint:
            sentences.append(
                f"That is {self._found / self._expected:,.1f} times what those labels' totals would give."
            )
        if when:
            then, elsewhere = (share(part, 1) for part in self._shares)
            sentences.append(
                f"{capitalised(when.words)} those are {then} of the log, against {elsewhere} at other times."
            )
        series = (when and when.profile) or log.series(self._by_time, when.bins if when else slice(0))
        return Finding(self.id, " ".join(sentences), self._found, (), log.evidence(cells), series=series)


def patterns_chapter(log: Log, model: ModelData) -> Chapter:
    factors = [loaded(factor).astype(float) for factor in model.factors]
    sizes = model.arrays["weights"] * math.prod(factor.sum(axis=0) for factor in factors)
    amounts = {at: _members(factors[at], sizes) for at in log.labelled}
    members = {
        number: {at: largest(own[:, column], len(own)) for at, own in amounts.items()}
        for column, number in enumerate(model.component_ids.tolist())
        if all(own[:, column].any() for own in amounts.values())
    }
    counts = zip(members.items(), log.count(list(map(log.block, members.values()))), strict=True)
    candidates = (Pattern(log, number, rows, counted.by_time) for (number, rows), counted in counts)
    patterns: list[Pattern] = []
    for pattern in sorted(candidates, key=lambda pattern: -pattern.excess):
        if pattern.is_telling and len(patterns) < _LISTED and not any(map(pattern.repeats, patterns)):
            patterns.append(pattern)
    cited = zip(patterns, log.count([pattern.block for pattern in patterns]), strict=True)
    return Chapter(
        "Patterns",
        "A pattern has the labels of which one component of the model explains most, or twice its usual "
        "share. It is left out unless they go together more than by chance, or have times of their own.",
        [pattern.finding(counted.cells) for pattern, counted in cited],
        leading=3,
        tables={"patterns": _table(log, patterns)},
    )


def _members(factor: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return rows x components: the amount that each explains of a row, or 0 unless the row is its member."""
    amounts = divided_by_norms(factor, factor.sum(axis=0)) * sizes
    shares = divided_by_norms(amounts, amounts.sum(axis=1, keepdims=True))
    usual = sizes / sizes.sum()
    amounts = amounts * (shares >= np.minimum(2 * usual, (1 + usual) / 2))
    ordered = -np.sort(-amounts, axis=0)
    last = (ordered.cumsum(axis=0) >= _COVERED * ordered.sum(axis=0)).argmax(axis=0)
    return np.asarray(amounts * (amounts >= ordered[last, np.arange(len(sizes))]))


def _table(log: Log, patterns: Sequence[Pattern]) -> Frame:
    """Return a row for each label of each pattern."""
    lists = [(one.id, log.modes[at], rows) for one in patterns for at, rows in one.rows.items()]
    lengths = [len(rows) for *_, rows in lists]
    return {
        "pattern": np.repeat(np.array([name for name, *_ in lists], object), lengths),
        "mode": np.repeat(np.array([mode.name for _, mode, _ in lists], object), lengths),
        "label": np.concatenate([np.zeros(0, object), *(mode.texts(rows) for _, mode, rows in lists)]),
    }
