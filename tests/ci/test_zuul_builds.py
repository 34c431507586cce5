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
from bootlake.read import web
from logs import boot, sample, write
from stores import COMMAND, bootlake, clean, content, files
from zuul_server import POD_LOG, Server, days_ago

LOGIN = "Basic " + base64.b64encode(b"ann:s3cret/").decode()


def server():
    own = Server()
    yield own
    own.close()


zuul, logs = pytest.fixture(server, name="zuul"), pytest.fixture(server, name="logs")


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(web, "FIRST_WAIT_S", 0.001)


def builds_of(zuul):
    return f"{zuul.url}/api/tenant/acme/builds?job_name=aio"


def path_in(build, name):
    return urlsplit(build["log_url"]).path + name


def stored(lake):
    return lake.sql("SELECT build, result, url, run_count FROM builds ORDER BY build").rows()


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
    assert lake.sql("SELECT job, branch, build_type, change FROM builds ORDER BY build").rows() == [
        ("aio", "main", "presubmit", "7"),
        *[("aio", "main", "periodic", None)] * 3,
    ]
    assert lake.sql("SELECT path, labels['result'], year_from FROM runs").rows() == [
        (passed["log_url"] + POD_LOG, "SUCCESS", "sidecar")
    ]
    assert summary.running_count == 1
    fetched = ["zuul-manifest.json", "zuul-info/inventory.yaml", POD_LOG, "job-output.txt"]
    assert logs.asked == [path_in(passed, name) for name in fetched]
    assert zuul.asked.count("/api/tenant/acme/builds") == 2  # the third page is all too old

    before = files(lake)
    logs.asked.clear()
    summary = lake.ingest(builds_of(zuul))
    assert (summary.unchanged, summary.build_count, logs.asked) == (1, 4, [])
    assert files(lake) == before

    running["result"] = "TIMED_OUT"
    assert lake.ingest(builds_of(zuul)).added == 1
    assert stored(lake)[2] == (running["uuid"], "TIMED_OUT", running["log_url"], 1)
    assert logs.asked == [path_in(running, name) for name in fetched]
    assert lake.ingest(builds_of(zuul), newer_than="42d").added == 2
    assert lake.ingest(builds_of(zuul), force=True).replaced == 2
    lake.verify()


def test_passing_faults_are_waited_out(zuul, logs, lake, monkeypatch):
    monkeypatch.setattr(web, "TIMEOUT_S", 0.2)
    build = zuul.add_build(logs, 1, files={POD_LOG: sample(2)})
    cut_short = 200, {"Content-Length": 10**6}, sample(2)[:999].encode()
    zuul.faults["/api/tenant/acme/builds"] = [(429, {"Retry-After": "7"}, b"")]
    logs.faults[path_in(build, POD_LOG)] = [(503, {}, b""), ("hang", {}, b""), cut_short]
    waits = []
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=waits.append))
    assert lake.ingest(builds_of(zuul)).problems == []
    assert content(lake)["events"] == clean("lines")["events"]
    assert waits == [7, 0.001, 0.002, 0.004]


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
        ((401, {}, b""), "HTTP 401 Unauthorized; if it needs a login"),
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
    assert (zuul.logins, logs.logins) == ({LOGIN}, {None})
    assert "s3cret" not in str(lake.sql("FROM sources").rows() + stored(lake))


def test_one_file(logs, lake):
    logs.files["/kube-apiserver.log.gz"] = gzip.compress(sample(2).encode())
    url = f"{logs.url}/kube-apiserver.log.gz?v=1&X-Amz-Signature=s3cret"
    assert lake.ingest(url).added == lake.ingest(url).unchanged == 1
    assert content(lake) == clean("lines") and len(logs.asked) == 2
    assert lake.sql("SELECT path FROM sources").item() == url.replace("s3cret", "...")
    assert "limit of 1 KiB" in lake.ingest(url, max_file_bytes=1024).failures[0].reason
    assert "HTTP 404" in lake.ingest(f"{logs.url}/none.log").failures[0].reason


@pytest.mark.slow
def test_nightly_then_gate(zuul, logs, lake):
    for age in range(8, -1, -1):
        zuul.add_build(logs, age + 0.5)
    logs.faults[path_in(zuul.add_build(logs, 0.3), POD_LOG)] = [(403, {}, b"")]
    dashboard = builds_of(zuul).replace("/api/tenant/", "/t/")
    done = bootlake("nightly", dashboard, "--out", "report", "--store", lake.path)
    assert done.returncode == 3 and "runs: 9 added" in done.stdout, done.stderr
    summary = Path("report/report.md").read_text()
    assert "1 input could not be judged" in summary and "**1 failed input" in summary

    crash = boot(2, (3, "F boom"), start=days_ago(0.1))
    build = zuul.add_build(logs, 0.1, "FAILURE", files={POD_LOG: crash}, change=12)
    done = bootlake("gate", build["log_url"], "--store", lake.path)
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
    return sorted(lake.sql("SELECT component FROM component_logs")["component"])


def test_steps_objects_and_the_logs_of_nodes_are_fetched_unless_skipped(zuul, logs, lake):
    build = build_with_extras(zuul, logs)
    others = ["zuul-manifest.json", "zuul-info/inventory.yaml", POD_LOG]
    lake.ingest(builds_of(zuul), skip=["steps", "objects", "containerd"])
    assert sorted(logs.asked) == sorted(path_in(build, name) for name in others)
    logs.asked.clear()
    assert lake.ingest(builds_of(zuul)).problems == []
    assert sorted(logs.asked) == sorted(path_in(build, name) for name in [*others, *EXTRAS])
    assert components(lake) == ["containerd", "objects", "steps"]


def test_object_that_cannot_be_fetched_costs_only_itself_and_is_asked_for_again(zuul, logs, lake):
    build = build_with_extras(zuul, logs)
    logs.faults[path_in(build, POD)] = [(403, {}, b"")]
    summary = lake.ingest(builds_of(zuul))
    assert summary.added == 1 and POD in str(summary.problems)
    assert components(lake) == ["containerd", "steps"]
    assert lake.ingest(builds_of(zuul)).problems == []
    assert components(lake) == ["containerd", "objects", "steps"]
