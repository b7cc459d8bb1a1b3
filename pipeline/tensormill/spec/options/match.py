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
        description="The largest families (default: all), or the near-duplicates of a document (100). With a "
        "topic model: the neighbours of a document, or the pairs of each relation (10, or 1 with each).",
    )
    overlap: float | None = Field(
        None,
        gt=0,
        le=1,
        description="The share of their words that near-duplicates have in common (default: 0.8); and that "
        "a topic model's rewordings have, which rank before the rest (0.6). 1 leaves only exact copies.",
    )
    min_terms: int = Field(10, ge=1, description="A document with fewer different terms is in no family.")

    @property
    def listed(self) -> int:
        return self.top or (1 if self.each else 10)

    @property
    def listed_members(self) -> int:
        return self.top or 100

    @property
    def rewording_overlap(self) -> float:
        return self.overlap or 0.6

    @property
    def family_overlap(self) -> float:
        return self.overlap or 0.8

    @model_validator(mode="after")
    def _one_question(self) -> Self:
        if sum(map(bool, (self.query, self.files, self.like, self.each))) > 1:
            raise ValueError("give only one of a text, files, like and each")
        return self
