"""Entities, which are terms labelled `type:name`: from lists of names, and from spaCy."""

import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.recipes.columns import from_strings, positions_in, to_numpy
from tensormill.recipes.short_forms import Name
from tensormill.recipes.words import Words, split_words
from tensormill.spec.errors import InputError
from tensormill.store.modes import Mode

UNSETTLED = ":"
"""It stands before an entity whose type the corpus has yet to decide."""
_SPACY_TYPES = {"per": "person", "gpe": "place", "loc": "place", "norp": "group", "fac": "facility"}
_NOT_NAMES = {"DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL"}
_SPACY_CHARACTERS = 50_000
"""Its memory follows the length of a text, so a longer one is given in parts."""


def entity_spelling(kind: str, name: str) -> str:
    return unicodedata.normalize("NFKC", f"{kind.strip().lower()}:{' '.join(name.split())}")


def entity_label(spelling: str) -> str:
    """Return the term for `type:name`, whatever its case and spacing."""
    if spelling.startswith(UNSETTLED):
        return UNSETTLED + entity_label(spelling.removeprefix(UNSETTLED))
    kind, _, name = spelling.partition(":")
    return entity_spelling(kind, name.lower())


class Mentions(NamedTuple):
    documents: np.ndarray
    codes: np.ndarray
    spellings: list[str]

    @classmethod
    def of(cls, found: Iterable[tuple[int, str]]) -> "Mentions":
        codes: dict[str, int] = {}
        pairs = [(document, codes.setdefault(spelling, len(codes))) for document, spelling in found]
        documents, numbers = np.array(pairs, np.int32).reshape(-1, 2).T
        return cls(documents, numbers, list(codes))


class NameList:
    """Finds phrases by walking a tree of their words from every position at once.

    The longest phrase wins. An alias of one word in capitals, such as WHO, matches only capitals.
    """

    def __init__(self, names: dict[str, list[str]]) -> None:
        pairs = [(spelling, alias) for spelling, aliases in names.items() for alias in aliases]
        words = split_words([alias for _, alias in pairs])
        folded, numbers = words.folded.to_pylist(), dict[str, int]()
        steps: dict[tuple[int, int], int] = {}
        ends: dict[tuple[bool, int], str] = {}
        tokens = zip(words.documents.tolist(), words.codes.tolist(), strict=True)
        for at, group in itertools.groupby(tokens, lambda token: token[0]):
            node, phrase = 0, [folded[code] for _, code in group if folded[code]]
            for word in phrase:
                node = steps.setdefault((node, numbers.setdefault(word, len(numbers))), len(steps) + 1)
            spelling, alias = pairs[at]
            end = (len(phrase) == 1 and alias.isupper(), node)
            if phrase and (other := ends.setdefault(end, spelling)) != spelling:
                raise InputError(
                    f"the name {alias!r} stands for both {other} and {spelling}; keep it for one"
                )
        self._words, self._spellings = from_strings(list(numbers)), list(names)
        keys = np.array([node << 32 | word for node, word in steps], np.int64)
        self._keys, self._nodes = np.sort(keys), np.argsort(keys) + 1
        codes = {spelling: code for code, spelling in enumerate(names)}
        self._entities = np.full((2, len(steps) + 1), -1, np.int32)
        """By whether the first word is in capitals, the entity that ends at each node."""
        for (capitals, node), spelling in sorted(ends.items()):
            self._entities[int(capitals) :, node] = codes[spelling]

    def find(self, words: Words) -> Mentions:
        is_word = (to_numpy(pc.binary_length(words.folded)) > 0).take(words.codes)
        documents, codes = np.append(words.documents[is_word], -1), words.codes[is_word]
        known = np.append(positions_in(words.folded, self._words).take(codes), -1)
        starts = np.flatnonzero(known >= 0)
        capitals = to_numpy(pc.utf8_is_upper(words.spelt)).take(codes[starts]).astype(np.intp)
        entities, ends = np.full(len(starts), -1, np.int32), np.zeros(len(starts), np.int64)
        live, nodes, depth = np.arange(len(starts)), np.zeros(len(starts), np.int64), 0
        while len(live):
            keys = nodes << 32 | known[at := starts[live] + depth]
            places = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
            goes_on = (self._keys[places] == keys) & (documents[at] == documents[starts[live]])
            live, nodes, depth = live[goes_on], self._nodes[places[goes_on]], depth + 1
            found = self._entities[capitals[live], nodes]
            done = live[found >= 0]
            entities[done], ends[done] = found[found >= 0], starts[done] + depth
        outermost = ends > np.append(0, np.maximum.accumulate(ends))[:-1]
        used, numbers = np.unique(entities[outermost], return_inverse=True)
        spellings = [self._spellings[code] for code in used.tolist()]
        return Mentions(documents[starts[outermost]], numbers, spellings)


@cache
def spacy_pipeline(name: str) -> Any:
    """Load an installed pipeline. The name may come from a store, so no path or other package is taken."""
    try:
        import spacy
    except ImportError:
        raise InputError(
            "finding entities with spaCy needs the extra spacy: pip install '.[spacy]'"
        ) from None
    if name not in (installed := spacy.util.get_installed_models()):
        raise InputError(
            f"no spaCy pipeline {name!r} is installed (there are: {', '.join(installed) or 'none'})"
        )
    unused = ["parser", "tagger", "morphologizer", "lemmatizer", "attribute_ruler"]
    return spacy.util.load_model_from_package(name, exclude=unused)


def spacy_names(name: str, texts: Sequence[str] | pa.Array) -> Iterator[tuple[int, list[Name]]]:
    """Yield the number of each text that is not empty, with the names that the pipeline marks in it."""
    parts = (
        (part, at)
        for at, text in enumerate(texts if isinstance(texts, Sequence) else texts.to_pylist())
        for part in _parts(text or "")
    )
    parsed = spacy_pipeline(name).pipe(parts, as_tuples=True, batch_size=16)
    for at, of_text in itertools.groupby(parsed, lambda pair: pair[1]):
        spans = (span for part, _ in of_text for span in part.ents if span.label_ not in _NOT_NAMES)
        marked = ((span.label_.lower(), _bare_name(span)) for span in spans)
        yield at, [Name(_SPACY_TYPES.get(kind, kind), bare) for kind, bare in marked if bare]


def entity_types(terms: Mode) -> dict[str, list[str]]:
    """Return the types of each name among the terms, in order. It has several only if the user gave them."""
    types: dict[str, list[str]] = {}
    for label in {label for label in terms.texts().tolist() if ":" in label}:
        kind, _, name = label.partition(":")
        types.setdefault(name, []).append(kind)
    return {name: sorted(kinds) for name, kinds in types.items()}


def settled_spelling(spelling: str, types: dict[str, list[str]]) -> str | None:
    """Return `type:name` with a type that the name is known to have, or None if it is unknown."""
    kind, _, name = entity_label(spelling).partition(":")
    if name not in types:
        return None
    return spelling if kind in types[name] else f"{types[name][0]}:{spelling.partition(':')[2]}"


def _parts(text: str) -> Iterable[str]:
    start = 0
    while start < len(text):
        end = start + _SPACY_CHARACTERS
        if end < len(text):
            end = text.rfind("\n", end - 5000, end) + 1 or text.rfind(" ", end - 5000, end) + 1 or end
        yield text[start:end]
        start = end


def _bare_name(span: Any) -> str:
    """Return a span without the article and the possessive, which would make three entities of one."""
    first, end = span[0].lower_ == "the", len(span) - (span[-1].norm_ in ("'s", "'"))
    return str(span[int(first) : end].text.strip())
