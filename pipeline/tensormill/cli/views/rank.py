"""A sweep over ranks as text for people."""

from tensormill.cli.views.fields import Facts, Lines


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
