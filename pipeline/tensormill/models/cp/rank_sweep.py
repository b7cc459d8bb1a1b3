"""Fitting CP at several ranks from several starts, on one layout, and scoring each rank's best fit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from tensormill.engine.arrays.blocks import Blocks, StripBlocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.inline import is_one_task, with_blocks
from tensormill.engine.fitting.loop import iterate
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.successive_halving import is_better
from tensormill.engine.fitting.workspace import Workspace
from tensormill.kernels.strips import Strip
from tensormill.models.cp.accelerated import AcceleratedCp
from tensormill.models.cp.als import AllCells
from tensormill.models.cp.constraints import Constraints
from tensormill.models.cp.plain import PlainCp
from tensormill.models.cp.solver import CpSolver
from tensormill.models.shared.algebra import column_norms, gram_inverse, hadamard, reciprocal, scaled_gram
from tensormill.models.shared.kruskal import DEAD, DEGENERATE
from tensormill.models.shared.least_squares import objective_noise, placed
from tensormill.models.tucker.solver import compressed
from tensormill.spec import progress
from tensormill.spec.options.rank import RankOptions
from tensormill.store.location import Location
from tensormill.store.tensors import TensorData

MOST_CORE_CELLS = 1 << 20
_DEPENDENT = 1e-12
"""Columns are dependent if their cosines have an eigenvalue this small."""
_GROWN_STARTS = 2
_SAME_FIT = 0.95
_RESOLUTION = {"float64": 1e-12, "float32": 1e-6}
"""The least gain that is more than rounding."""
_Maker = Callable[..., PlainCp]
"""Makes a fit with one start, given the `x` and `executor` of the place where it runs."""


class Trial(NamedTuple):
    metrics: dict[str, Any]
    factors: Sequence[Any]
    grams: list[np.ndarray]

    @property
    def norms(self) -> np.ndarray:
        return column_norms(self.grams)

    @property
    def weights(self) -> np.ndarray:
        return np.asarray(self.norms.prod(axis=0))


def _trial(x: Blocks, executor: Executor, scratch: Location, make: _Maker, is_whole: bool) -> Trial:
    cp = make(x=x, executor=executor)
    with progress.listening(lambda *_: None):
        outcome = iterate(cp, cp.options, Workspace(executor, scratch))
    factors, grams = outcome.results.factors, gather(outcome.results.grams, executor)
    return Trial(outcome.metrics, gather(factors, executor) if is_whole else factors, grams)


def _trials(x: StripBlocks, starts: Sequence[_Maker], work: Workspace) -> list[Trial]:
    """Run small fits side by side, each as one task whose factors come back, and large ones in turn."""
    executor, resources = work.executor, work.executor.resources
    if not is_one_task(x):
        return [_trial(x, executor, work.scratch, make, is_whole=False) for make in starts]
    # Threads would only queue for the interpreter, so there is one lane a worker.
    lanes = cycle(range(0, resources.workers * resources.threads, resources.threads))
    nodes = [with_blocks(_trial, x, next(lanes), work.scratch, make, True) for make in starts]
    return executor.fetch(*nodes, name="trials")


def core_consistency(x: StripBlocks, trial: Trial, executor: Executor) -> float | None:
    """Return that of Bro and Kiers (2003) with the weights spread evenly, or None if it is undetermined."""
    norms, order = trial.norms, len(x.axes)
    rank, weights = norms.shape[1], trial.weights
    if rank**order > MOST_CORE_CELLS or not weights.all():
        return None
    inverses: list[Panels] = []
    for factor, gram, lengths in zip(placed(x.axes, trial.factors), trial.grams, norms, strict=True):
        if np.linalg.eigvalsh(gram / np.outer(lengths, lengths))[0] < _DEPENDENT:
            return None
        inverses.append(factor @ (gram_inverse(gram) * lengths / weights ** (1 / order)))
    shortest = int(np.argmin([axis.length for axis in x.axes]))
    if x.axes[shortest].length * rank ** (order - 1) * 8 > executor.resources.task_memory:
        return None
    core = gather(inverses[shortest].inner(compressed(x, inverses, shortest)), executor)
    ideal = np.zeros([rank] * order)
    np.fill_diagonal(ideal, 1)
    return float(100 * (1 - np.square(core.reshape(ideal.shape) - ideal).sum() / rank))


def factor_match(x: Blocks, first: Trial, second: Trial, executor: Executor) -> float:
    """Return the mean over paired components of the product of their cosines and their weights' ratio."""
    from scipy.optimize import linear_sum_assignment

    pairs = zip(placed(x.axes, first.factors), placed(x.axes, second.factors), strict=True)
    inners = gather([factor.inner(other) for factor, other in pairs], executor)
    scores = np.abs(hadamard(*inners)) * reciprocal(np.maximum.outer(first.weights, second.weights)) ** 2
    return min(1.0, float(scores[linear_sum_assignment(scores, maximize=True)].mean()))


