"""The Tucker model by higher-order orthogonal iteration (HOOI).

    minimise  |X - G x_1 U_1 ... x_N U_N|^2 / |X|^2,  where U_n'U_n = I

Factor n is I_n x r_n, and the core G is r_1 x ... x r_N. For each mode in turn:

    Y   = X_(n) kron(U_m for every other m)
    U_n = the leading left singular vectors of Y

The core is U_N'Y, and the squared error is |X|^2 - |G|^2. A sweep reads the nonzeros once per mode. It holds
one Y at a time, which has I_n rows and a column for each combination of the other modes' components.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tensormill.engine.arrays.blocks import StripBlocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import small
from tensormill.engine.fitting.loop import DictState, iterate_dicts
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.kernels.kronecker import kronecker_product
from tensormill.models.shared.algebra import gram_inverse, reciprocal, unfolded
from tensormill.models.shared.kruskal import leading_signs
from tensormill.models.shared.solver import Aligned, Solver
from tensormill.models.shared.warm_start import WarmStart
from tensormill.models.svd.lanczos import ROUNDING
from tensormill.spec.errors import InputError
from tensormill.spec.options.tucker import TuckerOptions
from tensormill.store.models import ModelData
from tensormill.store.ragged import refuse_ragged
from tensormill.store.tensors import TensorData

_RESOLVED_BY_GRAM = 1e-3
"""A singular value below this share of the first loses too many digits when it is squared."""


def _check(tensor: TensorData) -> None:
    refuse_ragged(tensor, "Tucker")
    tensor.refuse_unobserved("Tucker")


def ranks_of(tensor: TensorData, given: Sequence[int]) -> list[int]:
    """A mode holds no more components than it has rows, or than the others have combinations."""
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
    """The engine allows for a product of the longest mode, so that is as wide as makes it the largest Y."""
    widths = [math.prod(ranks) // rank for rank in ranks]
    width = max(*ranks, *(-(-own * length // max(shape)) for own, length in zip(widths, shape, strict=True)))
    grams = 3 * max(min(own, length) * own for own, length in zip(widths, shape, strict=True))
    copies = (4 * max(ranks) + grams / sum(shape)) / width
    return Requirements(max(ranks), dtype, rank=width, copies=copies, named_rank=",".join(map(str, ranks)))


def compressed(x: StripBlocks, factors: Sequence[Panels | None], mode: int) -> Panels:
    """Y."""
    ranks = [factor.width for at, factor in enumerate(factors) if factor and at != mode]
    return x.product(partial(kronecker_product, ranks), factors, mode, math.prod(ranks))


def _from_gram(gram: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy.linalg import eigh

    squares, vectors = eigh(gram, subset_by_index=(len(gram) - rank, len(gram) - 1), check_finite=False)
    return np.sqrt(squares[::-1].clip(0)), vectors[:, ::-1]


def _root(panel: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(panel, "r") if len(panel) > panel.shape[1] else panel)


def _from_roots(rank: int, *roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    vectors, values, _ = np.linalg.svd(np.vstack(roots).T, full_matrices=False)
    return values[:rank], vectors[:, :rank]


def _inverse_root(gram: np.ndarray) -> np.ndarray:
    """Of a matrix near the identity, but for rows and columns of zeros."""
    squares, vectors = np.linalg.eigh(gram + np.diag(gram.diagonal() == 0))
    return np.asarray(vectors / np.sqrt(squares) @ vectors.T * (gram.diagonal() > 0))


def leading_vectors(y: Panels, rank: int, executor: Executor) -> tuple[np.ndarray, Panels]:
    """The singular values and left vectors. A vector is zero if its value is."""
    if is_tall := y.axis.length > y.width:
        ((values, right),) = executor.fetch(small(_from_gram, y.gram(), rank), keep=y.parts, name="sweep")
    if not is_tall or values[-1] <= _RESOLVED_BY_GRAM * values[0]:
        ((values, right),) = executor.fetch(
            small(_from_roots, rank, *y.each(_root)), keep=y.parts, name="sweep"
        )
    values = values * (values > ROUNDING * np.finfo(y.axis.dtype).eps * values[0])
    left = y.times(right * reciprocal(values), rank)
    return values, left @ small(_inverse_root, left.gram())


def _metrics(kept: float) -> dict[str, float]:
    return {"objective": max(0.0, 1 - kept), "relative_error": max(0.0, 1 - kept) ** 0.5}


@dataclass
class Hooi:
    x: StripBlocks
    ranks: list[int]
    seed: int
    executor: Executor
    init: WarmStart | None
    noise: float
    results: tuple[str, ...] = ("factors", "core")

    def start(self, number: int) -> DictState:
        pairs = enumerate(zip(self.x.axes, self.ranks, strict=True))
        factors = [axis.random(rank, (self.seed, number, mode)) for mode, (axis, rank) in pairs]
        if self.init and not number:
            factors = self.init.fill_in(factors)
        return {"factors": [factor.qr()[0] for factor in factors]}

    def step(self, state: DictState, sweep: int) -> DictState:
        factors = list(state["factors"])
        for mode, rank in enumerate(self.ranks[:-1]):
            factors[mode] = leading_vectors(compressed(self.x, factors, mode), rank, self.executor)[1]
            self.executor.compute(factors[mode].parts, "sweep")  # This lets go of Y before the next is made.
        y = compressed(self.x, factors, len(factors) - 1)
        values, factors[-1] = leading_vectors(y, self.ranks[-1], self.executor)
        kept = float(np.square(values / self.x.norm).sum())
        return {"factors": factors, "core": y.inner(factors[-1]), "metrics": small(_metrics, kept)}


def _rotated(core: np.ndarray, factors: list[Panels], executor: Executor) -> np.ndarray:
    """Turn `factors` until, in every mode, the core's slices are orthogonal and of descending norm."""
    for mode, factor in enumerate(factors):
        turn, values, _ = np.linalg.svd(unfolded(core, mode), full_matrices=False)
        turn = turn * (values > ROUNDING * np.finfo(factor.axis.dtype).eps * values[0])
        turned = factor @ turn
        signs = leading_signs(turned, executor)
        factors[mode] = turned.scaled(signs)
        core = np.moveaxis(np.tensordot(core, turn * signs, (mode, 0)), -1, mode)
    return np.ascontiguousarray(core)


