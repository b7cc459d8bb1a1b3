"""The one place where a command's files are checked, staged and published."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from typing import Any

from tensormill.api.provenance import check_output
from tensormill.api.results import Result, WrittenTable
from tensormill.api.runs import Run
from tensormill.spec.options.base import WriteOptions
from tensormill.store.files import Staged
from tensormill.store.location import Location, PathLike
from tensormill.store.scratch import scratch_beside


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
        from tensormill.analysis.tables.frames import frames_of, write_frames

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
