"""The rows of `clusters` and `milestones`, from the runs of each cluster."""

import polars as pl

from bootlake.components import COMPONENTS, rules
from bootlake.facts import bootstraps
from bootlake.facts.members import NODE
from bootlake.schema import (
    CLUSTERS,
    COMPONENT_LOGS,
    ENDPOINTS,
    EVENTS,
    GAP_NOTE,
    MILESTONES,
    RUN_MILESTONES,
    SOURCES,
    TEXTS,
    WAITS,
    Table,
)
from bootlake.store.transaction import Transaction

run_id, cluster_id, start_kind = pl.col("run_id"), pl.col("cluster_id"), pl.col("start_kind")
is_first_run = run_id == cluster_id
is_server = ~pl.col("is_failed_start") & (start_kind != "fragment")
_WITH_MILESTONES = [
    each
    for each in COMPONENTS
    if each.runs is COMPONENT_LOGS and any(rule.milestone for rule in each.rules)
]
_EVENT = ("cluster_id", "milestone", "ts", "run_id", "seq")


def with_failed_starts(runs: pl.DataFrame) -> pl.DataFrame:
    """Such a run never got as far as the priority classes. `runs` has whole clusters."""
    if "unknown" not in runs["start_kind"]:
        return runs.with_columns(is_failed_start=False)
    last_start = pl.when(start_kind != "fragment").then("started_at").max().over(cluster_id, NODE)
    has_ended = (pl.col("end_kind") == "fatal") | (pl.col("started_at") < last_start)
    return runs.with_columns(is_failed_start=(start_kind == "unknown") & has_ended)


def refresh(
    transaction: Transaction, cluster_ids: pl.Series, runs: pl.DataFrame, logs: pl.DataFrame | None
) -> None:
    """Make the rows of these clusters anew. `runs` are all that they have now.

    `logs` are the steps, objects and logs of nodes in their places, and in some with no cluster.
    """
    runs = runs.with_columns(node=NODE, run_count=pl.len().over(cluster_id))
    clusters = _clusters(runs).join(_lost_spans(transaction, runs), "cluster_id", "left")
    reached = transaction.lookup(RUN_MILESTONES, "run_id", runs["run_id"])
    servers = runs.filter(is_server).join(clusters.filter("is_bootstrap"), "cluster_id", "semi")
    nodes = _further_nodes(
        servers, reached, transaction.lookup(ENDPOINTS, "run_id", runs["run_id"])
    )
    node_counts = nodes.group_by(cluster_id).agg(listed_count=pl.max("number"))
    clusters = clusters.join(node_counts, "cluster_id", "left").with_columns(
        node_count=pl.max_horizontal("node_count", "listed_count", 1),
        node_families=pl.lit(None, TEXTS),
        untimed_milestones=pl.lit(None, TEXTS),
    )
    of_servers = pl.concat([_firsts(runs, reached), nodes.select(_EVENT)])
    events = [_with_other_logs(transaction, cluster_ids, of_servers)]

    stored = transaction.lookup(CLUSTERS, "cluster_id", cluster_ids)
    without_waits = stored["cluster_id"]
    for added in () if logs is None else bootstraps.refresh(transaction, logs, clusters, events[0]):
        events.append(added.events)
        clusters = clusters.update(added.columns, "cluster_id")
        has_waits = without_waits.is_in(added.columns["cluster_id"].implode())
        _replace(transaction, WAITS, without_waits.filter(has_waits), added.waits)
        without_waits = without_waits.filter(~has_waits)
    transaction.delete(WAITS, "cluster_id", without_waits)
    _replace(
        transaction, MILESTONES, stored["cluster_id"], _milestones(clusters, pl.concat(events))
    )
    transaction.update(CLUSTERS, stored, clusters)


def _replace(transaction: Transaction, table: Table, stored: pl.Series, rows: pl.DataFrame) -> None:
    """A cluster's rows lie in one part, which is found by the date of its `stored` row."""
    if (old := transaction.lookup(table, "cluster_id", stored)).height:
        sides = (old, rows), (rows, old)
        changed = pl.concat(a.join(b, rows.columns, "anti", nulls_equal=True) for a, b in sides)
        transaction.delete(table, "cluster_id", changed["cluster_id"].unique())
        rows = rows.join(changed, "cluster_id", "semi", maintain_order="left")
    if rows.height:
        transaction.append(table, rows)


def _with_other_logs(
    transaction: Transaction, cluster_ids: pl.Series, events: pl.DataFrame
) -> pl.DataFrame:
    for component in _WITH_MILESTONES:
        logs = transaction.lookup(COMPONENT_LOGS, "cluster_id", cluster_ids, component.is_own)
        kinds = [rule.kind for rule in component.rules if rule.milestone or rule.kind == "serving"]
        own = (
            transaction.lookup(
                component.events, "log_id", logs["log_id"], pl.col("kind").is_in(kinds)
            )
            .unique(["log_id", "kind", "subject"], keep="first")
            .join(logs["log_id", "cluster_id"], "log_id")
            .rename({"log_id": "run_id"})
        )
        events = pl.concat([events, rules.milestones(own, component.rules).select(_EVENT)])
        events = events.sort("ts", run_id).unique(["cluster_id", "milestone"], keep="first")
    return events


