"""CP's losses, side matrices and predictions as text for people."""

from tensormill.cli.views.fields import Facts, Lines, ModelText, field, fitted, skipped
from tensormill.spec.explained import changes


def matched_rows_of(counts: Facts) -> str:
    pattern = "{matched_rows:,} rows matched, {missing_rows:,} missing, {dropped_rows:,} dropped"
    return pattern.format(**counts)


def _chosen(model: Facts) -> Lines:
    """Yield what was fitted if no option said, and what came of that."""
    defaults = model.get("defaults", {})
    if "loss" in defaults and defaults.get("nonnegative"):
        loss = "Poisson" if defaults["loss"] == "poisson" else "squares, with non-negative factors"
        source = "as in init" if model["options"]["init"] else "chosen for this data"
        yield field("loss", f"{loss}, {source}; --loss squares gives classical CP")
    yield from (field("refitted", change) for change in changes(model))
    if found := model.get("found_by"):
        starts, repeated = len(model["start_objectives"]), sum(map(bool, found))
        again = f"another start also found {repeated} of the best one's {len(found)} components"
        yield field("starts", f"{starts} were tried, and {again}")


def _losses(model: Facts) -> Lines:
    yield from _chosen(model)
    if "kkt_violation" in model:
        violation = f"KKT violation {model['kkt_violation']:.2g}"
        yield field("log-likelihood", f"{model['log_likelihood']:.9g}, {violation}")
    if over := model.get("summed_over"):
        terms, slices = model["modes"]
        yield field("summed", f"{terms} x {over} was fitted, and its {over}s were then summed by {slices}")
    if "observed" in model:
        yield field("observed", f"{model['observed']:,} entries fitted, with ridge {model['ridge']:.2g}")
    if "held_out_rmse" in model:
        errors = f"RMSE {model['held_out_rmse']:.5g} against {model['baseline_rmse']:.5g} for the mean"
        yield field("held out", f"{model['held_out']:,} entries, {errors}")
    for number, side in enumerate(model.get("sides", ()), 1):
        fit = "{mode} x {columns}, weight {weight:g}, relative error {relative_error:.6f}".format(**side)
        yield field(f"side {number}", f"{fit}; {matched_rows_of(side)}")


def predictions(result: Facts) -> Lines:
    yield field("predicted", f"{result['cells'] - result['unpredicted']:,} of {result['cells']:,} cells")
    yield from skipped(result)


CP = ModelText(lambda model: fitted(model, _losses(model)))
