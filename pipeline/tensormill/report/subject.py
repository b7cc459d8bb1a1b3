"""A model as its views see it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from tensormill.analysis.labels import Item
from tensormill.analysis.retrieval.multilingual_sample import Sample
from tensormill.analysis.summaries.base import Summary, summary_of
from tensormill.analysis.summaries.top_labels import strong_items
from tensormill.analysis.topics.prevalence import Prevalence
from tensormill.report.figure import Figure
from tensormill.report.names import brief, joined, with_titles
from tensormill.report.timeline import Timeline, timelines_of
from tensormill.store.models import ModelData

_NAMING_SHARE = 0.15


class Inquiry(Protocol):
    """What a view cannot read from the model itself."""

    def ask(self, command: str, **options: Any) -> dict[str, Any]:
        """Return the result of a command on the model."""

    def anomalies(self, top: int) -> dict[str, Any] | None:
        """Return the result of that command, unless the user has turned it off."""

    def prevalence(self, notes: list[str]) -> Prevalence | None:
        """Return the components' prevalence, if they have one. If it cannot be found, `notes` get why."""

    def documents(self, most: int) -> Sample: ...


class View(NamedTuple):
    """What is particular to one kind of model."""

    title: str
    figures: Callable[["Subject"], Iterator[Figure]]
    noun: str = "component"
    measure: str = "loading"
    """What an entry of a factor is."""
    weight: str = "weight"
    unlisted_mode: int | None = None
    """A mode whose top labels would say nothing new."""
    prepared: Callable[[ModelData], ModelData] = lambda model: model
    """Returns the model as it is best shown."""
    precedence: Callable[[ModelData], np.ndarray] | None = None
    """Ranks the first mode's rows where their entries are equal, as whole memberships are."""

    @property
    def nouns(self) -> str:
        return f"{self.noun[:-1]}ies" if self.noun.endswith("y") else f"{self.noun}s"


@dataclass(frozen=True, eq=False)
class Subject:
    stored: ModelData
    view: View
    top: int
    inquiry: Inquiry
    notes: list[str] = field(default_factory=list)
    """Why a figure is missing. Views add to it."""

    @cached_property
    def model(self) -> ModelData:
        model = self.view.prepared(self.stored)
        return replace(model, modes=tuple(map(with_titles, model.modes)))

    @cached_property
    def summary(self) -> Summary:
        return summary_of(self.model)

    @cached_property
    def modes(self) -> list[int]:
        """The modes that are worth listing."""
        return [at for at in range(len(self.model.modes)) if at != self.view.unlisted_mode]

    @cached_property
    def listed(self) -> dict[int, list[list[Item]]]:
        """By mode and then by column: the top labels, or those of each of a few slices."""
        nudges = {}
        if self.view.precedence:  # Too small to be printed, they only break ties.
            precedence = self.view.precedence(self.model)
            nudges[0] = 1 + 1e-5 * precedence / (precedence.max() or 1)
        return {at: self.summary.leaders(at, self.top, nudges.get(at)) for at in self.modes}

    @cached_property
    def timelines(self) -> dict[int, Timeline]:
        return timelines_of(self.model.modes)

    def leaders(self, at: int) -> list[list[Item]]:
        return [sorted(items, key=lambda item: -abs(item["loading"])) for items in self.listed[at]]

    def namesakes(self, at: int, room: int, count: int) -> list[list[str]]:
        """Return, for each of the first columns, the top labels that are strong enough to name it."""
        strong = (strong_items(items, _NAMING_SHARE) for items in self.leaders(at)[:count])
        return [list(dict.fromkeys(brief(items, room))) for items in strong]

    def gists(self, at: int, room: int, count: int) -> list[str]:
        """Return, for each of the first columns, as many of its `namesakes` as fit on a line."""
        return [joined(names, room) for names in self.namesakes(at, min(room, 28), count)]

    def of_the_first(self, shown: int, total: int) -> str:
        """Return the end of a caption, if some components are left out."""
        return f" These are the first {shown} of {total:,} {self.view.nouns}." if shown < total else ""
