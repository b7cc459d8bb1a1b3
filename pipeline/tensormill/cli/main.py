"""The `tensormill` command. Nothing numerical is imported until a command runs."""

import gc
import json
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource

from tensormill.cli.flags import FlagCommand, flags_for
from tensormill.cli.progress import showing_progress
from tensormill.cli.views.render import render, render_step, step_heading
from tensormill.spec.errors import Cancelled, InputError, RunError, TensormillWarning, Terminated, redact
from tensormill.spec.options.base import ComputeOptions, Positional, WriteOptions, marked
from tensormill.spec.options.findings import ExploreOptions
from tensormill.spec.options.fit import FitOptions
from tensormill.spec.options.stores import RunOptions
from tensormill.spec.registry import Command, commands
from tensormill.spec.wording import printable

EXIT_FAILED, EXIT_BAD_INPUT, EXIT_INTERRUPTED, EXIT_TERMINATED = 1, 2, 130, 143
_GROUPS = {"ingest": "Turn files into a tensor store.", "fit": "Fit a model to a tensor store."}
_SUMMARIES = {
    "explore": "Find what mail, documents or a log hold, and write a report with its evidence.",
    "run": "Check a TOML job file, and run the steps that are not up to date.",
    "status": "Report how a run of a job is going, or how it ended.",
    "cancel": "Stop a run of a job at a checkpoint, from which the next run goes on.",
    "examples": "Copy the ready job files and their sample into a new folder.",
}
_OUTPUT_FLAGS = [
    click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON object on standard output."),
    click.Option(["--quiet", "-q"], is_flag=True, help="Show no progress."),
]


def _to_stderr(text: str) -> None:
    click.echo("\n".join(map(printable, redact(text).split("\n"))), err=True)


def _warn(messages: list[str]) -> None:
    for message in messages:
        _to_stderr(f"warning: {printable(message)}")


def _print(result: dict[str, Any], as_json: bool) -> None:
    click.echo(json.dumps(result) if as_json else render(result))


def _explain(error: BaseException) -> tuple[int, str]:
    """Return the exit code and the message."""
    if isinstance(error, click.Abort) and isinstance(error.__cause__, EOFError):
        error = error.__cause__  # Click takes it for Ctrl-D at a prompt, but no command prompts.
    interrupt = error.__cause__ if isinstance(error, click.Abort) else error
    if isinstance(interrupt, Terminated):
        return EXIT_TERMINATED, "terminated"
    if isinstance(interrupt, Cancelled):
        return EXIT_INTERRUPTED, "cancelled"
    if isinstance(error, KeyboardInterrupt | click.Abort):
        return EXIT_INTERRUPTED, "interrupted"
    if isinstance(error, click.UsageError):
        hint = f" Try '{error.ctx.command_path} --help'." if error.ctx else ""
        return EXIT_BAD_INPUT, error.format_message() + hint
    if isinstance(error, InputError):
        return EXIT_BAD_INPUT, str(error)
    if isinstance(error, RunError | OSError | MemoryError):
        return EXIT_FAILED, str(error) or type(error).__name__
    _to_stderr("".join(traceback.format_exception(error)))
    return EXIT_FAILED, f"unexpected {type(error).__name__}: {error}"


