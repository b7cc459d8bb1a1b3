"""Raw counts as a term x document matrix: checked, split for scoring, and planned by whole documents."""

from dataclasses import dataclass

import numpy as np

from tensormill.engine.arrays.blocks import PerStrip, StripBlocks
from tensormill.engine.execution.executor import Executor, held
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.recipes.unfolding import as_matrix
from tensormill.spec.errors import InputError
from tensormill.spec.options.topics import TopicOptions
from tensormill.store.ragged import is_ragged
from tensormill.store.tensors import TensorData

TERMS, DOCUMENTS = 0, 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Corpus(TensorData):
    tokens: float
    commonest: float
    """The tokens of the commonest term."""

    def filled(self, executor: Executor) -> np.ndarray:
        """Return a mask of the documents that are not empty."""
        mask = np.zeros(self.shape[DOCUMENTS], bool)
        mask[executor.over(self, _lengths).total("checking counts", Tally.total).indices] = True
        return mask

    def held_out(self, options: TopicOptions, executor: Executor) -> np.ndarray:
        """Return a mask of the documents to hold out: a share of the nonempty ones, chosen by the seed."""
        filled = np.flatnonzero(self.filled(executor))
        if not 0 < (count := round(options.held_out * len(filled))) < len(filled):
            raise InputError(
                f"held_out {options.held_out} of {len(filled):,} documents leaves none to score or to fit"
            )
        mask = np.zeros(self.shape[DOCUMENTS], bool)
        mask[filled] = np.random.default_rng([options.seed, len(filled)]).permutation(len(filled)) < count
        return mask

    def only(self, documents: np.ndarray) -> TensorData:
        """Return a view of these documents. It keeps the measures of all: a plan needs only bounds."""
        return self.map(_chosen, np.packbits(documents))


def as_counts(tensor: TensorData, executor: Executor, *, may_be_fractions: bool = False) -> Corpus:
    """Return the tensor as a term x document matrix, or refuse it if its values are not raw counts."""
    names = [mode.name.casefold() for mode in tensor.modes]
    if is_ragged(tensor.modes):
        raise InputError("topics need one set of terms, and here each slice or language has its own")
    if names[1:] == ["term"]:
        raise InputError(f"the terms must come first: give the modes as term,{tensor.modes[0].name}")
    if tensor.is_weighted:
        raise InputError("raw counts are needed, but ingest has weighted this tensor: ingest it as it is")
    tensor.refuse_unobserved("counting terms")
    if not tensor.norm:
        raise InputError("the tensor has no nonzero entries, so there is nothing to fit")
    matrix = as_matrix(tensor, "term" if "term" in names[1:] else None, executor)
    uses = executor.over(matrix, _uses, may_be_fractions).total("checking counts", Tally.total).sums
    return Corpus(**vars(matrix) | {"tokens": uses.sum(), "commonest": uses.max()})


def _uses(entries: Entries, may_be_fractions: bool) -> Tally:
    values = entries.values
    is_wrong = (values < 0) | (values > 2**53) | (False if may_be_fractions else values != np.rint(values))
    if is_wrong.any():
        raise InputError(
            "raw counts are needed, which are whole, not negative and at most 2^53, "
            f"but one is {values[is_wrong][0]:g}"
        )
    return Tally.of(entries.indices[TERMS], values)


def document_requirements(rank: int, dtype: str) -> Requirements:
    return Requirements(rank, dtype, whole_rows=DOCUMENTS, copies=5)


def first_documents(x: StripBlocks) -> PerStrip:
    """Return the number of each strip's first document, as an argument of `x.map`."""
    strips = x.strips[DOCUMENTS]
    return PerStrip(x.axes[DOCUMENTS], strips, [held(strip.rows.start) for strip in strips])


def _lengths(entries: Entries) -> Tally:
    return Tally.of(entries.indices[DOCUMENTS][entries.values > 0])


def _chosen(entries: Entries, documents: np.ndarray) -> Entries:
    return entries.where(np.unpackbits(documents).view(bool)[entries.indices[DOCUMENTS]])
