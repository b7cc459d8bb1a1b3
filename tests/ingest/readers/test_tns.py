import gzip

import pytest

import tensormill as tm
from support import cells

CLEAN = "1 1 1 1.5\n2 3 1 -2\n2 1 2 1e3\n"
CELLS = {("1", "1", "1"): 1.5, ("2", "3", "1"): -2, ("2", "1", "2"): 1000}
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
    "tabs": CLEAN.replace(" ", "\t"),
    "trailing tabs": CLEAN.replace(" ", "\t").replace("\n", "\t\n"),
    "trailing spaces": CLEAN.replace("\n", " \n"),
    "tab before the value": "1 1 1\t1.5\n2 3 1\t-2\n2 1 2\t1e3",
    "commas": CLEAN.replace(" ", ","),
    "comments": "# i j k value\n" + CLEAN.replace("\n", "\n# one more line\n"),
    "header": "i j k value\n" + CLEAN,
    "title": "Counts by day\n" + CLEAN,
    "decimal comma": CLEAN.replace(".", ","),
    "all floats": "".join(
        " ".join(f"{float(n):.6e}" for n in row.split()) + "\n" for row in CLEAN.splitlines()
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_as_the_clean_file(tns, form):
    x = tns(SAVED[form])
    assert (x.shape, cells(x)) == ((2, 3, 2), CELLS)


def test_pieces_and_schedulers_change_nothing(tns, cut, where):
    cut(900, 50)
    rows = [(n % 11 + 1, n % 13 + 1, n % 2 + 1) for n in range(286)]
    x = tns("".join(f"{i} {j} {k} {i * j}\n" for i, j, k in rows * 2), **where)
    assert cells(x) == {(str(i), str(j), str(k)): 2 * i * j for i, j, k in rows}


def test_maps_beside_the_tensor_name_modes_and_labels(tns, write):
    write("mode-1-people.map.gz", gzip.compress("\ufeff007\r\nJose\u0301\r\nunused\r\n\r\n  \r\n".encode()))
    write("mode-3-years.map", "2001\n2002")
    x = tns(CLEAN)
    assert (x.modes, x.shape) == (("people", "mode2", "years"), (3, 3, 2))
    assert cells(x)["José", "1", "2002"] == 1000
    assert cells(tns(CLEAN, find_labels=False)) == CELLS


def test_maps_that_could_be_another_tensors_are_left(tns, write):
    write("mode-1-people.map", "ann\nbob\n")
    write("other.tns", CLEAN)
    assert cells(tns(CLEAN)) == CELLS


def test_maps_in_order_with_cleaning(tns, write):
    people = write("people.txt", "ann\nbob\ncat\n")
    labels = [people, people, write("kinds.txt", "to\ncc\n")]
    x = tns(
        CLEAN,
        labels=labels,
        modes="a,b,kind",
        same="a,b",
        drop_self_loops=True,
        symmetrize=True,
        min_count="kind=1",
    )
    assert cells(x) == {
        ("bob", "cat", "to"): -2,
        ("cat", "bob", "to"): -2,
        ("bob", "ann", "cc"): 1000,
        ("ann", "bob", "cc"): 1000,
    }


def test_an_empty_line_in_a_map_never_shifts_labels(tns, write):
    write("mode-1.map", "ann\n\nbob\n")
    with pytest.raises(tm.InputError, match=r"mode-1.map, line 2: no label"):
        tns(CLEAN)
    assert list(tns(CLEAN, shape="3,3,2").labels[0]) == ["ann", "", "bob"]
    assert list(tns(CLEAN + "3 1 1 1\n").labels[0]) == ["ann", "", "bob"]


def test_base_and_decimal_mark_can_be_given(tns):
    assert tns(CLEAN, index_base=0).shape == (3, 4, 3)
    assert cells(tns("1 1 1 1,234\n", decimal=",")) == {("1", "1", "1"): 1.234}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN + "1.5 1 1 1\n", {}, "line 4: index is not a whole number"),
        (CLEAN + "0 1 1 1\n", {"shape": "2,3,2"}, "line 4: index is below 1"),
        ("1 1 1\n" + CLEAN, {}, "line 1: 3 fields where 4 are expected"),
        (CLEAN, {"shape": "2,3"}, "shape has 2 items"),
        (CLEAN, {"shape": "2,3,3000000000"}, "outside the limits"),
        ("1 " * 34 + "\n", {}, "at most 32"),
        ("1 1 1 1e308\n" * 2, {}, "more than a float64 can hold"),
    ],
)
def test_refusals(tns, text, options, message):
    with pytest.raises(tm.InputError, match=message):
        tns(text, **options)


def test_files_must_have_one_order(write, ingest):
    with pytest.raises(tm.InputError, match=r"a.tns has 3 modes, .*b.tns has 2 modes"):
        ingest("tns", [write("a.tns", CLEAN), write("b.tns", "1 1 1\n")])


def test_norms_of_a_vast_mode_are_refused_unless_its_empty_slices_go(tns):
    with pytest.raises(tm.InputError, match=r"200,000,000 norms \(1 GiB\)"):
        tns("1 1 200000000 5\n", normalize="mode3")
    assert cells(tns("1 1 200000000 5\n", normalize="mode3", min_count=1)) == {("1", "1", "200000000"): 1}


@pytest.mark.parametrize(
    ("text", "shape", "place", "kept"),
    [
        ("0 0 0 5\n1 2 1 7\n", "4,4,1", "line 2: index is above 0: '1' in column 3", 5),
        ("0 1 1 5\n1 0 0 5\n2 2 2 7\n", "2,2,2", "line 3: index is above 1: '2' in column 1", 10),
        ("2 1 1 5\n1 2 2 5\n0 0 0 7\n", "2,2,2", "line 3: index is below 1: '0' in column 1", 10),
    ],
)
def test_the_row_that_disagrees_with_the_others_base_is_blamed(tns, text, shape, place, kept):
    with pytest.raises(tm.InputError, match=f"{place}.*--index-base"):
        tns(text, shape=shape)
    assert sum(cells(tns(text, shape=shape, skip_bad_rows=True)).values()) == kept


def test_a_list_of_pairs_is_sent_to_the_table_reader(tns, table):
    with pytest.raises(tm.InputError, match="`ingest table --modes 1,2`"):
        tns("1 2\n3 4\n")
    assert table("1 2\n3 4\n", "1,2", "x.tns").nnz == 2
