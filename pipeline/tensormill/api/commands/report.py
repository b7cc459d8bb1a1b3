"""`report` and `figures`: a store's views, with the answers that they need from other commands."""

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

from tensormill.analysis.retrieval.multilingual_sample import Sample, sample_documents
from tensormill.analysis.topics.prevalence import Prevalence
from tensormill.api.model import Model
from tensormill.api.opening import fitted_source, index_of, tensor_or_model
from tensormill.api.outputs import Output
from tensormill.api.prevalence import asked_prevalence, has_documents
from tensormill.api.results import Result
from tensormill.api.tensor import Tensor
from tensormill.report import page
from tensormill.report.figure import Figure
from tensormill.report.subject import Subject
from tensormill.report.views import view_of
from tensormill.report.views.rank import rank_sweep
from tensormill.spec.errors import InputError, hiding_credentials, redact
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.report import FigureOptions, ReportOptions
from tensormill.spec.registry import commands
from tensormill.store.location import Location, PathLike

if TYPE_CHECKING:
    from tensormill import _FigureKeywords


class Report(Result, kind="report"):
    format: str
    file: str
    figures: list[str]
    figure: str | None = None
    """The one that was written, if the output is an image."""
    bytes: int
    warnings: list[str]
    run_id: str


@dataclass(frozen=True)
class _Inquiry:
    model: Model
    store: Any
    options: FigureOptions

    def ask(self, command: str, **options: Any) -> dict[str, Any]:
        declared = (asked := commands()[command]).options
        where = self.options.model_dump(include=ComputeOptions.model_fields.keys() & declared.model_fields)
        return dict(asked.load()(self.model, None, declared.parse(where | options)))

    def anomalies(self, top: int) -> dict[str, Any] | None:
        if not self.options.anomalies:
            return None
        tensor = self.options.tensor
        if tensor is None and (found := fitted_source(self.model.data, self.store, None)):
            tensor = Tensor(found)
        return self.ask("anomalies", top=top, labels=3, tensor=tensor)

    def prevalence(self, notes: list[str]) -> Prevalence | None:
        return asked_prevalence(self.model.data, self.options, notes)

    def documents(self, most: int) -> Sample:
        return sample_documents(index_of(self.model, self.options.memory_limit), most)


def _contents(subject: Tensor | Model, store: Any, options: FigureOptions) -> page.Report:
    more = []
    if not has_documents(subject.data):
        asked_prevalence(subject.data, options)  # It refuses a column to group by.
    if options.ranks is not None:
        from tensormill.report.sweep_table import read_sweep

        more.append(rank_sweep(read_sweep(options.ranks)))
    if isinstance(subject, Tensor):
        return page.of_tensor(subject.data, options, more)
    inquiry = _Inquiry(subject, store, options)
    return page.of_model(Subject(subject.data, view_of(subject.data.kind), options.top, inquiry), more)


@hiding_credentials()
def figures(store: Any, **options: Unpack["_FigureKeywords"]) -> dict[str, Figure]:
    """Return the figures of a tensor's or a model's report, by name. `options` are those of `tm.report`.

    >>> tm.figures("model.zarr")["time"].save("time.png")
    """
    subject, parsed = tensor_or_model(store), FigureOptions.parse(options)

    def save(figure: Figure, url: PathLike, overwrite: bool) -> None:
        settings = ReportOptions.parse({**options, "figure": figure.name, "overwrite": overwrite})
        with Output(url, subject, settings) as output:
            with output.writing() as stream:
                stream.write(figure.image(output.format))
            output.publish(Result())

    drawn = _contents(subject, store, parsed).figures
    return {name: replace(figure, saver=save) for name, figure in drawn.items()}


def report(store: Any, output: Output, options: ReportOptions) -> Report:
    contents, chosen = _contents(tensor_or_model(store), store, options), dict[str, Any]()
    if output.format == "html":
        place = redact(str(Location.of(store))) if isinstance(store, str | os.PathLike) else ""
        content = page.html(contents, place.rpartition("/")[2]).encode()
    else:
        chosen["figure"] = name = options.figure or next(iter(contents.figures))
        if name not in contents.figures:
            raise InputError(f"there is no figure {name!r}; this store has {', '.join(contents.figures)}")
        content = contents.figures[name].image(output.format)
    with output.writing() as stream:
        stream.write(content)
    return Report(
        format=output.format,
        file=str(output.file),
        figures=list(contents.figures),
        **chosen,
        bytes=len(content),
        warnings=list(contents.notes),
        run_id=output.run.id,
    )
