"""`match`: the closest documents of a topic model."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.analysis.topics.matching import check_room, matcher_of, new_documents, rows_of
from tensormill.analysis.topics.pair_search import ranks_within
from tensormill.analysis.topics.similar_pairs import Found, as_list, as_table
from tensormill.api.opening import tensor_or_model
from tensormill.api.runs import Run
from tensormill.engine.fitting.workspace import workspace
from tensormill.spec.errors import InputError
from tensormill.spec.options.match import MatchOptions
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData
from tensormill.store.scratch import scratch_beside


def match(store: Any, output: PathLike | None, options: MatchOptions, run: Run) -> dict[str, Any]:
    model = tensor_or_model(store).data
    if not isinstance(model, ModelData) or not model.kind.has_topics:
        what = f"a {model.model} model" if isinstance(model, ModelData) else "a tensor"
        raise InputError(f"this is {what}, where topics are needed: `fit ctm` or `fit lda` finds them")
    documents = model.modes[1]
    rows = rows_of(documents, options.like) if options.like else None
    with ExitStack() as stack:
        work = stack.enter_context(workspace(options))
        if options.files and output is not None:  # Workers may share no other folder.
            work = replace(work, scratch=stack.enter_context(scratch_beside(Location.of(output))))
        check_room(model, options, output is None, work.executor)
        new = new_documents(model, options, work) if options.query or options.files else None
        matcher = matcher_of(model, options.overlap)
        names, queries, facts = documents, matcher.documents, {}
        if new:
            names, queries, facts = new.names, matcher.describe(new.documents), new.facts
        if new or options.like or options.each:
            pairs = matcher.neighbours(options.listed, work.executor, rows, queries if new else None)
            kind, ranks = "neighbours", ranks_within(pairs.first)
        else:
            pairs = matcher.closest(options.listed, work.executor)
            kind, ranks = "pairs", ranks_within(pairs.relation)
    found = Found(model, matcher, queries, names, pairs, ranks + 1)
    asked = np.arange(names.length * bool(new)) if rows is None else rows
    result = {
        "kind": "matches",
        "found": kind,
        "documents": documents.length,
        "empty": int(np.count_nonzero(matcher.groups < 0)),
        "duplicates": matcher.duplicates(),
        "unmatched": names.texts(np.setdiff1d(asked, pairs.first)).tolist(),
        **facts,
    }
    if output is None:
        return result | {"pairs": list(as_list(found))}
    from tensormill.api.result_tables import write_table

    return write_table(as_table(found), output, options, run, result | {"pairs": None})
