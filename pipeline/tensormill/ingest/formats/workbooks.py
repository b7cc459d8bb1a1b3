"""A sheet of an Excel workbook as CSV, so that it is read by the same rules as any other table."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from functools import partial, reduce
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from tensormill.ingest.errors import LayoutError
from tensormill.ingest.io.files import BLOCK_BYTES, opened, reading, zip_member
from tensormill.spec.errors import InputError
from tensormill.store.location import Location

MAX_BYTES = 1 << 30
"""The most that a workbook may unpack to."""
MAX_CELLS = 30_000_000
"""The most cells from A1 to the farthest filled one: that whole rectangle is held, at 32 bytes a cell."""
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,20})(\d{1,20})"[^>/]*>')
_LONGEST_TAG = 256
_EXACT_INTEGERS = 2.0**53


def write_sheet(file: Location, sheet: str | None, target: Location) -> None:
    """Write a sheet as CSV. Rows keep their numbers, as lines, unless a cell holds a line break."""
    with opened(file) as stream:
        content = io.BytesIO(stream.read(MAX_BYTES + 1))
    _check_size(file, content)
    content.seek(0)
    try:
        cells = _chosen(CalamineWorkbook.from_filelike(content), sheet, file)
    except CalamineError as error:
        raise InputError(f"cannot read {file} as a workbook: {error}") from None
    with target.create() as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        csv.writer(text).writerows(_rows(cells, file) if cells.height else ())
        text.detach()


def _rows(cells: Any, file: Location) -> Iterator[list[Any]]:
    """Yield the rows. A label that is merged over several is stored in the first, and stands for all."""
    merged: dict[int, dict[int, int]] = {}
    for (top, left), (bottom, _) in cells.merged_cell_ranges:
        if bottom > top and 0 <= (column := left - cells.start[1]) < cells.width:
            merged.setdefault(top, {})[column] = bottom
    carried: dict[int, tuple[int, Any]] = {}
    for number, raw_row in enumerate(cells.iter_rows(preserve_errors=True)):
        row = [_spelt(cell) for cell in raw_row]
        carried = {column: held for column, held in carried.items() if held[0] >= number}
        for column, (_, label) in carried.items():
            row[column] = label
        for column, bottom in merged.get(number, {}).items():
            if type(row[column]) in (int, float):
                raise InputError(
                    f"{file}, row {number + 1}: the number {row[column]} is merged over several rows, and "
                    "could count once or in each; unmerge it"
                )
            carried[column] = bottom, row[column]
        yield row


def _spelt(cell: Any) -> Any:
    """Return a cell as it should be written: a sheet stores the id 17 as 17.0."""
    if type(cell) is float and cell.is_integer() and abs(cell) < _EXACT_INTEGERS:
        return int(cell)
    return cell.value if type(cell) is CellError else cell


def _chosen(book: CalamineWorkbook, wanted: str | None, file: Location) -> Any:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    load = partial(book.get_sheet_by_name, load_merged_cells=True)
    listed = f"(it has {', '.join(repr(sheet.name) for sheet in sheets[:30])})"
    if wanted is not None:
        names = {str(number): sheet.name for number, sheet in enumerate(sheets, 1)}
        names |= {sheet.name.strip().casefold(): sheet.name for sheet in sheets}
        if name := names.get(wanted.strip().casefold()):
            return load(name)
        raise InputError(f"{file} has no sheet {wanted!r} {listed}")
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    filled = (cells for cells in map(load, visible) if cells.height)
    if (first := next(filled, None)) is None:
        raise InputError(f"{file} has no visible sheet with anything in it")
    if next(filled, None) is not None:
        raise LayoutError(f"{file} has several sheets", f"; choose one with --sheet {listed}")
    return first


def _check_size(file: Location, content: io.BytesIO) -> None:
    """Refuse a book that would end the process for want of memory. The old .xls has small sheets only."""
    too_large = InputError(f"{file} holds over {MAX_BYTES >> 30} GiB; save the sheet as CSV")
    if content.getbuffer().nbytes > MAX_BYTES:
        raise too_large
    if not zipfile.is_zipfile(content):
        return
    with reading(file), zipfile.ZipFile(content) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise too_large
        for member in archive.infolist():
            with zip_member(archive, member) as stream:
                column, row = _far_corner(stream)
            width = reduce(lambda number, letter: 26 * number + letter - 64, column, 0)
            if width * row > MAX_CELLS:
                raise InputError(
                    f"{file} has a sheet that reaches column {column.decode()} and row {row:,}, which is "
                    f"over {MAX_CELLS:,} cells; delete any stray cells, or save it as CSV"
                )


def _far_corner(stream: Any) -> tuple[bytes, int]:
    columns, last_row, block = {b""}, 0, b""
    while more := stream.read(BLOCK_BYTES):
        if found := _FILLED_CELL.findall(block := block[-_LONGEST_TAG:] + more):
            letters, rows = zip(*found, strict=True)
            columns.update(letters)
            last_row = max(last_row, *map(int, set(rows)))
    return max(columns, key=lambda letters: (len(letters), letters)), last_row
