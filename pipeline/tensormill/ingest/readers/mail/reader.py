"""The steps of `ingest mail`: parse, select, index, make rows, and assemble those as any table's."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.resources import return_freed_memory
from tensormill.ingest.append.inputs import copies_in
from tensormill.ingest.io.memory import limit_tasks
from tensormill.ingest.readers.mail.building import build
from tensormill.ingest.readers.mail.charsets import all_decoded
from tensormill.ingest.readers.mail.indexing import write_index
from tensormill.ingest.readers.mail.mailboxes import Stretch, in_parts, open_files, read_part
from tensormill.ingest.readers.mail.parsing import Parsed, parse_part, read_details, remove_details
from tensormill.ingest.readers.mail.people import People, Roster
from tensormill.ingest.readers.mail.selection import Selection
from tensormill.ingest.readers.mail.summary import no_entries, summary_of
from tensormill.ingest.readers.text.token_recipe import token_recipe
from tensormill.spec.errors import InputError
from tensormill.spec.options.mail import MailOptions
from tensormill.store.generations import Draft
from tensormill.store.location import Location
from tensormill.store.recipe import Recipe
from tensormill.store.tensors import commit_tensor


def read(
    files: Sequence[Location], options: MailOptions, recipe: Recipe, draft: Draft, executor: Executor
) -> None:
    limit_tasks(executor, 3)
    roster = Roster.read(options)
    tokens = None if options.tensor == "graph" else token_recipe(options, draft.scratch / "lists")
    wholes, unread = open_files(files, copies_in(draft), executor)
    parts = in_parts(wholes, unread)
    calls = [(part, options.recipients, draft.scratch / f"parsed-{at}") for at, part in enumerate(parts)]
    parsed = executor.map(parse_part, calls, "reading")
    return_freed_memory()
    unread = sum((part.skipped_files for part in parsed), unread)
    if not any(len(part.addresses) or part.skipped for part in parsed):
        nothing = no_entries(files, "no message with an address was found", unread)
        hint = "convert UTF-16 or lines that end in a bare CR first"
        raise InputError(f"{nothing}; {hint}") if "not mail" in unread else nothing
    selection = Selection(parsed, People(parsed, roster, options), options)
    if not selection.keep.any():
        raise no_entries(files, f"all {selection.read:,} messages were skipped", selection.skipped)

    columns = write_index(selection, partial(_details, selection, parts, parsed), draft.folder)
    texts = None
    if tokens is not None:
        from tensormill.ingest.readers.mail.terms import Texts

        def loader(messages: np.ndarray) -> Any:
            at = selection.firsts.searchsorted(messages[0], "right") - 1
            return partial(_load, parts[at], parsed[at].folder, messages - selection.firsts[at])

        texts = Texts(tokens, selection.firsts, loader)
    summary, clear = summary_of(selection, len(wholes), unread), partial(_remove_mail, parsed, draft)
    tensor, index = build(selection, columns, texts, summary, options, recipe, draft, executor, clear)
    # A Maildir's files are too many for a manifest, and the index names them.
    mailboxes = {part[at].file for part, result in zip(parts, parsed, strict=True) for at in result.shared}
    sources = index.description() | {"files": [{"name": name} for name in sorted(mailboxes)]}
    commit_tensor(draft, tensor, sources, index.arrays)


def _remove_mail(parsed: Sequence[Parsed], draft: Draft) -> None:
    """Delete the scratch files that tell of every message, so that a later kill leaves none of them."""
    copies_in(draft).remove()
    remove_details([part.folder for part in parsed])


def _details(
    selection: Selection, parts: Sequence[Sequence[Stretch]], parsed: Sequence[Parsed], messages: np.ndarray
) -> dict[str, np.ndarray]:
    owners, tables = selection.firsts.searchsorted(messages, "right") - 1, []
    for at in np.unique(owners):
        details = read_details(parsed[at].folder, messages[owners == at] - selection.firsts[at])
        names = [(stretch.file, stretch.member.name) for stretch in parts[at]]
        places = pl.DataFrame(names, ["file", "member"], orient="row")
        tables.append(details.with_columns(all_decoded(details["subject"]), *places[details["stretch"]]))
    return {column.name: column.to_numpy() for column in pl.concat(tables)}


def _load(part: Sequence[Stretch], folder: Location, rows: np.ndarray) -> tuple[list[bytes], pl.Series]:
    details = read_details(folder, rows)
    digests = details["digest"].to_list()
    found = read_part(part).by_digest(set(digests))
    if not found.keys() >= set(digests):
        raise InputError(f"{part[0].file} changed while it was being read")
    return [found[digest] for digest in digests], details["subject"]
