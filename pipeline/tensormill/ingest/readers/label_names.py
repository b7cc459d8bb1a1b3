"""Tables that say what people call the labels of a mode, such as the stations of a log."""

from collections.abc import Sequence

from tensormill.ingest.formats.column_names import find_columns
from tensormill.ingest.formats.samples import sample_table
from tensormill.spec.errors import InputError
from tensormill.store.input_files import find_files


def name_columns(header: Sequence[str], modes: Sequence[str], where: str) -> dict[str, list[int]]:
    """Return, for each mode that a table with this header names, the places of its labels and names."""
    found = {mode: find_columns([mode, "name"], header, where) for mode in modes}
    return {
        mode: list(places.values())
        for mode, places in found.items()
        if places and len({*places.values()}) > 1
    }


def label_names(paths: Sequence[str], modes: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return, by mode, the name of each label that the tables have."""
    names: dict[str, dict[str, str]] = {}
    for file in find_files(paths) if paths else ():
        rows = sample_table(file, {}, is_whole=True).rows
        if not (columns := name_columns(rows.columns, modes, str(file))):
            raise InputError(f"names: {file} needs a column `name`, and one of {', '.join(modes)}")
        for mode, places in columns.items():
            names.setdefault(mode, {}).update(pair for pair in rows[:, places].iter_rows() if pair[1])
    return names
