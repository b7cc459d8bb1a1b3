"""`anomalies`: from a tensor or a CP model to ranked findings."""

from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.analysis.anomalies.detection import detect
from tensormill.analysis.anomalies.findings import Describer
from tensormill.analysis.anomalies.timeline import clock_of
from tensormill.api.commands.fit import fit_in
from tensormill.api.opening import fitted_tensor, tensor_or_model
from tensormill.api.outputs import Output
from tensormill.api.results import Item, Result
from tensormill.api.tensor import as_tensor
from tensormill.engine.fitting.workspace import workspace
from tensormill.models.cp.solver import CpSolver
from tensormill.recipes.time_axis import time_mode
from tensormill.recipes.weighting import weighted_like
from tensormill.spec.errors import InputError
from tensormill.spec.options.anomalies import DEFAULT_RANK, AnomalyOptions
from tensormill.store.models import ModelData
from tensormill.store.ragged import refuse_ragged
from tensormill.store.recipe import Recipe
from tensormill.store.tensors import TensorData

_WITHOUT_TENSOR = (
    "the model's tensor was not found, so only bursts and shifts of components were sought, and chance "
    "peaks that the model has fitted may be among them; give it with --tensor"
)


class Anomalies(Result, kind="anomalies"):
    time_mode: str
    rank: int
    bins: int
    period: int | None
    gaps: list[list[str]]
    false_alarms: float
    alarmed_bins: int
    sought: list[str]
    found: int
    findings: list[Item]
    """The `top` findings. The table has all."""
    warnings: list[str]


def anomalies(store: Any, output: Output | None, options: AnomalyOptions) -> Anomalies:
    subject = tensor_or_model(store)
    model, tensor = _given(subject.data, store, options)
    modes = (model or subject.data).modes
    time = time_mode(modes, options.time)
    recipe = tensor.recipe if tensor else model.input.recipe if model else Recipe()
    clock = clock_of(modes[time], is_sorted_text=recipe.reader == "table")
    with workspace(options) as work:
        if model is None:
            assert tensor
            rank = options.rank or min(DEFAULT_RANK, max(2, max(np.delete(tensor.shape, time)) // 4))
            model = fit_in(CpSolver(), tensor, options.of_fit(int(rank)), work, None)
        if tensor and model.input.weighting is not None:
            tensor = weighted_like(model, tensor, work.executor)
        timeline, findings = detect(model, tensor, time, clock, options, work)
    describer = Describer(model, time, timeline, options.labels, is_mail=recipe.is_mail)
    result = Anomalies(
        time_mode=modes[time].name,
        rank=len(model.component_ids),
        bins=len(timeline.observed),
        period=timeline.period if timeline.period > 1 else None,
        gaps=[describer.times[gap[[0, -1]]].tolist() for gap in timeline.gaps],
        false_alarms=options.false_alarms,
        alarmed_bins=len({row for finding in findings for row in finding.bins.tolist()}),
        sought=["burst", "shift", "slice", "change"] if tensor else ["burst", "shift"],
        found=len(findings),
        findings=list(map(describer.row, findings[: options.top])),
        warnings=[] if tensor else [_WITHOUT_TENSOR],
    )
    return result.with_table(lambda: [describer.table(findings)])


def _given(
    subject: ModelData | TensorData, store: Any, options: AnomalyOptions
) -> tuple[ModelData | None, TensorData | None]:
    if isinstance(subject, TensorData):
        if options.tensor is not None:
            raise InputError("tensor is for a model, and this is a tensor")
        return None, _checked(subject)
    if not subject.kind.finds_anomalies or len(subject.modes) < 3:
        raise InputError(
            f"anomalies needs a tensor or a CP model with 3 or more modes, and this is a {subject.model} "
            f"model with {len(subject.modes)}"
        )
    if options.rank is not None:
        raise InputError("rank is for a tensor, and this model has been fitted already")
    tensor = fitted_tensor(subject, store, options.tensor)
    if tensor is None and options.tensor is not None:
        tensor = as_tensor(options.tensor).data
        # A model that another library has fitted knows its tensor only by the shape.
        if subject.input or tensor.shape != tuple(mode.length for mode in subject.modes):
            raise InputError("the given tensor is not the one that this model was fitted to")
        subject = replace(subject, modes=tensor.modes)
    return subject, tensor and _checked(tensor)


def _checked(tensor: TensorData) -> TensorData:
    refuse_ragged(tensor, "anomalies")
    if len(tensor.modes) < 3:
        raise InputError(
            f"anomalies needs time and 2 or more other modes; this tensor has {len(tensor.modes)} in all"
        )
    tensor.refuse_unobserved("anomalies")
    return tensor
