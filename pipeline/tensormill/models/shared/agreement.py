"""Which of a model's components other starts found too.

Only a sketch of each start is kept: its factors' rows, with random signs, added into a fixed number of rows.
That keeps the cosines between columns exactly in a short mode, and to about 0.02 in a long one.
"""

from collections.abc import Sequence

import numpy as np

from tensormill.engine.arrays.panels import Panels, summed
from tensormill.engine.execution.graph import Node, small
from tensormill.models.shared.algebra import reciprocal

_ROWS = 2048
SAME_COLUMN = 0.9
"""Two components are the same if the geometric mean of their columns' cosines reaches this."""


def sketch_of(factors: Sequence[Panels]) -> Node:
    """Return an array of modes x rows x rank, with unit columns."""
    height, sketches = min(_ROWS, max(factor.axis.length for factor in factors)), []
    for factor in factors:
        parts = factor.axis.each(_folded, factor, factor.axis.ranges, height, factor.width)
        sketches.append(summed(parts, None))
    return small(_at_unit_length, *sketches)


def _folded(panel: np.ndarray, rows: range, height: int, width: int) -> np.ndarray:
    sketch = np.zeros((height, width))
    for fold in range(rows.start // height, -(-rows.stop // height)):
        first, end = max(rows.start, fold * height), min(rows.stop, (fold + 1) * height)
        window = slice(first - fold * height, end - fold * height)
        signs = np.random.default_rng(fold).choice([-1.0, 1.0], (height, 1))
        sketch[window] += signs[window] * panel[first - rows.start : end - rows.start, :width]
    return sketch


def _at_unit_length(*sketches: np.ndarray) -> np.ndarray:
    return np.array([sketch * reciprocal(np.linalg.norm(sketch, axis=0)) for sketch in sketches])


def found_by(sketches: Sequence[np.ndarray], best: int) -> np.ndarray:
    """Return, for each component of the start `best`, the number of other starts that have it."""
    others = np.delete(sketches, best, axis=0)
    congruences = (sketches[best].swapaxes(1, 2) @ others).prod(axis=1)
    return np.asarray((congruences.max(axis=2) >= SAME_COLUMN ** len(sketches[best])).sum(axis=0))
