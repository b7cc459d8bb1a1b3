"""The kinds of document, and how a file's name or first bytes tell which it is."""

import re
from typing import NamedTuple


class Kind(NamedTuple):
    parser: str
    """A function in this package, from a file's bytes and the usual encoding to its `Extracted`."""
    extensions: tuple[str, ...]
    work: int
    """The rough time that a byte takes, where one of plain text takes 1. It only balances tasks."""


KINDS = {
    "PDF": Kind("pdf:read_pdf", ("pdf",), 1),
    "DOCX": Kind("office_open_xml:read_docx", ("docx", "docm", "dotx"), 1),
    "PPTX": Kind("office_open_xml:read_pptx", ("pptx", "pptm", "ppsx"), 1),
    "ODT": Kind("open_document:read_odt", ("odt", "ott"), 1),
    "RTF": Kind("rtf:read_rtf", ("rtf",), 8),
    "EPUB": Kind("epub:read_epub", ("epub",), 2),
    "HTML": Kind("html:read_html", ("html", "htm", "xhtml"), 1),
    "MHTML": Kind("html:read_mhtml", ("mht", "mhtml"), 1),
    "Markdown": Kind("markdown:read_markdown", ("md", "markdown"), 16),
}
BY_EXTENSION = {extension: name for name, kind in KINDS.items() for extension in kind.extensions}
HEAD_BYTES = 512
_SIGNATURES = {b"%PDF-": "PDF", b"{\\rtf": "RTF"}
_WEB_PAGE = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype\s+)?html[\s>]", re.I)


def kind_by_signature(data: bytes) -> str | None:
    """Return the kind that the bytes prove, whatever the file's name."""
    return next((kind for signature, kind in _SIGNATURES.items() if data.startswith(signature)), None)


def kind_by_head(head: bytes) -> str | None:
    """Return the kind of a file whose name tells none, as that of a mirrored web page may not."""
    return "HTML" if _WEB_PAGE.match(head) else kind_by_signature(head)
