"""Matrix Market files, read in ranges like any delimited text."""

import re
from dataclasses import dataclass

import numpy as np

from tensormill.ingest.assembly.scanning import Source
from tensormill.ingest.formats.batches import Batch, InOrder
from tensormill.ingest.formats.delimited import delimited_parts
from tensormill.ingest.formats.dialects import SPACES, Dialect
from tensormill.ingest.formats.indexed import BAD_CELL, BLANK_CELL, IndexedRows
from tensormill.ingest.io.text_files import TextFile
from tensormill.spec.errors import InputError
from tensormill.store.location import Location
from tensormill.store.sources import Rows

_BANNER = re.compile(
    rb"\s*%%matrixmarket\s+matrix\s+(coordinate|array)\s+(real|double|(?:unsigned-)?integer|pattern)\s+"
    rb"(general|symmetric|skew-symmetric|hermitian)\s*",
    re.IGNORECASE,
)
_MIRROR = {b"general": 0, b"symmetric": 1, b"hermitian": 1, b"skew-symmetric": -1}
_HEADER_LINES = 100_000


def is_matrix_market(text: TextFile) -> bool:
    return b"".join(text.head(1)).lstrip().lower().startswith(b"%%matrixmarket")


def open_matrix_market(
    file: Location, text: TextFile, decimal: str | None, has_gaps: bool
) -> tuple[Source, tuple[int, int], int]:
    lines = text.head(_HEADER_LINES)
    if not (banner := _BANNER.fullmatch(lines[0].lower())):
        raise InputError(f"{file}, line 1: only real, integer and pattern matrices can be read")
    is_dense, mirror = banner[1] == b"array", _MIRROR[banner[3]]
    at = next((at for at, line in enumerate(lines) if line.strip() and not line.lstrip().startswith(b"%")), 0)
    sizes = [int(size) if size.isdigit() and len(size) < 19 else -1 for size in lines[at].split()]
    is_size = len(sizes) == (2 if is_dense else 3) and min(sizes[:2]) >= 1 and sizes[-1] >= 0
    if not is_size or (mirror and sizes[0] != sizes[1]):
        raise InputError(f"{file}, line {at + 1}: expected the size of the matrix")
    height, width = sizes[:2]
    fields = 1 if is_dense else 2 if banner[2] == b"pattern" else 3
    start = text.start + sum(map(len, lines[: at + 1]))
    columns = {str(at + 1): at for at in range(fields)}
    parts = delimited_parts(text, Dialect(SPACES, fields, start, columns, is_positional=is_dense))
    convert = _Converter(height, width, is_dense, mirror, decimal, has_gaps)
    if not is_dense:
        return Source(file, parts, convert), (height, width), sizes[2]
    promised = height * (height + mirror) // 2 if mirror else height * width
    if promised > text.size:
        raise InputError(f"{file} says that it has {promised:,} entries, but is too short for that")
    return Source(file, [InOrder(parts)], convert), (height, width), promised


@dataclass(frozen=True)
class _Converter:
    height: int
    width: int
    is_dense: bool
    mirror: int
    """What the entry across the diagonal is multiplied by; 0 if the file gives both."""
    decimal: str | None
    has_gaps: bool

    def __call__(self, batch: Batch) -> Rows:
        sparse = IndexedRows([self.height, self.width], 1, self.decimal, self.has_gaps)
        given = self._dense(batch) if self.is_dense else sparse(batch)
        if not self.mirror:
            return given
        (rows, columns), values = given.codes, given.values
        assert values is not None
        # A file that listed both triangles would otherwise come out doubled.
        below, misplaced = rows > columns, np.zeros(batch.size, bool)
        listed = below | ((rows == columns) & ((self.mirror > 0) | (values == 0)))
        misplaced[batch.keep] = ~listed
        hint = "if both triangles are listed, declare the matrix general; if only the upper, transpose it"
        batch.reject(misplaced, "1", "entry is not in the lower triangle", hint)
        batch.notes.mirrored = int(below.sum())
        batch.notes.rows += batch.notes.mirrored
        codes = [np.append(rows[listed], columns[below]), np.append(columns[listed], rows[below])]
        return Rows(codes, {}, np.append(values[listed], self.mirror * values[below]), {})

    def _dense(self, batch: Batch) -> Rows:
        """Place values that come column by column; if symmetric, only those on or below the diagonal."""
        tops = np.arange(self.width) + (self.mirror < 0) if self.mirror else np.zeros(self.width, int)
        ends = np.cumsum(self.height - tops)
        values, blank = batch.numbers("1", self.decimal, BAD_CELL)
        batch.skip(blank, BLANK_CELL)
        positions = batch.first_row + np.arange(batch.size)
        batch.reject(positions >= ends[-1], "1", "more entries than the size allows")
        columns = ends.searchsorted(batch.kept(positions), "right")
        rows = self.height - (ends[columns] - batch.kept(positions))
        return Rows([(rows + 1).astype(np.int32), (columns + 1).astype(np.int32)], {}, batch.kept(values), {})
