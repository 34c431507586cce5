"""Upkeep, damage, and stores that have been copied or come from earlier releases."""

import hashlib
import json
import shutil
import subprocess
import threading
import time
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from bootlake.components.apiserver import meanings
from filelock import FileLock

from bootlake import BootlakeError, Lake
from bootlake.store import compaction
from logs import SAMPLES, log, sample, write
from stores import COMMAND, TABLES, bootlake, files, rows, table


@pytest.fixture
def copy(samples, tmp_path):
    shutil.copytree(samples.path, tmp_path / "copy")
    return Lake(tmp_path / "copy")


def part(lake, name):
    return next((lake.path / "current" / name).glob("*.parquet"))


def edit_manifest(lake, change):
    path = lake.path / "current" / "manifest.json"
    manifest = json.loads(path.read_text())
    change(manifest)
    path.write_text(json.dumps(manifest))


def test_newer_format_is_refused_and_left_untouched(copy):
    edit_manifest(copy, lambda manifest: manifest.update(format_version=99))
    write(copy.path / ".work" / "stage" / "theirs", "x")
    before = files(copy)
    for act in (
        lambda: copy.ingest(SAMPLES),
        lambda: copy.sql("FROM runs"),
        copy.compact,
        copy.verify,
    ):
        with pytest.raises(BootlakeError, match="format version 99"):
            act()
    assert files(copy) == before and (copy.path / ".work" / "stage" / "theirs").exists()


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_packed_moved_and_read_only_store_answers(copy, tmp_path, kind):
    shutil.unpack_archive(shutil.make_archive("packed", kind, copy.path), "elsewhere")
    shutil.rmtree(copy.path)
    paths = sorted((tmp_path / "elsewhere").rglob("*"))
    for path in paths:
        path.chmod(0o555)
    times = [path.stat().st_mtime_ns for path in paths]
    lake = Lake("elsewhere")
    lake.verify()
    assert lake.query("overview")["event_count"].item() == 1024
    # The superuser can write anyway, so look at whether anything was written.
    assert [path.stat().st_mtime_ns for path in sorted(lake.path.rglob("*"))] == times


def test_refuses_a_folder_that_holds_other_things(tmp_path):
    write("home/current/notes.txt", "mine")
    with pytest.raises(BootlakeError, match="holds other things"):
        Lake("home").ingest(SAMPLES)
    assert [path.name for path in (tmp_path / "home").rglob("*")] == ["current", "notes.txt"]


def test_never_deletes_a_file_that_it_did_not_write(copy):
    theirs = [
        write(copy.path / name, "mine")
        for name in ("a", "current/b", "current/events/c", ".work/d")
    ]
    copy.prune(before="2030-01-01")
    copy.ingest(SAMPLES, force=True)
    assert [path.read_text() for path in theirs] == ["mine"] * 4


def test_pruned_runs_stay_out_unless_forced(copy, samples):
    assert copy.prune(before="2026-05-29", dry_run=True).height == 3
    assert rows(copy) == rows(samples)
    copy.prune(before="2026-05-29")
    copy.prune(runs="004")
    copy.verify()
    assert table(copy, "events").height == 177
    write("again/a.log", sample(3) + "\n")
    summary = copy.ingest(SAMPLES, "again", labels={"a": "b"})
    assert (summary.added, summary.pruned) == (0, 4)
    copy.verify()
    assert copy.ingest(SAMPLES, force=True).added == 4
    assert rows(copy, ["labels"]) == rows(samples, ["labels"])


def test_label_outlasts_later_ingests(lake):
    lake.ingest(write("a.log", log()), labels={"result": "running"})
    lake.label("a.log", {"result": "failed"})
    lake.ingest(write("a.log", log((1, "more"))), labels={"result": "running", "job": "x"})
    assert table(lake, "runs")["labels"].to_list() == [{"job": "x", "result": "failed"}]


