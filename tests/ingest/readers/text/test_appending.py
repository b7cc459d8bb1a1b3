import gzip
import json
import os
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tensormill as tm
from document_files import docx, paragraph, pdf, zipped
from support import cells
from tensormill.ingest.append.ordering import in_order
from tensormill.ingest.formats.documents.extracted import NEEDS_EXTRA, UnreadableError
from tensormill.ingest.formats.documents.isolation import extract_in_child

pytestmark = pytest.mark.filterwarnings("ignore::tensormill.TensormillWarning")
WORDS = ["run", "runs", "running", "fox", "foxes", "hen", "hens", "Paris", "elks", "http://a.org/b", "7"]


def outcome(x):
    """Return all that must equal a fresh ingest's."""
    modes, contents = range(len(x.shape)), x.data.contents
    return {
        "labels": [list(x.labels[mode]) for mode in modes],
        "columns": [[(name, list(values)) for name, values in x.columns(mode).items()] for mode in modes],
        "cells": cells(x),
        "texts": contents and contents.texts_at(np.arange(x.shape[1])),
        "tokens": x.data.recipe.text,
    }


@pytest.fixture
def parsed(monkeypatch):
    """The bytes of each file that is parsed."""
    seen = []

    def counted(kind, data, encoding):
        seen.append(data)
        return extract_in_child(kind, data, encoding)

    monkeypatch.setattr("tensormill.ingest.readers.text.whole_files.extract_in_child", counted)
    return seen


@pytest.fixture
def append(tmp_path):
    return lambda paths, **options: tm.ingest_text(paths, tmp_path / "x.zarr", append=True, **options)


class Collection:
    """A folder that changes at random. Its twin has the same files, and also those that were deleted."""

    def __init__(self, root, seed, has_tables, has_files, has_ids):
        self.live, self.twin, self.random = root / "live", root / "twin", random.Random(seed)
        self.kinds = [*(["jsonl", "csv", "parquet"] if has_tables else [])]
        self.kinds += ["txt", "pdf", "docx", "html", "zip"] if has_files else []
        self.files, self.rows, self.made, self.has_ids = [], {}, 0, has_ids

    def text(self):
        self.made += 1
        words = self.random.choices(WORDS, k=self.random.choice([3, 20, 400]))
        gaps = self.random.choices(
            [" ", " interest rate ", ". ", "\n\n", "\f", "\f \f"], [40, 4, 2, 1, 1, 1], k=400
        )
        return f"w{self.made} " + "".join(map("".join, zip(words, gaps, strict=False)))

    def row(self):
        day = self.random.choice(["2024-01-05", "2024-02-06", "2024-04-07"])
        row = {"text": self.text(), "title": self.random.choice(WORDS), "date": day}
        row |= {
            "places": self.random.choice(["Paris;Rome", "Oslo", ""]),
            "lang": self.random.choice(["en", "fr"]),
        }
        return row | ({"id": f"r{self.made}"} if self.has_ids else {})

    def name(self, kind):
        self.made += 1
        folder, day = self.random.choice(["a", "a", "a/b", "c"]), self.random.choice(["", " 2024-03-01"])
        return f"{folder}/{self.random.choice('klm')}{self.made}n{day}.{kind}"

    def content(self, name, *, grows=False):
        kind, text = name.rpartition(".")[2], self.text()
        if kind in ("jsonl", "csv", "parquet"):
            rows = self.rows[name] = [*(self.rows[name] if grows else []), self.row(), self.row()]
            if kind == "parquet":
                pq.write_table(pa.Table.from_pylist(rows), sink := pa.BufferOutputStream())
                return sink.getvalue().to_pybytes()
            quoted = [",".join(f'"{cell}"' for cell in row) for row in (rows[0], *map(dict.values, rows))]
            return "".join(
                f"{line}\n" for line in (quoted if kind == "csv" else map(json.dumps, rows))
            ).encode()
        pages = [" ".join(page.split()[:12]) for page in text.split("\f")]
        return {
            "txt": lambda: text.encode(),
            "html": lambda: f"<title>{pages[0]}</title><p>{text}".encode(),
            "pdf": lambda: pdf(*pages, Author="Ann", CreationDate="D:20240201"),
            "docx": lambda: docx(paragraph(" ".join(pages))),
            "zip": lambda: zipped({"z 2024-01-09.txt": text, "y.pdf": pdf("owl", Title="Night")}),
        }[kind]()

    def put(self, name, content):
        for root in (self.live, self.twin):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)

    def add(self, kind=None):
        self.files.append(name := self.name(kind or self.random.choice(self.kinds)))
        self.put(name, self.content(name))
        return name

    def change(self, name):
        action = self.random.choice(["edit", "grow", "rename", "delete"])
        if action == "delete" and self.has_documents(name) and len(self.files) > 1:
            (self.live / name).unlink()
            self.files.remove(name)
        elif action == "rename":
            self.files[self.files.index(name)] = new = self.name(name.rpartition(".")[2])
            self.put(new, (self.live / name).read_bytes())
            self.rows[new] = self.rows.get(name)
            for root in (self.live, self.twin):
                (root / name).unlink()
        else:
            self.put(name, self.content(name, grows=action == "grow"))

    def has_documents(self, name):
        return " 2024" in name or not name.endswith(("txt", "html", "docx"))


