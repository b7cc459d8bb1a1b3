"""Results as text for people."""

import shlex
from pkgutil import resolve_name

from tensormill.cli.views import (
    anomalies,
    cp,
    findings,
    languages,
    match,
    prevalence,
    rank,
    records,
    retrieval,
    topics,
)
from tensormill.cli.views.fields import Facts, Lines, ModelText, View, field, fitted, heading, ranked, runs_on
from tensormill.spec.kinds import KINDS, Kind, kind_named
from tensormill.spec.wording import in_units, ingest_facts, printable


def render(result: Facts) -> str:
    lines = list(_lines(result))
    if "prevalence" in result:
        lines += prevalence.lines(result["prevalence"])
    if result["kind"] != "model":  # A fit's warnings go to standard error.
        lines += (f"note: {warning}" for warning in result.get("warnings", ()))
    if table := result.get("table"):
        lines.append(f"wrote {table['rows']:,} rows to {table['file']}")
    if kept := result.get("generations"):
        lines.append(field("generations", f"the last {result['keep']:,} are kept"))
        for one in kept:
            lines.append(field("", f"{one['number']}  {one['written']}  {_product(one['shape'])}"))
    if result.get("verified"):
        lines.append(field("verified", "every array matches its checksums"))
    return "\n".join(map(printable, lines))


def _product(lengths: list[int]) -> str:
    return " x ".join(f"{length:,}" for length in lengths)


def _shape(result: Facts) -> Lines:
    yield field("shape", f"{_product(result['shape'])} ({', '.join(result['modes'])})")
    if rows := result.get("rows_per_slice"):
        yield field("ragged", f"each slice has {rows['least']:,} to {rows['most']:,} of the rows")


def _tensor(result: Facts) -> Lines:
    yield from _shape(result)
    others = "" if result["absent"] == "zero" else " (others are unobserved)"
    yield field("nonzeros", f"{result['nnz']:,}{others}")
    yield field("norm", f"{result['norm']:.7g}")
    for name, (first, last) in result["time_spans"].items():
        yield field("span", f"{first} to {last} ({name})")
    yield from (field(*fact) for fact in ingest_facts(result["summary"]))


def _text_of(kind: Kind) -> ModelText:
    return resolve_name(kind.text) if kind.text else ModelText(fitted)


def _lines(result: Facts) -> Lines:
    of_models = {name: lines for kind in KINDS.values() for name, lines in _text_of(kind).views.items()}
    return (_VIEWS | of_models)[result["kind"]](result)


def _model(result: Facts) -> Lines:
    ranks = " x ".join(map(str, result.get("ranks", [result["rank"]])))
    yield field("model", f"{result['model']} of rank {ranks}")
    yield from _shape(result)
    yield from _text_of(kind_named(result["model"])).description(result)
    yield from rank.chosen(result)


def _components(result: Facts) -> Lines:
    if result["explains"]:
        yield f"The model explains {result['explains']}."
    yield from (f"Refitted: {change}." for change in result["refit"])
    for component in result["components"]:
        yield heading("component", component)
        yield from ranked(component["modes"], "loading", "6.3f")
    for name, part in result.get("parts", {}).items():
        yield f"largest entries of {name}, by {', '.join(part['axes'])}"
        for entry in part["largest"]:
            yield f"  {entry['value']:>11.5g}  {', '.join(map(str, entry['components']))}"


def _labels(result: Facts) -> Lines:
    yield "share of the squared norm"
    yield from ranked(result["modes"], "share", "6.1%")


def _export(result: Facts) -> Lines:
    yield f"wrote {result['rows']:,} rows to {result['files'][0]}"
    for file in result["files"][1:]:
        yield f"wrote labels to {file}"
    for name in result.get("other_parts", ()):
        yield f"the model also has {name}, which --part {name} writes"


def _report(result: Facts) -> Lines:
    what = f"the figure {result['figure']}" if "figure" in result else "the report"
    yield f"wrote {what} to {result['file']} ({in_units(result['bytes'])})"
    yield field("figures", ", ".join(result["figures"]))


def _plan(result: Facts) -> Lines:
    yield field("tensor", f"{_product(result['shape'])}, {result['nnz']:,} nonzeros")
    yield from runs_on(result)
    yield field("blocks", f"{_product(result['grid'])}, with {_product(result['panels'])} panels")
    yield field("held", f"nonzeros in {result['nonzeros_in']}, factors in {result['factors_in']}")
    yield field("scratch", f"up to {in_units(result['scratch_bytes'])}")
    network, scratch = (in_units(result[f"{name}_bytes_per_sweep"]) for name in ("network", "scratch"))
    yield field("each sweep", f"up to {network} between workers, and {scratch} through scratch files")
    if seconds := result.get("exchange_seconds_per_sweep"):
        yield field("exchange", f"about {1000 * seconds:,.0f} ms a sweep, on links of 10 Gb/s")


def step_heading(step: Facts) -> str:
    state = f"{step['seconds']:.1f} s" if step["status"] == "done" else step["status"]
    return f"== {step['name']} ({state}{': ' + step['reason'] if step['reason'] else ''}) =="


def render_step(step: Facts) -> str:
    return f"{printable(step_heading(step))}\n{render(step['result'])}"


def _job(result: Facts) -> Lines:
    for name in ("job", "run_id", "status", "started", "finished", "host", "record", "error"):
        if result.get(name):
            first, *others = str(result[name]).split("\n")
            yield from (field(name.replace("_", " "), first), *others)
    for step in result["steps"]:
        yield step_heading(step)
        if step["progress"]:
            yield step["progress"]
        if step.get("plan"):
            yield from _lines(step["plan"])


def _examples(result: Facts) -> Lines:
    yield f"wrote {', '.join(result['jobs'])}"
    yield f"begin with: tensormill run {shlex.quote(result['folder'] + '/quickstart.toml')}"


_VIEWS: dict[str, View] = {
    "examples": _examples,
    "exploration": findings.exploration,
    "findings": findings.report,
    "job": _job,
    "plan": _plan,
    "tensor": _tensor,
    "model": _model,
    "components": _components,
    "labels": _labels,
    "export": _export,
    "report": _report,
    "anomalies": anomalies.findings,
    "predictions": cp.predictions,
    "translations": languages.translations,
    "clusters": languages.clusters,
    "matches": match.matches,
    "ranks": rank.ranks,
    "records": records.messages,
    "hits": retrieval.hits,
    "vectors": retrieval.vectors,
    "evaluation": retrieval.evaluation,
    "relations": retrieval.relations,
    "paths": topics.paths,
    "classes": topics.classes,
}
