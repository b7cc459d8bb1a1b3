"""The stub that shows the package's lazy names to editors and type checkers, written from the declarations.

Options are spelt out as keywords, since the completion in notebooks does not read `Unpack`.
"""

import textwrap
from collections.abc import Iterable, Iterator
from inspect import Parameter, signature
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BeforeValidator, ByteSize
from pydantic.fields import FieldInfo

import tensormill
from tensormill.api.dispatch import function_for
from tensormill.api.help import returned_by
from tensormill.spec.options import retrieval
from tensormill.spec.options.base import (
    IsModel,
    IsPath,
    IsTensor,
    KeyedByMode,
    NamesModes,
    Options,
    as_text,
    declared,
    or_frame,
)
from tensormill.spec.options.findings import ExploreOptions
from tensormill.spec.options.fit import MayBeAuto
from tensormill.spec.options.report import FigureOptions
from tensormill.spec.registry import Command, commands

COMMAND = "python -m tensormill.cli.stub > pipeline/tensormill/__init__.pyi"
_OPENING = f"""# Generated. To change it, edit the declarations in `spec` or `api/help.toml`, and run:
#     {COMMAND}
# fmt: off
# ruff: noqa

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, overload

from distributed import Client
from numpy.typing import DTypeLike
"""
_ALIASES = """
class _Array(Protocol):
    @property
    def shape(self) -> Any: ...

class _Frame(Protocol):
    @property
    def columns(self) -> Any: ...

class _Factors(Protocol):
    @property
    def weights(self) -> Any: ...

class _Cluster(Protocol):
    @property
    def scheduler_address(self) -> str: ...

_Path: TypeAlias = str | PathLike[str]
_Table: TypeAlias = _Path | _Frame
_Data: TypeAlias = Tensor | _Table | _Array | Sequence[Any]
_Start: TypeAlias = Model | _Path | _Factors | Sequence[Any]

__version__: str
"""
_SOURCES = {
    "tensor": "_Data",
    "store": "Model | _Data",
    "file": "_Path",
    "files": "_Path | Iterable[_Path]",
}
_ALSO_TAKEN = {
    "dtype": ["DTypeLike"],
    "min_count": ["Mapping[str, int]"],
    "scheduler": ["Client", "_Cluster"],
    "scratch": ["_Path"],
    "since": ["int", "date"],
    "until": ["int", "date"],
    "where": ["Mapping[str, Any]"],
}
"""What an option's validator turns into its declared type."""
_KEYWORDS: dict[str, tuple[type[Options], tuple[str, ...]]] = {
    "_ExploreKeywords": (ExploreOptions, ()),
    "_FigureKeywords": (FigureOptions, ()),
    "_IndexKeywords": (retrieval.IndexOptions, ()),
    "_ProjectionKeywords": (retrieval.ProjectionOptions, ()),
    "_RelateKeywords": (retrieval.RelateOptions, ("rows", "columns")),
    "_SearchKeywords": (retrieval.SearchOptions, ("query", "queries", "top")),
}
"""The `**options` of functions and methods that are no commands, less those that are arguments of theirs."""


def _taken(annotation: Any, marks: list[Any]) -> list[str]:
    """Return the types that a caller may give for a declared one."""
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _taken(inner[0], [*marks, *inner[1:]])
    if origin in (Union, UnionType):
        return [taken for member in inner for taken in _taken(member, marks)]
    if origin is Literal:
        return [f"Literal[{', '.join(map(repr, inner))}]"]
    if origin is tuple:  # One item may stand alone, and several may be one text.
        items = _taken(inner[0], marks)
        return ["str", *items, f"Iterable[{_union(items)}]"]
    if origin is dict:
        return ["str", "Iterable[str]", f"Mapping[str, {_union(_taken(inner[1], marks))}]"]
    if annotation is Any:
        return ["_Start" if IsModel in marks else "_Data" if IsTensor in marks else "Any"]
    if annotation is str and IsPath in marks:
        return ["_Table" if or_frame in marks else "_Path"]
    if annotation is ByteSize or (BeforeValidator(as_text) in marks and NamesModes not in marks):
        return ["None"] if annotation is NoneType else ["str", "int"]
    return ["None" if annotation is NoneType else annotation.__name__]


