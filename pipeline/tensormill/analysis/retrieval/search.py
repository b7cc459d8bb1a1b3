"""The hits for each query, with their labels."""

import numpy as np

from tensormill.analysis.labels import Item, described_documents, records_of, words_of
from tensormill.analysis.retrieval.index import Index
from tensormill.analysis.retrieval.ranking import Hits
from tensormill.engine.execution.session import session
from tensormill.spec.options.retrieval import SearchOptions


def answers(index: Index, options: SearchOptions) -> list[Item]:
    """Return the hits for each text, then for each document and each term."""
    texts = [(text, text) for text in options.query]
    if options.queries:
        from tensormill.ingest.readers.small_files import read_queries

        texts += read_queries(options.queries, options.encoding).items()
    groups, answered = [], []
    with session(options) as executor:
        allowed = index.in_languages(options.only) if options.only else None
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
            items = iter(_described(index, Hits.joined(found), options.find))
            for name, unknown, hits in zip(names, asked.unknown, found, strict=True):
                listed = [next(items) for _ in hits.rows]
                answered.append({"query": name, "by": asked.kind, "unknown": unknown, "hits": listed})
    return answered


def _described(index: Index, hits: Hits, find: str) -> list[Item]:
    if find == "documents":
        return described_documents(index.model.modes[1], hits.rows, score=hits.scores)
    words = words_of(index.model.modes[0], hits.rows)
    if languages := index.vocabulary.languages:
        prefixes = np.array([*(f"{name}:" for name in languages), ""], object)
        ends = [span.stop for span in languages.values()]
        words = prefixes[np.searchsorted(ends, hits.rows, "right")] + words
    return records_of({"label": words, "documents": index.document_counts[hits.rows], "score": hits.scores})
