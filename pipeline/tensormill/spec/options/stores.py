"""The options of the commands that read a store, and of a run of a job."""

from typing import Annotated, Literal

from pydantic import Field

from tensormill.spec.errors import InputError
from tensormill.spec.options.base import AnyCase, ComputeOptions, File, Options, Text, WriteOptions


class InfoOptions(Options):
    verify: bool = Field(False, description="Read every array and compare it with its checksum.")
    repair: bool = Field(False, description="Restore a store's lost commit, if all its data is still sound.")
    keep: int | None = Field(
        None, ge=1, description="From now on keep the store's last N generations, and delete any older ones."
    )
    restore: int | None = Field(None, ge=1, description="Make this kept generation the content again.")


class PrevalenceOptions(ComputeOptions):
    by: Text | None = Field(
        None,
        description="Of a topic model or a text index: give each component's prevalence by this column of "
        "the documents, as column[:day|week|month|quarter|year], or none. Default: their dates, if any.",
    )

    @property
    def names_column(self) -> bool:
        return bool(self.by) and str(self.by).casefold() != "none"


class ShowOptions(PrevalenceOptions):
    top: int = Field(5, ge=1, description="Labels to list per mode.")


class ExportOptions(WriteOptions, PrevalenceOptions):
    format: Annotated[Literal["csv", "parquet", "tns", "graphml"] | None, AnyCase] = Field(
        None, description="Default: by the output's extension."
    )
    part: Text | None = Field(
        None,
        description="Write this table of a model, such as flow, core, nodes, edges or prevalence, and not "
        "its factors. With by, it is prevalence. A tensor of mail has the part aliases.",
    )

    def output_format(self, name: str, *, of_model: bool | None = None) -> str:
        extension = name.lower().removesuffix(".gz").rpartition(".")[2]
        chosen = self.format or extension
        if not self.format and extension not in ("csv", "parquet", "tns", "graphml"):
            raise InputError(
                f"cannot tell a format from {name!r}: end it in .csv, .parquet, .tns or .graphml, "
                "or use --format"
            )
        is_gzipped = name.lower().endswith(".gz")
        if extension in ("bz2", "zst", "lz4", "xz", "zip") or (chosen == "parquet" and is_gzipped):
            raise InputError(f"cannot compress {name!r} as its name says: only text formats, and only as .gz")
        if of_model and chosen == "tns":
            raise InputError("a .tns file holds a tensor; export a model as CSV or Parquet")
        return chosen


class RunOptions(Options):
    force: bool = Field(False, description="Run every step, even one that is up to date.")
    dry_run: bool = Field(
        False, description="Check the job, say what would run, give the plan of each fit, and write nothing."
    )
    records: File = Field(
        None, description="Folder or URL for the record. Default: .tensormill/runs beside the first output."
    )
