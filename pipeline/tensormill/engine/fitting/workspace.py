"""Where one fit computes, sets things aside and leaves its results."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.arrays.writing import write_panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.resources import machine_memory
from tensormill.engine.execution.session import session
from tensormill.engine.fitting.checkpoints import (
    Checkpoints,
    TwinRunError,
    remove_checkpoints,
    remove_unfinished_checkpoints,
)
from tensormill.engine.fitting.state import gather
from tensormill.engine.planning.memory_plan import MemoryPlan
from tensormill.spec.errors import InputError, OutputExistsError
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.fit import FitOptions
from tensormill.spec.options.rank import RankOptions
from tensormill.spec.sizes import in_units
from tensormill.store.arrays import METADATA, AnyArray
from tensormill.store.generations import Draft, drafting
from tensormill.store.location import Location
from tensormill.store.scratch import scratch_beside, temporary_folder


@dataclass(frozen=True)
class Workspace:
    executor: Executor
    scratch: Location
    draft: Draft | None = None
    """The output. Without one, results come to the caller and nothing can be resumed."""
    checkpoints: Checkpoints | None = None

    def check_room(self, memory_plan: MemoryPlan, result_bytes: int) -> None:
        """Refuse, before reading anything, a fit whose scratch files or results have nowhere to go."""
        resources = self.executor.resources
        room = resources.usable if resources.shares_memory else machine_memory()
        if self.draft is None and memory_plan.panel_rows and 2 * result_bytes > room:
            raise InputError(
                f"the factors take {in_units(result_bytes)}, which is too much to return: give an output"
            )
        if not memory_plan.scratch:
            return
        self.scratch.remove()  # What an earlier plan left.
        (self.scratch / "probe").write(b"probe")
        self.executor.check_sees([self.scratch / "probe"])
        if (
            self.scratch.is_local
            and (free := shutil.disk_usage(self.scratch.path).free) < memory_plan.scratch
        ):
            raise InputError(
                f"the fit needs up to {in_units(memory_plan.scratch)} of scratch files, and "
                f"{self.scratch.parent} has {in_units(free)} free: pass --scratch with a larger disk"
            )

    def deliver_factors(self, factors: Sequence[Panels]) -> tuple[AnyArray, ...]:
        return tuple(self.deliver({f"factor_{mode}": factor for mode, factor in enumerate(factors)}))

    def deliver(self, matrices: Mapping[str, Panels]) -> list[AnyArray]:
        """Have the workers write these to the output, or else bring them here."""
        if self.draft:
            return list(write_panels(matrices, self.draft.folder, self.executor))
        return [np.ascontiguousarray(gather(matrix, self.executor)) for matrix in matrices.values()]


@contextmanager
def workspace(options: ComputeOptions) -> Iterator[Workspace]:
    parent = options.scratch if isinstance(options, FitOptions | RankOptions) else None
    folder = temporary_folder() if parent is None else scratch_beside(Location.of(parent) / "tensormill")
    with folder as scratch, session(options) as executor:
        yield Workspace(executor, scratch)


@contextmanager
def resumable(options: FitOptions, output: Location, key: str) -> Iterator[Workspace]:
    """The block must commit the draft. If it does not, the checkpoints stay for the next run with `key`."""
    # The session ends first, so that no task is still writing when files are removed.
    with drafting(output, "model", overwrite=options.overwrite) as draft, ExitStack() as stack:
        remove_unfinished_checkpoints(output)
        scratch = draft.scratch
        if options.scratch:
            permissions = draft.permissions.folder if draft.permissions else None
            folder = scratch_beside(Location.of(options.scratch) / "tensormill", permissions)
            scratch = stack.enter_context(folder)
        executor = stack.enter_context(session(options))
        executor.check_sees([draft.folder / METADATA])
        try:
            yield Workspace(executor, scratch, draft, Checkpoints(draft, key, options.checkpoint_seconds))
        except TwinRunError as error:
            raise OutputExistsError(f"another run of this same fit is writing {output}") from error
    remove_checkpoints(output)
