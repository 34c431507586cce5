"""Copies of one run: which is kept, and what it takes from the others."""

import gzip
import itertools
import os
import shutil
import tempfile
from datetime import datetime

import pytest

from bootlake import Lake
from logs import flattened, head, log, request, sample, write
from stores import TABLES, clean, content, counts, plain, rows, table
from wrapping import timestamps


@pytest.mark.parametrize("lines", [1, 2, 3, 120])
def test_grown_log_replaces_its_earlier_rows(lake, lines):
    lake.ingest(write("a.log", head(sample(2), lines)), year=2020)
    lake.ingest(write("a.log", sample(2)))
    assert content(lake) == clean("lines")
    assert table(lake, "sources").height == 1
    lake.verify()


def test_panic_appended_later_replaces_the_run(lake):
    lake.ingest(write("a.log", log((1, "x" * 99))))
    assert lake.ingest(write("b.log", log((1, "x" * 99)) + "panic: a\n")).replaced == 1
    assert table(lake, "runs")["end_kind"].item() == "fatal"


def test_shorter_copy_changes_nothing(lake):
    lake.ingest(write("b.log", sample(2)))
    before = rows(lake)
    for name in ("a.log", "b.log"):
        assert counts(lake.ingest(write(name, head(sample(2), 120)))) == (0, 0, 0, 1)
    assert rows(lake) == before
    lake.verify()


def test_path_that_is_reused_keeps_the_earlier_run_and_its_source(lake):
    for number in (2, 3):
        lake.ingest(write("a.log", sample(number)))
    assert (
        plain(lake, "SELECT count(*) FROM events JOIN sources USING (source_id)").item()
        == 177 + 152
    )


@pytest.mark.parametrize("new", ["m/a.log.gz", "z/a.log"])
def test_run_follows_its_file_when_that_is_compressed_or_moved(lake, new):
    text = sample(2).encode()
    old = write("logs/m/a.log", text)
    lake.ingest("logs")
    old.unlink()
    write(f"logs/{new}", gzip.compress(text) if new.endswith(".gz") else text)
    assert counts(lake.ingest("logs")) == (0, 0, 0, 1)
    places = lake.sql(
        "SELECT DISTINCT run_name, own.path FROM located('events') AS own JOIN runs USING (run_id)"
    )
    assert places.rows() == [(new, os.path.abspath(f"logs/{new}"))]
    assert content(lake) == clean("lines")
    lake.verify()


def test_run_stays_with_a_file_that_is_still_there_or_held_more(lake):
    archive = shutil.make_archive("a", "tar", write("in/a.log", sample(4)).parent)
    odd = write(os.fsdecode(b"b\xff.log"), sample(3))
    gone = write("c.log", sample(2))
    lake.ingest([archive, odd, gone])
    before = rows(lake)
    gone.unlink()
    for number, text in enumerate([sample(4), sample(3), head(sample(2), 120)]):
        write(f"z/{number}.log", text)
    assert counts(lake.ingest("z")) == (0, 0, 0, 3)
    assert rows(lake) == before


def test_result_does_not_depend_on_the_order_of_copies():
    text = log((1, "a  b"), (2, "c"))
    copies = [
        write("a/flat.log", flattened(text)),
        write("b/short.log", timestamps(head(text, 4)).replace("2026-05-28T10", "2023-05-28T08")),
        write("c/best.log.gz", gzip.compress(text.encode())),
        write("d/equal.log", text),
    ]
    pattern = r"/(?P<where>[a-d])/(?:(?P<flat>flat)|(?P<short>short))?"
    together = Lake("together")
    together.ingest(copies, label_from=pattern)
    (run,) = table(together, "runs").to_dicts()
    assert (run["run_name"], run["started_at"], run["year_from"]) == (
        "best.log.gz",
        datetime(2023, 5, 28, 8),
        "wrapper",
    )
    assert run["labels"] == {"where": "c", "flat": "flat", "short": "short"}
    batched = Lake("batched")
    batched.ingest(copies, label_from=pattern, batch_bytes=300)
    assert rows(batched, tables=TABLES) == rows(together, tables=TABLES)
    for order in list(itertools.permutations(copies))[7::8]:
        lake = Lake(tempfile.mkdtemp(dir="."))
        for path in order:
            lake.ingest(path, label_from=pattern)
        assert rows(lake, tables=TABLES) == rows(together, tables=TABLES)


@pytest.mark.parametrize("second", ["a.log", "z.log"])
def test_label_of_a_later_copy_wins(lake, second):
    lake.ingest(write("m.log", log((1, "x"))), labels={"job": "old", "kept": "yes"})
    assert counts(lake.ingest(write(second, log()), labels={"job": "new"})) == (0, 0, 1, 0)
    assert table(lake, "runs")["labels"][0] == {"job": "new", "kept": "yes"}


def test_changed_options_correct_the_runs_that_they_touch(lake):
    """An option that is left out keeps its earlier value."""
    write("logs/a.log", log((1, "x")))
    write("logs/b.log", log((1, request(600)), pid=2))
    lake.ingest("logs", year=2024, labels={"job": "old", "kept": "yes"})
    assert counts(lake.ingest("logs", year=2025)) == (0, 0, 1, 1)
    assert table(lake, "runs")["labels"].to_list() == [{"job": "old", "kept": "yes"}] * 2
    assert counts(lake.ingest("logs", tz="+02:00", labels={"job": "new"})) == (0, 0, 2, 0)
    assert counts(lake.ingest("logs")) == (0, 0, 0, 2)
    fresh = Lake("fresh")
    fresh.ingest("logs", year=2025, tz="+02:00", labels={"job": "new"})
    assert rows(lake) == rows(fresh)


@pytest.mark.parametrize("batch_bytes", [300, 20 << 20])
def test_best_copy_wins_though_another_has_as_many_records(lake, batch_bytes):
    text = log((1, "a  b"), (2, request(600)))
    write("logs/a.log", flattened(text))
    write("logs/b.log", text)
    write("logs/c.log", log((1, request(700)), pid=2))
    assert lake.ingest("logs", batch_bytes=batch_bytes, jobs=1).added == 2
    messages = plain(
        lake, "SELECT run_name, message FROM events JOIN runs USING (run_id) WHERE seq = 4"
    )
    assert ("b.log", "a  b") in messages.rows()
    assert sorted(table(lake, "traces")["duration_ms"]) == [600, 700]
    lake.verify()
