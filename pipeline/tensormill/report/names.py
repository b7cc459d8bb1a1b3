"""Labels cut to the room that a figure or a page has for them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, takewhile

from matplotlib.font_manager import findfont
from matplotlib.ft2font import FT2Font

from tensormill.analysis.labels import Item, titles_of
from tensormill.spec.wording import printable
from tensormill.store.modes import Mode

_LEFT_TO_RIGHT = "\u200e"
_FONT = FT2Font(findfont("DejaVu Sans"))
_FONT.set_size(1, 72)
_USUAL_ADVANCE = 0.58 * 2**16
"""The width of a small letter, in the 16.16 fixed-point ems that the font reports."""


@cache
def _cells(character: str) -> float:
    """Return its width, where a usual small letter has 1. One that the font lacks is taken to be square."""
    if not _FONT.get_char_index(ord(character)):
        return 1.75
    return min(2, max(0.5, _FONT.load_char(ord(character)).linearHoriAdvance / _USUAL_ADVANCE))


def width_of(text: str) -> float:
    return sum(map(_cells, text))


def _fitting(characters: str, room: float) -> int:
    return sum(1 for _ in takewhile(lambda used: used <= room, accumulate(map(_cells, characters))))


def cut(text: str, room: int) -> str:
    """Shorten prose at its end; and an address or a path in the middle, as two may differ only at the end."""
    if 2 * len(text) <= room and text.isprintable():
        return text
    if len(text) > 2 * room + 1:  # Its length then costs nothing.
        text = text[: room + 1] + text[-room:]
    text = printable(text)
    if _fitting(text, room) == len(text):
        return text
    tail = 0 if " " in text[:room] else _fitting(text[::-1], room / 3)
    head = _fitting(text, (room * 2 / 3 if tail else room) - 1)
    return text[:head].rstrip() + "…" + text[len(text) - tail :]


def short(text: str, room: int) -> str:
    """Cut a label for a figure, where a right-to-left one would otherwise take the words beside it along."""
    text = cut(text, room)
    is_reversed = any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text)
    return _LEFT_TO_RIGHT + text + _LEFT_TO_RIGHT if is_reversed else text


def brief(items: Sequence[Item], room: int) -> list[str]:
    """Return the shortest name of each row. Addresses lose a domain that they all share."""
    names = [str(item.get("name") or item.get("word") or item["label"]) for item in items]
    if len({name.rpartition("@")[2] for name in names if "@" in name}) == 1:
        names = [name.rpartition("@")[0] or name for name in names]
    return [short(name, room) for name in names]


def joined(names: Sequence[str], room: int) -> str:
    """Return as many names as fit, and at least one, with commas between them."""
    ends = accumulate(width_of(name) + 2 for name in names)
    return ", ".join(names[: max(1, sum(end <= room + 2 for end in ends))])


def with_titles(mode: Mode) -> Mode:
    """Return the mode with its documents' titles as `name`, so that they are shown as people's names are."""
    titles = titles_of(mode)
    return mode if titles is None else replace(mode, columns={"name": titles, **mode.columns})
