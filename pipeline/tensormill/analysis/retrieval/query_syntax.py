"""The operators of a query: "a phrase", +required, -excluded, prefix*, AND, OR and NOT."""

import re
from typing import Literal, NamedTuple

from tensormill.spec.errors import InputError

MOST_PARTS = 32
"""A longer query is prose, such as a pasted paragraph, whose quotes and dashes are punctuation."""
_MOST_SHOUTED = 4
"""In a longer query that has only capitals, such as a headline, AND, OR and NOT are words."""
_OPENING, _CLOSING = '"\u201c\u201e\u00ab', '"\u201c\u201d\u00bb'
_PART = re.compile(
    rf"""(?P<sign>[-+\u2212](?=[\w({_OPENING}]))?(?P<opens>\(*)(?:
        [{_OPENING}](?P<phrase>[^{_OPENING}{_CLOSING}]*)[{_CLOSING}][)]*
      | (?P<word>[^\s{_OPENING}]+|\S)
    )""",
    re.VERBOSE,
)
_KEYWORDS = ("AND", "OR", "NOT")
Need = Literal["optional", "required", "excluded"]


class Item(NamedTuple):
    text: str
    kind: Literal["words", "phrase", "prefix"] = "words"


class Clause(NamedTuple):
    """Items of which a document should, must or must not have any."""

    need: Need
    items: tuple[Item, ...]


class Query(NamedTuple):
    clauses: list[Clause]
    note: str | None = None

    @classmethod
    def plain(cls, text: str) -> "Query":
        return cls([Clause("optional", (Item(text),))])

    @property
    def sought(self) -> list[Item]:
        return [item for clause in self.clauses if clause.need != "excluded" for item in clause.items]

    @property
    def words(self) -> str:
        """The text that documents are ranked by, without the prefixes."""
        return " ".join(item.text for item in self.sought if item.kind != "prefix")

    @property
    def is_plain(self) -> bool:
        return all(
            need == "optional" and all(item.kind == "words" for item in items) for need, items in self.clauses
        )


def parse(text: str) -> Query:
    """Return the clauses of a query. OR binds more tightly than AND, and NOT than either."""
    parts = list(_PART.finditer(text))
    query = _clauses(parts, has_keywords=not text.isupper() or len(parts) <= _MOST_SHOUTED)
    if query.is_plain:
        return Query.plain(text)
    if len(parts) > MOST_PARTS:
        note = f"a query of over {MOST_PARTS} words is read as prose, without operators"
        return Query.plain(text)._replace(note=note)
    if not query.sought:
        raise InputError(f"the query {text!r} only excludes: add a word to look for")
    if re.search(
        r"\([^()]*(?:\b(?:AND|NOT)\b|\s[-+]\w)[^()]*\)\s*OR\b|\b(?:OR|NOT)\s*\([^()]*\b(?:AND|NOT)\b", text
    ):
        raise InputError(f"in the query {text!r}, brackets may hold only alternatives, as in (a OR b) AND c")
    return query


def _clauses(parts: list[re.Match[str]], *, has_keywords: bool) -> Query:
    clauses: list[Clause] = []
    pending: set[str] = set()
    for at, part in enumerate(parts):
        # A keyword with nothing after it is a word, as in "Portland OR".
        if has_keywords and part[0] in _KEYWORDS and at < len(parts) - 1 and (clauses or part[0] == "NOT"):
            pending.add(part[0])
            continue
        item = _item(part)
        is_excluded = "NOT" in pending or part["sign"] not in (None, "+")
        is_required = "AND" in pending or part["sign"] == "+" or item.kind == "phrase"
        if "AND" in pending and clauses[-1].need == "optional":
            clauses[-1] = clauses[-1]._replace(need="required")
        if "OR" in pending and not is_excluded:
            need, items = clauses.pop()
            clauses.append(Clause("required" if is_required and need == "optional" else need, (*items, item)))
        else:
            clauses.append(
                Clause("excluded" if is_excluded else "required" if is_required else "optional", (item,))
            )
        pending.clear()
    return Query(clauses)


def _item(part: re.Match[str]) -> Item:
    if part["phrase"] is not None:
        return Item(part["phrase"], "phrase" if re.search(r"[^\W_]", part["phrase"]) else "words")
    if stem := re.fullmatch(r"([^\W_]+)\*[),.;]*", part["word"]):
        return Item(stem[1], "prefix")
    return Item(part["word"])
