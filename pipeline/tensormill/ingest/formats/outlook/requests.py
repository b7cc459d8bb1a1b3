"""What a child process does for the reader. An MSG file acts as a PST with one item in one folder."""

import os
from collections.abc import Iterator
from functools import lru_cache, reduce
from typing import Any

import olefile
import pypff

from tensormill.ingest.formats.documents.extracted import UnreadableError
from tensormill.ingest.formats.outlook.items import Item
from tensormill.ingest.formats.outlook.messages import as_message, known_addresses
from tensormill.ingest.formats.outlook.msg import MsgItem
from tensormill.ingest.formats.outlook.pst import Folder, PstItem, folders_in

_REPLY_BYTES = 16 << 20


@lru_cache(maxsize=1)
def _opened(path: str, modified: int) -> Any:
    """Open a file once for all its requests, since opening a PST reads its whole index."""
    return olefile.OleFileIO(path) if olefile.isOleFile(path) else pypff.open(path)


def _file(path: str) -> Any:
    return _opened(path, os.stat(path).st_mtime_ns)


def _items(path: str, route: list[int], positions: list[int]) -> Iterator[Item]:
    if isinstance(file := _file(path), olefile.OleFileIO):
        yield MsgItem(file)
    else:
        folder = reduce(pypff.folder.get_sub_folder, route, file.root_folder)
        yield from (PstItem(folder.get_sub_message(at)) for at in positions)


def folders(path: str) -> list[Folder]:
    file = _file(path)
    return [Folder("", [], 1)] if isinstance(file, olefile.OleFileIO) else list(folders_in(file.root_folder))


def addresses(path: str, route: list[int], positions: list[int]) -> list[dict[str, str]]:
    return list(map(known_addresses, _items(path, route, positions)))


def messages(
    path: str, route: list[int], positions: list[int], directory: dict[str, str]
) -> list[dict[str, str]]:
    """Return the `message` in Latin-1, or else a `reason`, for as many of the items as fit in a reply."""
    replies, size = [], 0
    for item in _items(path, route, positions):
        try:
            replies.append({"message": as_message(item, directory).decode("latin-1")})
        except UnreadableError as error:
            replies.append({"reason": str(error)})
        if (size := size + len(replies[-1].get("message", ""))) > _REPLY_BYTES:
            break
    return replies
