"""The separator and the quoting of a table of prose, whose words and quotes mislead the rules for logs."""

import re
from dataclasses import replace

import numpy as np

from tensormill.ingest.formats.dialects import SPACES, Dialect, Sample, by_position, headers
from tensormill.ingest.io.text_files import TextFile
from tensormill.spec.modes import is_position
from tensormill.spec.options.text import TextOptions

_STRAY_QUOTE = re.compile(rb'\t"(?:[^"\t\n]|"")*+(?!"(?:[\t\r\n]|\Z))')
"""A quote that begins a field and does not end it."""


def prose_dialect(sample: Sample, options: TextOptions) -> Dialect:
    """Find the dialect. If no header has the required columns, its header is what the file has instead."""
    if not options.separator:
        sample.separators = tuple(mark for mark in sample.separators if mark != SPACES)
    if is_position(options.text[0]):
        dialect, _ = by_position(sample, max(map(int, options.required)), header=False)
    elif found := list(headers(sample, options.required)):
        # A document may have a line that is just the word `text`.
        dialect, _ = min(found, key=lambda match: (not match[1], match[0].start, -match[0].width))
    else:
        splits = [(separator, sample.records(separator)) for separator in sample.separators]
        separator, records = max(splits, key=lambda split: len(split[1][0].fields) if split[1] else 0)
        return Dialect(separator, 0, 0, {}, records[0].fields if records else [])
    is_open = options.quotes is None and dialect.separator == "\t" and dialect.width > 1
    return replace(dialect, quoted=False) if is_open and _quotes_are_speech(sample.file, dialect) else dialect


def _quotes_are_speech(file: TextFile, dialect: Dialect) -> bool:
    """Detect speech over several rows, which looks like a quoted field, except that every line is a row."""
    has_stray = False
    for _, block in file.blocks(dialect.start, file.size, b""):
        codes = np.frombuffer(block, np.uint8)
        ends = np.append(np.flatnonzero(codes == ord("\n")), len(block))
        tabs = np.diff(np.flatnonzero(codes == ord("\t")).searchsorted(ends), prepend=0)
        if (tabs[np.diff(ends, prepend=-1) > 2] != dialect.width - 1).any():
            return False
        has_stray = has_stray or bool(_STRAY_QUOTE.search(b"\t" + block.replace(b'\n"', b'\t"')))
    return has_stray
