"""The kinds of document, and how a file's name or first bytes tell which it is."""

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
    "Markdown": Kind("markdown:read_markdown", ("md", "markdown"), 16),
}
BY_EXTENSION = {extension: name for name, kind in KINDS.items() for extension in kind.extensions}
SIGNATURE_BYTES = 5
_SIGNATURES = {b"%PDF-": "PDF", b"{\\rtf": "RTF"}


def kind_by_signature(data: bytes) -> str | None:
    return _SIGNATURES.get(data[:SIGNATURE_BYTES])
