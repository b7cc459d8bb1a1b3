"""Names for the axes of a model's arrays, which are the same in its store and in xarray."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tensormill.spec.wording import unlike
from tensormill.store.arrays import AnyArray, StoredArray
from tensormill.store.location import Location

if TYPE_CHECKING:
    from tensormill.store.models import ModelData

COMPONENT = "component"
_PORTABLE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")
_FOLDERS = ("history", "entries", "lists", "texts", "asides", "sources", "scratch", "commit", "lease")
"""What else a generation may hold."""


class Variable(NamedTuple):
    dimensions: tuple[str, ...]
    array: AnyArray


def _factor_paths(model: "ModelData") -> list[str]:
    sides = (f"side_factor_{at}" for at in range(len(model.sides)))
    return [*(f"factor_{at}" for at in range(len(model.factors))), *sides]


def row_dimensions(model: "ModelData") -> list[str]:
    """Return the name of each factor's mode, and then of each side's, set apart from the model's arrays."""
    names: list[str] = []
    for mode in model.with_sides().modes:
        names.append(unlike(mode.name, [COMPONENT, *model.arrays, *_factor_paths(model), *names]))
    return names


def variables_of(model: "ModelData") -> dict[str, Variable]:
    """Return the factors, the parts and the components' ids, by their paths in a store."""
    rows, factors = row_dimensions(model), model.with_sides().factors
    has_core, rank = model.kind.form == "tucker", len(model.component_ids)
    columns = tuple(
        f"{COMPONENT}_{at}" if has_core or factor.shape[1] != rank else COMPONENT
        for at, factor in enumerate(factors)
    )
    axes = zip(rows, columns, strict=True)
    variables = dict(zip(_factor_paths(model), map(Variable, axes, factors), strict=True))
    known = {"weights": (COMPONENT,), "component_ids": (COMPONENT,), "assignment": rows[:1], "core": columns}
    for name, part in model.arrays.items():
        numbered = (f"{name}_axis_{axis}" for axis in range(part.ndim))
        variables[name] = Variable(tuple(known.get(name, numbered)), part)
    return variables | {COMPONENT: Variable((COMPONENT,), model.component_ids)}


def _mode_axes(model: "ModelData", described: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """Yield the path and the dimension of each array that `write_modes` has `described`."""
    for name, mode in zip(row_dimensions(model), described, strict=True):
        for path in filter(
            None, [mode.get("labels"), mode.get("slice_norms"), *mode.get("columns", {}).values()]
        ):
            yield path, name
        if path := mode.get("row_offsets"):
            yield path, f"{path}_axis_0"


def name_axes(
    folder: Location,
    model: "ModelData",
    described: Sequence[Mapping[str, Any]],
    written: Sequence[StoredArray],
) -> list[StoredArray]:
    """Name the axes of what was `written` of a model. Return the copies of its labels that this adds.

    xarray takes an array for a dimension's index only if it has that dimension's name.
    """
    axes = {path: variable.dimensions for path, variable in variables_of(model).items()}
    axes |= {f"history/{name}": ("sweep",) for name in model.history}
    axes |= {path: (name,) for path, name in _mode_axes(model, described)}
    taken, copies = {path.partition("/")[0].casefold() for path in (*axes, *_FOLDERS)}, []
    for name, mode in zip(row_dimensions(model), model.with_sides().modes, strict=True):
        if mode.labels is not None and _PORTABLE.fullmatch(name) and name.casefold() not in taken:
            taken.add(name.casefold())
            copies.append(StoredArray.write(folder, name, mode.labels))
            axes[name] = (name,)
    for array in (*written, *copies):
        array.name_dimensions(axes[array.path])
    return copies
