"""A pass over what ingest counted, before it weighted, normalised or shared anything."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries
from tensormill.recipes.time_bins import bins_named
from tensormill.recipes.weights import unweigh
from tensormill.store.arrays import loaded
from tensormill.store.contents import Contents
from tensormill.store.messages import MessageIndex
from tensormill.store.modes import Mode
from tensormill.store.recipe import Recipe
from tensormill.store.selections import Cut
from tensormill.store.sources import Piece
from tensormill.store.tensors import TensorData

if TYPE_CHECKING:
    import pyarrow as pa


def _is_mail_graph(recipe: Recipe) -> bool:
    return recipe.is_mail and recipe.text is None


def is_raw(tensor: TensorData) -> bool:
    """Return whether the tensor's values are the raw amounts."""
    return not (tensor.is_weighted or _is_mail_graph(tensor.recipe))


def raw_unit(recipe: Recipe) -> str:
    """Return the words that follow a raw amount. The values of an array have none."""
    if _is_mail_graph(recipe):
        return "mails (one for each recipient)"
    if recipe.weight == "binary":
        return "nonzero cells"
    if recipe.text is not None:
        return "words"
    if recipe.reader != "table":
        return ""
    unit = f"in column {recipe.value}" if recipe.value else "rows"
    return f"{unit} (taken both ways)" if recipe.symmetrize else unit


def needs_whole(tensor: TensorData) -> bool:
    """Return whether it is a selection whose raw amounts cannot be had from its own values."""
    if tensor.selection is None:
        return False
    return _is_mail_graph(tensor.recipe) or (tensor.selection.cut.is_summed and tensor.is_weighted)


def standalone(tensor: TensorData) -> TensorData:
    """Return a selection as a store can keep it. Without its raw amounts, its values count as given."""
    if needs_whole(tensor):
        modes = tuple(replace(mode, slice_norms=None) for mode in tensor.modes)
        tensor = replace(tensor, modes=modes, recipe=Recipe())
    parts = [part if rows is None else part.only(rows) for part, rows in tensor.selected_contents() or ()]
    return replace(tensor, selection=None, contents=Contents.joined(parts) if parts else None)


def raw_total(
    tensor: TensorData, executor: Executor, function: Callable[..., np.ndarray], *args: Any
) -> np.ndarray:
    """Return the sum of `function(entries, *args)` over the raw entries, in which a cell may recur."""
    if tensor.selection and needs_whole(tensor):
        return raw_total(tensor.whole, executor, _of_selected, tensor.selection.cut, function, *args)
    if _is_mail_graph(tensor.recipe):  # Shares cannot be undone, so the store's rows are counted.
        from tensormill.recipes.columns import from_strings

        people = executor.share(from_strings(tensor.modes[0].texts().tolist()))
        first_bins = [_first_bin(mode) for mode in tensor.modes[2:]]
        calls = [(piece, people, first_bins, function, *args) for piece in MessageIndex.of(tensor).pieces]
        return np.asarray(sum(executor.map(_of_mails, calls, "counting")))
    norms = {
        at: loaded(mode.slice_norms) for at, mode in enumerate(tensor.modes) if mode.slice_norms is not None
    }
    view = tensor.map(_unweighted, executor.share(norms), tensor.recipe.weight)
    return executor.over(view, function, *args).total("counting")


def _of_selected(entries: Entries, cut: Cut, function: Callable[..., np.ndarray], *args: Any) -> np.ndarray:
    return function(cut.apply(entries), *args)


def _unweighted(entries: Entries, norms: dict[int, np.ndarray], weight: str) -> Entries:
    indices, values = entries
    for mode, divisors in norms.items():
        values = values * divisors[indices[mode]]
    return Entries(indices, unweigh(values, weight))


def _first_bin(mode: Mode) -> int:
    assert mode.unit
    return int(bins_named(mode.texts(np.zeros(1, np.int64)), mode.unit)[0])


def _of_mails(
    piece: Piece, people: "pa.Array", first_bins: list[int], function: Callable[..., np.ndarray], *args: Any
) -> np.ndarray:
    from tensormill.recipes.columns import from_dictionary, positions_in

    rows = piece.load()
    ends = [positions_in(from_dictionary(rows.dictionaries[at]), people)[rows.codes[at]] for at in range(2)]
    times = [bins - first for bins, first in zip(rows.codes[2:], first_bins, strict=True)]
    return function(Entries(np.array([*ends, *times], np.uint32), np.ones(len(rows))), *args)
