"""The options of the commands that choose a rank and that find anomalies."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tensormill.spec.fit_options import CpOptions
from tensormill.spec.options import ComputeOptions, IsPath, IsTensor, Options, Text, WriteOptions, borrowed

_MOST_RANKS = 200
DEFAULT_RANK = 16
_AS_IN_CP = (
    *("seed", "tol", "dtype", "weighting", "weight_exponent", "unit_length", "scratch"),
    *("ridge", "solver", "extrapolate", "nonnegative", "l1", "l1_modes", "orthogonal"),
)
_SPAN = re.compile(r"(\d+)(?:\s*(?:-|\u2013|\.\.|:)\s*(\d+))?")


def _spelt_out(value: Any) -> list[int]:
    """Numbers, and texts such as `1-8` or `2,4,10-12`, as one list."""
    ranks: list[int] = []
    for text in map(str, value if isinstance(value, Iterable) and not isinstance(value, str) else [value]):
        if re.search(r"[^\s,;]", _SPAN.sub("", text)):
            raise ValueError("write them as 1-8 or 2,4,8")
        for first, last in _SPAN.findall(text):
            if not (span := range(int(first), int(last or first) + 1)):
                raise ValueError("write a range with its lower end first")
            ranks += span[: _MOST_RANKS + 1]
            if len(ranks) > _MOST_RANKS:
                raise ValueError(f"give at most {_MOST_RANKS} ranks")
    return sorted(set(ranks))


_Ranks = Annotated[
    tuple[Annotated[int, Field(ge=1, le=10**6)], ...], Field(min_length=1), BeforeValidator(_spelt_out)
]
_CpSettings: Any = borrowed(CpOptions, _AS_IN_CP)


def _as_cp(options: Options, **own: Any) -> CpOptions:
    shared = type(options).model_fields.keys() & CpOptions.model_fields.keys()
    return CpOptions.parse({name: getattr(options, name) for name in shared} | own)


class RankOptions(_CpSettings, WriteOptions, ComputeOptions):
    ranks: _Ranks = Field(tuple(range(1, 9)), description="The ranks to try, such as 1-12 or 2,4,8,16.")
    starts: int = Field(4, ge=2, description="Random starts at each rank.")
    max_iter: int = Field(200, ge=1, description="Most sweeps from one start.")

    def of_fit(self, rank: int) -> CpOptions:
        return _as_cp(self, rank=rank)


class AnomalyOptions(WriteOptions, ComputeOptions):
    false_alarms: float = Field(
        0.01, gt=0, le=0.5, description="Share of the time bins at which mere noise may raise an alarm."
    )
    top: int = Field(20, ge=1, description="Findings to list. A table has all of them.")
    labels: int = Field(5, ge=1, le=100, description="Labels to give per mode of a finding.")
    time: Text | None = Field(None, description="The time mode. Default: found from the modes and labels.")
    rank: int | None = Field(
        None,
        ge=1,
        description=f"Of the non-negative CP model that is fitted to a tensor. Default: {DEFAULT_RANK}, or "
        "less if the tensor is small.",
    )
    seed: int = Field(0, ge=0, description="Seed of that fit.")
    tensor: Annotated[Any, IsPath, IsTensor] = Field(
        None, description="The tensor that a model was fitted to. Default: where it was then."
    )

    def of_fit(self, rank: int) -> CpOptions:
        return _as_cp(self, rank=rank, nonnegative=True, tol=1e-4)
