"""The trees that Prow, Zuul and must-gather leave, with their sidecars."""

import gzip
import json
from copy import deepcopy

import pytest

from logs import SCHEDULER, lines, log, sample, write
from stores import clean, content, sizes, table
from wrapping import WRAPPERS, cri, tar, zipped

AUDIT = '{"kind":"Event","apiVersion":"audit.k8s.io/v1","requestURI":"/api"}\n'


PROW_JOB = {
    "spec": {"job": "e2e", "extra_refs": [{"base_ref": "main"}]},
    "status": {"build_id": "77"},
}


def kind_tree():
    wrapped = lines(cri(sample(2)).decode())
    pod = "job/artifacts/n1/pods/kube-system_kube-apiserver-n1_0a/kube-apiserver"
    return {
        "job/prowjob.json": json.dumps(PROW_JOB),
        "job/finished.json": '{"result": "FAILURE", "timestamp": 1786436000}',
        "job/artifacts/finished.json": '{"result": "SUCCESS"}',
        f"{pod}/0.log": "".join(wrapped[150:]),
        f"{pod}/0.log.20260811-081400": "".join(wrapped[112:150]),
        f"{pod}/0.log.20260811-081339.gz": gzip.compress("".join(wrapped[:112]).encode()),
        f"{pod}/0.log.20260811-081339": "".join(wrapped[:112]),
        f"{pod}/0.log.20260811-081400.tmp": "".join(wrapped[112:130]),
        "job/artifacts/n1/containers/kube-apiserver-n1_kube-system_kube-apiserver-ab.log": "".join(
            wrapped[150:]
        ),
        "job/artifacts/n1/containers/kube-scheduler-n1_kube-system_kube-scheduler-cd.log": cri(
            SCHEDULER
        ),
        "job/artifacts/n1/kube-apiserver-audit.log": AUDIT,
        "job/artifacts/n1/metrics-server.log": SCHEDULER,
        "job/artifacts/n1/kubelet.log.gz": b"\x1f\x8b broken",
        "job/artifacts/n1/kube-apiserver.yaml": "kind: Pod\n",
    }


@pytest.mark.parametrize(
    "pack", [None, zipped, lambda members: tar(members, "w:gz")], ids=["folder", "zip", "tgz"]
)
def test_prow_tree_with_rotation_copies_and_neighbours(lake, pack):
    tree = {
        name: data.encode() if isinstance(data, str) else data for name, data in kind_tree().items()
    }
    for name, data in ({"all": pack(tree)} if pack else tree).items():
        write(f"logs/{name}", data)
    summary = lake.ingest("logs")
    assert (summary.added, summary.failures) == (1, [])
    found, expected = content(lake), deepcopy(clean("lines"))
    expected["runs"][0]["labels"] = {
        "branch": "main",
        "build": "77",
        "job": "e2e",
        "result": "FAILURE",
    }
    expected["runs"][0] |= {"job": "e2e", "build_id": table(lake, "builds")["build_id"].item()}
    assert found == expected
    lake.verify()


@pytest.mark.parametrize("order", [("containers", "pods"), ("pods", "containers")])
def test_link_to_a_rotated_file_counts_once_in_either_order(lake, order):
    for name, data in kind_tree().items():
        write(name, data)
    for folder in order:
        lake.ingest(f"job/artifacts/n1/{folder}")
    assert sizes(lake) == [177]
    assert table(lake, "runs")["labels"][0]["job"] == "e2e"  # from above the folder given
    lake.verify()


def test_zuul_tree_with_a_copy_from_each_host(lake):
    zuul = "all:\n  vars:\n    zuul: {job: !unsafe aio, build: 0123, branch: '1.10'}\n"
    write("b/zuul-info/inventory.yaml", zuul)
    write("b/zuul-manifest.json", '{"tree": [{"children": [{"last_modified": 1685268000}]}]}')
    pod = "pod-logs/kube-system/kube-apiserver-n1/kube-apiserver.txt"
    for host in (1, 2, 3):
        write(f"b/c-{host}/{pod}", log(*[(1, "x")] * (host % 3)))
    write("b/c-1/pod-logs/failed-pods/kube-system/kube-apiserver-n1/kube-apiserver.txt", "")
    write("b/c-1/pods/kube-apiserver-n1.txt", "Name: kube-apiserver-n1\n")
    assert lake.ingest("b", label_from=r"/(?P<node>c-\d)/").failures == []
    (run,) = table(lake, "runs").to_dicts()
    assert (run["run_name"], run["event_count"], run["started_at"].year) == (f"c-2/{pod}", 5, 2023)
    assert run["labels"] == {
        "job": "aio",
        "build": "0123",
        "branch": "1.10",
        "build_type": "periodic",
        "node": "c-2",
    }
    assert lake.query("ingest_problems")["status"].to_list() == ["skipped"] * 2


def test_must_gather_joins_rotated_files_and_skips_the_pods_other_containers(lake):
    pod, text = "mg/namespaces/openshift-kube-apiserver/pods/kube-apiserver-n1", lines(sample(3))
    logs = f"{pod}/kube-apiserver/kube-apiserver/logs"
    write(f"{logs}/rotated/1.log.20260317-215340", cri("".join(text[:90])))
    write(f"{logs}/current.log", WRAPPERS["timestamps"]("".join(text[90:])))
    write(f"{logs}/previous.log", WRAPPERS["timestamps"](log((1, "x"), version=None)))
    for other in ("kube-apiserver-cert-syncer", "kube-apiserver-check-endpoints", "setup"):
        write(f"{pod}/{other}/{other}/logs/current.log", SCHEDULER)
    lake.ingest("mg")
    assert sizes(lake) == [1, 152]
