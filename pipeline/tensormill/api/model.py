"""The public model."""

import warnings
from collections.abc import Iterable, Sequence
from copy import deepcopy
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from tensormill.api.arrays import to_decompositions
from tensormill.api.arrays.from_labelled import read_like
from tensormill.api.labelled import Factors, Labelled, mode_at, read_only
from tensormill.api.tensor import as_tensor
from tensormill.spec.errors import InputError, TensormillWarning, hiding_credentials
from tensormill.spec.frames import is_frame
from tensormill.spec.options.retrieval import IndexOptions, ProjectionOptions, RelateOptions, SearchOptions
from tensormill.store.arrays import loaded
from tensormill.store.generations import drafting
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData, commit_model

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from tensormill import _IndexKeywords, _ProjectionKeywords, _RelateKeywords, _SearchKeywords
    from tensormill.analysis.retrieval.entity_pairs import Relations
    from tensormill.analysis.retrieval.index import Index


def _are_texts(given: Any) -> bool:
    is_flat = isinstance(given, list | tuple) or len(getattr(given, "shape", ())) == 1
    return is_flat and isinstance(given, Iterable) and isinstance(next(iter(given), ""), str)


class Side(NamedTuple):
    mode: int
    labels: np.ndarray
    """The labels of the side matrix's columns."""
    factor: np.ndarray


