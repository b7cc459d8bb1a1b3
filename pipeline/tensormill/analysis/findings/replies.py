"""Who answers whom, and how soon."""

import numpy as np
import polars as pl
import xxhash

from tensormill.analysis.findings.finding import Chapter, Finding
from tensormill.analysis.findings.mailbox import Mailbox
from tensormill.analysis.findings.sentences import and_others, duration, share
from tensormill.analysis.labels import Item
from tensormill.analysis.summaries.top_labels import largest
from tensormill.spec.wording import number_of
from tensormill.store.messages import NO_DATE

_LEAST_ANSWERS, _LEAST_OF_A_PAIR, _LISTED_PAIRS = 10, 3, 6
_LONGEST_WAIT = 30 * 86_400
"""After this many seconds, the same subject alone does not make a message an answer."""
_MOSTLY_WHOLE = 0.7
"""Threads are taken to be whole if this share of the replies have the message that they answer."""


class Replies:
    def __init__(self, mail: Mailbox) -> None:
        self._mail = mail
        self._parents = parents = self._find_parents()
        self._rows = rows = np.flatnonzero((parents >= 0) & (mail.senders[parents] != mail.senders))
        """The answers: messages that reply to someone else's."""
        self._from, self._to = mail.senders[rows], mail.senders[parents[rows]]
        self._waits = self._since(parents[rows])

    def _since(self, earlier: np.ndarray) -> np.ndarray:
        """Return the seconds from each of these messages to its answer, or NaN if their dates do not tell."""
        dates = np.where(self._mail.dates == NO_DATE, np.nan, self._mail.dates)
        waits = dates[self._rows] - dates[earlier]
        return np.where(waits >= 0, waits, np.nan)

    def _find_parents(self) -> np.ndarray:
        """Return the message that each answers, or -1. Without headers, a reply goes by its subject."""
        mail = self._mail
        parents = mail.index.parents()
        replies = np.flatnonzero(mail.is_reply & (parents == mail.index.UNSTATED) & (mail.dates != NO_DATE))
        places, people = mail.recipients[replies].nonzero()

        def frame(rows: np.ndarray, people: np.ndarray, name: str) -> pl.DataFrame:
            keys = {"thread": mail.threads[rows], "person": people.astype(np.int64), "date": mail.dates[rows]}
            return pl.DataFrame({name: rows, **keys}).sort("date")

        dated = np.flatnonzero(mail.dates != NO_DATE)
        found = frame(replies[places], people, "reply").join_asof(
            frame(dated, mail.senders[dated], "parent").with_columns(sent="date"),
            on="date",
            by=["thread", "person"],
            tolerance=_LONGEST_WAIT,
            allow_exact_matches=False,
            check_sortedness=False,
        )
        latest = found.drop_nulls().sort("sent", "parent").unique("reply", keep="last")
        parents[latest["reply"].to_numpy()] = latest["parent"].to_numpy()
        return parents.clip(-1)

    def chapter(self) -> Chapter:
        mail, findings = self._mail, []
        if len(self._rows) >= _LEAST_ANSWERS:
            if np.count_nonzero(self._parents >= 0) >= _MOSTLY_WHOLE * np.count_nonzero(mail.is_reply):
                findings = [*self._answerers(), self._threads()]
            findings += [*self._pairs(), self._all()]
        parents = {"answers": mail.documents.texts(self._parents[self._rows]), "to": mail.addresses[self._to]}
        return Chapter(
            "Who answers whom",
            "An answer replies to someone else's message that is in this mail. Its headers say which. If it "
            "has no such header, it has “Re:”, and answers the latest message with its subject that one of "
            "its recipients sent in the 30 days before. Waits are of the answers whose dates tell them.",
            findings,
            leading=2 if findings and findings[0].id == "answerers" else 1,
            tables={"answers": mail.table(self._rows) | parents | {"seconds": self._waits}},
        )

    def _evidence(self, places: np.ndarray) -> list[Item]:
        """Return some answers whose waits are nearest to the median of these."""
        mail, logs = self._mail, np.log1p(self._waits[places])
        merits = np.nan_to_num(1 / (1 + np.abs(logs - np.log1p(_quantile(self._waits[places], 0.5)))))
        chosen = self._rows.searchsorted(mail.chosen(self._rows[places], merits))
        notes = zip(mail.names(self._to[chosen]), self._waits[chosen], strict=True)
        items = zip(mail.evidence(self._rows[chosen]), notes, strict=True)
        return [item | {"note": f"answers {name}{_after(wait)}"} for item, (name, wait) in items]

    def _all(self) -> Finding:
        everyone, slow = np.arange(len(self._rows)), _quantile(self._waits, 0.9)
        sentence = f"{number_of(len(everyone), 'message')} answer another's{_how_soon(self._waits)}"
        sentence += "." if np.isnan(slow) else f", and nine in ten within {duration(slow)}."
        series = self._mail.series(self._rows)
        return Finding("answers", sentence, len(everyone), (), self._evidence(everyone), series=series)

    @property
    def _opens(self) -> np.ndarray:
        return np.asarray(~self._mail.is_reply)

    def _threads(self) -> Finding:
        roots = np.where(self._parents < 0, np.arange(len(self._parents)), self._parents)
        for _ in range(len(roots).bit_length()):  # Headers may name one another in a circle.
            roots = roots[roots]
        roots = roots[self._rows]
        waits, opening = self._since(roots), np.count_nonzero(self._opens)
        order = np.flatnonzero(self._opens[roots] & (self._mail.senders[roots] != self._from))
        order = order[np.argsort(waits[order], kind="stable")]
        firsts = np.sort(order[np.unique(roots[order], return_index=True)[1]])
        sentence = (
            f"Of {number_of(opening, 'thread')}, {len(firsts):,} got an answer from someone else "
            f"({share(len(firsts), opening)}){_how_soon(waits[firsts])}."
        )
        return Finding("threads", sentence, len(firsts), (), self._evidence(firsts))

    def _answerers(self) -> list[Finding]:
        """Return the few people who give half of the answers, if they are few."""
        mail = self._mail
        answers = np.bincount(self._from, minlength=len(mail.sent)) * mail.is_person
        order = largest(answers, len(answers))
        few = order[: np.cumsum(answers[order]).searchsorted(answers.sum() / 2) + 1]
        is_theirs, others = np.isin(mail.senders, few), np.count_nonzero(mail.sent) - len(few)
        if not 0 < 4 * len(few) <= others:
            return []
        places = np.flatnonzero(np.isin(self._from, few))
        sentence = (
            f"{and_others(mail.names(few[:4]), len(few))} wrote {len(places):,} of the {len(self._rows):,} "
            f"answers{_how_soon(self._waits[places])}."
        )
        theirs, rest = self._opens[is_theirs], self._opens[~is_theirs]
        if rest.mean() > 1.5 * theirs.mean():
            sentence += (
                f" The other {others:,} senders are those who ask or propose: {share(rest.mean(), 1)} of "
                f"their messages open a thread, against {share(theirs.mean(), 1)}."
            )
        series = mail.series(self._rows[places])
        return [Finding("answerers", sentence, len(places), (), self._evidence(places), series=series)]

    def _pairs(self) -> list[Finding]:
        """Return the pairs of people with the most answers between them."""
        ends = np.sort([self._from, self._to], axis=0)
        pairs, counts = np.unique(ends, axis=1, return_counts=True)
        busiest = largest(counts * (counts >= _LEAST_OF_A_PAIR), _LISTED_PAIRS)
        return [self._pair(people) for people in pairs.T[busiest]]

    def _pair(self, people: np.ndarray) -> Finding:
        ways = [np.flatnonzero((self._from == a) & (self._to == b)) for a, b in (people, people[::-1])]
        order = slice(None, None, 1 if len(ways[0]) >= len(ways[1]) else -1)
        (there, back), (first, second) = ways[order], self._mail.names(people[order])
        sentence = f"{first} answered {second} {self._times(there)}."
        sentence += f" {second} answered {first} {self._times(back)}." if len(back) else ""
        key = xxhash.xxh3_64_hexdigest("\n".join(self._mail.addresses[people]).encode())[:8]
        series = self._mail.series(self._rows[np.append(there, back)])
        return Finding(f"pair-{key}", sentence, len(there), (), self._evidence(there), series=series)

    def _times(self, places: np.ndarray) -> str:
        waits = self._waits[places]
        return f"once{_after(waits[0])}" if len(places) == 1 else f"{len(places):,} times{_how_soon(waits)}"


def _quantile(waits: np.ndarray, part: float) -> float:
    known = waits[~np.isnan(waits)]
    return float(np.quantile(known, part, method="inverted_cdf")) if len(known) else np.nan


def _how_soon(waits: np.ndarray) -> str:
    return "" if np.isnan(half := _quantile(waits, 0.5)) else f", half of them within {duration(half)}"


def _after(wait: float) -> str:
    return "" if np.isnan(wait) else f" after {duration(wait)}"
