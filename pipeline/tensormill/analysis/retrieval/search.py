"""The hits for each query, with their labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tensormill.analysis.labels import described_documents
from tensormill.analysis.retrieval.index import Index
from tensormill.engine.execution.session import session
from tensormill.spec.options.retrieval import SearchOptions


def answers(index: Index, options: SearchOptions) -> list[dict[str, Any]]:
    """One for each text, then for each document and each term."""
    texts = [(text, text) for text in options.query]
    if options.queries:
        from tensormill.ingest.readers.small_files import read_queries

        texts += read_queries(options.queries, options.encoding).items()
    return list(_answers(index, texts, options))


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
