"""Dask and S3, with real servers on 127.0.0.1."""

import gzip
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import botocore.session
import pytest
from distributed import Client
from moto.server import ThreadedMotoServer

from bootlake import Lake
from logs import SAMPLES, log, request, sample, write
from stores import TABLES, bootlake, content, rows
from wrapping import zipped


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def cluster():
    """A scheduler and two workers, each a process."""
    address = f"tcp://127.0.0.1:{free_port()}"
    with ExitStack() as stack:

        def start(role, *arguments):
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments]
            command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--host", address)
        options = ("--host", "127.0.0.1", "--nthreads", "1", "--no-nanny")
        workers = [start("worker", address, *options, "--name", f"w{n}") for n in range(2)]
        client = stack.enter_context(Client(address, timeout=90, set_as_default=False))
        client.wait_for_workers(2, timeout=90)
        yield address, client, workers


def test_cluster_gives_the_local_rows_also_when_a_worker_is_killed(cluster):
    address, client, workers = cluster
    for pid in range(40):
        write(f"logs/{pid}.log", log(*[(1, request(600))] * 100, pid=pid))
    local, remote, hurt = Lake("local"), Lake("remote"), Lake("hurt")
    local.ingest("logs", SAMPLES)
    remote.ingest("logs", SAMPLES, scheduler=address, batch_bytes=200_000)
    assert rows(remote, tables=TABLES) == rows(local, tables=TABLES)

    killed = threading.Event()

    def kill_a_busy_worker():
        names = {at: worker["name"] for at, worker in client.scheduler_info()["workers"].items()}
        for _ in range(5000):
            if busy := [at for at, tasks in client.processing().items() if tasks]:
                workers[int(names[busy[0]][1])].kill()
                return killed.set()
            time.sleep(0.002)
        return None

    while any(client.processing().values()):
        time.sleep(0.01)
    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    hurt.ingest("logs", SAMPLES, scheduler=address, batch_bytes=200_000)
    killer.join()
    assert killed.is_set()
    assert rows(hurt, tables=TABLES) == rows(local, tables=TABLES)


def test_scheduler_that_cannot_be_reached():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = bootlake(
            "ingest", SAMPLES, "--scheduler", f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        )
    assert done.returncode == 1 and done.stderr.startswith("error: cannot reach the Dask scheduler")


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
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    requests, serve = [], server._server.app

    def recording(environ, respond):
        requests.append((environ["REQUEST_METHOD"], environ["PATH_INFO"]))
        return serve(environ, respond)

    server._server.app = recording
    yield botocore.session.get_session().create_client("s3", endpoint_url=endpoint), requests
    server.stop()


def test_bucket_with_more_objects_than_one_listing_holds(s3):
    client, requests = s3
    client.create_bucket(Bucket="logs")
    objects = {
        f"2026-05-28/{pid:04}/kube-apiserver.log": log(pid=pid).encode() for pid in range(1, 1011)
    }
    objects |= {
        "z/a.log.gz": gzip.compress(sample(2).encode()),
        "z/b.zip": zipped({"b.log": sample(3)}),
    }
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda key: client.put_object(Bucket="logs", Key=f"ci/{key}", Body=objects[key]),
                objects,
            )
        )
    for key, data in objects.items():
        write(f"ci/{key}", data)
    local = Lake("local")
    local.ingest("ci")

    assert bootlake("ingest", "s3://logs/ci", "--store", "remote").stdout.startswith(
        "runs: 1012 added"
    )
    assert content(Lake("remote")) == content(local)

    key = "ci/2026-05-28/0007/kube-apiserver.log"
    client.put_object(Bucket="logs", Key=key, Body=log((1, "grown"), pid=7).encode())
    requests.clear()
    assert (
        "1 replaced, 1011 unchanged"
        in bootlake("ingest", "s3://logs/ci/", "--store", "remote").stdout
    )
    assert [path for _, path in requests if path.startswith("/logs/ci/")] == [f"/logs/{key}"]

    missing = bootlake("ingest", "s3://nothing/here", "--store", "remote")
    assert missing.returncode == 1 and "No such bucket" in missing.stderr


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("fsspec", ["s3://a/b"], "s3"),
        ("distributed", [SAMPLES, "--scheduler", "127.0.0.1:1"], "dask"),
    ],
)
def test_missing_extra_gives_its_install_command(module, arguments, extra):
    code = f"import sys; sys.modules['{module}'] = None; from bootlake.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "ingest", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 1 and f'pip install ".[{extra}]"' in done.stderr