def _union(types: Iterable[str]) -> str:
    return " | ".join(sorted(dict.fromkeys(types), key=lambda name: name == "None"))


def _type_of(name: str, field: FieldInfo) -> str:
    types = _taken(field.annotation, field.metadata)
    if MayBeAuto in field.metadata:
        types.append("Literal['auto']")
    if KeyedByMode in field.metadata and IsTensor in field.metadata:
        types.append("Mapping[str, _Data]")
    if not field.is_required() and field.default is None:
        types.append("None")
    return _union([*types, *_ALSO_TAKEN.get(name, ())])


def _parameters(command: Command, parameters: Iterable[Parameter]) -> dict[str, str]:
    fields, written = command.options.model_fields, {}
    for parameter in parameters:
        name, default = parameter.name, parameter.default
        if name in fields:
            annotation = _type_of(name, fields[name])
        elif name == "output":
            annotation = "_Path | None" if default is None else "_Path"
        elif command.takes_frames and command.writes == "tensor":
            annotation = "_Table | Iterable[_Table]"
        else:
            annotation = _SOURCES[command.reads]
        if parameter.kind is parameter.KEYWORD_ONLY:
            written["*"] = "*"
        written[name] = f"{name}: {annotation}" + ("" if default is parameter.empty else f" = {default!r}")
    return written


def _definition(name: str, parameters: dict[str, str], returns: str, docstring: str | None) -> str:
    lines: list[str] = []
    for parameter in parameters.values():
        if lines and len(lines[-1]) + len(parameter) < 108:
            lines[-1] += f" {parameter},"
        else:
            lines.append(f"    {parameter},")
    body = "\n" + textwrap.indent(f'r"""{docstring}\n"""', " " * 4) if docstring else " ..."
    return "\n".join([f"def {name}(", *lines, f") -> {returns}:{body}"])


def _function(command: Command) -> Iterator[str]:
    function, returned = function_for(command), [each.__name__ for each in returned_by(command)]
    parameters = _parameters(command, signature(function).parameters.values())
    if not command.kind:
        yield _definition(function.__name__, parameters, _union(returned), function.__doc__)
        return
    model, plan = returned
    overloads = {"Literal[False] = False": model, "Literal[True]": plan, "bool": _union(returned)}
    for dry_run, returns in overloads.items():
        yield "@overload"
        chosen = parameters | {"dry_run": f"dry_run: {dry_run}"}
        yield _definition(function.__name__, chosen, returns, function.__doc__ if returns == model else None)


def _lines() -> Iterator[str]:
    yield _OPENING
    places = {name: f"tensormill.{target}".split(":") for name, target in tensormill._NAMES.items()}  # type: ignore[attr-defined]
    results = {each for command in commands().values() for each in returned_by(command)}
    imports = {
        f"from {each.__module__} import {each.__name__}" for each in results if each.__name__ not in places
    }
    for name, (module, attribute) in places.items():
        imports.add(f"from {module} import {attribute} as {name if name == attribute else f'_{name}'}")
    yield from sorted(imports)
    yield _ALIASES
    yield from (f"{name} = _{name}" for name, (_, attribute) in places.items() if name != attribute)
    for name, (options, left_out) in _KEYWORDS.items():
        yield f"\nclass {name}(TypedDict, total=False):"
        fields = declared(options)
        yield from (f"    {key}: {_type_of(key, fields[key])}" for key in fields if key not in left_out)
    yield "\nclass _TensorKeywords(TypedDict, total=False):"
    readers = [each.options for each in commands().values() if each.takes_frames and each.writes == "tensor"]
    fields = {key: field for options in readers for key, field in declared(options).items()}
    yield from (
        f"    {key}: {_type_of(key, fields[key])}" for key in fields if key not in ("modes", "absent")
    )
    for command in commands().values():
        yield ""
        yield from _function(command)


def stub() -> str:
    return "\n".join(_lines()) + "\n"


if __name__ == "__main__":
    print(stub(), end="")
