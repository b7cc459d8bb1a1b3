"""`export`: a tensor's entries or a model's factors as a long table, a piece at a time."""

from collections.abc import Iterable
from typing import Any

from tensormill.analysis.labels import Frame
from tensormill.analysis.scanning import scanning
from tensormill.analysis.summaries.base import GraphSummary, Tables, summary_of
from tensormill.analysis.tables.csv_and_parquet import frames_of, write_encoded, write_frames
from tensormill.analysis.tables.graphml import write_graphml
from tensormill.analysis.tables.graphs import ends_of, group_graph, tensor_graph
from tensormill.analysis.tables.label_maps import map_files, write_map
from tensormill.analysis.tables.long_tables import encoded_entries, factor_frames
from tensormill.api.arrays.to_arrays import all_entries
from tensormill.api.opening import tensor_or_model
from tensormill.api.outputs import Output
from tensormill.api.prevalence import asked_prevalence, has_documents, is_dated
from tensormill.api.results import Result
from tensormill.api.tensor import Tensor
from tensormill.spec.errors import InputError
from tensormill.spec.options.stores import ExportOptions
from tensormill.store.location import Location
from tensormill.store.messages import MessageIndex
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

_PREVALENCE = "prevalence"


class Export(Result, kind="export"):
    format: str
    rows: int
    files: list[str]
    run_id: str
    other_parts: list[str] | None = None


def export(store: Any, output: Output, options: ExportOptions) -> Export:
    subject = tensor_or_model(store)
    if isinstance(subject, Tensor) and output.format == "graphml":
        subject = _as_matrix(subject)
    data = subject.data_on(options) if isinstance(subject, Tensor) else subject.data
    options.output_format(output.file.name, of_model=isinstance(data, ModelData))
    wanted = _wanted_part(options)
    found = asked_prevalence(data, options) if wanted == _PREVALENCE else None
    if output.format == "graphml":
        return _graph(data, output, options)
    if isinstance(data, TensorData):
        return _tensor(data, output, options)
    summary = summary_of(data)
    tables, wanted = summary.tables(), wanted or summary.default_table
    if found:
        tables |= {_PREVALENCE: found.frame}
    elif wanted == _PREVALENCE and has_documents(data):
        raise InputError("the documents have no column of dates: name the one to group them by, with --by")
    if wanted is None:
        frames = factor_frames(data.with_sides(), output.format, output.run.id)
    else:
        frames = frames_of([_part(tables, wanted)], output.format, output.run.id)
    with output.writing() as stream:
        result = _written(output, write_frames(frames, output.format, stream))
    if (
        options.part is None
        and not found
        and (names := [*tables, *([_PREVALENCE] if is_dated(data) else [])])
    ):
        result["other_parts"] = [name for name in names if name != wanted]
    return result


def _wanted_part(options: ExportOptions) -> str | None:
    part = options.part and options.part.casefold()
    if not options.names_column:
        return _PREVALENCE if part == _PREVALENCE else options.part
    if part not in (None, _PREVALENCE):
        raise InputError(f"by is for the part {_PREVALENCE}, and not for {options.part}")
    return _PREVALENCE


def _written(output: Output, rows: int, companions: Iterable[Location] = ()) -> Export:
    files = [str(file) for file in (output.file, *companions)]
    return Export(format=output.format, rows=rows, files=files, run_id=output.run.id)


def _tensor(tensor: TensorData, output: Output, options: ExportOptions) -> Export:
    if options.part is not None:
        tables: Tables = (
            {"aliases": lambda: MessageIndex.of(tensor).aliases()} if tensor.recipe.is_mail else {}
        )
        table = _part(tables, options.part)
        if output.format == "tns":
            raise InputError("a .tns file holds a tensor; export a part as CSV or Parquet")
        with output.writing() as stream:
            frames = frames_of([table], output.format, output.run.id)
            return _written(output, write_frames(frames, output.format, stream))
    with scanning(tensor, options) as scan:
        maps = map_files(scan, output.file) if output.format == "tns" else {}
        for file in maps:
            output.check(file)
        for file, mode in maps.items():
            with output.writing(file) as stream:
                write_map(mode, stream)
        with output.writing() as stream:
            rows = write_encoded(encoded_entries(scan, output.format, output.run.id), output.format, stream)
    return _written(output, rows, maps)


def _as_matrix(tensor: Tensor) -> Tensor:
    ends = ends_of(tensor.selection)
    others = [at for at in range(len(tensor.modes)) if at not in ends]
    return tensor.sum(*others) if others else tensor


def _graph(data: TensorData | ModelData, output: Output, options: ExportOptions) -> Export:
    if _wanted_part(options) is not None:
        raise InputError("GraphML holds a whole graph, and no part")
    if isinstance(data, TensorData):
        graph = tensor_graph(data, all_entries(data))
    elif isinstance(summary := summary_of(data), GraphSummary):
        graph = summary.graph
    else:
        graph = group_graph(summary_of(data.with_sides()))
    with output.writing() as stream:
        return _written(output, write_graphml(graph, output.run.id, stream))


def _part(tables: Tables, wanted: str) -> Frame:
    for name, table in tables.items():
        if name.casefold() == wanted.casefold():
            return table()
    raise InputError(f"there is no part {wanted!r} to export; this store has {', '.join(tables) or 'none'}")
