"""Choosing how to read some files: the first step of their job, and the files that it is given."""

import glob
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensormill.ingest.formats.samples import evenly
from tensormill.ingest.readers.label_names import name_columns
from tensormill.recipes.stop_words import snowball_lists
from tensormill.recipes.times import TimeRule
from tensormill.spec.errors import InputError, redact
from tensormill.spec.modes import ModeColumn
from tensormill.spec.options.findings import ExploreOptions
from tensormill.spec.options.ingest import TableOptions
from tensormill.spec.options.text import TextOptions
from tensormill.spec.wording import some_of
from tensormill.store.input_files import find_files
from tensormill.store.location import Location, absolute
from tensormill.store.tensors import TensorData
from tensormill.workflow.exploring.columns import LogColumns, prose_choice
from tensormill.workflow.exploring.material import Material, Tables, main_tables, recognise
from tensormill.workflow.jobs import Step

_SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 200, 2000


class Reading(NamedTuple):
    reader: str
    inputs: list[str]
    options: dict[str, Any]
    reasons: list[str]
    names: Sequence[str] = ()
    """The tables that name a log's labels."""


def choose_reading(paths: list[str], options: ExploreOptions, given: Mapping[str, Any]) -> Reading:
    """Return how to read the files. `given` are options of the ingest that the user has set."""
    material = recognise(files := find_files(paths, of="mail"))
    is_log = bool(options.modes or options.value)
    sort = "table" if is_log else "documents" if given.get("format") == "text" else material.sort
    if sort == "mail":
        others = _of_other_sorts(material, sort, "are not read")
        return Reading("mail", paths, {"tensor": "messages"}, ["The files are read as mail.", *others])
    if sort == "documents":
        # A budget among reports, or one file in an old encoding, must not stop the rest from being read.
        reasons = ["Each file is read as a document. Any that cannot be read is counted in the report."]
        reasons += _of_other_sorts(material, sort, "count as one document each")
        return Reading("text", paths, {"format": "text", "skip_bad_rows": True}, reasons)
    tables = main_tables(files, material, given, [ModeColumn.parse(mode).column for mode in options.modes])
    inputs, left_out = _inputs(paths, files, tables)
    if not is_log and (choice := prose_choice(tables.sample)):
        return Reading("text", inputs, choice.options, choice.reasons + left_out)
    rule = TimeRule(given.get("time_format"), given.get("date_order"))
    try:
        chosen, reasons = LogColumns(tables.sample, rule).choice(options.modes, options.value)
    except InputError as error:
        raise InputError(f"{tables.files[0]}: {error}") from None
    chosen |= {"separator": "space"} if tables.sample.is_spaced else {}
    modes = [ModeColumn.parse(mode).name for mode in chosen["modes"]]
    names = [
        file for file, other in tables.others.items() if name_columns(other.rows.columns, modes, str(file))
    ]
    reasons += [f"The labels get their names from {file.name}." for file in names]
    return Reading("table", inputs, chosen, reasons + left_out, list(map(absolute, names)))


def _of_other_sorts(material: Material, sort: str, fate: str) -> list[str]:
    """Return a sentence on the mail and the tables among files of another sort."""
    names = [file.name for file, own in material.sorts.items() if own in {"mail", "table"} - {sort}]
    return (
        [f"These are mail or tables, which {fate} unless you explore them alone: {some_of(names)}."]
        if names
        else []
    )


def _inputs(paths: list[str], files: list[Location], tables: Tables) -> tuple[list[str], list[str]]:
    """Return what ingest is given, and a sentence on any files that this leaves out."""
    chosen = set(tables.files)
    if not (others := [file.name for file in files if file not in chosen]):
        return paths, []
    sentence = f"These files lack those columns, and are not read as rows: {redact(some_of(others))}."
    first = tables.files[0]
    pattern = absolute(first.parent / f"*.{first.name.partition('.')[2]}")
    if not glob.has_magic(first.path) and "." in first.name and set(find_files([pattern])) == chosen:
        return [pattern], [sentence]  # Then the job finds later files by itself.
    return list(map(absolute, tables.files)), [
        f"{sentence} The job lists the others, so only explore finds new ones."
    ]


def inputs_for(ingest: Step, paths: list[str], options: ExploreOptions) -> tuple[list[str], list[str]]:
    """Return which of the files the first step of an earlier job can read, as `_inputs` does."""
    earlier = ingest.options
    _refuse_other_choices(earlier, options)
    if isinstance(earlier, TableOptions):
        wanted = earlier.wanted
    elif isinstance(earlier, TextOptions) and earlier.names_columns and earlier.format != "text":
        wanted = earlier.required
    else:
        return paths, []
    if len(files := find_files(paths, of="mail")) == 1:
        return paths, []
    return _inputs(paths, files, main_tables(files, recognise(files), dict(earlier), wanted))


def _refuse_other_choices(earlier: Any, options: ExploreOptions) -> None:
    modes = earlier.columns if isinstance(earlier, TableOptions) else ()
    asked = list(map(ModeColumn.parse, options.modes))
    # The job has the unit that was chosen for a time which is given without one.
    has_modes = not asked or (
        len(asked) == len(modes)
        and all(one in (mode, mode._replace(unit=None)) for one, mode in zip(asked, modes, strict=True))
    )
    value = (earlier.value if modes else None) or "none"
    if not has_modes or (options.value or value).casefold() != value.casefold():
        raise InputError(
            "this folder's job has other modes or another value; choose another folder, or pass --overwrite"
        )


def language_of(tensor: TensorData) -> str:
    """Return the language whose function words some of the texts use most; or English, unless by far."""
    texts = (
        tensor.contents.texts_at(np.array(evenly(tensor.shape[1], _SAMPLED_TEXTS))) if tensor.contents else []
    )
    words = re.findall(r"[^\W\d]{2,}", " ".join(text[:_SAMPLED_CHARACTERS] for text in texts).lower())
    uses = {
        language: sum(map(set(listed).__contains__, words)) for language, listed in snowball_lists().items()
    }
    best = max(uses, key=uses.__getitem__)
    return best if uses[best] > max(2 * uses["en"], 0.15 * len(words)) else "en"
