"""Settling what only the whole corpus can say: which runs of words are phrases, and each name's type.

Pieces hold every run of words, and spaCy's entities under the type that each document suggests. Their labels
are dealt into buckets and judged there, and the pieces are then copied with the outcome. The originals stay
as they are, and the result depends only on sums over them.
"""

import io
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.assembly.stored_labels import labels_of
from tensormill.ingest.formats.batches import as_arrow
from tensormill.ingest.io.exchange import Inbox, inboxes, post
from tensormill.ingest.readers.text.collocations import commonest, frequent_terms, phrases_among
from tensormill.ingest.readers.text.vocabulary import SPELLINGS
from tensormill.recipes.columns import to_dictionary
from tensormill.recipes.entities import UNSETTLED
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location
from tensormill.store.recipe import TokenRecipe
from tensormill.store.sources import Piece, Rows

BUCKET_LABELS = 1 << 20
_LABEL = pl.col("label")
_IS_ENTITY, _IS_UNSETTLED = _LABEL.str.contains(":", literal=True), _LABEL.str.starts_with(UNSETTLED)
_TYPE_AND_NAME = _LABEL.str.strip_prefix(UNSETTLED).str.splitn(":", 2).struct.rename_fields(["type", "name"])


class Layout(NamedTuple):
    """Where a reader's pieces have their terms and their documents."""

    mode: int
    documents: str
    """The array that numbers each row's document."""


def settle_terms(
    pieces: Sequence[Piece],
    layout: Layout,
    tokens: TokenRecipe,
    folder: Location,
    scratch: Location,
    executor: Executor,
) -> tuple[list[Piece], TokenRecipe]:
    """Return copies of the pieces in `folder`, with their final terms, and the recipe with its phrases."""
    finds_phrases = tokens.get("phrases", []) is None
    buckets = max(
        1, math.ceil(sum(piece.dictionary_size(layout.mode)[0] for piece in pieces) / BUCKET_LABELS)
    )
    posts = [(piece, layout.mode, buckets, scratch / "uses", at) for at, piece in enumerate(pieces)]
    dealt, words = zip(*executor.map(_post_uses, posts, "listing terms"), strict=True)
    uses = inboxes(scratch / "uses", ["u1"], dealt)
    if finds_phrases:
        frequent = executor.map_reduce(_frequent, [(inbox,) for inbox in uses], commonest, "finding phrases")
        tokens = tokens | {"phrases": phrases_among(frequent, sum(words))}
    votes = [(inbox, len(pieces), scratch / "types", at) for at, inbox in enumerate(uses)]
    types = inboxes(scratch / "types", ["u1"], executor.map(_post_types, votes, "choosing types"))
    phrases = tokens.get("phrases") or []
    calls = [(piece, layout, phrases, types[at], folder, f"settled-{at}") for at, piece in enumerate(pieces)]
    return executor.map(_settled, calls, "settling terms"), tokens


def _post(
    frame: pl.DataFrame, receiver: pl.Expr, receivers: int, folder: Location, sender: int
) -> np.ndarray:
    parts = frame.with_columns(receiver=receiver).partition_by("receiver", include_key=False, as_dict=True)
    frames = (parts.get((at,), frame.clear()) for at in range(receivers))
    return post(
        folder, sender, ([np.frombuffer(one.write_ipc(None).getbuffer(), np.uint8)] for one in frames)
    )


def _received(inbox: Inbox) -> pl.DataFrame:
    return pl.concat(pl.read_ipc(io.BytesIO(message.data)) for (message,) in inbox)


def _post_uses(
    piece: Piece, mode: int, buckets: int, folder: Location, number: int
) -> tuple[np.ndarray, int]:
    """Post how often each label is used, with a name's types together. Also return the number of words."""
    labels, codes = labels_of(piece, mode), piece.arrays[f"codes_{mode}"].read()
    counts = np.bincount(codes, piece.arrays["values"].read(), len(labels)).astype(np.int64)
    uses = pl.DataFrame(
        {"label": pl.Series(labels), "documents": np.bincount(codes, minlength=len(labels)), "count": counts}
    ).with_columns(piece=pl.lit(number, pl.UInt32))
    words = uses.filter(~_LABEL.str.contains("[ :]"))["count"].sum()
    name = _TYPE_AND_NAME.struct.field("name").fill_null(_LABEL)
    return _post(uses, name.hash() % buckets, buckets, folder, number), int(words)


