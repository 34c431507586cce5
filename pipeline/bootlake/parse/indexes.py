"""The few events that most queries read, set apart so that they need not scan `events`."""

import polars as pl

from bootlake.parse.rules import FATAL_KINDS
from bootlake.schema import FAILURES, MILESTONES

_FAMILY_OF_KIND = {
    "serving": "serving",
    "priority_classes_ready": "priority_classes",
    "ip_allocated": "service:",
    "group_version_added": "group:",
    "quota_evaluator_added": "resource:",
}

kind, seq = pl.col("kind"), pl.col("seq")


def firsts(events: pl.DataFrame) -> pl.DataFrame:
    """The events that may be milestones."""
    narrow = events["run_id", "seq", "ts", "kind", "subject"]
    return narrow.filter(events["is_first"] & kind.is_in(list(_FAMILY_OF_KIND)))


def milestones(firsts: pl.DataFrame) -> pl.DataFrame:
    """`firsts` holds whole runs."""
    serving = pl.when(kind == "serving").then(seq).min().over("run_id")
    family = kind.replace_strict(_FAMILY_OF_KIND, return_dtype=pl.String)
    is_plain = kind.is_in(["serving", "priority_classes_ready"])
    counts = (
        pl.when(kind == "serving")
        .then(seq == serving)
        .when(kind == "group_version_added")
        .then(seq > serving)  # the built-in groups come before the server listens
        .otherwise(True)
    )
    return (
        firsts.filter(counts)
        .with_columns(milestone=family + pl.when(is_plain).then(pl.lit("")).otherwise("subject"))
        .drop_nulls(["ts", "milestone"])
        .pipe(MILESTONES.conform)
    )


def failures(events: pl.DataFrame) -> pl.DataFrame:
    failed = kind.is_in(["webhook_failed_open", "webhook_failed_closed", *FATAL_KINDS])
    return FAILURES.conform(events).filter(failed | (pl.col("severity") == "fatal"))
