"""Collecting from Prow's bucket, in an emulator of Google Cloud Storage."""

import gzip
import json
from datetime import UTC
from urllib.parse import unquote

import pytest
import requests
from gcp_storage_emulator import server as emulator

from control_plane import zap
from logs import boot
from wrapping import cri, tar
from zuul_server import days_ago

NODE = "artifacts/kind-control-plane"
POD_LOG = f"{NODE}/pods/kube-system_kube-apiserver-kind_0a1b/kube-apiserver/0.log"
ETCD_LOG = f"{NODE}/pods/kube-system_etcd-kind_2c3d/etcd/0.log"


class Bucket:
    def __init__(self, url):
        self.url, self.asked, self.denied = url, [], set()

    def put(self, key, data):
        upload = f"{self.url}/upload/storage/v1/b/ci/o"
        headers = {"Content-Type": "application/octet-stream"}
        query = {"uploadType": "media", "name": key}
        requests.post(upload, data, params=query, headers=headers).raise_for_status()

    def add_build(self, folder, age_days, result="SUCCESS"):
        start = days_ago(age_days)
        seconds, log = int(start.replace(tzinfo=UTC).timestamp()), cri(boot(2, start=start))
        files = {
            "started.json": json.dumps({"timestamp": seconds}),
            "build-log.txt": "+ kind create cluster",
            POD_LOG: log,
            f"{NODE}/containers/kube-apiserver-kind_kube-system_kube-apiserver-4e5f.log": log,
            f"{NODE}/kubelet.log": "-- No entries --\n",
            f"{NODE}/serial.log": "x",
            "artifacts/junit_01.xml": "<testsuite/>",
            "artifacts/bin/kube-apiserver": "\x7fELF",
        }
        if result:
            files["finished.json"] = json.dumps({"timestamp": seconds + 600, "result": result})
        for name, data in files.items():
            self.put(f"{folder}/{name}", data)

    def downloads(self):
        """The objects that were fetched since the last call."""
        asked, self.asked = self.asked, []
        return sorted(path.split("/o/")[1].split("?")[0] for path in asked if "alt=media" in path)


@pytest.fixture
def bucket(monkeypatch):
    server = emulator.create_server("127.0.0.1", 0, in_memory=True, default_bucket="ci")
    server.start()
    own, serve = (
        Bucket(f"http://127.0.0.1:{server._api._httpd.server_port}"),
        emulator.RequestHandler.do_GET,
    )

    def recording(handler):
        assert "Authorization" not in handler.headers
        own.asked.append(path := unquote(handler.path))
        return handler.send_error(403) if any(key in path for key in own.denied) else serve(handler)

    monkeypatch.setattr(emulator.RequestHandler, "do_GET", recording)
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", own.url)
    for name in ("GOOGLE_APPLICATION_CREDENTIALS", "FSSPEC_GCS_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    yield own
    server.stop()


def stored(lake):
    return lake.sql("SELECT job, build, result, run_count FROM builds ORDER BY started_at").rows()


def test_nights_of_a_periodic_job(bucket, lake):
    for number, age in ((96, 60), (97, 50), (98, 40), (99, 3), (100, 2)):
        bucket.add_build(f"logs/e2e/{number}", age)
    bucket.add_build("logs/e2e/101", 1, result=None)
    bucket.add_build("logs/e2e/9999", 400)
    bucket.add_build("logs/e2e-other/100", 1.5)
    summary = lake.ingest("gs://ci/logs/e2e")
    assert (summary.added, summary.problems) == (2, [])
    assert stored(lake)[:2] == [("e2e", "99", "SUCCESS", 1), ("e2e", "100", "SUCCESS", 1)]
    assert lake.sql("SELECT outcome, run_count FROM builds WHERE build = '101'").rows() == [
        ("running", 0)
    ]
    names = {key.split("/", 3)[3] for key in bucket.downloads()}
    assert names == {"started.json", "finished.json", POD_LOG, f"{NODE}/kubelet.log"}

    etcd = zap(0, "starting an etcd server")
    bucket.put(f"logs/e2e/101/{ETCD_LOG}", etcd)
    bucket.put("logs/e2e/101/finished.json", gzip.compress(b'{"result": "failure"}'))
    bucket.denied.add(ETCD_LOG)
    (failure,) = lake.ingest("gs://ci/logs/e2e/").failures
    assert f"gs://ci/logs/e2e/101/{ETCD_LOG}: Forbidden" in failure.reason
    assert stored(lake)[-1] == ("e2e", "101", "FAILURE", 0)

    bucket.denied.clear(), bucket.downloads()
    summary = lake.ingest("gs://ci/logs/e2e")
    assert (summary.added, summary.unchanged, summary.log_count) == (1, 2, 1)
    assert stored(lake)[-1] == ("e2e", "101", "FAILURE", 1)
    assert len(bucket.asked) <= 12  # its five files, a few dates and the listings
    assert lake.ingest("gs://ci/logs/e2e", newer_than="45d").added == 1


def test_presubmit_job_and_one_build(bucket, lake):
    for number, pull in ((8, 1), (9, 2)):
        folder = f"pr-logs/pull/acme_app/{pull}/e2e/{number}"
        bucket.add_build(folder, 10 - number)
        bucket.put(f"pr-logs/directory/e2e/{number}.txt", f"gs://ci/{folder}")
    bucket.put("pr-logs/directory/e2e/7.txt", "file:///nothing/here")
    bucket.put("pr-logs/directory/e2e/latest-build.txt", "9")
    summary = lake.ingest("gs://ci/pr-logs/directory/e2e")
    assert summary.added == 2 and "holds no gs:// address" in summary.failures[0].reason

    bucket.put("pr-logs/directory/e2e/10.txt", "gs://ci/pr-logs/pull/acme_app/3/e2e/10")
    assert lake.ingest("gs://ci/pr-logs/directory/e2e").running_count == 1
    bucket.add_build("pr-logs/pull/acme_app/3/e2e/10", 0.1, result=None)
    assert lake.ingest("gs://ci/pr-logs/pull/acme_app/3/e2e/10").added == 1
    assert stored(lake)[-1] == ("e2e", "10", None, 1)
    bucket.put("pr-logs/pull/acme_app/3/e2e/10/prowjob.json", '{"status": {"state": "error"}}')
    lake.ingest("gs://ci/pr-logs/directory/e2e")
    assert stored(lake)[-1] == ("e2e", "10", "ERROR", 1)


def test_must_gather_is_fetched_only_where_no_log_is_named_for_the_server(bucket, lake):
    for number, name in ((1, "kube-apiserver.log"), (2, "other.log")):
        bucket.put(f"logs/ocp/{number}/finished.json", "{}")
        bucket.put(f"logs/ocp/{number}/artifacts/{name}", boot(1, pid=number))
        packed = tar({"kube-apiserver/logs/current.log": boot(1, pid=10 + number).encode()})
        bucket.put(f"logs/ocp/{number}/artifacts/must-gather.tar", packed)
    lake.ingest("gs://ci/logs/ocp")
    assert sorted(lake.sql("SELECT DISTINCT pid FROM events")["pid"]) == [1, 12]


def test_any_other_prefix(bucket, lake):
    bucket.add_build("all/e2e/5", 1)
    bucket.put("all/20260528/a::b.txt", boot(1))
    assert lake.ingest("gs://ci/all").added == 2
    assert not [key for key in bucket.downloads() if key.endswith(("xml", "serial.log"))]
    assert lake.ingest("gs://ci/all").unchanged == 2 and bucket.downloads() == []
    assert "No such bucket" in lake.ingest("gs://ci/none").failures[0].reason
