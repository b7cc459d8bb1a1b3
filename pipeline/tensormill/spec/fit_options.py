"""The options of the `fit` commands: those of the iteration loop, then one class per model."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tensormill.spec.options import (
    AnyCase,
    ComputeOptions,
    IsModel,
    IsPath,
    Text,
    WriteOptions,
    as_list,
    fold_case,
    split_commas,
)


def dtype_name(value: Any) -> Any:
    """Accept `np.float32` and `np.dtype("float32")` without importing NumPy."""
    return None if value is None else getattr(value, "__name__", None) or str(value)


def _listed(value: Any) -> Any:
    return value if isinstance(value, bool) else as_list(split_commas(value))


def _switch_or_listed(value: Any) -> Any:
    word = fold_case(value)
    return word == "true" if word in ("true", "false") else _listed(value)


Modes = Annotated[tuple[Text, ...], BeforeValidator(_listed)]
ModesOrAll = Annotated[bool | tuple[Text, ...], BeforeValidator(_switch_or_listed)]


class FitOptions(WriteOptions, ComputeOptions):
    rank: int = Field(ge=1, description="Number of components.")
    seed: int = Field(0, ge=0, description="Seed of the random starts.")
    starts: int = Field(1, ge=1, description="Fit from this many starts and keep the best.")
    max_iter: int = Field(500, ge=1, description="Most sweeps from one start.")
    tol: float = Field(
        1e-6,
        ge=0,
        description="Stop when the objective changes by less than this share; 0 runs max_iter sweeps.",
    )
    dtype: Annotated[Literal["float64", "float32"], AnyCase, BeforeValidator(dtype_name)] = Field(
        "float64", description="Type of the factors. Sums, Gram matrices and solves are always float64."
    )
    weighting: Annotated[
        Literal["tf-idf", "log-entropy", "binary-entropy", "higher-order", "none"] | None, AnyCase
    ] = Field(
        None,
        description="Term weighting. Default: log-entropy for raw counts of text, binary-entropy for a "
        "parallel corpus, and otherwise none.",
    )
    weight_exponent: float | None = Field(
        None,
        ge=0,
        le=8,
        description="Power of each term's weight. Default: 1; of a parallel corpus, 1.8.",
    )
    unit_length: bool | None = Field(
        None,
        description="Scale each document to unit length. Default: yes if terms are weighted, but for a "
        "parallel corpus.",
    )
    init: Annotated[Any, IsPath, IsModel] = Field(
        None, exclude=True, description="A model to begin the first start from, with rows matched by label."
    )
    checkpoint_seconds: float | None = Field(
        None,
        ge=0,
        exclude=True,
        description="Time between checkpoints in the output. Default: 5, or 30 times what one takes.",
    )
    scratch: Text | None = Field(
        None,
        exclude=True,
        description="Folder or URL, seen by all workers, for what memory cannot hold. Default: the output.",
    )
    dry_run: bool = Field(
        False, exclude=True, description="Give the plan, with its memory and traffic, and fit nothing."
    )


class CpOptions(FitOptions):
    loss: Annotated[Literal["squares", "poisson"], AnyCase] = Field(
        "squares",
        description="What to minimise: squared error, or for counts the Poisson loss (CP-APR), "
        "under which tol is 1e-10 by default.",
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
        "ALS from a uniform start. Default: accelerated, unless there is an init, a constraint, "
        "a side matrix, completion or the Poisson loss.",
    )
    extrapolate: bool = Field(
        False, description="Try a longer step on alternate sweeps, and keep it if better."
    )
    nonnegative: ModesOrAll = Field(
        False,
        description="Keep these modes, by name or by number from 1, at or above zero. Alone: all that are "
        "not fixed.",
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
    def accelerates(self) -> bool:
        """Whether the accelerated solver is chosen. A tensor with unobserved entries overrules it."""
        return self.solver == "accelerated" or not (
            self.solver or self.init is not None or self._plain_only()
        )

    def _plain_only(self) -> list[str]:
        names = ("complete", "nonnegative", "l1", "orthogonal", "fixed")
        return [name for name in names if getattr(self, name)] + ["the Poisson loss"] * (
            self.loss == "poisson"
        )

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
