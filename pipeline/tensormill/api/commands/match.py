"""`match`: families of near-duplicates, and the closest documents of a topic model."""

from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.analysis.duplicates.counts import check_room, collection_of, rows_of
from tensormill.analysis.duplicates.families import Collection, family_bytes, find_families
from tensormill.analysis.topics.match_inputs import pair_bytes
from tensormill.analysis.topics.match_results import as_list, as_table, find_matches
from tensormill.api.model import Model
from tensormill.api.opening import tensor_or_model
from tensormill.api.outputs import Output
from tensormill.api.results import Item, Result
from tensormill.engine.fitting.workspace import Workspace, workspace
from tensormill.spec.options.match import MatchOptions
from tensormill.store.models import ModelData


class Matches(Result, kind="matches"):
    """Families or pairs of documents. Of new ones, it also says what was `skipped` and how much is known."""

    found: str
    """Whether it has "families", the closest "pairs" of all, or the "neighbours" of some documents."""
    documents: int
    empty: int
    unmatched: list[str]
    duplicates: dict[str, int] | None = None
    """Of a topic model: the groups of exact copies, and the documents in them."""
    pairs: list[Item] | None = None
    """Of a topic model: the pairs, unless they go to an output."""
    short: int | None = None
    """How many documents have too few terms to be in a family."""
    near_duplicates: dict[str, int] | None = None
    """How many families there are, listed or not, and the documents in them."""
    families: list[Item] | None = None
    """Each with its members, unless there is an output."""
    top: int | None = None
    """The limit that was set on the families, or on their members."""
    warnings: list[str] | None = None


def match(store: Any, output: Output | None, options: MatchOptions) -> Matches:
    subject = tensor_or_model(store)
    model = collection_of(subject.data if isinstance(subject, Model) else subject.data_on(options))
    rows = rows_of(model.modes[1], options.like) if options.like else None
    with workspace(options) as work:
        if options.files and output:
            work = replace(work, scratch=output.scratch)
        return (_pairs if model.kind.has_topics else _families)(model, rows, output is None, options, work)


def _families(
    model: ModelData, rows: np.ndarray | None, is_listed: bool, options: MatchOptions, work: Workspace
) -> Matches:
    check_room(model, family_bytes(model, is_listed, work.executor), work.executor)
    found = find_families(model, rows, options, work)
    result = Matches(
        found="families",
        documents=model.modes[1].length,
        **found.facts,
        top=options.top,
        families=list(found.as_list()) if is_listed else None,
    )
    return result.with_table(lambda: [found.table], {"date": None} if "date" in found.table else None)


def _pairs(
    model: ModelData, rows: np.ndarray | None, is_listed: bool, options: MatchOptions, work: Workspace
) -> Matches:
    for_families = family_bytes(model, is_listed, work.executor) if options.each else 0
    check_room(model, pair_bytes(model, options, is_listed) + for_families, work.executor)
    found = find_matches(model, rows, options, work)
    matcher, leaders = found.matcher, None
    result = Matches(
        **found.facts,
        documents=model.modes[1].length,
        empty=int(np.count_nonzero(matcher.groups < 0)),
        duplicates=matcher.duplicates(),
        pairs=list(as_list(found)) if is_listed else None,
    )
    if options.each:
        collection = Collection(model, matcher.documents.words, matcher.weights, options)
        families = collection.families(None, work.executor)
        result.update(families.facts, families=list(families.as_list()) if is_listed else None)
        leaders = np.full(model.modes[1].length, "", object)
        leaders[families.rows] = families.table["leader"]
    return result.with_table(lambda: as_table(found, leaders))
