"""What a Tucker model says: each mode has components of its own, which the core ties together."""

import numpy as np

from tensormill.analysis.summaries.base import Columns, RankOneTerm, Summary
from tensormill.analysis.summaries.parts import Table
from tensormill.store.arrays import loaded


class TuckerSummary(Summary):
    modes_share_components = False

    def columns(self, mode: int) -> Columns:
        """Return the mode's columns, each of which weighs as much as its slice of the core."""
        core = np.moveaxis(self.model.arrays["core"], mode, 0)
        weights = np.hypot.reduce(core.reshape(len(core), -1), axis=1, initial=0)
        return Columns(np.arange(1, len(core) + 1), weights, [None] * len(core))

    def parts(self) -> dict[str, Table]:
        core, names = self.model.arrays["core"], tuple(mode.name for mode in self.model.modes)
        return {"core": Table(names, [np.arange(1, length + 1) for length in core.shape], core)}

    def evidence(self, column: int) -> list[RankOneTerm]:
        core, factors = self.model.arrays["core"][column], list(map(loaded, self.model.factors))
        return [
            (core[rest], [factor[:, at] for factor, at in zip(factors, (column, *rest), strict=True)])
            for rest in np.ndindex(core.shape)
        ]
