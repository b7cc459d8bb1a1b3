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
from tensormill.ingest.formats.documents.extracted import MAX_FILE_BYTES, Extracted, UnreadableError
from tensormill.ingest.formats.documents.isolation import extract_in_child
from tensormill.ingest.formats.documents.kinds import BY_EXTENSION, KINDS, SIGNATURE_BYTES, kind_by_signature
from tensormill.ingest.formats.documents.metadata import completed
from tensormill.ingest.io.files import opened, reading, stem_and_extension, without_compression
from tensormill.ingest.io.text_files import ENCODING_HINT
from tensormill.recipes.columns import from_strings
from tensormill.spec.errors import InputError
from tensormill.store.location import Location

MAX_DOCUMENT_BYTES = 32 << 20
FOLDER = "folder"
METADATA = ("title", "author", "date")
_BYTES_PER_FILE = 256
_BYTES_PER_PARSE = 8 << 10
"""What opening a file costs, and what handing it to a parser does, as bytes of text."""
_FEWEST_PARTS = 24
"""Parsing is slow, so files to parse make this many parts, unless those would be under a quarter of usual."""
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
    kind: str | None = None
    """One of `KINDS`, or None for plain text."""

    @property
    def limit(self) -> int:
        return MAX_FILE_BYTES if self.kind else MAX_DOCUMENT_BYTES

    @property
    def work(self) -> int:
        if self.kind:
            return self.size * KINDS[self.kind].work + _BYTES_PER_PARSE
        return self.size + _BYTES_PER_FILE

    def read(self, size: int | None = None) -> bytes:
        """Return its first bytes: by default all of them, or one more than its limit."""
        size = size or self.limit + 1
        if self.is_compressed:
            with opened(self.file) as stream:
                return bytes(stream.read(size))
        size = min(self.size, size)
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
    document = Document(path := str(file), file, size, is_compressed=without_compression(path) != path)
    if path.endswith(".txt"):  # A large folder of text is spared the look.
        return document
    return document._replace(kind=kind_of(path, document.read))


def kind_of(path: str, read: Callable[[int], bytes]) -> str | None:
    """Return a file's kind by its extension, or else by its first bytes."""
    extension = stem_and_extension(path)[1]
    return (
        None
        if extension == "txt"
        else BY_EXTENSION.get(extension) or kind_by_signature(read(SIGNATURE_BYTES))
    )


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
    ends, share = list(itertools.accumulate(document.work for document in documents)), task_bytes
    if any(document.kind for document in documents):
        share = min(task_bytes, max(ends[-1] // _FEWEST_PARTS, task_bytes // 4, 1))
    numbers = (end // share for end in ends)
    groups = itertools.groupby(documents, lambda _: next(numbers))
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
        read: dict[str, Extracted] = {}
        unread: dict[str, str] = {}
        size, is_local = 0, all(document.file.is_local for document in self.documents)
        contents = _for_each(_contents, self.documents, is_local=is_local)
        for document, data in zip(self.documents, contents, strict=True):
            try:
                read[document.path] = extracted = self._extracted(document, data, lenient=lenient)
                size += len(extracted.text)
            except UnreadableError as error:
                unread[document.path] = str(error)
            if size > 2 * self.task_bytes or document is self.documents[-1]:
                yield self._batch(read, unread)
                read, unread, size = {}, {}, 0

    def _batch(self, read: dict[str, Extracted], unread: dict[str, str]) -> Batch:
        names = [without_compression(path[self.first :]) for path in read]
        texts = [extracted.text for extracted in read.values()]
        columns = {"id": names, "text": texts, FOLDER: list(map(posixpath.dirname, names))}
        if set(METADATA).intersection(map(fold_name, self.wanted)):
            described = [completed(one, stem_and_extension(path)[0]) for path, one in read.items()]
            columns |= {name: [getattr(one, name) for one in described] for name in METADATA}
        arrays = {name: from_strings(columns[fold_name(name)]) for name in self.wanted}
        notes = Notes(len(unread), Counter(unread.values()), unread=unread)
        return Batch(arrays, len(read), list(read).__getitem__, notes)

    def _extracted(self, document: Document, data: bytes | UnreadableError, *, lenient: bool) -> Extracted:
        if isinstance(data, UnreadableError):
            raise data
        if not (kind := kind_by_signature(data) or document.kind):
            return Extracted(self._text(document.path, data, lenient=lenient))
        if len(data) > document.limit:
            raise _too_large(document)
        return extract_in_child(kind, data, self.encoding)

    def _text(self, path: str, data: bytes, *, lenient: bool) -> str:
        has_mark = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        is_wide = has_mark or self.encoding.startswith(("utf-16", "utf-32"))
        if data.find(b"\0", 0, 4096) >= 0 and not is_wide:
            raise UnreadableError(f"not a text file ({stem_and_extension(path)[1][:8] or 'no extension'})")
        if len(data) > MAX_DOCUMENT_BYTES:
            raise InputError(
                f"{path} is larger than {MAX_DOCUMENT_BYTES >> 20} MiB, the limit for one document; "
                "if each line is a document, pass --format lines"
            )
        try:
            return data.decode(self.encoding)
        except UnicodeError as error:
            if lenient:
                raise UnreadableError(f"not {self.encoding} text") from None
            line = 1 + data.count(b"\n", 0, getattr(error, "start", 0))
            problem = f"{path}, line {line}: not {self.encoding} text"
            raise InputError(f"{problem}; {ENCODING_HINT}, or pass --skip-bad-rows") from None


def _contents(document: Document) -> bytes | UnreadableError:
    """Return its bytes. An error is returned too, since raising it would end the reading of the others."""
    if not document.kind:
        return document.read()
    if document.size > document.limit:
        return _too_large(document)
    try:
        return document.read()
    except InputError as error:
        return UnreadableError(str(error).replace(str(document.file), "it"))


def _too_large(document: Document) -> UnreadableError:
    return UnreadableError(f"larger than {document.limit >> 20} MiB")
