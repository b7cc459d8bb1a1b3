"""Markdown, read as the page that it renders to. Its front matter is metadata."""

import codecs
import re

from markdown_it import MarkdownIt

from tensormill.ingest.formats.documents.extracted import Extracted, UnreadableError
from tensormill.ingest.formats.documents.html import html_text

_RENDERER = MarkdownIt("commonmark", {"breaks": True, "maxNesting": 200}).enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(\w[\w-]* ?[:=].*?\n)(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.S)
_FIELD = re.compile(r"^(title|author|date) ?[:=](.*)", re.M | re.I)


def read_markdown(data: bytes, encoding: str) -> Extracted:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif data.startswith(codecs.BOM_UTF8):
        encoding = "utf-8"
    try:
        source = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise UnreadableError(f"not {encoding} text; name its --encoding") from None
    source, stated = re.sub(r"\r\n?", "\n", source), {}
    if front := _FRONT_MATTER.match(source):
        stated = {name.lower(): value.strip(" \t\"'[]>|") for name, value in _FIELD.findall(front[2])}
        source = source[front.end() :]
    return Extracted(html_text(_RENDERER.render(source)).text, **stated)
