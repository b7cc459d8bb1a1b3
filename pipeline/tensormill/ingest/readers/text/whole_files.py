"""Files that are one document each."""

import codecs
import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import xxhash

from tensormill.ingest.formats.batches import Batch, Notes, Part
from tensormill.ingest.formats.column_names import fold_name
from tensormill.ingest.formats.documents.extracted import MAX_FILE_BYTES, Extracted, UnreadableError
from tensormill.ingest.formats.documents.isolation import extract_in_child
from tensormill.ingest.formats.documents.kinds import (
    BY_EXTENSION,
    HEAD_BYTES,
    KINDS,
    kind_by_head,
    kind_by_signature,
)
from tensormill.ingest.formats.documents.metadata import completed
from tensormill.ingest.io.files import opened, reading, stem_and_extension, without_compression
from tensormill.ingest.io.text_files import ENCODING_HINT
from tensormill.ingest.readers.text.ledger import FileEntry, StoredTexts
from tensormill.recipes.columns import from_strings
from tensormill.spec.errors import InputError
from tensormill.spec.options.text import TextOptions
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
_NEVER_STORED = "not given, and skipped when it was"
_NO_DOCUMENTS = {
    "a script, style or drawing of a saved web page": re.compile(
        r"(?:_files|-Dateien|_fichiers|_archivos)/(?:[^/]*\.)?(?:css2?|js|download|svg)(?:\(\d+\))?$"
    ),
    "Windows' settings for its folder": re.compile(r"/[Dd]esktop\.ini$"),
}
"""The paths of text files that programs leave among documents, by the reason for skipping them."""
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
    source: str = ""
    """The given file that it is, or is in."""
    known: FileEntry | None = None
    """In an append, a file with the same bytes, whose stored text is taken in place of its own."""
    is_given: bool = True
    problem: str = ""
    """If it is an archive that cannot be opened, the error that says so."""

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
            return self.file.read(self.start, self.start + size) if size else b""


def documents_of(files: Sequence[Location]) -> list[Document]:
    return list(_for_each(_document, files, is_local=all(file.is_local for file in files)))


def _document(file: Location) -> Document:
    with reading(file):
        size = file.size
    if (path := str(file)).endswith(".txt"):  # A large folder of text is spared the look.
        return Document(path, file, size, source=path)
    document = Document(path, file, size, 0, without_compression(path) != path, source=path)
    return document._replace(kind=kind_of(path, document.read))


def kind_of(path: str, read: Callable[[int], bytes]) -> str | None:
    """Return a file's kind by its extension, or else by its first bytes."""
    extension = stem_and_extension(path)[1]
    return None if extension == "txt" else BY_EXTENSION.get(extension) or kind_by_head(read(HEAD_BYTES))


def _for_each(ask: Callable[[Item], Answer], items: Sequence[Item], *, is_local: bool) -> Iterator[Answer]:
    """Yield the answer for each item. Requests to a server mostly wait, so several are made at once."""
    if is_local:
        yield from map(ask, items)
        return
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        for first in range(0, len(items), _REQUESTS_AT_ONCE):
            yield from pool.map(ask, items[first : first + _REQUESTS_AT_ONCE])


def checksums_of(documents: Sequence[Document]) -> list[str]:
    return list(map(_checksum, _for_each(_contents, documents, is_local=_are_local(documents))))


def _checksum(data: bytes | UnreadableError) -> str:
    return xxhash.xxh3_128_hexdigest(data if isinstance(data, bytes) else str(data).encode())


def _are_local(documents: Sequence[Document]) -> bool:
    return all(document.file.is_local for document in documents)


