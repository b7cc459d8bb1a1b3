"""The documents that repeat others."""

from itertools import pairwise

import numpy as np
import xxhash

from tensormill.analysis.duplicates.families import Families
from tensormill.analysis.findings.corpus import Corpus
from tensormill.analysis.findings.finding import LISTED_EVIDENCE, Chapter, Finding
from tensormill.analysis.findings.sentences import joined, share
from tensormill.analysis.labels import Item
from tensormill.spec.wording import number_of

_LISTED_FAMILIES = 5


def duplicates_chapter(corpus: Corpus, families: Families) -> Chapter:
    table = families.table

    def evidence(places: np.ndarray) -> list[Item]:
        items = zip(corpus.evidence(families.rows[places]), places.tolist(), strict=True)
        return [item | {"note": _likeness(families, at)} for item, at in items]

    leaders, findings = np.flatnonzero(table["leads"]), []
    if len(leaders):
        repeats, exact = len(families.rows) - len(leaders), np.count_nonzero(table["exact"] & ~table["leads"])
        verb = "repeats" if repeats == 1 else "repeat"
        kinds = {"with the very same words": exact, "with small changes": repeats - exact}
        how = joined([f"{count:,} {kind}" for kind, count in kinds.items() if count])
        sentence = (
            f"{number_of(repeats, corpus.noun)} ({share(repeats, corpus.count)}) {verb} another: {how}."
        )
        pairs = (leaders[:3, None] + [0, 1]).ravel()
        findings.append(Finding("duplicates", sentence, repeats, (), evidence(pairs)))
    for first, end in pairwise([*leaders.tolist(), len(families.rows)][: _LISTED_FAMILIES + 1]):
        least, members = table["overlap"][first:end].min(), np.arange(first, end)
        likeness = (
            "the very same words" if least == 1 else f"at least {np.floor(100 * least):.0f}% of their words"
        )
        sentence = (
            f"{number_of(end - first, corpus.noun)} are alike: the others share {likeness} with the first."
        )
        key = xxhash.xxh3_64_hexdigest(table["label"][first].encode())[:8]
        quotation = f"That is “{corpus.title(families.rows.item(first))}”."
        findings.append(
            Finding(
                f"family-{key}", sentence, end - first, (), evidence(members[:LISTED_EVIDENCE]), quotation
            )
        )
    return Chapter(
        "Duplicates",
        "Two documents are alike if they share four fifths of their words, where rare words count for "
        "more, and "
        "nearly all of their figures. Order, case and endings do not count.",
        findings,
        tables={"duplicates": table},
    )


def _likeness(families: Families, at: int) -> str:
    table = families.table
    if table["leads"][at]:
        return "the first of its family"
    return f"shares {share(table['overlap'][at], 1)} of its words with {table['leader'][at]}"
