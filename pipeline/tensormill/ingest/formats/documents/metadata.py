"""A document's title, author and date: what its metadata says, unless that is junk, or else its name."""

import datetime
import re
from contextlib import suppress

from tensormill.ingest.formats.documents.extracted import Extracted

_MAX_CHARACTERS = 500
_JUNK_TITLE = re.compile(
    r"microsoft (?:office )?(?:word|powerpoint|excel) - .*|[a-z]:\\.*|(?:file|https?)://\S*|[\W_]*"
    r"|.*\.(?:do[ct][xm]?|pp[st]x?|xlsx?|od[tp]|rtf|pdf|txt|html?|tex|dvi|e?ps|indd|qx[dp]|cdr|wpd|tmp|jpg)"
    r"|\W?(?:untitled(?: document| presentation| page)?|no (?:slide )?title|title|unknown|unspecified"
    r"|anonymous|none|null|default|normal|blank|about:blank|(?:new |word )?document|new page|slide"
    r"|(?:powerpoint )?presentation|sans titre|sin título|senza titolo|unbenannt|ohne titel|dokument|folie"
    r"|слайд|diapositi[vf][ae]|powerpoint[ -](?:präsentation|presentatie|演示文稿|プレゼンテーション)"
    r"|pr[eé]sent\w+ (?:de |standard di )?powerpoint|презентация powerpoint)\W?[ _-]*\d*",
    re.I,
)
_JUNK_AUTHOR = re.compile(
    r"\W?(?:(?:microsoft office |windows )?user|admin(?:istrator)?|owner|author|unknown|anonymous|none"
    r"|unspecified|your (?:user )?name|python-docx|apache poi)\W?|[\W_]*",
    re.I,
)
_JUNK_DATES = ("1601-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1904-01-01", "1970-01-01")
"""The days on which clocks begin."""
_TEMPLATE_TIMES = ("2013-12-23T23:15:00Z", "2013-01-27T09:14:16Z")
"""Every file that python-docx or python-pptx writes claims one of these."""
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH = rf"(?<![a-z])(?P<month>{'|'.join(f'{name}|{name[:3]}' for name in _MONTHS)})(?![a-z])"
_YEAR, _DAY, _GAP = r"(?P<year>(?:19|20)\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?", "[-_., ]{0,2}"
_SPELT_DATES = [
    re.compile(rf"(?<!\d){pattern}(?!\d)", re.I | re.A)
    for pattern in (
        rf"{_YEAR}([-_. ])(?P<month>\d\d?)\2{_DAY}",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
        rf"{_MONTH}{_GAP}{_DAY}[-_., ]{{1,2}}{_YEAR}",
    )
]
_STATED_DATE = re.compile(r"(?P<year>[12]\d{3})(?:[-/]?(?P<month>\d\d?)(?:[-/]?(?P<day>\d\d?))?|$)", re.A)


def cleaned(extracted: Extracted) -> Extracted:
    """Return it without junk in its metadata, and with the date as YYYY-MM-DD."""
    title, author, stated = (
        " ".join(one.replace("\0", "").split())[:_MAX_CHARACTERS] for one in extracted[1:]
    )
    date = _iso(_STATED_DATE.match(stated)) or spelt_date(stated)
    return Extracted(
        extracted.text,
        "" if _JUNK_TITLE.fullmatch(title) else title,
        "" if _JUNK_AUTHOR.fullmatch(author) else author,
        "" if date in _JUNK_DATES or stated in _TEMPLATE_TIMES else date,
    )


def completed(extracted: Extracted, stem: str) -> Extracted:
    """Fill in the title and the date from the file's name, without its extension, where they are missing."""
    title = extracted.title or " ".join(stem.replace("_", " ").split())
    return extracted._replace(title=title, date=extracted.date or spelt_date(stem))


def spelt_date(text: str) -> str:
    """Return a day that the text spells beyond doubt, or "". 03-05-2024 could be either of two."""
    dates = (_iso(match) for pattern in _SPELT_DATES for match in pattern.finditer(text))
    return next(filter(None, dates), "")


def _iso(match: re.Match[str] | None) -> str:
    if match:
        month = (match["month"] or "1").lower()
        number = int(month) if month.isdigit() else 1 + [name[:3] for name in _MONTHS].index(month[:3])
        with suppress(ValueError):
            return datetime.date(int(match["year"]), number, int(match["day"] or 1)).isoformat()
    return ""
