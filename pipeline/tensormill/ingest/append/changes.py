"""What becomes of a source's stored rows when its file has changed other than by growing."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.append.inputs import WITHDRAWN, Inputs
from tensormill.ingest.append.row_alignment import align, recurring, row_hashes
from tensormill.ingest.io.files import name_parts
from tensormill.ingest.io.row_samples import RowLines, Witnesses
from tensormill.ingest.io.text_files import WORKBOOKS
from tensormill.recipes.columns import from_dictionary
from tensormill.spec.errors import InputError
from tensormill.spec.wording import in_units
from tensormill.store.sources import Piece, SourceRecord

_BYTES_PER_ROW, _BYTES_PER_FIELD = 80, 16
"""What comparing takes for each row of the two versions."""
_REMEDIES = (
    "pass --rewritten add if all its rows are new, --rewritten merge if it overlaps the earlier file, or "
    "--rewritten replace to drop the earlier rows"
)
_BLIND_MERGE = ". Merging would take rows that agree in the columns used for the same events"


class StoredRows(NamedTuple):
    """The rows of some sources, in the pieces that hold them."""

    pieces: list[Piece]
    sources: Collection[int]

    @classmethod
    def of(cls, sources: Collection[int], pieces: Sequence[Piece]) -> "StoredRows":
        return cls([piece for piece in pieces if any(at in sources for at, _ in piece.segments)], sources)

    @property
    def size(self) -> int:
        return sum(rows for piece in self.pieces for at, rows in piece.segments if at in self.sources)

    def chosen(self, mask: np.ndarray) -> list[tuple[Piece, np.ndarray]]:
        """Return the pieces that hold rows of `mask`, each with its share of the mask as packed bits."""
        ends = np.cumsum([StoredRows([piece], self.sources).size for piece in self.pieces])
        shares = zip(self.pieces, np.split(mask, ends[:-1]), strict=True)
        return [(piece, np.packbits(share)) for piece, share in shares if share.any()]

    def fields(self, width: int) -> np.ndarray:
        """Return a hash of each label, time and value: `width` x rows."""
        return np.concatenate([np.zeros((width, 0), np.uint64), *self._fields_by_piece()], axis=1)

    def _fields_by_piece(self) -> Iterator[np.ndarray]:
        import polars as pl

        for piece in self.pieces:
            rows, wanted = piece.load(), piece.rows_of(self.sources)
            fields = [
                rows.instants.get(mode, codes).astype(np.uint64) for mode, codes in enumerate(rows.codes)
            ]
            for mode, dictionary in rows.dictionaries.items():
                fields[mode] = pl.Series(from_dictionary(dictionary)).hash().to_numpy()[rows.codes[mode]]
            values = np.ones(len(rows)) if rows.values is None else rows.values.astype(np.float64)
            yield np.stack([*fields, values.view(np.uint64)])[:, wanted]


class Change(NamedTuple):
    """The fate of a source's earlier rows."""

    source: SourceRecord
    removed: int
    """How many leave the tensor. A corrected row counts, since its earlier form leaves."""
    staying: Sequence[tuple[Piece, np.ndarray]] = ()
    """The rows that the file no longer has and that stay all the same, as `StoredRows.chosen` gives them."""

    @property
    def remainder(self) -> SourceRecord:
        """A source for the rows that stay."""
        rows = sum(int(np.bitwise_count(bits).sum()) for _, bits in self.staying)
        return replace(self.source, displaced=True, rows=rows, skipped={}, remarks=[])


def judge_changes(
    inputs: Inputs, lines: Mapping[int, RowLines], pieces: Sequence[Piece], order: int, executor: Executor
) -> dict[int, Change]:
    """Return the change of each rewritten source, whose rows are now in `pieces`. Stop if one is unclear."""
    changes = {}
    for number in inputs.rewritten:
        assert inputs.earlier
        source = inputs.earlier.files[number]
        if source.last_lines is None and name_parts(inputs.files[number])[1] in WORKBOOKS:
            source = replace(source, lines=None)  # An older store sampled its packed bytes, and not its rows.
        old, new = StoredRows.of([number], inputs.pieces), StoredRows.of([number], pieces)
        if (needed := _memory(old, new, order)) <= executor.resources.usable:
            # One at a time, since each may take most of the memory.
            (changes[number],) = executor.map(
                _judge, [(source, lines[number], old, new, order, inputs.choice)], "comparing"
            )
        elif inputs.choice == "replace":
            changes[number] = Change(source, old.size)
        else:
            raise InputError(
                f"{source.name} has changed, and comparing it with its {old.size:,} earlier rows needs "
                f"--memory-limit {in_units(executor.resources.limit_for(needed))}; or pass --rewritten add "
                "if all its rows are new, or --rewritten replace to drop the earlier rows"
            )
    return changes


def count_withdrawn(inputs: Inputs, pieces: Sequence[Piece], order: int, executor: Executor) -> int:
    """Count the rows of the files that a Delta table has given up which are in none of its new files."""
    old = StoredRows.of([WITHDRAWN], inputs.pieces)
    new = StoredRows.of({at for at, source in enumerate(inputs.sources) if source.change == "added"}, pieces)
    if not old.size or _memory(old, new, order) > executor.resources.usable:
        return old.size
    return executor.map(_missing, [(old, new, order)], "comparing")[0]


def _memory(old: StoredRows, new: StoredRows, order: int) -> int:
    return (old.size + new.size) * (_BYTES_PER_ROW + (order + 1) * _BYTES_PER_FIELD)


def _missing(old: StoredRows, new: StoredRows, order: int) -> int:
    return int(np.count_nonzero(~recurring(*(row_hashes(rows.fields(order + 1)) for rows in (old, new)))))


def _judge(
    source: SourceRecord, lines: RowLines, old: StoredRows, new: StoredRows, order: int, choice: str | None
) -> Change:
    if not old.size:
        return Change(source, 0)
    found, rolled_off, is_clear = align(old.fields(order + 1), new.fields(order + 1))
    if choice == "merge":
        return Change(source, 0, old.chosen(~found))
    is_other_data = found.any() and Witnesses.find(source, lines).deny(found)
    if choice == "replace":
        return Change(source, len(found) if is_other_data else int(np.count_nonzero(~found)))
    if is_other_data or not is_clear:
        raise InputError(
            f"{source.name} is not the file that was ingested, nor clearly a correction of it: "
            f"{np.count_nonzero(found):,} of its {len(found):,} earlier rows recur in the columns used"
            f"{', but differ in others' if is_other_data else ''}, and no rotated copy was found. "
            f"Give that copy too, or {_REMEDIES}{_BLIND_MERGE if is_other_data else ''}"
        )
    removed = int(np.count_nonzero(~found & ~rolled_off))
    return Change(source, removed, old.chosen(rolled_off))