class Model(Labelled):
    """A fitted model. Its arrays are read-only: copy one to change it."""

    def __init__(self, data: ModelData) -> None:
        super().__init__(data.modes)
        if data.kind.upgrade:
            data = resolve_name(data.kind.upgrade)(data)
        self.data = data
        self.kind = data.model
        self.component_ids = read_only(data.component_ids)
        self.weights = read_only(data.arrays["weights"])
        self.rank = len(self.weights)
        self.parts = {name: read_only(array) for name, array in data.arrays.items()}
        """What the model consists of besides its factors, by name."""
        self.relative_error: float | None = data.metrics.get("relative_error")
        self.converged: bool | None = data.metrics.get("converged")
        self.options, self.warnings = deepcopy(data.options), list(data.warnings)
        sweeps = max(map(len, data.history.values()), default=0)
        self.history = np.empty(sweeps, [(name, column.dtype) for name, column in data.history.items()])
        """One row per sweep of the best start."""
        for name, column in data.history.items():
            self.history[name] = column

    @cached_property
    def factors(self) -> Factors:
        """One rows x rank array for each mode, by number or name. Large ones are read only now."""
        return Factors((read_only(loaded(factor)) for factor in self.data.factors), self.data.modes)

    @cached_property
    def sides(self) -> list[Side]:
        """Of a coupled model, one for each side matrix, which is near `factors[mode] @ factor.T`.

        CP of text by date or category has one too: the term x document matrix.
        """
        described = self.data.metrics.get("sides", ())
        shared = [0] if self.data.is_summed else [self.modes.index(facts["mode"]) for facts in described]
        return [
            Side(at, read_only(mode.texts()), read_only(loaded(factor)))
            for at, (mode, factor) in zip(shared, self.data.sides, strict=True)
        ]

    @property
    def scores(self) -> dict[str, Any] | None:
        """If known groups were given: the `nmi` and `accuracy` of the assignment, and what was counted."""
        return deepcopy(self.data.metrics.get("scores"))

    @property
    def assignment(self) -> np.ndarray:
        """Of a model that clusters its first mode: each row's cluster, from 0, or -1 if it has none."""
        if "assignment" not in self.parts:
            raise AttributeError(f"a {self.kind} model has no assignment")
        return self.parts["assignment"]

    def __repr__(self) -> str:
        error = "" if self.relative_error is None else f", relative error {self.relative_error:.6f}"
        return f"<Model {self.kind} of rank {self.rank}, {self._size()}{error}>"

    def _repr_html_(self) -> str:
        from tensormill.api.html import of_model

        return of_model(repr(self)[1:-1], self.data)

    @hiding_credentials()
    def save(self, url: PathLike, *, overwrite: bool = False) -> None:
        with drafting(Location.of(url), "model", overwrite=overwrite) as draft:
            commit_model(draft, self.data)

    def transform(
        self, slices: Any, mode: int | str | None = None, **options: Unpack["_ProjectionKeywords"]
    ) -> np.ndarray:
        """Project new slices of `mode` onto the model: one row each, comparable with `factors[mode]`.

        `mode` is the last by default, and the others are matched by label. One slice may lack that mode, as
        a matrix for a three-mode model. `options` are `scheduler`, `threads` and `workers`.

        A text index or topic model also takes texts, and their `language`; each gives a document's row.
        """
        # To any other model, a lone string is the path of a tensor store.
        takes_text = self.data.has_counts and self.data.input.recipe.text is not None
        if is_frame(slices) and (takes_text or self.data.kind.has_topics):
            return resolve_name("tensormill.api.commands.transform:vectors_of")(self, slices, options)
        if _are_texts(slices) or (isinstance(slices, str) and takes_text):
            from tensormill.analysis.retrieval.text_space import text_list

            if self.data.kind.has_topics:
                from tensormill.analysis.topics.proportions import text_proportions

                return text_proportions(self.data, text_list(slices), IndexOptions.parse(options))
            parsed = ProjectionOptions.parse(options)
            return self.index.projecting(parsed).space.transform(text_list(slices), parsed.language)
        if self.data.kind.why_no_transform:
            raise InputError(self.data.kind.why_no_transform)
        from tensormill.analysis.projection import project
        from tensormill.api.arrays.from_slices import stacked_for

        if mode is None and is_frame(slices) and len(self.modes) == 2:
            # Those who work with frames expect new rows, and the default would give them columns.
            raise InputError("say which is new: mode={!r} or mode={!r}".format(*self.modes))
        tensor = as_tensor(stacked_for(self.data.kind, read_like(self.data.input.recipe, slices)))
        at = mode_at(self.data.modes, -1 if mode is None else mode)
        return project(self.data, tensor.data, at, options)

    def predict(self, cells: Any) -> np.ndarray:
        """Return a CP model's value at each cell: NaN, with a warning, at a label that the model lacks.

        `cells` are tuples of one label per mode, or a dict or frame with the columns that the model's
        tensor was read from, or else with one for each mode by its name. Times are put in their bins.
        """
        from tensormill.analysis.given_cells import predict_cells

        return predict_cells(self.data, cells)

    @cached_property
    def index(self) -> "Index":
        """What searches share. It keeps what they read from a store, if memory allows."""
        from tensormill.analysis.retrieval.collection import open_index

        return open_index(self.data)

    def index_within(self, memory: int | None) -> "Index":
        """Return `index`, or one for a single call if that sets a limit."""
        from tensormill.analysis.retrieval.collection import open_index

        return self.index if memory is None else open_index(self.data, memory)

    def search(
        self, queries: Any = (), top: int = 10, **options: Unpack["_SearchKeywords"]
    ) -> list[list[tuple[str, float]]]:
        """Return (label, score) pairs, best first, for each text, then each of `like` and of `term`.

        `options` are those of `tm.search`, which gives snippets too. Unknown words are named in a warning.
        """
        from tensormill.analysis.retrieval.search import answers
        from tensormill.analysis.retrieval.text_space import text_list, warn_of_unknown

        parsed = SearchOptions.parse({"query": text_list(queries), "top": top, **options})
        found, notes = answers(self.index_within(parsed.memory_limit), parsed, in_full=False)
        for note in notes:
            warnings.warn(note, TensormillWarning, stacklevel=2)
        warn_of_unknown(answer["unknown"] for answer in found)
        return [[(hit["label"], hit["score"]) for hit in answer["hits"]] for answer in found]

    def add(
        self, texts: Any, labels: Sequence[Any] | None = None, **options: Unpack["_IndexKeywords"]
    ) -> "Model":
        """Return a new index in memory that has these documents too. Without `labels` they are numbered.

        Of a model of a parallel corpus, it is a collection of just these.
        """
        from tensormill.analysis.retrieval.add_documents import add_texts
        from tensormill.analysis.retrieval.text_space import text_list

        return Model(add_texts(self.index, text_list(texts), labels, IndexOptions.parse(options)))

    def relate(self, rows: Any, columns: Any = (), **options: Unpack["_RelateKeywords"]) -> "Relations":
        """Return the cosines and co-occurrences of two lists or types of entity, as arrays."""
        from tensormill.analysis.retrieval.entity_lookup import matrices

        return matrices(self.index, RelateOptions.parse({"rows": rows, "columns": columns, **options}))

    def to_pandas(self, name: int | str) -> "pd.DataFrame":
        """Return a mode's loadings as labels x components; or "history", or a table that `export` has."""
        from tensormill.api.arrays.to_frames import model_frame

        return model_frame(
            self.data.with_sides(), name if isinstance(name, str) else mode_at(self._modes, name)
        )

    def to_xarray(self) -> "xr.Dataset":
        """Return `factor_0`, `factor_1`... and the parts, over the labelled modes and "component"."""
        return to_decompositions.to_xarray(self.data)

    def to_tensorly(self) -> Any:
        """Return a `CPTensor`, a `TuckerTensor` or a `Parafac2Tensor`."""
        return to_decompositions.to_tensorly(self.data)

    def to_pyttb(self) -> Any:
        """Return a `ktensor`, or of a Tucker model a `ttensor`."""
        return to_decompositions.to_pyttb(self.data)
