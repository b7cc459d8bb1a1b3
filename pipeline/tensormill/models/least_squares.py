"""One factor's least-squares rows, given its product with the data and the others' Gram matrices."""

from collections.abc import Sequence

import numpy as np

from tensormill.engine.graph import Node, small
from tensormill.engine.panels import Axis, Panels
from tensormill.kernels.nonnegative import descend
from tensormill.models.algebra import hadamard
from tensormill.models.cp import inverse


def solved(old: Panels, product: Panels, grams: Sequence[Node | np.ndarray], nonnegative: bool) -> Panels:
    """If `nonnegative`, the rows only move from `old` towards the solution."""
    if nonnegative:
        return old.map(descend, product, small(hadamard, *grams))
    return product @ small(inverse, 0.0, *grams)


def constant(axis: Axis, row: np.ndarray) -> Panels:
    return axis.from_array(np.broadcast_to(row, (axis.length, len(row))))
