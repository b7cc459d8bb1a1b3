"""Roles and their traffic as text for people."""

from tensormill.cli.views.fields import Facts, Lines, ModelText, fitted, heading, ranked
from tensormill.spec.wording import amount

_BARS = "▁▂▃▄▅▆▇█"
_MOST_BARS = 80


def _bars(activity: list[float]) -> str:
    """Return a bar for each slice, or for the busiest of a few. A role that is all but idle gets a dot."""
    step, sizes = -(-len(activity) // _MOST_BARS), list(map(abs, activity))
    peak = max(sizes) or 1
    levels = (round(max(sizes[at : at + step]) / peak * len(_BARS)) for at in range(0, len(sizes), step))
    return "".join(("." + _BARS)[level] for level in levels)


def _traffic(result: Facts, ids: list[int]) -> Lines:
    units, counted = result["units"], result["counted"]
    peak = max(abs(value) for row in result["traffic"] for value in row)

    def beside(modelled: float, count: float | None) -> str:
        return amount(modelled, peak) if count is None else f"{amount(modelled, peak)} ({amount(count)})"

    yield "traffic, from members of the row's role to members of the column's"
    yield f"  by the model, in {units['traffic']}"
    if counted:
        yield f"  in brackets as counted in the data, in {units['counted']}"
    else:
        yield "  this model holds no counts from the data; to get them, fit again with it as --init"
    rows = zip(result["traffic"], counted or [[None] * len(ids)] * len(ids), strict=True)
    cells = [list(map(str, ids)), *(list(map(beside, *row)) for row in rows)]
    width = 3 + max(len(cell) for row in cells for cell in row)
    for name, row in zip(["", *ids], cells, strict=True):
        yield f"{name:>6}" + "".join(f"{cell:>{width}}" for cell in row)
    if result["counted_without_role"]:
        yield f"  also counted: {amount(result['counted_without_role'])} from or to those with no role"
    if result["disagreement"]:
        yield f"  note: {result['disagreement']}"
    if result["asymmetries"]:
        yield "largest asymmetries"
    for pair in result["asymmetries"]:
        sent, returned = (beside(pair[way], pair[f"counted_{way}"]) for way in ("sent", "returned"))
        net = amount(pair["net"], peak)
        yield f"{pair['from']:>6} to {pair['to']}: {sent} sent, {returned} returned, net {net}"


def _roles(result: Facts) -> Lines:
    ids, profiles = [role["component"] for role in result["components"]], result["profiles"]
    for role in result["components"]:
        members, _, *slices = role["modes"].items()
        yield heading("role", role)
        others = {"not people": role["lists_and_robots"]} if role.get("lists_and_robots") else {}
        yield from ranked({"members": members[1], **others, **dict(slices)}, "loading", "6.3f")
    yield from _traffic(result, ids)
    if profiles:
        yield f"activity by {profiles['mode']}, {profiles['labels'][0]} to {profiles['labels'][-1]}"
        for number, activity in zip(ids, profiles["activity"], strict=True):
            yield f"{number:>6}  {_bars(activity)}"


DEDICOM = ModelText(fitted, {"roles": _roles})
