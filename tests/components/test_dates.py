"""The year and the zone."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from logs import log, recording, request, write
from stores import apart, bootlake, each_ingested, fleet, ingested, table
from wrapping import cri, dump, each_line, iso, timestamps

TRACED_IN_2019 = timestamps(log((1, request(600)), start=datetime(2019, 5, 28)))


def run(lake):
    return table(lake, "runs").select("started_at", "year_from", "utc_offset_s").row(0)


def with_mtime(path, text, *moment):
    stamp = datetime(*moment, tzinfo=UTC).timestamp()
    os.utime(write(path, text), (stamp, stamp))
    return path


@pytest.mark.parametrize(
    ("year", "cases"),
    [
        (
            2021,
            [
                (TRACED_IN_2019, "2022-05-28", 2019, "log"),
                (timestamps(log(pid=2)), "2022-05-28", 2026, "wrapper"),
                (dump(log(pid=3)), "2022-05-28", 2026, "wrapper"),
                (log(pid=4), "2022-05-28", 2021, "option"),
            ],
        ),
        (
            None,
            [
                (log(), "night/2022/05/28", 2022, "path"),
                (log(pid=2), "job-20220529", 2022, "path"),
                (log(pid=3), "build-1748392022052812345", 2023, "sidecar"),
            ],
        ),
    ],
)
def test_first_evidence_of_the_year_wins(lake, year, cases):
    for number, (text, folder, *_) in enumerate(cases):
        write(f"logs/{number}/started.json", '{"timestamp": 1685268000}')
        write(f"logs/{number}/{folder}/a.log", text)
    lake.ingest(Path("logs").rglob("a.log"), year=year)
    found = table(lake, "runs").sort("path")["started_at", "year_from"].rows()
    assert [(started.year, source) for started, source in found] == [case[2:] for case in cases]


def test_mtime_gives_the_latest_year_that_fits(lake):
    cases = [
        (datetime(2021, 5, 28, 10), (2021, 5, 27, 11)),
        (datetime(2020, 5, 28, 10), (2021, 5, 27, 9)),
        (datetime(2021, 12, 31, 23), (2022, 1, 1)),
        (datetime(2020, 2, 29), (2023, 6, 1)),
    ]
    paths = [with_mtime(f"{n}/a.log", log(start=a, pid=n), *b) for n, (a, b) in enumerate(cases)]
    assert lake.ingest(paths).year_from_mtime == 4
    found = table(lake, "runs").sort("path")["started_at", "year_from", "utc_offset_s"]
    assert found.rows() == [(start, "mtime", 0) for start, _ in cases]


def test_folder_of_new_years_day_holds_last_years_log(lake):
    lake.ingest(write("2026-01-01/a.log", log(start=datetime(2000, 12, 31, 23))))
    assert run(lake)[0].year == 2025


@pytest.mark.parametrize(
    "start",
    [datetime(2023, 12, 31, 23, 59), datetime(2023, 2, 28, 23, 59), datetime(2024, 2, 28, 23, 59)],
)
def test_times_run_on_across_midnight(start):
    seconds = [0, 0, 0, 120, 86400 + 120]
    lake = ingested(log(*((s, "x") for s in seconds[3:]), start=start), year=start.year)
    assert table(lake, "events")["ts"].to_list() == [start + timedelta(seconds=s) for s in seconds]


def test_year_that_has_no_29_february_is_not_used_silently(lake):
    path = with_mtime("a.log", log(start=datetime(2024, 2, 29)), 2025, 1, 1)
    summary = lake.ingest(path, year=2025)
    assert "29 February" in summary.warnings[0][1]
    assert run(lake)[:2] == (datetime(2024, 2, 29), "mtime")


def test_pasted_logs_keep_their_own_years_and_lend_them():
    starts = [datetime(2026, 8, 1), datetime(2024, 3, 1), datetime(2024, 3, 2)]
    text = log((1, request(600)), start=starts[0]) + log((1, request(600)), start=starts[1])
    runs = table(ingested(text + log(start=starts[2])), "runs").sort("run_name")
    assert runs["started_at"].to_list() == starts


@pytest.mark.parametrize(("tz", "offset"), [("America/New_York", -4 * 3600), ("+05:45", 20700)])
def test_zone_option(tz, offset):
    lake = fleet({"a": log((1, request(600)))}, tz=tz)
    start = datetime(2026, 5, 28, 10) - timedelta(seconds=offset)
    assert run(lake) == (start, "log", offset)
    assert table(lake, "traces")["started_at"].item() == start + timedelta(milliseconds=400)


def test_zone_in_the_log_beats_the_option():
    old = 'Trace[7]: "Get" (started: 2026-05-28 10:00:00.4 +0530 IST m=+1) (total time: 600ms):'
    texts = [
        log((1, old)),
        log() + '{"level":"warn","ts":"2026-05-28T10:15:01.5+0530","msg":"x"}\n',
        log() + '{"ts":1779942601000.5,"msg":"x","v":0}\n',
        each_line(lambda line, t: f"{iso(t - timedelta(minutes=330))} {line}")(log()),
    ]
    found = [run(own)[::2] for own in each_ingested(apart(texts), tz="UTC")]
    assert found == [(datetime(2026, 5, 28, 4, 30), 19800)] * 4


def test_console_that_prints_a_log_later_gives_no_zone():
    def printed(time, *records):
        later = each_line(lambda line, _: f"2026-12-25T{time}Z {line}")
        return later(log(*records, start=datetime(2026, 12, 25, 10)))

    texts = printed("11:00:05", (60, "x"), (120, "y")), printed("10:30:02"), printed("11:00:30")
    found = [run(own) for own in each_ingested(apart(texts))]
    assert found == [(datetime(2026, 12, 25, 10), "wrapper", 0)] * 3


def test_json_log_needs_no_option():
    assert run(ingested(recording("v1.30.3-json")))[:2] == (
        datetime(2026, 12, 25, 9, 59, 15, 552597),
        "log",
    )


def test_full_date_of_the_same_day_anywhere_in_the_file():
    years = {
        "2021/05/28 10:00:01 http: TLS handshake error": 2021,
        "a cert (2021-05-28 09:00:00 +0000 UTC to 2022-05-28 09:00:00 +0000 UTC)": 2021,
        "the certificate expires on 2022-05-28": None,
        "object {CreationTimestamp:2021-05-28 07:00:00}": None,
        "Fri May 28 10:10:00 UTC 2021": 2021,
        "built on 2021-05-20": None,
    }
    found = each_ingested(apart(f"{log()}{beside}\n" for beside in years))
    for own, (beside, year) in zip(found, years.items(), strict=True):
        started_at, year_from, _ = run(own)
        assert year_from == ("printed" if year else "mtime"), beside
        assert not year or started_at.year == year


def test_year_that_one_run_of_a_journal_shows_holds_across_new_year():
    starts = [datetime(2020, 12, 31, 23), datetime(2021, 1, 1, 1), datetime(2021, 9, 9)]
    text = "".join(
        f"{start:%b %d %H:%M:%S} n1 kube-apiserver[{pid}]: {line}\n"
        for pid, start in enumerate(starts, 7)
        for line in log(*[(1, request(600))] * (pid == 8), start=start, pid=pid).splitlines()
    )
    assert sorted(table(ingested(text), "runs")["started_at"]) == starts


def test_ingest_says_when_it_takes_a_zone_to_be_utc(lake):
    write("logs/plain.log", log())
    write("logs/wrapped.log", cri(log(pid=2)))
    write("logs/json.log", '{"ts":1779962400000.5,"msg":"Using reconciler: lease","v":0}')
    done = bootlake("ingest", "logs", "--store", lake.path)
    assert "the zone of 1 run is taken to be UTC" in done.stdout
    assert lake.ingest("logs", tz="UTC").zone_assumed == 0
