"""What `match` finds: pairs as a list or a table, each with the topics and words that it shares."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.labels import Frame, Item, described_documents, words_of
from tensormill.analysis.summaries.topics import topic_words
from tensormill.analysis.topics.match_inputs import matcher_of, new_reports
from tensormill.analysis.topics.match_search import Described, Pairs, ranks_within
from tensormill.analysis.topics.matcher import RELATIONS, Evidence, Matcher
from tensormill.engine.fitting.workspace import Workspace
from tensormill.spec.options.match import MatchOptions
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode

_PAIRS_AT_ONCE = 1 << 13


class Found(NamedTuple):
    model: ModelData
    matcher: Matcher
    queries: Described
    names: Mode
    """The labels of the queries."""
    pairs: Pairs
    ranks: np.ndarray
    facts: Item


def find_matches(model: ModelData, rows: np.ndarray | None, options: MatchOptions, work: Workspace) -> Found:
    """Return the neighbours of new documents, of these `rows` or of all; or else the closest pairs."""
    names, new, facts = model.modes[1], None, Item()
    if options.query or options.files:
        names, new, facts = new_reports(model, options, work)
    matcher = matcher_of(model, options.rewording_overlap, work.executor)
    queries = matcher.describe(new) if new else matcher.documents
    if new or options.like or options.each:
        pairs = matcher.neighbours(options.listed, work.executor, rows, queries if new else None)
        facts["found"], ranks = "neighbours", ranks_within(pairs.first)
    else:
        pairs = matcher.closest(options.listed, work.executor)
        facts["found"], ranks = "pairs", ranks_within(pairs.relation)
    asked = np.arange(names.length if new else 0) if rows is None else rows
    facts["unmatched"] = names.texts(np.setdiff1d(asked, pairs.first)).tolist()
    return Found(model, matcher, queries, names, pairs, ranks + 1, facts)


def _rows(matrix: csr_array, items: np.ndarray) -> list[list[Any]]:
    """Return `items`, which has one for each entry of `matrix`, split by row."""
    listed = items.tolist()
    return [listed[first:end] for first, end in pairwise(matrix.indptr.tolist())]


def _explained(found: Found) -> Iterator[tuple[Pairs, Evidence, Frame, list[list[str]]]]:
    """Yield at least one piece, with the columns that a table and a list share, and each pair's words."""
    for first in range(0, max(1, len(found.ranks)), _PAIRS_AT_ONCE):
        part = slice(first, first + _PAIRS_AT_ONCE)
        pairs = found.pairs.take(part)
        evidence = found.matcher.explain(pairs, found.queries)
        columns = {
            "rank": found.ranks[part],
            "relation": np.array(RELATIONS, object)[pairs.relation],
            "duplicate": pairs.relation == RELATIONS.index("duplicate"),
            "divergence": evidence.divergences,
            "overlap": evidence.overlaps,
            "copies": found.matcher.copies(pairs.second),
        }
        words = words_of(found.model.modes[0], evidence.words.indices)
        yield pairs, evidence, columns, _rows(evidence.words, words)


def as_list(found: Found) -> Iterator[dict[str, Any]]:
    known = list(zip(found.model.component_ids.tolist(), topic_words(found.model), strict=True))
    for pairs, evidence, columns, words in _explained(found):
        shared = zip(evidence.topics.indices.tolist(), evidence.topics.data.tolist(), strict=True)
        topics = [{"topic": known[at][0], "share": share, "words": known[at][1]} for at, share in shared]
        lists = {
            "first": described_documents(found.names, pairs.first),
            "second": described_documents(found.model.modes[1], pairs.second),
            **{name: column.tolist() for name, column in columns.items()},
            "topics": _rows(evidence.topics, np.array(topics, object)),
            "words": words,
        }
        yield from (dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True))


def as_table(found: Found, leaders: np.ndarray | None) -> Iterator[dict[str, np.ndarray]]:
    """Yield the pairs; with `leaders`, which has a label for each document, also the first one's leader."""
    known = zip(found.model.component_ids.tolist(), topic_words(found.model), strict=True)
    names = np.array([f"{topic} ({' '.join(words)})" for topic, words in known], object)
    for pairs, evidence, columns, words in _explained(found):
        topics = _rows(evidence.topics, names[evidence.topics.indices])
        yield {
            "first": found.names.texts(pairs.first),
            "second": found.model.modes[1].texts(pairs.second),
            **columns,
            "topics": np.array(list(map(", ".join, topics)), object),
            "words": np.array(list(map(", ".join, words)), object),
            **({} if leaders is None else {"leader": leaders[pairs.first]}),
        }
