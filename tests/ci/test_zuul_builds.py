"""Collecting from Zuul, and from any web server."""

import base64
import gzip
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import yaml

import nodes
from bootlake import Lake
from bootlake.ci import zuul_builds
from bootlake.ingest import collecting
from bootlake.read import web
from logs import boot, sample, write
from servers import POD_LOG, as_json, days_ago, dripping
from stores import COMMAND, bootlake, clean, content, files, nightly, plain, table

pytestmark = pytest.mark.slow

LOGIN = "Basic " + base64.b64encode(b"ann:s3cret/").decode()


def builds_of(zuul):
    return f"{zuul.url}/api/tenant/acme/builds?job_name=aio"


def path_in(build, name):
    return urlsplit(build["log_url"]).path + name


def stored(lake):
    return table(lake, "builds").sort("build")["build", "result", "url", "run_count"].rows()


def test_nights_of_a_job(zuul, logs, lake):
    for age in (50, 45, 40, 35):
        zuul.add_build(logs, age)
    expired = zuul.add_build(zuul, 20, "FAILURE", change=7)
    zuul.files.clear()
    no_node = zuul.add_build(logs, 9, "NODE_FAILURE")
    no_node["log_url"] = None
    running = zuul.add_build(logs, 3, None)
    passed = zuul.add_build(logs, 2)
    zuul.add_build(logs, 2, job="other")

    summary = lake.ingest(builds_of(zuul))
    assert (summary.added, summary.build_count, summary.problems) == (1, 4, [])
    assert stored(lake) == [
        (expired["uuid"], "FAILURE", expired["log_url"], 0),
        (no_node["uuid"], "NODE_FAILURE", f"{zuul.url}/t/acme/build/{no_node['uuid']}", 0),
        (running["uuid"], "RUNNING", running["log_url"], 0),
        (passed["uuid"], "SUCCESS", passed["log_url"], 1),
    ]
    assert plain(
        lake, "SELECT job, branch, build_type, change FROM builds ORDER BY build"
    ).rows() == [
        ("aio", "main", "presubmit", "7"),
        *[("aio", "main", "periodic", None)] * 3,
    ]
    assert plain(lake, "SELECT path, labels['result'], year_from FROM runs").rows() == [
        (passed["log_url"] + POD_LOG, "SUCCESS", "sidecar")
    ]
    assert summary.running_count == 1
    fetched = ["zuul-manifest.json", "zuul-info/inventory.yaml", POD_LOG, "job-output.txt"]
    assert logs.asked == [path_in(passed, name) for name in fetched]
    assert zuul.queries[0] == {"job_name": "aio", "limit": "200"}
    assert zuul.asked.count("/api/tenant/acme/builds") == 1  # a short page is the last

    before = files(lake)
    logs.asked.clear(), zuul.queries.clear()
    summary = lake.ingest(builds_of(zuul))
    assert (summary.unchanged, summary.build_count, logs.asked) == (1, 4, [])
    assert [query["idx_min"] for query in zuul.queries] == [str(running["_id"])]
    assert files(lake) == before

    running["result"] = "TIMED_OUT"
    assert lake.ingest(builds_of(zuul)).added == 1
    assert stored(lake)[2] == (running["uuid"], "TIMED_OUT", running["log_url"], 1)
    assert logs.asked == [path_in(running, name) for name in fetched]
    assert lake.ingest(builds_of(zuul)).unchanged == 2
    assert zuul.queries[-1]["idx_min"] == str(passed["_id"])
    assert lake.ingest(builds_of(zuul), newer_than="42d").added == 2
    assert lake.ingest(builds_of(zuul), force=True).replaced == 2
    lake.verify()


def test_passing_faults_are_waited_out(zuul, logs, lake, monkeypatch):
    monkeypatch.setattr("bootlake.read.files.PATIENCE_S", 0.5)
    build = zuul.add_build(logs, 1, files={POD_LOG: sample(2)})
    cut_short = 200, {"Content-Length": 10**6}, sample(2)[:999].encode()
    zuul.faults["/api/tenant/acme/builds"] = [(429, {"Retry-After": "7"}, b"")]
    in_headers, in_body = dripping(b"HTTP/1.0 200 OK\r\nA: "), dripping(b"HTTP/1.0 200 OK\r\n\r\n")
    logs.faults[path_in(build, POD_LOG)] = [(503, {}, b""), in_headers, in_body, cut_short]
    waits = []
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=waits.append))
    assert lake.ingest(builds_of(zuul)).problems == []
    assert content(lake)["events"] == clean("lines")["events"]
    assert waits == [7, 0.001, 0.002, 0.004, 0.008]


