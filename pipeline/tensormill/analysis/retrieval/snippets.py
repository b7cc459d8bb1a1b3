"""Quoting a document where it matches a query, and the sentence in which two names meet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from tensormill.analysis.labels import Item
from tensormill.analysis.retrieval.phrases import pattern_of
from tensormill.analysis.retrieval.query_syntax import Wanted
from tensormill.recipes.attachments import HEADING
from tensormill.recipes.columns import from_numpy, from_strings, positions_in
from tensormill.recipes.tokens import Tokeniser
from tensormill.recipes.words import UNSPACED_RANGES, split_words

MARK = "**"
_LENGTH, _LONGEST_SENTENCE = 200, 500
_MOST_MATCHES = 2000
"""Of each word or phrase in one document."""
_QUOTED_SHARE = 0.4
_LETTER = rf"[^\W_{UNSPACED_RANGES}]"
"""A letter or digit of a script that parts its words by spaces."""
_FIRST_NAME = re.compile(r"\b(?!Mr|Ms|Dr)[A-Z][a-z]+\s+\Z")
_SENTENCE_END = re.compile(
    r"""(?<!\b\w)(?<!\b[A-Z][a-z])(?<!\bMrs)[.!?]["'\u201d)]*\s+(?![a-z])"""
    r"|[\u3002\uff01\uff1f\f]|\n(?:\s*\n| {2,})"
)


class Match(NamedTuple):
    start: int
    end: int
    term: int


class Sought(NamedTuple):
    """What to mark: terms and phrases, each with the number of the query's term that it stands for."""

    terms: Mapping[str, int]
    phrases: Mapping[Wanted, int]
    weights: Sequence[float]
    """By that number."""
    surnames: Collection[Wanted] = ()
    """Those of the phrases that stand for a longer name."""


def matches_in(
    texts: Sequence[str], sought: Sought, tokeniser: Tokeniser, language: str | None
) -> list[list[Match]]:
    """Return the places in each text, in order, of the words and phrases that are sought."""
    words, numbers = split_words(texts), list(sought.terms.values())
    places = positions_in(tokeniser.terms_of(words, language), from_strings(sought.terms))
    wanted = np.flatnonzero((places >= 0).take(words.codes))
    owners, codes = np.unique(np.stack([words.documents[wanted], words.codes[wanted]]), axis=1)
    found: list[list[Match]] = [[] for _ in texts]
    for at, word, code in zip(
        owners.tolist(), words.spelt.take(from_numpy(codes)).to_pylist(), codes, strict=True
    ):
        found[at] += (
            Match(*span, numbers[places[code]]) for span in _spans(texts[at], re.compile(re.escape(word)))
        )
    for phrase, number in sought.phrases.items():
        pattern = pattern_of(words, phrase)
        for text, matches in zip(texts, found, strict=True):
            spans = _spans(text, pattern)
            if phrase in sought.surnames:  # After another first name, it is another person.
                spans = (
                    span for span in spans if not _FIRST_NAME.search(text, max(0, span[0] - 40), span[0])
                )
            matches += (Match(*span, number) for span in spans)
    return [sorted(set(matches)) for matches in found]


