"""Trials of CP's rank under each loss: several starts on one layout, and the scores of the best.

Events are thinned, and a completion leaves entries out. Least squares over all cells can hold no measurement
out, since it would read it as zero, so there a gain is compared with what noise would give.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from tensormill.engine.arrays.blocks import Blocks, StripBlocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.arrays.writing import write_panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.inline import is_one_task, with_blocks
from tensormill.engine.fitting.loop import Algorithm, iterate
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.successive_halving import is_better
from tensormill.engine.fitting.workspace import Workspace
from tensormill.kernels.coordinates import Entries
from tensormill.models.cp import rank_scores as scores
from tensormill.models.cp.constraints import Constraints
from tensormill.models.cp.defaults import is_of_records
from tensormill.models.cp.holdout import HeldOut
from tensormill.models.cp.poisson import Counts
from tensormill.models.cp.rank_scores import Fit
from tensormill.models.cp.solver import CpSolver, algorithm_on, completes
from tensormill.models.shared.least_squares import placed
from tensormill.models.shared.rank_trials import CHANCE_NATS, HELD_OUT, RESOLUTION, RankTrials, Trial
from tensormill.models.shared.thinning import TOO_FEW_EVENTS, Thinning
from tensormill.spec.errors import InputError
from tensormill.spec.options.cp import CpOptions
from tensormill.store.arrays import AnyArray
from tensormill.store.location import Location
from tensormill.store.tensors import TensorData

_SWEEPS, _TOL = 100, 1e-4
_COMPLETION_SWEEPS = 200
_FEWEST_STARTS, _MOST_STARTS = 2, 3
_LAID_OUT_FOR = (8, 32)
"""A search lays the tensor out for these ranks in turn, and not for each one that it tries."""
_SAME_FIT = 0.95
_UNLIKE_SHARE, _UNLIKE_COMPONENTS = 0.25, 3
_CONSISTENT = 50
_Judgement = tuple[float, float, dict[str, Any]]
"""The loss, what one more component could gain by chance, and further columns."""


def _agree(match: float, rank: int) -> bool:
    """Return whether two starts differ in at most a quarter of their components, and in at most three."""
    return 1 - match <= min(_UNLIKE_SHARE, _UNLIKE_COMPONENTS / rank)


def _is_thinned(tensor: TensorData, executor: Executor, *, is_listed: bool) -> bool:
    """Return whether least squares is judged on held-out events: of a sparse log, or of counts mostly 1.

    The table of `rank` for an array describes the very fits that `fit cp` would give, so it holds none out.
    """
    if is_of_records(tensor) and not tensor.recipe.value:
        # A full table, such as a timetable, may vary far less than the thinning would make it.
        return 2 * tensor.nnz < math.prod(tensor.shape)
    if not tensor.nnz or (is_listed and not is_of_records(tensor)):
        return False
    ones, counts = executor.over(tensor, _ones_and_counts).total()
    return bool(counts == tensor.nnz and counts / 2 <= ones < counts)


def _ones_and_counts(entries: Entries) -> np.ndarray:
    values = entries.values
    return np.array([(values == 1).sum(), ((values >= 0) & (values == np.rint(values))).sum()])


@dataclass
class _OneStart(Algorithm[Any, Any]):
    """The start with this number, as the only one of a fit."""

    x: Blocks
    whole: Algorithm[Any, Any]
    number: int
    noise: float

    def start(self, number: int) -> Any:
        return self.whole.start(self.number)

    def step(self, state: Any, sweep: int) -> Any:
        return self.whole.step(state, sweep)

    def finish(self, state: Any) -> Any:
        return self.whole.finish(state)

    def answer(self, state: Any) -> Any:
        return self.whole.answer(state)


def _fit(
    x: Blocks, executor: Executor, scratch: Location, make: Callable[..., Any], number: int, is_whole: bool
) -> Fit:
    cp = make(x=x, executor=executor)
    outcome = iterate(_OneStart(x, cp, number, cp.noise), cp.options, Workspace(executor, scratch))
    grams, verdict = cp.verdict(outcome.results)
    factors = gather(outcome.results.factors, executor) if is_whole else outcome.results.factors
    return Fit(outcome.metrics | verdict, factors, gather(grams, executor))


class CpTrials(RankTrials[CpOptions]):
    def __init__(self, tensor: TensorData, options: CpOptions, work: Workspace, starts: int | None) -> None:
        if options.fixed:
            raise InputError("fixed modes settle the rank, so give that of init")
        changes: dict[str, Any] = {"starts": 1, "init": None}
        if starts is None and completes(tensor, options):
            # It crosses plateaus that a loose tol would end on.
            changes["max_iter"] = min(options.max_iter, _COMPLETION_SWEEPS)
        elif starts is None:
            changes |= {"max_iter": min(options.max_iter, _SWEEPS), "tol": max(options.tol, _TOL)}
        executor = work.executor
        # The entries on which the user has the final fit scored take no part in choosing its rank.
        tensor = HeldOut(options.holdout, options.seed).training(tensor, executor)
        super().__init__(tensor, options.model_copy(update=changes), work, starts)
        self.held_out, self.thinning = HeldOut(HELD_OUT, options.seed + 1), Thinning(HELD_OUT, options.seed)
        if options.loss == "poisson":
            self.total = Counts.of(tensor, executor).total
            self.training = self.thinning.training(tensor, executor)
            self.score, self._judged = "held_out_log_likelihood", self._by_held_out_events
        elif completes(tensor, options):
            self.training = self.held_out.training(tensor, executor)
            self.score, self._judged = "held_out_rmse", self._by_held_out_entries
        elif _is_thinned(tensor, executor, is_listed=starts is not None):
            self.training, self.empty_loss = self.thinning.training(tensor, executor), 1.0
            self.score, self._judged = "held_out_error", self._by_squares_of_events
        else:
            self.training, self.empty_loss = tensor, 1.0
            self.score, self._judged = "relative_error", self._by_noise
        if tensor.nnz and not self.training.nnz:
            raise InputError(TOO_FEW_EVENTS)
        self._x: StripBlocks | None = None
        self._room = 0

    @classmethod
    def highest_rank(cls, tensor: TensorData, options: CpOptions) -> int:
        """No tensor has a higher rank than the product of all its sides but the longest."""
        orthogonal = [tensor.shape[mode] for mode in Constraints.of(options, tensor.modes).orthogonal]
        return min(super().highest_rank(tensor, options), math.prod(sorted(tensor.shape)[:-1]), *orthogonal)

    def run(self, rank: int) -> Trial:
        x = self._laid_out(rank)
        best, others = self._best_start(x, rank)
        matches = [other.match for other in others]
        loss, noise, judged = self._judged(x, best)
        columns = {
            "relative_error": best.metrics["relative_error"],
            "core_consistency": None,
            "starts_at_best": 1 + sum(match >= _SAME_FIT for match in matches),
        }
        columns |= scores.soundness(best) | judged
        if self.training is not self.tensor or is_of_records(self.tensor):
            columns["found_again"] = int(np.any([other.is_found for other in others], axis=0).sum())
        # A start may have failed where the core is consistent. But in a log any few components hardly
        # overlap, so their core always is.
        is_consistent = self.training is self.tensor and (columns["core_consistency"] or 0) >= _CONSISTENT
        is_repeatable = _agree(max(matches), rank) or is_consistent
        fault = (
            "is degenerate" if columns["degenerate"] else "has a dead component" if columns["dead"] else ""
        )
        return Trial(rank, loss, noise, max(matches), is_repeatable, fault, columns)

    def _best_start(self, x: StripBlocks, rank: int) -> tuple[Fit, list[scores.Likeness]]:
        """Return the best fit, and its likeness to each other. Where two disagree, a third may decide."""
        cp = algorithm_on(x, self.training, self.options.at_rank(rank), self.work)
        given = {field.name: getattr(cp, field.name) for field in fields(cp) if field.init}
        del given["x"], given["executor"]  # Those are of the place where a start runs.
        make = partial(type(cp), **given)
        fits = self._fits(x, make, range(self.starts or _FEWEST_STARTS))
        while True:
            best = fits[0]
            for fit in fits:
                if is_better(fit.metrics["objective"], best.metrics["objective"], cp.noise):
                    best = fit
            others = [scores.likeness(x, best, fit, self.work.executor) for fit in fits if fit is not best]
            if self.starts or _agree(max(other.match for other in others), rank) or len(fits) == _MOST_STARTS:
                return best, others
            fits += self._fits(x, make, range(len(fits), len(fits) + 1))

    def _laid_out(self, rank: int) -> StripBlocks:
        if self._x is None or rank > self._room:
            room = next((room for room in _LAID_OUT_FOR if room >= rank), rank)
            self._x, self._room = None, max(rank, min(room, self.highest_rank(self.tensor, self.options)))
            wanted = CpSolver().requirements(self.training, self.options.at_rank(self._room))
            copies = wanted.copies + (self.starts or _MOST_STARTS)
            x = lay_out(self.training, replace(wanted, products_only=False, copies=copies), self.work)
            assert isinstance(x, StripBlocks)
            self._x = x
        return self._x

    def _fits(self, x: StripBlocks, make: Callable[..., Any], numbers: range) -> list[Fit]:
        """Run small fits side by side, each as one task whose factors come back, and large ones in turn."""
        executor, scratch, resources = self.work.executor, self.work.scratch, self.work.executor.resources
        if not is_one_task(x):
            return [_fit(x, executor, scratch, make, number, is_whole=False) for number in numbers]
        # Threads would only queue for the interpreter, so there is one lane a worker.
        lanes = cycle(range(0, resources.workers * resources.threads, resources.threads))
        nodes = [with_blocks(_fit, x, next(lanes), scratch, make, number, True) for number in numbers]
        return executor.fetch(*nodes, name="trials")

    def _by_noise(self, x: StripBlocks, fit: Fit) -> _Judgement:
        executor = self.work.executor
        factors = executor.share(self._readable(x, placed(x.axes, fit.factors)))
        crossed = executor.over(self.tensor, scores.crossed_squares, factors, x.scale).total()
        noise = scores.noise_gain(x, fit, crossed, executor)
        columns = {"core_consistency": scores.core_consistency(x, fit, executor)}
        return fit.metrics["relative_error"] ** 2, max(noise, RESOLUTION[self.options.dtype]), columns

    def _by_held_out_events(self, x: StripBlocks, fit: Fit) -> _Judgement:
        executor = self.work.executor
        shares, factors = scores.smoothed_shares(x, fit, min(1.0, self.total / self.tensor.nnz), executor)
        mixture = executor.share((shares, self._readable(x, factors)))
        logs, total, events = executor.over(self.tensor, scores.held_out_logs, self.thinning, mixture).total()
        if not total:
            raise InputError(TOO_FEW_EVENTS)
        return float(-logs / total), float(CHANCE_NATS / events), {self.score: float(logs / total)}

    def _by_squares_of_events(self, x: StripBlocks, fit: Fit) -> _Judgement:
        executor, unit = self.work.executor, self.training.norm
        weights = np.full(len(fit.weights), 1 / (x.scale * unit))
        model = executor.share((weights, self._readable(x, placed(x.axes, fit.factors))))
        products = executor.over(self.tensor, scores.held_out_products, self.thinning, model, unit).total()
        loss, noise = self.thinning.squared_error(products, fit.metrics["relative_error"])
        columns = {self.score: loss**0.5, "core_consistency": scores.core_consistency(x, fit, executor)}
        return loss, max(noise, RESOLUTION[self.options.dtype]), columns

    def _by_held_out_entries(self, x: StripBlocks, fit: Fit) -> _Judgement:
        weights, factors = (
            np.full(len(fit.weights), 1 / x.scale),
            self._readable(x, placed(x.axes, fit.factors)),
        )
        errors = self.held_out.scores(self.tensor, weights, factors, self.work.executor)
        loss = (errors["held_out_rmse"] / self.tensor.norm) ** 2 * self.tensor.nnz
        noise = max(2 * CHANCE_NATS * loss / errors["held_out"], RESOLUTION[self.options.dtype])
        return loss, noise, {self.score: errors["held_out_rmse"]}

    def _readable(self, x: StripBlocks, factors: list[Panels]) -> list[AnyArray]:
        """Return factors whose rows any task can read: from scratch files, if memory cannot hold them."""
        if not x.plan.memory_plan.panel_rows:
            return list(gather(factors, self.work.executor))
        (folder := self.work.scratch / "trial").remove()
        named = {f"factor_{mode}": factor for mode, factor in enumerate(factors)}
        return list(write_panels(named, folder, self.work.executor))
