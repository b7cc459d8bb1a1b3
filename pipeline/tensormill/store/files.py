"""Plain files around a store: finding inputs, and writing outputs that appear whole or not at all."""

import glob
import gzip
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from tensormill.spec.errors import InputError, OutputExistsError
from tensormill.store.arrays import METADATA
from tensormill.store.location import Location, PathLike
from tensormill.store.ownership import check_surroundings, is_marked


def find_files(patterns: Sequence[PathLike], outside: Location | None = None) -> list[Location]:
    """Each file once, in the order given. A folder stands for the visible files below it.

    Files within a store, or within `outside` where one is about to be written, are never inputs.
    """
    found: dict[str, Location] = {}
    for pattern in patterns:
        place = Location.of(pattern)
        if outside is not None and outside.holds(place):
            raise InputError(f"the input {pattern} is the output, or lies inside it; choose another output")
        if place.is_folder and is_marked(place):
            raise InputError(f"{pattern} is a tensormill store, where files are needed")
        if not (files := _outside_stores([file for match in _matches(place) for file in _files_at(match)])):
            raise InputError(f"no file matches {pattern}")
        for file in files:
            found.setdefault(file.fs.unstrip_protocol(file.resolved.path), file)
    if not found:
        raise InputError("no input file was given")
    return list(found.values())


def _matches(place: Location) -> list[Location]:
    """As in a shell, a wildcard passes over hidden files; but a name that exists is never a pattern."""
    if place.exists() or not glob.has_magic(place.path):
        return [place]
    pattern = place.path
    if place.is_local:
        literal = next(filter(Location.exists, place.ancestors)).path
        pattern = glob.escape(literal) + pattern.removeprefix(literal)
        paths = glob.glob(pattern, recursive=True)
    else:
        paths = place.fs.glob(pattern)
    return [Location(place.fs, path.rstrip("/")) for path in sorted(paths)]


def _files_at(place: Location) -> list[Location]:
    if not place.is_folder:
        return [place] if place.exists() else []
    return [
        Location(place.fs, path)
        for path in sorted(place.fs.find(place.path))
        if not any(part.startswith((".", "_")) for part in posixpath.relpath(path, place.path).split("/"))
    ]


def _outside_stores(files: list[Location]) -> list[Location]:
    stores = tuple(
        f"{file.parent.path}/" for file in files if file.name == METADATA and is_marked(file.parent)
    )
    return [file for file in files if not file.path.startswith(stores)]


def check_target(target: Location, *, overwrite: bool) -> None:
    check_surroundings(target)
    if not target.exists():
        return
    if target.is_link or not target.fs.isfile(target.path):
        raise OutputExistsError(f"{target} is a folder, a link or a device; name a file")
    if not overwrite:
        raise OutputExistsError(f"{target} already exists; choose another output, or pass --overwrite")


@contextmanager
def atomically(target: Location, *, overwrite: bool) -> Iterator[Any]:
    """A stream whose bytes, compressed if the name ends in .gz, become `target` when the block ends."""
    partial = target.partial()
    compress = target.name.lower().endswith(".gz")
    try:
        with (
            partial.create() as raw,
            gzip.GzipFile(target.name, "wb", 4, raw) if compress else nullcontext(raw) as stream,
        ):
            yield stream
        check_target(target, overwrite=overwrite)  # Something may have appeared there meanwhile.
        partial.move_to(target)
    finally:
        partial.remove()
