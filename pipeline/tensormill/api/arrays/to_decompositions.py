"""Models as the decompositions of other libraries."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tensormill.spec.errors import InputError
from tensormill.store.arrays import loaded
from tensormill.store.dimensions import row_dimensions, variables_of
from tensormill.store.models import ModelData
from tensormill.store.ragged import ROW, offsets_of

if TYPE_CHECKING:
    import xarray as xr


def to_tensorly(model: ModelData) -> Any:
    from tensorly.cp_tensor import CPTensor
    from tensorly.parafac2_tensor import Parafac2Tensor
    from tensorly.tucker_tensor import TuckerTensor

    if model.kind.form != "parafac2":
        return (TuckerTensor if model.kind.form == "tucker" else CPTensor)(_core_and_factors(model))
    u, v, w = (loaded(factor).astype(np.float64) for factor in model.factors)
    bases, weights = np.split(u, offsets_of(model.modes[ROW])[1:-1]), model.arrays["weights"]
    try:
        return Parafac2Tensor((weights.copy(), [w, model.arrays["h"].copy(), v], bases))
    except ValueError:
        raise InputError(
            f"TensorLy needs every slice to have rank {len(weights)}; use the model's factors and parts"
        ) from None


def to_pyttb(model: ModelData) -> Any:
    import pyttb

    core, factors = _core_and_factors(model)
    factors = [np.asfortranarray(factor, np.float64) for factor in factors]
    if model.kind.form == "tucker":
        return pyttb.ttensor(pyttb.tensor(core.astype(np.float64)), factors)
    return pyttb.ktensor(factors, core)


def _core_and_factors(model: ModelData) -> tuple[np.ndarray, list[np.ndarray]]:
    if model.kind.form not in ("kruskal", "tucker"):
        raise InputError(
            f"a {model.model} model is neither a sum of rank-one terms nor a Tucker model; "
            "use its factors and parts"
        )
    core = model.arrays["core" if model.kind.form == "tucker" else "weights"]
    return core.copy(), [loaded(factor).copy() for factor in model.factors]


def to_xarray(model: ModelData) -> "xr.Dataset":
    from tensormill.api.arrays.to_frames import optional, typed_labels

    xarray, variables = optional("xarray"), variables_of(model)
    contents = {name: (axes, loaded(array).copy()) for name, (axes, array) in variables.items()}
    coordinates: dict[str, Any] = {}
    for name, mode in zip(row_dimensions(model), model.with_sides().modes, strict=True):
        coordinates[name] = typed_labels(mode)
        coordinates |= {
            f"{name}_{key}": (name, loaded(column).copy()) for key, column in mode.columns.items()
        }
    dataset: xr.Dataset = xarray.Dataset(contents, coordinates, {"model": model.model})
    return dataset
