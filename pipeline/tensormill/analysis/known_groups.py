"""Scoring clusters against the groups that a user knows. Groups may have any names: numbers or text."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from tensormill.engine.fitting.workspace import Workspace
from tensormill.models.communities.solver import CommunitySolver
from tensormill.models.communities.views import Ends
from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.errors import InputError
from tensormill.spec.frames import GivenFrame, is_frame
from tensormill.spec.options.communities import CommunityOptions
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData


def _known_groups(given: Any, nodes: Mode) -> tuple[np.ndarray, int]:
    """Return each node's group, or the empty text; and how many labelled nodes the graph does not have."""
    names = nodes.texts()
    if isinstance(given, str | os.PathLike) or is_frame(given):
        from tensormill.ingest.readers.small_files import read_groups

        given = read_groups(GivenFrame(given) if is_frame(given) else os.fspath(given), set(names))
    # A pandas Series goes by its index, unless that only numbers the rows.
    if isinstance(given, Mapping) or (hasattr(given, "keys") and [*given.keys()] != [*range(len(names))]):
        known = {str(node): _group(label) for node, label in given.items()}
        groups = [known.pop(node, "") for node in names]
    elif np.shape(given) == (nodes.length,):
        known, groups = {}, list(map(_group, given))
    else:
        raise InputError(f"labels must be a file, a dict by node, or one for each of {nodes.length:,} nodes")
    if not any(groups):
        raise InputError(f"labels names no node of the graph, whose first is {names[0]!r}")
    return np.array(groups, object), sum(map(bool, known.values()))


def _group(label: Any) -> str:
    is_missing = not isinstance(label, str) and str(label) in ("None", "nan", "<NA>")
    return "" if is_missing else str(label)


def _scores(assignment: np.ndarray, groups: np.ndarray, unknown: int) -> dict[str, Any]:
    """Return the agreement with the known groups. The umbrella counts as one more community."""
    labelled = groups != ""
    names, numbers = np.unique(groups[labelled], return_inverse=True)
    return {
        "nmi": nmi(assignment[labelled], numbers),
        "accuracy": accuracy(assignment[labelled], numbers),
        "groups": len(names),
        "labelled": len(numbers),
        "unlabelled": len(groups) - len(numbers),
        "unknown": unknown,
    }


class ScoringSolver(CommunitySolver):
    """Finds communities, and scores them if `labels` gives known groups."""

    def fit(
        self, tensor: TensorData, options: CommunityOptions, work: Workspace, init: WarmStart | None
    ) -> ModelData:
        if options.labels is None:
            return super().fit(tensor, options, work, init)
        groups = _known_groups(options.labels, Ends.of(tensor).nodes)  # Before the fit, as it may refuse.
        model = super().fit(tensor, options, work, init)
        scores = _scores(model.arrays["assignment"], *groups)
        return replace(model, metrics=model.metrics | {"scores": scores})


def _contingency(first: np.ndarray, second: np.ndarray) -> coo_array:
    """Return how many items each pair of groups shares."""
    rows, columns = (np.unique(groups, return_inverse=True)[1] for groups in (first, second))
    counts = coo_array((np.ones(len(rows)), (rows, columns)))
    counts.sum_duplicates()
    return counts


def _entropy(counts: np.ndarray) -> float:
    shares = counts / counts.sum()
    return float(-shares @ np.log(shares))


def nmi(first: np.ndarray, second: np.ndarray) -> float:
    """Return the normalised mutual information, 2 I(U;V) / (H(U) + H(V)), or 1 if both have one group."""
    counts = _contingency(first, second)
    apart = _entropy(counts.sum(axis=0)) + _entropy(counts.sum(axis=1))
    return float(np.clip(2 * (1 - _entropy(counts.data) / apart), 0, 1)) if apart else 1.0


def accuracy(first: np.ndarray, second: np.ndarray) -> float:
    """Return the share of items that agree, under the best one-to-one matching of the groups."""
    from scipy.optimize import linear_sum_assignment

    counts = _contingency(first, second).toarray()
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(first))
