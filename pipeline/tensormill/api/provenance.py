"""The files that a tensor or a model was made from, and the check that no output replaces one."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from tensormill.api.model import Model
from tensormill.api.opening import tensor_places
from tensormill.api.tensor import Tensor
from tensormill.spec.errors import InputError, OutputExistsError
from tensormill.spec.kinds import kind_named
from tensormill.spec.options.base import Options, named_files, named_tensors
from tensormill.spec.registry import commands
from tensormill.store.file_marks import MADE_FROM, file_marks, no_marks
from tensormill.store.files import check_target
from tensormill.store.generations import Generation, understanding
from tensormill.store.input_files import find_files
from tensormill.store.location import Location
from tensormill.store.messages import GROUP
from tensormill.store.recipe import ModelInput
from tensormill.store.tensors import TensorData

_MAP_REMARK = re.compile(r"labels of .* are from (.+)")


def check_output(target: Location, store: Any, options: Options, *, overwrite: bool) -> None:
    """Refuse a file that a command on `store` may not write. Its inputs and sources are never replaced."""
    if target.exists():
        marks = file_marks([str(target)])
        if np.isin(marks, input_marks(options)).any():
            raise OutputExistsError(f"{target} is also an input; choose another output")
        for subject in (store, *named_tensors(options)):
            if any(np.isin(marks, known).any() for known in _marks_behind(subject)):
                made = subject if isinstance(subject, str | os.PathLike) else "this tensor or model"
                raise OutputExistsError(f"{target} is a source of {made}; choose another output")
    check_target(target, overwrite=overwrite)


def made_from(subject: Any, options: Options) -> np.ndarray:
    """Return the marks for a result that is computed from `subject` with these options."""
    inherited = [known for each in (subject, *named_tensors(options)) for known in _marks_behind(each)]
    return np.concatenate([input_marks(options), *inherited])


def input_marks(options: Options) -> np.ndarray:
    """Return the marks of the files that the options name."""
    names: list[str] = []
    for pattern in named_files(type(options), dict(options)):
        with suppress(InputError):  # Whatever reads it says what is wrong.
            names += map(str, find_files([pattern], of="text"))
    return file_marks(names)


def _marks_behind(subject: Any) -> Iterator[np.ndarray]:
    """Yield the marks of the sources of a `Tensor`, a `Model` or the path of either. An array has none."""
    fitted = ModelInput()
    if isinstance(subject, Tensor):
        yield marks_of(subject.selection.whole)
    elif isinstance(subject, Model):
        fitted = subject.data.input
        yield subject.data.made_from
    elif isinstance(subject, str | os.PathLike):
        generation = Generation.open(Location.of(subject))
        fitted = ModelInput.parse(generation.description.get("input", {}))
        yield stored_marks(generation)
    # The model's tensor may have gained sources since the fit, and an older model has no marks.
    for place in tensor_places(fitted, subject):
        with suppress(InputError, PermissionError):
            yield stored_marks(Generation.open(place))


def marks_of(tensor: TensorData) -> np.ndarray:
    whole = tensor.whole
    return stored_marks(whole.origin) if whole.origin else whole.made_from


def stored_marks(generation: Generation) -> np.ndarray:
    """Return the marks that a store keeps, and those that its named sources have now."""
    kept = generation.arrays.get(MADE_FROM)
    with understanding(generation.folder):
        names = _source_names(generation)
        if kept is None:
            names += _names_without_marks(generation)
    return np.concatenate([kept.read() if kept else no_marks(), file_marks(names)])


def _source_names(generation: Generation) -> list[str]:
    return [file["name"] for file in (generation.description.get("sources") or {}).get("files", ())]


def _names_without_marks(generation: Generation) -> Iterator[str]:
    """Yield the further files that a store without marks tells of. It has side files as they were typed."""
    description = generation.description
    described = description.get("input", description)
    recipe = described.get("recipe", {})
    known = commands()
    for command, values in (
        (f"ingest {recipe.get('reader')}", recipe),
        (kind_named(description.get("model", "")).command, description.get("options", {})),
        ("add", described.get("added", {})),
    ):
        if command in known:
            for path in named_files(known[command].options, values):
                yield path if "://" in path else os.path.abspath(os.path.expanduser(path))
    for remark in described.get("summary", {}).get("remarks", ()):
        if match := _MAP_REMARK.fullmatch(remark):
            yield match[1]
    if messages := generation.arrays.get(f"{GROUP}/file"):
        yield from set(messages.read())
    if recipe.get("reader") == "text" and (labels := generation.arrays.get("labels_1")):
        # Whole files are listed as their folder, and labelled by their paths from it.
        for folder in filter(os.path.isdir, _source_names(generation)):
            yield from (f"{folder}/{label}" for label in labels.read())
