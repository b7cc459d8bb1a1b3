"""Zarr arrays with a checksum per chunk.

Zarr reads a missing chunk as its fill value, so only a checksum kept elsewhere shows the loss.
"""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import xxhash

from tensormill.spec.errors import DamagedStoreError
from tensormill.store.location import Location

METADATA = "zarr.json"
_CHUNK_ELEMENTS = 1 << 22
_CHUNK_LABELS = 1 << 17
_TEXT = "string"


class ArrayRecord(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    chunk_rows: int
    checksums: tuple[str, ...]

    @property
    def chunk_keys(self) -> list[str]:
        return [f"c/{number}{'/0' * (len(self.shape) - 1)}" for number in range(len(self.checksums))]

    @property
    def metadata(self) -> dict[str, Any]:
        """The array's `zarr.json`. It follows from the record, so a store cannot choose the codecs we run."""
        is_text = self.dtype == _TEXT
        serializer = {"name": "bytes", "configuration": {"endian": "little"}}
        blosc = {"cname": "lz4", "clevel": 5, "shuffle": "shuffle", "blocksize": 0}
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": list(self.shape),
            "data_type": self.dtype,
            "chunk_grid": {
                "name": "regular",
                "configuration": {"chunk_shape": [self.chunk_rows, *self.shape[1:]]},
            },
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": "" if is_text else np.dtype(self.dtype).type(0).item(),
            "codecs": [
                {"name": "vlen-utf8", "configuration": {}} if is_text else serializer,
                {
                    "name": "blosc",
                    "configuration": blosc | {"typesize": 1 if is_text else np.dtype(self.dtype).itemsize},
                },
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


def _zarr_array(folder: Location, record: ArrayRecord, *, read_only: bool) -> Any:
    import zarr
    from zarr.storage import FsspecStore, LocalStore, StorePath

    store = (
        LocalStore(folder.path, read_only=read_only)
        if folder.is_local
        else FsspecStore.from_mapper(folder.fs.get_mapper(folder.path), read_only=read_only)
    )
    metadata: Any = record.metadata
    return zarr.Array(zarr.AsyncArray(metadata, StorePath(store), {"write_empty_chunks": True}))


@dataclass(frozen=True)
class StoredArray:
    generation: Location
    path: str
    record: ArrayRecord

    @classmethod
    def write(cls, generation: Location, path: str, array: np.ndarray) -> "StoredArray":
        """Write a whole array: its one writer, and harmless to repeat. An object array holds text."""
        is_text = array.dtype == object
        row_size = max(1, math.prod(array.shape[1:]))
        rows = max(1, min(len(array), _CHUNK_LABELS if is_text else _CHUNK_ELEMENTS // row_size))
        checksums = tuple(checksum(array[first : first + rows]) for first in range(0, len(array), rows))
        record = ArrayRecord(_TEXT if is_text else array.dtype.name, array.shape, rows, checksums)
        (generation / path / METADATA).write(json.dumps(record.metadata).encode())
        if array.size:
            _zarr_array(generation / path, record, read_only=False)[...] = array
        return cls(generation, path, record)

    def read(self, out: np.ndarray | None = None) -> np.ndarray:
        dtype, shape, rows, checksums = self.record
        folder = self.generation / self.path
        part = folder / METADATA
        try:
            if json.loads(part.read()) != self.record.metadata or len(checksums) != -(-shape[0] // rows):
                raise ValueError("it is altered")
            source = _zarr_array(folder, self.record, read_only=True)
            out = np.empty(shape, object if dtype == _TEXT else dtype) if out is None else out
            for number, (key, expected) in enumerate(zip(self.record.chunk_keys, checksums, strict=True)):
                part, chunk = folder / key, slice(number * rows, (number + 1) * rows)
                out[chunk] = source[chunk]
                if not part.exists():
                    raise FileNotFoundError
                if checksum(out[chunk]) != expected:
                    raise ValueError("it is altered")
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, TypeError) as error:
            if not (self.generation / METADATA).exists():
                raise DamagedStoreError(
                    f"{self.generation} was replaced or removed after it was opened"
                ) from None
            reason = "it is missing" if isinstance(error, OSError) else error
            raise DamagedStoreError(f"damaged store: cannot read {part}: {reason}") from None
        return out


def loaded(array: "np.ndarray | StoredArray") -> np.ndarray:
    return array.read() if isinstance(array, StoredArray) else array