CASES = [
    ("both", {}),
    ("both", {"min_df": 2, "max_df": 14, "max_terms": 9, "text": "title,text"}),
    ("both", {"by": "date:month", "phrases": True, "keep": "none"}),
    ("both", {"split": "passage", "text": "text,title"}),
    ("files", {"split": "page", "by": "date:weekday", "id": "none"}),
    ("numbered", {"split": "passage", "by": "title"}),
    (
        "tables",
        {"entities": "place=places", "language_column": "lang", "keep": "title", "by": "date:weekday"},
    ),
]


def follow_changes(root, seed, inputs, options, nights, where):
    files = Collection(root, seed, inputs != "files", inputs in ("both", "files"), inputs != "numbered")
    named, store = files.live, root / "x.zarr"
    files.add("csv" if inputs != "files" else "pdf")
    tm.ingest_text(named, store, **options, **where)
    for _ in range(nights):
        changing = files.random.sample(files.files, min(3, len(files.files)))
        named = files.live / files.add()
        if files.random.random() < 0.7:
            named = files.live
            files.add()
            for name in changing:
                files.change(name)
        x = tm.ingest_text(named, store, append=True, **options, **where)
        assert outcome(x) == outcome(tm.ingest_text(files.twin, **options))


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", len(CASES)))))
def test_any_changes_give_the_tensor_of_a_fresh_ingest(tmp_path, seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr("tensormill.ingest.io.text_files.CHUNK_BYTES", 1 << 16)
    follow_changes(tmp_path, seed, *CASES[seed % len(CASES)], 4, {"threads": 2})


def test_changes_on_a_cluster(tmp_path, cluster):
    follow_changes(tmp_path, 3, *CASES[3], 2, {"scheduler": cluster.scheduler_address})


def test_no_unchanged_file_is_parsed_again(write, append, parsed, tmp_path):
    files = {
        "a.pdf": pdf("fox", CreationDate="D:20240201"),
        "b 2024-03-01.docx": docx(paragraph("hen")),
        "c.zip": zipped({"d.pdf": (zipped_pdf := pdf("owl", CreationDate="D:20240101"))}),
        "scan.pdf": pdf(""),
        "undated.pdf": pdf("elk"),
    }
    for name, content in files.items():
        write(f"d/{name}", content)
    folder = tmp_path / "d"
    tm.ingest_text(folder, tmp_path / "x.zarr", by="date:month")
    parsed.clear()
    write("d/a.pdf.gz", gzip.compress(files["a.pdf"]))
    (folder / "a.pdf").unlink()
    write("d/c.zip", zipped({"d.pdf": zipped_pdf, "e 2024-02-02.txt": "ant"}))
    write("d/new.pdf", new := pdf("bee", CreationDate="D:20240301"))
    append(folder, by="date:month")
    x = append(folder, by="date:month")
    assert parsed == [new]
    assert x.summary["files_unread"] == {f"{folder}/scan.pdf": "no text layer, so it needs OCR"}
    assert x.summary["rows_skipped"]["no date"] == 1
    # Its new name dates it, and the store has never had its text.
    (folder / "undated.pdf").rename(folder / "2024-01-09.pdf")
    assert outcome(append(folder, by="date:month")) == outcome(tm.ingest_text(folder, by="date:month"))


def test_a_change_is_seen_although_size_and_time_stay(write, append):
    append(file := write("d/a.pdf", pdf("fox")))
    before = file.stat()
    os.utime(write("d/a.pdf", pdf("hen")), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert list(append(file).labels[0]) == ["hen"]


@pytest.mark.parametrize("reason", [NEEDS_EXTRA, "takes more than 120 seconds to parse"])
def test_a_file_is_tried_again_if_the_machine_was_at_fault(write, append, monkeypatch, reason):
    def refuse(*_):
        raise UnreadableError(reason)

    files = [write("a.txt", "fox"), write("b.pdf", pdf("hen"))]
    with monkeypatch.context() as patch:
        patch.setattr("tensormill.ingest.readers.text.whole_files.extract_in_child", refuse)
        assert append(files).shape[1] == 1
    assert list(append(files).labels[1]) == ["a.txt", "b.pdf"]


def jsonl(*texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts)


def test_the_summary_says_what_became_of_each_source(write, append, tmp_path):
    before = {"edited.txt": "ant", "gone.txt": "bee", "log.jsonl": jsonl("cat"), "old.txt": "dog"}
    for name, content in (before | {"export.jsonl": jsonl("elk", "fox"), "scan.pdf": pdf("")}).items():
        write(f"d/{name}", content)
    folder = tmp_path / "d"
    assert len(append(folder, id="none").summary["sources"]["added"]) == 6
    for name in ("gone.txt", "old.txt", "scan.pdf"):
        (folder / name).unlink()
    after = {
        "edited.txt": "gnu",
        "new.txt": "dog",
        "log.1.jsonl": jsonl("cat", "hen"),
        "log.jsonl": jsonl("jay"),
    }
    for name, content in (after | {"export.jsonl": jsonl("owl")}).items():
        write(f"d/{name}", content)
    with pytest.warns(tm.TensormillWarning, match=r"2 earlier document\(s\) of .*export.jsonl"):
        x = append(folder, id="none")
    assert {change: list(map(os.path.basename, names)) for change, names in x.summary["sources"].items()} == {
        "added": ["log.jsonl"],
        "replaced": ["edited.txt", "export.jsonl", "log.1.jsonl"],
        "kept": ["new.txt", "gone.txt"],
        "renamed": ["log.1.jsonl", "new.txt"],
        "gone": ["gone.txt"],
    }
    assert (x.summary["rows_removed"], x.summary["files_unread"]) == (2, {})
    assert list(x.labels[0]) == ["bee", "cat", "dog", "gnu", "hen", "jay", "owl"]
    assert any("gone.txt" in remark and "--withdraw" in remark for remark in x.summary["remarks"])
    for _ in range(2):
        x = append([], id="none", withdraw=str(folder / "gone.txt"))
        assert outcome(x) == outcome(tm.ingest_text(folder, id="none"))


def test_a_copy_is_added_and_ids_follow_the_common_folder(write, append):
    first = write("a/x.pdf", pdf("fox"))
    assert list(append(first).labels[1]) == ["x.pdf"]
    x = append(write("b/x.pdf", first.read_bytes()))
    assert (list(x.labels[1]), list(x.columns(1)["folder"])) == (["a/x.pdf", "b/x.pdf"], ["a", "b"])


def test_a_rare_term_comes_back_and_limits_may_change(write, append):
    assert list(append(write("a.jsonl", jsonl("fox hen", "fox owl")), min_df=2).labels[0]) == ["fox"]
    assert list(append(file := write("b.jsonl", jsonl("hen")), min_df=2).labels[0]) == ["fox", "hen"]
    assert list(append(file).labels[0]) == ["fox", "hen", "owl"]


def test_frames_are_always_added(append):
    append(frame := pa.table({"text": ["fox", "hen"]}))
    assert outcome(append(frame)) == outcome(tm.ingest_text([frame, frame]))


def test_a_collection_gains_a_language(write, append, tmp_path):
    write("en/s/a.txt", "the foxes")
    append([], in_language={"en": tmp_path / "en"})
    write("fr/a.jsonl", json.dumps({"id": "s/a.txt", "text": "les renards"}))
    append([], in_language={"fr": tmp_path / "fr"})
    x = append([], in_language={"en": write("en/s/0.txt", "hens")})
    assert outcome(x) == outcome(
        tm.ingest_text([], in_language={one: tmp_path / one for one in ("en", "fr")})
    )


def test_a_store_without_text_needs_all_its_sources(write, append, tmp_path):
    first, second = write("a.pdf", pdf("fox", Title="Secret")), write("b.txt", "hen")
    append(first, keep_text=False, keep="none")
    with pytest.raises(tm.InputError, match=r"--no-keep-text has no text.*a\.pdf"):
        append(second, keep_text=False, keep="none")
    x = append([first, second], keep_text=False, keep="none")
    assert (list(x.labels[0]), x.data.contents) == (["fox", "hen"], None)
    assert b"Secret" not in x.data.origin.arrays["sources/ledger"].read().tobytes()


def test_a_parallel_corpus_is_read_again(write, append, tmp_path):
    languages = {one: tmp_path / one for one in ("en", "fr")}
    for name in ("a", "b"):
        write(f"en/{name}.txt", f"fox {name}x"), write(f"fr/{name}.txt", "renard")
        x = append([], parallel=languages)
    assert outcome(x) == outcome(tm.ingest_text([], parallel=languages))


def test_other_options_and_other_stores_are_refused(write, append, tmp_path, monkeypatch):
    append(file := write("a.csv", "text,title\nfox,hen\n"))
    with pytest.raises(tm.InputError, match="stem is False and was True"):
        append(file, stem=False)
    with pytest.raises(tm.InputError, match=r"text is \['title'\] and was \['text'\]"):
        append(file, text="title")
    with monkeypatch.context() as patch:
        patch.setattr("tensormill.ingest.readers.text.ledger.LEDGER", "sources/other")
        tm.ingest_text(file, tmp_path / "x.zarr", overwrite=True)
    with pytest.raises(tm.InputError, match="an earlier version made it"):
        append(file)
    tm.ingest_table(file, tmp_path / "x.zarr", modes="text,title", overwrite=True)
    with pytest.raises(tm.InputError, match="not made by `ingest text`"):
        append(file)


def test_an_interrupted_append_leaves_the_old_store(write, append, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = outcome(append(write("a.txt", "fox")))
    monkeypatch.setattr("tensormill.ingest.readers.text.reader.commit_tensor", interrupt)
    with pytest.raises(KeyboardInterrupt):
        append(write("b.txt", "hen"))
    assert outcome(tm.open(tmp_path / "x.zarr")) == before


def test_a_job_appends(write, tmp_path):
    job = write(
        "job.toml", '[[steps]]\ncommand = "ingest text"\ninput = "d"\noutput = "x.zarr"\nappend = true\n'
    )
    first = write("d/a.txt", "fox")
    tm.run(job)
    first.unlink()
    write("d/b.txt", "hen")
    tm.run(job)
    assert list(tm.open(tmp_path / "x.zarr").labels[1]) == ["a.txt", "b.txt"]


@pytest.mark.parametrize(
    ("earlier", "given", "places", "expected"),
    [
        ("b", "a", [], "b a"),
        ("a c e", "a b d e", [], "a b c d e"),
        ("z/a z/c y", "z/b", ["z/"], "z/a z/b z/c y"),
        ("z/b y/b", "y/a y/b", ["y/", "z/"], "z/b y/a y/b"),
        ("b.txt", "a.txt", ["*.txt"], "a.txt b.txt"),
    ],
)
def test_files_take_the_order_of_a_fresh_ingest(earlier, given, places, expected):
    assert in_order(earlier.split(), given.split(), places) == expected.split()


def test_when_no_file_can_be_read_the_error_names_them(write):
    with pytest.raises(tm.InputError, match=r"1 no text layer, so it needs OCR \(.*scan\.pdf\)"):
        tm.ingest_text(write("d/scan.pdf", pdf("")))
