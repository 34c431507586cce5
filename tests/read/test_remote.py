"""S3, with a real server on 127.0.0.1."""

import gzip

import botocore.session
import pytest
from moto.server import ThreadedMotoServer

from bootlake import Lake
from logs import log, sample, write
from stores import bootlake, content, plain
from wrapping import zipped


@pytest.fixture
def s3(monkeypatch):
    """A client, and the list of the requests that the server gets."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    settings = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy"}
    for name, value in (
        settings | {"EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1"}
    ).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    requests, serve = [], server._server.app

    def recording(environ, respond):
        requests.append((environ["REQUEST_METHOD"], environ["PATH_INFO"]))
        return serve(environ, respond)

    server._server.app = recording
    yield botocore.session.get_session().create_client("s3", endpoint_url=endpoint), requests
    server.stop()


def test_bucket_with_more_objects_than_one_listing_holds(s3, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "20")
    client, requests = s3
    client.create_bucket(Bucket="logs")
    objects = {
        f"2026-05-28/{pid:04}/kube-apiserver.log": log(pid=pid).encode() for pid in range(1, 51)
    }
    objects |= {
        "z/a.log.gz": gzip.compress(sample(2).encode()),
        "z/e2e::ipv6/kube-apiserver.log": log(pid=99).encode(),
        "z/b.zip": zipped({"b.log": sample(3)}),
    }
    for key, data in objects.items():
        client.put_object(Bucket="logs", Key=f"ci/{key}", Body=data)
        write(f"ci/{key}", data)
    assert client.list_objects_v2(Bucket="logs")["IsTruncated"]
    local = Lake("local")
    local.ingest("ci")

    assert bootlake("ingest", "s3://logs/ci", "--store", "remote").stdout.startswith(
        "runs: 53 added"
    )
    assert content(Lake("remote")) == content(local)

    key = "ci/2026-05-28/0007/kube-apiserver.log"
    client.put_object(Bucket="logs", Key=key, Body=log((1, "grown"), pid=7).encode())
    requests.clear()
    assert (
        "1 replaced, 52 unchanged"
        in bootlake("ingest", "s3://logs/ci/", "--store", "remote").stdout
    )
    assert [path for _, path in requests if path.startswith("/logs/ci/")] == [f"/logs/{key}"]

    missing = bootlake("ingest", "s3://nothing/here", "--store", "remote")
    assert missing.returncode == 1 and "No such bucket" in missing.stderr


def test_prow_in_s3(s3, lake, monkeypatch):
    monkeypatch.setattr("bootlake.read.remote.PART_BYTES", 20_000)
    client, requests = s3
    client.create_bucket(Bucket="prow")
    client.put_object(Bucket="prow", Key="pr-logs/directory/e2e/latest-build.txt", Body=b"")
    for number in (1, 2):
        folder = f"pr-logs/pull/7/e2e/{number}"
        link = f"pr-logs/directory/e2e/{number}.txt"
        client.put_object(Bucket="prow", Key=link, Body=f"s3://prow/{folder}".encode())
        own = {"finished.json": '{"passed": true}', "kube-apiserver.log": sample(number), "x": "x"}
        for name, text in own.items():
            client.put_object(Bucket="prow", Key=f"{folder}/{name}", Body=text.encode())
    address = "http://127.0.0.1:1/job-history/s3/prow/pr-logs/directory/e2e"
    requests.clear()
    assert lake.ingest(address).added == 2 and not [x for _, x in requests if x.endswith("/x")]
    assert plain(lake, "SELECT DISTINCT job, outcome FROM builds").rows() == [("e2e", "passed")]
    requests.clear()
    assert lake.ingest(address).unchanged == 2 and len(requests) == 1
