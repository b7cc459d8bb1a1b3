"""How much of each topic there is in each group of documents.

A topic's prevalence in a group is the mean of its share of those documents, so each counts once, whatever
its length. In LSI a document's coordinates have signs, which would cancel in a mean. A component is
therefore two series, one for each side, and a side's share of a document is its squared cosine with it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from tensormill.analysis.labels import Frame, Item
from tensormill.analysis.scanning import scanning
from tensormill.analysis.summaries.top_labels import leaders_in
from tensormill.analysis.summaries.topics import topic_words
from tensormill.analysis.topics.grouping import Grouping, grouped, thread_squares, threads_of, usual_column
from tensormill.analysis.topics.peaks import Comparison, Moments, Peak, compared, few_documents
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.recipes.weights import divided_by_norms
from tensormill.spec.errors import InputError
from tensormill.spec.modes import ModeColumn
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.wording import spelt, unlike
from tensormill.store.arrays import AnyArray, chunks_of, loaded
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData

_SIGNS = {"positive": "+", "negative": "-"}
_LEAST_SIDE = 0.1
"""A side with a smaller share of its component is left out of listings, as the first's negative side is."""
_MOST_CELLS, _LISTED_CATEGORIES, _WORDS, _BLOCK = 20_000_000, 40, 3, 1 << 14


@dataclass(frozen=True, eq=False)
class Prevalence:
    groups: Mode
    series: list[Item]
    """What each column is: its `name`, its `component`, its `side` or None, and its `words`."""
    moments: Moments
    skipped: dict[str, int]

    @property
    def shares(self) -> np.ndarray:
        """Groups x series."""
        return self.single.shares

    @cached_property
    def overall(self) -> np.ndarray:
        return np.asarray(self.moments.sums[-1] / self.documents[-1])

    @property
    def documents(self) -> np.ndarray:
        return self.moments.documents

    @cached_property
    def has_few(self) -> np.ndarray:
        return few_documents(self.documents[:-1], are_periods=bool(self.groups.unit))

    @cached_property
    def _comparisons(self) -> list[Comparison]:
        return compared(self.moments, self.has_few, are_periods=bool(self.groups.unit))

    @property
    def single(self) -> Comparison:
        """Each group by itself, against the rest."""
        return self._comparisons[0]

    def peak(self, column: int) -> Peak | None:
        return next(filter(None, (runs.peak(column) for runs in self._comparisons)), None)

    @cached_property
    def _unthreaded(self) -> Comparison:
        moments = self.moments._replace(thread_squares=self.documents[:-1])
        return compared(moments, self.has_few, are_periods=bool(self.groups.unit))[0]

    def burst(self, column: int) -> Peak | None:
        """Return, if there is no peak, the group that would be one but for lying in so few threads."""
        return None if self.peak(column) else self._unthreaded.peak(column)

    def label_of(self, peak: Peak) -> str:
        return " to ".join(self.groups.texts(np.unique([peak.first, peak.last])))

    @cached_property
    def listed_columns(self) -> list[int]:
        ids = np.array([one["component"] for one in self.series])
        return np.flatnonzero(self.overall >= _LEAST_SIDE * np.bincount(ids, self.overall)[ids]).tolist()

    @property
    def listed_groups(self) -> int:
        """How many of the first groups a listing has: every period, or the largest categories."""
        return self.groups.length if self.groups.unit else min(self.groups.length, _LISTED_CATEGORIES)

    def listing(self) -> dict[str, Any]:
        """Return what `show` gives."""
        labels, count = self.groups.texts(), self.listed_groups

        def described(peak: Peak | None) -> Item | None:
            if peak is None:
                return None
            shares = {"share": peak.share, "elsewhere": peak.elsewhere}
            return {"label": self.label_of(peak), "documents": peak.documents} | shares

        def series(column: int) -> Item:
            figures = {"overall": self.overall.item(column), "shares": self.shares[:count, column].tolist()}
            verdicts = {"peak": described(self.peak(column)), "burst": described(self.burst(column))}
            return self.series[column] | figures | verdicts

        return {
            "column": self.groups.name,
            "unit": self.groups.unit,
            "groups": self.groups.length,
            "counted": self.documents.item(-1),
            "skipped": self.skipped,
            "labels": labels[:count].tolist(),
            "documents": self.documents[:count].tolist(),
            "few_documents": self.has_few[:count].tolist(),
            "series": list(map(series, self.listed_columns)),
        }

    def frame(self) -> Frame:
        """Return a row for each series in each group."""
        columns, rows = np.indices(self.shares.shape[::-1]).reshape(2, -1)
        is_peak = np.zeros(self.shares.shape, bool)
        for column in range(len(self.series)):
            if peak := self.peak(column):
                is_peak[peak.first : peak.last + 1, column] = True
        named = {"component": np.array([one["component"] for one in self.series])}
        if self.series[0]["side"]:
            named["side"] = np.array([one["side"] for one in self.series], object)
        named["words"] = np.array([" ".join(one["words"]) for one in self.series], object)
        figures = {
            "documents": self.documents[rows],
            "share": self.shares[rows, columns],
            "elsewhere": self.single.elsewhere[rows, columns],
            "few_documents": self.has_few[rows],
            "raised": self.single.is_raised[rows, columns],
            "peak": is_peak[rows, columns],
        }
        labels = {unlike(self.groups.name, [*named, *figures]): self.groups.texts()[rows]}
        return {name: values[columns] for name, values in named.items()} | labels | figures


