import gc
import os
import shutil
import sys
from contextlib import suppress

import psutil
import pytest
from hypothesis import HealthCheck, Phase, settings
from loky import cpu_count

from benchmarks.month import write_month
from bootlake import Lake
from forking import leave_out
from logs import SAMPLES
from releases import Release

CORES = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=8,
    phases=[Phase.generate],  # each example is an ingest, so shrinking one takes five minutes
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """The cores that this process may use, which in a container are fewer than xdist counts."""
    return cpu_count()


def run_on(cores):
    for thread in psutil.Process().threads() if CORES else ():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, cores)


def own_cores():
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    return [CORES[int(worker.removeprefix("gw")) % len(CORES)]] if worker and CORES else CORES


def pytest_configure():
    """Each of xdist's workers stays on one core, which saves the tests a tenth of their time.

    polars and DuckDB hand even the smallest work to a thread, and to wake another core is slow.
    """
    run_on(own_cores())


@pytest.fixture
def all_cores():
    """For a test of what runs at the same time."""
    run_on(CORES)
    yield
    run_on(own_cores())


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    """No test sees the developer's store or settings."""
    monkeypatch.chdir(tmp_path)
    for name in ("BOOTLAKE_STORE", "BOOTLAKE_CONFIG"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture(scope="session", autouse=True)
def _quick():
    """Syncs take a fifth of a small ingest, and only a power cut would miss them."""
    gc.set_threshold(100_000)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
        yield


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """A store of the five samples. Tests must not change it."""
    lake = Lake(tmp_path_factory.mktemp("samples") / "store")
    lake.ingest(SAMPLES)
    return lake


@pytest.fixture(scope="session")
def month(tmp_path_factory):
    """The generated month: its store, and the truth of its builds. Tests must not change it."""
    folder = tmp_path_factory.mktemp("month")
    builds = write_month(folder / "logs", seed=1, day_count=17)
    lake = Lake(folder / "store")
    assert lake.ingest(folder / "logs").warnings == []
    return lake, builds


@pytest.fixture
def no_files(monkeypatch):
    """For a `publish` of which only the news and the store are looked at."""
    leave_out(monkeypatch, "export", "page")


@pytest.fixture
def no_causes(monkeypatch):
    leave_out(monkeypatch, "causes")


@pytest.fixture
def only_own_queries(monkeypatch):
    monkeypatch.setattr("bootlake.query.catalogue.shipped", dict)


@pytest.fixture
def release(tmp_path):
    return Release(tmp_path / "release")


@pytest.fixture
def lake(tmp_path):
    return Lake(tmp_path / "store")


@pytest.fixture
def copy(samples, tmp_path):
    shutil.copytree(samples.path, tmp_path / "copy")
    return Lake(tmp_path / "copy")
