"""Cut excerpts into lines, and read the fixed-width start of each klog header.

This is the one stage that sees every byte, so it scans with numpy, and the lines are views of the
text, not copies. With polars' regular expressions instead, ingest takes 15% more CPU time."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bootlake.wrappers.logs import KLOG_HEADER, Excerpt

if TYPE_CHECKING:  # klog does without it
    import duckdb

Bytes = NDArray[np.uint8]
Positions = NDArray[np.int64]

HEADER_WIDTH = 22
_MONTH_DAYS = np.array([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31] + [0] * 243)
_DAYS_BEFORE = np.cumsum(_MONTH_DAYS) - _MONTH_DAYS
_LOWEST = np.frombuffer(b"E0000 00:00:00.000000 ", np.uint8)[:, None]
_HIGHEST = np.frombuffer(b"W1939 29:59:59.999999 ", np.uint8)[:, None]
_IS_LETTER = np.isin(np.arange(256), list(b"IWEF"))
_FIRST_COLON = len("I0528 00")
_STRIDE = 512 << 10
_JSON_STARTS = (b'{"ts":1', b'{"level":"')
_HEADERS_OF_A_FLAT_LINE = 8
# `cat a b` glues the first header of b to the end of a, when a has no final newline.
_GLUED = re.compile(
    rf'(?<=[A-Za-z0-9])(?<!\\[nrt])|(?<=\S)(?<!\\[nrt])(?<![=\s\\,:(\[]["\'`]){KLOG_HEADER}'
    r" *\d+ \S+\] (?:external host was|FLAG: --|Version: v)"
    rf"|(?<=\S ){KLOG_HEADER} *\d+ \S+\] external host was not specified, using \S+\n".encode()
)


def lines(excerpts: Sequence[Excerpt]) -> pl.DataFrame:
    """One row a line, or a record of a flattened line, with its trailing white space.

    Columns: `excerpt`; `line`, counted through all excerpts; `text`; and, where a header starts the
    text, `letter` (the severity's code), `month` and `clock`.
    """
    texts: list[bytes] = []
    for excerpt in excerpts:
        texts += excerpt.text, b"" if excerpt.text.endswith(b"\n") else b"\n"
    excerpt_ends = np.cumsum(list(map(len, texts)), dtype=np.int64)[1::2]
    data = b"".join([*texts, b" " * HEADER_WIDTH])
    buffer = np.frombuffer(data, np.uint8)
    line_ends, colons, braces = _scan(buffer)
    line_starts = np.append(0, line_ends + 1)
    lines_of_excerpt = np.diff(np.searchsorted(line_starts, excerpt_ends), prepend=0)
    flattened = np.array([excerpt.log.flattened for excerpt in excerpts], bool)
    is_flat = np.repeat(flattened, lines_of_excerpt)

    at, letter, month, clock = _headers(buffer, colons[colons >= _FIRST_COLON] - _FIRST_COLON)
    line, before = np.searchsorted(line_ends, at), buffer[at - 1]
    at_line_start = (before == ord("\n")) | (at == 0)
    after_space = ((before == ord(" ")) | (before == ord("\t"))) & ~at_line_start
    # A flattened log that was pasted into a longer one is outvoted, but has very full lines.
    is_flat |= np.bincount(line[after_space], minlength=len(is_flat)) >= _HEADERS_OF_A_FLAT_LINE
    starts_record = at_line_start | (after_space & is_flat[line])
    for doubtful in np.flatnonzero(~starts_record):
        starts_record[doubtful] = bool(_GLUED.match(data, at[doubtful]))

    json_at = _json_starts(buffer, braces[is_flat[np.searchsorted(line_ends, braces)]])
    headers = np.flatnonzero(starts_record)
    headless = np.ones(len(line_starts), bool)
    headless[line[at_line_start]] = False
    others = np.sort(np.concatenate([line_starts[headless], json_at]), kind="stable")
    places = np.searchsorted(at[headers], others)
    starts = np.insert(at[headers], places, others)
    header_of_row = pl.Series(np.insert(headers, places, -1)[:-1]).replace(-1, None)
    text = pa.LargeStringArray.from_buffers(len(starts) - 1, *map(pa.py_buffer, (starts, data)))
    fields = pl.DataFrame({"letter": letter, "month": month, "clock": clock})
    return pl.DataFrame(pa.table({"text": text})).with_columns(
        *fields.select(pl.all().gather(header_of_row)),
        excerpt=np.searchsorted(excerpt_ends - 1, starts[:-1]),
        line=np.searchsorted(line_ends, starts[:-1]),
    )


def _scan(buffer: Bytes) -> tuple[Positions, Positions, Positions]:
    """Where there is a line end, a colon with another three bytes on, and an opening brace."""
    found = []
    # In strides, because masks of the whole batch cost 6% more memory and 3% more CPU time.
    for start in range(0, len(buffer), _STRIDE):
        stride = buffer[start : start + _STRIDE + 3]
        colon, text = stride == ord(":"), stride[:-3]
        wanted = colon[:-3] & colon[3:]
        wanted |= text == ord("\n")
        wanted |= text == ord("{")
        found.append(np.flatnonzero(wanted) + start)
    at = np.concatenate(found)
    byte = buffer[at]
    return at[byte == ord("\n")], at[byte == ord(":")], at[byte == ord("{")]


def _windows(buffer: Bytes, at: Positions) -> Bytes:
    """The `HEADER_WIDTH` bytes from each position, as one row for each offset."""
    return sliding_window_view(buffer, HEADER_WIDTH)[at].T.copy()


def _headers(buffer: Bytes, at: Positions) -> tuple[Positions, Bytes, Bytes, Positions]:
    """Position, letter, month and clock of those that `KLOG_HEADER` would match."""
    letter = buffer[at]
    at = at[_IS_LETTER[letter]]
    columns = _windows(buffer, at)
    digits = columns - np.uint8(ord("0"))

    def two(place: int) -> Bytes:
        return np.asarray(digits[place] * 10 + digits[place + 1])

    month, day, hour = two(1), two(3), two(6)
    valid = ((columns >= _LOWEST) & (columns <= _HIGHEST)).all(axis=0)
    valid &= (day >= 1) & (day <= _MONTH_DAYS[month]) & (hour < 24)
    clock = _DAYS_BEFORE[month] + day - 1
    for base, place in ((24, 6), (60, 9), (60, 12), (100, 15), (100, 17), (100, 19)):
        clock *= base
        clock += two(place)
    return at[valid], columns[0][valid], month[valid], clock[valid]


def _json_starts(buffer: Bytes, braces: Positions) -> Positions:
    """The braces at which a JSON record or an etcd client's line follows a space."""
    at = braces[(buffer[braces - 1] == ord(" ")) & (braces > 0)]
    columns, fits = _windows(buffer, at), np.zeros(len(at), bool)
    for start in _JSON_STARTS:
        fits |= (columns[: len(start)] == np.frombuffer(start, np.uint8)[:, None]).all(axis=0)
    return np.extract(fits, at)


# Where each line of a batch of excerpts has come from.

OPENS_EXCERPT = pl.col("excerpt").ne_missing(pl.col("excerpt").shift())


def located(frame: pl.DataFrame, excerpts: Sequence[Excerpt]) -> pl.DataFrame:
    """To rows of `excerpt` and `line`, add `log`, `file`, `line_number` and `wrapper_epoch`."""
    line = pl.col("line")  # counted through all excerpts
    ends = (frame.filter(OPENS_EXCERPT.shift(-1, fill_value=True))["line"] + 1).to_list()
    spans = list(zip(excerpts, [0, *ends], ends, strict=False))
    positions = pl.DataFrame(
        [
            (start + position.line, excerpt.log.number, position.file, position.line_number)
            for excerpt, start, end in spans
            for position in excerpt.positions
            if start + position.line < end
        ],
        dict.fromkeys(("from_line", "log", "file", "line_number"), pl.Int64),
        orient="row",
    )
    times = {
        start + time.line: time.epoch_us
        for excerpt, start, _ in spans
        for time in excerpt.wrapper_times
    }
    opens_line = pl.when(line.ne_missing(line.shift())).then(line)
    return (
        frame.join_asof(positions, left_on="line", right_on="from_line")
        .with_columns(
            line_number=pl.col("line_number") + line - pl.col("from_line"),
            wrapper_epoch=opens_line.replace_strict(times, default=None, return_dtype=pl.Int64),
        )
        .drop("from_line")
    )


# Read lines of JSON with DuckDB. polars takes twice as long, and stops at a broken line.


class JsonReader:
    def __init__(self, sql: str) -> None:
        """`sql` gives one row for each `text` of the table `lines`."""
        self._sql = sql

    @cached_property
    def _connection(self) -> "duckdb.DuckDBPyConnection":
        import duckdb

        return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})

    def read(self, lines: pa.ChunkedArray) -> pl.DataFrame:
        import duckdb

        self._connection.register("lines", pa.table({"text": lines}))
        try:
            return pl.DataFrame(self._connection.sql(self._sql).to_arrow_table())
        except duckdb.Error as error:
            raise ValueError(type(error).__name__) from None  # its text can quote a secret
        finally:
            self._connection.unregister("lines")
