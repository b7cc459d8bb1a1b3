"""The public model."""

from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np

from tensormill.api.labelled import Labelled, mode_at, read_only
from tensormill.api.tensor import Tensor
from tensormill.spec.errors import InputError, hiding_credentials
from tensormill.store.arrays import loaded
from tensormill.store.generations import drafting
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData, commit_model


class Model(Labelled):
    """A fitted model. Its arrays are read-only: copy one to change it."""

    def __init__(self, data: ModelData) -> None:
        super().__init__(data.modes)
        self.data = data
        self.kind = data.model
        self.component_ids = read_only(data.component_ids)
        self.weights = read_only(data.arrays["weights"])
        self.rank = len(self.weights)
        self.parts = {name: read_only(array) for name, array in data.arrays.items()}
        """What the model consists of besides its factors, by name."""
        self.relative_error: float | None = data.metrics.get("relative_error")
        self.converged: bool | None = data.metrics.get("converged")
        self.options, self.warnings = deepcopy(data.options), list(data.warnings)
        sweeps = max(map(len, data.history.values()), default=0)
        self.history = np.empty(sweeps, [(name, column.dtype) for name, column in data.history.items()])
        """One row per sweep of the best start."""
        for name, column in data.history.items():
            self.history[name] = column

    @cached_property
    def factors(self) -> list[np.ndarray]:
        """Large ones are read from the store only now."""
        return [read_only(loaded(factor)) for factor in self.data.factors]

    def __repr__(self) -> str:
        error = "" if self.relative_error is None else f", relative error {self.relative_error:.6f}"
        return f"<Model {self.kind} of rank {self.rank}, {self._size()}{error}>"

    @hiding_credentials()
    def save(self, url: PathLike, *, overwrite: bool = False) -> None:
        with drafting(Location.of(url), "model", overwrite=overwrite) as draft:
            commit_model(draft, self.data)

    def transform(self, slices: Any, mode: int | str = -1, **options: Any) -> np.ndarray:
        """Project new slices of `mode` onto the model: one row each, comparable with `factors[mode]`.

        The other modes are matched by label. One slice may be given without `mode`, as a matrix for a
        three-mode model. `options` are `scheduler`, `threads` and `workers`.
        """
        from tensormill.api.opening import as_tensor
        from tensormill.api.projection import project

        tensor: Tensor = as_tensor(slices)
        return project(self.data, tensor.data, mode_at(self.data.modes, mode), options)

    def to_tensorly(self) -> Any:
        """A `CPTensor`, or of a Tucker model a `TuckerTensor`."""
        from tensorly.cp_tensor import CPTensor
        from tensorly.tucker_tensor import TuckerTensor

        return (TuckerTensor if self.kind == "tucker" else CPTensor)(self._core_and_factors())

    def to_pyttb(self) -> Any:
        """A `ktensor`, or of a Tucker model a `ttensor`."""
        import pyttb

        core, factors = self._core_and_factors()
        factors = [np.asfortranarray(factor, np.float64) for factor in factors]
        if self.kind == "tucker":
            return pyttb.ttensor(pyttb.tensor(core.astype(np.float64)), factors)
        return pyttb.ktensor(factors, core)

    def _core_and_factors(self) -> tuple[np.ndarray, list[np.ndarray]]:
        if self.kind not in ("cp", "svd", "tucker"):
            raise InputError(
                f"a {self.kind} model is neither a sum of rank-one terms nor a Tucker model; "
                "use its factors and parts"
            )
        core = self.parts["core"] if self.kind == "tucker" else self.weights
        return core.copy(), [factor.copy() for factor in self.factors]
