"""The options of `ingest text`."""

from tensormill.spec.ingest_options import ReaderOptions


class TextOptions(ReaderOptions):
    pass
