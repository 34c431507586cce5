"""`cat` with a range of lines or of time."""

import re
from datetime import datetime

import pytest

from bootlake import BootlakeError, Lake
from logs import lines, log, request, write
from stores import bootlake

# Lines 1 to 3 open the run at 23:59:58. The trace has the lines 5 to 7, and line 9 is bare.
TEXT = (
    log((1, "one"), (2, request(600)), (3, "three"), start=datetime(2026, 5, 28, 23, 59, 58))
    + "panic: four\n"
    + log((5, "five"), start=datetime(2026, 5, 28, 23, 59, 58), version=None)
)
LINES = lines(TEXT)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cat")
    lake = Lake(folder / "store")
    lake.ingest(write(folder / "a.log", TEXT), year=2026)
    return lake


@pytest.mark.parametrize(
    ("asked", "first", "last"),
    [
        ({"lines": "4"}, 4, 4),
        ({"lines": "7-8"}, 5, 8),
        ({"lines": (1, 2)}, 1, 2),
        ({"lines": "a.log:8-"}, 8, 10),
        ({"start": 1, "end": "2s"}, 4, 7),
        ({"start": "00:00:01", "end": "00:00:02"}, 8, 9),
        ({"end": "2026-05-29T01:59:59+02:00"}, 1, 4),
        ({"start": "23:59", "end": "23:59"}, 1, 4),
    ],
    ids=range(8),
)
def test_range_gives_whole_records(stored, asked, first, last):
    assert lines("".join(stored.cat("a.log", **asked))) == LINES[first - 1 : last]


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"lines": "9-8"}, "ends before it begins"),
        ({"lines": "many"}, "not a range of lines"),
        ({"lines": "b.log:1"}, "no file of this log is named 'b.log'"),
        ({"lines": "99-"}, "no record lies in that range"),
        ({"start": "noon"}, "'noon' is not a time"),
        ({"start": 3, "end": 2}, "is after --to"),
    ],
    ids=range(6),
)
def test_range_that_gives_nothing_says_why(stored, asked, words):
    with pytest.raises(BootlakeError, match=re.escape(words)):
        stored.cat("a.log", **asked)


def test_lines_of_a_rotated_log_are_those_of_its_files(lake):
    write("logs/kube-apiserver.log.1", "".join(LINES[:4]))
    write("logs/kube-apiserver.log", "".join(LINES[4:]))
    lake.ingest("logs")
    both = bootlake("cat", "kube", "--lines", "4", "--store", lake.path)
    assert lines(both.stdout) == [LINES[3], LINES[7]] and "lines of 2 files" in both.stderr
    assert "".join(lake.cat("kube", lines="kube-apiserver.log:4")) == LINES[7]
