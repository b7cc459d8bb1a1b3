"""The steps of `ingest mail`: parse, select, index, make rows, and assemble those as any table's."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.resources import return_freed_memory
from tensormill.ingest.append.inputs import copies_in
from tensormill.ingest.append.ordering import named_places
from tensormill.ingest.io.memory import limit_tasks
from tensormill.ingest.readers.mail.appending import Append, to_keep
from tensormill.ingest.readers.mail.building import build, with_notes
from tensormill.ingest.readers.mail.charsets import all_decoded
from tensormill.ingest.readers.mail.file_names import escaped, legible
from tensormill.ingest.readers.mail.gathering import Parsed, gather
from tensormill.ingest.readers.mail.indexing import write_index
from tensormill.ingest.readers.mail.ledger import Ledger, headers_group
from tensormill.ingest.readers.mail.loading import Loader
from tensormill.ingest.readers.mail.mailboxes import cut_messages, open_files
from tensormill.ingest.readers.mail.people import People
from tensormill.ingest.readers.mail.roster import Roster
from tensormill.ingest.readers.mail.scanning import changed_files, scan
from tensormill.ingest.readers.mail.selection import Selection
from tensormill.ingest.readers.mail.summary import no_entries, summary_of
from tensormill.spec.errors import InputError
from tensormill.spec.options.mail import MailOptions
from tensormill.store.generations import Draft
from tensormill.store.location import Location
from tensormill.store.recipe import Recipe
from tensormill.store.tensors import commit_tensor


def read(
    files: Sequence[Location],
    options: MailOptions,
    recipe: Recipe,
    draft: Draft,
    executor: Executor,
    paths: Sequence[Any] = (),
) -> None:
    """Commit the tensor of the `files`, which were found by the `paths`."""
    limit_tasks(executor, 3)
    roster = Roster.read(options)
    tokens = None
    if options.tensor != "graph":
        from tensormill.ingest.readers.text.token_recipe import token_recipe

        tokens = recipe.text or token_recipe(options, draft.scratch / "lists")
    append = Append(list(map(legible, files)), list(map(escaped, named_places(paths))), options, draft.root)
    if options.append and draft.number > 1:
        append.open(recipe)
    append.withdraw()

    changed, new_headers = changed_files(append.files, append.earlier, executor), draft.scratch / "headers"
    opened = open_files(changed, copies_in(draft), executor)
    ledger = scan(list(map(str, changed)), opened, append.earlier, options.recipients, new_headers, executor)
    newly_parsed = int(ledger.firsts[-1] - append.earlier.firsts[-1])
    ledger = append.joined(ledger)
    append.earlier = Ledger()  # It has a row for every message, and is no longer needed.
    return_freed_memory()
    ledger, parsed = _gathered(ledger, options, draft, executor)
    new_headers.remove()
    return_freed_memory()
    lost = append.lost(np.concatenate([np.zeros(0, np.uint64), *(part.links["content"] for part in parsed)]))
    selection = _selected(ledger, parsed, roster, options, ledger.names or [draft.root])

    return_freed_memory()
    described, arrays = to_keep(ledger, selection.keep, options).write(draft.folder)
    return_freed_memory()
    columns = write_index(selection, partial(_details, selection, ledger, parsed), draft.folder)
    texts = None
    if tokens is not None:
        from tensormill.ingest.readers.mail.terms import Texts

        numbers = append.counted(ledger.messages["digest"].to_numpy(), tokens)
        loader = Loader(ledger.messages, opened.wholes, parsed, selection.firsts)
        if append.store:
            needed = selection.keep if numbers is None else selection.keep & (numbers < 0)
            loader.open_others(needed, append, copies_in(draft) / "again", executor)
        texts = Texts(tokens, selection.firsts, loader, None if numbers is None else append.store, numbers)
    summary = summary_of(selection, int(ledger.files["members"].sum()), ledger.counted(of_messages=False))
    clear = partial(_remove_mail, parsed, draft)
    tensor, index = build(selection, columns, texts, summary, options, recipe, draft, executor, clear)
    if options.append:
        tensor = replace(
            tensor, summary=with_notes(tensor.summary, append.changes(selection, lost, newly_parsed))
        )

    # A Maildir's files are too many for a manifest, and the index names them.
    is_shared = ~pl.col("is_alone") | (pl.col("member") != "")
    shared = ledger.messages.select(pl.col("file").filter(is_shared).unique().sort()).to_series()
    sources = index.description() | {"files": [{"name": name} for name in shared], "ledger": described}
    commit_tensor(draft, tensor, sources, [*index.arrays, *arrays])


def _gathered(
    ledger: Ledger, options: MailOptions, draft: Draft, executor: Executor
) -> tuple[Ledger, list[Parsed]]:
    """Cut the messages into parts, which are the same after an append as after a fresh ingest."""
    if ledger.messages.is_empty():
        return ledger, []
    cuts = cut_messages(ledger.messages["size"].to_numpy(), ledger.messages["is_alone"].to_numpy())
    calls = [
        (
            shares,
            draft.scratch / f"parsed-{at}",
            None if options.has_filters else (draft.folder, headers_group(at)),
        )
        for at, shares in enumerate(ledger.shares(cuts))
    ]
    parsed = executor.map(gather, calls, "linking")
    messages = ledger.messages.with_columns(record=pl.int_range(pl.len()))
    return replace(
        ledger, messages=messages, headers=[part.headers for part in parsed if part.headers]
    ), parsed


def _selected(
    ledger: Ledger, parsed: Sequence[Parsed], roster: Roster, options: MailOptions, files: Sequence[object]
) -> Selection:
    skipped, unread = ledger.counted(of_messages=True), ledger.counted(of_messages=False)
    if not (skipped or any(len(part.addresses) for part in parsed)):
        nothing = no_entries(files, "no message with an address was found", unread)
        hint = "convert UTF-16 or lines that end in a bare CR first"
        raise InputError(f"{nothing}; {hint}") if "not mail" in unread else nothing
    if not parsed:
        raise no_entries(files, f"all {skipped.total():,} messages were skipped", skipped)
    selection = Selection(parsed, ledger.messages, skipped, People(parsed, roster, options), options)
    if not selection.keep.any():
        raise no_entries(files, f"all {selection.read:,} messages were skipped", selection.skipped)
    return selection


def _remove_mail(parsed: Sequence[Parsed], draft: Draft) -> None:
    """Delete the scratch files that tell of every message, so that a later kill leaves none of them."""
    copies_in(draft).remove()
    draft.scratch.remove_files(part.details.file.path for part in parsed)


def _details(
    selection: Selection, ledger: Ledger, parsed: Sequence[Parsed], messages: np.ndarray
) -> dict[str, np.ndarray]:
    firsts = selection.firsts
    owners = firsts.searchsorted(messages, "right") - 1
    texts = pl.concat(
        parsed[at].details.read()[messages[owners == at] - firsts[at]] for at in np.unique(owners)
    )
    columns = [all_decoded(texts["subject"]), texts["id"], *ledger.messages[messages]]
    return {column.name: column.to_numpy() for column in columns} | {"content": selection.contents[messages]}
