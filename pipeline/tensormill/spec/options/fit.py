"""The options that every fit has."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, field_validator

from tensormill.spec.options.base import (
    AnyCase,
    ComputeOptions,
    IsModel,
    IsPath,
    Text,
    WriteOptions,
    fold_case,
)
from tensormill.spec.options.selection import SelectionOptions

AUTO: Any = "auto"


class MayBeAuto:
    """Marks an option that may be `AUTO` in place of a number."""


Rank = Annotated[int, Field(ge=1), PlainSerializer(lambda rank: rank), MayBeAuto]
"""The rank of a kind with `rank_trials`. `AUTO` is replaced by a number before any solver sees it."""


def dtype_name(value: Any) -> Any:
    """Accept `np.float32` and `np.dtype("float32")` without importing NumPy."""
    return None if value is None else getattr(value, "__name__", None) or str(value)


class FitOptions(SelectionOptions, WriteOptions, ComputeOptions):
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
        None, ge=0, le=8, description="Power of each term's weight. Default: 1; of a parallel corpus, 1.8."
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

    @field_validator("rank", mode="wrap")
    @classmethod
    def _number_or_auto(cls, given: Any, convert: Callable[[Any], Any]) -> Any:
        if not isinstance(given, str) or fold_case(given) != AUTO:
            return convert(given)
        if MayBeAuto not in cls.model_fields["rank"].metadata:
            raise ValueError("this kind of model cannot choose its own rank, so give a number")
        return AUTO

    @property
    def chooses_rank(self) -> bool:
        return bool(self.rank == AUTO)

    def at_rank(self, rank: int) -> Self:
        return self.model_copy(update={"rank": rank})

    @property
    def wants_counts(self) -> bool:
        """Whether the terms of text are left unweighted by default."""
        return False
