"""The latent space of a model of a parallel corpus, in which translations lie close together."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.retrieval.languages import Whitening, shifted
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

_PASSAGES = 500
_PASSAGE_TERMS = (40, 4000)
_LEAST_DOCUMENTS_PER_PASSAGE = 20
"""A passage that took in more than one in this many of the documents would be like every other."""


class LanguageSpace(TextSpace):
    def __init__(self, model: ModelData, *, keeps: bool) -> None:
        super().__init__(model, keeps=keeps)
        self._maps, self._offsets = model.arrays["language_maps"], model.arrays.get("language_offsets")
        self._whitening = Whitening(*(model.arrays[name] for name in Whitening._fields))

    def fold(self, terms: csr_array, projected: np.ndarray) -> np.ndarray:
        """Each language's part of U'x has a map of its own."""
        folded = np.zeros(projected.shape)
        for span, matrix in zip(self.vocabulary.languages.values(), self._maps, strict=True):
            if (own := terms[:, span.start : span.stop]).nnz:
                folded += self.project(own, span.start) * self.power(-1) @ matrix
        return folded

    def finished(self, folded: np.ndarray, languages: np.ndarray) -> np.ndarray:
        mapped = np.zeros(folded.shape)
        for number, matrix in enumerate(self._maps):
            mapped[languages == number] = folded[languages == number] @ matrix
        vectors = self._whitening.applied(unit(mapped, np.ones(len(self.values))), languages)
        return vectors if self._offsets is None else shifted(vectors, -self._offsets, languages)


def _maps(model: ModelData, *, least_squares: bool) -> np.ndarray:
    """Per language, the matrix that takes U'x / sigma to the model's own estimate of the row of V."""
    sigma = model.arrays["weights"]
    shared = np.eye(len(sigma))
    if len(model.modes) <= SLICE:  # The languages are stacked, so they have no weights of their own.
        return np.tile(shared, (len(model.input.recipe.parallel), 1, 1))
    if least_squares and model.kind.form == "parafac2":
        shared = sigma[:, None] * np.linalg.pinv(model.arrays["h"], hermitian=True) * reciprocal(sigma)
    return np.asarray(shared * reciprocal(loaded(model.factors[SLICE]))[:, None])


def projecting(model: ModelData, options: ProjectionOptions) -> ModelData:
    """The model, made to project texts as `options` say."""
    if not is_parallel(model) or not model.kind.is_fitted:
        raise InputError("whiten and projection are for a model that was fitted to a parallel corpus")
    maps = _maps(model, least_squares=options.projection == "least-squares")
    plain = {} if options.whiten else Whitening.none(*maps.shape[:2])._asdict()
    return replace(model, arrays=model.arrays | plain | {"language_maps": maps})


def with_whitening(model: ModelData, counts: TensorData, executor: Executor) -> ModelData:
    """Learn it from passages of many lengths, each made of random documents of the training `counts`."""
    maps = _maps(model, least_squares=True)
    model = replace(
        model, arrays=model.arrays | Whitening.none(*maps.shape[:2])._asdict() | {"language_maps": maps}
    )
    space, passages = LanguageSpace(model, keeps=False), executor.share(_passages(counts))
    terms = executor.over(counts, _pooled, passages, counts.shape).total("whitening")
    terms.data = space.vocabulary.scheme.local(terms.data) * space.vocabulary.weights[terms.indices]
    vectors = [
        space.vectors(terms[number * _PASSAGES : (number + 1) * _PASSAGES], language)
        for number, language in enumerate(space.vocabulary.languages)
    ]
    return replace(model, arrays=model.arrays | Whitening.learnt_from(np.array(vectors))._asdict())


def _passages(counts: TensorData) -> csr_array:
    """documents x passages"""
    generator, documents = np.random.default_rng(0), counts.shape[COLUMN]
    terms_per_document = counts.nnz / documents / counts.shape[SLICE]
    sizes = np.geomspace(*_PASSAGE_TERMS, _PASSAGES) / terms_per_document
    most = max(1, documents // _LEAST_DOCUMENTS_PER_PASSAGE)
    passages = np.repeat(np.arange(_PASSAGES), sizes.clip(1, most).astype(np.int64))
    members = generator.integers(documents, size=len(passages))
    return csr_array((np.ones(len(passages)), (members, passages)), (documents, _PASSAGES))


def _pooled(entries: Entries, passages: csr_array, shape: tuple[int, ...]) -> csr_array:
    """(language, passage) x terms"""
    (terms, documents, languages), counts = entries
    uses = passages[documents].tocoo()
    places = languages[uses.row] * _PASSAGES + uses.col, terms[uses.row]
    return csr_array((counts[uses.row] * uses.data, places), (shape[SLICE] * _PASSAGES, shape[ROW]))
