"""Logs, mail and text to labelled sparse tensors to factor models, on Dask and Zarr.

Names load on first use, so importing the package imports no numerical library. Editors and type checkers
read them in `__init__.pyi`, which `cli/stub.py` generates.
"""

from pkgutil import resolve_name
from typing import Any

from tensormill import report

# A folder's first import binds its name here. That is over now, so `tm.report` stays the function.
del report

_NAMES = {
    "Tensor": "api.tensor:Tensor",
    "Model": "api.model:Model",
    "Result": "api.results:Result",
    "open": "api.opening:open_store",
    "tensor": "api.tensor:as_tensor",
    "model": "api.opening:as_model",
    "figures": "api.commands.report:figures",
    "explore": "workflow.exploring.running:explore",
    "run": "workflow.running:run",
    "submit": "workflow.submitting:submit",
    "status": "workflow.records:status",
    "cancel": "workflow.cancelling:cancel",
    "examples": "workflow.examples:examples",
    "listening": "spec.progress:listening",
    "TensormillError": "spec.errors:TensormillError",
    "InputError": "spec.errors:InputError",
    "OutputExistsError": "spec.errors:OutputExistsError",
    "DamagedStoreError": "spec.errors:DamagedStoreError",
    "RunError": "spec.errors:RunError",
    "TensormillWarning": "spec.errors:TensormillWarning",
}


def _commands() -> dict[str, Any]:
    registry = resolve_name("tensormill.spec.registry:commands")()
    return {command.function_name: command for command in registry.values()}


def __getattr__(name: str) -> Any:
    if name in _NAMES:
        value = resolve_name(f"tensormill.{_NAMES[name]}")
    elif name == "__version__":
        value = resolve_name("importlib.metadata:version")("tensormill")
    elif name in _commands():
        value = resolve_name("tensormill.api.dispatch:function_for")(_commands()[name])
    else:
        raise AttributeError(f"module 'tensormill' has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted([*_NAMES, *_commands(), "__version__"])
