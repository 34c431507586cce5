"""`bootlake-build.json`."""

import json
from datetime import datetime

import pytest

from logs import boot, write
from stores import plain

OUTCOMES = {
    "passed": "passed Success",
    "failed": "failed failure error UNSTABLE POST_FAILURE NODE_FAILURE RETRY_LIMIT timed_out",
    "aborted": "aborted canceled Cancelled NOT_BUILT skipped",
    "running": "running pending triggered",
    "unknown": "unknown",
}


def sidecar(folder, encoding="utf-8", **said):
    return write(f"ci/{folder}/bootlake-build.json", json.dumps(said).encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_all_keys(lake, encoding):
    texts = {"branch": "main", "build_type": "presubmit", "revision": "0a1b", "url": "https://ci/7"}
    times = {"started_at": "2024-05-28T02:00:00+02:00", "finished_at": 1716858000000}
    sidecar("a", encoding, job="e2e", build=7, change=12, result="Success", **texts, **times)
    write("ci/a/logs/kube-apiserver.log", boot(2))
    assert lake.ingest("ci").problems == []
    (row,) = plain(lake, "FROM builds").to_dicts()
    expected = texts | {"job": "e2e", "build": "7", "change": "12", "outcome": "passed"}
    expected |= {"started_at": datetime(2024, 5, 28), "finished_at": datetime(2024, 5, 28, 1)}
    assert {key: row[key] for key in expected} == expected
    assert plain(lake, "SELECT job, year(started_at) FROM runs").rows() == [("e2e", 2024)]


def test_folder_with_nothing_else_is_a_build_and_any_cis_word_is_its_result(lake):
    expected = {word: outcome for outcome, words in OUTCOMES.items() for word in words.split()}
    for word in expected:
        sidecar(word, job="e2e", build=word, result=word, branch="")
    assert lake.ingest("ci").problems == []
    assert (
        dict(plain(lake, "SELECT build, outcome FROM builds WHERE run_count = 0").rows())
        == expected
    )


def test_labels_stay_as_written_and_the_folder_names_a_build_that_has_no_name(lake):
    for folder in ("17/k8s-logs", "18/k8s-logs", "run-19"):
        write(f"ci/{folder}/bootlake-build.json", '{"labels": {"k8s": 1.30, "ha": true}}')
    lake.ingest("ci")
    rows = plain(lake, "SELECT build, labels['k8s'], labels['ha'] FROM builds ORDER BY 1").rows()
    names = [*(f"{lake.path.parent}/ci/{number}/k8s-logs" for number in (17, 18)), "run-19"]
    assert rows == [(name, "1.30", "true") for name in names]


MISTAKES = {
    '{"jobs": "e2e"}': "unknown key 'jobs'; did you mean 'job'?",
    '{"cni": "calico"}': "unknown key 'cni'; a label of your own goes under 'labels'",
    '{"job": "a", "result": "green"}': "the key 'result' has \"GREEN\"",
    '{"job": ["a"]}': "the key 'job' has",
    '{"build": "$BUILD_NUMBER"}': "the key 'build' has \"$BUILD_NUMBER\"",
    '{"build_type": "nightly"}': "the key 'build_type'",
    '{"started_at": "yesterday"}': "the key 'started_at'",
    '{"finished_at": "0001-01-01T00:00:00+01:00"}': "the key 'finished_at'",
    '{"labels": "a=b"}': "the key 'labels'",
    '{"labels": {"a": {}}}': "the key 'labels.a'",
    '{"job": "a", "build": }': "no JSON after the key 'build'",
    "[]": "it must hold one object",
}


def test_mistake_names_the_key_and_costs_only_that_files_facts(lake):
    for number, text in enumerate(MISTAKES, 10):
        write(f"ci/{number}/bootlake-build.json", text)
        write(f"ci/{number}/kube-apiserver.log", boot(2, pid=number))
    write("ci/10/prowjob.json", '{"spec": {"job": "prow"}, "status": {"build_id": "1"}}')
    summary = lake.ingest("ci")
    assert (summary.added, summary.failed) == (len(MISTAKES), 0)
    for (_, warning), words in zip(summary.warnings, MISTAKES.values(), strict=True):
        assert words in warning
    assert plain(lake, "SELECT job FROM builds").rows() == [("prow",)]
    sidecar(11, job="e2e", build=11)
    assert lake.ingest("ci").corrected == 1
