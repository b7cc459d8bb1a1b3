"""The options of `communities`."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from tensormill.spec.options.base import IsPath, TensorStore
from tensormill.spec.options.fit import FitOptions, Rank

STABLE = 0.75
"""The least agreement between starts at which a community, or the whole answer, is called stable."""


def instability(stability: dict[str, Any] | None) -> str | None:
    """Return the sentence with which an unstable answer begins, given a model's `stability`."""
    if not stability or stability["agreement"] >= STABLE:
        return None
    return (
        f"these communities are unstable: other starts agree with them by only {stability['agreement']:.2f}, "
        f"where {STABLE} or more is stable; another rank may suit the graph better"
    )


class CommunityOptions(FitOptions):
    rank: Rank = Field(
        description="Number of communities, besides the umbrella; or auto, to choose it by held-out edges."
    )
    starts: int = Field(
        8, ge=1, description="Try this many starts of the cores. Up to three more measure the stability."
    )
    tol: float = Field(
        1e-4,
        ge=0,
        description="Stop when what is explained changes by less than this share; 0 runs max_iter sweeps.",
    )
    l1: float = Field(
        0.05, ge=0, lt=1, description="Strength of the penalty that keeps weakly tied nodes out of the cores."
    )
    rounds: int = Field(
        30,
        ge=0,
        le=1000,
        description="Rounds in which nodes join the communities that they are most tied to. With 0, the "
        "communities are the cores.",
    )
    features: TensorStore = Field(
        None, exclude=True, description="A node x feature matrix, as a tensor store, matched by label."
    )
    feature_weight: float = Field(
        1.0, ge=0, description="How much the features count. At 1 they count as much as all the views."
    )
    labels: Annotated[Any, IsPath] = Field(
        None,
        exclude=True,
        description="Known groups to score against, which the fit never sees: a table of node and label.",
    )

    @model_validator(mode="after")
    def _starts_afresh(self) -> Self:
        if self.init is not None:
            raise ValueError("communities are found afresh each time, and take no init")
        return self
