import gzip
import tarfile

import fsspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from document_files import docx, paragraph, pdf, pptx, zipped
from support import cells
from tensormill.ingest.readers.text.splitting import passages

RAW = {"stem": False, "stop_words": False}
FILES = {
    "2024-03-05_minutes.PDF": pdf("red", "", "fox"),
    "b.docx.gz": gzip.compress(docx(paragraph("hen"))),
    "bare": pdf("owl", Title="Night", Author="Ann", CreationDate="D:20240401"),
    "cut.pdf.gz": gzip.compress(pdf("elk"))[:-20],
    "notes 2024-04-09.txt": b"<b>",
    "scan.pdf": pdf(""),
}


def columns(x):
    return {name: list(values) for name, values in x.columns(1).items()}


@pytest.fixture
def folder(write, tmp_path):
    for name, content in FILES.items():
        write(f"d/{name}", content)
    return tmp_path / "d"


def test_real_files_that_need_a_password_or_ocr_are_named(data, ingest):
    formats = [one for one in (data / "documents").iterdir() if one.is_dir() and one.name != "licenses"]
    with pytest.warns(tm.TensormillWarning) as warned:
        x = ingest("text", formats)
    unread = {path.rpartition("/")[2]: reason for path, reason in x.summary["files_unread"].items()}
    assert unread == {
        "libreoffice-writer-password.pdf": "encrypted",
        "testWORD_protected_passtika.docx": "encrypted",
        "testOCR.pdf": "no text layer, so it needs OCR",
        "loremipsum-flat.pdf": "no text layer, so it needs OCR",
    }
    for name, reason in unread.items():
        assert any(name in str(one.message) and reason in str(one.message) for one in warned)
    assert (x.shape[1], x.summary["empty_documents"]) == (46, 0)


def test_what_browsers_and_windows_leave_in_a_folder_gives_no_terms(write, tmp_path, ingest):
    files = {
        "a.html": b"<p>fox",
        "a_files/jquery.js.download": b"var x",
        "a_files/css": b"p {margin: 0}",
        "a_files/notes.txt": b"hen",
        "desktop.ini": "[.ShellClassInfo]".encode("utf-16"),
        "index.php": b"\n<!DOCTYPE html><div class=x>owl",
        "own.js": b"elk",
        "z.zip": zipped({"~$b.docx": "Ann"}),
    }
    for name, content in files.items():
        write(f"d/{name}", content)
    x = ingest("text", tmp_path / "d", **RAW)
    assert set(x.labels[0]) == {"fox", "hen", "owl", "elk"}
    unread = {path.rpartition("/")[2] for path in x.summary["files_unread"]}
    assert unread == {"jquery.js.download", "css", "desktop.ini"}


def test_an_archive_that_cannot_be_opened_is_skipped_among_other_documents(write, tmp_path):
    whole = zipped({"b.txt": "hen"})
    locked = bytearray(whole)
    locked[whole.index(b"PK\1\2") + 8] |= 1
    first, cut = write("d/a.txt", b"fox"), write("d/cut.zip", whole[:40])
    write("d/locked.zip", bytes(locked))

    def append(source):
        return tm.ingest_text(source, tmp_path / "x", append=True, **RAW)

    for source in (tmp_path / "d", first):
        reasons = list(append(source).summary["files_unread"].values())
        assert reasons == ["cannot read it: File is not a zip file", "cannot read it: it is encrypted"]
    with pytest.raises(tm.InputError, match=r"cannot read .*cut\.zip"):
        append(cut)
    cut.write_bytes(whole)
    assert set(cells(append(tmp_path / "d"))) == {("fox", "a.txt"), ("hen", "cut.zip/b.txt")}


def test_a_folder_of_documents(folder, ingest, where):
    x = ingest("text", folder, **RAW, **where)
    ids = ["2024-03-05_minutes.PDF", "b.docx", "bare", "notes 2024-04-09.txt"]
    assert set(cells(x)) == {
        ("red", ids[0]),
        ("fox", ids[0]),
        ("hen", ids[1]),
        ("owl", ids[2]),
        ("b", ids[3]),
    }
    assert columns(x) == {
        "title": ["2024-03-05 minutes", "b", "Night", "notes 2024-04-09"],
        "author": ["", "", "Ann", ""],
        "date": ["2024-03-05", "", "2024-04-01", "2024-04-09"],
    }
    assert list(x.summary["files_unread"]) == [f"{folder}/cut.pdf.gz", f"{folder}/scan.pdf"]
    assert sum(x.summary["rows_skipped"].values()) == 2


def test_archives_and_remote_stores_agree_with_a_folder(folder, write, ingest, tmp_path):
    (folder / "cut.pdf.gz").unlink()
    with tarfile.open(tmp_path / "d.tgz", "w:gz") as archive:
        archive.add(folder, "d")
    in_zip = write("d.zip", zipped({file.name: file.read_bytes() for file in folder.iterdir()}))
    fsspec.filesystem("memory").put(str(folder), remote := f"memory://{tmp_path.name}", recursive=True)
    expected = ingest("text", folder)
    for source in (tmp_path / "d.tgz", in_zip, remote):
        x = ingest("text", source)
        assert (cells(x), columns(x)) == (cells(expected), columns(expected))


