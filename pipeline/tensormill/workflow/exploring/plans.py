"""The steps that explore mail, documents and a log, and their text as a job file."""

import json
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensormill.recipes.time_bins import unit_for
from tensormill.spec.modes import TimeUnit
from tensormill.spec.wording import printable
from tensormill.store.input_files import EXPLORE_REPORT
from tensormill.store.messages import NO_DATE, MessageIndex
from tensormill.store.tensors import TensorData

Table = dict[str, Any]
ALIASES = "aliases"
_MOST_TOPICS, _MOST_ROLES, _INDEX_RANK = 40, 10, 100
_MANY_DOCUMENTS = 4000
_MOST_SEARCHED, _PATTERNS = 200_000, 12
"""The nonzeros up to which ranks are tried on a log, and the rank of a larger one."""
_FEWEST_PEOPLE, _FEWEST_LINKS = 6, 30
_MOST_PERIODS, _USUAL_MESSAGES, _FEW_DAYS = 1500, 10, 8


class Size(NamedTuple):
    """What the steps after an ingest depend on. By default there is enough for every one."""

    terms: int = 10**5
    documents: int = 10**5
    unit: TimeUnit | None = "day"
    """Of mail's graph, if it has enough dated messages with recipients for one."""
    people: int = 10**3
    nnz: int = 10**5
    has_patterns: bool = True

    @classmethod
    def of(cls, tensor: TensorData) -> "Size":
        if tensor.recipe.reader == "table":
            # A pattern is a share of the total, which has no meaning where values cancel.
            is_signed = tensor.recipe.value and any(
                part.load().values.min() < 0 for part in tensor.partitions
            )
            return cls(
                nnz=tensor.nnz, has_patterns=sum(length > 1 for length in tensor.shape) > 1 and not is_signed
            )
        size = cls(tensor.shape[0], tensor.shape[1], None)
        if not tensor.recipe.is_mail:
            return size
        columns = MessageIndex.of(tensor).columns
        dates, senders = columns["date"].read(), columns["sender"].read()
        is_link = (np.diff(columns["recipient_offsets"].read()) > 0) & (dates != NO_DATE)
        if np.count_nonzero(is_link) < _FEWEST_LINKS:
            return size
        moments, uses = np.unique(dates[is_link] * 1_000_000, return_counts=True)
        # Hours would make every night a drop, so they are for mail that has too few days.
        most = (
            _MOST_PERIODS
            if np.ptp(dates[is_link]) < _FEW_DAYS * 86_400
            else min(_MOST_PERIODS, int(np.ptp(dates[is_link])) // 86_400 + 2)
        )
        return size._replace(
            unit=unit_for(moments, uses, most, _USUAL_MESSAGES), people=len(np.unique(senders[is_link]))
        )


def _step(name: str, command: str, source: str, output: str, **options: Any) -> Table:
    return {"name": name, "command": command, "input": source, **options, "output": output}


def ingest_step(reader: str, options: Mapping[str, Any]) -> Table:
    name = {"mail": "messages", "text": "documents", "table": "log"}[reader]
    return _step(name, f"ingest {reader}", "${input}", f"{name}.zarr", **options, append=True)


def _fit(name: str, model: str, source: str, **options: Any) -> Table:
    """Return a fit that goes on from its last model, so that its components keep their ids."""
    return _step(name, f"fit {model}", source, f"{name}.zarr", **options, init=f"@{name}")


def _of_text(source: str, size: Size) -> Iterator[Table]:
    rank = max(1, min(_INDEX_RANK, size.terms // 2, size.documents // 2))
    yield _step("index", "fit svd", source, "index.zarr", rank=rank, dtype="float32")
    # 16 topics for a thousand documents, and 32 for ten thousand. A spare one costs little, since `findings`
    # leaves out any that the documents do not bear out.
    rank = round(min(0.8 * size.documents**0.5, 2 * size.documents**0.3, _MOST_TOPICS, size.terms / 3))
    # Least squares spends its components on form letters, but a Poisson fit needs many documents.
    loss: Table = (
        {"nonnegative": True} if size.documents < _MANY_DOCUMENTS else {"loss": "poisson", "tol": 1e-4}
    )
    if rank > 1:
        yield _fit("topics", "cp", source, rank=rank, weighting="log-entropy", **loss)


def _of_mail(source: str, size: Size) -> Iterator[Table]:
    yield from _of_text(source, size)
    if size.unit:
        yield _step("graph", "ingest mail", source, "graph.zarr", tensor="graph", by=size.unit)
    if size.unit and size.people >= _FEWEST_PEOPLE:
        rank = min(round(3 + 1.25 * size.people**0.25), _MOST_ROLES)
        yield _fit("roles", "dedicom", "@graph", sum="time", rank=rank)
    yield _step(ALIASES, "export", source, "aliases.csv", part="aliases")


def _of_log(source: str, size: Size) -> Iterator[Table]:
    rank: Table = {"rank": "auto"} if size.nnz <= _MOST_SEARCHED else {"rank": _PATTERNS, "starts": 2}
    if size.has_patterns:
        yield _fit("patterns", "cp", source, **rank)


def steps_after(reader: str, size: Size, names: Sequence[str] = ()) -> list[Table]:
    """Return the steps that follow the `ingest_step` of this reader. `names` are tables of a log's labels."""
    source = f"@{ingest_step(reader, {})['name']}"
    steps = list({"mail": _of_mail, "text": _of_text, "table": _of_log}[reader](source, size))
    options = {"topics": "model", "patterns": "model", "graph": "graph", "roles": "roles"}
    given: Table = {options[one["name"]]: f"@{one['name']}" for one in steps if one["name"] in options}
    given |= {"names": list(names)} if names else {}
    return [*steps, _step("report", "findings", source, EXPLORE_REPORT, **given)]


def job_text(inputs: Sequence[str], steps: Sequence[Mapping[str, Any]], reasons: Sequence[str]) -> str:
    advice = (
        "`tensormill explore` wrote this job. Edit it as you like, and run either that command or "
        "`tensormill run`."
    )
    lines = [f"# {line}" for text in (advice, *reasons) for line in textwrap.wrap(printable(text), 106)]
    lines += ["", "[parameters]", _entry("input", list(inputs))]
    for table in steps:
        lines += ["", "[[steps]]", *(_entry(key, value) for key, value in table.items())]
    return "\n".join(lines) + "\n"


def _entry(key: str, value: Any) -> str:
    """Return a line of TOML, which writes strings, numbers, booleans and lists of those as JSON does."""
    return f"{key} = " + json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", r"\u007f")
