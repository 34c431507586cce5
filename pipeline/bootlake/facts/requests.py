"""Keep each audited request once.

A tail of an audit log, or what is left of it after a rotation, is a log of its own, and repeats
requests. The row that has the answer is kept, then that of a log with a cluster, then that of the
log that began first. So no cluster loses a request to a log that is not its own.
"""

import polars as pl

from bootlake.schema import COMPONENT_LOGS, REQUESTS
from bootlake.store.transaction import Transaction

log_id, started_at, ended_at = pl.col("log_id"), pl.col("started_at"), pl.col("ended_at")


def drop_repeats(transaction: Transaction, log_ids: pl.Series) -> None:
    """Of these logs, and of the others in their builds, clusters and folders."""
    audits = transaction.read(COMPONENT_LOGS, pl.col("component") == "audit")
    if (overlapping := _overlapping(audits, log_ids)).is_empty():
        return
    columns = *REQUESTS.key, "audit_id", "received_at", "status"
    rank = pl.col("rank") + pl.col("status").is_null() * audits.height
    repeats = (
        transaction.lookup(REQUESTS, "log_id", overlapping["log_id"], only=columns)
        .join(overlapping, "log_id")
        .with_columns(rank=rank)
        .filter(pl.col("rank") > pl.col("rank").min().over("place", "audit_id", "received_at"))
        .select(REQUESTS.key)
        .unique()
    )
    transaction.delete_rows(REQUESTS, repeats)
    stored = audits.join(repeats, "log_id", "semi")
    rows = stored.join(repeats.group_by(log_id).len(), "log_id")
    rows = rows.with_columns(pl.col("event_count") - pl.col("len"))
    transaction.update(COMPONENT_LOGS, stored, rows)


def _overlapping(audits: pl.DataFrame, log_ids: pl.Series) -> pl.DataFrame:
    """The logs that share a `place` and some time with another, where one of `log_ids` is too."""
    has_cluster = pl.col("cluster_id").is_not_null()
    # Among a build's logs with no cluster, it is not yet known which one its cluster will take.
    build_id = pl.when(has_cluster.any().over("build_id")).then("build_id")
    places = pl.concat_list(build_id, "cluster_id", pl.col("path").str.replace("[^/]*$", ""))
    latest_end = ended_at.cum_max().shift().over("place")
    return (
        audits.sort(~has_cluster, started_at, log_id)
        .with_row_index("rank")
        .select(log_id, "rank", started_at, ended_at, place=places)
        .explode("place")
        .drop_nulls("place")
        .sort("place", started_at, log_id)
        .with_columns(group=(started_at > latest_end).fill_null(True).cum_sum())
        .filter((pl.len() > 1).over("group"), log_id.is_in(log_ids.implode()).any().over("group"))
        .select(log_id, "place", "rank")
    )
