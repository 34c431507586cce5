"""Which runs are one cluster. Each bootstrap opens one, and every other run looks for its own.

A run joins a bootstrap on this evidence:

- They share a build, a file or a pod's folder, and have one host or endpoints that connect them.
- They share a build, and the run lists no endpoints and has an address of the same network, or
  none.
- They have no build, and the run lists the bootstrap's address within six hours of its last line.
  The bootstrap with which it shares the deepest folder wins.

Among several, the nearest in time wins. Only a failed start can come over a minute before its
bootstrap, and after six hours of silence it is a new attempt, since a path can be used each night.
Runs that find no bootstrap stay together by node or, in a build, by network. So a crash loop is one
cluster however long it is.
"""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, timedelta
from typing import NamedTuple

import polars as pl

from bootlake.schema import ENDPOINTS, RUN_MILESTONES, TEXT, TIME
from bootlake.store.transaction import Transaction

# Those of `runs` that say where a run belongs.
COLUMNS = [
    *("run_id", "cluster_id", "build_id", "job", "path", "host"),
    *("started_at", "ended_at", "start_kind", "year_from"),
]
# After this much silence, a server that does not find an old cluster is a new attempt. The kubelet
# waits five minutes at most between two starts, and a night's wait is far longer.
LONGEST_PAUSE = timedelta(hours=6)
_AT_ONCE = timedelta(minutes=1)  # servers that start together, perhaps on two clocks
_NEAREST = 20  # bootstraps are tried on either side in time, for a build can make thousands
# What the paths of all of one pod's logs have in common. Any other file is a pod by itself.
POD = (
    pl.col("path")
    .str.replace_all("/failed-pods/", "/", literal=True)
    .str.replace(
        r"/(?:current|previous)[^/]*$"  # must-gather
        r"|(/kube-apiserver)/[0-9]+\.log[^/]*$"  # the kubelet
        r"|(/kube-apiserver-[^/]+)/(?:kube-apiserver|logs)[^/]*$"  # Zuul, `cluster-info dump`
        r"|(kube-apiserver-[^/_]+)_[^/]*$",  # /var/log/containers, OpenShift
        "${1}${2}${3}",
    )
)
NODE = pl.coalesce("host", POD)

run_id, build_id, started_at = pl.col("run_id"), pl.col("build_id"), pl.col("started_at")
cluster_id, is_bootstrap = pl.col("cluster_id"), pl.col("start_kind") == "bootstrap"


class Run(NamedTuple):
    started_at: datetime
    run_id: str
    ended_at: datetime
    start_kind: str
    build_id: str | None
    job: str | None
    path: str
    host: str | None
    node: str
    place: str  # its build or, outside a build, its pod
    listed: frozenset[str]  # the addresses in its lists of endpoints


def regrouped(
    transaction: Transaction, every_run: pl.DataFrame, touched: pl.DataFrame
) -> tuple[pl.DataFrame, pl.Series]:
    """All runs with their clusters, and the ids of the clusters that may have changed.

    `touched` has the runs that have changed, both as they were and as they are.
    """
    is_near = is_bootstrap & _is_about(touched["started_at"])
    runs = every_run.with_columns(cluster_id=pl.when(is_near).then(run_id).otherwise(cluster_id))
    if (concerned := _concerned(runs, touched)).height:
        found = _cluster_ids(_with_endpoints(transaction, concerned))
        ids = pl.DataFrame(list(found.items()), {"run_id": TEXT, "cluster_id": TEXT}, orient="row")
        runs = runs.update(ids, "run_id")
    is_asked = is_near | (run_id.is_in(concerned["run_id"].implode()) & ~is_bootstrap)
    runs = _with_those_started_together(transaction, runs, is_asked)
    has_moved = runs["cluster_id"].ne_missing(every_run["cluster_id"])
    changed = [touched, runs.filter(has_moved), every_run.filter(has_moved)]
    return runs, pl.concat(each["cluster_id"] for each in changed).drop_nulls().unique()


def _is_about(times: pl.Series) -> pl.Expr:
    """Whether a run can have started together with one that started at these times."""
    first, last = (pl.lit(each, TIME) for each in (times.min(), times.max()))
    return started_at.is_between(first - _AT_ONCE, last + _AT_ONCE).fill_null(True)


def _with_those_started_together(
    transaction: Transaction, runs: pl.DataFrame, is_asked: pl.Expr
) -> pl.DataFrame:
    """Servers that start at once share the work of a bootstrap, so several can look like one.

    A run that has joined no bootstrap of its own build or folder does so after all, if the two
    started together, are listed together, and did not both make the `kubernetes` Service.
    """
    near = runs.filter(_is_about(runs.filter(is_asked)["started_at"]))
    has_several = pl.col("addresses").str.contains(" ", literal=True)
    lists = transaction.lookup(ENDPOINTS, "run_id", near["run_id"], has_several)
    if lists.height and (pairs := _pairs(near, lists, is_asked)).height:
        is_service = pl.col("milestone") == "service:default/kubernetes"
        ids = pl.concat([pairs["run_id"], pairs["cluster_id"]])
        makers = transaction.lookup(RUN_MILESTONES, "run_id", ids, is_service)["run_id"].implode()
        pairs = pairs.filter(~(run_id.is_in(makers) & cluster_id.is_in(makers)))
        runs = runs.update(pairs.unique("run_id", keep="first"), "run_id")
    # Who has joined such a run goes along, and of three servers the third may know only the second.
    for _ in range(2):
        moved = runs.filter(run_id != cluster_id).filter(run_id.is_in(cluster_id.implode()))
        runs = runs.with_columns(cluster_id.replace(moved["run_id"], moved["cluster_id"]))
    return runs


