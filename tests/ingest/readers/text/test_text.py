import csv
import gzip
import io
import json
import os
import re
import tarfile
import zipfile
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensormill as tm
from support import cells, command
from tensormill.ingest.readers.text.documents import listed_names
from tensormill.store.ragged import offsets_of, slices_of

RAW = {"stem": False, "stop_words": False}
TEXTS = {"b": 'Red fox, "red"\nhen', "a": "", "c": "# Blue\tfox"}
COUNTS = {("red", "b"): 2, ("fox", "b"): 1, ("hen", "b"): 1, ("blue", "c"): 1, ("fox", "c"): 1}


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def delimited(rows, separator=","):
    csv.writer(stream := io.StringIO(), delimiter=separator).writerows(rows)
    return stream.getvalue()


def parquet(records, **options):
    pyarrow.parquet.write_table(pa.Table.from_pylist(records), stream := io.BytesIO(), **options)
    return stream.getvalue()


def columns(x, mode=1):
    return {name: list(values) for name, values in x.columns(mode).items()}


@pytest.fixture
def text(write, ingest):
    def text(content, name="docs.jsonl", **options):
        content = jsonl(content) if isinstance(content, list) else content
        return ingest("text", write(name, content), **RAW | options)

    return text


RECORDS = [{"id": key, "text": body, "year": 2000 + at} for at, (key, body) in enumerate(TEXTS.items())]
ROWS = [["ID", "Text", "year"], *(list(record.values()) for record in RECORDS)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.jsonl", jsonl(RECORDS)),
        ("d.jsonl.gz", gzip.compress(jsonl(RECORDS).encode())),
        ("d.csv", delimited(ROWS)),
        ("d.CSV", "\ufeffAn export\r\n\r\n" + delimited(ROWS, ";")),
        ("d.tsv", delimited(ROWS, "\t")),
        ("d.parquet", parquet(RECORDS)),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_tables(text, name, content):
    x = text(content, name)
    assert (cells(x), x.modes) == (COUNTS, ("term", "document"))
    assert list(x.labels[1]) == ["b", "a", "c"]
    assert columns(x) == {"year": ["2000", "2001", "2002"]}
    assert (x.summary["rows_used"], x.summary["empty_documents"]) == (3, 1)


def test_a_folder_and_its_archives_agree(write, ingest, tmp_path):
    files = {"x/b.txt": TEXTS["b"].encode(), "x/a.txt": b"", "y/c.gz": gzip.compress(TEXTS["c"].encode())}
    files |= {"y/old.doc": b"\xd0\xcf\0fox", "y/photo.png": b"\x89PNG\0\0", ".hidden": b"fox"}
    with (
        zipfile.ZipFile(tmp_path / "d.zip", "w") as zipped,
        tarfile.open(tmp_path / "d.tgz", "w:gz") as tarred,
    ):
        for name, content in files.items():
            zipped.writestr(name, content)
            tarred.add(write(f"d/{name}", content), f"top/{name}")
    names = {"b": "x/b.txt", "c": "y/c"}
    for source in ("d", "d.zip", "d.tgz"):
        with pytest.warns(tm.TensormillWarning, match=r"(file was|files were) skipped .not a text file"):
            x = ingest("text", tmp_path / source, **RAW)
        assert cells(x) == {(term, names[key]): count for (term, key), count in COUNTS.items()}
        assert (list(x.labels[1]), columns(x)) == (["x/a.txt", "x/b.txt", "y/c"], {"folder": ["x", "x", "y"]})


def test_names_with_an_underscore_are_documents_unless_a_program_keeps_them(write, ingest, tmp_path):
    for name in ("_index.md", "_posts/a.md", "_SUCCESS", "_temporary/0/b.md"):
        write(f"site/{name}", "fox")
    assert list(ingest("text", tmp_path / "site").labels[1]) == ["_index.md", "_posts/a.md"]


def test_tables_in_an_archive_pool_their_columns(ingest, tmp_path):
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as zipped:
        zipped.writestr("1.csv", "id,text,Author\n1,fox,Ann\n")
        zipped.writestr("2.parquet", parquet([{"id": 2, "text": "hen", "author": "Bo", "tags": ["x"]}]))
        zipped.writestr("3.jsonl", "")
    x = ingest("text", tmp_path / "d.zip")
    assert cells(x) == {("fox", "1"): 1, ("hen", "2"): 1}
    assert columns(x) == {"Author": ["Ann", "Bo"], "tags": ["", '["x"]']}


def test_documents_without_ids_are_numbered(text):
    expected = {("fox", "1"): 1, ("hen", "3"): 1}
    assert cells(text("fox\r\n\r\nhen\r\n", "d.txt", format="lines")) == expected
    assert cells(text([{"text": "fox"}, {"text": None}, {"text": "hen"}])) == expected
    x = text("id,text\n7,fox\n7,\n7,hen\n", "d.csv", id="none")
    assert (cells(x), columns(x)) == (expected, {"id": ["7"] * 3})


def test_choosing_columns(text):
    records = [{"key": "k", "title": "red", "body": "fox", "raw": "é" * 900}]
    options = {"id": "key", "text": "title,body"}
    x = text(records, **options)
    assert (cells(x), columns(x)) == ({("red", "k"): 1, ("fox", "k"): 1}, {"raw": ["é" * 500]})
    assert "cut at 500" in x.summary["remarks"][-1]
    assert columns(text(records, keep="raw,title", **options)) == {"raw": ["é" * 900], "title": ["red"]}
    assert columns(text(records, keep="none", **options)) == {}
    assert cells(text("k\tred fox\n", "d.tsv", id=1, text="2")) == cells(x)


def test_prose_does_not_mislead_the_reader_of_tables(text):
    speech = 'id\ttext\n1\t"Come, fox\n2\tand hen."\n3\t"Go," it said\n'
    assert list(text(speech, "d.tsv").labels[1]) == ["1", "2", "3"]
    assert list(text(speech[: speech.index("3")], "d.tsv").labels[1]) == ["1", "2"]
    assert cells(text('id,text\n1,"a\ntext\nb"\n', "d.csv")) == {
        (word, "1"): 1 for word in ("a", "text", "b")
    }


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("d.csv", "id,text\n1,a\n2,b\n1,c\n", {}, r"'1' names several .*line 2; .*d.csv, line 4.*--id none"),
        ("d.csv", "id,text\n1,a\n ,b\n", {}, "line 3: no id"),
        ("d.csv", "id,body\n1,some text here\n", {}, "no column 'text' among 'id', 'body'.*--text"),
        ("d.csv", "id,text\n1,a\n2,b,c\n", {}, "line 3: 3 fields"),
        ("d.csv", "id,text\n1,...\n", {}, "no document has a term"),
        ("d.csv", "", {}, "no entries"),
        ("d.csv", "id,text\n1,a\n", {"min_df": 2}, "frequency limits"),
        ("d.csv", "text,d\na,2020-01-01\nb,soon\n", {"by": "d:day"}, "line 3: not a date"),
        ("d.jsonl", '{"text": "a"}\n{"text": ["b"]}\n', {}, "line 2: text holds lists"),
        ("d.jsonl", '{"text": "a", "e": [{"name": "b"}]}\n', {"entities": "e"}, "line 1: e holds"),
        ("d.parquet", parquet([{"text": "a", "e": ["b"]}]), {"by": "e"}, "e holds lists"),
        ("d.txt", b"a\ncaf\xe9", {}, "d.txt, line 2: not utf-8 text.*--encoding"),
        ("d.txt", "fox".encode("utf-16"), {}, "--encoding"),
        ("d.txt", "a", {"parallel": "en=x"}, "give every file a language"),
        ("d.txt", "a", {"language": "no such"}, "language"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(text, tmp_path, name, content, options, message):
    with pytest.raises(tm.InputError, match=message):
        text(content, name, **options)
    assert not (tmp_path / "0.zarr").exists()


def test_skipped_documents_are_counted(write, ingest):
    files = [write("d/a.txt", b"caf\xe9"), write("d/b.csv", "id,text\n,a\n1,fox\n2,b,c\n")]
    x = ingest("text", files, skip_bad_rows=True)
    assert cells(x) == {("fox", "1"): 1}
    assert x.summary["rows_skipped"] == {"not utf-8 text": 1, "no id": 1, "wrong number of fields": 1}
    assert cells(ingest("text", files[0], encoding="cp1252")) == {("cafe", "a.txt"): 1}


def test_a_huge_document_is_refused(text, monkeypatch):
    monkeypatch.setattr("tensormill.ingest.readers.text.whole_files.MAX_DOCUMENT_BYTES", 1 << 20)
    with pytest.raises(tm.InputError, match=r"larger than 1 MiB.*--format lines"):
        text(gzip.compress(b"a " * (1 << 20)), "d.txt.gz")


def test_stems_keep_their_usual_spelling(write, ingest):
    stop_list = write("stop.txt", "# boilerplate\nReuter\n")
    x = ingest("text", write("d.txt", "The ponies, a pony, Ponies. REUTER"), stop_list=stop_list)
    assert cells(x) == {("poni", "d.txt"): 3}
    x = ingest("text", write("d.txt", "pony ponies ponies"))
    assert columns(x, 0) == {"word": ["ponies"]}


def zipf_records(count=150, seed=0):
    generator = np.random.default_rng(seed)
    words = [[f"w{rank}" for rank in generator.zipf(1.3, generator.integers(30))] for _ in range(count)]
    return [{"id": f"d{at * 7 % count}", "text": " ".join(terms), "n": at} for at, terms in enumerate(words)]


@pytest.fixture
def shredded(cut):
    sizes = {
        ("ingest.readers.text.vocabulary", "RANGE_TERMS"): 90,
        ("ingest.assembly.label_sort", "BUCKET_BYTES"): 8000,
        ("store.arrays", "_CHUNK_LABELS"): 100,
    }
    cut(32_000, 400, sizes)


@pytest.mark.parametrize(
    ("name", "limits"),
    [
        ("d.jsonl", {}),
        ("d.parquet", {"min_df": 2, "max_df": 0.3}),
        ("d.csv", {"max_terms": 130, "max_df": 20}),
    ],
)
def test_many_tasks_match_a_plain_count(text, where, shredded, name, limits):
    records = zipf_records()
    counts = Counter((word, record["id"]) for record in records for word in record["text"].split())
    frequencies, most = (
        Counter(word for word, _ in counts),
        {0.3: 45, 20: 20, None: 150}[limits.get("max_df")],
    )
    kept = [word for word, count in frequencies.items() if limits.get("min_df", 1) <= count <= most]
    kept = sorted(kept, key=lambda word: (-frequencies[word], word))[: limits.get("max_terms")]
    content = {"d.parquet": parquet(records), "d.csv": delimited([records[0], *map(dict.values, records)])}
    x = text(content.get(name, records), name, **limits, **where)
    assert cells(x) == {key: count for key, count in counts.items() if key[0] in kept}
    assert list(x.labels[0]) == columns(x, 0)["word"] == sorted(kept)
    assert list(x.labels[1]) == [record["id"] for record in records]
    assert columns(x) == {"n": list(map(str, range(150)))}
    assert x.summary["common_terms"] == sorted(word for word, count in frequencies.items() if count > most)


def test_a_batch_is_tokenised_in_portions(text, monkeypatch):
    monkeypatch.setattr("tensormill.ingest.readers.text.documents.PORTION_BYTES", 20)
    content = "id,text\n1,北\n2,京\n3,fox\n,北\n4,京\n"
    with pytest.raises(tm.InputError, match="line 5: no id"):
        text(content, "d.csv")
    x = text(content + "5,a,b\n", "d.csv", skip_bad_rows=True)
    assert cells(x) == {("北", "1"): 1, ("京", "2"): 1, ("fox", "3"): 1, ("京", "4"): 1}
    assert (x.summary["rows_read"], sum(x.summary["rows_skipped"].values())) == (6, 2)


@pytest.mark.parametrize("option", ["names", "stop_list"])
def test_a_list_must_be_utf8(text, write, option):
    with pytest.raises(tm.InputError, match="line 2: save this list as UTF-8"):
        text(RECORDS, **{option: write("list.csv", b"type,name\nplace,Z\xfcrich\n")})


def test_an_id_repeated_far_apart(text, shredded):
    with pytest.raises(tm.InputError, match=r"'d0' .*line 1; .*line 151"):
        text([*zipf_records(), {"id": "d0", "text": ""}])


def test_a_third_mode(text):
    dates = ["13/01/2020", "01/03/2020", "", "05/01/1900", *["20/01/2020"] * 3]
    records = [
        {"id": at, "text": f"w{at}", "date": date, "by": "AB"[at % 2]} for at, date in enumerate(dates)
    ]
    with pytest.warns(tm.TensormillWarning, match="1 document with a far-off date is"):
        x = text(records, by="date:month")
    assert list(x.labels[2]) == ["2020-01", "2020-02", "2020-03"]
    assert cells(x) == {(f"w{at}", str(at), "2020-03" if at == 1 else "2020-01"): 1 for at in (0, 1, 4, 5, 6)}
    assert (x.shape, x.summary["rows_skipped"]) == ((5, 5, 3), {"no date": 1, "far-off date": 1})
    assert cells(text(records, by="date:year", since="2020-02")) == {("w1", "1", "2020"): 1}
    x = text(records, by="author=by")
    assert (x.modes[2], cells(x)) == ("author", {(f"w{at}", str(at), "AB"[at % 2]): 1 for at in range(7)})


@pytest.mark.parametrize(
    ("name", "listed"),
    [
        ("d.jsonl", ["New York", "Côte d'Or", "new  york"]),
        ("d.parquet", ["New York", "Côte d'Or", None]),
        ("d.csv", ["New York", "Côte d'Or"]),
        ("d.csv", "New York; Côte d'Or"),
    ],
)
def test_entities_from_columns(text, name, listed):
    records = [{"id": 1, "text": "york", "places": listed}, {"id": 2, "text": "x", "places": None}]
    content = {"d.parquet": parquet(records), "d.csv": delimited([records[0], *map(dict.values, records)])}
    x = text(content.get(name, records), name, entities="place=places")
    assert cells(x) == {
        ("place:new york", "1"): 1,
        ("place:côte d'or", "1"): 1,
        ("york", "1"): 1,
        ("x", "2"): 1,
    }
    assert columns(x, 0)["word"][:2] == ["place:Côte d'Or", "place:New York"]


def test_entities_from_a_list_of_names(text, write):
    names = write("names.csv", "Type,Name,Aliases\nperson,Ada Byron,Lovelace; A. B.\nperson,Bo,\n")
    records = [{"text": "Ada Byron, or LOVELACE", "person": "Ada Byron"}, {"text": "a", "person": "Bo"}]
    x = text(records, names=names, entities="person")
    found = {key: count for key, count in cells(x).items() if ":" in key[0]}
    assert found == {("person:ada byron", "1"): 2, ("person:bo", "2"): 1}
    assert x.data.recipe.stored["text"]["names"]["person:Ada Byron"] == ["Ada Byron", "Lovelace", "A. B."]
    with pytest.raises(tm.InputError, match="'Li' stands for both person:Al Li and person:Bo Li"):
        text(records, names=write("n.csv", "type,name,alias\nperson,Al Li,Li\nperson,Bo Li,Li\n"))
    with pytest.raises(tm.InputError, match="line 3: an entity needs a name"):
        text(records, names=write("n.csv", "type,name\nperson,Al\n,Bo\n"))
    for content, message in (("", "needs a header"), ("type,name\n", "lists no entity")):
        with pytest.raises(tm.InputError, match=message):
            text(records, names=write("n.csv", content))
    with pytest.raises(tm.InputError, match="nowhere"):
        text(records, names="nowhere.csv")


def test_entities_from_spacy(text):
    if not os.environ.get("CI"):
        pytest.importorskip("en_core_web_sm")
    x = text(
        "Angela Merkel flew to France on Monday. She left France for Japan.", "d.txt", spacy="en_core_web_sm"
    )
    found = {term: count for (term, _), count in cells(x).items() if ":" in term}
    assert found == {"person:angela merkel": 1, "place:france": 2, "place:japan": 1}


def ragged_cells(x):
    """As `cells`, once each entry is seen to lie in the rows of its own language."""
    (terms, _, languages), _ = x.to_coo()
    assert (slices_of(offsets_of(x.data.modes[0]), terms) == languages).all()
    return cells(x)


def test_a_parallel_corpus_is_aligned_by_id(write, ingest, where):
    files = {
        "en": write("en.tsv", "id\ttext\tbook\n9\tthe pans\tA\n1\tdogs\tB\n"),
        "es": [
            write("es.jsonl", jsonl([{"id": 1, "text": "perros"}])),
            write("es.csv", "id,text\n9,pan\n5,\n"),
        ],
        "mi": write("mi.csv", "id,text,book\n5,kurī,C\n"),
    }
    with pytest.warns(tm.TensormillWarning, match="lacks . of the 3 documents"):
        x = ingest("text", [], parallel=files, **where)
    assert x.modes == ("term", "document", "language")
    assert [list(labels) for labels in x.labels] == [
        ["dog", "pan", "the", "pan", "perr", "kuri"],
        ["9", "1", "5"],
        ["en", "es", "mi"],
    ]
    expected = ["the 9 en", "pan 9 en", "dog 1 en", "perr 1 es", "pan 9 es", "kuri 5 mi"]
    assert ragged_cells(x) == {tuple(cell.split()): 1 for cell in expected}
    assert x.summary["gaps"] == {
        "en": {"missing": 1, "empty": 0, "ids": ["5"]},
        "es": {"missing": 0, "empty": 1, "ids": []},
        "mi": {"missing": 2, "empty": 0, "ids": ["9", "1"]},
    }
    assert "no stemmer for mi" in " ".join(x.summary["remarks"])


def test_translations_in_lines_are_aligned_by_their_place(write, ingest):
    sides = {"en": write("en.txt", "fox\n\nhen\n"), "fr": write("fr.txt", "renard\nhibou\npoule\n")}
    x = ingest("text", [], parallel=sides, format="lines", **RAW)
    assert {key[:2] for key in cells(x)} == {
        *(("fox", "1"), ("hen", "3")),
        *(("renard", "1"), ("hibou", "2"), ("poule", "3")),
    }
    with pytest.raises(tm.InputError, match=r"no id is in two languages.*--format lines"):
        ingest("text", [], parallel=sides)
    with pytest.raises(tm.InputError, match="lines differ: en 3, fr 1"):
        ingest("text", [], parallel=sides | {"fr": write("short.txt", "renard\n")}, format="lines")


def test_translations_agree_where_a_language_lacks_a_subfolder(write, ingest, tmp_path):
    for name in ("en/a/1.txt", "en/b/1.txt", "fr/a/1.txt"):
        write(name, "fox")
    x = ingest("text", [], parallel={language: tmp_path / language for language in ("en", "fr")})
    assert (list(x.labels[1]), x.summary["gaps"]["fr"]["ids"]) == (["a/1.txt", "b/1.txt"], ["b/1.txt"])


def test_documents_that_the_limits_empty_are_counted(write, ingest):
    en, fr = write("en.csv", "id,text\n1,fox\n2,fox\n3,owl\n4,\n"), write("fr.csv", "id,text\n1,eau\n3,eau\n")
    assert ingest("text", en, min_df=2).summary["empty_documents"] == 2
    gaps = ingest("text", [], parallel={"en": en, "fr": fr}, min_df=2).summary["gaps"]
    assert (gaps["en"]["empty"], gaps["fr"]["empty"]) == (2, 0)


def test_limits_apply_within_each_language(write, ingest, shredded):
    sides = {"en": zipf_records(), "fr": zipf_records(120, seed=1)}
    files = {language: write(f"{language}.jsonl", jsonl(records)) for language, records in sides.items()}
    limits = {"min_df": 2, "max_df": 0.5, **RAW}
    alone = {language: cells(ingest("text", file, **limits)) for language, file in files.items()}
    assert ragged_cells(ingest("text", [], parallel=files, **limits)) == {
        (*key, language): count for language, counts in alone.items() for key, count in counts.items()
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text\nb\n", "es.csv has no column 'id'"),
        ("id,text\n1,b\n1,c\n", r"\([^;]*es.csv, line 2; [^;]*es.csv, line 3\)"),
        ("id,text\n1,\n", "no entries for es"),
    ],
)
def test_a_bad_side_of_a_parallel_corpus(write, ingest, content, message):
    with pytest.raises(tm.InputError, match=message):
        ingest("text", [], parallel={"en": write("en.csv", "id,text\n1,a\n"), "es": write("es.csv", content)})


def test_a_collection_in_several_languages(write, ingest):
    rows = [("1", "the dogs", "English"), ("1", "los perros", "es"), ("2", "the kurī", "mi")]
    by_column = ingest(
        "text", write("d.csv", delimited([("id", "text", "lang"), *rows])), language_column="lang"
    )
    files = {row[2]: write(f"{row[2]}.csv", delimited([("id", "text"), row[:2]])) for row in rows}
    for x in (by_column, ingest("text", [], in_language=files)):
        assert (list(x.labels[0]), list(x.labels[1])) == (["dog", "kuri", "perr", "the"], ["1", "1", "2"])
        assert x.to_sparse().todense().tolist() == [[1, 0, 0], [0, 0, 1], [0, 1, 0], [0, 0, 1]]
        assert columns(x)["language"] == ["en", "es", "mi"]


def test_the_command_line_and_a_job_file(write, tmp_path):
    write("en.csv", "id,text\n1,dogs\n2,cats\n")
    write("es.csv", "id,text\n2,gatos\n1,perros\n")
    done = command(
        *["ingest", "text", "--parallel", "en=en.csv", "--parallel", "es=es.csv", "-o", "x.zarr", "--json"],
        cwd=tmp_path,
    )
    assert json.loads(done.stdout)["shape"] == [4, 2, 2]
    step = 'name = "x"\ncommand = "ingest text"\nparallel = {en = "en.csv", es = "es.csv"}\noutput = "y.zarr"'
    tm.run(write("job.toml", f"[[steps]]\n{step}"))
    assert cells(tm.open(tmp_path / "y.zarr")) == cells(tm.open(tmp_path / "x.zarr"))


_CELLS = st.text(st.sampled_from("ab \n\r\t,;|\"'#[]{}ж\\"), max_size=12)


@settings(max_examples=20)
@given(st.lists(_CELLS, min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_prose_survives_a_delimited_file(tmp_path_factory, texts, separator):
    folder = tmp_path_factory.mktemp("prose")
    records = [{"id": f"d{at}", "text": body} for at, body in enumerate([*texts, "fox"])]
    content = delimited([records[0], *map(dict.values, records)], separator)
    (folder / "d.csv").write_bytes(content.encode())
    # A quoted field with one tab on each of its lines cannot be told from speech over several rows.
    is_ambiguous = separator == "\t" and any("\n" in body and "\t" in body for body in texts)
    is_ambiguous &= all(line.count("\t") == 1 for line in content.split("\n") if len(line) > 1)
    x = tm.ingest_text(folder / "d.csv", folder / "x.zarr", **RAW, quotes=True if is_ambiguous else None)
    pairs = [(word, record["id"]) for record in records for word in re.findall(r"\w+", record["text"])]
    assert (cells(x), list(x.labels[1])) == (Counter(pairs), [record["id"] for record in records])


@settings(max_examples=300)
@given(st.text(st.sampled_from("[]\"',;{}a1 \\\0(-")) | st.text())
def test_any_cell_is_names_or_is_refused(cell):
    names = listed_names(cell, ";")
    assert names is None or all(isinstance(name, str) for name in names)
    assert listed_names(json.dumps([cell]), ";") == listed_names(repr([cell]), ";") == [cell]


def test_real_abstracts_match_count_vectorizer(data, ingest):
    from sklearn.feature_extraction.text import CountVectorizer

    x = ingest("text", file := data / "text/ir/cran/docs.jsonl.gz", **RAW)
    peer = CountVectorizer(token_pattern="[a-z0-9]+")
    counts = peer.fit_transform(
        json.loads(line)["text"] for line in gzip.decompress(file.read_bytes()).splitlines()
    )
    assert list(x.labels[0]) == list(peer.get_feature_names_out())
    assert (x.to_sparse().tocsr() != counts.T).nnz == 0
    assert x.summary["empty_documents"] == 2


def test_real_posts_in_an_archive(data, ingest):
    x = ingest("text", data / "text/news20/raw-sample.tar.gz", encoding="latin-1")
    assert (x.shape[1], len({folder.rpartition("/")[2] for folder in columns(x)["folder"]})) == (400, 20)


def test_real_bibles(data, ingest):
    x = ingest(
        "text", [], parallel={code: data / f"text/bible/{code}.tsv.gz" for code in ("ru", "ar")}, stem=False
    )
    (_, _, languages), counts = x.to_coo()
    assert x.shape[1:] == (31_102, 2)
    assert x.summary["gaps"] == {code: {"missing": 0, "empty": 1, "ids": []} for code in ("ru", "ar")}
    verses = gzip.decompress((data / "text/bible/ar.tsv.gz").read_bytes()).decode().split("\n", 1)[1]
    arabic = re.findall(r"\w+", re.sub(r"(?m)^\S+|[\u0640\u064b-\u0652]", "", verses))
    assert np.bincount(languages, counts).tolist() == [560_524, len(arabic)]  # Russian: Chew et al. (2007).


@pytest.mark.parametrize("name", ["export.txt", "export", "export.dat.gz"])
@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("TI\tAB\tUT\nred\tfox\ta\n", {"text": "TI,AB", "id": "UT"}),
        ("id,text\na,red fox\n", {"text": "text"}),
        ("id;text\na;red fox\n", {"id": "id"}),
        ('{"id": "a", "body": "red fox"}\n', {"text": "body"}),
        ("a\tred fox\n", {"id": "1", "text": "2"}),
    ],
)
def test_a_file_of_any_name_is_a_table_if_its_columns_are_named(ingest, tmp_path, name, content, options):
    (tmp_path / name).write_bytes(
        gzip.compress(content.encode()) if name.endswith("gz") else content.encode()
    )
    assert cells(ingest("text", tmp_path / name, **RAW | options)) == {("red", "a"): 1, ("fox", "a"): 1}


def test_an_archive_may_hold_such_a_table_beside_text_files(ingest, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("table.txt", "id\ttext\na\tfox\n")
        archive.writestr("note.txt", "red, hen")
    x = ingest("text", tmp_path / "all.zip", text="text", **RAW)
    assert cells(x) == {("fox", "a"): 1, ("red", "note.txt"): 1, ("hen", "note.txt"): 1}


def test_the_remedies_for_a_missing_column_of_text_work(text):
    with pytest.raises(tm.InputError, match="pass --format text --text text if each file is one document"):
        text("red fox\n", "note.txt", text="body")
    with pytest.raises(tm.InputError, match="--format text reads no table, so leave it out"):
        text("body\nfox\n", "note.txt", text="body", format="text")
    assert text("red fox\n", "note.txt", text="text", format="text").shape == (2, 1)
