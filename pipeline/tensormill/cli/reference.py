"""The reference page of every option, written from the declarations."""

from collections.abc import Iterator

from pydantic.fields import FieldInfo

from tensormill.cli.flags import described, flag_name, placeholder
from tensormill.spec.options.base import ComputeOptions, Positional, WriteOptions, declared
from tensormill.spec.options.findings import ExploreOptions
from tensormill.spec.options.stores import RunOptions
from tensormill.spec.registry import commands

_SHARED = ComputeOptions.model_fields | WriteOptions.model_fields
_INTRODUCTION = """# Options

To look up what a command takes, find its table below, or add `--help` to it. These two make the same fit:

```sh
tensormill fit cp mail.zarr --rank 4 --max-iter 50 -o model.zarr
```

```python
model = tm.cp("mail.zarr", rank=4, max_iter=50)
```

A flag such as `--max-iter` is `max_iter` in Python and in a job file. There, a value shown as `A,B...`
may also be a list, and a switch is a boolean. A mode is given by name; a flag or a job file also takes
its number from 1, which [Python does not](python.md#modes).

This page is generated. To change it, edit the declarations in `pipeline/tensormill/spec/` and run:

    python -m tensormill.cli.reference > docs/options.md
"""


def _table(fields: dict[str, FieldInfo]) -> Iterator[str]:
    yield "| Flag | Meaning |"
    yield "| --- | --- |"
    for name, field in fields.items():
        takes = "" if Positional in field.metadata else placeholder(field)
        flag = f"{flag_name(name, field)} {takes}".strip()
        meaning = described(field).replace("*", r"\*") + (" Required." if field.is_required() else "")
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in (f"`{flag}`", meaning)) + " |"


def _lines() -> Iterator[str]:
    yield _INTRODUCTION
    for command in commands().values():
        fields = declared(command.options)
        shared = ", ".join(f"`--{name}`" for name in _SHARED if name in fields)
        yield f"## {command.name}\n\n{command.summary} In Python: `tm.{command.function_name}`.\n"
        yield from _table({name: field for name, field in fields.items() if name not in _SHARED})
        yield f"\n[Shared options](#shared-options): {shared}.\n" if shared else ""
    yield "## explore\n\nGo from raw material to a [report](explore.md). In Python: `tm.explore`.\n"
    yield from _table(
        {
            name: field
            for name, field in declared(ExploreOptions).items()
            if name not in ComputeOptions.model_fields
        }
    )
    yield (
        "| `--set KEY=VALUE` | Set an [option of the job](explore.md#changing-what-it-does). Repeatable. |\n"
    )
    yield "## run\n\nRun a [job file](jobs.md). In Python: `tm.run`, and `tm.submit` for `--detach`.\n"
    yield from _table(RunOptions.model_fields)
    yield "| `--set KEY=VALUE` | Set a [parameter or an option](jobs.md#parameters). Repeatable. |"
    yield "| `--detach` | [Hand the job to the cluster](jobs.md#detached-runs) at `--scheduler`. |\n"
    yield "## status\n\nReport on a [run](jobs.md#status). In Python: `tm.status`.\n"
    yield from _table({})
    yield "| `--run-id ID` | The run to report. Default: the latest. |"
    yield "| `--set KEY=VALUE` | As given to `run`, if it moved the records. Repeatable. |\n"
    yield "## cancel\n\n[Stop a run](jobs.md#cancelling). Its flags are as above. In Python: `tm.cancel`.\n"
    yield "## Shared options\n"
    yield "`run` and `explore` also take these, and give them to every step that has them.\n"
    yield from _table(_SHARED)


def reference() -> str:
    return "\n".join(_lines()) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