def test_lasting_failure_costs_one_build_until_it_is_over(zuul, logs, lake):
    two_nodes = {POD_LOG: boot(1, start=days_ago(2)), "b/kube-apiserver.log": boot(2, pid=2)}
    broken, _ = zuul.add_build(logs, 2, "FAILURE", files=two_nodes), zuul.add_build(logs, 1)
    logs.faults[path_in(broken, POD_LOG)] = [(502, {}, b"")] * web.ATTEMPTS + [(403, {}, b"")]
    (failure,) = lake.ingest(builds_of(zuul)).failures
    assert failure.reason.startswith(f"{broken['log_url']}{POD_LOG} gave HTTP 502")
    assert [row[1::2] for row in stored(lake)] == [("FAILURE", 0), ("SUCCESS", 1)]
    assert lake.query("ingest_problems")["reason"].to_list() == [failure.reason]

    done = bootlake("ingest", builds_of(zuul), "--store", lake.path)
    assert done.returncode == 3 and f"{POD_LOG} gave HTTP 403" in done.stderr
    assert lake.ingest(builds_of(zuul)).added == 2
    assert lake.query("ingest_problems").is_empty()


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((200, {}, b"\n<!DOCTYPE html><title>Sign in</title>"), "a login page"),
        ((200, {"Content-Type": "text/html"}, b"<div>Sign in</div>"), "a login page"),
        ((200, {}, b"Please sign in"), "gave no JSON"),
        ((200, {}, b'{"error": "x"}'), "does not describe Zuul's builds"),
        ((401, {}, b""), "HTTP 401 Unauthorized; if it needs a login, put a token in ZUUL_TOKEN"),
        ((302, {"Location": "file:///nothing/here"}, b""), "not http or https"),
    ],
)
def test_listing_that_is_none(zuul, lake, reply, words):
    zuul.faults["/api/tenant/acme/builds"] = [reply]
    (failure,) = lake.ingest(builds_of(zuul)).failures
    assert failure.path == builds_of(zuul) and words in failure.reason
    assert not lake.path.exists()


def test_reply_leads_to_no_local_file_and_out_of_no_folder(zuul, logs, lake, tmp_path):
    write("local/zuul-manifest.json", '{"tree": [{"name": "kube-apiserver.log", "size": 9}]}')
    write("local/kube-apiserver.log", boot(1))
    zuul.add_build(logs, 2)["log_url"] = f"file://{tmp_path}/local/"
    zuul.add_build(
        logs, 1, files={"../kube-apiserver.log": boot(1), "a b#?/kube-apiserver.log": boot(2)}
    )
    summary = lake.ingest(builds_of(zuul))
    assert summary.added == 1 and "no http or https address" in summary.failures[0].reason
    assert [path.split("/", 4)[4] for path in logs.asked if "apiserver" in path] == [
        "a b#?/kube-apiserver.log"
    ]
    assert all(url.startswith("http://") for _, _, url, _ in stored(lake))


@pytest.mark.parametrize("in_netrc", [False, True])
def test_only_the_named_server_gets_the_login(zuul, logs, lake, monkeypatch, in_netrc):
    monkeypatch.setenv(
        "NETRC", str(write("netrc", "default login ann password s3cret/\n" * in_netrc))
    )
    zuul.add_build(logs, 2)
    moved = zuul.add_build(zuul, 1)
    path = path_in(moved, POD_LOG)
    zuul.faults[path], logs.files[path] = (
        [(302, {"Location": logs.url + path}, b"")],
        zuul.files[path],
    )
    url = builds_of(zuul).replace("//", "//" if in_netrc else "//ann:s3cret/@")
    assert lake.ingest(url).added == 2
    assert (set(zuul.logins), set(logs.logins)) == ({LOGIN}, {None})
    assert "s3cret" not in str(plain(lake, "FROM sources").rows() + stored(lake))


