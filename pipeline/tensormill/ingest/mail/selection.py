"""Which messages count, and for whom. This needs all of them at once, but only a few numbers of each."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC
from typing import Any

import numpy as np
import polars as pl

from tensormill.ingest.domains import time_span
from tensormill.ingest.mail.headers import is_possible
from tensormill.ingest.mail.parsing import Parsed
from tensormill.ingest.mail.people import People, first_linked
from tensormill.ingest.scanning import RawMode
from tensormill.kernels.coordinates import Tally, group_starts
from tensormill.recipes.time_bins import bin_numbers
from tensormill.spec.ingest_options import TableOptions
from tensormill.spec.mail_options import MailOptions
from tensormill.spec.modes import TimeUnit
from tensormill.spec.period import period


class Selection:
    """Messages are numbered in the order in which they were read."""

    def __init__(self, parts: Sequence[Parsed], people: People, options: MailOptions) -> None:
        self.people, self._options = people, options
        self.firsts = np.cumsum([0, *(len(own.links) for own in parts)])
        """The number of each part's first message."""
        links = pl.concat(own.links for own in parts)
        self.keep = np.ones(len(links), bool)
        self.skipped = sum((own.skipped for own in parts), Counter[str]())
        self.read = len(links) + self.skipped.total()
        self.far_dates: list[dict[str, Any]] = []

        senders, messages, recipients = [], [], []
        for first, own in zip(self.firsts, parts, strict=False):
            numbers = np.append(people.numbers(own.addresses).astype(np.int32), np.int32(-1))
            senders.append(numbers[own.links["sender"].fill_null(len(own.addresses)).to_numpy()])
            messages.append(own.addressed[0] + np.uint32(first))
            recipients.append(numbers[own.addressed[1]])
        self.senders = np.concatenate(senders)
        self.skip(self.senders < 0, "no sender")
        originals = self._originals(links)
        self.copies = np.bincount(originals, minlength=len(links))
        self._address(links, originals, np.concatenate(messages), np.concatenate(recipients))
        self._date(links, originals)

        self.is_list = people.lists(set().union(*(own.lists for own in parts)), self.sent())
        unwanted, self.warnings = people.unwanted(options, self.is_list)
        self.is_wanted = np.ones(len(people.labels), bool)
        self._leave_out(unwanted)
        if options.min_messages or options.min_sent:
            sent = self.sent()
            self._leave_out(
                {"too inactive": (sent < options.min_sent) | (sent + self.received() < options.min_messages)}
            )
        if options.unit and not options.keep_far_dates and self.keep.any():
            self._set_aside(options.unit)

    def skip(self, messages: np.ndarray, reason: str) -> None:
        if count := int(np.count_nonzero(messages & self.keep)):
            self.skipped[reason] += count
            self.keep &= ~messages

    def sent(self) -> np.ndarray:
        return np.bincount(self.senders[self.keep], minlength=len(self.people.labels))

    def received(self) -> np.ndarray:
        is_counted = self.keep[self.messages] & (self.senders[self.messages] != self.recipients)
        return np.bincount(self.recipients[is_counted], minlength=len(self.people.labels))

    def bins(self, messages: np.ndarray, unit: TimeUnit) -> np.ndarray:
        return bin_numbers(self.dates[messages] * 1_000_000, unit)

    def _per_message(self, messages: np.ndarray) -> np.ndarray:
        return np.bincount(messages, minlength=len(self.keep))

    def _originals(self, links: pl.DataFrame) -> np.ndarray:
        """For each message, the first of its copies."""
        own = np.arange(len(links))
        if self._options.keep_copies:
            return own
        by_id, by_content = (
            _first_equal(links[name].set(pl.Series(~self.keep), None)) for name in ("id", "content")
        )
        if (by_id[by_content] == by_content).all() and (by_content[by_id] == by_content).all():
            originals = by_content
        else:
            originals = first_linked(len(own), np.tile(own, 2), np.concatenate([by_id, by_content]))
        self.skip(by_id != own, "copy, by Message-ID")
        self.skip(originals != own, "copy, by sender, date, subject and body")
        return originals

    def _address(
        self, links: pl.DataFrame, originals: np.ndarray, messages: np.ndarray, recipients: np.ndarray
    ) -> None:
        """A message has the recipients of all its copies: only the sender's own may show the Bcc."""
        authors = (
            links.select("id", author=pl.Series(self.senders)).filter(pl.col("author") >= 0).drop_nulls()
        )
        replies = links.select("parent").with_row_index("message")
        replies = replies.join(authors.unique("id", keep="first"), left_on="parent", right_on="id")
        keys = originals[np.concatenate([messages, replies["message"].to_numpy()])] << 32
        keys |= np.concatenate([recipients, replies["author"].to_numpy()])
        keys.sort()
        keys = keys[group_starts(keys[np.newaxis])]
        self.messages, self.recipients = (keys >> 32).astype(np.uint32), keys.astype(np.int32)
        """Pairs, in the order of the messages."""
        self._is_addressed = self._per_message(self.messages) > 0
        if not self._options.keep_self:
            is_other = self.senders[self.messages] != self.recipients
            self.messages, self.recipients = self.messages[is_other], self.recipients[is_other]
        self.audiences = self._per_message(self.messages)

    def _date(self, links: pl.DataFrame, originals: np.ndarray) -> None:
        options = self._options
        dates = links.select("date", original=pl.Series(originals)).select(
            pl.coalesce(pl.when(is_possible(pl.col("date"))).then("date").min().over("original"), "date")
        )["date"]
        self.is_dated, self.dates = dates.is_not_null().to_numpy(), dates.fill_null(0).to_numpy()
        self.is_redated = links["is_redated"].to_numpy()
        if options.unit or options.since or options.until:
            self.skip(~self.is_dated, "no readable date")
            if not options.keep_far_dates:
                self.skip(
                    ~pl.select(is_possible(pl.lit(pl.Series(self.dates)))).to_series().to_numpy(),
                    "impossible date",
                )
        if options.since:
            self.skip(
                self.dates < period(options.since)[0].replace(tzinfo=UTC).timestamp(),
                f"before {options.since}",
            )
        if options.until:
            self.skip(
                self.dates > period(options.until)[1].replace(tzinfo=UTC).timestamp(),
                f"after {options.until}",
            )

    def _leave_out(self, unwanted: dict[str, np.ndarray]) -> None:
        for reason, people in unwanted.items():
            self.is_wanted &= ~people
            self.skip(np.append(people, False)[self.senders], f"sender {reason}")
        if self._options.tensor == "graph":
            self.skip(~self._is_addressed, "no recipient")
            self.skip(self.audiences == 0, "only to its sender")
            self.skip(
                self._per_message(self.messages[self.is_wanted[self.recipients]]) == 0,
                "every recipient left out",
            )

    def _set_aside(self, unit: TimeUnit) -> None:
        bins, raw = self.bins(self.keep, unit), RawMode("time", "time", unit=unit)
        bounds = TableOptions.model_construct(since=self._options.since, until=self._options.until)
        first, last = time_span(raw, Tally.of(bins), bounds, True, self.far_dates)
        is_far = np.zeros_like(self.keep)
        is_far[self.keep] = (bins < first) | (bins > last)
        self.skip(is_far, "far-off date")


def _first_equal(hashes: pl.Series) -> np.ndarray:
    own = pl.col("index")
    first = pl.when(pl.col(hashes.name).is_null()).then(own).otherwise(own.min().over(hashes.name))
    return hashes.to_frame().with_row_index().select(first).to_series().to_numpy().astype(np.int64)
