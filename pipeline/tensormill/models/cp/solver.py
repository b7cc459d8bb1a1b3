"""PARAFAC (CP): a tensor as a weighted sum of outer products of one column per mode."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from tensormill.engine.arrays.blocks import Blocks, StripBlocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.loop import iterate_dicts
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.models.cp.als import AllCells, Als
from tensormill.models.cp.cmtf import CoupledAls, side_factors
from tensormill.models.cp.completion import CompletionRequirements, HeldOut, ObservedCells
from tensormill.models.cp.constraints import Constraints
from tensormill.models.cp.poisson import Apr, Counts
from tensormill.models.cp.projection import least_squares_rows, poisson_rows
from tensormill.models.cp.sides import SideMatrix, lay_out_sides, with_room_for
from tensormill.models.shared.algebra import reciprocal
from tensormill.models.shared.kruskal import canonical, diagnose, heaviest_first
from tensormill.models.shared.solver import Aligned, Solver
from tensormill.models.shared.warm_start import WarmStart, lineage_of
from tensormill.spec.errors import InputError
from tensormill.spec.options.cp import CpOptions
from tensormill.store.models import ModelData
from tensormill.store.ragged import refuse_ragged
from tensormill.store.tensors import TensorData


def _check(tensor: TensorData) -> None:
    refuse_ragged(tensor, "CP")
    if len(tensor.modes) < 3:
        raise InputError(f"CP needs a tensor with 3 or more modes; this one has {len(tensor.modes)}")


def completes(tensor: TensorData, options: CpOptions) -> bool:
    return options.complete or tensor.absent != "zero"


def _requirements(
    tensor: TensorData, options: CpOptions, dtype: str, copies: float = Requirements.copies
) -> Requirements:
    if not completes(tensor, options):
        return Requirements(options.rank, dtype, products_only=options.loss == "squares", copies=copies)
    if options.loss == "poisson":
        raise InputError(
            "the Poisson loss reads an absent entry as a count of zero, but this tensor's are unobserved: "
            "if they are zeros, ingest again with --absent zero"
        )
    return CompletionRequirements(options.rank, dtype, copies=copies)


def loss_of(
    tensor: TensorData, x: Blocks, options: CpOptions, executor: Executor
) -> AllCells | ObservedCells:
    if completes(tensor, options):
        return ObservedCells.of(tensor, x, options, executor)
    return AllCells(options.ridge or 0.0)


def _loop(
    tensor: TensorData,
    options: CpOptions,
    work: Workspace,
    init: WarmStart | None,
    sides: Sequence[SideMatrix],
) -> Als | Apr:
    x = lay_out(tensor, with_room_for(sides, CpSolver().requirements(tensor, options)), work)
    rules, executor = Constraints.of(options, tensor.modes), work.executor
    if options.loss == "poisson":
        assert isinstance(x, StripBlocks)
        return Apr(x, options, executor, init, rules, Counts.of(tensor, executor))
    loss = loss_of(tensor, x, options, executor)
    if isinstance(loss, ObservedCells):
        # Only the entries' variation says how rows differ, and side matrices would soon outvote it.
        share = loss.variation / max(1, sum(side.weight > 0 for side in sides))
        sides = [side._replace(weight=side.weight * share) for side in sides]
    terms = x, options, executor, init, rules, loss, tensor.nnz
    return CoupledAls(*terms, sides=lay_out_sides(x, sides, options, work)) if sides else Als(*terms)


def _lineage(
    init: WarmStart | None,
    rules: Constraints,
    factors: Sequence[Panels],
    grams: Sequence[np.ndarray],
    executor: Executor,
) -> tuple[np.ndarray, dict[str, Any]]:
    if init and rules.fixed:  # A component is its fixed columns, whatever became of the others.
        order = heaviest_first(np.sqrt([gram.diagonal() for gram in grams]).prod(axis=0))
        known = {name: own for name, own in init.model.metrics.items() if name == "next_component_id"}
        return init.model.component_ids[order], known
    return lineage_of(init, factors, executor)


class CpSolver(Solver[CpOptions]):
    def check(self, tensor: TensorData, options: CpOptions) -> None:
        self.requirements(tensor, options)

    def requirements(self, tensor: TensorData, options: CpOptions) -> Requirements:
        _check(tensor)
        if Constraints.of(options, tensor.modes).fixed and options.init is None:
            raise InputError("fixed modes take their rows from a model: give init")
        if options.holdout and not completes(tensor, options):
            raise InputError(
                "holdout is for completion, but this tensor's absent entries are zero: add complete"
            )
        if options.orthogonal and completes(tensor, options):
            raise InputError("completion cannot keep a mode orthogonal")
        if options.solver == "accelerated" and completes(tensor, options):
            raise InputError("the accelerated solver reads an absent entry as zero, but these are unobserved")
        # The best start so far is kept, and so are the sweep before last and a trial step beyond it.
        copies = (
            Requirements.copies + (options.starts > 1) + 2 * options.extrapolate + (options.init is not None)
        )
        return _requirements(tensor, options, options.dtype, copies + (options.loss == "poisson"))

    def fit(
        self,
        tensor: TensorData,
        options: CpOptions,
        work: Workspace,
        init: WarmStart | None,
        sides: Sequence[SideMatrix] = (),
    ) -> ModelData:
        rules, executor = Constraints.of(options, tensor.modes), work.executor
        warnings, held_out = (
            rules.check_start(options, tensor.modes, init),
            HeldOut(options.holdout, options.seed),
        )
        training = held_out.training(tensor, executor)
        loop = _loop(training, options, work, init, sides)
        with loop.x.plan.memory_plan.recycling(executor.resources):
            outcome, scale = iterate_dicts(loop, options, work), loop.x.scale
        grams, verdict = (
            loop.verdict(outcome.results) if isinstance(loop, Apr) else (outcome.results["grams"], {})
        )
        side_scales = [side.y.scale for side in loop.sides] if isinstance(loop, CoupledAls) else []
        if isinstance(loop, Als) and isinstance(loop.loss, ObservedCells):
            verdict = {"observed": training.nnz, "observed_mean": loop.loss.mean / scale}
        del loop
        grams = gather(grams, executor)
        weights, factors, congruence = canonical(
            outcome.results["factors"], grams, executor, rules.keep_signs
        )
        of_sides = side_factors(sides, side_scales, outcome.results, grams, factors, work)
        del outcome.results["factors"]
        ids, lineage = _lineage(init, rules, factors, grams, executor)
        delivered = work.deliver_factors(factors)
        verdict |= held_out.scores(tensor, weights / scale, delivered, executor)
        remedy = "lower the rank or l1" if options.l1 else "lower the rank"
        return ModelData(
            "cp",
            tensor.modes,
            delivered,
            {"weights": weights / scale, "component_ids": ids},
            outcome.history,
            outcome.metrics | verdict | lineage,
            warnings + diagnose(weights, congruence, ids, dead_remedy=remedy),
            sides=of_sides,
        )

    def transform(
        self, model: ModelData, tensor: TensorData, mode: int, aligned: Aligned, work: Workspace
    ) -> np.ndarray:
        _check(tensor)
        weights, executor = model.arrays["weights"], work.executor
        if not tensor.norm:
            return np.zeros((tensor.shape[mode], len(weights)))
        kept = {name: own for name, own in model.options.items() if name in CpOptions.model_fields}
        options = CpOptions.parse(kept | {"rank": len(weights)})
        x = lay_out(tensor, _requirements(tensor, options, "float64"), work)
        factors = [
            None if rows is None else axis.from_array(rows)
            for axis, rows in zip(x.axes, aligned, strict=True)
        ]
        if options.loss == "poisson":
            Counts.of(tensor, executor)
            rows = poisson_rows(x, model, factors, mode, executor)
        else:
            facts, shape = model.metrics, tuple(own.length for own in model.modes)
            ridge = facts.get("ridge", options.ridge or 0.0)
            observed, mean = facts.get("observed", prod(shape)), facts.get("observed_mean", 0.0) * x.scale
            loss = (
                ObservedCells(ridge, shape, observed, mean)
                if completes(tensor, options)
                else AllCells(ridge, observed / prod(shape))
            )
            rows = least_squares_rows(x, model, options, loss, factors, mode, executor)
        return np.array(gather(rows.scaled(reciprocal(weights * x.scale)), executor))
