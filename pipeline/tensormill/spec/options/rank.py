"""The options of `rank`."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tensormill.spec.options.base import ComputeOptions, WriteOptions, borrowed
from tensormill.spec.options.cp import CpOptions, as_cp_options
from tensormill.spec.options.selection import SelectionOptions

_MOST_RANKS = 200
_AS_IN_CP = (
    *("seed", "tol", "dtype", "weighting", "weight_exponent", "unit_length", "scratch"),
    *("loss", "complete", "ridge", "solver", "extrapolate", "nonnegative", "l1", "l1_modes", "orthogonal"),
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


class RankOptions(_CpSettings, SelectionOptions, WriteOptions, ComputeOptions):
    ranks: _Ranks = Field(tuple(range(1, 9)), description="The ranks to try, such as 1-12 or 2,4,8,16.")
    starts: int = Field(4, ge=2, description="Random starts at each rank.")
    max_iter: int = Field(200, ge=1, description="Most sweeps from one start.")

    def of_fit(self, rank: int) -> CpOptions:
        return as_cp_options(self, rank=rank)
