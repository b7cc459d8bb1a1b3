"""Finding the copies, replies and people in parsed mail. This needs a few numbers of all messages at once."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC

import numpy as np
import polars as pl

from tensormill.ingest.readers.mail.correspondence import RUN_PAIRS, Correspondence
from tensormill.ingest.readers.mail.dates import is_possible
from tensormill.ingest.readers.mail.gathering import Parsed
from tensormill.ingest.readers.mail.linking import first_linked
from tensormill.ingest.readers.mail.list_archives import in_archives
from tensormill.ingest.readers.mail.people import NOT_ASKED_FOR, People
from tensormill.kernels.coordinates import group_starts
from tensormill.spec.options.mail import MailOptions
from tensormill.spec.period import period
from tensormill.store.messages import MessageIndex

_DAY = 86_400
_NEVER = np.iinfo(np.int64).max


class Selection(Correspondence):
    """Messages are numbered in the order in which they were read."""

    def __init__(
        self,
        parts: Sequence[Parsed],
        places: pl.DataFrame,
        skipped: Counter[str],
        people: People,
        options: MailOptions,
    ) -> None:
        """`places` are the messages of the ledger."""
        self.people = self._people = people
        self._options = options
        self.the_list = people.numbers(pl.Series([people.archive])).item()
        self.firsts = np.cumsum([0, *(len(part.links) for part in parts)])
        """The number of each part's first message."""
        links = pl.concat(part.links for part in parts)
        self.keep = np.ones(len(links), bool)
        self.skipped = skipped
        self.read = len(links) + self.skipped.total()
        self.has_shared_ids = options.keep_copies

        self.senders = np.concatenate(list(map(self._senders, parts)))
        self.skip(self.senders < 0, "no sender")
        self.originals = originals = self._originals(links)
        """The first copy of each message."""
        self.contents = links["content"].to_numpy()
        """A hash of each one's sender, date, subject and body."""
        self.copies = np.bincount(originals, minlength=len(links))
        self._address(self._pair_keys(parts, links, originals, in_archives(links, places)))
        self._date(links, originals)

        self.is_list = people.lists(self.sent())
        unwanted, self.warnings = people.unwanted(options, self.is_list)
        self.is_wanted, self.left_out = np.ones(len(people.labels), bool), Counter()
        for reason, theirs in unwanted.items():
            # A filter that asks for certain people means their posts too, which go to the list.
            if self.is_archive and reason in NOT_ASKED_FOR and theirs[self.the_list]:
                self.skip(self.senders == self.the_list, f"sender {reason}")
                theirs[self.the_list] = False
            self.leave_out(theirs, reason)
        self.parents = _parents(links, originals, self.keep)
        self.is_inactive = self.inactivity(options)
        self.narrow(options)

    def _numbers(self, part: Parsed) -> np.ndarray:
        """Return the person of each of its addresses, and then -1 for nobody."""
        return np.append(self._people.numbers(part.addresses).astype(np.int32), np.int32(-1))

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

    def _pair_keys(
        self, parts: Sequence[Parsed], links: pl.DataFrame, originals: np.ndarray, is_archived: np.ndarray
    ) -> np.ndarray:
        """Return each (message, recipient) as a key. All copies count: only the sender's may show the Bcc."""
        # Archives of lists drop To and Cc, so there the author who is answered stands for them.
        counts = ~pl.col("has_recipient_field") | ("reply" in self._options.recipients)
        replies = links.select(pl.when(counts).then("parent")).with_row_index("message").drop_nulls()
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
        is_archived = is_archived | self.is_linked_by_replies
        self.is_archive = bool(is_archived.any()) and "reply" not in self._options.recipients
        return np.append(keys, self._posts(keys, originals[is_archived])) if self.is_archive else keys

    def _posts(self, keys: np.ndarray, archived: np.ndarray) -> np.ndarray:
        """Return a key to the list for each message of its archive that answers nobody who is known."""
        is_post = np.zeros_like(self.keep)
        is_post[archived] = self.keep[archived]
        is_post[keys >> 32] = False
        self.people.is_seen[self.the_list] |= is_post.any()
        return np.flatnonzero(is_post) << 32 | self.the_list

    def _address(self, keys: np.ndarray) -> None:
        keys.sort()
        is_counted = group_starts(keys[np.newaxis])
        self.is_addressed, self.audiences = np.zeros_like(self.keep), np.zeros(len(self.keep), np.int64)
        for first in range(0, len(keys), RUN_PAIRS):
            run = slice(first, first + RUN_PAIRS)
            self.is_addressed[messages := keys[run] >> 32] = True
            if not self._options.keep_self:
                is_counted[run] &= self.senders[messages] != keys[run].astype(np.int32)
            np.add.at(self.audiences, messages[is_counted[run]], 1)
        self.recipients = keys.astype(np.int32)[is_counted]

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
        if options.since or options.until:
            for reason, messages in self.undated(options).items():
                self.skip(messages, reason)
        if options.since:
            first = period(options.since)[0].replace(tzinfo=UTC).timestamp()
            self.skip(self.dates < first, f"before {options.since}")
        if options.until:
            last = period(options.until)[1].replace(tzinfo=UTC).timestamp()
            self.skip(self.dates > last, f"after {options.until}")


def _parents(links: pl.DataFrame, originals: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return the message `among` these that each one answers. Any copy may have the header, or the id."""
    copies = links.select("id", "parent", original=pl.Series(originals))
    named = copies.filter(among[originals]).select(parent="id", answered="original").drop_nulls()
    replies = copies.select("original", "parent").drop_nulls().unique("original", keep="first")
    found = replies.join(named.unique("parent", keep="first"), on="parent").filter(
        pl.col("answered") != pl.col("original")
    )
    parents = np.full(len(links), MessageIndex.UNSTATED)
    parents[replies["original"].to_numpy()] = MessageIndex.ABSENT
    parents[found["original"].to_numpy()] = found["answered"].to_numpy()
    return parents


def _first_equal(hashes: pl.Series, among: np.ndarray) -> np.ndarray:
    firsts, rows = np.arange(len(hashes)), np.flatnonzero(among & hashes.is_not_null().to_numpy())
    _, places, groups = np.unique(hashes.gather(rows).to_numpy(), return_index=True, return_inverse=True)
    firsts[rows] = rows[places][groups]
    return firsts
