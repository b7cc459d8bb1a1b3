"""The options of `fit parafac2`, `fit tucker` and `fit tucker1`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveInt

from tensormill.spec.fit_options import FitOptions
from tensormill.spec.options import Options, Text, split_commas
from tensormill.spec.svd_options import LanczosOptions


class SliceOptions(Options):
    slices: Text | None = Field(
        None, description="Of a regular tensor, the mode that numbers the slices. Default: the last."
    )
    columns: Text | None = Field(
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


def _ranks(value: Any) -> Any:
    ranks = split_commas(value.tolist() if hasattr(value, "tolist") else value)
    ranks = ranks if isinstance(ranks, list | tuple) else [ranks]
    if any(isinstance(rank, bool) for rank in ranks):
        raise ValueError("expected a number")
    return ranks


class TuckerOptions(FitOptions):
    rank: Annotated[tuple[PositiveInt, ...], BeforeValidator(_ranks)] = Field(  # type: ignore[assignment]
        min_length=1, description="Components of each mode, or one number for every mode that can hold it."
    )
