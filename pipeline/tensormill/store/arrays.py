"""Zarr arrays with a checksum per chunk.

Zarr reads a missing chunk as its fill value, so only a checksum kept elsewhere shows the loss.
"""

import json
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import xxhash
from numpy.typing import DTypeLike

from tensormill.spec.errors import DamagedStoreError, TensormillError
from tensormill.store.chunks import TEXT, ArrayRecord, decode, decode_pages, encoded, page_table
from tensormill.store.durability import sync
from tensormill.store.leases import LEASE, is_held_here
from tensormill.store.location import Location

METADATA = "zarr.json"
HELD_CHUNKS = 2
"""Factors and labels of more chunks than this are read from their store on use."""
_CHUNK_ELEMENTS = 1 << 22
_CHUNK_LABELS = 1 << 17
_PAGE_BYTES = 1 << 16
_PAGE_LABELS = 1 << 9
_LEAST_PAGES = 16
"""A shorter chunk is read whole in about the time that it takes to find a page."""
_DIMENSIONS = "dimension_names"
_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


def group_paths(array_paths: Iterable[str]) -> set[str]:
    return {str(parent) for path in array_paths for parent in PurePosixPath(path).parents[:-1]}


def checksum(array: np.ndarray) -> str:
    if array.dtype == object:
        texts = array.tolist()
        digest = xxhash.xxh3_64(np.fromiter(map(len, texts), "<u4", len(texts)).data)
        digest.update("".join(texts).encode())
        return digest.hexdigest()
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)


def _write(generation: Location, name: str, content: bytes) -> None:
    """Write a file, and sync it if another process will commit: that cannot reach this host's cache."""
    file = generation / name
    file.write(content)
    # Without a lease it is scratch.
    if file.is_local and not is_held_here(generation) and (generation / LEASE).is_file:
        sync([file.path])


