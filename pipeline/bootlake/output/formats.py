"""Rows as a table, CSV, JSON, Markdown, Parquet or Excel. In each, log text stays text."""

import io
import json
import math
import re
from decimal import Decimal

import polars as pl

from bootlake.terminal import ESCAPES, visible

# A spreadsheet runs a cell that starts like this, unless it is simply a number.
_FORMULA = r"^(?:[\t\r]|\s*[=+@-])"
_NUMBER = r"^-[0-9]+(?:\.[0-9]+)?$"
_MARKDOWN = {char: "\\" + char for char in "\\`*[]|~$"} | {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")  # inside a word, `_` is only itself


def render(frame: pl.DataFrame, format: str) -> bytes:
    if format == "parquet":
        buffer = io.BytesIO()
        frame.write_parquet(buffer)
        return buffer.getvalue()
    if format == "xlsx":
        from bootlake.output.workbook import Sheet, workbook  # late: few commands need XlsxWriter

        return workbook({"rows": Sheet(for_a_sheet(frame))})
    writers = {"table": _table, "csv": _csv, "json": _json, "markdown": _markdown}
    return writers[format](frame).encode()


def for_a_sheet(frame: pl.DataFrame) -> pl.DataFrame:
    return _named(_simple(frame), frame.columns)


def cells(frame: pl.DataFrame) -> pl.DataFrame:
    """Every value as text for people, on one line."""
    columns = []
    for column in _flat(frame):
        if column.dtype.is_float():
            column = _numbers(column)
        columns.append(column.cast(pl.String).fill_null("").str.replace_many(ESCAPES))
    return _named(columns, frame.columns)


def markdown_text(text: str) -> str:
    return _EMPHASIS.sub(r"\\_", visible(text).translate(str.maketrans(_MARKDOWN)))


def _numbers(column: pl.Series) -> pl.Series:
    """Three decimals, or three digits where those would hide the number."""
    odd = ((column != 0) & ~column.abs().is_between(0.001, 1e12)).fill_null(False)
    texts = column.set(odd, None).cast(pl.Decimal(20, 3)).cast(pl.String)
    spelled = [f"{value:.3g}" if abs(value) < 1 else f"{value:.3f}" for value in column.filter(odd)]
    return texts.scatter(odd.arg_true(), spelled)


def _table(frame: pl.DataFrame) -> str:
    """For a pipe or a file: aligned, with nothing wrapped or cut."""
    columns = []
    names = map(visible, frame.columns)
    for column, name, dtype in zip(_numbered(cells(frame)), names, frame.dtypes, strict=True):
        width = max([len(name), *column.str.len_chars().clip(0, 80).top_k(1)])
        lines = pl.concat([pl.Series(column.name, [name, "-" * width]), column]).str
        columns.append((lines.pad_start if dtype.is_numeric() else lines.pad_end)(width))
    line = pl.concat_str(pl.all(), separator="  ").str.strip_chars_end(" ")
    return str(pl.DataFrame(columns).select(line.str.join("\n")).item()) + "\n"


def _csv(frame: pl.DataFrame) -> str:
    def guarded(text: pl.Series) -> pl.Series:
        if not (risky := text.str.contains(_FORMULA).fill_null(False)).any():
            return text
        return text.zip_with(~risky | text.str.contains(_NUMBER), "'" + text)

    columns = [guarded(c).alias(c.name) if c.dtype == pl.String else c for c in _flat(frame)]
    names = guarded(pl.Series(frame.columns)).to_list()
    return _named(columns, names).write_csv(float_scientific=False)


def _json(frame: pl.DataFrame) -> str:
    columns = [_times(column, "T") for column in _numbered(frame)]
    rows = (_dumps(row) for row in _named(columns, frame.columns).iter_rows(named=True))
    return "[\n" + ",\n".join(rows) + "\n]\n" if frame.height else "[]\n"


def _markdown(frame: pl.DataFrame) -> str:
    rule = ["---:" if dtype.is_numeric() else "---" for dtype in frame.dtypes]
    rows = [map(markdown_text, row) for row in (frame.columns, *cells(frame).iter_rows())]
    return "".join(f"| {' | '.join(row)} |\n" for row in (rows[0], rule, *rows[1:]))


def _numbered(frame: pl.DataFrame) -> list[pl.Series]:
    """The columns without their names: polars takes `^a$` or `*` for a pattern."""
    return [column.alias(str(place)) for place, column in enumerate(frame)]


def _named(columns: list[pl.Series], names: list[str]) -> pl.DataFrame:
    frame = pl.DataFrame(columns)
    frame.columns = names
    return frame


def _flat(frame: pl.DataFrame) -> list[pl.Series]:
    """The simple columns, with times as text."""
    return [_times(column, " ") for column in _simple(frame)]


def _simple(frame: pl.DataFrame) -> list[pl.Series]:
    """The numbered columns, with maps and lists as JSON."""
    columns = []
    for column in _numbered(frame):
        if column.dtype.is_nested():
            texts = [None if value is None else _dumps(value) for value in column.to_list()]
            column = pl.Series(column.name, texts, pl.String)
        elif column.dtype == pl.Binary:
            column = column.bin.encode("hex")
        elif column.dtype in (pl.Categorical, pl.Enum, pl.Null):
            column = column.cast(pl.String)
        columns.append(column)
    return columns


def _times(column: pl.Series, separator: str) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime):
        zone = "%:z" if column.dtype.time_zone else ""
        return column.dt.to_string(f"%Y-%m-%d{separator}%H:%M:%S%.6f{zone}")
    return column.dt.to_string() if column.dtype.is_temporal() else column


def _plain(value: object) -> object:
    """As JSON can hold it."""
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {_plain(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, bytes):
        return value.hex()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _dumps(value: object) -> str:
    return json.dumps(_plain(value), ensure_ascii=False)
