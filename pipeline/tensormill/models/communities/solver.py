"""From a graph's views, and perhaps its nodes' features, to a model of who belongs where."""

from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.execution.executor import Executor, added
from tensormill.engine.execution.resources import Resources
from tensormill.engine.fitting.loop import iterate
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements, plan_memory
from tensormill.kernels.buffers import padded_width
from tensormill.kernels.coordinates import Entries
from tensormill.models.communities.attempts import GRAPHFUSE, Attempt, Methods
from tensormill.models.communities.contest import Contest
from tensormill.models.communities.features import weighted_features
from tensormill.models.communities.graphfuse import GraphFuse
from tensormill.models.communities.modularity import adjacency, judged
from tensormill.models.communities.spectral import columns_held
from tensormill.models.communities.stability import stability_of
from tensormill.models.communities.views import HELD_BYTES_PER_EDGE, Ends, Views, views_of
from tensormill.models.cp.coupling import joint_plan, side_matrix
from tensormill.models.cp.sides import SideMatrix, lay_out_sides, with_room_for
from tensormill.models.shared.solver import DirectSolver
from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.errors import InputError
from tensormill.spec.options.communities import CommunityOptions, instability
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

_PICTURED_VIEWS, _OTHER_STARTS = 12, 3
_REFINING_COPIES = 6
"""Copies of both node modes: the cores, the best and the tried memberships, and a round's steps."""


def _directed(entries: Entries, ends: Ends, order: list[int], share: float) -> Entries:
    """Return that `share` of the entries, with their source, target and view in this `order`."""
    count = round(share * len(entries.values))
    return Entries(ends.indices(entries)[order, :count], entries.values[:count])


def _needs_scratch(tensor: TensorData, ends: Ends, wanted: Requirements, resources: Resources) -> bool:
    """Whether the edges must wait in files, beside the largest fit that they can make.

    A fit that cannot run at all is refused here, before any row is allocated.
    """
    nodes, views = ends.nodes.length, ends.views.length
    entries = 2 * tensor.nnz + ends.most_degrees(tensor.nnz)
    memory_plan = plan_memory((nodes, nodes, views), entries, wanted, resources)
    edges = tensor.nnz * HELD_BYTES_PER_EDGE / resources.workers
    return bool(memory_plan.layer_entries) or memory_plan.memory + edges > resources.usable


def views_within_memory(tensor: TensorData, ends: Ends, wanted: Requirements, work: Workspace) -> Views:
    in_scratch = _needs_scratch(tensor, ends, wanted, work.executor.resources)
    return views_of(tensor, ends, replace(work, scratch=work.scratch / "merging"), in_scratch=in_scratch)


def _features(ends: Ends, options: CommunityOptions, executor: Executor) -> list[SideMatrix]:
    if options.features is None or not (weight := options.feature_weight):
        return []
    side = side_matrix(options.features.data, "the feature matrix", ends.nodes, 0, weight, executor)
    matrix, known = weighted_features(side.matrix, executor)
    return [side._replace(matrix=matrix, known=known)]


def _strengths(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows.max(axis=1).round(9))


class CommunitySolver(DirectSolver[CommunityOptions]):
    def requirements(self, tensor: TensorData, options: CommunityOptions) -> Requirements:
        if options.rank > (nodes := Ends.of(tensor).nodes.length):
            raise InputError(f"{nodes:,} nodes cannot form {options.rank:,} communities: lower the rank")
        width = padded_width(options.rank)
        copies = max(_REFINING_COPIES, (columns_held(options.rank) + 2 * width) / (2 * width))
        groups = (("the nodes' communities", 8 * nodes),)
        return Requirements(
            options.rank, options.dtype, products_only=True, copies=copies, effort=1, whole_copies=groups
        )

    def plan(self, tensor: TensorData, options: CommunityOptions, executor: Executor) -> dict[str, Any]:
        """Plan for the most entries that there can be, which is if no edge is listed in both directions."""
        ends = Ends.of(tensor)
        shared = executor.share(ends.bare)
        share = ends.most_degrees(tensor.nnz) / max(1, 2 * tensor.nnz)
        # The edges in each direction, and the diagonal at each of their ends.
        kinds = [([0, 1, 2], 1), ([1, 0, 2], 1), ([0, 0, 2], share), ([1, 1, 2], share)]
        parts = [executor.derive(tensor.partitions, _directed, shared, *kind) for kind in kinds]
        both = TensorData((ends.nodes, ends.nodes, ends.views), added(parts))
        features = _features(ends, options, executor)
        return joint_plan(both, self.requirements(tensor, options), features, executor)

    def fit(
        self, tensor: TensorData, options: CommunityOptions, work: Workspace, init: WarmStart | None
    ) -> ModelData:
        ends, executor, rank = Ends.of(tensor), work.executor, options.rank
        wanted = self.requirements(tensor, options)
        views = views_within_memory(tensor, ends, wanted, work)
        matrices = _features(ends, options, executor)
        work = replace(work, scratch=work.scratch / "views")
        x = lay_out(views.tensor, with_room_for(matrices, wanted), work)
        features = lay_out_sides(x, matrices, wanted, work)

        outcome = iterate(GraphFuse(x, options, executor, features), options, work, prune=True)
        methods, best = (
            Methods(x, executor, views.edges, views.margins, options, features),
            outcome.metrics["best_start"],
        )
        ranking = np.argsort(np.round(outcome.metrics["start_objectives"], 9), kind="stable")
        others = ranking[ranking != best][:_OTHER_STARTS].tolist()
        contest = Contest(methods, Attempt(GRAPHFUSE, best, cores=outcome.results), others)
        rows, winner = contest.memberships, contest.winner
        columns, strengths = winner.assignment, np.concatenate(gather(rows.each(_strengths), executor))
        sizes = np.bincount(columns[columns >= 0], minlength=rank)
        order = np.argsort(-sizes, kind="stable")
        assignment = np.append(np.argsort(order), -1)[columns]
        influence, modularity = judged(views, assignment, rank, executor)

        facts: dict[str, Any] = {"features": matrices[0].counts} if matrices else {}
        facts |= {
            "edges": sum(part.measure.nnz for part in views.edges),
            "self_loops": views.self_loops,
            "umbrella": int((columns < 0).sum()),
            "modularity": modularity,
            "within_communities": winner.blocks.within(),
            "method": winner.method,
            "stability": stability_of(assignment, contest.rivals(), rank),
        }
        pictured = np.sort(np.argsort(-(influence @ sizes[order]), kind="stable")[:_PICTURED_VIEWS])
        places = np.lexsort((-strengths, assignment % (rank + 1)))
        parts = {
            "weights": sizes[order].astype(np.float64),
            "assignment": assignment,
            "degrees": gather(methods.ties().degrees, executor)[:, 0].astype(np.float64),
            "adjacency": adjacency(views, places, pictured, executor) * tensor.norm,
            "adjacency_views": pictured,
        }
        warnings = [caution] if (caution := instability(facts["stability"])) else []
        if empty := int((sizes == 0).sum()):
            warnings.append(f"{empty} of {rank} communities have no member; lower the rank")
        factors = (*work.deliver_factors([rows.scaled(np.ones(rank), order)]), influence)
        modes, metrics = (ends.nodes, ends.views), outcome.metrics | facts
        return ModelData("communities", modes, factors, parts, outcome.history, metrics, warnings)
