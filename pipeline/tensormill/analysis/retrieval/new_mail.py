"""New mail, read and counted as the messages of a model were."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tensormill.analysis.retrieval.known_mail import Correspondents, copies_among, distinct_labels
from tensormill.analysis.retrieval.new_documents import working_draft
from tensormill.analysis.retrieval.text_space import Vocabulary
from tensormill.engine.execution.executor import Executor
from tensormill.ingest.io.files import name_parts
from tensormill.ingest.readers.mail.reader import read
from tensormill.ingest.readers.text.sources import TABLES
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.recipes.selected_entries import selected
from tensormill.recipes.selection import narrowed
from tensormill.spec.errors import InputError, TensormillWarning
from tensormill.spec.options.ingest import recipe_of
from tensormill.spec.options.mail import MailOptions
from tensormill.spec.options.retrieval import NewDocumentOptions
from tensormill.spec.options.selection import SelectionOptions
from tensormill.spec.options.text import DocumentOptions
from tensormill.spec.wording import number_of
from tensormill.store.arrays import loaded
from tensormill.store.generations import Generation
from tensormill.store.input_files import FrameFile, find_files
from tensormill.store.location import Location
from tensormill.store.models import ModelData
from tensormill.store.recipe import Recipe, TokenRecipe
from tensormill.store.scratch import temporary_folder
from tensormill.store.tensors import Selection, TensorData, read_tensor

_INHERITED = ("keep", "attachments", "keep_copies", "domains", "exclude_lists", "keep_far_dates")
_PERIOD = ("since", "until")
_ONLY_OWN_WORDS = {"min_sent": 1}
"""This filter leaves out no sender. Like any filter of people, it keeps only the text that is counted."""
_UNKNOWN = "sender not among the model's people"


def mailboxes_for(model: ModelData, options: NewDocumentOptions) -> list[Location]:
    """Return the new files if they are to be read as mail, and otherwise none."""
    is_of_messages = model.input.recipe.is_mail and model.modes[1].name == "message"
    if not is_of_messages or options.format or options.in_language:
        return []
    files = find_files(options.files, of="mail")
    are_tables = all(isinstance(file, FrameFile) or name_parts(file)[1] in TABLES for file in files)
    return [] if are_tables else files


def count_mail(
    vocabulary: Vocabulary,
    files: Sequence[Location],
    people: Correspondents,
    options: NewDocumentOptions,
    root: Location,
    executor: Executor,
) -> TensorData:
    """Return term x message for the messages that pass the model's filters and are new to it."""
    model, tokens = vocabulary.model, vocabulary.tokeniser.recipe
    tokens = tokens | {"language": options.language or tokens["language"]}
    with temporary_folder() as spare:
        reading = _reading(model, people, options, spare / "aliases")
        mail = _ingested(files, reading, tokens, root / "mail", executor)

    columns = {name: loaded(column) for name, column in mail.modes[1].columns.items()}
    columns["sender"] = np.array([people.aliases.get(one, one) for one in columns["sender"]], object)
    messages = replace(mail.modes[1], labels=mail.modes[1].texts(), columns=columns)
    reasons = {} if reading.get("keep_copies") else copies_among(messages, mail.contents, model)
    if people.admitted is not None:
        reasons[_UNKNOWN] = np.array([sender not in people.admitted for sender in columns["sender"]])
    skipped, is_new = Counter[str](mail.summary["rows_skipped"]), np.ones(messages.length, bool)
    for reason, applies in reasons.items():
        skipped[reason] += int(np.count_nonzero(applies & is_new))
        is_new &= ~applies
    for note in _notes(mail.summary, skipped, people):
        warnings.warn(note, TensormillWarning, stacklevel=2)

    terms = np.zeros(0, np.intp)
    if mail.nnz:
        terms = executor.over(mail, _terms_used, is_new).total("counting", Tally.total).indices
    if not len(terms):
        counted = "; ".join(f"{count:,}: {reason}" for reason, count in (+skipped).most_common())
        problem = "no new message has a term" if is_new.any() else "every message was skipped"
        raise InputError(f"{problem} ({counted})" if counted else problem)
    where = {"term": mail.modes[0].texts(terms).tolist(), "message": messages.texts()[is_new].tolist()}
    whole = Selection.of(replace(mail, modes=(mail.modes[0], messages)))
    new = selected(narrowed(whole, SelectionOptions.parse({"where": where})), executor)
    labels = distinct_labels(new.modes[1].texts(), model.modes[1].texts())
    return TensorData(
        (new.modes[0], replace(new.modes[1], labels=labels)),
        new.partitions,
        summary={"rows_skipped": dict(+skipped), "files_unread": {}},
        contents=mail.contents and mail.contents.only(np.flatnonzero(is_new)),
    )


def _reading(
    model: ModelData, people: Correspondents, options: NewDocumentOptions, spare: Location
) -> dict[str, Any]:
    """Return the options of `ingest mail` for the new mail."""
    given = options.model_fields_set & DocumentOptions.model_fields.keys()
    if others := sorted(given - set(_PERIOD)):
        raise InputError(
            f"{others[0]} is not for mail, which is read as the model's own was. "
            "For documents that are not mail, give --format"
        )
    stored = model.input.recipe.stored
    reading = {name: stored[name] for name in (*_INHERITED, *_PERIOD) if name in stored}
    reading |= {name: getattr(options, name) for name in _PERIOD} if given else {}
    # A merge that the new mail alone suggests could join someone who was left out to someone who was not.
    reading |= {"tensor": "messages", "merge_people": False, "keep_text": bool(model.contents)}
    if people.admitted is not None:
        reading |= _ONLY_OWN_WORDS
    # The reader judges domains, so it must know whose an address outside them is.
    if people.aliases and reading.get("domains"):
        pairs = {"person": list(people.aliases.values()), "address": list(people.aliases)}
        spare.write(pl.DataFrame(pairs).write_csv().encode())
        reading["aliases"] = str(spare)
    return reading


def _ingested(
    files: Sequence[Location],
    reading: dict[str, Any],
    tokens: TokenRecipe,
    root: Location,
    executor: Executor,
) -> TensorData:
    options = MailOptions.parse(reading)
    recipe = Recipe.parse({"reader": "mail", **recipe_of(options), "text": tokens})
    read(files, options, recipe, working_draft(root, [], executor), executor)
    return read_tensor(Generation.open(root))


def _terms_used(entries: Entries, is_kept: np.ndarray) -> Tally:
    terms, messages = entries.indices
    return Tally.of(terms[is_kept[messages]])


def _notes(summary: dict[str, Any], skipped: Counter[str], people: Correspondents) -> list[str]:
    notes = [
        f"{number_of(count, f'{noun} was', f'{noun}s were')} not read: {reason}"
        for noun, key in (("file", "files_skipped"), ("attachment", "attachments_unread"))
        for reason, count in summary.get(key, {}).items()
    ]
    if undecodable := summary["undecodable_messages"]:
        notes.append(f"only the subject counts of {number_of(undecodable, 'message')} that cannot be decoded")
    if skipped[_UNKNOWN]:
        notes.append(
            f"the model does not keep whom {people.filters} left out, so only its own people are taken as "
            "senders: to take others, ingest all the mail and fit again"
        )
    if people.lacks_aliases:
        notes.append("the model's tensor was not found, so some merged addresses may count as other senders")
    return notes
