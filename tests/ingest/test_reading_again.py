"""What an ingest reads again, and what it passes by."""

import os
import shutil
from pathlib import Path

from bootlake.components.apiserver import parser
from logs import SAMPLES, head, sample, write
from stores import counts, files, sizes, table


def test_file_with_its_size_and_mtime_unchanged_is_not_opened(lake):
    paths = [write("logs/a.log", sample(2)), write("logs/notes.txt", "x" * len(sample(3)))]
    lake.ingest("logs")
    for path in paths:
        status = path.stat()
        path.write_text((sample(3) + " " * status.st_size)[: status.st_size])
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    summary = lake.ingest("logs")
    assert (counts(summary), summary.skipped) == ((0, 0, 0, 1), 1)
    assert lake.ingest("logs", force=True).added == 1


def test_known_bytes_are_not_parsed(lake, monkeypatch):
    lake.ingest(write("a.log", sample(2)))
    monkeypatch.setattr(parser, "records", None)
    assert counts(lake.ingest(write("a.log", sample(2)), labels={"k": "v"})) == (0, 0, 1, 0)
    assert counts(lake.ingest(write("a.log", sample(2)))) == (0, 0, 0, 1)
    assert (table(lake, "runs")["labels"].item(), sizes(lake)) == ({"k": "v"}, [177])
    lake.verify()


def test_failed_file_is_tried_again_but_is_news_only_once(lake):
    path = write("a.log", sample(2))
    assert lake.ingest(path, max_file_bytes=10).has_new_failures
    before = files(lake)
    again = lake.ingest(path, max_file_bytes=10)
    assert (again.failed, again.has_new_failures, files(lake)) == (1, False, before)
    assert lake.ingest(path).added == 1
    assert lake.query("ingest_problems").is_empty()


def test_dry_run_says_what_would_change(lake):
    write("logs/a.log", head(sample(2), 50))
    assert counts(lake.ingest("logs", dry_run=True)) == (1, 0, 0, 0)
    assert not lake.path.exists()
    lake.ingest("logs")
    before = files(lake)
    shutil.copytree(SAMPLES, "logs/more")
    assert counts(lake.ingest("logs", dry_run=True)) == (4, 1, 0, 0)
    assert files(lake) == before
    assert counts(lake.ingest(Path("logs"))) == (4, 1, 0, 0)


def test_newer_than_leaves_out_old_files_but_no_part_of_a_new_family(lake):
    old = write("logs/old.log", sample(3)), write("logs/a.log.1", head(sample(2), 50))
    write("logs/a.log", sample(2).removeprefix(head(sample(2), 50)))
    for path in old:
        os.utime(path, (1e9, 1e9))
    lake.ingest("logs", newer_than="7d")
    assert sizes(lake) == [177]
