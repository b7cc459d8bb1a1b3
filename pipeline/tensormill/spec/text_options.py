"""The options of `ingest text`, in parts that other commands share."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, create_model, model_validator

from tensormill.spec.ingest_options import ReaderOptions, TableOptions
from tensormill.spec.languages import checked_language
from tensormill.spec.modes import FILE_COLUMN, ModeColumn
from tensormill.spec.options import AnyCase, IsPath, LabelledPaths, Names, Options, Text

_AS_IN_TABLES = (
    *("encoding", "separator", "quotes", "skip_bad_rows"),
    *("timezone", "time_format", "date_order", "since", "until", "keep_far_dates"),
)


class TokenOptions(Options):
    """How text becomes terms, and which terms are kept."""

    language: Annotated[str, AfterValidator(checked_language)] = Field(
        "en", description="Language of the text, which chooses the stop words and the stemmer."
    )
    stop_words: bool = Field(True, description="Whether to leave out the language's function words.")
    stop_list: Annotated[Text | None, IsPath] = Field(
        None, description="A file of words to leave out as well."
    )
    stem: bool = Field(True, description="Whether to reduce words to their stems.")
    names: Annotated[Text | None, IsPath] = Field(
        None, description="A table of entities to find in the text, with columns type, name and aliases."
    )
    spacy: str | None = Field(
        None, description="Find entities with this installed spaCy pipeline, such as en_core_web_sm."
    )
    min_df: int = Field(1, ge=1, description="Drop terms that are in fewer documents.")
    max_df: float = Field(
        1.0, gt=0, description="Drop terms that are in more documents: a share up to 1, or else a number."
    )
    max_terms: int | None = Field(
        None, ge=1, description="Keep at most this many terms: those in the most documents."
    )


_fields: dict[str, Any] = {
    name: (field.annotation, field) for name in _AS_IN_TABLES for field in [TableOptions.model_fields[name]]
}
_TableReading: Any = create_model("_TableReading", __base__=Options, **_fields)


class DocumentOptions(_TableReading):
    """How files become documents."""

    format: Annotated[Literal["text", "csv", "parquet", "jsonl"] | None, AnyCase] = Field(
        None, description="Default: by extension; csv is any delimited table, and text is a document a file."
    )
    text: Names = Field(("text",), min_length=1, description="Columns that hold the text, which are joined.")
    id: Text | None = Field(
        None, description="Column that names each document. Default: id, and without one they are numbered."
    )
    keep: Names | None = Field(
        None, description="Columns to keep with each document, or none. Default: all but the id and the text."
    )
    entities: Names = Field((), description="Columns that list entities, each [type=]column.")
    entity_separator: str = Field(
        ";|", min_length=1, description="Characters that part the names in a cell that is not a list."
    )
    language_column: Text | None = Field(None, description="Column that gives each document's language.")

    @property
    def entity_columns(self) -> list[ModeColumn]:
        return [ModeColumn.parse(text) for text in self.entities]

    def as_table(self, by: str | None = None) -> TableOptions:
        """For the steps that tables share, with `by` as the only mode."""
        shared = {name: getattr(self, name) for name in _AS_IN_TABLES}
        return TableOptions.model_construct(modes=(by,) if by else (), **shared)


class TextOptions(DocumentOptions, TokenOptions, ReaderOptions):
    by: Text | None = Field(
        None, description="A column that becomes a third mode, [name=]column[:day|week|month|quarter|year]."
    )
    parallel: LabelledPaths = Field(
        {}, description="LANGUAGE=PATH: one language of a corpus whose documents are aligned by id."
    )

    @model_validator(mode="after")
    def _modes_agree(self) -> Self:
        by = ModeColumn.parse(self.by) if self.by else None
        if self.parallel and (by or self.language_column):
            raise ValueError(
                "a parallel corpus has its languages as the third mode: drop by or language_column"
            )
        if by and (by.name.casefold() in ("term", "document") or by.column == FILE_COLUMN):
            raise ValueError(f"by needs a column, under a name other than term or document: name={by.column}")
        if (self.since or self.until) and not (by and by.unit):
            raise ValueError("since and until need a time mode, such as --by date:month")
        return self