def invoke(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit code."""
    try:
        with warnings.catch_warnings(action="default", category=TensormillWarning):
            warnings.showwarning = lambda message, *_, **__: _warn([str(message)])
            return int(build(arguments).main(arguments, prog_name="tensormill", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return EXIT_BAD_INPUT
    except (Exception, KeyboardInterrupt) as error:
        code, message = _explain(error)
    _to_stderr(f"error: {message}")
    # Read from the arguments themselves, since the error may be that they could not be parsed.
    if "--json" in arguments:
        _print({"kind": "error", "error": redact(message), "exit_code": code}, as_json=True)
    return code


def _given(values: dict[str, Any]) -> dict[str, Any]:
    """Return only what was typed, so that each default stands in one place."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in values.items() if source(name) == ParameterSource.COMMANDLINE}


def _command(command: Command) -> click.Command:
    def callback(source: Any, as_json: bool, quiet: bool, output: str | None = None, **values: Any) -> None:
        options = command.options.parse(_given(values))
        is_dry_run = isinstance(options, FitOptions) and options.dry_run
        if command.writes and command.needs_output and not is_dry_run and output is None:
            raise click.UsageError("Missing option '--output' / '-o'.")
        with showing_progress(quiet=quiet):
            from tensormill.api.dispatch import as_result, execute, warnings_of

            result = execute(command, source, output, options)
        _print(as_result(result, is_stored=bool(output)), as_json)
        _warn(warnings_of(result))

    many = command.reads == "files"
    metavar = "FILE..." if many else command.reads.upper()
    parameters: list[click.Parameter] = [
        click.Argument(["source"], nargs=-1 if many else 1, required=command.needs_source, metavar=metavar)
    ]
    fields = command.options.model_fields
    if command.writes:
        required = command.needs_output and "dry_run" not in fields
        where = f"Where to write the {command.writes}."
        parameters.append(click.Option(["--output", "-o"], required=required, metavar="PATH", help=where))
    parameters += [*flags_for(command.options), *_OUTPUT_FLAGS]
    text = command.summary
    for name in marked(command.options, Positional):
        text += f"\n\n{name.upper()}: {fields[name].description}"
    return FlagCommand(command.name.split()[-1], callback=callback, params=parameters, help=text)


def _pairs(settings: tuple[str, ...]) -> dict[str, str]:
    if wrong := [setting for setting in settings if "=" not in setting]:
        raise InputError(f"--set takes key=value (got {wrong[0]!r})")
    return {key.strip(): value for key, _, value in (setting.partition("=") for setting in settings)}


def _run(
    job: str, settings: tuple[str, ...], detach: bool, as_json: bool, quiet: bool, **values: Any
) -> None:
    def on_step(step: dict[str, Any]) -> None:
        if not as_json:
            click.echo(render_step(step) + "\n")
        _warn(step["warnings"])

    given = _given(values)
    options = RunOptions.parse({name: given.pop(name) for name in RunOptions.model_fields if name in given})
    given |= _pairs(settings)
    with showing_progress(quiet=quiet):
        from tensormill.workflow.running import run_job
        from tensormill.workflow.submitting import submit_job

        result = submit_job(job, given, options) if detach else run_job(job, given, options, on_step)
    if as_json or result["status"] != "done" or detach:
        _print(result, as_json)
    else:
        click.echo(printable(f"run {result['run_id']} is done; its record is {result['record']}"))


def _explore(
    paths: tuple[str, ...], output: str, settings: tuple[str, ...], as_json: bool, quiet: bool, **values: Any
) -> None:
    def on_step(step: dict[str, Any]) -> None:
        if not quiet:
            _to_stderr(step_heading(step))

    options = ExploreOptions.parse(_given(values))
    with showing_progress(quiet=quiet):
        from tensormill.workflow.exploring.running import explore_with

        result = explore_with(paths, output, _pairs(settings), options, on_step)
    _print(result, as_json)


def _status(source: str, settings: tuple[str, ...], run_id: str | None, as_json: bool, quiet: bool) -> None:
    from tensormill.workflow.records import status

    _print(status(source, _pairs(settings), run_id=run_id), as_json)


def _cancel(source: str, settings: tuple[str, ...], run_id: str | None, as_json: bool, quiet: bool) -> None:
    from tensormill.workflow.cancelling import cancel

    with showing_progress(quiet=quiet):
        record = cancel(source, _pairs(settings), run_id=run_id)
    _print(record, as_json)


def _examples(folder: str, as_json: bool, quiet: bool) -> None:
    from tensormill.workflow.examples import examples

    _print(examples(folder), as_json)


def _job_commands() -> list[click.Command]:
    settings = click.Option(
        ["--set", "settings"],
        multiple=True,
        metavar="KEY=VALUE",
        help="Set a parameter, step.option, or an option of every step that has it.",
    )
    detach = click.Option(
        ["--detach"],
        is_flag=True,
        help="Hand the job to the cluster at --scheduler, and return once it runs.",
    )
    flags = [flag for options in (RunOptions, ComputeOptions, WriteOptions) for flag in flags_for(options)]
    run_id = click.Option(["--run-id"], metavar="ID", help="Which run. Default: the latest.")
    job, folder = click.Argument(["job"]), click.Argument(["folder"])
    source = click.Argument(["source"], metavar="JOB|RECORD|FOLDER")
    paths = click.Argument(["paths"], nargs=-1, required=True, metavar="PATH...")
    where = "Where to write the report, its job, stores and tables."
    output = click.Option(["--output", "-o"], required=True, metavar="FOLDER", help=where)
    return [
        click.Command(name, callback=callback, params=[*parameters, *_OUTPUT_FLAGS], help=_SUMMARIES[name])
        for name, callback, parameters in (
            ("explore", _explore, [paths, output, settings, *flags_for(ExploreOptions)]),
            ("run", _run, [job, settings, detach, *flags]),
            ("status", _status, [source, settings, run_id]),
            ("cancel", _cancel, [source, settings, run_id]),
            ("examples", _examples, [folder]),
        )
    ]


def build(arguments: Sequence[str] = ()) -> click.Group:
    """Return every command; or if `arguments` begin with a registered one, no other registered one."""
    root = click.Group(
        "tensormill",
        help="Logs, mail and text to labelled sparse tensors to factor models, on Dask and Zarr.",
        epilog="Exit codes: 0 done, 1 the run failed, 2 bad input, 130 interrupted, 143 terminated.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    click.version_option(package_name="tensormill", prog_name="tensormill")(root)
    groups = {name: click.Group(name, help=summary) for name, summary in _GROUPS.items()}
    known = commands()
    named = [
        command for name, command in known.items() if name.split() in ([*arguments[:1]], [*arguments[:2]])
    ]
    for command in named or known.values():
        groups.get(command.name.split()[0], root).add_command(_command(command))
    for added in (*groups.values(), *_job_commands()):
        root.add_command(added)
    return root


def _repeat_lost_interrupt(unraisable: Any) -> None:
    """Send an interrupt again that Python dropped in a `__del__`, of which a cluster's sweep runs many."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        number = signal.SIGTERM if isinstance(unraisable.exc_value, Terminated) else signal.SIGINT
        threading.Timer(0.01, os.kill, (os.getpid(), number)).start()
    else:
        sys.__unraisablehook__(unraisable)


def _terminate(*_: object) -> None:
    raise Terminated


def main() -> None:
    signal.signal(signal.SIGTERM, _terminate)
    sys.unraisablehook = _repeat_lost_interrupt
    # Dask supplies the threads, and an idle BLAS pool spins on the cores while NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A label that the terminal's encoding lacks is spelt out, and does not end the run.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(50_000)  # Importing makes many objects and little garbage.
    code = invoke(sys.argv[1:])
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Nothing is left to catch it, or to tidy.
    gc.freeze()  # Collecting Numba's objects at exit takes a fifth of a second.
    sys.exit(code)
