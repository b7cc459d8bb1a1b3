"""The base of every option declaration.

One declaration yields the checks on a Python call, the command-line flags, the job-file keys and
the reference page.
"""

import difflib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from inspect import get_annotations
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    WrapValidator,
    create_model,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo

from tensormill.spec.errors import InputError, redact
from tensormill.spec.frames import GivenFrame, is_frame
from tensormill.spec.options.schedulers import as_scheduler, names_cluster


class IsPath:
    """Marks an option that names files, so that a job file can resolve it against its own folder."""


class IsTensor:
    """Marks a path option that names one tensor store. In Python it may also be a `Tensor`."""


class IsModel:
    """Marks a path option that names one model store. In Python it may also be a `Model`."""


class IsLabelled:
    """Marks paths that each have a label. They may stand in for a command's input files."""


class IsUnread:
    """Marks paths of files that are not to be read, and need not exist. They too may stand in for inputs."""


class IsPrivate:
    """Marks a list whose items a tensor's recipe must not show. It keeps a `MASK` for each."""


MASK = "***"


class NamesModes:
    """Marks an option that names modes. Python refuses integers for it, which elsewhere count from 1."""


class KeyedByMode:
    """Marks an option that in Python may be a dict, whose keys name modes as for `NamesModes`."""


class Repeatable:
    """Marks a flag that may be given several times."""


class Positional:
    """Marks an option that is given by position, after the source, and not by a flag."""


def split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return value


def as_text(value: Any) -> Any:
    """Let a column number or a path object stand for its text."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value) if type(value) is int else value


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | os.PathLike) or is_frame(value) else value


def _or_frame(value: Any, as_path: Callable[[Any], str]) -> str:
    return GivenFrame(value) if is_frame(value) else as_path(value)


def by_label(value: Any) -> Any:
    """Return the paths of each label, from `LABEL=PATH` items or a mapping."""
    if isinstance(value, Mapping):
        return {label: as_list(paths) for label, paths in value.items()}
    if not isinstance(items := as_list(value), list | tuple):
        return value
    paths: dict[str, list[str]] = {}
    for item in items:
        label, _, path = str(item).partition("=")
        if not (label.strip() and path) or "/" in label:
            raise ValueError("write each as LABEL=PATH")
        paths.setdefault(label.strip(), []).append(path)
    return paths


def fold_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


_CALLED_ELSEWHERE = {
    "rank": ("n_components", "num_topics", "n_topics", "k"),
    "seed": ("random_state", "random_seed", "rng"),
    "starts": ("n_init",),
    "max_iter": ("n_iter_max", "n_iter", "iterations"),
    "threads": ("n_jobs",),
    "nonnegative": ("nn_modes",),
    "fixed": ("fixed_modes",),
    "ridge": ("l2_reg",),
    "alpha": ("doc_topic_prior",),
    "eta": ("topic_word_prior",),
}
"""The names that scikit-learn, TensorLy, SciPy and gensim have for an option."""


def suggestion(name: str, known: Iterable[str]) -> str:
    names = sorted(known)
    same = [ours for ours in names if name in _CALLED_ELSEWHERE.get(ours, ())]
    close = same or difflib.get_close_matches(name, names, n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


FileKind = Literal["tables", "text", "mail", "text or mail"]
Text = Annotated[str, BeforeValidator(as_text)]
Names = Annotated[tuple[Text, ...], BeforeValidator(split_commas)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(as_list), Repeatable]
OneMode = Annotated[Text | None, NamesModes]
File = Annotated[Text | None, IsPath]
Files = Annotated[Texts, IsPath]
or_frame = WrapValidator(_or_frame)
PathOrFrame = Annotated[Text, or_frame]
Table = Annotated[PathOrFrame | None, IsPath]
Tables = Annotated[tuple[PathOrFrame, ...], BeforeValidator(as_list), Repeatable, IsPath]
TensorStore = Annotated[Any, IsPath, IsTensor]
AnyCase = BeforeValidator(fold_case)
LabelledPaths = Annotated[
    dict[str, tuple[PathOrFrame, ...]], BeforeValidator(by_label), Repeatable, IsPath, IsLabelled
]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _no_switch_as_number(cls, given: Any, convert: Callable[[Any], Any]) -> Any:
        if type(value := convert(given)) in (int, float) and isinstance(given, bool):
            raise ValueError("expected a number")
        return value

    @classmethod
    def parse(cls, given: Mapping[str, Any], *, beside: Iterable[str] = ()) -> Self:
        """Check `given`, and say in one message everything that is wrong with it.

        A misspelt name may also be meant for one of the arguments `beside` the options.
        """
        try:
            return cls.model_validate(dict(given))
        except ValidationError as error:
            known = {*cls.model_fields, *beside}
            raise InputError("; ".join(cls._explain(problem, known) for problem in error.errors())) from None

    @staticmethod
    def _explain(problem: Mapping[str, Any], known: Iterable[str]) -> str:
        name = str(problem["loc"][0]) if problem["loc"] else ""
        if problem["type"] == "extra_forbidden":
            return f"unknown option {name!r}{suggestion(name, known)}"
        if problem["type"] == "missing":
            return f"{name} is required"
        message = problem["msg"].removeprefix("Value error, ")
        return f"{name}: {message} (got {problem['input']!r})" if name else message


class ComputeOptions(Options):
    """Where the work runs. None of these changes a result."""

    scheduler: Annotated[str | None, PlainValidator(as_scheduler)] = Field(
        None,
        description="The address of a Dask scheduler, threads or synchronous; in Python also a Client or a "
        "cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.",
    )
    threads: int | None = Field(
        None, ge=1, le=4096, description="Threads to run on (per worker, with workers). Default: every core."
    )
    workers: int | None = Field(
        None, ge=1, le=1024, description="Start this many worker processes on this machine for the run."
    )
    dashboard: int | None = Field(
        None,
        ge=0,
        le=65535,
        description="With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free "
        "one. Any user of the machine can read it.",
    )
    memory_limit: ByteSize | None = Field(
        None,
        gt=0,
        description="Memory to stay within, such as 3GB (per worker, with workers). Default: what is free.",
    )

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.scheduler and self.workers:
            raise ValueError("give either scheduler or workers, not both")
        if self.dashboard is not None and not self.workers:
            raise ValueError("dashboard needs workers; a running scheduler serves its own")
        return self

    @property
    def names_cluster(self) -> bool:
        """Whether the caller asked for a cluster, which an active Client does not count as."""
        return bool(self.workers) or names_cluster(self.scheduler)


class WriteOptions(Options):
    overwrite: bool = Field(False, description="Replace the output if it exists.")

    def output_format(self, name: str, *, of_model: bool | None = None) -> str:
        """Return the format of an output file with this name, or refuse the name."""
        return table_format(name)


def borrowed(source: type[Options], names: Iterable[str]) -> Any:
    """Return a base class with these options of another command, so that each is declared once."""
    fields: dict[str, Any] = {
        name: (source.model_fields[name].annotation, source.model_fields[name]) for name in names
    }
    return create_model(f"From{source.__name__}", __base__=Options, **fields)


def recorded(options: Options) -> dict[str, Any]:
    """Return the options that shape a result, as a store keeps them."""
    left_out = {*ComputeOptions.model_fields, *WriteOptions.model_fields, *store_options(type(options))}
    kept = options.model_dump(mode="json", exclude=left_out)
    for name in kept.keys() & marked(type(options), IsPath):
        if isinstance(value := kept[name], dict):
            kept[name] = {label: list(map(redact, paths)) for label, paths in value.items()}
        else:
            kept[name] = list(map(redact, paths_in(value)))
    return kept


def masked(recipe: Mapping[str, Any], options: type[Options]) -> dict[str, Any]:
    """Return the recipe without the items of its private options."""
    return {**recipe, **{name: [MASK] * len(recipe[name]) for name in marked(options, IsPrivate)}}


def declared(options: type[Options]) -> dict[str, FieldInfo]:
    """Return the fields, with a command's own first, and those that it shares with others last."""
    order = [name for owner in options.__mro__ for name in get_annotations(owner)]
    fields = options.model_fields
    names = sorted(fields, key=lambda name: (not fields[name].is_required(), order.index(name)))
    return {name: fields[name] for name in names}


