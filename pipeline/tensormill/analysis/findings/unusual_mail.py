"""What was unusual in mail: the findings of `anomalies`, counted again as whole messages."""

from collections.abc import Sequence

import numpy as np

from tensormill.analysis.findings.finding import Finding, Series
from tensormill.analysis.findings.mailbox import Mailbox
from tensormill.analysis.findings.sentences import (
    and_others,
    capitalised,
    during,
    number,
)
from tensormill.analysis.labels import Item
from tensormill.analysis.summaries.top_labels import largest
from tensormill.recipes.time_bins import bin_numbers, bins_named
from tensormill.spec.modes import TimeUnit
from tensormill.spec.wording import number_of
from tensormill.store.messages import NO_DATE
from tensormill.store.modes import Mode

METHOD = (
    "Who writes to whom is followed through time, and compared with the periods before. The messages of each "
    "burst, drop or shift are then counted, and it is left out if they do not bear it out."
)
_LEAST_RATIO, _LEAST_GAP = 2, 10
_USUAL_BINS = {"hour": 336, "day": 56, "week": 12}
"""How far back what is usual is counted; for longer units, 6 bins."""


class UnusualMail:
    def __init__(self, mail: Mailbox, time: Mode) -> None:
        assert time.unit
        self._mail, self._labels = mail, time.texts()
        self._unit: TimeUnit = time.unit
        seconds = np.append(np.where(mail.dates == NO_DATE, 0, mail.dates), mail.main_span or (0, 0))
        bins = bin_numbers(seconds * 1_000_000, time.unit) - bins_named(self._labels[:1], time.unit)
        self._bins = np.where((mail.dates == NO_DATE) | (bins[:-2] >= time.length), -1, bins[:-2]).clip(-1)
        self._first, self._last = bins[-2:].clip(0, time.length - 1).tolist()
        self._totals = np.bincount(self._bins[self._bins >= 0], minlength=time.length)

    def findings(self, rows: Sequence[Item]) -> list[Finding]:
        return [found for row in rows if (found := self._finding(row))]

    def _finding(self, row: Item) -> Finding | None:
        mail, labels, unit = self._mail, self._labels.tolist(), self._unit
        first, depth = labels.index(row["time"]), _USUAL_BINS.get(unit, 6)
        since = max(self._first, first - depth)
        last = min(labels.index(row["until"] or labels[-1]), first + depth - 1, self._last)
        if not since < first <= last or row["kind"] in ("slice", "change"):
            return None
        now, before = slice(first, last + 1), slice(since, first)
        is_named = {mode: np.isin(mail.addresses, texts) for mode, texts in row["labels"].items()}
        is_theirs = self._bins >= 0
        if "sender" in is_named:
            is_theirs &= is_named["sender"][mail.senders]
        if "recipient" in is_named:
            is_theirs &= mail.recipients @ is_named["recipient"] > 0
        amounts = np.bincount(self._bins[is_theirs], minlength=len(labels))
        found, earlier, rises = amounts[now].sum(), amounts[before].sum(), row["found"] > row["usual"]
        totals = self._totals[now].sum(), self._totals[before].sum()
        # Some people's mail must change more than everyone's, which grows and ends with the collection.
        scales = [
            (last - first + 1) / (first - since),
            *([totals[0] / max(1, totals[1])] if is_named else []),
        ]
        low, high = (earlier * max(scales), found) if rises else (found, earlier * min(scales))
        if high < max(_LEAST_RATIO * low, low + _LEAST_GAP):
            return None
        rows = np.flatnonzero(is_theirs & (self._bins >= (first if rises else since)) & (self._bins <= last))
        lengths, who = (last - first + 1, first - since), self._who(is_named, rows, found)
        amounts_said = f"{who}, against {earlier:,}"
        if earlier and lengths[0] != lengths[1]:
            rate = f" ({number(found / lengths[0])} per {unit})" if lengths[0] > 1 else ""
            amounts_said = f"{who}{rate}, against {number(earlier / lengths[1])} per {unit}"
        when = capitalised(during(labels[first], labels[last], unit))
        sentence = f"{when}, {amounts_said} in the {number_of(lengths[1], unit)} before."
        details = (
            [f"All the mail has {totals[0]:,} and {totals[1]:,} in those two periods."] if is_named else []
        )
        series = Series.of("messages", self._labels, unit, amounts, now, self._totals)
        # The largest threads tell what it was about; and of a drop, the last messages tell what ended.
        threads = np.unique(mail.threads[rows], return_inverse=True)[1]
        sizes = np.bincount(threads)[threads]
        chosen = mail.chosen(rows, sizes * 1.0 if rises else 1.0 + self._bins[rows] - since)
        quotation = ""
        if rises and sizes.max() >= max(2, 0.1 * len(rows)):
            quotation = f"{sizes.max():,} of them have the subject “{mail.title(rows[sizes.argmax()])}”."
        return Finding(
            f"unusual-{row['id']}", sentence, found, details, mail.evidence(chosen), quotation, series
        )

    def _who(self, is_named: dict[str, np.ndarray], rows: np.ndarray, found: int) -> str:
        mail, messages = self._mail, number_of(found, "message")

        def named(mode: str, people: np.ndarray) -> str:
            counts = (np.bincount(people, minlength=len(mail.addresses)) + 1) * is_named[mode]
            return and_others(mail.names(largest(counts, 2)), np.count_nonzero(counts))

        to = named("recipient", mail.recipients[rows].indices) if "recipient" in is_named else ""
        if to and np.array_equal(is_named["recipient"], is_named.get("sender", ())):
            to = "one another"
        if "sender" in is_named:
            return f"{named('sender', mail.senders[rows])} sent {messages}" + (f" to {to}" if to else "")
        return f"{to} got {messages}" if to else f"the mail has {messages}"
