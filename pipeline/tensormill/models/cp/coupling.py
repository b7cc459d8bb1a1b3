"""`fit cmtf`: side matrices, lined up by label with the modes of a tensor and fitted with it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tensormill.engine.arrays.layout import dry_run
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.kernels.coordinates import Entries
from tensormill.models.cp.constraints import Constraints
from tensormill.models.cp.sides import SideMatrix, with_room_for
from tensormill.models.cp.solver import CpSolver
from tensormill.models.shared.solver import Solver
from tensormill.models.shared.warm_start import WarmStart
from tensormill.recipes.label_alignment import match_rows
from tensormill.spec.errors import InputError
from tensormill.spec.modes import find_mode
from tensormill.spec.options.cp import CmtfOptions
from tensormill.spec.options.fit import FitOptions
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData

_CP = CpSolver()
_UNNAMED = ["mode1", "mode2"]
"""The default names of a matrix's modes, which do not tell which mode of a tensor it describes."""
_ADDED_UP = ("memory_bytes", "scratch_bytes", "network_bytes_per_sweep", "scratch_bytes_per_sweep")


class Match(NamedTuple):
    """How a matrix lines up with a mode."""

    matrix: TensorData
    along: int
    """The matrix's mode that has the labels."""
    rows: np.ndarray
    """For each of those, the mode's row, or -1."""
    mode: Mode

    @classmethod
    def of(cls, matrix: TensorData, mode: Mode, name: str) -> "Match":
        """Match the matrix's rows, unless only its columns have the mode's name."""
        if len(matrix.modes) != 2:
            raise InputError(f"{name} must be a matrix, and has {len(matrix.modes)} modes")
        names = [matrix_mode.name.casefold() for matrix_mode in matrix.modes]
        along = int(names != _UNNAMED and names[0] != names[1] == mode.name.casefold())
        labelled = matrix.modes[along]
        if labelled.labels is None and mode.labels is None and labelled.length != mode.length:
            raise InputError(
                f"{name} has {labelled.length:,} rows and {mode.name} has {mode.length:,}, and neither has "
                "labels to match them by; if the tensor's last rows are empty, give its shape to ingest"
            )
        rows = match_rows(mode, replace(labelled, name=name), "the tensor")
        if (rows < 0).all():
            raise InputError(f"{name} shares no label with {mode.name}: its first is {labelled.texts()[0]!r}")
        if (counts := np.bincount(rows[rows >= 0])).max() > 1:
            raise InputError(f"{name} has several rows labelled {mode.texts()[counts.argmax()]!r}")
        return cls(matrix, along, rows, mode)

    @property
    def counts(self) -> dict[str, int]:
        matched = int((self.rows >= 0).sum())
        return {
            "matched_rows": matched,
            "missing_rows": self.mode.length - matched,
            "dropped_rows": len(self.rows) - matched,
        }

    def side(self, at: int, weight: float, executor: Executor) -> SideMatrix:
        executor.check_sees_store(self.matrix)
        partitions = executor.derive(self.matrix.partitions, _aligned, self.along, executor.share(self.rows))
        modes = (self.mode, self.matrix.modes[1 - self.along].detached())
        if not (matrix := TensorData(modes, partitions, self.matrix.absent)).norm:
            raise InputError(f"the matrix given for {self.mode.name} has only zeros in the rows that match")
        return SideMatrix(matrix, at, weight, np.isin(np.arange(self.mode.length), self.rows))


def _aligned(entries: Entries, along: int, rows: np.ndarray) -> Entries:
    kept = (matched := rows[entries.indices[along]]) >= 0
    indices = np.array([matched[kept], entries.indices[1 - along][kept]], np.uint32)
    return Entries(indices, entries.values[kept])


def _named_mode(matrix: TensorData, names: Sequence[str], name: str) -> int:
    folded = [*map(str.casefold, names)]
    for mode in matrix.modes:
        if mode.name.casefold() in folded:
            return folded.index(mode.name.casefold())
    raise InputError(
        f"{name} has the modes {', '.join(mode.name for mode in matrix.modes)}, and the tensor has "
        f"{', '.join(names)}: say which of those it describes with side_modes"
    )


def _matches(tensor: TensorData, options: CmtfOptions) -> list[tuple[int, Match]]:
    names, found = [mode.name for mode in tensor.modes], []
    for number, side in enumerate(options.side):
        name = f"side matrix {number + 1}"
        at = (
            find_mode(options.side_modes[number], names)
            if options.side_modes
            else _named_mode(side.data, names, name)
        )
        found.append((at, Match.of(side.data, tensor.modes[at], name)))
    return found


def _sides(
    tensor: TensorData, options: CmtfOptions, executor: Executor
) -> tuple[list[SideMatrix], list[Match]]:
    matches, orthogonal = _matches(tensor, options), Constraints.of(options, tensor.modes).orthogonal
    weights = np.broadcast_to(options.side_weights, len(matches)).tolist()
    sides = [match.side(at, weight, executor) for (at, match), weight in zip(matches, weights, strict=True)]
    for side in sides:
        if side.has_gaps and side.mode in orthogonal:
            raise InputError(f"{tensor.modes[side.mode].name} cannot be orthogonal: its side matrix has gaps")
    return sides, [match for _, match in matches]


def joint_plan(
    tensor: TensorData,
    wanted: Requirements,
    sides: Sequence[SideMatrix],
    options: FitOptions,
    executor: Executor,
) -> dict[str, Any]:
    """Return the tensor's plan, with the memory and traffic of its side matrices added."""
    plans = [dry_run(tensor, with_room_for(sides, wanted), executor)]
    plans += [dry_run(side.matrix, side.requirements(options), executor) for side in sides]
    return plans[0] | {name: sum(plan[name] for plan in plans) for name in _ADDED_UP}


class CmtfSolver(Solver[CmtfOptions]):
    check, requirements, transform = _CP.check, _CP.requirements, _CP.transform

    def plan(self, tensor: TensorData, options: CmtfOptions, executor: Executor) -> dict[str, Any]:
        sides, _ = _sides(tensor, options, executor)
        return joint_plan(tensor, self.requirements(tensor, options), sides, options, executor)

    def fit(
        self, tensor: TensorData, options: CmtfOptions, work: Workspace, init: WarmStart | None
    ) -> ModelData:
        sides, matches = _sides(tensor, options, work.executor)
        model = _CP.fit(tensor, options, work, init, sides)
        metrics, taken = dict(model.metrics), {mode.name.casefold() for mode in tensor.modes}
        factors, described = [], []
        for number, (factor, side, match) in enumerate(zip(model.sides, sides, matches, strict=True), 1):
            if (name := factor.mode.name).casefold() in taken:
                name += f" of side {number}"
            taken.add(name.casefold())
            factors.append(factor._replace(mode=replace(factor.mode, name=name)))
            error = metrics.pop(f"side_{number}_error")
            facts = {"mode": match.mode.name, "columns": name, "weight": side.weight, "relative_error": error}
            described.append(facts | match.counts)
        return replace(model, model="cmtf", sides=tuple(factors), metrics=metrics | {"sides": described})