def _spans(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    spans = (one.span() for one in pattern.finditer(text))
    return islice((span for span in spans if _is_whole(text, *span)), _MOST_MATCHES)


def _is_whole(text: str, start: int, end: int) -> bool:
    """Return whether neither end lies inside a word."""
    return not any(edge and re.match(_LETTER * 2, text[edge - 1 : edge + 1]) for edge in (start, end))


def readable(text: str) -> str:
    """Return the text with its characters as the tokeniser reads them, so that ligatures are letters."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text.replace("\xad", ""))


def snippet(text: str, matches: Sequence[Match], weights: Sequence[float], body: int = 0) -> Item:
    """Return the `snippet` that has most of the terms, with its `page` or else its `line`.

    The `body` begins at that character, after a title. It is quoted in preference, and if nothing matches.
    """
    first, last = _best_run(text, matches, weights, body) if matches else (body, body)
    room = max(0, _LENGTH - (last - first))
    start = max(body if first >= body else 0, first - room // 3, text.rfind("\f", 0, first) + 1)
    if ends := list(_SENTENCE_END.finditer(text, start, first)):
        start = ends[-1].end()
    place = (
        {"page": text.count("\f", 0, first) + 1} if "\f" in text else {"line": text.count("\n", 0, first) + 1}
    )
    is_cut = not ends and start > body and text[start - 1] != "\f"
    quoted = _marked(text, start, max(last, start + _LENGTH), matches, is_cut=is_cut)
    return {"snippet": quoted, **(place if matches else {})}


def mail_snippet(text: str, matches: Sequence[Match], weights: Sequence[float], body: int) -> Item:
    """Return the `snippet` of a message. If it is from an `attachment`, give that too, with any `page`."""
    first = _best_run(text, matches, weights, body)[0] if matches else 0
    headings = list(HEADING.finditer(text))
    end = next((heading.start() for heading in headings if heading.start() > first), len(text))
    if not (above := [heading for heading in headings if heading.start() <= first]):
        inside = [match for match in matches if match.end <= end]
        return {"snippet": snippet(text[:end], inside, weights, body)["snippet"]}
    start = above[-1].start() if first < above[-1].end() else above[-1].end()  # The name may be what matches.
    inside = [Match(a - start, b - start, term) for a, b, term in matches if start <= a and b <= end]
    quoted = snippet(text[start:end], inside, weights)
    quoted.pop("line", None)
    return quoted | {"attachment": above[-1][1]}


def _best_run(text: str, matches: Sequence[Match], weights: Sequence[float], body: int) -> tuple[int, int]:
    """Return the ends of the run of matches that fits a snippet, and whose different terms weigh the most."""
    best, ends, held, first = -1.0, (0, 0), Counter[int](), 0
    for at, match in enumerate(matches):
        held[match.term] += 1
        while first < at and (match.end - matches[first].start > _LENGTH or held[matches[first].term] > 1):
            held[matches[first].term] -= 1
            first += 1
        start = matches[first].start
        merit = sum(weights[term] for term, count in held.items() if count)
        line = text.rfind("\n", max(0, start - _LONGEST_SENTENCE), start) + 1
        if start < body or text.startswith(">", line):  # A hit shows its title already.
            merit *= _QUOTED_SHARE
        if merit > best:
            best, ends = merit, (start, max(one.end for one in matches[first : at + 1]))
    return ends


def _marked(text: str, start: int, end: int, matches: Sequence[Match], *, is_cut: bool = False) -> str:
    """Return this stretch, between whole words and on one line, with each run of matches between marks."""
    end = min(end, len(text))
    inside = [match for match in matches if match.start >= start and match.end <= end]
    if is_cut and (gap := re.compile(r"\s").search(text, start, inside[0].start if inside else end)):
        start = gap.end()
    if goes_on := bool(text[end : end + _LENGTH].strip()):
        end = max(text.rfind(" ", start, end + 1), *(match.end for match in inside), end - _LENGTH // 8)
    pieces, done = list[str](), start
    for first, last, _ in inside:
        if pieces and not text[done:first].strip():
            pieces.insert(-1, text[done:last])
        else:
            pieces += [text[done:first], MARK, text[first:last], MARK]
        done = max(done, last)
    line = " ".join("".join([*pieces, text[done:end]]).split())
    return f"{'… ' if is_cut else ''}{line}{' …' if goes_on else ''}"


def shared_sentence(text: str, matches: Sequence[Match]) -> str | None:
    """Return the sentence in which matches of two different terms lie closest, if any has both."""
    pairs = [pair for pair in pairwise(matches) if pair[0].term != pair[1].term]
    for one, other in sorted(pairs, key=lambda pair: pair[1].start - pair[0].end):
        is_near = one.end <= other.start < one.start + _LONGEST_SENTENCE
        if is_near and not _SENTENCE_END.search(text, one.end, other.start + 1):
            earliest = max(0, one.start - _LONGEST_SENTENCE // 2)
            before = list(_SENTENCE_END.finditer(text, earliest, one.start + 1))
            latest = other.end + _LONGEST_SENTENCE // 2
            after = _SENTENCE_END.search(text, other.end, latest)
            start = min(before[-1].end(), one.start) if before else earliest
            return _marked(
                text[: after.end()] if after else text,
                start,
                latest,
                matches,
                is_cut=not before and start > 0,
            )
    return None
