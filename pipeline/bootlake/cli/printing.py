"""Rows go to standard output; progress, remarks and errors to standard error."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from bootlake.errors import UsageError
from bootlake.terminal import visible

if TYPE_CHECKING:
    import polars as pl
    from rich.progress import Progress

_FORMAT_OF_SUFFIX = {
    ".csv": "csv",
    ".json": "json",
    ".md": "markdown",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".xml": "junit",
}
_BINARY_FORMATS = {"parquet": "Parquet", "xlsx": "a workbook"}
_MAX_FITTED_ROWS = 2000  # rich takes a millisecond a row
_NARROWEST_TEXT = 24
_QUIET_S = 15


def remark(text: str) -> None:
    from bootlake.masking import masked

    print(visible(masked(text), keep="\n"), file=sys.stderr)


def note(text: str) -> None:
    remark(f"note: {text}")


def format_of(format: str | None, output: Path | None) -> str:
    suffix = output.suffix.lower() if output else ""
    if not format and suffix in (".xls", ".ods"):
        raise UsageError(f"{output} would be plain text", "a workbook's name must end in .xlsx")
    return format or _FORMAT_OF_SUFFIX.get(suffix, "table")


def rows(frame: "pl.DataFrame", format: str | None, output: Path | None) -> None:
    from bootlake.output import formats

    format = format_of(format, output)
    if format == "junit":
        raise UsageError("only `check` writes XML", "choose with --format")
    if not output and sys.stdout.isatty():
        if format in _BINARY_FORMATS:
            raise UsageError(f"{_BINARY_FORMATS[format]} is not for a terminal", "add -o FILE")
        if format == "table" and frame.height <= _MAX_FITTED_ROWS:
            write(_fitted(frame))
            return
    write(formats.render(frame, format), output)


def write(data: str | bytes | Iterator[str], output: Path | None = None) -> None:
    """It stops once the reader of a pipe has gone, which is no error."""
    if output and output.suffix.lower() == ".xlsx" and not isinstance(data, bytes):
        raise UsageError(
            f"{output} would not be a workbook: this output is text",
            "`query`, `sql`, `check` and `export` write workbooks",
        )
    blocks = (
        each.encode(errors="backslashreplace") if isinstance(each, str) else each
        for each in ([data] if isinstance(data, str | bytes) else data)
    )
    if output and str(output) not in ("-", "/dev/stdout"):
        from bootlake.output.files import save

        save(output, blocks)
        return
    end_progress()
    if sys.stdout.isatty():
        blocks = (visible(block.decode(), keep="\n\t").encode() for block in blocks)
    try:
        for block in blocks:
            rest = memoryview(block)
            while rest:  # unbuffered, a write can be partial
                rest = rest[sys.stdout.buffer.write(rest) :]
            sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@dataclass
class _ProgressLines:
    """Where there is no terminal: a line for each tenth of some work that takes long."""

    are_wanted: bool = True
    told_at: float = 0
    told_share: float = 0

    def update(self, share: float) -> None:
        is_due = self.told_share + 0.1 <= share < 1 and time.monotonic() > self.told_at + _QUIET_S
        if share and is_due and self.are_wanted:
            remark(f"working: {share:.0%}")
        if is_due or not share:
            self.told_at, self.told_share = time.monotonic(), share


progress_lines = _ProgressLines(told_at=time.monotonic())


def progress(done: int, total: int) -> None:
    if total and sys.stderr.isatty():
        bar = _bar()
        bar.start()
        bar.update(bar.task_ids[0], completed=done, total=total)
    elif total:
        progress_lines.update(done / total)


def end_progress() -> None:
    if _bar.cache_info().currsize:
        _bar().stop()
        _bar.cache_clear()


@cache
def _bar() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("working")
    return bar


def _fitted(frame: "pl.DataFrame") -> str:
    """A table that wraps its long texts or, if even that is too wide, one block for each row."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from bootlake.output import formats

    cells, width = formats.cells(frame), shutil.get_terminal_size().columns
    names = [visible(name) for name in frame.columns]
    longest = [
        max([len(name), *map(len, column)]) for name, column in zip(names, cells, strict=True)
    ]
    wraps = [dtype.base_type().__name__ not in ("Datetime", "Float64") for dtype in frame.dtypes]
    least = [
        min(size, max(_NARROWEST_TEXT, len(n))) if wrap else size
        for size, wrap, n in zip(longest, wraps, names, strict=True)
    ]
    if sum(least) + 2 * len(least) <= width or frame.is_empty():
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for name, dtype, size, minimum in zip(names, frame.dtypes, longest, least, strict=True):
            justify = "right" if dtype.is_numeric() else "left"
            table.add_column(Text(name), justify=justify, overflow="fold", no_wrap=size == minimum)  # type: ignore[arg-type]
        for row in cells.iter_rows():
            table.add_row(*map(Text, row))
    else:
        table = Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        table.add_column(overflow="fold")
        for row in cells.iter_rows():
            for name, cell in zip(names, row, strict=True):
                table.add_row(Text(name), Text(cell))
            table.add_row()
    console = Console(width=width, color_system=None, force_terminal=False)
    with console.capture() as capture:
        console.print(table)
    return "".join(line.rstrip() + "\n" for line in capture.get().splitlines())
