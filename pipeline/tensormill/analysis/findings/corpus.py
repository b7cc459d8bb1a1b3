"""The documents or the messages of a tensor, as findings count and cite them."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from scipy.sparse import csc_array

from tensormill.analysis.findings.finding import LISTED_EVIDENCE, Overview, Series
from tensormill.analysis.findings.sentences import clipped, left_out, spanned
from tensormill.analysis.labels import Frame, Item, records_of, titles_of, words_of
from tensormill.analysis.messages.ranking import spread
from tensormill.analysis.scanning import Scan
from tensormill.analysis.topics.grouping import Grouping, grouped, threads_of, usual_column
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.recipes.numerals import numerals_in
from tensormill.spec.errors import InputError
from tensormill.spec.wording import number_of
from tensormill.store.arrays import loaded

_EXCERPT, _SEARCHED = 260, 20_000
"""The characters of a text that are shown, and among which those are chosen."""
_EMPTY_WORDS = """
    actually also already always another anyone anything best better cannot cheers come com could dear done
    else even ever etc fax find first following fyi get give going good got hello however http https just
    know last let like look looking made make many may maybe might much must need never next now one ones
    perhaps please probably put quite rather really regards said say see seem seems shall since something
    sorry still sure take tel thank thanks thing things think though three thru tried try two use used using
    want way well whether will without would wrote www yes yet
