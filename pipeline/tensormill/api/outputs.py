"""The one place where a command's files are checked, staged and published, and the run they belong to."""

import uuid
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from tensormill.api.provenance import check_output
from tensormill.api.results import Result, WrittenTable
from tensormill.spec.options.base import WriteOptions
from tensormill.store.files import Staged
from tensormill.store.location import Location, PathLike
from tensormill.store.scratch import scratch_beside


def new_run_id() -> str:
    """Return an id that sorts by the time at which it was made."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z-{uuid.uuid4().hex[:6]}"


class Run:
    """A command on its own is a run with no past. A job's step knows what it wrote before."""

    def __init__(self, run_id: str | None = None) -> None:
        self.id = run_id or new_run_id()

    def wrote(self, file: Location) -> bool:
        """Whether `file` is an earlier result of the same work, and so may be replaced."""
        return False

    def will_publish(self, staged: Staged, result: dict[str, Any]) -> None:
        """Called when the files are complete, before any takes its name."""


class Output(ExitStack):
    """A file that a command on `store` writes, with any companions. None appears before `publish`."""

    def __init__(self, path: PathLike, store: Any, options: WriteOptions, run: Run | None = None) -> None:
        super().__init__()
        self.file, self.run = Location.of(path), run or Run()
        self._store, self._options = store, options
        self._staged: Staged | None = None
        self.check(self.file)
        self.format = options.output_format(self.file.name)

    def check(self, file: Location) -> None:
        """Refuse a file that is an input or a source, or that exists and may not be replaced."""
        check_output(file, self._store, self._options, overwrite=self._may_replace(file))

    def _may_replace(self, file: Location) -> bool:
        return self._options.overwrite or self.run.wrote(file)

    @cached_property
    def scratch(self) -> Location:
        """A folder for working files. It is beside the output, since workers may share no other."""
        return self.enter_context(scratch_beside(self.file))

    def writing(self, companion: Location | None = None) -> AbstractContextManager[Any]:
        """Open a stream to the staged file, or to a companion that has passed `check`."""
        self._staged = self._staged or self.enter_context(Staged(self.file))
        return self._staged.writing(companion or self.file)

    def write_table(self, pieces: Iterable[Mapping[str, Any]]) -> WrittenTable:
        from tensormill.analysis.tables.csv_and_parquet import frames_of, write_frames

        with self.writing() as stream:
            rows = write_frames(frames_of(pieces, self.format, self.run.id), self.format, stream)
        return WrittenTable(file=str(self.file), rows=rows, run_id=self.run.id)

    def publish(self, result: Result) -> None:
        """Give the staged files their names. If the command staged none, its table is written first."""
        if self._staged is None:
            result["table"] = self.write_table(result.pieces())
        assert self._staged
        self.run.will_publish(self._staged, result)
        self._staged.publish(self._may_replace)
