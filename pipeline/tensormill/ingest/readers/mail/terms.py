"""The rows of sender x term x time and of term x message: a second pass, over the messages that count."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.assembly.resuming import Stage
from tensormill.ingest.assembly.scanning import SCAN_TYPES, RawMode, Scan
from tensormill.ingest.formats.batches import as_arrow
from tensormill.ingest.io.memory import reuse_freed_memory
from tensormill.ingest.readers.mail.attachments import attached_texts
from tensormill.ingest.readers.mail.bodies import parse_bodies, texts_of
from tensormill.ingest.readers.mail.charsets import all_decoded
from tensormill.ingest.readers.mail.mailboxes import Stretch, read_part
from tensormill.ingest.readers.mail.parsing import Parsed, read_details
from tensormill.ingest.readers.mail.quotations import own_words
from tensormill.ingest.readers.mail.rows import Coded, coded_rows, dictionary_of, keep_rows, with_time
from tensormill.ingest.readers.mail.selection import Selection
from tensormill.ingest.readers.text.settling import Layout, settle_terms
from tensormill.ingest.readers.text.vocabulary import SPELLINGS, Corpus, choose_terms
from tensormill.ingest.wording import FEW
from tensormill.recipes.columns import to_dictionary
from tensormill.recipes.tokens import Tokeniser
from tensormill.spec.errors import InputError
from tensormill.spec.options.mail import MailOptions
from tensormill.spec.wording import and_more
from tensormill.store.arrays import checksum
from tensormill.store.contents import Contents
from tensormill.store.generations import Draft
from tensormill.store.lists import Lists, Segment
from tensormill.store.location import Location
from tensormill.store.recipe import TokenRecipe

Keeping = Literal["nothing", "own words", "everything"]
"""How much of each message's text the store keeps."""
_ATTACHMENTS = "attachments: "
"""Among the counts, this comes before each reason why attachments are unread, or alone for those read."""


class _Wanted(NamedTuple):
    """The messages of one part that count."""

    part: Sequence[Stretch]
    details: Location
    rows: np.ndarray
    first: int
    """The number of the first in the index."""
    others: dict[int, Coded]
    """Each one's place in the modes other than the terms."""

    @property
    def checksums(self) -> list[str]:
        """What tells this choice of messages and senders from another, and names nobody who is left out."""
        coded = (array for codes, labels in self.others.values() for array in (codes, *(labels or ())))
        return [*map(checksum, (self.rows, *coded)), str(self.first)]


def term_rows(
    selection: Selection,
    parts: Sequence[Sequence[Stretch]],
    parsed: Sequence[Parsed],
    options: MailOptions,
    tokens: TokenRecipe,
    draft: Draft,
    executor: Executor,
) -> tuple[Scan, TokenRecipe, Contents | None, dict[str, Any]]:
    """Store the rows and any text, and return them with the final recipe and the summary's facts."""
    keeping, needs_settling = _keeping(options), Tokeniser(tokens).needs_settling
    work = draft.scratch / "settling"
    folders = work / "pieces" if needs_settling else draft.folder, draft.folder
    term, kept = RawMode("term", "numbered"), np.flatnonzero(selection.keep)
    if options.tensor == "messages":
        modes = [term, RawMode("message", "index", length=len(kept))]
    else:
        modes = with_time([RawMode("sender", "sorted"), term], options.unit)
    calls, bounds = [], kept.searchsorted(selection.firsts).tolist()
    for at in np.flatnonzero(np.diff(bounds)).tolist():
        messages = kept[bounds[at] : bounds[at + 1]]
        rows, others = messages - selection.firsts[at], dict[int, Coded]()
        if options.tensor == "messages":
            others[1] = np.arange(bounds[at], bounds[at + 1]), None
        else:
            others[0] = dictionary_of(selection.senders[messages], selection.people.labels)
        if options.unit:
            others[2] = selection.bins(messages, options.unit), None
        wanted = _Wanted(parts[at], parsed[at].folder, rows, bounds[at], others)
        calls.append((wanted, modes, tokens, options.keep, options.attachments, keeping, *folders))
    scan, counts, contents = Scan(modes), Counter[str](), []
    facts = [keeping, *(wanted.checksums for wanted, *_ in calls)]
    reading = Stage("reading text", facts, [*SCAN_TYPES, Contents, Lists, Segment], executor)
    for scanned, more, texts in reading.map(_count, calls):
        contents += [texts] if texts else []
        scan.add(scanned)
        counts.update(more)
    if not scan.pieces:
        raise InputError(f"no entries: none of the {len(kept):,} messages has a word of its own")
    if needs_settling:
        layout = Layout(modes.index(term), "message")
        scan.pieces, tokens = settle_terms(scan.pieces, layout, tokens, draft.folder, work, executor)
    vocabulary = choose_terms([Corpus(scan.pieces, len(kept))], modes.index(term), options, draft, executor)
    scan.numbered = {modes.index(term): vocabulary.terms}
    of_attachments = _attachment_facts(counts) if options.attachments else {"remarks": []}
    summary = _summary(counts, len(kept), vocabulary.dropped, keeping)
    summary |= of_attachments | {"remarks": summary["remarks"] + of_attachments["remarks"]}
    return scan, tokens, Contents.joined(contents) if contents else None, summary


