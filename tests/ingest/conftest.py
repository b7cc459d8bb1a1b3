import itertools

import pytest

import tensormill as tm


@pytest.fixture
def write(tmp_path):
    """Put text or bytes in a file, and return its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def ingest(tmp_path):
    """Run a reader on files, into a new store each time."""
    numbers = itertools.count()

    def ingest(reader, files, **options):
        return getattr(tm, f"ingest_{reader}")(files, tmp_path / f"{next(numbers)}.zarr", **options)

    return ingest


@pytest.fixture
def table(write, ingest):
    return lambda text, modes, name="log.csv", **options: ingest(
        "table", write(name, text), modes=modes, **options
    )


@pytest.fixture
def tns(write, ingest):
    return lambda text, name="x.tns", **options: ingest("tns", write(name, text), **options)


@pytest.fixture
def matrix(write, ingest):
    return lambda text, name="wide.csv", **options: ingest("matrix", write(name, text), **options)


@pytest.fixture
def cut(monkeypatch):
    """Make even a small file many ranges, pieces and partitions."""

    def cut(chunk_bytes, entries=97):
        monkeypatch.setattr("tensormill.ingest.text_files.CHUNK_BYTES", chunk_bytes)
        monkeypatch.setattr("tensormill.ingest.scanning.PIECE_ROWS", entries)
        monkeypatch.setattr("tensormill.store.tensors.PARTITION_ENTRIES", entries)

    return cut
