"""The query `summary`, and the sheets that are made of it, on months that are known by heart."""

import json
from datetime import UTC, date, datetime

import polars as pl
import pytest
from openpyxl import load_workbook
from pytest import approx

from ci_nights import ADD_ON, CI
from logs import START, allocated, boot, day, group
from nodes import tasks
from stores import bootlake, shared_fleet

# By the nights after 28 May: the seconds to the CNI, those of a download, and the result.
NIGHTS = {
    0: (40, 10, "passed"),
    1: (50, 10, "passed"),
    2: (60, 10, "failed"),
    3: (None, None, "aborted"),
    **dict.fromkeys(range(4, 14), (50, 10, "passed")),
    **dict.fromkeys(range(14, 30), (80, 15, "passed")),
    30: (None, None, "failed"),
    70: (80, 15, "passed"),  # in August, after a month with no build
}


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    logs = {}
    builds = [("aio", night, *own) for night, own in NIGHTS.items()] + [("=b", 5, 20, 1, "passed")]
    for job, night, cni_s, download_s, result in builds:
        folder, start = f"{job}/{night}", day(night)
        facts = {"job": job, "build": str(night), "result": result}
        facts["started_at"] = start.replace(tzinfo=UTC).isoformat()
        logs[f"{folder}/bootlake-build.json"] = json.dumps(facts)
        if cni_s:
            records = (5, allocated("kube-system/kube-dns")), (cni_s, group("cilium.io"))
            logs[f"{folder}/kube-apiserver.log"] = boot(2, *records, start=start, pid=cni_s)
            zero = (start - START).total_seconds()
            edges = (zero - 5 - download_s, "Download"), (zero - 5, "Start"), (zero, None)
            logs[f"{folder}/console.txt"] = tasks(*edges)
    return shared_fleet(tmp_path_factory.mktemp("months"), logs)


def test_each_job_and_month_has_its_counts_times_and_change(months):
    rows = (
        months.query("summary").drop("cohort", "first_day", "last_day", "done_count", "done").rows()
    )
    phase, nothing = "service:kube-system/kube-dns -> group:cilium.io", (None,) * 6
    assert rows == [
        ("=b", date(2026, 6, 1), 1, 0, 0, 1, 20, 20, *nothing),
        ("aio", date(2026, 5, 1), 4, 1, approx(1 / 3), 3, 50, 59, *nothing),
        (
            "aio",
            date(2026, 6, 1),
            27,
            1,
            approx(1 / 27),
            26,
            80,
            80,
            30,
            0.6,
            phase,
            30,
            "Download",
            5,
        ),
        ("aio", date(2026, 8, 1), 1, 0, 0, 1, 80, 80, *nothing),
    ]


def test_weeks_begin_on_monday_and_since_changes_nothing_that_a_period_is_compared_with(months):
    chosen = {"where": {"job": "aio"}, "until": "2026-06-14"}
    weeks = months.query("summary", {"period": "week"}, **chosen)
    assert weeks["period", "build_count", "change_s"].rows() == [
        (date(2026, 5, 25), 4, None),
        (date(2026, 6, 1), 7, 0),
        (date(2026, 6, 8), 7, 30),
    ]
    june = months.query("summary", since="2026-06-20", until="2026-06-30", baseline_days=2)
    assert june["first_day", "build_count", "change_s"].rows() == [(date(2026, 6, 20), 8, 30)]


def test_workbook_opens_on_a_summary_that_has_the_figures_of_the_csv_file(months):
    options = "--store", months.path, "--until", "2026-06-27"
    assert bootlake("export", "month.xlsx", *options).returncode == 0
    assert bootlake("query", "summary", "-o", "summary.csv", *options).returncode == 0
    book, csv = load_workbook("month.xlsx"), pl.read_csv("summary.csv")
    assert book.sheetnames[:3] == ["Summary", "Changes", "Time spent"]
    headings, *rows = book.active.rows
    columns = {cell.value: [row[n] for row in rows] for n, cell in enumerate(headings)}
    assert not any("_" in heading for heading in columns)
    assert [(cell.value, cell.data_type) for cell in columns["Job"]][:2] == [
        ("=b", "s"),
        ("aio", "s"),
    ]
    assert columns["Month"][1].value == datetime(2026, 5, 1)
    for heading, name, number_format in (
        ("Failure rate", "failure_rate", "0.0%"),
        ("Total time, median (s)", "total_p50_s", "#,##0.0"),
    ):
        assert [cell.value for cell in columns[heading]] == approx(csv[name].to_list())
        assert {cell.number_format for cell in columns[heading]} == {number_format}

    def charted(series):
        sheet, cells = series.val.numRef.f.split("!")
        return [cell.value for (cell,) in book[sheet.strip("'")][cells.replace("$", "")]]

    totals, failures = (list(map(charted, chart.series)) for chart in book.active._charts)
    assert totals == [[None, 50], [20, 80]]
    assert failures == [[None, approx(1 / 3)], [0, approx(1 / 27)]]
    # No `nightly` has kept them, and they are there all the same.
    changes = [row[:3] for row in book["Changes"].values]
    assert ("aio", datetime(2026, 6, 11), "slower") in changes


def test_failed_builds_do_not_cut_a_flaky_jobs_total_time_short(lake):
    ci = CI()
    ci.nights(range(12), builds=2)
    ci.nights(range(12), builds=1, hangs=True, result="FAILURE")
    lake.ingest("logs")
    june = lake.query("summary", until=day(11).date()).row(-1, named=True)
    assert (june["done"], june["done_count"], june["cluster_count"]) == (ADD_ON, 16, 24)
    assert june["total_p50_s"] == approx(56, abs=2)
