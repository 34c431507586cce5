"""The index `_endpoints`."""

import polars as pl

from bootlake.schema import ENDPOINTS


def endpoints(events: pl.DataFrame) -> pl.DataFrame:
    resets = events.select("run_id", "seq", "ts", "kind", addresses="subject")
    return (
        resets.filter(kind="endpoints_reset")
        .drop_nulls(["ts", "addresses"])
        .pipe(ENDPOINTS.conform)
    )
