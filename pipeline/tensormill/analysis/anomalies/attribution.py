"""Which labels, if few, are behind a finding of the whole log, although none stands out alone."""

from collections.abc import Sequence

import numpy as np

from tensormill.analysis.anomalies.counting import by_bin, reference_bins
from tensormill.analysis.anomalies.findings import Finding
from tensormill.analysis.anomalies.timeline import Timeline
from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.kernels.episodes import LEAST_RATIO
from tensormill.store.tensors import TensorData

_LEAST_Z = 2.5
_REST_RATIO = 1.1
_NEARLY_ALL, _FEW = 0.8, 0.5
"""The labels must have this share of the difference, and under this share of what is usual."""


def attribute(
    findings: Sequence[Finding],
    tensor: TensorData,
    time: int,
    timeline: Timeline,
    grain: float,
    executor: Executor,
) -> None:
    """Give a finding of the whole log the rows of one mode, if the other rows are as usual."""
    wholes = [finding for finding in findings if finding.sign and not finding.rows]
    modes = [at for at, length in enumerate(tensor.shape) if at != time and length > 1]
    weighted = []
    for finding in wholes:
        span, reference = (
            np.arange(finding.first, finding.last + 1),
            reference_bins(finding, findings, timeline),
        )
        wanted, known = (
            np.bincount(bins % timeline.period, minlength=timeline.period) for bins in (span, reference)
        )
        weighted += [
            (span, np.ones(len(span))),
            (reference, (wanted / known.clip(1))[reference % timeline.period]),
        ]
    if not wholes or not modes:
        return
    shared = executor.share(timeline.clock), executor.share(weighted)
    tallies = iter(executor.over(tensor, _row_sums, time, modes, *shared).tallies("counting"))
    for finding in wholes:
        found, usual = ([next(tallies) for _ in modes] for _ in range(2))
        parts = [_moved(*pair, finding.sign, grain) for pair in zip(found, usual, strict=True)]
        mode, (share, rows) = min(zip(modes, parts, strict=True), key=lambda pair: round(pair[1][0], 1))
        if share < _FEW:
            finding.rows = {mode: rows}


def _row_sums(
    entries: Entries,
    time: int,
    modes: list[int],
    clock: np.ndarray,
    weighted: list[tuple[np.ndarray, np.ndarray]],
) -> list[Tally]:
    """Return each mode's tally for each choice of bins and their weights."""
    in_bins, tallies = by_bin(entries, time, clock), []
    for bins, weights in weighted:
        chosen, slots = in_bins(bins)
        amounts = entries.values[chosen] * weights[slots]
        tallies += [Tally.of(entries.indices[mode, chosen], amounts) for mode in modes]
    return tallies


def _moved(found: Tally, usual: Tally, sign: int, grain: float) -> tuple[float, np.ndarray]:
    """Return the rows that moved, after their share of what is usual. That is 1 if the rest moved too."""
    rows = np.union1d(found.indices, usual.indices)
    more, less = (found.at(rows), usual.at(rows))[::sign]
    has_moved = (2 * (np.sqrt(more / grain) - np.sqrt(less / grain)) > _LEAST_Z) & (more > LEAST_RATIO * less)
    if not has_moved.any() or (more - less)[has_moved].sum() < _NEARLY_ALL * (more - less).sum():
        return 1.0, rows
    # Where all rows rise or fall together, the busiest pass the test and the others only lack the counts.
    rest = more[~has_moved].sum()
    if rest - _LEAST_Z * np.sqrt(grain * rest) > _REST_RATIO * less[~has_moved].sum():
        return 1.0, rows
    before = usual.at(rows[has_moved])
    order = np.lexsort((-more[has_moved], -before))
    return float(before.sum() / (usual.sums.sum() or 1)), rows[has_moved][order]
