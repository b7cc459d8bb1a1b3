"""Term weighting for a fit: two passes of tasks gather the sums, and partitions are weighted as they load."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.recipes.label_alignment import counterparts, match_mode, take_rows
from tensormill.recipes.numerals import numerals_in
from tensormill.recipes.term_weights import Scheme
from tensormill.recipes.unfolding import as_matrix
from tensormill.recipes.weights import divided_by_norms
from tensormill.spec.errors import InputError
from tensormill.spec.options.fit import FitOptions
from tensormill.spec.wording import in_units
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.ragged import is_ragged
from tensormill.store.tensors import Each, TensorData

_PATH_BYTES_PER_ROW = 48


class Weighted(NamedTuple):
    tensor: TensorData
    term_weights: np.ndarray


def scheme_for(tensor: TensorData, options: FitOptions) -> Scheme | None:
    """Return how a fit weights the terms, or None if the values are to be fitted as they are."""
    usual = Scheme("log-entropy", 1.0, True)
    if (is_text := tensor.recipe.text is not None) and is_ragged(tensor.modes):
        usual = Scheme("binary-entropy", 1.8, False)
    has_default = is_text and not (tensor.is_weighted or options.wants_counts)
    name = options.weighting or (usual.name if has_default else "none")
    if name != "none" and tensor.is_weighted:
        raise InputError(f"{name} needs raw counts, but ingest has weighted this tensor already")
    if name == "none" and options.weight_exponent is not None:
        raise InputError("weight_exponent needs a weighting, such as tf-idf or log-entropy")
    given = {"name": name, "exponent": options.weight_exponent, "unit_length": options.unit_length}
    scheme = Scheme() if name == "none" else usual
    scheme = scheme._replace(**{key: value for key, value in given.items() if value is not None})  # type: ignore[arg-type]
    return None if scheme == Scheme() else scheme


def term_mode(modes: Sequence[Mode]) -> int:
    return next((at for at, mode in enumerate(modes) if mode.name.casefold() == "term"), 0)


def _documents(entries: Entries, term: int, shape: tuple[int, ...]) -> np.ndarray:
    """Return each entry's document, which is a combination of the other modes, as a verse in a language."""
    others = [at for at in range(len(shape)) if at != term]
    if len(others) == 1:
        return entries.indices[others[0]]
    return np.asarray(np.ravel_multi_index(tuple(entries.indices[others]), [shape[at] for at in others]))


def _weigh(entries: Entries, term: int, scheme: Scheme, first_term: int, weights: np.ndarray) -> Entries:
    terms = entries.indices[term] - np.uint32(first_term)
    return Entries(entries.indices, scheme.local(entries.values) * weights.take(terms))


def _normalised(entries: Entries, term: int, shape: tuple[int, ...], norms: Tally) -> Entries:
    lengths = norms.at(_documents(entries, term, shape))
    return Entries(entries.indices, divided_by_norms(entries.values, lengths))


def _count(entries: Entries, term: int, shape: tuple[int, ...], scheme: Scheme) -> list[Tally]:
    return [Tally.of(_documents(entries, term, shape)), *scheme.tally(entries.indices[term], entries.values)]


def _squares(entries: Entries, term: int, shape: tuple[int, ...]) -> Tally:
    return Tally.of(_documents(entries, term, shape), np.square(entries.values))


def term_weights(tensor: TensorData, scheme: Scheme, executor: Executor, documents: int | None) -> np.ndarray:
    """Return the weights in a corpus of that many `documents`: by default, those that have a term."""
    term = term_mode(tensor.modes)
    if scheme.name == "higher-order":
        return _path_weights(tensor, term, executor) ** scheme.exponent
    filled, *sums = executor.over(tensor, _count, term, tensor.shape, scheme).tallies("weighting")
    return scheme.weights(sums, tensor.shape[term], documents or len(filled.indices))


def _uses(entries: Entries, term: int) -> Tally:
    return Tally.of(entries.indices[term], np.abs(entries.values))


