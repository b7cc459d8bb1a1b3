"""What is new since the report before, whose table of findings says what it had."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from tensormill.analysis.findings.finding import Finding, Overview
from tensormill.analysis.summaries.parts import as_columns
from tensormill.spec.wording import number_of
from tensormill.store.location import Location

_OVERVIEW = "overview"
_COLUMNS = {"id": str, "sentence": str, "count": float, "count_before": float, "data": str}


class News(NamedTuple):
    before: dict[str, float]
    """By id, the count of each finding of the last report that had other data. It is empty for the first."""
    data: str
    """The fingerprint of today's."""

    @classmethod
    def since(cls, table: Location, data: str) -> "News":
        """Read the table of the report before. One that is missing, or no such table, counts as none."""
        try:
            earlier = pl.read_csv(table.read(), columns=list(_COLUMNS), schema_overrides=pl.Schema(_COLUMNS))
        except (FileNotFoundError, pl.exceptions.PolarsError):
            return cls({}, data)
        # A second report of the same data has the same news.
        counts = earlier.select("id", "count_before" if (earlier["data"] == data).any() else "count")
        return cls(dict(counts.drop_nulls().iter_rows()), data)

    def id_of(self, noun: str, components: Sequence[int]) -> str:
        """Return the id of a finding that joins these components: that with most in the last report."""
        return max(
            (f"{noun}-{number}" for number in sorted(components)), key=lambda name: self.before.get(name, -1)
        )

    def is_new(self, finding: Finding) -> bool:
        return bool(self.before) and finding.id not in self.before

    def sentence(self, overview: Overview, findings: Sequence[Finding]) -> str | None:
        if _OVERVIEW not in self.before:
            return None
        added, new = overview.count - int(self.before[_OVERVIEW]), sum(map(self.is_new, findings))
        gone = len(self.before.keys() - {_OVERVIEW, *(finding.id for finding in findings)})
        change = (
            f"{number_of(abs(added), overview.noun)} {'fewer' if added < 0 else 'more'} than the one before"
        )
        return (
            f"This report has {change}. Of its findings, {new:,} {'is' if new == 1 else 'are'} new, and "
            f"{number_of(gone, 'earlier one')} {'is' if gone == 1 else 'are'} no longer listed."
        )

    def table(self, overview: Overview, findings: Sequence[Finding]) -> dict[str, Any]:
        rows: list[tuple[str, str, float | None]] = [
            (_OVERVIEW, " ".join(overview.sentences), overview.count)
        ]
        rows += [(finding.id, finding.sentence, finding.count) for finding in findings]
        listed = {row[0] for row in rows}
        rows += [(name, "No longer listed.", None) for name in self.before if name not in listed]
        cells = ((*row, self.before.get(row[0]), self.data) for row in rows)
        return as_columns([dict(zip(_COLUMNS, row, strict=True)) for row in cells], _COLUMNS)
