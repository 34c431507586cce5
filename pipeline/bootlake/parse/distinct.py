"""Do costly work once for each distinct value: only about 12% of a fleet's messages differ."""

from collections.abc import Callable

import polars as pl


def per_distinct(values: pl.Series, stage: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """The same as `stage(values)`, for a stage that gives one row for each value."""
    row, first = pl.col("row"), pl.col("first")
    rows = values.to_frame("value").with_row_index("row")
    rows = rows.with_columns(first=row.first().over("value"))
    place = rows.select(((row == first).cum_sum() - 1).gather(first)).to_series()
    return stage(rows.filter(row == first)["value"]).rechunk()[place]
