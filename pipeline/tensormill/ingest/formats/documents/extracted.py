"""What a parser returns, how it refuses a file, and the limits that all parsers share."""

import re
from collections.abc import Iterable
from typing import NamedTuple

MAX_FILE_BYTES = 256 << 20
MAX_UNPACKED_BYTES = 256 << 20
MAX_TEXT_CHARACTERS = 32 << 20
MAX_SECONDS = 120
MAX_MEMORY_BYTES = 2 << 30
PAGE_BREAK = "\f"
ENCRYPTED = "encrypted"
NEEDS_EXTRA = "needs pip install 'tensormill[documents]'"
BREAK = "\u2029"
"""What a parser puts between paragraphs, while a newline is still only a space."""
LINE_BREAK = "\u2028"
_LINES_BETWEEN = re.compile(r"\n{3,}")


class Extracted(NamedTuple):
    """The text of a file, and its metadata as the file spells it."""

    text: str
    title: str = ""
    author: str = ""
    date: str = ""


class UnreadableError(Exception):
    """A file gives no text. The message is the reason, and names no file, so that reasons can be counted."""


def laid_out(pieces: Iterable[str]) -> str:
    """Join text whose breaks are marked. Paragraphs get a blank line, and other white space one space."""
    lines = "".join(pieces).replace(BREAK, LINE_BREAK * 2).split(LINE_BREAK)
    return _LINES_BETWEEN.sub("\n\n", "\n".join(" ".join(line.split()) for line in lines)).strip()
