"""The index `_milestones`. The rules say which events are milestones."""

import polars as pl

from bootlake.components.apiserver.rules import MILESTONE_OF_KIND
from bootlake.schema import RUN_MILESTONES

kind, seq = pl.col("kind"), pl.col("seq")


def candidates(events: pl.DataFrame) -> pl.DataFrame:
    """The events that may be milestones."""
    narrow = events.select("run_id", "seq", "ts", "kind", "subject", "is_first")
    return narrow.filter("is_first", kind.is_in(list(MILESTONE_OF_KIND)))


def milestones(candidates: pl.DataFrame) -> pl.DataFrame:
    """`candidates` holds whole runs."""

    def of_family(name: str) -> pl.Expr:
        return kind.replace_strict(
            {k: getattr(each, name) for k, each in MILESTONE_OF_KIND.items()}
        )

    serving = pl.when(kind == "serving").then(seq).min().over("run_id")
    is_first_of_kind = seq == seq.min().over("run_id", "kind")
    subject = pl.when(of_family("per_subject")).then("subject").otherwise(pl.lit(""))
    return (
        candidates.filter(
            of_family("per_subject") | is_first_of_kind,
            ~of_family("after_serving") | (seq > serving),
        )
        .with_columns(milestone=of_family("prefix") + subject)
        .drop_nulls(["ts", "milestone"])
        .pipe(RUN_MILESTONES.conform)
    )
