"""Reading a byte range of JSON objects into columns of text."""

import codecs
import itertools
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tensormill.ingest.formats.batches import NESTED_VALUES, Batch, Notes, Part, as_arrow
from tensormill.ingest.formats.column_names import require_columns
from tensormill.ingest.formats.json_arrays import as_lines, is_spread, object_ends, object_ranges, top_of
from tensormill.ingest.io.text_files import TextFile, TextRange
from tensormill.spec.errors import InputError

MAX_NESTING = 100
_SAMPLE_LINES = 1000
_STRING_OR_CONSTANT = re.compile(rb'"(?:[^"\\]|\\.)*+"?|NaN|-?Infinity')
_STANDARD = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}
"""The replacements for three constants that Python writes and JSON lacks."""


def _object(line: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(line.decode())
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _standard(line: bytes) -> bytes:
    """Replace Python's constants, and drop the byte-order mark that joining files leaves."""
    if b"NaN" in line or b"Infinity" in line:
        line = _STRING_OR_CONSTANT.sub(lambda match: _STANDARD.get(match[0], match[0]), line)
    return line.removeprefix(codecs.BOM_UTF8)


def json_keys(file: TextFile) -> list[str] | None:
    """Return the keys of the first objects, or None if the file is empty."""
    spread = is_spread(top_of(file))
    end = next(object_ends(file)) if spread else file.start + sum(map(len, file.head(_SAMPLE_LINES)))
    file.text(file.start, end)  # Refuses bytes that are not UTF-8.
    part = JsonPart(file, file.start, end, {}, is_spread=spread)
    if not (top := part.lines()).strip() and end == file.size:
        return None
    part.check_nesting(top)
    lines = itertools.islice(_filled_lines(top), _SAMPLE_LINES)
    records = [record for _, line in lines if (record := _object(line)) is not None]
    if not records:
        raise InputError(f"{file.name}, line 1: neither JSON Lines nor an array of JSON objects")
    return list({key: None for record in records for key in record})


def json_parts(file: TextFile, wanted: Sequence[str], nested: Collection[str] = ()) -> list[Part]:
    """Cut a file into parts. Lists and objects in the `nested` columns are read as JSON text."""
    if (keys := json_keys(file)) is None:
        return []
    fields = {name: keys[at] for name, at in require_columns(wanted, keys, file.name).items()}
    spread = is_spread(top_of(file))
    spans = object_ranges(file) if spread else file.ranges(file.start)
    return [JsonPart(file, *span, fields, nested, spread) for span in spans]


@dataclass(frozen=True)
class JsonPart(TextRange):
    fields: dict[str, str]
    nested: Collection[str] = ()
    is_spread: bool = False
    """Whether the file's objects are laid out in some other way than one to a line."""

    def lines(self) -> bytes:
        """Return the range as JSON Lines."""
        return as_lines(self.read()) if self.is_spread else self.read()

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        data, skipped = self.lines(), Counter[str]()
        self.check_nesting(data)
        try:
            frame = self._parse(data)
        except pl.exceptions.PolarsError:
            self.file.text(self.start, self.end)  # Refuses bytes that are not UTF-8.
            lines = [_standard(line) for line in data.split(b"\n")]
            for number in self._unreadable(lines):
                # Where no line ends it, a broken object may have taken in any number of others.
                if not lenient or (self.is_spread and b"{" in lines[number]):
                    raise InputError(f"{self.place(number)}: not a JSON object") from None
                skipped["not a JSON object"] += 1
                lines[number] = b""
            frame = self._parse(data := b"\n".join(lines))
        self._check_flat(frame, data)
        columns = {name: as_arrow(frame[key]) for name, key in self.fields.items()}
        yield Batch(columns, frame.height, partial(self._where, data), Notes(skipped.total(), skipped))

    def _parse(self, data: bytes) -> pl.DataFrame:
        schema = dict.fromkeys(self.fields.values(), pl.String)
        return pl.read_ndjson(data, schema=schema) if data.strip() else pl.DataFrame(schema=schema)

    def _unreadable(self, lines: list[bytes]) -> Iterator[int]:
        """Yield each bad line, for the caller to empty. Python's parser finds most, and halving the rest."""
        yield from (number for number, line in enumerate(lines) if line.strip() and _object(line) is None)
        spans = [(0, len(lines))]
        while spans:
            first, end = spans.pop()
            try:
                self._parse(b"\n".join(lines[first:end]))
            except pl.exceptions.PolarsError:
                if (middle := (first + end) // 2) == first:
                    yield first
                else:
                    spans += [(middle, end), (first, middle)]

    def _check_flat(self, frame: pl.DataFrame, data: bytes) -> None:
        """Refuse lists and objects. The parser makes them text, so only the line tells one from [deleted]."""
        for name, key in self.fields.items():
            text = frame[key]
            if name in self.nested:
                continue
            if len(rows := (text.str.starts_with("[") | text.str.starts_with("{")).arg_true()):
                lines = list(_filled_lines(data))
                for number, line in (lines[row] for row in rows.gather(text.gather(rows).arg_unique())):
                    if isinstance((_object(line) or {}).get(key), list | dict):
                        raise InputError(f"{self.place(number)}: {name} {NESTED_VALUES}")

    def check_nesting(self, data: bytes) -> None:
        """Refuse a line so deep that the parser's recursion would end the process. Few need a close look."""
        codes = np.frombuffer(data, np.uint8)
        ends = np.append(np.flatnonzero(codes == ord("\n")), len(data))
        openers = np.flatnonzero((codes | 0x20) == ord("{"))
        for number in np.flatnonzero(np.diff(openers.searchsorted(ends), prepend=0) > MAX_NESTING):
            line = data[ends[number - 1] + 1 if number else 0 : ends[number]]
            bare = np.frombuffer(line.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
            brackets = (bare | 0x20)[~np.bitwise_xor.accumulate(bare == ord('"'))]
            depths = np.cumsum((brackets == ord("{")).astype(int) - (brackets == ord("}")))
            if depths.max(initial=0) > MAX_NESTING:
                raise InputError(f"{self.place(int(number))}: nested more than {MAX_NESTING} deep")

    def place(self, line: int) -> str:
        """Return where in the file one of the `lines` begins."""
        if self.is_spread:
            rest = self.lines().split(b"\n", line)[-1].lstrip(b" \t")
            return self.file.place(self.end - len(rest))
        return super().place(line)

    def _where(self, data: bytes, row: int) -> str:
        return self.place(next(itertools.islice(_filled_lines(data), row, None), (0,))[0])


def _filled_lines(data: bytes) -> Iterator[tuple[int, bytes]]:
    return ((number, line) for number, line in enumerate(data.split(b"\n")) if line.strip())
