"""The options of `fit cp` and `fit cmtf`."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, model_validator

from tensormill.spec.options.base import (
    AnyCase,
    IsPath,
    IsTensor,
    KeyedByMode,
    NamesModes,
    Options,
    Repeatable,
    Text,
    as_list,
    fold_case,
    split_commas,
)
from tensormill.spec.options.fit import FitOptions, Rank


def _listed(value: Any) -> Any:
    return value if isinstance(value, bool) else as_list(split_commas(value))


def _switch_or_listed(value: Any) -> Any:
    word = fold_case(value)
    return word == "true" if word in ("true", "false") else _listed(value)


Modes = Annotated[tuple[Text, ...], BeforeValidator(_listed), NamesModes]
ModesOrAll = Annotated[bool | tuple[Text, ...], BeforeValidator(_switch_or_listed), NamesModes]


class CpOptions(FitOptions):
    rank: Rank = Field(description="Number of components, or auto to choose it from the data.")
    loss: Annotated[Literal["squares", "poisson"] | None, AnyCase] = Field(
        None,
        description="What to minimise: squared error, or the Poisson loss (CP-APR). Naming poisson makes tol "
        "1e-10 by default. Default: poisson for a table of events or counts, mail and text, unless another "
        "option needs squares; squares for other values, arrays and .tns files.",
    )
    starts: int | None = Field(  # type: ignore[assignment]
        None,
        ge=1,
        description="Fit from this many starts, keep the best, and say which of its components the others "
        "found. Default: 4 where the data chooses the loss (2 beyond 10 million nonzeros) and tol is "
        "not 0, else 1.",
    )
    refit: bool | None = Field(
        None,
        description="Fit again with a ridge if components cancel, and with a pair of labels counted less if "
        "it takes a component of a log. Default: yes, unless an option says what to fit or tol is 0.",
    )
    complete: bool = Field(
        False,
        description="Fit the stored entries only, and read absent ones as unknown and not as zero. A tensor "
        "whose absent entries are unobserved is always fitted so.",
    )
    holdout: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="In completion, the share of entries to leave out and report the error on.",
    )
    ridge: float | None = Field(
        None,
        ge=0,
        description="Penalty on the squared weights; 0.001 to 0.1 tames degeneracy. Default: 0, but in "
        "completion, where it draws towards the mean, it follows the noise.",
    )
    solver: Annotated[Literal["accelerated", "plain"] | None, AnyCase] = Field(
        None,
        description="accelerated searches for a good start and steps past each solution; plain is textbook "
        "ALS or CP-APR from a uniform start. Default: accelerated, unless there is an init, l1, an "
        "orthogonal or fixed mode, a side matrix or completion.",
    )
    extrapolate: bool = Field(
        False, description="Try a longer step on alternate sweeps, and keep it if better."
    )
    nonnegative: Annotated[ModesOrAll | None, NamesModes] = Field(
        None,
        description="Keep these modes at or above zero. Alone: all that are not fixed. Default: all, for a "
        "table without negative values, mail and text, unless another option says what to fit.",
    )
    l1: float = Field(
        0.0,
        ge=0,
        description="Strength of a penalty that makes small loadings exactly zero; try 0.003 to 0.1.",
    )
    l1_modes: Modes = Field(
        (), description="The modes that l1 makes sparse. Default: all that are neither fixed nor orthogonal."
    )
    orthogonal: ModesOrAll = Field(
        False, description="Give these modes orthogonal columns. Alone: all that are not fixed."
    )
    fixed: Modes = Field((), description="Keep these modes as they are in init, with rows matched by label.")

    @property
    def wants_counts(self) -> bool:
        return self.loss == "poisson"

    @property
    def names_model(self) -> bool:
        """Whether any option says what is to be minimised, or how, so that the data is not asked."""
        switches = self.complete, self.holdout, self.extrapolate, self.l1, self.orthogonal
        given = self.loss, self.ridge, self.solver, self.nonnegative
        return any(switches) or any(option is not None for option in given)

    @property
    def accelerates(self) -> bool:
        """Whether the accelerated solver is chosen. A tensor with unobserved entries overrules it."""
        is_default = self.init is None and not self._plain_only()
        return self.solver == "accelerated" if self.solver else is_default

    def _plain_only(self) -> list[str]:
        return [name for name in ("complete", "l1", "orthogonal", "fixed") if getattr(self, name)]

    @model_validator(mode="before")
    @classmethod
    def _tighter_for_counts(cls, given: dict[str, Any]) -> dict[str, Any]:
        """The Poisson objective is mostly noise, so it looks flat well before its optimum."""
        return {"tol": 1e-10} | given if fold_case(given.get("loss")) == "poisson" else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.l1_modes and not self.l1:
            raise ValueError("l1_modes needs a strength: give l1")
        squares_only = ("complete", "holdout", "ridge", "extrapolate", "l1", "orthogonal")
        if self.loss == "poisson" and (given := [name for name in squares_only if getattr(self, name)]):
            raise ValueError(f"the Poisson loss cannot be combined with {' or '.join(given)}")
        if self.solver == "accelerated" and (given := self._plain_only()):
            raise ValueError(f"the accelerated solver cannot be combined with {' or '.join(given)}")
        return self


def _one_or_many(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


class CmtfOptions(CpOptions):
    rank: int = Field(ge=1, description="Number of components.")
    loss: Annotated[Literal["squares", "poisson"], AnyCase] = Field(
        "squares", description="What to minimise. A coupled fit has only squared error."
    )
    starts: int = Field(1, ge=1, description="Fit from this many starts and keep the best.")
    nonnegative: ModesOrAll = Field(
        False,
        description="Keep these modes at or above zero. Alone: all that are not fixed.",
    )
    refit: ClassVar[bool] = False  # type: ignore[misc]
    side: Annotated[
        tuple[Any, ...], BeforeValidator(_one_or_many), Repeatable, IsPath, IsTensor, KeyedByMode
    ] = Field(
        min_length=1,
        exclude=True,
        description="A matrix, as a tensor store, whose rows are matched by label with those of one mode.",
    )
    side_modes: Modes = Field(
        (),
        description="The mode that each side matrix describes. Default: the mode with the name of its rows, "
        "or else of its columns.",
    )
    side_weights: Annotated[
        tuple[NonNegativeFloat, ...], BeforeValidator(_one_or_many), BeforeValidator(split_commas)
    ] = Field(
        (1.0,),
        description="How much each side matrix counts, or all do. At 1 its relative error counts as much as "
        "the tensor's; in completion, all together count as much as the variation of its entries.",
    )

    def _plain_only(self) -> list[str]:
        return super()._plain_only() + (["a side matrix"] if any(self.side_weights) else [])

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


def as_cp_options(options: Options, **changes: Any) -> CpOptions:
    """Return the options of a CP fit that another command makes, from those that the two share."""
    shared = type(options).model_fields.keys() & CpOptions.model_fields.keys()
    return CpOptions.parse({name: getattr(options, name) for name in shared} | changes)
