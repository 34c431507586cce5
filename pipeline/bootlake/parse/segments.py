"""Summarise records in segments: stretches within one run, one file and one month.

Runs and their dates are decided from the segments alone. That is what lets a log too large for
memory give the same result as a small one: its segments are merely cut in more places.
"""

from typing import NamedTuple

import polars as pl

from bootlake.klog import HEADER
from bootlake.parse.lines import DAY_US
from bootlake.parse.rules import APISERVER_KINDS, PREAMBLE_KINDS

MAX_PREAMBLE_RECORDS = 1000
_KNOWN_PREAMBLE_US, _UNKNOWN_PREAMBLE_US = 60_000_000, 1_000_000
_NEIGHBOUR_US = 60_000_000
ZONE_STEP_S = 900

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
    slim = records.select("log", "kind", "severity", "clock", "pid").with_row_index("row")
    slim = slim.with_columns(opener=pl.when(is_version).then(row).backward_fill())
    opener = pl.col("opener")
    gap = _within_a_day(clock.gather(opener) - clock).abs()
    near = gap <= pl.when(known).then(_KNOWN_PREAMBLE_US).otherwise(_UNKNOWN_PREAMBLE_US)
    could_be = (
        (pl.col("log") == pl.col("log").gather(opener))
        & (opener - row <= MAX_PREAMBLE_RECORDS)
        & (known | ((kind == "other") & pl.col("severity").is_in(["info", "warning"])))
        & (bare | (near & pl.col("pid").eq_missing(pl.col("pid").gather(opener))))
    ).fill_null(False)
    role = (
        pl.when(is_version)
        .then(pl.lit("version"))
        .when(pl.when(~could_be).then(row).backward_fill() == opener)
        .then(pl.lit("preamble"))
        .otherwise(pl.lit("body"))
    )
    return records.with_columns(slim.select(role=role).to_series(), zone=_zone(records))


def segments(records: pl.DataFrame, first_index: int = 0) -> tuple[pl.DataFrame, list[Segment]]:
    """Number the rows of `with_context` by `segment`, and summarise each segment."""

    def changes(value: pl.Expr) -> pl.Expr:
        return value.ne_missing(value.shift())

    role, message, timed = pl.col("role"), pl.col("message"), clock.is_not_null()
    month = pl.col("month")
    starts = (
        changes(pl.col("log"))
        | changes(pl.col("member"))
        | changes(month.forward_fill())
        | (role == "version")
        | changes(role == "preamble")
    )
    records = records.with_columns(segment=starts.cum_sum().cast(pl.Int64) - 1 + first_index)
    bounds = records.select(starts=starts, ends=starts.shift(-1, fill_value=True))
    firsts, lasts = bounds["starts"].arg_true(), bounds["ends"].arg_true()
    place = pl.int_range(pl.len(), dtype=pl.UInt32)

    # Running totals and fills, read at the bounds, cost a tenth of a `group_by`.
    def total(value: pl.Expr, start: pl.Expr | None = None) -> pl.Expr:
        start = pl.lit(firsts) if start is None else start
        running = value.cast(pl.Int64).fill_null(0).cum_sum()
        return running.gather(lasts) - running.shift(fill_value=0).gather(start)

    def first(where: pl.Expr) -> pl.Expr:
        found = pl.when(where).then(place).backward_fill().gather(firsts)
        return pl.when(found <= pl.lit(lasts)).then(found)

    last_timed = pl.when(timed).then(place).forward_fill().gather(lasts)
    whole_trace = (
        pl.when(kind == "trace", timed).then(message).str.contains("(total time: ", literal=True)
    )
    at = records.select(
        last=pl.when(last_timed >= pl.lit(firsts)).then(last_timed),
        trace=first(whole_trace),
        epoch=first(pl.col("epoch").is_not_null()),
        zone=first(pl.col("zone").is_not_null()),
    )
    summary = records.select(
        index=pl.col("segment").gather(firsts),
        log=pl.col("log").gather(firsts),
        member=pl.col("member").gather(firsts),
        role=role.gather(firsts),
        rows=pl.lit(lasts - firsts + 1),
        timed_count=total(timed),
        month=month.gather(at["last"]),
        last_clock=clock.gather(at["last"]),
        first_message=message.gather(firsts),
        last_message=message.gather(lasts),
        tail_bytes=total(message.str.len_bytes(), pl.lit(at["last"].fill_null(firsts))),
        running=total(~kind.is_in([*PREAMBLE_KINDS, "other"])) > 0,
        apiserver=total(kind.is_in(APISERVER_KINDS) & timed) > 0,
        hidden_headers=total(pl.when(~timed).then(message).str.contains(HEADER)),
        trace=message.gather(at["trace"]),
        trace_epoch=pl.col("epoch").gather(at["trace"]),
        epoch=pl.col("epoch").gather(at["epoch"]),
        zone=pl.col("zone").gather(at["zone"]),
    )
    nth = timed.cum_sum() - pl.when(starts).then(timed.cum_sum() - timed).forward_fill()
    opening, stamped = timed & (nth <= 3), timed & pl.col("stamp").is_not_null()
    lists = (
        records.select("segment", "clock", "pid", "stamp", opening=opening, stamped=stamped)
        .filter(pl.col("opening") | pl.col("stamped"))
        .group_by(index="segment")
        .agg(
            clocks=clock.filter("opening"),
            pids=pl.col("pid").filter("opening"),
            stamps=pl.col("stamp").filter("stamped"),
            stamp_clocks=clock.filter("stamped"),
        )
    )
    summary = summary.join(lists, "index", "left", maintain_order="left")
    summary = summary.with_columns(pl.col(lists.columns[1:]).fill_null([]))
    return records, [Segment(*values) for values in summary.select(Segment._fields).iter_rows()]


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
