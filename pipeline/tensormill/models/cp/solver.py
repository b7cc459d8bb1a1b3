"""PARAFAC (CP): a tensor as a weighted sum of outer products of one column per mode."""

from typing import Any

import numpy as np

from tensormill.engine.arrays.blocks import Blocks, StripBlocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.loop import iterate
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.models.cp.accelerated import AcceleratedCp
from tensormill.models.cp.als import AllCells
from tensormill.models.cp.completion import CompletionRequirements, ObservedCells
from tensormill.models.cp.constraints import Constraints
from tensormill.models.cp.defaults import data_chooses, open_options
from tensormill.models.cp.document_sums import has_sliced_documents, summed, sums_documents
from tensormill.models.cp.holdout import HeldOut
from tensormill.models.cp.plain import PlainCp
from tensormill.models.cp.poisson import Apr, Counts
from tensormill.models.cp.projection import least_squares_rows, poisson_rows
from tensormill.models.cp.sides import SideMatrices, lay_out_sides, side_factors, with_room_for
from tensormill.models.shared.algebra import reciprocal
from tensormill.models.shared.kruskal import canonical, diagnose
from tensormill.models.shared.least_squares import placed
from tensormill.models.shared.solver import Aligned, DirectSolver
from tensormill.models.shared.warm_start import WarmStart, lineage_of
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
        return Requirements(options.rank, dtype, products_only=options.loss != "poisson", copies=copies)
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
        assert isinstance(x, StripBlocks)
        return Apr(x, options, executor, init, rules, Counts.of(tensor, executor))
    loss: AllCells | ObservedCells = AllCells(options.ridge or 0.0)
    kind = AcceleratedCp if options.accelerates else PlainCp
    if completes(tensor, options):
        kind, loss = PlainCp, ObservedCells.of(tensor, x, options, executor)
        # Only the entries' variation says how rows differ, and side matrices would soon outvote it.
        share = loss.variation / max(1, sum(side.weight > 0 for side in sides))
        sides = [side._replace(weight=side.weight * share) for side in sides]
    return kind(x, options, executor, init, rules, loss, tensor.nnz, lay_out_sides(x, sides, wanted, work))


class CpSolver(DirectSolver[CpOptions]):
    def defaults(
        self, tensor: TensorData, options: CpOptions, start: ModelData | None, executor: Executor
    ) -> dict[str, Any]:
        return open_options(tensor, options, start, executor)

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
        return _requirements(tensor, options, options.dtype, copies)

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
        training = held_out.training(tensor, executor)
        x = lay_out(training, with_room_for(sides, self.requirements(tensor, options)), work)
        algorithm = algorithm_on(x, training, options, work, init, sides)
        del x
        with algorithm.x.plan.memory_plan.recycling(executor.resources):
            outcome = iterate(algorithm, options, work)
        answer, scale = outcome.results, algorithm.x.scale
        grams, verdict = algorithm.verdict(answer)
        del algorithm
        order, weights, factors, congruence = canonical(answer.factors, grams, executor, rules.keep_signs)
        beside = side_factors(sides, answer, factors, order, work)
        del answer.factors
        if init and rules.fixed:  # A component is its fixed columns, whatever became of the others.
            ids = init.model.component_ids[order]
            lineage = {name: fact for name, fact in init.model.metrics.items() if name == "next_component_id"}
        else:
            ids, lineage = lineage_of(init, factors, executor)
        stored = work.deliver_factors(factors)
        verdict |= held_out.scores(tensor, weights / scale, stored, executor)
        remedy = "lower the rank or l1" if options.l1 else "lower the rank"
        warnings += diagnose(weights, congruence, ids, dead_remedy=remedy)
        arrays = {"weights": weights / scale, "component_ids": ids}
        metrics = outcome.metrics | verdict | lineage
        return ModelData("cp", tensor.modes, stored, arrays, outcome.history, metrics, warnings, sides=beside)

    def transform(
        self, model: ModelData, tensor: TensorData, mode: int, aligned: Aligned, work: Workspace
    ) -> np.ndarray:
        refuse_ragged(tensor, "CP")
        weights, executor = model.arrays["weights"], work.executor
        if not tensor.norm:
            return np.zeros((tensor.shape[mode], len(weights)))
        kept = {name: value for name, value in model.options.items() if name in CpOptions.model_fields}
        options = CpOptions.parse(kept | {"rank": len(weights)})
        x = lay_out(tensor, _requirements(tensor, options, "float64"), work)
        factors = placed(x.axes, aligned)
        if options.loss == "poisson":
            Counts.of(tensor, executor)
            rows = poisson_rows(x, model, factors, mode, executor)
        else:
            options = options.model_copy(update={"complete": completes(tensor, options)})
            rows = least_squares_rows(x, model, options, factors, mode, executor)
        return np.array(gather(rows.scaled(reciprocal(weights * x.scale)), executor))