""".split()  # noqa: SIM905
"""English that any subject has. These are no stop words, so they can still be searched for."""


class Corpus:
    noun = "document"

    def __init__(self, scan: Scan) -> None:
        self.scan, self.tensor = scan, scan.tensor
        self.terms, self.documents = scan.tensor.modes[:2]
        self.count = self.documents.length
        self.notes: list[str] = []
        """What could not be found, and why."""

    @cached_property
    def words(self) -> np.ndarray:
        return words_of(self.terms, np.arange(self.terms.length))

    @cached_property
    def can_name(self) -> np.ndarray:
        """Which terms can name a subject: no numeral, no empty word, and none of one or two Latin letters."""
        words = pl.Series(self.words, dtype=pl.String)
        is_short = (words.str.contains("^[[:ascii:]]{1,2}$|^.$") | words.is_in(_EMPTY_WORDS)).to_numpy()
        numerals = numerals_in(self.terms, self.tensor.recipe)
        return np.asarray(~is_short if numerals is None else ~(is_short | numerals))

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of different terms in each document."""
        return self.entries_by(1)

    def entries_by(self, mode: int) -> np.ndarray:
        return self.scan.tallies(_entries_by, mode)[0].dense(self.tensor.modes[mode].length)

    def holding(self, terms: np.ndarray, least_share: float = 0) -> csc_array:
        """Return documents x `terms`, with a 1 where a term has that share of a document. They are sorted."""
        is_wanted = np.zeros(self.terms.length, bool)
        is_wanted[terms] = True
        least = least_share * self.scan.tallies(_words_by_document)[0].dense(self.count)
        found, documents = np.hstack(
            list(self.scan.stream(_with_terms, *map(self.scan.share, (is_wanted, least))))
        )
        kept = self._are_telling(found, documents)
        places = documents[kept], terms.searchsorted(found[kept])
        return csc_array((np.ones(len(places[0]), np.int8), places), (self.count, len(terms)))

    def _are_telling(self, terms: np.ndarray, documents: np.ndarray) -> np.ndarray:
        """Return which uses of a term say something of a document's subject."""
        return np.ones(len(terms), bool)

    @cached_property
    def periods(self) -> Grouping | None:
        recipe = self.tensor.recipe
        try:
            column = usual_column(self.documents, recipe)
            found = column and grouped(self.documents, column, recipe, np.ones(self.count, bool))
        except InputError as error:
            self.notes.append(f"Nothing is said of time, since {error}.")
            return None
        return found if found and found.groups.unit and found.groups.length > 1 else None

    def series(self, rows: np.ndarray, marked: slice = slice(0)) -> Series | None:
        """Return how many of these documents each period has. `marked` is among those that have any."""
        if not self.periods:
            return None
        groups, members, _ = self.periods
        assert groups.unit
        amounts = members[rows].sum(axis=0)
        return Series.of(f"{self.noun}s", groups.texts(), groups.unit, amounts, marked, members.sum(axis=0))

    @cached_property
    def threads(self) -> np.ndarray:
        return threads_of(self.documents)

    @property
    def _authors(self) -> np.ndarray:
        return np.arange(self.count)

    def interest(self, rows: np.ndarray) -> float:
        """Return how much these documents have to say: the number of their threads."""
        return len(np.unique(self.threads[rows]))

    def chosen(self, rows: np.ndarray, merits: np.ndarray | None = None) -> np.ndarray:
        """Return a few of the best documents, of several threads and authors."""
        merits = np.ones(len(rows)) if merits is None else merits
        return rows[spread(merits, [self.threads[rows], self._authors[rows]])[:LISTED_EVIDENCE]]

    def table(self, rows: np.ndarray) -> Frame:
        """Return the columns by which a reader knows and finds these documents."""
        return {name: column[rows] for name, column in self._table.items()}

    @cached_property
    def _table(self) -> Frame:
        titles, dates = titles_of(self.documents), self.periods and self.periods.groups.name
        columns = {"date": self.documents.columns[dates] if dates else None, "title": titles}
        known = {name: loaded(column) for name, column in columns.items() if column is not None}
        return known | {"id": self.documents.texts()}

    def evidence(self, rows: np.ndarray, words: Sequence[str] = ()) -> list[Item]:
        """Return the documents, each with the passage that has most of the `words`."""
        items = records_of(self.table(rows))
        if not self.tensor.contents:
            return items
        texts = zip(items, self._texts(rows), strict=True)
        return [item | {"excerpt": _excerpt(text, words)} for item, text in texts]

    def _texts(self, rows: np.ndarray) -> list[str]:
        assert self.tensor.contents
        return self.tensor.contents.texts_at(rows)

    def title(self, row: int) -> str:
        """Return the document's title, or else its first words, or else its id."""
        (item,) = self.evidence(np.array([row]))
        return clipped(item.get("title") or item.get("subject") or item.get("excerpt") or item["id"], 90)

    def overview(self) -> Overview:
        sentence = f"The collection has {number_of(self.count, self.noun)}"
        if self.periods:
            groups, members, _ = self.periods
            some = "" if members.nnz == self.count else f"of which {members.nnz:,} are "
            sentence += f", {some}dated {spanned(groups)}"
        return Overview(
            [sentence + ".", *left_out(self.tensor.summary, self.noun)],
            self.noun,
            self.count,
            self.series(np.arange(self.count)),
        )

    def column(self, name: str) -> np.ndarray:
        return loaded(self.documents.columns[name])


def _entries_by(entries: Entries, mode: int) -> list[Tally]:
    return [Tally.of(entries.indices[mode])]


def _words_by_document(entries: Entries) -> list[Tally]:
    return [Tally.of(entries.indices[1], entries.values)]


def _with_terms(entries: Entries, is_wanted: np.ndarray, least: np.ndarray) -> np.ndarray:
    indices, counts = entries.where(is_wanted[entries.indices[0]])
    return np.asarray(indices[:2, counts >= least[indices[1]]])


def _excerpt(text: str, words: Sequence[str]) -> str:
    text = " ".join(text[:_SEARCHED].split())
    pattern = "|".join(rf"(?<![a-z]){re.escape(word)}" for word in words)
    found = (
        [(match.start(), match[0].lower()) for match in re.finditer(pattern, text, re.I)][:99]
        if words
        else []
    )

    def variety(start: int) -> int:
        return len({word for at, word in found if start <= at < start + _EXCERPT - 60})

    best = max([0, *(at for at, _ in found)], key=variety)
    start = text.rfind(" ", 0, max(0, best - 30)) + 1
    return ("…" if start else "") + clipped(text[start:], _EXCERPT)
