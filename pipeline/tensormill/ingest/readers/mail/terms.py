"""The rows of sender x term x time and of term x message: a second pass, over the messages that count."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.assembly.resuming import Stage
from tensormill.ingest.assembly.scanning import SCAN_TYPES, RawMode, Scan
from tensormill.ingest.io.memory import reuse_freed_memory
from tensormill.ingest.readers.mail.correspondence import Correspondence
from tensormill.ingest.readers.mail.counting import (
    ATTACHMENTS,
    Keeping,
    Known,
    TextRules,
    combined,
    count_messages,
)
from tensormill.ingest.readers.mail.rows import Coded, coded_rows, dictionary_of, keep_rows, with_time
from tensormill.ingest.readers.text.settling import Layout, settle_terms
from tensormill.ingest.readers.text.vocabulary import SPELLINGS, Corpus, choose_terms
from tensormill.ingest.wording import FEW
from tensormill.recipes.columns import to_dictionary
from tensormill.recipes.tokens import Tokeniser
from tensormill.spec.errors import InputError
from tensormill.spec.options.mail import MailOptions
from tensormill.spec.wording import and_more, number_of
from tensormill.store.arrays import checksum
from tensormill.store.contents import Contents
from tensormill.store.generations import Draft
from tensormill.store.lists import Lists, Segment
from tensormill.store.location import Location
from tensormill.store.messages import MessageIndex, TextBatch
from tensormill.store.recipe import TokenRecipe
from tensormill.store.sources import Piece
from tensormill.store.tensors import TensorData

Load = Callable[[], tuple[list[bytes], pl.Series]]
"""Called in a task, it returns some messages and their subjects."""


@dataclass(frozen=True)
class Texts:
    """Where the text of the messages comes from."""

    tokens: TokenRecipe
    firsts: np.ndarray
    """The first message of each task, and then the number of messages."""
    loader: Callable[[np.ndarray], Load] | None
    """For the messages of one task that no store has counted."""
    store: TensorData | None = None
    numbers: np.ndarray | None = None
    """Each message's number in that store, or -1."""


class TermRows(NamedTuple):
    scan: Scan
    tokens: TokenRecipe
    contents: Contents | None
    batches: list[TextBatch]
    facts: dict[str, Any]
    """For the summary."""


class _Wanted(NamedTuple):
    """The messages of one task that count."""

    rows: np.ndarray
    first: int
    """The number of the first in the index."""
    others: dict[int, Coded]
    """Each one's place in the modes other than the terms."""
    known: list[Known]
    unread: np.ndarray
    """The places of those that are not `known`."""
    load: Load | None

    @property
    def checksums(self) -> list[str]:
        """What tells this choice of messages and senders from another, and names nobody who is left out."""
        coded = (array for codes, labels in self.others.values() for array in (codes, *(labels or ())))
        return [*map(checksum, (self.rows, *coded)), str(self.first)]


def term_rows(
    selection: Correspondence, texts: Texts, options: MailOptions, draft: Draft, executor: Executor
) -> TermRows:
    """Store the rows and any text."""
    tokens, count = texts.tokens, int(np.count_nonzero(selection.keep))
    rules = TextRules(tokens, options.keep, options.attachments, _keeping(options))
    is_settled = texts.store is not None and MessageIndex.of(texts.store).batches[0].is_settled
    needs_settling, work = Tokeniser(tokens).needs_settling and not is_settled, draft.scratch / "settling"
    # Until phrases are chosen, the rows hold every run of three words, which is much of the text.
    drops_unsettled = needs_settling and not options.keep_text
    folders = work / "pieces" if drops_unsettled else draft.folder, draft.folder
    term = RawMode("term", "numbered")
    if options.tensor == "messages":
        modes = [term, RawMode("message", "index", length=count)]
    else:
        modes = with_time([RawMode("sender", "sorted"), term], options.unit)
    calls = [(wanted, modes, rules, *folders) for wanted in _tasks(selection, texts, options)]
    scan, counts, contents, batches = Scan(modes), Counter[str](), [], []
    facts = [rules.keeping, *(wanted.checksums for wanted, *_ in calls)]
    reading = Stage("reading text", facts, [*SCAN_TYPES, Contents, Lists, Segment], executor)
    for (wanted, *_), (scanned, more, kept, tallies) in zip(calls, reading.map(_count, calls), strict=True):
        contents += [kept] if kept else []
        scan.add(scanned)
        counts.update(more)
        end, terms = wanted.first + len(wanted.rows), next(iter(scanned.pieces), None)
        batches.append(TextBatch(wanted.first, end, terms, tallies, is_settled))
    if not scan.pieces:
        raise InputError(f"no entries: none of the {count:,} messages has a word of its own")
    if needs_settling:
        layout = Layout(modes.index(term), "message")
        scan.pieces, tokens = settle_terms(scan.pieces, layout, tokens, draft.folder, work, executor)
    if drops_unsettled:
        settled = iter(scan.pieces)
        batches = [replace(one, terms=one.terms and next(settled), is_settled=True) for one in batches]
    vocabulary = choose_terms([Corpus(scan.pieces, count)], modes.index(term), options, draft, executor)
    scan.numbered = {modes.index(term): vocabulary.terms}
    of_attachments = _attachment_facts(counts) if options.attachments else {"remarks": []}
    summary = _summary(counts, count, vocabulary.dropped, rules.keeping)
    summary["common_terms"] = vocabulary.common
    summary |= of_attachments | {"remarks": summary["remarks"] + of_attachments["remarks"]}
    return TermRows(scan, tokens, Contents.joined(contents) if contents else None, batches, summary)


