"""PARAFAC (CP): a tensor as a weighted sum of outer products of one column per mode."""

from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.loop import iterate
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.models.cp.accelerated import AcceleratedCp, SearchedCp
from tensormill.models.cp.accounts import accounts, error_of_whole
from tensormill.models.cp.als import AllCells
from tensormill.models.cp.completion import CompletionRequirements, ObservedCells
from tensormill.models.cp.constraints import Constraints
from tensormill.models.cp.defaults import data_chooses, open_options
from tensormill.models.cp.document_sums import has_sliced_documents, summed, sums_documents
from tensormill.models.cp.heavy_pairs import pairs_among, with_pairs_counted_less
from tensormill.models.cp.holdout import HeldOut
from tensormill.models.cp.overfactoring import search_width
from tensormill.models.cp.plain import PlainCp
from tensormill.models.cp.poisson import Apr, Counts
from tensormill.models.cp.projection import least_squares_rows, poisson_rows
from tensormill.models.cp.refitting import Refit
from tensormill.models.cp.sides import SideMatrices, lay_out_sides, side_factors, with_room_for
from tensormill.models.cp.state import CpFit
from tensormill.models.shared.agreement import found_by
from tensormill.models.shared.algebra import reciprocal
from tensormill.models.shared.kruskal import canonical, diagnose
from tensormill.models.shared.least_squares import placed
from tensormill.models.shared.solver import Aligned, DirectSolver
from tensormill.models.shared.warm_start import WarmStart, lineage_of
from tensormill.recipes.numerals import without_numerals
from tensormill.spec.errors import InputError
from tensormill.spec.options.cp import CpOptions
from tensormill.store.models import ModelData
from tensormill.store.ragged import refuse_ragged, stacked
from tensormill.store.tensors import TensorData


def _check(tensor: TensorData, options: CpOptions) -> None:
    refuse_ragged(tensor, "CP")
    # Any rotation of a matrix's components fits as well, unless they have to stay non-negative.
    is_nonnegative = options.loss == "poisson" or options.nonnegative is True or data_chooses(tensor, options)
    if len(tensor.modes) < (2 if is_nonnegative else 3):
        raise InputError(
            f"CP needs a tensor with 3 or more modes; this one has {len(tensor.modes)}. A matrix can be "
            "fitted with nonnegative, with the Poisson loss or by `fit svd`"
        )


def completes(tensor: TensorData, options: CpOptions) -> bool:
    return options.complete or tensor.absent != "zero"


def _requirements(
    tensor: TensorData, options: CpOptions, dtype: str, copies: float = Requirements.copies
) -> Requirements:
    if not completes(tensor, options):
        wanted = Requirements(options.rank, dtype, products_only=True, copies=copies, effort=1)
        if options.loss != "poisson":
            return wanted
        # Fibres would multiply probabilities in the factors' type, and in float32 those can underflow.
        return replace(wanted, products_only=dtype == "float64", reweights=True, effort=1.5)
    if options.loss == "poisson":
        raise InputError(
            "the Poisson loss reads an absent entry as a count of zero, but this tensor's are unobserved: "
            "if they are zeros, ingest again with --absent zero"
        )
    return CompletionRequirements(options.rank, dtype, copies=copies)


def algorithm_on(
    x: Blocks,
    tensor: TensorData,
    options: CpOptions,
    work: Workspace,
    init: WarmStart | None = None,
    sides: SideMatrices = (),
) -> PlainCp | Apr:
    """Return what fits `tensor`, which is laid out as `x` for this rank or a higher one."""
    rules, executor = Constraints.of(options, tensor.modes), work.executor
    wanted = CpSolver().requirements(tensor, options)
    if options.loss == "poisson":
        return Apr(x, options, executor, init, rules, Counts.of(tensor, executor), tensor.nnz)
    loss: AllCells | ObservedCells = AllCells(options.ridge or 0.0)
    kind = (SearchedCp if rules.nonnegative else AcceleratedCp) if options.accelerates else PlainCp
    if completes(tensor, options):
        kind, loss = PlainCp, ObservedCells.of(tensor, x, options, executor)
        # Only the entries' variation says how rows differ, and side matrices would soon outvote it.
        share = loss.variation / max(1, sum(side.weight > 0 for side in sides))
        sides = [side._replace(weight=side.weight * share) for side in sides]
    return kind(x, options, executor, init, rules, loss, tensor.nnz, lay_out_sides(x, sides, wanted, work))


def _fit(
    tensor: TensorData, options: CpOptions, work: Workspace, init: WarmStart | None, sides: SideMatrices
) -> CpFit:
    """Return the best of the starts."""
    executor, keep_signs = work.executor, Constraints.of(options, tensor.modes).keep_signs
    x = lay_out(tensor, with_room_for(sides, CpSolver().requirements(tensor, options)), work)
    algorithm, scale = algorithm_on(x, tensor, options, work, init, sides), x.scale
    with x.plan.memory_plan.recycling(executor.resources):
        outcome = iterate(algorithm, options, work)
    grams, verdict = algorithm.verdict(answer := outcome.results)
    del algorithm, x
    order, weights, factors, congruence = canonical(answer.factors, grams, executor, keep_signs)
    metrics: dict[str, Any] = outcome.metrics | verdict
    if outcome.sketches:
        metrics["found_by"] = found_by(outcome.sketches, metrics["best_start"])[order].tolist()
    beside = side_factors(sides, answer, factors, order, work)
    return CpFit(order, weights / scale, factors, congruence, beside, outcome.history, metrics)


