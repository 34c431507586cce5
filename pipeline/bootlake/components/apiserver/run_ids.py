"""The recipe of `run_id`. Stores hold these ids for years, so it must never change."""

import polars as pl

from bootlake.components.klog.clocks import LEAP_YEAR, epoch_us
from bootlake.components.klog.segments import with_ids
from bootlake.schema import TIME

_RECORDS_FROM_VERSION, _RECORDS_OF_FRAGMENT = 2, 3


def openings(records: pl.DataFrame) -> pl.DataFrame:
    """The first timed records of each segment: all that an id can need."""
    timed = records.select("segment", "clock", "pid", "role", "message").drop_nulls("clock")
    segment = pl.col("segment")
    version = pl.col("message").str.extract(r"^\S+\s+(\S+)")
    return timed.filter(segment.ne_missing(segment.shift(_RECORDS_OF_FRAGMENT))).select(
        "segment", "clock", "pid", version=pl.when(pl.col("role") == "version").then(version)
    )


def run_ids(segments: pl.DataFrame, openings: pl.DataFrame) -> pl.DataFrame:
    """`copy` and `run_id`: a hash of the version, and of the first times and pids from there on."""
    version, place = pl.col("version"), pl.col("place")
    start = pl.when(version.is_not_null()).then(place).min().over("copy")
    counts = pl.coalesce(
        place.is_between(start, start + _RECORDS_FROM_VERSION, closed="left"),
        place < place.min().over("copy") + _RECORDS_OF_FRAGMENT,
    )
    time = epoch_us(pl.lit(LEAP_YEAR), pl.col("clock")).cast(TIME)
    printed = pl.format(
        "{} {}", time.dt.to_string("%m-%d %H:%M:%S%.6f"), pl.col("pid").fill_null(0)
    )
    runs = (
        segments.select("copy", "segment")
        .join(openings, "segment", maintain_order="left_right")
        .with_row_index("place")
        .filter(counts)
        .with_columns(printed=printed)
        .group_by("copy")
        .agg(version.first(), "printed")
        .select("copy", text=version.fill_null("") + "\n" + pl.col("printed").list.join("\n"))
    )
    return with_ids(runs, "r")
