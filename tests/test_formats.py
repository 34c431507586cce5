"""Stores of earlier releases. Never write those in data/ anew: they stand for what users have."""

import json
import shutil

import duckdb
import pytest

from bootlake import Lake
from bootlake.query import catalogue
from logs import DATA, SAMPLES, SERVING, allocated, group, log, sample, webhook, write
from stores import INDEXES, TABLES, bootlake, files, rows, table


def old_store(version, **options):
    shutil.copytree(DATA / f"store-format-{version}", "old")
    return Lake("old", **options)


def format_version(lake):
    return json.loads((lake.path / "current" / "manifest.json").read_text())["format_version"]


@pytest.mark.parametrize("version", [1, 2])
def test_store_opens_whole(version):
    lake = old_store(version)
    lake.verify()
    expected = {
        "sources": 2,
        "runs": 2,
        "events": 329,
        "traces": 24,
        "trace_steps": 48,
        "allocations": 5,
    }
    assert {name: lake.sql(f"FROM {name}").height for name in TABLES} == expected
    assert "".join(lake.cat("002")).split() == sample(2).split()
    assert lake.sql("SELECT labels FROM runs ORDER BY run_name")["labels"].to_list() == [
        {"job": "e2e", "result": "SUCCESS"},
        {"job": "e2e"},
    ]
    assert lake.query("milestone_times").row(0)[:2] == ("serving", 2)
    assert len(lake.export("csv")) >= 21
    summary = lake.ingest(SAMPLES)
    assert (summary.added, summary.pruned) == (2, 1)
    assert lake.reparse() == 4
    lake.verify()


@pytest.mark.parametrize("change", [Lake.compact, lambda lake: lake.label("002", {"job": "e2e"})])
def test_first_change_upgrades_format_1_and_keeps_every_row(samples, change):
    remarks = []
    lake = old_store(1, notify=remarks.append)
    before = rows(lake, tables=TABLES)
    change(lake)
    assert remarks == ["upgrading the store from format 1 to 2"] and format_version(lake) == 2
    assert rows(lake, tables=TABLES) == before
    own = [run["run_id"] for run in before["runs"]]
    for name in INDEXES:
        fresh = table(samples, name)
        assert table(lake, name).equals(fresh.filter(fresh["run_id"].is_in(own)))
    lake.verify()


def test_ingest_into_format_1_keeps_the_milestones_of_its_runs():
    lake = old_store(1)
    assert bootlake("ingest", SAMPLES, "--store", "old").returncode == 0
    assert format_version(lake) == 2
    assert lake.query("milestone_times").row(0)[:2] == ("serving", 4)


def test_reading_format_1_leaves_it_as_it_is():
    lake = old_store(1)
    before = files(lake)
    assert set(lake.info()["format_version"]) == {1}
    assert lake.ingest(SAMPLES, dry_run=True).added == 2
    assert lake.prune(runs="002", dry_run=True).height == 1
    stock = duckdb.connect().execute(lake.duckdb_script())
    assert stock.sql("FROM milestones").fetchall() == lake.sql("FROM milestones").rows() != []
    assert files(lake) == before


def test_indexes_hold_what_format_1_finds_in_the_events(lake):
    odd = log(
        *((0, group("early.io")), (1, SERVING), (1, group("early.io")), (2, SERVING + "0")),
        *((3, group("late.io")), (4, webhook("w", "EOF", "closed")), (5, "F the end")),
    )
    write("odd/a.log", odd + "panic: boom\n")
    write("odd/b.log", log((1, group("unserved.io")), (2, allocated("a/b")), pid=2))
    lake.ingest(SAMPLES, DATA / "recorded", DATA / "cases", "odd")
    with lake.connect() as connection:
        for name, query in catalogue.shipped("format2").items():
            found = connection.sql(f"{query.text} ORDER BY ALL").fetchall()
            assert found and connection.sql(f"FROM stored{name} ORDER BY ALL").fetchall() == found
