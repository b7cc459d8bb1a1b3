"""The record of a finished task: its result, and the files that it wrote.

A record is a checksum, a line of JSON and the bytes of arrays. It can name only the types that its reader
expects, and only files within the draft, so reading one runs no code and reaches nothing else.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np
import xxhash

from tensormill.store.arrays import METADATA, StoredArray
from tensormill.store.chunks import ArrayRecord
from tensormill.store.files import digest
from tensormill.store.location import Location

_WITHIN = re.compile(r"[\w-]+(/[\w-]+)*(/zarr\.json)?")
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, list, set)}


@dataclass(frozen=True)
class CheckedFile:
    """A scratch file, with the `digest` of its bytes."""

    place: Location
    checksum: str


class UnrecordableError(TypeError):
    """The result holds something, such as a function, that a record cannot."""


class Recorded(NamedTuple):
    result: Any
    outputs: list[StoredArray | CheckedFile]

    def is_intact(self) -> bool:
        """Return whether the outputs are as they were written. Reading a damaged array raises an error."""
        return all(
            all(output.chunks())
            if isinstance(output, StoredArray)
            else digest(output.place) == output.checksum
            for output in self.outputs
        )


def encode(result: Any, draft: Location, types: Sequence[type]) -> bytes:
    """Return the record of a result that is made of plain values, arrays and the given `types`."""
    arrays: list[np.ndarray] = []
    files: list[str] = []

    def within(place: Location) -> str:
        return place.path.removeprefix(draft.path).lstrip("/")

    def describe(value: Any) -> Any:
        if isinstance(value, StoredArray):
            folder = within(value.generation / value.path)
            files.extend(f"{folder}/{key}" for key in (METADATA, *value.record.chunk_keys))
            return {"stored": [within(value.generation), value.path, *value.record]}
        if isinstance(value, CheckedFile):
            files.append(within(value.place))
            return {"file": [files[-1], value.checksum]}
        if isinstance(value, np.ndarray):
            arrays.append(np.ascontiguousarray(value))
            return {"array": [value.dtype.str, value.shape]}
        if type(value) in types:
            parts = [getattr(value, field.name) for field in fields(value)] if is_dataclass(value) else value
            return {"type": type(value).__name__, "fields": list(map(describe, parts))}
        if isinstance(value, dict):
            pairs = [[describe(key), describe(item)] for key, item in value.items()]
            return {"counter" if isinstance(value, Counter) else "dict": pairs}
        if type(value) in _COLLECTIONS.values():
            return {"collection": type(value).__name__, "items": list(map(describe, value))}
        if value is None or isinstance(value, str | int | float | np.number | np.bool_):
            return value.item() if isinstance(value, np.generic) else value
        raise UnrecordableError(type(value).__name__)

    header = json.dumps({"result": describe(result), "files": files}).encode()
    body = b"".join([header, b"\n", *(array.tobytes() for array in arrays)])
    return xxhash.xxh3_64_hexdigest(body).encode() + b" " + body


def files_of(record: bytes) -> list[str]:
    """Return the paths, from the draft, of the files that a record names. Its first line is enough."""
    return list(map(_checked, json.loads(record.partition(b"\n")[0].partition(b" ")[2])["files"]))


def _checked(path: str) -> str:
    if not _WITHIN.fullmatch(path):
        raise ValueError("a file lies outside the draft")
    return path


def decode(record: bytes, draft: Location, types: Sequence[type]) -> Recorded:
    """Return what `encode` was given, with its files in `draft`."""
    checksum, _, body = record.partition(b" ")
    if xxhash.xxh3_64_hexdigest(body).encode() != checksum:
        raise ValueError("the record is altered")
    header, _, data = body.partition(b"\n")
    named, offset = {kind.__name__: kind for kind in types}, 0
    outputs: list[StoredArray | CheckedFile] = []

    def restore(saved: Any) -> Any:
        nonlocal offset
        match saved:
            case {"stored": [folder, path, dtype, shape, chunk_rows, checksums, page_rows]}:
                described = ArrayRecord(dtype, tuple(shape), chunk_rows, tuple(checksums), page_rows)
                outputs.append(
                    StoredArray(draft / _checked(folder) if folder else draft, _checked(path), described)
                )
                return outputs[-1]
            case {"file": [path, checksum]}:
                outputs.append(CheckedFile(draft / _checked(path), checksum))
                return outputs[-1]
            case {"array": [dtype, shape]}:
                array = np.frombuffer(data, dtype, int(np.prod(shape)), offset)
                offset += array.nbytes
                return array.reshape(shape).copy()
            case {"type": name, "fields": parts}:
                return named[name](*map(restore, parts))
            case {"counter": pairs}:
                return Counter({restore(key): restore(item) for key, item in pairs})
            case {"dict": pairs}:
                return {restore(key): restore(item) for key, item in pairs}
            case {"collection": name, "items": items}:
                return _COLLECTIONS[name](map(restore, items))
        return saved

    return Recorded(restore(json.loads(header)["result"]), outputs)
