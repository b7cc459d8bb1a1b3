"""Zarr arrays with a checksum per chunk.

Zarr reads a missing chunk as its fill value, so only a checksum kept elsewhere shows the loss.
"""

import json
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import DTypeLike

from tensormill.spec.errors import DamagedStoreError, TensormillError
from tensormill.store.durability import sync
from tensormill.store.leases import LEASE, is_held_here
from tensormill.store.location import Location

METADATA = "zarr.json"
HELD_CHUNKS = 2
"""Factors and labels of more chunks than this are read from their store on use."""
_CHUNK_ELEMENTS = 1 << 22
_CHUNK_LABELS = 1 << 17
_TEXT = "string"
_DIMENSIONS = "dimension_names"
_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
_CRC_RESIDUE = 0x48674BC7
"""The CRC-32C of any bytes that end in their own."""


class ArrayRecord(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    chunk_rows: int
    checksums: tuple[str, ...]

    def chunk_key(self, number: int) -> str:
        return f"c/{number}{'/0' * (len(self.shape) - 1)}"

    @property
    def chunk_keys(self) -> list[str]:
        return [self.chunk_key(number) for number in range(len(self.checksums))]

    @property
    def metadata(self) -> dict[str, Any]:
        """The array's `zarr.json`. It follows from the record, so a store cannot choose the codecs we run."""
        is_text = self.dtype == _TEXT
        serializer = {"name": "bytes", "configuration": {"endian": "little"}}
        typesize = 1 if is_text else np.dtype(self.dtype).itemsize
        blosc = {"cname": "lz4", "clevel": 5, "shuffle": "shuffle", "blocksize": 0, "typesize": typesize}
        grid = {"chunk_shape": [self.chunk_rows, *self.shape[1:]]}
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": list(self.shape),
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": grid},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": "" if is_text else np.dtype(self.dtype).type(0).item(),
            "codecs": [
                {"name": "vlen-utf8", "configuration": {}} if is_text else serializer,
                {"name": "blosc", "configuration": blosc},
                {"name": "crc32c"},  # Keeps damaged bytes away from the decompressor.
            ],
            "attributes": {},
        }


def group_paths(array_paths: Iterable[str]) -> set[str]:
    return {str(parent) for path in array_paths for parent in PurePosixPath(path).parents[:-1]}


def checksum(array: np.ndarray) -> str:
    if array.dtype == object:
        texts = array.tolist()
        digest = xxhash.xxh3_64(np.fromiter(map(len, texts), "<u4", len(texts)).data)
        digest.update("".join(texts).encode())
        return digest.hexdigest()
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)


