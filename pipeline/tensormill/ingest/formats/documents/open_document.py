"""OpenDocument text, as LibreOffice writes it."""

from tensormill.ingest.formats.documents.extracted import (
    BREAK,
    ENCRYPTED,
    LINE_BREAK,
    Extracted,
    UnreadableError,
    laid_out,
)
from tensormill.ingest.formats.documents.package import Element, Package, drop, first_text

_MANIFEST = "META-INF/manifest.xml"
_MARKS = {"p": BREAK, "h": BREAK, "tab": " ", "s": " "}
_NOT_TEXT = (
    *("tracked-changes", "script", "binary-data", "forms", "ruby-text", "page-number"),
    *("table-of-content-source", "bibliography-source", "desc"),
)


def read_odt(data: bytes, encoding: str) -> Extracted:
    package = Package(data)
    if _MANIFEST in package and b"encryption-data" in package.read(_MANIFEST):
        raise UnreadableError(ENCRYPTED)
    parts = [package.xml("content.xml").find("{*}body")]
    if "styles.xml" in package:  # It has the headers and footers.
        parts += package.xml("styles.xml").iterfind("{*}master-styles")
    text = "\n\n".join(filter(None, map(_text, parts)))
    if "meta.xml" not in package:
        return Extracted(text)
    meta = package.xml("meta.xml")
    author, date = first_text(meta, "initial-creator", "creator"), first_text(meta, "creation-date")
    return Extracted(text, first_text(meta, "title"), author, date)


def _text(root: Element) -> str:
    drop(root, *_NOT_TEXT)
    # A note is stored in the middle of its sentence, and would cut a phrase in two.
    for paragraph in root.findall(".//{*}note-body/*") + root.findall(".//{*}annotation//{*}p"):
        root.append(paragraph)
    drop(root, "note", "annotation")
    for element in root.iter("{*}line-break"):
        element.text = LINE_BREAK
    for name, mark in _MARKS.items():
        for element in root.iter(f"{{*}}{name}"):
            element.text, element.tail = mark + (element.text or ""), mark + (element.tail or "")
    return laid_out(root.itertext())
