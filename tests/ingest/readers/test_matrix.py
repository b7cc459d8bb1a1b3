import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

import tensormill as tm
from support import cells, random_sparse

CLEAN = "country,2001,2002,2003\nPeru,1.5,,0\nChad,NA,,\n% of GDP,7,2250,-1\n"
HEADER, ROWS = CLEAN.split("\n", 1)
CELLS = {
    ("Peru", "2001"): 1.5,
    ("Peru", "2003"): 0,
    ("% of GDP", "2001"): 7,
    ("% of GDP", "2002"): 2250,
    ("% of GDP", "2003"): -1,
}
SAVED = {
    "clean": CLEAN,
    "empty corner": CLEAN.replace("country", ""),
    "no corner": CLEAN.replace("country,", ""),
    "corner like a comment": CLEAN.replace("country", "% share"),
    "continental": CLEAN.replace(",", ";").replace("1.5", "1,5").replace("2250", "2.250"),
    "trailing commas": CLEAN.replace("\n", ",\r\n"),
    "titles": "Growth,,,\nUpdated,2017-04-27\nExported,1 May 2017 09:30\nRows,3\n\n" + CLEAN,
    "comments": "# Exported: 2017-04-27\n# Source: marginals\n"
    + CLEAN.replace("% of", '"% of').replace("GDP", 'GDP"'),
    "empty rows": CLEAN.replace("\n", "\n,,,\n"),
    "header again": CLEAN + HEADER,
    "notes": f"{HEADER},note\n" + ROWS.replace("\n", ",\n").replace("-1,", "-1,checked"),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_as_the_clean_table(matrix, form):
    x = matrix(SAVED[form])
    assert (cells(x), x.absent) == (CELLS, "unobserved")
    assert [list(labels) for labels in x.labels] == [["Peru", "Chad", "% of GDP"], ["2001", "2002", "2003"]]


def test_cells_are_what_is_counted(matrix):
    x = matrix(CLEAN, absent="zero", modes="country,year")
    assert (x.modes, x.nnz, x.summary["rows_read"]) == (("country", "year"), 4, 9)
    assert x.summary["rows_skipped"] == {"blank cell": 4, "zero": 1}


def test_a_skipped_cell_is_not_a_zero(matrix):
    x = matrix("k,a,b\np,1,#DIV/0!\nq,2,3\n", skip_bad_rows=True)
    assert (x.nnz, x.absent) == (3, "unobserved")


@pytest.mark.parametrize("labelled", [True, False])
def test_pieces_and_schedulers_change_nothing(matrix, cut, where, labelled):
    dense = random_sparse((40, 6), 0.7)
    cut(900, 50)
    x = matrix(pd.DataFrame(dense).to_csv(index=labelled, header=labelled), **where)
    np.testing.assert_array_equal(x.to_scipy().toarray(), dense)


def test_a_bare_matrix_may_begin_or_end_with_a_gap(matrix):
    assert matrix("1,2\nNA,NA\n").shape == (2, 2)
    assert cells(matrix("NA,2\n3,4\n")) == {("1", "2"): 2, ("2", "1"): 3, ("2", "2"): 4}


@pytest.mark.parametrize(
    ("text", "options", "shape"),
    [
        ("Peru,1.5,7,3\nChad,4,5,6\n", {"header": False}, (2, 3)),
        ("Peru,PER,1.5,7\nChad,TCD,4,5\n", {"header": False}, (2, 2)),
        (",7,3\n4,5,6\n", {"header": False}, (2, 3)),
        ("user,17,3,99\nann,1,2,3\n", {"header": True}, (1, 3)),
        ("2001,2002,2003\n4,5,6\n", {"header": True, "label_column": 0}, (1, 3)),
    ],
)
def test_a_first_line_that_could_be_either_is_asked_about(matrix, text, options, shape):
    with pytest.raises(tm.InputError, match="line 1: could be column labels or values"):
        matrix(text)
    assert matrix(text, **options).shape == shape


@pytest.mark.parametrize("text", ["k,a,b\np,1,2\nTotal,1,2\n", "k,a,b,TOTAL\np,1,2,3\n"])
def test_totals_are_never_taken_for_data_unasked(matrix, text):
    with pytest.raises(tm.InputError, match=r"line \d: total .*--totals drop"):
        matrix(text)
    assert cells(matrix(text, totals="drop")) == {("p", "a"): 1, ("p", "b"): 2}
    assert matrix(text, totals="keep").nnz > 2


def test_a_first_column_of_numbers(matrix):
    assert list(matrix("id,b\n17,2\n4,5\n").labels[0]) == ["17", "4"]
    with pytest.raises(tm.InputError, match="'a' may or may not hold the row labels"):
        matrix("a,b\n1.5,2\n4,5\n")
    assert matrix("a,b\n1.5,2\n4,5\n", label_column=0).to_scipy().toarray().tolist() == [[1.5, 2], [4, 5]]


def test_labels_in_another_column(matrix):
    text = "2001,2002,name\n1,2,Peru\n"
    with pytest.raises(tm.InputError, match="'name' may or may not hold the row labels"):
        matrix(text, header=True)
    assert cells(matrix(text, header=True, label_column="Name")) == {("Peru", "2001"): 1, ("Peru", "2002"): 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k,a,b\np,5%,1\nq,7%,2\n", "line 2, field 2: cell is not a finite number: '5%'"),
        ("k,a,b\np,inf,1\nq,inf,2\n", "line 2, field 2: cell is not a finite number"),
        ("k,a,b\np,1,2\n,3,4\n", "line 3: no row label"),
        ("k,a,b,c\np,1,2\nq,3,4\n", "line 1: the header has 4 fields, and the rows 3"),
        ("1,2,\n" * 1500 + "1,2,3\n", "line 1501: a value beyond the last column"),
        (",a\np,x\n", "no column of numbers"),
    ],
    ids=range(6),
)
def test_no_column_is_lost_in_silence(matrix, text, message):
    with pytest.raises(tm.InputError, match=message):
        matrix(text)


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.coo_array])
def test_matrix_market_as_scipy_writes_it(ingest, tmp_path, cut, symmetry, layout):
    square = random_sparse((12, 12), 0.4)
    dense = {"general": square[:9], "symmetric": square + square.T, "skew-symmetric": square - square.T}[
        symmetry
    ]
    scipy.io.mmwrite(tmp_path / "m.mtx", layout(dense), comment="two\nlines", symmetry=symmetry)
    cut(400, 30)
    x = ingest("matrix", tmp_path / "m.mtx")
    np.testing.assert_array_equal(x.to_scipy().toarray(), dense)
    assert x.summary["rows_read"] == x.summary["rows_used"] + sum(x.summary["rows_skipped"].values())


