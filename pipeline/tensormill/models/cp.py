"""PARAFAC (CP) by alternating least squares.

    minimise  (|X - sum_r w_r a1_r x ... x aN_r|^2 + ridge * sum_r w_r^2) / |X|^2

Factor n is I_n x rank. For each mode in turn, with G_m = A_m'A_m and Gamma the elementwise product of
the other modes' G:

    A_n = mttkrp(X, n) (Gamma + ridge * diag(Gamma))^+

The weights stay inside the factors until the end, which saves a pass over each. A sweep reads the
nonzeros once per mode, or twice in all if they form long fibres. It holds the factors twice (before and
after), and one product.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tensormill.engine.blocks import Blocks
from tensormill.engine.executor import Executor
from tensormill.engine.graph import Node, small
from tensormill.engine.holding import Demands
from tensormill.engine.layout import lay_out
from tensormill.engine.loop import State, gather, iterate, nodes_of
from tensormill.engine.panels import Panels
from tensormill.engine.workspace import Workspace
from tensormill.models.algebra import gram_inverse, gram_of, hadamard, reciprocal
from tensormill.models.kruskal import canonical, diagnose
from tensormill.models.warm_start import WarmStart
from tensormill.spec.errors import InputError
from tensormill.spec.fit_options import CpOptions
from tensormill.store.arrays import RowSelection
from tensormill.store.models import ModelData
from tensormill.store.ragged import refuse_ragged
from tensormill.store.tensors import TensorData

_FIRST_EXTRAPOLATION = 6
_FAILURES_PER_POWER = 4


def metrics(norm: float, ridge: float, dots: np.ndarray, *grams: np.ndarray) -> dict[str, float]:
    """`dots` pairs the columns of any one factor with those of its mttkrp."""
    gamma = hadamard(*grams)
    error = max(0.0, float(1 + (gamma.sum() - 2 * dots.sum()) / norm**2))
    return {"objective": error + ridge * float(gamma.trace()) / norm**2, "relative_error": error**0.5}


def inverse(ridge: float, *grams: np.ndarray) -> np.ndarray:
    return gram_inverse(hadamard(*grams), ridge)


def unit_columns(factor: Panels) -> Panels:
    return factor @ small(_inverse_norms, factor.column_dots(factor))


def _inverse_norms(squares: np.ndarray) -> np.ndarray:
    return np.diag(reciprocal(np.sqrt(squares)))


def _beyond(new: np.ndarray, old: np.ndarray, jump: float) -> np.ndarray:
    return old + jump * (new - old)


@dataclass
class Als:
    x: Blocks
    options: CpOptions
    executor: Executor
    init: WarmStart | None
    results: tuple[str, ...] = ("factors", "grams")
    noise: float = 1e-15

    def start(self, number: int) -> State:
        factors = [
            axis.random(self.options.rank, (self.options.seed, number, mode))
            for mode, axis in enumerate(self.x.axes)
        ]
        if self.init is not None and number == 0:
            factors = self.init.fill_in(factors)
        factors = [unit_columns(factor) for factor in factors]
        return {"factors": factors, "grams": [factor.gram() for factor in factors], "failures": 0}

    def step(self, state: State, sweep: int) -> State:
        product = None
        if "previous" in state:
            state, product = self._extrapolate(state, sweep)
        factors, grams = list(state["factors"]), list(state["grams"])
        for mode in range(len(factors)):
            if mode or product is None:
                product = self.x.mttkrp(factors, mode)
            factors[mode] = product @ small(inverse, self.options.ridge, *grams[:mode], *grams[mode + 1 :])
            if sweep == 0 and mode < len(factors) - 1:
                # A poor start explains so little that products of such factors could underflow.
                factors[mode] = unit_columns(factors[mode])
            grams[mode] = factors[mode].gram()
        assert product is not None
        result = {"factors": factors, "grams": grams, "failures": state["failures"]}
        if self.options.extrapolate and sweep % 2 and sweep + 1 >= _FIRST_EXTRAPOLATION:
            result["previous"] = state["factors"]
        return result | {"metrics": self._metrics(product, factors[-1], grams)}

    def _extrapolate(self, state: State, sweep: int) -> tuple[State, Panels | None]:
        """Bro's line search. If the trial is kept, the product that judged it also begins the sweep."""
        jump = sweep ** (1 / (2 + state["failures"] // _FAILURES_PER_POWER))
        factors = [
            new.map(_beyond, old, jump) for new, old in zip(state["factors"], state["previous"], strict=True)
        ]
        grams, product = [factor.gram() for factor in factors], self.x.mttkrp(factors, 0)
        trial, current = self.executor.fetch(
            self._metrics(product, factors[0], grams),
            state["metrics"],
            keep=nodes_of([factors, grams, product]),
        )
        if trial["objective"] < current["objective"] - self.noise:
            return state | {"factors": factors, "grams": grams}, product
        return state | {"failures": state["failures"] + 1}, None

    def _metrics(self, product: Panels, factor: Panels, grams: Sequence[Node]) -> Node:
        return small(metrics, self.x.norm, self.options.ridge, product.column_dots(factor), *grams)


def _check(tensor: TensorData) -> None:
    refuse_ragged(tensor, "CP")
    if len(tensor.modes) < 3:
        raise InputError(f"CP needs a tensor with 3 or more modes; this one has {len(tensor.modes)}")
    if tensor.absent != "zero":
        raise InputError("CP reads an absent entry as zero, but this tensor's absent entries are unobserved")


def demands(tensor: TensorData, options: CpOptions) -> Demands:
    _check(tensor)
    # The best start so far is kept, and so are the sweep before last and a trial step beyond it.
    copies = Demands.copies + (options.starts > 1) + 2 * options.extrapolate + (options.init is not None)
    return Demands(options.rank, options.dtype, products_only=True, copies=copies)


def fit(tensor: TensorData, options: CpOptions, work: Workspace, init: WarmStart | None) -> ModelData:
    x, executor = lay_out(tensor, demands(tensor, options), work), work.executor
    noise = 1e-15 if options.dtype == "float64" else 1e-9
    outcome, scale = iterate(Als(x, options, executor, init, noise=noise), options, work), x.scale
    del x
    grams = gather(outcome.results["grams"], executor)
    weights, factors, congruence = canonical(outcome.results.pop("factors"), grams, executor)
    ids, lineage = init.lineage(factors, executor) if init else (np.arange(1, options.rank + 1), {})
    return ModelData(
        "cp",
        tensor.modes,
        tuple(work.deliver({f"factor_{mode}": factor for mode, factor in enumerate(factors)})),
        {"weights": weights / scale, "component_ids": ids},
        outcome.history,
        outcome.metrics | lineage,
        diagnose(weights, congruence, ids),
    )


def transform(
    model: ModelData, tensor: TensorData, mode: int, aligned: Sequence[RowSelection | None], work: Workspace
) -> np.ndarray:
    """Least-squares rows of factor `mode` for the slices of `tensor`, with the rest of the model fixed.

    `aligned` holds the other factors in the order of `tensor`'s modes and labels, and None for the new one.
    """
    _check(tensor)
    weights, new = model.arrays["weights"], [rows is None for rows in aligned].index(True)
    if not tensor.norm:
        return np.zeros((tensor.shape[new], len(weights)))
    grams = [gram_of(factor) for other, factor in enumerate(model.factors) if other != mode]
    solver = inverse(model.options.get("ridge", 0.0), *grams)
    x = lay_out(tensor, Demands(len(weights), products_only=True), work)
    factors = [
        None if rows is None else axis.from_array(rows) for axis, rows in zip(x.axes, aligned, strict=True)
    ]
    return np.array(gather(x.mttkrp(factors, new) @ (solver * reciprocal(weights * x.scale)), work.executor))
