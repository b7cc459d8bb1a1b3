"""The options of `anomalies`."""

from typing import Self

from pydantic import Field, model_validator

from tensormill.spec.options.base import ComputeOptions, OneMode, TensorStore, WriteOptions
from tensormill.spec.options.cp import CpOptions, as_cp_options


class AnomalyOptions(WriteOptions, ComputeOptions):
    false_alarms: float = Field(
        0.01, gt=0, le=0.5, description="Share of the time bins at which mere noise may raise an alarm."
    )
    top: int | None = Field(
        None, ge=1, description="List only this many, the strongest. Default: 20 in text, and else all."
    )
    new: bool = Field(
        False, description="List only the findings that are not in the output yet, and bring it up to date."
    )
    labels: int | None = Field(
        None, ge=1, le=100, description="Give only this many labels per mode of a finding. Default: all."
    )
    time: OneMode = Field(None, description="The time mode. Default: found from the modes and labels.")
    rank: int | None = Field(
        None,
        ge=1,
        description="Also fit a non-negative CP model of this rank to a tensor, and give each finding its "
        "component. The findings are the same.",
    )
    seed: int = Field(0, ge=0, description="Seed of that fit.")
    tensor: TensorStore = Field(
        None, description="The tensor that a model was fitted to. Default: where it was then."
    )

    @model_validator(mode="after")
    def _new_replaces_its_table(self) -> Self:
        # The command refuses a file that is not a table of findings.
        object.__setattr__(self, "overwrite", self.overwrite or self.new)
        return self

    def of_fit(self) -> CpOptions:
        return as_cp_options(self, loss="squares", nonnegative=True, tol=1e-4)