def _pairs(runs: pl.DataFrame, lists: pl.DataFrame, is_asked: pl.Expr) -> pl.DataFrame:
    """Each `run_id` that is asked, with the `cluster_id` of the bootstraps that it could join."""
    place = pl.coalesce(build_id, pl.col("path").str.extract(r"(?s)^(.*)/"))
    opens = is_bootstrap & (run_id == cluster_id)
    has_joined = (run_id != cluster_id) & opens.any().over(cluster_id, "place")
    servers = (
        runs.with_columns(place=place)
        .select(
            "run_id", "host", "started_at", "place", asks=is_asked & ~has_joined, opens=is_bootstrap
        )
        .drop_nulls()
        .sort("started_at", run_id)
    )
    listed = lists.select("run_id", address=pl.col("addresses").str.split(" ")).explode("address")
    listing = servers.join(listed.unique(), "run_id", maintain_order="left")
    named = [
        listing.join_asof(
            servers.select("started_at", "place", address="host", member="run_id"),
            on="started_at",
            by=["place", "address"],
            strategy=side,
            tolerance=_AT_ONCE,
            check_sortedness=False,
        )["run_id", "member"]
        for side in ("backward", "forward")
    ]
    members = pl.concat([*named, listing.select("run_id", member="run_id")]).drop_nulls().unique()
    together = (
        members.join(members, "run_id").select(first="member", second="member_right").unique()
    )
    # Of two bootstraps, the later joins the earlier.
    order = servers.sort(~pl.col("opens"), maintain_order=True).with_row_index("order")
    return (
        together.join(order.filter("asks"), left_on="first", right_on="run_id")
        .join(order.filter("opens"), left_on="second", right_on="run_id")
        .filter(pl.col("order_right") < pl.col("order"), pl.col("host") != pl.col("host_right"))
        .sort("order_right")
        .select(run_id="first", cluster_id="second")
    )


def _concerned(runs: pl.DataFrame, touched: pl.DataFrame) -> pl.DataFrame:
    """The runs whose cluster can depend on the touched ones, and all that it takes to find it."""
    joiners, loose = runs.filter(~is_bootstrap), touched.filter(build_id.is_null())
    builds = joiners.join(touched, "build_id", "semi")
    in_builds = runs.join(builds, "build_id", "semi")
    joiners = joiners.filter(build_id.is_null())
    if loose.is_empty() or joiners.is_empty():
        return in_builds
    # Outside a build, a pod's runs belong together, and a node can join a bootstrap of its time.
    latest = pl.lit(loose["ended_at"].max()) + LONGEST_PAUSE
    earliest = pl.lit(loose["started_at"].min(), TIME) - _AT_ONCE
    of_that_time = joiners.filter(started_at.is_between(earliest, latest))
    pods = pl.concat(each.select(POD).to_series() for each in (loose, of_that_time))
    if (joiners := joiners.filter(POD.is_in(pods.implode()))).is_empty():
        return in_builds
    could_be_joined = pl.all_horizontal(
        is_bootstrap,
        started_at <= joiners["started_at"].max(),
        pl.col("ended_at") + LONGEST_PAUSE > joiners["started_at"].min(),
    )
    in_same_pod = POD.is_in(joiners.select(POD).to_series().implode())
    return pl.concat([in_builds, runs.filter(build_id.is_null(), in_same_pod | could_be_joined)])


def _with_endpoints(transaction: Transaction, runs: pl.DataFrame) -> list[Run]:
    """In the order of time."""
    listed: defaultdict[str, set[str]] = defaultdict(set)
    endpoints = transaction.lookup(ENDPOINTS, "run_id", runs["run_id"])
    for own_id, addresses in endpoints["run_id", "addresses"].iter_rows():
        listed[own_id].update(addresses.split(" "))
    rows = runs.with_columns(node=NODE, place=pl.coalesce(build_id, POD)).select(Run._fields[:-1])
    return sorted(Run._make((*row, frozenset(listed[row[1]]))) for row in rows.iter_rows())


