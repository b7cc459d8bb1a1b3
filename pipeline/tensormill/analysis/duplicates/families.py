"""Families of near-duplicates: a leader, and the documents that are near that very one."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.duplicates.counts import WordWeights, counts_of, figure_columns, new_documents
from tensormill.analysis.duplicates.search import leaders_of, near_each, texts_of
from tensormill.analysis.labels import Frame, Item, records_of, titles_of
from tensormill.analysis.retrieval.text_space import Vocabulary
from tensormill.analysis.topics.date_columns import date_column, read_dates
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.workspace import Workspace
from tensormill.kernels.near_duplicates import NONE, Texts
from tensormill.recipes.columns import from_strings
from tensormill.spec.errors import InputError
from tensormill.spec.options.match import MatchOptions
from tensormill.store.arrays import loaded, take
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.recipe import Recipe

_BYTES_PER_DOCUMENT, _BYTES_PER_LISTED_MEMBER, _BYTES_PER_THREAD = 400, 600, 16
_OF_A_FAMILY = ("family", "size", "leader")


class Families(NamedTuple):
    """A row for each member. A family's rows are together, and its leader's is the first."""

    rows: np.ndarray
    """Among the collection's documents; but a new document's is among the new ones."""
    table: Frame
    facts: Item

    def as_list(self) -> Iterator[Item]:
        table = self.table
        members = records_of({name: column for name, column in table.items() if name not in _OF_A_FAMILY})
        for first, end in pairwise([*np.flatnonzero(table["leads"]).tolist(), len(members)]):
            family = {name: table[name].item(first) for name in _OF_A_FAMILY}
            is_exact = end - first == family["size"] and bool(table["exact"][first:end].all())
            yield family | {"exact": is_exact, "members": members[first:end]}


def family_bytes(model: ModelData, is_listed: bool, executor: Executor) -> int:
    """Return the memory that families need beside the counts, if every document is in one."""
    each = _BYTES_PER_DOCUMENT + _BYTES_PER_THREAD * executor.resources.threads
    return model.modes[1].length * (each + _BYTES_PER_LISTED_MEMBER if is_listed else each)


def find_families(
    model: ModelData, rows: np.ndarray | None, options: MatchOptions, work: Workspace
) -> Families:
    """Return a family around each new document, or around each of these `rows`; or else the collection's."""
    new = new_documents(Vocabulary(model), options, work) if options.query or options.files else None
    counts = counts_of(model, work.executor)
    weights = WordWeights(counts)
    words = weights.weigh(counts)
    del counts
    collection = Collection(model, words, weights, options)
    if new:
        found = collection.around(weights.weigh(new.counts), new.names, None, options, work.executor)
        return found._replace(facts=new.facts | found.facts)
    if rows is not None:
        return collection.around(words[rows], model.modes[1], rows, options, work.executor)
    return collection.families(options.top, work.executor)


