"""The plain record that every model returns, and its store."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from tensormill.spec.kinds import Kind, kind_named
from tensormill.store.arrays import HELD_CHUNKS, AnyArray, loaded_if_small, stored_in
from tensormill.store.contents import Contents, read_contents, write_contents
from tensormill.store.dimensions import name_axes, variables_of
from tensormill.store.file_marks import MADE_FROM, no_marks
from tensormill.store.generations import Draft, Generation
from tensormill.store.modes import Mode, read_modes, write_modes
from tensormill.store.recipe import ModelInput
from tensormill.store.tensors import MemoryPartition, Partition, read_partitions, write_partitions
from tensormill.store.term_lists import TermLists

_DESCRIBED = ("model", "options", "metrics", "warnings")
SUMMED_OVER = "summed_over"
"""The metric that names a mode of documents, if the model's second factor is made of sums of theirs."""


class SideFactor(NamedTuple):
    """The columns of a side matrix, which is near the factor of its rows times `factor.T`."""

    mode: Mode
    factor: AnyArray


@dataclass(frozen=True, eq=False)
class ModelData:
    model: str
    modes: tuple[Mode, ...]
    factors: tuple[AnyArray, ...]
    """One rows x rank array per mode."""
    arrays: dict[str, np.ndarray]
    """What else the model consists of, such as its `weights`."""
    history: dict[str, np.ndarray] = field(default_factory=dict)
    """Columns with one row per sweep."""
    metrics: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    input: ModelInput = field(default_factory=ModelInput)
    postings: Sequence[Partition] = ()
    """The entries of (term, document): a topic model's counts, or the weights in an index of version 0.1."""
    lists: TermLists | None = None
    contents: Contents | None = None
    """Of a text index, as the lists are."""
    sides: tuple[SideFactor, ...] = ()
    made_from: np.ndarray = field(default_factory=no_marks)
    """The `file_marks` of its sources."""

    @property
    def kind(self) -> Kind:
        return kind_named(self.model)

    @property
    def has_counts(self) -> bool:
        """Whether it knows the terms of its documents, as a text index and a topic model do."""
        return bool(self.postings or self.lists)

    def with_sides(self) -> "ModelData":
        """Return the model as it is listed: with the columns of each side matrix as one more mode."""
        modes, factors = zip(*zip(self.modes, self.factors, strict=True), *self.sides, strict=True)
        return replace(self, modes=modes, factors=factors, sides=())

    @property
    def is_summed(self) -> bool:
        return SUMMED_OVER in self.metrics

    def unsummed(self) -> "ModelData":
        """Return the model of term x document that was fitted, if this one sums that by slice."""
        if not self.is_summed:
            return self
        (documents, factor), *_ = self.sides
        return replace(
            self,
            modes=(self.modes[0], documents),
            factors=(self.factors[0], factor),
            arrays=self.arrays | {"weights": np.ones_like(self.arrays["weights"])},
            metrics={name: value for name, value in self.metrics.items() if name != SUMMED_OVER},
            sides=(),
        )

    @property
    def component_ids(self) -> np.ndarray:
        """1, 2, 3..., unless a warm start handed down its own."""
        return self.arrays.get("component_ids", np.arange(1, len(self.arrays["weights"]) + 1))


def commit_model(draft: Draft, model: ModelData) -> None:
    contents = {path: variable.array for path, variable in variables_of(model).items()}
    contents |= {f"history/{name}": column for name, column in model.history.items()}
    modes, mode_arrays = write_modes(draft.folder, model.modes, paged=model.lists is not None)
    description = {name: getattr(model, name) for name in _DESCRIBED} | {"input": model.input.stored}
    description |= {"modes": modes, "parts": list(model.arrays), "history": list(model.history)}
    written = [stored_in(draft.folder, path, array) for path, array in contents.items()]
    if model.sides:
        description["sides"], labels = write_modes(draft.folder, [side.mode for side in model.sides], "side_")
        written += labels
    written += name_axes(
        draft.folder, model, [*modes, *description.get("sides", ())], [*mode_arrays, *written]
    )
    if model.postings:
        shape = tuple(mode.length for mode in model.modes[:2])
        description["postings"], entry_arrays = write_partitions(draft.folder, model.postings, shape)
        written += entry_arrays
    if model.lists:
        description["lists"], list_arrays = model.lists.write(draft.folder)
        written += list_arrays
    texts, text_arrays = write_contents(draft.folder, model.contents)
    draft.made_from.append(model.made_from)
    draft.commit(description | texts, [*mode_arrays, *written, *text_arrays])


def read_model(generation: Generation) -> ModelData:
    """Return a model whose factors, labels and texts are read from the store on use."""
    description, arrays = generation.description, generation.arrays
    modes = tuple(read_modes(description["modes"], arrays))
    return ModelData(
        modes=modes,
        factors=tuple(arrays[f"factor_{mode}"] for mode in range(len(modes))),
        arrays={name: arrays[name].read() for name in description["parts"]},
        history={name: arrays[f"history/{name}"].read() for name in description["history"]},
        input=ModelInput.parse(description["input"]),
        postings=read_partitions(description.get("postings", ()), generation, modes[:2]),
        lists=TermLists.read(description["lists"], arrays) if "lists" in description else None,
        contents=read_contents(description, arrays),
        made_from=arrays[MADE_FROM].read() if MADE_FROM in arrays else no_marks(),
        sides=tuple(
            SideFactor(mode, arrays[f"side_factor_{at}"])
            for at, mode in enumerate(read_modes(description.get("sides", ()), arrays))
        ),
        **{name: description[name] for name in _DESCRIBED},
    )


def detached(model: ModelData) -> ModelData:
    """Load all but what is large, so that most models stay valid if their store is replaced."""
    postings = model.postings
    if len(postings) <= HELD_CHUNKS:
        postings = [MemoryPartition(part.load(), part.measure) for part in postings]
    return replace(
        model,
        modes=tuple(mode.detached() for mode in model.modes),
        factors=tuple(map(loaded_if_small, model.factors)),
        postings=postings,
        lists=model.lists and model.lists.detached(),
        contents=model.contents and model.contents.detached(),
        sides=tuple(SideFactor(mode.detached(), loaded_if_small(factor)) for mode, factor in model.sides),
    )


def has_term_rows(model: ModelData) -> bool:
    return is_parallel(model) or (model.kind.indexes_text and model.modes[0].name.casefold() == "term")


def has_language_labels(model: ModelData) -> bool:
    """Return whether new documents are to be labelled language:id."""
    return is_parallel(model) or bool(model.input.language_labels)


def is_parallel(model: ModelData) -> bool:
    """Return whether its rows are the terms of several languages, one language after another."""
    return bool(model.input.recipe.parallel) and model.modes[0].row_offsets is not None
