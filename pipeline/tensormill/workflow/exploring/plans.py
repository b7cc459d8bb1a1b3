"""The steps that explore mail, documents and a log, and their text as a job file."""

import json
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tensormill.recipes.time_bins import unit_for
from tensormill.spec.wording import printable
from tensormill.store.input_files import EXPLORE_MARK
from tensormill.store.messages import NO_DATE, MessageIndex
from tensormill.store.tensors import TensorData

Table = dict[str, Any]
REPORT = "report"
_MOST_TOPICS, _MOST_ROLES, _INDEX_RANK = 40, 10, 100
_MANY_DOCUMENTS = 4000
_MOST_SEARCHED, _PATTERNS = 200_000, 12
"""The nonzeros up to which ranks are tried on a log, and the rank of a larger one."""
_FEWEST_PEOPLE, _FEWEST_LINKS = 6, 30
_MOST_PERIODS, _USUAL_MESSAGES = 1500, 10


def step(name: str, command: str, source: str, output: str, **options: Any) -> Table:
    return {"name": name, "command": command, "input": source, **options, "output": output}


def ingest_step(reader: str, **options: Any) -> Table:
    name = {"mail": "messages", "text": "documents", "table": "log"}[reader]
    return step(
        name,
        f"ingest {reader}",
        "${input}",
        f"{name}.zarr",
        **options,
        append=True,
    )


def _fit(name: str, model: str, source: str, **options: Any) -> Table:
    """Return a fit that goes on from its last model, so that its components keep their ids."""
    return step(name, f"fit {model}", source, f"{name}.zarr", **options, init=f"@{name}")


def _report(source: str, steps: Sequence[Table], **more: Any) -> Table:
    roles = {"topics": "model", "patterns": "model", "graph": "graph", "roles": "roles"}
    stores = {roles[one["name"]]: f"@{one['name']}" for one in steps if one["name"] in roles}
    return step(REPORT, "findings", source, "report.html", **stores, **more)


def _of_text(source: str, tensor: TensorData) -> Iterator[Table]:
    terms, documents = tensor.shape[:2]
    yield step(
        "index",
        "fit svd",
        source,
        "index.zarr",
        rank=max(1, min(_INDEX_RANK, min(terms, documents) // 2)),
        dtype="float32",
    )
    # 16 topics for a thousand documents, and 32 for ten thousand. A spare one costs little, since `findings`
    # leaves out any that the documents do not bear out.
    if (rank := round(min(0.8 * documents**0.5, 2 * documents**0.3, _MOST_TOPICS, terms / 3))) > 1:
        # Least squares spends its components on form letters, but a Poisson fit needs many documents.
        loss: Table = {"loss": "poisson", "tol": 1e-4}
        if documents < _MANY_DOCUMENTS:
            loss = {"nonnegative": True}
        yield _fit("topics", "cp", source, rank=rank, weighting="log-entropy", **loss)


def _of_documents(tensor: TensorData) -> list[Table]:
    steps = list(_of_text("@documents", tensor))
    return [*steps, _report("@documents", steps)]


def _of_mail(tensor: TensorData) -> list[Table]:
    steps, columns = list(_of_text("@messages", tensor)), MessageIndex.of(tensor).columns
    dates, senders = columns["date"].read(), columns["sender"].read()
    is_addressed = np.diff(columns["recipient_offsets"].read()) > 0
    if (dates := dates[is_addressed & (dates != NO_DATE)]).size >= _FEWEST_LINKS:
        moments, uses = np.unique(dates * 1_000_000, return_counts=True)
        unit = unit_for(moments, uses, _MOST_PERIODS, _USUAL_MESSAGES)
        steps.append(
            step(
                "graph",
                "ingest mail",
                "@messages",
                "graph.zarr",
                tensor="graph",
                by="day" if unit == "hour" else unit,
            )
        )
        if (people := len(np.unique(senders[is_addressed]))) >= _FEWEST_PEOPLE:
            rank = min(round(3 + 1.25 * people**0.25), _MOST_ROLES)
            steps.append(_fit("roles", "dedicom", "@graph", sum="time", rank=rank))
    steps.append(step("aliases", "export", "@messages", "aliases.csv", part="aliases"))
    return [*steps, _report("@messages", steps)]


def _of_log(tensor: TensorData, names: Sequence[str]) -> list[Table]:
    size: Table = {"rank": "auto"} if tensor.nnz <= _MOST_SEARCHED else {"rank": _PATTERNS, "starts": 2}
    has_two_modes = sum(length > 1 for length in tensor.shape) > 1
    # A pattern is a share of the total, which has no meaning where values cancel.
    is_signed = tensor.recipe.value and any(part.load().values.min() < 0 for part in tensor.partitions)
    steps = [_fit("patterns", "cp", "@log", **size)] if has_two_modes and not is_signed else []
    return [*steps, _report("@log", steps, **({"names": list(names)} if names else {}))]


def steps_after(first: str, tensor: TensorData, names: Sequence[str]) -> list[Table]:
    """Return the steps that follow the ingest of this name, which has made the tensor."""
    if first == "log":
        return _of_log(tensor, names)
    return _of_mail(tensor) if first == "messages" else _of_documents(tensor)


def job_text(inputs: Sequence[str], steps: Sequence[Mapping[str, Any]], reasons: Sequence[str]) -> str:
    advice = "Edit it as you like. `explore` and `tensormill run` both run the steps that are out of date."
    notes = (
        textwrap.wrap(printable(text), 108, initial_indent="# ", subsequent_indent="# ")
        for text in (advice, *reasons)
    )
    lines = [
        EXPLORE_MARK,
        *(line for note in notes for line in note),
        "",
        "[parameters]",
        _entry("input", list(inputs)),
    ]
    for table in steps:
        lines += ["", "[[steps]]", *(_entry(key, value) for key, value in table.items())]
    return "\n".join(lines) + "\n"


def _entry(key: str, value: Any) -> str:
    """Return a line of TOML, which writes strings, numbers, booleans and lists of those as JSON does."""
    return f"{key} = " + json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", r"\u007f")
