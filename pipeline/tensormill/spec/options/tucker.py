"""The options of `fit tucker`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveInt

from tensormill.spec.options.base import split_commas
from tensormill.spec.options.fit import FitOptions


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
