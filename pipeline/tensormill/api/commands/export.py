"""`export`: a tensor's entries or a model's factors as a long table, a piece at a time."""

from typing import Any

from tensormill.analysis.summaries.base import GraphSummary, Tables, summary_of
from tensormill.analysis.summaries.parts import Frame
from tensormill.analysis.tables.frames import frames_of, write_frames
from tensormill.analysis.tables.label_maps import map_files, write_map
from tensormill.analysis.tables.long_tables import entry_frames, factor_frames
from tensormill.api.opening import tensor_or_model
from tensormill.api.provenance import check_output
from tensormill.api.runs import Run
from tensormill.spec.errors import InputError
from tensormill.spec.options.stores import ExportOptions, export_format
from tensormill.store.files import Staged
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData


def export(store: Any, output: PathLike, options: ExportOptions, run: Run) -> dict[str, Any]:
    def may_replace(file: Location) -> bool:
        return options.overwrite or run.wrote(file)

    data, target = tensor_or_model(store).data, Location.of(output)
    maps = {}
    kind = export_format(target.name, options.format, of_model=isinstance(data, ModelData))
    summary = summary_of(data) if isinstance(data, ModelData) else None
    parts = summary.tables() if summary else {}
    wanted = options.part or (summary.default_table if summary else None)
    graph = summary.graph if kind == "graphml" and isinstance(summary, GraphSummary) else None
    if kind == "graphml" and (graph is None or options.part is not None):
        raise InputError("GraphML holds a whole graph, and no part" if graph else "this model has no graph")
    if wanted is not None:
        frames = frames_of([_part(parts, wanted)], kind, run.id)
    elif isinstance(data, ModelData):
        frames = factor_frames(data.with_sides(), kind, run.id)
    else:
        frames = entry_frames(data, kind, run.id)
        maps = map_files(data, target) if kind == "tns" else {}
    files = [target, *maps]
    for file in maps:
        check_output(file, store, options, overwrite=may_replace(file))
    with Staged(files) as staged:
        for file, mode in maps.items():
            with staged.writing(file) as stream:
                write_map(mode, stream)
        with staged.writing(target) as stream:
            if graph and kind == "graphml":
                from tensormill.analysis.tables.graphml import write_graphml

                rows = write_graphml(graph, run.id, stream)
            else:
                rows = write_frames(frames, kind, stream)
        names = list(map(str, files))
        result = {"kind": "export", "format": kind, "rows": rows, "files": names, "run_id": run.id}
        if parts and options.part is None and kind != "graphml":
            result["other_parts"] = [name for name in parts if name != wanted]
        run.will_publish(staged, result)
        staged.publish(may_replace)
    return result


def _part(parts: Tables, wanted: str) -> Frame:
    for name, table in parts.items():
        if name.casefold() == wanted.casefold():
            return table()
    raise InputError(f"there is no part {wanted!r} to export; this store has {', '.join(parts) or 'none'}")
