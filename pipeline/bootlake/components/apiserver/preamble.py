"""A run opens at its version line, and takes the flags and notices just before: its preamble."""

import polars as pl

from bootlake.components.apiserver.rules import PREAMBLE_KINDS
from bootlake.components.klog.clocks import within_a_day
from bootlake.components.klog.distinct import spread

MAX_PREAMBLE_RECORDS = 1000
# How long before the version line a record of a known kind may stand, and any other.
_KNOWN_WITHIN_US, _OTHER_WITHIN_US = 60_000_000, 1_000_000
_ROLE = pl.Enum(["preamble", "version", "body"])

row, kind, clock = pl.col("row"), pl.col("kind"), pl.col("clock")


def roles(records: pl.DataFrame) -> pl.Series:
    """The `role` of each record. It depends on the `MAX_PREAMBLE_RECORDS` that follow."""
    is_version = (kind == "version") & clock.is_not_null()
    is_known = kind.is_in(PREAMBLE_KINDS)
    is_harmless = (kind == "other") & pl.col("severity").is_in(["info", "warning"])
    place, version = pl.int_range(pl.len()), pl.col("version")
    next_version = pl.when(is_version).then(place).backward_fill()
    # The version lines, and the rows that lead up to one with no other kind of row between.
    leading = (
        records.select("log", "kind", "severity", "clock", "pid")
        .with_row_index("row")
        .filter(is_version | is_known | is_harmless)
        .filter(row.gather(next_version) - row == next_version - place)
        .with_columns(version=next_version)
    )
    gap = within_a_day(clock.gather(version) - clock).abs()
    is_near = gap <= pl.when(is_known).then(_KNOWN_WITHIN_US).otherwise(_OTHER_WITHIN_US)
    same_pid = pl.col("pid").eq_missing(pl.col("pid").gather(version))
    fits = (
        (pl.col("log") == pl.col("log").gather(version))
        & (version - place <= MAX_PREAMBLE_RECORDS)
        & (is_known | is_harmless)
        & (clock.is_null() | (is_near & same_pid))
    ).fill_null(False)
    all_fit_up_to_version = pl.when(~fits).then(place).backward_fill() == version
    role = (
        pl.when(is_version)
        .then(pl.lit("version", _ROLE))
        .when(all_fit_up_to_version)
        .then(pl.lit("preamble", _ROLE))
    )
    found = leading.select(role=role).to_series()
    return spread(found, leading["row"], records.height).fill_null("body")
