"""Work on some rows of a frame, and spare the others."""

from collections.abc import Callable

import polars as pl


def per_distinct(values: pl.Series, stage: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """The same as `stage(values)`, for a stage that gives one row for each value.

    Only about 12% of a fleet's messages differ. Without this, ingest takes 42% more CPU time.
    """
    rows = values.to_frame("value").with_row_index("row")
    first_equal = rows.select(pl.col("row").first().over("value")).to_series()
    is_first = first_equal == rows["row"]
    place_among_distinct = is_first.cum_sum().gather(first_equal) - 1
    return stage(values.filter(is_first))[place_among_distinct]


def spread(values: pl.Series, rows: pl.Series, height: int) -> pl.Series:
    """`values` at `rows` of a series of NULLs."""
    nowhere = pl.repeat(None, height, dtype=pl.UInt32, eager=True)
    return values.gather(nowhere.scatter(rows, pl.int_range(len(values), eager=True)))


def detached(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy to keep: polars' strings are views, and a few would hold a whole batch in memory.

    Without this, a log of 600 MB takes 40% more memory.
    """
    return frame.with_columns(pl.col(pl.String) + "")
