"""From the rows of a sheet or a delimited file to a table: the header, titles, empty rows."""

import logging
from collections.abc import Collection, Sequence
from typing import Any

from ringtrue.core.errors import InputError
from ringtrue.storage.cells import as_text
from ringtrue.storage.table import Table, fold, listing

HEADER_ROWS = 30
"""The header is looked for among this many filled rows."""
MAX_CELLS = 100_000_000

Row = Sequence[Any]
log = logging.getLogger(__name__)


def filled(row: Row) -> list[str]:
    """The text of a row's cells that hold something."""
    return [text for cell in row if (text := as_text(cell).strip())]


def names_in(row: Row, names: Collection[str]) -> int:
    """How many of the expected (folded) column names this row has."""
    return len({fold(text) for text in filled(row)}.intersection(names))


def find_header(rows: Sequence[Row], names: Collection[str]) -> int | None:
    """The header's position, or None if all rows are empty.

    A title is a row above the header that fills fewer cells. A row with an expected name is the
    header if only titles stand above it. Otherwise only rows of one cell count as titles.
    """
    top: dict[int, int] = {}
    for position, row in enumerate(rows):
        if width := len(filled(row)):
            top[position] = width
        if len(top) == HEADER_ROWS:
            break
    widest_above = 0
    for position, width in top.items():
        row = rows[position]
        # In one column a title is as wide as the header, and only a gap below tells it apart.
        set_apart = position - 1 not in top and position <= 5
        if names_in(row, names) and (width > widest_above or set_apart):
            return position
        widest_above = max(widest_above, width)
    wide = [position for position, width in top.items() if width > 1]
    if not wide:
        return next(iter(top), None)
    below = [position for position in top if position >= wide[0]]
    return wide[0] if 2 * len(wide) > len(below) > 1 else next(iter(top))


def check_size(rows: int, columns: int, name: str) -> None:
    """Refuse a table before its gaps are filled in, which is what takes the memory."""
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} spans {rows:,} rows and {columns:,} columns, more than {MAX_CELLS:,} cells. "
            "Remove the columns that are not needed, or split it."
        )


def grid_table(rows: Sequence[Row], start: int, name: str, blank: Any) -> Table:
    """The table whose header is `rows[start]`. Short rows are filled up with `blank`."""
    if titles := [" ".join(cells) for row in rows[:start] if (cells := filled(row))]:
        log.warning("%s: skipped above the header: %s.", name, listing(titles, 3))
    header, body = [as_text(cell) for cell in rows[start]], list(rows[start + 1 :])
    width = max(map(len, rows[start:]))
    check_size(len(body), width, name)
    header += [""] * (width - len(header))
    kept = [
        position
        for position, cell in enumerate(header)
        if cell.strip() or any(filled(row[position : position + 1]) for row in body)
    ]
    if len(kept) > 1:
        body = [row for row in body if any(as_text(cell).strip() for cell in row)]
    else:
        # Empty lines end many files, but "" is how an empty text is written on purpose.
        while body and list(body[-1]) != [""] and not filled(body[-1]):
            body.pop()
        if not names_fit(title := header[kept[0]]):
            log.warning(
                "%s: took %s for the header. If it is a row, add a first line that says: text",
                name,
                listing([title]),
            )
    columns = ([row[at] if at < len(row) else blank for row in body] for at in kept)
    return Table.from_header([header[at] for at in kept], columns)


def names_fit(cell: str) -> bool:
    """Whether a cell is short enough to pass for a column's name without remark."""
    return len(cell.split()) == 1