def test_one_file(logs, lake):
    logs.files["/kube-apiserver.log.gz"] = gzip.compress(sample(2).encode())
    url = f"{logs.url}/kube-apiserver.log.gz?v=1&X-Amz-Signature=s3cret"
    assert lake.ingest(url).added == lake.ingest(url).unchanged == 1
    assert content(lake) == clean("lines") and len(logs.asked) == 2
    assert plain(lake, "SELECT path FROM sources").item() == url.replace("s3cret", "...")
    assert "limit of 1 KiB" in lake.ingest(url, max_file_bytes=1024).failures[0].reason
    assert "HTTP 404" in lake.ingest(f"{logs.url}/none.log").failures[0].reason


def test_nightly_then_gate(zuul, logs, lake, no_causes):
    for age in range(8, -1, -1):
        zuul.add_build(logs, age + 0.5)
    logs.faults[path_in(zuul.add_build(logs, 0.3), POD_LOG)] = [(403, {}, b"")]
    dashboard = builds_of(zuul).replace("/api/tenant/", "/t/")
    done = nightly(dashboard, "--out", "report", "--store", lake.path)
    assert done.returncode == 3 and "runs: 9 added" in done.stdout, done.stderr
    summary = Path("report/report.md").read_text()
    assert "1 input could not be judged" in summary and "**1 failed input" in summary

    crash = boot(2, (3, "F boom"), start=days_ago(0.1))
    build = zuul.add_build(logs, 0.1, "FAILURE", files={POD_LOG: crash}, change=12)
    done = bootlake("gate", build["log_url"], "--store", lake.path, without=["causes"])
    assert (
        done.returncode == 4 and done.stdout.startswith("fatal") and build["log_url"] in done.stdout
    )
    assert not lake.gate(f"{zuul.url}/t/acme/build/{build['uuid']}").ok

    # By its folder it has no result, which its job's listing then gives.
    assert lake.ingest(build["log_url"]).added == lake.ingest(dashboard).corrected == 1
    assert stored(lake)[-1] == (build["uuid"], "FAILURE", build["log_url"], 1)


def test_new_build_with_no_manifest_has_not_expired(zuul, logs, lake):
    logs.faults[path_in(zuul.add_build(logs, 0.2), "zuul-manifest.json")] = [(404, {}, b"")]
    assert "HTTP 404" in lake.ingest(builds_of(zuul)).warnings[0][1]
    assert lake.query("ingest_problems").height == 1
    assert lake.ingest(builds_of(zuul)).added == 1 and lake.query("ingest_problems").is_empty()


def test_ctrl_c_does_not_wait_for_a_server(zuul, logs, lake):
    path = path_in(zuul.add_build(logs, 1), POD_LOG)
    logs.faults[path] = [(429, {"Retry-After": "60"}, b"")] * 2
    with subprocess.Popen([*COMMAND, "ingest", builds_of(zuul), "--store", lake.path]) as process:
        while path not in logs.asked and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert logs.asked.count(path) == 1


POD = "instance/objects/namespaced/shop/pods/web.yaml"
EXTRAS = {
    "job-output.txt": nodes.tasks((0, "Install"), (9, None)),
    POD: yaml.dump(nodes.pod("web", 1, 2, 3, 4)),
    "junit_runner.xml": '<?xml version="1.0"?><a><testcase name="Up" time="9"/></a>',
    "instance/containerd.log": nodes.logrus(0, "starting containerd"),
}
NEVER_FETCHED = (
    *("instance/objects/namespaced/shop/secrets/db.yaml", "instance/helm/values/shop/db.yaml"),
    *("instance/objects/namespaced/shop/configmaps/web.yaml", "job-output.json"),
)


def build_with_extras(zuul, logs):
    own = {POD_LOG: boot(2, start=days_ago(1))} | EXTRAS | dict.fromkeys(NEVER_FETCHED, "a: b")
    return zuul.add_build(logs, 1, files=own)


def components(lake):
    return sorted(table(lake, "component_logs")["component"])


def test_steps_objects_and_the_logs_of_nodes_are_fetched_unless_skipped(zuul, logs, lake):
    build = build_with_extras(zuul, logs)
    others = ["zuul-manifest.json", "zuul-info/inventory.yaml", POD_LOG]
    lake.ingest(builds_of(zuul), skip=["steps", "objects", "containerd"])
    assert sorted(logs.asked) == sorted(path_in(build, name) for name in others)
    logs.asked.clear()
    assert lake.ingest(builds_of(zuul)).problems == []
    assert sorted(logs.asked) == sorted(path_in(build, name) for name in [*others, *EXTRAS])
    assert components(lake) == ["containerd", "objects", "steps", "steps"]


