"""The options of `match`."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from tensormill.spec.options.base import Positional, Tables, Texts
from tensormill.spec.options.retrieval import NewDocumentOptions


class MatchOptions(NewDocumentOptions):
    query: Annotated[Texts, Positional] = Field((), description="The text of a new report to match.")
    files: Tables = Field((), description="New reports to match, in any form that `ingest text` reads.")
    like: Texts = Field((), description="Match this document of the collection.")
    each: bool = Field(False, description="Match every document of the collection.")
    top: int | None = Field(
        None,
        ge=1,
        description="Neighbours of a document, or pairs of each relation. Default: 10, or 1 with each.",
    )
    overlap: float = Field(
        0.6,
        gt=0,
        le=1,
        description="Documents that share this much of their words are rewordings, and rank before the rest. "
        "1 ranks by divergence alone.",
    )

    @property
    def listed(self) -> int:
        return self.top or (1 if self.each else 10)

    @model_validator(mode="after")
    def _one_question(self) -> Self:
        if sum(map(bool, (self.query, self.files, self.like, self.each))) > 1:
            raise ValueError("give only one of a text, files, like and each")
        return self
