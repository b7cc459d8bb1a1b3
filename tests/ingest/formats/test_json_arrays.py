"""JSON objects in an array, or indented, read as JSON Lines are."""

import json
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from support import cells
from tensormill.ingest.formats.json_arrays import as_lines

LAYOUTS = {
    "one line": json.dumps,
    "indented": lambda rows: "\ufeff" + json.dumps(rows, indent=2).replace("\n", "\r\n"),
    "series": lambda rows: "\n".join(json.dumps(row, indent=1) for row in rows),
}
TEXT = st.text('{}[],"\\\na', max_size=5)
VALUES = st.recursive(
    TEXT, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2)
)


@given(st.lists(st.dictionaries(TEXT, VALUES, max_size=2), max_size=3), st.sampled_from([None, 1]))
def test_an_array_becomes_its_objects_lines(rows, indent):
    lines = as_lines(json.dumps(rows, indent=indent).encode()).split(b"\n")
    assert [json.loads(line) for line in lines if line.strip()] == rows


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["log.json", "log"])
def test_layouts_and_pieces_change_nothing(table, cut, layout, name):
    rng, labels = random.Random(0), ["x", "},{", 'a"]', "b\\", "é"]
    rows = [{"a": rng.choice(labels), "c": [{"a": "no"}], "b": rng.choice(labels)} for _ in range(40)]
    cut(1500)
    assert cells(table(LAYOUTS[layout](rows), "a,b", name)) == Counter((row["a"], row["b"]) for row in rows)


def test_errors_name_the_line_on_which_the_object_begins(table, cut):
    cut(1500)
    rows = [{"a": "x", "t": "2020-01-01"}] * 50 + [{"a": "x", "t": "soon"}]
    with pytest.raises(tm.InputError, match=r"log\.json, line 202: not a date"):
        table(json.dumps(rows, indent=2), "a,t:day", "log.json")


def test_only_what_can_be_counted_is_skipped(table):
    row = '{"a": 1, "b": 2}'
    x = table(f"[{row}, null, {row}]", "a,b", "log.json", skip_bad_rows=True)
    assert (cells(x), x.summary["rows_skipped"]) == ({("1", "2"): 2}, {"not a JSON object": 1})
    for text, message in [
        (f"[{row},\n{row}", "the array is not closed"),
        (f"[{row},\n{{{row},{row}]", "not a"),
    ]:
        with pytest.raises(tm.InputError, match=f"line 2: {message}"):
            table(text, "a,b", "log.json", skip_bad_rows=True)


def test_documents_in_an_array(write, ingest):
    rows = [{"id": "p", "text": "plum jam"}, {"id": "q", "text": "plum\njam jam"}]
    lines = write("docs.jsonl", "\n".join(map(json.dumps, rows)))
    assert cells(ingest("text", write("docs.json", json.dumps(rows, indent=1)))) == cells(
        ingest("text", lines)
    )
