"""What any model says of itself. A kind of model overrides what is particular to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from tensormill.analysis.labels import Frame, Item
from tensormill.analysis.summaries.parts import Graph, Table
from tensormill.analysis.summaries.top_labels import leaders_in
from tensormill.spec.errors import InputError
from tensormill.spec.explained import changes, explained
from tensormill.store.arrays import chunks_of, loaded
from tensormill.store.models import ModelData

Tables = dict[str, Callable[[], Frame]]
"""By name, the function that builds each table."""
RankOneTerm = tuple[Any, list[np.ndarray]]
"""A coefficient, and a vector for each mode."""


class Columns(NamedTuple):
    """What is known of each column of a factor."""

    ids: np.ndarray
    weights: np.ndarray
    drifts: list[float | None]
    """How far each has moved since an earlier model, or None where none had it."""


class Summary:
    """Reads a model as a weighted sum of rank-one components."""

    modes_share_components = True
    """False if each mode has components of its own."""
    has_one_node_mode = False
    """Whether its first mode stands for both ends of an edge."""
    default_table: str | None = None
    """The one of `tables` that `export` writes in place of the factors."""

    def __init__(self, model: ModelData) -> None:
        self.model = model

    def weights(self) -> np.ndarray:
        return self.model.arrays["weights"]

    def columns(self, mode: int) -> Columns:
        ids = self.model.component_ids
        return Columns(ids, self.weights(), self.model.metrics.get("drift") or [None] * len(ids))

    def loadings(self, mode: int) -> Iterator[tuple[range, np.ndarray]]:
        """Yield how each row of the mode loads on each component, a range of rows at a time."""
        return chunks_of(self.model.factors[mode])

    def leaders(self, mode: int, top: int, scales: np.ndarray | None = None) -> list[list[Item]]:
        """Return each component's largest loadings. Each row is first multiplied by its entry of `scales`."""
        chunks = (
            (rows, chunk if scales is None else chunk * scales[rows.start : rows.stop, None])
            for rows, chunk in self.loadings(mode)
        )
        return leaders_in(chunks, self.model, mode, self.model.factors[mode].shape[1], top)

    def mode_groups(self, modes: list[int]) -> list[list[int]]:
        """Return those of `modes` that have the same components together."""
        return [modes] if self.modes_share_components else [[mode] for mode in modes]

    def components(self, top: int) -> list[Item]:
        """Return each component with its weight and the leaders of its modes."""
        described = []
        for group in self.mode_groups(list(range(len(self.model.modes)))):
            leaders = {self.model.modes[mode].name: self.leaders(mode, top) for mode in group}
            ids, weights, drifts = self.columns(group[0])
            described += [
                {
                    "component": ids.item(column),
                    "weight": weights.item(column),
                    "drift": drift,
                    **self.account(column),
                    "modes": {name: items[column] for name, items in leaders.items()},
                }
                for column, drift in enumerate(drifts)
            ]
        return described

    def account(self, column: int) -> Item:
        """Return what a component accounts for and how many other starts found it, as far as is known."""
        metrics, account = self.model.metrics, Item()
        if "shares" in metrics:
            account |= {"share": metrics["shares"][column], "share_of": metrics["share_of"]}
        if "amounts" in metrics:
            account |= {"amount": metrics["amounts"][column], "unit": metrics["unit"]}
        if "found_by" in metrics:
            others = len(metrics["start_objectives"]) - 1
            account |= {"found_by": metrics["found_by"][column], "other_starts": others}
        return account

    def parts(self) -> dict[str, Table]:
        """Return the arrays that tie its components together."""
        return {}

    def listing(self, top: int) -> dict[str, Any]:
        """Return what `show` gives. Its "kind" names the text view that prints it."""
        parts = {name: table.largest_entries(top) for name, table in self.parts().items()}
        said = {"explains": explained(self.model.metrics), "refit": list(changes(self.model.metrics))}
        return {"kind": "components", **said, "components": self.components(top), "parts": parts}

    def tables(self) -> Tables:
        """Return what `export --part` can write."""
        return {name: table.frame for name, table in self.parts().items()}

    def evidence(self, column: int) -> list[RankOneTerm]:
        """Return the terms whose sum is this component. `records` ranks messages by their product with it."""
        vectors = [
            np.concatenate([chunk[:, column] for _, chunk in self.loadings(mode)])
            for mode in range(len(self.model.modes))
        ]
        return [(self.model.arrays["weights"][column], vectors)]

    def claim(self, column: int) -> list[RankOneTerm]:
        """Return the `evidence` as it counts when components compete for a message."""
        return self.evidence(column)

    def evidence_towards(self, column: int, to_role: int) -> list[RankOneTerm]:
        """Return the `evidence` of what goes from this component to the one with the id `to_role`."""
        raise InputError(f"to_role needs a model with roles, and this is {self.model.model}")

    def column_of(self, component: int) -> int:
        """Return the column of the component with this id."""
        if component not in (ids := self.model.component_ids.tolist()):
            is_range = sorted(ids) == list(range(1, len(ids) + 1))
            known = f"1 to {len(ids)}" if is_range else ", ".join(map(str, ids))
            raise InputError(f"the model has no component {component}; it has {known}")
        return int(ids.index(component))

    def _square(self, part: str, axes: tuple[str, str]) -> Table:
        return Table(axes, [self.model.component_ids] * 2, self.model.arrays[part])

    def _id_labels(self) -> np.ndarray:
        return self.model.component_ids.astype(str).astype(object)

    def _members(self, column: int) -> np.ndarray:
        """Return the membership of each row that is assigned to this cluster, and 0 for the others."""
        memberships = loaded(self.model.factors[0])[:, column]
        return np.where(self.model.arrays["assignment"] == column, memberships, 0)


class GraphSummary(Summary, ABC):
    """The summary of a model that describes a graph, which can be exported as GraphML."""

    @abstractmethod
    def _graph(self) -> Graph: ...

    @cached_property
    def graph(self) -> Graph:
        return self._graph()

    def tables(self) -> Tables:
        graph: Tables = {"nodes": lambda: self.graph.nodes, "edges": lambda: self.graph.labelled_edges()}
        return super().tables() | graph


def summary_of(model: ModelData) -> Summary:
    summary: Summary = resolve_name(model.kind.summary)(model)
    return summary
