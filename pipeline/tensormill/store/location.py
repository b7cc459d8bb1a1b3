"""A path on any fsspec filesystem."""

import glob
import os
import posixpath
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from tensormill.spec.errors import InputError, RunError, redact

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


class AccessError(InputError):
    """A remote filesystem refuses the credentials, or there are none."""


def _object_store_options(fs: Any) -> dict[str, Any]:
    names = [fs.protocol] if isinstance(fs.protocol, str) else fs.protocol
    return next((_OBJECT_STORES[name] for name in names if name in _OBJECT_STORES), {})


@dataclass(frozen=True, repr=False)
class Location:
    fs: Any
    path: str
    """Absolute, so that workers with another working folder agree on it."""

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
        except (ImportError, ValueError) as error:
            raise InputError(f"cannot use {url}: {error}") from None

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
        """Nearest first."""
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

    def holds(self, other: "Location") -> bool:
        """Whether `other` is this place or lies below it."""
        return f"{other.resolved}/".startswith(f"{str(self.resolved).rstrip('/')}/")

    def __truediv__(self, child: str) -> "Location":
        return Location(self.fs, f"{self.path.rstrip('/')}/{child}")

    def __repr__(self) -> str:
        return self.path if self.is_local else redact(self.fs.unstrip_protocol(self.path))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """Remote filesystems raise errors of their own libraries, which seldom name the place."""
        try:
            yield
        except (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, MemoryError):
            raise
        except Exception as error:
            if self.is_local:
                raise
            # No cloud's library is imported here, and each names its error for missing credentials alike.
            if isinstance(error, PermissionError) or "Credentials" in type(error).__name__:
                raise AccessError(f"no access to {self} ({error}); check the credentials") from None
            raise RunError(f"cannot reach {self}: {str(error) or type(error).__name__}") from None

    def exists(self) -> bool:
        with self._reaching():
            if not self.is_object_store:
                return bool(self.fs.exists(self.path))
            try:
                return bool(self.fs.info(self.path))  # `exists` takes any failure for a missing bucket.
            except FileNotFoundError:
                return False

    def children(self) -> list[str]:
        self.fs.invalidate_cache(self.path)
        with self._reaching(), suppress(FileNotFoundError):
            paths = self.fs.ls(self.path, detail=False) if self.fs.isdir(self.path) else []
            # A folder made in a cloud's console is an empty object, which is listed inside itself.
            return sorted(map(posixpath.basename, {path.rstrip("/") for path in paths} - {self.path}))
        return []

    def filled_children(self) -> list[str]:
        """Without the empty folders that some object stores go on listing after their files are deleted."""
        if not self.is_object_store:
            return self.children()
        below = [path for path in self.files() if path != self.path and not path.endswith("/")]
        return sorted({posixpath.relpath(path, self.path).partition("/")[0] for path in below})

    def files(self) -> list[str]:
        """The path of this file, or of every file below this folder."""
        self.fs.invalidate_cache()
        with self._reaching(), suppress(FileNotFoundError):
            return list(self.fs.find(self.path))
        return []

    def read(self, start: int | None = None, end: int | None = None) -> bytes:
        with self._reaching():
            return bytes(self.fs.cat_file(self.path, start=start, end=end))

    def _make_parent(self) -> None:
        if not self.is_object_store:  # There it would make the bucket, however misspelt.
            self.fs.makedirs(self.parent.path, exist_ok=True)

    @contextmanager
    def create(self) -> Iterator[Any]:
        """Open for writing, with any missing folders above it."""
        with self._reaching():
            self._make_parent()
            stream = self.fs.open(self.path, "wb")
        try:
            yield stream
        finally:
            with self._reaching():
                stream.__exit__(None, None, None)

    def partial(self) -> "Location":
        """A fresh name beside this one, for a file that is still being written."""
        return self.parent / f".{self.name[:40]}.{uuid.uuid4().hex[:8]}.partial"

    def write(self, content: bytes) -> None:
        """Readers see the whole of the old content or of the new."""
        first = self.partial() if self.is_local else self
        with first.create() as file:
            file.write(content)
        if self.is_local:
            first.move_to(self)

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
            with target._reaching():
                self.fs.cp_file(self.path, target.path)
            self.remove_files([self.path])
