"""Dask, with a real cluster on 127.0.0.1."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pytest
from distributed import Client

from bootlake import BootlakeError, Lake
from control_plane import FILES, recorded
from logs import SAMPLES, head, log, request, write
from stores import TABLES, plain, rows

pytestmark = pytest.mark.slow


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
    for file in FILES:
        write(f"logs/{file}", head(recorded("healthy/01", file), 200))
    local, remote = Lake("local"), Lake("remote")
    local.ingest("logs", SAMPLES)
    killed = threading.Event()

    def kill_a_busy_worker():
        names = {at: worker["name"] for at, worker in client.scheduler_info()["workers"].items()}
        for _ in range(5000):
            if busy := [at for at, tasks in client.processing().items() if tasks]:
                workers[int(names[busy[0]][1])].kill()
                return killed.set()
            time.sleep(0.002)
        return None

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    remote.ingest("logs", SAMPLES, scheduler=address, batch_bytes=200_000)
    killer.join()
    assert killed.is_set()
    assert rows(remote, tables=TABLES) == rows(local, tables=TABLES)
    for name in ("component_logs", "component_events", "requests"):
        text = f"FROM {name} ORDER BY ALL"
        assert plain(remote, text).rows() == plain(local, text).rows() != []


def test_scheduler_that_cannot_be_reached(lake, monkeypatch):
    monkeypatch.setattr("bootlake.ingest.executors._CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as closed, pytest.raises(BootlakeError, match="cannot reach the Dask"):
        closed.bind(("127.0.0.1", 0))
        lake.ingest(SAMPLES, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
