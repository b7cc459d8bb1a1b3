"""Word and PowerPoint files. Both keep text in elements `t` within paragraphs `p`, in linked parts."""

import posixpath

from tensormill.ingest.formats.documents.extracted import BREAK, LINE_BREAK, PAGE_BREAK, Extracted, laid_out
from tensormill.ingest.formats.documents.package import (
    Element,
    Package,
    drop,
    first_text,
    linked,
    marked_text,
)

_MARKS = {"p": BREAK, "br": LINE_BREAK, "cr": LINE_BREAK, "tab": " ", "ptab": " ", "noBreakHyphen": "-"}
_NOT_TEXT = ("del", "moveFrom", "Fallback", "rt", "fld")
"""Tracked deletions, second copies for old programs, phonetic guides, and a slide's number and date."""
_BESIDE_BODY = ("diagramData", "chart", "footnotes", "endnotes", "comments", "header", "footer")
_BESIDE_SLIDE = ("diagramData", "chart", "notesSlide")


def read_docx(data: bytes, encoding: str) -> Extracted:
    package = Package(data)
    body = _parts(package, "", "officeDocument")[0]
    return Extracted(_text_with(package, body, _BESIDE_BODY), *_metadata(package))


def read_pptx(data: bytes, encoding: str) -> Extracted:
    package = Package(data)
    show = _parts(package, "", "officeDocument")[0]
    parts = {link.get("Id"): linked(show, link.get("Target")) for link in _links(package, show)}
    listed = package.xml(show).iterfind("{*}sldIdLst/{*}sldId")
    # Of a slide's two ids, the one in a namespace names its link.
    slides = [parts[value] for slide in listed for key, value in slide.items() if key.endswith("}id")]
    text = PAGE_BREAK.join(_text_with(package, slide, _BESIDE_SLIDE) for slide in slides)
    return Extracted(text, *_metadata(package))


def _links(package: Package, part: str) -> list[Element]:
    folder, name = posixpath.split(part)
    links = posixpath.join(folder, "_rels", f"{name}.rels")
    return list(package.xml(links)) if links in package else []


def _parts(package: Package, source: str, *roles: str) -> list[str]:
    """Return the parts that `source` links to, in the order of their `roles`."""
    links = [(link.get("Type").rpartition("/")[2], link.get("Target")) for link in _links(package, source)]
    parts = [linked(source, target) for role in roles for kind, target in links if kind == role]
    return [part for part in parts if part in package]


def _text_with(package: Package, part: str, roles: tuple[str, ...]) -> str:
    """Return the text of a part and of those beside it. A header that sections repeat is given once."""
    texts = dict.fromkeys(_text(package.xml(name)) for name in (part, *_parts(package, part, *roles)))
    return "\n\n".join(filter(None, texts))


def _text(root: Element) -> str:
    drop(root, *_NOT_TEXT)
    return laid_out(marked_text(root, _MARKS, "t"))


def _metadata(package: Package) -> list[str]:
    roots = map(package.xml, _parts(package, "", "core-properties")[:1])
    return [first_text(root, name) for root in roots for name in ("title", "creator", "created")]
