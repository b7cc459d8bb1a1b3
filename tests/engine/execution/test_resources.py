from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensormill.engine.execution.resources import INTERPRETER_BYTES, Resources, machine_memory
from tensormill.spec.options.base import ComputeOptions

FREE, LIMIT, V1_UNLIMITED = 64 << 30, 700 << 20, 9223372036854771712
SYSTEMS = {
    "v2 container": ("0::/\n", {"memory.max": LIMIT, "memory.high": "max"}, LIMIT),
    "v2 batch job": ("0::/job/step\n", {"job/memory.max": LIMIT, "job/step/memory.max": "max"}, LIMIT),
    "v2 throttled": ("0::/a:b.scope\n", {"a:b.scope/memory.high": LIMIT}, LIMIT),
    "v1 container": (
        "5:cpu,cpuacct:/docker/ab\n4:memory:/docker/ab\n1:name=systemd:/docker/ab\n",
        {"memory/memory.limit_in_bytes": LIMIT},
        LIMIT,
    ),
    "v1 batch job beside v2": (
        "4:memory:/slurm/job/step\n3:cpuset:/other\n0::/user.slice\n",
        {
            "memory/memory.limit_in_bytes": V1_UNLIMITED,
            "memory/slurm/job/memory.limit_in_bytes": LIMIT,
            "memory/slurm/job/step/memory.limit_in_bytes": 2 * LIMIT,
            "memory/other/memory.limit_in_bytes": 1,
        },
        LIMIT,
    ),
    "v1 with joined controllers": ("2:cpu,memory:/a\n", {"cpu,memory/a/memory.limit_in_bytes": LIMIT}, LIMIT),
    "v1 unlimited": ("4:memory:/\n", {"memory/memory.limit_in_bytes": V1_UNLIMITED}, None),
    "no cgroups": (None, {}, None),
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_default_limit_is_the_least_of_the_control_groups(system, tmp_path, monkeypatch):
    memberships, files, limit = SYSTEMS[system]
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    if memberships:
        (tmp_path / "memberships").write_text(memberships)
    monkeypatch.setattr("tensormill.engine.execution.resources._MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr("tensormill.engine.execution.resources._CGROUPS", tmp_path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=FREE))
    assert machine_memory() == (limit or FREE + INTERPRETER_BYTES)


@given(st.integers(0, 10**13), st.booleans())
def test_a_named_limit_is_enough_when_it_is_typed_back(array_bytes, shares_memory):
    resources = Resources(1, 1, 0, shares_memory)
    typed = ComputeOptions(memory_limit=resources.named_limit_for(array_bytes).replace(",", "")).memory_limit
    assert array_bytes <= replace(resources, memory=typed).usable
    assert typed <= 1.1 * resources.limit_for(array_bytes)
