"""The options of `fit granger`."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tensormill.spec.options.base import AnyCase, OneMode
from tensormill.spec.options.fit import FitOptions
from tensormill.spec.options.ingest import Absent

Moment = Annotated[str | None, BeforeValidator(lambda value: None if value is None else str(value).strip())]
TOO_FEW_POINTS, CONSTANT = 1, 2
LEFT_OUT = {TOO_FEW_POINTS: "too few points", CONSTANT: "constant"}
"""Why a series is not fitted, by the code that a model stores."""


def no_edge(tests: int) -> str:
    """Return the sentence with which a fit without an edge begins."""
    return f"no edge is significant: of {tests:,} tested pairs, in none does one series predict the other"


class GrangerOptions(FitOptions):
    rank: int = Field(
        1, ge=1, description="Number of clusters. 1 gives the graph and a plain autoregression."
    )
    tol: float = Field(
        1e-5, ge=0, description="Stop when the cost falls by less than this share; 0 runs max_iter sweeps."
    )
    series: OneMode = Field(
        None,
        description="The mode whose rows are the series; others are summed. Default: the first but time.",
    )
    time: OneMode = Field(None, description="The time mode. Default: found from the modes and labels.")
    since: Moment = Field(None, description="Use no time before this year, month, day or numbered step.")
    until: Moment = Field(None, description="Use no time after this one, which is included.")
    absent: Annotated[Absent | None, AnyCase] = Field(
        None,
        description="What a missing entry means. Default: as ingested, but a gap if a long table of series "
        "has a value column.",
    )
    difference: bool = Field(False, description="Fit each step's change, for series that trend or wander.")
    detrend: bool = Field(
        True,
        description="Let no shift, trend or season make an edge, nor a level that most series share. On by "
        "default.",
    )
    min_points: int = Field(8, ge=3, description="Leave out series with fewer observed points.")
    lags: int | None = Field(
        None, ge=1, le=64, description="Past steps that predict. Default: chosen by an extended BIC."
    )
    max_lags: int = Field(8, ge=1, le=64, description="The most lags to choose from.")
    fdr: float = Field(
        0.05, gt=0, le=1, description="False-discovery rate of the edges. 1 keeps every tested pair."
    )
    max_causes: int = Field(200, ge=1, description="Most edges into one series; the strongest are kept.")
    candidates: int | None = Field(
        None,
        ge=1,
        description="Other series in each regression, the best by their tests. Default: 48, or fewer for "
        "short series.",
    )
    ridge: float | None = Field(
        None, ge=0, description="Penalty on squared standardised coefficients. Default: 0.1 + 8 / points."
    )
    size_penalty: float | None = Field(
        None,
        ge=0,
        description="Penalty on squared cluster sizes. Default: what one series adds to the "
        "prediction of another, on average.",
    )
    method: Annotated[Literal["mwis", "newton"], AnyCase] = Field(
        "mwis", description="The membership step: by independent sets, or quasi-Newton."
    )
    hierarchical: bool = Field(False, description="Reach the rank by splitting one cluster in two at a time.")
    resamples: int | None = Field(
        None,
        ge=0,
        le=10_000,
        description="Refits that measure the clusters' stability. Default: 20 for up to 500 series of under "
        "50 points, otherwise none.",
    )

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.hierarchical and self.init is not None:
            raise ValueError("a hierarchical fit begins with one cluster, so it takes no init")
        return self