def test_object_that_cannot_be_fetched_costs_only_itself_and_is_asked_for_again(zuul, logs, lake):
    build = build_with_extras(zuul, logs)
    logs.faults[path_in(build, POD)] = [(403, {}, b"")]
    summary = lake.ingest(builds_of(zuul))
    assert summary.added == 1 and POD in str(summary.problems)
    assert components(lake) == ["containerd", "steps", "steps"]
    assert lake.ingest(builds_of(zuul)).problems == []
    assert components(lake) == ["containerd", "objects", "steps", "steps"]


def listings(zuul):
    """The queries since the last call."""
    asked, zuul.queries = zuul.queries, []
    return [query for query in asked if query]


def test_pages_go_by_ids_and_later_nights_by_one_request(zuul, logs, lake, monkeypatch):
    monkeypatch.setattr(zuul_builds, "_PAGE_SIZE", 3)
    builds = [zuul.add_build(logs, age) for age in (60, 59, 58, 57, 56, 55, 4, 3, 2)]
    logs.faults[path_in(builds[7], POD_LOG)] = [(403, {}, b"")]
    assert lake.ingest(builds_of(zuul)).added == 2
    assert [query.get("idx_max") for query in listings(zuul)] == [None, "6"]

    zuul.add_build(logs, 1)
    summary = lake.ingest(builds_of(zuul))
    assert (summary.added, summary.unchanged, summary.build_count) == (2, 2, 4)
    assert [query["idx_min"] for query in listings(zuul)] == ["8"]  # the one that had failed
    assert lake.ingest(builds_of(zuul), labels={"site": "a"}).corrected == 4


def test_a_short_look_back_leaves_no_gap(zuul, logs, lake, monkeypatch):
    monkeypatch.setattr(zuul_builds, "_PAGE_OF_NEW", 3)
    zuul.add_build(logs, 20)
    lake.ingest(builds_of(zuul))
    for age in (15, 14, 13, 12, 11, 10, 1):
        zuul.add_build(logs, age)
    assert lake.ingest(builds_of(zuul), newer_than="2d").added == 1
    assert lake.ingest(builds_of(zuul)).added == 6


def test_job_with_only_old_builds_is_not_searched_for_again(zuul, logs, lake):
    zuul.add_build(logs, 50), zuul.add_build(logs, 40)
    lake.ingest(builds_of(zuul)), lake.ingest(builds_of(zuul))
    assert [query.get("idx_min") for query in listings(zuul)] == [None, "2"]


def test_server_that_counts_anew_is_listed_anew(zuul, logs, lake):
    zuul.add_build(logs, 3), zuul.add_build(logs, 2)
    lake.ingest(builds_of(zuul))
    zuul.builds = [zuul.add_build(logs, 1) | {"_id": 1}]
    assert lake.ingest(builds_of(zuul)).added == 1


def test_filter_by_result_still_gets_a_build_that_ends_after_a_later_one(zuul, logs, lake):
    zuul.add_build(logs, 2)
    slow, _ = zuul.add_build(logs, 0.3, None), zuul.add_build(logs, 0.2)
    assert lake.ingest(builds_of(zuul) + "&result=SUCCESS").added == 2
    slow["result"] = "SUCCESS"
    assert lake.ingest(builds_of(zuul) + "&result=SUCCESS").added == 1


def test_manifest_of_any_name_and_a_compressed_console(zuul, logs, lake):
    own = {POD_LOG: boot(2, start=days_ago(1)), "job-output.txt": EXTRAS["job-output.txt"] * 9}
    console = path_in(zuul.add_build(logs, 1, files=own, manifest="files.json"), "job-output.txt")
    logs.files[f"{console}.gz"] = gzip.compress(logs.files.pop(console))
    summary = lake.ingest(builds_of(zuul))
    assert (summary.added, summary.problems, components(lake)) == (1, [], ["steps"])


