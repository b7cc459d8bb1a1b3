"""Plain files around a store: finding inputs, and writing outputs that appear whole or not at all."""

import glob
import gzip
import posixpath
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from tensormill.spec.errors import InputError, OutputExistsError
from tensormill.store.location import Location, PathLike


def find_files(patterns: Sequence[PathLike], outside: Location | None = None) -> list[Location]:
    """Each file once, in the order given. A folder stands for the visible files below it.

    Files within `outside`, the store being written, are never inputs.
    """
    found: dict[str, Location] = {}
    for pattern in patterns:
        place = Location.of(pattern)
        matched = (
            [place.path] if place.exists() or not glob.has_magic(place.path) else place.fs.glob(place.path)
        )
        files = [
            Location(place.fs, path)
            for match in sorted(matched)
            for path in _files_at(Location(place.fs, match))
        ]
        if not (
            files := [file for file in files if outside is None or not str(file).startswith(f"{outside}/")]
        ):
            raise InputError(f"no file matches {pattern}")
        for file in files:
            found.setdefault(file.fs.unstrip_protocol(posixpath.normpath(file.path)), file)
    if not found:
        raise InputError("no input file was given")
    return list(found.values())


def _files_at(place: Location) -> list[str]:
    if not place.fs.isdir(place.path):
        return [place.path] if place.exists() else []
    return [
        path
        for path in sorted(place.fs.find(place.path))
        if not any(part.startswith((".", "_")) for part in posixpath.relpath(path, place.path).split("/"))
    ]


def check_target(target: Location, *, overwrite: bool) -> None:
    if target.fs.isdir(target.path):
        raise OutputExistsError(f"{target} is a folder; name a file")
    if target.exists() and not overwrite:
        raise OutputExistsError(f"{target} already exists; choose another output, or pass --overwrite")


@contextmanager
def atomically(target: Location) -> Iterator[Any]:
    """A stream whose bytes, compressed if the name ends in .gz, replace `target` when the block ends."""
    partial = target.parent / f".{target.name}.{uuid.uuid4().hex[:8]}.partial"
    compress = target.name.lower().endswith(".gz")
    try:
        with (
            partial.create() as raw,
            gzip.GzipFile(target.name, "wb", 4, raw) if compress else nullcontext(raw) as stream,
        ):
            yield stream
        target.fs.mv(partial.path, target.path)
    finally:
        partial.remove()
