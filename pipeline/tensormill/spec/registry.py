"""Every command: its options, and the name of the code that runs it, which is imported on use."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

from tensormill.spec.options.anomalies import AnomalyOptions
from tensormill.spec.options.base import FileKind, IsLabelled, Options, marked
from tensormill.spec.options.communities import CommunityOptions
from tensormill.spec.options.cp import CmtfOptions, CpOptions
from tensormill.spec.options.dedicom import DedicomOptions
from tensormill.spec.options.granger import GrangerOptions
from tensormill.spec.options.ingest import MatrixOptions, TableOptions, TnsOptions
from tensormill.spec.options.mail import MailOptions, RecordsOptions
from tensormill.spec.options.match import MatchOptions
from tensormill.spec.options.parafac2 import Parafac2Options, Tucker1Options
from tensormill.spec.options.predict import PredictOptions
from tensormill.spec.options.rank import RankOptions
from tensormill.spec.options.report import ReportOptions
from tensormill.spec.options.retrieval import (
    ClusterOptions,
    CollectionOptions,
    EvaluateOptions,
    NewDocumentOptions,
    RelateOptions,
    SearchOptions,
    TransformOptions,
)
from tensormill.spec.options.stores import ExportOptions, InfoOptions, ShowOptions
from tensormill.spec.options.svd import SvdOptions
from tensormill.spec.options.text import DocumentOptions, TextOptions
from tensormill.spec.options.topics import ClassifyOptions, CtmOptions, LdaOptions, PathOptions
from tensormill.spec.options.tucker import TuckerOptions


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    options: type[Options]
    reads: Literal["files", "file", "tensor", "store"]
    writes: Literal["tensor", "model", "file"] | None
    target: str
    """An ingest's reader, a fit's module in `models`, or the function of any other command."""
    needs_output: bool = True
    """False if it reports, and writes only on request."""

    @property
    def function_name(self) -> str:
        """The command's name in Python: `tm.cp`, `tm.ingest_table`, `tm.show`."""
        return self.name.removeprefix("fit ").replace(" ", "_")

    @property
    def needs_source(self) -> bool:
        """Labelled paths may stand in for input files."""
        return not (self.reads == "files" and marked(self.options, IsLabelled))

    @property
    def file_kind(self) -> FileKind:
        """It decides which names in an input folder are hidden."""
        if issubclass(self.options, DocumentOptions):
            return "text"
        return "mail" if self.options in (MailOptions, RecordsOptions) else "tables"

    def load(self) -> Any:
        # With a colon, the part before it must import: an ImportError is not taken for a missing attribute.
        return resolve_name(f"tensormill.{self.target}" + ":" * (":" not in self.target))


def _ingest(kind: str, summary: str, options: type[Options], many: bool = True, module: str = "") -> Command:
    return Command(
        f"ingest {kind}",
        summary,
        options,
        "files" if many else "file",
        "tensor",
        f"ingest.readers.{kind}{module}:read",
    )


def _query(name: str, summary: str, options: type[Options]) -> Command:
    return Command(name, summary, options, "store", "file", f"api.commands.{name}:{name}", needs_output=False)


def _fit(model: str, summary: str, options: type[Options], module: str = "") -> Command:
    return Command(
        f"fit {model}", summary, options, "tensor", "model", f"models.{module or model + '.solver'}"
    )


