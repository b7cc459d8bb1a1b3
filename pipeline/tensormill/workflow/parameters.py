"""`${name}` in a job file. A value is put in place once, and is never read as a template itself."""

import re
from collections.abc import Mapping
from typing import Any

from tensormill.spec.errors import InputError
from tensormill.spec.options.base import suggestion

_PARAMETER = re.compile(r"\$\{([^}]*)\}")


def expand(value: Any, parameters: Mapping[str, Any]) -> Any:
    """Return `value` with its parameters put in. One that stands alone keeps its type."""

    def lookup(name: str) -> Any:
        if name not in parameters:
            raise InputError(f"${{{name}}} is not among the [parameters]{suggestion(name, parameters)}")
        return parameters[name]

    def as_part(match: re.Match[str]) -> str:
        if isinstance(part := lookup(match[1]), list | tuple | dict):
            raise InputError(f"{match[0]} is a list or a table, so it must stand alone (got {value!r})")
        return str(part).lower() if isinstance(part, bool) else str(part)

    if isinstance(value, list):
        return [expand(item, parameters) for item in value]
    if isinstance(value, dict):
        return {key: expand(item, parameters) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if "${" in value.rpartition("}")[2]:
        raise InputError(f"a ${{ is not closed in {value!r}")
    if whole := _PARAMETER.fullmatch(value):
        return lookup(whole[1])
    return _PARAMETER.sub(as_part, value)


def leading_parameter(value: Any) -> str | None:
    match = _PARAMETER.match(value) if isinstance(value, str) else None
    return match[1] if match else None


def refers_to_parameter(value: Any) -> bool:
    return "${" in str(value)