def _tasks(selection: Correspondence, texts: Texts, options: MailOptions) -> Iterator[_Wanted]:
    kept = np.flatnonzero(selection.keep)
    bounds, stored = kept.searchsorted(texts.firsts).tolist(), _stored_batches(texts.store)
    firsts = np.array([batch.first for batch, *_ in stored], np.int64)
    for at in np.flatnonzero(np.diff(bounds)).tolist():
        messages, others = kept[bounds[at] : bounds[at + 1]], dict[int, Coded]()
        if options.tensor == "messages":
            others[1] = np.arange(bounds[at], bounds[at + 1]), None
        else:
            others[0] = dictionary_of(selection.senders[messages], selection.people.labels)
        if options.unit:
            others[2] = selection.bins(messages, options.unit), None
        numbers = np.full(len(messages), -1) if texts.numbers is None else texts.numbers[messages]
        owners, places = firsts.searchsorted(numbers, "right") - 1, np.arange(len(messages), dtype=np.int32)
        known = []
        for owner in np.unique(owners[owners >= 0]):
            batch, term_mode, contents = stored[int(owner)]
            known.append(Known(batch, term_mode, contents, numbers[owners == owner], places[owners == owner]))
        unread = places[numbers < 0]
        load = texts.loader(messages[unread]) if texts.loader and len(unread) else None
        yield _Wanted(messages - texts.firsts[at], bounds[at], others, known, unread, load)


def _stored_batches(store: TensorData | None) -> Sequence[tuple[TextBatch, int, Contents | None]]:
    if store is None:
        return []
    batches, term_mode = MessageIndex.of(store).batches, [mode.name for mode in store.modes].index("term")
    contents = store.contents.split() if store.contents else [None] * len(batches)
    return [(batch, term_mode, texts) for batch, texts in zip(batches, contents, strict=True)]


def _keeping(options: MailOptions) -> Keeping:
    if options.tensor != "messages" or not options.keep_text:
        return "nothing"
    # Quotations, signatures and patches hold the words and addresses of others, who may have been left out.
    return "own words" if options.hides_people else "everything"


def _count(
    wanted: _Wanted, modes: list[RawMode], rules: TextRules, rows_folder: Location, folder: Location
) -> tuple[Scan, Counter[str], Contents | None, Piece]:
    reuse_freed_memory()
    parts = [known.counted(rules.keeping) for known in wanted.known]
    if wanted.load:
        parts.append(count_messages(*wanted.load(), wanted.unread, rules))
    terms, spellings, tallies, contents, _ = combined(parts)
    del parts
    scan, first = Scan(modes), wanted.first
    if len(terms.counts):
        coded = {at: (codes[terms.documents], labels) for at, (codes, labels) in wanted.others.items()}
        columns = [coded.get(at) or (terms.terms, to_dictionary(terms.labels)) for at in range(len(modes))]
        rows = coded_rows(columns, terms.counts)
        rows.dictionaries[SPELLINGS] = to_dictionary(spellings)
        keep_rows(scan, rows_folder, str(first), rows, terms.documents + first)
    columns = [(tallies.documents + first, None), (tallies.terms, to_dictionary(tallies.labels))]
    piece = Piece.write(folder, f"tallies-{first}", coded_rows(columns, tallies.counts), [])
    totals = np.bincount(tallies.terms, tallies.counts).astype(np.int64).tolist()
    counts = Counter(dict(zip(tallies.labels.to_pylist(), totals, strict=True)))
    counts["worded"] = int(np.count_nonzero(np.bincount(terms.documents)))
    return replace(scan, modes=()), counts, contents and contents.stored_in(folder, first), piece


def _attachment_facts(counts: Counter[str]) -> dict[str, Any]:
    """Take the counts of attachments out of `counts`, and return them for the summary."""
    names = sorted(name for name in counts if name.startswith(ATTACHMENTS))
    unread = Counter({name.removeprefix(ATTACHMENTS): counts.pop(name) for name in names})
    read = unread.pop("", 0)
    remark = f"{number_of(read, 'attachment was', 'attachments were')} read"
    if unread:
        reasons = "; ".join(f"{count:,}: {reason}" for reason, count in unread.most_common(FEW))
        remark += f", and {unread.total():,} were not ({reasons}{and_more(len(unread) - FEW)})"
    return {"attachments_read": read, "attachments_unread": dict(unread.most_common()), "remarks": [remark]}


def _summary(counts: Counter[str], messages: int, dropped: int, keeping: Keeping) -> dict[str, Any]:
    size, undecodable, empty = counts.pop("all"), counts.pop("undecodable"), messages - counts.pop("worded")
    shares = {name: count / size for name, count in counts.items()}
    listed = ", ".join(f"{name} {share:.0%}" for name, share in shares.items())
    remedy = "an index still finds them" if keeping == "everything" else "--keep keeps them"
    remarks = {
        f"left out, by share of the text: {listed}; {remedy}": shares,
        f"only the subject counts of {number_of(undecodable, 'message')} that cannot be decoded": undecodable,
        f"{number_of(empty, 'message has', 'messages have')} no term": empty,
        f"{number_of(dropped, 'term lies', 'terms lie')} outside the frequency limits": dropped,
    }
    return {
        "text_left_out": shares,
        "undecodable_messages": undecodable,
        "empty_messages": empty,
        "terms_dropped": dropped,
        "remarks": [text for text, applies in remarks.items() if applies],
    }
