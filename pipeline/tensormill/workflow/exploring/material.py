"""Telling whether some files are mail, documents or tables, and which of several tables is meant."""

import itertools
import math
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import polars as pl

from tensormill.ingest.formats.column_names import fold_name
from tensormill.ingest.formats.detection import DELIMITED, FORMATS
from tensormill.ingest.formats.documents.kinds import BY_EXTENSION, kind_by_head
from tensormill.ingest.formats.samples import TableSample, evenly, sample_table
from tensormill.ingest.io.archives import Archive, is_archive
from tensormill.ingest.io.files import opened, stem_and_extension
from tensormill.ingest.io.row_samples import PARQUET_MAGIC
from tensormill.ingest.readers.mail.outlook import is_outlook
from tensormill.spec.errors import InputError
from tensormill.spec.wording import and_more
from tensormill.store.location import Location

Sort = Literal["mail", "documents", "table", "other"]
_FILES, _MEMBERS, _HEAD_BYTES, _SAMPLED_TABLES = 64, 32, 1 << 16, 8
_PROSE_WORDS, _FIRST_LINE_BYTES = 6, 4096
_MAIL_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\d+ *\n|>?From [^\n]*\n)?[A-Za-z][!-9;-~]*[ \t]*:")
_MAIL_FIELDS = re.compile(rb"(?mi)^(from|to|date|subject|message-id|received)[ \t]*:")
_FIGURE = re.compile(rb'[\s"\[]*[-+]?\d[-+\d.,:/TZ ]*[\s"\]]*')


def sort_of(name: str, head: bytes) -> Sort:
    """Return what a file is, by its name and its first bytes."""
    extension = stem_and_extension(name)[1]
    if is_outlook(name) or extension in ("mbox", "mbx", "eml", "emlx"):
        return "mail"
    if extension in BY_EXTENSION or kind_by_head(head):
        return "documents"
    if extension in FORMATS or extension in DELIMITED or head.startswith((PARQUET_MAGIC, b'{"')):
        return "table"
    if not head.strip() or (b"\0" in head[:1024] and not head.startswith((b"\xff\xfe", b"\xfe\xff"))):
        return "other"
    fields = {
        name.lower() for name in _MAIL_FIELDS.findall(re.split(rb"\r?\n\r?\n", head.lstrip(), maxsplit=1)[0])
    }
    if _MAIL_START.match(head) and b"from" in fields and len(fields) > 1:
        return "mail"
    return "table" if _has_columns(head) else "documents"


def _has_columns(head: bytes) -> bool:
    """Return whether nearly all lines have as many fields, with a number or a time in the same one."""
    lines = [line for line in head.splitlines()[:-1][:200] if line.strip() and line[:1] not in b"#%"]
    for separator in (b"\t", b",", b";", b"|", None) if len(lines) >= 10 else ():
        rows = [line.split(separator) for line in lines]
        width = Counter(map(len, rows)).most_common(1)[0][0]
        figures = Counter(
            at for row in rows if len(row) == width for at in range(width) if _FIGURE.fullmatch(row[at])
        )
        words = statistics.median(len(line.split()) for line in lines)
        is_numbered_prose = (
            width == 2 and words > _PROSE_WORDS and all(row[0].strip().isdigit() for row in rows[1:])
        )
        if width > 1 and not is_numbered_prose and max(figures.values(), default=0) >= 0.9 * len(rows):
            return True
    return False


def _sorts_in(file: Location) -> Iterator[Sort]:
    """Yield the sort of the file, or of an archive's first members. The reader reports a broken one."""
    try:
        for name, blocks in itertools.islice(Archive(file).members(), _MEMBERS):
            yield sort_of(name or file.name, next(blocks, b"")[:_HEAD_BYTES])
    except InputError:
        yield "other"


class Material(NamedTuple):
    sort: Sort
    sorts: dict[Location, Sort]
    """Of the files that were looked at."""


