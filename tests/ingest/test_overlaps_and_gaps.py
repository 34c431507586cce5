"""Lines that a log has twice, and lines that it lacks."""

import gzip
import lzma
from pathlib import Path

import pytest

from bootlake import Lake
from logs import allocated, boot, day, flattened, group, lines, log, request, sample, webhook, write
from stores import (
    INDEXES,
    TABLES,
    apart,
    content,
    each_ingested,
    ingested,
    misread,
    rows,
    share_of,
    table,
)
from wrapping import PACKINGS

BUSY = boot(
    1, (5, allocated("a/b")), (6, webhook("a.b", "x")), (7, request(600)), (8, request(700))
)
COUNTED = "events traces trace_steps allocations webhook_failures complaints stalls"
COUNTS = "SELECT " + ", ".join(f"(SELECT count(*) FROM {name})" for name in COUNTED.split())


@pytest.mark.parametrize("batch_bytes", [200, 1 << 20])
def test_log_that_was_appended_to(lake, batch_bytes):
    text = BUSY + "".join(lines(BUSY)[5:]) + log((9, request(800)), version=None)
    summary = lake.ingest(write("a.log", text), batch_bytes=batch_bytes)
    assert lake.sql(COUNTS).row(0) == (14, 3, 3, 1, 1, 1, 0)
    assert summary.warnings[0][1].startswith("4 record(s) repeat earlier ones")


def test_requests_that_race_and_log_the_same_both_count(lake):
    call = [(6, webhook("a.b", "x")), (6.00002, 'E failed calling webhook "a.b": x')]
    assert lake.ingest(write("a.log", boot(1, *call, *call))).warnings == []
    assert lake.sql("SELECT count(*) FROM webhook_failures").item() == 2


def test_trace_that_was_cut_where_the_log_was_appended_to():
    lake = ingested("".join(lines(BUSY)[:-2] + lines(BUSY)[-3:]))
    assert table(lake, "traces")["truncated"].to_list() == [False, False]


def test_tail_beside_its_whole_log():
    tail = "".join(lines(BUSY)[5:]) + log((9, request(800)), version=None)
    write("logs/whole", BUSY), write("logs/tail", flattened(tail))
    stored = []
    for number, order in enumerate([["tail", "whole"], ["whole", "tail"], ["."]]):
        lake = Lake(f"store-{number}")
        summaries = [lake.ingest(f"logs/{name}", labels={"build": "1"}) for name in order]
        assert [path[-4:] for each in summaries for path, _ in each.warnings] == ["tail"]
        stored.append(rows(lake, tables=(*TABLES, *INDEXES)))
        lake.verify()
    assert stored[0] == stored[1] == stored[2]
    assert lake.sql(COUNTS).row(0) == (14, 3, 3, 1, 1, 1, 0)
    assert "each trace counts once" in lake.query("ingest_problems")["reason"].item()
    lake.reparse()
    assert rows(lake, tables=(*TABLES, *INDEXES)) == stored[0]
    lake.prune(runs="whole")
    assert lake.sql(COUNTS).row(0) == (5, 3, 3, 1, 1, 1, 0)


def test_gap_among_rotated_files_hides_only_what_it_may(lake):
    def cluster(night):
        arrivals = (10, allocated("kube-system/dns")), (20, "x"), (60, group("late.io"))
        return lines(boot(1, *arrivals, (200, "the end"), start=day(night)))

    for night in range(12):
        write(f"logs/{night}/kube-apiserver.log", "".join(cluster(night)))
    for night in range(12, 16):
        text = cluster(night)
        write(f"logs/{night}/kube-apiserver.log.2", "".join(text[:5]))
        write(
            f"logs/{night}/kube-apiserver.log",
            "".join(text[6:] if night > 12 else [text[6], text[8]]),
        )
    assert len(lake.ingest("logs", year=2026).warnings) == 4
    assert "there is no kube-apiserver.log.1" in lake.query("ingest_problems")["reason"][0]
    times = lake.query("milestone_times").rows_by_key("milestone", named=True, unique=True)
    assert [
        [times[name][count] for count in ("reached", "missed", "unobserved")]
        for name in ("service:kube-system/dns", "group:late.io")
    ] == [[12, 0, 4], [15, 1, 0]]
    assert lake.query("attention")["detail"].str.head(27).to_list() == [
        "never reached group:late.io"
    ]
    write("bootlake.toml", '[budgets]\n"service:kube-system/dns" = 15')
    assert Lake(lake.path).check(until=day(15, 999), recent="3d").findings.is_empty()


def test_one_log_in_several_files(lake):
    hours = (27, 23), (28, "00"), (28, "02")
    namings = [
        ("a.log-20260528-1779926400.gz", "a.log-2026052901", "a.log"),
        ("a.log.2026-05-28_00", "a.log.2026-05-28_01", "a.log"),
        ("a.log-31052026", "a.log-01062026", "a.log"),
        ("a.txt.1", "a.txt.0", "a.txt"),
        [f"y=2026/m=05/d={d}/h={h}/m=00/PT1H.json" for d, h in hours],
    ]
    texts = apart([sample(2)] * len(namings))
    for number, names in enumerate(namings):
        for name, part in zip(names, (slice(60), slice(60, 120), slice(120, None)), strict=True):
            write(f"logs/{number}/{name}", "".join(lines(texts[number])[part]))
    assert lake.ingest("logs").problems == []
    for number, whole in enumerate(each_ingested(texts)):
        assert content(share_of(lake, Path(f"logs/{number}"))) == content(whole), namings[number]


def test_streams_with_padding_between_and_stray_bytes_after(lake):
    def padded(pack):
        return lambda text: b"".join(
            [pack(text[:999].encode()), bytes(8), pack(b""), pack(text[999:].encode()), bytes(4)]
        )

    forms = {name: padded(PACKINGS[name]) for name in ("gzip", "xz", "bzip2", "zstd")}
    assert misread(forms, sample(2)) == []
    for name, form in forms.items():
        write(f"logs/{name}.log", form(sample(2)))
        write(f"logs/{name}-stray.log", form(sample(2)) + b"\n")
    assert sorted((Path(path).stem, words) for path, words in lake.ingest("logs").warnings) == [
        (f"{name}-stray", "1 byte(s) after the compressed data are left out")
        for name in sorted(forms)
    ]


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress])
def test_damaged_second_stream_is_no_silent_loss(lake, pack):
    second = bytearray(pack(sample(3).encode()))
    second[len(second) // 2] ^= 0xFF
    assert lake.ingest(write("a.log", pack(sample(2).encode()) + second)).failed == 1
