"""Reading a byte range of JSON Lines into columns of text."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tensormill.ingest.batches import Batch, Notes, Part
from tensormill.ingest.dialects import find_columns, missing_columns
from tensormill.ingest.text_files import TextFile
from tensormill.spec.errors import InputError

MAX_NESTING = 100
_SAMPLE_LINES = 1000


def _object(line: bytes) -> dict[str, Any] | None:
    def refuse(constant: str) -> None:
        raise ValueError(constant)

    try:
        value = json.loads(line, parse_constant=refuse)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def json_parts(file: TextFile, wanted: Sequence[str]) -> list[Part]:
    lines = file.head(_SAMPLE_LINES)
    if not any(line.strip() for line in lines) and len(lines) < _SAMPLE_LINES:
        return []
    records = [record for record in map(_object, lines) if record is not None]
    if not records:
        file.decode(b"".join(lines), file.start)
        raise InputError(f"{file.name}, line 1: not JSON Lines, which has one JSON object on each line")
    keys = list({key: None for record in records for key in record})
    if (places := find_columns(wanted, keys, file.name)) is None:
        raise missing_columns(wanted, keys, file.name)
    fields = {name: keys[at] for name, at in places.items()}
    for name, key in fields.items():
        if any(isinstance(record.get(key), list | dict) for record in records):
            raise InputError(f"{file.name}: {name} holds lists or objects; give one row per value")
    return [JsonPart(file, fields, *span) for span in file.ranges(file.start, quoted=False)]


@dataclass(frozen=True)
class JsonPart:
    file: TextFile
    fields: dict[str, str]
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        data, skipped = self.file.read(self.start, self.end), Counter[str]()
        self._check_nesting(data)
        try:
            frame = self._parse(data)
        except pl.exceptions.PolarsError:
            self.file.decode(data, self.start)
            lines = data.split(b"\n")
            for number, line in enumerate(lines):
                if line.strip() and _object(line) is None:
                    if not lenient:
                        raise InputError(f"{self._place(number)}: not a JSON object") from None
                    skipped["not a JSON object"] += 1
                    lines[number] = b""
            data = b"\n".join(lines)
            try:
                frame = self._parse(data)
            except pl.exceptions.PolarsError as error:
                raise InputError(f"{self._place(0)} or later: {error}") from None
        oldest = pl.CompatLevel.oldest()
        columns = {
            name: frame[key].rechunk().to_arrow(compat_level=oldest) for name, key in self.fields.items()
        }
        yield Batch(
            columns, frame.height, lambda row: self._where(data, row), Notes(skipped.total(), skipped)
        )

    def _parse(self, data: bytes) -> pl.DataFrame:
        schema = dict.fromkeys(self.fields.values(), pl.String)
        return pl.read_ndjson(data, schema=schema) if data.strip() else pl.DataFrame(schema=schema)

    def _check_nesting(self, data: bytes) -> None:
        """The parser recurses, so a deep enough line would end the process. Few lines need a close look."""
        codes = np.frombuffer(data, np.uint8)
        ends = np.append(np.flatnonzero(codes == ord("\n")), len(data))
        openers = np.flatnonzero((codes | 0x20) == ord("{"))
        for number in np.flatnonzero(np.diff(openers.searchsorted(ends), prepend=0) > MAX_NESTING):
            line = data[ends[number - 1] + 1 if number else 0 : ends[number]]
            bare = np.frombuffer(line.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
            brackets = (bare | 0x20)[~np.bitwise_xor.accumulate(bare == ord('"'))]
            if (
                np.cumsum((brackets == ord("{")).astype(int) - (brackets == ord("}"))).max(initial=0)
                > MAX_NESTING
            ):
                raise InputError(f"{self._place(int(number))}: nested more than {MAX_NESTING} deep")

    def _place(self, line: int) -> str:
        return f"{self.file.name}, line {self.file.line_at(self.start) + line}"

    def _where(self, data: bytes, row: int) -> str:
        filled = (number for number, line in enumerate(data.split(b"\n")) if line.strip())
        return self._place(next(itertools.islice(filled, row, None), 0))
