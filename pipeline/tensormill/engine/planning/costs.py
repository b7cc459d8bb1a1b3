"""What a plan will cost: the figures of a dry run."""

from collections.abc import Iterator
from typing import Any

from tensormill.engine.execution.graph import Lane
from tensormill.engine.execution.resources import Resources
from tensormill.engine.planning.memory_plan import Requirements, strip_bytes
from tensormill.engine.planning.plan import Plan


def describe_plan(plan: Plan, nnz: int, requirements: Requirements, resources: Resources) -> dict[str, Any]:
    memory_plan = plan.memory_plan
    on_disk = _panel_file_bytes(plan, requirements) if memory_plan.panel_rows else 0
    network = 0 if on_disk else sum(_network_bytes(plan, requirements, resources))
    streamed = nnz * strip_bytes(len(plan.axes)) if memory_plan.layer_entries else 0
    return {
        "kind": "plan",
        "shape": [axis.length for axis in plan.axes],
        "nnz": nnz,
        "workers": 0 if resources.shares_memory else resources.workers,
        "threads": resources.threads,
        "grid": list(map(len, plan.firsts)),
        "panels": [len(axis.lanes) for axis in plan.axes],
        "nonzeros_in": "scratch" if memory_plan.layer_entries else "memory",
        "factors_in": "scratch" if memory_plan.panel_rows else "memory",
        "memory_bytes": min(resources.memory, resources.limit_for(memory_plan.memory)),
        "memory_limit_bytes": resources.memory,
        "scratch_bytes": memory_plan.scratch,
        "network_bytes_per_sweep": requirements.passes * network,
        "scratch_bytes_per_sweep": requirements.passes * (on_disk + streamed),
    }


def _network_bytes(plan: Plan, requirements: Requirements, resources: Resources) -> Iterator[int]:
    """Yield the bytes of each panel's partial products, sent to its owner, and of its rows, sent back."""

    def worker(lane: Lane) -> int:
        return (lane or 0) // resources.threads % resources.workers

    for mode, axis in enumerate(plan.axes):
        adders = {(job.rows, job.lane) for cell in plan.cells for job in cell.jobs[mode]}
        for rows, owner in zip(axis.ranges, axis.lanes, strict=True):
            others = [worker(lane) for added, lane in adders if rows.start in added]
            others = [other for other in others if other != worker(owner)]
            yield len(rows) * len(others) * requirements.product_row_bytes
            yield len(rows) * len(set(others)) * requirements.row_bytes


def _panel_file_bytes(plan: Plan, requirements: Requirements) -> int:
    """Return the bytes of a pass: blocks read other modes' panels; factors and products are written."""
    reads = sum(len(rows) for cell in plan.cells for rows in cell.rows) * (len(plan.axes) - 1)
    return (reads + 3 * sum(axis.length for axis in plan.axes)) * requirements.row_bytes
