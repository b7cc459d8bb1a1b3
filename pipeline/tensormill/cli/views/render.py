"""Results as text for people."""

import shlex
from collections.abc import Iterator
from typing import Any

from tensormill.cli.views import (
    anomalies,
    communities,
    cp,
    dedicom,
    granger,
    languages,
    match,
    rank,
    records,
    retrieval,
    topics,
)
from tensormill.cli.views.fields import Views, field, heading, notes, ranked, runs_on
from tensormill.spec.options.topics import TOPIC_MODELS
from tensormill.spec.sizes import in_units
from tensormill.spec.wording import ingest_facts, printable

_LISTED_WEIGHTS = 12


def render(result: dict[str, Any]) -> str:
    lines = list(_RENDERERS[result["kind"]](result))
    if result.get("verified"):
        lines.append(field("verified", "every array matches its checksums"))
    return "\n".join(map(printable, lines))


def _shape(result: dict[str, Any]) -> Iterator[str]:
    yield field(
        "shape", f"{' x '.join(f'{length:,}' for length in result['shape'])} ({', '.join(result['modes'])})"
    )
    if rows := result.get("rows_per_slice"):
        yield field("ragged", f"each slice has {rows['least']:,} to {rows['most']:,} of the rows")


def _tensor(result: dict[str, Any]) -> Iterator[str]:
    yield from _shape(result)
    yield field("nonzeros", f"{result['nnz']:,}" + " (others are unobserved)" * (result["absent"] != "zero"))
    yield field("norm", f"{result['norm']:.7g}")
    for name, (first, last) in result["time_spans"].items():
        yield field("span", f"{first} to {last} ({name})")
    yield from (field(*fact) for fact in ingest_facts(result["summary"]))


def _model(result: dict[str, Any]) -> Iterator[str]:
    ranks = " x ".join(map(str, result.get("ranks", [result["rank"]])))
    yield field("model", f"{result['model']} of rank {ranks}")
    yield from _shape(result)
    if "indexed_by" in result:
        yield from languages.collection(result)
        return
    if "relative_error" in result:
        yield field("relative error", f"{result['relative_error']:.6f}")
    if "relative_error" in result or result["model"] in TOPIC_MODELS:
        yield field(
            "sweeps", f"{result['sweeps']} ({'converged' if result['converged'] else 'stopped at max_iter'})"
        )
    if result["model"] == "granger":
        yield from granger.summary(result, result["edges"])
    if result["model"] in TOPIC_MODELS:
        yield from topics.summary(result)
    yield from cp.losses(result)
    yield from communities.summary(result)
    if resumed := result.get("resumed_from"):
        yield field("resumed", f"after sweep {resumed['sweep']} of start {resumed['start'] + 1}")
    if "drift" in result:
        pairs = zip(result["component_ids"], result["drift"], strict=True)
        yield field(
            "drift", ", ".join(f"{id_}: {'new' if own is None else f'{own:.3f}'}" for id_, own in pairs)
        )
        if retired := result["retired_component_ids"]:
            yield field("retired", ", ".join(map(str, retired)))
    weights = [f"{weight:.5g}" for weight in result["weights"]]
    yield field("weights", " ".join(weights[:_LISTED_WEIGHTS]) + " ..." * (len(weights) > _LISTED_WEIGHTS))


def _components(result: dict[str, Any]) -> Iterator[str]:
    for component in result["components"]:
        yield heading("component", component)
        yield from ranked(component["modes"], "loading", "6.3f")
    for name, part in result.get("parts", {}).items():
        yield f"largest entries of {name}, by {', '.join(part['axes'])}"
        for entry in part["largest"]:
            yield f"  {entry['value']:>11.5g}  {', '.join(map(str, entry['components']))}"
    yield from notes(result)


def _labels(result: dict[str, Any]) -> Iterator[str]:
    yield "share of the squared norm"
    yield from ranked(result["modes"], "share", "6.1%")


def _export(result: dict[str, Any]) -> Iterator[str]:
    yield f"wrote {result['rows']:,} rows to {result['files'][0]}"
    for file in result["files"][1:]:
        yield f"wrote labels to {file}"
    for name in result.get("other_parts", ()):
        yield f"the model also has {name}, which --part {name} writes"


def _report(result: dict[str, Any]) -> Iterator[str]:
    what = f"the figure {result['figure']}" if "figure" in result else "the report"
    yield f"wrote {what} to {result['file']} ({in_units(result['bytes'])})"
    yield field("figures", ", ".join(result["figures"]))
    yield from notes(result)


def _plan(result: dict[str, Any]) -> Iterator[str]:
    def product(name: str) -> str:
        return " x ".join(f"{length:,}" for length in result[name])

    yield field("tensor", f"{product('shape')}, {result['nnz']:,} nonzeros")
    yield from runs_on(result)
    yield field("blocks", f"{product('grid')}, with {product('panels')} panels")
    yield field("held", f"nonzeros in {result['nonzeros_in']}, factors in {result['factors_in']}")
    yield field("scratch", f"up to {in_units(result['scratch_bytes'])}")
    network, scratch = (in_units(result[f"{name}_bytes_per_sweep"]) for name in ("network", "scratch"))
    yield field("each sweep", f"{network} between workers, up to {scratch} through scratch files")


def _heading(step: dict[str, Any]) -> str:
    state = f"{step['seconds']:.1f} s" if step["status"] == "done" else step["status"]
    return f"== {step['name']} ({state}{': ' + step['reason'] if step['reason'] else ''}) =="


def render_step(step: dict[str, Any]) -> str:
    return f"{printable(_heading(step))}\n{render(step['result'])}"


def _job(result: dict[str, Any]) -> Iterator[str]:
    for name in ("job", "run_id", "status", "started", "finished", "host", "record", "error"):
        if result.get(name):
            first, *others = str(result[name]).split("\n")
            yield from (field(name.replace("_", " "), first), *others)
    for step in result["steps"]:
        yield _heading(step)
        if step["progress"]:
            yield step["progress"]
        if step.get("plan"):
            yield from _RENDERERS[step["plan"]["kind"]](step["plan"])


def _examples(result: dict[str, Any]) -> Iterator[str]:
    yield f"wrote {', '.join(result['jobs'])}"
    yield f"begin with: tensormill run {shlex.quote(result['folder'] + '/quickstart.toml')}"


_RENDERERS: Views = {
    "examples": _examples,
    "job": _job,
    "plan": _plan,
    "tensor": _tensor,
    "model": _model,
    "components": _components,
    "labels": _labels,
    "export": _export,
    "report": _report,
    **cp.VIEWS,
    **rank.VIEWS,
    **anomalies.VIEWS,
    **communities.VIEWS,
    **languages.VIEWS,
    **records.VIEWS,
    **match.VIEWS,
    **dedicom.VIEWS,
    **retrieval.VIEWS,
    **granger.VIEWS,
    **topics.VIEWS,
}