def term_paths(tensor: TensorData, term: int, executor: Executor) -> np.ndarray:
    """Return the second-order paths through each term."""
    from tensormill.recipes.path_counts import path_counts

    if len(tensor.modes) > 2:
        tensor, term = as_matrix(tensor, tensor.modes[term].name, executor), 0
    if (needed := _PATH_BYTES_PER_ROW * sum(tensor.shape)) > executor.resources.usable:
        raise InputError(
            f"the paths of {tensor.shape[term]:,} terms in {tensor.shape[1 - term]:,} documents would take "
            f"{in_units(needed)} of memory: if the indices are ids or times, `ingest table` makes them labels"
        )
    executor.check_sees_store(tensor)
    return path_counts(tensor.partitions, tensor.shape, executor, term)


def _path_weights(tensor: TensorData, term: int, executor: Executor) -> np.ndarray:
    """Return weights that make each term's share of the counts its share of the paths; or ones, if none."""
    if not (paths := term_paths(tensor, term, executor)).any():
        return np.ones(len(paths))
    uses = executor.over(tensor, _uses, term).total("weighting", Tally.total).dense(len(paths))
    return paths / np.where(uses > 0, uses, 1) * (uses.sum() / paths.sum())


def weighted(
    tensor: TensorData,
    scheme: Scheme,
    executor: Executor,
    known: tuple[int, np.ndarray] | None = None,
    *,
    weighs_numerals: bool = True,
) -> Weighted:
    """Return a weighted view. `known` is the term mode and its weights, if not to come from this tensor."""
    if not tensor.norm:
        raise InputError("the tensor has no nonzero entries, so there is nothing to weight")
    term = known[0] if known else term_mode(tensor.modes)
    terms = tensor.shape[term]
    if math.prod(tensor.shape) // terms >= 2**63:
        raise InputError("term weighting takes under 2**63 combinations of the modes other than the terms")
    if known:
        weights = known[1]
    else:
        # A term that is a row of a ragged tensor can occur in its own slice alone.
        are_ragged_rows = is_ragged(tensor.modes) and term == 0
        weights = term_weights(tensor, scheme, executor, tensor.shape[1] if are_ragged_rows else None)
    if not weighs_numerals and (numerals := numerals_in(tensor.modes[term], tensor.recipe)) is not None:
        weights = np.where(numerals, 0, weights)
    # Each partition is sent only the weights that it can need.
    measures = [part.measure for part in tensor.partitions]
    spans = [(0, terms) if term else (measure.first_row, measure.last_row) for measure in measures]
    needed = Each(weights[first : last + 1] for first, last in spans)
    weigh = partial(tensor.map, _weigh, term, scheme, Each(first for first, _ in spans), needed)
    squares = executor.over(weigh(), _squares, term, tensor.shape).total("weighting", Tally.total)
    # Only the whole tensor's norm is ever used, so a third pass to find each partition's is saved.
    total = np.count_nonzero(squares.sums) if scheme.unit_length else squares.sums.sum()
    norm = math.sqrt(total / len(measures))
    view = weigh(measures=[replace(measure, norm=norm) for measure in measures])
    if scheme.unit_length and len(squares.sums):
        view = view.map(_normalised, term, tensor.shape, Tally(squares.indices, np.sqrt(squares.sums)))
    return Weighted(view, weights)


def weighted_like(
    model: ModelData, tensor: TensorData, executor: Executor, *, has_own_rows: bool = False
) -> TensorData:
    """Return new counts, with the weights of the model's fit. Terms that it does not know get none.

    If the terms are the rows, and these are new slices with their own, they are weighted afresh.
    """
    described = model.input.weighting
    assert described
    names = [mode.name for mode in model.modes]
    if described["mode"] not in names:
        raise InputError("new counts cannot be weighted: the model's unfolding has no mode of terms alone")
    place = names.index(described["mode"])
    if has_own_rows and not place:
        return weighted(tensor, Scheme.of(model.input), executor).tensor
    term = counterparts(model, tensor.modes).index(place)
    weights = take_rows(model.arrays["term_weights"], match_mode(model.modes, place, tensor.modes, term))
    return weighted(tensor, Scheme.of(model.input), executor, (term, weights)).tensor
