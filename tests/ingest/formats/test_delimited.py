"""Delimited text as people save and type it."""

import csv
import io
import random
from collections import Counter

import pytest

import tensormill as tm
from support import cells

MODES = "sender,recipient,time:day"
CLEAN = "sender,recipient,time,amount\nann,bob,2001-05-14,1.5\nJosé,ann,2001-05-03,2250\n"
HEADER, ROWS = CLEAN.split("\n", 1)
CELLS = {("ann", "bob", "2001-05-14"): 1.5, ("José", "ann", "2001-05-03"): 2250}
SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "  \t ").replace("\n", " \n  "),
    "continental": CLEAN.replace(",", ";").replace("1.5", "1,5").replace("2250", "2.250"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "grouped thousands": CLEAN.replace("2250", '"2,250"'),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas in rows": HEADER + "\n" + ROWS.replace("\n", ",\n"),
    "capitals": HEADER.upper() + "\n" + ROWS,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "titles": "sep=,\nMail by sender, recipient, time and amount\n,,,\n" + CLEAN,
    "comments": '# a 5" disk\n' + CLEAN + "# x,y,2001-05-03,1\n#end\n",
    "header as a comment": "# " + CLEAN.replace(",", "\t"),
    "combining accents": CLEAN.replace("é", "e\u0301"),
    "day first": CLEAN.replace("2001-05-14", "14/05/2001").replace("2001-05-03", "03/05/2001"),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_as_the_clean_file(table, form):
    assert cells(table(SAVED[form], MODES, value="amount")) == CELLS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named_and_not_guessed(table, encoding):
    with pytest.raises(tm.InputError, match=r"log.csv, line [13]: not UTF-8 text; name the encoding"):
        table(CLEAN.encode(encoding), MODES)
    assert cells(table(CLEAN.encode(encoding), MODES, value="amount", encoding=encoding)) == CELLS


def test_a_separator_that_is_not_looked_for(table):
    assert cells(table(CLEAN.replace(",", "~"), MODES, value="amount", separator="~")) == CELLS


def test_every_skipped_row_is_counted(table):
    extra = f",,,\n#note\n\ufeff{HEADER}\nann,bob\n,bob,2001-05-03,1\na,b,,1\na,b,soon,1\na,b,2001-05-03,x\n"
    x = table("Mail\n" + CLEAN + extra, MODES, value="amount", skip_bad_rows=True)
    reasons = ["empty row", "comment", "repeated header", "wrong number of fields", "no sender", "no time"]
    assert x.summary["rows_skipped"] == dict.fromkeys(
        [*reasons, "not a date or time", "not a finite number"], 1
    )
    assert (cells(x), x.shape[:2], x.summary["rows_read"]) == (CELLS, (2, 2), 10)
    assert "1 title, header or comment line" in x.summary["remarks"][0]


@pytest.mark.parametrize(
    "top", [HEADER, "Mail log\n" + HEADER, "Mail of the year 2001, by day", "# from,to,when,size", ""]
)
@pytest.mark.parametrize("separator", ", ")
def test_lines_above_numbered_columns_are_not_rows(table, top, separator):
    rows = "1,2,2001-05-14,3\n2,1,2001-05-15,4\n"
    x = table(f"{top}\n{rows}".replace(",", separator), "1,2")
    assert cells(x) == {("1", "2"): 1, ("2", "1"): 1}
    assert len(x.summary["remarks"]) == bool(top)


def test_header_option_settles_what_the_rows_cannot(table):
    assert cells(table("from,to\nann,bob\n", "1,2", header=True)) == {("ann", "bob"): 1}
    assert cells(table("root,all\n1,2\n", "1,2", header=False)) == {("root", "all"): 1, ("1", "2"): 1}


def test_a_row_may_spell_part_of_the_header(table):
    assert cells(table("a,b,n\na,b,3\na,b,n\n", "a,b")) == {("a", "b"): 1}


def test_joined_files_keep_their_labels(table):
    assert cells(table("\ufeffann,bob\n" * 2, "1,2")) == {("ann", "bob"): 2}


@pytest.mark.parametrize("label", ["# of users", "% of GDP", "#python", "#"])
def test_labels_that_look_like_comments(table, label):
    assert cells(table(f"a,b\nx,y\n{label},y\n", "a,b")) == {("x", "y"): 1, (label, "y"): 1}


def test_comments_among_edges(table):
    x = table('% sym\n1 2\n  # indented\n#python 2\n"x\n# y" 2\n# say "hi\n1 2\n', "1,2")
    assert cells(x) == {("1", "2"): 2, ("#python", "2"): 1, ("x\n# y", "2"): 1}
    assert x.summary["rows_skipped"] == {"comment": 2}


@pytest.mark.parametrize("time", ["2001-05-14 16:39", "5/14/2001 4:39 PM", "[14/May/2001:09:39:00 -0700]"])
def test_spaces_inside_a_time(table, time):
    assert cells(table(f"a {time} 5\n", "1,2:hour")) == {("a", "2001-05-14T16"): 1}


def test_quotes_as_plain_text(table):
    labels = ['"Heroes" (live)', '"Go on', 'she said."', '"No," he said']
    text = "id\ttext\n" + "".join(f"k\t{label}\n" for label in [*labels, '"Open'])
    assert set(table(text, "id,text").labels[1]) == {*labels, '"Open'}
    assert set(table('a,b\nk,"x\nk,y"\n', "a,b", quotes=False).labels[1]) == {'"x', 'y"'}


@pytest.mark.parametrize("seed", range(6))
def test_cuts_never_fall_inside_a_quoted_field(table, cut, seed):
    rng, separator = random.Random(seed), ",\t "[seed % 3]
    labels = ["x", "p,q\nr,s", "p q\n# r", 'say "hi"\nk', '",\n"', "k\tk\nk\tk"]
    rows, text = [], io.StringIO()
    for _ in range(150):
        rows.append(row := (rng.choice(labels), rng.choice(labels)))
        csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerow(row)
        if rng.random() < 0.1:
            rows.append(('5"', "disk"))
            text.write(f'5"{separator}disk\n')
    cut(rng.randrange(300, 900))
    assert cells(table(f"a{separator}b\n{text.getvalue()}", "a,b")) == Counter(rows)


@pytest.mark.parametrize(
    ("doubtful", "proof", "cell", "total"),
    [
        ("01/02/2024\t1", "02/13/2024\t1", "2024-01-02", 100),
        ("01.02.2024\t1", "02.13.2024\t1", "2024-01-02", 100),
        ("2024-01-02\t1.234", "2024-01-03\t1.234,5", "2024-01-02", 123_400),
        ("2024-01-02\t1,234", "2024-01-03\t0.5", "2024-01-02", 123_400),
        ("45000\t1", "\t1\nk\t".join(["86400"] * 100) + "\t1", "1970-01-01", 100),
    ],
)
@pytest.mark.parametrize("chunk_bytes", [600, 1 << 20])
def test_one_row_settles_a_spelling_for_all_pieces(table, cut, chunk_bytes, doubtful, proof, cell, total):
    cut(chunk_bytes)
    x = table("k\tt\tv\n" + f"k\t{doubtful}\n" * 100 + f"k\t{proof}\n", "k,t:day", value="v")
    assert cells(x)["k", cell] == total


@pytest.mark.parametrize(
    ("row", "message", "remedy", "expected"),
    [
        ("01/02/2024;1", "--date-order", {"date_order": "mdy"}, ("2024-01-02", 1)),
        ("45293;1", "--time-format", {"time_format": "excel"}, ("2024-01-02", 1)),
        ("02012024;1", "--time-format", {"time_format": "%d%m%Y"}, ("2024-01-02", 1)),
        ("240102;1", "--time-format", {"time_format": "epoch"}, ("1970-01-03", 1)),
        ("2024-01-02;1.234", "--decimal", {"decimal": ","}, ("2024-01-02", 1234)),
    ],
)
def test_ambiguous_values_stop_until_an_option_settles_them(table, row, message, remedy, expected):
    with pytest.raises(tm.InputError, match=f"log.csv, line 2: .*{message}"):
        table(f"k;t;v\nk;{row}\n", "k,t:day", value="v")
    assert cells(table(f"k;t;v\nk;{row}\n", "k,t:day", value="v", **remedy)) == {
        ("k", expected[0]): expected[1]
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b"a,b,2001-02-30,1", "not a date or time: '2001-02-30' in column time"),
        (b"a,b,2001-05-03,", "no value"),
        (b"a,b,2001-05-03,1,2", "5 fields where 4 are expected"),
        (b'a,b,2001-05-03,"1', "a quoted field begins here"),
        (b"\xe9,b,2001-05-03,1", "not UTF-8"),
    ],
)
@pytest.mark.parametrize("chunk_bytes", [9000, 1 << 20])
def test_errors_name_the_line_in_any_piece(table, cut, chunk_bytes, row, message):
    cut(chunk_bytes)
    good = b'"two\nlines",b,2001-05-03,1\n\n' * 400
    with pytest.raises(tm.InputError, match=f"log.csv, line 1202: {message}"):
        table(HEADER.encode() + b"\n" + good + row + b"\na,b,2001-05-03,1\n", MODES, value="amount")


