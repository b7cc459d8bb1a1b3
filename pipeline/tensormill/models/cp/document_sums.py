"""CP of text by date or category: topics of the documents, whose factor is then summed by slice.

A document lies in one slice, so a component of term x document x slice could only be one slice's. Instead

    term x document  ~  A B',    and then    term x slice  ~  A (S B)'

where S adds up each slice's documents, and all is non-negative. Summing the counts first would not do: topics
show in which words share a document, and each component of such sums is again a period with all its words.
"""

from dataclasses import replace

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, distinct
from tensormill.models.cp.constraints import Constraints
from tensormill.recipes.selected_entries import selected
from tensormill.recipes.selection import narrowed
from tensormill.recipes.weights import divided_by_norms
from tensormill.spec.options.cp import CpOptions
from tensormill.spec.options.selection import SelectionOptions
from tensormill.store.arrays import AnyArray, StoredArray, chunks_of
from tensormill.store.models import SUMMED_OVER, ModelData, SideFactor
from tensormill.store.ragged import SLICE
from tensormill.store.tensors import Selection, TensorData

_DOCUMENT = 1


def has_sliced_documents(tensor: TensorData) -> bool:
    """Return whether it is term x document x slice, from `ingest text --by`."""
    return bool(tensor.recipe.by) and len(tensor.modes) == 3 and tensor.modes[_DOCUMENT].name == "document"


def sums_documents(tensor: TensorData, options: CpOptions) -> bool:
    """Return whether the options allow it: all is non-negative, and none holds the slices to anything."""
    if not has_sliced_documents(tensor) or not (options.loss == "poisson" or options.nonnegative is True):
        return False
    rules = Constraints.of(options, tensor.modes)
    names_slices = SLICE in rules.fixed or (bool(options.l1_modes) and SLICE in rules.sparse)
    return not (names_slices or options.complete)


def _pairs(entries: Entries) -> np.ndarray:
    return distinct(entries.indices[_DOCUMENT:])[0]


def _all_pairs(parts: list[np.ndarray]) -> np.ndarray:
    return distinct(np.concatenate(parts, axis=1))[0]


def slices_of_documents(tensor: TensorData, executor: Executor) -> np.ndarray:
    """Return each document's slice, or -1 if it has no term."""
    slices = np.full(tensor.shape[_DOCUMENT], -1)
    if tensor.partitions:
        documents, theirs = executor.over(tensor, _pairs).total("summing documents", _all_pairs)
        slices[documents] = theirs
    return slices


def summed_tensor(tensor: TensorData, executor: Executor) -> TensorData:
    """Return the counts of term x slice, which a summed model describes."""
    over_documents = SelectionOptions.parse({"sum": [tensor.modes[_DOCUMENT].name]})
    return selected(narrowed(Selection.of(tensor), over_documents), executor)


def summed_rows(factor: AnyArray, slices: np.ndarray, length: int) -> np.ndarray:
    """Return the sum of the rows of each of `length` slices."""
    sums = np.zeros((length + 1, factor.shape[1]))  # The last row takes the documents without a slice.
    for rows, chunk in chunks_of(factor):
        np.add.at(sums, slices[rows.start : rows.stop], chunk)
    return sums[:-1]


def summed(model: ModelData, given: TensorData, executor: Executor) -> ModelData:
    """Return the model of term x slice, from that of term x document. The documents become a side."""
    if len(model.modes) > 2:
        name = given.modes[SLICE].name
        warning = (
            f"each document lies in one {name}, so each component will keep to one; with the default "
            f"options, components are topics that are summed by {name}"
        )
        return replace(model, warnings=[*model.warnings, warning])
    (terms, documents), (by_term, by_document), mode = model.modes, model.factors, given.modes[SLICE]
    slices, weights = slices_of_documents(given, executor), model.arrays["weights"]
    sums = summed_rows(by_document, slices, mode.length)
    norms = np.linalg.norm(sums, axis=0)
    assert given.recipe.by
    if (column := given.recipe.by.column).casefold() not in map(str.casefold, documents.columns):
        documents = replace(
            documents, columns={**documents.columns, column: np.r_[mode.texts(), [""]][slices]}
        )
    return replace(
        model,
        modes=(terms, mode),
        factors=(by_term, divided_by_norms(sums, norms).astype(model.options["dtype"])),
        arrays=model.arrays | {"weights": weights * norms},
        sides=(SideFactor(documents, _as_side(by_document, weights)),),
        metrics=model.metrics | {SUMMED_OVER: documents.name},
    )


def _as_side(factor: AnyArray, weights: np.ndarray) -> AnyArray:
    """Return the factor with the weights in it. A stored one is moved, since the sums need its place."""
    if not isinstance(factor, StoredArray):
        return (factor * weights).astype(factor.dtype)
    dtype = factor.record.dtype
    side = StoredArray.create(
        factor.generation, "side_factor_0", factor.shape, dtype, factor.record.chunk_rows
    )
    checksums = [side.write_chunk(rows, (chunk * weights).astype(dtype)) for rows, chunk in factor.chunks()]
    (factor.generation / factor.path).remove()
    return side.finished(checksums)
