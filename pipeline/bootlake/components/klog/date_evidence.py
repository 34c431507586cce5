"""What records and their wrappers show of a log's year and zone."""

import polars as pl

from bootlake.components.klog.clocks import (
    ZONE_STEP_S,
    epoch_us,
    nearest_zone,
    within_a_day,
    year_near,
)
from bootlake.schema import TIME

_NEIGHBOUR_S = 60  # between a JSON time and the klog record beside it
WRAPPER_LAG_S = 10  # between a record and its wrapper's time
_ODD_HOURS = (-9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 8.75, 9.5, 10.5, 12.75, 13.75)
_ZONES_S = [int(hours * 3600) for hours in (*range(-12, 15), *_ODD_HOURS)]
_TOTAL = "(total time: "
_OLD_START = (
    r"\(started: (?<day_and_time>[12]\d{3}-\d\d-\d\d \d\d:\d\d:\d\d)\S* "
    r"(?<sign>[+-])(?<hours>[0-9]{2})(?<minutes>[0-9]{2}) [^(]*$"
)
_NEW_START = r"\((\d\d-\w{3}-[12]\d{3} \d\d:\d\d:\d\d)\.\d+\) *$"

clock, epoch = pl.col("clock"), pl.col("epoch")


def zone(records: pl.DataFrame) -> pl.Expr:
    """The offset of klog's clock that a JSON time shows, against the records beside it."""
    if records["epoch"].null_count() == records.height:
        return pl.lit(None, pl.Int64)

    def against(shift: int) -> pl.Expr:
        is_klog = (pl.col("format") == "klog").shift(shift)
        same_log = pl.col("log") == pl.col("log").shift(shift)
        middle_us = 2 * 3_600_000_000  # zones run from -10 h to +14 h
        ahead_s = (within_a_day(clock.shift(shift) - epoch - middle_us) + middle_us) / 1e6
        is_near = (ahead_s - nearest_zone(ahead_s)).abs() < _NEIGHBOUR_S
        return pl.when(is_klog & same_log & is_near).then(nearest_zone(ahead_s))

    # An idle server can be silent for a round quarter of an hour, so the etcd client's own
    # offset gives way only to both neighbours.
    return (
        pl.when(pl.col("format") == "json")
        .then(against(1))
        .when(against(1) == against(-1))
        .then(against(1))
        .otherwise("printed_zone")
    )


def by_segment(records: pl.DataFrame) -> pl.DataFrame:
    """One row for each segment that has any evidence.

    From its first trace: `is_traced`, `trace_start` and `trace_zone`. From its first JSON times:
    `json_time` and `json_zone`. From its wrapper's times: `wrapper_year`, `wrapper_zone`,
    `wrapper_time_count`, and the `wrapper_zone_count` of those that show a zone.
    """
    rows = pl.concat(
        [_traces(records), _json_times(records), _wrapper_times(records)], how="diagonal"
    )
    return rows.group_by("segment").agg(
        pl.all().first(ignore_nulls=True),
        wrapper_time_count=pl.col("wrapper_year").count(),
        wrapper_zone_count=pl.col("wrapper_zone").count(),
    )


def _traces(records: pl.DataFrame) -> pl.DataFrame:
    """A trace prints its start with the year; up to 1.18, with the zone too."""
    message, old, start = pl.col("message"), pl.col("old"), pl.col("trace_start")
    traces = (
        records.select("segment", "clock", "epoch", "kind", "message")
        .filter(pl.col("kind") == "trace", clock.is_not_null())
        .filter(message.str.contains(_TOTAL, literal=True))
        .filter(pl.col("segment").is_first_distinct())
        .with_columns(head=message.str.split(_TOTAL).list.get(-2).str.tail(100))
        .with_columns(old=pl.col("head").str.extract_groups(_OLD_START))
        .with_columns(
            trace_start=pl.coalesce(
                _time(pl.col("head").str.extract(_NEW_START), "%d-%b-%Y %H:%M:%S"),
                _time(old.struct["day_and_time"], "%Y-%m-%d %H:%M:%S"),
            )
        )
    )
    printed = old.struct["sign"].replace_strict({"+": 1, "-": -1}, default=None) * (
        old.struct["hours"].cast(pl.Int64) * 3600 + old.struct["minutes"].cast(pl.Int64) * 60
    )
    against_json = real_zone(start.dt.epoch("us") - epoch, ZONE_STEP_S / 2)
    return traces.select(
        "segment",
        start,
        is_traced=True,
        trace_zone=pl.when(epoch.is_not_null())
        .then(against_json)
        .when(start.is_not_null())
        .then(printed),
    )


def _json_times(records: pl.DataFrame) -> pl.DataFrame:
    times = records.select("segment", json_time=epoch.cast(TIME), json_zone="zone")
    return times.drop_nulls("json_time")


def _wrapper_times(records: pl.DataFrame) -> pl.DataFrame:
    collected, year = pl.col("wrapper_epoch"), pl.col("wrapper_year")
    return (
        records.select("segment", clock, collected)
        .drop_nulls()
        .with_columns(wrapper_year=year_near(collected.cast(TIME), clock))
        .select(
            "segment",
            year,
            wrapper_zone=real_zone(epoch_us(year, clock) - collected, WRAPPER_LAG_S),
        )
    )


def _time(text: pl.Expr, format: str) -> pl.Expr:
    return text.str.to_datetime(format, time_unit="us", strict=False)


def real_zone(ahead_us: pl.Expr, tolerance_s: float) -> pl.Expr:
    """The zone in which a clock is that far ahead of UTC, if there is one."""
    ahead_s = ahead_us / 1e6
    zone = nearest_zone(ahead_s)
    return pl.when((ahead_s - zone).abs() <= tolerance_s, zone.is_in(_ZONES_S)).then(zone)