def test_matrix_market_pattern(matrix):
    x = matrix("%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 2\n")
    assert (x.shape, cells(x)) == ((2, 3), {("1", "2"): 1})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("coordinate complex general\n1 1 1\n1 1 1 1\n", "line 1: only real"),
        ("coordinate real general\n2 2\n1 1 1\n", "line 2: expected the size"),
        ("coordinate real general\n2 2 2\n1 1 1\n", "has 2 entries, but has 1"),
        ("coordinate real symmetric\n2 2 2\n2 1 5\n1 2 5\n", "line 4: entry is not in the lower triangle"),
        ("array real general\n1 1\n1\n2\n", "line 4: more entries than the size allows"),
        ("array real general\n900000 900000\n1\n", "too short"),
    ],
)
def test_matrix_market_refusals(matrix, text, message):
    with pytest.raises(tm.InputError, match=message):
        matrix("%%MatrixMarket matrix " + text, "m.mtx")


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
@pytest.mark.parametrize("dtype", [np.float32, np.int8, bool])
def test_npz_as_scipy_writes_it(ingest, tmp_path, cut, layout, dtype):
    dense = (9 * random_sparse((9, 14), 0.3)).astype(dtype)
    dense[[0, -1]] = 0
    scipy.sparse.save_npz(tmp_path / "m.npz", scipy.sparse.coo_array(dense).asformat(layout))
    cut(400, 11)
    np.testing.assert_array_equal(ingest("matrix", tmp_path / "m.npz").to_scipy().toarray(), dense)


@pytest.mark.parametrize(
    "change",
    [
        {"format": "dia"},
        {"data": [1j, 1j]},
        {"data": [1]},
        {"indptr": [0, 2, 1, 2]},
        {"indptr": [0, 1, 2, 3]},
        {"shape": ["a", "b"]},
        {"shape": [3, 3, 3]},
        {"shape": [0, 0]},
    ],
    ids=str,
)
def test_npz_refusals(ingest, tmp_path, change):
    arrays = {"format": "csr", "shape": [3, 3], "data": [1, 2], "indices": [0, 1], "indptr": [0, 1, 2, 2]}
    np.savez(tmp_path / "m.npz", **arrays | change)
    with pytest.raises(tm.InputError, match=r"m\.npz"):
        ingest("matrix", tmp_path / "m.npz")


@pytest.mark.parametrize("gap", ["NaN", "nan", "-nan", "<NA>", ".", "...", ":"])
def test_gaps_as_programs_write_them(matrix, gap):
    x = matrix(CLEAN.replace("NA", gap))
    assert (cells(x), x.absent) == (CELLS, "unobserved")


def test_nan_in_matrix_market(ingest, tmp_path):
    dense, known = np.array([[1, np.nan], [2, 3]]), {("1", "1"): 1, ("2", "1"): 2, ("2", "2"): 3}
    scipy.io.mmwrite(file := tmp_path / "m.mtx", dense)
    x = ingest("matrix", file)
    assert (cells(x), x.absent) == (known, "unobserved")
    # Where entries are listed, a gap would be stored as the zeros are.
    scipy.io.mmwrite(file, scipy.sparse.coo_array(dense))
    with pytest.raises(tm.InputError, match=r"line 5: no value.*--absent unobserved"):
        ingest("matrix", file)
    assert cells(ingest("matrix", file, absent="unobserved")) == known


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.coo_array])
def test_unsigned_matrix_market(ingest, tmp_path, layout):
    dense = np.array([[1, 0], [2**40, 3]], np.uint64)
    scipy.io.mmwrite(tmp_path / "m.mtx", layout(dense))
    np.testing.assert_array_equal(ingest("matrix", tmp_path / "m.mtx").to_scipy().toarray(), dense)


def test_no_flag_is_advised_for_a_row_that_cannot_be_skipped(matrix):
    with pytest.raises(tm.InputError, match=r"line 3: 2 fields where 3 are expected; mend the row$"):
        matrix("1,5,2\n4,4,6\n7,8\n", skip_bad_rows=True)
