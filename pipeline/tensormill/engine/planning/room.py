"""Where a fit's blocks, scratch files and results can go."""

import shutil
from dataclasses import dataclass

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.resources import machine_memory
from tensormill.engine.planning.memory_plan import MemoryPlan
from tensormill.spec.errors import InputError
from tensormill.spec.wording import in_units
from tensormill.store.generations import Draft
from tensormill.store.location import Location


@dataclass(frozen=True)
class Room:
    """The part of a workspace that laying out a tensor needs."""

    executor: Executor
    scratch: Location
    draft: Draft | None = None
    """The output. Without one, results come to the caller and nothing can be resumed."""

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
        free = shutil.disk_usage(self.scratch.path).free if self.scratch.is_local else memory_plan.scratch
        if free < memory_plan.scratch:
            raise InputError(
                f"the fit needs up to {in_units(memory_plan.scratch)} of scratch files, and "
                f"{self.scratch.parent} has {in_units(free)} free: pass --scratch with a larger disk"
            )
