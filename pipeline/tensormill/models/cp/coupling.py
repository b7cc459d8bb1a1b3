"""`fit cmtf`: side matrices, lined up by label with the modes of a tensor and fitted with it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.engine.arrays.layout import dry_run
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.kernels.coordinates import Entries
from tensormill.models.cp.constraints import Constraints
from tensormill.models.cp.sides import SideMatrices, SideMatrix, with_room_for
from tensormill.models.cp.solver import CpSolver
from tensormill.models.shared.solver import Solver
from tensormill.models.shared.warm_start import WarmStart
from tensormill.recipes.label_alignment import match_rows
from tensormill.spec.errors import InputError
from tensormill.spec.modes import find_mode
from tensormill.spec.options.cp import CmtfOptions
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData

_CP = CpSolver()
_UNNAMED = ["mode1", "mode2"]
"""The default names of a matrix's modes, which do not tell which mode of a tensor it describes."""
_ADDED_UP = (
    "memory_bytes",
    "scratch_bytes",
    "network_bytes_per_sweep",
    "exchange_seconds_per_sweep",
    "scratch_bytes_per_sweep",
)


def side_matrix(
    matrix: TensorData, name: str, mode: Mode, at: int, weight: float, executor: Executor
) -> SideMatrix:
    """Return `matrix` on the rows of `mode`, the tensor's mode `at`.

    Its rows are matched by label, unless only its columns have the mode's name.
    """
    if len(matrix.modes) != 2:
        raise InputError(f"{name} must be a matrix, and has {len(matrix.modes)} modes")
    names = [matrix_mode.name.casefold() for matrix_mode in matrix.modes]
    along = int(names != _UNNAMED and names[0] != names[1] == mode.name.casefold())
    rows = _matched_rows(replace(matrix.modes[along], name=name), mode)
    executor.check_sees_store(matrix)
    partitions = executor.derive(matrix.partitions, _aligned, along, executor.share(rows))
    aligned = TensorData((mode, matrix.modes[1 - along].detached()), partitions, matrix.absent)
    if not aligned.norm:
        raise InputError(f"the matrix given for {mode.name} has only zeros in the rows that match")
    known = np.isin(np.arange(mode.length), rows)
    matched, dropped = int(known.sum()), int((rows < 0).sum())
    counts = {"matched_rows": matched, "missing_rows": mode.length - matched, "dropped_rows": dropped}
    return SideMatrix(aligned, at, weight, known, counts)


def _matched_rows(side: Mode, mode: Mode) -> np.ndarray:
    """Return the row of `mode` for each label of a side matrix, or -1."""
    if side.labels is None and mode.labels is None and side.length != mode.length:
        raise InputError(
            f"{side.name} has {side.length:,} rows and {mode.name} has {mode.length:,}, and neither has "
            "labels to match them by; if the tensor's last rows are empty, give its shape to ingest"
        )
    rows = match_rows(mode, side, "the tensor")
    if (rows < 0).all():
        raise InputError(f"{side.name} shares no label with {mode.name}: its first is {side.texts()[0]!r}")
    if (counts := np.bincount(rows[rows >= 0])).max() > 1:
        raise InputError(f"{side.name} has several rows labelled {mode.texts()[counts.argmax()]!r}")
    return rows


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


def _sides(tensor: TensorData, options: CmtfOptions, executor: Executor) -> list[SideMatrix]:
    names, sides = [mode.name for mode in tensor.modes], []
    weights = np.broadcast_to(options.side_weights, len(options.side)).tolist()
    for number, given in enumerate(options.side):
        name, chosen = f"side matrix {number + 1}", options.side_modes
        at = find_mode(chosen[number], names) if chosen else _named_mode(given.data, names, name)
        sides.append(side := side_matrix(given.data, name, tensor.modes[at], at, weights[number], executor))
        if side.has_gaps and at in Constraints.of(options, tensor.modes).orthogonal:
            raise InputError(f"{names[at]} cannot be orthogonal: its side matrix has gaps")
    return sides


def joint_plan(
    tensor: TensorData, wanted: Requirements, sides: SideMatrices, executor: Executor
) -> dict[str, Any]:
    """Return the tensor's plan, with the memory and traffic of its side matrices added."""
    plans = [dry_run(tensor, with_room_for(sides, wanted), executor)]
    plans += [dry_run(side.matrix, side.requirements(wanted), executor) for side in sides]
    totals = {name: sum(plan[name] for plan in plans) for name in _ADDED_UP}
    copies = {what: size for plan in plans for what, size in plan["whole_copies"].items()}
    return plans[0] | totals | {"whole_copies": copies}


class CmtfSolver(Solver[CmtfOptions]):
    check, requirements, transform = _CP.check, _CP.requirements, _CP.transform

    def plan(self, tensor: TensorData, options: CmtfOptions, executor: Executor) -> dict[str, Any]:
        sides = _sides(tensor, options, executor)
        return joint_plan(tensor, self.requirements(tensor, options), sides, executor)

    def fit(
        self, tensor: TensorData, options: CmtfOptions, work: Workspace, init: WarmStart | None
    ) -> ModelData:
        sides = _sides(tensor, options, work.executor)
        model = _CP.fit(tensor, options, work, init, sides)
        metrics, taken = dict(model.metrics), {mode.name.casefold() for mode in tensor.modes}
        factors, described = [], []
        for number, (factor, side) in enumerate(zip(model.sides, sides, strict=True), 1):
            if (name := factor.mode.name).casefold() in taken:
                name += f" of side {number}"
            taken.add(name.casefold())
            factors.append(factor._replace(mode=replace(factor.mode, name=name)))
            facts = {"mode": tensor.modes[side.mode].name, "columns": name, "weight": side.weight}
            described.append(facts | {"relative_error": metrics.pop(f"side_{number}_error")} | side.counts)
        return replace(model, model="cmtf", sides=tuple(factors), metrics=metrics | {"sides": described})
