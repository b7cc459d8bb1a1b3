"""What CP fits when no option says: the model that suits what ingest read.

Squared error is ruled by the largest cells, so on a log it spends components on single busy pairs, and on a
dense table signed components grow and cancel. The Poisson loss and non-negativity cure these.
"""

import math
from typing import Any

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries
from tensormill.spec.options.cp import CpOptions
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

_READERS_OF_RECORDS = ("table", "mail", "text")
_STARTS, _STARTS_IF_LARGE, _LARGE = 4, 2, 10_000_000
_SPARSE = 0.5
"""A table that fills less of its cells than this lists events and their amounts, and not measurements."""
_CLASSICAL = {"loss": "squares", "nonnegative": False}
_NONNEGATIVE = {"loss": "squares", "nonnegative": True}
_POISSON = {"loss": "poisson", "nonnegative": True}


def is_of_records(tensor: TensorData) -> bool:
    """Return whether ingest made the tensor from a table, mail or text, in which absence is zero."""
    return tensor.recipe.reader in _READERS_OF_RECORDS and tensor.absent == "zero"


def data_chooses(tensor: TensorData, options: CpOptions) -> bool:
    return is_of_records(tensor) and not options.names_model


def open_options(
    tensor: TensorData, options: CpOptions, start: ModelData | None, executor: Executor
) -> dict[str, Any]:
    """Return a value for each of `loss`, `nonnegative`, `starts` and `refit` that is not given."""
    refit = not options.names_model and options.tol != 0 and tensor.absent == "zero"
    chosen: dict[str, Any] = _CLASSICAL | {"starts": 1, "refit": refit}
    if start:  # A warm start goes on with the model that it is given.
        chosen["refit"] = refit and bool(start.options.get("refit"))
        if data_chooses(tensor, options) and start.kind.options is CpOptions:
            chosen |= {name: start.options[name] for name in _CLASSICAL if name in start.options}
    elif data_chooses(tensor, options):
        chosen |= _suited_to(tensor, options, executor)
        if options.tol != 0:
            chosen["starts"] = _STARTS if tensor.nnz <= _LARGE else _STARTS_IF_LARGE
    return {name: value for name, value in chosen.items() if getattr(options, name) is None}


def _suited_to(tensor: TensorData, options: CpOptions, executor: Executor) -> dict[str, Any]:
    negative = fractional = 0
    if tensor.recipe.value and tensor.nnz:
        negative, fractional = executor.over(tensor, _unlike_counts).total()
    if negative:
        return _CLASSICAL
    weights_terms = options.weighting not in (None, "none") or options.weight_exponent or options.unit_length
    is_measured = fractional and tensor.nnz >= _SPARSE * math.prod(tensor.shape)
    return _NONNEGATIVE if weights_terms or is_measured else _POISSON


def _unlike_counts(entries: Entries) -> np.ndarray:
    """Count the values that are negative, and those that are not whole."""
    values = entries.values
    return np.array([np.count_nonzero(values < 0), np.count_nonzero(values != np.rint(values))])