class Collection:
    """The documents that are long enough to compare, in the order in which they may lead a family."""

    def __init__(
        self, model: ModelData, words: csr_array, weights: WordWeights, options: MatchOptions
    ) -> None:
        self._documents, self._recipe = model.modes[1], model.input.recipe
        self._is_figure, self._least = figure_columns(model)[weights.terms], options.family_overlap
        self._warnings = _lost_words(self._recipe)
        sizes = np.diff(words.indptr)
        rows = np.flatnonzero(sizes >= options.min_terms)
        self._rows = rows[np.lexsort((-words.sum(axis=1)[rows], self._moments()[rows]))]
        self._texts: Texts = texts_of(words[self._rows], self._is_figure)
        empty = int(np.count_nonzero(sizes == 0))
        self._facts = {"empty": empty, "short": len(sizes) - len(rows) - empty}

    def _moments(self) -> np.ndarray:
        """Return each document's date, as a number. Those without one come last."""
        columns, last = self._documents.columns, np.iinfo(np.int64).max
        if name := date_column(columns, self._recipe):
            try:
                dates = read_dates(name, from_strings(loaded(columns[name]).tolist()), self._recipe)
                return np.where(dates.is_dated, dates.moments, last)
            except InputError as error:
                self._warnings.append(f"the fullest member leads each family, since {error}")
        return np.full(self._documents.length, last)

    def families(self, top: int | None, executor: Executor) -> Families:
        """Return the `top` families, the largest first, each with its earliest members first."""
        leaders, overlaps = leaders_of(self._texts, self._least, executor)
        leaders = np.where(leaders == NONE, np.arange(len(leaders)), leaders)
        sizes = np.bincount(leaders)[leaders]
        members = np.flatnonzero(sizes > 1)
        members = members[np.lexsort((leaders[members], -sizes[members]))]
        leads = leaders[members] == members
        facts = self._facts_of(sizes[members[leads]])
        if top:
            is_listed = np.cumsum(leads) <= top
            members, leads = members[is_listed], leads[is_listed]
        rows = self._rows[members]
        described = _described(self._documents, rows, self._recipe)
        return Families(rows, _table(described, leads, sizes[members], overlaps[members]), facts)

    def around(
        self, words: csr_array, names: Mode, own: np.ndarray | None, options: MatchOptions, executor: Executor
    ) -> Families:
        """Return a family for each row of `words` that has near-duplicates, with that row as its leader.

        The rows are the documents `names`; or those that `own` lists, if they are the collection's own.
        """
        top, queries = min(options.listed_members, len(self._rows)), texts_of(words, self._is_figure)
        near = near_each(queries, self._texts, self._least, top + 1, executor)
        asked = np.arange(names.length) if own is None else own
        sizes, others = near.counts + 1, self._rows[near.documents]
        kept = np.arange(len(others))
        if own is not None:  # Each has found itself, unless it is short.
            sizes, kept = sizes - np.isin(own, self._rows), np.flatnonzero(others != own[near.queries])
        kept = kept[np.arange(len(kept)) - near.queries[kept].searchsorted(near.queries[kept]) < top]
        heads = np.flatnonzero(sizes > 1)
        families = np.append(heads, near.queries[kept])
        order = np.argsort(families, kind="stable")
        first, rest = (
            _described(names, asked[heads], self._recipe),
            _described(self._documents, others[kept], self._recipe),
        )
        blank = np.full(len(heads), "", object)
        described = {name: np.append(first.get(name, blank), rest[name])[order] for name in rest}
        overlaps = np.append(np.ones(len(heads)), near.overlaps[kept])[order]
        table = _table(described, order < len(heads), sizes[families[order]], overlaps)
        facts = self._facts_of(sizes[heads]) | {"unmatched": names.texts(asked[sizes == 1]).tolist()}
        return Families(np.append(asked[heads], others[kept])[order], table, facts)

    def _facts_of(self, sizes: np.ndarray) -> Item:
        totals = {"families": len(sizes), "documents": int(sizes.sum())}
        return self._facts | {"near_duplicates": totals, "unmatched": [], "warnings": self._warnings}


def _lost_words(recipe: Recipe) -> list[str]:
    if recipe.stored.get("min_df", 1) == 1 and recipe.stored.get("max_terms") is None:
        return []
    return [
        "ingest dropped rare words (--min-df or --max-terms), so documents that differ in such names and "
        "figures can be in one family"
    ]


def _described(documents: Mode, rows: np.ndarray, recipe: Recipe) -> Frame:
    """Return the rows' `label`, and their `title` and `date` if the documents have those."""
    dates = date_column(documents.columns, recipe)
    columns = {"title": titles_of(documents), "date": documents.columns[dates] if dates else None}
    known = {name: take(column, rows) for name, column in columns.items() if column is not None}
    return {"label": documents.texts(rows), **known}


def _table(described: Frame, leads: np.ndarray, sizes: np.ndarray, overlaps: np.ndarray) -> Frame:
    numbers = np.cumsum(leads)
    if "date" in described:  # With blank text among them, pandas would not get the dates as times.
        described["date"][described["date"] == ""] = None
    return {
        "family": numbers,
        "size": sizes,
        "leader": described["label"][leads][numbers - 1],
        **described,
        "leads": leads,
        "overlap": overlaps,
        "exact": overlaps == 1,
    }
