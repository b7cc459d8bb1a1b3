"""What the data holds from role to role, to stand beside a DEDICOM model's traffic."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries
from tensormill.kernels.role_traffic import strongest_roles
from tensormill.recipes.weights import unweigh
from tensormill.spec.errors import DamagedStoreError
from tensormill.store.arrays import chunks_of, loaded
from tensormill.store.messages import MessageIndex
from tensormill.store.models import ModelData
from tensormill.store.sources import Piece
from tensormill.store.tensors import TensorData

if TYPE_CHECKING:
    import pyarrow as pa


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
    count = _count_mail if tensor.recipe.is_mail else _count_entries
    try:
        sums = count(tensor, _Members(model), executor)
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


def _count_entries(tensor: TensorData, members: _Members, executor: Executor) -> np.ndarray:
    norms = {
        at: loaded(mode.slice_norms) for at, mode in enumerate(tensor.modes) if mode.slice_norms is not None
    }
    shared = executor.share(members), executor.share(norms), tensor.recipe.weight
    return executor.over(tensor, _sum_entries, *shared).total("counting")


def _sum_entries(
    entries: Entries, members: _Members, norms: dict[int, np.ndarray], weight: str
) -> np.ndarray:
    """Sum the values with their weights undone, which counts just those rows that ingest kept."""
    indices, values = entries
    for mode, divisors in norms.items():
        values = values * divisors[indices[mode]]
    return members.sums(indices[0], indices[1], unweigh(values, weight))


def _count_mail(tensor: TensorData, members: _Members, executor: Executor) -> np.ndarray:
    """Count the store's rows, one for each message and recipient, since shares cannot be undone."""
    from tensormill.recipes.columns import from_strings

    shared = executor.share(members), executor.share(from_strings(tensor.modes[0].texts().tolist()))
    calls = [(piece, *shared) for piece in MessageIndex.of(tensor).pieces]
    return np.asarray(sum(executor.map(_count_rows, calls, "counting")))


def _count_rows(piece: Piece, members: _Members, labels: "pa.Array") -> np.ndarray:
    from tensormill.recipes.columns import from_dictionary, positions_in

    senders, recipients = (
        positions_in(from_dictionary(piece.dictionary(at)), labels)[piece.arrays[f"codes_{at}"].read()]
        for at in range(2)
    )
    return members.sums(senders, recipients, np.ones(len(senders)))