def marked(options: type[Options], marker: type) -> list[str]:
    return [name for name, field in options.model_fields.items() if marker in field.metadata]


def in_place_of_inputs(options: type[Options]) -> list[str]:
    """Return the options with which a command needs no input files."""
    return marked(options, IsLabelled) + marked(options, IsUnread)


def store_options(options: type[Options]) -> dict[str, str]:
    """Return, for each option that names a store, the kind of that store."""
    kinds = {"tensor": IsTensor, "model": IsModel}
    return {name: kind for kind, marker in kinds.items() for name in marked(options, marker)}


def paths_in(value: Any) -> list[str]:
    """Return every path in the value of a path option."""
    if isinstance(value, dict):
        return [path for paths in value.values() for path in paths]
    return list(as_list(value) or ())


def named_files(declared: type[Options], values: Mapping[str, Any]) -> Iterator[str]:
    """Yield the paths and patterns among these values of options, other than those of stores."""
    lists = {*marked(declared, Repeatable), *marked(declared, IsLabelled)}
    for name in marked(declared, IsPath):
        if name in store_options(declared) or name in marked(declared, IsUnread):
            continue
        if isinstance(value := values.get(name), str | os.PathLike):
            yield os.fspath(value)
        elif name in lists or isinstance(value, list | tuple):
            yield from (path for path in paths_in(value) if isinstance(path, str))


def named_tensors(options: Options) -> Iterator[Any]:
    """Yield each tensor that the options give, as its path or as itself."""
    for name in marked(type(options), IsTensor):
        if (value := getattr(options, name)) is not None:
            yield from value if isinstance(value, tuple) else [value]


def table_format(name: str) -> str:
    """Return the format of a file that holds a table of results."""
    if name.lower().endswith((".csv", ".csv.gz")):
        return "csv"
    if name.lower().endswith(".parquet"):
        return "parquet"
    raise InputError(f"cannot tell a format from {name!r}: end it in .csv, .csv.gz or .parquet")
