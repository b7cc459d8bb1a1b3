"""scikit-learn transformers over `tm.cp`, `tm.svd` and `tm.lda`. The samples lie along the first axis."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np

import tensormill as tm
from tensormill.api.arrays.from_arrays import library_of
from tensormill.spec.options.base import ComputeOptions

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils import Tags, check_random_state
    from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data
except ImportError as error:
    raise ImportError('the estimators need scikit-learn: pip install "tensormill[scikit-learn]"') from error

__all__ = ["CP", "LDA", "TruncatedSVD"]

RandomState = int | np.random.RandomState | None
_RENAMED = {"n_components": "rank", "random_state": "seed", "n_init": "starts"}


class _Decomposition(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    _function: ClassVar[str]
    _takes_tensors: ClassVar[bool] = False
    _takes_counts: ClassVar[bool] = False
    options: Mapping[str, Any] | None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit `model_` to `X`. `y` is ignored."""
        self.model_: tm.Model = getattr(tm, self._function)(self._data(X, reset=True), **self._fit_options())
        self.n_iter_ = len(self.model_.history)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return samples x components: each sample's best coefficients, with the components held fixed."""
        check_is_fitted(self, "model_")
        return self._coefficients(self._data(X, reset=False))

    def _coefficients(self, data: Any) -> np.ndarray:
        return self.model_.transform(data, mode=0, **self._where()) * self.model_.weights

    def _fit_options(self) -> dict[str, Any]:
        own = {_RENAMED.get(name, name): value for name, value in self.get_params(deep=False).items()}
        others = dict(own.pop("options") or {})
        for name in others.keys() & own.keys():
            parameter = next((theirs for theirs, ours in _RENAMED.items() if ours == name), name)
            raise tm.InputError(f"options cannot have {name!r}: set the parameter {parameter}")
        if not isinstance(own["seed"], Integral):
            own["seed"] = check_random_state(own["seed"]).randint(2**31 - 1)
        return {name: value for name, value in own.items() if value is not None} | others

    def _where(self) -> dict[str, Any]:
        return {
            name: value for name, value in (self.options or {}).items() if name in ComputeOptions.model_fields
        }

    def _data(self, X: Any, *, reset: bool) -> Any:
        """Return `X` checked, as the model takes it."""
        if isinstance(X, tm.Tensor):
            raise tm.InputError("an estimator takes an array with samples first, such as `x.to_sparse()`")
        # scikit-learn's checks would densify these. The fit has checks of its own.
        is_unchecked = library_of(X) in ("dask", "sparse")
        X = validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=is_unchecked,
            accept_sparse=True,
            allow_nd=self._takes_tensors,
        )
        if X.ndim != 2 and not self._takes_tensors:
            raise tm.InputError(f"{type(self).__name__} takes samples x features (got the shape {X.shape})")
        if self._takes_counts:
            if not is_unchecked:
                check_non_negative(X, type(self).__name__)
            return X.T  # A topic model's tensor is term x document.
        if not reset and X.shape[1:] != self.model_.shape[1:]:
            raise tm.InputError(
                f"a sample has the shape {X.shape[1:]}, but had {self.model_.shape[1:]} in fit"
            )
        return X

    @property
    def _n_features_out(self) -> int:
        return self.model_.rank

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.three_d_array = self._takes_tensors
        tags.input_tags.positive_only = self._takes_counts
        return tags


class CP(_Decomposition):
    """Describe each sample, a matrix or a higher array, by its share of a few rank-one components.

    `n_components`, `n_init` and `random_state` are `rank`, `starts` and `seed` of `tm.cp`, and `options` has
    any of its other options. None leaves an option at its default. The modes are `mode1`, the samples,
    `mode2` and so on. After `fit`, `model_` is the `tm.Model`.

    >>> X = np.random.default_rng(0).random((20, 5, 4))
    >>> CP(3, nonnegative=True).fit_transform(X).shape
    (20, 3)
    """

    _function, _takes_tensors = "cp", True

    def __init__(
        self,
        n_components: int | Literal["auto"] = 2,
        *,
        loss: Literal["squares", "poisson"] | None = None,
        nonnegative: bool | str | Sequence[str] | None = None,
        ridge: float | None = None,
        l1: float | None = None,
        n_init: int | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        random_state: RandomState = 0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.n_components, self.loss, self.nonnegative = n_components, loss, nonnegative
        self.ridge, self.l1, self.n_init = ridge, l1, n_init
        self.max_iter, self.tol, self.random_state, self.options = max_iter, tol, random_state, options

    @property
    def components_(self) -> list[np.ndarray]:
        """For each axis of a sample, components x its length."""
        return [factor.T for factor in self.model_.factors[1:]]


class TruncatedSVD(_Decomposition):
    """Project samples on the leading right singular vectors, without centring them.

    `n_components` and `random_state` are `rank` and `seed` of `tm.svd`, and `options` has any of its other
    options. None leaves an option at its default. After `fit`, `model_` is the `tm.Model`.

    >>> TruncatedSVD(2).fit(np.diag([1.0, 3.0, 2.0])).singular_values_.round(6).tolist()
    [3.0, 2.0]
    """

    _function = "svd"

    def __init__(
        self,
        n_components: int = 2,
        *,
        max_iter: int | None = None,
        tol: float | None = None,
        random_state: RandomState = 0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.n_components = n_components
        self.max_iter, self.tol, self.random_state, self.options = max_iter, tol, random_state, options

    @property
    def components_(self) -> np.ndarray:
        """Components x features."""
        return self.model_.factors[1].T

    @property
    def singular_values_(self) -> np.ndarray:
        return self.model_.weights


class LDA(_Decomposition):
    """Turn whole counts, document x term, into topic proportions by latent Dirichlet allocation.

    `n_components`, `n_init` and `random_state` are `rank`, `starts` and `seed` of `tm.lda`, and `options` has
    any of its other options. None leaves an option at its default. After `fit`, `model_` is the `tm.Model`.

    >>> counts = np.random.default_rng(0).poisson(1.0, (20, 30))
    >>> LDA(3).fit_transform(counts).shape
    (20, 3)
    """

    _function, _takes_counts = "lda", True

    def __init__(
        self,
        n_components: int | Literal["auto"] = 10,
        *,
        inference: Literal["gibbs", "variational"] | None = None,
        alpha: float | None = None,
        eta: float | None = None,
        n_init: int | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        random_state: RandomState = 0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.n_components, self.inference = n_components, inference
        self.alpha, self.eta, self.n_init = alpha, eta, n_init
        self.max_iter, self.tol, self.random_state, self.options = max_iter, tol, random_state, options

    @property
    def components_(self) -> np.ndarray:
        """Topics x terms. Each row sums to 1."""
        return self.model_.factors[0].T

    def _coefficients(self, data: Any) -> np.ndarray:
        return self.model_.transform(data, mode=1, **self._where()).astype(np.float64)

    def perplexity(self, X: Any) -> float:
        """Return the perplexity of half of each document's tokens, given the other half."""
        check_is_fitted(self, "model_")
        scores = tm.evaluate(self.model_, documents=self._data(X, reset=False), **self._where())
        return float(scores["perplexity"])

    def score(self, X: Any, y: Any = None) -> float:
        """Return the log-likelihood of a token, as in `perplexity`. A search takes the highest."""
        return -float(np.log(self.perplexity(X)))
