"""A sweep over ranks as text for people."""

from tensormill.cli.views.fields import Facts, Lines, field
from tensormill.spec.wording import in_words


def ranks(result: Facts) -> Lines:
    yield "rank  relative error  gain/noise  core consistency  factor match  starts at best"
    for row in result["ranks"]:
        consistency = row["core_consistency"]
        shown = "-" if consistency is None else "< 0" if consistency < 0 else f"{consistency:.1f}"
        remarks = {
            "recommended": row["recommended"],
            "degenerate": row["degenerate"],
            f"{row['dead']} dead": row["dead"],
            "not converged": not row["converged"],
        }
        yield (
            f"{row['rank']:>4}  {row['relative_error']:>14.6f}  {row['gain'] / row['noise_gain']:>10.3g}  "
            f"{shown:>16}  {row['factor_match']:>12.2f}  {row['starts_at_best']:>9} of {result['starts']}  "
            + ", ".join(remark for remark, holds in remarks.items() if holds)
        ).rstrip()
    yield result["reason"]


def chosen(model: Facts) -> Lines:
    """Yield why a model has the rank that it chose, and the table of the trials."""
    if choice := model.get("rank_choice"):
        yield field("rank chosen", choice["reason"])
        yield from (field("", line) for line in _table(choice))


def _table(choice: Facts) -> Lines:
    title = in_words(choice["score"])
    yield f"rank  {title}  gain/noise  factor match"
    for row in choice["ranks"]:
        ratio = (
            "-" if row["gain"] is None or not row["noise_gain"] else f"{row['gain'] / row['noise_gain']:.3g}"
        )
        yield (
            f"{row['rank']:>4}  {row[choice['score']]:>{len(title)}.6g}  {ratio:>10}  "
            f"{row['factor_match']:>12.2f}  {'chosen' if row['recommended'] else ''}"
        ).rstrip()
