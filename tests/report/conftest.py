import json
import os
import shutil
import signal
import subprocess
from functools import cache
from itertools import count

import numpy as np
import pytest

import tensormill as tm

HOSTILE = [
    "<script>window.pwned=1</script>",
    "</script><img src=x onerror=pwned=1>",
    "</text></svg><b id=pwned>",
    "\"><!-- ' &amp; {{ 7*7 }}",
    r"$\frac{a}{b$ and $x^2$",
    "=SUM(A1:A9)",
    "مرحبا بالعالم",
    "שלום",
    "東京タワー",
    "\u202eevil\x1b[31m\nnext",
    "_Zoë",
    "W" * 5000,
]
TOPICS = ["ship cargo dock tide crew", "pear plum fruit bark leaf", "actor script prop drama mask"]
SPANISH = [
    "barco carga muelle marea gente",
    "pera ciruela fruta corteza hoja",
    "teatro guion objeto obra careta",
]
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe --window-size=1200,900"
)


def write_lines(file, records):
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return file


def traffic():
    """Three teams with hostile names, each busy in its own third of 36 months. One bursts in June 2020."""
    team, season = np.arange(12) % 3, np.arange(36) // 12
    rates = (team[:, None] == team)[:, :, None] * (1 + 4 * (team[:, None, None] == season)) + 0.1
    rates[np.ix_(team == 0, team == 1)] += 1
    rates[np.ix_(team == 1, team == 1, [5])] += 30
    months = np.datetime_as_string(np.datetime64("2020-01") + np.arange(36))
    labels = {"<i>from</i> $a$": HOSTILE, "to": HOSTILE, "month": months}
    return tm.tensor(np.random.default_rng(0).poisson(rates), labels=labels)


@pytest.fixture(scope="session")
def stores(tmp_path_factory):
    """A function from a kind of report to a small tensor or model of that kind."""
    folder, generator = tmp_path_factory.mktemp("stores"), np.random.default_rng(0)
    words = generator.integers(5, size=(45, 12))
    texts = {
        language: [" ".join(np.array(topics[at % 3].split())[chosen]) for at, chosen in enumerate(words)]
        for language, topics in (("en", TOPICS), ("es", SPANISH))
    }

    def text():
        records = [
            {"id": at, "title": HOSTILE[at % 12], "text": text, "tag": [HOSTILE[at % 9]]}
            for at, text in enumerate(texts["en"])
        ]
        return tm.ingest_text(
            write_lines(folder / "a.jsonl", records), folder / "text.zarr", entities="tag=tag"
        )

    files = {
        language: write_lines(
            folder / f"{language}.jsonl", [{"id": at, "text": text} for at, text in enumerate(lines)]
        )
        for language, lines in texts.items()
    }

    def series():
        values = generator.normal(size=(12, 120))
        for leader in (0, 6):
            values[leader + 1 : leader + 6, 1:] += 2 * values[leader, :-1]
        return tm.tensor(values, labels={"series": HOSTILE, "year": list(map(str, range(1900, 2020)))})

    side = tm.tensor(np.eye(3)[np.arange(12) % 3], labels={"to": HOSTILE, "trait": HOSTILE[:3]})
    makers = {
        "tensor": lambda: traffic().save(folder / "traffic.zarr"),
        "text": text,
        "cp": lambda: tm.cp(store("tensor"), 3, starts=2),
        "dedicom": lambda: tm.dedicom(store("tensor"), 3, starts=1, max_iter=30),
        "tucker": lambda: tm.tucker(store("tensor"), "3,3,2"),
        "parafac2": lambda: tm.parafac2(store("tensor"), 3, slices="to", columns="month", max_iter=10),
        "cmtf": lambda: tm.cmtf(store("tensor"), 3, side=side, max_iter=10),
        "communities": lambda: tm.communities(store("tensor"), rank=3, starts=1),
        "lsi": lambda: tm.svd(store("text"), 3),
        "multilingual": lambda: tm.tucker1(tm.ingest_text([], folder / "both.zarr", parallel=files), 6),
        "collection": lambda: tm.index(store("multilingual"), [], folder / "found.zarr", in_language=files),
        "lda": lambda: tm.lda(store("text"), 3, max_iter=20),
        "ctm": lambda: tm.ctm(store("text"), 3, max_iter=5),
        "granger": lambda: tm.granger(series(), 2, lags=1, resamples=0),
    }

    @cache
    def store(kind):
        return makers[kind]()

    store.hostile = HOSTILE
    return store


class Browser:
    """One tab, driven by the DevTools protocol over a pair of pipes."""

    def __init__(self, process):
        self._process, self._ids, self._unread = process, count(1), b""
        self._session, self.events = {}, []
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read(1 << 20)
            assert more, "the browser has stopped"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != request["id"]:
            pass
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, file):
        self.events.clear()
        self.call("Page.navigate", url=file.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(node => node.textContent)")

    def search(self, text):
        """Types into the box, and returns the cells of each hit."""
        self.evaluate("{ const box = document.getElementById('search'); box.focus(); box.select(); }")
        self.call("Input.insertText", text=text)
        return self.evaluate("[...hits.rows].map(row => [...row.cells].map(cell => cell.textContent))")

    def requests(self):
        urls = [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith("data:")]

    def complaints(self):
        return self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no chromium on PATH")
    flags = [*FLAGS.split(), f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    # The browser reads commands from descriptor 3, and answers on 4.
    line = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(line, start_new_session=True, **pipes) as process:
        try:
            yield Browser(process)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
