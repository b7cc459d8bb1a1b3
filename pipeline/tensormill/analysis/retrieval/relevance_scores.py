"""An index's rankings against relevance judgements, beside each of its two ingredients alone."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from tensormill.analysis.retrieval.index import Index
from tensormill.analysis.retrieval.query_syntax import Query
from tensormill.engine.execution.executor import Executor
from tensormill.ingest.readers.small_files import read_judgements, read_queries
from tensormill.spec.errors import InputError
from tensormill.spec.options.retrieval import EvaluateOptions
from tensormill.spec.wording import some_of

_WHOLE_NUMBER = re.compile(r"0*(\d+)(\.0+)?")
MEASURES = ("map", "ndcg_10", "precision_10", "reciprocal_rank", "recall")
_CUT = 10


def _loose(name: str) -> str:
    match = _WHOLE_NUMBER.fullmatch(name := unicodedata.normalize("NFKC", name))
    return match[1] if match else name.casefold()


def _respelt(names: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Map each name to itself or, if unknown, to the only one like it: a spreadsheet writes 007 as 7.0."""
    spellings = {name: name for name in names}
    if missing := [name for name in spellings if name not in known]:
        alike: dict[str, list[str]] = {}
        for name in known:
            alike.setdefault(_loose(name), []).append(name)
        spellings |= {name: like[0] for name in missing if len(like := alike.get(_loose(name), [])) == 1}
    return spellings


def _relevant(
    path: str, encoding: str, queries: Collection[str], documents: Collection[str]
) -> dict[str, dict[str, float]]:
    judged = read_judgements(path, encoding)
    query_names = _respelt(judged, queries)
    document_names = _respelt((name for grades in judged.values() for name in grades), documents)
    relevant: dict[str, dict[str, float]] = {}
    for query, grades in judged.items():
        for document, grade in grades.items():
            if grade > 0:
                relevant.setdefault(query_names[query], {})[document_names[document]] = grade
    if not relevant:
        raise InputError(f"{path} judges no document relevant: that takes a relevance above 0")
    return relevant


class Unscored(NamedTuple):
    unjudged_queries: int
    missing_queries: list[str]
    missing_documents: int


def score_rankings(
    index: Index, options: EvaluateOptions, executor: Executor
) -> tuple[list[str], dict[str, np.ndarray], Unscored]:
    """Return the judged queries' names, each method's queries x `MEASURES`, and what could not be scored."""
    assert options.queries and options.qrels
    queries = read_queries(options.queries, options.encoding)
    rows = index.document_rows
    relevant = _relevant(options.qrels, options.encoding, queries, rows)
    if not (names := [name for name in queries if name in relevant]):
        raise InputError(
            f"{options.qrels} judges the queries {some_of(list(relevant))}, "
            f"and {options.queries} has none of those: it has {some_of(list(queries)) or 'no query'}"
        )
    documents = {document for name in names for document in relevant[name]}
    if len(absent := sorted(documents - rows.keys())) == len(documents):
        raise InputError(
            f"the index has none of the documents that {options.qrels} judges relevant, such as "
            f"{absent[0]!r}; its first is {next(iter(rows))!r}"
        )
    asked, scores = index.by_text([Query.plain(queries[name]) for name in names], options.language), {}
    for method, blend in {"search": options.blend, "term matching": 0, "latent": 1}.items():
        scored = []
        ranked = index.best_documents(asked, options.depth, options.exponent, blend, executor)
        for name, hits in zip(names, ranked, strict=True):
            grades = {rows[label]: grade for label, grade in relevant[name].items() if label in rows}
            found = np.array([grades.get(row, 0.0) for row in hits.rows.tolist()])
            scored.append(measures(found, np.array(list(relevant[name].values()))))
        scores[method] = np.array(scored)
    missing = [name for name in relevant if name not in queries]
    return names, scores, Unscored(len(queries) - len(names), missing, len(absent))


def measures(found: np.ndarray, relevant: np.ndarray) -> list[float]:
    """Return the `MEASURES` of trec_eval. `found` has each hit's grade or 0; `relevant` all positive ones."""
    ranks = np.flatnonzero(found) + 1
    return [
        float((np.arange(1, len(ranks) + 1) / ranks).sum() / len(relevant)),
        _discounted(found) / _discounted(np.sort(relevant)[::-1]),
        float((ranks <= _CUT).sum() / _CUT),
        float(1 / ranks[0]) if len(ranks) else 0.0,
        len(ranks) / len(relevant),
    ]


def _discounted(grades: np.ndarray) -> float:
    first = grades[:_CUT]
    return float((first / np.log2(np.arange(len(first)) + 2)).sum())
