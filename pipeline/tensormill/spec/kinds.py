"""The kinds of model: for each, its options, the code that fits and shows it, and what it can do.

Code is named as `module:attribute`, and is imported only when it is used.
"""

from dataclasses import dataclass
from typing import Literal

from tensormill.spec.options.communities import CommunityOptions
from tensormill.spec.options.cp import CmtfOptions, CpOptions
from tensormill.spec.options.dedicom import DedicomOptions
from tensormill.spec.options.fit import FitOptions
from tensormill.spec.options.granger import GrangerOptions
from tensormill.spec.options.parafac2 import Parafac2Options, Tucker1Options
from tensormill.spec.options.svd import SvdOptions
from tensormill.spec.options.topics import CtmOptions, LdaOptions
from tensormill.spec.options.tucker import TuckerOptions


@dataclass(frozen=True)
class Kind:
    """All that generic code knows of one kind of stored model."""

    name: str
    """As stores record it."""
    purpose: str = ""
    """The help of its command."""
    options: type[FitOptions] = FitOptions
    solver: str | None = None
    """Its `Solver`. A kind without one is made from another model, and has no command."""
    summary: str = "tensormill.analysis.summaries.base:Summary"
    """Its `Summary`, for `show`, `export` and `records`."""
    view: str | None = None
    """The `View` of its report, if that has more than the figures of any model."""
    text: str | None = None
    """Its `ModelText`, if the command line prints more than it does for any model."""
    rank_trials: str | None = None
    """Its `RankTrials`, if it can choose its own rank. Its options then declare the rank as a `Rank`."""
    upgrade: str | None = None
    """A function that adds to a model what earlier versions did not store."""

    form: Literal["kruskal", "tucker", "parafac2"] | None = None
    """The decomposition that other libraries take it for."""
    stacks_along: int | None = None
    """The mode along which a list of matrices of one shape is stacked. Without it they stay slices."""
    is_analysis: bool = False
    """Whether its command stands outside `fit`, and prints all that it found if it has no output."""
    fits_time_factors: bool = False
    """Whether it takes a model too, as the series of that model's components."""
    starts_from_others: bool = True
    """Whether a model of another kind can be its `init`."""
    why_no_start: str = ""
    """The refusal, if it cannot be the `init` of another kind."""
    why_no_transform: str = ""
    """The refusal, if it takes no new slices."""
    predicts: bool = False
    finds_anomalies: bool = False
    indexes_text: bool = False
    """Whether a fit to a term x document matrix is a search index."""
    has_topics: bool = False
    """Whether its components are topics, and its documents mixtures of them."""

    @property
    def is_fitted(self) -> bool:
        return self.solver is not None

    @property
    def command(self) -> str:
        return self.name if self.is_analysis else f"fit {self.name}"


