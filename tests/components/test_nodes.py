"""The logs of the kubelet and the runtimes. A recording's pulls were timed by their client."""

import json
import re
from datetime import datetime

import polars as pl
import pytest
from pytest import approx

from logs import boot, lines, log, write
from nodes import SECRET, at, listed, logrus, pulled, recorded, tables_with
from stores import bootlake, fleet, ingested, table

CONTAINERD, KUBELET = recorded("node/containerd.log"), recorded("node/kubelet-v4.log")


def journal(program, text):
    return "".join(f"Jan 01 00:23:00 n1 {program}[7]: {line}" for line in lines(text))


def pulls(lake):
    shown = "image", "started_at", "duration_s", "error"
    return table(lake, "pulls").sort("started_at")[shown]


def test_lone_log_of_containerd_has_each_pull(lake):
    done = bootlake("ingest", write("containerd.log", CONTAINERD), "--store", lake.path)
    assert done.returncode == 0 and table(lake, "clusters").is_empty()
    truth = json.loads(recorded("node/truth.json"))["pulls"]
    found = pulls(lake).to_dicts()
    assert len(found) == len(re.findall(r'msg="PullImage \\"[^"]+\\""', CONTAINERD))
    for own, true in zip(found, truth, strict=False):  # the kubelet made the later ones
        start = datetime.fromisoformat(true["start"]).replace(tzinfo=None)
        assert (own["image"], bool(own["error"])) == (true["what"], true["failed"])
        assert (own["started_at"] - start).total_seconds() == approx(0, abs=0.02)
        assert own["duration_s"] == approx(true["seconds"], abs=0.02)
    assert "429 Too Many Requests" in found[2]["error"]


@pytest.mark.parametrize("name", ["kubelet-default", "kubelet-v4"])
def test_kubelet_keeps_no_spec(name):
    text = recorded(f"node/{name}.log")
    lake = ingested(text, "kubelet.log", year=2027)
    assert SECRET in text and tables_with(lake, SECRET) == set()
    assert table(lake, "component_logs")["component", "version"].rows() == [("kubelet", "v1.32.3")]
    timed = table(lake, "component_events").filter(format="klog")
    assert timed.height == len(re.findall(r"(?m)^[IWE]0101 ", text))


def test_node_with_its_own_files_and_a_journal_counts_once():
    own = {
        "n1/containerd.log": journal("containerd", CONTAINERD),
        "n1/kubelet.log": journal("kubelet", KUBELET),
    }
    whole = {
        "n1/journal.log": journal("systemd", "Started kubelet.service\n") + "".join(own.values())
    }
    alone, in_journal, both = (fleet(logs, year=2027) for logs in (own, whole, own | whole))
    plain = pulls(ingested(CONTAINERD, "containerd.log"))
    for lake in (alone, in_journal, both):
        assert pulls(lake).equals(plain)  # the kubelet tells of the failed ones again
        assert set(table(lake, "pulls")["node"]) == {"n1"}
        assert sorted(table(lake, "component_logs")["component"]) == ["containerd", "kubelet"]
        assert tables_with(lake, SECRET) == set()
    pods = table(both, "pods").rows_by_key("name", named=True, unique=True)
    assert pods["acme-limited-acme-node"]["reason"] in ("ErrImagePull", "ImagePullBackOff")
    assert pods["acme-crash-acme-node"]["restart_count"] > 0
    assert pods["acme-web-acme-node"]["started_at"]


def test_pull_in_the_runtimes_log_and_in_an_event_is_one():
    image = "docker.io/library/web:1"
    runtime = [
        logrus(0, "starting containerd", version="v1.7.15"),
        logrus(10, 'PullImage "web:1"'),
        logrus(16.5, f"stop pulling image {image}: active requests=0, bytes read=300"),
        logrus(16.5, 'Pulled image "web:1" with image id "sha256:1", size "900" in 6.5s'),
        logrus(16.5, 'PullImage "web:1" returns image reference "sha256:1"'),
    ]
    saved = listed(pulled("web", 16, "web:1", "6.5s", "10.5s"))
    found = table(fleet({"containerd.log": "".join(runtime), "events.json": saved}), "pulls")
    assert found["node", "image", "started_at", "duration_s", "queued_s", "bytes"].rows() == [
        ("n1", "web:1", at(10), 6.5, 4, 300)
    ]


def test_pulls_of_cri_o_are_paired_by_their_request():
    text = [
        logrus(0, "Starting CRI-O, version: 1.30.1, git: unknown(clean)"),
        logrus(1, "Pulling image: a:1", id="1"),
        logrus(2, "Pulling image: b:1", id="2"),
        logrus(3, "Pulled image: b@sha256:5a", id="2"),
        logrus(9, "Pulled image: a@sha256:6b", id="1"),
    ]
    found = pulls(ingested("".join(text), "crio.log"))
    assert found.rows() == [("a:1", at(1), 8, None), ("b:1", at(2), 1, None)]


def test_kubelet_of_a_node_in_another_zone_says_so_itself():
    def time(seconds):
        return f'"{at(seconds + 3 * 3600)}.000000001 +0300 MSK m=+20.2"'

    running = (
        f'"Observed pod startup duration" pod="shop/web-x7k2p" podStartSLOduration=-9.2e+09 '
        f'podCreationTimestamp={time(10)} firstStartedPulling="0001-01-01 00:00:00 +0000 UTC" '
        f"observedRunningTime={time(20)}"
    )
    records = (0, '"Kubelet version" kubeletVersion="v1.30.3"'), (20, running)
    kubelet = log(*records, start=at(3 * 3600), version=None)
    lake = fleet({"kubelet.log": kubelet, "kube-apiserver.log": boot(2)})
    found = table(lake, "milestones").filter(pl.col("milestone").str.contains("web"))
    assert found["milestone", "elapsed_s"].rows() == [("running:shop/web", 20)]


def test_server_whose_file_is_named_for_its_runtime_is_a_server():
    assert table(ingested(boot(2), "e2e-containerd.log"), "runs").height == 1


def test_each_kind_can_be_skipped_and_read_later(lake):
    write("logs/containerd.log", CONTAINERD)
    write("logs/kubelet.log", recorded("node/kubelet-default.log"))
    write("logs/events.json", listed(pulled("web", 16, "web:1", "6.5s")))
    write("logs/console.txt", recorded("ansible/free.txt"))
    write("logs/kube-apiserver.log", boot(2))
    kinds = ["containerd", "kubelet", "objects", "steps"]
    for count in range(len(kinds) + 1):
        lake.ingest("logs", skip=kinds[count:])
        assert sorted(table(lake, "component_logs")["component"]) == kinds[:count]
