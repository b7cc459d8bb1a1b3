"""Choosing phrases among runs of words, by normalised pointwise mutual information.

    npmi(x, y) = ln(p(xy) / (p(x) p(y))) / -ln p(xy)

It is 0 for words that meet by chance, and 1 for words that never part. Three words take the lower score of
their two cuts, so that a phrase with any word beside it is not another.
"""

from collections.abc import Sequence

import polars as pl

LEAST_DOCUMENTS, LEAST_NPMI, MOST_PHRASES = 5, 0.5, 10_000
MOST_CANDIDATES = 500_000
_FRAGMENT_SHARE = 0.8
"""Two words that lie so often within one phrase of three, as "york stock" does, are only a part of it."""


def frequent_terms(uses: pl.DataFrame) -> pl.DataFrame:
    """Return the `commonest` words and runs, from rows of `label`, `documents` and `count`."""
    totals = uses.group_by("label").agg(pl.col("documents", "count").sum())
    return commonest([totals.filter(pl.col("documents") >= LEAST_DOCUMENTS)])


def commonest(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Return the terms in the most documents, in that order. A run comes after the terms within it."""
    order = -pl.col("documents"), pl.col("label").str.len_bytes(), "label"
    return pl.concat(parts).sort(order).head(MOST_CANDIDATES)


def phrases_among(frequent: pl.DataFrame, words: int) -> list[str]:
    """Return the phrases, sorted, among the `commonest` terms of a corpus of so many `words`."""
    label, count, chances = pl.col("label"), pl.col("count"), frequent["count"] / words

    def part(first: int, length: int) -> pl.Expr:
        return label.str.split(" ").list.slice(first, length).list.join(" ")

    def npmi(*halves: pl.Expr) -> pl.Expr:
        x, y = (half.replace_strict(frequent["label"], chances, default=None) for half in halves)
        return (count / words / (x * y)).log() / -(count / words).log()

    length = label.str.count_matches(" ") + 1
    cuts = pl.min_horizontal(npmi(part(0, 1), part(1, 2)), npmi(part(0, 2), part(2, 1)))
    # Around a stop word neither cut is a term, and the ends are scored.
    score = pl.when(length == 3).then(cuts).fill_null(npmi(part(0, 1), part(-1, 1)))
    chosen = frequent.filter(length > 1).filter(score >= LEAST_NPMI)
    triples = chosen.filter(length == 3)
    inner = pl.concat(triples.select(label=part(first, 2), within=count) for first in (0, 1))
    chosen = chosen.join(inner.group_by("label").max(), "label", how="left", maintain_order="left")
    whole = chosen.filter(pl.col("within").fill_null(0) < _FRAGMENT_SHARE * count)
    return sorted(whole["label"].head(MOST_PHRASES))
