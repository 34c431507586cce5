"""The command, as a process: its messages, exit statuses and output formats."""

import subprocess
import sys

import pytest

from logs import SAMPLES, log, write
from stores import COMMAND, bootlake


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("ingest nowhere --store new", 1, "nowhere: No such file"),
        ("ingest empty --store new", 1, "no kube-apiserver log in empty"),
        ("ingest binary --store new", 1, "binary file"),
        (f"ingest binary nowhere {SAMPLES} --store new", 3, "binary file"),
        ("ingest binary --tz Mars/Olympus", 2, "Mars/Olympus"),
        ("ingest binary --label-from (x)", 2, "no named group"),
        ("query overview --store new", 1, "no store"),
        ("query stals", 2, "did you mean 'stall_list'"),
        ("query slow_requests -p tpo=3", 2, "no parameter 'tpo'"),
        ("query slow_requests -p top=many", 2, "'many'"),
        ("query overview --since 03/04/2026", 2, "ambiguous\n help: write 2026-05-28"),
        ("query overview --where jbo=a", 2, "known ones are version"),
        ("check --where host=199.204.45.53", 2, "the nearest value is '199.204.45.35'"),
        ("check --by jbo --by version", 2, "no run has a label 'jbo'"),
        ("query overview --format yaml", 2, "yaml"),
        ("sql SELEC", 1, 'syntax error at or near "SELEC"'),
        ("sql FROM\tevnts", 1, "evnts"),
        ("show 00", 2, "5 runs match"),
        ("store prune", 2, "--before"),
        ("export binary/out", 1, "cannot write"),
    ],
    ids=range(20),
)
def test_mistake_gets_a_short_message_and_its_status(
    samples, tmp_path, monkeypatch, arguments, status, words
):
    monkeypatch.setenv("BOOTLAKE_STORE", str(samples.path))
    (tmp_path / "empty").mkdir()
    write("binary", bytes(range(256)))
    done = bootlake(*arguments.split(" "))
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert words in done.stderr and len(done.stderr.splitlines()) < 10


def test_closed_pipe_is_quiet(samples):
    command = [*COMMAND, "sql", "FROM events", "--format", "csv", "--store", samples.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert "nightly" in done.stdout
    assert not any(
        name in done.stderr for name in ("polars", "duckdb", "altair", "pyarrow", "rich.")
    )


def test_value_that_nothing_has_is_a_warning_where_rows_are_listed(samples):
    done = bootlake("query", "overview", "--where", "version=1.29", "--store", samples.path)
    assert done.returncode == 0 and "no run fits" in done.stderr
    assert "nothing in the store has version=v1.29; the nearest value is 'v1.28'" in done.stderr


def test_label_that_a_column_hides_gets_a_note():
    done = bootlake("ingest", write("a/x.log", log()), "--label-from", "/(?P<host>a)/")
    assert "take 'host' from the log" in done.stderr
