"""New documents against a topic model: their proportions, and the model's perplexity on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormill.analysis.retrieval.new_terms import Matched
from tensormill.analysis.retrieval.text_space import Vocabulary, warn_of_unknown
from tensormill.engine.fitting.workspace import Workspace, workspace
from tensormill.kernels.coordinates import Entries, merge
from tensormill.models.shared.solver import solver_of
from tensormill.models.topics.corpus import DOCUMENTS, TERMS, as_counts
from tensormill.models.topics.scores import completion
from tensormill.models.topics.solver import TopicSolver, laid_out_for
from tensormill.recipes.label_alignment import match_tensor, take_rows
from tensormill.recipes.weighting import weighted
from tensormill.spec.options.retrieval import IndexOptions
from tensormill.store.arrays import RowSelection
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData, in_memory


def _proportions(model: ModelData, matrix: TensorData, rows: np.ndarray, work: Workspace) -> np.ndarray:
    """Return documents x topics. `rows` are the model's, or -1, for each term of `matrix`."""
    aligned = [RowSelection(model.factors[TERMS], rows), None]
    return solver_of(model.kind).transform(model, matrix, DOCUMENTS, aligned, work)


def text_proportions(model: ModelData, texts: Sequence[str], options: IndexOptions) -> np.ndarray:
    if not texts:
        return np.zeros((0, len(model.arrays["weights"])))
    terms, unknown = Vocabulary(model).weigh(texts, options.language)
    warn_of_unknown(unknown)
    used = np.union1d(terms.indices, [0])  # A tensor needs a row, even if no word is known.
    counts = terms[:, used].T.tocoo()
    entries = Entries(*merge(np.array(counts.coords, np.uint32), counts.data.astype(np.float64)))
    matrix = TensorData((Mode("term", len(used)), Mode("document", len(texts))), in_memory(entries))
    with workspace(options) as work:
        return _proportions(model, matrix, used, work)


def counted_proportions(vocabulary: Vocabulary, new: Matched, work: Workspace) -> np.ndarray:
    matrix = new.counts
    if vocabulary.model.input.weighting is not None:
        weights = take_rows(vocabulary.weights, new.rows)
        matrix = weighted(matrix, vocabulary.scheme, work.executor, (TERMS, weights)).tensor
    return _proportions(vocabulary.model, matrix, new.rows, work)


def perplexity_on(model: ModelData, documents: TensorData, work: Workspace) -> dict[str, Any]:
    """Return the model's scores on new documents, and the number of their terms that it lacks."""
    matrix, solver = as_counts(documents, work.executor), solver_of(model.kind)
    assert isinstance(solver, TopicSolver)
    rows = match_tensor(model, TERMS, matrix, TERMS)
    topics, infer = take_rows(model.factors[TERMS], rows), solver.inference(model.arrays)
    scores = completion(laid_out_for(topics, matrix, work), topics, infer, 0, work.executor)
    return scores | {"unknown_terms": int((rows < 0).sum())}
