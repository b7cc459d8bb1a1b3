"""`findings`: a tensor and its models as one page of sentences, with the tables behind those."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, zip_longest
from typing import Any

from tensormill.analysis.anomalies.known import known_ids
from tensormill.analysis.anomalies.wording import table_of
from tensormill.analysis.duplicates.counts import check_room, collection_of
from tensormill.analysis.duplicates.families import family_bytes, find_families
from tensormill.analysis.findings import unusual_mail, unusual_rows
from tensormill.analysis.findings.corpus import Corpus
from tensormill.analysis.findings.duplicates import duplicates_chapter
from tensormill.analysis.findings.finding import Chapter
from tensormill.analysis.findings.log import Log
from tensormill.analysis.findings.mailbox import Mailbox
from tensormill.analysis.findings.names import names_chapter
from tensormill.analysis.findings.news import News
from tensormill.analysis.findings.patterns import patterns_chapter
from tensormill.analysis.findings.replies import Replies
from tensormill.analysis.findings.roles import Roles
from tensormill.analysis.findings.sentences import capitalised, clipped
from tensormill.analysis.findings.topics import Topic, topic_chapter, topics_of
from tensormill.analysis.scanning import Scan, scanning
from tensormill.analysis.tables.csv_and_parquet import frames_of, write_frames
from tensormill.api.commands.anomalies import anomalies
from tensormill.api.opening import as_model
from tensormill.api.outputs import Output
from tensormill.api.prevalence import has_documents
from tensormill.api.results import Item, Result
from tensormill.api.tensor import Tensor, as_tensor
from tensormill.engine.fitting.workspace import workspace
from tensormill.ingest.readers.label_names import label_names
from tensormill.report import findings_page
from tensormill.spec.errors import InputError, redact
from tensormill.spec.options.anomalies import AnomalyOptions
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.findings import FindingsOptions
from tensormill.spec.options.match import MatchOptions
from tensormill.spec.wording import number_of
from tensormill.store.location import Location
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

_LISTED_ANOMALIES, _TRIED_ANOMALIES = 8, 40
_FALSE_ALARMS = 0.001
"""A tenth of the usual rate, since a report states as a fact what `anomalies` only ranks."""
_TABLES = (
    *("findings", "anomalies", "patterns"),
    *("messages", "people", "answers"),
    *("documents", "entities", "duplicates"),
)
_OF_AN_APPEND = ("added ", "replaced ", "kept ", "followed ", "withdrew ")
"""These remarks tell of the last ingest alone, whereas a report's news is since the report before."""


class Findings(Result, kind="findings"):
    file: str
    summary: str
    """What the data is."""
    news: str | None
    """What has changed since the report that this one replaces."""
    findings: list[Item]
    """Each has `id`, `section`, `sentence`, `count`, `evidence`, `leading` and `new`."""
    files: list[str]
    """The tables beside the page."""
    warnings: list[str]
    run_id: str


def _table_beside(page: Location, name: str) -> Location:
    return page.parent / f"{page.name.rpartition('.')[0]}-{name}.csv"


def tables_beside(page: Location) -> list[Location]:
    """Return every table that a report at `page` can have. The next one learns from them what is new."""
    return [_table_beside(page, name) for name in _TABLES]


class _Inquiry:
    """Gathers the chapters of one report."""

    def __init__(self, tensor: TensorData, output: Output, options: FindingsOptions) -> None:
        self._tensor, self._output, self._options = tensor, output, options
        self._where = {name: getattr(options, name) for name in ComputeOptions.model_fields}
        self.news = News.since(self.table("findings"), tensor.fingerprint)
        self._model = None if options.model is None else as_model(options.model).data
        if self._model and self._model.input.fingerprint != tensor.fingerprint:
            raise InputError("model was not fitted to the whole of this tensor as it is now; fit it again")

    def table(self, name: str) -> Location:
        return _table_beside(self._output.file, name)

    def _topics(self, corpus: Corpus) -> list[Topic]:
        if self._model is None:
            return []
        if self._model.kind.indexes_text or not has_documents(self._model):
            raise InputError("model must have topics: fit lda, ctm, or cp with non-negative factors")
        return topics_of(corpus, self._model.unsummed(), self.news)

    def of_mail(self, mail: Mailbox) -> Iterator[Chapter]:
        yield topic_chapter(mail, self._topics(mail))
        if self._options.roles is not None:
            yield Roles(mail, _checked_roles(as_model(self._options.roles).data), self.news).chapter()
        yield Replies(mail).chapter()
        if self._options.graph is not None:
            graph = as_tensor(self._options.graph).data
            if not graph.recipe.is_mail or graph.recipe.text or len(graph.modes) < 3:
                raise InputError("graph must be sender x recipient x time, from `ingest mail`")
            describe = unusual_mail.UnusualMail(mail, graph.modes[2]).findings
            yield self._unusual(graph, unusual_mail.METHOD, describe, mail.notes)

    def of_documents(self, corpus: Corpus) -> Iterator[Chapter]:
        topics = self._topics(corpus)
        yield topic_chapter(corpus, topics)
        yield names_chapter(corpus, topics)
        collection, options = collection_of(self._tensor), MatchOptions.parse(self._where)
        with workspace(options) as work:
            check_room(collection, family_bytes(collection, False, work.executor), work.executor)
            families = find_families(collection, None, options, work)
        yield duplicates_chapter(corpus, families)

    def of_log(self, log: Log) -> Iterator[Chapter]:
        if model := self._model:
            if model.kind.name != "cp":
                raise InputError(f"the model of a log must be CP, and this is {model.model}")
            if model.options.get("loss") == "poisson" or model.options.get("nonnegative") is True:
                yield patterns_chapter(log, model)
            else:
                log.notes.append("No patterns are given, since the model has negative parts that can cancel.")
        if log.time is not None:
            describe = partial(unusual_rows.unusual_rows, log)
            yield self._unusual(self._tensor, unusual_rows.METHOD, describe, log.notes)

    def _unusual(self, tensor: TensorData, method: str, describe: Any, notes: list[str]) -> Chapter:
        """Return the strongest anomalies of each sort, and the strongest of those that are new."""
        try:
            rows = anomalies(
                Tensor(tensor), None, AnomalyOptions.parse(self._where | {"false_alarms": _FALSE_ALARMS})
            ).findings
        except InputError as error:
            notes.append(f"Nothing unusual was sought: {error}.")
            rows = []
        known = known_ids(self.table("anomalies"), "csv")
        sorts: dict[Any, list[Item]] = {}
        for row in rows:
            sorts.setdefault((row["kind"], bool(row["labels"])), []).append(row)
        in_turn = [row for row in chain(*zip_longest(*sorts.values())) if row]
        new = [row for row in rows if known and row["id"] not in known]
        listed = (describe(some[:_TRIED_ANOMALIES])[:_LISTED_ANOMALIES] for some in (in_turn, new))
        findings = list({finding.id: finding for finding in chain(*listed)}.values())
        leading = 1 if tensor.recipe.is_mail else 3
        return Chapter("What was unusual", method, findings, leading, {"anomalies": table_of(rows)})


