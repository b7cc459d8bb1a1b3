"""The activity of a DEDICOM model's roles in new slices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
from tensormill.spec.errors import InputError
from tensormill.store.arrays import RowSelection, loaded
from tensormill.store.models import ModelData
from tensormill.store.tensors import Measure, Partition, TensorData

_MOST_STEPS = 1000
_SETTLED = 1e-10


@dataclass(frozen=True, eq=False)
class _OnKnownRows:
    source: Partition
    measure: Measure
    order: list[int]
    rows: list[np.ndarray]
    skips_diagonal: bool

    def load(self) -> Entries:
        indices, values = self.source.load()
        senders, recipients, slices = indices[self.order]
        known = np.array([self.rows[0][senders], self.rows[1][recipients], slices])
        kept = (known.min(axis=0) >= 0) & ~(self.skips_diagonal & (known[0] == known[1]))
        return Entries(known.compress(kept, axis=1).astype(np.uint32), values[kept])


def _aligned(model: ModelData, tensor: TensorData, aligned: Sequence[RowSelection | None]) -> TensorData:
    """`tensor` as sender x recipient x slice, on the model's rows."""
    rows = {at: np.asarray(own.rows) for at, own in enumerate(aligned) if own is not None}
    (first, second), (new,) = rows, {0, 1, 2} - set(rows)
    known, given = ([mode.name.casefold() for mode in own.modes] for own in (model, tensor))
    order = [second, first] if known[1] == given[first] or known[0] == given[second] else [first, second]
    arguments = ([*order, new], [rows[at] for at in order], model.metrics["diagonal"] == "skip")
    partitions = [_OnKnownRows(partition, partition.measure, *arguments) for partition in tensor.partitions]
    return replace(tensor, modes=(*model.modes[:2], tensor.modes[new]), partitions=partitions)


def transform(
    model: ModelData, tensor: TensorData, mode: int, aligned: Sequence[RowSelection | None], work: Workspace
) -> np.ndarray:
    """Least-squares rows of D, with A and R fixed. Each begins as the fitted slice that is most like it."""
    if mode != 2 or tensor.absent != "zero":
        raise InputError("DEDICOM projects only new slices of its third mode, whose absent entries are zeros")
    tensor, rank = _aligned(model, tensor, aligned), len(model.component_ids)
    if not tensor.norm:
        return np.zeros((tensor.shape[2], rank))
    x = lay_out_slices(tensor, SliceRequirements(rank), work)
    roles, fitted = x.axes[0].from_array(model.factors[0]), loaded(model.factors[2]).astype(np.float64)
    largest = np.abs(model.arrays["flow"]).max() or 1.0
    flow = model.arrays["flow"] / largest
    gram, compressed = work.executor.fetch(roles.gram(), x.compressed(roles), keep=roles.parts)

    def diagonal(activity: np.ndarray) -> np.ndarray:
        if model.metrics["diagonal"] == "fit":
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
