"""`match`: the closest documents of a topic model, each pair with the topics and words that it shares."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from tensormill.analysis.pair_search import ranks_within
from tensormill.analysis.similar_documents import (
    Documents,
    Matcher,
)
from tensormill.api.opening import tensor_or_model
from tensormill.api.runs import Run
from tensormill.api.similar_pairs import Found, as_list, as_table
from tensormill.api.text_space import Vocabulary
from tensormill.engine.executor import Executor
from tensormill.engine.workspace import Workspace, workspace
from tensormill.spec.errors import InputError
from tensormill.spec.match_options import MatchOptions
from tensormill.spec.sizes import in_units
from tensormill.spec.topic_options import TOPIC_MODELS
from tensormill.store.arrays import loaded
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.scratch import scratch_beside
from tensormill.store.tensors import Partition

_BYTES_PER_ENTRY, _BYTES_PER_SHARE, _BYTES_PER_PAIR = 40, 56, 200
_BYTES_PER_LISTED_PAIR = 2000


class _New(NamedTuple):
    names: Mode
    documents: Documents
    facts: dict[str, Any]


def match(store: Any, output: PathLike | None, options: MatchOptions, run: Run) -> dict[str, Any]:
    model = tensor_or_model(store).data
    if not isinstance(model, ModelData) or model.model not in TOPIC_MODELS:
        what = f"a {model.model} model" if isinstance(model, ModelData) else "a tensor"
        raise InputError(f"this is {what}, where topics are needed: `fit ctm` or `fit lda` finds them")
    documents = model.modes[1]
    rows = _rows_of(documents, options.like) if options.like else None
    with ExitStack() as stack:
        work = stack.enter_context(workspace(options))
        if options.files and output is not None:  # Workers may share no other folder.
            work = replace(work, scratch=stack.enter_context(scratch_beside(Location.of(output))))
        _check_room(model, options, output is None, work.executor)
        new = _new_documents(model, options, work) if options.query or options.files else None
        matcher = _matcher(model, options.overlap)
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


def _rows_of(documents: Mode, labels: tuple[str, ...]) -> np.ndarray:
    rows = dict(zip(documents.texts().tolist(), range(documents.length), strict=True))
    if missing := [label for label in labels if label not in rows]:
        raise InputError(
            f"the model has no {documents.name} {missing[0]!r}; its first is {next(iter(rows))!r}"
        )
    return np.array([rows[label] for label in dict.fromkeys(labels)])


def _new_documents(model: ModelData, options: MatchOptions, work: Workspace) -> _New:
    from tensormill.api.new_documents import count_files, count_texts
    from tensormill.api.new_terms import coverage, matched
    from tensormill.api.topics import counted_proportions

    vocabulary, facts = Vocabulary(model), {}
    root, work = work.scratch / "counts", replace(work, scratch=work.scratch / "folding")
    if options.files:
        counts = count_files(vocabulary, options, root, work)
        names, facts["skipped"] = counts.modes[1], counts.summary["rows_skipped"]
        columns = {name: loaded(own) for name, own in names.columns.items()}
        names = replace(names, labels=names.texts(), columns=columns)
    else:
        counts = count_texts(vocabulary, options.query, options.language)
        names = Mode("document", len(options.query), np.array(options.query, object))
    new = matched(vocabulary, counts, work.executor)
    if counts.nnz:
        facts |= coverage(vocabulary, counts.modes[0], new, work.executor)
    own = _over_model_terms(model, _counts(counts.partitions, counts.shape), new.rows)
    return _New(names, Documents(counted_proportions(vocabulary, new, work), own), facts)


def _over_model_terms(model: ModelData, counts: csr_array, rows: np.ndarray) -> csr_array:
    """Words that the model lacks go to a last column, unless it may lack them by a limit of frequency."""
    terms, recipe = model.modes[0].length, model.input["recipe"]
    is_whole = (recipe.get("min_df"), recipe.get("max_df"), recipe.get("max_terms")) == (1, 1, None)
    places = np.arange(len(rows)), np.where(rows < 0, terms, rows)
    to_model = csr_array((1.0 * (is_whole | (rows >= 0)), places), (len(rows), terms + 1))
    has_known = counts @ (rows >= 0) > 0  # A text with no known word counts as empty.
    return csr_array(diags_array(1.0 * has_known) @ counts @ to_model)


def _check_room(model: ModelData, options: MatchOptions, is_listed: bool, executor: Executor) -> None:
    (length, rank), resources = model.factors[1].shape, executor.resources
    pairs = min(length**2, options.listed * (length if options.each else 1))
    needed = _BYTES_PER_ENTRY * sum(own.measure.nnz for own in model.postings)
    needed += _BYTES_PER_SHARE * length * rank
    needed += pairs * (_BYTES_PER_LISTED_PAIR if is_listed else _BYTES_PER_PAIR)
    if needed > resources.usable:
        raise InputError(
            f"matching {length:,} documents needs about {in_units(resources.limit_for(needed))} of memory, "
            f"and the limit is {in_units(resources.memory)}: raise --memory-limit, or lower --top and give "
            "an output"
        )


def _matcher(model: ModelData, overlap: float) -> Matcher:
    proportions = loaded(model.factors[1])
    counts = _counts(model.postings, (model.modes[0].length + 1, model.modes[1].length))
    correlation = model.arrays.get("correlation")
    if correlation is None:
        from tensormill.models.ctm import correlation_of

        logs = np.log(proportions[np.diff(counts.indptr) > 0].clip(np.finfo(np.float32).tiny), dtype=float)
        correlation = correlation_of(np.atleast_2d(np.cov(logs, rowvar=False, bias=True)))
    return Matcher(Documents(proportions, counts), correlation, overlap)


def _counts(partitions: Sequence[Partition], shape: Sequence[int]) -> csr_array:
    """Transposed to documents x terms, a partition at a time and in 32 bits, which halves the peak."""
    ends = np.cumsum([0, *(own.measure.nnz for own in partitions)])
    indices, values = np.empty((2, ends[-1]), np.int32), np.empty(ends[-1], np.float32)
    for own, (first, end) in zip(partitions, pairwise(ends), strict=True):
        indices[::-1, first:end], values[first:end] = own.load()
    return csr_array((values, tuple(indices)), (shape[1], shape[0]))
