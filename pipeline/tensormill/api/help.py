"""The docstring of a command's function, from its declaration and `help.toml`."""

import textwrap
import tomllib
from functools import cache
from importlib.resources import files
from inspect import Signature
from typing import get_args

from tensormill.api.model import Model
from tensormill.api.results import Result
from tensormill.api.tensor import Tensor
from tensormill.spec.registry import Command

_SOURCES = {
    "tensor": "The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.",
    "store": "A `Tensor` or a `Model`, or the path of its store.",
    "frames": "The data: a path or URL, or a frame of pandas, Polars, Arrow or Dask.",
    "files": "The data: paths, URLs, folders or patterns.",
}


@cache
def _written() -> dict[str, dict[str, str]]:
    return tomllib.loads((files(__package__) / "help.toml").read_text("utf-8"))


def returned_by(command: Command) -> tuple[type, ...]:
    """Return the classes that the command may return. Those of a fit are its model, and then its plan."""
    if command.writes == "tensor":
        return (Tensor,)
    declared = command.load().__annotations__["return"]
    return get_args(declared) or (declared,)


def _returns(command: Command, sentence: str) -> list[str]:
    lines = [sentence] if sentence else []
    for returned in returned_by(command):
        if returned is Model or returned is Tensor:
            lines = lines or [f"A `{returned.__name__}`."]
        elif command.kind:
            lines.append("With `dry_run`, the plan of the fit, as a `Result`.")
        elif issubclass(returned, Result):
            keys = ", ".join(f"`{key}`" for key in returned.__annotations__)
            lines.append(f"A `Result` of the class `{returned.__name__}`: a dict with the attributes {keys}.")
    return lines


def _section(title: str, items: list[str]) -> list[str]:
    indents = {"initial_indent": " " * 4, "subsequent_indent": " " * (4 if title == "Returns" else 8)}
    lines = [textwrap.fill(item, 100, break_on_hyphens=False, **indents) for item in items]  # type: ignore[arg-type]
    return ["\n".join([f"{title}:", *lines])] if items else []


def docstring(command: Command, signature: Signature) -> str:
    """Return the summary, the positional arguments, what is returned, an example, and then the options."""
    written = _written().get(command.function_name, {})
    meanings = {name: field.description for name, field in command.options.model_fields.items()}
    reads = "frames" if command.takes_frames and command.writes == "tensor" else command.reads
    meanings[next(iter(signature.parameters))] = _SOURCES[reads]
    meanings["output"] = f"The path or URL of the {'file' if command.writes == 'file' else 'store'} to write."
    arguments: list[str] = []
    keywords: list[str] = []
    for name, parameter in signature.parameters.items():
        (keywords if parameter.kind is parameter.KEYWORD_ONLY else arguments).append(
            f"{name}: {meanings[name]}"
        )
    sections = [command.summary, *_section("Args", arguments)]
    sections += _section("Returns", _returns(command, written.get("returns", "")))
    if example := written.get("example"):
        sections.append("Example:\n" + textwrap.indent(example.rstrip(), " " * 4))
    return "\n\n".join([*sections, *_section("Keyword Args", keywords)])
