"""Splitting counts at random into a part to fit and a part to be judged on.

Each event is held out with a fixed chance. The two parts of a Poisson count are then independent Poisson
counts, in every cell, so the absent ones need no mask.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries
from tensormill.spec.errors import InputError
from tensormill.store.tensors import TensorData

TOO_FEW_EVENTS = "there are too few events to hold some out, so give the rank as a number"
_MOST_TABULATED = 256
"""A larger count is split by the normal approximation."""


def cell_hashes(indices: np.ndarray, seed: int) -> np.ndarray:
    """Return 64 random bits for each cell, which follow from the seed and its coordinates alone."""
    mixed = np.full(indices.shape[1], np.random.SeedSequence(seed).generate_state(1, np.uint64))
    for rows in indices:
        for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
            mixed = (mixed + rows) * np.uint64(multiplier)
            mixed ^= mixed >> np.uint64(31)
    return mixed


@dataclass(frozen=True)
class Thinning:
    """A share of the events. A value that is not whole counts as the next whole number of equal events."""

    share: float
    seed: int

    def training(self, tensor: TensorData, executor: Executor) -> TensorData:
        return executor.measured(tensor.map(self.rest))

    def held(self, entries: Entries) -> np.ndarray:
        """Return the part of each value that is held out. No value may be negative."""
        from scipy.special import ndtri

        chances = ((cell_hashes(entries.indices, self.seed) >> np.uint64(24)) + 0.5) / 2.0**40
        events = np.maximum(np.ceil(entries.values), 1)
        small = np.minimum(events, _MOST_TABULATED)
        held = np.searchsorted(_distributions(self.share), small + chances) - small * (small + 1) / 2
        if (is_large := events > small).any():
            mean = events[is_large] * self.share
            held[is_large] = np.rint(mean + ndtri(chances[is_large]) * np.sqrt(mean * (1 - self.share)))
        return np.asarray(held.clip(0, events) * (entries.values / events))

    def rest(self, entries: Entries) -> Entries:
        values = entries.values - self.held(entries)
        return Entries(entries.indices, values).where(values > 1e-12 * entries.values)

    def products(self, entries: Entries, fitted: np.ndarray, unit: float) -> np.ndarray:
        """Return a model's products with both parts, the held-out squares, and one product's variance.

        `fitted` are its values at the entries, over `unit`, which is the norm of the training part.
        """
        held = self.held(entries) / unit
        event = entries.values / np.maximum(np.ceil(entries.values), 1) / unit
        return np.array(
            [(entries.values / unit - held) @ fitted, held @ fitted, held @ held, held * event @ fitted**2]
        )

    def squared_error(self, products: np.ndarray, training_error: float) -> tuple[float, float]:
        """Return the squared relative error on the held-out events, and the least gain that counts.

        A gain g has the standard error 2 sqrt(g v), where v is a cell's variance, so it must reach 4 v. One
        standard error is enough, since a component of noise makes the held-out fit worse.
        """
        (with_training, with_held, held_squares, spread), odds = products, self.share / (1 - self.share)
        if not held_squares:
            raise InputError(TOO_FEW_EVENTS)
        # The fit's own error gives the model's squared norm over all cells, with no pass over those.
        squares = max(training_error**2 - 1 + 2 * with_training, 1e-300)
        loss = max(0.0, 1 + (odds**2 * squares - 2 * odds * with_held) / held_squares)
        return float(loss), float(4 * spread / squares / held_squares)


@cache
def _distributions(share: float) -> np.ndarray:
    """Return n + P(Binomial(n, share) <= k) for each n and then each k, which makes one ascending table."""
    from scipy.special import bdtr

    events, held = np.tril_indices(_MOST_TABULATED + 1)
    return np.asarray(events + bdtr(held, events, share))
