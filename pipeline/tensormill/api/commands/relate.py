"""`relate`: which entities of a text index belong together."""

from typing import Any

import numpy as np

from tensormill.analysis.labels import records_of
from tensormill.analysis.retrieval.entity_lookup import Relating
from tensormill.analysis.retrieval.entity_pairs import Entities, closest_pairs, pair_tables, relations
from tensormill.api.opening import index_of
from tensormill.api.outputs import Output
from tensormill.api.results import Item, Result
from tensormill.engine.execution.session import session
from tensormill.spec.options.retrieval import RelateOptions

_LISTED_PAIRS = 50_000
"""A larger matrix is left out of a result, and goes to a table."""
_EXPLAINED = 5


class Related(Result, kind="relations"):
    rows: list[Item]
    columns: list[Item]
    closest: list[Item]
    unseen: list[Item]
    rare: int
    min_documents: int
    unknown: list[str]
    cosines: list[list[float]] | None
    """Rows x columns, as are `together` and `in_text`. They are None if there are very many pairs."""
    together: list[list[int]] | None
    in_text: list[list[int]] | None


def relate(store: Any, output: Output | None, options: RelateOptions) -> Related:
    with session(options) as executor:
        relating = Relating(index_of(store, options.memory_limit), options, executor)
        rows, columns = relating.rows, relating.columns
        best = closest_pairs(rows, columns, options.top)
        for pair in best["closest"]:
            pair.facts.update(relating.meeting(pair))
        unasked = _EXPLAINED if len(best["closest"]) == 1 else 0
        if explained := unasked if options.explain is None else options.explain:
            for pair in best["closest"] + best["unseen"]:
                pair.facts["documents"] = relating.explanation(pair, explained)
    whole = relations(rows, columns) if len(rows.names) * len(columns.names) <= _LISTED_PAIRS else None
    return Related(
        rows=_listed(rows),
        columns=_listed(columns),
        closest=[pair.facts for pair in best["closest"]],
        unseen=[pair.facts for pair in best["unseen"]],
        rare=len(relating.rare),
        min_documents=options.min_documents,
        unknown=relating.unknown,
        cosines=whole.cosines.tolist() if whole else None,
        together=whole.together.tolist() if whole else None,
        in_text=whole.in_text.tolist() if whole else None,
    ).with_table(lambda: (table for _, table in pair_tables(rows, columns)))


def _listed(entities: Entities) -> list[Item]:
    labels, named = np.array(entities.names, object), np.diff(entities.named.indptr)
    return records_of({"label": labels, "documents": entities.documents, "in_text": named})