def noise_gain(x: Blocks, trial: Trial, mass: float | None, executor: Executor) -> float:
    """Return the share of the squared norm that one more component would gain from a residual of noise.

    Of noise with variance v in a block of sides n_m, that is about v (sum_m sqrt(n_m))^2. Without negative
    values, whose sum is then `mass`, the variance may instead follow the mean, as a count's does. It is then
    highest where a component lies, and each of those is a block too.
    """
    sides = np.array([axis.length for axis in x.axes], np.float64)
    spread = np.sqrt(sides).sum() ** 2 / sides.prod()
    if mass:
        pairs = zip(placed(x.axes, trial.factors), reciprocal(trial.norms), strict=True)
        squares = [factor.map(_unit_squares, scales) for factor, scales in pairs]
        dots = [square.column_dots(square) for square in squares]
        means, *fourths = gather([x.mttkrp(squares, 0).column_dots(squares[0]), *dots], executor)
        blocks = means / mass * np.sqrt(reciprocal(np.array(fourths))).sum(axis=0) ** 2
        spread = max(spread, blocks.max())
    return float(spread * trial.metrics["relative_error"] ** 2)


def _unit_squares(panel: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return np.asarray(np.square(panel * scales))


def _sums_by_sign(strip: Strip) -> np.ndarray:
    parts = strip.values.clip(min=0), strip.values.clip(max=0)
    return np.array([part.sum(dtype=np.float64) for part in parts])


def _soundness(best: Trial) -> dict[str, Any]:
    weights = best.weights
    alive = reciprocal(weights) * (weights > DEAD * weights.max())
    congruences = scaled_gram(hadamard(*best.grams), alive)[np.triu_indices(len(weights), 1)]
    return {
        "congruence": float(congruences.min()) if len(congruences) else None,
        "degenerate": bool((congruences < DEGENERATE).any()),
        "dead": int((alive == 0).sum()),
        "converged": best.metrics["converged"],
    }


def sweep(tensor: TensorData, options: RankOptions, work: Workspace) -> list[dict[str, Any]]:
    """Return one row for each rank. Besides its random starts, each has two that grow from the rank before.

    Those find weak components, in whose place a random start often splits a strong one.
    """
    widest, executor = options.of_fit(options.ranks[-1]), work.executor
    requirements, rules = CpSolver().requirements(tensor, widest), Constraints.of(widest, tensor.modes)
    held = requirements.copies + 2 * (options.starts + _GROWN_STARTS)
    x = lay_out(tensor, replace(requirements, products_only=False, copies=held), work)
    assert isinstance(x, StripBlocks)
    positive, negative = gather(x.map(_sums_by_sign, 0).total(), executor)
    mass = None if negative else positive
    kind, loss = (
        AcceleratedCp if widest.accelerates and not widest.nonnegative else PlainCp,
        AllCells(widest.ridge or 0.0),
    )
    rows: list[dict[str, Any]] = []
    best: Trial | None = None
    for done, rank in enumerate(options.ranks):
        progress.report("trying ranks", done, len(options.ranks), f"rank {rank}")
        one, lower = options.of_fit(rank).model_copy(update={"starts": 1}), best.factors if best else ()
        make = partial(kind, options=one, constraints=rules, loss=loss, nnz=tensor.nnz)
        starts = [partial(make, first_start=number) for number in range(options.starts)]
        if lower:
            starts += [partial(make, first_start=number, lower=lower) for number in range(_GROWN_STARTS)]
        trials = _trials(x, starts, work)
        best = trials[0]
        for trial in trials:
            if is_better(trial.metrics["objective"], best.metrics["objective"], objective_noise(one.dtype)):
                best = trial
        others = [trial for trial in trials[: options.starts] if trial is not best]
        matches = [factor_match(x, best, trial, executor) for trial in others]
        error = best.metrics["relative_error"]
        before = rows[-1] if rows else {"rank": 0, "relative_error": 1}
        row = {
            "rank": rank,
            "relative_error": error,
            "gain": (before["relative_error"] ** 2 - error**2) / (rank - before["rank"]),
            "noise_gain": max(noise_gain(x, best, mass, executor), _RESOLUTION[options.dtype]),
            "core_consistency": core_consistency(x, best, executor),
            "factor_match": max(matches),
            "starts_at_best": options.starts - sum(match < _SAME_FIT for match in matches),
        }
        rows.append(row | _soundness(best))
    progress.report("trying ranks", len(rows), len(rows))
    return rows
