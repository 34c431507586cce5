"""Collecting from Prow's bucket, in an emulator of Google Cloud Storage and in a mock."""

import gzip
import json
from datetime import UTC
from urllib.parse import unquote

import pytest
import requests
from gcp_storage_emulator import server as emulator

from bootlake.read import remote
from control_plane import zap
from logs import boot, sample
from servers import days_ago, dripping
from stores import clean, content, plain, table
from wrapping import cri, tar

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
    yield own
    server.stop()


def stored(lake):
    return table(lake, "builds").sort("started_at")["job", "build", "result", "run_count"].rows()


def test_nights_of_a_periodic_job(bucket, lake):
    for number, age in ((96, 60), (97, 50), (98, 40), (99, 3), (100, 2)):
        bucket.add_build(f"logs/e2e/{number}", age)
    bucket.add_build("logs/e2e/101", 1, result=None)
    bucket.add_build("logs/e2e/9999", 400)
    bucket.add_build("logs/e2e-other/100", 1.5)
    summary = lake.ingest("gs://ci/logs/e2e")
    assert (summary.added, summary.problems) == (2, [])
    assert stored(lake)[:2] == [("e2e", "99", "SUCCESS", 1), ("e2e", "100", "SUCCESS", 1)]
    assert plain(lake, "SELECT outcome, run_count FROM builds WHERE build = '101'").rows() == [
        ("running", 0)
    ]
    names = {key.split("/", 3)[3] for key in bucket.downloads()}
    assert names == {"started.json", "finished.json", POD_LOG, f"{NODE}/kubelet.log"}

    etcd = zap(0, "starting an etcd server")
    bucket.put(f"logs/e2e/101/{ETCD_LOG}", etcd)
    bucket.put("logs/e2e/101/finished.json", gzip.compress(b'{"result": "failure"}'))
    bucket.denied.add(ETCD_LOG)
    (failure,) = lake.ingest("gs://ci/logs/e2e/").failures
    assert f"gs://ci/logs/e2e/101/{ETCD_LOG}: it gave HTTP 403" in failure.reason
    assert stored(lake)[-1] == ("e2e", "101", "FAILURE", 0)

    bucket.denied.clear(), bucket.downloads()
    summary = lake.ingest("gs://ci/logs/e2e")
    assert (summary.added, summary.unchanged, summary.log_count) == (1, 2, 1)
    assert stored(lake)[-1] == ("e2e", "101", "FAILURE", 1)
    assert len(bucket.asked) <= 8  # its five files, its result and the listings
    assert lake.ingest("gs://ci/logs/e2e", newer_than="45d").added == 1


def test_presubmit_job_and_one_build(bucket, lake):
    for number, pull in ((8, 1), (9, 2)):
        folder = f"pr-logs/pull/acme_app/{pull}/e2e/{number}"
        bucket.add_build(folder, 10 - number)
        bucket.put(f"pr-logs/directory/e2e/{number}.txt", f"gs://former-name/{folder}")
    bucket.put("pr-logs/directory/e2e/7.txt", "file:///nothing/here")
    bucket.put("pr-logs/directory/e2e/latest-build.txt", "9")
    summary = lake.ingest("gs://ci/pr-logs/directory/e2e")
    assert summary.added == 2 and "holds no address in a bucket" in summary.failures[0].reason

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
    assert sorted(plain(lake, "SELECT DISTINCT pid FROM events")["pid"]) == [1, 12]


def test_any_other_prefix(bucket, lake):
    bucket.add_build("all/e2e/5", 1)
    bucket.put("all/20260528/a::b.txt", boot(1))
    assert lake.ingest("gs://ci/all").added == 2
    assert not [key for key in bucket.downloads() if key.endswith(("xml", "serial.log"))]
    assert lake.ingest("gs://ci/all").unchanged == 2 and bucket.downloads() == []
    assert "No such bucket" in lake.ingest("gs://ci/none").failures[0].reason


FIRST = 1900000000000000000


def add_build(storage, number, age_days, result="SUCCESS", *, has_log=True):
    folder, start = f"logs/e2e/{FIRST + number}", days_ago(age_days)
    seconds = int(start.replace(tzinfo=UTC).timestamp())
    storage.put(f"{folder}/started.json", json.dumps({"timestamp": seconds}), age_days)
    storage.put("logs/e2e/latest-build.txt", str(FIRST + number))
    if result:
        storage.put(f"{folder}/finished.json", json.dumps({"result": result}), age_days)
    if has_log:
        storage.put(f"{folder}/{POD_LOG}", cri(boot(2, start=start)), age_days, is_encoded=True)
    return folder


@pytest.mark.parametrize(
    ("path", "count"),
    [
        ("/job-history/gs/ci/logs/e2e?buildId=5", 2),
        (f"/view/gs/ci/logs/e2e/{FIRST + 1}#1:build-log.txt%3A7", 1),
        (f"/view/gcs/ci/logs/e2e/{FIRST + 1}/", 1),
        ("/gcs/ci/logs/e2e/", 2),
        (f"/gcs/ci/logs/e2e/{FIRST + 1}/artifacts/", 1),
    ],
)
def test_pages_of_prow_stand_for_their_folders(storage, logs, lake, path, count):
    add_build(storage, 1, 2), add_build(storage, 2, 1)
    summary = lake.ingest(logs.url + path)
    assert (summary.added, summary.problems, logs.asked) == (count, [], [])


