"""Finding the label maps of a .tns file by their names."""

import re
from collections.abc import Sequence

from tensormill.ingest.io.files import name_parts
from tensormill.store.location import Location

MAP_NAME = re.compile(r"(?:(?P<tensor>.*)\.)?mode-(?P<mode>[1-9]\d*)(?:-(?P<name>.+))?", re.IGNORECASE)


def maps_in(folder: Location, stems: Sequence[str] | None) -> list[Location]:
    """Return the maps of a tensor whose files have these `stems`, or with None those of any tensor.

    They are named after its first file, or are FROSTT's unnamed ones if no other tensor could own them.
    """
    by_owner: dict[str | None, list[Location]] = {}
    tensors = set()
    for name in folder.children():
        stem, extension, _ = name_parts(folder / name)
        if extension == "map" and (match := MAP_NAME.fullmatch(stem)):
            by_owner.setdefault(match["tensor"], []).append(folder / name)
        elif extension == "tns":
            tensors.add(stem)
    if stems is None:
        return [file for files in by_owner.values() for file in files]
    return by_owner.get(stems[0]) or (by_owner.get(None, []) if tensors.issubset(stems) else [])
