"""Who wrote each message to whom and when, and which of the messages a tensor of each kind can use."""

import itertools
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from tensormill.ingest.assembly.domains import FarDate, time_span
from tensormill.ingest.assembly.scanning import RawMode
from tensormill.ingest.readers.mail.dates import is_possible
from tensormill.ingest.readers.mail.people import Directory
from tensormill.kernels.coordinates import Tally
from tensormill.recipes.time_bins import bin_numbers
from tensormill.spec.modes import TimeUnit
from tensormill.spec.options.ingest import TableOptions
from tensormill.spec.options.mail import MailOptions

RUN_PAIRS = 1 << 17
"""Pairs of a message and a recipient outnumber all else, so they are worked on this many at a time."""
_NEEDS = list(itertools.product((False, True), repeat=2))
"""Whether a tensor needs a message's recipients, and whether its date."""


class Correspondence:
    """A subclass fills this in, from parsed mail or from a store's index, and then calls `narrow`."""

    people: Directory
    is_list: np.ndarray
    is_wanted: np.ndarray
    is_inactive: np.ndarray | None
    """The result of `inactivity`."""
    left_out: Counter[str]
    """People, by the first reason that applies."""

    keep: np.ndarray
    senders: np.ndarray
    audiences: np.ndarray
    recipients: np.ndarray
    """The recipients of each message in turn."""
    is_addressed: np.ndarray
    """Whether a message has any recipient, if only its sender."""
    dates: np.ndarray
    is_dated: np.ndarray
    is_redated: np.ndarray
    copies: np.ndarray
    parents: np.ndarray
    """The message that each one answers, or a negative code of `MessageIndex.parents`."""

    read: int
    skipped: Counter[str]
    far_dates: list[FarDate]
    warnings: list[str]
    has_shared_ids: bool
    is_linked_by_replies: bool
    is_archive: bool
    the_list: int
    """The person who stands for the list, if this is its archive."""

    def skip(self, messages: np.ndarray, reason: str) -> None:
        if count := int(np.count_nonzero(messages & self.keep)):
            self.skipped[reason] += count
            self.keep &= ~messages

    def leave_out(self, people: np.ndarray, reason: str) -> None:
        self.left_out[reason] += int(np.count_nonzero(people & self.is_wanted & self.people.is_seen))
        self.is_wanted &= ~people
        self.skip(np.append(people, False)[self.senders], f"sender {reason}")

    def narrow(self, options: MailOptions) -> None:
        """Skip the messages that the tensor of these options cannot use, and leave out the inactive."""
        needs, self.far_dates = (options.tensor == "graph", bool(options.unit)), []
        for reason, messages in self._unusable(options, *needs).items():
            self.skip(messages, reason)
        if self.is_inactive is not None:
            self.leave_out(self.is_inactive[:, _NEEDS.index(needs)], "too inactive")
            for reason, messages in self._unusable(options, *needs).items():
                self.skip(messages, reason)
        if options.unit and not options.keep_far_dates and self.keep.any():
            self._set_aside(options.unit, options)

    def inactivity(self, options: MailOptions) -> np.ndarray | None:
        """Return whether each person has too few messages, with a column for each kind of tensor.

        A tensor that is made from an index cannot count this, since the index lacks the mail of the inactive.
        """
        if not (options.min_messages or options.min_sent):
            return None
        columns = []
        for needs in _NEEDS:
            among = ~np.any([~self.keep, *self._unusable(options, *needs).values()], axis=0)
            sent, received = self.sent(among), self.received(among)
            columns.append((sent < options.min_sent) | (sent + received < options.min_messages))
        is_inactive = np.stack(columns, axis=1)
        if self.is_archive:  # Its list never sends, and every thread would lose its opening.
            is_inactive[self.the_list] = False
        return is_inactive

    def undated(self, options: MailOptions) -> dict[str, np.ndarray]:
        """Return the messages that have no usable date, by reason."""
        reasons = {"no readable date": ~self.is_dated}
        if not options.keep_far_dates:
            reasons["impossible date"] = ~is_possible(pl.Series(self.dates)).to_numpy()
        return reasons

    @cached_property
    def merges(self) -> pl.DataFrame:
        """The merges of those who are wanted and in a message that counts. A store names nobody else."""
        merges, is_named = self.people.merges, self.is_wanted & (self.sent() + self.received() > 0)
        return merges.filter(is_named[self.people.rows_of(merges["person"])])

    def sent(self, among: np.ndarray | None = None) -> np.ndarray:
        senders = self.senders[self.keep if among is None else among]
        return np.bincount(senders, minlength=len(self.people.labels))

    def received(self, among: np.ndarray | None = None) -> np.ndarray:
        counts = np.zeros(len(self.people.labels), np.int64)
        for messages, recipients in self.pairs(np.flatnonzero(self.keep if among is None else among)):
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

    @cached_property
    def _ends(self) -> np.ndarray:
        return np.cumsum(self.audiences)

    def _unusable(
        self, options: MailOptions, needs_recipients: bool, needs_date: bool
    ) -> dict[str, np.ndarray]:
        reasons = self.undated(options) if needs_date else {}
        if needs_recipients:
            is_heard = np.zeros_like(self.keep)
            for messages, recipients in self.pairs(np.flatnonzero(self.keep)):
                is_heard[messages[self.is_wanted[recipients]]] = True
            reasons["no recipient"] = ~self.is_addressed
            reasons["only to its sender"] = self.audiences == 0
            reasons["every recipient left out"] = ~is_heard
        return reasons

    def _set_aside(self, unit: TimeUnit, options: MailOptions) -> None:
        bins, raw = self.bins(self.keep, unit), RawMode("time", "time", unit=unit)
        bounds = TableOptions.model_construct(since=options.since, until=options.until)
        first, last = time_span(raw, Tally.of(bins), bounds, True, self.far_dates)
        is_far = np.zeros_like(self.keep)
        is_far[self.keep] = (bins < first) | (bins > last)
        self.skip(is_far, "far-off date")
