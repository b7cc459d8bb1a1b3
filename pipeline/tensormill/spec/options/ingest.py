"""The options of the `ingest` commands."""

import codecs
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from tensormill.spec.modes import FILE_COLUMN, MAX_ORDER, SERIES_COLUMN, ModeColumn, find_mode, is_position
from tensormill.spec.options.base import (
    AnyCase,
    ComputeOptions,
    Files,
    IsUnread,
    KeyedByMode,
    Names,
    NamesModes,
    OneMode,
    Options,
    Repeatable,
    Table,
    Text,
    WriteOptions,
    as_list,
    masked,
    recorded,
    split_commas,
)
from tensormill.spec.period import checked_period, checked_zone, period
from tensormill.spec.wording import unlike

Absent = Literal["zero", "unobserved"]
Weight = Literal["none", "log", "log1p", "binary"]
Period = Annotated[str | None, BeforeValidator(checked_period)]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def _groups(value: Any) -> Any:
    """One group may be given bare: "a,b" or ["a", "b"]."""
    groups = as_list(value)
    if isinstance(groups, list | tuple) and groups:
        bare = all(isinstance(name, str | int) and "," not in str(name) for name in groups)
        return [groups] if bare else groups
    return groups


def _thresholds(value: Any) -> Any:
    return [f"{mode}={count}" for mode, count in value.items()] if isinstance(value, dict) else as_list(value)


def _threshold(text: str) -> str:
    if not is_position(text.rpartition("=")[2].strip()):
        raise ValueError("write it as N or MODE=N")
    return text


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError("not a known text encoding") from None


def _separator(text: str) -> str:
    character = _SEPARATOR_NAMES.get(text.lower(), text)
    if len(character) != 1 or not character.isascii() or character in '"\r\n\0':
        raise ValueError("give one character, or tab or space")
    return character


def _time_format(text: str) -> str:
    if text.lower() in ("epoch", "excel") or text == "%s":
        return "excel" if text.lower() == "excel" else "epoch"
    if "%" not in text or "%Z" in text:
        raise ValueError(
            "give epoch, excel or a pattern such as %d/%m/%Y; zone names (%Z) are read without one"
        )
    return text


class ReaderOptions(WriteOptions, ComputeOptions):
    """The base of every `ingest` command."""


class IngestOptions(ReaderOptions):
    same: Annotated[tuple[Names, ...], BeforeValidator(_groups), Repeatable, NamesModes] = Field(
        (), description="Modes that share one label set, such as sender,recipient."
    )
    drop_self_loops: bool = Field(
        False, description="Skip rows with one label in both modes of the first shared pair."
    )
    symmetrize: bool = Field(
        False, description="Also count each row in the opposite direction of the first shared pair."
    )
    min_count: Annotated[
        tuple[Annotated[Text, AfterValidator(_threshold)], ...],
        BeforeValidator(_thresholds),
        KeyedByMode,
        Repeatable,
    ] = Field((), description="Drop labels that occur fewer times: N for all label modes, or MODE=N.")
    weight: Annotated[Weight, AnyCase] = Field(
        "none", description="Applied to each summed value: log is 1 + log2(x), log1p is ln(1 + x)."
    )
    normalize: OneMode = Field(None, description="Scale each slice of this mode to unit norm, after weight.")
    absent: Annotated[Absent | None, AnyCase] = Field(
        None, description="What a missing entry means. Default: zero, unless a wide table has blank cells."
    )
    encoding: Annotated[str, AfterValidator(_encoding)] = Field(
        "utf-8", description="Encoding of text files."
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="Decimal mark. Default: found from the values."
    )
    skip_bad_rows: bool = Field(
        False, description="Skip and count rows that cannot be read, instead of stopping."
    )

    @model_validator(mode="after")
    def _pair_is_named(self) -> Self:
        if any(len(set(group)) < 2 for group in self.same):
            raise ValueError("same needs at least two modes, such as sender,recipient")
        if (self.drop_self_loops or self.symmetrize) and not (self.same and len(self.same[0]) == 2):
            raise ValueError("drop_self_loops and symmetrize need a pair of modes in same: sender,recipient")
        return self


