"""Text views of CP's losses and predictions."""

from collections.abc import Iterator
from typing import Any

from tensormill.cli.views.fields import Views, field, notes, written


def losses(model: dict[str, Any]) -> Iterator[str]:
    if "kkt_violation" in model:
        yield field(
            "log-likelihood", f"{model['log_likelihood']:.9g}, KKT violation {model['kkt_violation']:.2g}"
        )
    if "observed" in model:
        yield field("observed", f"{model['observed']:,} entries fitted, with ridge {model['ridge']:.2g}")
    if "held_out_rmse" in model:
        errors = f"RMSE {model['held_out_rmse']:.5g} against {model['baseline_rmse']:.5g} for the mean"
        yield field("held out", f"{model['held_out']:,} entries, {errors}")


def _predictions(result: dict[str, Any]) -> Iterator[str]:
    yield field("predicted", f"{result['cells'] - result['unpredicted']:,} of {result['cells']:,} cells")
    for reason, count in result["skipped"].items():
        yield field("skipped", f"{count:,}: {reason}")
    yield from notes(result)
    yield from written(result)


VIEWS: Views = {"predictions": _predictions}
