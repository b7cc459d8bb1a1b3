"""The operators of a query: "a phrase", +required, -excluded, prefix*, AND, OR, NOT and brackets."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tensormill.spec.errors import InputError

MOST_PARTS = 32
"""A longer query is prose, such as a pasted paragraph, whose quotes and dashes are punctuation."""
_MOST_SHOUTED = 4
"""In a longer query that has only capitals, such as a headline, AND, OR and NOT are words."""
_OPENING, _CLOSING = '"\u201c\u201e\u00ab', '"\u201c\u201d\u00bb'
_PART = re.compile(
    rf"""(?P<sign>(?<![^\s(])[-+\u2212](?=[\w({_OPENING}]))?(?:
        [{_OPENING}](?P<phrase>[^{_OPENING}{_CLOSING}]*)[{_CLOSING}]
      | (?P<word>[^\s(){_OPENING}]+|\S)
    )""",
    re.VERBOSE,
)
_KEYWORDS = ("AND", "OR", "NOT")
_LETTERS = r"[^\s!-/:-@\[-`{-~]"
"""Anything but spaces and ASCII punctuation. Python's own class of letters lacks the marks of Devanagari."""
_STARRED = re.compile(rf"(?<!{_LETTERS})({_LETTERS}+)\*[\s,.;]*$")
_INNER_STAR = re.compile(rf"\*{_LETTERS}")
_IDENTIFIER = re.compile(rf"{_LETTERS}(?:_+|@|://){_LETTERS}")
_COMPOUND = re.compile(rf"{_LETTERS}[-./:&]+{_LETTERS}")
Need = Literal["optional", "required", "excluded", "preferred"]
"""What is preferred is required, unless no document has it."""


class Wanted(NamedTuple):
    text: str
    is_phrase: bool = False
    prefix: str = ""
    """The start of a last word, which follows the text."""


class Clause(NamedTuple):
    """Words or phrases of which a document should, must or must not have any."""

    need: Need
    items: tuple[Wanted, ...]


class Query(NamedTuple):
    clauses: list[Clause]
    note: str | None = None

    @classmethod
    def plain(cls, text: str) -> "Query":
        return cls([Clause("optional", (Wanted(text),))])

    @property
    def sought(self) -> list[Wanted]:
        """What documents are ranked by."""
        return [item for need, items in self.clauses if need in ("optional", "required") for item in items]

    @property
    def has_operators(self) -> bool:
        is_bound = any(need in ("required", "excluded") for need, _ in self.clauses)
        return is_bound or any(item.prefix for item in self.sought)


@dataclass
class _Group:
    """The clauses so far, of the query or of a pair of brackets."""

    sign: str | None = None
    clauses: list[Clause] = field(default_factory=list)
    keywords: set[str] = field(default_factory=set)
    """Those that stand before the next clause."""
    is_tangled: bool = False
    """Whether it has more than alternatives."""
    ends_in_tangle: bool = False

    def add(self, items: tuple[Wanted, ...], sign: str | None) -> None:
        keywords, clauses = self.keywords, self.clauses
        is_excluded = "NOT" in keywords or sign not in (None, "+")
        is_required = "AND" in keywords or sign == "+" or any(item.is_phrase for item in items)
        if "AND" in keywords and clauses[-1].need == "optional":
            clauses[-1] = clauses[-1]._replace(need="required")
        if "OR" in keywords and not is_excluded:
            if self.ends_in_tangle:
                raise _tangled()
            need, earlier = clauses.pop()
            clauses.append(
                Clause("required" if is_required and need == "optional" else need, earlier + items)
            )
        else:
            clauses.append(
                Clause("excluded" if is_excluded else "required" if is_required else "optional", items)
            )
        self.is_tangled |= bool(sign or keywords - {"OR"})
        self.keywords, self.ends_in_tangle = set(), False

    def add_group(self, inner: "_Group") -> None:
        if inner.is_tangled and (inner.sign or self.keywords - {"AND"}):
            raise _tangled()
        if inner.is_tangled:
            if self.keywords and self.clauses[-1].need == "optional":
                self.clauses[-1] = self.clauses[-1]._replace(need="required")
            self.clauses += inner.clauses
            self.keywords, self.is_tangled, self.ends_in_tangle = set(), True, True
        elif inner.clauses:
            self.add(tuple(item for clause in inner.clauses for item in clause.items), inner.sign)


def _tangled() -> InputError:
    return InputError(
        "after OR, NOT, + or -, and before OR, brackets may hold only alternatives: (a OR b) AND c"
    )


def parse(text: str) -> Query:
    """Return the clauses of a query. OR binds more tightly than AND, and NOT than either."""
    parts = list(_PART.finditer(text))
    words = [part for part in parts if part["word"] not in ("(", ")")]
    has_keywords = not text.isupper() or len(words) <= _MOST_SHOUTED
    if len(words) > MOST_PARTS:
        has_operators = any(
            part["sign"] or part["phrase"] or (has_keywords and part[0] in _KEYWORDS) for part in parts
        )
        note = f"a query of over {MOST_PARTS} words is read as prose, without operators"
        return Query.plain(text)._replace(note=note if has_operators else None)
    query = Query(_clauses(parts, has_keywords=has_keywords))
    if query.clauses and not query.sought:
        raise InputError(f"the query {text!r} only excludes: add a word to look for")
    # The words of an address or an identifier are common, and only their sequence is rare.
    optional = [item for need, items in query.clauses if need == "optional" for item in items]
    joined = [
        item
        for item in optional
        if _IDENTIFIER.search(item.text) or (len(words) == 1 and _COMPOUND.search(item.text))
    ]
    if joined:
        query.clauses.append(Clause("preferred", tuple(item._replace(is_phrase=True) for item in joined)))
    return query._replace(
        note="a star counts only at the end of a word" if _INNER_STAR.search(text) else None
    )


def _clauses(parts: list[re.Match[str]], *, has_keywords: bool) -> list[Clause]:
    groups = [_Group()]
    for at, part in enumerate(parts, 1):
        group = groups[-1]
        # A keyword with nothing after it is a word, as in "Portland OR".
        if has_keywords and part[0] in _KEYWORDS and at < len(parts) and (group.clauses or part[0] == "NOT"):
            group.keywords.add(part[0])
        elif part["word"] == "(":
            groups.append(_Group(part["sign"]))
        elif part["word"] != ")":
            group.add((_item(part),), part["sign"])
        elif len(groups) > 1:
            groups[-2].add_group(groups.pop())
    while len(groups) > 1:
        groups[-2].add_group(groups.pop())
    return groups[0].clauses


def _item(part: re.Match[str]) -> Wanted:
    text = part["word"] or part["phrase"]
    if starred := _STARRED.search(text):
        before = text[: starred.start()]
        return Wanted(before, part["word"] is None or any(map(str.isalnum, before)), starred[1])
    return Wanted(text, part["word"] is None and any(map(str.isalnum, text)))