class SourceOptions(ReaderOptions):
    """Adding sources to a store, and taking them out."""

    append: bool = Field(
        False, description="Add the files to the output's sources. One that has changed replaces its rows."
    )
    withdraw: Annotated[Files, IsUnread] = Field(
        (), description="With append, take out the rows of the sources with this path, folder or pattern."
    )
    after_reading: ClassVar[frozenset[str]] = frozenset()
    """Options that leave the stored rows of a source as they are, and so may change between appends."""

    @model_validator(mode="after")
    def _withdraws_from_a_store(self) -> Self:
        if self.withdraw and not self.append:
            raise ValueError("withdraw needs append")
        return self


class AppendOptions(SourceOptions, IngestOptions):
    after_reading = frozenset(
        {"same", "drop_self_loops", "symmetrize", "min_count", "weight", "normalize", "keep_far_dates"}
    )

    rewritten: Annotated[Literal["add", "merge", "replace"] | None, AnyCase] = Field(
        None,
        description="With append, for a file that has changed other than by growing or rotation: add all "
        "its rows to the earlier ones, merge in only those that are new, or replace the earlier rows. "
        "Default: follow a clear correction or a rolling export, else stop.",
    )


APPEND_KEYS = frozenset({"append", "rewritten", "withdraw"})


class DelimitedOptions(IngestOptions):
    separator: Annotated[str, AfterValidator(_separator)] | None = Field(
        None, description="Field separator: a character, tab or space. Default: found from each file."
    )
    quotes: bool | None = Field(
        None,
        description="Whether double quotes enclose fields. Default: yes, unless a tab-separated file "
        "uses them as plain text.",
    )
    sheet: Text | None = Field(
        None, description="Name or number of a workbook's sheet. Default: the only one that is not empty."
    )
    header: bool | None = Field(
        None, description="Whether a row of column labels comes first. Default: found from the first rows."
    )


class TnsOptions(AppendOptions):
    after_reading = AppendOptions.after_reading | {"modes", "labels", "find_labels", "shape", "absent"}

    modes: Names | None = Field(
        None, description="Names for the modes. Default: from the maps, or mode1, mode2..."
    )
    labels: Files = Field(
        (), description="A label map, one label a line: one per mode in order, or named mode-N-*.map."
    )
    find_labels: bool = Field(True, description="Use mode-N-*.map files that lie beside the tensor.")
    shape: Annotated[tuple[PositiveInt, ...] | None, BeforeValidator(split_commas)] = Field(
        None, description="Length of each mode. Default: that of its map, or its largest index."
    )
    index_base: int | None = Field(
        None, ge=0, le=1, description="The first index. Default: 0 if any index is 0, otherwise 1."
    )


class MatrixOptions(DelimitedOptions):
    modes: Names = Field(
        ("row", "column"), min_length=2, max_length=2, description="Names for the two modes."
    )
    label_column: Text | None = Field(
        None,
        description="Column that holds the row labels, several to join such as country,sex, or 0 for none. "
        "Default: the first.",
    )
    totals: Annotated[Literal["drop", "keep"] | None, AnyCase] = Field(
        None, description="What to do with a row or column labelled Total. Default: stop and ask."
    )
    metadata: Table = Field(
        None, description="A table that describes a wide table's rows, such as the World Bank's countries."
    )
    require: Text | None = Field(
        None,
        description="Read only the rows that have a value in this column of the metadata, such as Region.",
    )

    @model_validator(mode="after")
    def _metadata_is_used(self) -> Self:
        if bool(self.metadata) != bool(self.require):
            raise ValueError("metadata and require go together: the file, and its column that rows must have")
        return self


