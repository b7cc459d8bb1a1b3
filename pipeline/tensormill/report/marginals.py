"""What one pass over a tensor's entries tells of each label, and of the values."""

from dataclasses import dataclass

import numpy as np

from tensormill.analysis.scanning import Scan
from tensormill.analysis.summaries.top_labels import squares_by_mode
from tensormill.kernels.coordinates import Entries, Tally


@dataclass(frozen=True, eq=False)
class Marginals:
    entries: list[Tally]
    """For each mode, how many entries each label has."""
    sums: list[Tally]
    shares: list[Tally]
    """For each mode, each label's share of the squared norm."""
    magnitudes: Tally
    """How many nonzero values lie in size from 2^k up to 2^(k + 1)."""

    @classmethod
    def of(cls, scan: Scan) -> "Marginals":
        order, totals = len(scan.tensor.modes), scan.tallies(_tallies, scan.tensor.norm)
        return cls(totals[:order], totals[order : 2 * order], totals[2 * order : -1], totals[-1])


def _tallies(entries: Entries, norm: float) -> list[Tally]:
    indices, values = entries
    return [
        *(Tally.of(rows) for rows in indices),
        *(Tally.of(rows, values) for rows in indices),
        *squares_by_mode(entries, norm),
        Tally.of(np.frexp(values[values != 0])[1] - 1),
    ]
