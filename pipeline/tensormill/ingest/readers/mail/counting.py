"""The terms and the text of a batch of messages, read from mailboxes or taken from a store that has them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.ingest.assembly.labels import used_only
from tensormill.ingest.formats.batches import as_arrow
from tensormill.ingest.readers.mail.attachments import attached_texts
from tensormill.ingest.readers.mail.bodies import parse_bodies, texts_of
from tensormill.ingest.readers.mail.charsets import all_decoded
from tensormill.ingest.readers.mail.quotations import own_words
from tensormill.ingest.readers.text.vocabulary import SPELLINGS
from tensormill.recipes.columns import from_dictionary, from_numpy, from_strings, to_dictionary, to_numpy
from tensormill.recipes.spellings import distinct_pairs, split_spellings, with_unaccented
from tensormill.recipes.tokens import TermCounts, Tokeniser
from tensormill.store.contents import Contents
from tensormill.store.messages import TextBatch
from tensormill.store.recipe import TokenRecipe
from tensormill.store.sources import Piece

Keeping = Literal["nothing", "own words", "everything"]
"""How much of each message's text the store keeps."""
ATTACHMENTS = "attachments: "
"""Among the tallies, this comes before each reason why attachments are unread, or alone for those read."""


class TextRules(NamedTuple):
    tokens: TokenRecipe
    keep: Sequence[str]
    with_attachments: bool
    keeping: Keeping


class Counted(NamedTuple):
    """What is known of the text of some messages. Their documents are places in their batch."""

    terms: TermCounts
    spellings: pa.Array
    tallies: TermCounts
    contents: Contents | None
    """The text of the messages that are at `places`."""
    places: np.ndarray


class Known(NamedTuple):
    """Messages that a store has counted in one batch."""

    batch: TextBatch
    term_mode: int
    contents: Contents | None
    numbers: np.ndarray
    """Their numbers in that store. One recurs if copies count."""
    places: np.ndarray

    def counted(self, keeping: Keeping) -> Counted:
        if piece := self.batch.terms:
            terms, used = self._rows(piece, self.term_mode, piece.arrays["message"].read())
            spellings = from_dictionary(piece.dictionary(SPELLINGS)).take(used)
        else:
            nothing, spellings = np.zeros(0, np.int32), from_strings([])
            terms = TermCounts(nothing, nothing, nothing, spellings)
        tallies, _ = self._rows(self.batch.tallies, 1, self.batch.tallies.arrays["codes_0"].read())
        contents = None if keeping == "nothing" else self.contents
        if contents and not np.array_equal(self.numbers, np.arange(self.batch.first, self.batch.end)):
            contents = contents.only(self.numbers - self.batch.first)
        return Counted(terms, spellings, tallies, contents, self.places)

    def _rows(self, piece: Piece, mode: int, messages: np.ndarray) -> tuple[TermCounts, pa.Array]:
        """Return the piece's rows of these messages, and which of its labels they use."""
        wanted = pl.DataFrame({"message": self.numbers.astype(np.uint32), "place": self.places})
        rows = pl.DataFrame({"message": messages.astype(np.uint32, copy=False)}).with_row_index("row")
        rows = rows.join(wanted, on="message", maintain_order="left_right")
        taken, labels = rows["row"].to_numpy(), from_dictionary(piece.dictionary(mode))
        codes, used = used_only(
            piece.arrays[f"codes_{mode}"].read()[taken], from_numpy(np.arange(len(labels)))
        )
        counts = piece.arrays["values"].read()[taken]
        return TermCounts(rows["place"].to_numpy(), codes, counts, labels.take(used)), used