class TableOptions(AppendOptions, DelimitedOptions):
    after_reading = AppendOptions.after_reading | {"ragged", "window"}

    modes: Names = Field(
        min_length=1,
        max_length=MAX_ORDER,
        description="Columns that become modes, each [name=]column[:unit]. A unit is minute, 5min, 15min or "
        "the like, hour, day, week, month, quarter, year, hour_of_day, weekday or month_of_year. "
        "Numbers are positions, from 1; @file is the file's name. One alone gives a series.",
    )
    value: Text | None = Field(None, description="Column of values to sum. Default: count the rows.")
    ragged: bool = Field(
        False, description="The modes are slice, row and column, and each slice has rows of its own."
    )
    format: Annotated[Literal["csv", "parquet", "jsonl"] | None, AnyCase] = Field(
        None, description="Default: by extension; csv stands for any delimited text."
    )
    drop_repeats: bool = Field(
        False, description="Count once the rows that agree in every column used, with times compared exactly."
    )
    timezone: Annotated[str, AfterValidator(checked_zone)] | None = Field(
        None,
        description="Zone of the time bins, and of times that state none. Default: that of a Parquet column "
        "or of the tensor that is appended to, else UTC.",
    )
    time_format: Annotated[str, AfterValidator(_time_format)] | None = Field(
        None, description="A strftime pattern, or epoch or excel for numbers. Default: found from the values."
    )
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, AnyCase] = Field(
        None, description="How to read 01/02/2024. Default: found from the other dates."
    )
    since: Period = Field(None, description="Skip rows before this year, quarter, month, week, day or time.")
    until: Period = Field(
        None, description="Skip rows after this year, quarter, month, week, day or time, which is included."
    )
    window: int | None = Field(
        None, ge=1, description="Keep only the last N time bins. With append, older rows leave for good."
    )
    keep_far_dates: bool = Field(
        False, description="Keep isolated far-off dates, which stretch the time mode."
    )

    @property
    def columns(self) -> tuple[ModeColumn, ...]:
        columns = tuple(ModeColumn.parse(mode) for mode in self.modes)
        if len(columns) > 1:
            return columns
        return ModeColumn(unlike("series", [columns[0].name]), SERIES_COLUMN, None), *columns

    @property
    def bounded(self) -> ModeColumn | None:
        """The mode to whose times `since` and `until` apply."""
        times = [mode for mode in self.columns if mode.reads_times]
        return min(times, key=lambda mode: mode.unit is None, default=None)

    @property
    def uses_file_names(self) -> bool:
        return any(mode.column == FILE_COLUMN for mode in self.columns)

    @property
    def wanted(self) -> list[str]:
        """The distinct columns that must be read from each file."""
        names = [mode.column for mode in self.columns] + ([self.value] if self.value else [])
        return [name for name in dict.fromkeys(names) if name not in (FILE_COLUMN, SERIES_COLUMN)]

    @model_validator(mode="after")
    def _columns_agree(self) -> Self:
        modes = self.columns
        names, columns = [mode.name for mode in modes], [mode.column for mode in modes]
        if len({name.casefold() for name in names}) < len(names):
            raise ValueError("two modes have one name; tell them apart as name=column")
        if len({is_position(column) for column in self.wanted}) != 1:
            raise ValueError("name every column by its header, or every column by its position")
        if any(is_position(column) and int(column) == 0 for column in self.wanted):
            raise ValueError("column positions start at 1")
        if self.ragged and len(modes) != 3:
            raise ValueError("ragged needs three modes: slice, row and column, such as patient,visit,code")
        if self.header is False and not is_position(self.wanted[0]):
            raise ValueError("without a header, name columns by position, as in 1,2,3:day")
        if (self.since or self.until) and not any(mode.reads_times for mode in modes):
            raise ValueError("since and until need a time mode, such as time:day")
        if self.window and not any(mode.unit for mode in modes):
            raise ValueError("window needs a mode of time bins, such as time:day")
        if self.since and self.until and period(self.since)[0] > period(self.until)[1]:
            raise ValueError(f"since ({self.since}) is after until ({self.until})")
        for group in self.same:
            shared = [modes[find_mode(name, names, columns)] for name in group]
            if len({mode.unit or mode.cycle for mode in shared}) > 1:
                raise ValueError(f"{','.join(group)} cannot share labels: their time bins differ")
        thresholds = [text.rpartition("=")[0].strip() for text in self.min_count]
        for name in filter(None, [self.normalize, *thresholds]):
            find_mode(name, names, columns)
        return self


def recipe_of(options: Options) -> dict[str, Any]:
    """What a tensor records of its options. Whether it grew by appending does not shape it."""
    recipe = {name: value for name, value in recorded(options).items() if name not in APPEND_KEYS}
    return masked(recipe, type(options))
