"""`search`: hits with their labels, for Python, the command line and a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tensormill.api.collection import open_index
from tensormill.api.index import Index
from tensormill.api.model import Model
from tensormill.api.opening import opened
from tensormill.api.runs import Run
from tensormill.api.tensor import Tensor
from tensormill.engine.session import session
from tensormill.spec.errors import InputError
from tensormill.spec.search_options import SearchOptions
from tensormill.store.arrays import take
from tensormill.store.location import PathLike
from tensormill.store.modes import Mode

_TITLES = ("title", "subject")


def index_of(store: Any, memory: int | None) -> Index:
    """A `Model` keeps its index between calls, unless a limit is set for this one."""
    model = opened(store)
    if not isinstance(model, Model):
        what = "a tensor" if isinstance(model, Tensor) else f"a {type(model).__name__}"
        raise InputError(f"this is {what}, where an index is needed: `fit svd` makes one from a text tensor")
    return model.index if model is store and memory is None else open_index(model.data, memory)


def described_documents(mode: Mode, rows: np.ndarray) -> list[dict[str, Any]]:
    """Each one's label, and its title if the documents have those."""
    title = next((own for name, own in mode.columns.items() if name.casefold() in _TITLES), None)
    columns = {"label": mode.texts(rows)} | ({} if title is None else {"title": take(title, rows)})
    values = zip(*(own.tolist() for own in columns.values()), strict=True)
    return [dict(zip(columns, own, strict=True)) for own in values]


def answers(store: Any, options: SearchOptions) -> list[dict[str, Any]]:
    """One for each text, then for each document and each term."""
    texts = [(text, text) for text in options.query]
    if options.queries:
        from tensormill.ingest.judgements import read_queries

        texts += read_queries(options.queries, options.encoding).items()
    # Without a file of queries each block is read once, so nothing is gained by keeping it.
    is_brief = not (options.queries or isinstance(store, Model))
    return list(_answers(index_of(store, 0 if is_brief else options.memory_limit), texts, options))


def _answers(index: Index, texts: list[tuple[str, str]], options: SearchOptions) -> Iterator[dict[str, Any]]:
    with session(options) as executor:
        groups, allowed = [], index.in_languages(options.only) if options.only else None
        if texts:
            names, contents = zip(*texts, strict=True)
            groups.append((names, index.by_text(contents, options.language)))
        if options.like:
            groups.append((options.like, index.by_document(options.like, executor)))
        if options.term:
            groups.append((options.term, index.by_term(options.term, options.language)))
        for names, asked in groups:
            ranking = asked, options.top, options.exponent
            if options.find == "terms":
                found = list(index.best_terms(*ranking, options.min_documents, executor))
            else:
                found = list(index.best_documents(*ranking, options.blend, executor, allowed))
            labels = iter(_labels(index, np.concatenate([hits.rows for hits in found]), options.find))
            for name, unknown, hits in zip(names, asked.unknown, found, strict=True):
                listed = [next(labels) | {"score": score} for score in hits.scores.tolist()]
                yield {"query": name, "by": asked.kind, "unknown": unknown, "hits": listed}


def _labels(index: Index, rows: np.ndarray, find: str) -> list[dict[str, Any]]:
    if find == "documents":
        return described_documents(index.model.modes[1], rows)
    counts = index.document_counts[rows].tolist()
    words = index.vocabulary.spellings(rows)
    if index.vocabulary.languages:
        ends = [span.stop for span in index.vocabulary.languages.values()]
        prefixes = np.array([*(f"{name}:" for name in index.vocabulary.languages), ""], object)
        words = (prefixes[np.searchsorted(ends, rows, "right")] + words).tolist()
    return [{"label": word, "documents": count} for word, count in zip(words, counts, strict=True)]


def search(store: Any, output: PathLike | None, options: SearchOptions, run: Run) -> dict[str, Any]:
    if not (options.query or options.queries or options.like or options.term):
        raise InputError("give something to search for: a text, --like, --term or --queries")
    found = answers(store, options)
    result = {"kind": "hits", "found": options.find, "queries": found}
    if output is None:
        return result
    from tensormill.api.result_tables import write_table

    listed = [(own, rank, hit) for own in found for rank, hit in enumerate(own["hits"], 1)]
    table = {
        "query": np.array([own["query"] for own, _, _ in listed], object),
        "rank": np.array([rank for _, rank, _ in listed], np.int64),
        options.find.removesuffix("s"): np.array([hit["label"] for *_, hit in listed], object),
        "score": np.array([hit["score"] for *_, hit in listed], np.float64),
    }
    result["queries"] = [own | {"hits": None} for own in found]
    return write_table([table], output, options, run, result)
