"""The hits for each query, with their labels."""

from typing import NamedTuple

import numpy as np

from tensormill.analysis.labels import Item, records_of, words_of
from tensormill.analysis.retrieval.asking import Asked
from tensormill.analysis.retrieval.hits import add_snippets, described, sought_by
from tensormill.analysis.retrieval.index import Index
from tensormill.analysis.retrieval.query_syntax import Query, parse
from tensormill.analysis.retrieval.ranking import Hits
from tensormill.engine.execution.session import session
from tensormill.spec.errors import InputError
from tensormill.spec.options.retrieval import SearchOptions

_NO_TEXT = (
    "this index does not have the documents' text, so a phrase needs only its words, in any order, and a "
    "word that is no term can be neither required nor excluded; ingest and fit again to keep the text"
)


class Answers(NamedTuple):
    queries: list[Item]
    notes: list[str]


def answers(index: Index, options: SearchOptions, *, in_full: bool) -> Answers:
    """Return the hits for each text, then for each document and each term.

    Unless they are wanted `in_full`, a document has only its label and its score.
    """
    allowed, notes = _allowed(index, options)
    answered = []
    with session(options) as executor:
        for names, asked in _asked(index, options):
            notes += _notes(index, asked, options)
            ranking = asked, options.top, options.exponent
            if options.find == "terms":
                found = list(index.best_terms(*ranking, options.min_documents, executor))
            else:
                found = list(index.best_documents(*ranking, options.blend, executor, allowed))
            items = iter(_described(index, Hits.joined(found), options.find, in_full))
            for at, (name, hits) in enumerate(zip(names, found, strict=True)):
                listed = [next(items) for _ in hits.rows]
                if in_full and options.find == "documents" and listed:
                    phrases = asked.phrases(at, ("required", "preferred"))
                    add_snippets(
                        index, listed, hits.rows, sought_by(index, asked.terms[at], phrases), asked.language
                    )
                answered.append(
                    {"query": name, "by": asked.kind, "unknown": asked.unknown[at], "hits": listed}
                )
    return Answers(answered, list(dict.fromkeys(notes)))


def _asked(index: Index, options: SearchOptions) -> list[tuple[tuple[str, ...], Asked]]:
    """Return the queries of each kind, with their names."""
    texts = [(text, parse(text)) for text in options.query]
    if options.queries:
        from tensormill.ingest.readers.small_files import read_queries

        texts += [
            (name, Query.plain(text))
            for name, text in read_queries(options.queries, options.encoding).items()
        ]
    groups = []
    if texts:
        names, queries = zip(*texts, strict=True)
        groups.append((names, index.by_text(queries, options.language)))
    if options.like:
        groups.append((options.like, index.by_document(options.like)))
    if options.term:
        groups.append((options.term, index.by_term(options.term, options.language)))
    return groups


def _allowed(index: Index, options: SearchOptions) -> tuple[np.ndarray | None, list[str]]:
    """Return a mask of the documents that may be hits, unless all may; and any notes on it."""
    spoken = index.in_languages(options.only) if options.only else None
    if not options.where:
        return spoken, []
    from tensormill.analysis.chosen_documents import chosen

    allowed, notes = chosen(index.model.modes[1], options.where, index.model.input.recipe)
    return allowed if spoken is None else allowed & spoken, notes


def _notes(index: Index, asked: Asked, options: SearchOptions) -> list[str]:
    if options.find == "terms" and any(query.has_operators for query in asked.queries):
        raise InputError("phrases, prefixes and required or excluded words are for finding documents")
    notes = [query.note for query in asked.queries if query.note]
    needs_text = any(asked.phrases(at, ("required", "excluded")) for at in range(len(asked.queries)))
    return [*notes, _NO_TEXT] if needs_text and not index.model.contents else notes


def _described(index: Index, hits: Hits, find: str, in_full: bool) -> list[Item]:
    if find == "documents" and in_full:
        return described(index.model.modes[1], index.model.input.recipe, hits.rows, score=hits.scores)
    if find == "documents":
        return records_of({"label": index.model.modes[1].texts(hits.rows), "score": hits.scores})
    words = words_of(index.model.modes[0], hits.rows)
    if languages := index.vocabulary.languages:
        prefixes = np.array([*(f"{name}:" for name in languages), ""], object)
        ends = [span.stop for span in languages.values()]
        words = prefixes[np.searchsorted(ends, hits.rows, "right")] + words
    return records_of({"label": words, "documents": index.document_counts[hits.rows], "score": hits.scores})
