"""What PST and MSG files share: items with MAPI properties, and the code pages of their strings."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from typing import NamedTuple, Protocol

UNICODE = 0x1F
"""The type of a string in UTF-16."""
STRING = 0x1E
"""The type of a string in the item's code page."""
_FIRST_DAY = datetime(1601, 1, 1, tzinfo=UTC)
_LANGUAGES = {
    874: (0x1E,),
    932: (0x11,),
    936: (0x804, 0x1004),
    949: (0x12,),
    950: (0x404, 0xC04, 0x1404),
    1250: (0x05, 0x0E, 0x15, 0x18, 0x1B, 0x1C, 0x24, 0x41A, 0x81A),
    1251: (0x02, 0x19, 0x22, 0x23, 0x2F, 0x3F, 0xC1A),
    1253: (0x08,),
    1254: (0x1F,),
    1255: (0x0D,),
    1256: (0x01, 0x20, 0x29),
    1257: (0x25, 0x26, 0x27),
    1258: (0x2A,),
}
"""Windows' code pages other than the Western one, with the locales or whole languages that use each."""
_PAGE_OF_LOCALE = {locale: page for page, locales in _LANGUAGES.items() for locale in locales}
_CODECS = {page: f"cp{page}" for page in (*_LANGUAGES, 437, 850, 852, 866, 1252)}
_CODECS |= {28590 + part: f"iso8859-{part}" for part in (2, 3, 4, 5, 6, 7, 8, 9, 13, 15)}
_CODECS |= dict.fromkeys((50220, 50221, 50222), "iso2022_jp_ext")
_CODECS |= {20866: "koi8-r", 21866: "koi8-u", 28591: "cp1252", 38598: "iso8859-8", 51932: "euc_jp"}
_CODECS |= {51949: "cp949", 52936: "hz", 54936: "gb18030", 65001: "utf-8"}


class Tag(IntEnum):
    """The numbers of the properties that are read."""

    MESSAGE_CLASS = 0x001A
    SUBJECT = 0x0037
    SUBMIT_TIME = 0x0039
    AUTHOR_NAME = 0x0042
    AUTHOR_ADDRESS = 0x0065
    TRANSPORT_HEADERS = 0x007D
    RECIPIENT_TYPE = 0x0C15
    SENDER_NAME = 0x0C1A
    SENDER_ADDRESS = 0x0C1F
    DISPLAY_BCC = 0x0E02
    DISPLAY_CC = 0x0E03
    DISPLAY_TO = 0x0E04
    DELIVERY_TIME = 0x0E06
    BODY = 0x1000
    COMPRESSED_RTF = 0x1009
    HTML = 0x1013
    MESSAGE_ID = 0x1035
    REFERENCES = 0x1039
    IN_REPLY_TO = 0x1042
    DISPLAY_NAME = 0x3001
    ADDRESS = 0x3003
    CREATION_TIME = 0x3007
    ATTACHMENT_DATA = 0x3701
    SHORT_FILENAME = 0x3704
    ATTACHMENT_METHOD = 0x3705
    FILENAME = 0x3707
    MIME_TYPE = 0x370E
    SMTP_ADDRESS = 0x39FE
    INTERNET_CODE_PAGE = 0x3FDE
    LOCALE = 0x3FF1
    CODE_PAGE = 0x3FFD
    ORIGINAL_ADDRESS = 0x403E
    SENDER_SMTP_ADDRESS = 0x5D01
    AUTHOR_SMTP_ADDRESS = 0x5D02


class Property(NamedTuple):
    type: int
    read: Callable[[], bytes | None]


class Properties:
    """Those of a message, or of a recipient or attachment, which has the `codec` of its message."""

    def __init__(self, properties: Mapping[int, Property], codec: str | None = None) -> None:
        self._properties = properties
        self.codec = codec or self._own_codec()

    def _own_codec(self) -> str:
        locale, of_internet = self.number(Tag.LOCALE) & 0xFFFF, self.number(Tag.INTERNET_CODE_PAGE)
        pages = (
            self.number(Tag.CODE_PAGE),
            _PAGE_OF_LOCALE.get(locale) or _PAGE_OF_LOCALE.get(locale & 0x3FF),
            of_internet if of_internet in _LANGUAGES else None,
        )
        return next((_CODECS[page] for page in pages if page in _CODECS), "cp1252")

    def data(self, tag: Tag) -> bytes:
        return self._properties[tag].read() or b"" if tag in self._properties else b""

    def number(self, tag: Tag) -> int:
        return int.from_bytes(self.data(tag)[:4], "little")

    def time(self, tag: Tag) -> datetime | None:
        ticks = int.from_bytes(self.data(tag), "little")
        # Outlook writes a day in the year 4501 where there is no time.
        return _FIRST_DAY + timedelta(seconds=ticks // 10**7) if 0 < ticks < 9 * 10**17 else None

    def text(self, tag: Tag) -> str:
        if tag not in self._properties:
            return ""
        codec = "utf-16-le" if self._properties[tag].type == UNICODE else self.codec
        return self.data(tag).decode(codec, "replace").replace("\0", "")

    def html(self) -> bytes:
        """Return the HTML body in UTF-8, or as it is if its code page is not known."""
        if Tag.HTML in self._properties and self._properties[Tag.HTML].type in (UNICODE, STRING):
            return self.text(Tag.HTML).encode()
        data, codec = self.data(Tag.HTML).rstrip(b"\0"), _CODECS.get(self.number(Tag.INTERNET_CODE_PAGE))
        return data.decode(codec, "replace").encode() if codec else data


class Item(Protocol):
    properties: Properties

    def recipients(self) -> Iterable[Properties]: ...

    def attachments(self) -> Iterable[tuple[Properties, "Item | None"]]:
        """Yield each attachment, with the item that it holds, if any."""
