"""The options of `fit parafac2` and `fit tucker1`."""

from pydantic import Field

from tensormill.spec.options.base import OneMode, Options
from tensormill.spec.options.fit import FitOptions
from tensormill.spec.options.svd import LanczosOptions


class SliceOptions(Options):
    slices: OneMode = Field(
        None, description="Of a regular tensor, the mode that numbers the slices. Default: the last."
    )
    columns: OneMode = Field(
        None, description="Of a regular tensor, the mode that all slices share. Default: the later one left."
    )


class Parafac2Options(SliceOptions, FitOptions):
    tol: float | None = Field(  # type: ignore[assignment]
        None,
        ge=0,
        description="Stop when the objective changes by less than this share; 0 runs max_iter sweeps. "
        "Default: 1e-6, or 0.001 for a parallel corpus.",
    )
    nonnegative: bool = Field(
        False, description="Keep the shared factor and the slices' weights at or above zero."
    )


class Tucker1Options(SliceOptions, LanczosOptions):
    pass
