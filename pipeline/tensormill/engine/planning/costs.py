"""What a plan will cost: the figures of a dry run."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tensormill.engine.execution.graph import Lane
from tensormill.engine.execution.resources import Resources
from tensormill.engine.planning.exchange_costs import SECONDS_PER_BYTE, SECONDS_PER_MESSAGE, SECONDS_PER_ORDER
from tensormill.engine.planning.memory_plan import Requirements, strip_bytes
from tensormill.engine.planning.plan import Plan, row_cost
from tensormill.kernels.buffers import padded_width
from tensormill.kernels.strips import scratch_bytes
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData

_LINK_BYTES_PER_SECOND = 1.25e9
_SECONDS_PER_ELEMENT = 0.135e-9
"""Of a factor row that a product reads, if the factors are far larger than the caches."""
_SECONDS_PER_STEP = 8e-6


class SweepCost(NamedTuple):
    """The seconds of a sweep's parts, and what all workers together send each other."""

    products: float
    network: float = 0
    exchange: float = 0
    """A worker's processor time for sending and receiving."""
    caller: float = 0
    """The time to describe the sweep and hand it out."""
    network_bytes: int = 0
    messages: int = 0

    @property
    def seconds(self) -> float:
        return self.products + self.network + self.exchange + self.caller


def describe_plan(
    plan: Plan, tensor: TensorData, requirements: Requirements, resources: Resources
) -> dict[str, Any]:
    memory_plan, nnz = plan.memory_plan, tensor.nnz
    on_disk = _panel_file_bytes(plan, requirements) if memory_plan.panel_rows else 0
    cost, order = sweep_cost(plan, nnz, requirements, resources), len(plan.axes)
    streamed = nnz * min(strip_bytes(order), scratch_bytes(order)) if memory_plan.layer_entries else 0
    return {
        "kind": "plan",
        "shape": [axis.length for axis in plan.axes],
        "nnz": nnz,
        "workers": 0 if resources.shares_memory else resources.workers,
        "sweeping_workers": 0 if resources.shares_memory else _workers_of(plan, resources),
        "threads": resources.threads,
        "grid": list(map(len, plan.firsts)),
        "panels": [len(axis.lanes) for axis in plan.axes],
        "nonzeros_in": "scratch" if memory_plan.layer_entries else "memory",
        "factors_in": "scratch" if memory_plan.panel_rows else "memory",
        "memory_bytes": min(resources.memory, resources.limit_for(memory_plan.memory)),
        "memory_limit_bytes": resources.memory,
        "scratch_bytes": memory_plan.scratch,
        "network_bytes_per_sweep": cost.network_bytes,
        "exchange_seconds_per_sweep": cost.seconds - cost.products,
        "whole_copies": _whole_copies(plan, tensor.modes, requirements) if resources.workers > 1 else {},
        "scratch_bytes_per_sweep": requirements.passes * (on_disk + streamed),
    }


def _whole_copies(plan: Plan, modes: Sequence[Mode], requirements: Requirements) -> dict[str, int]:
    """Return the bytes of the factors whose modes the grid does not cut, and of the model's own copies."""
    uncut = {
        f"the factor of {mode.name}": mode.length * requirements.row_bytes
        for mode, firsts, jobs in zip(modes, plan.firsts, plan.cells[0].jobs, strict=True)
        if plan.exchanges_rows and len(firsts) == 1 and jobs
    }
    return uncut | dict(requirements.whole_copies)


def sweep_cost(plan: Plan, nnz: int, requirements: Requirements, resources: Resources) -> SweepCost:
    """Return the cost of a sweep that takes each mode's product, solves its rows and sums a Gram matrix."""
    order, workers = len(plan.axes), _workers_of(plan, resources)
    reads = nnz * order * (order - 1) + sum(axis.length for axis in plan.axes) * row_cost(requirements)
    lanes = len({job.lane for cell in plan.cells for jobs in cell.jobs for job in jobs})
    products = reads * padded_width(requirements.width) * _SECONDS_PER_ELEMENT / lanes
    if resources.shares_memory or plan.memory_plan.panel_rows:
        return SweepCost(requirements.passes * products)
    sent, messages, steps = (requirements.passes * total for total in _traffic(plan, requirements, resources))
    return SweepCost(
        requirements.passes * products,
        network=sent / workers / _LINK_BYTES_PER_SECOND,
        exchange=SECONDS_PER_ORDER + (messages * SECONDS_PER_MESSAGE + sent * SECONDS_PER_BYTE) / workers,
        caller=workers * SECONDS_PER_ORDER + steps * _SECONDS_PER_STEP,
        network_bytes=sent,
        messages=messages,
    )


def _worker(lane: Lane, resources: Resources) -> int:
    return (lane or 0) // resources.threads % resources.workers


def _workers_of(plan: Plan, resources: Resources) -> int:
    return len({_worker(cell.lane, resources) for cell in plan.cells})


def _traffic(plan: Plan, requirements: Requirements, resources: Resources) -> tuple[int, int, int]:
    """Return a pass's bytes and messages between workers, if blocks touch all their rows; and its steps.

    A panel's partial products go to its owner, and its rows come back. Its Gram matrix goes to the first
    worker, and the inverse of all comes back. A lane sends one message to each worker at a time.
    """
    sent = messages = steps = 0
    for mode, axis in enumerate(plan.axes):
        adders = {(job.rows, job.lane) for cell in plan.cells for job in cell.jobs[mode]}
        inward, outward = set(), set()
        for rows, lane in adders:
            for at in axis.panels_in(rows):
                steps += 1
                height, owner = axis.cuts[at + 1] - axis.cuts[at], _worker(axis.lanes[at], resources)
                if (adder := _worker(lane, resources)) != owner:
                    sent += height * requirements.product_row_bytes
                    sent += 0 if (at, adder) in outward else height * requirements.row_bytes
                    inward.add((lane, owner))
                    outward.add((at, adder))
        owners = {lane for lane in axis.lanes if _worker(lane, resources)}
        messages += len(inward) + len({(axis.lanes[at], adder) for at, adder in outward})
        messages += len(owners) + len({_worker(lane, resources) for lane in owners})
        steps += 2 * len(adders) + 3 * len(axis.lanes)
    return sent, messages, steps


def _panel_file_bytes(plan: Plan, requirements: Requirements) -> int:
    """Return the bytes of a pass: blocks read other modes' panels; factors and products are written."""
    reads = sum(len(rows) for cell in plan.cells for rows in cell.rows) * (len(plan.axes) - 1)
    return (reads + 3 * sum(axis.length for axis in plan.axes)) * requirements.row_bytes
