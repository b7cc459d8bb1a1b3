"""The options of `ingest mail`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tensormill.spec.errors import InputError
from tensormill.spec.modes import CalendarUnit
from tensormill.spec.options.base import (
    AnyCase,
    File,
    IsPrivate,
    Repeatable,
    as_list,
    split_commas,
)
from tensormill.spec.options.ingest import Period, SourceOptions, Weight
from tensormill.spec.options.tokens import TokenOptions
from tensormill.spec.period import period


def _listed(value: Any) -> Any:
    """A list, whose items may themselves be lists written with commas."""
    if not isinstance(items := as_list(value), list | tuple):
        return value
    return [part for item in items for part in split_commas(str(item)) if part]


_Listed = BeforeValidator(_listed)
_Field = Annotated[Literal["to", "cc", "bcc", "reply"], AnyCase]
_Passage = Annotated[Literal["quotations", "signatures", "patches"], AnyCase]


OF_TEXT = ("keep", "attachments", *TokenOptions.model_fields)
"""The options that a graph has no use for."""
_OF_GRAPHS_AND_TERMS = frozenset(
    {"tensor", "by", "share", "weight", "balance", "min_df", "max_df", "max_terms"}
)


class MailOptions(TokenOptions, SourceOptions):
    after_reading = _OF_GRAPHS_AND_TERMS - {"tensor"} | {"aliases", "merge_people", "keep_far_dates"}

    tensor: Annotated[Literal["graph", "terms", "messages"], AnyCase] = Field(
        "graph",
        description="What to make: graph is sender x recipient x time, terms is sender x term x time, "
        "and messages is term x message.",
    )
    by: Annotated[CalendarUnit | Literal["none"], AnyCase] = Field(
        "month", description="Bins of the time mode, in UTC; none leaves that mode out."
    )
    recipients: Annotated[tuple[_Field, ...], _Listed, Repeatable] = Field(
        ("to", "cc", "bcc"),
        min_length=1,
        description="Who counts as a recipient. Reply is the author who is answered, who always counts "
        "where a message has no To, Cc or Bcc.",
    )
    share: bool = Field(True, description="Share each message's weight among its recipients.")
    weight: Annotated[Weight | None, AnyCase] = Field(
        None, description="Applied to each summed value. Default: log for a graph; terms keep raw counts."
    )
    balance: bool | None = Field(
        None,
        description="Scale down the people who would dominate a graph of 100 or more. "
        "Default: yes, unless weight is given or most recipients are known only from replies.",
    )
    keep_copies: bool = Field(False, description="Count every copy of a message.")
    keep_self: bool = Field(False, description="Count senders among their own recipients.")
    keep: Annotated[tuple[_Passage, ...], _Listed, Repeatable] = Field(
        (), description="Passages to keep in the text."
    )
    attachments: bool = Field(False, description="Add the text of attached documents to each message's text.")
    aliases: File = Field(
        None, description="A file with the addresses of one person on each line, which are merged."
    )
    merge_people: bool = Field(
        True, description="Merge the addresses that are clearly one person's, except those in aliases."
    )
    people: File = Field(None, description="A file of addresses. Everyone else is left out.")
    domains: Annotated[tuple[str, ...], _Listed, Repeatable] = Field(
        (), description="Keep only people in these domains and their subdomains."
    )
    exclude: Annotated[tuple[str, ...], _Listed, Repeatable, IsPrivate] = Field(
        (), description="Addresses to leave out; * stands for any text."
    )
    exclude_lists: bool = Field(False, description="Leave out the addresses of mailing lists.")
    min_messages: int = Field(0, ge=0, description="Leave out people who sent or received fewer messages.")
    min_sent: int = Field(0, ge=0, description="Leave out people who sent fewer messages.")
    since: Period = Field(None, description="Skip messages before this year, quarter, month, week or day.")
    until: Period = Field(None, description="Skip messages after this period, which is included.")
    keep_far_dates: bool = Field(
        False, description="Keep impossible and isolated far-off dates, which stretch the time mode."
    )

    @property
    def balances(self) -> bool:
        return self.weight is None if self.balance is None else self.balance

    @property
    def hides_people(self) -> bool:
        return bool(self.exclude or self.people or self.domains or self.min_messages or self.min_sent)

    @property
    def has_filters(self) -> bool:
        return bool(self.hides_people or self.exclude_lists or self.since or self.until)

    @property
    def unit(self) -> CalendarUnit | None:
        return None if self.by == "none" or self.tensor == "messages" else self.by

    @classmethod
    def inherited(cls) -> list[str]:
        """Return the options that a tensor takes from the tensor of messages that it is made from."""
        own = {*_OF_GRAPHS_AND_TERMS, *SourceOptions.model_fields}
        return [name for name in cls.model_fields if name not in own]

    def check_derivable(self, source: object, recipe: Mapping[str, Any]) -> None:
        """Refuse to make this tensor from the `source` with that recipe, unless it has all that is needed."""
        if (recipe.get("reader"), recipe.get("tensor")) != ("mail", "messages"):
            raise InputError(
                f"{source} was not made by `ingest mail --tensor messages`; give such a tensor, or mailboxes"
            )
        if self.tensor == "messages":
            raise InputError(f"{source} is a tensor of messages already: set tensor to graph or terms")
        if self.append:
            raise InputError(f"append is for mailboxes: append those to {source}, and make this tensor again")
        if given := [name for name in self.inherited() if name in self.model_fields_set]:
            raise InputError(
                f"{', '.join(given)} cannot be set for a tensor that is made from {source}, whose "
                "own options hold; give that to the ingest of the mailboxes"
            )

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        if self.since and self.until and period(self.since)[0] > period(self.until)[1]:
            raise ValueError(f"since ({self.since}) is after until ({self.until})")
        fields = type(self).model_fields
        for name in OF_TEXT:
            if self.tensor == "graph" and getattr(self, name) != fields[name].default:
                raise ValueError(f"{name} is about text: set tensor to terms or messages")
        return self
