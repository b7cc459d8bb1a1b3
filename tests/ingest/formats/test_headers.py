"""Headers behind a comment mark or of several rows, and labels that would make two series one."""

import numpy as np
import pandas as pd
import pytest

import tensormill as tm
from support import cells

ROWS = "1600000000.5 p q\n1600000001 p r\n"
TABBED, COMMAS = ROWS.replace(" ", "\t"), ROWS.replace(" ", ",")
CELLS = {("p", "q", "2020-09-13T12"): 1, ("p", "r", "2020-09-13T12"): 1}
DIRECTIVES = "#separator \\x09\n#path\tweb\n#fields\tat\tfrom\tto\n#types\ttime\tname\tname\n"
COMMENTED = {
    "directives": DIRECTIVES + TABBED + "#close\t2020-09-13\n",
    "directives as wide as rows": "".join(
        f"#Date: 2020-09-13 12:00:00\n#Fields: at from to\n{row}\n" for row in ROWS.splitlines()
    ),
    "spaces above tabs": "#Version: 1.0\n#Fields: at from to\n" + TABBED,
    "caption": "# Columns in order: at,from,to\n" + COMMAS,
    "commas above spaces": "% at, from, to\n" + ROWS,
    "slashes": "// at,from,to\n" + COMMAS,
}


@pytest.mark.parametrize("form", COMMENTED)
@pytest.mark.parametrize("modes", ["from,to,at:hour", "2,3,1:hour"])
def test_a_header_behind_a_comment_mark(table, form, modes):
    assert cells(table(COMMENTED[form], modes)) == CELLS


def test_a_missing_column_is_sought_in_the_commented_header(table):
    with pytest.raises(tm.InputError, match="line 3: no column 'src' among 'at', 'from', 'to'"):
        table(DIRECTIVES + TABBED, "src,to")


@pytest.mark.parametrize(("header", "remedy"), [("from,to", {"header": True}), ("# id,at,from,to", {})])
def test_a_header_that_fits_no_row_is_blamed(table, header, remedy):
    text = f"{header}\n{COMMAS}"
    with pytest.raises(tm.InputError, match=r"line 1: the header has \d fields, and the rows 3") as error:
        table(text, "from,to", skip_bad_rows=True)
    assert ("--header" in str(error.value)) == bool(remedy)
    assert cells(table(text, "2,3,1:hour", **remedy)) == CELLS


@pytest.mark.parametrize(
    ("second", "is_row"),
    [
        ("name,name,UTC,kg", False),
        ("#text,text,int,int", False),
        (",,[s],m/s", False),
        ("p,q,lost,lost", True),
        ("p,q,unknown,withheld", True),
        ("p,q,B12,ext5", True),
    ],
)
def test_units_or_types_below_a_logs_header(table, second, is_row):
    x = table(f"from,to,at,load\n{second}\n" + "p,q,1600000000,5\n" * 3, "from,to")
    assert cells(x) == {("p", "q"): 3 + is_row}


@pytest.mark.parametrize("first", [("guest", "home"), ("A12", "K2"), ("#python", "x")])
def test_a_first_row_of_words_above_numbered_ids_is_a_row(table, first):
    rows = [first, ("1", "2"), ("3", "4"), ("5", "6")]
    text = "".join(f"{user},{page}\n" for user, page in [("user", "page"), *rows])
    assert cells(table(text, "user,page")) == dict.fromkeys(rows, 1)


def test_a_count_of_columns_is_no_header(table):
    assert cells(table("#columns=2\nuser,tag\n#p,q\n", "1,2", header=True)) == {("#p", "q"): 1}


STACKED = {
    "named levels": ("Kind,Low,Low\nSite,N,S\nDay,,\n", ["N", "S"]),
    "one site": ("Kind,Low,High\nSite,N,N\nDay,,\n", ["Low", "High"]),
    "units": ("day,rain,heat\nunit,mm,C\n", ["rain", "heat"]),
    "units below years": ("day,2019,2020\n,%,%\n", ["2019", "2020"]),
    "merged group": ("day,Rain,\n,N,S\n", ["N", "S"]),
    "years below": (",Rain,Rain\n,2019,2020\n", ["2019", "2020"]),
    "groups like a title": (",Low,,High,\nday,N,S,N,S\n", ["Low N", "Low S", "High N", "High S"]),
    "years repeated": ("day,2019,2019,2020\n,N,S,N\n", ["2019 N", "2019 S", "2020 N"]),
    "behind a mark": ("# day,low,high\n", ["low", "high"]),
    "among directives": ("#fields: day,low,high\n#types: date,int,int\n", ["low", "high"]),
    "years above": ("Rain\n,2019,,2020,\nday,N,S,N,S\n", ["2019 N", "2019 S", "2020 N", "2020 S"]),
}


