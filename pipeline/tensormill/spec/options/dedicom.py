"""The options of `fit dedicom`."""

from typing import Annotated, Literal

from pydantic import Field

from tensormill.spec.options.base import AnyCase
from tensormill.spec.options.fit import FitOptions, Rank


class DedicomOptions(FitOptions):
    rank: Rank = Field(description="Number of roles, or auto to choose it from the data.")
    starts: int | None = Field(  # type: ignore[assignment]
        None,
        ge=1,
        description="Starts to try; poor ones are dropped early. Default: 4 to 32, by size; 1 with init.",
    )
    nonnegative: bool | None = Field(
        None, description="Keep memberships, flows and activity at or above zero. Default: for mail alone."
    )
    diagonal: Annotated[Literal["auto", "fit", "skip"], AnyCase] = Field(
        "auto",
        description="Fit what each sends to itself, or skip it as unobserved. Auto skips an empty diagonal.",
    )
