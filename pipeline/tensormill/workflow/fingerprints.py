"""Everything that a step's result depends on, as short digests."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any, Self

import xxhash

from tensormill.ingest.io.checksums import remembering
from tensormill.ingest.io.files import name_parts
from tensormill.ingest.io.map_files import maps_in
from tensormill.spec.errors import InputError, RunError
from tensormill.spec.options.base import recorded
from tensormill.spec.options.ingest import IngestOptions, TnsOptions
from tensormill.spec.options.text import DocumentOptions
from tensormill.store.failures import STORAGE_ERRORS
from tensormill.store.file_marks import MADE_FROM
from tensormill.store.generations import Generation
from tensormill.store.input_files import find_files
from tensormill.store.location import Location
from tensormill.workflow.jobs import Step
from tensormill.workflow.unnamed_inputs import surroundings


def digest_of(*facts: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(facts, sort_keys=True).encode())


def store_digest(store: Generation, step: Step) -> str:
    """Return a digest of the data and labels, and of how the rows were read if the step writes a file."""
    if step.command.writes == "tensor":  # It is made from the rows and the index, among the sources.
        records = {path: array.record for path, array in store.arrays.items() if path != MADE_FROM}
        return digest_of(store.description, records)
    ignored = ("sources",) if step.command.writes == "file" else ("sources", "summary")
    described = {name: part for name, part in store.description.items() if name not in ignored}
    arrays = {path: array.record for path, array in store.arrays.items() if not path.startswith("sources/")}
    return digest_of(described, arrays)


def _options_digest(step: Step) -> str:
    # Naming a column of documents, even by its default, overrules an index's layout or a file's extension.
    named = step.options.model_fields_set & DocumentOptions.model_fields.keys()
    layout = sorted(named) if isinstance(step.options, DocumentOptions) else []
    return digest_of(step.command.name, recorded(step.options), step.continues, layout)


def files_read(step: Step) -> list[Location]:
    if not step.file_patterns:
        return []
    files = find_files(step.file_patterns, of=step.command.file_kind)
    if isinstance(step.options, TnsOptions) and step.options.find_labels and not step.options.labels:
        # An append takes its maps from the store's first source, which may have any name.
        files += maps_in(files[0].parent, None if step.appends else [name_parts(file)[0] for file in files])
    return files


def _states(files: list[Location]) -> list[dict[str, Any]]:
    return [file.info() for file in files]


class Fingerprint:
    """What a step depends on. `outline` is known at once, and the files are hashed while it runs.

    A table's ingest hashes its plain files itself. A thread hashes any others.
    """

    def __init__(self, step: Step) -> None:
        self.stores = {role: Generation.open(Location.of(path)) for role, path in step.stores_read.items()}
        self._step, self.files = step, files_read(step)
        self._states = _states(self.files)
        self.outline = {
            "version": version("tensormill"),
            "options": _options_digest(step),
            "inputs": digest_of(
                {str(role): store_digest(store, step) for role, store in self.stores.items()},
                [(str(file), state["size"]) for file, state in zip(self.files, self._states, strict=True)],
                surroundings(step, self.stores),
            ),
        }

    def __enter__(self) -> Self:
        self._stop, self._stack = threading.Event(), ExitStack()
        self._hashes = self._stack.enter_context(remembering())
        pool = self._stack.enter_context(ThreadPoolExecutor(1, "tensormill-hash"))
        self._digests = pool.submit(self._hash)
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._stack.close()

    def _is_surveyed(self, file: Location) -> bool:
        return isinstance(self._step.options, IngestOptions) and not name_parts(file)[2]

    def _hash(self) -> list[str | None] | None:
        if not all(file.is_file for file in self.files):
            return None  # Reading a pipe would take its rows from the step.
        try:
            return [
                None if self._is_surveyed(file) else self._hashes.digest_of(file, state, self._stop)
                for file, state in zip(self.files, self._states, strict=True)
            ]
        except STORAGE_ERRORS:
            return None  # The step says why, when it reads the file itself.

    def contents(self) -> str | None:
        """Return a digest of the files; or None if the step and the hash may have read different bytes."""
        if (digests := self._digests.result()) is None:
            return None
        try:
            hashed = zip(digests, self.files, self._states, strict=True)
            digests = [found or self._hashes.checksum_of(file, state) for found, file, state in hashed]
            is_steady = files_read(self._step) == self.files and _states(self.files) == self._states
        except (*STORAGE_ERRORS, InputError, RunError):
            return None
        return digest_of(digests) if is_steady else None
