"""What a plain reader gets from the files is right by itself, in whatever order the logs came."""

import random
import shutil

import polars as pl
import pytest

from bootlake import Lake
from control_plane import audited
from logs import write
from mixed_fleet import FILES, REQUEST_COUNT
from stores import table

KEYS = {
    "runs": ["run_id"],
    "builds": ["build_id"],
    "clusters": ["cluster_id"],
    "milestones": ["cluster_id", "milestone"],
    "component_logs": ["log_id"],
    "component_events": ["log_id", "seq"],
    "requests": ["log_id", "audit_id"],
}


def facts(lake):
    lake.verify()
    where = ("path", "run_name", "source_id", "ingested_at")
    return {
        name: table(lake, name).drop(where, strict=False).sort(keys).to_dicts()
        for name, keys in KEYS.items()
    }


@pytest.fixture(scope="module")
def at_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("at_once")
    for name, text in FILES.items():
        write(folder / "logs" / name, text)
    lake = Lake(folder / "store")
    assert lake.ingest(folder / "logs", year=2026).failures == []
    return lake


def test_files_have_outcomes_clusters_milestones_and_causes(at_once):
    builds = table(at_once, "builds").sort("build")
    assert builds["job", "build", "outcome", "run_count"].rows() == [
        ("e2e", "100", "passed", 4),
        ("e2e", "101", "failed", 1),
        ("e2e", "102", "failed", 0),
        ("e2e", "103", "aborted", 0),
        ("e2e", "104", "running", 0),
    ]
    clusters = table(at_once, "clusters").sort("started_at")
    assert clusters["job", "build_id", "node_count", "failed_start_count"].rows() == [
        ("e2e", builds["build_id"][0], 3, 1),
        ("e2e", builds["build_id"][1], 1, 1),
        (None, None, 2, 0),
        (None, None, 1, 0),
    ]
    first = table(at_once, "milestones").filter(cluster_id=clusters["cluster_id"][0])
    assert first.sort("elapsed_s")["milestone", "elapsed_s"].rows() == [
        ("serving", 2),
        ("node:2", 32),
        ("priority_classes", 33),
        ("service:shop/192.0.2.2", 39),
        ("node:3", 62),
        ("service:shop/192.0.2.3", 69),
    ]
    assert (first["run_id"] == first["cluster_id"]).all() and set(first["job"]) == {"e2e"}
    ends = table(at_once, "runs").drop_nulls("end_cause")
    assert ends["job", "end_cause"].rows() == [("e2e", "etcd_unreachable")] * 2
    etcds = table(at_once, "component_logs").filter(component="etcd").sort("started_at")
    assert etcds["cluster_id"].to_list() == [*clusters["cluster_id"].gather([0, 2, 3]), None]


def test_plain_reader_gets_no_request_twice(at_once):
    requests = table(at_once, "requests")
    assert requests.height == requests["audit_id"].n_unique() == REQUEST_COUNT
    # Only the last two are not also in a log that is the cluster's.
    of_cluster = table(at_once, "component_logs").drop_nulls("cluster_id")
    assert requests.join(of_cluster, "log_id", "semi").height == REQUEST_COUNT - 2


def test_reparsing_changes_no_fact(at_once):
    lake = Lake(shutil.copytree(at_once.path, "copy"))
    lake.reparse()
    assert facts(lake) == facts(at_once)


def test_log_with_no_cluster_has_the_job_of_its_build(at_once):
    lake = Lake(shutil.copytree(at_once.path, "copy"))
    lake.label("e2e/100", {"job": "renamed"})
    assert set(table(lake, "component_logs").drop_nulls("build_id")["job"]) == {"renamed"}


def test_audit_log_that_rolls_on_under_one_name_keeps_each_request_once(lake):
    for first in (0, 4, 8, 6):
        lake.ingest(write("audit.log", "".join(map(audited, range(first, first + 8)))))
    assert sorted(table(lake, "requests")["received_at"].dt.second()) == list(range(16))
    lake.verify()


def test_facts_are_the_same_in_any_order(at_once, lake):
    names = random.Random(0).sample(sorted(FILES), len(FILES))
    while names:
        for name in names[:3]:
            write(f"logs/{name}", FILES[name])
        lake.ingest("logs", year=2026)
        del names[:3]
    assert facts(lake) == facts(at_once)


def test_pruning_a_node_and_reading_it_again_gives_the_facts_back(at_once, lake):
    for name, text in FILES.items():
        write(f"logs/{name}", text)
    lake.ingest("logs", year=2026)
    lake.prune(runs="loose/a/second.log")
    assert table(lake, "milestones").filter(milestone="node:2").height == 1
    assert table(lake, "clusters").filter(pl.col("job").is_null())["node_count"].max() == 1
    lake.ingest("logs", year=2026, force=True)
    assert facts(lake) == facts(at_once)
