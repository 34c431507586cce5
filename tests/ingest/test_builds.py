"""The table `builds`, through later ingests, labels and pruning."""

import json
from pathlib import Path

import pytest

from bootlake import BootlakeError
from logs import day, log, write
from stores import bootlake, files, plain, table
from wrapping import tar

UUID = "8414f18a2516ef8cdcbd71e4c946de85"


def prow(build, result=None, start="2026-05-28T09:00:00Z"):
    job = {"spec": {"job": "e2e"}, "status": {"build_id": build, "startTime": start}}
    write(f"logs/{build}/prowjob.json", json.dumps(job))
    if result:
        write(f"logs/{build}/finished.json", json.dumps({"result": result}))


def zuul(build, date="2026-05-28"):
    inventory = f"all:\n  vars:\n    zuul: {{job: aio, build: '{build}', pipeline: daily}}\n"
    write(f"logs/{build}/zuul-info/inventory.yaml", inventory)
    write(f"logs/{build}/job-output.txt", f"{date} 09:00:00 | start\n")


def builds(lake):
    lake.verify()
    return plain(lake, "SELECT job, build, result, run_count FROM builds ORDER BY build").rows()


def test_build_is_stored_before_it_has_a_log_or_a_result(lake):
    prow("1")
    for _ in range(2):
        done = bootlake("ingest", "logs", "--store", lake.path)
        assert done.returncode == 0 and "builds: 1;" in done.stdout
    assert builds(lake) == [("e2e", "1", None, 0)]
    assert "it left no API server log" in bootlake("show", "1", "--store", lake.path).stdout
    prow("1", "failure")
    write("logs/1/artifacts/kube-apiserver.log", log())
    lake.ingest("logs")
    assert builds(lake) == [("e2e", "1", "FAILURE", 1)]
    before = files(lake)
    assert (lake.ingest("logs").build_count, files(lake)) == (1, before)


def test_build_with_no_log_in_an_archive(lake):
    write("all.tar", tar({"e2e/7/finished.json": b'{"passed": false}'}, "w"))
    assert [lake.ingest("all.tar").build_count for _ in range(2)] == [1, 1]
    assert builds(lake) == [("e2e", "7", "FAILURE", 0)]


def test_damaged_sidecar_gives_a_warning_and_is_mended_by_a_later_ingest(lake):
    write(f"logs/{UUID}/zuul-info/inventory.yaml", "all:\n  vars: {zu")
    write(f"logs/{UUID}/kube-apiserver.log", log())
    summary = lake.ingest("logs")
    ((path, warning),) = summary.warnings
    assert (summary.added, summary.failures) == (1, []) and "cannot be read" in warning
    assert lake.query("ingest_problems")["path"].to_list() == [path]
    zuul(UUID)
    lake.ingest("logs")
    assert builds(lake) == [("aio", UUID, None, 1)]
    assert lake.query("ingest_problems").is_empty()


def test_pattern_that_overrides_a_sidecar_gets_one_warning_and_makes_no_second_build(lake):
    zuul(UUID)
    for number in (1, 2):
        write(f"logs/{UUID}/n{number}/kube-apiserver.log", log(pid=number))
    ((_, warning),) = lake.ingest("logs", label_from=r"/(?P<job>n\d)/").warnings
    assert "job=n1, which overrides the sidecar's job=aio" in warning
    assert builds(lake) == [("aio", UUID, None, 2)]


def test_build_from_labels_follows_them(lake):
    for job in ("old", "new"):
        lake.ingest(write("a.log", log()), labels={"job": job, "build": "7", "result": "failure"})
    assert builds(lake) == [("new", "7", "FAILURE", 1)]


def test_label_takes_the_start_of_a_builds_id_and_outlasts_ingests(lake):
    for build in (UUID, "8415" + UUID[4:]):
        zuul(build)
    for number in (1, 2):
        write(f"logs/{UUID}/n{number}/kube-apiserver.log", log(pid=number))
    lake.ingest("logs")
    with pytest.raises(BootlakeError, match="2 builds match '841'"):
        lake.label("841", {"result": "FAILURE"})
    lake.label("8414f18a", {"result": "FAILURE"})
    lake.label("8415", {"result": "node_failure"})
    lake.ingest("logs", labels={"result": "SUCCESS"})
    assert [build[2:] for build in builds(lake)] == [("FAILURE", 2), ("NODE_FAILURE", 0)]
    assert [labels["result"] for labels in table(lake, "runs")["labels"]] == ["FAILURE"] * 2


def test_pruned_build_does_not_come_back_as_one_with_no_log(lake):
    for build in ("71", "72", "73"):
        prow(build, start=f"2026-05-{int(build) // 73 + 28}T09:00:00Z")
    write("logs/71/kube-apiserver.log", log())
    write("logs/73/kube-apiserver.log", log(start=day(1)))
    lake.ingest("logs")
    lake.prune(before="2026-05-29")
    lake.ingest("logs", labels={"read": "again"})
    assert builds(lake) == [("e2e", "73", None, 1)]
    assert lake.prune(runs="e2e/73").height == 1
    assert builds(lake) == []
    lake.ingest("logs", force=True)
    assert [build[3] for build in builds(lake)] == [1, 0, 1]


def test_builds_with_no_log_and_no_result_have_not_failed_but_are_no_all_clear(lake):
    for number in range(25):
        zuul(number, date="2026-05-28" if number < 20 else "2026-05-29")
        if number < 20:
            write(f"logs/{number}/kube-apiserver.log", log(pid=number + 1))
    lake.ingest("logs")
    found = lake.check(until="2026-05-29", where={"version": "1.30"}).findings
    assert found["finding"].to_list() == ["no_runs"]
    assert set(table(lake, "builds")["outcome"]) == {"unknown"}
    lake.ingest(write("logs/24/kube-apiserver.log", log(start=day(1))).parent)
    detail = lake.check(until="2026-05-29").findings["detail"].item()
    assert detail.startswith("4 of 5 recent builds left no API server log")


@pytest.mark.parametrize(
    ("result", "until", "expected"),
    [
        (None, "2026-05-29", []),
        (None, "2026-05-31", ["no_runs"]),
        ("FAILURE", "2026-06-16", ["failing"]),
        ("SUCCESS", "2026-06-16", ["no_runs"]),
    ],
    ids=["still running", "never ending", "failing for weeks", "no longer making clusters"],
)
def test_job_whose_builds_have_stopped_leaving_logs(lake, result, until, expected):
    for number in range(20):
        prow(str(number), result if number else "SUCCESS", f"{day(number).isoformat()}Z")
        write(f"other/{number}.log", log(start=day(number), pid=2))
    write("logs/0/kube-apiserver.log", log())
    lake.ingest("logs", *Path("other").iterdir())
    assert lake.check(until=until).findings["finding"].to_list() == expected
