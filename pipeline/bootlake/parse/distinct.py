"""Do costly work on few rows: only about 12% of a fleet's messages differ."""

from collections.abc import Callable

import numpy as np
import polars as pl


def per_distinct(values: pl.Series, stage: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """The same as `stage(values)`, for a stage that gives one row for each value."""
    row, first = pl.col("row"), pl.col("first")
    rows = values.to_frame("value").with_row_index("row")
    rows = rows.with_columns(first=row.first().over("value"))
    rows = rows.select(is_first=row == first, place=((row == first).cum_sum() - 1).gather(first))
    return stage(values.filter(rows["is_first"])).rechunk()[rows["place"]]


def spread(values: pl.Series, rows: pl.Series, height: int) -> pl.Series:
    """`values` at `rows` of a series of NULLs."""
    places = pl.repeat(None, height, dtype=pl.UInt32, eager=True)
    return values.rechunk().gather(places.scatter(rows, np.arange(len(values), dtype=np.uint32)))
