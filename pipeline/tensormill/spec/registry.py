"""Every command: its options, and the name of the code that runs it, which is imported on use."""

from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any, Literal

from tensormill.spec.kinds import KINDS, Kind
from tensormill.spec.options import retrieval
from tensormill.spec.options.anomalies import AnomalyOptions
from tensormill.spec.options.base import FileKind, Options, in_place_of_inputs
from tensormill.spec.options.findings import FindingsOptions
from tensormill.spec.options.ingest import MatrixOptions, TableOptions, TnsOptions
from tensormill.spec.options.mail import MailOptions
from tensormill.spec.options.match import MatchOptions
from tensormill.spec.options.predict import PredictOptions
from tensormill.spec.options.rank import RankOptions
from tensormill.spec.options.records import RecordsOptions
from tensormill.spec.options.report import ReportOptions
from tensormill.spec.options.stores import ExportOptions, InfoOptions, ShowOptions
from tensormill.spec.options.text import DocumentOptions, TextOptions
from tensormill.spec.options.topics import ClassifyOptions, PathOptions

Reads = Literal["files", "file", "tensor", "store"]
Writes = Literal["tensor", "model", "file"] | None


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    options: type[Options]
    reads: Reads
    writes: Writes
    target: str
    """An ingest's reader, or the function of any other command."""
    needs_output: bool = True
    """False if it reports, and writes only on request."""
    kind: Kind | None = None
    """Of the model that it fits."""

    @property
    def takes_frames(self) -> bool:
        """Whether its input may be frames. In Python it then needs no output, and works in memory."""
        return self.name in ("ingest table", "ingest matrix", "ingest text", "predict", "transform")

    @property
    def function_name(self) -> str:
        """The command's name in Python: `tm.cp`, `tm.ingest_table`, `tm.show`."""
        return self.name.removeprefix("fit ").replace(" ", "_")

    @property
    def needs_source(self) -> bool:
        """False if an option may stand in for its input files."""
        return not (self.reads == "files" and in_place_of_inputs(self.options))

    @property
    def file_kind(self) -> FileKind:
        """The kind of its input files, which decides the names that are hidden in a folder."""
        if issubclass(self.options, retrieval.NewDocumentOptions):
            return "text or mail"  # The model decides, and in a job it may not exist yet.
        if issubclass(self.options, DocumentOptions):
            return "text"
        return "mail" if self.options in (MailOptions, RecordsOptions) else "tables"

    def load(self) -> Any:
        return resolve_name(f"tensormill.{self.target}")


def _ingest(reader: str, summary: str, options: type[Options], reads: Reads = "files") -> Command:
    name = f"ingest {reader.partition('.')[0]}"
    return Command(name, summary, options, reads, "tensor", f"ingest.readers.{reader}:read")


def _fit(kind: Kind) -> Command:
    reads: Reads = "store" if kind.fits_time_factors else "tensor"
    target = "api.commands.fit:fit"
    return Command(
        kind.command, kind.purpose, kind.options, reads, "model", target, not kind.is_analysis, kind
    )


def _command(name: str, summary: str, options: type[Options], writes: Writes = "file") -> Command:
    return Command(name, summary, options, "store", writes, f"api.commands.{name}:{name}")


def _query(name: str, summary: str, options: type[Options], reads: Reads = "store") -> Command:
    return replace(_command(name, summary, options), reads=reads, needs_output=False)


_INGESTS = (
    _ingest("tns", "Read FROSTT .tns files, with their label maps.", TnsOptions),
    _ingest("table", "Read logs and edge lists: CSV, TSV, spaces, Parquet or JSON Lines.", TableOptions),
    _ingest("matrix", "Read a wide labelled table, Matrix Market or SciPy .npz.", MatrixOptions, "file"),
    _ingest("text.reader", "Count the terms and entities of documents.", TextOptions),
    _ingest(
        "mail.reader", "Read mailboxes: mbox, Maildir, single messages, and archives of those.", MailOptions
    ),
)
_OTHERS = (
    _query("paths", "Count the second-order paths through each term.", PathOptions, "tensor"),
    _query(
        "classify",
        "Label documents from those that have a class, by ordinary or higher-order naive Bayes.",
        ClassifyOptions,
        "tensor",
    ),
    _query("records", "List or print documents, or the messages behind a finding.", RecordsOptions),
    _query("rank", "Fit CP at several ranks, and recommend one.", RankOptions, "tensor"),
    _query(
        "anomalies",
        "Find drops, bursts, shifts of level and changes of partners in time.",
        AnomalyOptions,
    ),
    _query("search", "Search a text index by text, document or term.", retrieval.SearchOptions),
    _query("relate", "Find which entities of a text index belong together.", retrieval.RelateOptions),
    _query("cluster", "Group the documents of a text index by topic.", retrieval.ClusterOptions),
    _query(
        "match",
        "Find families of near-duplicates, or the most similar documents of a topic model.",
        MatchOptions,
    ),
    _query(
        "evaluate",
        "Score a text index by relevance judgements or translations, or a topic model by perplexity.",
        retrieval.EvaluateOptions,
    ),
    _command(
        "index",
        "Index documents in several languages with a model of a parallel corpus.",
        retrieval.CollectionOptions,
        "model",
    ),
    _command(
        "transform",
        "Write new documents as vectors in the space of a text index, or as topic proportions.",
        retrieval.TransformOptions,
    ),
    _command("add", "Add documents to a text index.", retrieval.NewDocumentOptions, "model"),
    _command("predict", "Write a CP model's values at the labels in a table.", PredictOptions),
    _command("info", "Describe a tensor or a model.", InfoOptions, None),
    _command("show", "List the top labels of each component or mode.", ShowOptions, None),
    replace(
        _command(
            "findings",
            "Write what models of mail, documents or a log say, as sentences with their evidence.",
            FindingsOptions,
        ),
        reads="tensor",
    ),
    _command("export", "Write a store as CSV, Parquet, .tns or GraphML.", ExportOptions),
    _command(
        "report",
        "Write a store's report as one HTML file, or one of its figures as PNG or SVG.",
        ReportOptions,
    ),
)


def commands() -> dict[str, Command]:
    """Return every command by name, with one for each kind of model that is fitted."""
    fits = (_fit(kind) for kind in KINDS.values() if kind.is_fitted)
    return {command.name: command for command in (*_INGESTS, *fits, *_OTHERS)}
