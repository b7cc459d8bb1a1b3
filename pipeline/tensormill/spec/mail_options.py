"""The options of `ingest mail` and `records`."""

from tensormill.spec.ingest_options import ReaderOptions
from tensormill.spec.options import Options


class MailOptions(ReaderOptions):
    pass


class RecordsOptions(Options):
    pass