@pytest.mark.parametrize("status", [403, 404])
def test_job_with_no_manifest_has_not_expired(zuul, logs, lake, status):
    logs.status_if_missing = status
    (
        zuul.add_build(logs, 6),
        zuul.add_build(logs, 5, manifest=None),
        zuul.add_build(logs, 4, job="other"),
    )
    for _ in range(2):
        summary = lake.ingest(builds_of(zuul).partition("?")[0])
        (failure,) = summary.failures
        assert summary.has_new_failures and "generate-zuul-manifest" in failure.reason


def test_403_is_expiry_only_for_an_old_build_beside_one_that_is_served(zuul, logs, lake):
    logs.status_if_missing = 403
    old, new, served = (zuul.add_build(logs, age) for age in (20, 0.5, 0.4))
    kept, logs.files = logs.files, {}
    assert len(lake.ingest(builds_of(zuul)).failures) == 3
    logs.files = {path: data for path, data in kept.items() if served["uuid"] in path}
    for _ in range(2):
        (failure,) = lake.ingest(builds_of(zuul)).failures
        assert new["uuid"] in failure.path and "HTTP 403" in failure.reason
    assert stored(lake)[0] == (old["uuid"], "SUCCESS", old["log_url"], 0)


def test_gate_judges_the_newest_patchset(zuul, logs, lake, no_causes):
    for age in range(9, 1, -1):
        zuul.add_build(logs, age)
    lake.ingest(builds_of(zuul))
    for change, old, new in ((77, "9", "10"), (78, "f00d", "beef")):
        crash = {POD_LOG: boot(2, (3, "F boom"), start=days_ago(0.3))}
        zuul.add_build(logs, 0.3, "FAILURE", files=crash, change=change, patchset=old)
        url = f"{zuul.url}/t/acme/builds?change={change}"
        assert change == 78 or not lake.gate(url).ok
        zuul.add_build(logs, 0.2, "RETRY", files={}, change=change, patchset=new)["final"] = False
        zuul.add_build(logs, 0.1, change=change, patchset=new)
        zuul.add_build(logs, 0.1, job="lint", files={}, change=change, patchset=new)
        result = lake.gate(url)
        assert result.ok and result.failed_input_count == 0
    assert lake.ingest(url).build_count == 4


def test_gate_waits_for_each_job_of_a_change(zuul, logs, lake, no_causes):
    for age in range(9, 1, -1):
        zuul.add_build(logs, age), zuul.add_build(logs, age + 0.1, job="ha")
    lake.ingest(f"{zuul.url}/t/acme/builds")
    zuul.add_build(logs, 0.1, change=77, patchset="1")
    url = f"{zuul.url}/t/acme/builds?change=77"
    for result, count in ((None, 1), ("NODE_FAILURE", 1), ("SUCCESS", 0)):  # each is a recheck
        own = {"files": {} if count else None, "change": 77, "patchset": "1"}
        zuul.add_build(logs, 0.05, result, "ha", **own)
        assert lake.gate(url).failed_input_count == count


def test_retried_attempts_are_failed_builds(zuul, logs, lake):
    for result in ("RETRY", "ABORTED", "CANCELED"):
        zuul.add_build(logs, 1, result, files={})["final"] = False
    zuul.add_build(logs, 0.9)
    lake.ingest(builds_of(zuul))
    outcomes = plain(lake, "SELECT outcome FROM builds ORDER BY build")["outcome"].to_list()
    assert outcomes == ["failed", "failed", "aborted", "passed"]
    detail = "an attempt that the CI retried: it left no API server log"
    assert lake.query("failed_builds")["result", "detail"].rows() == [("RETRY", detail)] * 2


