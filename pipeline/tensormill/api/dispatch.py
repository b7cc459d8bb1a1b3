"""Running any registered command. Python calls, the command line and job files all come through here."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

from tensormill.api.arrays.from_texts import with_corpus
from tensormill.api.commands.info import describe
from tensormill.api.commands.show import unsaved
from tensormill.api.help import docstring
from tensormill.api.mode_numbers import refuse_mode_numbers
from tensormill.api.model import Model
from tensormill.api.outputs import Output, Run
from tensormill.api.results import Result
from tensormill.api.tensor import Tensor
from tensormill.spec.errors import InputError, TensormillWarning, hiding_credentials
from tensormill.spec.options.base import Options, Positional, WriteOptions, declared, marked
from tensormill.spec.options.ingest import ReaderOptions
from tensormill.spec.registry import Command
from tensormill.store.location import PathLike


@hiding_credentials()
def execute(
    command: Command, source: Any, output: PathLike | None, options: Options, run: Run | None = None
) -> Any:
    """Return a `Tensor` from an ingest, a `Model` from a fit, and a `Result` from anything else."""
    if command.kind:
        return command.load()(command.kind, source, output, options)
    if command.writes is None:
        return command.load()(source, options)
    if output is None and command.needs_output and not command.takes_frames:
        raise InputError(f"{command.name} needs an output")
    if command.writes == "tensor":
        from tensormill.api.commands.ingest import ingest

        assert isinstance(options, ReaderOptions)
        return ingest(command, source, output, options)
    if output is None or command.writes == "model":
        return command.load()(source, output, options)
    assert isinstance(options, WriteOptions)
    with Output(output, source, options, run) as staged:
        staged.publish(result := command.load()(source, staged, options))
    return result


def as_result(returned: Tensor | Model | Result, *, is_stored: bool) -> Result:
    """Return what the command line prints, and a job records, of what `execute` returned."""
    if isinstance(returned, Result):
        return returned
    return unsaved(returned) if isinstance(returned, Model) and not is_stored else describe(returned)


def warnings_of(result: Any) -> list[str]:
    if isinstance(result, Tensor):
        return list(result.summary.get("warnings", []))
    return result.warnings if isinstance(result, Model) else []


def function_for(command: Command) -> Callable[..., Any]:
    """Return the command as a Python function, with a signature and a docstring made from its options."""
    fields, parameter = declared(command.options), inspect.Parameter
    is_fit = command.kind is not None
    first = "x" if is_fit or command.reads == "tensor" else command.reads
    last = ["rank"] if is_fit else ["output"] if command.writes and command.needs_output else []
    leading = [first, *marked(command.options, Positional), *last]
    defaults = {name: field.default for name, field in fields.items() if not field.is_required()}
    if not command.needs_source:
        defaults[first] = ()
    if command.takes_frames:
        defaults["output"] = None
    parameters = []
    default: Any = parameter.empty
    for name in leading:
        # A signature cannot require what follows an optional argument, so `execute` asks for that.
        default = defaults.get(name, default if default is parameter.empty else None)
        parameters.append(parameter(name, parameter.POSITIONAL_OR_KEYWORD, default=default))
    if is_fit or not command.needs_output:
        parameters.append(parameter("output", parameter.KEYWORD_ONLY, default=None))
    for name in fields:
        if name not in leading:
            default = defaults.get(name, parameter.empty)
            parameters.append(parameter(name, parameter.KEYWORD_ONLY, default=default))

    def call(*args: Any, **given: Any) -> Any:
        if len(args) > len(leading) or given.keys() & leading[: len(args)]:
            raise TypeError(f"{call.__name__}() takes only {' and '.join(leading)} by position, once each")
        given |= zip(leading, args, strict=False)
        if first not in given and command.needs_source:
            raise TypeError(f"{call.__name__}() is missing its first argument, {first!r}")
        source, output = given.pop(first, []), given.pop("output", None) if command.writes else None
        refuse_mode_numbers(command, source, given)
        source, given = with_corpus(command, source, given)
        result = execute(command, source, output, command.options.parse(given, beside=signature.parameters))
        for message in warnings_of(result):
            warnings.warn(message, TensormillWarning, stacklevel=2)
        return result

    call.__name__ = call.__qualname__ = command.function_name
    call.__module__ = "tensormill"
    call.__signature__ = signature = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__doc__ = docstring(command, signature)
    return call
