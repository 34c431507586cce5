"""Keep each audited request once.

A tail of an audit log, or what is left of it after a rotation, is a log of its own, and repeats
requests. The row of the log that began last is kept, since an earlier one can lack the answer.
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
    same = "place", "audit_id", "received_at"
    columns = *REQUESTS.key, "audit_id", "received_at"
    repeats = (
        transaction.lookup(REQUESTS, "log_id", overlapping["log_id"], only=columns)
        .join(overlapping, "log_id")
        .filter(pl.col("order") < pl.col("order").max().over(same))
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
    places = pl.concat_list("build_id", "cluster_id", pl.col("path").str.replace("[^/]*$", ""))
    latest_end = ended_at.cum_max().shift().over("place")
    return (
        audits.select(log_id, started_at, ended_at, place=places)
        .explode("place")
        .drop_nulls("place")
        .sort("place", started_at, log_id)
        .with_row_index("order")
        .with_columns(group=(started_at > latest_end).fill_null(True).cum_sum())
        .filter((pl.len() > 1).over("group"), log_id.is_in(log_ids.implode()).any().over("group"))
        .select(log_id, "place", "order")
    )
