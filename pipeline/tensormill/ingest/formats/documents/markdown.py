"""Markdown, read as the page that it renders to. Its front matter is metadata."""

import codecs
import re

from markdown_it import MarkdownIt

from tensormill.ingest.formats.documents.extracted import Extracted, UnreadableError
from tensormill.ingest.formats.documents.html import html_text

_RENDERER = MarkdownIt("commonmark", {"breaks": True, "maxNesting": 200}).enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(\w[\w-]* ?[:=].*?\n)(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.S)
_FIELD = re.compile(r"^(title|author|date) ?[:=](.*)", re.M | re.I)
_START_TAG = re.compile(r"<([a-z][\w-]*+)(?:\s[^<>]*+)?(?<!/)>", re.I)
_END_TAG = re.compile(r"</([\w-]+)")
_OFTEN_OPEN = re.compile(
    r"[abip]|[bh]r|d[dt]|t[dhr]|li|[ou]l|img|input|source|col|wbr|meta|link|div|span|font|center", re.I
)
"""Elements that have no end tag, or that people write without one."""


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
    return Extracted(html_text(_with_mentions_escaped(_RENDERER.render(source))).text, **stated)


def _with_mentions_escaped(markup: str) -> str:
    """Take a tag that never ends for text, as in List<String>. A <script> would hide all that follows."""
    ended = set(map(str.lower, _END_TAG.findall(markup)))

    def escaped(tag: re.Match[str]) -> str:
        is_markup = tag[1].lower() in ended or _OFTEN_OPEN.fullmatch(tag[1])
        return tag[0] if is_markup else f"&lt;{tag[0][1:]}"

    return _START_TAG.sub(escaped, markup)
