"""Turning a factor, within its span, until each column has few large entries."""

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.state import gather
from tensormill.models.shared.algebra import reciprocal

_SETTLED = 1e-12
_DEPENDENT = 1e-13


def _cubes(panel: np.ndarray, turn: np.ndarray) -> np.ndarray:
    turned = panel @ turn
    return np.asarray(turned.T @ (turned * turned * turned))


def varimax(factor: Panels, gram: np.ndarray, executor: Executor, steps: int = 200) -> np.ndarray:
    """Return the T for which `factor @ T` has orthonormal columns whose squares vary most.

    For such columns that is the greatest sum of fourth powers.
    """
    values, vectors = np.linalg.eigh(gram)
    turn = vectors * reciprocal(np.sqrt(np.where(values > _DEPENDENT * values[-1], values, 0))) @ vectors.T
    for _ in range(steps):
        left, _, right = np.linalg.svd(gather(factor.total(_cubes, turn), executor))
        turn = turn @ (step := left @ right)
        if np.abs(step - np.eye(len(step))).max() < _SETTLED:
            break
    return np.asarray(turn)
