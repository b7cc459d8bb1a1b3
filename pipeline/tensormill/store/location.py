"""A path on any fsspec filesystem."""

import errno
import glob
import io
import os
import posixpath
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import glob_translate

from tensormill.spec.errors import InputError, TensormillError, redact
from tensormill.store.durability import folders_above, sync
from tensormill.store.failures import AccessError, is_refusal, remote_error
from tensormill.store.permissions import Permissions

PathLike = str | os.PathLike[str]
# A cached listing would hide what other processes have written since.
_UNCACHED = {"use_listings_cache": False}
_OBJECT_STORES: dict[str, dict[str, Any]] = {
    "s3": _UNCACHED | {"max_concurrency": 1},  # With more, s3fs asks for the size before every read.
    "gs": _UNCACHED,
    "abfs": _UNCACHED,
}
"""Filesystems with buckets and no folders, and the options that each is opened with."""
_USER_INFO = re.compile(r"[^/]*(:.*)?@")


def _object_store_options(fs: Any) -> dict[str, Any]:
    names = [fs.protocol] if isinstance(fs.protocol, str) else fs.protocol
    return next((_OBJECT_STORES[name] for name in names if name in _OBJECT_STORES), {})


@dataclass(frozen=True, repr=False, eq=False)
class Location:
    fs: Any
    path: str
    """Absolute, so that workers with another working folder agree on it."""

    def __eq__(self, other: object) -> bool:
        # fsspec's own equality depends on the thread, so a place that a worker sends back would be another.
        return type(other) is type(self) and self._identity == other._identity

    @property
    def _identity(self) -> tuple[Any, ...]:
        return self.path, type(self.fs), self.fs.storage_args, self.fs.storage_options

    def __hash__(self) -> int:
        return hash(self.path)

    @classmethod
    def of(cls, url: PathLike) -> "Location":
        if not isinstance(url, str | os.PathLike) or not os.fspath(url) or "\0" in os.fspath(url):
            raise InputError(f"expected a path or a URL, got {url!r}")
        try:
            fs, path = fsspec.core.url_to_fs(os.fspath(url))
            if options := _object_store_options(fs):
                if _USER_INFO.match(path):
                    raise ValueError("credentials belong in the environment, not in the URL")
                fs, path = fsspec.core.url_to_fs(os.fspath(url), **options)
            return cls(fs, path)
        except Exception as error:  # Some filesystems look for credentials as they are made.
            if isinstance(error, ImportError | ValueError) or is_refusal(error):
                raise InputError(f"cannot use {url}: {error}") from None
            raise

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    @property
    def is_object_store(self) -> bool:
        return bool(_object_store_options(self.fs))

    @property
    def bucket(self) -> "Location":
        return Location(self.fs, self.fs.split_path(self.path)[0])

    @property
    def name(self) -> str:
        return posixpath.basename(str(self).rstrip("/"))

    @property
    def parent(self) -> "Location":
        return Location(self.fs, posixpath.dirname(self.path))

    @property
    def ancestors(self) -> list["Location"]:
        """The folders above it, nearest first."""
        parent = self.parent
        return [] if parent.path in (self.path, "") else [parent, *parent.ancestors]

    @property
    def resolved(self) -> "Location":
        """The one spelling of this place, with links followed."""
        return Location(self.fs, os.path.realpath(self.path)) if self.is_local else self

    @property
    def is_link(self) -> bool:
        return self.is_local and os.path.islink(self.path)

    @property
    def is_folder(self) -> bool:
        with self._reaching():
            return bool(self.fs.isdir(self.path))

    @property
    def is_file(self) -> bool:
        if self.is_local:
            return os.path.isfile(self.path)
        try:
            return bool(self.info()["type"] == "file")  # `isfile` takes any failure for a missing file.
        except FileNotFoundError:
            return False

    @property
    def size(self) -> int:
        size = os.path.getsize(self.path) if self.is_local else self.info()["size"]
        if size is None:
            raise InputError(f"the server does not state the size of {self}; download the file first")
        return int(size)

    @property
    def modified(self) -> float:
        """The time of a file's last change, in seconds since 1970; the present, if that is not kept."""
        with self._reaching(), suppress(NotImplementedError):
            return float(self.fs.modified(self.path).timestamp())
        return time.time()

    def holds(self, other: "Location") -> bool:
        """Return whether `other` is this place or lies below it."""
        return f"{other.resolved}/".startswith(f"{str(self.resolved).rstrip('/')}/")

    def __truediv__(self, child: str) -> "Location":
        return Location(self.fs, f"{self.path.rstrip('/')}/{child}")

    def __repr__(self) -> str:
        return self.path if self.is_local else redact(self.fs.unstrip_protocol(self.path))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """Translate the errors of a remote filesystem's library, which seldom name the place."""
        try:
            yield
        except (TensormillError, MemoryError):
            raise
        except Exception as error:
            if self.is_local or (meant := remote_error(error, self)) is error:
                raise
            raise meant from None

    @contextmanager
    def _asking_for_key(self) -> Iterator[None]:
        """Tell a missing key from a refused one: under a policy for some prefixes, both may be refused."""
        try:
            with self._reaching():
                yield
        except AccessError:
            if not (self.is_object_store and self._is_unlisted()):
                raise
            raise FileNotFoundError(errno.ENOENT, "No such file", str(self)) from None

    def _is_unlisted(self) -> bool:
        """Return whether a listing that the server allows shows that nothing has this name."""
        if self.parent.path:  # A bucket of another account is in no listing.
            with suppress(AccessError):
                return self.name not in self.parent.children()
            with suppress(AccessError):  # The prefix that a policy names is not itself below that prefix.
                return not self.children()
        return False

    def info(self) -> dict[str, Any]:
        """Return what the filesystem says of this place now."""
        self.fs.invalidate_cache(self.path)
        with self._asking_for_key():
            try:
                return dict(self.fs.info(self.path))
            except Exception as error:
                if not (self.is_object_store and is_refusal(error) and self.is_folder):
                    raise
        return {"name": self.path, "type": "directory", "size": 0}

    def exists(self) -> bool:
        if not self.is_object_store:
            with self._reaching():
                return bool(self.fs.exists(self.path))
        try:
            return bool(self.info())  # `exists` takes any failure for a missing bucket.
        except FileNotFoundError:
            return False

    def children(self) -> list[str]:
        self.fs.invalidate_cache(self.path)
        with suppress(FileNotFoundError), self._reaching():
            if self.is_local:  # fsspec would also ask for the details of each.
                return sorted(os.listdir(self.path)) if os.path.isdir(self.path) else []
            paths = self.fs.ls(self.path, detail=False) if self.fs.isdir(self.path) else []
            # A folder made in a cloud's console is an empty object, which is listed inside itself.
            return sorted(map(posixpath.basename, {path.rstrip("/") for path in paths} - {self.path}))
        return []

    def filled_children(self) -> list[str]:
        """Return `children` without the empty folders that some object stores list after a deletion."""
        if not self.is_object_store:
            return self.children()
        below = [path for path in self.files() if path != self.path and not path.endswith("/")]
        return sorted({posixpath.relpath(path, self.path).partition("/")[0] for path in below})

    def files(self) -> list[str]:
        """Return the path of this file, or of every file below this folder."""
        self.fs.invalidate_cache()
        with suppress(FileNotFoundError), self._asking_for_key():
            return list(self.fs.find(self.path))
        return []

    def matches(self) -> list[str]:
        """Return the paths of the files and folders that this pattern stands for."""
        try:
            with self._reaching():
                return list(self.fs.glob(self.path))
        except AccessError:
            # fsspec asks about the pattern's folder itself, which a policy for what lies below it refuses.
            folder = next((above for above in self.ancestors if not glob.has_magic(above.path)), None)
            if folder is None:
                raise
        files = [Location(self.fs, path) for path in folder.files()]
        paths = {place.path for file in files for place in (file, *file.ancestors)}
        return list(filter(re.compile(glob_translate(self.path)).match, paths))

    def contents(self) -> tuple[set[str], set[str]]:
        """Return the paths of the files below it, and of the folders, with itself. A link is a file."""
        if self.is_object_store:
            return set(self.files()), set()
        with self._reaching():
            found = self.fs.find(self.path, withdirs=True, detail=True)
        folders = {self.path, *(path for path in found if found[path]["type"] == "directory")}
        return found.keys() - folders, folders

    def read(self, start: int | None = None, end: int | None = None) -> bytes:
        if self.is_local and end is not None:
            return _local_range(self.path, start or 0, end)
        with self._asking_for_key():
            return bytes(self.fs.cat_file(self.path, start=start, end=end))

    def open(self, **options: Any) -> Any:
        """Return a stream of the file's bytes. `options` are fsspec's."""
        with self._asking_for_key():
            stream = self.fs.open(self.path, "rb", **options)
        return stream if self.is_local else _RemoteStream(self, stream)

    def _make_parent(self) -> None:
        if not self.is_object_store:  # There it would make the bucket, however misspelt.
            self.fs.makedirs(self.parent.path, exist_ok=True)

    @contextmanager
    def create(self) -> Iterator[Any]:
        """Open for writing, with any missing folders above it."""
        with self._reaching():
            self._make_parent()
            stream = self.fs.open(self.path, "wb")
        with stream if self.is_local else _RemoteStream(self, stream) as guarded:
            yield guarded

    def partial(self) -> "Location":
        """Return a fresh name beside this one, for a file that is still being written."""
        return self.parent / f".{self.name[:40]}.{uuid.uuid4().hex[:8]}.partial"

    def write(self, content: bytes, *, durable: bool = False) -> None:
        """Write so that readers see all the old content or all the new; if `durable`, past a power cut."""
        if not self.is_local:
            with self.create() as file:
                file.write(content)
            return
        first = self.partial()
        try:
            with first.create() as file:
                if replaced := Permissions.of(self.path):
                    replaced.apply(first.path)
                file.write(content)
            if durable:
                sync([first.path, *folders_above(self.parent.path)])
            first.move_to(self)
        except BaseException:
            with suppress(OSError):
                os.unlink(first.path)
            raise
        if durable:
            sync([self.parent.path])

    def write_new(self, content: bytes) -> None:
        """Fail if the file exists. An object store decides that itself, in a conditional PUT."""
        with self._reaching():
            self._make_parent()
            self.fs.pipe_file(self.path, content, mode="create")

    def write_below(self, contents: Mapping[str, bytes]) -> None:
        """Write small files, by their paths from this folder. An object store takes them all at once."""
        if self.is_object_store and contents:
            with self._reaching():
                self.fs.pipe({(self / name).path: content for name, content in contents.items()})
        else:
            for name, content in contents.items():
                (self / name).write(content)

    def remove_if_empty(self) -> None:
        if not self.is_object_store:  # There it could only remove a bucket.
            with suppress(OSError):
                self.fs.rmdir(self.path)

    def remove_files(self, paths: Iterable[str]) -> None:
        """Delete these files of this filesystem; from an object store, a thousand to a request."""
        paths = set(paths)
        # `rm` would read brackets in a name as a pattern.
        together = {path for path in paths if self.is_object_store and not glob.has_magic(path)}
        with self._reaching():
            if together:
                self.fs.rm(sorted(together))
            for path in paths - together:
                with suppress(FileNotFoundError):
                    self.fs.rm_file(path)

    def remove(self) -> None:
        if not self.is_local:
            self.remove_files(self.files())
        elif self.exists():
            self.fs.rm(self.path, recursive=True)

    def move_to(self, target: "Location") -> None:
        if self.is_local:
            os.replace(self.path, target.path)
        else:
            self.copy_to(target)
            self.remove_files([self.path])

    def copy_to(self, target: "Location") -> None:
        """Copy this file within its filesystem. An object store does that itself."""
        with target._reaching():
            self.fs.cp_file(self.path, target.path)