def test_reparse_applies_todays_rules_with_no_raw_log(lake, samples, monkeypatch):
    shutil.copytree(SAMPLES, "logs")
    with monkeypatch.context() as patch:
        patch.setattr(meanings, "_KIND_OF_PHRASE", {"\0Version: ": "version", "\0Trace[": "trace"})
        lake.ingest(Path("logs").iterdir())
    shutil.rmtree("logs")
    assert table(lake, "allocations").is_empty()
    edit_manifest(
        lake, lambda m: [p.update(parser_version=0) for p in m["parts"] if p["parser_version"]]
    )
    assert lake.info()["parser_version"].min() == 0
    assert lake.reparse() == 5
    assert rows(lake, ["source_id", "path"]) == rows(samples, ["source_id", "path"])
    assert lake.info()["parser_version"].min() >= 1


def test_parts_do_not_pile_up(lake, monkeypatch):
    monkeypatch.setattr(compaction, "TIDY_ABOVE_PARTS", 3)
    for night in range(9):
        lake.ingest(write(f"{night}.log", log(start=datetime(2026, 1, 1) + timedelta(night))))
        assert lake.info()["file_count"].max() <= 3
    before = rows(lake, tables=TABLES)
    lake.compact()
    assert lake.info()["file_count"].max() == 1
    assert rows(lake, tables=TABLES) == before and len(before["events"]) == 27


def rewrite(lake, name, change):
    """Damage that the checksums do not show."""
    path = part(lake, name)
    frame = change(pl.read_parquet(path))
    frame.write_parquet(path)
    facts = {"rows": frame.height, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    edit_manifest(lake, lambda m: [p.update(facts) for p in m["parts"] if p["name"] == path.name])
    return path


def flipped(path):
    data = bytearray(path.read_bytes())
    data[100] ^= 1
    return write(path, bytes(data))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda lake: flipped(part(lake, "events")), "checksum"),
        (lambda lake: part(lake, "traces").rename("gone") and "traces", "No such file"),
        (
            lambda lake: shutil.copy(part(lake, "runs"), lake.path / "current/runs/x.parquet"),
            "not in the manifest",
        ),
        (lambda lake: rewrite(lake, "events", lambda rows: rows.vstack(rows[:1])), "twice"),
        (
            lambda lake: rewrite(lake, "runs", lambda rows: rows[1:]) and part(lake, "events"),
            "no run",
        ),
        (
            lambda lake: (
                rewrite(lake, "traces", lambda rows: rows[:0]) and part(lake, "trace_steps")
            ),
            "no trace",
        ),
        (lambda lake: write(lake.path / "current/manifest.json", "{"), "damaged"),
    ],
    ids=range(7),
)
def test_verify_names_the_damaged_file(copy, damage, words):
    path = damage(copy)
    with pytest.raises(BootlakeError) as raised:
        copy.verify()
    assert str(path) in str(raised.value) and words in str(raised.value)


def test_writer_waits_and_says_so_while_readers_go_on(copy):
    path = write("a.log", log())
    with FileLock(copy.path / ".lock"):
        assert copy.sql("FROM runs").height == 5
        impatient = bootlake("ingest", path, "--store", copy.path, "--lock-timeout", "0.1")
        assert impatient.returncode == 1 and "--lock-timeout" in impatient.stderr
        patient = subprocess.Popen(
            [*COMMAND, "ingest", path, "--store", copy.path], stderr=subprocess.PIPE
        )
        assert b"waiting" in patient.stderr.readline()
    patient.communicate(timeout=60)
    assert (patient.returncode, table(copy, "runs").height) == (0, 6)


def test_readers_see_whole_states_while_runs_are_replaced(copy):
    def grow():
        for count in range(8):
            copy.ingest(write("a.log", log(*[(1, "x")] * count)))
            copy.compact()

    writer = threading.Thread(target=grow)
    writer.start()
    while writer.is_alive():
        stated, stored = copy.sql(
            "SELECT sum(event_count), (SELECT count(*) FROM events) FROM runs"
        ).row(0)
        assert stated == stored
        time.sleep(0.01)
    assert table(copy, "events").height == 1024 + 10
