"""SciPy's sparse .npz files, streamed: `load_npz` would hold the whole matrix."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tokenize import TokenError

import numpy as np
import pyarrow as pa

from tensormill.ingest.assembly import scanning
from tensormill.ingest.formats.batches import Batch, numbered
from tensormill.ingest.formats.indexed import IndexedRows
from tensormill.ingest.io.files import opened, zip_member
from tensormill.spec.errors import InputError
from tensormill.store.location import Location


@contextmanager
def _archive(file: Location) -> Iterator[zipfile.ZipFile]:
    try:
        with opened(file) as stream, zipfile.ZipFile(stream) as archive:
            yield archive
    except InputError:
        raise
    except (KeyError, ValueError, TypeError, IndexError, SyntaxError, TokenError) as error:
        raise InputError(f"{file} is not a real matrix saved by scipy.sparse.save_npz: {error}") from None


def _whole(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with zip_member(archive, f"{name}.npy") as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def _slices(archive: zipfile.ZipFile, name: str, kinds: str, row: int | None = None) -> Iterator[np.ndarray]:
    """Yield a one-dimensional member, or one row of a two-dimensional one, a piece at a time."""
    with zip_member(archive, f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.kind not in kinds:
            raise ValueError(f"{name} is of type {dtype}")
        member.seek((row or 0) * shape[-1] * dtype.itemsize, 1)
        for first in range(0, shape[-1], scanning.PIECE_ROWS):
            count = min(scanning.PIECE_ROWS, shape[-1] - first)
            values = np.frombuffer(member.read(count * dtype.itemsize), dtype, count)
            yield values.astype(np.float64 if name == "data" else np.int64)


def open_npz(file: Location, has_gaps: bool) -> tuple[scanning.Source, tuple[int, int]]:
    with _archive(file) as archive:
        layout = _whole(archive, "format").astype(str).item()
        height, width = _whole(archive, "shape").astype(np.int64, casting="same_kind").tolist()
    if layout not in ("coo", "csr", "csc"):
        raise InputError(f"{file} is in the {layout} layout; save `matrix.tocsr()` instead")
    part = _NpzPart(file, layout, file.size)
    return scanning.Source(file, [part], IndexedRows([height, width], 0, has_gaps=has_gaps)), (height, width)


@dataclass(frozen=True)
class _NpzPart:
    file: Location
    layout: str
    size: int

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        above = 0
        with _archive(self.file) as archive:
            slices = zip(_slices(archive, "data", "biuf"), self._indices(archive), strict=True)
            for values, (rows, columns) in slices:
                if not len(rows) == len(columns) == len(values):
                    raise ValueError("its arrays differ in length")
                fields = {"1": pa.array(rows), "2": pa.array(columns), "3": pa.array(values)}
                yield Batch(fields, len(values), numbered(f"{self.file}, entry", above))
                above += len(values)

    def _indices(self, archive: zipfile.ZipFile) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if self.layout == "coo":
            has_coords = "coords.npy" in archive.namelist()
            names = [("coords", 0), ("coords", 1)] if has_coords else [("row", 0), ("col", 0)]
            yield from zip(*(_slices(archive, name, "iu", row) for name, row in names), strict=True)
            return
        starts, above = _whole(archive, "indptr"), 0
        if starts[0] or (starts[1:] < starts[:-1]).any():
            raise ValueError("its indptr is out of order")
        for minor in _slices(archive, "indices", "iu"):
            major = starts.searchsorted(np.arange(above, above + len(minor)), "right") - 1
            above += len(minor)
            yield (major, minor) if self.layout == "csr" else (minor, major)
        if above != starts[-1]:
            raise ValueError("its arrays differ in length")