def recognise(files: Sequence[Location]) -> Material:
    """Return the sort that most of the files have. Each counts by the square root of its size."""
    votes, sorts = Counter[Sort](), dict[Location, Sort]()
    for file in (files[at] for at in evenly(len(files), _FILES)):
        if not file.is_file:
            raise InputError(
                f"{file} is a pipe or a broken link, and a job needs files that it can read again"
            )
        found = Counter(sort for sort in _sorts_in(file) if sort != "other")
        sorts[file] = found.most_common(1)[0][0] if found else "other"
        votes[sorts[file]] += math.isqrt(file.size) + 1
    del votes["other"]
    if not votes:
        raise InputError(f"found no mail, document or table in {files[0]}{and_more(len(files) - 1)}")
    return Material(votes.most_common(1)[0][0], sorts)


class Tables(NamedTuple):
    """The files that have the same columns as most of the data."""

    files: list[Location]
    sample: TableSample
    others: dict[Location, TableSample]


def _layout(sample: TableSample) -> frozenset[str]:
    return frozenset(map(fold_name, sample.rows.columns))


def _holds_several(file: Location) -> bool:
    """Return whether it is an archive, other than a zip file of one table, which is only compressed."""
    is_zip = file.name.lower().endswith(".zip")
    return is_archive(file.name) and (
        not is_zip or len(list(itertools.islice(Archive(file).members(), 2))) > 1
    )


def _unlike(files: Sequence[Location], tables: list[Location], material: Material) -> list[Location]:
    """Return the local files, of those not looked at, that lack a first line which the `tables` share."""

    def first_line(file: Location) -> bytes:
        with opened(file) as stream:
            return bytes(stream.read(_FIRST_LINE_BYTES).partition(b"\n")[0])

    extensions = {stem_and_extension(file.name)[1] for file in tables} & {"csv", "tsv", "tab"}
    rest = [
        one for one in files if one not in material.sorts and stem_and_extension(one.name)[1] in extensions
    ]
    if not (rest and rest[0].is_local):
        return []
    headers = {line for line, count in Counter(map(first_line, tables)).items() if count > 1}
    return (
        list(itertools.islice((file for file in rest if first_line(file) not in headers), _FILES))
        if headers
        else []
    )


def main_tables(
    files: Sequence[Location], material: Material, given: Mapping[str, Any], wanted: Sequence[str]
) -> Tables:
    """Return the tables with the `wanted` columns; or else those with the layout of the most bytes."""
    tables = [file for file, sort in material.sorts.items() if sort == "table" or len(files) == 1]
    if packed := next(filter(_holds_several, tables), None):
        raise InputError(f"{packed} is an archive of tables; unpack it, and give the folder")
    tables += _unlike(files, tables, material)
    samples, errors = dict[Location, TableSample](), dict[Location, InputError]()
    for file in tables:
        try:
            samples[file] = sample_table(file, given)
        except InputError as error:
            errors[file] = error
    layouts = Counter[frozenset[str]]()
    for file, sample in samples.items():
        if len(sample.rows):
            layouts[_layout(sample)] += file.size
    # A table that cannot be read may be the one that is meant, and must not give way to a lesser one.
    if errors and max(file.size for file in errors) > max(layouts.values(), default=0) / 2:
        raise errors[max(errors, key=lambda file: file.size)]
    if not layouts:
        raise InputError(f"found no table with rows in {files[0]}{and_more(len(files) - 1)}")
    names = set(map(fold_name, wanted))
    main = max(layouts, key=lambda layout: (names <= layout, layouts[layout]))
    # An export may gain a column, so once the columns are known, any table that has them will do.
    chosen = [
        file
        for file, sample in samples.items()
        if _layout(sample) == main or (names and sample.has_header and names <= _layout(sample))
    ]
    alike = [samples[file] for file in chosen if _layout(samples[file]) == main]
    columns = {fold_name(name): name for name in alike[0].rows.columns}
    taken = (alike[at].rows for at in evenly(len(alike), _SAMPLED_TABLES))
    rows = pl.concat((rows.rename(lambda name: columns[fold_name(name)]) for rows in taken), how="diagonal")
    extensions = {stem_and_extension(file.name)[1] for file in chosen}
    is_main = {file: file in chosen for file in (*material.sorts, *tables)}
    every = [file for file in files if is_main.get(file, stem_and_extension(file.name)[1] in extensions)]
    size = sum(samples[file].size for file in chosen) * len(every) / len(chosen)
    others = {file: sample for file, sample in samples.items() if not is_main[file]}
    return Tables(every, alike[0]._replace(rows=rows, size=size), others)
