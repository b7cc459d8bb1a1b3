"""`anomalies`: from a tensor or a CP model to ranked findings."""

from dataclasses import replace
from typing import Any

from tensormill.analysis.anomalies.components import component_findings, name_components
from tensormill.analysis.anomalies.detection import detect
from tensormill.analysis.anomalies.known import known_ids
from tensormill.analysis.anomalies.timeline import Timeline
from tensormill.analysis.anomalies.wording import Describer, table_of
from tensormill.api.commands.fit import fit_in
from tensormill.api.opening import fitted_tensor, tensor_or_model
from tensormill.api.outputs import Output
from tensormill.api.results import Item, Result
from tensormill.api.tensor import Tensor, as_tensor
from tensormill.engine.fitting.workspace import workspace
from tensormill.models.cp.document_sums import has_sliced_documents, summed_tensor
from tensormill.models.cp.solver import CpSolver
from tensormill.recipes.selection import skips_times
from tensormill.recipes.time_axis import time_mode
from tensormill.spec.errors import InputError
from tensormill.spec.options.anomalies import AnomalyOptions
from tensormill.store.models import ModelData
from tensormill.store.ragged import ROW, SLICE, refuse_ragged
from tensormill.store.recipe import Recipe
from tensormill.store.tensors import TensorData

_SOUGHT = ["burst", "shift", "drop", "slice", "change"]
_WITHOUT_TENSOR = (
    "the model's tensor was not found, so only bursts and shifts of components were sought, and chance "
    "peaks that the model has fitted may be among them; give it with --tensor"
)


class Anomalies(Result, kind="anomalies"):
    time_mode: str
    rank: int | None
    unit: str
    """What `found` and `usual` count."""
    bins: int
    period: int | None
    gaps: list[list[str]]
    false_alarms: float
    alarmed_bins: int
    sought: list[str]
    found: int
    new: int | None
    """With `new`, how many were not in the output before."""
    top: int | None
    findings: list[Item]
    """Those that `new` and `top` leave. The table has all."""
    warnings: list[str]


def anomalies(store: Any, output: Output | None, options: AnomalyOptions) -> Anomalies:
    if options.new and output is None:
        raise InputError("new needs an output, whose table of the run before says which findings are old")
    known = known_ids(output.file, output.format) if output and options.new else set()
    subject = tensor_or_model(store)
    data = subject.data_on(options) if isinstance(subject, Tensor) else subject.data
    model, tensor = _given(data, store, options)
    modes = (model or data).modes
    if model is None and tensor and has_sliced_documents(tensor):
        modes = modes[ROW], modes[SLICE]  # Every document is new, and would be a burst of its own.
    time = time_mode(modes, options.time)
    if tensor and tensor.selection and skips_times(tensor.selection, modes[time].name):
        raise InputError(
            f"the selection skips some of {modes[time].name}, which would be taken for drops; use one range"
        )
    recipe = tensor.recipe if tensor else model.input.recipe if model else Recipe()
    timeline = Timeline.of(modes[time], is_sorted_text=recipe.reader == "table")
    if tensor is None:
        assert model
        detected = component_findings(model, time, timeline, options.false_alarms)
    else:
        with workspace(options) as work:
            counts = summed_tensor(tensor, work.executor) if len(modes) < len(tensor.modes) else tensor
            detected = detect(counts, time, timeline, options.false_alarms, work)
            if options.rank:
                model = fit_in(CpSolver(), tensor, options.of_fit(), work, None)
        if model:
            name_components(detected.findings, model)
    timeline, describer = detected.timeline, Describer(detected, modes, recipe, model, options.labels)
    findings = sorted(detected.findings, key=lambda finding: (-round(finding.rarity, 6), finding.first))
    rows = list(map(describer.row, findings))
    listed = [row for row in rows if row["id"] not in known]
    result = Anomalies(
        time_mode=modes[time].name,
        rank=len(model.component_ids) if model else None,
        unit=describer.unit,
        bins=timeline.bins - sum(last - first + 1 for first, last in detected.gaps),
        period=timeline.period if timeline.period > 1 else None,
        gaps=[list(map(timeline.label, gap)) for gap in detected.gaps],
        false_alarms=options.false_alarms,
        alarmed_bins=len({at for finding in findings for at in finding.alarms}),
        sought=_SOUGHT[: 5 if len(modes) > 2 else 3] if tensor else _SOUGHT[:2],
        found=len(rows),
        new=len(listed) if options.new else None,
        top=options.top,
        findings=listed[: options.top],
        warnings=[] if tensor else [_WITHOUT_TENSOR],
    )
    return result.with_table(lambda: [table_of(rows)], dict.fromkeys(("time", "until"), modes[time].unit))


def _given(
    subject: ModelData | TensorData, store: Any, options: AnomalyOptions
) -> tuple[ModelData | None, TensorData | None]:
    if isinstance(subject, TensorData):
        if options.tensor is not None:
            raise InputError("tensor is for a model, and this is a tensor")
        return None, _checked(subject)
    if not subject.kind.finds_anomalies:
        raise InputError(f"anomalies needs a tensor or a CP model, and this is a {subject.model} model")
    if options.rank is not None:
        raise InputError("rank is for a tensor, and this model has been fitted already")
    tensor = fitted_tensor(subject, store, options.tensor, options)
    if tensor is None and options.tensor is not None:
        tensor = as_tensor(options.tensor).data
        # A model that another library has fitted knows its tensor only by the shape.
        if subject.input or tensor.shape != tuple(mode.length for mode in subject.modes):
            raise InputError("the given tensor is not the one that this model was fitted to")
        subject = replace(subject, modes=tensor.modes)
    return subject, tensor and _checked(tensor)


def _checked(tensor: TensorData) -> TensorData:
    refuse_ragged(tensor, "anomalies")
    tensor.refuse_unobserved("anomalies")
    return tensor
