"""Input files: their names, their copies, and their bytes through any compression."""

import io
import lzma
import math
import posixpath
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import pyarrow as pa

from tensormill.spec.errors import InputError, RunError
from tensormill.store.failures import is_transient
from tensormill.store.location import Location

_ARROW_CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "lz4": "lz4"}
_COMPRESSIONS = {*_ARROW_CODECS, "xz", "zip"}
_DAMAGE = (lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error)
OWN_DESCRIPTOR = re.compile(r"/dev/stdin|/(?:dev|proc/self)/fd/\d+")
BLOCK_BYTES = 1 << 20
_SHORT_BYTES = 1 << 16
MAX_EXPANSION = 200
FREE_BYTES = 256 << 20
"""Any file may unpack to this much; a larger one, to `MAX_EXPANSION` times its size."""


@dataclass(frozen=True, repr=False)
class Copy(Location):
    """A copy of a compressed file, or of a pipe, which only the caller can read and only once.

    It goes by the name of its original, in messages and in the choice of a format.
    """

    original: Location
    is_unpacked: bool = False

    def __repr__(self) -> str:
        return str(self.original)


def original(file: Location) -> Location:
    return original(file.original) if isinstance(file, Copy) else file


def was_pipe(file: Location) -> bool:
    return isinstance(file, Copy) and (not file.is_unpacked or was_pipe(file.original))


def rereadable(file: Location, spare: Location) -> Location:
    """Return `file`, or if it is a pipe, a copy at `spare` that any worker can read."""
    if not file.is_local or (file.is_file and not OWN_DESCRIPTOR.fullmatch(file.path)):
        return file
    with spare.create() as copy, reading(file), open(file.path, "rb") as stream:
        shutil.copyfileobj(stream, copy)
    return Copy(spare.fs, spare.path, file)


class Allowance:
    """What a file may unpack to, for as much of it as is read, so that a bomb is stopped early."""

    def __init__(self, file: Location, packed: Any) -> None:
        self._file, self._packed, self._spent, self._limit = file, packed, 0, FREE_BYTES

    def spend(self, size: int) -> None:
        self._spent += size
        if self._spent > self._limit:
            self._limit = max(self._limit, MAX_EXPANSION * self._packed.tell())
        if self._spent > self._limit:
            problem = f"{self._file} unpacks to more than {MAX_EXPANSION} times its size"
            raise InputError(f"{problem}; if that is right, unpack it first")


class _Unpacking(io.BufferedIOBase):
    def __init__(self, stream: Any, allowance: Allowance) -> None:
        self._stream, self._allowance = stream, allowance

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= BLOCK_BYTES:
            blocks, left = [], size if size and size > 0 else math.inf
            while block := self.read(int(min(left, BLOCK_BYTES))):
                blocks.append(block)
                left -= len(block)
            return b"".join(blocks)
        self._allowance.spend(len(block := self._stream.read(size)))
        return bytes(block)

    read1 = read


def without_compression(name: str) -> str:
    rest, extension = posixpath.splitext(name)
    return rest if extension[1:].lower() in _COMPRESSIONS else name


def name_parts(file: Location) -> tuple[str, str, str]:
    """Split `logs.2001.CSV.gz` into ("logs.2001", "csv", "gz"), with no "gz" once it is unpacked."""
    stem, extension, compression = _split(file.name)
    return stem, extension, "" if isinstance(file, Copy) and file.is_unpacked else compression


@lru_cache  # Each step of opening a file asks again.
def _split(name: str) -> tuple[str, str, str]:
    return *stem_and_extension(name), name[len(without_compression(name)) + 1 :].lower()


def stem_and_extension(path: str) -> tuple[str, str]:
    stem, extension = posixpath.splitext(name := without_compression(posixpath.basename(path)))
    return (stem, extension[1:].lower()) if extension[1:2].isalpha() else (name, "")


def file_labels(paths: Sequence[str]) -> list[str]:
    """Return names without extensions; where two would be equal, paths from the folder that all share."""
    stems = [stem_and_extension(path)[0] for path in paths]
    if len(set(stems)) == len(set(paths)):
        return stems
    common = posixpath.commonpath([posixpath.dirname(path) for path in paths])
    return [posixpath.relpath(path, common or ".") for path in paths]


@contextmanager
def opened(file: Location, *, seeks: bool = False) -> Iterator[Any]:
    """Open the file's bytes, decompressed as its extension says."""
    compression, no_read_ahead = name_parts(file)[2], {"cache_type": "none"} if seeks else {}
    with reading(file), ExitStack() as stack:
        stream = stack.enter_context(file.open(**no_read_ahead))
        allowance = Allowance(file, stream)
        if compression == "zip":
            archive = stack.enter_context(zipfile.ZipFile(stream))
            names = archive.namelist()
            members = [name for name in names if not name.endswith("/") and "__MACOSX" not in name]
            if len(members) != 1:
                raise InputError(f"{file} holds {len(members)} files; unpack it and name those to read")
            stream = stack.enter_context(zip_member(archive, members[0]))
        elif compression:
            stream = stack.enter_context(decompressed(stream, compression))
        yield _Unpacking(stream, allowance) if compression and not seeks else stream


def first_bytes(file: Location, size: int) -> bytes:
    if file.is_local and not name_parts(file)[2]:
        with reading(file):
            return file.read(0, size)
    with opened(file) as stream:
        return bytes(stream.read(size))


def short_content(file: Location) -> bytes | None:
    """Return all the bytes of a file that takes longer to open than to read, and None for any other."""
    return head if len(head := first_bytes(file, _SHORT_BYTES)) < _SHORT_BYTES else None


def decompressed(stream: Any, compression: str) -> Any:
    if compression == "xz":
        return lzma.open(stream)
    return pa.CompressedInputStream(stream, _ARROW_CODECS[compression])


@contextmanager
def reading(file: Location) -> Iterator[None]:
    """Name the file in the errors of filesystems and decompressors."""
    try:
        yield
    except (OSError, EOFError, NotImplementedError, *_DAMAGE) as error:
        # A failing network or disk is no fault of the input, and a scheduler should try again.
        raise (RunError if is_transient(error) else InputError)(f"cannot read {file}: {error}") from None


def zip_member(archive: zipfile.ZipFile, member: str | zipfile.ZipInfo) -> Any:
    if (archive.getinfo(member) if isinstance(member, str) else member).flag_bits & 1:
        raise zipfile.BadZipFile("it is encrypted")
    return archive.open(member)


def utf8_blocks(file: Location, encoding: str) -> Iterator[bytes]:
    with opened(file) as stream:
        if encoding == "utf-8":
            yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
            return
        text = io.TextIOWrapper(stream, encoding, newline="")
        try:
            while block := text.read(BLOCK_BYTES):
                yield block.encode()
        except UnicodeError as error:
            raise InputError(f"{file} is not {encoding} text: {error}") from None
