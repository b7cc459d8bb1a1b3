"""Numerals: the terms that are bare numbers or hashes. They identify a document, and describe no topic.

`info` and `show` import this for every model, so Arrow is loaded only for text, and Dask never.
"""

from typing import TYPE_CHECKING

import numpy as np

from tensormill.kernels.coordinates import Entries
from tensormill.spec.errors import InputError
from tensormill.store.arrays import chunks_of
from tensormill.store.modes import Mode
from tensormill.store.recipe import Recipe
from tensormill.store.tensors import TensorData

if TYPE_CHECKING:
    import pyarrow as pa

    from tensormill.engine.execution.executor import Executor

_NUMBER = r"^(?:\p{N}+|0x[0-9a-f]+)$"
_SHORT_HASH = r"^[0-9a-f]{7,}$"
_CODE = r"^(?:[0-9a-f]{4,}|[0-9a-z]{12,})$"
"""A part of a UUID, or base64. A name such as utf8encoding has its digits in one place."""


def is_numeral(terms: "pa.Array") -> np.ndarray:
    from tensormill.recipes.columns import matches

    is_hash = matches(terms, _SHORT_HASH) & matches(terms, "[0-9]")
    is_code = matches(terms, _CODE) & matches(terms, "[0-9][a-z]+[0-9]")
    return np.asarray(matches(terms, _NUMBER) | is_hash | is_code)


def numerals_in(mode: Mode, recipe: Recipe) -> np.ndarray | None:
    """Return which rows topics leave out, or None unless they are terms of text and some would be left."""
    if not recipe.text or recipe.text.get("numbers_in_topics", True):
        return None
    if mode.name != "term" or mode.labels is None:
        return None
    from tensormill.recipes.columns import from_strings

    found = np.concatenate([is_numeral(from_strings(chunk.tolist())) for _, chunk in chunks_of(mode.labels)])
    return found if found.any() and not found.all() else None


def without_numerals(tensor: TensorData, executor: "Executor") -> TensorData:
    """Return a view without the entries of numerals, which would make topics of their own."""
    for at, mode in enumerate(tensor.modes):
        if tensor.norm and (numerals := numerals_in(mode, tensor.recipe)) is not None:
            tensor = executor.measured(tensor.map(_unmarked, at, np.packbits(numerals)))
            if not tensor.norm:
                raise InputError(
                    "these documents hold only numbers and hashes: ingest with --numbers-in-topics"
                )
    return tensor


def _unmarked(entries: Entries, mode: int, marks: np.ndarray) -> Entries:
    return entries.where(~np.unpackbits(marks).view(bool)[entries.indices[mode]])
