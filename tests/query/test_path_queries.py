"""`critical_path` and its queries, on bootstraps that are small enough to work out by hand."""

import random
import shutil

import polars as pl
import pytest

from bootlake import Lake
from logs import allocated, boot, write
from nodes import event, listed, node, pod, pulled, stamp, tasks
from stores import fleet, flipped, part, table

SERVER = boot(2, (5, allocated("kube-system/kube-dns")))
SYSTEM = {"namespace": "kube-system"}
CONSOLE = tasks(
    (-20, "host : Install packages"),
    (-5, "Initialize cluster"),
    (6, "Download charts"),
    (10, "Deploy Cilium"),
    (41, "Wait for the shop"),
    (60, None),
)
OBJECTS = listed(
    node(38),
    pod("cilium", 11, 11, 32, 40, image="cilium:1", **SYSTEM),
    pulled("cilium", 31, "cilium:1", "19s", **SYSTEM),
    pod("web", 42, 45, 52, 59),
    pulled("web", 51, "web:1", "5s"),
)
BUILD = {
    "e2e/1/started.json": '{"timestamp": 1779962300}',
    "e2e/1/finished.json": '{"timestamp": 1779962500, "passed": true}',
    "e2e/1/artifacts/kube-apiserver.log": SERVER,
    "e2e/1/artifacts/console.txt": CONSOLE,
    "e2e/1/artifacts/objects.json": OBJECTS,
}
PATH = [
    (-20, 15, "step", "host : Install packages"),
    (-5, 5, "step", "Initialize cluster"),
    (0, 6, "control_plane", None),  # the step that starts the servers waits for them
    (6, 4, "step", "Download charts"),
    (10, 1, "step", "Deploy Cilium"),
    (11, 1, "container_start", "cilium"),
    (12, 19, "image_pull", "cilium:1"),
    (31, 1, "container_start", "cilium"),
    (32, 6, "network", "cilium"),
    (38, 2, "readiness", "cilium"),
    (40, 1, "step", "Deploy Cilium"),
    (41, 1, "step", "Wait for the shop"),
    (42, 3, "scheduling", "web"),
    (45, 1, "container_start", "web"),
    (46, 5, "image_pull", "web:1"),
    (51, 1, "container_start", "web"),
    (52, 7, "readiness", "web"),
]


def path(lake):
    """Neighbours that are alike are joined."""
    rows = lake.sql("FROM critical_path ORDER BY elapsed_s")
    rows = rows.group_by(like=pl.struct("activity", "subject").rle_id(), maintain_order=True)
    rows = rows.agg(pl.first("elapsed_s"), pl.sum("duration_s"), pl.first("activity", "subject"))
    return rows.drop("like").rows()


def path_from(seconds, *objects):
    lake = fleet({"kube-apiserver.log": SERVER, "objects.json": listed(*objects)})
    return [each for each in path(lake) if each[0] >= seconds]


