"""Finding the input files that paths, patterns and folders stand for."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tensormill.spec.errors import InputError
from tensormill.spec.frames import GivenFrame
from tensormill.spec.options.base import FileKind
from tensormill.store.arrays import METADATA
from tensormill.store.lakehouse_tables import without_dead_files
from tensormill.store.location import Location, PathLike, absolute, all_resolved
from tensormill.store.memory_files import MemoryFiles
from tensormill.store.ownership import is_marked

EXPLORE_JOB, EXPLORE_REPORT = "explore.toml", "report.html"
EXPLORE_MARK = ".tensormill/explored"
"""A folder with this file holds the results of `explore`, which must not pass for data."""
_BOOKKEEPING = re.compile(
    r"\..*|__MACOSX|_(SUCCESS|temporary|delta_log|(common_|spark_)?metadata|(started|committed)_\w+)"
)


@dataclass(frozen=True, repr=False, eq=False)
class FrameFile(Location):
    """A frame among the input files. It has a name, but no bytes, and only the caller can open it."""

    given: GivenFrame

    def __repr__(self) -> str:
        return self.path


def find_files(
    patterns: Sequence[PathLike], outside: Location | None = None, *, of: FileKind = "tables"
) -> list[Location]:
    """Return each file once, in the order given. A folder stands for the visible files below it.

    Files within a store, within `outside` where one is about to be written, or in a folder of `explore` that
    lies below the one that is named, are never inputs.
    """
    if frames := [pattern for pattern in patterns if isinstance(pattern, GivenFrame)]:
        if len(frames) < len(patterns):
            raise InputError("give either frames or files, not both")
        names = [f"frames[{at}]" for at in range(len(frames))] if frames[1:] else frames
        return [FrameFile(MemoryFiles(), str(name), frame) for name, frame in zip(names, frames, strict=True)]
    found: dict[str, Location] = {}
    for pattern in patterns:
        place = Location.of(pattern)
        if outside is not None and outside.holds(place):
            raise InputError(f"the input {pattern} is the output, or lies inside it; choose another output")
        if place.is_folder and is_marked(place):
            raise InputError(f"{pattern} is a tensormill store, where files are needed")
        files = _outside_stores([file for match in _matches(place) for file in _files_at(match, of)])
        if not files:
            raise InputError(f"no file matches {pattern}")
        for file, real in zip(files, all_resolved(files), strict=True):
            found.setdefault(absolute(real), file)
    if not found:
        raise InputError("no input file was given")
    if not (current := without_dead_files(list(found.values()))):
        raise InputError(f"no file of {patterns[0]} is in the latest version of its Delta table")
    return current


def _matches(place: Location) -> list[Location]:
    """Expand a pattern, passing over hidden files as a shell does. A name that exists is no pattern."""
    if place.exists() or not glob.has_magic(place.path):
        return [place]
    pattern = place.path
    if place.is_local:
        literal = next(filter(Location.exists, place.ancestors)).path
        pattern = glob.escape(literal) + pattern.removeprefix(literal)
        paths = glob.glob(pattern, recursive=True)
    else:
        paths = place.matches()
    return [Location(place.fs, path.rstrip("/")) for path in sorted(paths)]


def _files_at(place: Location, of: FileKind) -> list[Location]:
    if not place.is_folder:
        return [place] if place.exists() else []
    return [
        Location(place.fs, path)
        for path in sorted(_local_files(place.path) if place.is_local else place.files())
        # A folder made in a cloud's console is an empty object, whose key ends in a slash.
        if not path.endswith("/")
        and path != place.path
        and not _is_hidden(path[len(place.path) :].lstrip("/").split("/"), of)
    ]


def _local_files(folder: str) -> Iterator[str]:
    """Yield the files below it. fsspec's `find` is far slower, and silently skips an unreadable folder."""
    try:
        entries = list(os.scandir(folder))
    except OSError:
        yield folder  # Unless it is hidden, the reader then says why it cannot be read.
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _local_files(entry.path)
        else:
            yield entry.path


def _is_hidden(parts: list[str], of: FileKind) -> bool:
    """Return whether to skip it. People name folders `_posts`, and a Maildir has `.Sent/cur`."""
    if parts[-1].startswith("~$"):  # Office keeps one beside each file that is open.
        return True
    if of == "text or mail":
        return _is_hidden(parts, "text") and _is_hidden(parts, "mail")
    if of == "tables":
        return any(part.startswith((".", "_")) for part in parts)
    if of == "text":
        return any(map(_BOOKKEEPING.fullmatch, parts))
    is_delivered = parts[-2:-1] in (["cur"], ["new"])
    return any(part.startswith(".") for part in (parts[-1:] if is_delivered else parts))


def _outside_stores(files: list[Location]) -> list[Location]:
    groups = (file.parent for file in files if file.path.endswith(f"/{METADATA}"))
    stores = tuple(f"{group.path}/" for group in groups if is_marked(group))
    results = (file.parent for file in files if file.path.endswith((f"/{EXPLORE_JOB}", f"/{EXPLORE_REPORT}")))
    stores += tuple(f"{folder.path}/" for folder in results if (folder / EXPLORE_MARK).exists())
    return [file for file in files if not file.path.startswith(stores)]
