"""The order of an append's files, where it decides the result: that of a fresh ingest of them all."""

import glob
import heapq
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from fsspec.utils import glob_translate

from tensormill.spec.frames import GivenFrame
from tensormill.store.location import Location


def named_places(paths: Sequence[Any]) -> list[str]:
    """Return the folders, each with a final slash, and the wildcards among the paths."""
    places = (Location.of(path) for path in paths if not isinstance(path, GivenFrame))
    return [
        f"{str(place).rstrip('/')}/" if is_folder else str(place)
        for place in places
        if (is_folder := place.is_folder) or (glob.has_magic(place.path) and not place.exists())
    ]


def places_of(names: Sequence[str], places: Sequence[str]) -> dict[str, str]:
    """Return the widest folder, or else the wildcard, that stands for each name that has one."""
    if not places:
        return {}
    ranked = sorted(places, key=lambda place: (not place.endswith("/"), len(place)))
    patterns = (
        re.escape(place)
        if place.endswith("/")
        else f"{glob_translate(place)}|{glob_translate(f'{place}/**')}"
        for place in ranked
    )
    matches = map(re.compile("|".join(f"({pattern})" for pattern in patterns)).match, names)
    pairs = zip(names, matches, strict=True)
    return {name: ranked[match.lastindex - 1] for name, match in pairs if match and match.lastindex}


def in_order(earlier: Sequence[str], given: Sequence[str], places: Sequence[str]) -> list[str]:
    """Return all the names. Those of one of the `places`, a folder or a wildcard, are together and sorted."""
    if set(earlier) <= set(given):
        return list(given)
    names = list(dict.fromkeys([*earlier, *given]))
    place_of, members = places_of(names, places), defaultdict(list)
    for name in names:
        members[place_of.get(name, name)].append(name)
    old, new = (list(dict.fromkeys(place_of.get(name, name) for name in one)) for one in (earlier, given))
    return [name for place in _merged(old, new) for name in sorted(members[place])]


def _merged(earlier: list[str], given: list[str]) -> list[str]:
    """Put the earlier names that are not given behind the name that they followed.

    Where they meet new names there, both are sorted together, as they are by a shell's wildcard.
    """
    if not (shared := set(earlier) & set(given)):
        return earlier + given
    old, new = _runs(earlier, shared), _runs(given, shared)
    merged = list(heapq.merge(old[None], new[None]))
    for anchor in filter(shared.__contains__, given):
        merged += [anchor, *heapq.merge(old[anchor], new[anchor])]
    return merged


def _runs(names: list[str], anchors: set[str]) -> dict[str | None, list[str]]:
    """Return the names that follow each anchor, and under None those before the first."""
    runs: dict[str | None, list[str]] = defaultdict(list)
    anchor = None
    for name in names:
        if name in anchors:
            anchor = name
        else:
            runs[anchor].append(name)
    return runs
