"""`pods` and `pulls`, from saved objects in each form that people keep them in."""

import json
import os

import pytest
import yaml

from logs import boot, write
from nodes import SECRET, at, event, listed, node, pod, pulled, tables_with
from stores import bootlake, ingested, table

WEB = pod("web", 10, 11, 20, 25)
DB = pod("db", 12, 13, None, None, state={"waiting": {"reason": "ImagePullBackOff"}})
SHOWN = "namespace", "workload", "node", "created_at", "scheduled_at", "started_at", "ready_at"
PODS = [
    ("shop", "db", "n1", at(12), at(13), None, None, "ImagePullBackOff"),
    ("shop", "web", "n1", at(10), at(11), at(20), at(25), None),
]


def pods(lake):
    return table(lake, "pods").sort("name").select(*SHOWN, "reason").rows()


def without_kind(*items):
    return [{k: v for k, v in each.items() if k not in ("kind", "apiVersion")} for each in items]


def dump():
    lists = [
        {"kind": "NodeList", "apiVersion": "v1", "items": without_kind(node(9))},
        {"kind": "PodList", "apiVersion": "v1", "items": without_kind(WEB)},
        {"kind": "PodList", "apiVersion": "v1", "items": without_kind(DB)},
    ]
    log = "==== START logs for container main of pod shop/web ====\n{ no JSON\n"
    log += "==== END logs for container main of pod shop/web ====\n"
    first, second, third = (json.dumps(each, indent=4) + "\n" for each in lists)
    return first + second + log + third


