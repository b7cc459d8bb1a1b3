from pydantic import Field

from tensormill.spec.options.fit import FitOptions


class MarginOptions(FitOptions):
    power: float = Field(1.0, gt=0, description="Raise the values to this power first.")