@pytest.mark.parametrize(
    ("api", "address", "numbers"),
    [
        ("/api/tenant/acme", "/t/acme/builds?job_name=aio&skip=50&limit=1", [1, 2]),
        ("/api/tenant/acme", "/api/tenant/acme/builds?skip=1&limit=1", [2]),
        ("/api/tenant/acme", "/t/acme/build/{uuid}/log/instance/kube-apiserver.txt#12", [1]),
        ("/api/tenant/acme", "/t/acme/buildset/{buildset}", [1]),
        ("/zuul/api/tenant/acme", "/zuul/t/acme/job/aio", [1, 2]),
        ("/api", "/builds?job_name=aio&skip=50&limit=1", [1, 2]),
        ("/api", "/api/builds", [1, 2, 3]),
        ("/api", "/build/{uuid}", [1]),
        ("/api", "/build/{uuid}/log/job-output.txt", [1]),
        ("/api", "/buildset/{buildset}", [1]),
        ("/api", "/job/other", [3]),
    ],
)
def test_addresses_as_people_paste_them(zuul, logs, lake, api, address, numbers):
    zuul.api = api
    first, _, _ = (
        zuul.add_build(logs, 4 - n, job=job, files={})
        for n, job in enumerate(["aio", "aio", "other"])
    )
    url = zuul.url + address.format(uuid=first["uuid"], buildset=first["buildset"]["uuid"])
    assert lake.ingest(url, skip="steps").problems == []
    rows = plain(lake, "SELECT build, result, labels['pipeline'] FROM builds ORDER BY 1")
    assert rows.rows() == [(f"{number:032x}", "SUCCESS", "nightly") for number in numbers]
    assert sum(path.endswith("inventory.yaml") for path in logs.asked) == len(numbers)


@pytest.mark.parametrize("folder", ["/77/1/check/aio/0000000", f"/build/{1:032x}"])
def test_log_folder_with_no_closing_slash(zuul, logs, lake, folder):
    old = path_in(zuul.add_build(logs, 1), "")
    logs.files = {path.replace(old, f"{folder}/"): data for path, data in logs.files.items()}
    assert lake.ingest(logs.url + folder).added == 1
    logs.files["/raw/0a1b"] = logs.files["/job/kube-apiserver.log"] = sample(2).encode()
    assert lake.ingest(f"{logs.url}/raw/0a1b", f"{logs.url}/job/kube-apiserver.log").problems == []


def test_token_goes_only_to_the_api_and_a_loading_tenant_is_waited_for(
    zuul, logs, lake, monkeypatch
):
    zuul.token = "s3cret"
    zuul.add_build(logs, 2), zuul.add_build(zuul, 1)
    monkeypatch.setenv("ZUUL_TOKEN", "s3cret\nx")
    assert "s3cret" not in lake.ingest(builds_of(zuul)).failures[0].reason
    monkeypatch.setenv("ZUUL_TOKEN", "s3cret\n")
    listing = "/api/tenant/acme/builds"
    zuul.faults[listing] = [(422, {}, b"")] * 6
    assert lake.ingest(builds_of(zuul)).added == 2
    zuul.faults[listing] = [(302, {"Location": "/elsewhere"}, b"")]
    lake.ingest(builds_of(zuul))
    assert set(zuul.logins["Bearer s3cret"]) == {listing} and set(logs.logins) == {None}
    assert "/elsewhere" in zuul.logins[None]


def test_job_for_several_projects_is_a_cohort_for_each(zuul, logs, lake):
    def add(age, project, serving_s):
        own = {POD_LOG: boot(serving_s, start=days_ago(age))}
        return zuul.add_build(logs, age, files=own, project=project)

    def cohorts():
        return dict(lake.sql("SELECT cohort, count(*) FROM runs GROUP BY ALL").rows())

    usual = "job=aio, branch=main, build_type=periodic"
    for age in range(9, 1, -1):  # as a store has them that was made before projects were kept
        add(age, None, 2)
    add(1.5, "acme/app", 2), add(0.4, "acme/app", 2)
    lake.ingest(builds_of(zuul))
    assert cohorts() == {usual: 10}
    add(0.2, "acme/heavy", 40)
    lake.ingest(builds_of(zuul))
    assert cohorts() == {f"{usual}, project=acme/app": 10, f"{usual}, project=acme/heavy": 1}
    assert lake.check().findings.is_empty() and "acme/heavy" in lake.report(format="markdown")
    assert lake.query("jobs", by="none").height == 1


@pytest.mark.parametrize(
    ("pipeline", "ref", "build_type"),
    [
        ("nightly", {"newrev": "b"}, "periodic"),
        ("merged", {"newrev": "b", "oldrev": "a"}, "postsubmit"),
    ],
)
def test_timer_that_names_a_commit_is_periodic(zuul, logs, lake, pipeline, ref, build_type):
    zuul.add_build(logs, 1, **ref)["pipeline"] = pipeline
    lake.ingest(builds_of(zuul))
    assert plain(lake, "SELECT build_type, revision FROM builds").rows() == [(build_type, "b")]


