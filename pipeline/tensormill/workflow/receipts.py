"""Notes beside an output that say which step wrote it, and from what.

A receipt is named after the step and the exact output, so runs never compete for one and none is a lock.
"""

import json
import os
from contextlib import suppress
from typing import Any

from tensormill.spec.errors import InputError
from tensormill.store.failures import STORAGE_ERRORS, AccessError
from tensormill.store.files import digest
from tensormill.store.generations import Generation
from tensormill.store.location import Location
from tensormill.workflow.fingerprints import digest_of
from tensormill.workflow.jobs import Step

STATE_FOLDER = ".tensormill"
_CLAIM = "claim"

Receipt = dict[str, Any]


def identity(place: Location) -> str | None:
    """Return a file's digest, or the name of a store's generation; None if there is neither."""
    place.fs.invalidate_cache()
    try:
        return digest(place) if place.is_file else Generation.open(place).folder.name
    except AccessError:
        raise
    except (InputError, FileNotFoundError):
        return None


def is_described_by(store: Generation, expected: dict[str, Any]) -> bool:
    """Whether each part of the store's description has at least the expected entries."""
    return all(
        store.description.get(part, {}).items() >= entries.items() for part, entries in expected.items()
    )


class Receipts:
    def __init__(self, job: Location, step: Step) -> None:
        assert step.output
        self.output = Location.of(step.output)
        self._is_store = step.command.writes != "file"
        # Relative, so that a job can be moved together with its outputs.
        is_local = job.is_local and self.output.is_local
        folder = self.output.parent.resolved.path
        self._owner = (os.path.relpath(job.resolved.path, folder) if is_local else str(job), step.name)

    def _file(self, place: Location, version: str) -> Location:
        name = digest_of(self._owner, place.name, version)
        return self.output.parent / STATE_FOLDER / "receipts" / f"{name}.json"

    def _read(self, place: Location, version: str) -> Receipt | None:
        with suppress(FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            return dict(json.loads(self._file(place, version).read()))
        return None

    def of(self, place: Location, version: str | None) -> Receipt | None:
        """Return the receipt for this version of an output, if this step wrote it."""
        if version is None:
            return None
        if (receipt := self._read(place, version)) or not self._is_store:
            return receipt
        claim = self._read(place, _CLAIM)
        if claim and claim["replaces"] != version and place.is_folder:
            return claim if is_described_by(Generation.open(place), claim["expected"]) else None
        return None

    def owns_output(self) -> bool:
        return self.of(self.output, identity(self.output)) is not None

    def write(self, place: Location, version: str, receipt: Receipt) -> None:
        self._file(place, version).write(json.dumps(receipt).encode(), durable=True)

    def remove(self, place: Location, version: str) -> None:
        with suppress(*STORAGE_ERRORS):  # A rival run was quicker, or it stays and matches no output.
            self._file(place, version).remove()

    def claim(self, receipt: Receipt, replaces: str | None, expected: dict[str, Any]) -> None:
        """Write what stands for the receipt, should the run be killed just after the store's commit."""
        self.write(self.output, _CLAIM, receipt | {"replaces": replaces, "expected": expected})

    def drop_claim(self) -> None:
        self.remove(self.output, _CLAIM)
