"""An MSG file: one item in a compound file, with a stream for each long property."""

import re
import struct
from collections.abc import Iterator
from functools import partial
from typing import Any

from tensormill.ingest.formats.outlook.items import Properties, Property

_TABLE = "__properties_version1.0"
_STREAM = re.compile(r"__substg1\.0_([0-9a-f]{4})([0-9a-f]{4})", re.IGNORECASE)
_INNER_ITEM = "__substg1.0_3701000d"
_NUMBER_TYPES = (0x02, 0x03, 0x0B, 0x40)
_TOP_HEADER, _INNER_HEADER, _ROW_HEADER = 32, 24, 8
"""The bytes before the table of the file's item, of an attached item, and of a recipient or attachment."""


class MsgItem:
    def __init__(self, file: Any, path: tuple[str, ...] = (), storage: Any = None) -> None:
        self._file, self._path, self._storage = file, path, storage or file.root
        self.properties = self._properties(path, self._storage, _INNER_HEADER if path else _TOP_HEADER)

    def _read(self, *path: str) -> bytes:
        return bytes(self._file.openstream(path).read())

    def _properties(self, path: tuple[str, ...], storage: Any, header: int) -> Properties:
        table = self._read(*path, _TABLE)[header:]
        properties = {
            tag: Property(kind, partial(bytes, value))
            for kind, tag, value in struct.iter_unpack("<HH4x8s", table[: len(table) // 16 * 16])
            if kind in _NUMBER_TYPES
        }
        for name in storage.kids_dict:
            if (match := _STREAM.fullmatch(name)) and name != _INNER_ITEM:
                properties[int(match[1], 16)] = Property(int(match[2], 16), partial(self._read, *path, name))
        return Properties(properties, self.properties.codec if header == _ROW_HEADER else None)

    def _rows(self, prefix: str) -> Iterator[tuple[tuple[str, ...], Any]]:
        for name, storage in sorted(self._storage.kids_dict.items()):
            if name.startswith(prefix):
                yield (*self._path, name), storage

    def recipients(self) -> Iterator[Properties]:
        return (self._properties(*row, _ROW_HEADER) for row in self._rows("__recip_version1.0"))

    def attachments(self) -> Iterator[tuple[Properties, "MsgItem | None"]]:
        for path, storage in self._rows("__attach_version1.0"):
            inner = storage.kids_dict.get(_INNER_ITEM)
            is_item = inner is not None and _TABLE in inner.kids_dict  # An OLE object has no table.
            item = MsgItem(self._file, (*path, _INNER_ITEM), inner) if is_item else None
            yield self._properties(path, storage, _ROW_HEADER), item
