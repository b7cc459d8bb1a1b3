"""What a DEDICOM model says: who has each role, how much traffic goes between roles, and when."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tensormill.analysis.labels import Item
from tensormill.analysis.summaries.base import GraphSummary, RankOneTerm, Tables
from tensormill.analysis.summaries.parts import Graph, Table
from tensormill.kernels.role_traffic import (
    member_sums,
    strongest_roles,
    summed_mixer,
    traffic_from,
    traffic_weights,
)
from tensormill.store.arrays import chunks_of, loaded
from tensormill.store.models import ModelData

_NAMED_MEMBERS = 3
_LEAST_AGREEMENT = 0.8
_LEAST_NET = 1e-3
"""The least net traffic, as a share of the largest. Less is lost in the three digits that are printed."""


def with_traffic(model: ModelData) -> ModelData:
    """Return the model with `traffic`, derived from its parts if it was stored without.

    All else stays as stored, since programs know the columns of its factors and of `transform` by place.
    """
    if "traffic" in model.arrays:
        return model
    flow = model.arrays["flow"]
    mixer = summed_mixer(flow, loaded(model.factors[2])) if len(model.modes) > 2 else flow
    sums = np.sum([member_sums(chunk, mixer) for _, chunk in chunks_of(model.factors[0])], axis=0)
    traffic = traffic_from(sums, mixer, model.metrics.get("diagonal") == "skip")
    return replace(model, arrays=model.arrays | {"traffic": traffic})


def units(model: ModelData) -> dict[str, str]:
    """Return, in words, what the model's `traffic` and the `counted` amounts are measured in."""
    recipe = model.input.recipe
    is_weighted = recipe.weight != "none" or bool(recipe.normalize)
    if recipe.is_mail:
        counted = "mails (one for each recipient)"
        is_weighted |= recipe.share or "scale" in model.modes[0].columns
    elif recipe.weight == "binary":
        counted, is_weighted = "nonzero cells", bool(recipe.normalize)
    elif recipe.reader == "table":
        counted = f"sums of column {recipe.value}" if recipe.value else "rows"
    else:
        counted = "the input's values"
    if recipe.symmetrize:
        counted += " (taken both ways)"
    return {"traffic": "the tensor's weighted values" if is_weighted else counted, "counted": counted}


def disagreement(model: ModelData) -> str | None:
    """Return a sentence for the reader, if the model's traffic has another pattern than the data's."""
    if "counted" not in model.arrays:
        return None
    amounts = model.arrays["traffic"], model.arrays["counted"]
    patterns = [part.ravel() / (np.abs(part).max() or 1) for part in amounts]
    is_flat = min(map(np.ptp, patterns)) < _LEAST_NET
    if is_flat or (agreement := np.corrcoef(patterns)[0, 1]) >= _LEAST_AGREEMENT:
        return None
    sentence = f"the model misses much of the traffic (correlation {agreement:.2f}), so rely on the counts"
    if "scale" in model.modes[0].columns:
        sentence += "; ingest with --no-balance for roles that follow the busiest people"
    return sentence


def borne_out(modelled: np.ndarray, counted: np.ndarray | None) -> np.ndarray:
    """Return `modelled`, with zero wherever what was `counted` is zero or has the other sign."""
    return modelled if counted is None else np.where(np.sign(modelled) == np.sign(counted), modelled, 0)


