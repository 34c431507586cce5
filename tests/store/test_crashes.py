"""A command fails or is killed at any moment: the store holds whole runs, and the next finishes."""

import errno
import itertools
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from os.path import isdir
from pathlib import Path

import polars as pl
import psutil
import pytest
from pyarrow.parquet import ParquetWriter

from bootlake import BootlakeError, Lake
from bootlake.schema import FORMAT_VERSION
from bootlake.store import layout
from logs import DATA, START, allocated, log, request, write
from stores import TABLES, bootlake, files, flipped, part, rows, rows_of_format, table

pytestmark = pytest.mark.slow


def run_log(number, length=2):
    messages = [request(600), allocated("a/b")] * length
    records = enumerate(messages, 1)
    return log(*records, start=START + timedelta(days=number))


def assert_whole_runs(lake):
    runs, events = table(lake, "runs"), table(lake, "events")
    assert runs["run_id"].is_unique().all()
    assert dict(events["run_id"].value_counts().rows()) == dict(
        runs["run_id", "event_count"].rows()
    )
    for name, kind in (
        ("traces", "trace"),
        ("trace_steps", "trace"),
        ("allocations", "ip_allocated"),
    ):
        assert table(lake, name)["run_id", "seq"].equals(events.filter(kind=kind)["run_id", "seq"])


@contextmanager
def before_each_step(act, *, has_exchange):
    """A step is a call that changes the file system."""

    def before(function, every=1):
        calls = itertools.count()

        def call(*arguments, **options):
            if next(calls) % every == 0:
                act()
            return function(*arguments, **options)

        return call

    move_folder, move_part = before(os.rename), before(os.rename, every=50)
    exchange = layout.exchange if has_exchange else lambda one, other: False
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "exchange", before(exchange))
        patch.setattr(shutil, "rmtree", before(shutil.rmtree))
        patch.setattr(os, "rename", lambda a, b: (move_folder if isdir(a) else move_part)(a, b))
        # These too are repeated for each table, so a few of them stand for all.
        patch.setattr(ParquetWriter, "write_table", before(ParquetWriter.write_table, every=50))
        patch.setattr(layout, "_link_tree", before(layout._link_tree, every=50))
        patch.setattr(os, "fsync", before(os.fsync, every=50))
        yield


def copy_of(lake):
    path = Path(tempfile.mkdtemp(dir="."), "store")
    return Lake(shutil.copytree(lake.path, path) if lake.path.exists() else path)


def killed_at_each_step(lake, change, *, has_exchange=True):
    """A kill leaves the files as they are at that moment. The last store is the undisturbed one."""
    own, left = copy_of(lake), []
    with before_each_step(lambda: left.append(copy_of(own)), has_exchange=has_exchange):
        change(own)
    return [*left, own]


def out_of_disk_at_each_step(lake, change, *, has_exchange):
    """Likewise."""
    left, steps = [], []

    def fail():
        steps.append(None)
        if len(steps) == len(left):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    while len(steps) >= len(left):
        left.append(copy_of(lake))
        steps.clear()
        with before_each_step(fail, has_exchange=has_exchange):
            try:
                change(left[-1])
            except (BootlakeError, OSError) as error:
                assert "No space" in str(error)
    return left


OPERATIONS = {
    "first ingest": lambda lake: lake.ingest("logs"),
    "replacement": lambda lake: lake.ingest("logs"),
    "compaction": Lake.compact,
    "pruning": lambda lake: lake.prune(before="2026-05-29"),
}


@pytest.mark.parametrize(
    ("failing", "has_exchange", "operation"),
    [
        (killed_at_each_step, True, "replacement"),
        (killed_at_each_step, False, "compaction"),
        (killed_at_each_step, True, "first ingest"),
        (out_of_disk_at_each_step, False, "pruning"),
    ],
)
def test_failure_at_each_step(lake, failing, has_exchange, operation):
    change = OPERATIONS[operation]
    for number in range(3):
        write(f"logs/{number}.log", run_log(number))
        if number and operation != "first ingest":
            lake.ingest("logs")
    write("logs/0.log", run_log(0, length=3))
    *broken, undisturbed = failing(lake, change, has_exchange=has_exchange)
    before = rows(lake, tables=TABLES) if lake.exists() else None
    after = rows(undisturbed, tables=TABLES)
    assert len(broken) >= 6
    between_renames = 0
    for store in broken:
        if (store.path / "current").exists():
            assert rows(store, tables=TABLES) in (before, after)
        elif before:
            between_renames += 1
            counts = store.info().filter(pl.col("table").is_in(TABLES))["row_count"]
            assert counts.sum() == sum(map(len, after.values()))
        change(store)
        assert rows(store, tables=TABLES) == after
        assert not any((store.path / ".work").iterdir())
    assert between_renames == (operation == "compaction")
    assert_whole_runs(undisturbed)


def test_repair_killed_at_each_step_loses_nothing_more(lake):
    for number in range(2):
        lake.ingest(write(f"logs/{number}.log", run_log(number)))
    damaged = flipped(part(lake, "events")).read_bytes()
    part(lake, "runs", 1).unlink()
    *broken, undisturbed = killed_at_each_step(lake, Lake.repair, has_exchange=False)
    assert len(broken) >= 6 and table(undisturbed, "runs")["run_name"].to_list() == ["1.log"]
    for store in broken:
        store.repair()
        assert rows(store, tables=TABLES) == rows(undisturbed, tables=TABLES)
        assert damaged in {path.read_bytes() for path in store.path.glob("damaged/*/events/*")}
        assert any("0.log" in path.read_text() for path in store.path.glob("damaged/*/*.csv"))
    assert_whole_runs(undisturbed)


