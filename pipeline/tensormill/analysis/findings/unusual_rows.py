"""What was unusual in a log: the findings of `anomalies`, with the cells behind them."""

import re
from collections.abc import Sequence

import numpy as np

from tensormill.analysis.findings.finding import Finding
from tensormill.analysis.findings.log import Log
from tensormill.analysis.findings.sentences import capitalised, during, period
from tensormill.analysis.labels import Item
from tensormill.recipes.columns import from_strings, positions_in

METHOD = (
    "The total and each busy label are followed through time, and compared with the same place in earlier "
    "weeks or other cycles."
)
_LEAST_BURST, _NEIGHBOURS = 1.5, 100
_BIN = re.compile(r"; (\d{4}[-\dTWQ: ]*?) has ")
"""The label of a finding's strongest bin."""
_AFTER_A_SHIFT = 28
"""The bins whose cells are cited for what has no end."""


def unusual_rows(log: Log, rows: Sequence[Item]) -> list[Finding]:
    assert log.time is not None
    rows = [row for row in rows if row["kind"] != "slice"]  # An unusual mix has no amount to state.
    time, modes = log.modes[log.time], [mode.name for mode in log.modes]
    unit = time.unit
    assert unit
    bins, times = np.arange(time.length), time.texts().tolist()
    known = {at: from_strings(log.modes[at].texts().tolist()) for at in log.labelled}
    blocks, subjects = [], []
    for row in rows:
        first = times.index(row["time"])
        last = times.index(row["until"]) if row["until"] else first + _AFTER_A_SHIFT - 1
        labels = {modes.index(name): from_strings(texts) for name, texts in row["labels"].items()}
        own = {at: positions_in(texts, known[at]) for at, texts in labels.items()}
        blocks.append(log.block(own) | {log.time: (bins >= first) & (bins <= last)})
        who = " with ".join(log.named(at, own[at]) for at in own) or log.whole
        subjects.append((who, sum(map(len, own.values())) > 1))
    findings = []
    for row, block, (who, is_plural), counted in zip(rows, blocks, subjects, log.count(blocks), strict=True):
        if (
            row["kind"] == "burst"
            and row["labels"]
            and not _stands_out(row, counted.by_time, block[log.time])
        ):
            continue
        what = _BIN.sub(lambda found: f"; {period(found[1], unit)} has ", row["what"])
        verb, _, rest = (what if row["until"] is None else f"has {what}").partition(" ")
        verb = {"has": "have"}.get(verb, verb[:-1]) if is_plural else verb
        sentence = f"{capitalised(during(row['time'], row['until'], unit))}, {who} {verb} {rest}."
        details = [] if len(counted.cells.values) else ["No row of theirs has an amount in that time."]
        series = log.series(counted.by_time, block[log.time])
        evidence = log.evidence(counted.cells)
        findings.append(
            Finding(f"unusual-{row['id']}", sentence, row["found"], details, evidence, series=series)
        )
    return findings


def _stands_out(burst: Item, amounts: np.ndarray, during: np.ndarray) -> bool:
    """Return whether a burst of some labels is large, and above nearly all of their other bins around it.

    The labels were chosen for being high, and some of many are so on any day.
    """
    first, last = np.flatnonzero(during)[[0, -1]]
    around = np.append(amounts[max(0, first - _NEIGHBOURS) : first], amounts[last + 1 :][:_NEIGHBOURS])
    is_large = burst["found"] >= _LEAST_BURST * burst["usual"]
    return bool(is_large and amounts[during].max() > np.quantile(around, 0.95))
