"""Anomalies as text for people."""

import shlex

from tensormill.cli.views.fields import Facts, Lines, field
from tensormill.spec.wording import and_more

_LISTED_GAPS = 3


def _span(first: str, last: str | None) -> str:
    return first if last in (None, first) else f"{first} to {last}"


def findings(result: Facts) -> Lines:
    for row in result["findings"]:
        yield f"{row['score']:5.1f}  {row['kind']:<6}  {_span(row['time'], row['until'])}  {row['summary']}"
        for name, labels in row["labels"].items() if row["kind"] != "change" else ():
            yield f"       {name}: {', '.join(labels)}"
        if "where" in row:
            flags = (word for condition in row["where"] for word in ("--where", condition))
            yield f"       records: {shlex.join(flags)}"
    more = "; --top lists more" if len(result["findings"]) < result["found"] else ""
    yield field("found", "{found:,}, in {alarmed_bins:,} of {bins:,} bins".format(**result) + more)
    yield field("model", f"rank {result['rank']}, with {result['time_mode']} as time")
    if result["period"]:
        yield field("cycle", f"{result['period']} bins")
    if gaps := result["gaps"]:
        others = and_more(len(gaps) - _LISTED_GAPS)
        yield field("gaps", ", ".join(_span(*gap) for gap in gaps[:_LISTED_GAPS]) + others)
