"""What steps, saved objects and the logs of nodes add to the facts.

They are worked out for each *place*: a build or, outside one, a cluster or a folder.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import polars as pl

from bootlake.components import COMPONENTS, clocks
from bootlake.components.fields import FieldLog
from bootlake.components.neighbour import NodeLog
from bootlake.components.steps import STEP_END
from bootlake.facts import steps
from bootlake.facts.logs import is_guess
from bootlake.facts.pulls import Origin
from bootlake.facts.readiness import Bootstrap, Step
from bootlake.facts.reading import KINDS, Reading
from bootlake.facts.waits import Waits
from bootlake.schema import (
    CLUSTERS,
    COMPONENT_EVENTS,
    COMPONENT_LOGS,
    INTEGER,
    LOGGED_STEPS,
    OBJECTS,
    PODS,
    PULLS,
    RUNS,
    STEPS,
    TEXT,
    TIME,
    WAITS,
    Row,
    Table,
    frame_of,
)
from bootlake.store.transaction import Transaction

TABLES = (STEPS, PODS, PULLS, WAITS)
OWN_COMPONENTS = [each.name for each in COMPONENTS if isinstance(each, NodeLog | FieldLog)]
_RECORDS_AT_ONCE = 100_000
_EVENT = {"cluster_id": TEXT, "milestone": TEXT, "ts": TIME, "run_id": TEXT, "seq": INTEGER}
_OF_CLUSTERS = {
    n: CLUSTERS.schema[n] for n in ("cluster_id", "node_families", "untimed_milestones")
}

log_id, cluster_id, build_id = pl.col("log_id"), pl.col("cluster_id"), pl.col("build_id")
_FOLDER = pl.col("path").str.replace(r"[^/]*$", "")
_PLACE = pl.coalesce(build_id, cluster_id, _FOLDER)


class Added(NamedTuple):
    """To clusters."""

    events: pl.DataFrame  # with which they reached milestones
    columns: pl.DataFrame
    waits: pl.DataFrame


def concerned_logs(
    transaction: Transaction,
    placed: pl.DataFrame,
    cluster_ids: pl.Series,
    build_ids: Collection[str],
) -> pl.DataFrame:
    """All logs in the places of those that were `placed`, and of these clusters and builds.

    The rows of a log that is gone are deleted.
    """
    is_own, log_ids = pl.col("component").is_in(OWN_COMPONENTS), placed["log_id"]
    logs = transaction.read(COMPONENT_LOGS, is_own, pl.exclude("labels"))
    before = transaction.replaced(COMPONENT_LOGS, log_ids).filter(is_own).drop("labels")
    for table in (STEPS, PODS, PULLS):
        transaction.delete(table, "log_id", before.join(logs, "log_id", "anti")["log_id"])
    cluster_ids = pl.concat([cluster_ids, placed["cluster_id"].drop_nulls()])
    of_clusters = transaction.lookup(RUNS, "run_id", cluster_ids if logs.height else [])
    named = pl.concat([before, logs.filter(log_id.is_in(log_ids.implode()))])
    places = {*build_ids, *cluster_ids, *of_clusters["build_id"].drop_nulls()}
    places.update(*(named.select(each).to_series() for each in (_PLACE, _FOLDER)))
    return logs.with_columns(place=_PLACE).filter(pl.col("place").is_in(list(places)))


def refresh(
    transaction: Transaction, logs: pl.DataFrame, clusters: pl.DataFrame, reached: pl.DataFrame
) -> Iterator[Added]:
    """Write the steps, pods and pulls of these logs, some places at a time.

    `clusters` has all of their places', and `reached` the milestones of their servers.
    """
    places = logs.group_by("place").agg(
        pl.sum("event_count"),
        logged_to=pl.max("ended_at"),
        dated_to=pl.col("ended_at").filter(~is_guess).max(),
    )
    batch = pl.col("event_count").cum_sum() // _RECORDS_AT_ONCE
    places = places.sort("logged_to", "place").select("place", "dated_to", batch=batch)
    logs = logs.with_columns(group=pl.coalesce(cluster_id, "place"))
    clusters = clusters.with_columns(place=pl.coalesce(build_id, cluster_id))
    # A year that is a guess gives way to one that another log of the place shows.
    years = (clocks.whole_years(pl.col("started_at"), pl.col("dated_to")) * is_guess).fill_null(0)
    for own in places.partition_by("batch"):
        own_logs, own_clusters = (
            each.join(own, "place").with_columns(years=years).sort("started_at", pl.first())
            for each in (logs, clusters)
        )
        every_step = _write_steps(transaction, own_logs, own_clusters)
        readings = _write_pods_and_pulls(transaction, own_logs)
        yield _added(own_logs, own_clusters.filter("is_bootstrap"), reached, every_step, readings)


def _write(transaction: Transaction, table: Table, logs: pl.DataFrame, rows: pl.DataFrame) -> None:
    transaction.update(table, transaction.lookup(table, "log_id", logs["log_id"]), rows)


def _write_steps(
    transaction: Transaction, logs: pl.DataFrame, clusters: pl.DataFrame
) -> pl.DataFrame:
    logs = logs.filter(component="steps")
    logged = transaction.lookup(LOGGED_STEPS, "log_id", logs["log_id"])
    firsts = clusters.sort(~pl.col("is_bootstrap"), maintain_order=True).unique(
        "place", keep="first"
    )
    rows = steps.of_places(logged, logs)
    rows = rows.join(firsts["place", "cluster_id"], "place", "left", maintain_order="left")
    _write(transaction, STEPS, logs, rows)
    return rows


def _write_pods_and_pulls(transaction: Transaction, logs: pl.DataFrame) -> dict[str, Reading]:
    """Returns them by `group`: a cluster, or the place of the logs that have none."""
    logs = logs.filter(pl.col("component") != "steps")
    of_objects = logs.filter(component="objects")["log_id", "group"]
    saved = transaction.lookup(OBJECTS, "log_id", of_objects["log_id"]).join(of_objects, "log_id")
    objects = saved.rows_by_key("group", named=True)
    records = _records(transaction, logs).rows_by_key("group", named=True)
    readings, pods, pulls = {}, list[Row](), list[Row]()
    groups = logs.unique("group", keep="first", maintain_order=True)
    for common in groups["group", "cluster_id", "build_id", "job"].iter_rows(named=True):
        key = common["group"]
        own = readings[key] = Reading(objects.pop(key, []), records.pop(key, []))
        pods += (vars(x) | x.origin._asdict() | common for x in own.pods.values() if x.is_seen)
        for pull in own.pulls.all:
            pulls.append(
                vars(pull) | pull.origin._asdict() | common | {"duration_s": pull.duration_s}
            )
    _write(transaction, PODS, logs, PODS.frame(pods))
    _write(transaction, PULLS, logs, PULLS.frame(pulls))
    return readings


def _records(transaction: Transaction, logs: pl.DataFrame) -> pl.DataFrame:
    """In order. A runtime's own file names no node, but the kubelet's beside it does."""
    hosts = pl.col("host").drop_nulls()
    beside = pl.when(hosts.n_unique() == 1).then(hosts.first()).over("group", _FOLDER)
    own = logs.filter(pl.col("component") != "objects").select(
        "log_id", "group", "component", "years", node=pl.coalesce("host", beside)
    )
    columns = *Origin._fields, "ts", "kind", "subject", "message", "attrs", "duration_ms"
    is_wanted = pl.col("kind").is_in(KINDS)
    return (
        transaction.lookup(COMPONENT_EVENTS, "log_id", own["log_id"], is_wanted, only=columns)
        .drop_nulls("ts")
        .join(own, "log_id")
        .with_columns(_moved(pl.col("ts")))
        .sort("ts", "log_id", "seq")
        # A tail can lie beside its whole log.
        .filter(log_id == log_id.first().over("group", "node", "ts", "message"))
    )


def _added(
    logs: pl.DataFrame,
    clusters: pl.DataFrame,
    reached: pl.DataFrame,
    every_step: pl.DataFrame,
    readings: dict[str, Reading],
) -> Added:
    """It is worked out in the year of each cluster's place, and given in the cluster's own."""
    years = clusters["cluster_id", "years"]
    reached = reached.join(years, "cluster_id").select(
        "cluster_id", "milestone", _moved(pl.col("ts"))
    )
    of_servers = reached.sort("milestone").rows_by_key("cluster_id")
    logged_to = dict(logs.group_by("place").agg(_moved(pl.col("ended_at")).max()).iter_rows())
    timed = every_step.drop_nulls(["started_at", "duration_s"])
    steps_of = {
        place: _steps(own) for (place,), own in timed.partition_by("place", as_dict=True).items()
    }
    events, columns, waits = list[tuple[object, ...]](), list[Row](), list[tuple[object, ...]]()
    times = _moved(pl.col("started_at", "ended_at"))
    for key, place, start, end in clusters.select("cluster_id", "place", times).iter_rows():
        reading = readings.get(key) or Reading([], [])
        own = Bootstrap(start, dict(of_servers.get(key, [])), steps_of.get(place, []), reading)
        events += ((key, name, ts, x.log_id, x.seq) for name, (ts, x) in own.milestones.items())
        families, untimed = own.families or None, own.untimed_milestones() or None
        columns.append(
            {"cluster_id": key, "node_families": families, "untimed_milestones": untimed}
        )
        if own.steps or reading.pods or reading.pulls.all:
            waits += _rows_of_waits(key, Waits(own, max(end, logged_to[place])))

    def in_own_year(rows: pl.DataFrame) -> pl.DataFrame:
        back = years.with_columns(-pl.col("years"))
        rows = rows.join(back, "cluster_id", maintain_order="left")
        return rows.with_columns(_moved(pl.col(TIME))).drop("years")

    return Added(
        in_own_year(pl.DataFrame(events, _EVENT, orient="row")),
        frame_of(columns, _OF_CLUSTERS),
        in_own_year(pl.DataFrame(waits, WAITS.schema, orient="row")),
    )


def _moved(time: pl.Expr) -> pl.Expr:
    return time.dt.offset_by(pl.format("{}y", "years"))


def _steps(rows: pl.DataFrame) -> list[Step]:
    has_failed = pl.col("outcome") == "failed"
    holds_failure = pl.col("step").is_in(
        pl.col("parent_step").filter(has_failed).drop_nulls().implode()
    )
    fields = rows.select(
        title=pl.concat_str("role", "name", separator=" : ", ignore_nulls=True),
        stage="stage",
        start="started_at",
        end=STEP_END,
        is_innermost="is_innermost",
        has_failed=has_failed & ~holds_failure,
        retry_count="retry_count",
        error="error",
    )
    depths = dict[int | None, int]()
    for number, parent in rows["step", "parent_step"].iter_rows():
        depths[number] = depths.get(parent, -1) + 1
    origins = map(Origin._make, rows[Origin._fields].iter_rows())
    return [
        Step._make((*own, depth, origin))
        for own, depth, origin in zip(fields.iter_rows(), depths.values(), origins, strict=True)
    ]


def _rows_of_waits(cluster_id: str, waits: Waits) -> Iterator[tuple[object, ...]]:
    for goal, own in waits.by_goal():
        for wait in own:
            step = (wait.step.title, wait.step.stage) if wait.step else (None, None)
            where = (
                (wait.origin.source_id, wait.origin.line_number) if wait.origin else (None, None)
            )
            pod = wait.pod and f"{wait.pod.namespace}/{wait.pod.name}"
            yield (cluster_id, goal, *wait[:4], pod, *step, wait.error, wait.is_final, *where)
