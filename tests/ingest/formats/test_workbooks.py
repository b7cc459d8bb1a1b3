from datetime import date, datetime

import openpyxl
import pytest

import tensormill as tm
from support import cells


@pytest.fixture
def book(tmp_path):
    def book(name="book.xlsx", merge=(), **sheets):
        made = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = made.create_sheet(title)
            for row in rows:
                sheet.append(row)
            for span in merge:
                sheet.merge_cells(span)
        made.save(tmp_path / name)  # With an empty first sheet.
        return tmp_path / name

    return book


LOG = [
    [],
    [None, "Sales; by shop, and day"],
    [],
    [None, "Shop", "Item", "Day", "Amount"],
    [None, 17, 'a "b", c;d', date(2024, 2, 1), 1.234],
    [],
    [None, "007", "two\nlines", datetime(2024, 2, 3, 23, 59), 0.1 + 0.7],
    [None, 17, 'a "b", c;d', "2024-02-01", 2],
]
OPTIONS = {"modes": "shop,item,day:day", "value": "amount"}
CELLS = {("17", 'a "b", c;d', "2024-02-01"): 3.234, ("007", "two\nlines", "2024-02-03"): 0.1 + 0.7}


def test_a_log_keeps_its_ids_dates_and_digits(book, ingest, where):
    assert cells(ingest("table", book(log=LOG), **OPTIONS, **where)) == CELLS


def test_of_several_sheets_one_must_be_chosen(book, ingest):
    file = book(Notes=[["read me"]], Log=LOG)
    with pytest.raises(tm.InputError, match=r"--sheet .*'Notes', 'Log'"):
        ingest("table", file, **OPTIONS)
    with pytest.raises(tm.InputError, match="no sheet 'logs'"):
        ingest("table", file, sheet="logs", **OPTIONS)
    for sheet in ("log", 3):
        assert cells(ingest("table", file, sheet=sheet, **OPTIONS)) == CELLS


def test_an_error_cell_is_refused_with_its_row(book, ingest):
    rows = [*LOG[:6], [None, 1, "x", date(2024, 2, 1), "#DIV/0!"]]
    with pytest.raises(tm.InputError, match=r"book\.xlsx, line 7.*#DIV/0!"):
        ingest("table", book(log=rows), **OPTIONS)


def test_a_merged_label_stands_for_each_row_but_a_merged_number_is_ambiguous(book, ingest):
    rows = [[], [None, "a", "b", "n"], [None, "x", "p", 1], [None, None, "q", 2], [None, "y", "q", 4]]
    x = ingest("table", book(log=rows, merge=["B3:B4"]), modes="a,b", value="n")
    assert cells(x) == {("x", "p"): 1, ("x", "q"): 2, ("y", "q"): 4}
    with pytest.raises(tm.InputError, match="row 4: the number 2 is merged"):
        ingest("table", book(log=rows, merge=["D4:D5"]), modes="a,b", value="n")


def test_a_wide_table_keeps_blanks_apart_from_zeros(book, ingest):
    x = ingest("matrix", book(wide=[["Country", 2001, 2002], ["Peru", 0, None], ["Chad", "#N/A", 2.5]]))
    assert cells(x) == {("Peru", "2001"): 0, ("Chad", "2002"): 2.5}


def test_documents_come_from_a_workbook_in_a_folder_while_it_is_open(book, ingest, write):
    folder = write("reports/~$all.xlsx", b"\x05owner").parent
    book("reports/all.xlsx", reports=[["ID", "Text"], [4, "Ships, ports"], [9, "ports"]])
    assert cells(ingest("text", folder)) == {("ship", "4"): 1, ("port", "4"): 1, ("port", "9"): 1}


def test_a_stray_far_cell_is_refused_before_the_sheet_is_held(ingest, tmp_path):
    made = openpyxl.Workbook()
    made.active["A1"] = made.active["XFD1048576"] = "x"
    made.save(tmp_path / "far.xlsx")
    with pytest.raises(tm.InputError, match="column XFD and row 1,048,576"):
        ingest("table", tmp_path / "far.xlsx", **OPTIONS)


def test_an_empty_workbook_is_named(book, ingest):
    with pytest.raises(tm.InputError, match="no visible sheet"):
        ingest("table", book(), **OPTIONS)


def test_no_flag_is_suggested_for_a_workbook_that_it_does_not_apply_to(book, write, ingest, matrix):
    file = book(Notes=[["read me"]], Words=[["the"]])
    for option in ("stop_list", "names"):
        with pytest.raises(tm.InputError, match=r"book\.xlsx has several sheets$"):
            ingest("text", write("a.txt", "some words"), **{option: file})
    with pytest.raises(tm.InputError, match=r"book\.xlsx has several sheets$"):
        matrix("id,x,y\na,1,2\nb,3,4\n", metadata=file, require="region")
