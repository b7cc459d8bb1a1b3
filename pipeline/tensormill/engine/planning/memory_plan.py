"""What a fit keeps in memory and what it streams, and the refusal of one that cannot run either way."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import numpy as np

from tensormill.engine.execution.resources import Resources
from tensormill.kernels.buffers import padded_width
from tensormill.kernels.recycling import recycling
from tensormill.kernels.strips import scratch_bytes
from tensormill.spec.errors import InputError
from tensormill.spec.wording import in_units

LAYER_ENTRIES = 1 << 23
"""Streamed nonzeros are sorted and read in layers of at most this many."""
LEAST_TASK_BYTES = 96 << 20
MOST_CELLS = 20_000
_LAYER_BYTES_PER_ENTRY = 80
_UNEVEN = 1.3
"""The allowance for a worker's share being larger than the mean."""
_MOSTLY_EMPTY = 20


@dataclass(frozen=True)
class Requirements:
    """What a model needs of a plan."""

    width: int
    dtype: str = "float64"
    whole_rows: int | None = None
    """A mode whose every row, or slice, must lie within one strip of that mode."""
    products_only: bool = False
    """The model calls only `mttkrp` or `reweighted_mttkrp`, so the nonzeros may be kept as fibres."""
    reweights: bool = False
    """Its sweeps call the latter."""
    copies: float = 3
    """How many copies of the factors are held: before a sweep, after it, and one to work on or to write."""
    rank: int | None = None
    """The width of the factors, if they are built up from narrower products."""
    passes: int = 1
    """How often a sweep takes each mode's product."""
    effort: float | None = None
    """The work of a pass over that of least-squares CP. If known, workers that would not pay are left out."""
    named_rank: str | None = None
    """The rank as the user gave it, if that is not the width of the factors."""
    state_bytes: int = 0
    """What the model keeps for each nonzero, such as a sampler's labels."""
    whole_copies: tuple[tuple[str, int], ...] = ()
    """What every worker is given whole besides the panels that it reads, with its bytes."""

    @property
    def of_factors(self) -> "Requirements":
        return replace(self, width=self.rank or self.width)

    @property
    def row_bytes(self) -> int:
        return padded_width(self.width) * np.dtype(self.dtype).itemsize

    @property
    def product_row_bytes(self) -> int:
        return padded_width(self.width) * 8


@dataclass(frozen=True)
class MemoryPlan:
    memory: int
    """The estimated peak of arrays on each worker."""
    layer_entries: int | None = None
    """Set if the nonzeros stream from scratch files."""
    panel_rows: int | None = None
    """Set if the factors do too: the most rows that a panel may have."""
    scratch: int = 0
    has_room: bool = False
    """Whether as much again is spare, so that arrays may be kept to save making them again."""

    def recycling(self, resources: Resources) -> AbstractContextManager[None]:
        """Return a context that reuses arrays. Idle ones are not in `memory`."""
        return recycling() if self.has_room and resources.shares_memory else nullcontext()


def grid_of(shape: Sequence[int], blocks: int, only: int | None = None) -> list[int]:
    """Return each mode's segments. The mode with the longest is cut, which keeps a block's reads smallest."""
    grid, primes, divisor = [1] * len(shape), [], 2
    while blocks > 1:
        while blocks % divisor == 0:
            primes.append(divisor)
            blocks //= divisor
        divisor += 1
    for prime in reversed(primes):
        grid[int(np.argmax(np.divide(shape, grid))) if only is None else only] *= prime
    return grid


def strip_bytes(order: int) -> int:
    """Return the most that a nonzero takes in the strips of all modes."""
    return order * (4 * (order - 1) + 8)


def _panel_memory(shape: Sequence[int], requirements: Requirements, resources: Resources) -> float:
    """Return the bytes of the factors' copies, and on a worker of the rows its block reads and adds to."""
    factors = requirements.copies * sum(shape) * requirements.row_bytes / resources.workers
    if resources.shares_memory:
        return factors + max(shape) * requirements.product_row_bytes
    segments = np.divide(shape, grid_of(shape, resources.workers, requirements.whole_rows))
    block_rows = (2 + resources.threads) * segments.sum()
    return float(_UNEVEN * (factors + block_rows * requirements.product_row_bytes))


def plan_memory(
    shape: Sequence[int], nnz: int, requirements: Requirements, resources: Resources
) -> MemoryPlan:
    order, threads, requirements = len(shape), resources.threads, requirements.of_factors
    squares = (order + 4) * requirements.product_row_bytes * padded_width(requirements.width) * threads
    piece_bytes, panels = 4 * order + 8, _panel_memory(shape, requirements, resources) + squares
    entries: float = nnz * (piece_bytes + strip_bytes(order) + requirements.state_bytes)
    on_disk = nnz * (scratch_bytes(order) + requirements.state_bytes)
    if not resources.shares_memory:
        entries = _UNEVEN * (entries + nnz * piece_bytes) / resources.workers
    if panels + entries <= resources.usable:
        return MemoryPlan(int(panels + entries), has_room=2 * (panels + entries) <= resources.usable)

    def refusal(array_bytes: float, remedy: str) -> InputError:
        size = " x ".join(f"{length:,}" for length in shape)
        each = "" if resources.shares_memory else " a worker"
        return InputError(
            f"fitting {size} at rank {requirements.named_rank or f'{requirements.width:,}'} needs at least "
            f"{resources.named_limit_for(array_bytes)} of memory{each}, and the limit is "
            f"{in_units(resources.memory)}: {remedy}"
        )

    if (least := threads * LEAST_TASK_BYTES + 2 * squares) > resources.usable:
        remedy = "raise --memory-limit, or use fewer threads or a lower rank"
        raise refusal(min(least, panels + entries), remedy)
    layer = resources.task_memory // (_LAYER_BYTES_PER_ENTRY + requirements.state_bytes)
    layer = max(1, min(LAYER_ENTRIES, layer))
    layers = threads * min(layer, nnz)
    sorting = layers * _LAYER_BYTES_PER_ENTRY
    reading = layers * (strip_bytes(order) / order + requirements.state_bytes)
    if panels + reading <= resources.usable:
        peak = int(max(sorting, panels + reading))
        return MemoryPlan(peak, layer, scratch=on_disk, has_room=2 * peak <= resources.usable)

    if max(shape) > _MOSTLY_EMPTY * nnz:
        remedy = (
            "most rows are empty; if the indices are ids or times, `ingest table` makes them labels or bins"
        )
        raise refusal(panels + min(entries, reading), remedy)
    # A task holds a panel of each mode, or up to five of one mode.
    panel_bytes = (resources.task_memory - squares // threads) // (order + 4)
    rows = max(1, panel_bytes // requirements.product_row_bytes)
    cells = math.prod(-(-length // rows) for length in shape)
    whole = requirements.whole_rows
    if cells > MOST_CELLS or (whole is not None and cells > -(-shape[whole] // rows)):
        raise refusal(
            resources.usable * max(2, (cells / MOST_CELLS) ** (1 / sum(length > rows for length in shape))),
            "use more memory, fewer threads, a lower rank or --dtype float32",
        )
    spilled_row = int((requirements.copies + 1) * requirements.row_bytes + requirements.product_row_bytes)
    return MemoryPlan(resources.usable, layer, rows, on_disk + spilled_row * sum(shape))
