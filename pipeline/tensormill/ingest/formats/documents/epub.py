"""EPUB books: their chapters in reading order, without the table of contents."""

from tensormill.ingest.formats.documents.extracted import ENCRYPTED, Extracted, UnreadableError
from tensormill.ingest.formats.documents.html import read_html
from tensormill.ingest.formats.documents.package import Package, first_text, linked

_ENCRYPTION = "META-INF/encryption.xml"


def read_epub(data: bytes, encoding: str) -> Extracted:
    package = Package(data)
    name = package.xml("META-INF/container.xml").find(".//{*}rootfile").get("full-path")
    book = package.xml(name)
    items = {item.get("id"): item for item in book.iterfind("{*}manifest/{*}item")}
    spine = [items[entry.get("idref")] for entry in book.iterfind("{*}spine/{*}itemref")]
    chapters = [linked(name, item.get("href")) for item in spine if "html" in item.get("media-type", "")]
    if _ENCRYPTION in package:  # It may list only fonts.
        locked = package.xml(_ENCRYPTION).iterfind(".//{*}CipherReference")
        if {linked("", one.get("URI")) for one in locked}.intersection(chapters):
            raise UnreadableError(ENCRYPTED)
    texts = (read_html(package.read(chapter), "utf-8").text for chapter in chapters)
    metadata = (first_text(book, field) for field in ("title", "creator", "date"))
    return Extracted("\n\n".join(filter(None, texts)), *metadata)
