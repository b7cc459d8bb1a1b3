"""Topics by period or category, as text."""

from tensormill.cli.views.fields import Facts, Lines, skipped
from tensormill.spec.wording import number_of

_COLUMNS, _LABEL_LENGTH = 10, 30


def lines(found: Facts) -> Lines:
    """Yield each series' peak, and before that every figure if the column was asked for."""
    groups = number_of(found["groups"], found["unit"] or "value")
    yield (
        f"prevalence by {found['column']}: the mean share of a document, "
        f"over {found['counted']:,} documents in {groups}"
    )
    yield from skipped(found)
    has_sides = any(series["side"] for series in found["series"])
    pattern = ".2%" if has_sides else ".1%"
    if has_sides:
        yield "a component's + and - sides are counted apart; a share is a squared cosine"
    if found["is_asked"]:
        yield from _table(found, pattern)
    for series in found["series"]:
        verdict = f"no peak; {series['overall']:{pattern}} overall"
        if peak := series["peak"] or series["burst"]:
            rises = "peaks" if series["peak"] else "has a burst of a few threads"
            verdict = (
                f"{rises} in {peak['label']}: {peak['share']:{pattern}} of {peak['documents']:,} documents, "
                f"against {peak['elsewhere']:{pattern}} elsewhere"
            )
        yield f"  {series['name']:>3} ({', '.join(series['words'])}) {verdict}"
    if not found["is_asked"]:
        yield f"--by {found['column']} prints every figure"


def _table(found: Facts, pattern: str) -> Lines:
    labels = [label[:_LABEL_LENGTH] for label in found["labels"]]
    width = max(map(len, labels))
    for first in range(0, len(found["series"]), _COLUMNS):
        block = found["series"][first : first + _COLUMNS]
        yield f"  {'':<{width}} documents " + "".join(f"{series['name']:>8}" for series in block)
        for row, (label, count) in enumerate(zip(labels, found["documents"], strict=True)):
            shares = "".join(f"{series['shares'][row]:8{pattern}}" for series in block)
            yield f"  {label:<{width}} {count:>9,}{'*' if found['few_documents'][row] else ' '}{shares}"
    if any(found["few_documents"]):
        yield "* too few documents for a peak"
    if len(labels) < found["groups"]:
        yield f"these are the largest {len(labels)} of {found['groups']:,}; `export --by` writes them all"