@dataclass(frozen=True)
class StoredArray:
    generation: Location
    path: str
    record: ArrayRecord

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.record.shape)

    @property
    def chunk_ranges(self) -> list[range]:
        length, step = self.shape[0], self.record.chunk_rows
        return [range(first, min(first + step, length)) for first in range(0, length, step)]

    @classmethod
    def create(
        cls,
        generation: Location,
        path: str,
        shape: tuple[int, ...],
        dtype: DTypeLike,
        chunk_rows: int = 0,
        *,
        paged: bool = False,
    ) -> "StoredArray":
        """Make an array with no chunk. Give each to `write_chunk`, in any one task, then call `finished`.

        A few rows of a `paged` array can be read without their whole chunk. Every matrix is paged.
        """
        is_text, width = np.dtype(dtype) == object, max(1, math.prod(shape[1:]))
        most = _CHUNK_LABELS if is_text else _CHUNK_ELEMENTS // width
        chunk_rows = max(1, min(shape[0], chunk_rows or most))
        page_rows = _PAGE_LABELS if is_text else max(1, _PAGE_BYTES // (width * np.dtype(dtype).itemsize))
        if (paged or len(shape) == 2) and chunk_rows >= _LEAST_PAGES * page_rows:
            chunk_rows += -chunk_rows % page_rows
        else:
            page_rows = 0
        record = ArrayRecord(TEXT if is_text else np.dtype(dtype).name, shape, chunk_rows, (), page_rows)
        _write(generation, f"{path}/{METADATA}", json.dumps(record.metadata).encode())
        return cls(generation, path, record)

    def write_chunk(self, rows: range, chunk: np.ndarray) -> str:
        """Write one of `chunk_ranges` and return its checksum. Repeating it is harmless."""
        if chunk.size:
            key = self.record.chunk_key(rows.start // self.record.chunk_rows)
            _write(self.generation, f"{self.path}/{key}", encoded(self.record, chunk))
        return checksum(chunk)

    def finished(self, checksums: Iterable[str]) -> "StoredArray":
        return replace(self, record=self.record._replace(checksums=tuple(checksums)))

    def copy_to(self, generation: Location) -> "StoredArray":
        """Copy it to the same path in another generation, with the names of its axes."""
        copy = self.write(generation, self.path, self)
        if names := json.loads((self.generation / self.path / METADATA).read()).get(_DIMENSIONS):
            copy.name_dimensions(names)
        return copy

    def name_dimensions(self, names: Sequence[str]) -> None:
        """Name the axes for other readers, such as xarray. Nothing that is read here depends on them."""
        metadata = self.record.metadata | {_DIMENSIONS: list(names)}
        _write(self.generation, f"{self.path}/{METADATA}", json.dumps(metadata).encode())

    @classmethod
    def write(
        cls, generation: Location, path: str, array: "AnyArray", *, paged: bool = False
    ) -> "StoredArray":
        """Write a whole array, or copy a stored one a chunk at a time. An object array holds text."""
        paged |= isinstance(array, StoredArray) and array.record.page_rows > 0
        new = cls.create(generation, path, array.shape, array.dtype, paged=paged)
        if isinstance(array, StoredArray) and new.finished(array.record.checksums).record == array.record:
            return array._copied_into(new)
        return new.finished(new.write_chunk(rows, take(array, rows)) for rows in new.chunk_ranges)

    def _copied_into(self, new: "StoredArray") -> "StoredArray":
        """Verify each chunk and copy its file, which is far quicker than compressing it again."""
        self._check_metadata()
        for number, (key, rows) in enumerate(zip(self.record.chunk_keys, self.chunk_ranges, strict=True)):
            content = self._read_chunk(key, number, self._empty(len(rows)))
            _write(new.generation, f"{new.path}/{key}", content)
        return new.finished(self.record.checksums)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(object if self.record.dtype == TEXT else self.record.dtype)

    def read(self, out: np.ndarray | None = None) -> np.ndarray:
        out = np.empty(self.shape, self.dtype) if out is None else out
        deque(self.chunks(out=out), maxlen=0)
        return out

    def chunks(
        self, numbers: Iterable[int] | None = None, out: np.ndarray | None = None
    ) -> Iterator[tuple[range, np.ndarray]]:
        """Yield the rows and the verified contents of every chunk, or of those with the given numbers.

        They are views of `out`, if it is given: a contiguous array of this one's shape and type.
        """
        ranges, keys = self.chunk_ranges, self.record.chunk_keys
        self._check_metadata()
        for number in range(len(ranges)) if numbers is None else numbers:
            rows = ranges[number]
            chunk = self._empty(len(rows)) if out is None else out[rows.start : rows.stop]
            self._read_chunk(keys[number], number, chunk)
            yield rows, chunk

    def _check_metadata(self) -> None:
        with self._reading(METADATA) as file:
            (metadata := {**json.loads(file.read())}).pop(_DIMENSIONS, None)
            if metadata != self.record.metadata or len(self.record.chunk_keys) != len(self.chunk_ranges):
                raise ValueError("it is altered")

    def _read_chunk(self, key: str, number: int, out: np.ndarray) -> bytes:
        """Fill `out` with a verified chunk, and return the bytes of its file."""
        with self._reading(key) as file:
            decode(self.record, content := file.read(), out)
            if checksum(out) != self.record.checksums[number]:
                raise ValueError("it is altered")
        return content

    def parts_with(self, firsts: np.ndarray, ends: np.ndarray) -> Iterator[tuple[range, np.ndarray]]:
        """Yield, in order, the chunks or the runs of pages that have the rows of these ranges."""
        record = self.record
        step = record.page_rows or record.chunk_rows
        edges, is_filled = np.zeros(self.shape[0] // step + 2, np.int64), ends > firsts
        np.add.at(edges, firsts[is_filled] // step, 1)
        np.add.at(edges, (ends[is_filled] - 1) // step + 1, -1)
        numbers = np.flatnonzero(np.cumsum(edges))
        if not record.page_rows:
            yield from self.chunks(numbers.tolist())
            return
        shards, pages = np.divmod(numbers, record.chunk_rows // step)
        for shard, count in zip(*np.unique(shards, return_counts=True), strict=True):
            if count * step >= len(self.chunk_ranges[shard]):
                yield from self.chunks([int(shard)])
            else:
                yield from self._pages(int(shard), pages[shards == shard])

    def _pages(self, shard: int, pages: np.ndarray) -> Iterator[tuple[range, np.ndarray]]:
        """Yield these pages of a shard. Each has a CRC, but only a whole chunk has a checksum."""
        record = self.record
        with self._reading(record.chunk_key(shard)) as file:
            table = page_table(file.read(0, record.table_bytes))
            # A request to a server costs more than the pages between those that are wanted.
            gaps = np.flatnonzero(np.diff(pages) > (1 if file.is_local else _LEAST_PAGES))
            for run in np.split(pages, gaps + 1):
                first, end = int(run[0]), int(run[-1]) + 1
                start, stop = (shard * record.chunk_rows + page * record.page_rows for page in (first, end))
                values = self._empty(len(rows := range(start, min(stop, self.shape[0]))))
                spans = table[first:end].astype(np.int64)
                content = file.read(int(spans[0, 0]), int(spans[-1].sum()))
                decode_pages(record, content, spans - (spans[0, 0], 0), values)
                yield rows, values

    def _empty(self, rows: int) -> np.ndarray:
        return np.empty((rows, *self.shape[1:]), self.dtype)

    @contextmanager
    def _reading(self, name: str) -> Iterator[Location]:
        file = self.generation / f"{self.path}/{name}"
        try:
            yield file
        except TensormillError:  # A refusal or an outage says nothing of the store.
            raise
        except (*_ABSENT, ValueError, TypeError, RuntimeError) as error:
            if not (self.generation / METADATA).exists():
                message = f"{self.generation} was replaced or removed after it was opened"
                raise DamagedStoreError(message) from None
            reason = "it is missing" if isinstance(error, OSError) else error
            raise DamagedStoreError(f"damaged store: cannot read {file}: {reason}") from None


AnyArray = np.ndarray | StoredArray


def loaded(array: AnyArray) -> np.ndarray:
    return array.read() if isinstance(array, StoredArray) else array


def loaded_if_small(array: AnyArray) -> AnyArray:
    """Load the array unless it is large, so that it stays valid if its store is replaced."""
    is_large = isinstance(array, StoredArray) and len(array.record.checksums) > HELD_CHUNKS
    return array if is_large else loaded(array)


def stored_in(generation: Location, path: str, array: AnyArray, *, paged: bool = False) -> StoredArray:
    """Return `array` itself if tasks have written it to this generation, and otherwise a copy at `path`."""
    if isinstance(array, StoredArray) and array.generation == generation:
        return array
    return StoredArray.write(generation, path, array, paged=paged)


def chunks_of(array: AnyArray) -> Iterator[tuple[range, np.ndarray]]:
    """Return an array in pieces of bounded size, or whole if it is in memory already."""
    return array.chunks() if isinstance(array, StoredArray) else iter([(range(len(array)), array)])


def take(array: AnyArray, rows: range | np.ndarray) -> np.ndarray:
    """Return the given rows, reading only the chunks or the pages that hold them."""
    if not isinstance(array, StoredArray):
        return array[rows.start : rows.stop] if isinstance(rows, range) else array[rows]
    if isinstance(rows, range):
        return take_ranges(array, np.array([rows.start]), np.array([rows.stop]))[0]
    order = np.argsort(rows, kind="stable")
    ascending, out = rows[order].astype(np.int64), np.empty((len(rows), *array.shape[1:]), array.dtype)
    for held, values in array.parts_with(ascending, ascending + 1):
        here = slice(*ascending.searchsorted([held.start, held.stop]))
        out[order[here]] = values[ascending[here] - held.start]
    return out


def take_ranges(array: AnyArray, firsts: np.ndarray, ends: np.ndarray) -> list[np.ndarray]:
    """Return `array[first:end]` for each range, reading no chunk or page twice."""
    spans = list(zip(firsts.tolist(), ends.tolist(), strict=True))
    if not isinstance(array, StoredArray):
        return [array[first:end] for first, end in spans]
    taken = [np.empty((max(0, end - first), *array.shape[1:]), array.dtype) for first, end in spans]
    for held, values in array.parts_with(firsts, ends):
        for at in np.flatnonzero((firsts < held.stop) & (ends > held.start)).tolist():
            first, end = spans[at]
            start, stop = max(first, held.start), min(end, held.stop)
            taken[at][start - first : stop - first] = values[start - held.start : stop - held.start]
    return taken


@dataclass(frozen=True, eq=False)
class RowSelection:
    """Rows of a matrix, in any order, that are read only by the task that needs them. Row -1 is zeros."""

    source: AnyArray
    rows: range | np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.rows), *self.source.shape[1:])

    def __getitem__(self, part: slice) -> "RowSelection | np.ndarray":
        selection = RowSelection(self.source, self.rows[part])
        return selection if isinstance(self.source, StoredArray) else np.asarray(selection)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if isinstance(self.rows, range):
            return take(self.source, self.rows)
        taken = take(self.source, self.rows.clip(0))
        taken[self.rows < 0] = 0
        return taken
