"""What people download from a console."""

import csv
import io
import json
import random

import pytest

from logs import sample, write
from stores import clean, ingested, misread, plain, sizes, table
from wrapping import epoch, iso, timed

LINES = list(timed(sample(2)))


def as_csv(names, rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows([names, *rows])
    return text.getvalue()


def insights_time(t):
    return f"{t:%Y-%m-%d %H:%M:%S.%f}"[:-3]


def events(lines, **more):
    return [{"timestamp": int(epoch(t) * 1e3), "message": line, **more} for line, t in lines]


EXPORTS = {
    "insights-csv": lambda lines: as_csv(
        ["@timestamp", "@message"], [(insights_time(t), line) for line, t in reversed(lines)]
    ),
    "insights-csv-ties-forward": lambda lines: as_csv(
        ["@timestamp", "@message"],
        sorted(((insights_time(t), line) for line, t in lines), key=lambda r: r[0], reverse=True),
    ),
    "log-analytics": lambda lines: (
        "\ufeff"
        + as_csv(
            ["TimeGenerated [UTC]", "Level", "Message", "PodName"],
            [
                (f"{t:%-m/%-d/%Y, %-I:%M:%S.%f}"[:-3] + f" {t:%p}", line[0], line, "a")
                for line, t in lines
            ],
            quoting=csv.QUOTE_ALL,
        )
    ),
    "spreadsheet": lambda lines: as_csv(
        ["log_s", "TimeGenerated"],
        [(line, f"{t:%d.%m.%Y %H:%M}") for line, t in lines],
        delimiter=";",
    ).encode("utf-16"),
    "spaces": lambda lines: (
        "n, message \n" + "".join(f"1, {as_csv([line], [])}" for line, _ in lines)
    ),
    "messages-alone": lambda lines: as_csv(["message"], [[line] for line, _ in reversed(lines)]),
    "get-log-events": lambda lines: json.dumps(
        {"events": events(lines), "nextForwardToken": "f/1"}, indent=4
    ),
    "two-pages": lambda lines: "".join(
        json.dumps({"nextToken": "a", "events": events(page)}) + "\n"
        for page in (lines[:99], lines[99:])
    ),
    "get-query-results": lambda lines: json.dumps(
        {
            "results": [
                [
                    {"field": "@timestamp", "value": insights_time(t)},
                    {"field": "@message", "value": line},
                ]
                for line, t in reversed(lines)
            ]
        }
    ),
    "list": lambda lines: json.dumps(
        [{"TimeGenerated": iso(t), "Message": line} for line, t in lines], indent=1
    ),
    "event-hubs": lambda lines: json.dumps(
        {"records": [{"time": iso(t), "properties": {"log": line}} for line, t in lines]}
    ),
    "loki-api": lambda lines: json.dumps(
        {
            "status": "success",
            "data": {
                "resultType": "streams",
                "result": [
                    {
                        "stream": {"a": "b"},
                        "values": [[f"{epoch(t) * 1e9:.0f}", line] for line, t in reversed(lines)],
                    }
                ],
            },
        }
    ),
}


def test_export_gives_the_rows_of_the_plain_log():
    forms = {name: lambda text, own=own: own(list(timed(text))) for name, own in EXPORTS.items()}
    assert misread(forms, sample(2)) == []


def test_rows_in_no_order():
    rows = [(insights_time(t), line) for line, t in LINES]
    random.Random(1).shuffle(rows)
    lake, expected = ingested(as_csv(["@timestamp", "@message"], rows)), clean("lines")
    assert table(lake, "runs").drop("path", "run_name").to_dicts() == expected["runs"]
    for name in ("traces", "trace_steps"):
        assert sorted(table(lake, name)["duration_ms"]) == sorted(
            r["duration_ms"] for r in expected[name]
        )


def test_streams_are_logs_and_a_row_can_hold_a_whole_record():
    records = sample(3).replace("\nTrace[", "\0Trace[").splitlines()
    rows = [("a", line) for line, _ in LINES] + [
        ("b", each.replace("\0", "\n")) for each in records
    ]
    lake = ingested(as_csv(["@logStream", "@message"], rows))
    assert sizes(lake) == [152, 177]
    assert plain(lake, "SELECT min(line_number) FROM events GROUP BY run_id ORDER BY 1").rows() == [
        (2,),
        (len(LINES) + 2,),
    ]


@pytest.mark.parametrize(("first", "day"), [("5/3/2021", "0305"), ("5/3/2021", "0503")])
def test_year_of_a_date_in_the_users_own_way(first, day):
    rows = [(f"{first}, 10:00:00.000 AM", f"I{day} 10:00:00.000001 1 a.go:1] Version: v1.20.1")]
    (run,) = table(
        ingested(as_csv(["TimeGenerated [Local Time]", "Message"], rows)), "runs"
    ).to_dicts()
    assert f"{run['started_at']:%Y%m%d}" == f"2021{day}"


def test_cut_off_document_keeps_what_came_before(lake):
    summary = lake.ingest(
        write("a.json", json.dumps({"events": events(LINES[:50])}, indent=2)[:-60])
    )
    assert sizes(lake) == [49] and "cut off" in summary.warnings[0][1]