class TuckerSolver(Solver[TuckerOptions]):
    def check(self, tensor: TensorData, options: TuckerOptions) -> None:
        self.requirements(tensor, options)

    def requirements(self, tensor: TensorData, options: TuckerOptions) -> Requirements:
        _check(tensor)
        return _requirements(tensor.shape, ranks_of(tensor, options.rank), options.dtype)

    def fit(
        self, tensor: TensorData, options: TuckerOptions, work: Workspace, init: WarmStart | None
    ) -> ModelData:
        x, ranks = lay_out(tensor, self.requirements(tensor, options), work), ranks_of(tensor, options.rank)
        assert isinstance(x, StripBlocks)
        noise = 1e-14 if options.dtype == "float64" else 1e-7
        outcome = iterate_dicts(Hooi(x, ranks, options.seed, work.executor, init, noise), options, work)
        factors = outcome.results["factors"]
        core = _rotated(gather(outcome.results["core"], work.executor).reshape(ranks), factors, work.executor)
        norms = [np.linalg.norm(unfolded(core, mode), axis=1) for mode in range(core.ndim)]
        return ModelData(
            "tucker",
            tensor.modes,
            work.deliver_factors(factors),
            {"weights": max(norms, key=len) / x.scale, "core": core / x.scale},
            outcome.history,
            outcome.metrics | {"ranks": ranks},
            [
                f"{mode.name} has rank {np.count_nonzero(own):,}, so its other components are zero"
                for mode, own in zip(tensor.modes, norms, strict=True)
                if not own.all()
            ],
        )

    def transform(
        self, model: ModelData, tensor: TensorData, mode: int, aligned: Aligned, work: Workspace
    ) -> np.ndarray:
        """Least-squares rows of factor `mode` for the slices of `tensor`: Y G_(n)^+."""
        _check(tensor)
        core = model.arrays["core"]
        if not tensor.norm:
            return np.zeros((tensor.shape[mode], core.shape[mode]))
        x = lay_out(tensor, _requirements(tensor.shape, core.shape, "float64"), work)
        assert isinstance(x, StripBlocks)
        factors = [
            None if own is None else axis.from_array(own) for axis, own in zip(x.axes, aligned, strict=True)
        ]
        largest = np.abs(core).max()
        slices = unfolded(core, mode) / largest
        solver = slices.T @ gram_inverse(slices @ slices.T) / (largest * x.scale)
        return np.array(gather(compressed(x, factors, mode).times(solver, len(slices)), work.executor))
