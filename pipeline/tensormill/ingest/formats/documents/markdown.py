"""Markdown, read as the page that it renders to. Its front matter is metadata."""

import codecs
import re

from markdown_it import MarkdownIt

from tensormill.ingest.formats.documents.extracted import Extracted, UnreadableError
from tensormill.ingest.formats.documents.html import html_text

_RENDERER = MarkdownIt("commonmark", {"breaks": True}).enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\r?\n(\w[\w-]* ?[:=].*?\n)(?:\1|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.S
)
_FIELD = re.compile(r"^(title|author|date) ?[:=](.*)", re.M | re.I)


def read_markdown(data: bytes, encoding: str) -> Extracted:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    try:
        source = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise UnreadableError(f"not {encoding} text; name its --encoding") from None
    stated = {}
    if front := _FRONT_MATTER.match(source):
        stated = {name.lower(): value.strip(" \t\r\"'[]>|") for name, value in _FIELD.findall(front[2])}
        source = source[front.end() :]
    return Extracted(html_text(_RENDERER.render(source)).text, **stated)
