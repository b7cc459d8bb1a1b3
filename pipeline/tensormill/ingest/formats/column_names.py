"""Finding the columns that the user names among those of a header."""

import re
from collections.abc import Sequence
from functools import lru_cache

from tensormill.ingest.errors import MissingColumnsError
from tensormill.spec.errors import InputError


@lru_cache  # Many small files have one header.
def fold_name(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name.strip().casefold())


def find_columns(wanted: Sequence[str], header: Sequence[str], where: str) -> dict[str, int] | None:
    """Return each wanted name's position: exact, or else but for case, spaces, hyphens and underscores."""
    found = {}
    for name in wanted:
        places = [at for at, column in enumerate(header) if column == name]
        found[name] = places or [at for at, text in enumerate(header) if fold_name(text) == fold_name(name)]
        if not found[name]:
            return None
    for name, places in found.items():
        if len(places) > 1:
            raise InputError(f"{where}: {len(places)} columns are named {name!r}")
    return {name: places[0] for name, places in found.items()}


def require_columns(wanted: Sequence[str], header: Sequence[str], where: str) -> dict[str, int]:
    if (places := find_columns(wanted, header, where)) is None:
        raise missing_columns(wanted, header, where)
    return places


def missing_columns(wanted: Sequence[str], header: Sequence[str], where: str, remedy: str = "") -> InputError:
    known = {fold_name(name) for name in header}
    missing = [name for name in wanted if fold_name(name) not in known]
    if any(":" in name for name in missing):
        remedy = (
            "; time bins are hour, day, week, month, quarter and year, minutes that divide an hour, "
            f"such as 15min, and hour_of_day, weekday and month_of_year{remedy}"
        )
    listed = ", ".join(repr(name[:40]) for name in header[:30])
    message = f"{where}: no column {', '.join(map(repr, missing))} among {listed}{remedy}"
    return MissingColumnsError(message, missing)
