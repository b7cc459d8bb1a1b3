"""The files inside tar and zip archives. They are streamed, and no member's name is ever used as a path."""

import io
import posixpath
import stat
import tarfile
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tensormill.ingest.io import files
from tensormill.spec.errors import InputError
from tensormill.store.location import Location

MAX_MEMBERS = 20_000_000
MAX_NESTING = 3
_TAR = {"tar": "", "tgz": "gz", "tbz": "bz2", "tbz2": "bz2", "txz": "xz"}


class Member(NamedTuple):
    name: str
    """Its path in the archive. That of a nested archive's member goes on from the nested archive's."""
    start: int
    size: int


@dataclass(frozen=True)
class Unpacked:
    """An archive's files end to end in one plain file, of which any task can read any range."""

    plain: Location
    members: list[Member]
    skipped: Counter[str]


def is_archive(name: str) -> bool:
    return name.lower().endswith(".zip") or files.stem_and_extension(name)[1] in _TAR


class Archive:
    """One pass over a file's members. A file that is no archive is its own single member, named ""."""

    def __init__(self, file: Location) -> None:
        self.file, self.skipped = file, Counter[str]()
        self._members = 0

    def members(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Yield each file's name and decompressed blocks, which are valid until the next is asked for."""
        with files.reading(self.file), self.file.open() as stream:
            self._allowance = files.Allowance(self.file, stream)
            yield from self._within(stream, self.file.name, "", 0)

    def _within(self, stream: Any, name: str, path: str, depth: int) -> Iterator[tuple[str, Iterator[bytes]]]:
        compression = name[len(files.without_compression(name)) + 1 :].lower()
        compression = compression or _TAR.get(files.stem_and_extension(name)[1], "")
        if compression not in ("", "zip"):
            stream = files.decompressed(stream, compression)
        if not is_archive(name):
            yield path, self._blocks(stream)
            return
        if depth == MAX_NESTING:
            raise InputError(f"{self.file} has archives more than {MAX_NESTING} deep; unpack it first")
        entries = self._zipped(stream, depth) if compression == "zip" else self._tarred(stream)
        for member, content in entries:
            self._members += 1
            if self._members > MAX_MEMBERS:
                raise InputError(f"{self.file} has more than {MAX_MEMBERS:,} members; unpack it first")
            member = posixpath.normpath(member.encode(errors="replace").decode()).lstrip("/")
            if "__MACOSX/" in member or posixpath.basename(member).startswith("._"):
                continue  # macOS keeps a file's attributes in these.
            if content is None:
                self.skipped["link or device in an archive"] += 1
            else:
                yield from self._within(content, member, posixpath.join(path, member), depth + 1)

    def _blocks(self, stream: Any) -> Iterator[bytes]:
        with files.reading(self.file):
            while block := stream.read(files.BLOCK_BYTES):
                self._allowance.spend(len(block))
                yield block

    def _zipped(self, stream: Any, depth: int) -> Iterator[tuple[str, Any]]:
        with tempfile.TemporaryFile() if depth else io.BytesIO() as spool:
            if depth:  # A zip file is read from its end.
                spool.writelines(self._blocks(stream))
            with zipfile.ZipFile(spool if depth else stream) as archive:
                for member in archive.infolist():
                    if stat.S_ISLNK(member.external_attr >> 16):
                        yield member.filename, None
                    elif not member.is_dir():
                        with files.zip_member(archive, member) as content:
                            yield member.filename, content

    def _tarred(self, stream: Any) -> Iterator[tuple[str, Any]]:
        with tarfile.open(mode="r|", fileobj=stream, tarinfo=_StrictHeader) as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]
                self._allowance.spend(member.offset_data - member.offset)
                if member.isfile():
                    yield member.name, archive.extractfile(member)
                elif not member.isdir():
                    yield member.name, None
                # What the caller did not read is decompressed all the same.
                self._allowance.spend(max(0, archive.offset - archive.fileobj.tell()))


def unpack(file: Location, spare: Location, reader: type[Archive] = Archive) -> Unpacked:
    archive, members, end = reader(file), [], 0
    with spare.create() as copy:
        for name, blocks in archive.members():
            start, end = end, end + sum(map(copy.write, blocks))
            members.append(Member(name, start, end - start))
    return Unpacked(spare, members, archive.skipped)


class _StrictHeader(tarfile.TarInfo):
    """`tarfile` takes a cut or damaged header for the end of the archive, and would lose the rest."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(f"it is cut short or damaged ({error})") from None