def count_messages(
    messages: list[bytes], subjects: pl.Series, places: np.ndarray, rules: TextRules
) -> Counted:
    """Decode and tokenise the messages. Their list is emptied, so that their bytes can be freed."""
    mails, keeping = parse_bodies(messages), rules.keeping
    is_whole, tokeniser = keeping == "everything", Tokeniser(rules.tokens, is_ingesting=True)
    own, whole, passages, sizes = own_words(
        all_decoded(subjects), texts_of(mails), rules.keep, with_passages=is_whole
    )
    tallies = [_tallies(sizes | {"undecodable": np.array([mail is None for mail in mails])}, places)]
    headed = None
    if rules.with_attachments:
        attached, outcomes = attached_texts(messages, mails, rules.keep)
        tallies += _attachment_tallies(outcomes, places)
        if is_whole:
            whole, passages = whole + attached.whole, passages + attached.passages
        elif keeping == "own words":
            headed, _ = tokeniser.set_aside(as_arrow(own + attached.headed))
        own += attached.own
        del attached
    messages.clear()
    del mails
    counted, links = tokeniser.set_aside(as_arrow(own))
    contents = None
    if keeping != "nothing":
        # Without the others' passages go the links, since an address may be that of someone left out.
        if is_whole:
            kept = whole, pl.Series(links) + "\n" + passages
        else:
            kept = pl.Series(counted if headed is None else headed), passages
        contents = Contents.of(*(to_dictionary(as_arrow(texts)) for texts in kept))
    del own, whole, passages
    terms, spellings = tokeniser.count_and_spell(counted)
    terms = terms._replace(documents=places[terms.documents])
    return Counted(terms, spellings, _joined(tallies)[0], contents, places)


def _tallies(amounts: dict[str, np.ndarray], places: np.ndarray) -> TermCounts:
    names = np.repeat(np.arange(len(amounts), dtype=np.int32), len(places))
    counts = np.concatenate(list(amounts.values()), dtype=np.int64)
    return TermCounts(np.tile(places, len(amounts)), names, counts, from_strings(amounts))


def _attachment_tallies(outcomes: Sequence[Counter[str]], places: np.ndarray) -> Iterator[TermCounts]:
    rows = [(at, *item) for at, counts in zip(places, outcomes, strict=True) for item in counts.items()]
    if rows:
        documents, reasons, counts = zip(*rows, strict=True)
        names = from_strings(ATTACHMENTS + reason for reason in reasons)
        yield TermCounts(np.array(documents), np.arange(len(rows)), np.array(counts), names)


def combined(parts: Sequence[Counted]) -> Counted:
    """Return the parts as one batch. A term is spelt as in the part with most of its messages."""
    if len(parts) == 1:
        return parts[0]
    terms, codes = _joined([part.terms for part in parts])
    uses = np.concatenate([np.bincount(part.terms.terms, minlength=len(part.spellings)) for part in parts])
    order = np.argsort(-uses, kind="stable")
    best = order[np.unique(codes[order], return_index=True)[1]]
    usual, owners, words = split_spellings(pa.concat_arrays([part.spellings for part in parts]))
    spellings = with_unaccented(usual.take(from_numpy(best)), *distinct_pairs(codes[owners], words))
    order = np.argsort(np.concatenate([part.places for part in parts]))
    texts = [part.contents for part in parts if part.contents]
    contents = Contents.joined(texts).only(order) if texts else None
    return Counted(
        terms, spellings, _joined([part.tallies for part in parts])[0], contents, np.arange(len(order))
    )


def _joined(parts: Sequence[TermCounts]) -> tuple[TermCounts, np.ndarray]:
    """Return all the rows under one list of labels, and the place in it of each part's labels in turn."""
    encoded = pc.dictionary_encode(pa.concat_arrays([part.labels for part in parts]))
    codes, firsts = to_numpy(encoded.indices), np.cumsum([0, *(len(part.labels) for part in parts)])
    terms = np.concatenate([codes[first:][part.terms] for part, first in zip(parts, firsts, strict=False)])
    documents = np.concatenate([part.documents for part in parts])
    return TermCounts(
        documents, terms, np.concatenate([part.counts for part in parts]), encoded.dictionary
    ), codes