@pytest.mark.parametrize("served", [b"", b"I0528", "garbled"])
def test_file_that_is_short_or_garbled_is_fetched_again(zuul, logs, lake, served):
    path = path_in(zuul.add_build(logs, 2, files={POD_LOG: sample(2)}), POD_LOG)
    if served == "garbled":
        served = b"\x1f\x8b" + b"x" * len(logs.files[path])
    logs.faults[path] = [(200, {"Content-Length": None}, served)] * web.ATTEMPTS
    assert lake.ingest(builds_of(zuul)).failed == 1
    logs.faults.clear()
    assert lake.ingest(builds_of(zuul)).problems == []
    assert content(lake)["events"] == clean("lines")["events"]
    assert lake.query("ingest_problems").is_empty()


def test_damaged_sidecar_is_fetched_again(zuul, logs, lake):
    path = path_in(zuul.add_build(logs, 2), "zuul-info/inventory.yaml")
    logs.faults[path] = [(200, {}, b"{" * len(logs.files[path]))]
    assert "inventory.yaml cannot be read" in lake.ingest(builds_of(zuul)).problems[0]
    assert lake.ingest(builds_of(zuul)).problems == [] and logs.asked.count(path) == 2


ODD = [
    {"start_time": "0001-01-01T00:00:00+01:00"},
    {"start_time": 5, "end_time": [], "_id": "x", "artifacts": 7, "ref": 3},
    {"start_time": "2001-01-01T00:00:00"},
    {"log_url": "http://[", "job_name": {}},
    {"uuid": None},
]


def test_odd_builds_cost_only_themselves(zuul, logs, lake):
    page = []
    for odd in ODD:
        page += zuul.add_build(logs, 2, files={}) | odd, zuul.add_build(logs, 1 + len(page) / 99)
    zuul.faults["/api/tenant/acme/builds"] = [as_json([*page, None, "x"])]
    summary = lake.ingest(builds_of(zuul))
    assert (summary.added, summary.failed) == (len(ODD), 1)
    assert "0001-01-01T00:00:00+01:00, is no time" in summary.warnings[0][1]


def test_replies_and_listings_have_limits(zuul, logs, lake, monkeypatch):
    monkeypatch.setattr(web, "_MAX_JSON_MIB", 1)
    monkeypatch.setattr(zuul_builds, "MOST_PAGES", 2)
    monkeypatch.setattr(zuul_builds, "_PAGE_SIZE", 1)
    bomb = gzip.compress(b" " * (2 << 20) + b"[]")
    for headers in ({}, {"Content-Encoding": "gzip"}):
        zuul.faults["/api/tenant/acme/builds"] = [(200, headers, bomb)]
        assert "the limit for JSON" in lake.ingest(builds_of(zuul)).failures[0].reason
    for age in (3, 2, 1):
        zuul.add_build(logs, age)
    assert "pages of builds, the limit" in lake.ingest(builds_of(zuul)).failures[0].reason


def test_server_that_only_drips_is_left_alone(zuul, logs, lake, monkeypatch):
    monkeypatch.setattr("bootlake.read.files.PATIENCE_S", 0.3)
    monkeypatch.setattr(web, "_GIVE_UP_AFTER", 2)
    monkeypatch.setattr(web, "ATTEMPTS", 1)
    for _ in range(20):
        zuul.add_build(logs, 1)
    logs.reply_to = lambda *request: dripping(b"HTTP/1.0 200 OK\r\n\r\n")
    failures = lake.ingest(builds_of(zuul)).failures
    assert len(failures) == 20 > len(logs.asked) and all("timed out" in x.reason for x in failures)


def test_collection_that_is_cut_short_goes_on_where_it_was(zuul, logs, tmp_path, monkeypatch):
    monkeypatch.setattr(collecting, "_BUILDS_IN_A_ROUND", 3)
    builds = [zuul.add_build(logs, 9 - number) for number in range(8)]
    seen = []

    def progress(done, total):
        seen.append((done, total))
        if len(seen) > 1 and done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Lake("store", progress=progress).ingest(builds_of(zuul))
    assert seen[-1] == (5, 8)
    time.sleep(0.2)  # for what was under way
    logs.asked.clear()
    assert Lake("store").ingest(builds_of(zuul)).added == 5
    assert {path.split("/")[3] for path in logs.asked} == {x["uuid"] for x in builds[:5]}