def test_upgrade_failing_at_each_step_leaves_the_old_format_or_the_new():
    version = 1  # whose upgrade takes the steps of all later formats
    old = Lake(DATA / f"store-format-{version}")
    *broken, undisturbed = killed_at_each_step(old, lambda own: own.prune(before="2000-01-01"))
    expected, versions = rows(old, tables=TABLES), set()
    for store in broken:
        versions.update(store.info()["format_version"])
        assert rows_of_format(version, store) == expected
        store.compact()
        assert rows(store) == rows(undisturbed)
    assert versions == {version, FORMAT_VERSION}


BACKFILL = "from bootlake import Lake; Lake('store').ingest('logs', jobs=2, batch_bytes=40_000)"


def write_backlog():
    for number in range(60):
        write(f"logs/{number:02}.log", run_log(number, length=9))


@pytest.fixture
def backlog():
    write_backlog()
    reference = Lake("reference")
    reference.ingest("logs")
    return rows(reference, tables=TABLES)


HOLD_AFTER_COMMIT = """
import time
from bootlake.store.layout import Layout

def commit_and_hold(*arguments, commit=Layout.commit):
    commit(*arguments)
    for _ in range(600):
        time.sleep(0.1)

Layout.commit = commit_and_hold
"""


def after_first_commit(code, lake, *arguments):
    """A process that waits there, so that it cannot finish before a slow test sends its signal."""
    command = [sys.executable, "-c", HOLD_AFTER_COMMIT + code, *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    while not lake.exists() and process.poll() is None:
        time.sleep(0.002)
    return process


KILL_INSIDE_COMMIT = """
import os, signal, sys
from bootlake.store.layout import Layout

calls_left = int(sys.argv[1])

def count_system_calls(frame, event, function):
    global calls_left
    if event == "c_call" and function.__module__ == "posix":
        calls_left -= 1
        if not calls_left:
            os.kill(os.getpid(), signal.SIGKILL)

def watched_commit(*arguments, commit=Layout.commit):
    sys.setprofile(count_system_calls)
    commit(*arguments)
    sys.setprofile(None)

Layout.commit = watched_commit
"""


def test_backfill_killed_after_a_commit_and_inside_one_resumes(lake, backlog):
    process = after_first_commit(BACKFILL, lake)
    assert len(psutil.Process(process.pid).children()) == 1
    process.kill()
    process.communicate(timeout=60)  # the child shares this pipe, so it must have ended too
    assert_whole_runs(lake)
    committed = table(lake, "runs").height
    assert 0 < committed < 60
    forced = KILL_INSIDE_COMMIT + BACKFILL.replace("_000)", "_000, force=True)")
    killed = subprocess.run([sys.executable, "-c", forced, str(random.Random(4).randint(10, 600))])
    assert killed.returncode == -signal.SIGKILL
    # Only a commit makes this tree, and it clears it away before it returns.
    assert (lake.path / ".work" / "next").is_dir()
    assert_whole_runs(lake)
    assert lake.ingest("logs").unchanged >= committed
    assert rows(lake, tables=TABLES) == backlog


def test_killed_child_process_is_a_clear_error(lake, backlog):
    process = subprocess.Popen([sys.executable, "-c", BACKFILL], stderr=subprocess.PIPE, text=True)
    while not (children := psutil.Process(process.pid).children()):
        time.sleep(0.002)
    children[0].kill()
    assert "a worker process ended with status -9" in process.communicate(timeout=60)[1]
    lake.ingest("logs")
    assert rows(lake, tables=TABLES) == backlog


SMALL_TASKS = """
from bootlake import Lake

Lake.ingest.__kwdefaults__["batch_bytes"] = 40_000
"""


def test_ctrl_c_ends_cleanly(lake):
    write_backlog()
    main = SMALL_TASKS + "from bootlake.cli import main; main()"
    process = after_first_commit(main, lake, "ingest", "logs", "--store", "store", "--jobs", "2")
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=60)[1], process.returncode) == (b"", 130)
    assert not any((lake.path / ".work").iterdir())
    assert 0 < table(lake, "runs").height < 60
    lake.verify()


def test_write_that_the_kernel_refuses(lake, backlog):
    lake.ingest("logs/00.log")
    before = files(lake)
    done = bootlake(
        "ingest",
        "logs",
        "--store",
        "store",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
    )
    assert done.returncode == 1 and "too large" in done.stderr and "Traceback" not in done.stderr
    assert files(lake) == before
    lake.ingest("logs")
    assert rows(lake, tables=TABLES) == backlog


def test_four_ingests_at_once(lake, backlog, all_cores):
    shares = [[f"logs/{n:02}.log" for n in range(60) if n % 4 != skip] for skip in range(4)]
    with ThreadPoolExecutor(4) as pool:
        writers = pool.map(lambda share: bootlake("ingest", *share, "--store", "store"), shares)
    assert [writer.returncode for writer in writers] == [0] * 4
    assert rows(lake, tables=TABLES) == backlog