@pytest.mark.parametrize("form", STACKED)
def test_a_header_of_several_rows(matrix, form):
    header, names = STACKED[form]
    values, days = np.arange(1, 2 * len(names) + 1).reshape(2, -1), ["2021-03-01", "2021-03-02"]
    x = matrix(header + pd.DataFrame(values, days).to_csv(header=False))
    assert [list(labels) for labels in x.labels] == [days, names]
    assert (x.absent, x.to_scipy().toarray().tolist()) == ("zero", values.tolist())


@pytest.mark.parametrize("index_name", [None, "town"])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_levels_as_pandas_writes_them(ingest, tmp_path, index_name, suffix):
    columns = pd.MultiIndex.from_product([["in", "out"], ["bus", "car"], ["am", "pm"]])
    frame = pd.DataFrame(np.arange(1, 25).reshape(3, 8), pd.Index(list("pqr"), name=index_name), columns)
    (frame.to_csv if suffix == "csv" else frame.to_excel)(file := tmp_path / f"wide.{suffix}")
    expected = {(row, " ".join(column)): frame.loc[row, column] for row in "pqr" for column in columns}
    assert cells(ingest("matrix", file)) == expected


def test_levels_along_both_sides(matrix):
    x = matrix(",,Rain,Rain\n,,N,S\nland,way,,\nP,in,1,2\nP,out,3,4\n", label_column="land,way")
    assert cells(x) == {("P in", "N"): 1, ("P in", "S"): 2, ("P out", "N"): 3, ("P out", "S"): 4}


def test_a_first_row_without_values_is_no_header(matrix):
    assert list(matrix("k,a,b\np,,\nq,1,2\n").labels[0]) == ["p", "q"]
    for words in ("withheld,withheld", "trace,ND"):
        with pytest.raises(tm.InputError, match="line 2, field 2: cell is not a finite number"):
            matrix(f"k,a,b\ncontrol,{words}\ns1,1,2\n")
    assert list(matrix("k,a,b\nunit,mg/L,%\ns1,1,2\n").labels[0]) == ["s1"]


@pytest.mark.parametrize("separator", ", ")
def test_column_labels_as_numpy_writes_them(ingest, tmp_path, separator):
    np.savetxt(tmp_path / "m.txt", [[1, 2]] * 2, delimiter=separator, header=f"low{separator}high")
    assert cells(ingest("matrix", tmp_path / "m.txt")) == {
        (row, name): value for row in "12" for name, value in [("low", 1), ("high", 2)]
    }


@pytest.mark.parametrize("header", ["k,a,b,a", "k,é,b,e\u0301"])
def test_columns_that_share_a_label_are_never_summed(matrix, header):
    with pytest.raises(tm.InputError, match="line 1: fields 2 and 4 are both labelled"):
        matrix(f"{header}\np,1,2,3\n", skip_bad_rows=True)


@pytest.mark.parametrize("chunk_bytes", [400, 1 << 20])
def test_rows_that_share_a_label_are_never_summed(matrix, cut, where, chunk_bytes):
    cut(chunk_bytes, 20)
    text = "town,way,a,b\n" + "".join(f"t{n},in,1,2\n" for n in range(60)) + "t1,out,3,4\n"
    with pytest.raises(tm.InputError, match=r"line 62: 't1' also labels line 3; .*--label-column 1,2$"):
        matrix(text, skip_bad_rows=True, **where)
    found = cells(matrix(text, label_column="town,2"))
    assert (len(found), found["t1 in", "a"], found["t1 out", "a"]) == (122, 1, 3)


def test_numbered_labels_keep_the_files_order(matrix):
    assert [list(labels) for labels in matrix("id,3,2,1\n2,1,1,1\n1,1,1,1\n").labels] == [
        ["2", "1"],
        [*"321"],
    ]
