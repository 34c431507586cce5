"""Look into stores, and run the command, as a user would."""

import contextlib
import json
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import polars as pl

from bootlake import Lake
from forking import forked
from logs import TEXTS, write

TABLES = ("sources", "runs", "events", "traces", "trace_steps", "allocations")
INDEXES = ("_milestones", "_failures", "_endpoints")
PLACE = ("source_id", "line_number", "path", "run_name")
_KEYS = ("run_id", "log_id", "seq", "step", "family")
COMMAND = [sys.executable, "-m", "bootlake"]


def bootlake(*arguments, **options):
    """With any option of `subprocess.run`, it gets an interpreter of its own."""
    words = list(map(str, arguments))
    if not options:
        return forked(words, timeout=120)
    command = [*COMMAND, *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def nightly(*arguments):
    """Without the CSV files and `tables/`, which take half of a small night's time."""
    return forked(["nightly", *map(str, arguments)], timeout=120, has_export=False)


def table(lake, name):
    """By a plain glob, which knows nothing of the manifest."""
    files = sorted((lake.path / "current" / name).glob("*.parquet"))
    frame = pl.read_parquet(files, glob=False, hive_partitioning=False)
    keys = [key for key in _KEYS if key in frame.columns]
    return frame.sort(
        keys or (["path", "source_id"] if name == "sources" else frame.columns[0]),
        maintain_order=True,
    )


def rows(lake, without=(), tables=(*TABLES[1:], *INDEXES)):
    return {
        name: table(lake, name).drop(*without, "ingested_at", strict=False).to_dicts()
        for name in tables
    }


def content(lake, squeeze=False):
    """The rows, apart from where they stood and, with `squeeze`, white space in messages."""
    found = rows(lake, PLACE)
    for event in found["events"] + found["_failures"] if squeeze else ():
        event["message"] = " ".join((event["message"] or "").split())
    return found


def files(lake):
    return {
        path: path.read_bytes() for path in (lake.path / "current").rglob("*") if path.is_file()
    }


def ingested(data, name="input.log", **options):
    """A new store of one named file, which must not fail."""
    folder = Path(tempfile.mkdtemp(dir="."))
    lake = Lake(folder / "store")
    summary = lake.ingest(write(folder / name, data), **options)
    assert summary.failures == []
    return lake


def fleet(logs, year=2026, **options):
    """A new store of logs given by name."""
    folder = Path(tempfile.mkdtemp(dir="."))
    for name, text in logs.items():
        write(folder / "logs" / name, text)
    lake = Lake(folder / "store")
    paths = [folder / "logs" / name for name in logs]
    if any(path.name == "bootlake-build.json" for path in paths):  # named, it would be no log
        paths = [folder / "logs"]
    assert lake.ingest(paths, year=year, **options).failures == []
    return lake


def shared_fleet(folder, logs, **options):
    """As `fleet`, for a fixture that outlives a test's own folder."""
    with contextlib.chdir(folder):
        return fleet(logs, **options)


def counts(summary):
    return summary.added, summary.replaced, summary.corrected, summary.unchanged


def sizes(lake):
    return sorted(table(lake, "runs")["event_count"])


@cache
def clean(name):
    return content(ingested(TEXTS[name]))


def part(lake, name, place=0):
    """A table's files, in the order in which they were written."""
    return sorted((lake.path / "current" / name).glob("*.parquet"))[place]


def flipped(path):
    data = bytearray(path.read_bytes())
    data[100] ^= 1
    return write(path, bytes(data))


def edit_manifest(lake, change):
    path = lake.path / "current" / "manifest.json"
    manifest = json.loads(path.read_text())
    change(manifest)
    path.write_text(json.dumps(manifest))
