"""Columns that a file takes from the folders above it, as Hive and Spark write them: `day=2024-01-02/`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

import pyarrow as pa

from tensormill.ingest.formats.batches import Batch, Part
from tensormill.ingest.formats.column_names import find_columns
from tensormill.recipes.columns import from_strings

_NULL = "__HIVE_DEFAULT_PARTITION__"


def partition_columns(path: str) -> dict[str, str]:
    """Return, by name, the value that each `name=value` folder of `path` gives to all the file's rows."""
    folders = (folder.partition("=") for folder in path.split("/")[:-1] if "=" in folder[1:])
    return {unquote(name): "" if value == _NULL else unquote(value) for name, _, value in folders}


def partition_values(wanted: Sequence[str], path: str) -> dict[str, str]:
    """Return the values of those `wanted` columns that the folders of `path` name."""
    columns = partition_columns(path)
    places = (find_columns([name], list(columns), path) for name in wanted) if columns else ()
    return {name: list(columns.values())[at] for place in places for name, at in (place or {}).items()}


def with_values(parts: list[Part], values: dict[str, str]) -> list[Part]:
    """Give `parts` a further column for each of `values`."""
    return [_PartitionedPart(part, values, part.size) for part in parts] if values else parts


def without_values(part: Part) -> tuple[Part, dict[str, str]]:
    """Undo `with_values`: return the part that reads the file, and the further columns."""
    if not isinstance(part, _PartitionedPart):
        return part, {}
    inner, values = without_values(part.part)
    return inner, values | part.values


@dataclass(frozen=True)
class _PartitionedPart:
    part: Part
    values: dict[str, str]
    size: int

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        for batch in self.part.batches(lenient=lenient):
            for name, value in self.values.items():
                batch.columns[name] = pa.repeat(from_strings([value])[0], batch.size)
            yield batch
