"""Paths that are not UTF-8. A store holds text, so it spells their stray bytes as escapes."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from tensormill.ingest.append.lineage import place_of
from tensormill.store.location import Location

_STRAY = re.compile("[\udc80-\udcff]")
"""How Python holds such a byte in a path."""
_ESCAPE = re.compile(r"\\x([89a-f][0-9a-f])")


@dataclass(frozen=True, repr=False, eq=False)
class _Escaped(Location):
    def __repr__(self) -> str:
        return escaped(super().__repr__())


def escaped(name: str) -> str:
    return _STRAY.sub(lambda stray: f"\\x{ord(stray[0]) - 0xDC00:x}", name)


def unescaped(name: str) -> str:
    """Return the path that a stored name stands for. A path may also have a backslash of its own."""
    path = _ESCAPE.sub(lambda escape: chr(0xDC00 + int(escape[1], 16)), name)
    return name if path == name or os.path.lexists(name) else path


def legible(file: Location) -> Location:
    """Return the same file, under a name that can be stored."""
    return _Escaped(file.fs, file.path) if _STRAY.search(file.path) else file


def stored_place(name: str, beside: Sequence[Location]) -> Location | None:
    """Return where the file of a stored name lay. A URL counts only `beside` one of these."""
    place = place_of(unescaped(name) if os.path.isabs(name) else name, beside)
    return place and legible(place)
