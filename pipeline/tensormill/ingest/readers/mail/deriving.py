"""A graph, or a tensor of terms, from a tensor of messages. No mailbox is read."""

from collections import Counter

import numpy as np
import polars as pl

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.io.memory import limit_tasks
from tensormill.ingest.readers.mail.building import build
from tensormill.ingest.readers.mail.correspondence import Correspondence
from tensormill.ingest.readers.mail.indexing import DETAILS, write_index
from tensormill.ingest.readers.mail.people import Directory
from tensormill.ingest.readers.mail.summary import no_entries, summary_of
from tensormill.spec.options.mail import OF_TEXT, MailOptions
from tensormill.store.arrays import take
from tensormill.store.generations import Draft
from tensormill.store.messages import NO_DATE, MessageIndex
from tensormill.store.recipe import Recipe, TokenRecipe
from tensormill.store.tensors import TensorData, commit_tensor

_NOBODY = 0
"""The person who stands for every recipient whom the store does not name. Its empty label sorts first."""
_STILL_NEEDED = ("since", "until", "keep_far_dates", "attachments")


def derive(
    source: TensorData, options: MailOptions, recipe: Recipe, draft: Draft, executor: Executor
) -> None:
    """Commit the tensor that the source's mailboxes would give with its options and these."""
    assert source.origin
    limit_tasks(executor, 3)
    index, stored = MessageIndex.of(source), source.recipe.stored
    inherited = [name for name in options.inherited() if options.tensor != "graph" or name not in OF_TEXT]
    recipe = recipe.updated(**{name: stored[name] for name in inherited if name in stored})
    options = options.model_copy(update={name: stored[name] for name in _STILL_NEEDED} | {"keep_text": False})
    selection = _Indexed(source, index, options)
    if not selection.keep.any():
        raise no_entries(
            [source.origin.root], f"all {selection.read:,} messages were skipped", selection.skipped
        )

    def details(messages: np.ndarray) -> dict[str, np.ndarray]:
        return {name: take(index.columns[name], messages) for name in DETAILS}

    columns, texts = write_index(selection, details, draft.folder), None
    if options.tensor != "graph":
        from tensormill.ingest.readers.mail.terms import Texts

        firsts = np.array([0, *(batch.end for batch in index.batches)])
        texts = Texts(_tokens(source, index), firsts, None, source, np.arange(firsts[-1]))
    summary = summary_of(selection, source.summary["files"], Counter(source.summary["files_skipped"]))
    tensor, index = build(selection, columns, texts, summary, options, recipe, draft, executor)
    files = source.origin.description["sources"]["files"]
    commit_tensor(draft, tensor, index.description() | {"files": files}, index.arrays)


def _tokens(source: TensorData, index: MessageIndex) -> TokenRecipe:
    """Return the source's recipe. Its phrases are to be found again if it has the rows to find them in."""
    assert source.recipe.text
    finds_phrases = source.recipe.stored["phrases"] and not index.batches[0].is_settled
    return source.recipe.text | {"phrases": None} if finds_phrases else source.recipe.text


class _Indexed(Correspondence):
    def __init__(self, source: TensorData, index: MessageIndex, options: MailOptions) -> None:
        traits = index.traits
        assert traits

        def read(name: str) -> np.ndarray:
            return index.columns[name].read()

        labels, names = (pl.Series(["", *read(name)], dtype=pl.String) for name in ("people", "names"))
        merges = pl.DataFrame(
            {name: pl.Series(list(of), dtype=pl.String) for name, of in index.aliases().items()}
        )
        self.is_wanted = np.arange(len(labels)) != _NOBODY
        self.people = Directory(labels, names, merges, self.is_wanted.copy(), traits["remarks"])
        self.is_list = np.append(False, read("is_list") > 0)
        self.is_inactive = None
        if "is_inactive" in index.columns:
            self.is_inactive = np.insert(read("is_inactive") > 0, _NOBODY, False, axis=0)
        self.left_out = Counter(source.summary["people_left_out"])

        offsets, unnamed = read("recipient_offsets"), read("recipients_left_out").astype(np.int64)
        self.senders, self.audiences = read("sender") + 1, np.diff(offsets) + unnamed
        self.recipients = np.insert(read("recipients") + 1, np.repeat(offsets[1:], unnamed), _NOBODY)
        self.is_addressed, self.is_redated = read("is_addressed") > 0, read("is_redated") > 0
        self.is_dated = (dates := read("date")) != NO_DATE
        self.dates, self.copies = np.where(self.is_dated, dates, 0), read("copies")
        self.keep, self.parents = np.ones(len(dates), bool), index.parents()

        self.read, self.skipped = source.summary["rows_read"], Counter(source.summary["rows_skipped"])
        self.is_archive, self.is_linked_by_replies = traits["is_archive"], traits["is_linked_by_replies"]
        self.the_list = labels.index_of(traits["the_list"] or "") or _NOBODY
        self.warnings = traits["warnings"]
        self.narrow(options)
