"""Rows as an Excel workbook, in which log text is never a formula, a link or a number."""

import io
import math
import re
from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from bootlake.errors import BootlakeError

# Excel's limits.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT, _LONGEST_NAME = 1_048_575, 16_384, 32_767, 31
_EXACT_BELOW, _FIRST_YEAR = 10**15, 1901
_CUT = " [cut: a cell holds no more]"
_WIDEST_COLUMN = 60


def workbook(sheets: Mapping[str, pl.DataFrame]) -> bytes:
    """One sheet for each frame, whose columns hold no lists, maps or bytes."""
    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as book:
        styles = {
            "header": book.add_format({"bold": True}),
            "date": book.add_format({"num_format": "yyyy-mm-dd"}),
            "time": book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss.000"}),
        }
        for name, frame in sheets.items():
            _check_size(name, frame)
            _fill(book.add_worksheet(_sheet_name(name, book.sheetnames)), frame, styles)
    return buffer.getvalue()


def _check_size(name: str, frame: pl.DataFrame) -> None:
    if frame.height > _MOST_ROWS or frame.width > _MOST_COLUMNS:
        raise BootlakeError(
            f"a sheet holds {_MOST_ROWS:,} rows of {_MOST_COLUMNS:,} columns, "
            f"and '{name}' has {frame.height:,} of {frame.width:,}",
            "choose fewer runs, or write CSV or Parquet",
        )


def _sheet_name(name: str, taken: Collection[str]) -> str:
    """A user's query can have any name. Excel compares them whatever their case."""
    allowed = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", "_", name)
    reserved = {"history", *(each.lower() for each in taken)}
    own, number = allowed[:_LONGEST_NAME], 1
    while own.lower() in reserved:
        number += 1
        own = allowed[: _LONGEST_NAME - len(f" {number}")] + f" {number}"
    return own


def _fill(sheet: Worksheet, frame: pl.DataFrame, styles: Mapping[str, Format]) -> None:
    for column, values in enumerate(frame):
        _write_text(sheet, 0, column, values.name, styles["header"])
        for row, value in enumerate(values, 1):
            _write(sheet, row, column, value, styles)
        longest = max(len(str(value)) for value in [values.name, *values.head(100)])
        sheet.set_column(column, column, min(longest + 3, _WIDEST_COLUMN))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, frame.height, frame.width - 1)


def _write(
    sheet: Worksheet, row: int, column: int, value: object, styles: Mapping[str, Format]
) -> None:
    """What Excel cannot hold exactly becomes text."""
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif _is_number(value):
        sheet.write_number(row, column, value)
    elif isinstance(value, date) and value.year >= _FIRST_YEAR:
        style = styles["time" if isinstance(value, datetime) else "date"]
        sheet.write_datetime(row, column, value, style)
    elif value is not None:
        _write_text(sheet, row, column, str(value))


def _is_number(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int | Decimal) and -_EXACT_BELOW < value < _EXACT_BELOW


def _write_text(
    sheet: Worksheet, row: int, column: int, text: str, style: Format | None = None
) -> None:
    units = text.encode("utf-16-le")  # as Excel counts
    if len(units) > 2 * _LONGEST_TEXT:
        text = units[: 2 * (_LONGEST_TEXT - len(_CUT))].decode("utf-16-le", "ignore") + _CUT
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for rich text of its own, and copy it into the XML as it is.
        sheet.write_rich_string(row, column, "<", "r", text[2:])
    else:
        sheet.write_string(row, column, text, style)