def test_metadata_can_be_a_mode_and_text(folder, ingest):
    x = ingest("text", folder, text="title,text", by="date:month", **RAW)
    assert {("night", "bare", "2024-04"), ("minutes", "2024-03-05_minutes.PDF", "2024-03")} < set(cells(x))
    assert columns(x)["title"] == ["2024-03-05 minutes", "Night", "notes 2024-04-09"]
    assert x.summary["rows_skipped"]["no date"] == 1


def test_a_table_of_any_name_still_has_its_own_title(write, ingest):
    x = ingest("text", write("d.txt", "Exported today\ntitle\ttext\nred\tfox\n"), text="title,text")
    assert cells(x) == {("red", "1"): 1, ("fox", "1"): 1}


def test_large_files_are_skipped_and_only_the_first_are_named(folder, ingest, monkeypatch):
    monkeypatch.setattr("tensormill.ingest.readers.text.whole_files.MAX_FILE_BYTES", 100)
    monkeypatch.setattr("tensormill.ingest.formats.batches.MAX_UNREAD_NAMED", 2)
    summary = ingest("text", folder, **RAW).summary
    assert (summary["rows_skipped"], len(summary["files_unread"])) == ({"larger than 0 MiB": 5}, 2)


def test_pages_are_documents_and_new_files_are_split_alike(folder, write, ingest, tmp_path):
    x = ingest("text", folder, split="page", keep="author", **RAW)
    first = "2024-03-05_minutes.PDF"
    assert {("red", f"{first}#page=1"), ("fox", f"{first}#page=3")} < set(cells(x))
    assert columns(x) == {
        "author": ["", "", "", "Ann", ""],
        "part_of": [first, first, "b.docx", "bare", "notes 2024-04-09.txt"],
        "page": ["1", "3", "1", "1", "1"],
    }
    model = tm.svd(x, 2, output=tmp_path / "index.zarr")
    files = [write("new/talk.pptx", pptx("fox", "hen")), write("new/bad.pdf", b"")]
    with pytest.warns(tm.TensormillWarning, match="broken, or not PDF.*bad.pdf"):
        vectors = tm.transform(model, files)
    assert list(next(iter(vectors.pieces()))["document"]) == ["talk.pptx#page=1", "talk.pptx#page=2"]


def test_rows_are_split_into_passages(write, ingest, cut, where):
    cut(16_000)
    long = " ".join(f"Sentence {number} has just a few words in it here." for number in range(50))
    rows = ["text,year", *(f"{text},200{at}" for at, text in enumerate([long, "", long, "fox"]))]
    x = ingest("text", write("d.csv", "\n".join(rows)), split="passage", **RAW, **where)
    wholes, numbers = "112334", "121121"
    assert list(x.labels[1]) == [f"{a}#passage={b}" for a, b in zip(wholes, numbers, strict=True)]
    years = [f"200{int(whole) - 1}" for whole in wholes]
    assert columns(x) == {"year": years, "part_of": [*wholes], "page": [""] * 6, "passage": [*numbers]}
    assert [cells(x)["sentence", f"3#passage={number}"] for number in (1, 2)] == [20, 30]


@pytest.mark.parametrize(
    ("content", "message"),
    [("id,text,Page\n1,a,2\n", "column 'Page'.*--keep"), ("id,text\n1,a\fb\n,c\n", "line 3: no id")],
)
def test_bad_rows_to_split(write, ingest, content, message):
    with pytest.raises(tm.InputError, match=message):
        ingest("text", write("d.csv", content), split="page")


@given(
    st.lists(st.tuples(st.integers(0, 400), st.sampled_from([". ", "\n\n", "\f", ".\f\f", " "])), max_size=12)
)
def test_passages_keep_every_word_and_know_their_page(runs):
    text = ""
    for length, end in runs:
        text += " ".join([f"Page{1 + text.count(chr(12))}"] * length) + end
    found = list(passages(text))
    assert [word for one in found for word in one.text.split()] == text.split()
    assert all(140 <= len(one.text.split()) <= 260 for one in found[:-1])
    assert all(len(one.text.split()) <= 300 for one in found)
    assert all(one.text.startswith((f"Page{one.page or 1}", ".")) for one in found)


def test_passages_end_with_a_paragraph_or_else_a_sentence():
    def lengths(text):
        return [len(one.text.split()) for one in passages(text)]

    assert lengths("Word " * 150 + "\n\n" + "Word " * 49 + "end. " + "Word " * 150) == [150, 200]
    assert lengths("Word " * 169 + "end. " + "Word " * 29 + "Dr. " + "Word " * 150) == [170, 180]
    assert [len(one.text) for one in passages(("字" * 99 + "。") * 9)] == [400, 500]


def test_add_warns_once_of_an_unread_file(write, tmp_path):
    index = tm.svd(tm.ingest_text([write("a.txt", "fox hen"), write("b.txt", "hen owl")]), rank=1)
    with pytest.warns(tm.TensormillWarning) as warned:
        tm.add(index, [write("c.txt", "fox"), write("scan.pdf", pdf(""))], tmp_path / "more.zarr")
    assert [str(one.message).count("scan.pdf") for one in warned if "OCR" in str(one.message)] == [1]
