"""The options of `records`."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from tensormill.spec.options.base import (
    Files,
    Repeatable,
    TensorStore,
    WriteOptions,
    as_list,
)


def _conditions(value: Any) -> Any:
    if isinstance(value, dict):
        return [f"{mode}={label}" for mode, labels in value.items() for label in as_list(labels)]
    return as_list(value)


class RecordsOptions(WriteOptions):
    where: Annotated[tuple[str, ...], BeforeValidator(_conditions), Repeatable] = Field(
        (),
        description="MODE=LABEL, where the mode is sender, recipient, person (either of those), time, term "
        "or message. A message must match one label of every mode that is named. Of documents: document=ID, "
        "or any column as in search.",
    )
    component: int | None = Field(
        None,
        ge=1,
        description="List messages that tell this component from the others, of many senders and threads.",
    )
    role: int | None = Field(None, ge=1, description="Likewise, for a role.")
    topic: int | None = Field(None, ge=1, description="Likewise, for a topic.")
    to_role: int | None = Field(None, ge=1, description="With role: only the flow from it to this one.")
    top: int = Field(
        0, ge=0, description="Messages or documents to list; 0 means 20, or all of them in an output."
    )
    text: bool = Field(
        False, description="Give the text of each document, or of each message from its mailbox."
    )
    tensor: TensorStore = Field(
        None, description="The tensor that the model was fitted to. Default: where it was then."
    )
    mail: Files = Field((), description="With text: mailboxes to search for messages that have moved.")

    @property
    def chosen(self) -> int | None:
        return self.component or self.role or self.topic

    @model_validator(mode="after")
    def _one_finding(self) -> Self:
        if sum(map(bool, (self.component, self.role, self.topic))) > 1:
            raise ValueError("give only one of component, role and topic")
        if self.to_role and not self.role:
            raise ValueError("to_role needs role")
        if wrong := [condition for condition in self.where if not all(condition.partition("="))]:
            raise ValueError(f"write where as MODE=LABEL (got {wrong[0]!r})")
        return self
