"""Cut pieces into lines, and read the fixed-width start of each klog header.

This is the one stage that sees every byte, so it scans with numpy: that takes a quarter of the
time of regular expressions, and the lines are views of the text, not copies.
"""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bootlake.klog import HEADER, Piece

Bytes = NDArray[np.uint8]
Positions = NDArray[np.int64]

HEADER_WIDTH = 22
# A clock is microseconds since 1 January of a leap year: a header prints no year.
LEAP_YEAR = 2000
DAY_US = 86_400_000_000
_MONTH_DAYS = np.array([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31] + [0] * 243)
_DAYS_BEFORE = np.cumsum(_MONTH_DAYS) - _MONTH_DAYS
_LOWEST = np.frombuffer(b"E0000 00:00:00.000000 ", np.uint8)[:, None]
_HIGHEST = np.frombuffer(b"W1939 29:59:59.999999 ", np.uint8)[:, None]
_JSON_STARTS = (b'{"ts":1', b'{"level":"')
_HEADERS_OF_A_FLAT_LINE = 8
# `cat a b` glues the first header of b to the end of a, when a has no final newline.
_GLUED = re.compile(
    rf'(?<=[A-Za-z0-9])(?<!\\[nrt])|(?<=\S)(?<!\\[nrt])(?<![=\s\\,:(\[]["\'`]){HEADER}'
    r" *\d+ \S+\] (?:external host was|FLAG: --|Version: v)"
    rf"|(?<=\S ){HEADER} *\d+ \S+\] external host was not specified, using \S+\n".encode()
)


def lines(pieces: Sequence[Piece]) -> pl.DataFrame:
    """One row a line, or a record of a flattened line, with its trailing white space.

    Columns: `piece`; `line`, counted through all pieces; `text`; and, where a header starts the
    text, `letter` (the severity's code), `month` and `clock`.
    """
    texts = [piece.text if piece.text.endswith(b"\n") else piece.text + b"\n" for piece in pieces]
    piece_ends = np.cumsum([len(text) for text in texts])
    data = b"".join([*texts, b" " * HEADER_WIDTH])
    buffer = np.frombuffer(data, np.uint8)
    line_starts = np.append(0, np.flatnonzero(buffer == ord("\n")) + 1)
    flat_piece = np.array([piece.log.flattened for piece in pieces])
    is_flat = flat_piece[np.searchsorted(piece_ends, line_starts[:-1], "right")]

    at, letter, month, clock = _headers(buffer)
    line = np.searchsorted(line_starts, at, "right") - 1
    # A flattened log that was pasted into a longer one is outvoted, but has very full lines.
    after_space = (buffer[at - 1] == ord(" ")) | (buffer[at - 1] == ord("\t"))
    is_flat |= np.bincount(line[after_space], minlength=len(is_flat)) >= _HEADERS_OF_A_FLAT_LINE
    starts_record = (at == line_starts[line]) | (after_space & is_flat[line])
    for doubtful in np.flatnonzero(~starts_record):
        starts_record[doubtful] = bool(_GLUED.match(data, at[doubtful]))

    json_at = _json_starts(buffer) if is_flat.any() else at[:0]
    json_at = json_at[is_flat[np.searchsorted(line_starts, json_at, "right") - 1]]
    inside = at[starts_record & (at != line_starts[line])]
    starts = np.sort(np.concatenate([line_starts, inside, json_at]), kind="stable")
    header_of_row = np.full(len(starts) - 1, -1)
    header_of_row[np.searchsorted(starts, at[starts_record])] = np.flatnonzero(starts_record)
    headers = pl.DataFrame({"letter": letter, "month": month, "clock": clock})
    text = pa.Array.from_buffers(
        pa.large_string(), len(starts) - 1, [None, pa.py_buffer(starts), pa.py_buffer(data)]
    )
    return pl.DataFrame(
        {
            "piece": np.searchsorted(piece_ends, starts[:-1], "right"),
            "line": np.cumsum(np.append(0, buffer[starts[1:-1] - 1] == ord("\n"))),
            "text": pl.Series(text),
        }
    ).hstack(headers.select(pl.all().gather(pl.Series(header_of_row).replace(-1, None))))


def _headers(buffer: Bytes) -> tuple[Positions, Bytes, Bytes, Positions]:
    """Position, letter, month and clock of all that `klog.HEADER` would match."""
    colons = np.flatnonzero(buffer[8:-HEADER_WIDTH] == ord(":"))
    at = colons[buffer[colons + 11] == ord(":")]
    columns = sliding_window_view(buffer, HEADER_WIDTH)[at].T.copy()
    digits = columns - np.uint8(ord("0"))
    month, day, hour, minute, second = (digits[i] * 10 + digits[i + 1] for i in (1, 3, 6, 9, 12))
    valid = (
        ((columns >= _LOWEST) & (columns <= _HIGHEST)).all(axis=0)
        & np.isin(columns[0], list(b"IWEF"))
        & (day >= 1)
        & (day <= _MONTH_DAYS[month])
        & (hour < 24)
    )
    clock = (((_DAYS_BEFORE[month] + day - 1) * 24 + hour) * 60 + minute) * 60 + second
    for digit in digits[15:21]:
        clock *= 10
        clock += digit
    return at[valid], columns[0][valid], month[valid], clock[valid]


def _json_starts(buffer: Bytes) -> Positions:
    """Where a JSON record or an etcd client's line follows a space."""
    at = np.flatnonzero(buffer[:-HEADER_WIDTH] == ord("{"))
    at = at[buffer[at - 1] == ord(" ")]
    window = sliding_window_view(buffer, HEADER_WIDTH)[at]
    fits = [(window[:, : len(start)] == list(start)).all(axis=1) for start in _JSON_STARTS]
    return at[np.logical_or(*fits)]
