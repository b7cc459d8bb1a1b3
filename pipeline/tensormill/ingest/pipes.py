"""Pipes and standard input, which only the calling process can read, and only once."""

import re
import shutil
from dataclasses import dataclass

from tensormill.spec.errors import InputError
from tensormill.store.location import Location

_OWN_DESCRIPTOR = re.compile(r"/dev/stdin|/(?:dev|proc/self)/fd/\d+")


@dataclass(frozen=True, repr=False)
class _Copy(Location):
    """Goes by the name of its original, in messages and in the choice of a format."""

    original: str

    def __repr__(self) -> str:
        return self.original


def rereadable(file: Location, spare: Location) -> Location:
    """`file`, or if it is a pipe, a copy at `spare` that any worker can read."""
    if not file.is_local or (file.fs.isfile(file.path) and not _OWN_DESCRIPTOR.fullmatch(file.path)):
        return file
    with spare.create() as copy:
        try:
            with open(file.path, "rb") as stream:
                shutil.copyfileobj(stream, copy)
        except OSError as error:
            raise InputError(f"cannot read {file}: {error}") from None
    return _Copy(spare.fs, spare.path, str(file))
