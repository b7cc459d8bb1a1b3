"""Telling which format a table is in, and reading it as text or as lines whatever that is."""

import re
from collections.abc import Iterator

from tensormill.ingest.io.files import BLOCK_BYTES, first_bytes, name_parts, opened
from tensormill.ingest.io.row_samples import HEAD_BYTES, PARQUET_MAGIC
from tensormill.ingest.io.text_files import WORKBOOKS, TextFile
from tensormill.store.location import Location

FORMATS = {"parquet": "parquet", "pq": "parquet", "jsonl": "jsonl", "ndjson": "jsonl", "json": "jsonl"}
DELIMITED = ("csv", "tsv", "tab", *WORKBOOKS)
"""The extensions that say that a file has columns, where it could also be prose."""
_JSON_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"')


def table_format(file: Location, content: bytes | None = None) -> str:
    if known := FORMATS.get(name_parts(file)[1]):
        return known
    head = content[:64] if content else first_bytes(file, 64)
    return "parquet" if head.startswith(PARQUET_MAGIC) else "jsonl" if _JSON_OPENING.match(head) else "csv"


def table_text(
    file: Location, encoding: str, spare: Location, sheet: str | None = None, content: bytes | None = None
) -> TextFile:
    """Prepare a table for reading. A workbook's sheet is first written to `spare` as CSV."""
    if name_parts(file)[1] not in WORKBOOKS:
        return TextFile.prepare(file, encoding, spare, content)
    from tensormill.ingest.formats.workbooks import write_sheet

    write_sheet(file, sheet, spare)
    return TextFile(str(file), spare, spare.size, 0, b"\n", separator=",")


def lines_of(file: Location) -> Iterator[list[bytes]]:
    """Yield the lines, or Parquet's rows as lines, a block at a time. They serve to compare two versions."""
    with opened(file) as stream:
        block, rest = stream.read(BLOCK_BYTES), b""
        if not block.startswith(PARQUET_MAGIC):
            while block:
                *lines, rest = (rest[-HEAD_BYTES:] + block).splitlines(keepends=True)
                yield lines
                block = stream.read(BLOCK_BYTES)
            yield [rest]
            return
    from tensormill.ingest.formats.parquet import rows_as_lines

    yield from rows_as_lines(file)
