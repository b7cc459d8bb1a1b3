"""A matrix as a spreadsheet holds it: labels along the top and the side, and a value in each cell."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tensormill.ingest.batches import Batch, InOrder
from tensormill.ingest.delimited import delimited_parts
from tensormill.ingest.dialects import Dialect, Record, Sample, find_columns, is_title, missing_columns
from tensormill.ingest.labels import encode, to_dictionary, used_only
from tensormill.ingest.scanning import RawMode, Source
from tensormill.ingest.text_files import TextFile
from tensormill.recipes.columns import blank_among
from tensormill.spec.errors import InputError
from tensormill.spec.ingest_options import MatrixOptions
from tensormill.spec.modes import is_position
from tensormill.store.location import Location
from tensormill.store.sources import Rows

BLANK_CELL = "blank cell"
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[\d.,'\s]*(?:e[-+]?\d+)?", re.IGNORECASE)
_LABELS, _CELLS = "labels", "values"


def open_wide_table(file: Location, text: TextFile, options: MatrixOptions) -> tuple[Source, list[RawMode]]:
    if (sample := Sample(text, options.separator)).is_empty:
        raise InputError(f"no entries: {file} is empty")
    separator, width, records = sample.best_split(2)
    # A separator at the end of every line makes a last column that holds nothing.
    used = max(len(row.fields) - _trailing_blanks(row) for row in records if len(row.fields) == width)
    titles = _count_titles(records, used, options.header)
    top, rows = records[titles], [row for row in records[titles + 1 :] if len(row.fields) == width]
    all_numbers = bool(top.fields[0]) and all(_NUMBER.fullmatch(field) for field in top.fields if field)
    has_header = not all_numbers if options.header is None else options.header
    header = [str(at + 1) for at in range(used)]
    if has_header:
        text.decode(text.read(top.start, top.end), top.start)
        # R leaves out the corner above the row labels.
        header = ([""] * (len(top.fields) == width - 1 and used == width) + top.fields + [""] * width)[:used]
    else:
        rows.insert(0, top)

    label_at = (
        _label_column(options.label_column, header, str(file)) if has_header or options.label_column else None
    )
    if label_at is None and not _NUMBER.fullmatch(top.fields[0] or "0"):
        label_at = 0
    describing = _describing_columns(rows, used, label_at)
    cells = [at for at in range(used) if at != label_at and at not in describing]
    if not cells:
        raise InputError(f"{file} has no column of numbers; for one row per entry, use `ingest table`")

    columns = {str(at + 1): at for at in cells} | ({} if label_at is None else {_LABELS: label_at})
    dialect = Dialect(separator, width, top.end if has_header else top.start, columns, None, titles)
    parts = delimited_parts(text, dialect)
    remarks = dialect.remarks(file) + [
        f"column {header[at]!r} holds text and is not read" for at in describing
    ]
    names = pa.array([header[at] or str(at + 1) for at in cells]) if has_header else None
    convert = _Converter([str(at + 1) for at in cells], names, options.decimal)
    modes = [
        RawMode("", "index" if label_at is None else "listed"),
        RawMode("", "listed") if has_header else RawMode("", "index", length=len(cells)),
    ]
    return Source(file, [InOrder(parts)] if label_at is None else parts, convert, remarks), modes


def _trailing_blanks(row: Record) -> int:
    return next(count for count, field in enumerate(reversed(row.fields)) if field)


def _count_titles(records: list[Record], used: int, header: bool | None) -> int:
    """Lines of words that fill less than half the width come before the table."""
    for number, record in enumerate(records[:-1]):
        worded = not all(_NUMBER.fullmatch(field) for field in record.fields if field)
        sparse = worded and header is not False and record.filled <= used / 2 and record.filled < used - 1
        if not (sparse or (is_title(record, used) and (record.fields[0] or used > 2))):
            return number
    return len(records) - 1


def _label_column(name: str | None, header: list[str], where: str) -> int:
    if name is None:
        return 0
    if is_position(name) and 1 <= int(name) <= len(header):
        return int(name) - 1
    if (found := find_columns([name], header, where)) is None:
        raise missing_columns([name], header, where)
    return found[name]


def _describing_columns(rows: list[Record], used: int, label_at: int | None) -> list[int]:
    """Columns of text that come before any number, such as codes and units beside a name."""
    describing = []
    for at in range(used):
        if at != label_at:
            fields = pa.array([row.fields[at] for row in rows], pa.string())
            texts = fields.filter(pa.array(~blank_among(fields, np.ones(len(rows), bool)))).to_pylist()
            if 2 * len(texts) <= len(rows) or any(_NUMBER.fullmatch(text) for text in texts):
                break
            describing.append(at)
    return describing


@dataclass(frozen=True)
class _Converter:
    columns: list[str]
    names: pa.Array | None
    decimal: str | None

    def __call__(self, batch: Batch) -> Rows:
        height, width, dictionaries = batch.size, len(self.columns), {}
        if _LABELS in batch.columns:
            rows, labels, blank = encode(batch.columns[_LABELS])
            batch.reject(blank, _LABELS, "no row label")
            # A row whose cells are all blank keeps its label.
            rows = rows.copy()
            rows[batch.keep], labels = used_only(rows[batch.keep], labels)
            dictionaries[0] = to_dictionary(labels)
        else:
            # With no labels, a row of blank cells still has its number.
            rows = (batch.first_row + 1 + np.arange(height)).astype(np.int32)
        columns = np.arange(1, width + 1, dtype=np.int32)
        if self.names is not None:
            columns, labels, _ = encode(self.names)
            dictionaries[1] = to_dictionary(labels)

        # From here on the things counted are cells, in one column, so that all share one decimal mark.
        counted = batch.notes.rows + int(batch.keep.sum()) * (width - 1)
        cells = replace(
            batch,
            columns={_CELLS: pa.concat_arrays([batch.columns[name] for name in self.columns])},
            size=height * width,
            where=lambda cell: f"{batch.where(cell % height)}, field {self.columns[cell // height]}",
        )
        cells.keep, cells.notes.rows = np.tile(batch.keep, width), counted
        values, blank = cells.numbers(_CELLS, self.decimal)
        cells.skip(blank, BLANK_CELL)
        codes = [cells.kept(np.tile(rows, width)), cells.kept(np.repeat(columns, height))]
        return Rows(codes, dictionaries, cells.kept(values), {})
