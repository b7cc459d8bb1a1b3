"""Copies of inputs: of pipes, which only the caller can read and only once, and of compressed files."""

import re
import shutil
from dataclasses import dataclass

from tensormill.spec.errors import InputError, RunError
from tensormill.store.failures import is_transient
from tensormill.store.location import Location

OWN_DESCRIPTOR = re.compile(r"/dev/stdin|/(?:dev|proc/self)/fd/\d+")


@dataclass(frozen=True, repr=False)
class Copy(Location):
    """Goes by the name of its original, in messages and in the choice of a format."""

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
    with spare.create() as copy:
        try:
            with open(file.path, "rb") as stream:
                shutil.copyfileobj(stream, copy)
        except OSError as error:
            raise (RunError if is_transient(error) else InputError)(f"cannot read {file}: {error}") from None
    return Copy(spare.fs, spare.path, file)
