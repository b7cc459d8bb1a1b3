"""The options of the topic models."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tensormill.spec.options.base import AnyCase, ComputeOptions, Text, WriteOptions
from tensormill.spec.options.fit import FitOptions, Rank, dtype_name

BayesMethod = Literal["multinomial", "bernoulli", "higher-order"]


class TopicOptions(FitOptions):
    # These models explain counts, so they do not take the options that weight them.
    weight_exponent: ClassVar[None] = None  # type: ignore[misc]
    unit_length: ClassVar[bool] = False  # type: ignore[misc]

    rank: Rank = Field(le=10_000, description="Number of topics, or auto to choose it from the data.")
    held_out: float = Field(
        0.0,
        ge=0,
        lt=1,
        description="Share of the documents to leave out of the fit, and score by perplexity.",
    )


class LdaOptions(TopicOptions):
    weighting: ClassVar[str] = "none"  # type: ignore[misc, assignment]

    inference: Annotated[Literal["gibbs", "variational"] | None, AnyCase] = Field(
        None, description="Default: gibbs, or variational where counts are too large to sample one by one."
    )
    tol: float | None = Field(  # type: ignore[assignment]
        None,
        ge=0,
        description="Stop when the objective falls by less than this share a sweep; 0 runs max_iter sweeps. "
        "Default: 1e-4 for gibbs, 1e-5 for variational.",
    )
    dtype: Annotated[Literal["float64", "float32"] | None, AnyCase, BeforeValidator(dtype_name)] = Field(  # type: ignore[assignment]
        None, description="Type of the factors. Default: float32 for gibbs, float64 for variational."
    )
    alpha: float | None = Field(
        None,
        ge=1e-6,
        le=1e6,
        description="Prior count of each topic in a document. Default: learnt for each.",
    )
    eta: float | None = Field(
        None, ge=1e-6, le=1e6, description="Prior count of each term in a topic. Default: learnt."
    )
    higher_order: Annotated[Literal["rescaled", "raw"] | None, AnyCase] = Field(
        None, description="Sample by path counts, rescaled to each topic's tokens or raw. Experimental."
    )

    @model_validator(mode="after")
    def _paths_need_labels(self) -> Self:
        if self.higher_order and self.inference == "variational":
            raise ValueError("higher_order counts paths between sampled labels, so it needs inference gibbs")
        return self


class PathOptions(WriteOptions, ComputeOptions):
    top: int = Field(10, ge=1, description="Terms to list.")


class ClassifyOptions(WriteOptions, ComputeOptions):
    label: Text = Field(description="The column of the documents that names their class, or is blank.")
    method: Annotated[BayesMethod, AnyCase] = Field("multinomial", description="The one that predicts.")
    held_out: float = Field(
        0.2, ge=0, lt=1, description="Share of each class on which every method is first scored."
    )
    seed: int = Field(0, ge=0, description="Seed of that share.")


class CtmOptions(TopicOptions):
    tol: float = Field(
        0.005,
        ge=0,
        description="Stop when a sweep adds less to the bound, per term and topic; 0 runs max_iter sweeps.",
    )
    eta: float = Field(0.01, ge=1e-6, le=1e6, description="Count that is added to each term in each topic.")
    lda_sweeps: int = Field(100, ge=1, description="Sweeps of the LDA whose topics begin each start.")
    weighting: Annotated[Literal["higher-order", "none"], AnyCase] = Field(
        "none", description="Experimental: higher-order fits path counts in place of term counts."
    )