def prevalence_of(model: ModelData, by: str | None, options: ComputeOptions) -> Prevalence | None:
    """Return a model's prevalence by the column `by`; or without it by the documents' dates, if any."""
    documents, recipe = model.modes[1], model.input.recipe
    if (column := ModeColumn.parse(by) if by else usual_column(documents, recipe)) is None:
        return None
    grouping = grouped(documents, column, recipe, _has_terms(model, options))
    threads = thread_squares(threads_of(documents), grouping.members)
    if model.kind.indexes_text:
        return summed(grouping, threads, _sides(model), _squared_cosines(model))
    return summed(grouping, threads, _topics(model), proportions(model))


def summed(
    grouping: Grouping, threads: np.ndarray, series: list[Item], shares: Iterator[tuple[slice, np.ndarray]]
) -> Prevalence:
    groups, members, skipped = grouping
    if groups.length * len(series) > _MOST_CELLS:
        remedy = "a longer unit" if groups.unit else "a column with fewer values"
        raise InputError(
            f"by: {groups.name} makes {groups.length:,} groups, which is too many: give {remedy}"
        )
    is_counted = np.diff(members.indptr) > 0
    sums, squares = np.zeros((2, groups.length + 1, len(series)))
    for rows, block in shares:
        used = np.unique((here := members[rows]).indices)
        for totals, values in ((sums, block), (squares, np.square(block))):
            totals[used] += here[:, used].T @ values
            totals[-1] += values[is_counted[rows]].sum(axis=0)
    documents = np.append(np.bincount(members.indices, minlength=groups.length), is_counted.sum())
    return Prevalence(groups, series, Moments(documents, sums, squares, threads), skipped)


def _filled(entries: Entries) -> list[Tally]:
    return [Tally.of(entries.indices[1])]


def _has_terms(model: ModelData, options: ComputeOptions) -> np.ndarray:
    """Return which documents have a term. A topic model gives the others its prior, which says nothing."""
    if model.kind.indexes_text:
        return model.arrays["document_norms"] > 0
    if not model.kind.has_topics:
        return np.concatenate([block.any(axis=1) for _, block in _blocks(model)])
    with scanning(TensorData(model.modes, model.postings), options) as scan:
        return scan.tallies(_filled)[0].dense(model.modes[1].length) > 0


def _blocks(model: ModelData) -> Iterator[tuple[slice, np.ndarray]]:
    for rows, chunk in chunks_of(model.factors[1]):
        for first in range(0, len(chunk), _BLOCK):
            block = chunk[first : first + _BLOCK].astype(np.float64)
            yield slice(rows.start + first, rows.start + first + len(block)), block


def proportions(model: ModelData) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the documents' shares: a topic model's rows, or in CP each component's part of their sum."""
    scales = None if model.kind.has_topics else _column_sums(model.factors[0]) * model.arrays["weights"]
    for rows, block in _blocks(model):
        amounts = block if scales is None else block * scales
        yield rows, divided_by_norms(amounts, amounts.sum(axis=1, keepdims=True))


def _column_sums(factor: AnyArray) -> np.ndarray:
    return np.sum([chunk.sum(axis=0, dtype=np.float64) for _, chunk in chunks_of(factor)], axis=0)


def as_topics(model: ModelData) -> ModelData:
    """Return the model with a distribution over the terms for each component, and its amount as weight."""
    if model.kind.has_topics:
        return model
    by_term, by_document = map(_column_sums, model.factors)
    sizes = by_term * by_document * model.arrays["weights"]
    topics = divided_by_norms(loaded(model.factors[0]), by_term)
    return replace(model, factors=(topics,), arrays=model.arrays | {"weights": sizes})


def _topics(model: ModelData) -> list[Item]:
    named = zip(model.component_ids.tolist(), topic_words(as_topics(model)), strict=True)
    return [
        {"name": str(number), "component": number, "side": None, "words": words} for number, words in named
    ]


def _by_side(values: np.ndarray) -> np.ndarray:
    """Return each column as two: the sizes of its positive entries, and of its negative ones."""
    return np.stack([values.clip(0), (-values).clip(0)], axis=2).reshape(len(values), -1)


def _sides(model: ModelData) -> list[Item]:
    sides = list(product(model.component_ids.tolist(), _SIGNS))
    loadings = ((rows, _by_side(chunk)) for rows, chunk in chunks_of(model.factors[0]))
    leaders = leaders_in(loadings, model, 0, len(sides), _WORDS)
    return [
        {"name": f"{number}{_SIGNS[side]}", "component": number, "side": side, "words": [*map(spelt, terms)]}
        for (number, side), terms in zip(sides, leaders, strict=True)
    ]


def _squared_cosines(model: ModelData) -> Iterator[tuple[slice, np.ndarray]]:
    for rows, block in _blocks(model):
        norms = model.arrays["document_norms"][rows, np.newaxis]
        yield rows, np.square(_by_side(divided_by_norms(block * model.arrays["weights"], norms)))
