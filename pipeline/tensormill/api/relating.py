"""`relate`: choosing entities, looking for their names in the text, and explaining pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from tensormill.analysis.ranking import Candidates, Queries
from tensormill.analysis.relations import Entities, Pair, Relations, closest_pairs, pair_tables, relations
from tensormill.analysis.vectors import grouping, unit
from tensormill.api.index import Index
from tensormill.api.runs import Run
from tensormill.api.searching import described_documents, index_of
from tensormill.api.text_space import some_of, warn_of_unknown
from tensormill.engine.executor import Executor
from tensormill.engine.session import session
from tensormill.spec.errors import InputError
from tensormill.spec.search_options import RelateOptions
from tensormill.store.location import PathLike

_LISTED_PAIRS = 50_000
"""A larger matrix is left out of a result, and goes to a table."""
_NAMES_AT_ONCE = 1024
_EXPLAINED = 5


class _Relating:
    def __init__(self, index: Index, options: RelateOptions, executor: Executor) -> None:
        if index.model.model == "collection":
            raise InputError("relate needs a model that was fitted to these documents: `fit svd` makes one")
        self.index, self.options, self.executor = index, options, executor
        self.unknown: list[str] = []
        self.rare: set[int] = set()
        self._known = index.vocabulary.entities(options.language)
        self.rows = self._entities(options.rows, options.rows_file)
        has_columns = options.columns or options.columns_file
        self.columns = self._entities(options.columns, options.columns_file) if has_columns else self.rows

    def _of_type(self, name: str) -> list[int] | None:
        kind = name.strip().lower().removesuffix(":")
        spellings = [kind, f"{kind}s", kind.removesuffix("s")]
        if (rows := next(filter(None, map(self._known.by_type.get, spellings)), None)) is None:
            return None
        counts = self.index.document_counts
        self.rare.update(row for row in rows if counts[row] < self.options.min_documents)
        return sorted((row for row in rows if row not in self.rare), key=lambda row: -counts[row])

    def _called(self, name: str) -> list[int]:
        """An entity by its label or its bare name, or else a word."""
        row = self.index.vocabulary.find(name, self.options.language)
        if ":" in name and row >= 0:
            return [row]
        if not (rows := self._known.called(name) or [row] * (row >= 0)):
            self.unknown.append(name)
        return rows

    def _entities(self, names: Sequence[str], file: str | None) -> Entities:
        chosen = []
        for name in filter(None, names):
            chosen += self._called(name) if (rows := self._of_type(name)) is None else rows
        if file:
            from tensormill.ingest.judgements import read_names

            chosen += [row for name in read_names(file) for row in self._called(name)]
        if not chosen:
            raise self._nothing_chosen()
        terms, space = np.array(list(dict.fromkeys(chosen))), self.index.space
        tagged = self._holders(terms)
        parts = [
            self._name_holders(terms[first : first + _NAMES_AT_ONCE])
            for first in range(0, len(terms), _NAMES_AT_ONCE)
        ]
        in_words, searched = zip(*parts, strict=True)
        return Entities(
            terms,
            self.index.vocabulary.spellings(terms),
            unit(space.terms.take(terms), space.power(self.options.exponent)),
            tagged,
            (tagged + vstack(in_words)).sign(),
            np.concatenate(searched),
        )

    def _nothing_chosen(self) -> InputError:
        types = ", ".join(f"{kind} ({len(rows):,})" for kind, rows in self._known.by_type.items())
        has = (
            f"its types are {types}"
            if types
            else "it has no entities: ingest with --entities, --names or --spacy"
        )
        if self.unknown:
            return InputError(f"the index does not know {some_of(self.unknown)}; {has}")
        if self.rare:
            return InputError(
                f"no such entity is in {self.options.min_documents} documents: lower --min-documents"
            )
        return InputError(f"name the types or the entities of the index to relate; {has}")

    def _holders(self, terms: np.ndarray) -> csr_array:
        """terms x documents, of ones."""
        distinct, places = np.unique(terms, return_inverse=True)
        found = self.index.postings.of_terms(distinct, self.executor)[places]
        return csr_array((np.ones(found.nnz, np.int64), found.indices, found.indptr), shape=found.shape)

    def _name_holders(self, terms: np.ndarray) -> tuple[csr_array, np.ndarray]:
        """The documents with all the words of a name or an alias, anywhere; and which names have words."""
        vocabulary, language = self.index.vocabulary, self.options.language
        has_limits = self.index.model.input.get("summary", {}).get("terms_dropped")
        owners, phrases, searched = [], [], np.zeros(len(terms), bool)
        for at, label in enumerate(vocabulary.labels[terms].tolist()):
            searched[at] = ":" not in label
            for words in vocabulary.tokeniser.name_terms(label, language) if ":" in label else ():
                rows = vocabulary.rows(words, language)
                # A word that the index lacks is in no text, unless a frequency limit may have dropped it.
                rows = rows[rows >= 0] if has_limits else rows
                searched[at] |= bool(len(rows))
                if len(rows) and rows.min() >= 0:
                    owners.append(at)
                    phrases.append(rows)
        lengths = np.array(list(map(len, phrases)), np.int64)
        held = grouping(np.repeat(np.arange(len(phrases)), lengths), len(phrases)) @ self._holders(
            np.concatenate([np.zeros(0, np.int64), *phrases])
        )
        held.data //= np.repeat(lengths, np.diff(held.indptr))
        held.eliminate_zeros()
        return grouping(np.array(owners, np.int64), len(terms)) @ held, searched

    def explanation(self, pair: Pair, top: int) -> dict[str, list[dict[str, Any]]]:
        """The documents that name both; and those that name one, by their closeness to the other."""
        index, sides = self.index, ((self.rows, pair.row), (self.columns, pair.column))
        first, second = (own.named[[at]].toarray()[0] > 0 for own, at in sides)
        scale = index.space.power(self.options.exponent / 2)
        vectors = unit(index.space.terms.take(np.array([own.terms[at] for own, at in sides])), scale)
        groups = {
            "both": (first & second, vectors.mean(axis=0)),
            "row_only": (first & ~second, vectors[1]),
            "column_only": (second & ~first, vectors[0]),
        }
        found = {}
        for name, (allowed, vector) in groups.items():
            candidates = Candidates(index.documents, scale, allowed=allowed)
            (hits,) = candidates.best(Queries(vector[None], np.array([-1])), top, self.executor, -np.inf)
            described = described_documents(index.model.modes[1], hits.rows)
            found[name] = [
                own | {"score": score} for own, score in zip(described, hits.scores.tolist(), strict=True)
            ]
        return found


def matrices(index: Index, options: RelateOptions) -> Relations:
    with session(options) as executor:
        relating = _Relating(index, options, executor)
    warn_of_unknown([relating.unknown])
    return relations(relating.rows, relating.columns)


def relate(store: Any, output: PathLike | None, options: RelateOptions, run: Run) -> dict[str, Any]:
    with session(options) as executor:
        relating = _Relating(index_of(store, options.memory_limit), options, executor)
        rows, columns = relating.rows, relating.columns
        best = closest_pairs(rows, columns, options.top)
        explained = _EXPLAINED * (len(best["closest"]) == 1) if options.explain is None else options.explain
        for pair in (pair for pairs in best.values() for pair in pairs if explained):
            pair.facts["documents"] = relating.explanation(pair, explained)
    result: dict[str, Any] = {
        "kind": "relations",
        "rows": _listed(rows),
        "columns": _listed(columns),
        **{name: [pair.facts for pair in pairs] for name, pairs in best.items()},
        "rare": len(relating.rare),
        "min_documents": options.min_documents,
        "unknown": relating.unknown,
    }
    whole = relations(rows, columns) if len(rows.names) * len(columns.names) <= _LISTED_PAIRS else None
    result |= {name: whole and getattr(whole, name).tolist() for name in ("cosines", "together", "in_text")}
    if output is None:
        return result
    from tensormill.api.result_tables import write_table

    return write_table((table for _, table in pair_tables(rows, columns)), output, options, run, result)


def _listed(entities: Entities) -> list[dict[str, Any]]:
    counts = zip(
        entities.names, entities.documents.tolist(), np.diff(entities.named.indptr).tolist(), strict=True
    )
    return [{"label": name, "documents": tagged, "in_text": named} for name, tagged, named in counts]
