"""Command-line flags from option declarations. Values stay text here; the declaration checks them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import ByteSize
from pydantic.fields import FieldInfo

from tensormill.spec.options.base import IsLabelled, IsPath, Options, Positional, Repeatable, declared
from tensormill.spec.options.fit import MayBeAuto

_OPTIONAL_LIST = "[A,B...]"
"""Such a flag is also a switch."""


def _types(annotation: Any) -> Iterator[Any]:
    yield annotation
    for inner in get_args(annotation):
        yield from _types(inner)


def placeholder(field: FieldInfo) -> str:
    """Return what a flag takes, in a word; nothing for a switch."""
    types = list(_types(field.annotation))
    if choices := [choice for type_ in types if get_origin(type_) is Literal for choice in get_args(type_)]:
        return "{" + "|".join(choices) + "}"
    if bool in types:
        return _OPTIONAL_LIST if str in types else ""
    if IsLabelled in field.metadata:
        return "LABEL=PATH"
    if ByteSize in types:
        return "SIZE"
    word = "PATH" if IsPath in field.metadata else "N" if int in types else "X" if float in types else "TEXT"
    is_list = sum(get_origin(type_) is tuple for type_ in types) > (Repeatable in field.metadata)
    if is_list:
        word = "N,N..." if word == "N" else "A,B..."
    return f"{word}|auto" if MayBeAuto in field.metadata else word


def flag_name(name: str, field: FieldInfo) -> str:
    if Positional in field.metadata:
        word = name.upper() + ("..." if Repeatable in field.metadata else "")
        return word if field.is_required() else f"[{word}]"
    flag = name.replace("_", "-")
    return f"--{flag}/--no-{flag}" if not placeholder(field) and field.default is not False else f"--{flag}"


def described(field: FieldInfo) -> str:
    takes_value = placeholder(field) not in ("", _OPTIONAL_LIST)
    has_default = not field.is_required() and field.default not in (None, (), {}) and takes_value
    default = ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
    text = f"{field.description} Default: {default}." if has_default else f"{field.description}"
    return f"{text} Repeatable." if Repeatable in field.metadata else text


class FlagCommand(click.Command):
    """Says so when a flag that may stand alone has taken an argument for its list."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        greedy = {parameter.opts[0] for parameter in self.params if parameter.metavar == _OPTIONAL_LIST}
        taken = [(flag, word) for flag, word in pairwise(args) if flag in greedy and not word.startswith("-")]
        try:
            return super().parse_args(ctx, args)
        except click.MissingParameter as error:
            if not (taken and isinstance(error.param, click.Argument)):
                raise
            causes = " and ".join(f"{flag} took {word!r} for its list" for flag, word in taken)
            raise click.UsageError(f"{error.format_message()} Put it first: {causes}.", ctx) from None


def _parameter(name: str, field: FieldInfo) -> click.Parameter:
    flag, word = flag_name(name, field), placeholder(field)
    required, repeats = field.is_required(), Repeatable in field.metadata
    if Positional in field.metadata:
        return click.Argument([name], nargs=-1 if repeats else 1, required=required, metavar=flag)
    takes: dict[str, Any] = {"metavar": word} if word else {"is_flag": True}
    if word == _OPTIONAL_LIST:
        takes |= {"is_flag": False, "flag_value": "true"}
    return click.Option([flag, name], required=required, multiple=repeats, help=described(field), **takes)


def flags_for(options: type[Options]) -> list[click.Parameter]:
    return [_parameter(name, field) for name, field in declared(options).items()]
