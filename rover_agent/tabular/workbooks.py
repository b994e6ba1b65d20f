"""XLSX."""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime, time
from typing import TYPE_CHECKING

from rover_agent.errors import RoverError
from rover_agent.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_GROWTH, WORKBOOK_ALLOWANCE_BYTES
from rover_agent.tabular.rows import (
    HeadingTest,
    Row,
    Table,
    below_headings,
    best_heading_row,
    bounded_rows,
)

if TYPE_CHECKING:
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

# openpyxl has no error of its own for damage: it passes on whatever its parts raise.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)
# Office documents have the first, and OpenDocument files the second.
_DOCUMENT_PARTS = frozenset({"[Content_Types].xml", "mimetype"})
_ZERO_PADDING = re.compile("0{1,255}")


def read_workbook(data: bytes, file: str, is_heading: HeadingTest) -> Table:
    """Return the table on the visible sheet that has the most known headings."""
    try:
        _check_archive(data, file)
        sheets = _visible_sheets(data, file)
    except _DAMAGE as fault:
        raise RoverError(
            f"{file} is not a readable .xlsx workbook ({fault!s:.200}). Save it again, or as CSV."
        ) from fault
    known = {
        title: best_heading_row(rows, is_heading).known for title, rows in sheets.items() if rows
    }
    most = max(known.values(), default=0)
    best = [title for title, count in known.items() if count == most]
    if len(best) > 1 and most:
        raise RoverError(
            f"The sheets {' and '.join(best)} of {file} could each be the table. "
            "Save each as a file of its own."
        )
    rows = sheets[best[0]] if best else []
    # No cell can slip into the next column here, so one without a heading is only a remark.
    width = max((max(row.cells) + 1 for row in rows), default=0)
    return below_headings(rows, file, is_heading, width)


def _check_archive(data: bytes, file: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(part.file_size for part in archive.infolist())
        is_document = not _DOCUMENT_PARTS.isdisjoint(archive.namelist())
    if not is_document:
        raise RoverError(f"{file} is a ZIP archive, not a workbook. Unpack it, and give its table.")
    if size > min(WORKBOOK_ALLOWANCE_BYTES + MAX_WORKBOOK_GROWTH * len(data), MAX_WORKBOOK_BYTES):
        raise RoverError(f"{file} is too large once unpacked. Save it as CSV.")


def _visible_sheets(data: bytes, file: str) -> dict[str, list[Row]]:
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    return {
        sheet.title: bounded_rows(_stored_rows(sheet), file)
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
    }


def _stored_rows(sheet: "ReadOnlyWorksheet") -> Iterator[Row]:
    """`iter_rows` would make up every cell on the way to one in column XFD or a distant row."""
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import WorkSheetParser

    book = sheet.parent
    with sheet._get_source() as source:
        parser = WorkSheetParser(
            source,
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        for line, stored in parser.parse():
            cells = [ReadOnlyCell(sheet, **fields) for fields in stored]
            texts = {cell.column - 1: _text(cell) for cell in cells}
            yield Row(line, {column: text for column, text in texts.items() if text})


def _text(cell: "ReadOnlyCell") -> str:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time.min:
        value = value.date()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    # Excel shows leading zeros by a format, and stores the bare number.
    if type(value) is int and _ZERO_PADDING.fullmatch(cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value).strip()
