# Generated. To change it, edit the declarations in `spec` or `api/help.toml`, and run:
#     python -m tensormill.cli.stub > pipeline/tensormill/__init__.pyi
# fmt: off
# ruff: noqa

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, overload

from distributed import Client
from numpy.typing import DTypeLike

from tensormill.api.commands.anomalies import Anomalies
from tensormill.api.commands.classify import Classes
from tensormill.api.commands.cluster import Clusters
from tensormill.api.commands.evaluate import Evaluation
from tensormill.api.commands.evaluate import Perplexity
from tensormill.api.commands.evaluate import Translations
from tensormill.api.commands.export import Export
from tensormill.api.commands.findings import Findings
from tensormill.api.commands.fit import Plan
from tensormill.api.commands.info import Description
from tensormill.api.commands.match import Matches
from tensormill.api.commands.paths import Paths
from tensormill.api.commands.predict import Predictions
from tensormill.api.commands.rank import Ranks
from tensormill.api.commands.records import Records
from tensormill.api.commands.relate import Related
from tensormill.api.commands.report import Report
from tensormill.api.commands.report import figures as figures
from tensormill.api.commands.search import Hits
from tensormill.api.commands.show import Listing
from tensormill.api.commands.transform import Vectors
from tensormill.api.model import Model as Model
from tensormill.api.opening import as_model as _model
from tensormill.api.opening import open_store as _open
from tensormill.api.results import Result as Result
from tensormill.api.tensor import Tensor as Tensor
from tensormill.api.tensor import as_tensor as _tensor
from tensormill.spec.errors import DamagedStoreError as DamagedStoreError
from tensormill.spec.errors import InputError as InputError
from tensormill.spec.errors import OutputExistsError as OutputExistsError
from tensormill.spec.errors import RunError as RunError
from tensormill.spec.errors import TensormillError as TensormillError
from tensormill.spec.errors import TensormillWarning as TensormillWarning
from tensormill.spec.progress import listening as listening
from tensormill.workflow.cancelling import cancel as cancel
from tensormill.workflow.examples import examples as examples
from tensormill.workflow.exploring.running import explore as explore
from tensormill.workflow.records import status as status
from tensormill.workflow.running import run as run
from tensormill.workflow.submitting import submit as submit

class _Array(Protocol):
    @property
    def shape(self) -> Any: ...

class _Frame(Protocol):
    @property
    def columns(self) -> Any: ...

class _Factors(Protocol):
    @property
    def weights(self) -> Any: ...

class _Cluster(Protocol):
    @property
    def scheduler_address(self) -> str: ...

_Path: TypeAlias = str | PathLike[str]
_Table: TypeAlias = _Path | _Frame
_Data: TypeAlias = Tensor | _Table | _Array | Sequence[Any]
_Start: TypeAlias = Model | _Path | _Factors | Sequence[Any]

__version__: str

open = _open
tensor = _tensor
model = _model

class _ExploreKeywords(TypedDict, total=False):
    modes: str | int | Iterable[str | int]
    value: str | int | None
    evidence: bool
    overwrite: bool
    scheduler: str | Client | _Cluster | None
    threads: int | None
    workers: int | None
    dashboard: int | None
    memory_limit: str | int | None

class _FigureKeywords(TypedDict, total=False):
    top: int
    ranks: Any | None
    anomalies: bool
    tensor: _Data | None
    by: str | int | None
    scheduler: str | Client | _Cluster | None
    threads: int | None
    workers: int | None
    dashboard: int | None
    memory_limit: str | int | None

class _IndexKeywords(TypedDict, total=False):
    language: str | None
    overwrite: bool
    scheduler: str | Client | _Cluster | None
    threads: int | None
    workers: int | None
    dashboard: int | None
    memory_limit: str | int | None

class _ProjectionKeywords(TypedDict, total=False):
    whiten: bool
    projection: Literal['least-squares', 'published']
    language: str | None
    overwrite: bool
    scheduler: str | Client | _Cluster | None
    threads: int | None
    workers: int | None
    dashboard: int | None
    memory_limit: str | int | None

class _RelateKeywords(TypedDict, total=False):
    rows_file: _Path | None
    columns_file: _Path | None
    min_documents: int
    top: int
    explain: int | None
    exponent: float
    language: str | None
    overwrite: bool
    scheduler: str | Client | _Cluster | None
    threads: int | None
    workers: int | None
    dashboard: int | None
    memory_limit: str | int | None

class _SearchKeywords(TypedDict, total=False):
    like: str | int | Iterable[str | int]
    term: str | int | Iterable[str | int]
    find: Literal['documents', 'terms']
    only: str | int | Iterable[str | int]
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None
    min_documents: int
    blend: float | None
    encoding: str
    exponent: float
    language: str | None
    overwrite: bool
    scheduler: str | Client | _Cluster | None
    threads: int | None
    workers: int | None
    dashboard: int | None
    memory_limit: str | int | None

class _TensorKeywords(TypedDict, total=False):
    value: str | int | None
    ragged: bool
    format: Literal['text', 'lines', 'csv', 'parquet', 'jsonl'] | None
    drop_repeats: bool
    timezone: str | None
    time_format: str | None
    date_order: Literal['dmy', 'mdy', 'ymd'] | None
    since: str | int | date | None
    until: str | int | date | None
    window: int | None
    keep_far_dates: bool
    rewritten: Literal['add', 'merge', 'replace'] | None
    append: bool
    withdraw: str | _Path | Iterable[_Path]
    separator: str | None
    quotes: bool | None
    sheet: str | int | None
    header: bool | None
    same: str | Iterable[str] | Iterable[str | Iterable[str]]
    drop_self_loops: bool
    symmetrize: bool
    min_count: str | int | Iterable[str | int] | Mapping[str, int]
    weight: Literal['none', 'log', 'log1p', 'binary']
    normalize: str | None
    encoding: str
    decimal: Literal['.', ','] | None
    skip_bad_rows: bool
    overwrite: bool
    scheduler: str | Client | _Cluster | None
    threads: int | None
    workers: int | None
    dashboard: int | None
    memory_limit: str | int | None
    label_column: str | int | None
    totals: Literal['drop', 'keep'] | None
    metadata: _Table | None
    require: str | int | None
    by: str | int | None
    parallel: str | Iterable[str] | Mapping[str, str | _Table | Iterable[_Table]]
    text: str | int | Iterable[str | int]
    id: str | int | None
    keep: str | int | Iterable[str | int] | None
    entities: str | int | Iterable[str | int]
    entity_separator: str
    split: Literal['none', 'page', 'passage']
    language_column: str | int | None
    in_language: str | Iterable[str] | Mapping[str, str | _Table | Iterable[_Table]]
    language: str
    stop_words: bool | None
    stop_list: _Path | None
    stem: bool
    phrases: bool
    numbers_in_topics: bool
    names: _Path | None
    spacy: str | None
    keep_text: bool
    min_df: int
    max_df: float
    max_terms: int | None

