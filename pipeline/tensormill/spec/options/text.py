"""The options of `ingest text`, in parts that other commands share."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tensormill.spec.languages import language_code
from tensormill.spec.modes import FILE_COLUMN, ModeColumn, is_position
from tensormill.spec.options.base import AnyCase, LabelledPaths, Names, Text, borrowed
from tensormill.spec.options.ingest import SourceOptions, TableOptions
from tensormill.spec.options.tokens import TokenOptions

_AS_IN_TABLES = (
    *("encoding", "separator", "quotes", "sheet", "skip_bad_rows"),
    *("timezone", "time_format", "date_order", "since", "until", "keep_far_dates"),
)


_TableReading: Any = borrowed(TableOptions, _AS_IN_TABLES)


def _none_is_empty(names: tuple[str, ...]) -> tuple[str, ...]:
    return () if [name.lower() for name in names] in (["none"], [""]) else names


class DocumentOptions(_TableReading):
    """How files become documents."""

    format: Annotated[Literal["text", "lines", "csv", "parquet", "jsonl"] | None, AnyCase] = Field(
        None,
        description="Default: by extension, or else a table if columns are named. text is a document a file, "
        "lines is a document a line, and csv is any delimited table.",
    )
    text: Names = Field(("text",), min_length=1, description="Columns that hold the text, which are joined.")
    id: Text | None = Field(
        None,
        description="Column that names each document, or none to number them. Default: id, if there is one.",
    )
    keep: Annotated[Names, AfterValidator(_none_is_empty)] | None = Field(
        None, description="Columns to keep with each document, or none. Default: all but the id and the text."
    )
    entities: Annotated[Names, AfterValidator(_none_is_empty)] = Field(
        (), description="Columns that list entities, each [type=]column."
    )
    entity_separator: str = Field(
        ";|", min_length=1, description="Characters that part the names in a cell that is not a list."
    )
    split: Annotated[Literal["none", "page", "passage"], AnyCase] = Field(
        "none", description="Make each page, or each passage of about 200 words, a document of its own."
    )
    language_column: Text | None = Field(None, description="Column that gives each document's language.")
    in_language: LabelledPaths = Field(
        {}, description="LANGUAGE=PATH: files whose documents are in that language."
    )

    @property
    def is_numbered(self) -> bool:
        return self.id is not None and self.id.lower() == "none"

    @property
    def entity_columns(self) -> list[ModeColumn]:
        return [ModeColumn.parse(text) for text in self.entities]


class _ByAlone(TableOptions):
    """A table whose one mode is no series, since the terms and documents go with it."""

    @property
    def columns(self) -> tuple[ModeColumn, ...]:
        return tuple(map(ModeColumn.parse, self.modes))


class TextOptions(DocumentOptions, TokenOptions, SourceOptions):
    after_reading = frozenset({"min_df", "max_df", "max_terms"})

    by: Text | None = Field(
        None, description="A column that becomes a third mode, [name=]column[:day|week|month|quarter|year]."
    )
    parallel: LabelledPaths = Field(
        {},
        description="LANGUAGE=PATH: one language of a corpus whose documents are aligned by id, or by line.",
    )

    @property
    def by_column(self) -> ModeColumn | None:
        return ModeColumn.parse(self.by) if self.by else None

    @property
    def required(self) -> list[str]:
        """The columns that every table must have."""
        modes = [mode.column for mode in (*self.entity_columns, self.by_column) if mode]
        id_column = None if self.is_numbered else self.id
        names = [*self.text, id_column, self.language_column, *modes, *(self.keep or ())]
        return list(dict.fromkeys(name for name in names if name))

    @property
    def names_columns(self) -> bool:
        """Whether the user has named a column, so that a file of any name may be a table."""
        return "text" in self.model_fields_set or self.required != ["text"]

    def as_table(self) -> TableOptions:
        """For the steps that tables share, with `by` as the only mode."""
        shared = {name: getattr(self, name) for name in _AS_IN_TABLES}
        return _ByAlone.model_construct(modes=(self.by,) if self.by else (), **shared)

    @model_validator(mode="after")
    def _columns_agree(self) -> Self:
        by = self.by_column
        if sum(map(bool, (self.parallel, self.in_language, self.language_column))) > 1:
            raise ValueError("give only one of parallel, in_language and language_column")
        if len(set(map(language_code, self.parallel))) < len(self.parallel):
            languages = ", ".join(self.parallel)
            raise ValueError(f"two of {languages} are one language: give each a code of its own")
        if self.parallel and (by or self.is_numbered):
            raise ValueError("a parallel corpus needs ids, and has its languages as the third mode")
        if self.parallel and self.split != "none":
            raise ValueError("a parallel corpus cannot be split: its languages' parts would not correspond")
        if by and (by.name.casefold() in ("term", "document") or by.column == FILE_COLUMN):
            raise ValueError(f"by needs a column, under a name other than term or document: name={by.column}")
        if (self.since or self.until) and not (by and by.reads_times):
            raise ValueError("since and until need a time mode, such as --by date:month")
        if not all(self.text) or len({is_position(name) for name in self.required}) > 1:
            raise ValueError("name every column by its header, or every column by its position")
        if any(":" in mode.name or mode.reads_times for mode in self.entity_columns):
            raise ValueError("an entity's type cannot have a colon: write type=column")
        return self
