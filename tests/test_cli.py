"""The command, as a process: its messages, exit statuses and output formats."""

import csv
import io
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import polars as pl
import pytest

from bootlake import BootlakeError, Lake
from bootlake.output.formats import render
from logs import SAMPLES, log, write
from stores import COMMAND, bootlake, ingested

NASTY = "=cmd|[bold]x[/bold] \x1b]0;title\x07\x1b[2J <b>"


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
        ("query overview --format yaml", 2, "yaml"),
        ("sql SELEC", 1, 'syntax error at or near "SELEC"'),
        ("sql FROM\tevnts", 1, "evnts"),
        ("show 00", 2, "5 runs match"),
        ("store prune", 2, "--before"),
        ("export binary/out", 1, "cannot write"),
    ],
    ids=range(18),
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


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("stor = 'x'", "unknown key 'stor'"),
        ("[[acknowledged]]\nfinding = 'slower'\nwhy = 'x'", "unknown key 'acknowledged.why'"),
        ("[[acknowledged]]\nfinding = 'slower'", "needs a 'reason'"),
        ("[budgets]\nserving = '3s'", "budget of 'serving'"),
        ("chain = 3", "'chain' must be"),
        ("store = ", "cannot read bootlake.toml"),
    ],
)
def test_wrong_settings_are_named(text, words):
    write("bootlake.toml", text)
    with pytest.raises(BootlakeError, match=words):
        Lake()


def test_where_the_store_is(tmp_path, monkeypatch):
    assert Lake().path == tmp_path / "bootlake-store"
    write("bootlake.toml", "\ufeffstore = 'a'\r\nlabel_from = ['/(?P<n>00\\d)_']")
    Lake().ingest(SAMPLES)
    assert Lake("a").sql("FROM runs", where={"n": "003"}).height == 1
    monkeypatch.setenv("BOOTLAKE_STORE", "b")
    assert (Lake().path, Lake("c").path) == (tmp_path / "b", tmp_path / "c")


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


def test_csv_guards_formulas_and_keeps_numbers(samples):
    frame = samples.sql(
        """SELECT unnest(['=1+1', '+x', '-x', '@x', ' =x', '-1.5', 'a,"b', NULL]) AS "=h","""
        " -2 AS n"
    )
    header, *cells = csv.reader(io.StringIO(render(frame, "csv").decode()))
    assert header == ["'=h", "n"]
    assert cells == [
        [text, "-2"] for text in ("'=1+1", "'+x", "'-x", "'@x", "' =x", "-1.5", 'a,"b', "")
    ]


def test_table_shows_three_decimals_and_hides_no_number(samples):
    sql = "SELECT unnest([0, 2.4567, -3, 0.00012344, 1e13, 'inf', 'nan', NULL]::DOUBLE[]) AS x"
    printed = bootlake("sql", sql, "--store", samples.path).stdout.split()[2:]
    assert printed == ["0.000", "2.457", "-3.000", "0.000123", "10000000000000.000", "inf", "nan"]


def test_every_format_takes_every_type(samples):
    frame = samples.sql(
        "SELECT TIMESTAMP '2026-05-28 00:00:01.5' AS t, DATE '2026-05-28' AS d,"
        " MAP {'k': 'v'} AS m, [1] AS l, INTERVAL 90 SECOND AS i, sum(2) AS s,"
        " 1.5 AS n, 'nan'::DOUBLE AS f, NULL AS z, 'a|*b*\n' AS x"
    )
    assert json.loads(render(frame, "json")) == [
        {
            "t": "2026-05-28T00:00:01.500000",
            "d": "2026-05-28",
            "m": {"k": "v"},
            "l": [1],
            "i": "00:01:30",
        }
        | {"s": 2, "n": 1.5, "f": None, "z": None, "x": "a|*b*\n"}
    ]
    (row,) = csv.DictReader(io.StringIO(render(frame, "csv").decode()))
    assert (row["t"], json.loads(row["m"])) == ("2026-05-28 00:00:01.500000", {"k": "v"})
    assert render(frame, "markdown").decode().splitlines()[2].endswith(r"| a\|\*b\*\\n |")
    assert len(render(frame, "table").splitlines()) == 3
    assert pl.read_parquet(render(frame, "parquet")).equals(frame)
    assert json.loads(render(frame.clear(), "json")) == []


def test_output_file_takes_its_format_from_its_name(samples):
    done = bootlake(
        "sql",
        "-",
        "-o",
        "a/b.json",
        "--store",
        samples.path,
        input="SELECT count(*) AS n FROM runs;",
    )
    assert (done.returncode, done.stdout) == (0, "")
    with open("a/b.json") as file:
        assert json.load(file) == [{"n": 5}]


def on_terminal(*arguments, stream="stdout"):
    ours, theirs = pty.openpty()
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, stream: theirs}
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], env=environment, **streams):
        os.close(theirs)
        seen = b""
        with open(ours, "rb", buffering=0) as screen, suppress(OSError):  # Linux's end of file
            while block := screen.read(4096):
                seen += block
    return seen.decode()


@pytest.mark.parametrize(
    "command",
    [
        ("sql", "SELECT message FROM events"),
        ("sql", "FROM events"),
        ("sql", "FROM events", "--format", "csv"),
        ("cat", "input"),
        ("show", "input"),
    ],
    ids=range(5),
)
def test_log_text_does_not_act_on_the_terminal(command):
    lake = ingested(log((1, "E " + NASTY)))
    screen = on_terminal(*command, "--store", lake.path)
    assert "[bold]x[/bold]" in screen and "\x1b" not in screen and "\x07" not in screen


def test_progress_bar_only_on_a_terminal():
    assert "100%" in on_terminal("ingest", SAMPLES, "--store", "a", stream="stderr")
    assert bootlake("ingest", SAMPLES, "--store", "b").stderr == ""


def test_show_fits_80_columns(samples):
    lines = bootlake("show", "001_", "--store", samples.path).stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert ["1.93", "1.93", "1.99", "serving"] in [line.split() for line in lines]
    assert all(
        any(word in line for line in lines) for word in ("STALL 4 requests", "WEBHOOK", "ERROR")
    )


@pytest.mark.parametrize("command", [["query", "overview"], ["check"]])
def test_filter_that_leaves_no_run_says_so(samples, command):
    done = bootlake(*command, "--where", "version=1.99", "--store", samples.path)
    assert done.returncode == 0 and "no run fits" in done.stderr


def test_label_that_a_column_hides_gets_a_note():
    done = bootlake("ingest", write("a/x.log", log()), "--label-from", "/(?P<host>a)/")
    assert "take 'host' from the log" in done.stderr