def _cluster_ids(runs: list[Run]) -> dict[str, str]:
    """For each run that is no bootstrap."""
    found, by_folder = {}, _bootstraps_by_folder(runs)
    for attempt in _attempts(runs):
        bootstraps: dict[str | None, list[Run]] = {None: []}  # all, and those with each address
        for run in (each for each in attempt if each.start_kind == "bootstrap"):
            for address in {None, run.node, *run.listed}:
                bootstraps.setdefault(address, []).append(run)
        # What has found no bootstrap stays together: a crash loop is one cluster, however long.
        remaining: defaultdict[str | None, list[Run]] = defaultdict(list)
        for run in _joiners(attempt):
            if bootstrap := _in_same_place(run, bootstraps):
                found[run.run_id] = bootstrap.run_id
            else:
                remaining[_network(run.host) if run.build_id else run.host].append(run)
        for together in remaining.values():
            joined = [_in_nearest_folder(run, by_folder) for run in together]
            first = next(filter(None, joined), together[0])
            for run, bootstrap in zip(together, joined, strict=True):
                found[run.run_id] = (bootstrap or first).run_id
    return found


def _attempts(runs: Iterable[Run]) -> Iterator[list[Run]]:
    """The runs of one place, cut at each long pause. A path can be used again each night."""
    attempts: dict[str, list[Run]] = {}
    ended_at: dict[str, datetime] = {}
    for run in runs:
        last = ended_at.get(run.place, run.ended_at)
        if run.start_kind in ("bootstrap", "unknown") and run.started_at > last + LONGEST_PAUSE:
            yield attempts.pop(run.place, [])
        attempts.setdefault(run.place, []).append(run)
        ended_at[run.place] = max(last, run.ended_at)
    yield from attempts.values()


def _joiners(attempt: list[Run]) -> list[Run]:
    """What one run of a node has listed speaks for its failed starts too."""
    joiners = [run for run in attempt if run.start_kind != "bootstrap"]
    listed: defaultdict[str, frozenset[str]] = defaultdict(frozenset)
    for run in joiners:
        listed[run.node] |= run.listed
    return [run._replace(listed=listed[run.node]) for run in joiners]


def _in_same_place(run: Run, bootstraps: Mapping[str | None, list[Run]]) -> Run | None:
    """The nearest in time of those that its addresses show, else of those that it could be of."""

    def is_in_time(bootstrap: Run) -> bool:
        # Only a failed start comes before the bootstrap.
        return bootstrap.started_at <= run.started_at + _AT_ONCE

    def is_possible(bootstrap: Run) -> bool:
        if run.listed and (bootstrap.host or bootstrap.listed):
            return False  # a server that has listed only others is of another cluster
        if not (run.host and bootstrap.host):
            return True
        return bool(run.build_id) and _network(run.host) == _network(bootstrap.host)

    def distance(bootstrap: Run) -> tuple[timedelta, timedelta, str]:
        gaps = run.started_at - bootstrap.ended_at, bootstrap.started_at - run.ended_at
        return max(*gaps, timedelta()), abs(run.started_at - bootstrap.started_at), bootstrap.run_id

    def near(address: str | None) -> list[Run]:
        own = bootstraps.get(address, [])
        place = bisect(own, run.started_at, key=lambda each: each.started_at)
        return own[max(place - _NEAREST, 0) : place + _NEAREST]

    may_have_failed = run.start_kind == "unknown"
    fitting = [
        each
        for address in run.listed | {run.node}
        for each in near(address)
        if may_have_failed or is_in_time(each)
    ] or [
        each
        for each in near(None)
        if is_possible(each) and (is_in_time(each) or (may_have_failed and not run.host))
    ]
    return min(fitting, key=distance, default=None)


ByFolder = dict[tuple[str | None, str, str, date], list[Run]]  # by job, host, folder and day


def _bootstraps_by_folder(runs: Iterable[Run]) -> ByFolder:
    found: ByFolder = defaultdict(list)
    for run in runs:
        if run.start_kind == "bootstrap" and run.host and not run.build_id:
            first, last = run.started_at.date(), (run.ended_at + LONGEST_PAUSE).date()
            for number in range((last - first).days + 1):
                for folder in folders_above(run.path):
                    found[run.job, run.host, folder, first + timedelta(number)].append(run)
    return dict(found)


def _in_nearest_folder(run: Run, bootstraps: ByFolder) -> Run | None:
    """Outside a build, each node has its own file.

    Test clusters all have the same addresses, so a node joins the latest bootstrap that it lists
    and with which it shares the deepest folder.
    """
    for folder in () if run.build_id else folders_above(run.path):
        alive = [
            each
            for host in run.listed - {run.host}
            for each in bootstraps.get((run.job, host, folder, run.started_at.date()), ())
            if each.started_at <= run.started_at < each.ended_at + LONGEST_PAUSE
        ]
        if alive:
            return max(alive)
    return None


def folders_above(path: str) -> Iterator[str]:
    """The deepest first, down to ''."""
    while path:
        yield (path := path.rpartition("/")[0])


def _network(host: str | None) -> str | None:
    """The nodes of one control plane mostly share this, even with a subnet for each zone."""
    return host and re.sub(r"([.:][0-9a-f]*){2}$", "", host)
