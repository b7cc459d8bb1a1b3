"""Which messages count, and for whom. This needs all of them at once, but only a few numbers of each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC
from functools import cached_property

import numpy as np
import polars as pl

from tensormill.ingest.assembly.domains import FarDate, time_span
from tensormill.ingest.assembly.scanning import RawMode
from tensormill.ingest.readers.mail.dates import is_possible
from tensormill.ingest.readers.mail.parsing import Parsed
from tensormill.ingest.readers.mail.people import People, first_linked
from tensormill.kernels.coordinates import Tally, group_starts
from tensormill.recipes.time_bins import bin_numbers
from tensormill.spec.modes import TimeUnit
from tensormill.spec.options.ingest import TableOptions
from tensormill.spec.options.mail import MailOptions
from tensormill.spec.period import period

RUN_PAIRS = 1 << 17
"""Pairs of a message and a recipient outnumber all else, so they are worked on this many at a time."""
_DAY = 86_400
_NEVER = np.iinfo(np.int64).max


class Selection:
    """Messages are numbered in the order in which they were read."""

    def __init__(self, parts: Sequence[Parsed], people: People, options: MailOptions) -> None:
        self.people, self._options = people, options
        self.the_list: int = people.numbers(pl.Series([people.archive])).item()
        self.firsts = np.cumsum([0, *(len(part.links) for part in parts)])
        """The number of each part's first message."""
        links = pl.concat(part.links for part in parts)
        self.keep = np.ones(len(links), bool)
        self.skipped = sum((part.skipped for part in parts), Counter[str]())
        self.read = len(links) + self.skipped.total()
        self.has_shared_ids = options.keep_copies
        self.far_dates: list[FarDate] = []

        self.senders = np.concatenate(list(map(self._senders, parts)))
        self.skip(self.senders < 0, "no sender")
        originals = self._originals(links)
        self.copies = np.bincount(originals, minlength=len(links))
        self._address(self._pair_keys(parts, links, originals))
        self._date(links, originals)

        self.is_list = people.lists(self.sent())
        unwanted, self.warnings = people.unwanted(options, self.is_list)
        self.is_wanted = np.ones(len(people.labels), bool)
        self.left_out = Counter[str]()
        """People, by the first reason that applies."""
        self._leave_out(unwanted)
        if options.min_messages or options.min_sent:
            sent = self.sent()
            is_inactive = (sent < options.min_sent) | (sent + self.received() < options.min_messages)
            self._leave_out({"too inactive": is_inactive})
        if options.unit and not options.keep_far_dates and self.keep.any():
            self._set_aside(options.unit)

    def skip(self, messages: np.ndarray, reason: str) -> None:
        if count := int(np.count_nonzero(messages & self.keep)):
            self.skipped[reason] += count
            self.keep &= ~messages

    @cached_property
    def merges(self) -> pl.DataFrame:
        """The merges of those who are wanted and in a message that counts. A store names nobody else."""
        merges, is_named = self.people.merges, self.is_wanted & (self.sent() + self.received() > 0)
        return merges.filter(is_named[self.people.numbers(merges["address"])])

    def sent(self) -> np.ndarray:
        return np.bincount(self.senders[self.keep], minlength=len(self.people.labels))

    def received(self) -> np.ndarray:
        counts = np.zeros(len(self.people.labels), np.int64)
        for messages, recipients in self.pairs(np.flatnonzero(self.keep)):
            np.add.at(counts, recipients[self.senders[messages] != recipients], 1)
        return counts

    def pairs(
        self, messages: np.ndarray, may_cut: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield runs of each message once per recipient, and those. A run begins only where it `may_cut`."""
        cuts = np.arange(len(messages)) if may_cut is None else np.flatnonzero(may_cut)
        before = np.cumsum(self.audiences[messages]) - self.audiences[messages]
        for run in np.split(messages, cuts[1:][np.diff(before[cuts] // RUN_PAIRS) > 0]):
            sizes = self.audiences[run]
            places = np.repeat(self._ends[run] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
            yield np.repeat(run, sizes), self.recipients[places]

    def bins(self, messages: np.ndarray, unit: TimeUnit) -> np.ndarray:
        return bin_numbers(self.dates[messages] * 1_000_000, unit)

    def _numbers(self, part: Parsed) -> np.ndarray:
        """Return the person of each of its addresses, and then -1 for nobody."""
        return np.append(self.people.numbers(part.addresses).astype(np.int32), np.int32(-1))

    def _senders(self, part: Parsed) -> np.ndarray:
        return self._numbers(part).take(part.links["sender"].fill_null(len(part.addresses)).to_numpy())

    def _originals(self, links: pl.DataFrame) -> np.ndarray:
        """Return the first copy of each message, and skip the others."""
        messages = np.arange(len(links))
        if self._options.keep_copies:
            return messages
        by_id, by_content = (_first_equal(links[name], self.keep) for name in ("id", "content"))
        # Some programs give all their messages one id. A list may change a copy's sender, but not its date.
        dates = links["date"].fill_null(0).to_numpy()
        is_namesake = (self.senders[by_id] != self.senders) & (dates[by_id] != dates)
        # One sender's copies differ in date by a lost zone at most, so such an id tells nothing.
        is_sound = is_possible(links["date"]).to_numpy()
        is_reused = is_sound & is_sound[by_id] & (np.abs(dates[by_id] - dates) > _DAY) & ~is_namesake
        is_namesake |= np.isin(by_id, by_id[is_reused]) & (dates[by_id] != dates)
        by_id[is_namesake], self.has_shared_ids = messages[is_namesake], bool(is_namesake.any())
        if (by_id[by_content] == by_content).all() and (by_content[by_id] == by_content).all():
            originals = by_content
        else:
            originals = first_linked(len(messages), np.tile(messages, 2), np.concatenate([by_id, by_content]))
        self.skip(by_id != messages, "copy, by Message-ID")
        self.skip(originals != messages, "copy, by sender, date, subject and body")
        return originals

    def _pair_keys(self, parts: Sequence[Parsed], links: pl.DataFrame, originals: np.ndarray) -> np.ndarray:
        """Return each (message, recipient) as a key. All copies count: only the sender's may show the Bcc."""
        replies = links.select("parent").with_row_index("message").drop_nulls()
        authors = links.select(parent="id", author=pl.Series(self.senders)).filter(
            pl.col("author") >= 0, pl.col("parent").is_in(replies["parent"].implode())
        )
        replies = replies.join(authors.unique("parent", keep="first"), on="parent")
        ends = np.cumsum([len(replies), *(part.pairs for part in parts)])
        self.is_linked_by_replies = bool(2 * ends[0] > ends[-1])
        keys = np.empty(ends[-1], np.int64)
        keys[: ends[0]] = originals[replies["message"].to_numpy()] << 32 | replies["author"].to_numpy()
        for part, first, end in zip(parts, self.firsts, ends[1:], strict=False):
            messages, recipients = part.addressed()
            keys[end - part.pairs : end] = originals[first:][messages] << 32 | self._numbers(part)[recipients]
        self.is_archive = self.is_linked_by_replies and "reply" not in self._options.recipients
        return np.append(keys, self._posts(keys)) if self.is_archive else keys

    def _posts(self, keys: np.ndarray) -> np.ndarray:
        """Return a key to the list for each message of its archive that answers nobody who is known."""
        is_post = self.keep.copy()
        is_post[keys >> 32] = False
        self.people.is_seen[self.the_list] |= is_post.any()
        return np.flatnonzero(is_post) << 32 | self.the_list

    def _address(self, keys: np.ndarray) -> None:
        keys.sort()
        is_counted = group_starts(keys[np.newaxis])
        self._is_addressed, self.audiences = np.zeros_like(self.keep), np.zeros(len(self.keep), np.int64)
        for first in range(0, len(keys), RUN_PAIRS):
            run = slice(first, first + RUN_PAIRS)
            self._is_addressed[messages := keys[run] >> 32] = True
            if not self._options.keep_self:
                is_counted[run] &= self.senders[messages] != keys[run].astype(np.int32)
            np.add.at(self.audiences, messages[is_counted[run]], 1)
        self._ends = np.cumsum(self.audiences)
        self.recipients = keys.astype(np.int32)[is_counted]
        """The recipients of each message in turn."""

    def _date(self, links: pl.DataFrame, originals: np.ndarray) -> None:
        options = self._options
        # Of copies, the earliest possible date counts.
        stated, earliest = links["date"].fill_null(0).to_numpy(), np.full(len(links), _NEVER)
        is_sound = is_possible(links["date"]).to_numpy()
        np.minimum.at(earliest, originals[is_sound], stated[is_sound])
        is_sound = earliest < _NEVER
        self.is_dated = is_sound | links["date"].is_not_null().to_numpy()
        self.dates = np.where(is_sound, earliest, stated)
        self.is_redated = links["is_redated"].to_numpy()
        if options.unit or options.since or options.until:
            self.skip(~self.is_dated, "no readable date")
            if not options.keep_far_dates:
                self.skip(~is_sound, "impossible date")
        if options.since:
            first = period(options.since)[0].replace(tzinfo=UTC).timestamp()
            self.skip(self.dates < first, f"before {options.since}")
        if options.until:
            last = period(options.until)[1].replace(tzinfo=UTC).timestamp()
            self.skip(self.dates > last, f"after {options.until}")

    def _leave_out(self, unwanted: dict[str, np.ndarray]) -> None:
        for reason, people in unwanted.items():
            self.left_out[reason] = int(np.count_nonzero(people & self.is_wanted & self.people.is_seen))
            self.is_wanted &= ~people
            self.skip(np.append(people, False)[self.senders], f"sender {reason}")
        if self._options.tensor == "graph":
            self.skip(~self._is_addressed, "no recipient")
            self.skip(self.audiences == 0, "only to its sender")
            is_heard = np.zeros_like(self.keep)
            for messages, recipients in self.pairs(np.flatnonzero(self.keep)):
                is_heard[messages[self.is_wanted[recipients]]] = True
            self.skip(~is_heard, "every recipient left out")

    def _set_aside(self, unit: TimeUnit) -> None:
        bins, raw = self.bins(self.keep, unit), RawMode("time", "time", unit=unit)
        bounds = TableOptions.model_construct(since=self._options.since, until=self._options.until)
        first, last = time_span(raw, Tally.of(bins), bounds, True, self.far_dates)
        is_far = np.zeros_like(self.keep)
        is_far[self.keep] = (bins < first) | (bins > last)
        self.skip(is_far, "far-off date")


def _first_equal(hashes: pl.Series, among: np.ndarray) -> np.ndarray:
    firsts, rows = np.arange(len(hashes)), np.flatnonzero(among & hashes.is_not_null().to_numpy())
    _, places, groups = np.unique(hashes.gather(rows).to_numpy(), return_index=True, return_inverse=True)
    firsts[rows] = rows[places][groups]
    return firsts
