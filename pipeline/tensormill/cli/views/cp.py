"""CP's losses, side matrices and predictions as text for people."""

from collections.abc import Iterator
from typing import Any

from tensormill.cli.views.fields import ModelText, Views, field, fitted, notes, skipped


def matched_rows_of(counts: dict[str, Any]) -> str:
    return "{matched_rows:,} rows matched, {missing_rows:,} missing, {dropped_rows:,} dropped".format(
        **counts
    )


def _losses(model: dict[str, Any]) -> Iterator[str]:
    if "kkt_violation" in model:
        yield field(
            "log-likelihood", f"{model['log_likelihood']:.9g}, KKT violation {model['kkt_violation']:.2g}"
        )
    if "observed" in model:
        yield field("observed", f"{model['observed']:,} entries fitted, with ridge {model['ridge']:.2g}")
    if "held_out_rmse" in model:
        errors = f"RMSE {model['held_out_rmse']:.5g} against {model['baseline_rmse']:.5g} for the mean"
        yield field("held out", f"{model['held_out']:,} entries, {errors}")
    for number, side in enumerate(model.get("sides", ()), 1):
        fit = "{mode} x {columns}, weight {weight:g}, relative error {relative_error:.6f}".format(**side)
        yield field(f"side {number}", f"{fit}; {matched_rows_of(side)}")


def _predictions(result: dict[str, Any]) -> Iterator[str]:
    yield field("predicted", f"{result['cells'] - result['unpredicted']:,} of {result['cells']:,} cells")
    yield from skipped(result)
    yield from notes(result)


CP = ModelText(lambda model: fitted(model, _losses(model)))
VIEWS: Views = {"predictions": _predictions}
