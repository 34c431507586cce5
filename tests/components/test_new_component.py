"""A second component gets copies, growth, wrappers and upkeep with no change to ingest."""

from pathlib import Path

import polars as pl
import pytest

from logs import sample, write
from stores import sizes

TABLES = """
LOG_ID = Column("log_id", TEXT, "")
_SHARED = ("run_name", "path", "year_from", "utc_offset_s", "labels")
_OWN = (LOG_ID, *(c for c in RUNS.columns if c.name in _SHARED), Column("entry_count", INTEGER, ""))
DIARIES = Table("_diaries", "", ("log_id",), _OWN, FORMAT_VERSION)
_TEXTS = (Column("message", TEXT, ""), Column("source_id", TEXT, ""))
ENTRIES = Table("_entries", "", ("log_id", "ts"), (LOG_ID, TS, *_TEXTS), FORMAT_VERSION)
ALL_TABLES = (DIARIES, ENTRIES,
"""


@pytest.fixture
def with_diary(release):
    release.replace("schema.py", "ALL_TABLES = (", TABLES)
    release.append("components/diary.py", Path(__file__).with_name("diary.py").read_text())
    release.append(
        "components/__init__.py",
        "from bootlake.components.diary import Diary\nCOMPONENTS += (Diary(),)",
    )
    return release


def diary(name, length, prefix=""):
    return "".join(f"{prefix}diary {name} 2026-05-28T10:00:0{n} word {n}\n" for n in range(length))


@pytest.mark.slow
def test_second_component(with_diary, lake):
    def ingest(*options):
        (row,) = with_diary.rows("ingest", "logs", "--store", lake.path, *options)
        return row["added"], row["replaced"], row["corrected"], row["unchanged"]

    def stored(name, *columns):
        return sorted(pl.read_parquet(lake.path / "current" / name).select(columns).rows())

    write("logs/server.log", sample(2))
    write("logs/a.txt", diary("mine", 2))
    write("logs/b.txt", diary("mine", 3, prefix="2026-05-28T10:00:00Z stderr F "))
    write("logs/c.txt", diary("yours", 1))
    assert ingest() == (3, 0, 0, 0)
    assert stored("_diaries", "log_id", "run_name", "entry_count") == [
        ("mine", "b.txt", 3),
        ("yours", "c.txt", 1),
    ]
    write("logs/c.txt", diary("yours", 2))
    assert ingest() == (0, 1, 0, 2)
    assert ingest("--label", "job=a") == (0, 0, 3, 0)
    assert with_diary.run("store", "reparse", "--store", lake.path).stdout == "runs reparsed: 1\n"
    assert sizes(lake) == [177]
    with_diary.run("store", "prune", "--run", "server", "--store", lake.path)
    with_diary.run("store", "verify", "--store", lake.path)
    assert stored("_entries", "log_id", "message") == [
        *(("mine", f"word {n}") for n in range(3)),
        *(("yours", f"word {n}") for n in range(2)),
    ]