KINDS = {
    kind.name: kind
    for kind in (
        Kind(
            "cp",
            "Fit PARAFAC (CP) by alternating least squares.",
            CpOptions,
            solver="tensormill.models.cp.solver:CpSolver",
            rank_trials="tensormill.models.cp.rank_trials:CpTrials",
            view="tensormill.report.views.cp:CP",
            text="tensormill.cli.views.cp:CP",
            form="kruskal",
            stacks_along=0,
            predicts=True,
            finds_anomalies=True,
        ),
        Kind(
            "cmtf",
            "Fit CP to a tensor together with side matrices that describe its rows.",
            CmtfOptions,
            solver="tensormill.models.cp.coupling:CmtfSolver",
            view="tensormill.report.views.cp:CMTF",
            text="tensormill.cli.views.cp:CP",
            form="kruskal",
            stacks_along=0,
            predicts=True,
        ),
        Kind(
            "svd",
            "Fit a truncated SVD by block Lanczos; of text, a searchable index.",
            SvdOptions,
            solver="tensormill.models.svd.solver:SvdSolver",
            view="tensormill.report.views.svd:SVD",
            form="kruskal",
            indexes_text=True,
        ),
        Kind(
            "dedicom",
            "Fit roles, and the directed flow between them, by DEDICOM.",
            DedicomOptions,
            solver="tensormill.models.dedicom.solver:DedicomSolver",
            rank_trials="tensormill.models.dedicom.rank_trials:DedicomTrials",
            summary="tensormill.analysis.summaries.dedicom:DedicomSummary",
            view="tensormill.report.views.dedicom:DEDICOM",
            text="tensormill.cli.views.dedicom:DEDICOM",
            upgrade="tensormill.analysis.summaries.dedicom:with_traffic",
            stacks_along=2,
        ),
        Kind(
            "parafac2",
            "Fit PARAFAC2 to slices that share their columns but not their rows.",
            Parafac2Options,
            solver="tensormill.models.parafac2.solver:Parafac2Solver",
            summary="tensormill.analysis.summaries.parafac2:Parafac2Summary",
            view="tensormill.report.views.parafac2:PARAFAC2",
            form="parafac2",
        ),
        Kind(
            "tucker",
            "Fit a Tucker model, with a rank per mode, by HOOI.",
            TuckerOptions,
            solver="tensormill.models.tucker.solver:TuckerSolver",
            summary="tensormill.analysis.summaries.tucker:TuckerSummary",
            view="tensormill.report.views.tucker:TUCKER",
            form="tucker",
            stacks_along=0,
            why_no_start=(
                "a Tucker model has other components in each mode, so it can start only a Tucker fit"
            ),
        ),
        Kind(
            "tucker1",
            "Fit one basis for the columns that all slices share.",
            Tucker1Options,
            solver="tensormill.models.parafac2.tucker1:Tucker1Solver",
            view="tensormill.report.views.parafac2:TUCKER1",
        ),
        Kind(
            "lda",
            "Fit topics to counts by latent Dirichlet allocation.",
            LdaOptions,
            solver="tensormill.models.topics.lda:LdaSolver",
            rank_trials="tensormill.models.topics.rank_trials:LdaTrials",
            summary="tensormill.analysis.summaries.topics:TopicSummary",
            view="tensormill.report.views.topics:LDA",
            text="tensormill.cli.views.topics:TOPICS",
            has_topics=True,
        ),
        Kind(
            "ctm",
            "Fit topics and their correlations: the correlated topic model.",
            CtmOptions,
            solver="tensormill.models.topics.ctm:CtmSolver",
            rank_trials="tensormill.models.topics.rank_trials:CtmTrials",
            summary="tensormill.analysis.summaries.topics:CtmSummary",
            view="tensormill.report.views.topics:CTM",
            text="tensormill.cli.views.topics:TOPICS",
            has_topics=True,
        ),
        Kind(
            "granger",
            "Find which time series drive which, and the clusters that predict themselves.",
            GrangerOptions,
            solver="tensormill.models.granger.solver:GrangerSolver",
            summary="tensormill.analysis.summaries.granger:GrangerSummary",
            view="tensormill.report.views.granger:GRANGER",
            text="tensormill.cli.views.granger:GRANGER",
            fits_time_factors=True,
            starts_from_others=False,
            why_no_transform="a granger model takes no new series; fit them too, with this model as init",
        ),
        Kind(
            "communities",
            "Find the communities of a graph with one or more views, by GraphFuse and spectral clustering.",
            CommunityOptions,
            solver="tensormill.analysis.known_groups:ScoringSolver",
            rank_trials="tensormill.models.communities.rank_trials:CommunityTrials",
            summary="tensormill.analysis.summaries.communities:CommunitySummary",
            view="tensormill.report.views.communities:COMMUNITIES",
            text="tensormill.cli.views.communities:COMMUNITIES",
            stacks_along=2,
            is_analysis=True,
            why_no_start="a model of communities cannot start a fit: its factors are shares, not loadings",
            why_no_transform="communities take no new nodes or views: find them again in the whole graph",
        ),
        Kind(
            "collection",
            view="tensormill.report.views.languages:COLLECTION",
            text="tensormill.cli.views.languages:COLLECTION",
            why_no_start="a collection cannot start a fit: give the model that indexed it",
            why_no_transform="a collection takes texts, and not tensors",
        ),
    )
}


def kind_named(name: str) -> Kind:
    """Return that kind. One that only a later version knows can still be described, shown and exported."""
    return KINDS.get(name) or Kind(name)