def absolute(place: Location) -> str:
    """Return its whole path, or its URL."""
    return place.path if place.is_local else str(place.fs.unstrip_protocol(place.path))


def all_resolved(places: Iterable[Location]) -> Iterator[Location]:
    """Yield each place `resolved`. Following every path's links anew would take longer than a short read."""
    real_folder = cache(os.path.realpath)
    for place in places:
        folder, _, name = place.path.rpartition("/")
        if place.is_local and name not in ("", ".", "..") and not place.is_link:
            yield Location(place.fs, f"{real_folder(folder + '/').rstrip('/')}/{name}")
        else:
            yield place.resolved


class _RemoteStream(io.BufferedIOBase):
    """Classifies a server's errors where they arise. Above a parser, they would be taken for bad input."""

    def __init__(self, place: Location, stream: Any) -> None:
        self._place, self._stream = place, stream

    def _call(self, method: str, *args: Any) -> Any:
        with self._place._reaching():
            return getattr(self._stream, method)(*args)

    def readable(self) -> bool:
        return bool(self._stream.readable())

    def writable(self) -> bool:
        return bool(self._stream.writable())

    def seekable(self) -> bool:
        return bool(self._stream.seekable())

    def tell(self) -> int:
        return int(self._stream.tell())

    def seek(self, offset: int, whence: int = 0) -> int:
        # A seek outside the file is the reader's fault, and zipfile relies on the error that it gets.
        return int(self._stream.seek(offset, whence))

    def read(self, size: int | None = -1) -> bytes:
        return self._call("read", -1 if size is None else size)

    read1 = read

    def readline(self, size: int | None = -1) -> bytes:
        return self._call("readline") if size in (None, -1) else super().readline(size)

    def write(self, content: Any) -> int:
        return self._call("write", content)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._call("__exit__", None, None, None)


def _local_range(path: str, start: int, end: int) -> bytes:
    """Read with few system calls. fsspec and `open` take longer to open a small file than to read it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        data = b""
        while (at := start + len(data)) < end and (more := os.pread(descriptor, end - at, at)):
            data += more
        return data
    finally:
        os.close(descriptor)
