"""Running any registered command. Python calls, the command line and job files all come through here."""

import inspect
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from tensormill.api.model import Model
from tensormill.api.opening import as_model, as_tensor, open_store
from tensormill.api.tensor import Tensor
from tensormill.spec.errors import InputError, TensormillWarning, hiding_credentials
from tensormill.spec.fit_options import FitOptions
from tensormill.spec.ingest_options import IngestOptions
from tensormill.spec.options import Options, recorded
from tensormill.spec.registry import Command
from tensormill.store.files import find_files
from tensormill.store.generations import check_writable, drafting
from tensormill.store.location import Location, PathLike


@hiding_credentials()
def execute(command: Command, source: Any, output: PathLike | None, options: Options) -> Any:
    """A `Tensor` from an ingest, a `Model` from a fit, and a dict from anything else."""
    if isinstance(options, FitOptions):
        return _fit(command, source, output, options)
    if command.writes is None:
        return command.load()(source, options)
    if output is None:
        raise InputError(f"{command.name} needs an output")
    if isinstance(options, IngestOptions):
        return _ingest(command, source, output, options)
    return command.load()(source, output, options)


def _ingest(command: Command, paths: Any, output: PathLike, options: IngestOptions) -> Tensor:
    from tensormill.engine.session import session
    from tensormill.ingest.build import ingest

    root = Location.of(output)
    is_many = isinstance(paths, Iterable) and not isinstance(paths, str | bytes)
    files = find_files(list(paths) if is_many else [paths], outside=root)
    recipe = {"reader": command.name.removeprefix("ingest "), **recorded(options)}
    # The session ends first, so that no task is still writing when a failed draft is removed.
    with drafting(root, "tensor", overwrite=options.overwrite) as draft, session(options) as executor:
        ingest(command.load(), files, options, recipe, draft, executor)
    return as_tensor(open_store(output))


def _fit(command: Command, source: Any, output: PathLike | None, options: FitOptions) -> Model:
    from tensormill.api.matching import warm_start
    from tensormill.engine.session import session

    if output is not None:
        check_writable(Location.of(output), "model", overwrite=options.overwrite)
    tensor = as_tensor(source).data
    tensor = replace(tensor, modes=tuple(mode.in_memory() for mode in tensor.modes))
    init = (
        None if options.init is None else warm_start(as_model(options.init).data, tensor.modes, options.rank)
    )
    with session(options) as executor:
        fitted = command.load().fit(tensor, options, executor, init)
    described = {name: getattr(tensor, name) for name in ("fingerprint", "nnz", "norm", "recipe", "summary")}
    if options.tol and not fitted.metrics["converged"]:
        fitted.warnings.append(f"the fit was still changing after max_iter, {options.max_iter} sweeps")
    model = Model(replace(fitted, options=recorded(options) | {"init": init is not None}, input=described))
    if output is not None:
        model.save(output, overwrite=options.overwrite)
    return model


def warnings_of(result: Any) -> list[str]:
    if isinstance(result, Tensor):
        return list(result.summary.get("warnings", []))
    return result.warnings if isinstance(result, Model) else []


def function_for(command: Command) -> Callable[..., Any]:
    """The command as a Python function, with a signature and a docstring made from its options."""
    fields, parameter = command.options.model_fields, inspect.Parameter
    first = {"files": "files", "file": "file", "tensor": "x", "store": "store"}[command.reads]
    leading = [first, *({"model": ["rank"], None: []}.get(command.writes, ["output"]))]
    parameters = [parameter(name, parameter.POSITIONAL_OR_KEYWORD) for name in leading]
    if command.writes == "model":
        parameters.append(parameter("output", parameter.KEYWORD_ONLY, default=None))
    parameters += [
        parameter(
            name, parameter.KEYWORD_ONLY, default=parameter.empty if field.is_required() else field.default
        )
        for name, field in fields.items()
        if name not in leading
    ]

    def call(*args: Any, **given: Any) -> Any:
        if len(args) > len(leading) or given.keys() & leading[: len(args)]:
            raise TypeError(
                f"{command.function_name}() takes only {' and '.join(leading)} by position, once each"
            )
        given |= zip(leading, args, strict=False)
        if first not in given:
            raise TypeError(f"{command.function_name}() is missing its first argument, {first!r}")
        source, output = given.pop(first), given.pop("output", None) if command.writes else None
        result = execute(command, source, output, command.options.parse(given))
        for message in warnings_of(result):
            warnings.warn(message, TensormillWarning, stacklevel=2)
        return result

    call.__name__ = call.__qualname__ = command.function_name
    call.__module__ = "tensormill"
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__doc__ = "\n".join(
        [command.summary, "", *(f"{name}: {field.description}" for name, field in fields.items())]
    )
    return call
