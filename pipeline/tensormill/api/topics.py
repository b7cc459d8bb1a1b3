"""New documents against a topic model: their proportions, and the model's perplexity on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormill.api.matching import match_tensor, take_rows
from tensormill.api.new_terms import Matched
from tensormill.api.opening import as_tensor
from tensormill.api.text_space import Vocabulary, warn_of_unknown
from tensormill.api.weighting import weighted
from tensormill.engine.workspace import Workspace, workspace
from tensormill.models.topics.corpus import DOCUMENTS, TERMS, as_counts
from tensormill.models.topics.results import laid_out_for
from tensormill.models.topics.scores import completion
from tensormill.spec.errors import InputError
from tensormill.spec.registry import COMMANDS
from tensormill.spec.search_options import EvaluateOptions, IndexOptions
from tensormill.store.arrays import RowSelection
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData


def _module(model: ModelData) -> Any:
    return COMMANDS[f"fit {model.model}"].load()


def _proportions(model: ModelData, matrix: TensorData, rows: np.ndarray, work: Workspace) -> np.ndarray:
    """`rows` are the model's, or -1, for each term of `matrix`."""
    aligned = [RowSelection(model.factors[TERMS], rows), None]
    return np.asarray(_module(model).transform(model, matrix, DOCUMENTS, aligned, work))


def text_proportions(model: ModelData, texts: Sequence[str], options: IndexOptions) -> np.ndarray:
    if not texts:
        return np.zeros((0, len(model.arrays["weights"])))
    terms, unknown = Vocabulary(model).weigh(texts, options.language)
    warn_of_unknown(unknown)
    used = np.union1d(terms.indices, [0])  # A tensor needs a row, even if no word is known.
    with workspace(options) as work:
        return _proportions(model, as_tensor(terms[:, used].T).data, used, work)


def counted_proportions(vocabulary: Vocabulary, new: Matched, work: Workspace) -> np.ndarray:
    matrix = new.counts
    if "weighting" in vocabulary.model.input:
        weights = take_rows(vocabulary.weights, new.rows)
        matrix = weighted(matrix, vocabulary.scheme, work.executor, (TERMS, weights)).tensor
    return _proportions(vocabulary.model, matrix, new.rows, work)


def evaluate_topics(model: ModelData, options: EvaluateOptions) -> dict[str, Any]:
    if options.documents is None or options.queries or options.qrels:
        raise InputError("a topic model is scored on new documents alone: give their tensor with --documents")
    with workspace(options) as work:
        matrix = as_counts(as_tensor(options.documents).data, work.executor)
        rows = match_tensor(model, TERMS, matrix, TERMS)
        topics, infer = take_rows(model.factors[TERMS], rows), _module(model).inference(model.arrays)
        scores = completion(laid_out_for(topics, matrix, work), topics, infer, 0, work.executor)
    return {"kind": "perplexity", **scores, "unknown_terms": int((rows < 0).sum())}
