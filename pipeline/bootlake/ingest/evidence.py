"""A run takes its year, its zone and each label from the copy that knows it best.

Copies come oldest first. The order matters only where it must: what a later ingest is told of a
year, a zone or a label corrects what was said before. Within one ingest, whose tasks end in any
order, a label is taken from the best copy.
"""

import polars as pl

BY_HAND = "(store label)"  # the origin of a label that no ingest overrides
_YEAR_EVIDENCE = pl.Enum(["log", "wrapper", "option", "printed", "path", "sidecar", "mtime"])
_ZONE_EVIDENCE = pl.Enum(["log", "wrapper", "option", "unneeded", "default"])

key, origin = pl.col("key"), pl.col("origin")


def with_best_evidence(
    winners: pl.DataFrame, copies: pl.DataFrame, labels: pl.DataFrame, labelled_paths: pl.Series
) -> pl.DataFrame:
    """`labels` are those of the copies that are not stored, by their path.

    `labelled_paths` have given labels earlier in this ingest.
    """
    best = [
        _best(copies, "year", "year_from", _YEAR_EVIDENCE),
        _best(copies, "utc_offset_s", "zone_from", _ZONE_EVIDENCE),
        _labels(winners, copies, labels, labelled_paths),
    ]
    for each in best:
        outdone = set(each.columns) - {"run_id"}
        winners = winners.drop(outdone).join(each, "run_id", "left", maintain_order="left")
    return winners


def _best(copies: pl.DataFrame, value: str, source: str, best_first: pl.Enum) -> pl.DataFrame:
    least_unless_told = pl.when(pl.col(source) != "option").then(value)
    return (
        copies.select("run_id", value, source)
        .reverse()
        .sort(pl.col(source).cast(best_first), least_unless_told, maintain_order=True)
        .filter(pl.col("run_id").is_first_distinct())
    )


def _labels(
    winners: pl.DataFrame, copies: pl.DataFrame, labels: pl.DataFrame, labelled_paths: pl.Series
) -> pl.DataFrame:
    """`labels` and `label_origins` of each run that has any."""
    old = (
        copies.filter("is_stored")
        .select("run_id", "label_origins", entry=pl.col("labels").map.entries())
        .explode("entry")
        .drop_nulls("entry")
        .unnest("entry")
        .select("run_id", "key", "value", origin=pl.col("label_origins").map.get(key))
        .with_columns(is_outdated=~origin.is_in(labelled_paths.implode()))
    )
    new = (
        copies.filter(~pl.col("is_stored"))
        .select("run_id", "path")
        .join(labels, "path", maintain_order="left")
        .select("run_id", "key", "value", origin="path", is_outdated=False)
    )
    least_is_best = [origin != BY_HAND, pl.col("is_outdated"), origin != pl.col("path"), origin]
    return (
        pl.concat([new.reverse(), old])
        .join(winners.select("run_id", "path"), "run_id", maintain_order="left")
        .sort(key, *least_is_best, maintain_order=True)
        .filter(pl.struct("run_id", key).is_first_distinct())
        .group_by("run_id")
        .agg(labels=pl.struct(key, "value"), label_origins=pl.struct(key, value=origin))
        .with_columns(pl.col("labels", "label_origins").list.to_map())
    )
