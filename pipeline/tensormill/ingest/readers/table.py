"""`ingest table`: one row per event or edge, with columns that become modes."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.append.inputs import Inputs, copies_in
from tensormill.ingest.assembly.labels import encode, used_only
from tensormill.ingest.assembly.scanning import RawMode, Scan, Source, scan
from tensormill.ingest.assembly.window import roll
from tensormill.ingest.formats.batches import Batch, Part
from tensormill.ingest.formats.delimited import Candidates, delimited_parts
from tensormill.ingest.formats.detection import FORMATS, lines_of, table_format, table_text
from tensormill.ingest.formats.dialects import SPACES, Dialect, Sample, by_header, by_position
from tensormill.ingest.formats.json_arrays import as_lines, object_ranges, top_of
from tensormill.ingest.formats.partition_columns import partition_values, with_values
from tensormill.ingest.io.files import file_labels, name_parts, short_content
from tensormill.ingest.io.row_samples import sample_of
from tensormill.ingest.io.text_files import WORKBOOKS, TextFile
from tensormill.recipes.columns import blank_among, from_strings, to_dictionary
from tensormill.recipes.time_bins import CYCLE_LABELS, MINUTE, bin_numbers, cycle_places
from tensormill.recipes.times import AFTER_CLOCK, PATTERNS_SHOWN, PLAIN_TIME_TYPES, TimeRule, parse_times
from tensormill.spec.errors import InputError
from tensormill.spec.modes import FILE_COLUMN, MINUTES, SERIES_COLUMN, ModeColumn, is_position
from tensormill.spec.options.ingest import TableOptions
from tensormill.spec.period import checked_zone, period
from tensormill.store.generations import Draft
from tensormill.store.input_files import FrameFile
from tensormill.store.location import Location
from tensormill.store.sources import BEFORE_WINDOW, Rows, SourceRecord

_CLOCK = re.compile(r"\d\d?:\d\d")
_MINUTE_LABEL = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d")


def read(inputs: Inputs, options: TableOptions, draft: Draft, executor: Executor) -> Scan:
    if options.uses_file_names:
        _label_sources(inputs)
    calls = [
        (file, inputs.sources[number].record, options, copies_in(draft) / f"text-{number}")
        for number, file in inputs.files.items()
    ]
    modes = [RawMode.of(mode) for mode in options.columns]
    if any(isinstance(file, FrameFile) for file in inputs.files.values()):
        from tensormill.ingest.readers.frame_table import open_frames

        sources = open_frames(inputs, options, Converter(options), copies_in(draft), executor)
    else:
        sources = dict(zip(inputs.files, executor.map_brief(_open, calls, "opening"), strict=True))
    zone = options.timezone or inputs.timezone
    zone = zone or agreed_zone((source.file, source.zones) for source in sources.values())
    options = options.model_copy(update={"timezone": zone})
    first_bin = inputs.earlier.first_bin if inputs.earlier else None
    convert, uses_file_names = Converter(options, first_bin), options.uses_file_names
    for number, source in sources.items():
        names = {FILE_COLUMN: inputs.sources[number].record.label or ""} if uses_file_names else {}
        sources[number] = replace(source, parts=with_values(source.parts, names), convert=convert)
    result = scan(inputs, sources, modes, draft.folder, executor, lenient=options.skip_bad_rows, joins=True)
    result.absent, result.timezone, result.first_bin = options.absent or "zero", zone, first_bin
    if options.window:
        roll(result, inputs, options.window, draft.folder, executor)
    return result


def agreed_zone(stated: Iterable[tuple[Location, Collection[str]]]) -> str:
    """Return the one time zone that the files state, or UTC if they state none."""
    files_by_zone = {zone: file for file, zones in stated for zone in sorted(zones)}
    if len(files_by_zone) > 1:
        examples = " and ".join(f"{zone} in {file}" for zone, file in list(files_by_zone.items())[:2])
        raise InputError(
            f"the times state different zones, {examples}; choose that of the bins with --timezone"
        )
    for zone, file in files_by_zone.items():
        try:
            return checked_zone(zone)
        except ValueError:
            raise InputError(f"{file} states the unknown time zone {zone!r}; pass --timezone") from None
    return "UTC"


def _label_sources(inputs: Inputs) -> None:
    for number, label in enumerate(file_labels([source.record.name for source in inputs.sources])):
        if (source := inputs.sources[number]).change == "kept" and source.record.label != label:
            inputs.read_again(number, f"its label changes from {source.record.label!r} to {label!r}")
        source.record = replace(source.record, label=label)


def _open(file: Location, record: SourceRecord, options: TableOptions, spare: Location) -> Source:
    extension = name_parts(file)[1]
    content = None if extension in FORMATS else short_content(file)
    kind, convert = options.format or table_format(file, content), Converter(options)
    if kind == "parquet":
        from tensormill.ingest.formats.parquet import open_parquet

        found = open_parquet(file, options.wanted, options.columns, sample=record.lines is None)
        return Source(file, found.parts, convert, [], found.sampled_rows, found.zones)
    text = table_text(file, options.encoding, spare, options.sheet, content if kind == "csv" else None)
    try:
        parts, remarks = _text_parts(file, text, kind, options.wanted, options)
    except InputError:
        # A column of the file's own comes before one that its folders give.
        values = partition_values(options.wanted, str(file))
        if not 0 < len(values) < len(options.wanted):
            raise
        stored = [name for name in options.wanted if name not in values]
        parts, remarks = _text_parts(file, text, kind, stored, options)
        parts = with_values(parts, values)
    if extension in WORKBOOKS:
        rows = ends = partial(lines_of, text.plain)
    elif kind == "jsonl" and top_of(text).lstrip().startswith(b"["):
        rows = partial(_objects, text)
        ends = partial(_objects, text, only_ends=True)
    else:
        return Source(file, parts, convert, remarks)
    return Source(file, parts, convert, remarks, sample_of(ends), row_lines=rows)


def _objects(array: TextFile, *, only_ends: bool = False) -> Iterator[list[bytes]]:
    """Yield the objects of a JSON array as lines; with `only_ends`, those of its first and last parts."""
    spans = object_ranges(array)
    for span in spans[:1] + spans[1:][-2:] if only_ends else spans:
        yield as_lines(array.read(*span)).split(b"\n")


def _text_parts(
    file: Location, text: TextFile, kind: str, wanted: Sequence[str], options: TableOptions
) -> tuple[list[Part], list[str]]:
    """Return the parts of a file of JSON or delimited text, and remarks on it."""
    if kind == "jsonl":
        from tensormill.ingest.formats.json_lines import json_parts

        return json_parts(text, wanted), []
    sample = Sample(text, options.separator, options.quotes)
    if sample.is_empty:
        return [], [f"{file} is empty"]
    dialect = _positions(sample, options) if is_position(wanted[0]) else by_header(sample, wanted)
    return delimited_parts(text, dialect, _typed_columns(dialect, options)), dialect.remarks(file)


def _typed_columns(dialect: Dialect, options: TableOptions) -> Candidates:
    """Return the types that values and times may be parsed as, unless the same field has another use."""
    typed: dict[str, Sequence[pa.DataType]] = {options.value: [pa.int64()]} if options.value else {}
    if options.time_format in (None, "epoch"):
        typed |= {mode.column: PLAIN_TIME_TYPES for mode in options.columns if mode.reads_times}
    used = [options.value or "", *(mode.column for mode in options.columns)]
    uses = [dialect.columns.get(name) for name in used]
    return {name: kinds for name, kinds in typed.items() if uses.count(dialect.columns.get(name, -1)) == 1}


def _positions(sample: Sample, options: TableOptions) -> Dialect:
    columns = {column: int(column) - 1 for column in options.wanted}
    dialect, rows = by_position(sample, max(columns.values()) + 1, options.header)
    times = [columns[mode.column] for mode in options.columns if mode.reads_times and mode.column in columns]
    first = next((row.fields for row in rows if len(row.fields) == dialect.width), [])
    spans = {at: _span(first, at, set(columns.values())) for at in times if dialect.separator == SPACES}
    return replace(dialect, columns=columns, spans={at: span for at, span in spans.items() if span > 1})


def _span(fields: list[str], at: int, used: set[int]) -> int:
    """Return how many fields a time takes where spaces part them, as in `5/14/2001 4:39 PM -0700`."""
    end, patterns = at + 1, [] if _CLOCK.search("".join(fields[at : at + 1])) else [_CLOCK.match]
    while end < len(fields) and end not in used and (patterns or [AFTER_CLOCK.fullmatch]).pop()(fields[end]):
        end += 1
    return end - at


@dataclass(frozen=True)
class Converter:
    options: TableOptions
    first_bin: int | None = None

    def __call__(self, batch: Batch) -> Rows:
        options, modes = self.options, self.options.columns
        if any(mode.column == SERIES_COLUMN for mode in modes):
            batch.columns[SERIES_COLUMN] = pa.repeat("all", batch.size)
        codes, labels, instants = {}, {}, {}
        # Times go first: a row outside the period is not needed, whatever else is wrong with it.
        for at, mode in sorted(
            enumerate(modes), key=lambda pair: (pair[1] != options.bounded, not pair[1].reads_times)
        ):
            if mode.reads_times:
                codes[at], exact = self.times(batch, mode)
                if exact is not None:
                    instants[at] = exact
            else:
                with batch.reading(mode.column, "labels"):
                    codes[at], labels[at], blank = encode(
                        batch.columns[mode.column], compiled=batch.notes.compiled
                    )
                batch.skip(blank, f"no {mode.name}")
        values, has_gaps = None, options.absent == "unobserved"
        if options.value:
            values = batch.kept(batch.values(options.value, options.decimal, has_gaps=has_gaps))
        kept = [batch.kept(codes[at]) for at in range(len(modes))]
        if not batch.keep.all():
            for at in labels:
                kept[at], labels[at] = used_only(kept[at], labels[at])
        labels |= {at: from_strings(CYCLE_LABELS[mode.cycle]) for at, mode in enumerate(modes) if mode.cycle}
        dictionaries = {at: to_dictionary(texts) for at, texts in labels.items()}
        return Rows(kept, dictionaries, values, {at: batch.kept(times) for at, times in instants.items()})

    def times(self, batch: Batch, mode: ModeColumn) -> tuple[np.ndarray, np.ndarray | None]:
        """Return each row's bin or place in the cycle, and its exact time if repeats are to be dropped."""
        options, column, zone = self.options, batch.columns[mode.column], self.options.timezone or "UTC"
        shown = batch.settled.get(("time_format", mode.column))
        rule = TimeRule(
            options.time_format or PATTERNS_SHOWN.get(shown or ""),
            options.date_order or batch.settled.get(("date_order", mode.column)),
        )
        with batch.reading(mode.column, "times"):
            times = parse_times(column, rule)
        for option, spelling in times.spellings.items():
            batch.note(option, mode.column, spelling)
        batch.skip(blank_among(column, ~times.valid), f"no {mode.name}")
        hint = "give its pattern with --time-format, or pass --skip-bad-rows"
        if is_position(mode.column) and not times.valid[0]:
            hint = f"if this line is a header, pass --header; otherwise {hint}"
        batch.reject(~times.valid, mode.column, "not a date or time", hint)
        wall_clock = times.wall_clock(zone)
        if mode == options.bounded:
            if options.since:
                first = np.datetime64(period(options.since, zone)[0], "us").astype(np.int64)
                batch.skip(wall_clock < first, f"before {options.since}")
            if options.until:
                last = np.datetime64(period(options.until, zone)[1], "us").astype(np.int64)
                if mode.unit in MINUTES and _MINUTE_LABEL.fullmatch(options.until):
                    last += (step := MINUTES[mode.unit] * MINUTE) - 1 - last % step
                batch.skip(wall_clock > last, f"after {options.until}")
        exact = times.instants(zone) if options.drop_repeats else None
        if mode.cycle:
            return cycle_places(wall_clock, mode.cycle), exact
        assert mode.unit
        bins = bin_numbers(wall_clock, mode.unit)
        if self.first_bin is not None and mode == options.bounded:
            batch.skip(bins < self.first_bin, BEFORE_WINDOW)
        return bins, exact