def _clusters(runs: pl.DataFrame) -> pl.DataFrame:
    node = pl.col("node")
    totals = (
        runs.sort(is_server, "ended_at", run_id)
        .group_by(cluster_id)
        .agg(
            pl.max("ended_at"),
            node_count=node.filter(start_kind.is_in(["bootstrap", "existing"])).n_unique(),
            restart_count=is_server.sum() - node.filter(is_server).n_unique(),
            failed_start_count=pl.sum("is_failed_start"),
            is_fatal=pl.last("end_kind") == "fatal",
            was_found=(start_kind == "existing").any(),
        )
    )
    has_tried = (start_kind == "unknown") & ~pl.col("was_found")
    return (
        runs.filter(is_first_run)
        .drop("ended_at")
        .join(totals, "cluster_id", maintain_order="left")
        .with_columns(is_bootstrap=(start_kind == "bootstrap") | has_tried)
    )


def _lost_spans(transaction: Transaction, runs: pl.DataFrame) -> pl.DataFrame:
    """For each cluster in whose logs a rotated file is missing, the time that this hides."""
    is_after_gap = pl.col("reason").str.contains(GAP_NOTE, literal=True)
    after_gaps = transaction.read(SOURCES, is_after_gap, pl.col("source_id", "run_ids"))
    after_gaps = after_gaps.explode("run_ids").rename({"run_ids": "run_id"})
    after_gaps = after_gaps.join(runs["run_id", "cluster_id"], "run_id")
    if after_gaps.is_empty():
        return CLUSTERS.frame()["cluster_id", "lost_from", "lost_to"]
    columns = "run_id", "source_id", "seq", "ts"
    return (
        transaction.lookup(EVENTS, "run_id", after_gaps["run_id"], only=columns)
        .group_by(run_id, "source_id")
        .agg(pl.min("seq"), lost_to=pl.min("ts"), last_ts=pl.max("ts"))
        .sort("seq")
        .with_columns(lost_from=pl.col("last_ts").shift().over(run_id))
        .join(after_gaps, ["run_id", "source_id"])
        .drop_nulls("lost_from")  # a run that ends before the gap merely stops, as any log can
        .group_by(cluster_id)
        .agg(pl.min("lost_from"), pl.max("lost_to"))
    )


def _firsts(runs: pl.DataFrame, reached: pl.DataFrame) -> pl.DataFrame:
    """The event with which each cluster first reached each milestone."""
    start = pl.col("started_at").filter(is_first_run).first().over(cluster_id)
    together = runs.filter(pl.col("run_count") > 1).select(run_id, cluster_id, start=start)
    alone = reached.join(together, "run_id", "anti", maintain_order="left").with_columns(
        cluster_id=run_id
    )
    shared = (
        reached.join(together, "run_id")
        # A failed start can have listened before the bootstrap began.
        .filter(is_first_run | (pl.col("ts") >= pl.col("start")))
        .sort(cluster_id, "ts", ~is_first_run, run_id, "seq")
        .unique(["cluster_id", "milestone"], keep="first", maintain_order=True)
    )
    return pl.concat(each.select(_EVENT) for each in (alone, shared))


def _further_nodes(
    servers: pl.DataFrame, reached: pl.DataFrame, endpoints: pl.DataFrame
) -> pl.DataFrame:
    """The events with which a cluster got its second node, its third, and so on.

    That is when the node serves or, if its log is not there, when another first lists it.
    """
    servers, in_time = servers["run_id", "cluster_id", "node"], ("ts", "run_id", "seq")
    serving = (
        reached.filter(milestone="serving")
        .join(servers, "run_id")
        .filter(~is_first_run.any().over(cluster_id, "node"))
        .sort(in_time)
        .unique(["cluster_id", "node"], keep="first", maintain_order=True)
        .select(cluster_id, *in_time, number=pl.int_range(2, pl.len() + 2).over(cluster_id))
    )
    count = pl.col("addresses").str.count_matches(" ", literal=True) + 1
    listed = (
        endpoints.filter(count > 1)
        .join(servers, "run_id")
        .sort(in_time)
        .select(cluster_id, *in_time, number=pl.int_ranges(2, count + 1))
        .explode("number")
    )
    return (
        pl.concat([serving, listed])
        .unique(["cluster_id", "number"], keep="first", maintain_order=True)
        .with_columns(milestone=pl.format("node:{}", "number"))
    )


def _milestones(clusters: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    own = clusters["cluster_id", "job", "started_at"]
    rows = events.join(own, "cluster_id", maintain_order="left").with_columns(
        run_id=cluster_id,
        seq=pl.when(is_first_run).then("seq"),
        elapsed_s=((pl.col("ts") - pl.col("started_at")).dt.total_microseconds() / 1e6).round(6),
        logged_by_run_id=run_id,
        logged_by_seq="seq",
    )
    return MILESTONES.conform(rows)
