"""Column names that stand behind a comment mark."""

import re

MARKED_LINE = re.compile(rb"^#[^\r\n]*", re.MULTILINE)
_TAG = r"(?:fields|columns)(?:\s*[:=]|(?!\S))"
DIRECTIVES = re.compile(rb"(?:(?:#[^\r\n]*)?\r?\n)*?#%s(?![ \t]*\d)" % _TAG.encode(), re.IGNORECASE)
"""A preamble that names the columns as in `#fields a b`, where every line with that mark is a directive."""
_MARK = re.compile(r"\s*(?:[#%]+|//|--)\s*")
_CAPTION = re.compile(rf"(?:[\w ]{{1,30}}:(?!\S)|{_TAG})\s*", re.IGNORECASE)


def names_in_comment(fields: list[str], *, spaced: bool) -> list[list[str]]:
    """Return the `fields` behind a comment mark: first without a caption such as `Fields:`, if there is one.

    If spaces separate the fields, the mark and the caption may take up several.
    """
    opening = " ".join(fields) if spaced else fields[0]
    if not (mark := _MARK.match(opening)):
        return []
    caption = _CAPTION.match(opening, mark.end())
    return [_after(fields, found.end()) for found in (caption, mark) if found]


def _after(fields: list[str], characters: int) -> list[str]:
    """Cut that many characters from the start of fields, counting a space between each two."""
    for at, text in enumerate(fields):
        if characters < len(text):
            return [text[characters:], *fields[at + 1 :]]
        characters = max(0, characters - len(text) - 1)
    return []
