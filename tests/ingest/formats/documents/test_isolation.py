import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import tensormill as tm
from document_files import pdf
from tensormill.ingest.formats.documents import isolation

FAULTY = """
import ctypes, os, signal, sys, time
from tensormill.ingest.formats.documents import child, html

faults = {
    b"crash": lambda: ctypes.string_at(0),
    b"hang": lambda: time.sleep(60),
    b"greed": lambda: bytearray(3 << 30),
    b"chat": lambda: os.write(1, b"noise\\n"),
    b"stop": lambda: os.kill(os.getpid(), signal.SIGTERM),
}
read_html, sys.modules["pypdfium2"] = html.read_html, None
html.read_html = lambda data, encoding: (faults.get(data, int)(), read_html(data, encoding))[1]
child.serve()
"""


def parsers():
    return [child for child in psutil.Process().children() if "-P" in child.cmdline()]


@pytest.fixture
def faulty(monkeypatch):
    """Children that lack the extra, and whose parser of HTML does what the file says."""
    isolation.children.end_idle()
    monkeypatch.setattr(isolation, "_PROGRAM", ("-c", FAULTY))
    monkeypatch.setattr(isolation, "MAX_SECONDS", 1)
    yield
    isolation.children.end_idle()


def test_a_failing_parser_costs_only_its_file(faulty, write, ingest, tmp_path):
    for name in ("chat", "crash", "fine", "greed", "hang", "last"):
        write(f"d/{name}.html", name)
    write("d/a.pdf", pdf("a"))
    x = ingest("text", tmp_path / "d")
    assert list(x.labels[1]) == ["chat.html", "fine.html", "last.html"]
    assert x.summary["files_unread"] == {
        f"{tmp_path}/d/a.pdf": "needs pip install 'tensormill[documents]'",
        f"{tmp_path}/d/crash.html": "crashed its parser, or took too much memory",
        f"{tmp_path}/d/greed.html": "needs more than 2 GiB of memory",
        f"{tmp_path}/d/hang.html": "takes more than 1 seconds to parse",
    }


def test_a_stopped_parser_is_not_blamed_on_its_file(faulty):
    with pytest.raises(tm.RunError, match="SIGTERM"):
        isolation.extract_in_child("HTML", b"stop", "utf-8")


def test_threads_share_a_few_children_which_end_when_idle():
    texts = [f"page {number}" for number in range(40)]
    with ThreadPoolExecutor(2) as pool:
        read = pool.map(lambda text: isolation.extract_in_child("PDF", pdf(text), "utf-8").text, texts)
        assert list(read) == texts
    assert 1 <= len(running := parsers()) <= 2
    assert psutil.wait_procs(running, timeout=60)[1] == []


def test_a_script_needs_no_guard_and_leaves_no_child(write, tmp_path):
    script = """
import psutil, sys
from tensormill.ingest.formats.documents.isolation import extract_in_child
print(extract_in_child("HTML", b"<p>once", "utf-8").text, psutil.Process().children()[0].pid)
print(*{"numpy", "lxml", "pypdfium2", "selectolax"} & set(sys.modules))
"""
    write("here/json.py", "raise SystemExit('a file among the documents was run')")
    command = [sys.executable, write("script.py", script)]
    text, child = subprocess.check_output(command, cwd=tmp_path / "here", text=True).split()
    assert text == "once" and not psutil.pid_exists(int(child))
