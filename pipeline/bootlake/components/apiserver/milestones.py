"""The index `_milestones`. The rules say which events are milestones."""

import polars as pl

from bootlake.components.apiserver.rules import MILESTONE_OF_KIND
from bootlake.schema import MILESTONES

kind, seq = pl.col("kind"), pl.col("seq")


def candidates(events: pl.DataFrame) -> pl.DataFrame:
    """The events that may be milestones."""
    narrow = events.select("run_id", "seq", "ts", "kind", "subject", "is_first")
    return narrow.filter("is_first", kind.is_in(list(MILESTONE_OF_KIND)))


def milestones(candidates: pl.DataFrame) -> pl.DataFrame:
    """`candidates` holds whole runs."""
    families = pl.DataFrame([{"kind": k, **vars(each)} for k, each in MILESTONE_OF_KIND.items()])
    serving = pl.when(kind == "serving").then(seq).min().over("run_id")
    with_subject = pl.format("{}:{}", "family", "subject")
    return (
        candidates.join(
            families.cast({"kind": candidates["kind"].dtype}), "kind", maintain_order="left"
        )
        .filter(~pl.col("after_serving") | (seq > serving))
        .with_columns(milestone=pl.when("per_subject").then(with_subject).otherwise("family"))
        .filter(pl.struct("run_id", "milestone").is_first_distinct())
        .drop_nulls(["ts", "milestone"])
        .pipe(MILESTONES.conform)
    )
