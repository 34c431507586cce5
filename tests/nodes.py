"""Consoles, saved objects and the logs of nodes: recorded ones, and how to make up small ones."""

import json
import tarfile
from datetime import timedelta
from functools import cache

import polars as pl

from logs import DATA, START
from stores import files as stored_files

SECRET = "hunter2"  # in every secret of the recordings, and of the made-up files


@cache
def _members():
    with tarfile.open(DATA / "steps-and-nodes.tar.xz") as tar:
        return {each.name: tar.extractfile(each).read().decode() for each in tar if each.isfile()}


def recorded(name):
    return _members()[name]


def tables_with(lake, word):
    """The tables in which any value has that word."""
    parts = (path for path in stored_files(lake) if path.suffix == ".parquet")
    return {x.parent.name for x in parts if word in repr(pl.read_parquet(x).to_dicts())}


def at(seconds):
    return START + timedelta(seconds=seconds)


def stamp(seconds):
    return f"{at(seconds):%Y-%m-%dT%H:%M:%SZ}"


def zuul(*lines):
    """Each is (seconds, text)."""
    return "".join(f"{at(seconds)} | {text}\n" for seconds, text in lines)


def tasks(*edges):
    """A stamped run of Ansible. Each edge is (seconds, title), and the last has no title."""
    banners = [(s, f"TASK [{title}] ***" if title else "PLAY RECAP ***") for s, title in edges]
    return zuul(*banners)


def pod(name, created, scheduled, started, ready, *, namespace="shop", image="web:1", **status):
    """Of a DaemonSet that is named like it. `status` is added to that of its container."""

    def condition(kind, since):
        time = stamp(created if since is None else since)
        return {"type": kind, "status": str(since is not None), "lastTransitionTime": time}

    state = {"waiting": {"reason": "ContainerCreating"}}
    if started is not None:
        state = {"running": {"startedAt": stamp(started)}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"{name}-x7k2p",
            "namespace": namespace,
            "creationTimestamp": stamp(created),
            "annotations": {"kubectl.kubernetes.io/last-applied-configuration": SECRET},
            "ownerReferences": [{"kind": "DaemonSet", "name": name}],
        },
        "spec": {
            "nodeName": None if scheduled is None else "n1",
            "containers": [
                {
                    "name": "main",
                    "image": image,
                    "args": [f"--password={SECRET}"],
                    "env": [{"name": "COLOUR", "value": SECRET}],
                }
            ],
        },
        "status": {
            "phase": "Pending" if started is None else "Running",
            "conditions": [condition("PodScheduled", scheduled), condition("Ready", ready)],
            "containerStatuses": [{"name": "main", "restartCount": 0, "state": state} | status],
        },
    }


def node(ready):
    condition = {"type": "Ready", "status": "True", "lastTransitionTime": stamp(ready)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": "n1", "creationTimestamp": stamp(1)},
        "status": {"conditions": [condition], "nodeInfo": {}},
    }


def event(name, seconds, reason, message, namespace="shop"):
    """Of the pod that `pod` makes of that name."""
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{name}-x7k2p.{reason}{seconds}", "namespace": namespace},
        "involvedObject": {"kind": "Pod", "namespace": namespace, "name": f"{name}-x7k2p"},
        "reason": reason,
        "message": message,
        "source": {"host": "n1"},
        "firstTimestamp": stamp(seconds),
        "lastTimestamp": stamp(seconds),
    }


def pulled(name, seconds, image, took, with_queue=None, namespace="shop"):
    said = f'Successfully pulled image "{image}" in {took} ({with_queue or took} including waiting)'
    return event(name, seconds, "Pulled", said, namespace)


def listed(*items):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=1)


def logrus(seconds, message, **fields):
    pairs = "".join(f" {key}={json.dumps(value)}" for key, value in fields.items())
    time = f"{at(seconds):%Y-%m-%dT%H:%M:%S.%f}000Z"
    return f'time="{time}" level=info msg={json.dumps(message)}{pairs}\n'
