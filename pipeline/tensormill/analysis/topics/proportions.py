"""New documents against a topic model: their proportions, and the model's perplexity on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from tensormill.analysis.retrieval.new_terms import Matched
from tensormill.analysis.retrieval.text_space import Vocabulary, warn_of_unknown
from tensormill.engine.fitting.workspace import Workspace, workspace
from tensormill.kernels.coordinates import Entries, merge
from tensormill.models.topics.corpus import DOCUMENTS, TERMS
from tensormill.recipes.label_alignment import take_rows
from tensormill.recipes.weighting import weighted
from tensormill.spec.options.retrieval import IndexOptions
from tensormill.spec.registry import COMMANDS
from tensormill.store.arrays import RowSelection
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData, in_memory


def module_of(model: ModelData) -> Any:
    return COMMANDS[f"fit {model.model}"].load()


def _proportions(model: ModelData, matrix: TensorData, rows: np.ndarray, work: Workspace) -> np.ndarray:
    """`rows` are the model's, or -1, for each term of `matrix`."""
    aligned = [RowSelection(model.factors[TERMS], rows), None]
    return np.asarray(module_of(model).transform(model, matrix, DOCUMENTS, aligned, work))


def text_proportions(model: ModelData, texts: Sequence[str], options: IndexOptions) -> np.ndarray:
    if not texts:
        return np.zeros((0, len(model.arrays["weights"])))
    terms, unknown = Vocabulary(model).weigh(texts, options.language)
    warn_of_unknown(unknown)
    used = np.union1d(terms.indices, [0])  # A tensor needs a row, even if no word is known.
    with workspace(options) as work:
        return _proportions(model, _as_matrix(terms[:, used].T.tocoo()), used, work)


def _as_matrix(counts: coo_array) -> TensorData:
    entries = Entries(*merge(np.array(counts.coords, np.uint32), counts.data.astype(np.float64)))
    return TensorData((Mode("term", counts.shape[0]), Mode("document", counts.shape[1])), in_memory(entries))


def counted_proportions(vocabulary: Vocabulary, new: Matched, work: Workspace) -> np.ndarray:
    matrix = new.counts
    if "weighting" in vocabulary.model.input:
        weights = take_rows(vocabulary.weights, new.rows)
        matrix = weighted(matrix, vocabulary.scheme, work.executor, (TERMS, weights)).tensor
    return _proportions(vocabulary.model, matrix, new.rows, work)
