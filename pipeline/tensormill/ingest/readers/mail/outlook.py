"""Outlook's files as archives, whose members are ordinary messages."""

import itertools
import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any

from tensormill.ingest.formats.documents import isolation
from tensormill.ingest.formats.documents.extracted import UnreadableError
from tensormill.ingest.formats.documents.isolation import call_in_child
from tensormill.ingest.io.archives import Archive
from tensormill.ingest.io.files import stem_and_extension
from tensormill.store.location import Location

NEEDS_EXTRA = "needs pip install 'tensormill[outlook]'"
_LIBRARIES = ("compressed_rtf", "olefile", "pypff", "striprtf")
_EXTENSIONS = (".msg", ".pst")
_SIGNATURES = _PST, _COMPOUND = (b"!BDN", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
_REQUESTS = "tensormill.ingest.formats.outlook.requests"
_ITEMS_AT_ONCE = 256


def is_outlook(name: str) -> bool:
    return f".{stem_and_extension(name)[1]}" in _EXTENSIONS


def misnamed(data: bytes) -> str | None:
    """Return why a file that begins with this `data` is not read, if it is Outlook's by its content."""
    if data.startswith(_PST):
        if data[8:10] == b"SO":
            return "an OST file; export its mail from Outlook as a PST"
        return "a PST file by its content; give it the extension .pst"
    # Word and Excel use the same container, but have no streams of this name.
    is_msg = data.startswith(_COMPOUND) and "__substg1.0_".encode("utf-16-le") in data
    return "an MSG file by its content; give it the extension .msg" if is_msg else None


def is_lasting(reason: str) -> bool:
    """Return whether what was skipped for this reason would be skipped again."""
    return reason != NEEDS_EXTRA and isolation.is_lasting(reason.rpartition(": ")[2])


class MailArchive(Archive):
    """An archive in which an MSG file becomes a message, and a PST a member for each of its messages.

    Those are named as in `old.pst/Inbox#12`. If some are `wanted`, no others are converted.
    """

    def __init__(self, file: Location, wanted: Collection[str] | None = None) -> None:
        super().__init__(file)
        self._wanted = wanted

    def members(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        for name, blocks in super().members():
            if not is_outlook(name or self.file.name):
                yield name, blocks
            elif self._wanted is None or any(member.startswith(name) for member in self._wanted):
                head = next(blocks, b"")
                whole = itertools.chain([head], blocks)
                # Other programs give the extension .msg to plain messages.
                yield from self._converted(name, whole) if head.startswith(_SIGNATURES) else [(name, whole)]

    def _converted(self, name: str, blocks: Iterator[bytes]) -> Iterator[tuple[str, Iterator[bytes]]]:
        if not all(map(find_spec, _LIBRARIES)):
            self.skipped[NEEDS_EXTRA] += 1
            return
        with ExitStack() as stack:
            path = self.file.path
            if name or not self.file.is_local or not path.lower().endswith(_EXTENSIONS):
                copy = stack.enter_context(tempfile.NamedTemporaryFile())
                copy.writelines(blocks)
                copy.flush()
                path = copy.name
            for member, message in self._messages(name, os.path.abspath(path)):
                yield member, iter([message])

    def _messages(self, name: str, path: str) -> Iterator[tuple[str, bytes]]:
        shown = f"{self.file}/{name}".rstrip("/")
        try:
            folders = call_in_child(f"{_REQUESTS}:folders", path)
        except UnreadableError as error:
            self.skipped[f"{shown}: {error}"] += 1
            return
        directory = _directory(path, folders)
        for folder, route, count in folders:
            if count is None:
                self.skipped[f"{shown}: a folder is broken"] += 1
                continue
            members = [f"{name}/{folder}#{at + 1}".lstrip("/") if route else name for at in range(count)]
            wanted = [at for at in range(count) if self._wanted is None or members[at] in self._wanted]
            for at, reply in zip(wanted, _replies("messages", path, route, wanted, directory), strict=True):
                if isinstance(reply, UnreadableError):
                    self.skipped[f"an item of {shown}: {reply}" if route else f"{shown}: {reply}"] += 1
                elif "reason" in reply:
                    self.skipped[reply["reason"]] += 1
                else:
                    yield members[at], reply["message"].encode("latin-1")


def _directory(path: str, folders: list[Any]) -> dict[str, str]:
    """Return the SMTP address of each X.500 name. Sent mail often lacks what received mail has."""
    directory: dict[str, str] = {}
    for _, route, count in folders:
        for reply in _replies("addresses", path, route, list(range(count or 0))):
            if not isinstance(reply, UnreadableError):
                for name, address in reply.items():
                    directory.setdefault(name, address)
    return directory


def _replies(
    request: str, path: str, route: list[int], positions: list[int], *more: Any
) -> Iterator[dict[str, str] | UnreadableError]:
    """Yield a reply for each item. After a failure, items are asked for singly, so that only one is lost."""
    done = singly_until = 0
    while done < len(positions):
        asked = positions[done : done + (1 if done < singly_until else _ITEMS_AT_ONCE)]
        try:
            replies = call_in_child(f"{_REQUESTS}:{request}", path, route, asked, *more)
        except UnreadableError as error:
            if len(asked) > 1:
                singly_until = done + len(asked)
                continue
            replies = [error]
        yield from replies
        done += len(replies)
