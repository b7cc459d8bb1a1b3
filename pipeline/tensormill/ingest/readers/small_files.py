"""Small files that are read whole: queries, relevance judgements, known groups and lists of names."""

import math
import re
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import NamedTuple
from unicodedata import normalize

from tensormill.ingest.errors import without_hints
from tensormill.ingest.formats.batches import Batch, Part, all_batches
from tensormill.ingest.formats.column_names import require_columns
from tensormill.ingest.formats.delimited import delimited_parts
from tensormill.ingest.formats.detection import DELIMITED, table_format, table_text
from tensormill.ingest.formats.dialects import SPACES, Sample, by_header, by_position, full_rows
from tensormill.ingest.formats.pandas_columns import spelt
from tensormill.ingest.io.files import name_parts, rereadable
from tensormill.ingest.io.text_files import TextFile
from tensormill.spec.errors import InputError
from tensormill.spec.options.text import DocumentOptions
from tensormill.store.input_files import FrameFile, find_files
from tensormill.store.location import Location
from tensormill.store.scratch import temporary_folder

MAX_BYTES = 128 << 20
_SPELLINGS = {
    "id": "id queryid qid topicid number num topic",
    "text": "text query querytext question title",
    "query": "queryid qid topicid query topic querynumber queryno",
    "document": "docid documentid corpusid docno doc document did pid",
    "relevance": "relevance rel score grade relevant label judgement judgment rating",
    "node": "node nodeid vertex id name series",
    "group": "label group class community cluster category",
    "unused": "iteration iter q0 0",
}
"""For each column, its usual names without case or punctuation. The earliest that a file has is taken."""
_TREC_LINE = re.compile(rb"\s*[^\s,;]+\s+Q?[\d.]+\s+\S+\s+-?[\d.]+\s*")
_GRADES = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


class _Row(NamedTuple):
    cells: dict[str, str]
    batch: Batch
    number: int

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.batch.where(self.number)}: {problem}")


class _File:
    def __init__(self, file: Location, encoding: str, scratch: Location) -> None:
        self.file = rereadable(file, scratch / "pipe")
        self.format = "frame" if isinstance(file, FrameFile) else table_format(self.file)
        self._encoding, self._scratch = encoding, scratch

    def text(self) -> TextFile:
        text = table_text(self.file, self._encoding, self._scratch / "plain")
        if text.size > MAX_BYTES:
            raise InputError(f"{text.name} is larger than {MAX_BYTES >> 20} MiB, the limit for such a file")
        return text

    def lines(self) -> list[str]:
        text = self.text()
        lines = text.text(text.start, text.size).split("\n")
        return [line for line in map(str.strip, lines) if line]

    def by_name(
        self, needed: Sequence[str], optional: str
    ) -> tuple[dict[str, str], list[str], list[Part]] | None:
        """Return each role's column, the header and the parts; None for delimited text that has none."""
        if isinstance(self.file, FrameFile):
            from tensormill.ingest.formats.frames import Frame, Reading

            header = (frame := Frame(self.file.given.native)).header()
            if "group" in needed and len(pair := [*filter(None, frame.levels), *frame.columns]) == 2:
                names = _roles(header, needed, optional) or dict(zip(needed, pair, strict=True))
            else:
                names = self._required(header, needed, optional)
            return (
                names,
                header,
                list(frame.parts(Reading(require_columns([*names.values()], header, frame.name)))),
            )
        if self.format == "parquet":
            from tensormill.ingest.formats.parquet import open_parquet, parquet_header

            header = parquet_header(self.file, needed)
            names = self._required(header, needed, optional)
            return names, header, open_parquet(self.file, list(names.values())).parts
        text = self.text()
        if (sample := Sample(text)).is_empty:
            raise InputError(f"{text.name} is empty")
        if self.format == "jsonl":
            from tensormill.ingest.formats.json_lines import json_keys, json_parts

            names = self._required(header := json_keys(text) or [], needed, optional)
            return names, header, json_parts(text, list(names.values()))
        records = (
            record.fields
            for separator in sample.separators
            for record in sample.records(separator)[:20]
            # Between spaces, a title or a query could pass for a header.
            if separator != " " or "text" not in needed
        )
        found = [roles for fields in records if (roles := _roles(fields, needed, optional))]
        if not found:
            return None
        dialect = by_header(sample, list((names := max(found, key=len)).values()))
        return names, dialect.header or [], delimited_parts(text, dialect)

    def by_position(self, expected: str | None) -> tuple[list[list[str]], list[Part]]:
        """Return the first rows, and parts with columns named 1, 2 and so on. `expected` refuses a header."""
        lines = (text := self.text()).head(100)
        # TREC's files may mix tabs and spaces.
        is_trec = all(_TREC_LINE.fullmatch(line) for line in lines if line.strip())
        dialect, rows = by_position(Sample(text, SPACES if is_trec else None), 2)
        if expected and dialect.header and all(dialect.header):
            given = ", ".join(dialect.header)
            raise InputError(f"{text.name}: the columns should be {expected}, not {given}")
        return full_rows(rows, dialect.width), delimited_parts(text, replace(dialect, header=None))

    def pairs(self, columns: str, *, allows_header: bool) -> list[Part]:
        """Return the parts of a table whose two `columns` have none of their usual names."""
        rows, parts = self.by_position(None if allows_header else columns)
        if any(any(row[2:]) for row in rows):
            raise InputError(f"{self.file} has over two columns, so it needs a header with {columns}")
        return parts

    def _required(self, header: list[str], needed: Sequence[str], optional: str) -> dict[str, str]:
        if not (names := _roles(header, needed, optional)):
            wanted, given = ", ".join(needed), ", ".join(header)
            raise InputError(f"{self.file} needs the columns {wanted}, and has {given}")
        return names


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _roles(header: Sequence[str], needed: Sequence[str], optional: str) -> dict[str, str]:
    """Return the column that has each role, or nothing unless every needed one is there."""
    free, names = {_bare(name): name for name in header}, {}
    for role in (*needed, optional):
        if spelling := next((usual for usual in _SPELLINGS[role].split() if usual in free), None):
            names[role] = free.pop(spelling)
    return names if names.keys() >= set(needed) else {}


