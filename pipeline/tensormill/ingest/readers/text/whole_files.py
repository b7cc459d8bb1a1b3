"""Files that are one document each."""

import codecs
import itertools
import os
import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from tensormill.ingest.formats.batches import Batch, Notes, Part
from tensormill.ingest.formats.column_names import fold_name
from tensormill.ingest.io.files import opened, reading, stem_and_extension, without_compression
from tensormill.ingest.io.text_files import ENCODING_HINT
from tensormill.recipes.columns import from_strings
from tensormill.spec.errors import InputError
from tensormill.store.location import Location

MAX_DOCUMENT_BYTES = 32 << 20
FOLDER = "folder"
_BYTES_PER_FILE = 256
"""What opening a file costs, as bytes of text."""
_REQUESTS_AT_ONCE = 16
Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Document(NamedTuple):
    """A file, or the range of a scratch file that holds it."""

    path: str
    file: Location
    size: int
    start: int = 0
    is_compressed: bool = False

    def read(self) -> bytes:
        if self.is_compressed:
            with opened(self.file) as stream:
                return bytes(stream.read(MAX_DOCUMENT_BYTES + 1))
        size = min(self.size, MAX_DOCUMENT_BYTES + 1)
        with reading(self.file):
            if not self.file.is_local:
                return self.file.read(self.start, self.start + size) if size else b""
            with open(self.file.path, "rb", buffering=0) as stream:  # fsspec takes longer than tokenising.
                return os.pread(stream.fileno(), size, self.start)


def documents_of(files: Sequence[Location]) -> list[Document]:
    return list(_for_each(_document, files, is_local=all(file.is_local for file in files)))


def _document(file: Location) -> Document:
    with reading(file):
        size = file.size
    return Document(path := str(file), file, size, is_compressed=without_compression(path) != path)


def _for_each(ask: Callable[[Item], Answer], items: Sequence[Item], *, is_local: bool) -> Iterator[Answer]:
    """Yield the answer for each item. Requests to a server mostly wait, so several are made at once."""
    if is_local:
        yield from map(ask, items)
        return
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        for first in range(0, len(items), _REQUESTS_AT_ONCE):
            yield from pool.map(ask, items[first : first + _REQUESTS_AT_ONCE])


def file_parts(
    documents: Sequence[Document], wanted: list[str], first: int, encoding: str, task_bytes: int
) -> list[Part]:
    """Group the documents into parts. A document's id is its path from the character `first` on."""
    ends = itertools.accumulate(document.size + _BYTES_PER_FILE for document in documents)
    groups = itertools.groupby(documents, lambda _: next(ends) // task_bytes)
    return [_Files(list(group), wanted, first, encoding, task_bytes) for _, group in groups]


@dataclass(frozen=True)
class _Files:
    documents: list[Document]
    wanted: list[str]
    first: int
    encoding: str
    task_bytes: int

    @property
    def size(self) -> int:
        return sum(document.size for document in self.documents)

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        """Yield one batch, or several if compressed files hold far more than their sizes said."""
        paths, texts, skipped, size = [], [], Counter[str](), 0
        is_local = all(document.file.is_local for document in self.documents)
        contents = _for_each(Document.read, self.documents, is_local=is_local)
        for document, data in zip(self.documents, contents, strict=True):
            if (text := self._text(document.path, data, skipped, lenient=lenient)) is not None:
                paths.append(document.path)
                texts.append(text)
                size += len(data)
            if size > 2 * self.task_bytes or document is self.documents[-1]:
                names = [without_compression(path[self.first :]) for path in paths]
                columns = {"id": names, "text": texts, FOLDER: list(map(posixpath.dirname, names))}
                arrays = {name: from_strings(columns[fold_name(name)]) for name in self.wanted}
                yield Batch(arrays, len(paths), paths.__getitem__, Notes(skipped.total(), skipped))
                paths, texts, skipped, size = [], [], Counter(), 0

    def _text(self, path: str, data: bytes, skipped: Counter[str], *, lenient: bool) -> str | None:
        has_mark = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        is_wide = has_mark or self.encoding.startswith(("utf-16", "utf-32"))
        if data.startswith(b"%PDF-") or (data.find(b"\0", 0, 4096) >= 0 and not is_wide):
            skipped[f"not a text file ({stem_and_extension(path)[1][:8] or 'no extension'})"] += 1
            return None
        if len(data) > MAX_DOCUMENT_BYTES:
            raise InputError(
                f"{path} is larger than {MAX_DOCUMENT_BYTES >> 20} MiB, the limit for one document; "
                "if each line is a document, pass --format lines"
            )
        try:
            return data.decode(self.encoding)
        except UnicodeError as error:
            if lenient:
                skipped[f"not {self.encoding} text"] += 1
                return None
            line = 1 + data.count(b"\n", 0, getattr(error, "start", 0))
            problem = f"{path}, line {line}: not {self.encoding} text"
            raise InputError(f"{problem}; {ENCODING_HINT}, or pass --skip-bad-rows") from None
