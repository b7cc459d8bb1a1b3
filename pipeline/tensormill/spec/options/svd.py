"""The options of `fit svd`."""

from pydantic import Field

from tensormill.spec.options.base import OneMode, Text
from tensormill.spec.options.fit import FitOptions


class LanczosOptions(FitOptions):
    tol: float = Field(
        1e-6,
        ge=0,
        description="Stop when each singular value is within this relative error; 0 runs max_iter sweeps.",
    )


class SvdOptions(LanczosOptions):
    unfold: OneMode = Field(
        None,
        description="Of a tensor with 3 or more modes, the mode that gives the rows. Default: the first.",
    )
    encoder: Text | None = Field(
        None,
        description="Of text: rank by this sentence encoder too. It is a folder or a model of the "
        "Hugging Face hub, in ONNX form, such as Xenova/all-MiniLM-L6-v2.",
    )
