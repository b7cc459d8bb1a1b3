"""Zarr arrays with a checksum per chunk.

Zarr reads a missing chunk as its fill value, so only a checksum kept elsewhere shows the loss.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xxhash

from tensormill.spec.errors import DamagedStoreError
from tensormill.store.location import Location

_CHUNK_ELEMENTS = 1 << 22
_CHUNK_LABELS = 1 << 17
_TEXT = "string"


class ArrayRecord(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    chunk_rows: int
    checksums: tuple[str, ...]


def checksum(array: np.ndarray) -> str:
    if array.dtype == object:
        texts = array.tolist()
        digest = xxhash.xxh3_64(np.fromiter(map(len, texts), "<u4", len(texts)).data)
        digest.update("".join(texts).encode())
        return digest.hexdigest()
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)


def _zarr_store(folder: Location, *, read_only: bool) -> Any:
    from zarr.storage import FsspecStore, LocalStore

    if folder.is_local:
        return LocalStore(folder.path, read_only=read_only)
    return FsspecStore.from_mapper(folder.fs.get_mapper(folder.path), read_only=read_only)


@dataclass(frozen=True)
class StoredArray:
    generation: Location
    path: str
    record: ArrayRecord

    @classmethod
    def write(cls, generation: Location, path: str, array: np.ndarray) -> "StoredArray":
        """Write a whole array: its one writer, and harmless to repeat. An object array holds text."""
        import zarr
        from zarr.codecs import BloscCodec, Crc32cCodec

        is_text = array.dtype == object
        row_size = max(1, int(np.prod(array.shape[1:])))
        rows = max(1, min(len(array), _CHUNK_LABELS if is_text else _CHUNK_ELEMENTS // row_size))
        target = zarr.create_array(
            _zarr_store(generation / path, read_only=False),
            shape=array.shape,
            dtype=str if is_text else array.dtype,
            chunks=(rows, *array.shape[1:]),
            # The CRC keeps damaged bytes away from the decompressor.
            compressors=[BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"), Crc32cCodec()],
            config={"write_empty_chunks": True},
            overwrite=True,
        )
        if array.size:
            target[...] = array
        checksums = tuple(checksum(array[first : first + rows]) for first in range(0, len(array), rows))
        return cls(
            generation,
            path,
            ArrayRecord(_TEXT if is_text else array.dtype.name, array.shape, rows, checksums),
        )

    def read(self, out: np.ndarray | None = None) -> np.ndarray:
        import zarr

        dtype, shape, rows, checksums = self.record
        part = self.generation / self.path / "zarr.json"
        try:
            source = zarr.open_array(_zarr_store(part.parent, read_only=True), mode="r", zarr_format=3)
            if source.shape != tuple(shape):
                raise ValueError(f"its shape is {source.shape}, not {tuple(shape)}")
            out = np.empty(shape, object if dtype == _TEXT else dtype) if out is None else out
            for number, expected in enumerate(checksums):
                part = self.generation / self.path / f"c/{number}{'/0' * (len(shape) - 1)}"
                chunk = slice(number * rows, (number + 1) * rows)
                out[chunk] = source[chunk]
                if checksum(out[chunk]) != expected:
                    raise ValueError("it is missing or altered")
        except (FileNotFoundError, ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
            if not self.generation.exists():
                raise DamagedStoreError(
                    f"{self.generation} was replaced or removed after it was opened"
                ) from None
            raise DamagedStoreError(f"damaged store: cannot read {part}: {error}") from None
        return out


def loaded(array: "np.ndarray | StoredArray") -> np.ndarray:
    return array.read() if isinstance(array, StoredArray) else array
