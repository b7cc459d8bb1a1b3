"""The Tucker model: its ranks, its canonical form, and new slices. `hooi` fits it."""

import math
from collections.abc import Sequence

import numpy as np

from tensormill.engine.arrays.blocks import StripBlocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.loop import iterate
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.models.shared.algebra import gram_inverse, unfolded
from tensormill.models.shared.kruskal import leading_signs
from tensormill.models.shared.least_squares import placed
from tensormill.models.shared.solver import Aligned, DirectSolver
from tensormill.models.shared.warm_start import WarmStart
from tensormill.models.svd.safeguards import rounding
from tensormill.models.tucker.hooi import Hooi, compressed
from tensormill.spec.errors import InputError
from tensormill.spec.options.tucker import TuckerOptions
from tensormill.store.models import ModelData
from tensormill.store.ragged import refuse_ragged
from tensormill.store.tensors import TensorData


def _check(tensor: TensorData) -> None:
    refuse_ragged(tensor, "Tucker")
    tensor.refuse_unobserved("Tucker")


def ranks_of(tensor: TensorData, given: Sequence[int]) -> list[int]:
    """Return each mode's rank: no more than it has rows, or than the others have combinations."""
    if len(given) == 1:
        ranks = [min(given[0], length) for length in tensor.shape]
        return [min(rank, math.prod(ranks) // rank) for rank in ranks]
    if len(given) != len(tensor.modes):
        raise InputError(f"rank has {len(given)} numbers, but the tensor has {len(tensor.modes)} modes")
    for mode, rank in zip(tensor.modes, given, strict=True):
        if rank > mode.length:
            raise InputError(f"{mode.name} has {mode.length:,} rows, so its rank cannot be {rank:,}")
        if rank > (others := math.prod(given) // rank):
            raise InputError(
                f"the rank of {mode.name}, {rank:,}, exceeds the product of the other ranks, {others:,}"
            )
    return list(given)


def _requirements(shape: Sequence[int], ranks: Sequence[int], dtype: str) -> Requirements:
    """Ask for a product of the longest mode, which the engine allows for, as large as the largest Y."""
    y_shapes = [(length, math.prod(ranks) // rank) for length, rank in zip(shape, ranks, strict=True)]
    width = max(*ranks, *(-(-rows * columns // max(shape)) for rows, columns in y_shapes))
    grams = 3 * max(min(rows, columns) * columns for rows, columns in y_shapes)
    copies = (4 * max(ranks) + grams / sum(shape)) / width
    return Requirements(max(ranks), dtype, rank=width, copies=copies, named_rank=",".join(map(str, ranks)))


def _rotated(core: np.ndarray, factors: list[Panels], executor: Executor) -> np.ndarray:
    """Turn `factors` until, in every mode, the core's slices are orthogonal and of descending norm."""
    for mode, factor in enumerate(factors):
        turn, values, _ = np.linalg.svd(unfolded(core, mode), full_matrices=False)
        turn = turn * (values > rounding(factor.axis.dtype) * values[0])
        turned = factor @ turn
        signs = leading_signs(turned, executor)
        factors[mode] = turned.scaled(signs)
        core = np.moveaxis(np.tensordot(core, turn * signs, (mode, 0)), -1, mode)
    return np.ascontiguousarray(core)


class TuckerSolver(DirectSolver[TuckerOptions]):
    def requirements(self, tensor: TensorData, options: TuckerOptions) -> Requirements:
        _check(tensor)
        return _requirements(tensor.shape, ranks_of(tensor, options.rank), options.dtype)

    def fit(
        self, tensor: TensorData, options: TuckerOptions, work: Workspace, init: WarmStart | None
    ) -> ModelData:
        x, ranks = lay_out(tensor, self.requirements(tensor, options), work), ranks_of(tensor, options.rank)
        assert isinstance(x, StripBlocks)
        outcome = iterate(Hooi(x, ranks, options, work.executor, init), options, work)
        factors = outcome.results.factors
        core = _rotated(gather(outcome.results.core, work.executor).reshape(ranks), factors, work.executor)
        norms = [np.linalg.norm(unfolded(core, mode), axis=1) for mode in range(core.ndim)]
        warnings = [
            f"{mode.name} has rank {np.count_nonzero(slice_norms):,}, so its other components are zero"
            for mode, slice_norms in zip(tensor.modes, norms, strict=True)
            if not slice_norms.all()
        ]
        arrays = {"weights": max(norms, key=len) / x.scale, "core": core / x.scale}
        stored, metrics = work.deliver_factors(factors), outcome.metrics | {"ranks": ranks}
        return ModelData("tucker", tensor.modes, stored, arrays, outcome.history, metrics, warnings)

    def transform(
        self, model: ModelData, tensor: TensorData, mode: int, aligned: Aligned, work: Workspace
    ) -> np.ndarray:
        """Return least-squares rows of factor `mode` for the slices of `tensor`: Y G_(n)^+."""
        _check(tensor)
        core = model.arrays["core"]
        if not tensor.norm:
            return np.zeros((tensor.shape[mode], core.shape[mode]))
        x = lay_out(tensor, _requirements(tensor.shape, core.shape, "float64"), work)
        assert isinstance(x, StripBlocks)
        largest = np.abs(core).max()
        slices = unfolded(core, mode) / largest
        solver = slices.T @ gram_inverse(slices @ slices.T) / (largest * x.scale)
        rows = compressed(x, placed(x.axes, aligned), mode).times(solver, len(slices))
        return np.array(gather(rows, work.executor))
