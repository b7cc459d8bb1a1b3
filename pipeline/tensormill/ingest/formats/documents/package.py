"""The zip files of XML that office documents and EPUB books are."""

import io
import posixpath
import zipfile
from typing import Any
from urllib.parse import unquote

from lxml import etree

from tensormill.ingest.formats.documents.extracted import (
    ENCRYPTED,
    MAX_UNPACKED_BYTES,
    UnreadableError,
)

Element = Any
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_PARSER = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
"""libxml2 also refuses elements that are nested over 256 deep."""


class Package:
    """Members by name, in any letter case. All that are read count towards one limit."""

    def __init__(self, data: bytes) -> None:
        if data.startswith(_OLE_SIGNATURE):  # Office keeps an encrypted package in its old container.
            is_encrypted = "EncryptedPackage".encode("utf-16-le") in data
            raise UnreadableError(ENCRYPTED if is_encrypted else "in Office's old binary format")
        self._zip, self._left = zipfile.ZipFile(io.BytesIO(data)), MAX_UNPACKED_BYTES
        self._members = {one.filename.replace("\\", "/").lower(): one for one in self._zip.infolist()}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._members

    def read(self, name: str) -> bytes:
        member = self._members[name.lower()]
        if member.flag_bits & 1:
            raise UnreadableError(ENCRYPTED)
        self._left -= member.file_size
        if self._left < 0:
            raise UnreadableError(f"unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")
        with self._zip.open(member) as stream:
            return stream.read(member.file_size)  # The stated size may be false.

    def xml(self, name: str) -> Element:
        root = etree.fromstring(self.read(name), _PARSER)
        if (declared := root.getroottree().docinfo.internalDTD) is not None and declared.entities():
            raise UnreadableError("declares XML entities")
        return root


def linked(source: str, link: str) -> str:
    """Return the name of the member that a link in the member `source` points to."""
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(source), unquote(link))).lstrip("/")


def first_text(root: Element, *names: str) -> str:
    """Return the text of the first of the elements so named, in any namespace, that has some."""
    return next((text for name in names if (text := root.findtext(f".//{{*}}{name}"))), "")


def drop(root: Element, *names: str) -> None:
    """Remove the elements so named, in any namespace, and keep the text that follows them."""
    etree.strip_elements(root, *(f"{{*}}{name}" for name in names), with_tail=False)
