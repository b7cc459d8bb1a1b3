"""Roles and their flows as text for people."""

from collections.abc import Iterator
from typing import Any

from tensormill.cli.fields import Views, heading, notes, ranked

_BARS = "▁▂▃▄▅▆▇█"
_MOST_BARS = 80


def _bars(activity: list[float]) -> str:
    """One bar for each slice, or for the busiest of a few. A role that is all but idle gets a dot."""
    step, sizes = -(-len(activity) // _MOST_BARS), list(map(abs, activity))
    peak = max(sizes) or 1
    levels = (round(max(sizes[at : at + step]) / peak * len(_BARS)) for at in range(0, len(sizes), step))
    return "".join(("." + _BARS)[level] for level in levels)


def _roles(result: dict[str, Any]) -> Iterator[str]:
    ids, profiles = [role["component"] for role in result["components"]], result["profiles"]
    for role in result["components"]:
        members, _, *slices = role["modes"].items()
        yield heading("role", role)
        yield from ranked({"members": members[1], **dict(slices)}, "loading", "6.3f")
    yield "flow, from the row's role to the column's"
    yield " " * 6 + "".join(f"{number:>11}" for number in ids)
    for number, row in zip(ids, result["flow"], strict=True):
        yield f"{number:>6}" + "".join(f"{value:>11.4g}" for value in row)
    if result["asymmetries"]:
        yield "largest asymmetries"
    for pair in result["asymmetries"]:
        yield "{from:>6} to {to}: {sent:.4g} sent, {returned:.4g} returned, net {net:.4g}".format(**pair)
    if profiles:
        yield f"activity by {profiles['mode']}, {profiles['labels'][0]} to {profiles['labels'][-1]}"
        for number, activity in zip(ids, profiles["activity"], strict=True):
            yield f"{number:>6}  {_bars(activity)}"
    yield from notes(result)


VIEWS: Views = {"roles": _roles}
