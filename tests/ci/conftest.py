import pytest

from bootlake.read import web
from servers import GitHub, Server, Storage, Zuul


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(web, "FIRST_WAIT_S", 0.001)
    for name in ("ZUUL_TOKEN", "GOOGLE_APPLICATION_CREDENTIALS", "FSSPEC_GCS_TOKEN"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def logs():
    with Server() as server:
        yield server


@pytest.fixture
def zuul():
    with Zuul() as server:
        yield server


@pytest.fixture
def github(logs, monkeypatch):
    with GitHub(logs) as server:
        monkeypatch.setenv("GITHUB_TOKEN", server.token)
        yield server


@pytest.fixture
def storage(monkeypatch):
    with Storage() as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        yield server
