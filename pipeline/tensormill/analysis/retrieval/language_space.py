"""The latent space of a model of a parallel corpus, in which translations lie close together.

A vector of unit length v, in language k, becomes  (v - mean_k) W - offset_k.  The means and the whitening W
are learnt from the training corpus. W shrinks the directions in which translations of one passage differ.
The offsets are the means that then remain in a searched collection, whose subject and style have their own.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.retrieval.text_space import TextSpace
from tensormill.analysis.retrieval.vectors import unit
from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries
from tensormill.models.shared.algebra import reciprocal
from tensormill.spec.errors import InputError
from tensormill.spec.options.retrieval import ProjectionOptions
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData, is_parallel
from tensormill.store.ragged import COLUMN, ROW, SLICE
from tensormill.store.tensors import TensorData

LEAST_DOCUMENTS = 20
"""The mean of fewer documents holds more of their topics than of their language."""
_SHRINKAGE = 1.0
"""Times the mean variance, this is added in every direction, so that none is magnified without bound."""
_PASSAGES = 500
_PASSAGE_TERMS = (40, 4000)
_LEAST_DOCUMENTS_PER_PASSAGE = 20
"""A passage that took in more than one in this many of the documents would be like every other."""


def _no_whitening(languages: int, rank: int) -> dict[str, np.ndarray]:
    return {"language_means": np.zeros((languages, rank)), "whitening": np.eye(rank)}


def _learnt_whitening(passages: np.ndarray) -> dict[str, np.ndarray]:
    """Return the means and W of languages x passages x rank, with zeros where a language lacks a passage."""
    exists = passages.any(axis=2, keepdims=True)
    means = passages.sum(axis=1) / exists.sum(axis=1).clip(1)
    centred = (passages - means[:, None]) * exists
    differences = (centred - centred.sum(axis=0) / exists.sum(axis=0).clip(1)) * exists
    flat = differences.reshape(-1, passages.shape[2])
    variances, directions = np.linalg.eigh(flat.T @ flat / len(flat))
    if variances.mean() < np.finfo(np.float32).eps ** 2:  # The translations agree but for rounding.
        return _no_whitening(*means.shape)
    scales = (variances / variances.mean() + _SHRINKAGE) ** -0.5
    return {"language_means": means, "whitening": directions * scales @ directions.T}


def shifted(vectors: np.ndarray, shifts: np.ndarray, languages: np.ndarray) -> np.ndarray:
    """Return each vector plus its language's shift. A zero one stands for no known word, and stays zero."""
    return np.asarray(vectors + shifts[languages] * vectors.any(axis=1, keepdims=True))


def offsets(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return each language's mean. One with too few documents takes the others', to stay level with them."""
    is_sound = counts >= LEAST_DOCUMENTS
    if not is_sound.any():
        return np.zeros(sums.shape)
    means = sums / counts.clip(1)[:, None]
    return np.asarray(np.where(is_sound[:, None], means, means[is_sound].mean(axis=0)))


class LanguageSpace(TextSpace):
    def __init__(self, model: ModelData, *, keeps: bool) -> None:
        super().__init__(model, keeps=keeps)
        self._maps, self._offsets = model.arrays["language_maps"], model.arrays.get("language_offsets")
        self._means, self._whitening = model.arrays["language_means"], model.arrays["whitening"]

    def fold(self, terms: csr_array, projected: np.ndarray) -> np.ndarray:
        """Return the rows of V, where each language's part of U'x has a map of its own."""
        folded = np.zeros(projected.shape)
        for span, matrix in zip(self.vocabulary.languages.values(), self._maps, strict=True):
            if (spoken := terms[:, span.start : span.stop]).nnz:
                folded += self.project(spoken, span.start) * self.power(-1) @ matrix
        return folded

    def finished(self, folded: np.ndarray, languages: np.ndarray) -> np.ndarray:
        mapped = np.zeros(folded.shape)
        for number, matrix in enumerate(self._maps):
            mapped[languages == number] = folded[languages == number] @ matrix
        vectors = np.asarray(shifted(unit(mapped), -self._means, languages) @ self._whitening)
        return vectors if self._offsets is None else shifted(vectors, -self._offsets, languages)


def _maps(model: ModelData, *, least_squares: bool) -> np.ndarray:
    """Return for each language the matrix that takes U'x / sigma to the model's estimate of the row of V."""
    sigma = model.arrays["weights"]
    shared = np.eye(len(sigma))
    if len(model.modes) <= SLICE:  # The languages are stacked, so they have no weights of their own.
        return np.tile(shared, (len(model.input.recipe.parallel), 1, 1))
    if least_squares and model.kind.form == "parafac2":
        shared = sigma[:, None] * np.linalg.pinv(model.arrays["h"], hermitian=True) * reciprocal(sigma)
    return np.asarray(shared * reciprocal(loaded(model.factors[SLICE]))[:, None])


def projecting(model: ModelData, options: ProjectionOptions) -> ModelData:
    """Return the model, made to project texts as `options` say."""
    if not is_parallel(model) or not model.kind.is_fitted:
        raise InputError("whiten and projection are for a model that was fitted to a parallel corpus")
    maps = _maps(model, least_squares=options.projection == "least-squares")
    plain = {} if options.whiten else _no_whitening(*maps.shape[:2])
    return replace(model, arrays=model.arrays | plain | {"language_maps": maps})


def with_whitening(model: ModelData, counts: TensorData, executor: Executor) -> ModelData:
    """Return the model with a whitening learnt from random training documents, pooled to many lengths."""
    model = projecting(model, ProjectionOptions.parse({"whiten": False}))
    space, passages = LanguageSpace(model, keeps=False), executor.share(_passages(counts))
    terms = executor.over(counts, _pooled, passages, counts.shape).total("whitening")
    terms = space.vocabulary.weighted_counts(terms)
    vectors = [
        space.vectors(terms[number * _PASSAGES : (number + 1) * _PASSAGES], language)
        for number, language in enumerate(space.vocabulary.languages)
    ]
    return replace(model, arrays=model.arrays | _learnt_whitening(np.array(vectors)))


def _passages(counts: TensorData) -> csr_array:
    """Return documents x passages: how often each is drawn for each."""
    generator, documents = np.random.default_rng(0), counts.shape[COLUMN]
    terms_per_document = counts.nnz / documents / counts.shape[SLICE]
    sizes = np.geomspace(*_PASSAGE_TERMS, _PASSAGES) / terms_per_document
    most = max(1, documents // _LEAST_DOCUMENTS_PER_PASSAGE)
    passages = np.repeat(np.arange(_PASSAGES), sizes.clip(1, most).astype(np.int64))
    members = generator.integers(documents, size=len(passages))
    return csr_array((np.ones(len(passages)), (members, passages)), (documents, _PASSAGES))


def _pooled(entries: Entries, passages: csr_array, shape: tuple[int, ...]) -> csr_array:
    """Return the counts of (language, passage) x terms."""
    (terms, documents, languages), counts = entries
    uses = passages[documents].tocoo()
    places = languages[uses.row] * _PASSAGES + uses.col, terms[uses.row]
    return csr_array((counts[uses.row] * uses.data, places), (shape[SLICE] * _PASSAGES, shape[ROW]))
