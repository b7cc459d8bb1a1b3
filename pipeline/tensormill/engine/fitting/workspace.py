"""Where one fit computes, sets things aside and leaves its results."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.arrays.writing import write_panels
from tensormill.engine.execution.session import session
from tensormill.engine.fitting.checkpoints import Checkpoints, TwinRunError
from tensormill.engine.fitting.state import gather
from tensormill.engine.planning.room import Room
from tensormill.spec.errors import OutputExistsError
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.fit import FitOptions
from tensormill.spec.options.rank import RankOptions
from tensormill.store.arrays import METADATA, AnyArray
from tensormill.store.commits import remove_abandoned_drafts
from tensormill.store.failures import STORAGE_ERRORS
from tensormill.store.generations import CHECKPOINTS, drafting, remove_store
from tensormill.store.location import Location
from tensormill.store.scratch import scratch_beside, temporary_folder


@dataclass(frozen=True)
class Workspace(Room):
    checkpoints: Checkpoints | None = None

    def deliver_factors(self, factors: Sequence[Panels]) -> tuple[AnyArray, ...]:
        return tuple(self.deliver({f"factor_{mode}": factor for mode, factor in enumerate(factors)}))

    def deliver(self, matrices: Mapping[str, Panels]) -> list[AnyArray]:
        """Have the workers write `matrices` to the output, or else bring them here."""
        if self.draft:
            return list(write_panels(matrices, self.draft.folder, self.executor))
        return [np.ascontiguousarray(gather(matrix, self.executor)) for matrix in matrices.values()]


@contextmanager
def workspace(options: ComputeOptions) -> Iterator[Workspace]:
    parent = options.scratch if isinstance(options, FitOptions | RankOptions) else None
    folder = temporary_folder() if parent is None else scratch_beside(Location.of(parent) / "tensormill")
    with folder as scratch, session(options) as executor:
        executor.name = _name_of(options)
        yield Workspace(executor, scratch)


@contextmanager
def resumable(options: FitOptions, output: Location, key: str) -> Iterator[Workspace]:
    """Yield a workspace whose draft the block must commit, or else its checkpoints stay under `key`."""
    # The session ends first, so that no task is still writing when files are removed.
    with drafting(output, "model", overwrite=options.overwrite) as draft, ExitStack() as stack:
        remove_unfinished_checkpoints(output)
        scratch = draft.scratch
        if options.scratch:
            permissions = draft.permissions.folder if draft.permissions else None
            folder = scratch_beside(Location.of(options.scratch) / "tensormill", permissions)
            scratch = stack.enter_context(folder)
        executor = stack.enter_context(session(options))
        executor.name = _name_of(options)
        executor.check_sees([draft.folder / METADATA])
        try:
            yield Workspace(executor, scratch, draft, Checkpoints(draft, key, options.checkpoint_seconds))
        except TwinRunError as error:
            raise OutputExistsError(f"another run of this same fit is writing {output}") from error
    remove_checkpoints(output)


def _name_of(options: ComputeOptions) -> str:
    """Return the word by which a dashboard shows the tasks, such as "cp" for `CpOptions`."""
    return type(options).__name__.removesuffix("Options").lower()


def remove_unfinished_checkpoints(output: Location) -> None:
    """Remove the checkpoints that runs were saving when they were killed."""
    with suppress(*STORAGE_ERRORS):
        for name in (output / CHECKPOINTS).children():
            remove_abandoned_drafts(output / CHECKPOINTS / name)


def remove_checkpoints(output: Location) -> None:
    """Remove every run's checkpoints. Once the output is committed, none that has begun can commit it."""
    with suppress(*STORAGE_ERRORS):
        for name in (output / CHECKPOINTS).children():
            remove_store(output / CHECKPOINTS / name)
        (output / CHECKPOINTS).remove_if_empty()