def _keeping(options: MailOptions) -> Keeping:
    if options.tensor != "messages" or not options.keep_text:
        return "nothing"
    # Quotations, signatures and patches hold the words and addresses of others, who may have been left out.
    hides_people = (
        options.exclude or options.people or options.domains or options.min_messages or options.min_sent
    )
    return "own words" if hides_people else "everything"


def _count(
    wanted: _Wanted,
    modes: list[RawMode],
    tokens: TokenRecipe,
    keep: Sequence[str],
    with_attachments: bool,
    keeping: Keeping,
    rows_folder: Location,
    folder: Location,
) -> tuple[Scan, Counter[str], Contents | None]:
    reuse_freed_memory()
    details = read_details(wanted.details, wanted.rows)
    digests = details["digest"].to_list()
    found = read_part(wanted.part).by_digest(set(digests))
    if not found.keys() >= set(digests):
        raise InputError(f"{wanted.part[0].file} changed while it was being read")
    messages = [found[digest] for digest in digests]
    mails = parse_bodies(messages)
    is_whole, tokeniser = keeping == "everything", Tokeniser(tokens, is_ingesting=True)
    own, whole, passages, counts = own_words(
        all_decoded(details["subject"]), texts_of(mails), keep, with_passages=is_whole
    )
    counts["undecodable"] = mails.count(None)
    headed = None
    if with_attachments:
        attached, outcomes = attached_texts(messages, mails, keep)
        counts.update({_ATTACHMENTS + reason: count for reason, count in outcomes.items()})
        if is_whole:
            whole, passages = whole + attached.whole, passages + attached.passages
        elif keeping == "own words":
            headed, _ = tokeniser.set_aside(as_arrow(own + attached.headed))
        own += attached.own
        del attached
    del found, messages, mails
    counted, links = tokeniser.set_aside(as_arrow(own))
    contents = None
    if keeping != "nothing":
        # Without the others' passages go the links, since an address may be that of someone left out.
        if is_whole:
            kept = whole, pl.Series(links) + "\n" + passages
        else:
            kept = pl.Series(counted if headed is None else headed), passages
        strings = (to_dictionary(as_arrow(texts)) for texts in kept)
        contents = Contents.of(*strings).stored_in(folder, wanted.first)
    del own, whole, passages
    terms, spellings = tokeniser.count_and_spell(counted)
    counts["worded"], scan = int(np.count_nonzero(np.bincount(terms.documents))), Scan(modes)
    if len(terms.counts):
        coded = {at: (codes[terms.documents], labels) for at, (codes, labels) in wanted.others.items()}
        columns = [coded.get(at) or (terms.terms, to_dictionary(terms.labels)) for at in range(len(modes))]
        rows = coded_rows(columns, terms.counts)
        rows.dictionaries[SPELLINGS] = to_dictionary(spellings)
        keep_rows(scan, rows_folder, str(wanted.first), rows, terms.documents + wanted.first)
    return replace(scan, modes=()), counts, contents


def _attachment_facts(counts: Counter[str]) -> dict[str, Any]:
    """Take the counts of attachments out of `counts`, and return them for the summary."""
    names = sorted(name for name in counts if name.startswith(_ATTACHMENTS))
    unread = Counter({name.removeprefix(_ATTACHMENTS): counts.pop(name) for name in names})
    read = unread.pop("", 0)
    remark = f"{read:,} attachment(s) were read"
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
        f"{undecodable:,} message(s) cannot be decoded, and give only their subject": undecodable,
        f"{empty:,} message(s) have no term": empty,
        f"{dropped:,} term(s) lie outside the frequency limits": dropped,
    }
    return {
        "text_left_out": shares,
        "undecodable_messages": undecodable,
        "empty_messages": empty,
        "terms_dropped": dropped,
        "remarks": [text for text, applies in remarks.items() if applies],
    }