COMMANDS = {
    command.name: command
    for command in (
        _ingest("tns", "Read FROSTT .tns files, with their label maps.", TnsOptions),
        _ingest("table", "Read logs and edge lists: CSV, TSV, spaces, Parquet or JSON Lines.", TableOptions),
        _ingest(
            "matrix", "Read a wide labelled table, Matrix Market or SciPy .npz.", MatrixOptions, many=False
        ),
        _ingest("text", "Count the terms and entities of documents.", TextOptions, module=".reader"),
        _ingest(
            "mail",
            "Read mailboxes: mbox, Maildir, single messages, and archives of those.",
            MailOptions,
            module=".reader",
        ),
        _fit("cp", "Fit PARAFAC (CP) by alternating least squares.", CpOptions),
        Command(
            "fit cmtf",
            "Fit CP to a tensor together with side matrices that describe its rows.",
            CmtfOptions,
            "tensor",
            "model",
            "models.cp.coupling",
        ),
        _fit("svd", "Fit a truncated SVD by block Lanczos; of text, a searchable index.", SvdOptions),
        _fit("dedicom", "Fit roles, and the directed flow between them, by DEDICOM.", DedicomOptions),
        _fit(
            "parafac2", "Fit PARAFAC2 to slices that share their columns but not their rows.", Parafac2Options
        ),
        _fit("tucker", "Fit a Tucker model, with a rank per mode, by HOOI.", TuckerOptions),
        _fit(
            "tucker1",
            "Fit one basis for the columns that all slices share.",
            Tucker1Options,
            "parafac2.tucker1",
        ),
        _fit("lda", "Fit topics to counts by latent Dirichlet allocation.", LdaOptions, "topics.lda"),
        _fit(
            "ctm", "Fit topics and their correlations: the correlated topic model.", CtmOptions, "topics.ctm"
        ),
        Command(
            "fit granger",
            "Find which time series drive which, and the clusters that predict themselves.",
            GrangerOptions,
            "store",
            "model",
            "models.granger.solver",
        ),
        Command(
            "paths",
            "Count the second-order paths through each term.",
            PathOptions,
            "tensor",
            "file",
            "api.commands.paths:paths",
            needs_output=False,
        ),
        Command(
            "classify",
            "Label documents from those that have a class, by ordinary or higher-order naive Bayes.",
            ClassifyOptions,
            "tensor",
            "file",
            "api.commands.classify:classify",
            needs_output=False,
        ),
        Command(
            "communities",
            "Find the communities of a graph with one or more views, by GraphFuse.",
            CommunityOptions,
            "tensor",
            "model",
            "analysis.known_groups",
            needs_output=False,
        ),
        Command(
            "records",
            "List or print the messages behind a finding.",
            RecordsOptions,
            "store",
            None,
            "api.commands.records:records",
        ),
        Command(
            "rank",
            "Fit CP at several ranks, and recommend one.",
            RankOptions,
            "tensor",
            "file",
            "api.commands.rank:rank",
            needs_output=False,
        ),
        _query(
            "anomalies",
            "Find bursts, level shifts, changes of community and badly explained slices in time.",
            AnomalyOptions,
        ),
        _query("search", "Search a text index by text, document or term.", SearchOptions),
        _query("relate", "Find which entities of a text index belong together.", RelateOptions),
        _query("cluster", "Group the documents of a text index by topic.", ClusterOptions),
        _query("match", "Find the most similar documents of a topic model.", MatchOptions),
        _query(
            "evaluate",
            "Score a text index by relevance judgements or translations, or a topic model by perplexity.",
            EvaluateOptions,
        ),
        Command(
            "index",
            "Index documents in several languages with a model of a parallel corpus.",
            CollectionOptions,
            "store",
            "model",
            "api.commands.add:add",
        ),
        Command(
            "transform",
            "Write new documents as vectors in the space of a text index, or as topic proportions.",
            TransformOptions,
            "store",
            "file",
            "api.commands.transform:transform",
        ),
        Command(
            "add",
            "Add documents to a text index.",
            NewDocumentOptions,
            "store",
            "model",
            "api.commands.add:add",
        ),
        Command(
            "predict",
            "Write a CP model's values at the labels in a table.",
            PredictOptions,
            "store",
            "file",
            "api.commands.predict:predict",
        ),
        Command(
            "info", "Describe a tensor or a model.", InfoOptions, "store", None, "api.commands.info:info"
        ),
        Command(
            "show",
            "List the top labels of each component or mode.",
            ShowOptions,
            "store",
            None,
            "api.commands.show:show",
        ),
        Command(
            "export",
            "Write a store as CSV, Parquet or .tns.",
            ExportOptions,
            "store",
            "file",
            "api.commands.export:export",
        ),
        Command(
            "report",
            "Write a store's report as one HTML file, or one of its figures as PNG or SVG.",
            ReportOptions,
            "store",
            "file",
            "api.commands.report:report",
        ),
    )
}
