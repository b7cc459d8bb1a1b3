"""The options of `fit parafac2`, `fit tucker` and `fit tucker1`."""

from tensormill.spec.fit_options import FitOptions
from tensormill.spec.svd_options import SvdOptions


class Parafac2Options(FitOptions):
    pass


class TuckerOptions(FitOptions):
    pass


class Tucker1Options(SvdOptions):
    pass
