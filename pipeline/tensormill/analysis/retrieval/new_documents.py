"""New documents, read and counted as a model's own were."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.analysis.retrieval.new_terms import NO_LANGUAGE
from tensormill.analysis.retrieval.text_space import Vocabulary
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.workspace import Workspace
from tensormill.ingest.errors import MissingColumnsError
from tensormill.ingest.io.files import name_parts
from tensormill.ingest.readers.text.reader import read
from tensormill.ingest.readers.text.sources import TABLES
from tensormill.ingest.wording import shortened, unread_warnings
from tensormill.kernels.coordinates import Entries, merge
from tensormill.recipes.columns import from_strings
from tensormill.recipes.spellings import spelling_columns
from tensormill.spec.errors import InputError, TensormillWarning
from tensormill.spec.languages import language_code
from tensormill.spec.options.retrieval import NewDocumentOptions
from tensormill.spec.options.text import DocumentOptions, TextOptions
from tensormill.spec.wording import some_of
from tensormill.store.arrays import METADATA, loaded
from tensormill.store.generations import Draft, Generation
from tensormill.store.input_files import FrameFile, find_files
from tensormill.store.location import Location
from tensormill.store.modes import Mode
from tensormill.store.recipe import Recipe
from tensormill.store.tensors import Measure, MemoryPartition, TensorData, read_tensor

_INHERITED = ("id", "keep", "entities", "entity_separator", "language_column", "split")


def count_texts(vocabulary: Vocabulary, texts: Sequence[str], language: str | None) -> TensorData:
    if vocabulary.languages:
        vocabulary.number_of(language)
    kept, _ = vocabulary.tokeniser.set_aside(from_strings(texts))
    counted, spellings = vocabulary.tokeniser.count_and_spell(kept, language)
    labels = np.array(counted.labels.to_pylist(), object)
    indices = np.stack([counted.terms, counted.documents]).astype(np.uint32)
    entries = Entries(*merge(indices, counted.counts.astype(np.float64)))
    modes = (
        Mode("term", len(labels), labels, columns=spelling_columns(spellings)),
        Mode("document", len(texts)),
    )
    counts = TensorData(modes, [MemoryPartition(entries, Measure.of(entries))] if len(labels) else [])
    if not _usual_layout(vocabulary).get("language_column"):
        return counts
    return _in_language(counts, language or vocabulary.tokeniser.recipe["language"])


def _usual_layout(vocabulary: Vocabulary) -> dict[str, Any]:
    """Return the options that described the index's own documents."""
    described, recipe = vocabulary.model.input, vocabulary.model.input.recipe.stored
    if vocabulary.languages:  # The training corpus says nothing of how a collection is laid out.
        return {"language_column": "language", **(described.layout or {})}
    if described.recipe.reader != "text":
        return {}
    layout = {name: recipe[name] for name in _INHERITED if name in recipe}
    if recipe["text_columns"] != ["text"]:  # Naming the usual column would make tables of some text files.
        layout["text"] = recipe["text_columns"]
    return layout | ({"language_column": "language"} if recipe.get("in_language") else {})


def named_layout(options: NewDocumentOptions) -> dict[str, Any]:
    """Return what a new collection remembers for the documents that join it later."""
    return options.model_dump(
        mode="json", include=options.model_fields_set & {"text", *_INHERITED}, exclude_none=True
    )


def count_files(
    vocabulary: Vocabulary, options: NewDocumentOptions, root: Location, work: Workspace
) -> TensorData:
    """Count the files into a store at `root`. Columns that are not named are those of the model's own."""
    recipe, usual = vocabulary.model.input.recipe, _usual_layout(vocabulary)
    for language in filter(None, (options.language, *options.in_language) if vocabulary.languages else ()):
        vocabulary.number_of(language)
    overruled = usual.pop("language_column", None) if options.language or options.in_language else None
    files = find_files(options.files, of="text") if options.files or not options.in_language else []
    stored = [file for file in files if not isinstance(file, FrameFile)]
    kinds = {name_parts(file)[1] for file in stored}
    if recipe.stored.get("format") == "lines" and kinds == {"txt"}:
        usual["format"] = "lines"
    if recipe.is_mail and not (options.format or kinds <= TABLES.keys()):
        raise InputError(
            "new mail would be read as plain text, a mailbox as one document: only `add` and `transform` "
            "read mail, for a model of `--tensor messages`. For documents that are not mail, give --format"
        )
    given = options.model_dump(include=options.model_fields_set & DocumentOptions.model_fields.keys())
    # A dump has only the names of frames.
    reading = TextOptions.parse(usual | given).model_copy(update={"in_language": options.in_language})
    tokens = vocabulary.tokeniser.recipe
    fallback = options.language or (NO_LANGUAGE if vocabulary.languages else tokens["language"])
    draft = working_draft(root, stored, work.executor)
    try:
        read(files, reading, Recipe.parse({"text": tokens | {"language": fallback}}), draft, work.executor)
    except MissingColumnsError as error:
        raise InputError("; ".join([str(error), *_remedies(error.columns, reading)])) from None
    counts = read_tensor(Generation.open(root))
    for message in shortened(unread_warnings(counts.summary["files_unread"], counts.summary["rows_skipped"])):
        warnings.warn(message, TensormillWarning, stacklevel=2)
    if not overruled or reading.in_language or reading.language_column:
        return counts
    _check_one_language(counts.modes[1], overruled, fallback)
    return _in_language(counts, fallback)


def working_draft(root: Location, files: Sequence[Location], executor: Executor) -> Draft:
    """Return the draft of a tensor at `root`, having checked that the workers see it and the `files`."""
    # Not `drafting`, which refuses a place inside a store: this one is scratch, and goes with that.
    draft = Draft.of_working_tensor(root)
    (draft.folder / METADATA).write(b"{}")
    executor.check_sees([draft.folder / METADATA, *files])
    return draft


def _remedies(missing: Sequence[str], reading: TextOptions) -> list[str]:
    """Return what to do about `missing` columns, which the user may never have named."""
    remedies: dict[str, Sequence[str | None]] = {
        "give their language with --language, --language-column or --in-language": [reading.language_column],
        "pass --id none to number them": [reading.id],
        "pass --entities none if they list no entities": [entity.column for entity in reading.entity_columns],
        "pass --keep none to keep no columns": reading.keep or (),
    }
    return [remedy for remedy, names in remedies.items() if any(name in missing for name in names)]


def _check_one_language(documents: Mode, column: str, language: str) -> None:
    for name in (name for name in documents.columns if name.casefold() == column.casefold()):
        stated = set(map(language_code, set(loaded(documents.columns[name]))))
        if others := sorted(stated - {language_code(language), ""}):
            raise InputError(
                f"language is {language}, but the column {name!r} also has {some_of(others)}: "
                f"pass --language-column {name} to follow it, or --keep none to ignore it"
            )


def _in_language(counts: TensorData, language: str) -> TensorData:
    terms, documents = counts.modes
    columns = {name: column for name, column in documents.columns.items() if name.casefold() != "language"}
    columns["language"] = np.full(documents.length, language_code(language), object)
    return replace(counts, modes=(terms, replace(documents, columns=columns)))
