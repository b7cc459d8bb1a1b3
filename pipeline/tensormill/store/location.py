"""A path on any fsspec filesystem."""

import os
import posixpath
import uuid
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from tensormill.spec.errors import InputError, redact

PathLike = str | os.PathLike[str]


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
            return cls(*fsspec.core.url_to_fs(os.fspath(url)))
        except (ImportError, ValueError) as error:
            raise InputError(f"cannot use {url}: {error}") from None

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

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
        return bool(self.fs.isdir(self.path))

    def holds(self, other: "Location") -> bool:
        """Whether `other` is this place or lies below it."""
        return f"{other.resolved}/".startswith(f"{str(self.resolved).rstrip('/')}/")

    def __truediv__(self, child: str) -> "Location":
        return Location(self.fs, f"{self.path.rstrip('/')}/{child}")

    def __repr__(self) -> str:
        return self.path if self.is_local else redact(self.fs.unstrip_protocol(self.path))

    def exists(self) -> bool:
        return bool(self.fs.exists(self.path))

    def children(self) -> list[str]:
        self.fs.invalidate_cache(self.path)
        if not self.is_folder:
            return []
        return sorted(posixpath.basename(path.rstrip("/")) for path in self.fs.ls(self.path, detail=False))

    def read(self, start: int | None = None, end: int | None = None) -> bytes:
        return bytes(self.fs.cat_file(self.path, start=start, end=end))

    def create(self) -> Any:
        """Open for writing, with any missing folders above it."""
        self.fs.makedirs(self.parent.path, exist_ok=True)
        return self.fs.open(self.path, "wb")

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

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            self.fs.rmdir(self.path)

    def remove(self) -> None:
        if not self.is_local:
            # One by one, since `rm` would read brackets in the name as a pattern.
            for path in self.fs.find(self.path):
                self.fs.rm_file(path)
        elif self.exists():
            self.fs.rm(self.path, recursive=True)

    def move_to(self, target: "Location") -> None:
        if self.is_local:
            os.replace(self.path, target.path)
        else:
            self.fs.cp_file(self.path, target.path)
            self.remove()
