"""What two logs both have counts once.

A tail that lies beside its whole log is a run or a log of its own, and repeats some of that.
"""

import polars as pl

from bootlake.components.apiserver import ApiServer
from bootlake.components.apiserver.repeats import first_alike
from bootlake.components.apiserver.rules import TALLIED_KINDS
from bootlake.facts import deriving
from bootlake.schema import (
    ALLOCATIONS,
    COMPONENT_LOGS,
    COPIES,
    EVENTS,
    FAILURES,
    REQUESTS,
    RUNS,
    SOURCES,
    TRACE_STEPS,
    TRACES,
)
from bootlake.store.transaction import Transaction

# It marks the sources whose runs lack rows for that reason, so it must never change.
NOTE = "it repeats records of another log; `events` has every line, and each trace counts once"

run_id, log_id, is_fragment, reason = map(pl.col, ("run_id", "log_id", "is_fragment", "reason"))
started_at, ended_at = pl.col("started_at"), pl.col("ended_at")
_IS_FRAGMENT = pl.col("start_kind") == "fragment"


def of_tails(transaction: Transaction, changed: pl.DataFrame) -> list[tuple[str, str]]:
    """Drop the traces and the like that repeat, around runs that have `changed`.

    The longer record counts, then that of the whole log, then that of the earlier tail. Returns
    warnings, by path.
    """
    noted = transaction.read(SOURCES, reason.str.contains(NOTE, literal=True))
    if noted.is_empty() and transaction.read(RUNS, _IS_FRAGMENT, run_id).is_empty():
        return []
    # What has been dropped comes back first: the log that counted for it may be gone.
    lacking = transaction.lookup(RUNS, "run_id", noted["run_ids"].explode().drop_nulls())
    near = _at_once(lacking["run_id", "started_at", "ended_at"], changed["started_at", "ended_at"])
    noted = noted.filter(
        pl.col("run_ids").list.eval(pl.element().is_in(near["run_id"].implode())).list.any()
    )
    restored = noted["run_ids"].explode().drop_nulls().unique()
    restored = restored.filter(restored.is_in(lacking["run_id"].implode()))
    if len(restored):
        deriving.rebuild(transaction, ApiServer(), restored.to_list())

    repeats = _repeats(transaction, pl.concat([changed["run_id"], restored]))
    for table in (TRACES, TRACE_STEPS, ALLOCATIONS, FAILURES):
        transaction.delete_rows(table, repeats.select("run_id", "seq"))
    sources = transaction.lookup(SOURCES, "source_id", {*repeats["source_id"], *noted["source_id"]})
    repeats_now = pl.col("source_id").is_in(repeats["source_id"].implode())
    others = reason.str.replace(f"(?:; )?{NOTE}", "").replace("", None)
    note = pl.when(repeats_now).then(pl.lit(NOTE))
    own = pl.concat_str(others, note, separator="; ", ignore_nulls=True).replace("", None)
    transaction.update(SOURCES, sources, sources.with_columns(reason=own))
    news = sources.filter(~reason.fill_null("").str.contains(NOTE, literal=True))
    return [(path, NOTE) for path in news["path"].sort()]


def _at_once(runs: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Each run with each of the others that shares some time with it."""
    times = started_at <= pl.col("ended_at_right"), ended_at >= pl.col("started_at_right")
    return runs.join_where(others, *times)


def _repeats(transaction: Transaction, run_ids: pl.Series) -> pl.DataFrame:
    """Between these runs and others of the same build, or of none, if one is a fragment."""
    columns = pl.col("run_id", "started_at", "ended_at"), pl.col("build_id").fill_null("")
    runs = transaction.read(RUNS, pl.lit(True), *columns, _IS_FRAGMENT.alias("is_fragment"))
    pairs = _at_once(runs.filter(is_fragment), runs).filter(
        started_at >= pl.col("started_at_right"),
        pl.col("build_id") == pl.col("build_id_right"),
        run_id != pl.col("run_id_right"),
        pl.any_horizontal(pl.col("run_id", "run_id_right").is_in(run_ids.implode())),
    )
    runs = runs.filter(run_id.is_in(pl.concat([pairs["run_id"], pairs["run_id_right"]]).implode()))
    best_first = [-pl.col("message").str.len_bytes().cast(int), is_fragment, "started_at", run_id]
    same = "build_id", "ts"
    return (
        transaction.lookup(EVENTS, "run_id", runs["run_id"], pl.col("kind").is_in(TALLIED_KINDS))
        .join(runs, "run_id")
        .sort(best_first)
        .filter(run_id != first_alike(run_id, *same), is_fragment | first_alike(is_fragment, *same))
    )


def of_requests(transaction: Transaction, log_ids: pl.Series) -> None:
    """Keep each request once, in these logs and the others in their builds, clusters and folders.

    The row that has the answer is kept, then that of a log with a cluster, then that of the log
    that began first. So no cluster loses a request to a log that is not its own.
    """
    audits = transaction.read(COMPONENT_LOGS, pl.col("component") == "audit")
    if audits.is_empty():
        return
    # A request can have been open in a rotated file that has expired since.
    has_several_files = pl.col("is_stored") & (pl.col("spans").list.len() > 1)
    own = audits.filter(log_id.is_in(log_ids.implode()))["log_id"]
    rotated = transaction.lookup(COPIES, "run_id", own, has_several_files, only=["run_id"])
    alone = rotated.select(log_id=run_id, place=run_id, rank=pl.lit(0, pl.UInt32))
    if (overlapping := pl.concat([_overlapping(audits, log_ids), alone])).is_empty():
        return
    lack = pl.col("status").is_null().cast(int) + pl.col("duration_ms").is_null().cast(int)
    columns = *REQUESTS.key, "status", "duration_ms"
    repeats = (
        transaction.lookup(REQUESTS, "log_id", overlapping["log_id"], only=columns)
        .join(overlapping, "log_id")
        .with_columns(rank=pl.col("rank") + lack * audits.height)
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
