"""What a kind of model must supply to be fitted, and what it may."""

from abc import abstractmethod
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any, Protocol, TypeVar

import numpy as np

from tensormill.engine.arrays.layout import dry_run
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.errors import InputError
from tensormill.spec.kinds import Kind
from tensormill.spec.options.fit import FitOptions
from tensormill.store.arrays import RowSelection
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

Options_contra = TypeVar("Options_contra", bound=FitOptions, contravariant=True)
Aligned = Sequence[RowSelection | None]
"""A model's factors in the order of a new tensor's modes and labels, with None for those to be found."""


class Solver(Protocol[Options_contra]):
    """The steps of a fit, in their order. A subclass needs only `fit`."""

    revision: int = 1
    """The version of the objective and the state. A checkpoint of another is not resumed."""
    weighs_numerals: bool = True
    """False if it leaves the numerals of text out, so that they have no weight in new documents either."""

    def check(self, tensor: TensorData, options: Options_contra, /) -> None:
        """Refuse what cannot be fitted, before any worker starts."""
        return

    def defaults(
        self, tensor: TensorData, options: Options_contra, start: ModelData | None, executor: Executor, /
    ) -> dict[str, Any]:
        """Return the options that were left open and follow from the data, or from the model `start`."""
        return {}

    def cut(self, tensor: TensorData, options: Options_contra, executor: Executor, /) -> TensorData:
        """Return a lazy view of the tensor, whose terms are then weighted."""
        return tensor

    def prepare(self, tensor: TensorData, options: Options_contra, executor: Executor, /) -> TensorData:
        """Return a lazy view of the weighted tensor to fit instead, such as an unfolding."""
        return tensor

    def requirements(self, tensor: TensorData, options: Options_contra, /) -> Requirements:
        """Return what the engine must make room for."""
        return Requirements(options.rank, options.dtype)

    def plan(self, tensor: TensorData, options: Options_contra, executor: Executor, /) -> dict[str, Any]:
        """Return what `--dry-run` prints."""
        return dry_run(tensor, self.requirements(tensor, options), executor)

    @abstractmethod
    def fit(
        self, tensor: TensorData, options: Options_contra, work: Workspace, init: WarmStart | None, /
    ) -> ModelData:
        """Return the model of the prepared tensor."""

    def finish(self, model: ModelData, given: TensorData, executor: Executor, /) -> ModelData:
        """Return the model with whatever it takes from the tensor as that was `given`."""
        return model

    def transform(
        self, model: ModelData, tensor: TensorData, mode: int, aligned: Aligned, work: Workspace, /
    ) -> np.ndarray:
        """Return the best rows of factor `mode` for the slices of `tensor`, with the rest held fixed."""
        raise InputError(f"a {model.model} model takes no new slices")


class DirectSolver(Solver[Options_contra]):
    """A solver that neither cuts nor prepares its tensor, so its `requirements` can refuse one at once."""

    def check(self, tensor: TensorData, options: Options_contra, /) -> None:
        self.requirements(tensor, options)


def solver_of(kind: Kind) -> Solver[Any]:
    if kind.solver is None:
        raise InputError(f"this version of tensormill has no solver for a {kind.name} model")
    solver: Solver[Any] = resolve_name(kind.solver)()
    return solver
