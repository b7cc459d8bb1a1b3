"""The factors that a fit of CP begins with: random, or an earlier model's."""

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