FORMS = {
    "list.json": listed(WEB, DB),
    "pods.json": json.dumps([WEB, DB]),  # a support bundle's
    "pods.yaml": yaml.dump({"apiVersion": "v1", "kind": "List", "items": [WEB, DB]}),
    "documents.yaml": yaml.dump_all([WEB, DB]),
    "cluster-info.log": dump(),
    "powershell.txt": dump().replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_same_pods_and_no_secret(name):
    lake = ingested(FORMS[name], name)
    assert pods(lake) == PODS
    assert table(lake, "clusters").is_empty() and tables_with(lake, SECRET) == set()


def test_lone_list_of_pods_gives_status_0():
    assert bootlake("ingest", write("pods.json", listed(WEB))).returncode == 0


def test_named_file_with_no_pod_says_so_and_is_not_quoted(lake):
    secret = json.dumps({"kind": "Secret", "data": {"colour": SECRET}})
    lake.ingest(
        [write("none.json", listed()), write("db.json", secret), write("a.json", listed(WEB))]
    )
    assert (
        lake.query("ingest_problems")["status", "reason"].rows()
        == [("skipped", "it has no saved pod, node or Event")] * 2
    )


def test_workload_has_no_hash():
    def owned(name, kind, owner):
        own = pod("x", 1, 1, 2, 3)
        own["metadata"] |= {"name": name, "ownerReferences": [{"kind": kind, "name": owner}]}
        return own

    saved = listed(
        owned("coredns-5dd5756b68-x7k2p", "ReplicaSet", "coredns-5dd5756b68"),
        owned("etcd-n1", "Node", "n1"),
        owned("mysql-0", "StatefulSet", "mysql"),
        owned("report-29012345-bcdfg", "Job", "report-29012345"),
    )
    found = table(ingested(saved, "pods.json"), "pods")["workload"]
    assert sorted(found) == ["coredns", "etcd", "mysql", "report"]


def test_events_of_each_version_give_pulls():
    def said(name, seconds, words):
        return event(name, seconds, "Pulled", f'Successfully pulled image "{name}:1"{words}')

    saved = listed(
        event("a", 10, "Pulling", 'Pulling image "a:1"'),
        said("a", 17, ""),
        said("b", 30, " in 490ms"),
        said("c", 140, " in 6.57s (1m26.785s including waiting). Image size: 7218 bytes."),
        event("d", 150, "Failed", 'Failed to pull image "d:1": 429 Too Many Requests'),
        event("e", 160, "Pulled", 'Container image "e:1" already present on machine'),
        event("e", 170, "Unhealthy", f"Readiness probe failed: the password is {SECRET}"),
    )
    lake = ingested(saved, "events.json")
    found = table(lake, "pulls").sort("image")
    assert found["image", "started_at", "duration_s", "queued_s", "bytes", "error"].rows() == [
        ("a:1", at(10), 7, None, None, None),
        ("b:1", at(29.51), 0.49, None, None, None),
        ("c:1", at(133.43), 6.57, 80.215, 7218, None),
        ("d:1", at(150), None, None, None, "429 Too Many Requests"),
    ]
    assert tables_with(lake, SECRET) == set()


DESCRIBED = f"""Name:             web-x7k2p
Namespace:        shop
Node:             n1/192.0.2.1
Start Time:       Thu, 28 May 2026 12:00:11 +0200
Controlled By:  DaemonSet/web
Containers:
  main:
    Image:          web:1
    State:          Running
      Started:      Thu, 28 May 2026 12:00:20 +0200
    Restart Count:  0
    Environment:
      COLOUR:  {SECRET}
Events:
  Type     Reason     Age                From               Message
  ----     ------     ----               ----               -------
  Normal   Scheduled  14m                default-scheduler  Successfully assigned shop/web to n1
  Normal   Pulled     14m                kubelet            Successfully pulled image "web:1" in 7s
  Warning  Unhealthy  13m (x7 over 14m)  kubelet            Readiness probe failed: {SECRET}
"""


def test_yaml_description_and_events_of_one_pod_count_once(lake):
    folder = "logs/n1/objects/namespaced/shop"
    write(f"{folder}/pods/web-x7k2p.txt", DESCRIBED)
    lake.ingest("logs")
    assert table(lake, "pulls")["image", "duration_s", "started_at"].rows() == [
        ("web:1", 7, at(13))
    ]
    write(f"{folder}/pods/web-x7k2p.yaml", yaml.dump(WEB))
    write(f"{folder}/pods/events.json", listed(pulled("web", 19, "web:1", "7s")))
    lake.ingest("logs")
    assert pods(lake) == PODS[1:]
    assert table(lake, "pulls")["image", "duration_s", "started_at"].rows() == [
        ("web:1", 7, at(12))
    ]
    assert tables_with(lake, SECRET) == set()


def test_secrets_and_values_of_helm_are_never_opened(lake):
    """Opening a file would set its time of access, and one with a pod in it would give a row."""
    names = (
        *("objects/namespaced/shop/secrets/db.yaml", "objects/namespaced/shop/secrets/db.txt"),
        *("helm/values/shop/db.yaml", "helm/releases/shop/db.txt", "shop/core/secrets.yaml"),
    )
    paths = [write(f"logs/{name}", yaml.dump(DB)) for name in names]
    write("logs/objects/namespaced/secrets/pods/web.yaml", yaml.dump(WEB))
    for path in paths:
        os.utime(path, (1, path.stat().st_mtime))
    assert lake.ingest("logs").failures == []
    assert pods(lake) == PODS[1:]
    assert [path.stat().st_atime for path in paths] == [1] * len(paths)


@pytest.mark.parametrize(
    "damaged",
    [
        yaml.dump(DB).partition("status:")[0],
        listed(DB)[:-90],
        yaml.dump(DB).replace("  name: db-x7k2p", f"  name: [{SECRET}"),
        "apiVersion: v1\nkind: Pod\nspec:\n" + "- " * 100_000,
    ],
    ids=["cut YAML", "cut JSON", "no YAML", "too deep"],
)
def test_damaged_object_costs_only_itself(lake, damaged):
    write("logs/kube-apiserver.log", boot(2))
    write("logs/pods/web.yaml", yaml.dump(WEB))
    write("logs/pods/db.yaml", damaged)
    summary = lake.ingest("logs", year=2026)
    assert (summary.added, summary.failures, pods(lake)) == (1, [], PODS[1:])
    (warning,) = map(str, summary.warnings)
    assert "db.yaml" in warning and SECRET not in warning


def test_manifest_is_no_pod_and_no_damage(lake):
    manifest = {key: WEB[key] for key in ("apiVersion", "kind", "spec")}
    write("logs/kube-apiserver.log", boot(2))
    write("logs/manifests/web.yaml", yaml.dump(manifest | {"metadata": {"name": "web"}}))
    write("logs/templates/web.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {{ include }\n")
    assert lake.ingest("logs", year=2026).warnings == [] and pods(lake) == []
