"""A matrix as a spreadsheet holds it: labels along the top and the side, and a value in each cell."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.assembly.labels import cleaned, encode
from tensormill.ingest.assembly.scanning import RawMode, Source
from tensormill.ingest.assembly.stored_labels import labels_of
from tensormill.ingest.errors import without_hints
from tensormill.ingest.formats.batches import Batch, InOrder, Part, all_batches
from tensormill.ingest.formats.column_names import fold_name
from tensormill.ingest.formats.delimited import delimited_parts
from tensormill.ingest.formats.detection import table_text
from tensormill.ingest.formats.dialects import Sample, by_header
from tensormill.ingest.formats.indexed import BAD_CELL, BLANK_CELL
from tensormill.ingest.formats.wide_layout import (
    TOTAL,
    TOTAL_HINT,
    Layout,
    find_layout,
    frame_layout,
    is_numeric,
)
from tensormill.ingest.io.files import rereadable
from tensormill.ingest.io.text_files import TextFile
from tensormill.recipes.columns import (
    from_dictionary,
    from_numpy,
    from_strings,
    is_text,
    joined,
    matches,
    positions_in,
    to_dictionary,
    to_numpy,
)
from tensormill.spec.errors import InputError
from tensormill.spec.options.ingest import MatrixOptions
from tensormill.store.input_files import FrameFile, find_files
from tensormill.store.location import Location
from tensormill.store.sources import Piece, Rows

_CELLS = "values"


def open_wide_table(
    file: Location, text: TextFile, options: MatrixOptions, spare: Location
) -> tuple[Source, list[RawMode]]:
    if (sample := Sample(text, options.separator, options.quotes)).is_empty:
        raise InputError(f"no entries: {file} is empty")
    layout = find_layout(sample, options)
    remarks = layout.dialect.remarks(file)

    def parts_of(columns: dict[str, int]) -> list[Part]:
        return delimited_parts(text, replace(layout.dialect, columns=columns))

    return _opened(file, layout._replace(remarks=remarks + layout.remarks), parts_of, options, spare)


def open_wide_frame(
    file: FrameFile, options: MatrixOptions, spare: Location, executor: Executor
) -> tuple[Source, list[RawMode]]:
    from tensormill.ingest.formats.frames import Frame, Reading
    from tensormill.ingest.formats.pandas_columns import index_labels, with_times_as_text

    frame = Frame(native := file.given.native)
    if frame.levels and not frame.is_dask:
        if frame.columns[-1:] == ["All"] == index_labels(native.index[-1:]) and options.totals != "keep":
            if options.totals is None:
                raise InputError(
                    f"{frame.name}: the last row and column, All, look like margins; {TOTAL_HINT}"
                )
            native = native.iloc[:-1, :-1]
        frame = Frame(native.set_axis(with_times_as_text(native.index)))
    everything = {str(at + 1): at for at in range(len(frame.header()))}
    head, levels = frame.head(Reading(everything, nested=everything)), frame.levels
    # An index that only counts the rows yields to a column of labels. Dask's restarts in each partition.
    counts_rows = levels == [""] and pa.types.is_integer(head.schema.types[-1])
    if counts_rows and (frame.is_dask or not is_numeric(head.schema.types[0])):
        levels = []
    layout = frame_layout(frame.columns, levels, head, options, frame.name)

    def parts_of(columns: dict[str, int]) -> list[Part]:
        return list(frame.parts(Reading(columns, cells_per_row=len(columns)), executor, spare / "frame"))

    return _opened(file, layout, parts_of, options, spare)


def _opened(
    file: Location,
    layout: Layout,
    parts_of: Callable[[dict[str, int]], list[Part]],
    options: MatrixOptions,
    spare: Location,
) -> tuple[Source, list[RawMode]]:
    row_filter = _RowFilter(layout, options, spare) if options.metadata else None
    key = {row_filter.column: int(row_filter.column) - 1} if row_filter else {}
    parts = parts_of(layout.dialect.columns | key)
    names = None if layout.names is None else cleaned(from_strings(layout.names))
    convert = _Converter(layout, names, row_filter, options)
    modes = [
        RawMode("", "listed" if layout.labels else "index"),
        RawMode("", "index", length=len(layout.cells)) if names is None else RawMode("", "listed"),
    ]
    return Source(file, parts if layout.labels else [InOrder(parts)], convert, layout.remarks), modes


def _metadata(
    file: Location, required: str, encoding: str, spare: Location
) -> tuple[list[str], int, Callable[[dict[str, int]], Sequence[Part]]]:
    """Return the table's header, the position of its `required` column, and what reads some columns."""
    if isinstance(file, FrameFile):
        from tensormill.ingest.formats.frames import Frame, Reading

        frame = Frame(file.given.native, "metadata")
        if any(frame.levels):
            frame = Frame(file.given.native.reset_index(), "metadata")
        return frame.header(), frame.places([required])[required], lambda places: frame.parts(Reading(places))
    text = table_text(rereadable(file, spare / "pipe"), encoding, spare / "text")
    if (sample := Sample(text)).is_empty:
        raise InputError(f"{text.name} is empty")
    dialect = by_header(sample, [required])
    return (
        dialect.header or [],
        dialect.columns[required],
        lambda places: delimited_parts(text, replace(dialect, columns=places)),
    )


