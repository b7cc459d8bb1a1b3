"""What a manifest records of an array, and the bytes of its chunks, as Zarr 3 lays them out.

The codecs are called directly: Zarr's own pipeline would copy a chunk twice, and serve all threads from one.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

TEXT = "string"
_CRC_RESIDUE = 0x48674BC7
"""The CRC-32C of any bytes that end in their own."""
_CRC_BYTES = 4
_BYTES = {"name": "bytes", "configuration": {"endian": "little"}}
_LEVEL = 5


class ArrayRecord(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    chunk_rows: int
    checksums: tuple[str, ...]
    page_rows: int = 0
    """If it is not 0, each chunk is a Zarr shard, whose pages of this many rows can be read alone."""

    @property
    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "page_rows" or value}

    def chunk_key(self, number: int) -> str:
        return f"c/{number}{'/0' * (len(self.shape) - 1)}"

    @property
    def chunk_keys(self) -> list[str]:
        return [self.chunk_key(number) for number in range(len(self.checksums))]

    @property
    def table_bytes(self) -> int:
        """The size of the table at the start of a shard, which has each page's offset and length."""
        return 16 * (self.chunk_rows // self.page_rows) + _CRC_BYTES

    @property
    def metadata(self) -> dict[str, Any]:
        """The array's `zarr.json`. It follows from the record, so a store cannot choose the codecs we run."""
        is_text = self.dtype == TEXT
        typesize = 1 if is_text else np.dtype(self.dtype).itemsize
        blosc = {"cname": "lz4", "clevel": _LEVEL, "shuffle": "shuffle", "blocksize": 0, "typesize": typesize}
        codecs = [
            {"name": "vlen-utf8", "configuration": {}} if is_text else _BYTES,
            {"name": "blosc", "configuration": blosc},
            {"name": "crc32c"},  # Keeps damaged bytes away from the decompressor.
        ]
        if self.page_rows:
            pages = {"chunk_shape": [self.page_rows, *self.shape[1:]], "codecs": codecs}
            table = {"index_codecs": [_BYTES, {"name": "crc32c"}], "index_location": "start"}
            codecs = [{"name": "sharding_indexed", "configuration": pages | table}]
        grid = {"chunk_shape": [self.chunk_rows, *self.shape[1:]]}
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": list(self.shape),
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": grid},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": "" if is_text else np.dtype(self.dtype).type(0).item(),
            "codecs": codecs,
            "attributes": {},
        }


def encoded(record: ArrayRecord, chunk: np.ndarray) -> bytes:
    """Return the content of a chunk's file."""
    if not record.page_rows:
        return _compressed(record, chunk, record.chunk_rows)
    pages = [_compressed(record, page, record.page_rows) for page in _pages_of(chunk, record.page_rows)]
    sizes = np.array(list(map(len, pages)))
    table = np.full((record.chunk_rows // record.page_rows, 2), np.iinfo(np.uint64).max, "<u8")
    table[: len(pages)] = np.column_stack([record.table_bytes + np.cumsum(sizes) - sizes, sizes])
    return b"".join([_with_crc(table.tobytes()), *pages])


def decode(record: ArrayRecord, content: bytes, out: np.ndarray) -> None:
    """Fill `out` with the rows of a chunk's file."""
    if record.page_rows:
        decode_pages(record, content, page_table(content[: record.table_bytes]), out)
    else:
        _decompress(record, content, record.chunk_rows, out)


def page_table(content: bytes) -> np.ndarray:
    """Return pages x (offset, length), from the first `table_bytes` of a shard."""
    return np.frombuffer(_checked(content), "<u8").reshape(-1, 2)


def decode_pages(record: ArrayRecord, content: bytes, table: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the pages that the `table` finds in `content`."""
    for (offset, size), page in zip(table.tolist(), _pages_of(out, record.page_rows), strict=False):
        _decompress(record, content[offset : offset + size], record.page_rows, page)


def _pages_of(chunk: np.ndarray, page_rows: int) -> Iterator[np.ndarray]:
    return (chunk[first : first + page_rows] for first in range(0, len(chunk), page_rows))


def _compressed(record: ArrayRecord, values: np.ndarray, rows: int) -> bytes:
    from numcodecs import VLenUTF8, blosc

    is_text = record.dtype == TEXT
    values = np.ascontiguousarray(values, object if is_text else record.dtype)
    if len(values) < rows:  # Zarr stores the last one at full length.
        filling = np.full((rows - len(values), *values.shape[1:]), "" if is_text else 0, values.dtype)
        values = np.concatenate([values, filling])
    blosc.use_threads = False  # As Zarr sets it. Threads would put the blocks in any order.
    plain = VLenUTF8().encode(values) if is_text else values
    return _with_crc(blosc.compress(plain, b"lz4", _LEVEL, blosc.SHUFFLE))


def _decompress(record: ArrayRecord, content: bytes, rows: int, out: np.ndarray) -> None:
    from numcodecs import VLenUTF8, blosc

    compressed = _checked(content)
    if record.dtype == TEXT:
        out[:] = VLenUTF8().decode(blosc.decompress(compressed))[: len(out)]
    elif len(out) == rows:
        blosc.decompress(compressed, out)
    else:
        blosc.decompress(compressed, whole := np.empty((rows, *out.shape[1:]), out.dtype))
        out[:] = whole[: len(out)]


def _with_crc(content: bytes) -> bytes:
    import google_crc32c

    return content + google_crc32c.value(content).to_bytes(_CRC_BYTES, "little")


def _checked(content: bytes) -> memoryview:
    import google_crc32c

    if google_crc32c.value(content) != _CRC_RESIDUE:
        raise ValueError("it is altered")
    return memoryview(content)[:-_CRC_BYTES]
