"""Which entities belong together (Bradford 2006): latent cosines, beside the documents that hold both."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.labels import Item
from tensormill.analysis.retrieval.ranking import leading

LINKS = np.array(["direct", "text", "unchecked", "unseen"], object)
_PAIRS_AT_ONCE = 1 << 18


class Entities(NamedTuple):
    terms: np.ndarray
    names: list[str]
    vectors: np.ndarray
    """Each one's latent vector, of unit length or zero."""
    tagged: csr_array
    """entities x documents, 1 where a document has the entity as a term"""
    named: csr_array
    """As `tagged`, and also 1 where it has the words of the entity's name."""
    searched: np.ndarray
    """Whether the name could be looked for: it may consist of stop words."""

    @property
    def documents(self) -> np.ndarray:
        return np.diff(self.tagged.indptr)


class Relations(NamedTuple):
    """Two lists of entities, and four rows x columns matrices."""

    rows: list[str]
    columns: list[str]
    row_documents: np.ndarray
    column_documents: np.ndarray
    cosines: np.ndarray
    together: np.ndarray
    """The documents that have both entities."""
    in_text: np.ndarray
    """The documents that have each of the two as an entity or by the words of its name."""
    links: np.ndarray
    """One of `LINKS`: the strongest evidence that the two ever meet."""


def relations(rows: Entities, columns: Entities, part: slice = slice(None)) -> Relations:
    together = (rows.tagged[part] @ columns.tagged.T).toarray()
    in_text = (rows.named[part] @ columns.named.T).toarray()
    is_checked = np.outer(rows.searched[part], columns.searched)
    links = LINKS[np.select([together > 0, in_text > 0, ~is_checked], [0, 1, 2], 3)]
    cosines = (rows.vectors[part] @ columns.vectors.T).clip(-1, 1)
    counts = rows.documents[part], columns.documents
    return Relations(rows.names[part], columns.names, *counts, cosines, together, in_text, links)


def pair_tables(rows: Entities, columns: Entities) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
    """Yield all pairs of different entities, a few rows at a time: their 2 x pairs places, and a table."""
    step, column_names = max(1, _PAIRS_AT_ONCE // len(columns.names)), np.array(columns.names, object)
    for first in range(0, len(rows.names), step):
        found = relations(rows, columns, part := slice(first, first + step))
        row, column = at = np.nonzero(rows.terms[part, None] != columns.terms)
        table = {
            "row": np.array(found.rows, object)[row],
            "column": column_names[column],
            "cosine": found.cosines[at],
            "together": found.together[at],
            "in_text": found.in_text[at],
            "link": found.links[at],
            "row_documents": found.row_documents[row],
            "column_documents": found.column_documents[column],
        }
        yield np.stack([first + row, column]), table


class Pair(NamedTuple):
    row: int
    column: int
    facts: Item


def closest_pairs(rows: Entities, columns: Entities, top: int) -> dict[str, list[Pair]]:
    """Return the pairs of highest cosine, of all and of the unseen. One there both ways counts once."""
    best: dict[str, list[Pair]] = {"closest": [], "unseen": []}
    is_column, is_row = np.isin(rows.terms, columns.terms), np.isin(columns.terms, rows.terms)
    for (row, column), table in pair_tables(rows, columns):
        is_first = ~(is_column[row] & is_row[column] & (rows.terms[row] > columns.terms[column]))
        for name, wanted in (("closest", is_first), ("unseen", is_first & (table["link"] == "unseen"))):
            for at in leading(np.flatnonzero(wanted), table["cosine"][wanted], top).rows.tolist():
                facts = {key: values.item(at) for key, values in table.items()}
                best[name].append(Pair(int(row[at]), int(column[at]), facts))
            best[name] = sorted(best[name], key=lambda pair: -round(pair.facts["cosine"], 12))[:top]
    return best
