"""A second table that describes a wide table's rows, and so says which of them to read."""

from dataclasses import dataclass, replace

import pyarrow as pa

from tensormill.ingest.assembly.labels import cleaned, encode
from tensormill.ingest.errors import without_hints
from tensormill.ingest.formats.batches import Batch, all_batches
from tensormill.ingest.formats.column_names import fold_name
from tensormill.ingest.formats.delimited import delimited_parts
from tensormill.ingest.formats.detection import table_text
from tensormill.ingest.formats.dialects import Sample, by_header
from tensormill.ingest.formats.wide_layout import Layout
from tensormill.ingest.io.copies import rereadable
from tensormill.recipes.columns import from_strings, positions_in
from tensormill.spec.errors import InputError
from tensormill.spec.options.ingest import MatrixOptions
from tensormill.store.input_files import find_files
from tensormill.store.location import Location


@dataclass(frozen=True)
class RowFilter:
    column: str
    """The wide table's column to match, by its position from 1."""
    described: pa.Array
    kept: pa.Array
    required: str

    @classmethod
    @without_hints()
    def read(cls, layout: Layout, options: MatrixOptions, spare: Location) -> "RowFilter":
        """Read it. Rows match by the first column that both tables name, or else label and first column."""
        assert options.metadata
        assert options.require
        if len(files := find_files([options.metadata])) != 1:
            raise InputError(f"metadata is read from one file, not {len(files)}")
        text = table_text(rereadable(files[0], spare / "pipe"), options.encoding, spare / "text")
        if (sample := Sample(text)).is_empty:
            raise InputError(f"{text.name} is empty")
        dialect = by_header(sample, [options.require])
        header = [fold_name(name) for name in layout.dialect.header or ()]
        names = enumerate(map(fold_name, dialect.header or ()))
        shared = [(at, str(header.index(name) + 1)) for at, name in names if name and name in header]
        key, column = shared[0] if shared else (0, next(iter(layout.labels), None))
        if column is None:
            raise InputError(f"the table has neither row labels nor a column of {text.name} to be matched by")
        dialect = replace(dialect, columns={"key": key, "required": dialect.columns[options.require]})
        described, kept = [], []
        for batch in all_batches(delimited_parts(text, dialect)):
            described += (keys := cleaned(batch.columns["key"]).filter(batch.keep).to_pylist())
            values = batch.columns["required"].filter(batch.keep).to_pylist()
            # Only an empty cell is missing, since NA may be a region's code.
            kept += [name for name, value in zip(keys, values, strict=True) if value and value.strip()]
        return cls(column, from_strings(described), from_strings(kept), options.require)

    def apply(self, batch: Batch) -> None:
        codes, keys, _ = encode(batch.columns[self.column])
        batch.skip((positions_in(keys, self.described) < 0)[codes], "row is not in the metadata")
        batch.skip((positions_in(keys, self.kept) < 0)[codes], f"row has no {self.required} in the metadata")
