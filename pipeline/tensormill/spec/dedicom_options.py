"""The options of `fit dedicom`."""

from tensormill.spec.fit_options import FitOptions


class DedicomOptions(FitOptions):
    pass
