"""Stores of earlier releases. Never write those in data/ anew: they stand for what users have."""

import json
import shutil

import duckdb
import pytest

from bootlake import Lake
from bootlake.query import catalogue
from bootlake.schema import ALL_TABLES, FORMAT_VERSION
from bootlake.store.migrations import STEPS
from logs import DATA, SAMPLES, SERVING, allocated, group, log, sample, webhook, write
from stores import INDEXES, TABLES, bootlake, edit_manifest, files, rows, table

each_format = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
# All the stores hold the same runs. This one has the indexes that a release made of them.
INDEXED = DATA / "store-format-3"


def old_store(version, **options):
    shutil.copytree(DATA / f"store-format-{version}", "old")
    return Lake("old", **options)


def format_version(lake):
    return json.loads((lake.path / "current" / "manifest.json").read_text())["format_version"]


def serving_count(lake):
    return lake.query("milestone_times").filter(milestone="serving")["reached"].item()


@each_format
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
    assert serving_count(lake) == 2
    assert len(lake.export("csv")) >= 21
    summary = lake.ingest(SAMPLES)
    assert (summary.added, summary.pruned) == (2, 1)
    assert lake.reparse() == 4
    lake.verify()


@each_format
@pytest.mark.parametrize("change", [Lake.compact, lambda lake: lake.label("002", {"job": "e2e"})])
def test_first_change_upgrades_and_keeps_every_row(change, version):
    remarks = []
    lake = old_store(version, notify=remarks.append)
    before = rows(lake, tables=TABLES)
    change(lake)
    remark = f"upgrading the store from format {version} to {FORMAT_VERSION}"
    remarks = [each for each in remarks if "older rules" not in each]  # comes with any new rule
    assert remarks == ([remark] if version < FORMAT_VERSION else [])
    assert format_version(lake) == FORMAT_VERSION
    assert rows(lake, tables=TABLES) == before
    assert rows(lake, tables=INDEXES) == rows(Lake(INDEXED), tables=INDEXES)
    lake.verify()


def test_ingest_into_format_1_keeps_the_milestones_of_its_runs():
    lake = old_store(1)
    assert bootlake("ingest", SAMPLES, "--store", "old").returncode == 0
    assert format_version(lake) == FORMAT_VERSION
    assert serving_count(lake) == 4


@each_format
def test_read_only_store_answers_and_stays_as_it_is(version):
    lake = old_store(version)
    before, paths = files(lake), sorted(lake.path.rglob("*"))
    for path in (*paths, lake.path):
        path.chmod(0o555)
    reached = lake.sql("SELECT run_id, milestone, seq, ts FROM milestones ORDER BY run_id, seq")
    assert reached.rows() == table(Lake(INDEXED), "_milestones")[reached.columns].rows() != []
    assert set(lake.info()["format_version"]) == {version}
    assert lake.ingest(SAMPLES, dry_run=True).added == 2
    assert lake.prune(runs="002", dry_run=True).height == 1
    stock = duckdb.connect().execute(lake.duckdb_script())
    assert stock.sql("FROM milestones").fetchall() == lake.sql("FROM milestones").rows() != []
    # The superuser can write anyway, so look at whether anything was written.
    assert (files(lake), sorted(lake.path.rglob("*"))) == (before, paths)


def test_indexes_hold_what_format_1_finds_in_the_events(lake):
    odd = log(
        *((0, group("early.io")), (1, SERVING), (1, group("early.io")), (2, SERVING + "0")),
        *((3, group("late.io")), (4, webhook("w", "EOF", "closed")), (5, "F the end")),
    )
    write("odd/a.log", odd + "panic: boom\n")
    write("odd/b.log", log((1, group("unserved.io")), (2, allocated("a/b")), pid=2))
    lake.ingest(SAMPLES, DATA / "recorded", DATA / "cases", "odd")
    # Later rules may add milestones and failures, but not take these away.
    with lake.connect() as connection:
        for name in INDEXES:
            stand_ins = catalogue.shipped("format2") | catalogue.shipped("format3")
            found = connection.sql(stand_ins[name].text).fetchall()
            assert found and set(found) <= set(connection.sql(f"FROM stored{name}").fetchall())


def test_old_store_gets_the_builds_that_an_ingest_would_make(lake):
    for number, labels in enumerate(
        [
            {"job": "é", "build": "1", "result": "success", "node": "a", "branch": "main"},
            {"job": "é", "build": "1", "result": "failure", "node": "b"},
            {"build": "1"},
            {"job": "é"},
        ]
    ):
        lake.ingest(write(f"{number}.log", log(pid=number + 1)), labels=labels)
    queries = ("FROM builds ORDER BY job", "SELECT run_id, build_id FROM runs ORDER BY 1")
    expected = [lake.sql(query).rows() for query in queries]
    assert lake.sql(queries[0])["job", "result", "labels", "run_count"].rows() == [
        ("é", "FAILURE", {"branch": "main", "build": "1", "job": "é", "result": "FAILURE"}, 2),
        (None, None, {"build": "1"}, 1),
    ]
    as_format_2(lake)
    for version in (2, FORMAT_VERSION):
        assert [lake.sql(query).rows() for query in queries] == expected
        assert format_version(lake) == version
        lake.verify()
        lake.compact()


def as_format_2(lake):
    """Format 3 changed no table, and only added some."""
    added = {each.name for each in ALL_TABLES if each.since_format > 2}
    for name in added:
        shutil.rmtree(lake.path / "current" / name)
    edit_manifest(
        lake,
        lambda manifest: manifest.update(
            format_version=2, parts=[p for p in manifest["parts"] if p["table"] not in added]
        ),
    )


def test_each_format_has_one_step():
    assert list(STEPS) == list(range(2, FORMAT_VERSION + 1))


@pytest.mark.slow
def test_next_format_with_a_new_table_opens_the_oldest_store(release):
    version, following = 1, FORMAT_VERSION + 1
    release.replace(
        "schema.py", f"FORMAT_VERSION = {FORMAT_VERSION}", f"FORMAT_VERSION = {following}"
    )
    release.replace(
        "schema.py",
        "ALL_TABLES = (",
        f'ALL_TABLES = (Table("_notes", "", ("run_id",), (RUN_ID,), since_format={following}),',
    )
    release.append("store/migrations.py", f"STEPS[{following}] = lambda transaction: None")
    lake = old_store(version)
    milestone_count = lake.sql("FROM milestones").height
    counts = "SELECT (FROM stored_notes SELECT count(*)) AS notes, count(*) AS n FROM milestones"
    for expected_version in (version, following):
        assert release.rows("sql", counts, "--store", "old") == [{"notes": 0, "n": milestone_count}]
        release.run("store", "verify", "--store", "old")
        assert format_version(lake) == expected_version
        release.run("store", "compact", "--store", "old")
