"""Which runs are one cluster, and what a cluster has reached."""

import pytest

from bootlake import Lake
from logs import CLASSES, SERVING, allocated, boot, day, endpoints, log, write
from stores import bootlake, shared_fleet

A, B, C = "192.0.2.1", "192.0.2.2", "192.0.2.3"
KUBELET = "pods/kube-system_kube-apiserver-n1_0a/kube-apiserver"


def first(number, seconds=0, *more, host=A):
    return boot(2, (3, endpoints(host)), *more, start=day(number, seconds), host=host)


def joins(number, seconds, host, *listed, more=()):
    records = [(2, SERVING), (3, CLASSES), (3, endpoints(*listed)), *more]
    return log(*records, start=day(number, seconds), host=host)


def fails(number, seconds, host=A):
    return log((1, "F no etcd"), start=day(number, seconds), host=host)


# Each case has its own day, and a folder that starts with `b` is a build.
LOGS = {
    "b1/n1": first(1, 0, (90, "idle")),
    "b1/n2": joins(1, 30, B, A, B, more=[(10, allocated("shop/cart"))]),
    "b1/n3": fails(1, 50, C) + joins(1, 60, C, A, B, C),
    "b1/n1-again": joins(1, 200, A, A, B, C),
    "b2/kind": first(2, 0, (900, "idle"), host="172.18.0.2"),
    "b2/n1": first(2, 100),
    "b2/n2": joins(2, 130, B, A, B),
    "b2/n3-hangs": log(start=day(2, 135), host=C),
    "b2/elsewhere": joins(2, 140, "192.0.2.9", "192.0.2.9"),
    "b3/old": first(3),
    "b3/restart": joins(3, 100, A, A),
    "b3/new": fails(3, 990) + first(3, 1000),
    "b4/n1": first(4, 0, (40, endpoints(A, B)), (70, endpoints(A, B, C)), (90, endpoints(A, B))),
    "b4/other-zone": fails(4, 50, "192.0.9.1"),
    "loop/log": "".join(fails(5, 300 * n) for n in range(200)),
    f"pod/{KUBELET}/0.log": fails(7, 0),
    f"pod/{KUBELET}/1.log": first(7, 10),
    f"pod/{KUBELET}/2.log": joins(9, 0, A, A),
    "reused/log": first(10) + fails(11, 0),
    **{f"{name}/n1/log": first(12, at) for name, at in (("x", 0), ("y", 5))},
    **{f"{name}/n2/log": joins(12, at, B, A, B) for name, at in (("x", 30), ("y", 20))},
    "flat/one": first(13),
    "flat/other": joins(13, 100, A, A),
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    return shared_fleet(folder, LOGS, label_from=r"/logs/(?P<build>b\d)/")


def test_clusters(cases):
    rows = cases.sql(
        "SELECT regexp_extract(path, '/logs/([^/]+)', 1),"
        " epoch(clusters.started_at) % 86400 - 36000,"
        " node_count, restart_count, failed_start_count, run_id IN (SELECT run_id FROM bootstraps)"
        " FROM clusters JOIN runs ON clusters.cluster_id = run_id ORDER BY clusters.started_at"
    )
    assert rows.rows() == [
        ("b1", 0, 3, 1, 1, True),
        ("b2", 0, 1, 0, 0, True),
        ("b2", 100, 2, 0, 0, True),
        ("b2", 140, 1, 0, 0, False),
        ("b3", 0, 1, 1, 0, True),
        ("b3", 1000, 1, 0, 1, True),
        ("b4", 0, 3, 0, 1, True),  # by its lists alone
        ("loop", 0, 1, 0, 200, True),
        ("pod", 10, 1, 1, 1, True),
        ("reused", 0, 1, 0, 0, True),
        ("reused", 0, 1, 0, 1, True),  # the next night's failure is no part of a healthy cluster
        ("x", 0, 2, 0, 0, True),
        ("y", 5, 2, 0, 0, True),
        ("flat", 0, 1, 0, 0, True),
        ("flat", 100, 1, 0, 0, False),
    ]


@pytest.mark.parametrize("order", [["n1", "n2", "n3"], ["n3", "n1", "n2"], ["n2", "n3", "n1"]])
def test_servers_that_start_at_once_are_one_cluster(lake, order):
    """One makes the priority classes and one the Service, and only the third lists them both."""
    service = (2, allocated("default/kubernetes"))
    logs = {
        "n1": first(1, 0.2),
        "n2": log((2, SERVING), (2, CLASSES), service, start=day(1, 0.1), host=B),
        "n3": joins(1, 0, C, A, B, C),
    }
    write("logs/earlier/n1", first(1, -600, service))
    # Two whole bootstraps are two clusters, whatever they list.
    write("logs/apart/n1", first(2, 0, service, (9, endpoints(A, B))))
    write("logs/apart/n2", first(2, 1, service, host=B))
    for name in order:
        write(f"logs/together/{name}", logs[name])
        lake.ingest("logs", year=2026)
    found = lake.sql(
        "SELECT list_sort(list(regexp_extract(path, '/logs/(.*)', 1))) FROM runs"
        " GROUP BY cluster_id ORDER BY 1"
    )
    assert found.to_series().to_list() == [
        ["apart/n1"],
        ["apart/n2"],
        ["earlier/n1"],
        ["together/n1", "together/n2", "together/n3"],
    ]


def test_milestone_of_another_server_names_its_event_and_no_wrong_one(cases):
    rows = cases.sql(
        "SELECT milestone, own.elapsed_s, own.seq, kind, logger.host FROM milestones AS own"
        " SEMI JOIN bootstraps USING (run_id)"
        " JOIN events ON (events.run_id, events.seq) = (logged_by_run_id, logged_by_seq)"
        " JOIN runs AS logger ON logger.run_id = logged_by_run_id ORDER BY 2",
        where={"build": "b1"},
    )
    assert rows.rows() == [
        ("serving", 2, 4, "serving", A),
        ("node:2", 32, None, "serving", B),
        ("priority_classes", 33, None, "priority_classes_ready", B),
        ("service:shop/cart", 40, None, "ip_allocated", B),
        ("node:3", 62, None, "serving", C),
    ]


def test_node_that_drops_off_the_endpoints_needs_attention(cases):
    assert cases.query("attention").filter(reason="lost_node")["title", "detail"].rows() == [
        (f"b4, {A}", f"its endpoints went from 3 servers to 2: {A}, {B}")
    ]


def test_filter_does_not_take_nodes_out_of_a_cluster(cases):
    found = cases.query("milestone_times", until=day(1, 10))
    assert found.filter(milestone="node:3")["reached", "p50_s"].rows() == [(1, 62)]


def test_show_and_cat_of_a_build_cover_all_its_nodes(cases):
    timeline = cases.show("b1", where={"build": "b3"})
    assert [run["host"] for run in timeline.runs] == [A, B, C, C, A]
    own = timeline.rows.filter(run_id=timeline.run["run_id"])
    assert own["detail", "fleet_p50_s", "logged_by"].rows()[:2] == [
        ("serving", 2, None),
        ("node:2", None, B),  # the clusters of b3 have no second node
    ]
    assert "".join(cases.cat("b1")) == "".join(
        LOGS[f"b1/{name}"] for name in ("n1", "n2", "n3", "n1-again")
    )
    text = bootlake("show", "b1", "--store", cases.path).stdout
    assert f"service:shop/cart (logged by {B})" in text and f"run        b1, {C} (" in text


def test_one_message_shows_each_of_many_own_milestones_that_fits_it(lake):
    lake.ingest(write("a.log", boot(2, (5, "it's step 7 -- done"), (6, "it's step 110 -- done"))))
    patterns = {f"m{n}": f"it's step {n} -- " for n in range(120)} | {"any": "(?i)STEP"}
    own = (f'[[milestones]]\nname = "{name}"\npattern = "{x}"\n' for name, x in patterns.items())
    write("bootlake.toml", "".join(own))
    found = Lake(lake.path).sql("FROM milestones WHERE elapsed_s > 4 ORDER BY milestone")
    assert found["milestone", "elapsed_s"].rows() == [("any", 5), ("m110", 6), ("m7", 5)]


def test_own_milestones_and_settings_of_a_job_apply_to_stored_runs(lake):
    for number, job in enumerate("ab"):
        records = [(5, "policy 12 loaded"), (7, "policy 13 loaded"), (9, allocated("a/b"))]
        text = boot(2, *records, start=day(number))
        lake.ingest(write(f"{job}.log", text), labels={"job": job})
    write(
        "bootlake.toml",
        "[[milestones]]\nname = 'policy:first'\npattern = '^policy \\d+ loaded'\n"
        "[[milestones]]\nname = 'never'\npattern = 'nowhere'\n"
        "[jobs.b]\nchain = ['service:a/b']\ndone = 'policy:first'",
    )
    lake = Lake(lake.path)
    assert lake.query("phase_times", by="job")["cohort", "to_milestone", "p50_s"].rows() == [
        ("job=a", "serving", 2),
        ("job=a", "policy:first", 3),
        ("job=a", "service:a/b", 4),
        ("job=b", "service:a/b", 9),
    ]
    assert lake.query("jobs")["done", "total_p50_s"].rows() == [
        ("service:a/b", 9),
        ("policy:first", 5),
    ]
