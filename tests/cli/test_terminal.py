"""What a real terminal gets."""

import os
import pty
from select import select

import pytest

from forking import started
from logs import SAMPLES, log
from stores import bootlake, shared_fleet

NASTY = "=cmd|[bold]x[/bold] \x1b]0;title\x07\x1b[2J <b>"


def on_terminal(*arguments, stream="stdout"):
    ours, theirs = pty.openpty()
    streams = {"stdout": os.devnull, "stderr": os.devnull, stream: os.ttyname(theirs)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TERM", "xterm"), patch.setenv("COLUMNS", "80")
        process = started(arguments, list(streams.values()))
    seen = b""
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb"):
        while process.is_alive() or select([screen], [], [], 0)[0]:
            seen += screen.read(4096) if select([screen], [], [], 0.02)[0] else b""
    return seen.decode()


@pytest.fixture(scope="module")
def nasty(tmp_path_factory):
    return shared_fleet(tmp_path_factory.mktemp("nasty"), {"input.log": log((1, "E " + NASTY))})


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
def test_log_text_does_not_act_on_the_terminal(nasty, command):
    screen = on_terminal(*command, "--store", nasty.path)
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
