"""Look into stores, and run the command, as a user would."""

import contextlib
import json
import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import duckdb
import polars as pl

from bootlake import Lake
from bootlake.schema import ALL_TABLES
from forking import SLOW_WORK, forked
from logs import TEXTS, another, write

TABLES = ("sources", "runs", "events", "traces", "trace_steps", "allocations")
INDEXES = ("_milestones", "_failures", "_endpoints")
PLACE = ("source_id", "line_number", "path", "run_name")
_KEYS = ("run_id", "log_id", "seq", "step", "family")
COMMAND = [sys.executable, "-m", "bootlake"]


def bootlake(*arguments, without=(), **options):
    """With any option of `subprocess.run`, it gets an interpreter of its own."""
    words = list(map(str, arguments))
    if not options:
        return forked(words, 120, without)
    command = [*COMMAND, *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def nightly(*arguments, without=SLOW_WORK):
    return bootlake("nightly", *arguments, without=list(without))


def plain(lake, text):
    """SQL on the stored files alone, in a twentieth of the time of `lake.sql`."""
    with duckdb.default_connection().cursor() as connection:
        for name in set(re.findall(r"(?:FROM|JOIN) (\w+)", text)):
            connection.register(name, table(lake, name))
        return connection.sql(text).pl()


class Share(NamedTuple):
    """What came of one folder in a store of several. It stands for a store in what reads tables."""

    path: Path  # of the store
    ids: dict[str, list[str]]  # by their column

    def rows_in(self, frame):
        key = next(key for key in self.ids if key in frame.columns)
        return frame.filter(frame[key].is_in(self.ids[key]))


def table(lake, name):
    """By a plain glob, which knows nothing of the manifest."""
    files = sorted((lake.path / "current" / name).glob("*.parquet"))
    frame = pl.read_parquet(files, glob=False, hive_partitioning=False)
    if isinstance(lake, Share):
        frame = lake.rows_in(frame)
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


def rows_of_format(version, lake, tables=TABLES):
    """Without the columns that came later."""
    own = (each for each in ALL_TABLES if each.name in tables)
    later = {each.name: [c.name for c in each.columns if c.since_format > version] for each in own}
    return {name: rows(lake, later[name], [name])[name] for name in tables}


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


def each_ingested(files, **options):
    """As `ingested` for each file, in little more time than for one. No two may share a run."""
    folder = Path(tempfile.mkdtemp(dir="."))
    paths = [write(folder / str(n) / "input.log", data) for n, data in enumerate(files)]
    lake = Lake(folder / "store")
    assert lake.ingest(paths, jobs=1, **options).failures == []
    return [share_of(lake, path.parent) for path in paths]


def share_of(lake, folder):
    def ids(name, key):
        found = table(lake, name)
        return found.filter(found["path"].str.starts_with(f"{folder.resolve()}/"))[key].to_list()

    owners = {"run_id": "runs", "log_id": "component_logs", "source_id": "sources"}
    return Share(lake.path, {key: ids(name, key) for key, name in owners.items()})


def apart(texts):
    """So that none is a copy of another."""
    return [another(text, number) for number, text in enumerate(texts)]


def misread(forms, text, read=content):
    """The names of the forms in which a log gives other rows than it does as it is."""
    texts = apart([text] * len(forms))
    formed = each_ingested(form(own) for form, own in zip(forms.values(), texts, strict=True))
    unchanged = each_ingested(texts)
    assert all(map(sizes, unchanged))
    cases = zip(forms, formed, unchanged, strict=True)
    return [name for name, own, expected in cases if read(own) != read(expected)]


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
