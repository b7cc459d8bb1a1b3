"""Telling which format a table is in, and opening it as text if it is a workbook."""

import re

from tensormill.ingest.io.files import name_parts, opened
from tensormill.ingest.io.row_samples import PARQUET_MAGIC
from tensormill.ingest.io.text_files import WORKBOOKS, TextFile
from tensormill.store.location import Location

FORMATS = {"parquet": "parquet", "pq": "parquet", "jsonl": "jsonl", "ndjson": "jsonl", "json": "jsonl"}
DELIMITED = ("csv", "tsv", "tab", *WORKBOOKS)
"""The extensions that say that a file has columns, where it could also be prose."""
_JSON_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"')


def table_format(file: Location) -> str:
    if known := FORMATS.get(name_parts(file)[1]):
        return known
    with opened(file) as stream:
        head = stream.read(64)
    return "parquet" if head.startswith(PARQUET_MAGIC) else "jsonl" if _JSON_OPENING.match(head) else "csv"


def table_text(file: Location, encoding: str, spare: Location, sheet: str | None = None) -> TextFile:
    """Prepare a table for reading. A workbook's sheet is first written to `spare` as CSV."""
    if name_parts(file)[1] not in WORKBOOKS:
        return TextFile.prepare(file, encoding, spare)
    from tensormill.ingest.formats.workbooks import write_sheet

    write_sheet(file, sheet, spare)
    return TextFile(str(file), spare, spare.size, 0, b"\n", separator=",")
