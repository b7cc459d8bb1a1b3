"""`match`: the closest documents of a topic model."""

from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.analysis.topics.match_inputs import check_room, rows_of
from tensormill.analysis.topics.match_results import as_list, as_table, find_matches
from tensormill.api.opening import tensor_or_model
from tensormill.api.outputs import Output
from tensormill.api.results import Item, Result
from tensormill.engine.fitting.workspace import workspace
from tensormill.spec.errors import InputError
from tensormill.spec.options.match import MatchOptions
from tensormill.store.models import ModelData


class Matches(Result, kind="matches"):
    """Pairs of documents. Of new ones, it also says what was `skipped` and how much text the model knows."""

    found: str
    """Whether it has the closest "pairs" of all, or the "neighbours" of some documents."""
    documents: int
    empty: int
    duplicates: dict[str, int]
    unmatched: list[str]
    pairs: list[Item] | None
    """The pairs, or None if they go to an output."""


def match(store: Any, output: Output | None, options: MatchOptions) -> Matches:
    model = tensor_or_model(store).data
    if not isinstance(model, ModelData) or not model.kind.has_topics:
        what = f"a {model.model} model" if isinstance(model, ModelData) else "a tensor"
        raise InputError(f"this is {what}, where topics are needed: `fit ctm` or `fit lda` finds them")
    documents = model.modes[1]
    rows = rows_of(documents, options.like) if options.like else None
    with workspace(options) as work:
        if options.files and output:
            work = replace(work, scratch=output.scratch)
        check_room(model, options, output is None, work.executor)
        found = find_matches(model, rows, options, work)
    result = Matches(
        **found.facts,
        documents=documents.length,
        empty=int(np.count_nonzero(found.matcher.groups < 0)),
        duplicates=found.matcher.duplicates(),
        pairs=None if output else list(as_list(found)),
    )
    return result.with_table(lambda: as_table(found))
