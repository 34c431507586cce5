"""Which build and cluster the log of another component belongs to, and so its year.

A log's *home* is the nearest folder that holds any API server's log, of whatever time. It joins a
cluster of its own time from there, or else from its build.
"""

from collections.abc import Collection
from datetime import timedelta

import polars as pl

from bootlake.components import COMPONENTS, clocks
from bootlake.components.fields import FieldLog
from bootlake.components.neighbour import NodeLog
from bootlake.facts import builds, edits
from bootlake.facts.members import LONGEST_PAUSE, POD, folders_above
from bootlake.schema import BUILDS, COMPONENT_EVENTS, COMPONENT_LOGS, COPIES, PRUNED, TEXT, TIME
from bootlake.store.transaction import Transaction

_SLACK = timedelta(minutes=1)  # a healthy etcd can have fallen silent before the server starts
_IN_ONE_FILE = timedelta(hours=6)  # the tails in a bundle can lie further apart
# Pods come, and nodes join, long after a server has fallen silent. A node's zone may be wrong,
# and every zone is a quarter of an hour from the next.
_AFTER_A_SERVER = {
    each.name: _IN_ONE_FILE if isinstance(each, FieldLog) else timedelta(minutes=14)
    for each in COMPONENTS
    if isinstance(each, FieldLog | NodeLog)
}
_CROWD = 40  # servers
_PRUNED = "pruned "  # starts the id of such a cluster

log_id, cluster_id, build_id = pl.col("log_id"), pl.col("cluster_id"), pl.col("build_id")
path, home = pl.col("path"), pl.col("home")
started_at, ended_at = pl.col("started_at"), pl.col("ended_at")
is_guess = pl.col("year_from").is_in(["path", "sidecar", "mtime"])


def refresh(
    transaction: Transaction,
    ids: pl.Series,
    build_ids: Collection[str],
    cluster_ids: pl.Series,
    every_run: pl.DataFrame,
) -> pl.DataFrame:
    """Place the logs that these ids, builds and clusters can concern.

    Returns each `log_id` with its `cluster_id`, both as it was and as it is.
    """
    pruned = _pruned_clusters(transaction, every_run)
    runs = pl.concat([every_run, pruned], how="diagonal").sort("path")
    just_pruned = pruned.filter(pl.col("run_id").is_in(ids.implode()))["cluster_id"]
    cluster_ids = pl.concat([cluster_ids, just_pruned])
    columns = pl.exclude("labels"), pl.col("labels").map.get("build").alias("build")
    logs = transaction.read(COMPONENT_LOGS, pl.lit(True), *columns)
    logs = logs.with_columns(home=_homes(logs["path"], runs["path"]))
    names = transaction.lookup(BUILDS, "build_id", build_ids)["build"]
    is_named = pl.any_horizontal(
        log_id.is_in(ids.implode()),
        cluster_id.is_in(cluster_ids.implode()),
        build_id.is_in(list(build_ids)),
        pl.col("build").is_in(names.implode()),
    )
    # A server in a folder that had none draws the logs there, whatever their time.
    near = logs.filter(_is_at_home_with(runs.filter(cluster_id.is_in(cluster_ids.implode()))))
    older_paths = runs.filter(~pl.col("run_id").is_in(ids.implode()))["path"]
    drawn = near.filter(home.ne_missing(_homes(near["path"], older_paths)))
    own = pl.concat([logs.filter(is_named), drawn, _around(logs, runs, cluster_ids)])
    own = _with_nearest(transaction, own.unique("log_id"), runs)

    # Whether a log keeps its cluster depends on the others that would join that one.
    contested = pl.concat([own["found_id"], own["cluster_id"], cluster_ids]).drop_nulls().unique()
    if (rivals := _around(logs, runs, contested).join(own, "log_id", "anti")).height:
        rivals = _with_nearest(transaction, rivals, runs)
        own = pl.concat([own, rivals.filter(pl.col("found_id").is_in(contested.implode()))])
    kept = _kept(own)
    _write(transaction, own, kept)
    of_pruned = set(kept.filter(pl.col("found_id").str.starts_with(_PRUNED))["log_id"])
    of_pruned.update(own.filter("is_in_pruned_build")["log_id"])
    edits.prune(transaction, of_pruned, is_meant=False)
    before = transaction.replaced(COMPONENT_LOGS, ids)
    now = kept.select(log_id, cluster_id="found_id")
    return pl.concat([before[now.columns], own[now.columns], now])


