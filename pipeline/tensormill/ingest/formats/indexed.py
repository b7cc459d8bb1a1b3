"""Rows that give their own indices, as in .tns and Matrix Market files."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tensormill.ingest.formats.batches import Batch
from tensormill.recipes.columns import is_text, to_numpy, try_cast
from tensormill.spec.errors import InputError
from tensormill.spec.modes import MAX_MODE_LENGTH
from tensormill.store.sources import Rows

BLANK_CELL, BAD_CELL = "blank cell", "cell is not a finite number"


@dataclass(frozen=True)
class IndexedRows:
    """Columns "1", "2"... are the indices, and the next one, if there is one, the value."""

    lengths: Sequence[int | None]
    base: int | None
    """The first index. None admits what either base would."""
    decimal: str | None = None
    has_gaps: bool = False
    """Whether absent entries are unobserved, so that an entry without a value can be one of them."""
    base_hint: str = ""
    """The hint for an index out of range, if the base was a guess."""

    def __call__(self, batch: Batch) -> Rows:
        order = len(self.lengths)
        indices = [self._indices(batch, str(mode + 1), length) for mode, length in enumerate(self.lengths)]
        if (last := str(order + 1)) in batch.columns:
            values = batch.values(last, self.decimal, has_gaps=self.has_gaps)
        else:
            values = np.ones(batch.size)
        return Rows([batch.kept(index).astype(np.int32) for index in indices], {}, batch.kept(values), {})

    def _indices(self, batch: Batch, column: str, length: int | None) -> np.ndarray:
        given = batch.columns[column]
        whole = try_cast(given, pa.int64()) if is_text(given) else given
        if whole is not None and not whole.null_count:
            indices = to_numpy(whole)
        else:
            numbers, blank = batch.numbers(column, self.decimal)
            batch.reject(blank, column, "no value")
            indices = np.nan_to_num(numbers, posinf=0, neginf=0)
            batch.reject(indices % 1 != 0, column, "index is not a whole number")
        lowest, highest = self.base or 0, (length or MAX_MODE_LENGTH - 1) - (self.base == 0)
        if indices.min() < lowest or indices.max() > highest:
            batch.reject(indices < lowest, column, f"index is below {lowest}", self.base_hint)
            hint = self.base_hint if length else _as_labels(float(indices.max()), len(self.lengths))
            batch.reject(indices > highest, column, f"index is above {highest:,}", hint)
        return indices


def check_length(length: int, what: object) -> None:
    if not 1 <= length <= MAX_MODE_LENGTH:
        problem = f"{what} has a side of {length:,}, outside the limits of 1 to {MAX_MODE_LENGTH:,}"
        raise InputError(f"{problem}; {_cost(length)}" if length > 0 else problem)


def _cost(length: float) -> str:
    return f"a factor that long needs {length * 8 / 2**30:,.0f} GiB per component"


def _as_labels(length: float, order: int) -> str:
    modes = ",".join(str(mode + 1) for mode in range(order))
    command = f"ingest table --modes {modes} --value {order + 1}"
    return f"{_cost(length)}; to read such ids as labels, use `{command}`"
