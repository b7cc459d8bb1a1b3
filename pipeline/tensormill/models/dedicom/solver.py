"""DEDICOM: roles, the directed flow between them, and their activity in each slice.

    minimise  sum_k |X_k - A D_k R D_k A'|^2 / |X|^2

A is n x rank, R is rank x rank, and D_k = diag(D[k]). A matrix is one slice, with D = 1. A slight `penalty`
keeps those entries of R small that the data does not determine.
"""

import math

import numpy as np

from tensormill.engine.arrays.slice_blocks import SliceBlocks, lay_out_slices
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.loop import iterate
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.plan import SliceRequirements
from tensormill.models.dedicom.counted_traffic import with_counts
from tensormill.models.dedicom.form import cancelling_flows, canonical, lone_roles
from tensormill.models.dedicom.penalty import strength_for
from tensormill.models.dedicom.projection import transform
from tensormill.models.dedicom.search import Search
from tensormill.models.dedicom.square import check_square, observed_part
from tensormill.models.shared.kruskal import diagnose
from tensormill.models.shared.solver import DirectSolver
from tensormill.models.shared.warm_start import WarmStart, lineage_of
from tensormill.spec.errors import InputError
from tensormill.spec.options.dedicom import DedicomOptions
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

_FEWEST_STARTS, _MOST_STARTS = 4, 32
_SEARCH_WORK = 2.5e7
_LEAST_TURN_WORK = 4e6


def default_starts(tensor: TensorData, rank: int) -> int:
    """Return as many starts as a fixed amount of work allows, so that the machine has no say in them."""
    sweep = rank * (tensor.nnz + rank * tensor.shape[0] + rank**2 * math.prod(tensor.shape[2:]))
    return int(np.clip(_SEARCH_WORK // sweep, _FEWEST_STARTS, _MOST_STARTS))


def _filled_slices(x: SliceBlocks, options: DedicomOptions, executor: Executor) -> int:
    """Count the slices that hold data. Seen through random roles, signed values do not cancel."""
    probe = x.axes[0].random(options.rank, (0,))
    return int(gather(x.compressed(probe), executor).any(axis=(1, 2)).sum())


class DedicomSolver(DirectSolver[DedicomOptions]):
    revision = 3
    finish, transform = staticmethod(with_counts), staticmethod(transform)

    def requirements(self, tensor: TensorData, options: DedicomOptions) -> SliceRequirements:
        check_square(tensor)
        if options.rank > (mode := tensor.modes[0]).length:
            raise InputError(
                f"the rank, {options.rank:,}, is more than the {mode.length:,} rows of {mode.name}"
            )
        stack = 8 * options.rank**2 * math.prod(tensor.shape[2:])
        copies = ("the slices' role x role matrices", stack), (f"the roles of {mode.name}", 8 * mode.length)
        return SliceRequirements(options.rank, options.dtype, copies=4, whole_copies=copies)

    def fit(
        self, tensor: TensorData, options: DedicomOptions, work: Workspace, init: WarmStart | None
    ) -> ModelData:
        executor = work.executor
        observed, skips_diagonal = observed_part(tensor, options.diagonal, executor)
        x = lay_out_slices(observed, self.requirements(tensor, options), work)
        starts = options.starts or (1 if init else default_starts(tensor, options.rank))
        # Around a list or a mailbox's owner all groups overlap, and free roles would cancel one another.
        nonnegative = tensor.recipe.is_mail if options.nonnegative is None else options.nonnegative
        options = options.model_copy(update={"starts": starts, "nonnegative": nonnegative})
        turn_work = _LEAST_TURN_WORK + options.rank * tensor.nnz
        strength = strength_for(_filled_slices(x, options, executor))
        search = Search(x, executor, options, init, skips_diagonal, strength, turn_work)
        outcome = iterate(search, options, work, prune=True)
        found = outcome.results
        small_parts = [found.flow, found.activity, found.diagonal_squares, found.penalty]
        flow, activity, (_, excess), penalty = gather(small_parts, executor)
        unpenalised = outcome.metrics["objective"] / (1 + penalty / x.norm**2)
        error = math.sqrt(max(0.0, unpenalised - excess / x.norm**2))
        form = canonical(found.roles, flow / x.scale, activity, executor, nonnegative, skips_diagonal)
        factors = [form.roles, form.roles, *(axis.from_array(form.activity) for axis in x.axes[2:])]
        del x, search, found, outcome.results
        ids, lineage = lineage_of(init, factors, executor)
        stored = work.deliver_factors(factors)
        arrays = {"weights": form.weights, "component_ids": ids, "flow": form.flow, "traffic": form.traffic}
        metrics = outcome.metrics | lineage | {"relative_error": error}
        metrics |= {"diagonal": "skip" if skips_diagonal else "fit", "nonnegative": nonnegative}
        warnings = diagnose(form.sizes, form.congruence, ids, "fit with --nonnegative")
        warnings = warnings or cancelling_flows(form, observed.norm)
        if skips_diagonal:
            warnings += lone_roles(form, ids, executor)
        return ModelData("dedicom", tensor.modes, stored, arrays, outcome.history, metrics, warnings)