def _pruned_clusters(transaction: Transaction, runs: pl.DataFrame) -> pl.DataFrame:
    """The runs of those that are all gone. They still draw their logs, which go with them."""
    start_kind, place = pl.col("start_kind"), pl.coalesce(build_id, POD)
    pruned = transaction.read(PRUNED, start_kind.is_not_null()).rename({"id": "run_id"})
    if pruned.is_empty():
        return runs.clear()
    pruned = pruned.join(runs, left_on="left_id", right_on="run_id", how="anti")
    pruned = pruned.with_columns(place=place, day=started_at.dt.date())
    # A run that has come since can be of the same cluster, unless both began one.
    firsts = _by_day(runs.filter(pl.col("run_id") == cluster_id), LONGEST_PAUSE)
    with_kin = (
        _by_day(pruned)
        .join(firsts.with_columns(place=place), ["place", "day"])
        .filter(
            (start_kind != "bootstrap") | (pl.col("start_kind_right") != "bootstrap"),
            (started_at - pl.col("started_at_right")).abs() < LONGEST_PAUSE,
        )
    )
    own_id = pl.concat_str(pl.lit(_PRUNED), "place", "day")
    return pruned.join(with_kin, "run_id", "anti").select(
        *(name for name in runs.columns if name in PRUNED.schema or name == "run_id"),
        cluster_id=own_id,
    )


def _homes(paths: pl.Series, server_paths: pl.Series) -> pl.Series:
    """Each ends in a slash. `server_paths` are sorted."""
    found = pl.repeat(None, len(paths), dtype=TEXT, eager=True)
    folders = paths + "/"  # a bundle is the home of the logs in it
    while folders.count():
        first, last = _spans(folders, server_paths)
        is_home = (last > first) | folders.str.head(-1).is_in(server_paths.implode())
        found = folders.zip_with(is_home.fill_null(False), found)
        folders = folders.set(is_home.fill_null(True), None).str.extract(r"(?s)^(.*/)[^/]*/$")
    return found


