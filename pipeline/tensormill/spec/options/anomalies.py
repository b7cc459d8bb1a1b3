"""The options of `anomalies`."""

from pydantic import Field

from tensormill.spec.options.base import ComputeOptions, TensorStore, Text, WriteOptions
from tensormill.spec.options.cp import CpOptions, as_cp_options

DEFAULT_RANK = 16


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
    tensor: TensorStore = Field(
        None, description="The tensor that a model was fitted to. Default: where it was then."
    )

    def of_fit(self, rank: int) -> CpOptions:
        return as_cp_options(self, rank=rank, nonnegative=True, tol=1e-4)
