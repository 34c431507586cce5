"""A start that fails before its first record leaves only bare last words, with no time or pid."""

from collections.abc import Callable

import polars as pl

from bootlake.components.klog.clocks import epoch_us
from bootlake.components.klog.segments import with_ids
from bootlake.schema import TIME
from bootlake.wrappers.times import NO_YEAR

first_clock, collected = pl.col("first_clock"), pl.col("collected")
_HAS_NO_RECORD = (pl.col("timed_count") == 0).all().over("copy")


def dated(
    segments: pl.DataFrame, logs: pl.DataFrame, by_clock: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    """Date all runs. Those with no record also get `started_at`, and their `anchor` for an id.

    Such a run takes the time in its words or its wrapper's, else that of the run beside it in its
    log, else the end of its build, else its file's time. `by_clock` dates those that have a clock.
    """
    segments = segments.with_columns(has_no_record=_HAS_NO_RECORD)
    if not segments["has_no_record"].any():
        return by_clock(segments).with_columns(
            started_at=pl.lit(None, TIME), anchor=pl.lit(None, pl.String)
        )
    printed = pl.col("last_words").str.extract(r'^time="([^"]+)"').str.replace("Z", "+00:00")
    printed = printed.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%:z", time_unit="us", strict=False)
    time = pl.coalesce(printed.dt.epoch("us"), "wrapper_epoch")
    own = pl.when("has_no_record").then(time).first(ignore_nulls=True).over("copy")
    before = pl.col("last_clock").forward_fill()
    beside = pl.coalesce(before, first_clock.backward_fill())
    clock = (
        pl.when(~pl.col("has_no_record"))
        .then(None)
        .when(collected.is_null())
        .then(beside.over("log"))
        .when(collected.cast(TIME).dt.year() == NO_YEAR)
        .then(collected - epoch_us(pl.lit(NO_YEAR), pl.lit(0)))
    )
    segments = (
        segments.with_columns(collected=own)
        .with_columns(clock=clock, before=before.over("log"))
        .join(logs.select("log", "path", "build"), "log", maintain_order="left")
        .with_columns(anchor=_anchor())
        .with_columns(pl.col("first_clock", "last_clock").fill_null(pl.col("clock")))
    )
    lacks_clock = pl.col("has_no_record") & pl.col("clock").is_null()
    with_clock = by_clock(segments.filter(~lacks_clock)).with_columns(
        started_at=(pl.col("clock") + pl.col("clock_to_utc")).cast(TIME),
    )
    without = _by_moment(segments.filter(lacks_clock), logs)
    return pl.concat([with_clock, without], how="diagonal_relaxed").sort("log", "copy", "segment")


def _anchor() -> pl.Expr:
    """Nothing that follows in the log counts, so the id stays when the log grows."""
    # Each host of a build can collect the same pod's log.
    pod = pl.col("build") + pl.col("path").str.extract(r"(/[^/]*/[^/]*)$")
    return pl.coalesce(pl.coalesce(collected, "before").cast(pl.String), pod, "path")


def _by_moment(segments: pl.DataFrame, logs: pl.DataFrame) -> pl.DataFrame:
    moments = {"wrapper": collected.cast(TIME), "sidecar": pl.col("build_ended_at")}
    source = (pl.when(time.is_not_null()).then(pl.lit(name)) for name, time in moments.items())
    return (
        segments.join(logs.select("log", "build_ended_at", "modified_at"), "log")
        .with_columns(
            started_at=pl.coalesce(*moments.values(), "modified_at"),
            year_from=pl.coalesce(*source, pl.lit("mtime")),
        )
        .with_columns(
            year=pl.col("started_at").dt.year().cast(pl.Int64),
            utc_offset_s=pl.lit(0, pl.Int64),
            zone_from=pl.lit("unneeded"),
        )
    )


def run_ids(segments: pl.DataFrame) -> pl.DataFrame:
    """`copy` and `run_id` of those runs. Stores hold these ids, so the recipe must never change."""
    words = pl.col("last_words").str.extract("^.*", 0)
    nth = pl.int_range(pl.len()).over("family", "anchor", "words")
    runs = (
        segments.filter("has_no_record", "is_fatal")
        .filter(pl.col("copy").is_first_distinct())
        .with_columns(words=words)
        .select("copy", text=pl.concat_str("words", "anchor", nth, separator="\n"))
    )
    return with_ids(runs, "r")


def with_times(runs: pl.DataFrame, segments: pl.DataFrame) -> pl.DataFrame:
    """`Found.runs`, with the times that events will not give."""
    start = pl.col("started_at")
    times = segments.group_by("copy").agg(start.first())
    return runs.join(times, "copy", maintain_order="left").with_columns(
        ended_at=start, run_date=start.dt.date()
    )
