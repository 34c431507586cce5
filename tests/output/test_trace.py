"""`show --format trace`, held to the rules by which Perfetto reads Chrome's trace events."""

import json
from itertools import combinations
from pathlib import Path

from logs import allocated, boot, request
from nodes import listed, pod, pulled, tasks
from stores import bootlake, fleet

LONG = "Wait for the shop " + "and its many parts " * 12 + "to come up"
RECORDS = [
    (5, allocated("kube-system/kube-dns")),
    (20, request(3000, "pods")),
    (21, request(2000, "nodes")),
    (30, "W the disk is full"),
]
BUILD = {
    "1/bootlake-build.json": '{"job": "e2e", "build": "1", "started_at": "2026-05-28T09:59:00Z"}',
    "1/kube-apiserver.log": boot(2, *RECORDS),
    "1/console.txt": tasks((-20, "host : Install"), (10, LONG), (60, None)),
    "1/objects.json": listed(
        pod("web", 42, 45, 52, 59), pulled("web", 51, "web:1", "5s"), pod("db", 40, 41, 42, 50)
    ),
    "2/bootlake-build.json": '{"job": "e2e", "build": "2", "started_at": "2026-05-28T09:59:00Z"}',
    "2/console.txt": tasks((-30, "Fetch"), (-21, None)),
}


def by_track(events):
    """Each event as its name, its kind, and its start and end in seconds."""
    names = {each["tid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
    tracks = {}
    for each in (each for each in events if each["ph"] != "M"):
        times = each["ts"] / 1e6, (each["ts"] + each.get("dur", 0)) / 1e6
        tracks.setdefault(names[each["tid"]], []).append((each["name"], each["ph"], *times))
    return tracks


def test_each_kind_has_its_track_its_full_names_and_its_times():
    lake = fleet(BUILD)
    done = bootlake("show", "e2e/1", "--format", "trace", "-o", "boot.json", "--store", lake.path)
    assert done.returncode == 0
    events = json.loads(Path("boot.json").read_text())["traceEvents"]
    tracks = by_track(events)  # the first step is at 0, and so the cluster starts at 20
    assert tracks["phases"][0] == ("start -> serving", "X", 20, 22)
    assert tracks["steps"][-2:] == [("host : Install", "X", 0, 30), (LONG, "X", 30, 80)]
    assert tracks["pods"] == [("shop/db-x7k2p", "X", 60, 70), ("shop/web-x7k2p", "X", 62, 79)]
    assert tracks["pulls"] == [("web:1", "X", 66, 71)]
    assert tracks["slow requests"] == [
        ("GET /api/v1/pods by kubectl", "X", 37, 40),
        ("GET /api/v1/nodes by kubectl", "X", 39, 41),
    ]
    assert tracks["warnings"] == [("the disk is full", "i", 50, 50)]
    assert tracks["critical path"][-1] == ("readiness: web", "X", 72, 79)
    for first, second in combinations((each for each in events if each["ph"] == "X"), 2):
        if first["tid"] == second["tid"]:
            first_end, second_end = (each["ts"] + each["dur"] for each in (first, second))
            assert first["ts"] <= second["ts"]
            assert first_end <= second["ts"] or second_end <= first_end

    # A build that left no server's log still has its steps.
    assert by_track(lake.trace("e2e/2")["traceEvents"])["steps"][-1] == ("Fetch", "X", 0, 9)
