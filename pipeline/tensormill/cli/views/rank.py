"""Trials of ranks as text for people."""

from tensormill.cli.views.fields import Facts, Lines, field
from tensormill.spec.wording import in_words


def ranks(result: Facts) -> Lines:
    yield from _table(result, "recommended")
    yield result["reason"]


def chosen(model: Facts) -> Lines:
    """Yield why a model has the rank that it chose, and the table of the trials."""
    if choice := model.get("rank_choice"):
        yield field("rank chosen", choice["reason"])
        yield from (field("", line) for line in _table(choice, "chosen"))


def _table(choice: Facts, mark: str) -> Lines:
    rows = choice["ranks"]
    cells = [_cells(row, choice) for row in rows]
    titles = [title for title in cells[0] if any(row[title] for row in cells)]
    yield "  ".join(titles)
    for row, shown in zip(rows, cells, strict=True):
        remarks = {
            mark: row["recommended"],
            "degenerate": row.get("degenerate"),
            f"{row.get('dead')} dead": row.get("dead"),
            "not converged": "starts" in choice and not row["converged"],
        }
        numbers = [(shown[title] or "-").rjust(len(title)) for title in titles]
        yield "  ".join([*numbers, ", ".join(remark for remark, holds in remarks.items() if holds)]).rstrip()


def _cells(row: Facts, choice: Facts) -> dict[str, str]:
    """Return a row's numbers by their titles, with "" for those that it lacks."""
    score, consistency, starts = choice["score"], row.get("core_consistency"), choice.get("starts")
    return {
        "rank": str(row["rank"]),
        in_words(score): format(row[score], ".6f" if score == "relative_error" else "#.6g"),
        "gain/noise": "" if row["gain"] is None else f"{row['gain'] / row['noise_gain']:.3g}",
        "core consistency": "" if consistency is None else "< 0" if consistency < 0 else f"{consistency:.1f}",
        "factor match": f"{row['factor_match']:.2f}",
        "found again": str(row.get("found_again", "")),
        "starts at best": f"{row['starts_at_best']} of {starts}" if starts else "",
    }
