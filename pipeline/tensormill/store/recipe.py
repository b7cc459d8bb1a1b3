"""How a tensor was made, and what a model knows of the tensor that it was fitted to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NotRequired, Self, TypedDict

from tensormill.spec.modes import ModeColumn


class TokenRecipe(TypedDict):
    """All that a `Tokeniser` needs, with the contents of any lists that the options named."""

    language: str
    stem: bool
    spacy: str | None
    rules: NotRequired[int]
    stop_words: bool
    stop_list: list[str]
    names: dict[str, list[str]]
    numbers_in_topics: NotRequired[bool]
    phrases: NotRequired[list[str] | None]
    """The labels of the phrases, or None until ingest has found them."""
    entity_types: NotRequired[dict[str, list[str]]]
    """Each known name's types. A store has these only in its labels, which `Tokeniser.of_terms` reads."""


@dataclass(frozen=True)
class Recipe:
    """The reader and the options that made a tensor. It is false if the values were given as they are.

    The options that matter after ingest are fields, which have their default if the reader lacks them.
    """

    stored: Mapping[str, Any] = field(default_factory=dict)
    """Every option, as the store has it."""
    reader: str | None = None
    weight: str = "none"
    normalize: Any = None
    symmetrize: bool = False
    drop_self_loops: bool = False
    timezone: str | None = None
    date_order: str | None = None
    modes: Sequence[str] = ()
    value: str | None = None
    """A table's column of values. Without one, its rows were counted."""
    absent: str | None = None
    share: bool = True
    """Whether a message was shared out among its recipients."""
    text: TokenRecipe | None = None
    parallel: Sequence[str] = ()
    """The languages of a parallel corpus."""

    @classmethod
    def parse(cls, stored: Mapping[str, Any]) -> Self:
        known = {name: stored[name] for name in _names(cls) if stored.get(name) is not None}
        if not isinstance(known.get("text"), Mapping):  # Until a reader replaces it, it names columns.
            known.pop("text", None)
        return cls(stored, **known)

    def updated(self, **options: Any) -> Self:
        return self.parse({**self.stored, **options})

    def __bool__(self) -> bool:
        return bool(self.stored)

    @property
    def by(self) -> ModeColumn | None:
        """The column of the documents that `ingest text` made a third mode."""
        return ModeColumn.parse(by) if self.reader == "text" and (by := self.stored.get("by")) else None

    @property
    def is_mail(self) -> bool:
        return self.reader == "mail"

    @property
    def counts_rows(self) -> bool:
        """Whether the tensor's values began as counts."""
        return self.reader in ("table", "mail") and not self.value


class Weighting(TypedDict):
    """How a fit weighted the terms."""

    mode: str
    scheme: dict[str, Any]
    """The fields of its `Scheme`."""


@dataclass(frozen=True)
class ModelInput:
    """The tensor that a model was fitted to. It is false if another library fitted the model."""

    fingerprint: str | None = None
    nnz: int | None = None
    norm: float | None = None
    recipe: Recipe = field(default_factory=Recipe)
    summary: dict[str, Any] = field(default_factory=dict)
    location: str | None = None
    weighting: Weighting | None = None
    language_labels: bool | None = None
    """Whether its documents are labelled language:id."""
    layout: dict[str, Any] | None = None
    """The options that described a collection's first documents."""
    added: dict[str, Any] | None = None
    """The options of the last `add`."""
    selected_from: str | None = None
    """If the tensor was a selection: the fingerprint of the whole, which is what lies at `location`."""
    selection: list[dict[str, Any]] | None = None
    """The steps of that selection."""

    @classmethod
    def parse(cls, stored: Mapping[str, Any]) -> Self:
        known = {name: stored[name] for name in _names(cls) if name in stored}
        known["recipe"] = Recipe.parse(stored.get("recipe", {}))
        return cls(**known)

    def __bool__(self) -> bool:
        return self != ModelInput()

    @property
    def stored(self) -> dict[str, Any]:
        """The fields that are set, as the store has them and as `info` gives them."""
        known = vars(self) | {"recipe": self.recipe.stored} if self else {}
        return {name: value for name, value in known.items() if value is not None or name == "location"}


def _names(record: type[Recipe] | type[ModelInput]) -> list[str]:
    return [declared.name for declared in fields(record) if declared.name != "stored"]
