"""What the data holds from role to role, to stand beside a DEDICOM model's traffic."""

from dataclasses import replace

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries
from tensormill.kernels.role_traffic import strongest_roles
from tensormill.recipes.raw_amounts import raw_total
from tensormill.spec.errors import DamagedStoreError
from tensormill.store.arrays import chunks_of
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData


class _Members:
    """Each label's strongest role. Those with none are in a last, extra role."""

    def __init__(self, model: ModelData) -> None:
        self.roles = np.concatenate([strongest_roles(chunk) for _, chunk in chunks_of(model.factors[0])])
        self.size = len(model.component_ids) + 1
        self.skips_diagonal = model.metrics["diagonal"] == "skip"

    def sums(self, senders: np.ndarray, recipients: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Sum the `amounts` by the roles of their senders and recipients."""
        if self.skips_diagonal:
            amounts = np.where(senders == recipients, 0, amounts)
        pairs = self.roles[senders] * self.size + self.roles[recipients]
        return np.bincount(pairs, amounts, self.size**2).reshape(self.size, self.size)


def with_counts(model: ModelData, tensor: TensorData, executor: Executor) -> ModelData:
    """Return `model` with the part `counted`, from one pass over the messages or entries of `tensor`."""
    try:
        sums = raw_total(tensor, executor, _sum_entries, executor.share(_Members(model)))
    except DamagedStoreError as error:
        # An append may have replaced the tensor during a long fit, which is too much to lose for this.
        return replace(model, warnings=[*model.warnings, f"the traffic was not counted in the data: {error}"])
    if tensor.recipe.counts_rows:
        sums = np.rint(sums)
    without_role = float(sums[-1].sum() + sums[:-1, -1].sum())
    return replace(
        model,
        arrays=model.arrays | {"counted": sums[:-1, :-1].copy()},
        metrics=model.metrics | {"counted_without_role": without_role},
    )


def _sum_entries(entries: Entries, members: _Members) -> np.ndarray:
    return members.sums(entries.indices[0], entries.indices[1], entries.values)