def _frequent(uses: Inbox) -> pl.DataFrame:
    return frequent_terms(_received(uses).filter(~_IS_ENTITY))


def _post_types(uses: Inbox, pieces: int, folder: Location, number: int) -> np.ndarray:
    """Tell each piece the types of its unsettled entities.

    A name takes a type that the user has given it, or else the one that it has in the most documents.
    """
    entities = _received(uses).filter(_IS_ENTITY).with_columns(_TYPE_AND_NAME.struct.unnest())
    votes = entities.filter(_IS_UNSETTLED).group_by("name", "type").agg(pl.col("documents").sum())
    usual = votes.group_by("name").agg(usual=pl.col("type").sort_by(-pl.col("documents"), "type").first())
    given = entities.filter(~_IS_UNSETTLED).group_by("name").agg(given=pl.col("type").unique().sort())
    # Among several given types this chooses as `settled_spelling` does for a query.
    own = pl.when(pl.col("given").list.contains(pl.col("type"))).then("type")
    replies = (
        entities.filter(_IS_UNSETTLED)
        .unique(["piece", "label"])
        .join(usual, "name")
        .join(given, "name", how="left")
        .select("piece", "label", type=pl.coalesce(own, pl.col("given").list.first(), "usual"))
    )
    return _post(replies, pl.col("piece"), pieces, folder, number)


def _settled(
    piece: Piece, layout: Layout, phrases: list[str], types: Inbox, folder: Location, name: str
) -> Piece:
    rows, documents, mode = piece.load(), piece.arrays[layout.documents].read(), layout.mode
    assert rows.values is not None

    def retyped(column: str) -> pl.Expr:
        bare = pl.col(column).str.splitn(":", 3).struct.field("field_2")
        return pl.coalesce(pl.format("{}:{}", "type", bare), column).alias(column)

    terms = (
        pl.DataFrame({"label": labels_of(piece, mode), "spelling": labels_of(piece, SPELLINGS)})
        .join(_received(types), "label", how="left", maintain_order="left")
        .select(retyped("label"), retyped("spelling"))
        .with_columns(
            is_entity=_IS_ENTITY,
            is_kept=_IS_ENTITY | ~_LABEL.str.contains(" ", literal=True) | _LABEL.is_in(phrases),
        )
    )
    codes = rows.codes[mode]
    keep = terms["is_kept"].to_numpy().take(codes)
    # Two sources that find one entity in a document saw the same mentions, so the larger count holds.
    named = np.flatnonzero(terms["is_entity"].to_numpy().take(codes))
    named = named[np.argsort(-rows.values[named], kind="stable")]
    cells = pl.DataFrame({"label": terms["label"].gather(codes[named]), "document": documents[named]})
    keep[named] = cells.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()

    is_used = np.bincount(codes[keep], minlength=len(terms)) > 0
    columns, used = [column[keep] for column in rows.codes], terms.filter(is_used)
    columns[mode] = (np.cumsum(is_used, dtype=np.int32) - 1).take(columns[mode])
    dictionaries = rows.dictionaries | {
        at: to_dictionary(as_arrow(used[column])) for at, column in ((mode, "label"), (SPELLINGS, "spelling"))
    }
    masks = np.split(keep, np.cumsum([count for _, count in piece.segments], dtype=int))
    segments = [(source, int(mask.sum())) for (source, _), mask in zip(piece.segments, masks, strict=False)]
    copy = Piece.write(folder, name, Rows(columns, dictionaries, rows.values[keep], {}), segments)
    if layout.documents not in copy.arrays:
        path = f"sources/{name}/{layout.documents}"
        copy.arrays[layout.documents] = StoredArray.write(folder, path, documents[keep])
    return copy