def test_listing_starts_at_the_last_known_build(storage, lake):
    def starts():
        asked, storage.queries = storage.queries, []
        return {x.get("startOffset") for x in asked if x.get("prefix") == "logs/e2e/"}

    storage.page_size = 3
    for number, age in ((1, 5), (2, 4), (3, 3), (6, 0.1)):
        add_build(storage, number, age)
    assert lake.ingest("gs://ci/logs/e2e").added == 4 and starts() == {None}
    add_build(storage, 5, 0.05)  # it had to wait for a node
    summary = lake.ingest("gs://ci/logs/e2e")
    assert (summary.added, summary.unchanged, starts()) == (1, 4, {f"logs/e2e/{FIRST + 3}"})
    add_build(storage, 9 * FIRST, 0.01)  # a digit more, so it sorts before the others
    assert lake.ingest("gs://ci/logs/e2e").added == 1


def test_artifacts_of_an_aborted_build_come_after_its_end(storage, lake):
    old = add_build(storage, 1, 3, "ABORTED", has_log=False)
    add_build(storage, 2, 0.5, "aborted", has_log=False)
    lake.ingest("gs://ci/logs/e2e")
    add_build(storage, 2, 0.5, "aborted")
    storage.asked.clear()
    assert lake.ingest("gs://ci/logs/e2e").added == 1 and old not in str(storage.asked)


def test_build_whose_pod_was_lost_is_not_waited_for_forever(storage, lake):
    add_build(storage, 1, 5, None), add_build(storage, 2, 1, None)
    summary = lake.ingest("gs://ci/logs/e2e")
    assert (summary.added, summary.running_count) == (1, 1)


@pytest.mark.parametrize(
    ("url", "fault"),
    [
        ("gs://ci/logs/e2e", (401, {}, b"")),
        ("gs://ci/logs/e2e", (200, {"Content-Length": None}, b"I0528")),
        ("gs://ci/logs", (503, {}, b"")),
        ("gs://ci/logs", dripping(b"HTTP/1")),
    ],
)
def test_large_object_that_fails_is_a_failed_input(storage, lake, monkeypatch, url, fault):
    monkeypatch.setattr(remote, "PART_BYTES", 20_000)
    monkeypatch.setattr("bootlake.read.web.ATTEMPTS", 1)
    monkeypatch.setattr("bootlake.read.files.PATIENCE_S", 0.5)
    key = f"{add_build(storage, 1, 2, has_log=False)}/kube-apiserver.log"
    storage.put(key, sample(2))
    storage.faults[f"/download/storage/v1/b/ci/o/{key}"] = [fault] * 2
    (failure,) = lake.ingest(url).failures
    assert key in failure.path + failure.reason
    storage.faults.clear()
    assert lake.ingest(url, year=2026).problems == []
    assert content(lake)["events"] == clean("lines")["events"]


def test_listing_has_a_limit_and_a_packed_object_has_one(storage, lake, monkeypatch):
    storage.put("one/kube-apiserver.log", sample(2) * 99, is_encoded=True)
    assert "limit of 1 MiB" in lake.ingest("gs://ci/one", max_file_bytes=1 << 20).problems[0]
    monkeypatch.setattr(remote, "_MOST_PAGES", 2)
    storage.page_size = 1
    add_build(storage, 1, 2), add_build(storage, 2, 1)
    assert "more than 2 pages" in lake.ingest("gs://ci/logs/e2e").failures[0].reason


def test_anonymous_read_goes_through_the_proxy_and_asks_nothing_else(
    storage, logs, lake, monkeypatch
):
    add_build(storage, 1, 2)
    monkeypatch.delenv("NO_PROXY"), monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.setenv("http_proxy", storage.url)  # it answers for any host
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", logs.url)
    monkeypatch.setenv("GCE_METADATA_HOST", logs.url.removeprefix("http://"))
    assert lake.ingest("gs://ci/logs/e2e").added == 1 and logs.asked == []
    assert all("/storage/v1/b/ci/o" in path for path in storage.logins.pop(None))


def test_private_bucket(storage, lake, monkeypatch):
    add_build(storage, 1, 2)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "none.json")
    assert "none.json" in lake.ingest("gs://ci/logs/e2e").failures[0].reason
    monkeypatch.setattr("gcsfs.credentials.GoogleCredentials.connect", lambda self, method: None)
    monkeypatch.setattr(
        "gcsfs.credentials.GoogleCredentials.apply",
        lambda self, headers: headers.update(authorization="Bearer t"),
    )
    assert lake.ingest("gs://ci/logs/e2e").added == 1 and set(storage.logins) == {"Bearer t"}
