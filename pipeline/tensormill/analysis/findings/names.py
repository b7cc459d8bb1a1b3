"""The entities that recur: those that ingest counted, that columns list, or that have capitals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csc_array

from tensormill.analysis.findings.corpus import Corpus
from tensormill.analysis.findings.finding import Chapter, Finding
from tensormill.analysis.findings.sentences import clipped, joined, quoted, share
from tensormill.analysis.findings.topics import Topic
from tensormill.analysis.summaries.top_labels import largest
from tensormill.analysis.topics.grouping import grouped, is_list
from tensormill.recipes.columns import from_dictionary
from tensormill.recipes.stop_words import function_words
from tensormill.spec.modes import ModeColumn
from tensormill.spec.wording import number_of
from tensormill.store.contents import strings_of

_KEPT, _NAMED, _MOST_KINDS = 200, 5, 8
"""The entities of a kind that are counted by topic, and those that its sentence names."""
_CAPITALS = r"\b{0}(?:(?: of)? {0}| and {0} {0})+\b".format(r"\p{Lu}\p{Ll}+")


class Kind(NamedTuple):
    name: str
    phrase: str
    """What its entities are, to begin a sentence."""
    labels: np.ndarray
    documents: csc_array
    """Documents x labels."""


def names_chapter(corpus: Corpus, topics: Sequence[Topic]) -> Chapter:
    kinds = [*_counted_at_ingest(corpus), *_listed(corpus)][:_MOST_KINDS]
    if not any(kind.name.startswith("type-") for kind in kinds) and corpus.tensor.contents:
        kinds.insert(0, _capitalised(corpus))
    counts = [kind.documents.sum(axis=0, dtype=int) for kind in kinds]
    table = {
        "kind": np.repeat(np.array([kind.name for kind in kinds], object), list(map(len, counts))),
        "entity": np.concatenate([np.zeros(0, object), *(kind.labels for kind in kinds)]),
        "documents": np.concatenate([np.zeros(0, int), *counts]),
    }
    return Chapter(
        "Entities",
        "Each entity counts once for every document that has it. A name is two or more words with capitals, "
        "so a heading can pass for one.",
        [found for kind in kinds if (found := _finding(corpus, kind, topics))],
        tables={"entities": table},
    )


def _counted_at_ingest(corpus: Corpus) -> Iterator[Kind]:
    types = pl.Series(corpus.terms.texts(), dtype=pl.String).str.extract("^([^:]+):")
    if not len(names := types.drop_nulls().unique(maintain_order=True)):
        return
    uses = corpus.entries_by(0)
    for name in names[:_MOST_KINDS]:
        terms = np.sort(largest(uses * types.eq_missing(name).to_numpy(), _KEPT))
        phrase = f"The entities of the type {quoted([name])}"
        yield Kind(f"type-{name}", phrase, corpus.words[terms], corpus.holding(terms))


def _listed(corpus: Corpus) -> Iterator[Kind]:
    for name in corpus.documents.columns:
        if any(is_list(text) and text.strip("[] ") for text in corpus.column(name)[:1000]):
            everyone = np.ones(corpus.count, bool)
            groups, members, _ = grouped(
                corpus.documents, ModeColumn(name, name, None), corpus.tensor.recipe, everyone
            )
            phrase = f"The entries of the column {quoted([name])}"
            yield Kind(f"column-{name}", phrase, groups.texts()[:_KEPT], csc_array(members[:, :_KEPT]))


def _capitalised(corpus: Corpus) -> Kind:
    tokens = corpus.tensor.recipe.text
    assert tokens
    # The first word of a sentence has a capital too.
    openers = (
        "|".join(filter(str.isalpha, function_words(tokens["language"], whole_contractions=True))) or "-"
    )
    names = pl.concat(_names_in(texts, openers) for texts in _texts(corpus)).value_counts()
    names = names.sort("count", "name", descending=[True, False]).head(_KEPT)
    kept = names["name"]
    if kept.is_empty():
        return Kind("names", "", kept.to_numpy(), csc_array((corpus.count, 0)))
    # They are counted again, since one can lie within a longer run of capitals.
    found = pl.concat(texts.str.extract_many(kept.to_list(), overlapping=True) for texts in _texts(corpus))
    pairs = found.list.unique().to_frame("name").with_row_index("document").explode("name")
    pairs = pairs.join(kept.to_frame().with_row_index("place"), "name")
    places = pairs["document"].to_numpy(), pairs["place"].to_numpy()
    documents = csc_array((np.ones(len(pairs), np.int8), places), (corpus.count, len(kept)))
    mostly = np.flatnonzero(3 * names["count"].to_numpy() >= documents.sum(axis=0, dtype=int))
    return Kind("names", "The names", kept.to_numpy()[mostly], documents[:, mostly])


def _texts(corpus: Corpus) -> Iterator[pl.Series]:
    """Yield the texts, some at a time, with the lines of a paragraph joined."""
    assert corpus.tensor.contents
    for part in corpus.tensor.contents.split():
        texts = pl.Series("name", from_dictionary(strings_of(part.texts)))
        yield texts.str.replace_all(r"[ \t]*\r?\n(\S)", " $1")


def _names_in(texts: pl.Series, openers: str) -> pl.Series:
    """Return each name once for every text that has it."""
    names = texts.str.extract_all(_CAPITALS + r"(?:[:?]| *\n)?").list.unique().explode()
    names = names.str.replace(f"^(?i:{openers}) (?:of |and )?", "")
    # A field of a form ends in a colon, as "Start Date:" does, and a heading ends its paragraph.
    return names.filter(names.str.contains(" ") & ~names.str.contains(r"[:?\n]$"))


def _finding(corpus: Corpus, kind: Kind, topics: Sequence[Topic]) -> Finding | None:
    counts = kind.documents.sum(axis=0, dtype=int)
    if not len(leaders := largest(counts * (counts > 1), _NAMED)):
        return None
    labels, evidence, details = [clipped(label) for label in kind.labels[leaders]], [], []
    for label, at in zip(labels, leaders, strict=True):
        rows = kind.documents[:, [at]].nonzero()[0]
        evidence += [item | {"note": label} for item in corpus.evidence(rows[[len(rows) // 2]], [label])]
        within = [np.count_nonzero(np.isin(topic.members, rows)) for topic in topics]
        if topics and (most := max(within)) >= max(2, len(rows) / 3):
            topic = topics[within.index(most)]
            details.append(
                f"Of the {number_of(len(rows), corpus.noun)} with “{label}”, {most:,} "
                f"({share(most, len(rows))}) are "
                f"about {quoted(topic.words[:3])}."
            )
    named = [f"{label} ({count:,})" for label, count in zip(labels, counts[leaders].tolist(), strict=True)]
    sentence = f"{kind.phrase} that the most {corpus.noun}s have are {joined(named)}."
    return Finding(f"entities-{kind.name}", sentence, counts.item(leaders[0]), details, evidence)
