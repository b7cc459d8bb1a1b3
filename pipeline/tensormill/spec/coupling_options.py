"""The options of `fit cmtf` and `communities`, which both couple matrices to a tensor."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, model_validator

from tensormill.spec.fit_options import CpOptions, FitOptions, Modes
from tensormill.spec.options import IsPath, IsTensor, Repeatable, split_commas


def _one_or_many(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


class CmtfOptions(CpOptions):
    side: Annotated[tuple[Any, ...], BeforeValidator(_one_or_many), Repeatable, IsPath, IsTensor] = Field(
        min_length=1,
        exclude=True,
        description="A matrix, as a tensor store, whose rows are matched by label with those of one mode.",
    )
    side_modes: Modes = Field(
        (),
        description="The mode that each side matrix describes, by name or by number from 1. Default: the "
        "mode with the name of its rows, or else of its columns.",
    )
    side_weights: Annotated[
        tuple[NonNegativeFloat, ...], BeforeValidator(_one_or_many), BeforeValidator(split_commas)
    ] = Field(
        (1.0,),
        description="How much each side matrix counts, or all do. At 1 its relative error counts as much as "
        "the tensor's; in completion, all together count as much as the variation of its entries.",
    )

    def _plain_only(self) -> list[str]:
        return super()._plain_only() + ["a side matrix"] * any(self.side_weights)

    @model_validator(mode="before")
    @classmethod
    def _by_mode(cls, given: dict[str, Any]) -> dict[str, Any]:
        """In Python, `side` may be a dict by mode."""
        if isinstance(side := given.get("side"), Mapping):
            return {"side_modes": list(side)} | given | {"side": list(side.values())}
        return given

    @model_validator(mode="after")
    def _one_per_side(self) -> Self:
        if self.loss != "squares":
            raise ValueError("a coupled fit minimises squares, and has no other loss")
        for name, spare in (("side_modes", 0), ("side_weights", 1)):
            if (count := len(getattr(self, name))) not in (spare, len(self.side)):
                raise ValueError(f"{name} has {count} items, for {len(self.side)} side matrices")
        return self


class CommunityOptions(FitOptions):
    rank: int = Field(ge=1, description="Number of communities, besides the umbrella.")
    starts: int = Field(16, ge=1, description="Try this many starts, and finish the best.")
    tol: float = Field(
        1e-5,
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
    features: Annotated[Any, IsPath, IsTensor] = Field(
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