@contextmanager
def _opened(path: str, encoding: str) -> Iterator[_File]:
    encoding = DocumentOptions.parse({"encoding": encoding}).encoding
    if len(files := find_files([path])) > 1:
        raise InputError(f"{path} stands for {len(files):,} files, where one is needed")
    place = nullcontext(files[0]) if isinstance(files[0], FrameFile) else temporary_folder()
    with place as scratch, without_hints():
        yield _File(files[0], encoding, scratch)


def _rows(parts: list[Part], names: dict[str, str]) -> Iterator[_Row]:
    for batch in all_batches(parts):
        columns = [batch.columns[name].to_pylist() for name in names.values()]
        for number, cells in enumerate(zip(*columns, strict=True)):
            texts = ["" if cell is None or cell != cell else spelt(cell).strip() for cell in cells]
            if batch.keep[number] and any(texts):
                yield _Row(dict(zip(names, texts, strict=True)), batch, number)


def read_names(path: str) -> list[str]:
    with _opened(path, "utf-8") as file:
        return [line.strip('"') for line in file.lines() if not line.startswith("#")]


def read_queries(path: str, encoding: str) -> dict[str, str]:
    """Return the texts by their ids. Without ids they are numbered from 1."""
    with _opened(path, encoding) as file:
        is_table = file.format != "csv" or name_parts(file.file)[1] in DELIMITED
        if not is_table and not ((lines := file.lines()) and all("\t" in line for line in lines)):
            return {str(number): line for number, line in enumerate(lines, 1)}
        if found := file.by_name(["text"], "id"):
            names, header, parts = found
            if "id" not in names and len(list(filter(None, header))) > 1:
                raise InputError(f"{file.file}: name the column of the queries' ids `id`")
        else:
            names, parts = {"id": "1", "text": "2"}, file.pairs("id and text", allows_header=False)
        queries: dict[str, str] = {}
        for row in _rows(parts, names):
            name = row.cells.get("id", str(len(queries) + 1))
            if not name or name in queries:
                raise row.error(f"two queries have the id {name[:60]!r}" if name else "a query has no id")
            queries[name] = row.cells["text"]
        return queries


def read_judgements(path: str, encoding: str) -> dict[str, dict[str, float]]:
    """Return each query's grade for each judged document. Of two grades for a pair, the higher holds."""
    with _opened(path, encoding) as file:
        if found := file.by_name(["query", "document"], "relevance"):
            names, header, parts = found
            others = [name for name in header if name not in names.values() and _bare(name)]
            if "relevance" not in names and set(map(_bare, others)) - set(_SPELLINGS["unused"].split()):
                listed = ", ".join(others)
                raise InputError(f"{file.file}: if one of {listed} holds grades, name it relevance")
        else:
            rows, parts = file.by_position("query, document and relevance")
            names = _places(rows, str(file.file))
        judgements: dict[str, dict[str, float]] = {}
        for row in _rows(parts, names):
            query, document, grade = row.cells["query"], row.cells["document"], _grade(row)
            if not (query and document):
                raise row.error("a judgement needs a query and a document")
            grades = judgements.setdefault(query, {})
            grades[document] = max(grade, grades.get(document, grade))
        return judgements


def read_groups(path: str, nodes: Container[str]) -> dict[str, str]:
    """Return each node's group, which is the empty text if it has none."""
    with _opened(path, "utf-8") as file:
        if found := file.by_name(["node", "group"], "unused"):
            names, _, parts = found
        else:
            names, parts = {"node": "1", "group": "2"}, file.pairs("node and label", allows_header=True)
        groups: dict[str, str] = {}
        for row in _rows(parts, names):
            node, group = (normalize("NFC", row.cells[role]) for role in ("node", "group"))
            if not node:
                raise row.error("a label needs a node")
            if groups.setdefault(node, group) != group:
                raise row.error(f"{node[:60]!r} already has the label {groups[node][:60]!r}")
        # A header in other words reads as a first row with no known node and a label of its own.
        first = next(iter(groups), "")
        if not found and first not in nodes and list(groups.values()).count(groups.get(first, "")) == 1:
            del groups[first]
        return groups


def _places(rows: list[list[str]], file: str) -> dict[str, str]:
    width = max((at + 1 for row in rows for at, cell in enumerate(row) if cell), default=0)
    # The SMART collections pad each relevant pair with two zeros.
    if width == 2 or (width == 4 and not any(cell.strip("0.") for row in rows for cell in row[2:])):
        return {"query": "1", "document": "2"}
    if width not in (3, 4):
        raise InputError(
            f"{file} has {width} columns; judgements have query, document and relevance, "
            "or TREC's query, iteration, document and relevance"
        )
    return {"query": "1", "document": str(width - 1), "relevance": str(width)}


def _grade(row: _Row) -> float:
    text = row.cells.get("relevance", "1")
    try:
        grade = float(_GRADES.get(text.lower(), text.replace(",", ".").replace("\u2212", "-")))
    except ValueError:
        grade = math.nan
    if not math.isfinite(grade):
        raise row.error(f"the relevance is not a number: {text[:60]!r}")
    return grade