def test_missing_and_doubled_columns(table):
    with pytest.raises(tm.InputError, match="line 1: no column 'from' among 'sender', 'recipient'"):
        table(CLEAN, "from,recipient")
    with pytest.raises(tm.InputError, match="2 columns are named 'a'"):
        table("a,a,b\n1,2,3\n", "a,b")


@pytest.mark.parametrize("rows_above", [0, 2000])
def test_an_endless_line_is_refused(table, rows_above):
    with pytest.raises(tm.InputError, match=f"line {rows_above + 1}: longer than 8 MiB"):
        table("1,2\n" * rows_above + "3," + "x" * (9 << 20), "1,2")


@pytest.mark.parametrize(
    ("line", "cell"),
    [
        ("1 2 3,5", ("1", "2")),
        ("1 2\t3", ("1", "2")),
        ("user 1,item 2", ("user 1", "item 2")),
        ("Lee, M.;7;1,5;2,5;3,5", ("Lee, M.", "7")),
        ('"x", "say ""hi"""', ("x", 'say "hi"')),
    ],
)
def test_lines_with_two_possible_separators(table, line, cell):
    assert cells(table(f"{line}\n" * 3, "1,2")) == {cell: 3}


def test_two_equally_good_separators_are_asked_about(table):
    with pytest.raises(tm.InputError, match="the separator could be"):
        table("auth|1,y,3\n" * 3, "1,2")


