"""Rows as an Excel workbook, in which log text is never a formula, a link or a number."""

import io
import math
import re
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.chart import Chart
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from bootlake.errors import BootlakeError

Style = Callable[..., Format]

# Excel's limits.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT, _LONGEST_NAME = 1_048_575, 16_384, 32_767, 31
_EXACT_BELOW, _FIRST_YEAR, _HIGHEST_ROW = 10**15, 1901, 409
_CUT = " [cut: a cell holds no more]"
_WIDEST_COLUMN, _WIDEST_WRAPPED = 60, 44
_MOST_LINES, _MOST_BARS = 8, 3  # in a chart: rows as lines, or else the last columns as bars
_ROWS_ON_A_SCREEN = 24
_CHART_WIDTH, _CHART_HEIGHT = 640, 340
_COLOURS = ("0068A5", "C24E00", "17602F", "7A4BB0", "B08800", "008B8B", "C2185B", "59636E")
_COLOURS_OF_BARS = ("C9CED4", "7FB3D2", "0068A5")


@dataclass
class Sheet:
    rows: pl.DataFrame  # with no lists, maps or bytes
    # By heading. A sheet that has them is for people: it wraps its text, and prints a page wide.
    number_formats: Mapping[str, str] = field(default_factory=dict)
    charted: Sequence[str] = ()  # other sheets, each with a row for each job and a column a month
    note: str = ""  # it stands under the charts


def workbook(sheets: Mapping[str, Sheet]) -> bytes:
    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as book:
        style = cache(lambda **properties: book.add_format(properties))
        for name, sheet in sheets.items():
            _check_size(name, sheet.rows)
            worksheet = book.add_worksheet(_sheet_name(name, book.sheetnames))
            _fill(worksheet, sheet, style)
            _add_charts(book, worksheet, sheet, {each: sheets[each] for each in sheet.charted})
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


def _fill(worksheet: Worksheet, sheet: Sheet, style: Style) -> None:
    frame, is_for_people = sheet.rows, bool(sheet.number_formats)
    line_counts = [1] * (frame.height + 1)
    for column, values in enumerate(frame):
        header, own = style(bold=True), None
        width = min(_longest([values.name, *values.head(100)]) + 3, _WIDEST_COLUMN)
        if is_for_people:
            number_format = sheet.number_formats.get(values.name)
            side = "right" if values.dtype.is_numeric() else "left"
            layout = {"text_wrap": True, "align": side, "valign": "top", "indent": 1}
            header = style(**layout, bold=True, bg_color="#DDE6EE", bottom=1)
            own = style(**layout, num_format=number_format or "General")
            needed = 10 if number_format else _longest(values.head(1000))
            width = min(max(needed, _longest(values.name.split()) + 3, 8) + 3, _WIDEST_WRAPPED)
            texts = [values.name, *(() if number_format else values)]
            for row, text in enumerate(texts):
                lines = textwrap.wrap(str(text), width - 3)
                line_counts[row] = max(line_counts[row], len(lines))
        _write_text(worksheet, 0, column, values.name, header)
        for row, value in enumerate(values, 1):
            _write(worksheet, row, column, value, own or _style_of(value, style))
        worksheet.set_column(column, column, width)
    worksheet.freeze_panes(1, int(is_for_people))
    worksheet.autofilter(0, 0, frame.height, frame.width - 1)
    if is_for_people:
        for row, count in enumerate(line_counts):  # LibreOffice fits no row by itself
            worksheet.set_row(row, min(15 * count + 1, _HIGHEST_ROW))
        worksheet.set_landscape()
        worksheet.fit_to_pages(1, 0)
        worksheet.repeat_rows(0)


def _longest(values: Iterable[object]) -> int:
    return max((len(str(value)) for value in values), default=0)


def _style_of(value: object, style: Style) -> Format | None:
    if isinstance(value, datetime):
        return style(num_format="yyyy-mm-dd hh:mm:ss.000")
    return style(num_format="yyyy-mm-dd") if isinstance(value, date) else None


def _add_charts(
    book: Workbook, worksheet: Worksheet, sheet: Sheet, charted: Mapping[str, Sheet]
) -> None:
    """Under a short table, and beside a long one."""
    is_short = sheet.rows.height <= _ROWS_ON_A_SCREEN
    corner = (sheet.rows.height + 2, 0) if is_short else (1, sheet.rows.width + 1)
    left = bottom = 0
    if charted and not is_short:  # one page wide, the two would be too small to read
        worksheet.print_area(0, 0, sheet.rows.height, sheet.rows.width - 1)
    for name, source in charted.items():
        chart = _chart(book, name, source)
        worksheet.insert_chart(*corner, chart, {"x_offset": left, "description": name})
        left, bottom = left + _CHART_WIDTH + 10, max(bottom, chart.height + 10)
    if sheet.note:
        size = {"width": max(left - 10, _CHART_WIDTH), "height": 70, "y_offset": bottom}
        worksheet.insert_textbox(*corner, sheet.note, size | {"line": {"none": True}})


def _chart(book: Workbook, name: str, source: Sheet) -> Chart:
    """Lines show a few jobs over many months, and bars show any number of jobs."""
    height, last = source.rows.height, source.rows.width - 1
    filled = [n for n, values in enumerate(source.rows) if n and values.count()]
    has_lines = height <= _MOST_LINES and len(filled) > _MOST_BARS
    chart = book.add_chart({"type": "line" if has_lines else "bar"})
    number_format = source.number_formats[source.rows.columns[-1]]
    if has_lines:
        for row, colour in zip(range(1, height + 1), _COLOURS, strict=False):
            fill = {"color": f"#{colour}"}
            places = {
                "name": (row, 0),
                "categories": (0, 1, 0, last),
                "values": (row, 1, row, last),
            }
            looks = {"line": fill, "marker": {"type": "circle", "fill": fill, "border": fill}}
            chart.add_series({key: [name, *cells] for key, cells in places.items()} | looks)
    else:
        columns = filled[-_MOST_BARS:]
        for n, colour in zip(columns, _COLOURS_OF_BARS[-len(columns) :], strict=True):
            places = {"name": (0, n), "categories": (1, 0, height, 0), "values": (1, n, height, n)}
            labels = {"value": True, "num_format": number_format}
            looks = {"fill": {"color": f"#{colour}"}, "data_labels": labels}
            chart.add_series({key: [name, *cells] for key, cells in places.items()} | looks)
    grid = {"visible": True, "line": {"color": "#DDE1E6"}}
    of_values = {"min": 0, "num_format": number_format.replace(".0", ""), "major_gridlines": grid}
    chart.set_y_axis(of_values if has_lines else {"reverse": True})
    chart.set_x_axis({} if has_lines else of_values)
    is_cut = not has_lines and len(filled) > _MOST_BARS
    chart.set_title(
        {"name": name + ", in the last three months" * is_cut, "name_font": {"size": 12}}
    )
    chart.set_legend({"position": "bottom"})
    needed = 0 if has_lines else 110 + height * (8 + 14 * len(filled[-_MOST_BARS:]))
    chart.set_size({"width": _CHART_WIDTH, "height": max(_CHART_HEIGHT, needed)})
    return chart


def _write(sheet: Worksheet, row: int, column: int, value: object, style: Format | None) -> None:
    """What Excel cannot hold exactly becomes text."""
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value, style)
    elif _is_number(value):
        sheet.write_number(row, column, value, style)
    elif isinstance(value, date) and value.year >= _FIRST_YEAR:
        sheet.write_datetime(row, column, value, style)
    elif value is not None:
        _write_text(sheet, row, column, str(value), style)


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
