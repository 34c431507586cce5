"""Summarise records in segments: stretches of one run, file, pid and month.

Runs and their dates are decided from the segments alone. That is what lets a log too large for
memory give the same result as a small one: its segments are merely cut in more places.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bootlake.klog import HEADER
from bootlake.parse.distinct import spread, taken
from bootlake.parse.lines import DAY_US, Positions
from bootlake.parse.rules import APISERVER_KINDS, PREAMBLE_KINDS

MAX_PREAMBLE_RECORDS = 1000
_KNOWN_PREAMBLE_US, _UNKNOWN_PREAMBLE_US = 60_000_000, 1_000_000
_NEIGHBOUR_US = 60_000_000
ZONE_STEP_S = 900
STEP_BACK_US = 10_000_000  # far more than records that race each other are out of order
_TOTAL = r"\(total time: "
_ROLE = pl.Enum(["preamble", "version", "body"])

row, kind, clock = pl.col("row"), pl.col("kind"), pl.col("clock")


class Segment(NamedTuple):
    index: int  # type: ignore[assignment]
    log: int
    member: int
    role: str  # "preamble", "version" or "body"
    rows: int
    timed_count: int
    clocks: list[int]  # of its first three timed records
    pids: list[int | None]
    month: int | None
    last_clock: int | None
    first_message: str | None
    last_message: str | None
    tail_bytes: int  # the last timed record and the lines after it
    running: bool  # it has a kind of record that no preamble has
    apiserver: bool
    hidden_headers: int  # bare lines with a klog header somewhere inside
    trace: str | None  # its first trace with a whole first line
    trace_epoch: int | None
    epoch: int | None  # its first JSON time
    zone: int | None  # the first offset that a JSON time shows, in seconds
    stamps: list[int]
    stamp_clocks: list[int]


def with_context(records: pl.DataFrame) -> pl.DataFrame:
    """Add `role` and `zone`. They look one row back and `MAX_PREAMBLE_RECORDS` ahead."""
    is_version = (kind == "version") & clock.is_not_null()
    known, bare = kind.is_in(PREAMBLE_KINDS), clock.is_null()
    harmless = (kind == "other") & pl.col("severity").is_in(["info", "warning"])
    slim = records.select("log", "kind", "severity", "clock", "pid").with_row_index("row")
    slim = slim.filter(is_version | known | harmless)
    place, opener = pl.int_range(pl.len()), pl.col("opener")
    slim = slim.with_columns(opener=pl.when(is_version).then(place).backward_fill())
    # Only the rows that lead up to a version line, with no other kind of row between.
    slim = slim.filter(row.gather(opener) - row == opener - place)
    slim = slim.with_columns(opener=pl.when(is_version).then(place).backward_fill())
    gap = _within_a_day(clock.gather(opener) - clock).abs()
    near = gap <= pl.when(known).then(_KNOWN_PREAMBLE_US).otherwise(_UNKNOWN_PREAMBLE_US)
    could_be = (
        (pl.col("log") == pl.col("log").gather(opener))
        & (opener - place <= MAX_PREAMBLE_RECORDS)
        & (known | harmless)
        & (bare | (near & pl.col("pid").eq_missing(pl.col("pid").gather(opener))))
    ).fill_null(False)
    role = (
        pl.when(is_version)
        .then(pl.lit("version", _ROLE))
        .when(pl.when(~could_be).then(place).backward_fill() == opener)
        .then(pl.lit("preamble", _ROLE))
    )
    roles = spread(slim.select(role).to_series(), slim["row"], records.height)
    return records.with_columns(role=roles.fill_null("body"), zone=_zone(records))


def segments(records: pl.DataFrame, first_index: int = 0) -> tuple[pl.DataFrame, list[Segment]]:
    """Number the rows of `with_context` by `segment`, and summarise each segment."""

    def changes(value: pl.Expr) -> pl.Expr:
        return value.ne_missing(value.shift())

    role, timed = pl.col("role"), clock.is_not_null()
    records = records.rechunk()
    flags = records.select(
        starts=changes(pl.col("log"))
        | changes(pl.col("member"))
        | changes(pl.col("month").forward_fill())
        | changes(pl.col("pid").forward_fill())
        | (clock - clock.forward_fill().shift() < -STEP_BACK_US).fill_null(False)
        | (role == "version")
        | changes(role == "preamble"),
        timed=timed,
        running=~kind.is_in([*PREAMBLE_KINDS, "other"]),
        apiserver=kind.is_in(APISERVER_KINDS) & timed,
        trace=(kind == "trace") & timed,
        bare=~timed,
        epoch=pl.col("epoch").is_not_null(),
        zone=pl.col("zone").is_not_null(),
        stamped=timed & pl.col("stamp").is_not_null(),
    )
    firsts = np.flatnonzero(flags["starts"].to_numpy())
    ends = np.append(firsts[1:], records.height)

    def where(flag: str, pattern: str | None = None) -> _Rows:
        at = np.flatnonzero(flags[flag].to_numpy())
        if pattern:
            fits = taken(records["message"], at).str.contains(pattern)
            at = at[fits.fill_null(False).to_numpy()]
        return _Rows(at, np.searchsorted(at, firsts), np.searchsorted(at, ends))

    def values(column: str, rows: Positions) -> list[Any]:
        return taken(records[column], rows).to_list()

    def lists(column: str, rows: _Rows) -> list[list[Any]]:
        found = values(column, rows.at)
        return [found[a:b] for a, b in zip(rows.begin.tolist(), rows.end.tolist(), strict=True)]

    timed_rows, stamped, trace = where("timed"), where("stamped"), where("trace", _TOTAL).first
    last, opening = timed_rows.last, timed_rows.head(3)
    sizes = np.append(0, records["message"].str.len_bytes().fill_null(0).to_numpy().cumsum())
    summary = {
        "index": range(first_index, first_index + len(firsts)),
        **{column: values(column, firsts) for column in ("log", "member", "role")},
        "rows": (ends - firsts).tolist(),
        "timed_count": timed_rows.counts.tolist(),
        "clocks": lists("clock", opening),
        "pids": lists("pid", opening),
        "month": values("month", last),
        "last_clock": values("clock", last),
        "first_message": values("message", firsts),
        "last_message": values("message", ends - 1),
        "tail_bytes": (sizes[ends] - sizes[np.maximum(last, firsts)]).astype(np.int64).tolist(),
        "running": (where("running").counts > 0).tolist(),
        "apiserver": (where("apiserver").counts > 0).tolist(),
        "hidden_headers": where("bare", HEADER).counts.tolist(),
        "trace": values("message", trace),
        "trace_epoch": values("epoch", trace),
        "epoch": values("epoch", where("epoch").first),
        "zone": values("zone", where("zone").first),
        "stamps": lists("stamp", stamped),
        "stamp_clocks": lists("clock", stamped),
    }
    numbers = pl.Series("segment", np.repeat(np.arange(len(firsts)) + first_index, ends - firsts))
    found = zip(*(summary[field] for field in Segment._fields), strict=True)
    return records.hstack([numbers]), list(map(Segment._make, found))


class _Rows(NamedTuple):
    """Some rows, in order. Those of a segment are `at[begin:end]`. Where it has none, -1."""

    at: Positions
    begin: Positions
    end: Positions

    @property
    def counts(self) -> Positions:
        return self.end - self.begin

    @property
    def first(self) -> Positions:
        return np.where(self.counts > 0, np.append(self.at, -1)[self.begin], -1)

    @property
    def last(self) -> Positions:
        return np.where(self.counts > 0, np.append(self.at, -1)[self.end - 1], -1)

    def head(self, most: int) -> "_Rows":
        places = self.begin[:, None] + np.arange(most)
        counts = np.minimum(self.counts, most)
        end = counts.cumsum()
        return _Rows(self.at[places[places < self.end[:, None]]], end - counts, end)


def _within_a_day(difference: pl.Expr) -> pl.Expr:
    """Clocks have no year, so a difference across New Year or 28 February is out by days."""
    return (difference + DAY_US // 2) % DAY_US - DAY_US // 2


def _zone(records: pl.DataFrame) -> pl.Expr:
    """The offset of klog's clock that a JSON time shows, against the records beside it."""
    if records["epoch"].null_count() == records.height:
        return pl.lit(None, pl.Int64)

    def against(shift: int) -> pl.Expr:
        beside = (pl.col("format") == "klog").shift(shift) & (
            pl.col("log") == pl.col("log").shift(shift)
        )
        hours_to_spare = 2 * 3_600_000_000  # zones run from -10 h to +14 h
        ahead = (
            _within_a_day(clock.shift(shift) - pl.col("epoch") - hours_to_spare) + hours_to_spare
        )
        zone = (ahead / (ZONE_STEP_S * 1e6)).round().cast(pl.Int64) * ZONE_STEP_S
        return pl.when(beside & ((ahead - zone * 1_000_000).abs() < _NEIGHBOUR_US)).then(zone)

    # An idle server can be silent for a round quarter of an hour, so the etcd client's own
    # offset gives way only to both neighbours.
    return (
        pl.when(pl.col("format") == "json")
        .then(against(1))
        .when(against(1) == against(-1))
        .then(against(1))
        .otherwise("printed_zone")
    )
