"""What each sidecar says of its build."""

import gzip
import json
from datetime import datetime

import pytest

from bootlake.ci import sidecars
from bootlake.read import local
from logs import write

UUID = "8414f18a2516ef8cdcbd71e4c946de85"


def read(tmp_path, folder, files):
    for name, content in files.items():
        write(f"{folder}/{name}", json.dumps(content) if isinstance(content, dict) else content)
    index = sidecars.Index(local.find(".", tmp_path, tmp_path / "store"))
    return sidecars.read(index.of(f"{tmp_path}/{folder}/artifacts/log"))


def inventory(zuul, hosts="{}"):
    return f"all:\n  hosts: {hosts}\n  vars:\n    zuul: {{job: aio, build: b, {zuul}}}\n"


def test_prow_batch(tmp_path):
    refs = {"base_ref": "main", "pulls": [{"number": 7, "sha": "abc"}, {"number": 9}]}
    status = {
        "build_id": "12",
        "state": "aborted",
        "url": "https://prow.example.org/12",
        "startTime": "2026-06-01T10:00:00Z",
        "pendingTime": "2026-06-01T13:00:00+02:00",
    }
    job = {"spec": {"job": "e2e", "type": "batch", "refs": refs}, "status": status}
    build = read(tmp_path, "x", {"prowjob.json": job})
    assert build.labels == {
        "job": "e2e",
        "build": "12",
        "branch": "main",
        "build_type": "presubmit",
        "change": "7,9",
        "result": "ABORTED",
    }
    assert (build.revision, build.url) == ("abc", "https://prow.example.org/12")
    assert build.started_at == datetime(2026, 6, 1, 11)


@pytest.mark.parametrize(
    ("state", "finished", "result"),
    [
        ("scheduling", {}, None),
        ("pending", {"result": "failure"}, "FAILURE"),
        ("pending", {"passed": False}, "FAILURE"),
        ("error", {}, "ERROR"),
    ],
)
def test_prow_result(tmp_path, state, finished, result):
    extra = [{"base_ref": "tools", "auxiliary": True}, {"base_ref": "main"}]
    job = {"spec": {"extra_refs": extra}, "status": {"state": state}}
    labels = read(tmp_path, "x", {"prowjob.json": job, "finished.json": finished}).labels
    assert (labels.get("result"), labels["branch"]) == (result, "main")


def test_half_written_sidecar_costs_only_its_own_facts(tmp_path):
    started = {"timestamp": 86400, "pull": "7", "repos": {"a/b": "main:abc,7:def"}}
    build = read(tmp_path, "e2e/12", {"prowjob.json": '{"spec": {"jo', "started.json": started})
    assert build.labels == {
        "job": "e2e",
        "build": "12",
        "branch": "main",
        "build_type": "presubmit",
        "change": "7",
    }
    assert list(build.damage) == [f"{tmp_path}/e2e/12/prowjob.json"]


@pytest.mark.parametrize(
    ("zuul", "build_type"),
    [
        ("pipeline: periodic, change: '7'", "presubmit"),
        ("pipeline: check, change: null", "periodic"),
        ("pipeline: check, newrev: abc, oldrev: def", "postsubmit"),
        ("pipeline: post, newrev: abc", "postsubmit"),  # the first push to a branch
        ("pipeline: check, newrev: abc", "periodic"),  # a timer with `dereference`
        ("pipeline: check, tag: v1", "postsubmit"),
    ],
)
def test_zuul_build_type_goes_by_the_change(tmp_path, zuul, build_type):
    build = read(tmp_path, "x", {"zuul-info/inventory.yaml": inventory(zuul)})
    assert build.labels["build_type"] == build_type


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_zuul_sidecars_can_be_gzipped(tmp_path, suffix):
    hosts = "{localhost: null, n1: {nodepool: {provider: cloud, host_id: null}}}"
    files = {
        "zuul-info/inventory.yaml": inventory("pipeline: daily", hosts),
        "job-output.txt": "2026-06-01 10:00:00.5 | Log URL (when completed): https://z.example/1\n",
    }
    packed = {name + suffix: gzip.compress(text.encode()) for name, text in files.items()}
    build = read(tmp_path, UUID, packed)
    assert build.labels == {
        "job": "aio",
        "build": "b",
        "pipeline": "daily",
        "build_type": "periodic",
        "provider": "cloud",
    }
    assert (build.url, build.started_at.hour, build.damage) == ("https://z.example/1", 10, {})


def test_reply_of_an_older_zuul_has_the_refs_fields_at_the_top(tmp_path):
    reply = {"uuid": UUID, "job_name": "aio", "result": "POST_FAILURE", "ref": "refs/heads/main"}
    ref = {"branch": "main", "newrev": "abc", "oldrev": "def"}
    build = read(tmp_path, "x", {"zuul-build.json": reply | ref})
    assert (build.revision, build.labels["build_type"]) == ("abc", "postsubmit")
    assert (build.labels["branch"], build.labels["result"]) == ("main", "POST_FAILURE")
