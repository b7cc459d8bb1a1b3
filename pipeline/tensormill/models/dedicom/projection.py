"""The activity of a DEDICOM model's roles in new slices."""

from dataclasses import replace

import numpy as np

from tensormill.engine.arrays.slice_blocks import lay_out_slices
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.plan import SliceRequirements
from tensormill.kernels.coordinates import Entries
from tensormill.kernels.role_steps import improve_activity
from tensormill.models.dedicom.form import mostly_positive
from tensormill.models.dedicom.slices import mixers
from tensormill.models.shared.algebra import reciprocal
from tensormill.models.shared.solver import Aligned
from tensormill.spec.errors import InputError
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

_MOST_STEPS = 1000
_SETTLED = 1e-10


def _on_known_rows(entries: Entries, rows: list[np.ndarray], skips_diagonal: bool) -> Entries:
    indices, values = entries
    known = np.array([rows[0][indices[0]], rows[1][indices[1]], indices[2]])
    kept = (known.min(axis=0) >= 0) & ~(skips_diagonal & (known[0] == known[1]))
    return Entries(known.compress(kept, axis=1).astype(np.uint32), values[kept])


def transform(
    model: ModelData, tensor: TensorData, mode: int, aligned: Aligned, work: Workspace
) -> np.ndarray:
    """Return least-squares rows of D, with A and R fixed. Each begins as the most similar fitted slice."""
    if mode != 2 or tensor.absent != "zero":
        raise InputError("DEDICOM projects only new slices of its third mode, whose absent entries are zeros")
    rank, skips_diagonal = len(model.component_ids), model.metrics["diagonal"] == "skip"
    rows = [np.asarray(known.rows) for known in aligned if known]
    modes = (*model.modes[:2], tensor.modes[2])
    tensor = replace(tensor.map(_on_known_rows, rows, skips_diagonal), modes=modes)
    if not tensor.norm:
        return np.zeros((tensor.shape[2], rank))
    x = lay_out_slices(tensor, SliceRequirements(rank), work)
    roles, fitted = x.axes[0].from_array(model.factors[0]), loaded(model.factors[2]).astype(np.float64)
    largest = np.abs(model.arrays["flow"]).max() or 1.0
    flow = model.arrays["flow"] / largest
    gram, compressed = work.executor.fetch(roles.gram(), x.compressed(roles), keep=roles.parts)

    def diagonal(activity: np.ndarray) -> np.ndarray:
        if not skips_diagonal:
            return np.zeros((len(activity), rank, rank))
        return np.asarray(gather(x.compressed_diagonal(roles, None, mixers(flow, activity)), work.executor))

    patterns = mixers(flow, fitted)
    inverse_squares = reciprocal(((gram @ patterns @ gram - diagonal(fitted)) * patterns).sum(axis=(1, 2)))
    dots = np.maximum(np.tensordot(compressed, patterns, ((1, 2), (1, 2))), 0)
    nearest = (dots**2 * inverse_squares).argmax(axis=1)
    activity = fitted[nearest] * np.sqrt(np.abs(dots * inverse_squares)[np.arange(x.slices), nearest, None])
    for _ in range(_MOST_STEPS):
        before, whole = activity, compressed + diagonal(activity)
        activity = improve_activity(before, flow, gram, whole, signed=not model.metrics["nonnegative"])
        if np.abs(activity - before).max() <= _SETTLED * np.abs(activity).max():
            break
    return np.asarray(mostly_positive(activity) / np.sqrt(largest * x.scale))
