"""`info` and `show`: plain dicts, which the command line prints as text or as JSON."""

import os
from typing import Any

from tensormill.analysis.top_labels import components, heaviest_labels
from tensormill.api.model import Model
from tensormill.api.opening import as_tensor, opened
from tensormill.api.tensor import Tensor
from tensormill.spec.query_options import InfoOptions, ShowOptions
from tensormill.store.generations import Generation
from tensormill.store.location import Location


def _subject(store: Any) -> Tensor | Model:
    subject = opened(store)
    return subject if isinstance(subject, Model) else as_tensor(subject)


def info(store: Any, options: InfoOptions) -> dict[str, Any]:
    subject = _subject(store)
    if options.verify and isinstance(store, str | os.PathLike):
        Generation.open(Location.of(store)).verify()
    elif options.verify and isinstance(subject, Tensor) and subject.data.origin:
        subject.data.origin.verify()
    return describe(subject)


def describe(subject: Tensor | Model) -> dict[str, Any]:
    common = {"shape": list(subject.shape), "modes": list(subject.modes)}
    if isinstance(subject, Model):
        model = subject.data
        return {
            "kind": "model",
            "model": model.model,
            "rank": subject.rank,
            **common,
            **model.metrics,
            "weights": subject.weights.tolist(),
            "warnings": model.warnings,
            "options": model.options,
            "input": model.input,
        }
    tensor = subject.data
    spans = {mode.name: mode.texts()[[0, -1]].tolist() for mode in tensor.modes if mode.unit}
    facts = {
        name: getattr(tensor, name) for name in ("nnz", "norm", "absent", "fingerprint", "recipe", "summary")
    }
    return {"kind": "tensor", **common, "time_spans": spans, **facts}


def show(store: Any, options: ShowOptions) -> dict[str, Any]:
    subject = _subject(store)
    if isinstance(subject, Model):
        return {
            "kind": "components",
            "components": components(subject.data, options.top),
            "warnings": subject.warnings,
        }
    return {"kind": "labels", "modes": heaviest_labels(subject.data, options.top)}
