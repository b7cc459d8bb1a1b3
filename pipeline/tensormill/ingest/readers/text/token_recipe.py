"""The recipe of a `Tokeniser`. It holds the lists that the options name, so a store needs no other file."""

import itertools

from tensormill.ingest.errors import without_hints
from tensormill.ingest.formats.batches import all_batches
from tensormill.ingest.formats.column_names import fold_name
from tensormill.ingest.formats.delimited import delimited_parts
from tensormill.ingest.formats.detection import table_text
from tensormill.ingest.formats.dialects import Sample, by_header, headers
from tensormill.ingest.io.text_files import TextFile
from tensormill.recipes.entities import NameList, entity_label, entity_spelling, spacy_pipeline
from tensormill.recipes.tokens import RULES
from tensormill.spec.errors import InputError
from tensormill.spec.options.text import TextOptions
from tensormill.spec.options.tokens import TokenOptions
from tensormill.store.location import Location
from tensormill.store.recipe import TokenRecipe

MAX_LIST_BYTES = 32 << 20


@without_hints()
def token_recipe(options: TokenOptions, scratch: Location) -> TokenRecipe:
    if options.spacy:
        spacy_pipeline(options.spacy)
    # The stop words of two languages differ, which would unbalance translations.
    is_parallel = isinstance(options, TextOptions) and options.parallel
    return {
        "language": options.language,
        "stem": options.stem,
        "spacy": options.spacy,
        "rules": RULES,
        "stop_words": not is_parallel if options.stop_words is None else options.stop_words,
        "stop_list": _stop_list(_list_file(options.stop_list, scratch / "stop")) if options.stop_list else [],
        "names": _names(_list_file(options.names, scratch / "names")) if options.names else {},
        "numbers_in_topics": options.numbers_in_topics,
        "phrases": None if options.phrases else [],
    }


def _list_file(path: str, spare: Location) -> TextFile:
    file = table_text(Location.of(path), "utf-8", spare)
    if file.size > MAX_LIST_BYTES:
        raise InputError(f"{file.name} is larger than {MAX_LIST_BYTES >> 20} MiB, the limit for a list")
    try:
        file.read(0, file.size).decode()
    except UnicodeDecodeError as error:  # --encoding is that of the documents, so it would not help.
        raise InputError(f"{file.place(error.start)}: save this list as UTF-8") from None
    return file


def _stop_list(file: TextFile) -> list[str]:
    lines = file.text(file.start, file.size).splitlines()
    return sorted({word for line in lines for word in line.partition("#")[0].split()})


def _names(file: TextFile) -> dict[str, list[str]]:
    """Return each entity's phrases: its name, and its aliases. An entity may have several rows."""
    sample = Sample(file)
    if not (header := next((dialect.header for dialect, _ in headers(sample, ["type", "name"])), None)):
        raise InputError(f"{file.name} needs a header with the columns type and name, and perhaps aliases")
    columns = ["type", "name", *(name for name in header if fold_name(name) in ("alias", "aliases"))]
    spellings: dict[str, str] = {}
    names: dict[str, list[str]] = {}
    for batch in all_batches(delimited_parts(file, by_header(sample, columns))):
        rows = zip(*(batch.columns[column].to_pylist() for column in columns), strict=True)
        for row, (kind, name, *more) in itertools.compress(enumerate(rows), batch.keep):
            if not (kind.strip() and name.strip()) or ":" in kind:
                raise InputError(f"{batch.where(row)}: an entity needs a name, and a type without a colon")
            spelling = entity_spelling(kind, name)
            phrases = names.setdefault(spellings.setdefault(entity_label(spelling), spelling), [])
            phrases += filter(None, map(str.strip, [name, *"|".join(more).replace(";", "|").split("|")]))
    if not names:
        raise InputError(f"{file.name} lists no entity")
    NameList(names)  # Refuses a name that two entities share.
    return names
