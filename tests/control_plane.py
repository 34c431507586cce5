"""The logs of etcd, the controllers and the audit: recorded ones, and how to make up small ones."""

import json
import tarfile
from datetime import timedelta
from functools import cache

from logs import DATA, START

RECORDINGS = DATA / "control-plane"
FILES = (
    *("kube-apiserver.log", "etcd.log", "audit.log"),
    *("kube-controller-manager.log", "kube-scheduler.log"),
)


@cache
def _members(archive):
    with tarfile.open(RECORDINGS / f"{archive}.tar.xz") as tar:
        return {each.name: tar.extractfile(each).read().decode() for each in tar if each.isfile()}


def recorded(name, file):
    """`name` is one of round 1, or one with etcd's older format."""
    return _members("round-etcd34" if "@etcd34" in name else "round-1")[f"{name}/{file}"]


def _time(moment):
    return f"{moment:%Y-%m-%dT%H:%M:%S.%f}Z"


def audited(at, took=0.01, verb="get", resource="pods", user="admin", status=200, **more):
    """One line. `more` has `start`, `name`, `namespace`, `agent`, `message`, or any raw field."""
    received = more.pop("start", START) + timedelta(seconds=at)
    where = {key: more.pop(key) for key in ("namespace", "name", "apiGroup") if key in more}
    event = {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "level": "Metadata",
        "auditID": f"{verb}-{received}",
        "stage": "ResponseComplete",
        "requestURI": f"/api/v1/{resource}",
        "verb": verb,
        "user": {"username": user},
        "sourceIPs": ["192.0.2.7"],
        "userAgent": f"{more.pop('agent', user)}/v1 (linux)",
        "objectRef": {"resource": resource, **where},
        "responseStatus": {"code": status, "message": more.pop("message", None)},
        **more,
        "requestReceivedTimestamp": _time(received),
        "stageTimestamp": _time(received + timedelta(seconds=took)),
    }
    return json.dumps(event, separators=(",", ":")) + "\n"


def zap(at, message, caller="etcdserver/server.go:1", level="info", start=START, **fields):
    line = {"level": level, "ts": _time(start + timedelta(seconds=at)), "caller": caller}
    return json.dumps(line | {"msg": message} | fields, separators=(",", ":")) + "\n"


def etcd(*lines, start=START, name="node-a"):
    version = {"etcd-version": "3.5.12", "name": name}
    return "".join(
        [
            zap(-1.01, "Running: ", "etcdmain/etcd.go:73", start=start, args=["etcd"]),
            zap(-1, "starting an etcd server", "embed/etcd.go:308", start=start, **version),
            *(zap(n / 10 - 0.9, "opened backend db", start=start, took="3.7ms") for n in range(3)),
            *lines,
        ]
    )
