"""Stores of earlier releases. Never write those in data/ anew: they stand for what users have."""

import json
import shutil

import duckdb
import polars as pl
import pytest
from pytest import approx

from bootlake import Lake
from bootlake.output.formats import render
from bootlake.schema import FORMAT_VERSION
from logs import DATA, SAMPLES, log, sample, write
from stores import INDEXES, TABLES, bootlake, files, flipped, part, rows, rows_of_format, table

pytestmark = pytest.mark.slow

each_format = pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
# These stores all hold the same runs. This one has the indexes that a release made of them.
INDEXED = DATA / "store-format-3"


def old_store(version, **options):
    shutil.copytree(DATA / f"store-format-{version}", "old")
    return Lake("old", **options)


def format_version(lake):
    return json.loads((lake.path / "current" / "manifest.json").read_text())["format_version"]


def serving_count(lake):
    return lake.query("milestone_times").filter(milestone="serving")["reached"].sum()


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
    counts = ", ".join(f"(SELECT count(*) FROM {name}) AS {name}" for name in TABLES)
    assert lake.sql(f"SELECT {counts}").to_dicts() == [expected]
    assert "".join(lake.cat("002")).split() == sample(2).split()
    lake.compact()  # or each further command would upgrade it anew
    assert table(lake, "runs").sort("run_name")["labels"].to_list() == [
        {"job": "e2e", "result": "SUCCESS"},
        {"job": "e2e"},
    ]
    assert serving_count(lake) == 2
    summary = lake.ingest(SAMPLES)
    assert (summary.added, summary.pruned) == (2, 1)
    assert lake.reparse() == 4
    lake.verify()


@pytest.mark.parametrize(
    ("change", "version"),
    [
        *((Lake.compact, version) for version in range(1, FORMAT_VERSION)),
        (lambda lake: lake.label("002", {"job": "e2e"}), 1),
    ],
)
def test_first_change_upgrades_and_keeps_every_row(change, version):
    remarks = []
    lake = old_store(version, notify=remarks.append)
    before = rows(lake, tables=TABLES)
    change(lake)
    remark = f"upgrading the store from format {version} to {FORMAT_VERSION}"
    assert remarks == [remark]
    assert format_version(lake) == FORMAT_VERSION
    assert rows_of_format(version, lake) == before
    assert rows_of_format(3, lake, INDEXES) == rows(Lake(INDEXED), tables=INDEXES)
    lake.verify()


def test_oldest_store_answers_every_query():
    assert len(old_store(1).export("csv")) >= 21
    # These rest on columns that the format lacks.
    assert pl.read_csv("csv/slow_requests.csv")["duration_ms"].max() == approx(1162.406, abs=0.001)
    assert pl.read_csv("csv/problems.csv")["event_count"].sum() == 2


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_old_store_whose_events_are_damaged_answers_and_says_so(is_upgraded):
    remarks = []
    lake = old_store(3, notify=remarks.append)
    request_count, path = table(lake, "traces")["is_request"].sum(), flipped(part(lake, "events"))
    if is_upgraded:
        lake.ingest(write("a.log", log()))
    assert lake.query("slow_by")["slow_request_count"].sum() == request_count > 0
    assert f"{path.name} is damaged" in remarks[-1]
    result = lake.check(until="2026-08-11")
    assert any(f"{path.name} is damaged" in each for each in result.remarks)


def test_ingest_into_format_1_keeps_the_milestones_of_its_runs():
    lake = old_store(1)
    assert bootlake("ingest", SAMPLES, "--store", "old").returncode == 0
    assert format_version(lake) == FORMAT_VERSION
    assert serving_count(lake) == 4


@each_format
def test_read_only_store_answers_and_stays_as_it_is(version, tmp_path, monkeypatch):
    lake = old_store(version)
    before, paths = files(lake), sorted(lake.path.rglob("*"))
    for path in (*paths, lake.path):
        path.chmod(0o555)
    text = "SELECT run_id, milestone, seq, ts FROM milestones ORDER BY run_id, seq"
    reached = lake.sql(text)
    assert reached.rows() == table(Lake(INDEXED), "_milestones")[reached.columns].rows() != []
    assert set(lake.info()["format_version"]) == {version}
    if version == 1:  # whose upgrade takes the steps of all later formats
        assert lake.ingest(SAMPLES, dry_run=True).added == 2
        assert lake.prune(runs="002", dry_run=True).height == 1
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # the script needs a folder there
        assert duckdb.connect().execute(lake.duckdb_script()).sql(text).fetchall() == reached.rows()
    # The superuser can write anyway, so look at whether anything was written.
    assert (files(lake), sorted(lake.path.rglob("*"))) == (before, paths)


def test_fleet_of_format_3_gives_the_answers_that_its_release_gave():
    """`answers.json` has what that release printed for each statement, as CSV."""
    lake = old_store("3-fleet")
    answers = json.loads((lake.path / "answers.json").read_text())
    stored = table(lake, "requests")
    assert stored["audit_id"].n_unique() < stored.height
    for version in (3, FORMAT_VERSION):
        assert format_version(lake) == version
        with lake.connect() as connection:
            for statement, expected in answers.items():
                if "requests" in statement:  # it found repeats only within a cluster or a folder
                    expected = list(dict.fromkeys(expected))
                found = render(connection.sql(statement).pl(), "csv")
                assert found.decode().splitlines()[1:] == expected != []
        lake.verify()
        lake.compact()
    assert table(lake, "requests").height == stored["audit_id"].n_unique()
    outcomes = table(lake, "builds").sort("build")["outcome"].to_list()
    assert outcomes == ["passed", "failed", "failed", "aborted", "running"]


def test_runs_of_format_2_get_the_builds_that_their_labels_name():
    lake = old_store("2-builds")
    for version in (2, FORMAT_VERSION):
        builds = lake.sql("FROM builds ORDER BY job")
        assert builds["job", "outcome", "labels", "run_count"].rows() == [
            ("é", "failed", {"branch": "main", "build": "1", "job": "é", "result": "FAILURE"}, 2),
            (None, "unknown", {"build": "1"}, 1),
        ]
        runs = lake.sql("FROM runs ORDER BY started_at")
        assert runs["build_id"].to_list() == [*builds["build_id"].gather([0, 0, 1]), None]
        assert format_version(lake) == version
        lake.verify()
        lake.compact()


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
    release.append("migrations.py", f"STEPS[{following}] = lambda transaction: None")
    lake = old_store(version)
    milestone_count = lake.sql("FROM milestones").height
    counts = "SELECT (FROM stored_notes SELECT count(*)) AS notes, count(*) AS n FROM milestones"
    expected = [{"notes": 0, "n": milestone_count}]
    assert release.rows("sql", counts, "--store", "old") == expected
    assert format_version(lake) == version
    release.run("store", "compact", "--store", "old")
    assert release.rows("sql", counts, "--store", "old") == expected
    assert format_version(lake) == following
    release.run("store", "verify", "--store", "old")
