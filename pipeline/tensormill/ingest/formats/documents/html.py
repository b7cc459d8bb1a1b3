"""The text that a reader of a web page sees, without its navigation."""

import codecs
import email
import re
from typing import cast

import webencodings
from selectolax.lexbor import LexborHTMLParser

from tensormill.ingest.formats.documents.extracted import (
    BREAK,
    LINE_BREAK,
    Extracted,
    UnreadableError,
    laid_out,
)

_NOT_TEXT = (
    "script, style, template, noscript, noembed, noframes, iframe, svg, title, rt, rp, annotation, del, "
    "nav, select, button, [role=navigation], [role=menu], [role=menubar], [role=search], "
    "a[hreflang][lang], [hidden]:not([hidden=until-found]), audio, video, "
    "[style*='display:none' i], [style*='display: none' i]"
)
_MARKS = {
    "address, article, aside, blockquote, caption, center, dd, details, div, dl, dt, fieldset, figcaption, "
    "figure, footer, form, h1, h2, h3, h4, h5, h6, header, hr, legend, li, main, ol, p, pre, section, "
    "summary, table, tr, ul": BREAK,
    "td, th, label, textarea, img": " ",
}
_AUTHORS = ("author", "citation_author", "dc.creator", "dcterms.creator")
_DATES = (
    "article:published_time",
    "citation_publication_date",
    "citation_date",
    "date",
    "dc.date",
    "created",
)
_DECLARED = re.compile(
    rb"""<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?\s*([\w:.-]+)""", re.I
)
_DECLARED_WITHIN = 16384
_SELF_CLOSED = re.compile(r"<(?!br\b)([a-z][\w:-]*+)((?:\s[^<>]*)?)/>", re.I)
"""XHTML may close any element so, where HTML would take all that follows for its content."""


def read_html(data: bytes, encoding: str) -> Extracted:
    return html_text(_decoded(data, encoding))


def read_mhtml(data: bytes, encoding: str) -> Extracted:
    """Read a page that a browser has saved as one file: a MIME message, with the page first."""
    message = email.message_from_bytes(data)
    page = next(part for part in message.walk() if part.get_content_type() == "text/html")
    return read_html(cast(bytes, page.get_payload(decode=True)), page.get_content_charset(encoding))


def html_text(markup: str) -> Extracted:
    if "\0" in markup[:4096]:
        raise UnreadableError("binary data, not markup")
    tree = LexborHTMLParser(_SELF_CLOSED.sub(_with_end_tag, markup))
    metadata = _metadata(tree)
    if (body := tree.body) is None:  # It is a set of frames.
        return Extracted("", *metadata)
    for node in reversed(body.css(_NOT_TEXT)):  # Those within others go first.
        if node.tag != "body":
            node.decompose()
    for text in [node for pre in body.css("pre:not(pre pre)") for node in pre.traverse(include_text=True)]:
        if text.is_text_node:
            text.replace_with(text.text().replace("\n", LINE_BREAK))
    for node in body.css("br"):
        node.insert_before(LINE_BREAK)
    for selector, mark in _MARKS.items():
        for node in body.css(selector):
            node.insert_before(mark)
            node.insert_after(mark)
    return Extracted(laid_out([body.text()]), *metadata)


def _with_end_tag(tag: re.Match[str]) -> str:
    """A script's tag may be a string within another script, which an end tag would cut short."""
    return "" if tag[1].lower() == "script" else f"<{tag[1]}{tag[2]}></{tag[1]}>"


def _metadata(tree: LexborHTMLParser) -> tuple[str, str, str]:
    tags = [node.attributes for node in reversed(tree.css("meta[content]"))]
    stated = {(tag.get("name") or tag.get("property") or "").lower(): tag["content"] for tag in tags}
    author, date = (next(filter(None, map(stated.get, names)), "") for names in (_AUTHORS, _DATES))
    title = tree.css_first("title:not(svg title)")
    return title.text() if title else stated.get("og:title") or "", author, date


def _decoded(data: bytes, encoding: str) -> str:
    """Decode by the byte order mark, the declared charset, `encoding`, or else as Windows-1252."""
    match = _DECLARED.search(data, 0, _DECLARED_WITHIN)
    declared = webencodings.lookup(match[1].decode()) if match else None
    # A declaration that could be read as ASCII is not in UTF-16.
    is_usable = declared is not None and not declared.name.startswith(("utf-16", "replacement"))
    if data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        declared = "utf-8"  # The library follows the mark in any case.
    elif not is_usable:
        try:
            return data.decode(encoding)
        except UnicodeError:
            declared = "windows-1252"
    return str(webencodings.decode(data, declared)[0])