def ingest_tns(
    files: _Path | Iterable[_Path] = (), output: _Path | None = None, *,
    modes: str | int | Iterable[str | int] | None = None, labels: str | _Path | Iterable[_Path] = (),
    find_labels: bool = True, shape: str | int | Iterable[int] | None = None, index_base: int | None = None,
    rewritten: Literal['add', 'merge', 'replace'] | None = None, append: bool = False,
    withdraw: str | _Path | Iterable[_Path] = (),
    same: str | Iterable[str] | Iterable[str | Iterable[str]] = (), drop_self_loops: bool = False,
    symmetrize: bool = False, min_count: str | int | Iterable[str | int] | Mapping[str, int] = (),
    weight: Literal['none', 'log', 'log1p', 'binary'] = 'none', normalize: str | None = None,
    absent: Literal['zero', 'unobserved'] | None = None, encoding: str = 'utf-8',
    decimal: Literal['.', ','] | None = None, skip_bad_rows: bool = False, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Tensor:
    r"""Read FROSTT .tns files, with their label maps.

    Args:
        files: The data: paths, URLs, folders or patterns.
        output: The path or URL of the store to write.

    Returns:
        A `Tensor`.

    Example:
        >>> x = tm.ingest_tns("counts.tns", "counts.zarr", modes=["sender", "recipient", "month"])
        >>> x.modes
        ('sender', 'recipient', 'month')

    Keyword Args:
        modes: Names for the modes. Default: from the maps, or mode1, mode2...
        labels: A label map, one label a line: one per mode in order, or named mode-N-*.map.
        find_labels: Use mode-N-*.map files that lie beside the tensor.
        shape: Length of each mode. Default: that of its map, or its largest index.
        index_base: The first index. Default: 0 if any index is 0, otherwise 1.
        rewritten: With append, for a file that has changed other than by growing or rotation: add all
            its rows to the earlier ones, merge in only those that are new, or replace the earlier rows.
            Default: follow a clear correction or a rolling export, else stop.
        append: Add the files to the output's sources. One that has changed replaces its rows.
        withdraw: With append, take out the rows of the sources with this path, folder or pattern.
        same: Modes that share one label set, such as sender,recipient.
        drop_self_loops: Skip rows with one label in both modes of the first shared pair.
        symmetrize: Also count each row in the opposite direction of the first shared pair.
        min_count: Drop labels that occur fewer times: N for all label modes, or MODE=N.
        weight: Applied to each summed value: log is 1 + log2(x), log1p is ln(1 + x).
        normalize: Scale each slice of this mode to unit norm, after weight.
        absent: What a missing entry means. Default: zero, unless a wide table has blank cells.
        encoding: Encoding of text files.
        decimal: Decimal mark. Default: found from the values.
        skip_bad_rows: Skip and count rows that cannot be read, instead of stopping.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def ingest_table(
    files: _Table | Iterable[_Table] = (), output: _Path | None = None, *,
    modes: str | int | Iterable[str | int], value: str | int | None = None, ragged: bool = False,
    format: Literal['csv', 'parquet', 'jsonl'] | None = None, drop_repeats: bool = False,
    timezone: str | None = None, time_format: str | None = None,
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None, since: str | int | date | None = None,
    until: str | int | date | None = None, window: int | None = None, keep_far_dates: bool = False,
    rewritten: Literal['add', 'merge', 'replace'] | None = None, append: bool = False,
    withdraw: str | _Path | Iterable[_Path] = (), separator: str | None = None, quotes: bool | None = None,
    sheet: str | int | None = None, header: bool | None = None,
    same: str | Iterable[str] | Iterable[str | Iterable[str]] = (), drop_self_loops: bool = False,
    symmetrize: bool = False, min_count: str | int | Iterable[str | int] | Mapping[str, int] = (),
    weight: Literal['none', 'log', 'log1p', 'binary'] = 'none', normalize: str | None = None,
    absent: Literal['zero', 'unobserved'] | None = None, encoding: str = 'utf-8',
    decimal: Literal['.', ','] | None = None, skip_bad_rows: bool = False, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Tensor:
    r"""Read logs and edge lists: CSV, TSV, spaces, Parquet or JSON Lines.

    Args:
        files: The data: a path or URL, or a frame of pandas, Polars, Arrow or Dask.
        output: The path or URL of the store to write.

    Returns:
        A `Tensor`, whose `summary` says what was read, merged and skipped.

    Example:
        >>> x = tm.ingest_table("mail.csv", "x.zarr", modes=["sender", "recipient", "time:month"])
        >>> x.modes
        ('sender', 'recipient', 'time')

    Keyword Args:
        modes: Columns that become modes, each [name=]column[:unit]. A unit is minute, 5min, 15min or
            the like, hour, day, week, month, quarter, year, hour_of_day, weekday or month_of_year.
            Numbers are positions, from 1; @file is the file's name. One alone gives a series.
        value: Column of values to sum. Default: count the rows.
        ragged: The modes are slice, row and column, and each slice has rows of its own.
        format: Default: by extension; csv stands for any delimited text.
        drop_repeats: Count once the rows that agree in every column used, with times compared exactly.
        timezone: Zone of the time bins, and of times that state none. Default: that of a Parquet column
            or of the tensor that is appended to, else UTC.
        time_format: A strftime pattern, or epoch or excel for numbers. Default: found from the values.
        date_order: How to read 01/02/2024. Default: found from the other dates.
        since: Skip rows before this year, quarter, month, week, day or time.
        until: Skip rows after this year, quarter, month, week, day or time, which is included.
        window: Keep only the last N time bins. With append, older rows leave for good.
        keep_far_dates: Keep isolated far-off dates, which stretch the time mode.
        rewritten: With append, for a file that has changed other than by growing or rotation: add all
            its rows to the earlier ones, merge in only those that are new, or replace the earlier rows.
            Default: follow a clear correction or a rolling export, else stop.
        append: Add the files to the output's sources. One that has changed replaces its rows.
        withdraw: With append, take out the rows of the sources with this path, folder or pattern.
        separator: Field separator: a character, tab or space. Default: found from each file.
        quotes: Whether double quotes enclose fields. Default: yes, unless a tab-separated file uses
            them as plain text.
        sheet: Name or number of a workbook's sheet. Default: the only one that is not empty.
        header: Whether a row of column labels comes first. Default: found from the first rows.
        same: Modes that share one label set, such as sender,recipient.
        drop_self_loops: Skip rows with one label in both modes of the first shared pair.
        symmetrize: Also count each row in the opposite direction of the first shared pair.
        min_count: Drop labels that occur fewer times: N for all label modes, or MODE=N.
        weight: Applied to each summed value: log is 1 + log2(x), log1p is ln(1 + x).
        normalize: Scale each slice of this mode to unit norm, after weight.
        absent: What a missing entry means. Default: zero, unless a wide table has blank cells.
        encoding: Encoding of text files.
        decimal: Decimal mark. Default: found from the values.
        skip_bad_rows: Skip and count rows that cannot be read, instead of stopping.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def ingest_matrix(
    file: _Table | Iterable[_Table], output: _Path | None = None, *,
    modes: str | int | Iterable[str | int] = ('row', 'column'), label_column: str | int | None = None,
    totals: Literal['drop', 'keep'] | None = None, metadata: _Table | None = None,
    require: str | int | None = None, separator: str | None = None, quotes: bool | None = None,
    sheet: str | int | None = None, header: bool | None = None,
    same: str | Iterable[str] | Iterable[str | Iterable[str]] = (), drop_self_loops: bool = False,
    symmetrize: bool = False, min_count: str | int | Iterable[str | int] | Mapping[str, int] = (),
    weight: Literal['none', 'log', 'log1p', 'binary'] = 'none', normalize: str | None = None,
    absent: Literal['zero', 'unobserved'] | None = None, encoding: str = 'utf-8',
    decimal: Literal['.', ','] | None = None, skip_bad_rows: bool = False, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Tensor:
    r"""Read a wide labelled table, Matrix Market or SciPy .npz.

    Args:
        file: The data: a path or URL, or a frame of pandas, Polars, Arrow or Dask.
        output: The path or URL of the store to write.

    Returns:
        A `Tensor` with two modes.

    Example:
        >>> x = tm.ingest_matrix("places.csv", "places.zarr", modes=["location", "feature"])
        >>> x.labels["feature"].tolist()
        ['cafe', 'park']

    Keyword Args:
        modes: Names for the two modes.
        label_column: Column that holds the row labels, several to join such as country,sex, or 0 for
            none. Default: the first.
        totals: What to do with a row or column labelled Total. Default: stop and ask.
        metadata: A table that describes a wide table's rows, such as the World Bank's countries.
        require: Read only the rows that have a value in this column of the metadata, such as Region.
        separator: Field separator: a character, tab or space. Default: found from each file.
        quotes: Whether double quotes enclose fields. Default: yes, unless a tab-separated file uses
            them as plain text.
        sheet: Name or number of a workbook's sheet. Default: the only one that is not empty.
        header: Whether a row of column labels comes first. Default: found from the first rows.
        same: Modes that share one label set, such as sender,recipient.
        drop_self_loops: Skip rows with one label in both modes of the first shared pair.
        symmetrize: Also count each row in the opposite direction of the first shared pair.
        min_count: Drop labels that occur fewer times: N for all label modes, or MODE=N.
        weight: Applied to each summed value: log is 1 + log2(x), log1p is ln(1 + x).
        normalize: Scale each slice of this mode to unit norm, after weight.
        absent: What a missing entry means. Default: zero, unless a wide table has blank cells.
        encoding: Encoding of text files.
        decimal: Decimal mark. Default: found from the values.
        skip_bad_rows: Skip and count rows that cannot be read, instead of stopping.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def ingest_text(
    files: _Table | Iterable[_Table] = (), output: _Path | None = None, *, by: str | int | None = None,
    parallel: str | Iterable[str] | Mapping[str, str | _Table | Iterable[_Table]] = {},
    format: Literal['text', 'lines', 'csv', 'parquet', 'jsonl'] | None = None,
    text: str | int | Iterable[str | int] = ('text',), id: str | int | None = None,
    keep: str | int | Iterable[str | int] | None = None, entities: str | int | Iterable[str | int] = (),
    entity_separator: str = ';|', split: Literal['none', 'page', 'passage'] = 'none',
    language_column: str | int | None = None,
    in_language: str | Iterable[str] | Mapping[str, str | _Table | Iterable[_Table]] = {},
    encoding: str = 'utf-8', separator: str | None = None, quotes: bool | None = None,
    sheet: str | int | None = None, skip_bad_rows: bool = False, timezone: str | None = None,
    time_format: str | None = None, date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    since: str | int | date | None = None, until: str | int | date | None = None,
    keep_far_dates: bool = False, language: str = 'en', stop_words: bool | None = None,
    stop_list: _Path | None = None, stem: bool = True, phrases: bool = False,
    numbers_in_topics: bool = False, names: _Path | None = None, spacy: str | None = None,
    keep_text: bool = True, min_df: int = 1, max_df: float = 1.0, max_terms: int | None = None,
    append: bool = False, withdraw: str | _Path | Iterable[_Path] = (), overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Tensor:
    r"""Count the terms and entities of documents.

    Args:
        files: The data: a path or URL, or a frame of pandas, Polars, Arrow or Dask.
        output: The path or URL of the store to write.

    Returns:
        A `Tensor` of counts, term x document.

    Example:
        >>> tm.ingest_text("reports.jsonl", "x.zarr", min_df=2).modes
        ('term', 'document')

    Keyword Args:
        by: A column that becomes a third mode, [name=]column[:day|week|month|quarter|year].
        parallel: LANGUAGE=PATH: one language of a corpus whose documents are aligned by id, or by line.
        format: Default: by extension, or else a table if columns are named. text is a document a file,
            lines is a document a line, and csv is any delimited table.
        text: Columns that hold the text, which are joined.
        id: Column that names each document, or none to number them. Default: id, if there is one.
        keep: Columns to keep with each document, or none. Default: all but the id and the text.
        entities: Columns that list entities, each [type=]column.
        entity_separator: Characters that part the names in a cell that is not a list.
        split: Make each page, or each passage of about 200 words, a document of its own.
        language_column: Column that gives each document's language.
        in_language: LANGUAGE=PATH: files whose documents are in that language.
        encoding: Encoding of text files.
        separator: Field separator: a character, tab or space. Default: found from each file.
        quotes: Whether double quotes enclose fields. Default: yes, unless a tab-separated file uses
            them as plain text.
        sheet: Name or number of a workbook's sheet. Default: the only one that is not empty.
        skip_bad_rows: Skip and count rows that cannot be read, instead of stopping.
        timezone: Zone of the time bins, and of times that state none. Default: that of a Parquet column
            or of the tensor that is appended to, else UTC.
        time_format: A strftime pattern, or epoch or excel for numbers. Default: found from the values.
        date_order: How to read 01/02/2024. Default: found from the other dates.
        since: Skip rows before this year, quarter, month, week, day or time.
        until: Skip rows after this year, quarter, month, week, day or time, which is included.
        keep_far_dates: Keep isolated far-off dates, which stretch the time mode.
        language: Language of the text, which chooses the stop words and the stemmer.
        stop_words: Whether to leave out function words. Default: yes, except in a parallel corpus.
        stop_list: A file of words to leave out as well.
        stem: Whether to reduce words to their stems.
        phrases: Count frequent phrases, such as "interest rate", as terms too.
        numbers_in_topics: Let bare numbers and hashes take part in topics, and name them, as words do.
        names: A table of entities to find in the text, with columns type, name and aliases.
        spacy: Find entities with this installed spaCy pipeline, such as en_core_web_sm.
        keep_text: Whether to store each document's text, which snippets and phrases need.
        min_df: Drop terms that are in fewer documents.
        max_df: Drop terms that are in more documents: a share up to 1, or else a number.
        max_terms: Keep at most this many terms: those in the most documents.
        append: Add the files to the output's sources. One that has changed replaces its rows.
        withdraw: With append, take out the rows of the sources with this path, folder or pattern.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def ingest_mail(
    files: _Path | Iterable[_Path] = (), output: _Path | None = None, *,
    tensor: Literal['graph', 'terms', 'messages'] = 'graph',
    by: Literal['hour', 'day', 'week', 'month', 'quarter', 'year'] | Literal['none'] = 'month',
    recipients: str | Literal['to', 'cc', 'bcc', 'reply'] | Iterable[Literal['to', 'cc', 'bcc', 'reply']] = ('to', 'cc', 'bcc'),
    share: bool = True, weight: Literal['none', 'log', 'log1p', 'binary'] | None = None,
    balance: bool | None = None, keep_copies: bool = False, keep_self: bool = False,
    keep: str | Literal['quotations', 'signatures', 'patches'] | Iterable[Literal['quotations', 'signatures', 'patches']] = (),
    attachments: bool = False, aliases: _Path | None = None, merge_people: bool = True,
    people: _Path | None = None, domains: str | Iterable[str] = (), exclude: str | Iterable[str] = (),
    exclude_lists: bool = False, min_messages: int = 0, min_sent: int = 0,
    since: str | int | date | None = None, until: str | int | date | None = None,
    keep_far_dates: bool = False, language: str = 'en', stop_words: bool | None = None,
    stop_list: _Path | None = None, stem: bool = True, phrases: bool = False,
    numbers_in_topics: bool = False, names: _Path | None = None, spacy: str | None = None,
    keep_text: bool = True, min_df: int = 1, max_df: float = 1.0, max_terms: int | None = None,
    append: bool = False, withdraw: str | _Path | Iterable[_Path] = (), overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Tensor:
    r"""Read mailboxes: mbox, Maildir, single messages, and archives of those.

    Args:
        files: The data: paths, URLs, folders or patterns.
        output: The path or URL of the store to write.

    Returns:
        A `Tensor`, which remembers its messages for `tm.records`.

    Example:
        >>> tm.ingest_mail("inbox.mbox", "x.zarr", by="week").modes
        ('sender', 'recipient', 'time')

    Keyword Args:
        tensor: What to make: graph is sender x recipient x time, terms is sender x term x time, and
            messages is term x message.
        by: Bins of the time mode, in UTC; none leaves that mode out.
        recipients: Who counts as a recipient. Reply is the author who is answered, who always counts
            where a message has no To, Cc or Bcc.
        share: Share each message's weight among its recipients.
        weight: Applied to each summed value. Default: log for a graph; terms keep raw counts.
        balance: Scale down the people who would dominate a graph of 100 or more. Default: yes, unless
            weight is given or most recipients are known only from replies.
        keep_copies: Count every copy of a message.
        keep_self: Count senders among their own recipients.
        keep: Passages to keep in the text.
        attachments: Add the text of attached documents to each message's text.
        aliases: A file with the addresses of one person on each line, which are merged.
        merge_people: Merge the addresses that are clearly one person's, except those in aliases.
        people: A file of addresses. Everyone else is left out.
        domains: Keep only people in these domains and their subdomains.
        exclude: Addresses to leave out; * stands for any text.
        exclude_lists: Leave out the addresses of mailing lists.
        min_messages: Leave out people who sent or received fewer messages.
        min_sent: Leave out people who sent fewer messages.
        since: Skip messages before this year, quarter, month, week or day.
        until: Skip messages after this period, which is included.
        keep_far_dates: Keep impossible and isolated far-off dates, which stretch the time mode.
        language: Language of the text, which chooses the stop words and the stemmer.
        stop_words: Whether to leave out function words. Default: yes, except in a parallel corpus.
        stop_list: A file of words to leave out as well.
        stem: Whether to reduce words to their stems.
        phrases: Count frequent phrases, such as "interest rate", as terms too.
        numbers_in_topics: Let bare numbers and hashes take part in topics, and name them, as words do.
        names: A table of entities to find in the text, with columns type, name and aliases.
        spacy: Find entities with this installed spaCy pipeline, such as en_core_web_sm.
        keep_text: Whether to store each document's text, which snippets and phrases need.
        min_df: Drop terms that are in fewer documents.
        max_df: Drop terms that are in more documents: a share up to 1, or else a number.
        max_terms: Keep at most this many terms: those in the most documents.
        append: Add the files to the output's sources. One that has changed replaces its rows.
        withdraw: With append, take out the rows of the sources with this path, folder or pattern.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

@overload
def cp(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None,
    loss: Literal['squares', 'poisson'] | None = None, starts: int | None = None, refit: bool | None = None,
    complete: bool = False, holdout: float = 0.0, ridge: float | None = None,
    solver: Literal['accelerated', 'plain'] | None = None, extrapolate: bool = False,
    nonnegative: bool | str | Iterable[str] | None = None, l1: float = 0.0,
    l1_modes: str | Iterable[str] = (), orthogonal: bool | str | Iterable[str] = False,
    fixed: str | Iterable[str] = (), seed: int = 0, max_iter: int = 500, tol: float = 1e-06,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[False] = False,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model:
    r"""Fit PARAFAC (CP) by alternating least squares.

    Args:
        x: The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.
        rank: Number of components, or auto to choose it from the data.

    Returns:
        A `Model` with `weights`, and in `factors` a rows x rank array for each mode.
        With `dry_run`, the plan of the fit, as a `Result`.

    Example:
        >>> x = tm.tensor(np.random.default_rng(0).poisson(2.0, (6, 5, 4)), modes=["who", "what", "when"])
        >>> m = tm.cp(x, 2, nonnegative=["who", "when"], seed=0)
        >>> [factor.shape for factor in m.factors]
        [(6, 2), (5, 2), (4, 2)]

    Keyword Args:
        output: The path or URL of the store to write.
        loss: What to minimise: squared error, or the Poisson loss (CP-APR). Naming poisson makes tol
            1e-10 by default. Default: poisson for a table of events or counts, mail and text, unless
            another option needs squares; squares for other values, arrays and .tns files.
        starts: Fit from this many starts, keep the best, and say which of its components the others
            found. Default: 4 where the data chooses the loss (2 beyond 10 million nonzeros) and tol is
            not 0, else 1.
        refit: Fit again with a ridge if components cancel, and with a pair of labels counted less if it
            takes a component of a log. Default: yes, unless an option says what to fit or tol is 0.
        complete: Fit the stored entries only, and read absent ones as unknown and not as zero. A tensor
            whose absent entries are unobserved is always fitted so.
        holdout: In completion, the share of entries to leave out and report the error on.
        ridge: Penalty on the squared weights; 0.001 to 0.1 tames degeneracy. Default: 0, but in
            completion, where it draws towards the mean, it follows the noise.
        solver: accelerated searches for a good start and steps past each solution; plain is textbook
            ALS or CP-APR from a uniform start. Default: accelerated, unless there is an init, l1, an
            orthogonal or fixed mode, a side matrix or completion.
        extrapolate: Try a longer step on alternate sweeps, and keep it if better.
        nonnegative: Keep these modes at or above zero. Alone: all that are not fixed. Default: all, for
            a table without negative values, mail and text, unless another option says what to fit.
        l1: Strength of a penalty that makes small loadings exactly zero; try 0.003 to 0.1.
        l1_modes: The modes that l1 makes sparse. Default: all that are neither fixed nor orthogonal.
        orthogonal: Give these modes orthogonal columns. Alone: all that are not fixed.
        fixed: Keep these modes as they are in init, with rows matched by label.
        seed: Seed of the random starts.
        max_iter: Most sweeps from one start.
        tol: Stop when the objective changes by less than this share; 0 runs max_iter sweeps.
        dtype: Type of the factors. Sums, Gram matrices and solves are always float64.
        weighting: Term weighting. Default: log-entropy for raw counts of text, binary-entropy for a
            parallel corpus, and otherwise none.
        weight_exponent: Power of each term's weight. Default: 1; of a parallel corpus, 1.8.
        unit_length: Scale each document to unit length. Default: yes if terms are weighted, but for a
            parallel corpus.
        init: A model to begin the first start from, with rows matched by label.
        checkpoint_seconds: Time between checkpoints in the output. Default: 5, or 30 times what one
            takes.
        scratch: Folder or URL, seen by all workers, for what memory cannot hold. Default: the output.
        dry_run: Give the plan, with its memory and traffic, and fit nothing.
        where: Keep only these rows of a mode: MODE=LABEL, or for times and numbers MODE=FIRST..LAST,
            where both ends are included and either may be left out. A period such as 2024-03 takes the
            bins that begin in it.
        sum: Sum over these modes, after where.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """
@overload
def cp(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None,
    loss: Literal['squares', 'poisson'] | None = None, starts: int | None = None, refit: bool | None = None,
    complete: bool = False, holdout: float = 0.0, ridge: float | None = None,
    solver: Literal['accelerated', 'plain'] | None = None, extrapolate: bool = False,
    nonnegative: bool | str | Iterable[str] | None = None, l1: float = 0.0,
    l1_modes: str | Iterable[str] = (), orthogonal: bool | str | Iterable[str] = False,
    fixed: str | Iterable[str] = (), seed: int = 0, max_iter: int = 500, tol: float = 1e-06,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[True],
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Plan: ...
@overload
def cp(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None,
    loss: Literal['squares', 'poisson'] | None = None, starts: int | None = None, refit: bool | None = None,
    complete: bool = False, holdout: float = 0.0, ridge: float | None = None,
    solver: Literal['accelerated', 'plain'] | None = None, extrapolate: bool = False,
    nonnegative: bool | str | Iterable[str] | None = None, l1: float = 0.0,
    l1_modes: str | Iterable[str] = (), orthogonal: bool | str | Iterable[str] = False,
    fixed: str | Iterable[str] = (), seed: int = 0, max_iter: int = 500, tol: float = 1e-06,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None, dry_run: bool,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model | Plan: ...

@overload
def cmtf(
    x: _Data, rank: int, *, output: _Path | None = None,
    side: str | _Data | Iterable[_Data] | Mapping[str, _Data],
    loss: Literal['squares', 'poisson'] = 'squares', starts: int = 1,
    nonnegative: bool | str | Iterable[str] = False, side_modes: str | Iterable[str] = (),
    side_weights: str | float | Iterable[float] = (1.0,), complete: bool = False, holdout: float = 0.0,
    ridge: float | None = None, solver: Literal['accelerated', 'plain'] | None = None,
    extrapolate: bool = False, l1: float = 0.0, l1_modes: str | Iterable[str] = (),
    orthogonal: bool | str | Iterable[str] = False, fixed: str | Iterable[str] = (), seed: int = 0,
    max_iter: int = 500, tol: float = 1e-06, dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[False] = False,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model:
    r"""Fit CP to a tensor together with side matrices that describe its rows.

    Args:
        x: The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.
        rank: Number of components.

    Returns:
        A `Model` as from `tm.cp`, with the other factor of each side matrix in `sides`.
        With `dry_run`, the plan of the fit, as a `Result`.

    Example:
        >>> random = np.random.default_rng(0).random
        >>> x = tm.tensor(random((6, 5, 4)), modes=["user", "location", "activity"])
        >>> tm.cmtf(x, 2, side={"location": random((5, 3))}).sides[0].factor.shape
        (3, 2)

    Keyword Args:
        output: The path or URL of the store to write.
        side: A matrix, as a tensor store, whose rows are matched by label with those of one mode.
        loss: What to minimise. A coupled fit has only squared error.
        starts: Fit from this many starts and keep the best.
        nonnegative: Keep these modes at or above zero. Alone: all that are not fixed.
        side_modes: The mode that each side matrix describes. Default: the mode with the name of its
            rows, or else of its columns.
        side_weights: How much each side matrix counts, or all do. At 1 its relative error counts as
            much as the tensor's; in completion, all together count as much as the variation of its
            entries.
        complete: Fit the stored entries only, and read absent ones as unknown and not as zero. A tensor
            whose absent entries are unobserved is always fitted so.
        holdout: In completion, the share of entries to leave out and report the error on.
        ridge: Penalty on the squared weights; 0.001 to 0.1 tames degeneracy. Default: 0, but in
            completion, where it draws towards the mean, it follows the noise.
        solver: accelerated searches for a good start and steps past each solution; plain is textbook
            ALS or CP-APR from a uniform start. Default: accelerated, unless there is an init, l1, an
            orthogonal or fixed mode, a side matrix or completion.
        extrapolate: Try a longer step on alternate sweeps, and keep it if better.
        l1: Strength of a penalty that makes small loadings exactly zero; try 0.003 to 0.1.
        l1_modes: The modes that l1 makes sparse. Default: all that are neither fixed nor orthogonal.
        orthogonal: Give these modes orthogonal columns. Alone: all that are not fixed.
        fixed: Keep these modes as they are in init, with rows matched by label.
        seed: Seed of the random starts.
        max_iter: Most sweeps from one start.
        tol: Stop when the objective changes by less than this share; 0 runs max_iter sweeps.
        dtype: Type of the factors. Sums, Gram matrices and solves are always float64.
        weighting: Term weighting. Default: log-entropy for raw counts of text, binary-entropy for a
            parallel corpus, and otherwise none.
        weight_exponent: Power of each term's weight. Default: 1; of a parallel corpus, 1.8.
        unit_length: Scale each document to unit length. Default: yes if terms are weighted, but for a
            parallel corpus.
        init: A model to begin the first start from, with rows matched by label.
        checkpoint_seconds: Time between checkpoints in the output. Default: 5, or 30 times what one
            takes.
        scratch: Folder or URL, seen by all workers, for what memory cannot hold. Default: the output.
        dry_run: Give the plan, with its memory and traffic, and fit nothing.
        where: Keep only these rows of a mode: MODE=LABEL, or for times and numbers MODE=FIRST..LAST,
            where both ends are included and either may be left out. A period such as 2024-03 takes the
            bins that begin in it.
        sum: Sum over these modes, after where.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """
@overload
def cmtf(
    x: _Data, rank: int, *, output: _Path | None = None,
    side: str | _Data | Iterable[_Data] | Mapping[str, _Data],
    loss: Literal['squares', 'poisson'] = 'squares', starts: int = 1,
    nonnegative: bool | str | Iterable[str] = False, side_modes: str | Iterable[str] = (),
    side_weights: str | float | Iterable[float] = (1.0,), complete: bool = False, holdout: float = 0.0,
    ridge: float | None = None, solver: Literal['accelerated', 'plain'] | None = None,
    extrapolate: bool = False, l1: float = 0.0, l1_modes: str | Iterable[str] = (),
    orthogonal: bool | str | Iterable[str] = False, fixed: str | Iterable[str] = (), seed: int = 0,
    max_iter: int = 500, tol: float = 1e-06, dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[True],
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Plan: ...
@overload
def cmtf(
    x: _Data, rank: int, *, output: _Path | None = None,
    side: str | _Data | Iterable[_Data] | Mapping[str, _Data],
    loss: Literal['squares', 'poisson'] = 'squares', starts: int = 1,
    nonnegative: bool | str | Iterable[str] = False, side_modes: str | Iterable[str] = (),
    side_weights: str | float | Iterable[float] = (1.0,), complete: bool = False, holdout: float = 0.0,
    ridge: float | None = None, solver: Literal['accelerated', 'plain'] | None = None,
    extrapolate: bool = False, l1: float = 0.0, l1_modes: str | Iterable[str] = (),
    orthogonal: bool | str | Iterable[str] = False, fixed: str | Iterable[str] = (), seed: int = 0,
    max_iter: int = 500, tol: float = 1e-06, dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None, dry_run: bool,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model | Plan: ...

@overload
def svd(
    x: _Data, rank: int, *, output: _Path | None = None, unfold: str | None = None,
    encoder: str | int | None = None, tol: float = 1e-06, seed: int = 0, starts: int = 1,
    max_iter: int = 500, dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[False] = False,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model:
    r"""Fit a truncated SVD by block Lanczos; of text, a searchable index.

    Args:
        x: The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.
        rank: Number of components.

    Returns:
        A `Model` whose `weights` are the singular values, and whose `factors` are U and V.
        With `dry_run`, the plan of the fit, as a `Result`.

    Example:
        >>> tm.svd(np.diag([1.0, 3.0, 2.0]), 2).weights.round(6).tolist()
        [3.0, 2.0]

    Keyword Args:
        output: The path or URL of the store to write.
        unfold: Of a tensor with 3 or more modes, the mode that gives the rows. Default: the first.
        encoder: Of text: rank by this sentence encoder too. It is a folder or a model of the Hugging
            Face hub, in ONNX form, such as Xenova/all-MiniLM-L6-v2.
        tol: Stop when each singular value is within this relative error; 0 runs max_iter sweeps.
        seed: Seed of the random starts.
        starts: Fit from this many starts and keep the best.
        max_iter: Most sweeps from one start.
        dtype: Type of the factors. Sums, Gram matrices and solves are always float64.
        weighting: Term weighting. Default: log-entropy for raw counts of text, binary-entropy for a
            parallel corpus, and otherwise none.
        weight_exponent: Power of each term's weight. Default: 1; of a parallel corpus, 1.8.
        unit_length: Scale each document to unit length. Default: yes if terms are weighted, but for a
            parallel corpus.
        init: A model to begin the first start from, with rows matched by label.
        checkpoint_seconds: Time between checkpoints in the output. Default: 5, or 30 times what one
            takes.
        scratch: Folder or URL, seen by all workers, for what memory cannot hold. Default: the output.
        dry_run: Give the plan, with its memory and traffic, and fit nothing.
        where: Keep only these rows of a mode: MODE=LABEL, or for times and numbers MODE=FIRST..LAST,
            where both ends are included and either may be left out. A period such as 2024-03 takes the
            bins that begin in it.
        sum: Sum over these modes, after where.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """
@overload
def svd(
    x: _Data, rank: int, *, output: _Path | None = None, unfold: str | None = None,
    encoder: str | int | None = None, tol: float = 1e-06, seed: int = 0, starts: int = 1,
    max_iter: int = 500, dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[True],
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Plan: ...
@overload
def svd(
    x: _Data, rank: int, *, output: _Path | None = None, unfold: str | None = None,
    encoder: str | int | None = None, tol: float = 1e-06, seed: int = 0, starts: int = 1,
    max_iter: int = 500, dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None, dry_run: bool,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model | Plan: ...

@overload
def dedicom(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None, starts: int | None = None,
    nonnegative: bool | None = None, diagonal: Literal['auto', 'fit', 'skip'] = 'auto', seed: int = 0,
    max_iter: int = 500, tol: float = 1e-06, dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[False] = False,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model:
    r"""Fit roles, and the directed flow between them, by DEDICOM.

    Args:
        x: The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.
        rank: Number of roles, or auto to choose it from the data.

    Returns:
        A `Model` with each member's roles in `factors[0]`, and the `traffic` between roles in `parts`.
        With `dry_run`, the plan of the fit, as a `Result`.

    Example:
        >>> messages = np.random.default_rng(0).poisson(2.0, (6, 6, 4))  # sender x recipient x month
        >>> tm.dedicom(messages, 2).factors[0].shape
        (6, 2)

    Keyword Args:
        output: The path or URL of the store to write.
        starts: Starts to try; poor ones are dropped early. Default: 4 to 32, by size; 1 with init.
        nonnegative: Keep memberships, flows and activity at or above zero. Default: for mail alone.
        diagonal: Fit what each sends to itself, or skip it as unobserved. Auto skips an empty diagonal.
        seed: Seed of the random starts.
        max_iter: Most sweeps from one start.
        tol: Stop when the objective changes by less than this share; 0 runs max_iter sweeps.
        dtype: Type of the factors. Sums, Gram matrices and solves are always float64.
        weighting: Term weighting. Default: log-entropy for raw counts of text, binary-entropy for a
            parallel corpus, and otherwise none.
        weight_exponent: Power of each term's weight. Default: 1; of a parallel corpus, 1.8.
        unit_length: Scale each document to unit length. Default: yes if terms are weighted, but for a
            parallel corpus.
        init: A model to begin the first start from, with rows matched by label.
        checkpoint_seconds: Time between checkpoints in the output. Default: 5, or 30 times what one
            takes.
        scratch: Folder or URL, seen by all workers, for what memory cannot hold. Default: the output.
        dry_run: Give the plan, with its memory and traffic, and fit nothing.
        where: Keep only these rows of a mode: MODE=LABEL, or for times and numbers MODE=FIRST..LAST,
            where both ends are included and either may be left out. A period such as 2024-03 takes the
            bins that begin in it.
        sum: Sum over these modes, after where.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """
@overload
def dedicom(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None, starts: int | None = None,
    nonnegative: bool | None = None, diagonal: Literal['auto', 'fit', 'skip'] = 'auto', seed: int = 0,
    max_iter: int = 500, tol: float = 1e-06, dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[True],
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Plan: ...
@overload
def dedicom(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None, starts: int | None = None,
    nonnegative: bool | None = None, diagonal: Literal['auto', 'fit', 'skip'] = 'auto', seed: int = 0,
    max_iter: int = 500, tol: float = 1e-06, dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None, dry_run: bool,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model | Plan: ...

@overload
def parafac2(
    x: _Data, rank: int, *, output: _Path | None = None, tol: float | None = None, nonnegative: bool = False,
    slices: str | None = None, columns: str | None = None, seed: int = 0, starts: int = 1,
    max_iter: int = 500, dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[False] = False,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model:
    r"""Fit PARAFAC2 to slices that share their columns but not their rows.

    Args:
        x: The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.
        rank: Number of components.

    Returns:
        A `Model` whose `factors` are those of the stacked rows, the columns and the slices.
        With `dry_run`, the plan of the fit, as a `Result`.

    Example:
        >>> slices = [np.random.default_rng(rows).random((rows, 5)) for rows in (4, 6, 7)]
        >>> [factor.shape for factor in tm.parafac2(slices, 2).factors]
        [(17, 2), (5, 2), (3, 2)]

    Keyword Args:
        output: The path or URL of the store to write.
        tol: Stop when the objective changes by less than this share; 0 runs max_iter sweeps. Default:
            1e-6, or 0.001 for a parallel corpus.
        nonnegative: Keep the shared factor and the slices' weights at or above zero.
        slices: Of a regular tensor, the mode that numbers the slices. Default: the last.
        columns: Of a regular tensor, the mode that all slices share. Default: the later one left.
        seed: Seed of the random starts.
        starts: Fit from this many starts and keep the best.
        max_iter: Most sweeps from one start.
        dtype: Type of the factors. Sums, Gram matrices and solves are always float64.
        weighting: Term weighting. Default: log-entropy for raw counts of text, binary-entropy for a
            parallel corpus, and otherwise none.
        weight_exponent: Power of each term's weight. Default: 1; of a parallel corpus, 1.8.
        unit_length: Scale each document to unit length. Default: yes if terms are weighted, but for a
            parallel corpus.
        init: A model to begin the first start from, with rows matched by label.
        checkpoint_seconds: Time between checkpoints in the output. Default: 5, or 30 times what one
            takes.
        scratch: Folder or URL, seen by all workers, for what memory cannot hold. Default: the output.
        dry_run: Give the plan, with its memory and traffic, and fit nothing.
        where: Keep only these rows of a mode: MODE=LABEL, or for times and numbers MODE=FIRST..LAST,
            where both ends are included and either may be left out. A period such as 2024-03 takes the
            bins that begin in it.
        sum: Sum over these modes, after where.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """
@overload
def parafac2(
    x: _Data, rank: int, *, output: _Path | None = None, tol: float | None = None, nonnegative: bool = False,
    slices: str | None = None, columns: str | None = None, seed: int = 0, starts: int = 1,
    max_iter: int = 500, dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[True],
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Plan: ...
@overload
def parafac2(
    x: _Data, rank: int, *, output: _Path | None = None, tol: float | None = None, nonnegative: bool = False,
    slices: str | None = None, columns: str | None = None, seed: int = 0, starts: int = 1,
    max_iter: int = 500, dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None, dry_run: bool,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model | Plan: ...

@overload
def tucker(
    x: _Data, rank: str | int | Iterable[int], *, output: _Path | None = None, seed: int = 0,
    starts: int = 1, max_iter: int = 500, tol: float = 1e-06,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[False] = False,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model:
    r"""Fit a Tucker model, with a rank per mode, by HOOI.

    Args:
        x: The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.
        rank: Components of each mode, or one number for every mode that can hold it.

    Returns:
        A `Model` with orthonormal `factors`, and the `core` in `parts`.
        With `dry_run`, the plan of the fit, as a `Result`.

    Example:
        >>> tm.tucker(np.random.default_rng(0).random((6, 5, 4)), (3, 2, 2)).parts["core"].shape
        (3, 2, 2)

    Keyword Args:
        output: The path or URL of the store to write.
        seed: Seed of the random starts.
        starts: Fit from this many starts and keep the best.
        max_iter: Most sweeps from one start.
        tol: Stop when the objective changes by less than this share; 0 runs max_iter sweeps.
        dtype: Type of the factors. Sums, Gram matrices and solves are always float64.
        weighting: Term weighting. Default: log-entropy for raw counts of text, binary-entropy for a
            parallel corpus, and otherwise none.
        weight_exponent: Power of each term's weight. Default: 1; of a parallel corpus, 1.8.
        unit_length: Scale each document to unit length. Default: yes if terms are weighted, but for a
            parallel corpus.
        init: A model to begin the first start from, with rows matched by label.
        checkpoint_seconds: Time between checkpoints in the output. Default: 5, or 30 times what one
            takes.
        scratch: Folder or URL, seen by all workers, for what memory cannot hold. Default: the output.
        dry_run: Give the plan, with its memory and traffic, and fit nothing.
        where: Keep only these rows of a mode: MODE=LABEL, or for times and numbers MODE=FIRST..LAST,
            where both ends are included and either may be left out. A period such as 2024-03 takes the
            bins that begin in it.
        sum: Sum over these modes, after where.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """
@overload
def tucker(
    x: _Data, rank: str | int | Iterable[int], *, output: _Path | None = None, seed: int = 0,
    starts: int = 1, max_iter: int = 500, tol: float = 1e-06,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[True],
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Plan: ...
@overload
def tucker(
    x: _Data, rank: str | int | Iterable[int], *, output: _Path | None = None, seed: int = 0,
    starts: int = 1, max_iter: int = 500, tol: float = 1e-06,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None, dry_run: bool,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model | Plan: ...

@overload
def tucker1(
    x: _Data, rank: int, *, output: _Path | None = None, slices: str | None = None,
    columns: str | None = None, tol: float = 1e-06, seed: int = 0, starts: int = 1, max_iter: int = 500,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[False] = False,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model:
    r"""Fit one basis for the columns that all slices share.

    Args:
        x: The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.
        rank: Number of components.

    Returns:
        A `Model` with the shared basis in `factors[1]`.
        With `dry_run`, the plan of the fit, as a `Result`.

    Example:
        >>> slices = [np.random.default_rng(rows).random((rows, 5)) for rows in (4, 6, 7)]
        >>> tm.tucker1(slices, 2).factors[1].shape
        (5, 2)

    Keyword Args:
        output: The path or URL of the store to write.
        slices: Of a regular tensor, the mode that numbers the slices. Default: the last.
        columns: Of a regular tensor, the mode that all slices share. Default: the later one left.
        tol: Stop when each singular value is within this relative error; 0 runs max_iter sweeps.
        seed: Seed of the random starts.
        starts: Fit from this many starts and keep the best.
        max_iter: Most sweeps from one start.
        dtype: Type of the factors. Sums, Gram matrices and solves are always float64.
        weighting: Term weighting. Default: log-entropy for raw counts of text, binary-entropy for a
            parallel corpus, and otherwise none.
        weight_exponent: Power of each term's weight. Default: 1; of a parallel corpus, 1.8.
        unit_length: Scale each document to unit length. Default: yes if terms are weighted, but for a
            parallel corpus.
        init: A model to begin the first start from, with rows matched by label.
        checkpoint_seconds: Time between checkpoints in the output. Default: 5, or 30 times what one
            takes.
        scratch: Folder or URL, seen by all workers, for what memory cannot hold. Default: the output.
        dry_run: Give the plan, with its memory and traffic, and fit nothing.
        where: Keep only these rows of a mode: MODE=LABEL, or for times and numbers MODE=FIRST..LAST,
            where both ends are included and either may be left out. A period such as 2024-03 takes the
            bins that begin in it.
        sum: Sum over these modes, after where.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """
@overload
def tucker1(
    x: _Data, rank: int, *, output: _Path | None = None, slices: str | None = None,
    columns: str | None = None, tol: float = 1e-06, seed: int = 0, starts: int = 1, max_iter: int = 500,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[True],
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Plan: ...
@overload
def tucker1(
    x: _Data, rank: int, *, output: _Path | None = None, slices: str | None = None,
    columns: str | None = None, tol: float = 1e-06, seed: int = 0, starts: int = 1, max_iter: int = 500,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None, dry_run: bool,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model | Plan: ...

@overload
def lda(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None,
    inference: Literal['gibbs', 'variational'] | None = None, tol: float | None = None,
    dtype: Literal['float64', 'float32'] | DTypeLike | None = None, alpha: float | None = None,
    eta: float | None = None, higher_order: Literal['rescaled', 'raw'] | None = None, held_out: float = 0.0,
    seed: int = 0, starts: int = 1, max_iter: int = 500, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[False] = False,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model:
    r"""Fit topics to counts by latent Dirichlet allocation.

    Args:
        x: The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.
        rank: Number of topics, or auto to choose it from the data.

    Returns:
        A `Model` whose `factors` are term x topic probabilities and document x topic proportions.
        With `dry_run`, the plan of the fit, as a `Result`.

    Example:
        >>> counts = np.random.default_rng(0).poisson(1.0, (30, 20))  # term x document
        >>> [factor.shape for factor in tm.lda(counts, 3).factors]
        [(30, 3), (20, 3)]

    Keyword Args:
        output: The path or URL of the store to write.
        inference: Default: gibbs, or variational where counts are too large to sample one by one.
        tol: Stop when the objective falls by less than this share a sweep; 0 runs max_iter sweeps.
            Default: 1e-4 for gibbs, 1e-5 for variational.
        dtype: Type of the factors. Default: float32 for gibbs, float64 for variational.
        alpha: Prior count of each topic in a document. Default: learnt for each.
        eta: Prior count of each term in a topic. Default: learnt.
        higher_order: Sample by path counts, rescaled to each topic's tokens or raw. Experimental.
        held_out: Share of the documents to leave out of the fit, and score by perplexity.
        seed: Seed of the random starts.
        starts: Fit from this many starts and keep the best.
        max_iter: Most sweeps from one start.
        init: A model to begin the first start from, with rows matched by label.
        checkpoint_seconds: Time between checkpoints in the output. Default: 5, or 30 times what one
            takes.
        scratch: Folder or URL, seen by all workers, for what memory cannot hold. Default: the output.
        dry_run: Give the plan, with its memory and traffic, and fit nothing.
        where: Keep only these rows of a mode: MODE=LABEL, or for times and numbers MODE=FIRST..LAST,
            where both ends are included and either may be left out. A period such as 2024-03 takes the
            bins that begin in it.
        sum: Sum over these modes, after where.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """
@overload
def lda(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None,
    inference: Literal['gibbs', 'variational'] | None = None, tol: float | None = None,
    dtype: Literal['float64', 'float32'] | DTypeLike | None = None, alpha: float | None = None,
    eta: float | None = None, higher_order: Literal['rescaled', 'raw'] | None = None, held_out: float = 0.0,
    seed: int = 0, starts: int = 1, max_iter: int = 500, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[True],
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Plan: ...
@overload
def lda(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None,
    inference: Literal['gibbs', 'variational'] | None = None, tol: float | None = None,
    dtype: Literal['float64', 'float32'] | DTypeLike | None = None, alpha: float | None = None,
    eta: float | None = None, higher_order: Literal['rescaled', 'raw'] | None = None, held_out: float = 0.0,
    seed: int = 0, starts: int = 1, max_iter: int = 500, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None, dry_run: bool,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model | Plan: ...

@overload
def ctm(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None, tol: float = 0.005,
    eta: float = 0.01, lda_sweeps: int = 100, weighting: Literal['higher-order', 'none'] = 'none',
    held_out: float = 0.0, seed: int = 0, starts: int = 1, max_iter: int = 500,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64', init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[False] = False,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model:
    r"""Fit topics and their correlations: the correlated topic model.

    Args:
        x: The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.
        rank: Number of topics, or auto to choose it from the data.

    Returns:
        A `Model` as from `tm.lda`, with the topics' `covariance` in `parts`.
        With `dry_run`, the plan of the fit, as a `Result`.

    Example:
        >>> counts = np.random.default_rng(0).poisson(1.0, (30, 20))  # term x document
        >>> tm.ctm(counts, 3).parts["covariance"].shape
        (3, 3)

    Keyword Args:
        output: The path or URL of the store to write.
        tol: Stop when a sweep adds less to the bound, per term and topic; 0 runs max_iter sweeps.
        eta: Count that is added to each term in each topic.
        lda_sweeps: Sweeps of the LDA whose topics begin each start.
        weighting: Experimental: higher-order fits path counts in place of term counts.
        held_out: Share of the documents to leave out of the fit, and score by perplexity.
        seed: Seed of the random starts.
        starts: Fit from this many starts and keep the best.
        max_iter: Most sweeps from one start.
        dtype: Type of the factors. Sums, Gram matrices and solves are always float64.
        init: A model to begin the first start from, with rows matched by label.
        checkpoint_seconds: Time between checkpoints in the output. Default: 5, or 30 times what one
            takes.
        scratch: Folder or URL, seen by all workers, for what memory cannot hold. Default: the output.
        dry_run: Give the plan, with its memory and traffic, and fit nothing.
        where: Keep only these rows of a mode: MODE=LABEL, or for times and numbers MODE=FIRST..LAST,
            where both ends are included and either may be left out. A period such as 2024-03 takes the
            bins that begin in it.
        sum: Sum over these modes, after where.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """
@overload
def ctm(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None, tol: float = 0.005,
    eta: float = 0.01, lda_sweeps: int = 100, weighting: Literal['higher-order', 'none'] = 'none',
    held_out: float = 0.0, seed: int = 0, starts: int = 1, max_iter: int = 500,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64', init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[True],
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Plan: ...
@overload
def ctm(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None, tol: float = 0.005,
    eta: float = 0.01, lda_sweeps: int = 100, weighting: Literal['higher-order', 'none'] = 'none',
    held_out: float = 0.0, seed: int = 0, starts: int = 1, max_iter: int = 500,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64', init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None, dry_run: bool,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model | Plan: ...

@overload
def granger(
    x: Model | _Data, rank: int = 1, *, output: _Path | None = None, tol: float = 1e-05,
    series: str | None = None, time: str | None = None, since: str | int | date | None = None,
    until: str | int | date | None = None, absent: Literal['zero', 'unobserved'] | None = None,
    difference: bool = False, detrend: bool = True, min_points: int = 8, lags: int | None = None,
    max_lags: int = 8, fdr: float = 0.05, max_causes: int = 200, candidates: int | None = None,
    ridge: float | None = None, size_penalty: float | None = None,
    method: Literal['mwis', 'newton'] = 'mwis', hierarchical: bool = False, resamples: int | None = None,
    seed: int = 0, starts: int = 1, max_iter: int = 500,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[False] = False,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model:
    r"""Find which time series drive which, and the clusters that predict themselves.

    Args:
        x: A `Tensor` or a `Model`, or the path of its store.
        rank: Number of clusters. 1 gives the graph and a plain autoregression.

    Returns:
        A `Model` with each series' cluster in `assignment`. `tm.show` lists who drives whom.
        With `dry_run`, the plan of the fit, as a `Result`.

    Example:
        >>> series = np.random.default_rng(0).normal(size=(6, 80))  # series x time
        >>> tm.granger(series, 2).assignment.shape
        (6,)

    Keyword Args:
        output: The path or URL of the store to write.
        tol: Stop when the cost falls by less than this share; 0 runs max_iter sweeps.
        series: The mode whose rows are the series; others are summed. Default: the first but time.
        time: The time mode. Default: found from the modes and labels.
        since: Use no time before this year, month, day or numbered step.
        until: Use no time after this one, which is included.
        absent: What a missing entry means. Default: as ingested, but a gap if a long table of series
            has a value column.
        difference: Fit each step's change, for series that trend or wander.
        detrend: Let no shift, trend or season make an edge, nor a level that most series share. On by
            default.
        min_points: Leave out series with fewer observed points.
        lags: Past steps that predict. Default: chosen by an extended BIC.
        max_lags: The most lags to choose from.
        fdr: False-discovery rate of the edges. 1 keeps every tested pair.
        max_causes: Most edges into one series; the strongest are kept.
        candidates: Other series in each regression, the best by their tests. Default: 48, or fewer for
            short series.
        ridge: Penalty on squared standardised coefficients. Default: 0.1 + 8 / points.
        size_penalty: Penalty on squared cluster sizes. Default: what one series adds to the prediction
            of another, on average.
        method: The membership step: by independent sets, or quasi-Newton.
        hierarchical: Reach the rank by splitting one cluster in two at a time.
        resamples: Refits that measure the clusters' stability. Default: 20 for up to 500 series of
            under 50 points, otherwise none.
        seed: Seed of the random starts.
        starts: Fit from this many starts and keep the best.
        max_iter: Most sweeps from one start.
        dtype: Type of the factors. Sums, Gram matrices and solves are always float64.
        weighting: Term weighting. Default: log-entropy for raw counts of text, binary-entropy for a
            parallel corpus, and otherwise none.
        weight_exponent: Power of each term's weight. Default: 1; of a parallel corpus, 1.8.
        unit_length: Scale each document to unit length. Default: yes if terms are weighted, but for a
            parallel corpus.
        init: A model to begin the first start from, with rows matched by label.
        checkpoint_seconds: Time between checkpoints in the output. Default: 5, or 30 times what one
            takes.
        scratch: Folder or URL, seen by all workers, for what memory cannot hold. Default: the output.
        dry_run: Give the plan, with its memory and traffic, and fit nothing.
        where: Keep only these rows of a mode: MODE=LABEL, or for times and numbers MODE=FIRST..LAST,
            where both ends are included and either may be left out. A period such as 2024-03 takes the
            bins that begin in it.
        sum: Sum over these modes, after where.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """
@overload
def granger(
    x: Model | _Data, rank: int = 1, *, output: _Path | None = None, tol: float = 1e-05,
    series: str | None = None, time: str | None = None, since: str | int | date | None = None,
    until: str | int | date | None = None, absent: Literal['zero', 'unobserved'] | None = None,
    difference: bool = False, detrend: bool = True, min_points: int = 8, lags: int | None = None,
    max_lags: int = 8, fdr: float = 0.05, max_causes: int = 200, candidates: int | None = None,
    ridge: float | None = None, size_penalty: float | None = None,
    method: Literal['mwis', 'newton'] = 'mwis', hierarchical: bool = False, resamples: int | None = None,
    seed: int = 0, starts: int = 1, max_iter: int = 500,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[True],
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Plan: ...
@overload
def granger(
    x: Model | _Data, rank: int = 1, *, output: _Path | None = None, tol: float = 1e-05,
    series: str | None = None, time: str | None = None, since: str | int | date | None = None,
    until: str | int | date | None = None, absent: Literal['zero', 'unobserved'] | None = None,
    difference: bool = False, detrend: bool = True, min_points: int = 8, lags: int | None = None,
    max_lags: int = 8, fdr: float = 0.05, max_causes: int = 200, candidates: int | None = None,
    ridge: float | None = None, size_penalty: float | None = None,
    method: Literal['mwis', 'newton'] = 'mwis', hierarchical: bool = False, resamples: int | None = None,
    seed: int = 0, starts: int = 1, max_iter: int = 500,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None, dry_run: bool,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model | Plan: ...

@overload
def communities(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None, starts: int = 8,
    tol: float = 0.0001, l1: float = 0.05, rounds: int = 30, features: _Data | None = None,
    feature_weight: float = 1.0, labels: Any | None = None, seed: int = 0, max_iter: int = 500,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[False] = False,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model:
    r"""Find the communities of a graph with one or more views, by GraphFuse and spectral clustering.

    Args:
        x: The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.
        rank: Number of communities, besides the umbrella; or auto, to choose it by held-out edges.

    Returns:
        A `Model` with each node's community in `assignment`, or -1.
        With `dry_run`, the plan of the fit, as a `Result`.

    Example:
        >>> cliques = np.kron(np.eye(2), np.ones((5, 5)))
        >>> sorted(tm.communities(cliques, 2).assignment.tolist())
        [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]

    Keyword Args:
        output: The path or URL of the store to write.
        starts: Try this many starts of the cores. Up to three more measure the stability.
        tol: Stop when what is explained changes by less than this share; 0 runs max_iter sweeps.
        l1: Strength of the penalty that keeps weakly tied nodes out of the cores.
        rounds: Rounds in which nodes join the communities that they are most tied to. With 0, the
            communities are the cores.
        features: A node x feature matrix, as a tensor store, matched by label.
        feature_weight: How much the features count. At 1 they count as much as all the views.
        labels: Known groups to score against, which the fit never sees: a table of node and label.
        seed: Seed of the random starts.
        max_iter: Most sweeps from one start.
        dtype: Type of the factors. Sums, Gram matrices and solves are always float64.
        weighting: Term weighting. Default: log-entropy for raw counts of text, binary-entropy for a
            parallel corpus, and otherwise none.
        weight_exponent: Power of each term's weight. Default: 1; of a parallel corpus, 1.8.
        unit_length: Scale each document to unit length. Default: yes if terms are weighted, but for a
            parallel corpus.
        init: A model to begin the first start from, with rows matched by label.
        checkpoint_seconds: Time between checkpoints in the output. Default: 5, or 30 times what one
            takes.
        scratch: Folder or URL, seen by all workers, for what memory cannot hold. Default: the output.
        dry_run: Give the plan, with its memory and traffic, and fit nothing.
        where: Keep only these rows of a mode: MODE=LABEL, or for times and numbers MODE=FIRST..LAST,
            where both ends are included and either may be left out. A period such as 2024-03 takes the
            bins that begin in it.
        sum: Sum over these modes, after where.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """
@overload
def communities(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None, starts: int = 8,
    tol: float = 0.0001, l1: float = 0.05, rounds: int = 30, features: _Data | None = None,
    feature_weight: float = 1.0, labels: Any | None = None, seed: int = 0, max_iter: int = 500,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None,
    dry_run: Literal[True],
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Plan: ...
@overload
def communities(
    x: _Data, rank: int | Literal['auto'], *, output: _Path | None = None, starts: int = 8,
    tol: float = 0.0001, l1: float = 0.05, rounds: int = 30, features: _Data | None = None,
    feature_weight: float = 1.0, labels: Any | None = None, seed: int = 0, max_iter: int = 500,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None, init: _Start | None = None,
    checkpoint_seconds: float | None = None, scratch: str | int | _Path | None = None, dry_run: bool,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model | Plan: ...

def paths(
    x: _Data, *, output: _Path | None = None, top: int = 10, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Paths:
    r"""Count the second-order paths through each term.

    Args:
        x: The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.

    Returns:
        The number of paths through each term, and the terms that have the most.
        A `Result` of the class `Paths`: a dict with the attributes `paths`, `terms_without`, `leaders`,
        `counts`.

    Example:
        >>> len(tm.paths("text.zarr", top=3).leaders)
        3

    Keyword Args:
        output: The path or URL of the file to write.
        top: Terms to list.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def classify(
    x: _Data, *, output: _Path | None = None, label: str | int,
    method: Literal['multinomial', 'bernoulli', 'higher-order'] = 'multinomial', held_out: float = 0.2,
    seed: int = 0, overwrite: bool = False, scheduler: str | Client | _Cluster | None = None,
    threads: int | None = None, workers: int | None = None, dashboard: int | None = None,
    memory_limit: str | int | None = None,
) -> Classes:
    r"""Label documents from those that have a class, by ordinary or higher-order naive Bayes.

    Args:
        x: The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.

    Returns:
        The class of each document, and each method's score on those that were held out.
        A `Result` of the class `Classes`: a dict with the attributes `method`, `classes`, `unlabelled`,
        `held_out_documents`, `accuracy`, `predicted`.

    Example:
        >>> tm.classify("text.zarr", label="category", method="higher-order").method
        'higher-order'

    Keyword Args:
        output: The path or URL of the file to write.
        label: The column of the documents that names their class, or is blank.
        method: The one that predicts.
        held_out: Share of each class on which every method is first scored.
        seed: Seed of that share.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def records(
    store: Model | _Data, *, output: _Path | None = None,
    where: str | Iterable[str] | Mapping[str, Any] = (), component: int | None = None,
    role: int | None = None, topic: int | None = None, to_role: int | None = None, top: int = 0,
    text: bool = False, tensor: _Data | None = None, mail: str | _Path | Iterable[_Path] = (),
    overwrite: bool = False,
) -> Records:
    r"""List or print documents, or the messages behind a finding.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.

    Returns:
        The messages or the documents that match.
        A `Result` of the class `Records`: a dict with the attributes `matched`, `messages`,
        `documents`, `warnings`.

    Example:
        >>> x = tm.ingest_mail("inbox.mbox", "x.zarr")
        >>> len(tm.records(x, where={"sender": x.labels["sender"][0]}, top=1).messages)
        1

    Keyword Args:
        output: The path or URL of the file to write.
        where: MODE=LABEL, where the mode is sender, recipient, person (either of those), time, term or
            message. A message must match one label of every mode that is named. Of documents:
            document=ID, or any column as in search.
        component: List messages that tell this component from the others, of many senders and threads.
        role: Likewise, for a role.
        topic: Likewise, for a topic.
        to_role: With role: only the flow from it to this one.
        top: Messages or documents to list; 0 means 20, or all of them in an output.
        text: Give the text of each document, or of each message from its mailbox.
        tensor: The tensor that the model was fitted to. Default: where it was then.
        mail: With text: mailboxes to search for messages that have moved.
        overwrite: Replace the output if it exists.
    """

def rank(
    x: _Data, *, output: _Path | None = None, ranks: str | int | Iterable[int] = (1, 2, 3, 4, 5, 6, 7, 8),
    starts: int = 4, max_iter: int = 200, seed: int = 0, tol: float = 1e-06,
    dtype: Literal['float64', 'float32'] | DTypeLike = 'float64',
    weighting: Literal['tf-idf', 'log-entropy', 'binary-entropy', 'higher-order', 'none'] | None = None,
    weight_exponent: float | None = None, unit_length: bool | None = None,
    scratch: str | int | _Path | None = None, loss: Literal['squares', 'poisson'] | None = None,
    complete: bool = False, ridge: float | None = None,
    solver: Literal['accelerated', 'plain'] | None = None, extrapolate: bool = False,
    nonnegative: bool | str | Iterable[str] | None = None, l1: float = 0.0,
    l1_modes: str | Iterable[str] = (), orthogonal: bool | str | Iterable[str] = False,
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    sum: str | Iterable[str] | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Ranks:
    r"""Fit CP at several ranks, and recommend one.

    Args:
        x: The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.

    Returns:
        The scores of each rank, and the rank that is recommended.
        A `Result` of the class `Ranks`: a dict with the attributes `recommended`, `reason`, `score`,
        `starts`, `ranks`.

    Example:
        >>> a, b, c = np.random.default_rng(0).normal(size=(3, 8, 2))
        >>> tm.rank(np.einsum("ir,jr,kr->ijk", a, b, c), ranks="1-3").recommended
        2

    Keyword Args:
        output: The path or URL of the file to write.
        ranks: The ranks to try, such as 1-12 or 2,4,8,16.
        starts: Random starts at each rank.
        max_iter: Most sweeps from one start.
        seed: Seed of the random starts.
        tol: Stop when the objective changes by less than this share; 0 runs max_iter sweeps.
        dtype: Type of the factors. Sums, Gram matrices and solves are always float64.
        weighting: Term weighting. Default: log-entropy for raw counts of text, binary-entropy for a
            parallel corpus, and otherwise none.
        weight_exponent: Power of each term's weight. Default: 1; of a parallel corpus, 1.8.
        unit_length: Scale each document to unit length. Default: yes if terms are weighted, but for a
            parallel corpus.
        scratch: Folder or URL, seen by all workers, for what memory cannot hold. Default: the output.
        loss: What to minimise: squared error, or the Poisson loss (CP-APR). Naming poisson makes tol
            1e-10 by default. Default: poisson for a table of events or counts, mail and text, unless
            another option needs squares; squares for other values, arrays and .tns files.
        complete: Fit the stored entries only, and read absent ones as unknown and not as zero. A tensor
            whose absent entries are unobserved is always fitted so.
        ridge: Penalty on the squared weights; 0.001 to 0.1 tames degeneracy. Default: 0, but in
            completion, where it draws towards the mean, it follows the noise.
        solver: accelerated searches for a good start and steps past each solution; plain is textbook
            ALS or CP-APR from a uniform start. Default: accelerated, unless there is an init, l1, an
            orthogonal or fixed mode, a side matrix or completion.
        extrapolate: Try a longer step on alternate sweeps, and keep it if better.
        nonnegative: Keep these modes at or above zero. Alone: all that are not fixed. Default: all, for
            a table without negative values, mail and text, unless another option says what to fit.
        l1: Strength of a penalty that makes small loadings exactly zero; try 0.003 to 0.1.
        l1_modes: The modes that l1 makes sparse. Default: all that are neither fixed nor orthogonal.
        orthogonal: Give these modes orthogonal columns. Alone: all that are not fixed.
        where: Keep only these rows of a mode: MODE=LABEL, or for times and numbers MODE=FIRST..LAST,
            where both ends are included and either may be left out. A period such as 2024-03 takes the
            bins that begin in it.
        sum: Sum over these modes, after where.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def anomalies(
    store: Model | _Data, *, output: _Path | None = None, false_alarms: float = 0.01, top: int | None = None,
    new: bool = False, labels: int | None = None, time: str | None = None, rank: int | None = None,
    seed: int = 0, tensor: _Data | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Anomalies:
    r"""Find drops, bursts, shifts of level and changes of partners in time.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.

    Returns:
        The findings, each with its time, its labels and a sentence.
        A `Result` of the class `Anomalies`: a dict with the attributes `time_mode`, `rank`, `unit`,
        `bins`, `period`, `gaps`, `false_alarms`, `alarmed_bins`, `sought`, `found`, `new`, `top`,
        `findings`, `warnings`.

    Example:
        >>> counts = np.random.default_rng(0).poisson(2.0, (5, 5, 60))
        >>> counts[1, 2, 40] += 100
        >>> tm.anomalies(tm.tensor(counts, modes=["sender", "recipient", "time"])).findings[0]["kind"]
        'burst'

    Keyword Args:
        output: The path or URL of the file to write.
        false_alarms: Share of the time bins at which mere noise may raise an alarm.
        top: List only this many, the strongest. Default: 20 in text, and else all.
        new: List only the findings that are not in the output yet, and bring it up to date.
        labels: Give only this many labels per mode of a finding. Default: all.
        time: The time mode. Default: found from the modes and labels.
        rank: Also fit a non-negative CP model of this rank to a tensor, and give each finding its
            component. The findings are the same.
        seed: Seed of that fit.
        tensor: The tensor that a model was fitted to. Default: where it was then.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def search(
    store: Model | _Data, query: str | int | Iterable[str | int] = (), *, output: _Path | None = None,
    like: str | int | Iterable[str | int] = (), term: str | int | Iterable[str | int] = (),
    queries: _Table | None = None, find: Literal['documents', 'terms'] = 'documents',
    only: str | int | Iterable[str | int] = (),
    where: str | Iterable[str] | Mapping[str, str | Iterable[str]] | Mapping[str, Any] | None = None,
    top: int = 10, min_documents: int = 2, blend: float | None = None, encoding: str = 'utf-8',
    exponent: float = 1.0, language: str | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Hits:
    r"""Search a text index by text, document or term.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.
        query: A text to search for. It may have "a phrase", +required and -excluded words, a prefix*,
            AND, OR and NOT.

    Returns:
        For each query, its hits with their `label`, `score` and `snippet`.
        A `Result` of the class `Hits`: a dict with the attributes `found`, `queries`, `warnings`.

    Example:
        >>> len(tm.search("index.zarr", "coffee export quotas", top=3).queries[0]["hits"])
        3

    Keyword Args:
        output: The path or URL of the file to write.
        like: Search for what is like this document of the index.
        term: Search by this word, or by this entity, type:name.
        queries: A file of queries: a table of id and text, or one to a line. They are plain prose.
        find: What to rank.
        only: Find only documents in these languages.
        where: Find only documents with COLUMN=VALUE, where * stands for any text. Dates take a period
            such as 2024-03, and dates and numbers FIRST..LAST.
        top: Hits for each query.
        min_documents: In finding terms, leave out those in fewer documents.
        blend: Share of the latent cosine: 0 is BM25, 1 is LSI. Default: both, with feedback.
        encoding: Encoding of the files that are read.
        exponent: Power of the singular values that scales both sides of a cosine.
        language: Language of new text. Default: that of the index, if it has only one.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def relate(
    store: Model | _Data, rows: str | int | Iterable[str | int] = (),
    columns: str | int | Iterable[str | int] = (), *, output: _Path | None = None,
    rows_file: _Path | None = None, columns_file: _Path | None = None, min_documents: int = 3, top: int = 10,
    explain: int | None = None, exponent: float = 1.0, language: str | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Related:
    r"""Find which entities of a text index belong together.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.
        rows: Types of entity, entities or words, with commas between them.
        columns: Likewise. Default: the rows.

    Returns:
        The closest pairs of entities, and the closest that no document has together.
        A `Result` of the class `Related`: a dict with the attributes `rows`, `columns`, `closest`,
        `unseen`, `rare`, `min_documents`, `unknown`, `cosines`, `together`, `in_text`.

    Example:
        >>> len(tm.relate("index.zarr", "person", "place", top=3).closest)
        3

    Keyword Args:
        output: The path or URL of the file to write.
        rows_file: More rows: a name to a line.
        columns_file: More columns, likewise.
        min_documents: Leave out a type's entities that are in fewer documents.
        top: Pairs to list, of the closest and of the unseen.
        explain: Documents of each kind to give for a listed pair. Default: 5 for a lone pair, else 0.
        exponent: Power of the singular values that scales both sides of a cosine.
        language: Language of new text. Default: that of the index, if it has only one.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def cluster(
    store: Model | _Data, *, output: _Path | None = None, clusters: int | None = None, seed: int = 0,
    starts: int = 8, top: int = 3, exponent: float = 1.0, language: str | None = None,
    overwrite: bool = False, scheduler: str | Client | _Cluster | None = None, threads: int | None = None,
    workers: int | None = None, dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Clusters:
    r"""Group the documents of a text index by topic.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.

    Returns:
        The clusters with their words and central documents, and each document's cluster.
        A `Result` of the class `Clusters`: a dict with the attributes `clusters`, `unclustered`,
        `assignment`.

    Example:
        >>> len(tm.cluster("index.zarr", clusters=4).clusters)
        4

    Keyword Args:
        output: The path or URL of the file to write.
        clusters: How many to form. Default: the root of half the documents, up to 100.
        seed: Seed of the random starts.
        starts: Cluster from this many starts and keep the best.
        top: Central documents to list for each cluster.
        exponent: Power of the singular values that scales both sides of a cosine.
        language: Language of new text. Default: that of the index, if it has only one.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def match(
    store: Model | _Data, query: str | int | Iterable[str | int] = (), *, output: _Path | None = None,
    files: str | _Table | Iterable[_Table] = (), like: str | int | Iterable[str | int] = (),
    each: bool = False, top: int | None = None, overlap: float | None = None, min_terms: int = 10,
    format: Literal['text', 'lines', 'csv', 'parquet', 'jsonl'] | None = None,
    text: str | int | Iterable[str | int] = ('text',), id: str | int | None = None,
    keep: str | int | Iterable[str | int] | None = None, entities: str | int | Iterable[str | int] = (),
    entity_separator: str = ';|', split: Literal['none', 'page', 'passage'] = 'none',
    language_column: str | int | None = None,
    in_language: str | Iterable[str] | Mapping[str, str | _Table | Iterable[_Table]] = {},
    encoding: str = 'utf-8', separator: str | None = None, quotes: bool | None = None,
    sheet: str | int | None = None, skip_bad_rows: bool = False, timezone: str | None = None,
    time_format: str | None = None, date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    since: str | int | date | None = None, until: str | int | date | None = None,
    keep_far_dates: bool = False, language: str | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Matches:
    r"""Find families of near-duplicates, or the most similar documents of a topic model.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.
        query: The text of a new report to match.

    Returns:
        Families of near-duplicates, the largest first; or of a topic model, the most similar pairs.
        A `Result` of the class `Matches`: a dict with the attributes `found`, `documents`, `empty`,
        `unmatched`, `duplicates`, `pairs`, `short`, `near_duplicates`, `families`, `top`, `warnings`.

    Example:
        >>> len(tm.match("topics.zarr", "coffee export quotas", top=5)["pairs"])
        5
        >>> tm.match("index.zarr").found
        'families'

    Keyword Args:
        output: The path or URL of the file to write.
        files: New reports to match, in any form that `ingest text` reads.
        like: Match this document of the collection.
        each: Match every document of the collection.
        top: The largest families (default: all), or the near-duplicates of a document (100). With a
            topic model: the neighbours of a document, or the pairs of each relation (10, or 1 with
            each).
        overlap: The share of their words that near-duplicates have in common (default: 0.8); and that a
            topic model's rewordings have, which rank before the rest (0.6). 1 leaves only exact copies.
        min_terms: A document with fewer different terms is in no family.
        format: Default: by extension, or else a table if columns are named. text is a document a file,
            lines is a document a line, and csv is any delimited table.
        text: Columns that hold the text, which are joined.
        id: Column that names each document, or none to number them. Default: id, if there is one.
        keep: Columns to keep with each document, or none. Default: all but the id and the text.
        entities: Columns that list entities, each [type=]column.
        entity_separator: Characters that part the names in a cell that is not a list.
        split: Make each page, or each passage of about 200 words, a document of its own.
        language_column: Column that gives each document's language.
        in_language: LANGUAGE=PATH: files whose documents are in that language.
        encoding: Encoding of text files.
        separator: Field separator: a character, tab or space. Default: found from each file.
        quotes: Whether double quotes enclose fields. Default: yes, unless a tab-separated file uses
            them as plain text.
        sheet: Name or number of a workbook's sheet. Default: the only one that is not empty.
        skip_bad_rows: Skip and count rows that cannot be read, instead of stopping.
        timezone: Zone of the time bins, and of times that state none. Default: that of a Parquet column
            or of the tensor that is appended to, else UTC.
        time_format: A strftime pattern, or epoch or excel for numbers. Default: found from the values.
        date_order: How to read 01/02/2024. Default: found from the other dates.
        since: Skip rows before this year, quarter, month, week, day or time.
        until: Skip rows after this year, quarter, month, week, day or time, which is included.
        keep_far_dates: Keep isolated far-off dates, which stretch the time mode.
        language: Language of new text. Default: that of the index, if it has only one.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def evaluate(
    store: Model | _Data, *, output: _Path | None = None, queries: _Table | None = None,
    qrels: _Table | None = None, depth: int = 1000, documents: _Data | None = None,
    blend: float | None = None, encoding: str = 'utf-8', exponent: float = 1.0, language: str | None = None,
    overwrite: bool = False, scheduler: str | Client | _Cluster | None = None, threads: int | None = None,
    workers: int | None = None, dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Evaluation | Translations | Perplexity:
    r"""Score a text index by relevance judgements or translations, or a topic model by perplexity.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.

    Returns:
        The scores, which depend on what was given: judgements, translations or documents.
        A `Result` of the class `Evaluation`: a dict with the attributes `queries`, `depth`, `map`,
        `ndcg_10`, `precision_10`, `reciprocal_rank`, `recall`, `baselines`, `unjudged_queries`,
        `missing_queries`, `missing_documents`.
        A `Result` of the class `Translations`: a dict with the attributes `documents`, `queries`, `p1`,
        `p0`, `mp5`, `best_mp5`, `uncentred`, `pairs`.
        A `Result` of the class `Perplexity`: a dict with the attributes `perplexity`,
        `held_out_documents`, `scored_tokens`, `unknown_terms`.

    Example:
        >>> tm.evaluate("topics.zarr", documents="text.zarr")["perplexity"] > 1
        True

    Keyword Args:
        output: The path or URL of the file to write.
        queries: A table of id and text. Without it, a collection's documents seek their translations.
        qrels: Relevance judgements: TREC qrels, or a table of query, document and relevance.
        depth: Hits that are scored for each query.
        documents: For a topic model: a tensor of new documents, to score by perplexity.
        blend: Share of the latent cosine: 0 is BM25, 1 is LSI. Default: both, with feedback.
        encoding: Encoding of the files that are read.
        exponent: Power of the singular values that scales both sides of a cosine.
        language: Language of new text. Default: that of the index, if it has only one.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def index(
    store: Model | _Data, files: str | _Table | Iterable[_Table] = (), output: _Path | None = None, *,
    centre: bool = True, format: Literal['text', 'lines', 'csv', 'parquet', 'jsonl'] | None = None,
    text: str | int | Iterable[str | int] = ('text',), id: str | int | None = None,
    keep: str | int | Iterable[str | int] | None = None, entities: str | int | Iterable[str | int] = (),
    entity_separator: str = ';|', split: Literal['none', 'page', 'passage'] = 'none',
    language_column: str | int | None = None,
    in_language: str | Iterable[str] | Mapping[str, str | _Table | Iterable[_Table]] = {},
    encoding: str = 'utf-8', separator: str | None = None, quotes: bool | None = None,
    sheet: str | int | None = None, skip_bad_rows: bool = False, timezone: str | None = None,
    time_format: str | None = None, date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    since: str | int | date | None = None, until: str | int | date | None = None,
    keep_far_dates: bool = False, whiten: bool = True,
    projection: Literal['least-squares', 'published'] = 'least-squares', language: str | None = None,
    overwrite: bool = False, scheduler: str | Client | _Cluster | None = None, threads: int | None = None,
    workers: int | None = None, dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model:
    r"""Index documents in several languages with a model of a parallel corpus.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.
        files: The documents, in any form that `ingest text` reads; or mail, for a model of messages.
        output: The path or URL of the store to write.

    Returns:
        A `Model`, the collection, which can be searched in any of its languages.

    Example:
        >>> x = tm.ingest_text([], "parallel.zarr", parallel={"en": "en.tsv", "es": "es.tsv"})
        >>> tm.index(tm.tucker1(x, 6), "reports.jsonl", "reports.zarr", language="en").kind
        'collection'

    Keyword Args:
        centre: Whether to remove each language's mean over the collection.
        format: Default: by extension, or else a table if columns are named. text is a document a file,
            lines is a document a line, and csv is any delimited table.
        text: Columns that hold the text, which are joined.
        id: Column that names each document, or none to number them. Default: id, if there is one.
        keep: Columns to keep with each document, or none. Default: all but the id and the text.
        entities: Columns that list entities, each [type=]column.
        entity_separator: Characters that part the names in a cell that is not a list.
        split: Make each page, or each passage of about 200 words, a document of its own.
        language_column: Column that gives each document's language.
        in_language: LANGUAGE=PATH: files whose documents are in that language.
        encoding: Encoding of text files.
        separator: Field separator: a character, tab or space. Default: found from each file.
        quotes: Whether double quotes enclose fields. Default: yes, unless a tab-separated file uses
            them as plain text.
        sheet: Name or number of a workbook's sheet. Default: the only one that is not empty.
        skip_bad_rows: Skip and count rows that cannot be read, instead of stopping.
        timezone: Zone of the time bins, and of times that state none. Default: that of a Parquet column
            or of the tensor that is appended to, else UTC.
        time_format: A strftime pattern, or epoch or excel for numbers. Default: found from the values.
        date_order: How to read 01/02/2024. Default: found from the other dates.
        since: Skip rows before this year, quarter, month, week, day or time.
        until: Skip rows after this year, quarter, month, week, day or time, which is included.
        keep_far_dates: Keep isolated far-off dates, which stretch the time mode.
        whiten: With a parallel corpus's model: whether to remove what it learnt of each language.
        projection: With PARAFAC2: the published projection leaves out the inverse of H.
        language: Language of new text. Default: that of the index, if it has only one.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def transform(
    store: Model | _Data, files: str | _Table | Iterable[_Table] = (), output: _Path | None = None, *,
    format: Literal['text', 'lines', 'csv', 'parquet', 'jsonl'] | None = None,
    text: str | int | Iterable[str | int] = ('text',), id: str | int | None = None,
    keep: str | int | Iterable[str | int] | None = None, entities: str | int | Iterable[str | int] = (),
    entity_separator: str = ';|', split: Literal['none', 'page', 'passage'] = 'none',
    language_column: str | int | None = None,
    in_language: str | Iterable[str] | Mapping[str, str | _Table | Iterable[_Table]] = {},
    encoding: str = 'utf-8', separator: str | None = None, quotes: bool | None = None,
    sheet: str | int | None = None, skip_bad_rows: bool = False, timezone: str | None = None,
    time_format: str | None = None, date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    since: str | int | date | None = None, until: str | int | date | None = None,
    keep_far_dates: bool = False, whiten: bool = True,
    projection: Literal['least-squares', 'published'] = 'least-squares', language: str | None = None,
    overwrite: bool = False, scheduler: str | Client | _Cluster | None = None, threads: int | None = None,
    workers: int | None = None, dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Vectors:
    r"""Write new documents as vectors in the space of a text index, or as topic proportions.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.
        files: The documents, in any form that `ingest text` reads; or mail, for a model of messages.
        output: The path or URL of the file to write.

    Returns:
        A row for each document, and how much of their text the model knows.
        A `Result` of the class `Vectors`: a dict with the attributes `documents`, `skipped`, `words`,
        `known_share`, `unknown_terms`, `unknown`, `languages`, `warnings`.

    Example:
        >>> tm.transform("index.zarr", "new.jsonl", "vectors.csv").documents
        3

    Keyword Args:
        format: Default: by extension, or else a table if columns are named. text is a document a file,
            lines is a document a line, and csv is any delimited table.
        text: Columns that hold the text, which are joined.
        id: Column that names each document, or none to number them. Default: id, if there is one.
        keep: Columns to keep with each document, or none. Default: all but the id and the text.
        entities: Columns that list entities, each [type=]column.
        entity_separator: Characters that part the names in a cell that is not a list.
        split: Make each page, or each passage of about 200 words, a document of its own.
        language_column: Column that gives each document's language.
        in_language: LANGUAGE=PATH: files whose documents are in that language.
        encoding: Encoding of text files.
        separator: Field separator: a character, tab or space. Default: found from each file.
        quotes: Whether double quotes enclose fields. Default: yes, unless a tab-separated file uses
            them as plain text.
        sheet: Name or number of a workbook's sheet. Default: the only one that is not empty.
        skip_bad_rows: Skip and count rows that cannot be read, instead of stopping.
        timezone: Zone of the time bins, and of times that state none. Default: that of a Parquet column
            or of the tensor that is appended to, else UTC.
        time_format: A strftime pattern, or epoch or excel for numbers. Default: found from the values.
        date_order: How to read 01/02/2024. Default: found from the other dates.
        since: Skip rows before this year, quarter, month, week, day or time.
        until: Skip rows after this year, quarter, month, week, day or time, which is included.
        keep_far_dates: Keep isolated far-off dates, which stretch the time mode.
        whiten: With a parallel corpus's model: whether to remove what it learnt of each language.
        projection: With PARAFAC2: the published projection leaves out the inverse of H.
        language: Language of new text. Default: that of the index, if it has only one.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def add(
    store: Model | _Data, files: str | _Table | Iterable[_Table] = (), output: _Path | None = None, *,
    format: Literal['text', 'lines', 'csv', 'parquet', 'jsonl'] | None = None,
    text: str | int | Iterable[str | int] = ('text',), id: str | int | None = None,
    keep: str | int | Iterable[str | int] | None = None, entities: str | int | Iterable[str | int] = (),
    entity_separator: str = ';|', split: Literal['none', 'page', 'passage'] = 'none',
    language_column: str | int | None = None,
    in_language: str | Iterable[str] | Mapping[str, str | _Table | Iterable[_Table]] = {},
    encoding: str = 'utf-8', separator: str | None = None, quotes: bool | None = None,
    sheet: str | int | None = None, skip_bad_rows: bool = False, timezone: str | None = None,
    time_format: str | None = None, date_order: Literal['dmy', 'mdy', 'ymd'] | None = None,
    since: str | int | date | None = None, until: str | int | date | None = None,
    keep_far_dates: bool = False, language: str | None = None, overwrite: bool = False,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Model:
    r"""Add documents to a text index.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.
        files: The documents, in any form that `ingest text` reads; or mail, for a model of messages.
        output: The path or URL of the store to write.

    Returns:
        A `Model`, the larger index.

    Example:
        >>> larger = tm.add("index.zarr", "new.jsonl", "larger.zarr")
        >>> larger.shape[1] - tm.open("index.zarr").shape[1]
        3

    Keyword Args:
        format: Default: by extension, or else a table if columns are named. text is a document a file,
            lines is a document a line, and csv is any delimited table.
        text: Columns that hold the text, which are joined.
        id: Column that names each document, or none to number them. Default: id, if there is one.
        keep: Columns to keep with each document, or none. Default: all but the id and the text.
        entities: Columns that list entities, each [type=]column.
        entity_separator: Characters that part the names in a cell that is not a list.
        split: Make each page, or each passage of about 200 words, a document of its own.
        language_column: Column that gives each document's language.
        in_language: LANGUAGE=PATH: files whose documents are in that language.
        encoding: Encoding of text files.
        separator: Field separator: a character, tab or space. Default: found from each file.
        quotes: Whether double quotes enclose fields. Default: yes, unless a tab-separated file uses
            them as plain text.
        sheet: Name or number of a workbook's sheet. Default: the only one that is not empty.
        skip_bad_rows: Skip and count rows that cannot be read, instead of stopping.
        timezone: Zone of the time bins, and of times that state none. Default: that of a Parquet column
            or of the tensor that is appended to, else UTC.
        time_format: A strftime pattern, or epoch or excel for numbers. Default: found from the values.
        date_order: How to read 01/02/2024. Default: found from the other dates.
        since: Skip rows before this year, quarter, month, week, day or time.
        until: Skip rows after this year, quarter, month, week, day or time, which is included.
        keep_far_dates: Keep isolated far-off dates, which stretch the time mode.
        language: Language of new text. Default: that of the index, if it has only one.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def predict(
    store: Model | _Data, files: str | _Table | Iterable[_Table], output: _Path | None = None, *,
    modes: str | int | Iterable[str | int] | None = None,
    format: Literal['csv', 'parquet', 'jsonl'] | None = None, separator: str | None = None,
    quotes: bool | None = None, sheet: str | int | None = None, header: bool | None = None,
    encoding: str = 'utf-8', time_format: str | None = None,
    date_order: Literal['dmy', 'mdy', 'ymd'] | None = None, skip_bad_rows: bool = False,
    overwrite: bool = False, scheduler: str | Client | _Cluster | None = None, threads: int | None = None,
    workers: int | None = None, dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Predictions:
    r"""Write a CP model's values at the labels in a table.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.
        files: Tables with a row for each cell, and a column of labels for each mode.
        output: The path or URL of the file to write.

    Returns:
        How many cells were predicted, and their unknown labels. Without an output, `to_pandas()` has
        the values.
        A `Result` of the class `Predictions`: a dict with the attributes `skipped`, `cells`,
        `unpredicted`, `unknown_labels`, `warnings`.

    Example:
        >>> tm.predict("model.zarr", "mail.csv", "predictions.csv").unknown_labels
        {'sender': 0, 'recipient': 0, 'time': 0}

    Keyword Args:
        modes: The column of each of the model's modes, in its order. Numbers are positions, from 1.
            Default: those that its tensor was read from, or else the modes' names.
        format: Default: by extension; csv stands for any delimited text.
        separator: Field separator: a character, tab or space. Default: found from each file.
        quotes: Whether double quotes enclose fields. Default: yes, unless a tab-separated file uses
            them as plain text.
        sheet: Name or number of a workbook's sheet. Default: the only one that is not empty.
        header: Whether a row of column labels comes first. Default: found from the first rows.
        encoding: Encoding of text files.
        time_format: A strftime pattern, or epoch or excel for numbers. Default: found from the values.
        date_order: How to read 01/02/2024. Default: found from the other dates.
        skip_bad_rows: Skip and count rows that cannot be read, instead of stopping.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def info(
    store: Model | _Data, *, verify: bool = False, repair: bool = False, keep: int | None = None,
    restore: int | None = None,
) -> Description:
    r"""Describe a tensor or a model.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.

    Returns:
        Its size and origin, and a model's options and metrics.
        A `Result` of the class `Description`: a dict with the attributes `shape`, `modes`, `verified`,
        `keep`, `generations`.

    Example:
        >>> tm.info("mail.zarr").modes
        ['sender', 'recipient', 'time']

    Keyword Args:
        verify: Read every array and compare it with its checksum.
        repair: Restore a store's lost commit, if all its data is still sound.
        keep: From now on keep the store's last N generations, and delete any older ones.
        restore: Make this kept generation the content again.
    """

def show(
    store: Model | _Data, *, top: int = 5, by: str | int | None = None,
    scheduler: str | Client | _Cluster | None = None, threads: int | None = None, workers: int | None = None,
    dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Listing:
    r"""List the top labels of each component or mode.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.

    Returns:
        A model's components with their top labels, or a tensor's heaviest labels.
        A `Result` of the class `Listing`: a dict with the attributes `modes`, `components`,
        `prevalence`, `warnings`.

    Example:
        >>> len(tm.show("model.zarr", top=3)["components"][0]["modes"]["sender"])
        3

    Keyword Args:
        top: Labels to list per mode.
        by: Of a topic model or a text index: give each component's prevalence by this column of the
            documents, as column[:day|week|month|quarter|year], or none. Default: their dates, if any.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def findings(
    x: _Data, output: _Path, *, model: _Start | None = None, graph: _Data | None = None,
    roles: _Start | None = None, names: str | _Path | Iterable[_Path] = (), evidence: bool = True,
    overwrite: bool = False, scheduler: str | Client | _Cluster | None = None, threads: int | None = None,
    workers: int | None = None, dashboard: int | None = None, memory_limit: str | int | None = None,
) -> Findings:
    r"""Write what models of mail, documents or a log say, as sentences with their evidence.

    Args:
        x: The data: a `Tensor`, the path of its store, or an array that `tm.tensor` takes.
        output: The path or URL of the file to write.

    Returns:
        The findings that the page has.
        A `Result` of the class `Findings`: a dict with the attributes `file`, `summary`, `news`,
        `findings`, `files`, `warnings`, `run_id`.

    Example:
        >>> tm.findings("mail.zarr", "findings.html", model="model.zarr").findings[0]["section"]
        'Patterns'

    Keyword Args:
        model: A model of the tensor: of mail or documents LDA, CTM or non-negative CP, for their
            topics; of a log non-negative CP, for its patterns.
        graph: Of mail: its graph, in which to seek what was unusual.
        roles: Of mail: a DEDICOM model of its graph, for its groups.
        names: Of a log: a table that has one of its modes as a column, and a column `name`.
        evidence: Whether to cite messages, documents or rows.
        overwrite: Replace the output if it exists.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def export(
    store: Model | _Data, output: _Path, *,
    format: Literal['csv', 'parquet', 'tns', 'graphml'] | None = None, part: str | int | None = None,
    overwrite: bool = False, by: str | int | None = None, scheduler: str | Client | _Cluster | None = None,
    threads: int | None = None, workers: int | None = None, dashboard: int | None = None,
    memory_limit: str | int | None = None,
) -> Export:
    r"""Write a store as CSV, Parquet, .tns or GraphML.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.
        output: The path or URL of the file to write.

    Returns:
        What was written.
        A `Result` of the class `Export`: a dict with the attributes `format`, `rows`, `files`,
        `run_id`, `other_parts`.

    Example:
        >>> tm.export("model.zarr", "factors.parquet").format
        'parquet'

    Keyword Args:
        format: Default: by the output's extension.
        part: Write this table of a model, such as flow, core, nodes, edges or prevalence, and not its
            factors. With by, it is prevalence. A tensor of mail has the part aliases.
        overwrite: Replace the output if it exists.
        by: Of a topic model or a text index: give each component's prevalence by this column of the
            documents, as column[:day|week|month|quarter|year], or none. Default: their dates, if any.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
    """

def report(
    store: Model | _Data, output: _Path, *, figure: str | None = None, top: int = 8,
    ranks: Any | None = None, anomalies: bool = True, tensor: _Data | None = None,
    by: str | int | None = None, scheduler: str | Client | _Cluster | None = None,
    threads: int | None = None, workers: int | None = None, dashboard: int | None = None,
    memory_limit: str | int | None = None, overwrite: bool = False,
) -> Report:
    r"""Write a store's report as one HTML file, or one of its figures as PNG or SVG.

    Args:
        store: A `Tensor` or a `Model`, or the path of its store.
        output: The path or URL of the file to write.

    Returns:
        What was written.
        A `Result` of the class `Report`: a dict with the attributes `format`, `file`, `figures`,
        `figure`, `bytes`, `warnings`, `run_id`.

    Example:
        >>> tm.report("model.zarr", "report.html").format
        'html'

    Keyword Args:
        figure: The figure to write, if the output ends in .png or .svg. Default: the first.
        top: Labels to list per mode.
        ranks: The table of a sweep that `rank` has made, to draw as well.
        anomalies: Whether to seek and mark a CP model's anomalies, which reads its tensor.
        tensor: For anomalies, the tensor that was fitted. Default: where it was then.
        by: Of a topic model or a text index: give each component's prevalence by this column of the
            documents, as column[:day|week|month|quarter|year], or none. Default: their dates, if any.
        scheduler: The address of a Dask scheduler, threads or synchronous; in Python also a Client or a
            cluster. Default: Dask's configured scheduler, such as an active Client, or else threads.
        threads: Threads to run on (per worker, with workers). Default: every core.
        workers: Start this many worker processes on this machine for the run.
        dashboard: With workers, serve Dask's dashboard on this port of 127.0.0.1, or with 0 on a free
            one. Any user of the machine can read it.
        memory_limit: Memory to stay within, such as 3GB (per worker, with workers). Default: what is
            free.
        overwrite: Replace the output if it exists.
    """
