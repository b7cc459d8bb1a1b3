"""The options of `fit svd`."""

from tensormill.spec.fit_options import FitOptions


class SvdOptions(FitOptions):
    pass
