import itertools
from contextlib import ExitStack
from pkgutil import resolve_name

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
def cut(request):
    """Make even a small file many ranges, pieces and partitions, on a test's workers too."""

    def set_sizes(sizes):
        before = {}
        for (module, name), size in sizes.items():
            before[module, name] = getattr(owner := resolve_name(f"tensormill.{module}"), name)
            setattr(owner, name, size)
        return before

    def cut(chunk_bytes, entries=97, more=None):
        sizes = {
            ("ingest.io.text_files", "CHUNK_BYTES"): chunk_bytes,
            ("ingest.io.text_files", "READ_BYTES"): chunk_bytes // 2,
            ("ingest.assembly.scanning", "PIECE_ROWS"): entries,
            ("store.tensors", "PARTITION_ENTRIES"): entries,
            **(more or {}),
        }
        undo.callback(set_sizes, before := set_sizes(sizes))
        if "where" in request.fixturenames and (address := request.getfixturevalue("where").get("scheduler")):
            from distributed import Client

            client = undo.enter_context(Client(address, set_as_default=False))
            undo.callback(client.run, set_sizes, before)
            client.run(set_sizes, sizes)

    with ExitStack() as undo:
        yield cut
