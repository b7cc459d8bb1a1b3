"""The options of `findings` and `explore`."""

from typing import Annotated, Any

from pydantic import Field

from tensormill.spec.errors import InputError
from tensormill.spec.options.base import (
    ComputeOptions,
    Files,
    IsModel,
    IsPath,
    Names,
    TensorStore,
    Text,
    WriteOptions,
)

_ModelStore = Annotated[Any, IsPath, IsModel]


class FindingsOptions(WriteOptions, ComputeOptions):
    model: _ModelStore = Field(
        None,
        description="A model of the tensor: of mail or documents LDA, CTM or non-negative CP, for their "
        "topics; of a log non-negative CP, for its patterns.",
    )
    graph: TensorStore = Field(None, description="Of mail: its graph, in which to seek what was unusual.")
    roles: _ModelStore = Field(None, description="Of mail: a DEDICOM model of its graph, for its groups.")
    names: Files = Field(
        (), description="Of a log: a table that has one of its modes as a column, and a column `name`."
    )
    evidence: bool = Field(True, description="Whether to cite messages, documents or rows.")

    def output_format(self, name: str, *, of_model: bool | None = None) -> str:
        if not name.lower().endswith((".html", ".htm")):
            raise InputError(f"the findings are a web page, so end {name!r} in .html")
        return "html"


class ExploreOptions(ComputeOptions):
    modes: Names = Field(
        (), description="Read the input as a log with these columns as modes, each [name=]column[:unit]."
    )
    value: Text | None = Field(None, description="Sum this column of a log, or with none count its rows.")
    evidence: bool = Field(
        True,
        description="Whether this run's report cites messages, documents or rows. Turn it off to share it.",
    )
    overwrite: bool = Field(
        False, description="Choose everything anew, and replace the job and all that it made."
    )