def asymmetries(model: ModelData, top: int) -> list[dict[str, Any]]:
    """Return the pairs of roles with the most net traffic, if the data leans that way too.

    The sender is the one with the count of larger size, so where that is negative the net is too.
    """
    traffic, counted, ids = model.arrays["traffic"], model.arrays.get("counted"), model.component_ids
    net = borne_out(traffic - traffic.T, None if counted is None else _difference(counted, counted.T))
    pairs = np.argwhere(net > _LEAST_NET * np.abs(traffic).max())
    pairs = pairs[np.argsort(-net[tuple(pairs.T)], kind="stable")[:top]]
    if counted is not None:
        is_negative = _difference(counted, -counted.T)[tuple(pairs.T)] < 0
        pairs[is_negative] = pairs[is_negative, ::-1]
    return [
        {
            "from": ids.item(p),
            "to": ids.item(q),
            "sent": traffic.item(p, q),
            "returned": traffic.item(q, p),
            "net": net.item(p, q),
            "counted_sent": None if counted is None else counted.item(p, q),
            "counted_returned": None if counted is None else counted.item(q, p),
        }
        for p, q in pairs
    ]


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return `first` less `second`, with zero where they differ only by rounding."""
    return np.where(np.isclose(first, second, rtol=1e-12, atol=0), 0, first - second)


class DedicomSummary(GraphSummary):
    def weights(self) -> np.ndarray:
        """Return the roles' weights, which follow from their traffic. Older stores hold the size of R."""
        return traffic_weights(self.model.arrays["traffic"])

    def leaders(self, mode: int, top: int, scales: np.ndarray | None = None) -> list[list[Item]]:
        """Return each role's leading people. Lists and robots lead only a role that has nobody else."""
        everyone = super().leaders(mode, top, scales)
        if mode > 1 or self._is_person is None:
            return everyone
        people = super().leaders(mode, top, np.where(self._is_person, 1 if scales is None else scales, 0))
        return [found or others for found, others in zip(people, everyone, strict=True)]

    def lists_and_robots(self, top: int) -> list[list[Item]]:
        """Return, for each role, the lists and robots that would be among its `top` leaders."""
        people = [{item["label"] for item in items} for items in self.leaders(0, top)]
        everyone = zip(super().leaders(0, top), people, strict=True)
        return [[item for item in items if item["label"] not in named] for items, named in everyone]

    def components(self, top: int) -> list[Item]:
        roles = super().components(top)
        if self._is_person is None:
            return roles
        others = self.lists_and_robots(top)
        return [role | {"lists_and_robots": items} for role, items in zip(roles, others, strict=True)]

    @cached_property
    def _is_person(self) -> np.ndarray | None:
        kinds = self.model.modes[0].columns.get("kind") if self.model.input.recipe.is_mail else None
        return None if kinds is None else loaded(kinds) == "person"

    def parts(self) -> dict[str, Table]:
        return {"flow": self._square("flow", ("from", "to"))}

    def listing(self, top: int) -> dict[str, Any]:
        model = self.model
        counted, profiles = model.arrays.get("counted"), None
        if len(model.modes) > 2:
            profiles = {
                "mode": model.modes[2].name,
                "labels": model.modes[2].texts().tolist(),
                "activity": loaded(model.factors[2]).T.tolist(),
            }
        return {
            "kind": "roles",
            "components": self.components(top),
            "flow": model.arrays["flow"].tolist(),
            "traffic": model.arrays["traffic"].tolist(),
            "counted": None if counted is None else counted.tolist(),
            "counted_without_role": model.metrics.get("counted_without_role"),
            "units": units(model),
            "disagreement": disagreement(model),
            "asymmetries": asymmetries(model, top),
            "profiles": profiles,
        }

    def tables(self) -> Tables:
        traffic = self._square("traffic", ("from", "to"))
        return super().tables() | {"traffic": lambda: traffic.frame() | {"counted": self._counted().ravel()}}

    def _counted(self) -> np.ndarray:
        return self.model.arrays.get("counted", np.full(self.model.arrays["traffic"].shape, np.nan))

    def _graph(self) -> Graph:
        """Return the roles, joined where the data bears out their traffic."""
        traffic = self.model.arrays["traffic"]
        members = [", ".join(item["label"] for item in items) for items in self.leaders(0, _NAMED_MEMBERS)]
        nodes = {"label": self._id_labels(), "weight": self.weights(), "members": np.array(members, object)}
        joined = np.nonzero(borne_out(traffic, self.model.arrays.get("counted")))
        amounts = {"weight": traffic[joined], "counted": self._counted()[joined]}
        return Graph(nodes, {"source": joined[0], "target": joined[1], **amounts}, directed=True)

    def evidence(self, column: int) -> list[RankOneTerm]:
        return self._flows(column, 1)

    def claim(self, column: int) -> list[RankOneTerm]:
        """Count what a role receives a little less, so that of two equal claims the sender's wins."""
        return self._flows(column, 0.99)

    def _flows(self, column: int, received: float) -> list[RankOneTerm]:
        """Return a term for the role's flow to every role, and `received` times that from every other."""
        flow, (senders, recipients, *activity) = self.model.arrays["flow"], map(loaded, self.model.factors)
        flow = np.where(np.arange(len(flow))[:, np.newaxis] == column, flow, received * flow)
        pairs = sorted({pair for other in range(len(flow)) for pair in ((column, other), (other, column))})
        return [
            (flow[p, q], [senders[:, p], recipients[:, q], *(d[:, p] * d[:, q] for d in activity)])
            for p, q in pairs
        ]

    def evidence_towards(self, column: int, to_role: int) -> list[RankOneTerm]:
        """Return a term that picks just the messages that the counted traffic has."""
        roles = strongest_roles(loadings := loaded(self.model.factors[0]))
        ends = [np.abs(loadings[:, role]) * (roles == role) for role in (column, self.column_of(to_role))]
        return [(1.0, [*ends, *(np.ones(mode.length) for mode in self.model.modes[2:])])]
