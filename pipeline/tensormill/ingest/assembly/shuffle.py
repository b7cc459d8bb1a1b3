"""The first half of an external sort: each piece becomes a sorted run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xxhash

from tensormill.ingest.assembly.domains import Numbering
from tensormill.ingest.assembly.label_sort import in_span
from tensormill.ingest.assembly.slice_totals import DROPPED
from tensormill.ingest.assembly.task_records import CheckedFile
from tensormill.kernels.coordinates import merge
from tensormill.store import tensors
from tensormill.store.location import Location
from tensormill.store.sources import Piece, Rows

_FENCES_PER_PARTITION = 4096


class RowRules(NamedTuple):
    order: int
    pair: tuple[int, ...]
    """The two modes that self-loops and directions are about."""
    drop_self_loops: bool
    symmetrize: bool
    drop_repeats: bool
    drop_zeros: bool
    count_rows: bool
    """Whether to carry, beside each value, the number of input rows behind it."""


@dataclass(frozen=True)
class Run:
    """A file of keys, one after another, and then the amounts."""

    file: CheckedFile
    size: int
    key_types: list[str]
    amount_types: list[str]

    @classmethod
    def write(
        cls, file: Location, keys: np.ndarray, amounts: np.ndarray, exact: Sequence[np.dtype[Any]] = ()
    ) -> "Run":
        """Write each column in its `exact` type, or the narrowest, which halves the traffic of most runs."""
        types, digest = [], xxhash.xxh3_128()
        with file.create() as stream:
            for at, whole in enumerate((*keys, *amounts)):
                column = whole.astype(exact[at], copy=False) if exact else _narrowed(whole)
                stream.write(column.data)
                digest.update(column.data)
                types.append(column.dtype.str)
        written = CheckedFile(file, digest.hexdigest())
        return cls(written, keys.shape[1], types[: len(keys)], types[len(keys) :])

    def read_into(self, first: int, keys: np.ndarray, amounts: np.ndarray) -> None:
        with self.file.place.open(cache_type="none") as stream:
            offset, types = 0, map(np.dtype, self.key_types + self.amount_types)
            for out, dtype in zip((*keys, *amounts), types, strict=True):
                stream.seek(offset + first * dtype.itemsize)
                out[:] = np.frombuffer(stream.read(len(out) * dtype.itemsize), dtype, len(out))
                offset += self.size * dtype.itemsize


def _narrowed(column: np.ndarray) -> np.ndarray:
    if column.min(initial=0) >= 0 and (largest := column.max(initial=0)) < 2**32:
        narrow = column.astype(np.min_scalar_type(int(largest)), copy=False)
        if column.dtype.kind == "u" or (narrow == column).all():
            return narrow
    return column


class Sorted(NamedTuple):
    run: Run
    rules: RowRules
    step: int
    fences: np.ndarray
    """The coordinates of every `step`th entry."""
    last: list[int]
    """Those of the last."""
    rows: int
    largest: float
    skipped: Counter[str]


def _identity_keys(rows: Rows) -> list[np.ndarray]:
    """Return what tells two rows of one cell apart: their exact times and values, as 32-bit halves."""
    words = [*rows.instants.values(), *([] if rows.values is None else [rows.values + 0.0])]
    return [half for word in words for half in word.view(np.uint32).reshape(-1, 2).T[::-1]]


def sort_piece(piece: Piece, numbering: Numbering, rules: RowRules, file: Location) -> Sorted:
    rows, skipped = piece.load(labels=False), Counter[str]()
    extra: list[Any] = _identity_keys(rows) if rules.drop_repeats else []
    if rules.drop_repeats and rules.symmetrize:
        extra.append(0)  # A mirror image has 1 here.
    keys = np.empty((rules.order + len(extra), len(rows)), np.uint32)
    numbering.write_indices(piece, rows, keys)
    for at, key in enumerate(extra, rules.order):
        keys[at] = key
    amounts = np.ones((2 if rules.count_rows else 1, len(rows)))
    if rows.values is not None:
        amounts[0] = rows.values

    keep = in_span(rows, numbering.spans)
    skipped["far-off date"] = len(rows) - int(np.count_nonzero(keep))
    loops = keys[rules.pair[0]] == keys[rules.pair[1]] if rules.drop_self_loops else False
    zeros = amounts[0] == 0 if rules.drop_zeros else False
    dropped = [("term outside the limits", keys[mode] == DROPPED) for mode in numbering.numbered]
    for reason, unwanted in (*dropped, ("self-loop", loops), ("zero", zeros)):
        skipped[reason] += int(np.count_nonzero(keep & unwanted))
        keep &= np.logical_not(unwanted)
    if not keep.all():
        keys, amounts = keys.compress(keep, axis=1), amounts.compress(keep, axis=1)
    used = keys.shape[1]
    del rows  # The sort can then reuse their memory, which is quicker than fresh pages.
    if rules.symmetrize:
        keys, amounts = _with_mirrors(keys, amounts, rules)

    keys, amounts = merge(keys, amounts, add=not rules.drop_repeats)
    step = max(1, tensors.PARTITION_ENTRIES // _FENCES_PER_PARTITION)
    largest = float(max(amounts[0].max(initial=0), -amounts[0].min(initial=0)))
    run = Run.write(file, keys, amounts)
    fences, last = keys[: rules.order, ::step].copy(), keys[: rules.order, -1:].ravel().tolist()
    return Sorted(run, rules, step, fences, last, used, largest, +skipped)


def _with_mirrors(keys: np.ndarray, amounts: np.ndarray, rules: RowRules) -> tuple[np.ndarray, np.ndarray]:
    first, second = rules.pair
    off_diagonal = keys[first] != keys[second]
    mirrored, copies = keys.compress(off_diagonal, axis=1), amounts.compress(off_diagonal, axis=1)
    mirrored[[first, second]] = mirrored[[second, first]]
    copies[1] = 0
    if rules.drop_repeats:
        mirrored[-1] = 1  # A row's mirror image is not a repeat of the row that really goes that way.
    return np.concatenate([keys, mirrored], axis=1), np.concatenate([amounts, copies], axis=1)
