"""`evaluate`: the scores of an index, a collection or a topic model."""

from typing import Any

import numpy as np

from tensormill.analysis.retrieval.collection import Collection
from tensormill.analysis.retrieval.evaluation import relevant_documents
from tensormill.analysis.retrieval.index import Index
from tensormill.analysis.retrieval.retrieval_scores import MEASURES, measures
from tensormill.analysis.retrieval.text_space import some_of
from tensormill.analysis.retrieval.translations import translation_results
from tensormill.analysis.topics.proportions import perplexity_on
from tensormill.api.model import Model
from tensormill.api.opening import index_of, opened
from tensormill.api.result_tables import write_table
from tensormill.api.runs import Run
from tensormill.api.tensor import as_tensor
from tensormill.engine.execution.session import session
from tensormill.engine.fitting.workspace import workspace
from tensormill.ingest.readers.small_files import read_queries
from tensormill.spec.errors import InputError
from tensormill.spec.options.retrieval import EvaluateOptions
from tensormill.store.location import PathLike
from tensormill.store.models import ModelData


def evaluate(store: Any, output: PathLike | None, options: EvaluateOptions, run: Run) -> dict[str, Any]:
    if isinstance(store := opened(store), Model) and store.data.kind.has_topics:
        result = evaluate_topics(store.data, options)
        row = {name: np.array([value]) for name, value in result.items() if name != "kind"}
        return result if output is None else write_table([row], output, options, run, result)
    if options.documents is not None:
        raise InputError("documents is for scoring a topic model")
    index = index_of(store, options.memory_limit)
    if not (options.queries and options.qrels):
        return evaluate_translations(index, output, options, run)
    queries = read_queries(options.queries, options.encoding)
    rows = index.document_rows
    relevant = relevant_documents(options.qrels, options.encoding, queries, rows)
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
    asked, scores = index.by_text([queries[name] for name in names], options.language), {}
    with session(options) as executor:
        for method, blend in {"search": options.blend, "term matching": 0, "latent": 1}.items():
            scored = []
            ranked = index.best_documents(asked, options.depth, options.exponent, blend, executor)
            for name, hits in zip(names, ranked, strict=True):
                grades = {rows[own]: grade for own, grade in relevant[name].items() if own in rows}
                found = np.array([grades.get(row, 0.0) for row in hits.rows.tolist()])
                scored.append(measures(found, np.array(list(relevant[name].values()))))
            scores[method] = np.array(scored)
    means = {
        method: dict(zip(MEASURES, own.mean(axis=0).tolist(), strict=True)) for method, own in scores.items()
    }
    result = {
        "kind": "evaluation",
        "queries": len(names),
        "depth": options.depth,
        **means.pop("search"),
        "baselines": means,
        "unjudged_queries": len(queries) - len(names),
        "missing_queries": [name for name in relevant if name not in queries],
        "missing_documents": len(absent),
    }
    if output is None:
        return result
    tables = (
        {"query": np.array(names, object), "method": np.full(len(names), method, object)}
        | dict(zip(["average_precision", *MEASURES[1:]], own.T, strict=True))
        for method, own in scores.items()
    )
    return write_table(tables, output, options, run, result)


def evaluate_translations(
    index: Index, output: PathLike | None, options: EvaluateOptions, run: Run
) -> dict[str, Any]:
    if options.queries or options.qrels or not isinstance(index, Collection):
        raise InputError("give both queries and qrels; or neither, for a collection that `index` has made")
    with session(options) as executor:
        result = translation_results(index, index.document_scale(options.exponent), executor)
    if output is None:
        return result
    columns = {name: [own[name] for own in result["pairs"]] for name in result["pairs"][0]}
    table = {name: np.array(own, object if name in ("from", "to") else None) for name, own in columns.items()}
    return write_table([table], output, options, run, result)


def evaluate_topics(model: ModelData, options: EvaluateOptions) -> dict[str, Any]:
    if options.documents is None or options.queries or options.qrels:
        raise InputError("a topic model is scored on new documents alone: give their tensor with --documents")
    with workspace(options) as work:
        return {"kind": "perplexity", **perplexity_on(model, as_tensor(options.documents).data, work)}
