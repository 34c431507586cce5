"""No command hides damage, and none but `store repair` touches a damaged file."""

import polars as pl
import pyarrow.parquet as pq
import pytest

from bootlake import BootlakeError, Lake
from bootlake.store import compaction
from logs import allocated, boot, day, write
from stores import bootlake, flipped, part, table


def night(number, *more):
    return write(f"logs/{number}.log", boot(2, (3, allocated("a/b")), *more, start=day(number)))


@pytest.fixture
def remarks():
    return []


@pytest.fixture
def lake(remarks):
    lake = Lake("store", notify=remarks.append)
    for number in range(2):
        lake.ingest(night(number), year=2026)
    return lake


def assert_still_shown(lake, path, data):
    assert path.read_bytes() == data
    with pytest.raises(BootlakeError, match=path.name):
        lake.verify()


@pytest.mark.parametrize("name", ["events", "runs", "_inputs"])
def test_nights_go_on_around_a_damaged_part(lake, remarks, monkeypatch, name):
    monkeypatch.setattr(compaction, "TIDY_ABOVE_PARTS", 2)
    data = (path := flipped(part(lake, name))).read_bytes()
    for number in (2, 3):
        assert lake.ingest(night(number), year=2026).added == 1
    assert any(path.name in each and "store repair" in each for each in remarks)
    with pytest.raises(BootlakeError, match=path.name):
        lake.compact()
    assert len(list(path.parent.iterdir())) == 2  # the sound ones have become one
    assert_still_shown(lake, path, data)
    lake.repair()
    lake.ingest("logs", year=2026)
    lake.verify()
    assert table(lake, "events").height == 4 * 6


def test_nothing_rewrites_a_damaged_part(lake):
    data = (path := flipped(part(lake, "events"))).read_bytes()
    for change in (lake.reparse, lambda: lake.prune(runs="0.log")):
        with pytest.raises(BootlakeError, match=path.name):
            change()
    summary = lake.ingest(night(0, (9, "it has grown")), night(2), year=2026)
    assert (summary.added, summary.replaced) == (1, 0)
    assert [("0.log" in each.path, "repair" in each.reason) for each in summary.failures] == [
        (True, True)
    ]
    assert_still_shown(lake, path, data)


def test_ingest_says_that_a_part_is_missing_though_no_log_has_changed(lake):
    (path := part(lake, "events")).unlink()
    done = bootlake("ingest", "logs/0.log", "--year", "2026", "--store", lake.path)
    assert done.returncode == 0 and path.name in done.stderr and "store repair" in done.stderr


def test_readers_name_a_damaged_part_that_they_open(lake, remarks):
    path = part(lake, "milestones")
    # In its footer, where the library's name stands, no reader notices.
    write(path, path.read_bytes().replace(b"parquet-cpp", b"parquet-cpq"))
    assert lake.info().height and remarks == []
    assert lake.query("milestone_times").height and path.name in remarks[-1]
    assert any(path.name in each for each in lake.check(until=day(1).date()).remarks)
    write(path, path.read_bytes()[:-20])
    with pytest.raises(BootlakeError, match=f"{path.name} is damaged"):
        lake.query("milestone_times")


def test_table_that_cannot_be_exported_costs_no_query_that_can(lake):
    path = part(lake, "traces")
    write(path, path.read_bytes()[:-20])
    with pytest.raises(BootlakeError, match=f"{path.name} is damaged.*table 'delays' failed"):
        lake.export("out")
    assert pl.read_csv("out/service_ips.csv")["allocation_count"].to_list() == [2]


def test_other_readers_can_check_the_pages(lake):
    path = part(lake, "events")
    column = pq.read_metadata(path).row_group(0).column(7)
    data = bytearray(path.read_bytes())
    data[column.dictionary_page_offset + column.total_compressed_size - 1] ^= 1
    with pytest.raises(OSError, match="checksum"):
        pq.read_table(write("copy.parquet", bytes(data)), page_checksum_verification=True)
