"""Whether a tensor is a stack of square slices, and what its diagonal is."""

import math
from dataclasses import replace
from typing import NamedTuple

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries
from tensormill.spec.errors import InputError
from tensormill.store.modes import Mode
from tensormill.store.ragged import refuse_ragged
from tensormill.store.tensors import MappedPartition, Measure, TensorData


def _are_one_set(first: Mode, second: Mode) -> bool:
    return first.label_set is not None and first.label_set == second.label_set


def _difference(first: Mode, second: Mode) -> str | None:
    if first.length != second.length:
        return f"they have {first.length:,} and {second.length:,} rows"
    if _are_one_set(first, second) or first.labels is None or second.labels is None:
        return None
    left, right = first.texts(), second.texts()
    row = (left != right).argmax()
    return None if left[row] == right[row] else f"row {row + 1:,} is {left[row]!r} and {right[row]!r}"


def check_square(tensor: TensorData) -> None:
    refuse_ragged(tensor, "DEDICOM")
    if len(tensor.modes) not in (2, 3):
        raise InputError(
            "DEDICOM needs sender x recipient, or sender x recipient x time; "
            f"this tensor has {len(tensor.modes)} modes"
        )
    first, second, *others = tensor.modes
    if difference := _difference(first, second):
        remedy = f"--same {first.name},{second.name}"
        if others and (_are_one_set(first, *others) or _are_one_set(second, *others)):
            remedy = "the two that share labels first in --modes"
        raise InputError(
            f"DEDICOM needs the same labels in its first two modes, {first.name} and {second.name}, but "
            f"{difference}: ingest again with {remedy}"
        )


def _off_diagonal(entries: Entries) -> Entries:
    return entries.where(entries.indices[0] != entries.indices[1])


class _Diagonal(NamedTuple):
    cells: int
    is_zero: bool
    rest: Measure | None
    """The measure of the other entries, if it was asked for and the diagonal is not zero."""


def _inspect(entries: Entries, measured: bool) -> _Diagonal:
    values = entries.values[entries.indices[0] == entries.indices[1]]
    rest = Measure.of(_off_diagonal(entries)) if measured and values.any() else None
    return _Diagonal(len(values), not values.any(), rest)


def observed_part(tensor: TensorData, choice: str, executor: Executor) -> tuple[TensorData, bool]:
    """Return the entries to fit, and whether the diagonal is unobserved, by the `diagonal` option."""
    has_gaps = tensor.absent != "zero"
    is_known_empty = tensor.recipe.drop_self_loops and _are_one_set(*tensor.modes[:2])
    if not has_gaps and (choice == "fit" or is_known_empty):
        return tensor, choice != "fit"
    diagonals = executor.over(tensor, _inspect, has_gaps or choice == "skip").results()
    cells, whole = sum(diagonal.cells for diagonal in diagonals), math.prod(tensor.shape[1:])
    if has_gaps and (missing := whole * (tensor.shape[0] - 1) - (tensor.nnz - cells)):
        raise InputError(
            f"DEDICOM can leave only the diagonal unobserved, but {missing:,} other cells are too: "
            "if they are zeros, ingest again with --absent zero"
        )
    is_incomplete = has_gaps and cells < whole
    if is_incomplete and choice == "fit":
        raise InputError(
            f"{whole - cells:,} cells of the diagonal are unobserved, so it cannot be fitted: "
            "leave out --diagonal, or ingest again with --absent zero"
        )
    is_zero = all(diagonal.is_zero for diagonal in diagonals)
    if choice == "fit" or (choice == "auto" and not is_incomplete and not is_zero):
        return tensor, False
    partitions = [
        MappedPartition(partition, _off_diagonal, (), diagonal.rest) if diagonal.rest else partition
        for partition, diagonal in zip(tensor.partitions, diagonals, strict=True)
    ]
    return replace(tensor, partitions=partitions), True
