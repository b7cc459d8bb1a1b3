"""Joining the short forms of a name to the full one, among the names that spaCy finds in one document.

A short form joins only if exactly one full name fits. It is the end of a person's name, the beginning of a
company's, or the initials of an organisation.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_TITLES = {"mr", "mrs", "ms", "miss", "dr", "prof", "sir", "herr", "frau", "mme"}
_LEGAL_FORMS = {
    *("inc", "incorporated", "corp", "corporation", "co", "cos", "company", "ltd", "limited", "plc", "llc"),
    *("lp", "pty", "ag", "gmbh", "sa", "spa", "nv", "bv", "ab", "oy", "kk"),
}
_NOT_SHORT_FORMS = {"place", "group"}
"""Texas is not short for Texas Instruments Inc, nor is Washington likely to be George."""
_MOST_WORDS = 7
"""A longer name is most often a headline that has been taken for one."""


class Name(NamedTuple):
    kind: str
    text: str


def joined_names(mentions: Sequence[Name]) -> list[Name]:
    """Return the mentions of a document, each with its full name and with one type: a company is an org."""
    mentions = [Name(kind, _trimmed(text)) for kind, text in mentions]
    by_key: dict[str, list[Name]] = defaultdict(list)
    for mention in mentions:
        by_key[mention.text.lower()].append(mention)
    full: dict[str, Name] = {}
    fitting: dict[str, set[Name]] = defaultdict(set)
    fitting_any_type: dict[str, set[Name]] = defaultdict(set)
    for key in sorted(by_key, key=len, reverse=True):
        kind = Counter(mention.kind for mention in by_key[key]).most_common(1)[0][0]
        if core := _without_legal_form(key.split()):
            kind = "org"
        name = Name(kind, min((mention.text for mention in by_key[key]), key=str.isupper))
        fits = fitting_any_type[key] if kind in _NOT_SHORT_FORMS else fitting[key]
        if name.text.isupper() and kind not in _NOT_SHORT_FORMS:
            fits = fits | fitting[name.text]
        full[key] = next(iter(fits)) if len(fits) == 1 else name
        for form in _short_forms(name):
            fitting[form].add(full[key])
        if core:
            fitting_any_type[" ".join(core)].add(full[key])
    return [full[mention.text.lower()] for mention in mentions]


def _trimmed(text: str) -> str:
    """Return a name without a title before it, or the stop after a legal form."""
    words = text.strip("<>").split() or [text]
    if len(words) > 1 and words[0].rstrip(".").lower() in _TITLES and not words[0].isupper():
        del words[0]
    if words[-1].removesuffix(".").lower() in _LEGAL_FORMS:
        words[-1] = words[-1].removesuffix(".")
    return " ".join(words)


def _without_legal_form(words: list[str]) -> list[str]:
    """Return the words of a company's name before its legal form, or none if it has no such form."""
    end = len(words)
    while end and words[end - 1].replace(".", "").strip(",").lower() in _LEGAL_FORMS:
        end -= 1
    return [word.rstrip(",") for word in words[:end]] if end < len(words) else []


def _short_forms(name: Name) -> Iterator[str]:
    """Yield what may stand for a name: words in lower case, and initials in capitals."""
    if len(words := name.text.split()) > _MOST_WORDS:
        return
    core = _without_legal_form(words)
    if any(word.lower() in _LEGAL_FORMS for word in core[1:]):  # Two companies have been taken for one.
        return
    if core:
        yield from (" ".join(core[:end]).lower() for end in range(1, len(core) + 1))
    elif name.kind == "person" and not name.text.isupper():
        yield from (" ".join(words[first:]).lower() for first in range(1, len(words)))
    if (core or name.kind == "org") and not name.text.isupper():
        for some in (words, core):
            # Two letters fit too much: the EC is not the EC Commission.
            if len(initials := [word[0] for word in some if word[0].isupper()]) >= (2 if core else 3):
                yield "".join(initials)
