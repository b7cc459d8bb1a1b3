"""`evaluate`: the scores of an index, a collection or a topic model."""

from typing import Any

import numpy as np

from tensormill.analysis.retrieval.collection import Collection
from tensormill.analysis.retrieval.index import Index
from tensormill.analysis.retrieval.relevance_scores import MEASURES, score_rankings
from tensormill.analysis.retrieval.translation_scores import translation_results
from tensormill.analysis.summaries.parts import as_columns
from tensormill.api.model import Model
from tensormill.api.opening import index_of, opened
from tensormill.api.outputs import Output
from tensormill.api.results import Item, Result
from tensormill.api.tensor import as_tensor
from tensormill.engine.execution.session import session
from tensormill.spec.errors import InputError
from tensormill.spec.options.retrieval import EvaluateOptions
from tensormill.store.models import ModelData


class Evaluation(Result, kind="evaluation"):
    queries: int
    depth: int
    map: float
    ndcg_10: float
    precision_10: float
    reciprocal_rank: float
    recall: float
    baselines: dict[str, dict[str, float]]
    unjudged_queries: int
    missing_queries: list[str]
    missing_documents: int


class Translations(Result, kind="translations"):
    documents: int
    queries: int
    p1: float
    p0: float
    mp5: float
    best_mp5: float
    uncentred: dict[str, float]
    pairs: list[Item]


class Perplexity(Result, kind="perplexity"):
    perplexity: float
    held_out_documents: int
    scored_tokens: int
    unknown_terms: int


def evaluate(
    store: Any, output: Output | None, options: EvaluateOptions
) -> Evaluation | Translations | Perplexity:
    if isinstance(store := opened(store), Model) and store.data.kind.has_topics:
        return _perplexity(store.data, options)
    if options.documents is not None:
        raise InputError("documents is for scoring a topic model")
    index = index_of(store, options.memory_limit)
    return (_rankings if options.queries and options.qrels else _translations)(index, options)


def _rankings(index: Index, options: EvaluateOptions) -> Evaluation:
    with session(options) as executor:
        names, by_method, unscored = score_rankings(index, options, executor)
    means, pieces = {}, []
    for method, scores in by_method.items():
        means[method] = dict(zip(MEASURES, scores.mean(axis=0).tolist(), strict=True))
        keys = {"query": np.array(names, object), "method": np.full(len(names), method, object)}
        pieces.append(keys | dict(zip(["average_precision", *MEASURES[1:]], scores.T, strict=True)))
    found: Item = {**means.pop("search"), "baselines": means, **unscored._asdict()}
    return Evaluation(queries=len(names), depth=options.depth, **found).with_table(lambda: pieces)


def _translations(index: Index, options: EvaluateOptions) -> Translations:
    if options.queries or options.qrels or not isinstance(index, Collection):
        raise InputError("give both queries and qrels; or neither, for a collection that `index` has made")
    with session(options) as executor:
        result = Translations(**translation_results(index, index.document_scale(options.exponent), executor))
    pairs, types = result.pairs, {name: type(value) for name, value in result.pairs[0].items()}
    return result.with_table(lambda: [as_columns(pairs, types)])


def _perplexity(model: ModelData, options: EvaluateOptions) -> Perplexity:
    # These load Numba, which scoring an index does not need.
    from tensormill.analysis.topics.proportions import perplexity_on
    from tensormill.engine.fitting.workspace import workspace

    if options.documents is None or options.queries or options.qrels:
        raise InputError("a topic model is scored on new documents alone: give their tensor with --documents")
    with workspace(options) as work:
        scores = perplexity_on(model, as_tensor(options.documents).data, work)
    table = {name: np.array([value]) for name, value in scores.items()}
    return Perplexity(**scores).with_table(lambda: [table])