def file_parts(
    documents: Sequence[Document],
    wanted: list[str],
    first: int,
    options: TextOptions,
    task_bytes: int,
    texts: StoredTexts | None,
) -> list[Part]:
    """Group the documents into parts. A document's id is its path from the character `first` on."""
    ends, share = list(itertools.accumulate(document.work for document in documents)), task_bytes
    if any(document.kind for document in documents):
        share = min(task_bytes, max(ends[-1] // _FEWEST_PARTS, task_bytes // 4, 1))
    numbers = (end // share for end in ends)
    parts: list[Part] = []
    for _, group in itertools.groupby(documents, lambda _: next(numbers)):
        members = list(group)
        stored = [document.known for document in members if document.known and document.known.documents]
        held = texts.around(stored) if texts and stored else None
        parts.append(_Files(members, wanted, first, options, task_bytes, held))
    return parts


def _is_skipped_again(document: Document, known: FileEntry, options: TextOptions) -> bool:
    """Return whether a file that `by` has skipped, and whose text is therefore not stored, stays out."""
    is_same_name = posixpath.basename(known.path) == posixpath.basename(document.path)
    by = options.by_column
    return bool(by and fold_name(by.column) in METADATA and is_same_name and not known.is_far)


@dataclass(frozen=True)
class _Files:
    documents: list[Document]
    wanted: list[str]
    first: int
    options: TextOptions
    task_bytes: int
    texts: StoredTexts | None

    @property
    def size(self) -> int:
        return sum(document.size for document in self.documents)

    @property
    def encoding(self) -> str:
        return str(self.options.encoding)

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        """Yield one batch, or several if compressed files hold far more than their sizes said."""
        read: dict[str, Extracted] = {}
        facts: dict[str, dict[str, Any]] = {}
        size, stored = 0, self._stored()
        to_read = [document for document in self.documents if document.path not in stored]
        contents = _for_each(_contents, to_read, is_local=_are_local(to_read))
        for document in self.documents:
            fact: dict[str, Any]
            if (known := document.known) and document.path in stored:
                fact = {"checksum": known.checksum, "is_parsed": known.is_parsed}
                outcome = stored.pop(document.path)
            else:
                data = next(contents)
                is_parsed = isinstance(data, bytes) and bool(kind_by_signature(data) or document.kind)
                fact = {"checksum": _checksum(data), "is_parsed": is_parsed}
                try:
                    outcome = self._extracted(document, data, lenient=lenient)
                except UnreadableError as error:
                    outcome = str(error)
            facts[document.path] = fact
            if isinstance(outcome, str):
                fact["unread"] = outcome
                if outcome == _NEVER_STORED:  # It must be parsed if it is given again.
                    fact["is_parsed"] = False
            else:
                read[document.path], fact["length"] = outcome, len(outcome.text)
                fact["metadata"] = outcome[1:] if fact["is_parsed"] else ()
                size += len(outcome.text)
            if size > 2 * self.task_bytes or document is self.documents[-1]:
                yield self._batch(read, facts)
                read, facts, size = {}, {}, 0

    def _stored(self) -> dict[str, Extracted | str]:
        """Return what the store has of each file that need not be read: its text, or why it has none."""
        entries = [one.known for one in self.documents if one.known and one.known.documents]
        texts = iter(self.texts.of_files(entries) if self.texts else ())
        stored: dict[str, Extracted | str] = {}
        for document in self.documents:
            if not (known := document.known):
                continue
            if known.unread:
                stored[document.path] = known.unread
            elif known.documents:
                stored[document.path] = Extracted(next(texts), *known.metadata)
            elif _is_skipped_again(document, known, self.options):
                # Blanks of its length leave the batches as they would be.
                stored[document.path] = Extracted(" " * known.length, *known.metadata)
            elif not document.is_given:
                stored[document.path] = _NEVER_STORED
        return stored

    def _batch(self, read: dict[str, Extracted], facts: dict[str, dict[str, Any]]) -> Batch:
        names = [without_compression(path[self.first :]) for path in read]
        texts = [extracted.text for extracted in read.values()]
        columns = {"id": names, "text": texts, FOLDER: list(map(posixpath.dirname, names))}
        if set(METADATA).intersection(map(fold_name, self.wanted)):
            described = [completed(one, stem_and_extension(path)[0]) for path, one in read.items()]
            columns |= {name: [getattr(one, name) for one in described] for name in METADATA}
        if before := list(itertools.takewhile("text".__ne__, map(fold_name, self.options.text))):
            for row, path in enumerate(read):
                facts[path]["start"] = sum(len(columns[name][row]) + 1 for name in before)
        arrays = {name: from_strings(columns[fold_name(name)]) for name in self.wanted}
        unread = {path: fact["unread"] for path, fact in facts.items() if path not in read}
        notes = Notes(len(unread), Counter(unread.values()), unread=unread)
        notes.state((path, "read", fact) for path, fact in facts.items())
        return Batch(arrays, len(read), list(read).__getitem__, notes)

    def _extracted(self, document: Document, data: bytes | UnreadableError, *, lenient: bool) -> Extracted:
        if isinstance(data, UnreadableError):
            raise data
        if not (kind := kind_by_signature(data) or document.kind):
            for reason, paths in _NO_DOCUMENTS.items():
                if paths.search(document.path):
                    raise UnreadableError(reason)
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
    if document.problem:
        return _unreadable(document, document.problem)
    if not document.kind:
        return document.read()
    if document.size > document.limit:
        return _too_large(document)
    try:
        return document.read()
    except InputError as error:
        return _unreadable(document, str(error))


def _unreadable(document: Document, message: str) -> UnreadableError:
    return UnreadableError(message.replace(str(document.file), "it"))


def _too_large(document: Document) -> UnreadableError:
    return UnreadableError(f"larger than {document.limit >> 20} MiB")
