"""Anomalies as text for people."""

import shlex

from tensormill.cli.views.fields import Facts, Lines, field
from tensormill.spec.wording import and_more

_LISTED_FINDINGS, _LISTED_GAPS = 20, 3


def _span(first: str, last: str | None) -> str:
    return first if last in (None, first) else f"{first} to {last}"


def findings(result: Facts) -> Lines:
    rows = result["findings"]
    if result["top"] is None and result["new"] is None:
        rows = rows[:_LISTED_FINDINGS]
    for row in rows:
        when = _span(row["time"], row["until"]) + (" (ongoing)" if row["ongoing"] and row["until"] else "")
        component = (
            f" [component {row['component']}]" if row["component"] and "drop" in result["sought"] else ""
        )
        yield f"{row['score']:5.1f}  {row['kind']:<6}  {when}  {row['summary']}{component}"
        if "where" in row:
            flags = (word for condition in row["where"] for word in ("--where", condition))
            yield f"       records: {shlex.join(flags)}"
    wanted = result["found"] if result["new"] is None else result["new"]
    more = "; --top lists more" if len(rows) < wanted else ""
    new = "" if result["new"] is None else f"; {result['new']:,} new"
    yield field("found", "{found:,}, in {alarmed_bins:,} of {bins:,} bins".format(**result) + new + more)
    yield field("time", result["time_mode"])
    if result["rank"]:
        yield field("model", f"rank {result['rank']}")
    if result["period"]:
        yield field("cycle", f"{result['period']} bins")
    if gaps := result["gaps"]:
        others = and_more(len(gaps) - _LISTED_GAPS)
        yield field("gaps", ", ".join(_span(*gap) for gap in gaps[:_LISTED_GAPS]) + others)
