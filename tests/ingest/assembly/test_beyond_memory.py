import numpy as np
import pytest

from tensormill.engine.execution.session import session
from tensormill.ingest.io.memory import limit_tasks
from tensormill.spec.errors import InputError
from tensormill.spec.options.base import ComputeOptions
from tensormill.store.tensors import StoredPartition

SMALL = {
    ("ingest.assembly.label_sort", "BUCKET_BYTES"): 3000,
    ("ingest.assembly.slice_totals", "RANGE_ROWS"): 50,
    ("store.arrays", "_CHUNK_LABELS"): 64,
    ("store.arrays", "_CHUNK_ELEMENTS"): 100,
}


def assert_same(x, y):
    assert [list(labels) for labels in x.labels] == [list(labels) for labels in y.labels]
    cells, expected = x.to_sparse(), y.to_sparse()
    np.testing.assert_array_equal(cells.coords, expected.coords)
    np.testing.assert_allclose(cells.data, expected.data, rtol=1e-12)
    assert x.summary == y.summary


@pytest.mark.parametrize("spelling", ["{}", "é{}"])
def test_labels_counts_and_norms_in_many_buckets(table, cut, where, spelling):
    ids = np.random.default_rng(0).integers(0, 200, (400, 2))
    rows = [f"{spelling.format(a)},{spelling.format(b)},2024-01-0{1 + a % 3}\n" for a, b in ids]
    text = "a,b,t\n" + "".join(rows) + "far,off,1979-01-01\n"
    options = {"same": "a,b", "symmetrize": True, "min_count": 3, "normalize": "b"}
    whole = table(text, "a,b,t:day", **options)
    labels, counts = np.unique(ids, return_counts=True)
    frequent = [spelling.format(label) for label in labels[counts >= 3]]
    assert list(whole.labels[0]) == (frequent if spelling == "{}" else sorted(frequent))
    cut(3000, 300, SMALL)
    assert_same(table(text, "a,b,t:day", **options, **where), whole)


def test_a_long_map_and_a_numbered_mode(tns, write, cut, where):
    write("mode-1-who.map", "".join(f" person {n}\r\n" for n in range(300)) + "\n" * 900)
    text = "".join(f"{1 + n * 7 % 300} {1 + n * 11 % 170} 2\n" for n in range(400))
    whole = tns(text, min_count="mode2=3")
    assert (whole.shape, whole.labels[0][299]) == ((300, 60), "person 299")
    cut(1500, 300, SMALL)
    assert_same(tns(text, min_count="mode2=3", **where), whole)


def test_a_dominant_label_is_found_among_more_than_are_tracked(table, cut):
    cut(1000, 100, {("ingest.assembly.finishing", "HEAVY_SLICES"): 40})
    x = table("a,b,v\n" + "".join(f"{n},{n},1\n{n},hub,2\n" for n in range(300)), "a,b", value="v")
    assert "in b, 80% of the weight (squared norm) lies with 'hub'" in x.summary["warnings"][0]


def test_threads_are_limited_to_the_memory():
    with session(ComputeOptions(threads=16, memory_limit="1GB")) as executor:
        limit_tasks(executor, 3)
        assert executor.resources.threads == 2


def test_a_limit_that_cannot_work_is_refused(table):
    with pytest.raises(InputError, match=r"needs at least \d+.*raise --memory-limit"):
        table("a,b\np,q\n", "a,b", memory_limit="400MB")


def test_the_client_reads_no_partition_that_a_worker_has_written(tns, cluster, monkeypatch):
    monkeypatch.setattr(StoredPartition, "load", lambda _: pytest.fail("the client loaded a partition"))
    assert tns("1 1 1 2\n2 2 2 3\n", scheduler=cluster.scheduler_address).nnz == 2
