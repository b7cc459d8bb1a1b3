"""Laying a tensor out reads each entry a fixed number of times, and takes bounded scratch."""

import numpy as np
import pytest

from tensormill.engine.arrays import layout
from tensormill.engine.fitting.workspace import workspace
from tensormill.engine.planning.memory_plan import MemoryPlan, Requirements
from tensormill.kernels import splitting, strips
from tensormill.kernels.coordinates import Entries, merge
from tensormill.spec.options.base import ComputeOptions
from tensormill.store.location import Location
from tensormill.store.modes import Mode
from tensormill.store.spill import resident
from tensormill.store.tensors import TensorData, in_memory


def scattered(shape, nnz):
    generator = np.random.default_rng(0)
    entries = Entries(
        *merge(generator.integers(0, np.c_[list(shape)], (3, nnz), np.uint32), generator.random(nnz))
    )
    return TensorData(
        tuple(Mode(f"m{at}", length) for at, length in enumerate(shape)), in_memory(entries)
    ), entries


@pytest.mark.usefixtures("spread")
@pytest.mark.parametrize("held_in", ["memory", "streamed"], indirect=True)
def test_eight_threads_read_no_more_entries_than_one_pass_a_mode(held_in, monkeypatch):
    placed, located, place, locate = [], [], strips._place, splitting._locate
    monkeypatch.setattr(strips, "_place", lambda at, *args: placed.append(at[3] - at[2]) or place(at, *args))
    monkeypatch.setattr(splitting, "_locate", lambda at, *args: located.append(len(at)) or locate(at, *args))
    tensor, _ = scattered((300, 200, 100), 1000)
    with workspace(ComputeOptions(threads=8)) as work:
        x = layout.lay_out(tensor, Requirements(4), work)
    assert all(len({strip.rows for strip in mode}) == 8 for mode in x.strips)
    assert sum(placed) == 3 * tensor.nnz
    assert sum(located) == 2 * tensor.nnz  # The first mode is in order already.


@pytest.mark.parametrize("panel_rows", [None, 80_000])
def test_scratch_stays_within_forty_bytes_a_nonzero(panel_rows, where, monkeypatch):
    """Wide indices, float64 values and runs of one entry would take far more unpacked."""
    monkeypatch.setattr("tensormill.store.tensors.PARTITION_ENTRIES", 20_000)
    monkeypatch.setattr(layout, "plan_memory", lambda *_: MemoryPlan(0, 20_000, panel_rows, scratch=1))
    tensor, entries = scattered((70_000, 150_000, 1_000), 160_000)
    sizes, remove_files = [], Location.remove_files

    def measure(*args):
        sizes.append(sum(Location.of(path).size for path in work.scratch.files()))
        remove_files(*args)

    with workspace(ComputeOptions(**where)) as work, monkeypatch.context() as patch:
        patch.setattr(Location, "remove_files", measure)  # Scratch only grows until then.
        x = layout.lay_out(tensor, Requirements(4), work)
        assert 30 < max(sizes) / tensor.nnz <= 40
        for mode, placed in enumerate(x.strips):
            found = []
            for cell, rows, _, node in placed:
                strip = resident(node.result)
                firsts = [segment.start for at, segment in enumerate(cell.rows) if at != mode]
                others = strip.indices[: len(strip.values)].astype(np.uint32) + np.uint32(firsts)
                own = np.repeat(strip.rows, np.diff(strip.starts)) + rows.start
                found.append(Entries(np.insert(others.T, mode, own, axis=0), strip.values / x.scale))
            for array, expected in zip(merge(*Entries.joined(found)), entries, strict=True):
                np.testing.assert_array_equal(array, expected)
