"""A corpus of mail: its messages also have senders and recipients."""

from functools import cached_property

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from tensormill.analysis.findings.corpus import Corpus
from tensormill.analysis.findings.finding import Overview, usual_span
from tensormill.analysis.findings.sentences import clipped, during_seconds, joined, left_out, share
from tensormill.analysis.labels import Frame
from tensormill.analysis.scanning import Scan
from tensormill.analysis.summaries.top_labels import largest
from tensormill.ingest.readers.mail.quotations import is_reply
from tensormill.ingest.readers.mail.robots import kinds_of
from tensormill.spec.wording import number_of
from tensormill.store.messages import NO_DATE, MessageIndex

_DAY = 86_400
_LEAST_RECEIVED = 0.02
"""For each message that they send."""
_TEXTS = {"name": pl.String, "address": pl.String}
_SURNAME_FIRST = r"^([\p{L}'-]+(?: [JS]r\.?| I+)?), ([\p{L}. '-]+)$"


class Mailbox(Corpus):
    noun = "message"

    def __init__(self, scan: Scan) -> None:
        super().__init__(scan)
        self.index = MessageIndex.of(self.tensor)
        self.senders, self.dates, self.addresses = (
            self.index.columns[name].read() for name in ("sender", "date", "people")
        )

    @cached_property
    def recipients(self) -> csr_array:
        """Messages x people, with a 1 for each recipient."""
        people, offsets = (self.index.columns[name].read() for name in ("recipients", "recipient_offsets"))
        return csr_array(
            (np.ones(len(people), np.float32), people, offsets), (self.count, len(self.addresses))
        )

    @cached_property
    def sent(self) -> np.ndarray:
        return np.bincount(self.senders, minlength=len(self.addresses))

    @cached_property
    def received(self) -> np.ndarray:
        return np.bincount(self.recipients.indices, minlength=len(self.addresses))

    @cached_property
    def _names(self) -> pl.Series:
        """Each person's name; or the address, for someone who has none, or whose namesake sent more."""
        name = pl.col("name").str.replace(_SURNAME_FIRST, "$2 $1")
        people = pl.DataFrame({"name": self.index.columns["names"].read(), "address": self.addresses}, _TEXTS)
        people = people.with_columns(name, sent=self.sent)
        is_clear = (name != "") & (pl.col("sent").rank("ordinal", descending=True).over("name") == 1)
        return people.select(pl.when(is_clear).then("name").otherwise("address")).to_series()

    def names(self, people: np.ndarray) -> list[str]:
        return list(map(clipped, self._names.gather(people)))

    @cached_property
    def is_reply(self) -> np.ndarray:
        """Which messages are replies, by their headers or their subjects."""
        by_subject = is_reply(pl.Series(self.column("subject"), dtype=pl.String)).to_numpy()
        return np.asarray(by_subject | (self.index.parents() != self.index.UNSTATED))

    @cached_property
    def main_span(self) -> tuple[int, int] | None:
        """The first and the last date, but for a few that lie apart, and may be wrong."""
        dates, counts = np.unique(self.dates[self.dates != NO_DATE], return_counts=True)
        return usual_span(dates, counts) if len(dates) else None

    @cached_property
    def is_correspondent(self) -> np.ndarray:
        """Which people get mail too. Nobody writes to a newsletter."""
        return self.received >= _LEAST_RECEIVED * self.sent

    @cached_property
    def kinds(self) -> np.ndarray:
        """Whether each is a "person", a "list" or a "robot"."""
        addresses, names = (
            pl.Series(self.index.columns[key].read(), dtype=pl.String) for key in ("people", "names")
        )
        lists = self.index.columns.get("is_list")
        return kinds_of(addresses, names, lists.read() > 0 if lists else np.zeros(len(names), bool))

    @cached_property
    def is_person(self) -> np.ndarray:
        return np.asarray(self.kinds == "person")

    def interest(self, rows: np.ndarray) -> float:
        """Return the number of their threads, in which announcements count for little, and bulk mail less."""
        threads = super().interest
        of_people = rows[self.is_correspondent[self.senders[rows]]]
        return threads(rows[self.is_reply[rows]]) + threads(of_people) / 4 + threads(rows) / 100

    def writers(self, rows: np.ndarray) -> str:
        """Return a sentence on who sent these messages."""
        counts = np.bincount(self.senders[rows])
        leaders, everyone = largest(counts, 3), np.count_nonzero(counts)
        if counts[leaders[0]] >= 0.8 * len(rows):
            some = "all" if everyone == 1 else f"{counts[leaders[0]]:,}"
            return f"{self.names(leaders)[0]} sent {some} of them."
        leaders = leaders[counts[leaders] > 2]
        named = zip(self.names(leaders), counts[leaders].tolist(), strict=True)
        led = joined([f"{name} ({count:,})" for name, count in named])
        return f"They have {everyone:,} senders" + (f", led by {led}." if led else ".")

    @cached_property
    def is_name(self) -> np.ndarray:
        """Which terms are a word of someone's name."""
        return np.isin(np.arange(self.terms.length), self._signatures % self.terms.length)

    @cached_property
    def _signatures(self) -> np.ndarray:
        """A key for each person and each word of their own name."""
        words = pl.DataFrame({"word": self.words}, {"word": pl.String}).with_row_index("term")
        names = self._names.str.to_lowercase().str.replace("@.*", "").str.extract_all(r"\p{L}+")
        pairs = names.to_frame("word").with_row_index("person").explode("word").join(words, "word")
        return self._keys(pairs["term"].to_numpy(), pairs["person"].to_numpy())

    def _keys(self, terms: np.ndarray, people: np.ndarray) -> np.ndarray:
        return people.astype(np.int64) * self.terms.length + terms

    def _are_telling(self, terms: np.ndarray, documents: np.ndarray) -> np.ndarray:
        """Return which uses of a term are not its sender's own name, as in a signature."""
        return ~np.isin(self._keys(terms, self.senders[documents]), self._signatures)

    @property
    def _authors(self) -> np.ndarray:
        return np.asarray(self.senders)

    @cached_property
    def _table(self) -> Frame:
        known = {"date": self.column("date"), "sender": self.addresses[self.senders]}
        return known | {"subject": self.column("subject"), "id": self.documents.texts()}

    def _texts(self, rows: np.ndarray) -> list[str]:
        """Return the texts without their first lines, which are their subjects."""
        return [text.partition("\n")[2] for text in super()._texts(rows)]

    def overview(self) -> Overview:
        senders = number_of(np.count_nonzero(self.sent), "sender")
        sentences = [f"The mail has {number_of(self.count, self.noun)} from {senders}."]
        if self.main_span:
            (first, last), days = self.main_span, self.dates // _DAY
            within = np.count_nonzero((days >= first // _DAY) & (days <= last // _DAY))
            dated = np.count_nonzero(self.dates != NO_DATE)
            some = "All" if within == dated else f"All but {dated - within:,}"
            some += "" if dated == self.count else f" of the {dated:,} with a date"
            sentences.append(
                f"{'It was' if self.count == 1 else f'{some} were'} sent {during_seconds(first, last)}."
            )
        leaders = largest(self.sent * (self.sent > 1), 3)
        if named := list(zip(self.names(leaders), self.sent[leaders], strict=True)):
            busiest = joined([f"{name} ({share(count, self.count)})" for name, count in named])
            sentences.append(f"The most came from {busiest}.")
        sentences += left_out(self.tensor.summary, self.noun)
        return Overview(sentences, self.noun, self.count, self.series(np.arange(self.count)))