@pytest.mark.parametrize("gap", ["", "NA"])
def test_a_gap_does_not_make_the_first_row_a_header(table, gap):
    rows = f"ann,bob,{gap}\nbob,ann,1\n"
    assert table(rows, "1,2").nnz == table("from,to,size\n" + rows, "1,2").nnz == 2


@pytest.mark.parametrize("times", ["2001.05 2001.06", "2001 2002 0", "20010514 20010532"])
def test_numbers_that_are_nearly_dates_are_not_taken_for_seconds(table, times):
    with pytest.raises(tm.InputError, match=r"line 2: .* could be epoch seconds"):
        table("k,t\n" + "".join(f"k,{time}\n" for time in times.split()), "k,t:day")


@pytest.mark.parametrize(
    ("time", "pattern"), [("989858340", "%s"), ("989858340", "Epoch"), ("15.05.2001 01", "%d.%m.%Y %H")]
)
def test_time_formats(table, time, pattern):
    x = table(f"k,t\nk,{time}\n", "k,t:hour", time_format=pattern, timezone="Asia/Tokyo")
    assert cells(x) == {("k", "2001-05-15T01"): 1}


@pytest.mark.parametrize(
    ("time", "pattern", "message"),
    [("14/05/01", "%d/%m/%Y", "line 2: not a date"), ("2001-05-14 16:39 EST", "%F %R %Z", "zone names")],
)
def test_patterns_that_would_misread(table, time, pattern, message):
    with pytest.raises(tm.InputError, match=message):
        table(f"k,t\nk,{time}\n", "k,t:day", time_format=pattern)


@pytest.mark.parametrize("time", ["1500000000", "2017-07-14T23:59:59.5", "2017-07-15T01:00+02:00"])
def test_columns_that_change_their_type(table, cut, time):
    cut(2_000_000, 10_000, {("ingest.io.text_files", "READ_BYTES"): 20_000})
    text = "a,t,v\n" + f"007,{time},2\n" * 3000
    x = table(text + "a,t,v\n7,15 July 2017,0.5\n", "a,t:day", value="v")
    assert (list(x.labels[0]), x.to_sparse().todense().tolist()) == (["007", "7"], [[6000, 0], [0, 0.5]])
    with pytest.raises(tm.InputError, match="line 3002: not a finite number"):
        table(text + "7,1500000000,x\n", "a,t:day", value="v")