class _RowFilter:
    """A second table that describes a wide table's rows, and so says which of them to read.

    Its `column` is the wide table's column to match, by its position from 1.
    """

    @without_hints()
    def __init__(self, layout: Layout, options: MatrixOptions, spare: Location) -> None:
        """Read it. Rows match by the first column that both tables name, or else label and first column."""
        assert options.metadata
        assert options.require
        if len(files := find_files([options.metadata])) != 1:
            raise InputError(f"metadata is read from one file, not {len(files)}")
        known, required, parts_of = _metadata(files[0], options.require, options.encoding, spare)
        header = [fold_name(name) for name in layout.dialect.header or ()]
        names = enumerate(map(fold_name, known))
        shared = [(at, str(header.index(name) + 1)) for at, name in names if name and name in header]
        key, column = shared[0] if shared else (0, next(iter(layout.labels), None))
        if column is None:
            raise InputError(f"the table has neither row labels nor a column of {files[0]} to be matched by")
        described, kept = [], []
        for batch in all_batches(parts_of({"key": key, "required": required})):
            described += (keys := cleaned(batch.columns["key"]).filter(batch.keep).to_pylist())
            values = cleaned(batch.columns["required"]).filter(batch.keep).to_pylist()
            # Only an empty cell is missing, since NA may be a region's code.
            kept += [name for name, value in zip(keys, values, strict=True) if value]
        self.described, self.kept = from_strings(described), from_strings(kept)
        self.required, self.column = options.require, column

    def apply(self, batch: Batch) -> None:
        codes, keys, _ = encode(batch.columns[self.column])
        batch.skip((positions_in(keys, self.described) < 0)[codes], "row is not in the metadata")
        batch.skip((positions_in(keys, self.kept) < 0)[codes], f"row has no {self.required} in the metadata")


@dataclass(frozen=True)
class _Converter:
    layout: Layout
    names: pa.Array | None
    row_filter: _RowFilter | None
    options: MatrixOptions

    def __call__(self, batch: Batch) -> Rows:
        height, width, dictionaries = batch.size, len(self.layout.cells), {}
        if self.row_filter:
            self.row_filter.apply(batch)
        for name in self.layout.margin:
            filled = matches(batch.columns[name], r"\S")
            batch.reject(filled, name, "a value beyond the last column", "name its column in a header")
        if self.layout.labels:
            # Each row has an entry, even if its cells are all blank or its label is another's.
            dictionaries[0] = to_dictionary(self._row_labels(batch))
            rows = np.cumsum(batch.keep, dtype=np.int32) - 1
        else:
            # With no labels, a row of blank cells still has its number.
            rows = (batch.first_row + 1 + np.arange(height)).astype(np.int32)
            batch.notes.height = int(batch.kept(rows).max(initial=0))
        columns = np.arange(1, width + 1, dtype=np.int32)
        if self.names is not None:
            columns, dictionaries[1] = columns - 1, to_dictionary(self.names)

        # From here on the things counted are cells, in one column, so that all share one decimal mark.
        counted = batch.notes.rows + int(batch.keep.sum()) * (width - 1)
        by_column = [joined(batch.columns[name]) for name in self.layout.cells]
        if len({column.type for column in by_column}) > 1:  # As in a frame.
            kind = pa.large_string() if any(map(is_text, by_column)) else pa.float64()
            by_column = [column.cast(kind, safe=False) for column in by_column]
        cells = replace(
            batch,
            columns={_CELLS: pa.concat_arrays(by_column)},
            size=height * width,
            names_columns=False,
            where=lambda cell: f"{batch.where(cell % height)}, field {self.layout.cells[cell // height]}",
        )
        cells.keep, cells.notes.rows = np.tile(batch.keep, width), counted
        values, blank = cells.numbers(_CELLS, self.options.decimal, BAD_CELL)
        cells.skip(blank, BLANK_CELL)
        codes = [cells.kept(np.tile(rows, width)), cells.kept(np.repeat(columns, height))]
        return Rows(codes, dictionaries, cells.kept(values), {})

    def _row_labels(self, batch: Batch) -> pa.Array:
        """Return the labels of the rows that are kept."""
        parts = [cleaned(batch.columns[column]) for column in self.layout.labels]
        batch.reject(to_numpy(pc.binary_length(parts[0])) == 0, self.layout.labels[0], "no row label")
        for column, part in zip(self.layout.labels, parts, strict=True):
            if self.options.totals == "drop":
                batch.skip(matches(part, TOTAL), "total row")
            elif self.options.totals is None:
                batch.reject(matches(part, TOTAL), column, "total row", TOTAL_HINT)
        labels = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*parts, from_strings([" "])[0]))
        return labels.take(from_numpy(np.flatnonzero(batch.keep)))


def refuse_repeated_rows(source: Source, pieces: list[Piece]) -> None:
    """Stop at two rows with one label, which would be summed. Only then is the file read again."""
    labels = pa.chunked_array([labels_of(piece, 0) for piece in pieces])
    counts = pc.value_counts(labels)
    if not len(repeated := np.flatnonzero(to_numpy(counts.field("counts")) > 1)):
        return
    label, convert = counts.field("values")[int(repeated[0])], source.convert
    assert isinstance(convert, _Converter)
    first, second = itertools.islice(_places(source, label), 2)
    layout = convert.layout
    columns = sorted({*layout.labels, *(layout.words or layout.cells[:1])}, key=int)
    raise InputError(
        f"{second}: {label.as_py()!r} also labels{first.rpartition(',')[2]}; rename one or, if other columns "
        f"tell the two apart, join them to the label, as in --label-column {','.join(columns)}"
    )


def _places(source: Source, label: pa.Scalar) -> Iterator[str]:
    """Yield the file and line of each row with that label."""
    for batch in all_batches(source.parts, lenient=True):
        batch.lenient = True
        if batch.size:
            labels = from_dictionary(source.convert(batch).dictionaries[0])
            yield from map(batch.where, np.flatnonzero(batch.keep)[to_numpy(pc.equal(labels, label))])
