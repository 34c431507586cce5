"""Small parts are merged."""

from datetime import datetime, timedelta

from bootlake.store import compaction
from logs import log, write
from stores import TABLES, rows


def test_parts_do_not_pile_up(lake, monkeypatch):
    monkeypatch.setattr(compaction, "TIDY_ABOVE_PARTS", 3)
    for night in range(9):
        lake.ingest(write(f"{night}.log", log(start=datetime(2026, 1, 1) + timedelta(night))))
        assert lake.info()["file_count"].max() <= 3
    before = rows(lake, tables=TABLES)
    lake.compact()
    assert lake.info()["file_count"].max() == 1
    assert rows(lake, tables=TABLES) == before and len(before["events"]) == 27
