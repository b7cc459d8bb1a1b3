"""Saving a fit's state inside its output store, and finding it again.

Factors are saved whole, so another plan and other workers can go on from them.
"""

import copy
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import xxhash

from tensormill.engine.arrays.blocks import Blocks, PerStrip, StripBlocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.arrays.writing import write_panels
from tensormill.engine.execution.executor import Executor, identity
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.state import SAVED_TYPES, Saved
from tensormill.spec.errors import DamagedStoreError, OutputExistsError, TensormillWarning
from tensormill.store import generations
from tensormill.store.arrays import StoredArray
from tensormill.store.generations import CHECKPOINT, CHECKPOINTS, Draft, Generation, drafting
from tensormill.store.location import Location

LEAST_SECONDS = 5
_WORK_PER_SAVE = 30


class TwinRunError(OutputExistsError):
    """A checkpoint was replaced or removed while in use, which only another run of the same fit does."""


@contextmanager
def _blaming_a_twin(symptom: type[Exception]) -> Iterator[None]:
    try:
        yield
    except symptom as error:
        raise TwinRunError(str(error)) from error


class _SavedArray(StoredArray):
    """An array of a verified checkpoint. Any task may read it, and long after it was restored."""

    def chunks(self, *args: Any, **options: Any) -> Iterator[tuple[range, np.ndarray]]:
        with _blaming_a_twin(DamagedStoreError):
            yield from super().chunks(*args, **options)


class Checkpoints:
    """The checkpoints of one fit. `key` stands for its data, options and start, and names their folder."""

    def __init__(self, output: Draft, key: str, seconds: float | None) -> None:
        self._root, self._seconds = output.root / CHECKPOINTS / key, seconds
        self._permissions = output.permissions
        self._saved_at, self._cost = time.monotonic(), 0.0

    def beside(self, name: str) -> "Checkpoints":
        """Return the checkpoints of a fit from which this one starts."""
        other = copy.copy(self)
        other._root = self._root.parent / f"{self._root.name}-{name}"
        return other

    @property
    def is_due(self) -> bool:
        wait = max(LEAST_SECONDS, _WORK_PER_SAVE * self._cost) if self._seconds is None else self._seconds
        return time.monotonic() - self._saved_at >= wait

    def save(self, tree: Any, x: Blocks | None, executor: Executor) -> None:
        began = time.monotonic()
        with (
            _blaming_a_twin(OutputExistsError),
            drafting(self._root, CHECKPOINT, overwrite=True, permissions=self._permissions) as draft,
        ):
            writer = _Writer(x, draft.folder, executor)
            description = {"tree": writer.describe(tree), "layout": writer.layout}
            panels = write_panels(writer.matrices, draft.folder, executor)
            draft.commit(description, [*writer.arrays, *panels])
        self._saved_at = time.monotonic()
        self._cost = self._saved_at - began

    def load(self, x: Blocks | None) -> Any:
        """Return what was last saved, as lazy values."""
        with _blaming_a_twin(DamagedStoreError):
            return _state_in(Generation.open(self._root), x)

    def resume(self, x: Blocks | None) -> Any:
        """Return what an earlier run saved, or None if there is nothing that this one can use."""
        self._saved_at = time.monotonic()
        if not generations.is_finished(self._root):
            return None
        commits = (self._root / "commits").children()
        try:
            generation = Generation.open(self._root)
            generation.verify()
            is_cut_alike = generation.description["layout"] in (None, _layout(x))
            return _state_in(generation, x) if is_cut_alike else None
        except DamagedStoreError as error:
            if (self._root / "commits").children() != commits:
                raise TwinRunError(str(error)) from error
            warnings.warn(f"starting again, since {error}", TensormillWarning, stacklevel=2)
            generations.remove_store(self._root)
            return None


def _layout(x: Blocks | None) -> str | None:
    """Return a hash of the strips, since state per strip means nothing to other strips."""
    if x is None:
        return None
    return xxhash.xxh3_64_hexdigest(repr((x.plan.cells, x.plan.memory_plan.layer_entries)).encode())


class _Writer:
    def __init__(self, x: Blocks | None, folder: Location, executor: Executor) -> None:
        self._x, self._folder, self._executor = x, folder, executor
        self.matrices: dict[str, Panels] = {}
        self.arrays: list[StoredArray] = []
        self.layout: str | None = None

    def describe(self, value: Any) -> Any:
        """Return `value` as JSON, in which each array has become its path."""
        if isinstance(value, Panels):
            path = f"panels_{len(self.matrices)}"
            self.matrices[path] = value
            return {"panels": path, "mode": self._mode(value)}
        if isinstance(value, PerStrip):
            self.layout, first = _layout(self._x), len(self.arrays)
            writes = [
                Node(StoredArray.write, self._folder, f"array_{first + at}", part, lane=part.lane)
                for at, part in enumerate(value.parts)
            ]
            self.arrays += self._executor.fetch(*writes, name="write")
            return {"strips": [array.path for array in self.arrays[first:]], "mode": self._mode(value)}
        if isinstance(value, Node):
            return {"node": self.describe(self._executor.fetch(value)[0])}
        if isinstance(value, np.ndarray) and value.ndim:
            self.arrays.append(StoredArray.write(self._folder, f"array_{len(self.arrays)}", value))
            return {"array": self.arrays[-1].path}
        if isinstance(value, Saved):
            return {"type": value.saved_name(), "fields": self.describe(vars(value))}
        if isinstance(value, Mapping):
            return {"dict": {name: self.describe(item) for name, item in value.items()}}
        if isinstance(value, list | tuple):
            return list(map(self.describe, value))
        return value.item() if isinstance(value, np.generic | np.ndarray) else value

    def _mode(self, value: Panels | PerStrip) -> int:
        assert self._x
        return [axis is value.axis for axis in (*self._x.axes, *self._x.side_axes)].index(True)


def _state_in(generation: Generation, x: Blocks | None) -> Any:
    arrays = {path: _SavedArray(**vars(array)) for path, array in generation.arrays.items()}
    with generations.understanding(generation.folder):  # Another version may have other keys or types.
        return _restore(generation.description["tree"], arrays, x)


def _restore(saved: Any, arrays: Mapping[str, StoredArray], x: Blocks | None) -> Any:
    match saved:
        case {"panels": path, "mode": mode}:
            assert x
            return (*x.axes, *x.side_axes)[mode].from_array(arrays[path])
        case {"strips": paths, "mode": mode}:
            assert isinstance(x, StripBlocks)
            pairs = zip(paths, x.strips[mode], strict=True)
            parts = [Node(arrays[path].read, lane=strip.lane) for path, strip in pairs]
            return PerStrip(x.axes[mode], x.strips[mode], parts)
        case {"node": value}:
            return small(identity, _restore(value, arrays, x))
        case {"array": path}:
            return arrays[path].read()
        case {"type": name, "fields": fields}:
            return SAVED_TYPES[name](**_restore(fields, arrays, x))
        case {"dict": items}:
            return {name: _restore(item, arrays, x) for name, item in items.items()}
        case list():
            return [_restore(item, arrays, x) for item in saved]
    return saved
