"""The queries on builds and cohorts, with rows that were worked out on paper."""

import json
import math
from datetime import UTC

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from bootlake import Lake
from bootlake.query import catalogue
from control_plane import recorded
from logs import allocated, boot, day, group, sample, webhook, write
from nodes import listed, pulled, tasks

CILIUM, CALICO, CART = group("cilium.io"), group("calico.io"), allocated("shop/cart")
REFUSED = webhook("policy", "connection refused", "closed")
UNTIL = "2026-06-07"  # day 10


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """Ten days of two jobs, and then a night on which three builds of Cilium fail."""
    folder = tmp_path_factory.mktemp("jobs")

    def build(job, number, start, result, *records):
        sidecar = {"timestamp": start.replace(tzinfo=UTC).timestamp(), "result": result}
        write(folder / f"logs/{job}/{number}/finished.json", json.dumps(sidecar))
        if records:
            text = boot(2, (3, REFUSED), *records, start=start)
            write(folder / f"logs/{job}/{number}/kube-apiserver.log", text)

    for n in range(10):
        build("cilium", 100 + n, day(n), "SUCCESS", (40, CILIUM), (45, CART))
    for n in (7, 8, 10):
        build("calico", 200 + n, day(n, 1), "SUCCESS", (10, CALICO), (90, CART))
    for n in range(2):
        build("cilium", 110 + n, day(10, 10 + n), "FAILURE", (30, "E no image"), (45, CART))
    build("cilium", 112, day(10, 20), "failure")
    build("cilium", 113, day(10, 30), "ABORTED")
    build("cilium", 114, day(10, 40), "SUCCESS", (40, CILIUM), (45, CART), (46, "F the end"))
    build("cilium", 115, day(10, 50), "ERROR", (40, CILIUM), (45, CART))
    lake = Lake(folder / "store")
    lake.ingest(folder / "logs")
    return lake


def test_jobs(jobs):
    columns = ("build_count", "failed_count", "no_log_count", "cluster_count", "total_p50_s")
    assert jobs.query("jobs").select("cohort", *columns).rows() == [
        ("job=calico", 3, 0, 0, 3, 90),
        ("job=cilium", 16, 4, 2, 14, 45),
    ]


def test_failed_builds(jobs):
    assert jobs.query("failed_builds")["build", "result", "last_milestone", "detail"].rows() == [
        (
            "115",
            "ERROR",
            "service:shop/cart",
            "no server died, and no expected milestone is missing",
        ),
        ("112", "FAILURE", None, "it left no API server log"),
        ("111", "FAILURE", "service:shop/cart", "never reached group:cilium.io"),
        ("110", "FAILURE", "service:shop/cart", "never reached group:cilium.io"),
    ]
    assert jobs.sql("FROM builds", where={"result": "Failure"}).height == 3


def test_failure_signs(jobs):
    found = jobs.query("failure_signs").drop("cohort", "build_id", "url", "job")
    p = approx(3 / math.comb(14, 2))
    assert found.rows() == [
        ("message", "no image", 2, 3, 0, 11, p),
        ("missed", "group:cilium.io", 2, 3, 0, 11, p),
    ]


def test_attention_leads_with_failed_builds_and_with_what_sets_a_run_apart(jobs):
    found = jobs.query("attention", until=UNTIL)
    assert found["run_id"].is_unique().all()
    assert sorted(found["title"][:2]) == ["cilium, 110, 192.0.2.1", "cilium, 111, 192.0.2.1"]
    # Their logs end at 45 s, which is too early to tell by time alone.
    assert found["detail"][0] == "never reached group:cilium.io (usually at 40.0 s)"
    assert "first by policy" in found["other_details"][0]
    assert found["title", "reason"].rows()[2:5] == [
        ("cilium, 115, 192.0.2.1", "failed_build"),
        ("cilium, 114, 192.0.2.1", "fatal"),
        ("calico, 210, 192.0.2.1", "failed_closed"),
    ]


def test_run_is_judged_against_its_own_job(jobs):
    rows = jobs.show("210", until=UNTIL).rows
    assert set(rows["what"]) == {"milestone", "webhook"}
    assert rows.filter(detail="service:shop/cart")["fleet_p50_s"].item() == 90
    other = jobs.show("210", where={"job": "cilium"}).rows
    assert other.filter(detail="service:shop/cart")["fleet_p50_s"].item() == 45
    assert other.filter(what="missed")["detail"].to_list() == ["group:cilium.io"]
    times = jobs.query("milestone_times").filter(milestone="group:cilium.io")
    assert times["reached", "missed", "unobserved"].rows() == [(12, 2, 0)]


def test_run_summary_names_the_build(jobs):
    assert jobs.query("run_summary")["job", "build", "result"].row(-1) == ("cilium", "115", "ERROR")


def test_every_query_gives_the_rows_of_each_job_alone(lake):
    """On real logs, so that every query has rows."""
    for job, names in {"a": ("001", "002", "003"), "b": ("000", "004")}.items():
        for name in names:
            write(f"logs/{job}/{name}.log", sample(int(name)))
    write("logs/a/new.log", boot(9, (9, "E new"), start=day(75)))
    for job, start in {"a": 10, "b": 20}.items():
        write(f"logs/{job}/own/events.json", listed(pulled("web", start, "web:1", "7s")))
        write(f"logs/{job}/own/console.txt", tasks((start, "A"), (30, None)))
    lake.ingest("logs", label_from=r"/logs/(?P<job>[ab])/")
    for job, name in {"a": "failed_addon/01", "b": "etcd_frozen_long/01"}.items():
        for file in ("audit.log", "kube-scheduler.log"):
            write(f"older/{job}/{file}", recorded(name, file).replace("2026-12-26", "2026-01-26"))
    lake.ingest("older", label_from=r"/older/(?P<job>[ab])/", year=2025)
    lake.export("split", until="2026-08-11")
    lake.export("alone", where={"job": "a"}, until="2026-08-11")
    of_the_whole_fleet = {"shared_stalls", "ingest_problems"}
    without_rows = {"changes", "failed_builds", "failure_signs", "etcd_health"}
    for name in catalogue.shipped().keys() - of_the_whole_fleet:
        split, alone = (
            pl.read_csv(f"{to}/{name}.csv", infer_schema=False) for to in ("split", "alone")
        )
        assert alone.height or name in without_rows, name
        assert_frame_equal(split.filter(job="a", cohort="job=a"), alone)


def test_by_always_has_the_job_unless_it_is_none(jobs):
    def cohorts(by):
        return jobs.query("jobs", by=by)["job", "cohort"].rows()

    assert cohorts("version") == [
        ("calico", "job=calico, version=v1.30.3"),
        ("cilium", "job=cilium, version=v1.30.3"),
    ]
    assert cohorts("none") == [(None, None)]