def _spans(folders: pl.Series, paths: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Among sorted paths, all that lies in a folder comes together. `0` comes right after `/`."""
    after = folders.str.head(-1) + "0"
    return paths.search_sorted(folders), paths.search_sorted(after)


def _is_at_home_with(runs: pl.DataFrame) -> pl.Expr:
    folders = {f"{each}/" for own in runs["path"] for each in (own, *folders_above(own))}
    return home.is_in(list(folders))


def _around(logs: pl.DataFrame, runs: pl.DataFrame, cluster_ids: pl.Series) -> pl.DataFrame:
    """The logs that could join one of these clusters."""
    own = runs.filter(cluster_id.is_in(cluster_ids.implode()))
    names = own["build_id"].drop_nulls()
    near = logs.filter(_is_at_home_with(own) | build_id.is_in(names.implode()))
    on_their_days = _by_day(near).join(_by_day(_with_lives(own), _IN_ONE_FILE), "day", "semi")
    return near.join(on_their_days, "log_id", "semi")


def _with_lives(runs: pl.DataFrame) -> pl.DataFrame:
    """Each run with the times of its whole cluster."""
    return runs.with_columns(started_at.min().over(cluster_id), ended_at.max().over(cluster_id))


def _by_day(rows: pl.DataFrame, slack: timedelta = timedelta()) -> pl.DataFrame:
    """A row for each day of any year. In one flat folder, all would else be paired with all."""
    days = pl.date_ranges((started_at - slack).dt.date(), (ended_at + slack).dt.date())
    day = pl.col("day").dt
    rows = rows.with_columns(day=days).explode("day")
    return rows.with_columns(
        day=day.month().cast(pl.Int32) * 100 + day.day(),
        into_day=started_at - pl.col("day").cast(TIME),
    )


def _with_nearest(transaction: Transaction, logs: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """Each log in its own year and build, with the `found_id` of the cluster that it would join."""
    logs = _with_own_build(transaction, _in_own_year(transaction, logs))
    homes = logs["home"].drop_nulls().unique()
    first, last = _spans(homes, runs["path"])
    inside = pl.DataFrame({"place": homes, "row": pl.int_ranges(first, last, eager=True)})
    numbered = runs.with_row_index("row").cast({"row": pl.Int64})
    servers = pl.concat(
        [
            numbered.join(inside.explode("row"), "row"),
            numbered.with_columns(place=path + "/").filter(pl.col("place").is_in(homes.implode())),
            numbered.join(logs, "build_id", "semi").with_columns(place=build_id),
        ]
    )
    lives = _with_lives(runs.join(servers, "cluster_id", "semi"))[
        "run_id", "started_at", "ended_at"
    ]
    named = transaction.lookup(BUILDS, "build_id", servers["build_id"].drop_nulls().unique())
    servers = servers.update(lives, "run_id").join(named["build_id", "build"], "build_id", "left")
    places = pl.concat(
        [
            logs.with_columns(place=home, depth=home.str.count_matches("/", literal=True)),
            logs.with_columns(place=build_id, depth=pl.lit(0, pl.UInt32)),  # it is the farthest
        ]
    )
    # The build's clusters are tried only where the home has none, or all would meet all.
    nearest = _nearest(places.filter(pl.col("depth") > 0), servers)
    homeless = places.filter(depth=0).join(nearest, "log_id", "anti")
    if homeless["place"].count():
        nearest = pl.concat([nearest, _nearest(homeless, servers)])
    return logs.join(nearest, "log_id", "left")


def _nearest(logs: pl.DataFrame, servers: pl.DataFrame) -> pl.DataFrame:
    def of_server(name: str) -> pl.Expr:
        return pl.col(f"{name}_right")

    def moved(time: pl.Expr) -> pl.Expr:
        return time.dt.offset_by(pl.format("{}y", "years"))

    words = path.str.extract_all("[[:alnum:]]+").alias("words")
    logs = _by_day(logs.with_columns(words, is_guess=is_guess))
    servers = _by_day(servers.with_columns(words, is_guess=is_guess), _IN_ONE_FILE)
    years = clocks.whole_years(started_at, of_server("started_at"))
    is_same_build = pl.coalesce(*(pl.col(n) == of_server(n) for n in ("build_id", "build")), True)
    gaps = moved(started_at) - of_server("ended_at"), of_server("started_at") - moved(ended_at)
    apart = pl.col("apart")
    after = pl.col("component").replace_strict(_AFTER_A_SERVER, default=_SLACK)
    slack = pl.when(gaps[0] > timedelta()).then(after).otherwise(_SLACK)
    return (
        _pairs(logs, servers)
        .filter(is_same_build)
        .with_columns(years=(years * (pl.col("is_guess") | of_server("is_guess"))).cast(pl.Int64))
        .with_columns(apart=pl.max_horizontal(*gaps, timedelta()))
        .filter(apart <= pl.when(path == of_server("path")).then(_IN_ONE_FILE).otherwise(slack))
        .sort(
            pl.col("years").abs(),
            apart > timedelta(seconds=10),
            pl.col("words").list.set_symmetric_difference(of_server("words")).list.len(),
            apart,
            (moved(started_at) - of_server("started_at")).abs(),
            of_server("cluster_id"),
        )
        .unique("log_id", keep="first")
        .select(
            log_id,
            "depth",
            "years",
            found_id=of_server("cluster_id"),
            found_build_id=of_server("build_id"),
            found_job=of_server("job"),
        )
        .collect()
    )


def _pairs(logs: pl.DataFrame, servers: pl.DataFrame) -> pl.LazyFrame:
    """Each log with the servers of its place and day.

    Where those are a crowd, only with the next in time, and those whose paths set them apart.
    """
    logs, servers = logs.with_row_index("log"), servers.with_row_index("server")
    where, words = ["place", "day"], pl.concat_list("words", pl.lit("")).list.unique()
    own, theirs = (
        each.select(name, *where, words=words).explode("words")
        for name, each in (("log", logs), ("server", servers))
    )
    pairs = [own.join(theirs.filter(pl.len().over(*where, "words") <= _CROWD), [*where, "words"])]
    own, theirs = (each.sort("into_day", path) for each in (logs, servers))
    for side in ("backward", "forward"):
        pairs.append(
            own.join_asof(theirs, on="into_day", by=where, strategy=side, check_sortedness=False)
        )
    found = pl.concat(each["log", "server"] for each in pairs).unique()
    return found.lazy().join(logs.lazy(), "log").join(servers.lazy(), "server")


def _in_own_year(transaction: Transaction, logs: pl.DataFrame) -> pl.DataFrame:
    """`lent_years` is how far a cluster's year has moved a log from the one that ingest gave it."""
    copies = transaction.lookup(
        COPIES, "run_id", logs["log_id"], pl.col("is_stored"), only=("run_id", "year")
    ).rename({"run_id": "log_id"})
    year = clocks.local("started_at").dt.year()
    lent = pl.when(pl.col("year_from") != "log").then(year - pl.col("year")).fill_null(0)
    return (
        logs.join(copies, "log_id", "left")
        .with_columns(lent_years=lent)
        .with_columns(pl.col("started_at", "ended_at").dt.offset_by(pl.format("{}y", -lent)))
    )


def _with_own_build(transaction: Transaction, logs: pl.DataFrame) -> pl.DataFrame:
    """That in whose folder it lay, or that its labels name."""
    own = builds.labelled(transaction, logs["log_id"].to_list())
    build_ids = own["build_id"].drop_nulls().unique()
    shown = transaction.lookup(BUILDS, "build_id", build_ids)["build_id", "job"]
    pruned = edits.pruned(transaction, build_ids.to_list(), pl.col("is_meant"))
    return logs.with_columns(own.drop("id")).with_columns(
        build=pl.col("labels").map.get("build"),
        is_in_pruned_build=build_id.is_in(list(pruned)).fill_null(False),
        job=pl.coalesce(build_id.replace_strict(*shown, default=None, return_dtype=TEXT), "job"),
        build_id=pl.when(build_id.is_in(shown["build_id"].implode())).then(build_id),
    )


def _kept(logs: pl.DataFrame) -> pl.DataFrame:
    """Where a cluster has a nearer log of that time, the other is of a neighbour."""
    depth = pl.col("depth").cast(pl.Int64)
    height = path.str.count_matches("/", literal=True).cast(pl.Int64) - depth
    found = logs.drop_nulls("found_id").with_columns(height=height)
    # A worker has no server in its folder.
    rivals = found.filter(~pl.col("component").is_in(list(_AFTER_A_SERVER)))
    outdone = rivals.join(rivals, ["found_id", "component"]).filter(
        depth < pl.col("depth_right"),
        pl.col("height") > pl.col("height_right"),
        ended_at >= pl.col("started_at_right"),
        (started_at <= pl.col("ended_at_right")) | (pl.col("component") == "etcd"),
    )
    return found.join(outdone, "log_id", "anti")


def _write(transaction: Transaction, logs: pl.DataFrame, kept: pl.DataFrame) -> None:
    """A log whose year is a guess takes its cluster's, and its events are moved there."""
    has_cluster = log_id.is_in(kept["log_id"].implode())
    years = pl.when(has_cluster & is_guess).then("years").otherwise(0) - pl.col("lent_years")
    facts = logs.select(
        log_id,
        "labels",
        cluster_id=pl.when(has_cluster).then("found_id"),
        build_id=pl.coalesce(build_id, pl.when(has_cluster).then("found_build_id")),
        job=pl.coalesce(pl.when(has_cluster).then("found_job"), "job"),
        move=pl.format("{}y", years),
    )
    moves = dict(facts.filter(pl.col("move") != "0y")["log_id", "move"].iter_rows())
    move = log_id.replace_strict(moves, default="0y", return_dtype=TEXT)
    ts = (
        pl.when(pl.col("format").is_in(["klog", "text"]))
        .then(pl.col("ts").dt.offset_by(move))
        .otherwise("ts")
    )
    for part in transaction.holding(COMPONENT_EVENTS, "log_id", moves):
        transaction.rewrite(COMPONENT_EVENTS, part, lambda events: events.with_columns(ts=ts))
    stored = transaction.lookup(COMPONENT_LOGS, "log_id", logs["log_id"])
    rows = stored.update(facts.drop("move"), "log_id", include_nulls=True)
    rows = rows.with_columns(pl.col("started_at", "ended_at").dt.offset_by(move))
    transaction.update(COMPONENT_LOGS, stored, rows)
