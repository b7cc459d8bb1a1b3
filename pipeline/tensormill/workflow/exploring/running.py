"""`explore`: write a job for some files, unless their folder has one, and run it."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Unpack

from dask.system import CPU_COUNT

from tensormill.api.results import Item, Result
from tensormill.ingest.append.inputs import AFRESH
from tensormill.ingest.io.checksums import remembering
from tensormill.kernels.ahead import compiling_ahead
from tensormill.spec.errors import InputError, TensormillWarning, hiding_credentials
from tensormill.spec.options.findings import ExploreOptions
from tensormill.spec.options.ingest import TableOptions
from tensormill.spec.options.mail import MailOptions
from tensormill.spec.options.text import TextOptions
from tensormill.store.location import Location, PathLike
from tensormill.store.ownership import check_surroundings
from tensormill.workflow.exploring.folder import Folder
from tensormill.workflow.jobs import option_name
from tensormill.workflow.records import Record, RunRecord

if TYPE_CHECKING:
    from tensormill import _ExploreKeywords

_FLAG = re.compile(r"(?<![\w-])--([a-z][a-z-]+)")


class Exploration(Result, kind="exploration"):
    report: str | None
    job: str
    choices: list[str]
    """What was chosen for the user in this run, and what was left out."""
    summary: str | None
    news: str | None
    """What has changed since the run before."""
    findings: list[Item]
    """As `findings` gives them."""
    index: str | None
    """The search index of mail or documents."""
    files: list[str]
    """The tables."""
    steps: dict[str, str]
    """Whether each is "done" or "skipped"."""
    warnings: list[str]
    run_id: str


def explore(
    paths: PathLike | Iterable[PathLike],
    output: PathLike,
    settings: Mapping[str, Any] | None = None,
    **options: Unpack["_ExploreKeywords"],
) -> Exploration:
    """Find what mail, documents or a log hold, and write a report, its job and its tables to a folder.

    The `options` are `modes`, `value`, `evidence`, `overwrite` and those that say where work runs. `settings`
    are what `--set` gives.

    >>> tm.explore("mail.csv", "explored").findings[0]["section"]
    'Patterns'
    """
    result = explore_with(paths, output, settings or {}, ExploreOptions.parse(options), lambda _: None)
    for message in result.warnings:
        warnings.warn(message, TensormillWarning, stacklevel=2)
    return result


@hiding_credentials()
def explore_with(
    paths: Any,
    output: PathLike,
    settings: Mapping[str, Any],
    options: ExploreOptions,
    on_step: Callable[[Record], None],
) -> Exploration:
    place, paths = Location.of(output), _paths(paths)
    if any(Location.of(path).resolved == place.resolved for path in paths):
        raise InputError(f"{place} is also the input; choose another folder, which may lie inside it")
    if place.exists() and not place.is_folder:
        raise InputError(f"{place} is a file, and explore writes a folder")
    folder = Folder(place, settings, options, on_step)
    check_surroundings(folder.file)
    ahead = compiling_ahead("tensormill.kernels.anomaly_signatures") if CPU_COUNT > 1 else nullcontext()
    try:
        with remembering(), ahead:  # A new job runs in two parts, which then hash each file once.
            return _result(folder, folder.run(paths))
    except InputError as error:
        raise type(error)(_for_explore(str(error))) from None


def _for_explore(message: str) -> str:
    """Return a message of an ingest, with the way in which `explore` takes the option that it asks for."""
    if AFRESH in message:
        return message.replace(
            AFRESH, "read every source afresh, by giving them all to explore with --overwrite"
        )
    known = {name for options in (MailOptions, TableOptions, TextOptions) for name in options.model_fields}
    names = (option_name(flag).removeprefix("no_") for flag in _FLAG.findall(message))
    name = next((name for name in names if name in known - ExploreOptions.model_fields.keys()), None)
    return f"{message}. explore takes such an option as --set {name}=VALUE" if name else message


def _paths(given: Any) -> list[str]:
    paths = [given] if isinstance(given, str | os.PathLike) or hasattr(given, "columns") else list(given)
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("explore needs the paths of files or folders; save a frame as Parquet first")
    return [path if "://" in path else Location.of(path).path for path in map(os.fspath, paths)]


def _result(folder: Folder, record: RunRecord) -> Exploration:
    last = {step["command"]: step for step in record["steps"]}
    report = last["findings"]["result"] if "findings" in last else {}
    # A fit's warnings are of its parameters, whereas the findings are counted in the data.
    ingest = next(iter(folder.steps.values()))
    remarks = ingest["result"].get("summary", {}).get("remarks", ())
    warnings = [*ingest["warnings"], *(remark for remark in remarks if "--withdraw" in remark)]
    return Exploration(
        report=last.get("findings", {}).get("output"),
        job=str(folder.file),
        choices=folder.choices,
        summary=report.get("summary"),
        news=report.get("news") if folder.has_new_data else "Nothing is new in the data.",
        findings=[one | {"new": one["new"] and folder.has_new_data} for one in report.get("findings", [])],
        index=last.get("fit svd", {}).get("output"),
        files=report.get("files", []),
        steps={name: step["status"] for name, step in folder.steps.items()},
        warnings=[*map(_for_explore, warnings), *report.get("warnings", [])],
        run_id=record["run_id"],
    )
