"""The factors that a fit of CP begins with: random, an earlier model's, or a lower rank's."""

from collections.abc import Sequence

import numpy as np

from tensormill.engine.arrays.panels import Axis, Panels
from tensormill.models.cp.constraints import Constraints
from tensormill.models.shared.kruskal import unit_columns
from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.options.cp import CpOptions


def starting_factors(
    axes: Sequence[Axis], options: CpOptions, number: int, init: WarmStart | None, constraints: Constraints
) -> list[Panels]:
    """Return unit columns: uniform random, but `init`'s in the first start, and always in fixed modes."""
    factors = [axis.random(options.rank, (options.seed, number, mode)) for mode, axis in enumerate(axes)]
    if init is not None:
        if number == 0:
            factors = init.fill_in(factors)
        for mode in constraints.nonnegative:
            factors[mode] = factors[mode].map(np.abs)
        for mode in constraints.fixed:
            factors[mode] = axes[mode].from_array(init.factors[mode])
    return [unit_columns(factor) for factor in factors]


def grown_factors(
    lower: Sequence[Panels], options: CpOptions, number: int, constraints: Constraints
) -> list[Panels]:
    """Return unit columns: the live ones of a `lower` rank, then random ones, with signs where allowed."""
    factors = []
    for mode, old in enumerate(lower):
        signed = mode not in constraints.nonnegative
        new = old.axis.random(options.rank, (options.seed, number, mode), signed=signed)
        factors.append(unit_columns(new.map(_grown, old, old.column_dots(old))))
    return factors


def _grown(new: np.ndarray, old: np.ndarray, squares: np.ndarray) -> np.ndarray:
    grown = new.copy()
    np.copyto(grown[:, : len(squares)], old, where=squares > 0)
    return grown
