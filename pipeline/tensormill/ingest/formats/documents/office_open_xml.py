"""Word and PowerPoint files. Both keep text in elements `t` within paragraphs `p`, in linked parts."""

import posixpath

from lxml.etree import SubElement

from tensormill.ingest.formats.documents.extracted import BREAK, LINE_BREAK, PAGE_BREAK, Extracted, laid_out
from tensormill.ingest.formats.documents.html import read_html
from tensormill.ingest.formats.documents.package import (
    Element,
    Package,
    drop,
    first_text,
    linked,
)

_MARKS = {"p": BREAK, "br": LINE_BREAK, "cr": LINE_BREAK, "tab": " ", "ptab": " ", "noBreakHyphen": "-"}
_NOT_TEXT = ("del", "moveFrom", "Fallback", "rt", "fld")
"""Tracked deletions, second copies for old programs, phonetic guides, and a slide's number and date."""
_BESIDE_BODY = ("diagramData", "chart", "footnotes", "endnotes", "comments", "header", "footer")
_BESIDE_SLIDE = ("diagramData", "chart", "notesSlide")


def read_docx(data: bytes, encoding: str) -> Extracted:
    package = Package(data)
    body = _parts(package, "", "officeDocument")[0]
    # Programs that convert web pages leave them as they are, for Word to take in when it opens the file.
    pages = [part for part in _parts(package, body, "aFChunk") if part.lower().endswith(("htm", "html"))]
    texts = [
        _text_with(package, body, _BESIDE_BODY),
        *(read_html(package.read(page), "utf-8").text for page in pages),
    ]
    return Extracted("\n\n".join(filter(None, texts)), *_metadata(package))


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
    for unfilled in list(root.iter("{*}showingPlcHdr")):  # Its control shows "Click here to enter text".
        drop(unfilled.getparent().getparent(), "sdtContent")
    drop(root, *_NOT_TEXT)
    # Marks become text, since visiting the start and end of every element in Python is much slower.
    for name, mark in _MARKS.items():
        for element in list(root.iter(f"{{*}}{name}")):
            element.tag, element.text = "t", mark
    for box in list(root.iter("{*}txbxContent")):  # Its paragraphs lie within one that goes on after it.
        SubElement(box, "t").text = BREAK
    return laid_out([element.text or "" for element in root.iter("{*}t")])


def _metadata(package: Package) -> list[str]:
    roots = map(package.xml, _parts(package, "", "core-properties")[:1])
    return [first_text(root, name) for root in roots for name in ("title", "creator", "created")]
