"""Reading a table's documents back from the store, for an append that is not given the table."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.formats.batches import Batch, Notes, Part
from tensormill.ingest.formats.column_names import fold_name
from tensormill.ingest.readers.text.documents import ID_COLUMN, PART_OF, TEXT_COLUMN
from tensormill.ingest.readers.text.ledger import StoredTexts, TableEntry
from tensormill.ingest.readers.text.sources import Opened
from tensormill.recipes.columns import from_strings
from tensormill.store.arrays import AnyArray, take
from tensormill.store.location import Location

_TASK_ROWS = 1 << 17


@dataclass(frozen=True)
class StoredPart:
    """The documents that one part of a table gave. They are split already, and none is left to skip."""

    table: TableEntry
    size: int
    first: int
    counts: list[int]
    """The documents of each batch."""
    columns: Location
    texts: StoredTexts | None
    is_first: bool
    shift: int = 0
    """How far the numbers that stand for its rows' ids have moved."""

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        columns, table, notes = json.loads(self.columns.read()), self.table, Notes()
        if self.shift:
            wholes = [str(int(number) + self.shift) for number in columns[PART_OF]]
            ends = (label.partition("#")[2] for label in columns[ID_COLUMN])
            columns |= {PART_OF: wholes, ID_COLUMN: list(map("#".join, zip(wholes, ends, strict=True)))}
        if self.is_first:
            skipped = Counter(dict(table.skipped))
            notes = Notes(skipped.total(), skipped, {(a, b, c) for a, b, c in table.shown})
        for start, end in itertools.pairwise(itertools.accumulate(self.counts or [0], initial=0)):
            texts = self.texts.at(range(self.first + start, self.first + end)) if self.texts else []
            arrays = {name: from_strings(cells[start:end]) for name, cells in columns.items()}
            arrays[TEXT_COLUMN] = from_strings(texts)
            yield Batch(arrays, end - start, lambda _: f"{table.path}, as it is stored", notes)
            notes = Notes()


class _Named(Location):
    """A file that is only ever named."""

    def __repr__(self) -> str:
        return self.path


def stored_tables(
    tables: Sequence[TableEntry],
    columns: Mapping[str, AnyArray],
    texts: StoredTexts,
    folder: Location,
    executor: Executor,
) -> list[Opened]:
    """Open these tables. The document mode has the `columns`, with its labels as `ID_COLUMN`."""
    opened, every = [], list[StoredPart]()
    for table in tables:
        parts, first = list[Part](), table.first
        for size, counts in table.parts:
            held = texts.around([table._replace(first=first, documents=sum(counts))]) if any(counts) else None
            every.append(StoredPart(table, size, first, counts, folder / str(len(every)), held, not parts))
            parts.append(every[-1])
            first += sum(counts)
        id_column, file = ID_COLUMN if table.has_ids else None, _Named(folder.fs, table.path)
        kept = list(table.kept) if parts else []
        opened.append(Opened(file, parts, id_column, kept, list(table.remarks), entry=table, is_stored=True))
    # Columns are stored in long chunks, which are decoded once here and not by every small table.
    every.sort(key=lambda part: part.first)
    tasks = itertools.groupby(every, lambda part: part.first // _TASK_ROWS)
    executor.map(_copy_columns, [(list(parts), columns) for _, parts in tasks], "keeping")
    return opened


def _copy_columns(parts: list[StoredPart], columns: Mapping[str, AnyArray]) -> None:
    rows = range(parts[0].first, max(part.first + sum(part.counts) for part in parts))
    held = {name: take(array, rows) for name, array in columns.items()}
    for part in parts:
        here = slice(start := part.first - rows.start, start + sum(part.counts))
        cells = {name: values[here].tolist() for name, values in held.items()}
        # Two tables may spell one column differently.
        spellings = {fold_name(name): name for name in cells}
        cells |= {name: cells[spellings[fold_name(name)]] for name in part.table.kept}
        part.columns.write(json.dumps(cells).encode())
