"""The options of reports and their figures."""

from typing import Annotated, Any

from pydantic import Field

from tensormill.spec.errors import InputError
from tensormill.spec.options.base import AnyCase, IsPath, TensorStore, WriteOptions
from tensormill.spec.options.stores import PrevalenceOptions


class FigureOptions(PrevalenceOptions):
    top: int = Field(8, ge=1, le=100, description="Labels to list per mode.")
    ranks: Annotated[Any, IsPath] = Field(
        None, description="The table of a sweep that `rank` has made, to draw as well."
    )
    anomalies: bool = Field(
        True, description="Whether to seek and mark a CP model's anomalies, which reads its tensor."
    )
    tensor: TensorStore = Field(
        None, description="For anomalies, the tensor that was fitted. Default: where it was then."
    )


class ReportOptions(FigureOptions, WriteOptions):
    figure: Annotated[str | None, AnyCase] = Field(
        None, description="The figure to write, if the output ends in .png or .svg. Default: the first."
    )

    def output_format(self, name: str, *, of_model: bool | None = None) -> str:
        if name.lower().endswith((".png", ".svg")):
            return name[-3:].lower()
        if self.figure:
            raise InputError(f"cannot tell a figure's format from {name!r}: end it in .png or .svg")
        if not name.lower().endswith((".html", ".htm")):
            raise InputError(
                f"cannot tell a format from {name!r}: end it in .html, or in .png or .svg for one figure"
            )
        return "html"