@pytest.fixture(scope="module")
def one(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one")
    for name, text in BUILD.items():
        write(folder / "logs" / name, text)
    lake = Lake(folder / "store")
    assert lake.ingest(folder / "logs").warnings == []
    return lake


def test_steps_are_explained_by_the_pods_that_they_wait_for(one):
    assert path(one) == PATH
    assert one.sql("SELECT total_s FROM bootstraps").item() == 59
    reached = one.sql("SELECT milestone, elapsed_s FROM milestones WHERE elapsed_s > 5 ORDER BY 2")
    assert reached.rows() == [
        ("node_ready", 38),
        ("ready:kube-system/cilium", 40),
        ("ready:shop/web", 59),
    ]


def test_cluster_with_none_of_these_logs_has_a_path_too():
    assert path(fleet({"a.log": SERVER})) == [
        (0, 2, "control_plane", None),
        (2, 3, "unknown", None),
    ]


def test_time_spent(one):
    found = one.query("time_spent")
    assert found["activity", "subject", "p50_s", "step"].head(3).rows() == [
        ("image_pull", "cilium:1", 19, "Deploy Cilium"),
        ("step", "host : Install packages", 15, "host : Install packages"),
        ("readiness", "web", 7, "Wait for the shop"),
    ]
    assert (found["p50_s"].sum(), found["share"][0]) == (79, pytest.approx(19 / 79))


def test_step_times_add_up_a_name_that_repeats_and_leave_out_a_failure():
    def console(day, *seconds, failure=""):
        edges = [(86400 * day + sum(seconds[:n]), "Wait") for n in range(len(seconds))]
        text = tasks(*edges, (86400 * day + sum(seconds), None))
        return text.replace("PLAY RECAP ***", failure or "PLAY RECAP ***")

    failure = 'fatal: [a]: FAILED! => {"msg": "no route"}'
    logs = {
        "a/a.txt": console(0, 1, 2),
        "b/b.txt": console(1, 7),
        "c/c.txt": console(2, 90, failure=failure),
    }
    found = fleet(logs).query("step_times")
    shown = "step", "build_count", "p50_s", "max_s", "failed_count", "error"
    assert found[shown].rows() == [("Wait", 3, 5, 7, 1, "no route")]


def test_pull_times():
    saved = listed(
        *(pulled(f"web{n}", 100 * n, "web:1", f"{n}s", f"{n + 4}s") for n in (1, 2, 9)),
        event("web", 5, "Failed", 'Failed to pull image "web:1": 429'),
    )
    found = fleet({"events.json": saved}).query("pull_times")
    shown = "image", "pull_count", "failed_count", "p50_s", "max_s", "queued_p50_s", "error"
    assert found[shown].rows() == [("web:1", 4, 1, 2, 9, 4, "429")]


@pytest.mark.parametrize("took", ["6s (1m26s including waiting)", "1m26s"])  # the second is 1.24's
def test_queued_pull_is_the_fault_of_the_image_before_it(took):
    said = f'Successfully pulled image "web:1" in {took}'
    found = path_from(
        10,
        *(pod("big", 10, 10, 90, 90, image="big:1"), pulled("big", 90, "big:1", "1m20s")),
        *(pod("web", 10, 10, 96, 96), event("web", 96, "Pulled", said)),
    )
    assert found == [(10, 80, "image_pull", "big:1"), (90, 6, "image_pull", "web:1")]


def test_pod_with_no_node_is_the_victim_of_the_network_plug_in():
    found = path_from(
        8,
        node(40),
        pod("coredns", 6, 40, 42, 43, **SYSTEM),
        pod("kube-flannel-ds", 8, 8, 35, 35, image="flannel:1", **SYSTEM),
        pulled("kube-flannel-ds", 35, "flannel:1", "27s", **SYSTEM),
    )
    assert found == [
        (8, 27, "image_pull", "flannel:1"),
        (35, 5, "network", "kube-flannel-ds"),
        (40, 2, "container_start", "coredns"),
        (42, 1, "readiness", "coredns"),
    ]


def test_wait_after_a_failed_sandbox_goes_to_the_network():
    said = "Failed to create pod sandbox: failed to setup network for sandbox"
    found = path_from(
        19,
        node(20),
        pod("kube-flannel-ds", 8, 8, 19, 19, **SYSTEM),
        pod("coredns", 6, 20, 35, 35, **SYSTEM),
        event("coredns", 21, "FailedCreatePodSandBox", said, **SYSTEM),
    )
    assert found == [(19, 16, "network", "kube-flannel-ds")]


def restarted(born, died, started):
    last = {"terminated": {"startedAt": stamp(born), "finishedAt": stamp(died)}}
    return pod("web", 10, 10, started, started + 1, restartCount=1, lastState=last)


def test_crash_with_its_back_off_is_a_crash_loop():
    assert path_from(10, restarted(12, 15, 26)) == [
        (10, 2, "container_start", "web"),
        (12, 14, "crash_loop", "web"),
        (26, 1, "readiness", "web"),
    ]


def test_restart_long_after_the_bootstrap_gives_no_false_time():
    lake = fleet({"kube-apiserver.log": SERVER, "pods.json": listed(restarted(12, 4000, 4001))})
    assert lake.sql("SELECT total_s FROM bootstraps").item() == 5
    assert lake.sql("FROM gaps").is_empty()


def facts(lake):
    lake.verify()
    names = "steps", "pods", "pulls", "milestones", "clusters", "_waits"
    found = (table(lake, name).drop("source_id", "path", strict=False) for name in names)
    return [sorted(map(repr, each.rows())) for each in found]


def test_facts_are_the_same_in_any_order(one, lake):
    for name in random.Random(0).sample(sorted(BUILD), len(BUILD)):
        write(f"logs/{name}", BUILD[name])
        lake.ingest("logs")
    assert facts(lake) == facts(one)


def test_reparsing_changes_nothing_and_pruning_leaves_nothing(one):
    lake = Lake(shutil.copytree(one.path, "copy"))
    lake.reparse()
    assert facts(lake) == facts(one)
    lake.prune(runs="e2e/1")
    assert facts(lake) == [[]] * 6
    assert table(lake, "_objects").is_empty() and table(lake, "_logged_steps").is_empty()


def test_repair_makes_the_same_facts_anew(one):
    lake = Lake(shutil.copytree(one.path, "copy"))
    for name in ("steps", "pods", "pulls", "_waits"):
        flipped(part(lake, name))
    lake.repair()
    assert facts(lake) == facts(one)
