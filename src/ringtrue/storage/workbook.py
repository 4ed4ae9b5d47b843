"""Reading and writing xlsx workbooks, cell by cell so that each keeps its own type."""

import io
import logging
import math
from collections.abc import Collection
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from ringtrue.core.errors import InputError
from ringtrue.storage.cells import as_text
from ringtrue.storage.grid import check_size, find_header, grid_table, names_in
from ringtrue.storage.table import Table, encodable, listing

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_575, 16_384, 32_767
_EXACT = 10**15  # A spreadsheet keeps 15 digits.
_DATE_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}
log = logging.getLogger(__name__)


def read_workbook(data: bytes, name: str, names: Collection[str]) -> Table:
    """The first visible sheet among those whose header has the most of the expected `names`."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for about in book.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = book.get_sheet_by_name(about.name)
                check_size(sheet.height, sheet.width, name)
                rows = sheet.to_python()
                if (start := find_header(rows, names)) is not None:
                    score = (names_in(rows[start], names), len(rows[start]) > 1)
                    sheets[about.name] = (start + 1 < len(rows), score), rows, start
    except CalamineError as error:
        raise InputError(
            f"{name} cannot be read as a workbook ({error}). Save it again as .xlsx, "
            "without a password."
        ) from None
    if not sheets:
        return Table({})
    chosen = max(sheets, key=lambda title: sheets[title][0])
    _, rows, start = sheets.pop(chosen)
    if sheets:
        log.warning(
            "%s: read the sheet %r and left out %s. To read another, save it as its own file.",
            name,
            chosen,
            listing(list(sheets)),
        )
    return grid_table([[_value(cell) for cell in row] for row in rows], start, name, None)


def _value(cell: Any) -> Any:
    if type(cell) is float and cell.is_integer() and abs(cell) <= 2**53:
        return int(cell)
    return None if cell == "" else cell


def check_fits(table: Table) -> None:
    """Refuse a table that a sheet would cut short."""
    fix = "Write .csv, .jsonl or .parquet instead."
    if len(table) > MAX_ROWS or len(table.columns) > MAX_COLUMNS:
        raise InputError(
            f"An .xlsx sheet holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns, and this table "
            f"has {len(table):,} and {len(table.columns):,}. {fix}"
        )
    for name in table.columns:
        for number, value in enumerate([name, *table.column(name)]):
            if (length := len(as_text(value))) > MAX_CHARACTERS:
                raise InputError(
                    f"An .xlsx cell holds {MAX_CHARACTERS:,} characters, and row {number:,} of "
                    f"{listing([name])} has {length:,}. {fix}"
                )


def write_workbook(table: Table, path: Path) -> None:
    """One sheet. Text is typed as text, so it never becomes a formula, a link or a number."""
    from xlsxwriter import Workbook

    with path.open("wb") as file, Workbook(file, {"constant_memory": True}) as book:
        book.use_zip64()
        sheet = book.add_worksheet()
        formats = {k: book.add_format({"num_format": f}) for k, f in _DATE_FORMATS.items()}
        bold = book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for x, (name, title) in enumerate(zip(table.columns, table.header, strict=True)):
            # A date in too narrow a column is shown as ####.
            widest = max(len(as_text(value)) for value in [title, *table.column(name)[:100]])
            sheet.set_column(x, x, min(widest + 2, 80))
            sheet.write_string(0, x, encodable(title), bold)
        for y, row in enumerate(table.rows(), 1):
            for x, value in enumerate(row):
                if isinstance(value, bool):
                    sheet.write_boolean(y, x, value)
                elif _is_number(value):
                    sheet.write_number(y, x, value)
                elif _is_date(value):
                    style = next(f for kind, f in formats.items() if isinstance(value, kind))
                    sheet.write_datetime(y, x, value, style)
                elif text := as_text(value):
                    sheet.write_string(y, x, encodable(text))


def _is_number(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) < _EXACT
    return isinstance(value, float) and math.isfinite(value)


def _is_date(value: Any) -> bool:
    """Sheets have no time zones, and their calendar is wrong before March 1900."""
    return (
        isinstance(value, date | time | timedelta)
        and getattr(value, "tzinfo", None) is None
        and getattr(value, "year", 2000) > 1900
    )