def _checked_roles(model: ModelData) -> ModelData:
    if model.kind.name != "dedicom" or not model.input.recipe.is_mail:
        raise InputError("roles must be a DEDICOM model of the mail's graph")
    return model


def _reading(tensor: TensorData, *, may_quote: bool) -> Iterator[str]:
    """Yield what ingest read and skipped. Its remarks and warnings can name files and people."""
    summary = tensor.summary
    unit, files = summary.get("unit", "rows"), number_of(summary["files"], "file")
    yield f"Of {summary['rows_read']:,} {unit} in {files}, {summary['rows_used']:,} are used."
    yield from (f"Skipped: {count:,} ({reason})." for reason, count in summary["rows_skipped"].items())
    lasting = (remark for remark in summary["remarks"] if not remark.startswith(_OF_AN_APPEND))
    for note in [*lasting, *summary["warnings"]] if may_quote else ():
        yield f"{capitalised(clipped(redact(note), 600))}."


def findings(x: Any, output: Output, options: FindingsOptions) -> Findings:
    tensor = as_tensor(x).data_on(options)
    inquiry = _Inquiry(tensor, output, options)
    with scanning(tensor, options) as scan:
        subject, chapters = _chapters(scan, inquiry, options)
        overview = subject.overview()
    listed = [finding for chapter in chapters for finding in chapter.findings]
    news = inquiry.news
    tables = {"findings": news.table(overview, listed)}
    tables |= {name: table for chapter in chapters for name, table in chapter.tables.items()}
    for name, table in tables.items():
        output.check(inquiry.table(name))
        with output.writing(inquiry.table(name)) as stream:
            write_frames(frames_of([table], "csv", output.run.id), "csv", stream)
    notes = [*subject.notes, *_reading(tensor, may_quote=options.evidence)]
    with output.writing() as stream:
        stream.write(
            findings_page.html(overview, chapters, news, notes, has_evidence=options.evidence).encode()
        )
    return Findings(
        file=str(output.file),
        summary=" ".join(overview.sentences),
        news=news.sentence(overview, listed),
        findings=list(_items(chapters, news, has_evidence=options.evidence)),
        files=[str(inquiry.table(name)) for name in tables],
        warnings=subject.notes,
        run_id=output.run.id,
    )


def _chapters(scan: Scan, inquiry: _Inquiry, options: FindingsOptions) -> tuple[Corpus | Log, list[Chapter]]:
    tensor = scan.tensor
    modes, reader = [mode.name for mode in tensor.modes], tensor.recipe.reader
    if tensor.selection is None and reader == "mail" and modes == ["term", "message"]:
        return (mail := Mailbox(scan)), list(inquiry.of_mail(mail))
    if options.graph is not None or options.roles is not None:
        raise InputError("graph and roles are for a tensor of `ingest mail --tensor messages`")
    if tensor.selection is None and reader == "text" and not tensor.recipe.parallel:
        return (corpus := Corpus(scan)), list(inquiry.of_documents(corpus))
    if tensor.selection is None and reader == "table" and not tensor.is_weighted:
        return (log := Log(scan, label_names(options.names, modes))), list(inquiry.of_log(log))
    raise InputError(
        "findings needs the whole tensor of `ingest mail --tensor messages`, of `ingest text`, or of "
        "`ingest table` without weights"
    )


def _items(chapters: Sequence[Chapter], news: News, *, has_evidence: bool) -> Iterator[Item]:
    leading = findings_page.leading(chapters)
    for chapter in chapters:
        for finding in chapter.findings:
            yield {
                "id": finding.id,
                "section": chapter.title,
                "sentence": f"{finding.sentence} {finding.quotation if has_evidence else ''}".rstrip(),
                "count": float(finding.count),
                "leading": finding in leading,
                "new": news.is_new(finding),
                "evidence": list(finding.evidence) if has_evidence else [],
            }
