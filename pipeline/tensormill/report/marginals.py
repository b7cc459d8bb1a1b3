"""What one pass over a tensor's entries tells of each label, and of the values."""

from dataclasses import dataclass

import numpy as np

from tensormill.kernels.coordinates import Tally
from tensormill.recipes.weights import slice_squares
from tensormill.store.tensors import TensorData


@dataclass(frozen=True, eq=False)
class Marginals:
    entries: list[Tally]
    """Per mode, how many each label has."""
    sums: list[Tally]
    shares: list[Tally]
    """Of the squared norm."""
    magnitudes: Tally
    """How many nonzero values lie in size from 2^k up to 2^(k + 1)."""

    @classmethod
    def of(cls, tensor: TensorData) -> "Marginals":
        order = len(tensor.modes)
        totals = [Tally(np.zeros(0, np.uint32), np.zeros(0))] * (3 * order) + [
            Tally(np.zeros(0, np.int32), np.zeros(0))
        ]
        for partition in tensor.partitions:
            indices, values = entries = partition.load()
            tallies = [
                *(Tally.of(own) for own in indices),
                *(Tally.of(own, values) for own in indices),
                *(slice_squares(entries, at, tensor.norm or 1) for at in range(order)),
                Tally.of(np.frexp(values[values != 0])[1] - 1),
            ]
            totals = list(map(Tally.total, zip(totals, tallies, strict=True)))
        return cls(totals[:order], totals[order : 2 * order], totals[2 * order : -1], totals[-1])
