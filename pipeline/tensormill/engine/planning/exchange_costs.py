"""What workers pay to exchange a sweep's values, and how many of them are therefore worth using."""

import math
from collections.abc import Sequence

from tensormill.engine.execution.resources import Resources
from tensormill.engine.planning.memory_plan import MemoryPlan, Requirements, grid_of

# Processor seconds, from benchmarks/cluster_sweeps.py. A message and a byte count for both of their ends.
SECONDS_PER_BYTE = 0.7e-9
SECONDS_PER_MESSAGE = 0.3e-3
SECONDS_PER_ORDER = 0.3e-3
_WAITS_PER_MODE = 4
"""Partial products go to their owners, Gram matrices to one worker, an inverse back, and then the rows."""


def paying_workers(
    shape: Sequence[int], seconds: float, requirements: Requirements, memory: MemoryPlan, resources: Resources
) -> int:
    """Return the number of workers on which a sweep that takes one thread `seconds` is shortest."""

    def seconds_on(workers: int) -> float:
        grid = grid_of(shape, workers, requirements.whole_rows)
        rows = sum(length * (workers / segments - 1) for length, segments in zip(shape, grid, strict=True))
        sending = rows * (requirements.row_bytes + requirements.product_row_bytes) * SECONDS_PER_BYTE
        waiting = len(shape) * _WAITS_PER_MODE * SECONDS_PER_MESSAGE if workers > 1 else 0
        return (seconds / resources.threads + sending) / workers + waiting + workers * SECONDS_PER_ORDER

    # Fewer workers each hold more, and they keep half their room for other fits.
    fewest = resources.workers * min(1, 2 * memory.memory / resources.usable)
    fewest = resources.workers if memory.layer_entries else max(1, math.ceil(fewest))
    return min(range(fewest, resources.workers + 1), key=seconds_on)