def _encoded(record: ArrayRecord, rows: range, chunk: np.ndarray) -> bytes:
    """Return the chunk as Zarr codes it, in memory, so that only `Location` ever touches the files."""
    import zarr
    from zarr.storage import MemoryStore, StorePath

    buffers: Any = {}
    metadata: Any = record.metadata
    target = zarr.AsyncArray(metadata, StorePath(MemoryStore(buffers)), {"write_empty_chunks": True})
    zarr.Array(target)[rows.start : rows.stop] = chunk
    return buffers[record.chunk_key(rows.start // record.chunk_rows)].to_bytes()


def _write(generation: Location, name: str, content: bytes) -> None:
    """Write a file, and sync it if another process will commit: that cannot reach this host's cache."""
    file = generation / name
    file.write(content)
    # Without a lease it is scratch.
    if file.is_local and not is_held_here(generation) and (generation / LEASE).is_file:
        sync([file.path])


def _decode(record: ArrayRecord, content: bytes, out: np.ndarray) -> None:
    """Fill `out` by Zarr's codecs. Its reader would copy a chunk twice, and serve all threads from one."""
    import google_crc32c
    from numcodecs import VLenUTF8, blosc

    if google_crc32c.value(content) != _CRC_RESIDUE:
        raise ValueError("it is altered")
    compressed = memoryview(content)[:-4]
    if record.dtype == _TEXT:
        out[:] = VLenUTF8().decode(blosc.decompress(compressed))[: len(out)]
    elif len(out) == record.chunk_rows:
        blosc.decompress(compressed, out)
    else:  # The last chunk is stored at full length.
        blosc.decompress(compressed, whole := np.empty((record.chunk_rows, *out.shape[1:]), out.dtype))
        out[:] = whole[: len(out)]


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
        cls, generation: Location, path: str, shape: tuple[int, ...], dtype: DTypeLike, chunk_rows: int = 0
    ) -> "StoredArray":
        """Make an array with no chunk. Give each to `write_chunk`, in any one task, then call `finished`."""
        is_text = np.dtype(dtype) == object
        most = _CHUNK_LABELS if is_text else _CHUNK_ELEMENTS // max(1, math.prod(shape[1:]))
        chunk_rows = max(1, min(shape[0], chunk_rows or most))
        record = ArrayRecord(_TEXT if is_text else np.dtype(dtype).name, shape, chunk_rows, ())
        _write(generation, f"{path}/{METADATA}", json.dumps(record.metadata).encode())
        return cls(generation, path, record)

    def write_chunk(self, rows: range, chunk: np.ndarray) -> str:
        """Write one of `chunk_ranges` and return its checksum. Repeating it is harmless."""
        if chunk.size:
            key = self.record.chunk_key(rows.start // self.record.chunk_rows)
            _write(self.generation, f"{self.path}/{key}", _encoded(self.record, rows, chunk))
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
    def write(cls, generation: Location, path: str, array: "AnyArray") -> "StoredArray":
        """Write a whole array, or copy a stored one a chunk at a time. An object array holds text."""
        new = cls.create(generation, path, array.shape, array.dtype)
        return new.finished(new.write_chunk(rows, take(array, rows)) for rows in new.chunk_ranges)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(object if self.record.dtype == _TEXT else self.record.dtype)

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
        folder, record = self.generation / self.path, self.record
        part = folder / METADATA
        try:
            ranges, keys = self.chunk_ranges, record.chunk_keys
            (metadata := {**json.loads(part.read())}).pop(_DIMENSIONS, None)
            if metadata != record.metadata or len(keys) != len(ranges):
                raise ValueError("it is altered")
            for number in range(len(ranges)) if numbers is None else numbers:
                part, rows = folder / keys[number], ranges[number]
                shape = (len(rows), *self.shape[1:])
                chunk = np.empty(shape, self.dtype) if out is None else out[rows.start : rows.stop]
                _decode(record, part.read(), chunk)
                if checksum(chunk) != record.checksums[number]:
                    raise ValueError("it is altered")
                yield rows, chunk
        except TensormillError:  # A refusal or an outage says nothing of the store.
            raise
        except (*_ABSENT, ValueError, TypeError, RuntimeError) as error:
            if not (self.generation / METADATA).exists():
                message = f"{self.generation} was replaced or removed after it was opened"
                raise DamagedStoreError(message) from None
            reason = "it is missing" if isinstance(error, OSError) else error
            raise DamagedStoreError(f"damaged store: cannot read {part}: {reason}") from None


AnyArray = np.ndarray | StoredArray


def loaded(array: AnyArray) -> np.ndarray:
    return array.read() if isinstance(array, StoredArray) else array


def loaded_if_small(array: AnyArray) -> AnyArray:
    """Load the array unless it is large, so that it stays valid if its store is replaced."""
    is_large = isinstance(array, StoredArray) and len(array.record.checksums) > HELD_CHUNKS
    return array if is_large else loaded(array)


def stored_in(generation: Location, path: str, array: AnyArray) -> StoredArray:
    """Return `array` itself if tasks have written it to this generation, and otherwise a copy at `path`."""
    if isinstance(array, StoredArray) and array.generation == generation:
        return array
    return StoredArray.write(generation, path, array)


def chunks_of(array: AnyArray) -> Iterator[tuple[range, np.ndarray]]:
    """Return an array in pieces of bounded size, or whole if it is in memory already."""
    return array.chunks() if isinstance(array, StoredArray) else iter([(range(len(array)), array)])


def take(array: AnyArray, rows: range | np.ndarray) -> np.ndarray:
    """Return the given rows, reading only the chunks that hold them."""
    if not isinstance(array, StoredArray):
        return array[rows.start : rows.stop] if isinstance(rows, range) else array[rows]
    wanted = np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows
    out, numbers = np.empty((len(wanted), *array.shape[1:]), array.dtype), wanted // array.record.chunk_rows
    for held, chunk in array.chunks(np.unique(numbers).tolist()):
        here = numbers == held.start // array.record.chunk_rows
        out[here] = chunk[wanted[here] - held.start]
    return out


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
