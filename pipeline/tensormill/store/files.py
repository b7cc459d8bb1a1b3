"""Writing plain output files that appear whole or not at all."""

import fcntl
import gzip
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from typing import Any, Self

import xxhash

from tensormill.spec.errors import OutputExistsError, RunError
from tensormill.store.durability import folders_above, sync
from tensormill.store.location import Location
from tensormill.store.ownership import check_surroundings
from tensormill.store.permissions import Permissions
from tensormill.store.scratch import scratch_beside

_DIGEST_BYTES = 1 << 20


def check_target(target: Location, *, overwrite: bool) -> None:
    check_surroundings(target)
    if not target.exists():
        return
    if target.is_link or not target.is_file:
        raise OutputExistsError(f"{target} is a folder, a link or a device; name a file")
    if not overwrite:
        raise OutputExistsError(f"{target} already exists; choose another output, or pass --overwrite")


def digest(file: Location, stop: threading.Event | None = None) -> str:
    """Return a hash of the file's bytes, which means nothing if `stop` is set meanwhile."""
    state = xxhash.xxh3_128()
    with file.open() as stream:
        while not (stop and stop.is_set()) and (block := stream.read(_DIGEST_BYTES)):
            state.update(block)
    return state.hexdigest()


class Staged(ExitStack):
    """A file and its companions in one folder, which no other user can read until `publish`."""

    def __init__(self, target: Location) -> None:
        super().__init__()
        self._target = target

    def __enter__(self) -> Self:
        self._scratch = self.enter_context(scratch_beside(self._target, private=True))
        self._partials = {self._target: self._scratch / "0"}
        return self

    @contextmanager
    def writing(self, target: Location) -> Iterator[Any]:
        """Yield a stream, compressed if the name ends in .gz."""
        partial = self._partials.setdefault(target, self._scratch / str(len(self._partials)))
        compress = target.name.lower().endswith(".gz")
        with (
            partial.create() as raw,
            gzip.GzipFile(target.name, "wb", 4, raw) if compress else nullcontext(raw) as stream,
        ):
            yield stream

    @cached_property
    def digests(self) -> dict[Location, str]:
        return {target: digest(partial) for target, partial in self._partials.items()}

    def publish(self, may_replace: Callable[[Location], bool]) -> None:
        first, *companions = self._partials
        # An object store has no lock, so there a rival can only be noticed afterwards.
        expected = self.digests if companions and not first.is_local else {}
        if first.is_local:
            for target, partial in self._partials.items():
                if replaced := Permissions.of(target.path) or Permissions.of(first.path):
                    replaced.apply(partial.path)
            sync([*(partial.path for partial in self._partials.values()), *folders_above(first.parent.path)])
        with _locked(first.parent) if first.is_local else nullcontext():
            for target in self._partials:  # Something may have appeared there meanwhile.
                check_target(target, overwrite=may_replace(target))
            if companions:
                first.remove()  # Or a kill could leave it beside another export's companions.
            for target in (*companions, first):
                self._partials[target].move_to(target)
        if first.is_local:
            sync([first.parent.path])
        if any(not target.exists() or digest(target) != wanted for target, wanted in expected.items()):
            first.remove()
            raise RunError(f"another run was writing {first} at the same time; export it again")


@contextmanager
def _locked(folder: Location) -> Iterator[None]:
    """Hold the kernel's lock on the folder, which leaves no file and ends with the process."""
    descriptor = os.open(folder.path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
