"""The index `_failures`."""

import polars as pl

from bootlake.components.apiserver.rules import FAILED_CALL_KINDS, FATAL_KINDS
from bootlake.schema import FAILURES

IS_FATAL = pl.col("kind").is_in(FATAL_KINDS) | (pl.col("severity") == "fatal")


def failures(events: pl.DataFrame) -> pl.DataFrame:
    return FAILURES.conform(events).filter(IS_FATAL | pl.col("kind").is_in(FAILED_CALL_KINDS))