class CpSolver(DirectSolver[CpOptions]):
    weighs_numerals = False

    def defaults(
        self, tensor: TensorData, options: CpOptions, start: ModelData | None, executor: Executor
    ) -> dict[str, Any]:
        return open_options(tensor, options, start, executor)

    def cut(self, tensor: TensorData, options: CpOptions, executor: Executor) -> TensorData:
        return without_numerals(tensor, executor)

    def prepare(self, tensor: TensorData, options: CpOptions, executor: Executor) -> TensorData:
        return stacked(tensor) if sums_documents(tensor, options) else tensor

    def finish(self, model: ModelData, given: TensorData, executor: Executor) -> ModelData:
        return summed(model, given, executor) if has_sliced_documents(given) else model

    def requirements(self, tensor: TensorData, options: CpOptions) -> Requirements:
        _check(tensor, options)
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
        # Also kept are the best start, init, the sweep before last (CP-APR, extrapolation) and a trial step.
        kept = sum([options.starts != 1, options.init is not None, options.loss == "poisson"])
        copies = Requirements.copies + kept + (2 if options.extrapolate else 0)
        wanted = _requirements(tensor, options, options.dtype, copies)
        if options.holdout or options.refit or options.loss == "poisson":
            size = 8 * options.rank * sum(tensor.shape)
            wanted = replace(wanted, whole_copies=(("the model, while it is scored", size),))
        if options.loss == "poisson" and options.accelerates:  # Its start is a wider model.
            width = search_width(tensor.shape, tensor.nnz, options.rank)
            return replace(wanted, width=width, named_rank=f"{options.rank:,}")
        return wanted

    def fit(
        self,
        tensor: TensorData,
        options: CpOptions,
        work: Workspace,
        init: WarmStart | None,
        sides: SideMatrices = (),
    ) -> ModelData:
        rules, executor = Constraints.of(options, tensor.modes), work.executor
        warnings = rules.check_start(options, tensor.modes, init)
        held_out = HeldOut(options.holdout, options.seed)
        training, refit = held_out.training(tensor, executor), Refit()
        while True:
            fitted = with_pairs_counted_less(training, refit.pairs, executor)
            fit = _fit(fitted, refit.options(options), refit.workspace(work), init, sides)
            if not (options.refit and (later := refit.after(fitted, fit, executor))):
                break
            refit = later
            del fit
        if init and rules.fixed:  # A component is its fixed columns, whatever became of the others.
            ids = init.model.component_ids[fit.order]
            lineage = {name: fact for name, fact in init.model.metrics.items() if name == "next_component_id"}
        else:
            ids, lineage = lineage_of(init, fit.factors, executor)
        stored = work.deliver_factors(fit.factors)
        metrics = fit.metrics | held_out.scores(tensor, fit.weights, stored, executor) | lineage
        remedy = "lower the rank or l1" if options.l1 else "lower the rank"
        warnings += diagnose(fit.weights, fit.congruence, ids, dead_remedy=remedy)
        arrays = {"weights": fit.weights, "component_ids": ids}
        model = ModelData("cp", tensor.modes, stored, arrays, fit.history, metrics, warnings, sides=fit.sides)
        if refit.ridge:
            metrics |= {"ridge": refit.ridge, "refit_ridge": refit.ridge}
        if refit.pairs:
            residual = metrics["relative_error"] * fitted.norm
            metrics["relative_error"] = error_of_whole(tensor, model, refit.pairs, residual, executor)
        metrics |= accounts(model, fit.congruence, tensor, options, refit.pairs, executor)
        return model

    def transform(
        self, model: ModelData, tensor: TensorData, mode: int, aligned: Aligned, work: Workspace
    ) -> np.ndarray:
        refuse_ragged(tensor, "CP")
        weights, executor = model.arrays["weights"], work.executor
        if not tensor.norm:
            return np.zeros((tensor.shape[mode], len(weights)))
        kept = {name: value for name, value in model.options.items() if name in CpOptions.model_fields}
        options = CpOptions.parse(kept | {"rank": len(weights)})
        tensor = with_pairs_counted_less(tensor, pairs_among(model, tensor.modes, aligned), executor)
        x = lay_out(tensor, _requirements(tensor, options, "float64"), work)
        factors = placed(x.axes, aligned)
        if options.loss == "poisson":
            Counts.of(tensor, executor)
            rows = poisson_rows(x, model, factors, mode, executor)
        else:
            options = options.model_copy(update={"complete": completes(tensor, options)})
            rows = least_squares_rows(x, model, options, factors, mode, executor)
        return np.array(gather(rows.scaled(reciprocal(weights * x.scale)), executor))
