"""What a model and each of its components explain, in words, the same in a terminal and in a report."""

from collections.abc import Iterator, Mapping
from typing import Any

from tensormill.spec.wording import amount

Facts = Mapping[str, Any]
_LITTLE = 0.25


def _percent(share: float) -> str:
    """Return a share that is not rounded to nothing or to everything."""
    return f"{share:.0%}" if 0.0995 <= share < 0.99 else f"{share:z.1%}"


def explained(metrics: Facts) -> str | None:
    """Return how much of the data a model with these metrics explains, if it has a relative error."""
    if "relative_error" not in metrics:
        return None
    if within := metrics.get("within_communities"):  # Their relative error is that of the cores alone.
        found, chance = _percent(within["share"]), _percent(within["by_chance"])
        return f"{found} of the edges' weight as ties within a community, where chance gives {chance}"
    share = max(0.0, 1 - metrics["relative_error"] ** 2 / metrics.get("observed_variation", 1))
    if "observed_variation" in metrics:
        text = f"{_percent(share)} of how the observed entries vary about their mean"
    else:
        text = f"{_percent(share)} of the data's squared norm"
    if (deviance := metrics.get("deviance_explained")) is not None:
        text += f", and {_percent(deviance)} of the deviance that the labels' totals leave"
    if max(share, deviance or 0) < _LITTLE:
        text += "; so it says little of any one cell"
    return text


def account(component: Facts) -> Iterator[str]:
    """Yield what a component of a listing accounts for, and whether other starts found it."""
    if "amount" in component:
        size = component["amount"]
        size = f"{amount(round(size) if 100 <= size < 1e9 else size)} {component['unit']}".strip()
        if component["share_of"] == "total":
            yield f"{size}, {_percent(component['share'])} of all"
        else:
            yield f"{_percent(component['share'])} of the squared norm, about {size}"
    elif "share" in component:
        whole = "the weighted total" if component["share_of"] == "total" else "the squared norm"
        yield f"{_percent(component['share'])} of {whole}"
    if "found_by" in component:
        found, others = component["found_by"], component["other_starts"]
        yield f"found by {found} of {others} other start{'s' if others > 1 else ''}"


def changes(metrics: Facts) -> Iterator[str]:
    """Yield what a refit changed, and why."""
    if ridge := metrics.get("refit_ridge"):
        yield f"components cancelled, so the fit has a ridge of {ridge:g}"
    for pair in metrics.get("heavy_pairs", ()):
        ends = (" or " if pair["either"] else " with ").join(map(" ".join, pair["labels"].items()))
        size = f" ({amount(pair['amount'])} {metrics['unit']})" if "amount" in pair else ""
        yield f"{ends}{size} took a whole component, so it counts 1/{1 / pair['scale']:,.0f} in the fit"
