"""No file, setting or time gives a traceback, and a bad one costs only itself."""

import json
from datetime import timedelta

import polars as pl
import pytest

from bootlake import Lake
from bootlake.errors import UsageError
from control_plane import audited, etcd, zap
from logs import CLASSES, SERVING, START, boot, day, lines, log, write
from stores import apart, each_ingested, ingested, sizes, table

INVENTORY = "all:\n  vars:\n    zuul:\n      build: b\n      job: {}\n"
NEST = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        ("zuul-info/inventory.yaml", NEST + INVENTORY.format("*a29"), None),
        (
            "zuul-info/inventory.yaml",
            INVENTORY.format("[" * 500 + "]" * 500),
            "nested more than 100",
        ),
        ("zuul-info/inventory.yaml", INVENTORY.format("x" * (5 << 20)), "limit of 2 MiB"),
        ("finished.json", '{"result": "SUCCESS"}' + " " * (17 << 20), "limit of 16 MiB"),
        ("started.json", '{"timestamp": 253402300000}', None),
        ("prowjob.json", '{"status": {"startTime": "0001-01-01T00:00:00Z"}}', None),
    ],
    ids=["aliases", "depth", "large yaml", "large json", "year 9999", "year 1"],
)
def test_sidecar_has_limits(lake, name, text, warning):
    write(f"e2e/1/{name}", text)
    write("e2e/1/kube-apiserver.log", boot(1))
    summary = lake.ingest("e2e", year=2026)
    assert (summary.added, summary.failures) == (1, [])
    assert [warning in what for _, what in summary.warnings] == [True] * bool(warning)
    assert set(table(lake, "builds")["started_at"]) <= {START}
    assert set(table(lake, "runs")["job"]) <= {None, "e2e"}


def test_times_of_audit_and_etcd(lake):
    plain = audited(0)
    ahead = audited(1).replace("T10:00", "T15:30").replace('Z"', '+05:30"')
    old = json.loads(audited(2))
    old["timestamp"] = old.pop("requestReceivedTimestamp")
    del old["stageTimestamp"]
    odd = [audited(3).replace("2026-05-28T", year) for year in ("0001-01-01T", "9999-12-31T")]
    write("logs/audit.log", "".join([plain, ahead, json.dumps(old) + "\n", *odd]))
    write("logs/etcd.log", etcd(zap(1, "late").replace("2026-", "9999-")))
    assert lake.ingest("logs").failures == []
    assert table(lake, "requests").sort("received_at")["received_at", "duration_ms"].rows() == [
        (day(0, 0), 10),
        (day(0, 1), 10),
        (day(0, 2), None),
    ]
    assert table(lake, "component_logs")["ended_at"].max() == day(0, 2)


def test_csv_with_a_stray_carriage_return_or_an_open_quote():
    rows = [f"2026-05-28 10:00:00.000,{line.strip()}" for line in lines(log((1, "a\rb")))[1:2]]
    rows += ["2026-05-28 10:00:01.000,W0528 10:00:01.000000 1 a.go:1] 502\rBad", 'x,"open']
    lake = ingested("\n".join(["@timestamp,@message", *rows]), year=2026)
    assert "502 Bad" in table(lake, "events")["message"]


def test_many_servers_that_start_at_once_in_one_file():
    logs = (lines(boot(1, (2, CLASSES), start=day(0, n / 1000))) for n in range(150))
    named = [(x[1:21], f"api-{n} | {x}") for n, own in enumerate(logs) for x in own]
    named.sort(key=lambda each: each[0])
    assert sizes(ingested("".join(line for _, line in named))) == [6] * 150


def as_csv(entries):
    return pl.json_normalize(entries).with_columns(textPayload=None).write_csv()


def test_export_of_gke_that_is_not_read_is_named(lake):
    text = "---\ninsertId: a\njsonPayload:\n  message: x\n"
    assert "GKE's Cloud Logging" in lake.ingest(write("a.yaml", text)).failures[0].reason


@pytest.mark.parametrize("lines_of", [json.dumps, as_csv, lambda x: "\n".join(map(json.dumps, x))])
def test_export_of_gke(lines_of):
    def entry(second, severity, message):
        return {
            "jsonPayload": {"message": message, "pid": "11"},
            "resource": {"labels": {"component_name": "apiserver", "cluster_name": "a"}},
            "timestamp": f"{START.replace(year=2024) + timedelta(seconds=second):%FT%T.%f}Z",
            "severity": severity,
            "sourceLocation": {"file": "server.go", "line": "148"},
        }

    entries = [
        entry(2, "WARNING", "x"),
        entry(1, "INFO", SERVING),
        entry(0, "INFO", "Version: v1.30.1"),
    ]
    events = table(ingested(lines_of(entries)), "events")
    assert events["kind", "severity", "pid", "caller"].rows() == [
        (kind, severity, 11, "server.go:148")
        for kind, severity in [("version", "info"), ("serving", "info"), ("other", "warning")]
    ]
    assert events["ts"][0] == START.replace(year=2024)


def test_whose_end_it_is():
    stopped = (2, "Stopped listening on :1"), (3, "E leaderelection lost")
    expected = {
        "$ helm install shop\nError: unknown flag: --x\n": "unknown",
        "+ go test ./...\npanic: test timed out\n": "unknown",
        "SIGABRT: abort\nPC=0x1 m=0\n\ngoroutine 0 [idle]:\nmain.main()\n": "fatal",
        log((3, 'E "leaderelection lost"'), version=None): "fatal",
        log(*stopped, version=None): "shutdown",
    }
    found = each_ingested(apart(boot(1) + ending for ending in expected))
    before = [table(own, "runs")["end_kind"].item() for own in found]
    Lake(found[0].path).reparse()
    after = [table(own, "runs")["end_kind"].item() for own in found]
    assert before == after == list(expected.values())


@pytest.mark.parametrize(
    "text",
    [
        'store = "~nosuchuser/x"',
        'query_folders = ["~nosuchuser/x"]',
        "label_from = ['(?P<a>x{99999999999})']",
        "a = " + "[" * 2000 + "]" * 2000,
        'store = "a\\u0000b"',
    ],
    ids=["store", "folder", "pattern", "depth", "nul"],
)
def test_mistake_in_the_settings_gives_a_message(text):
    with pytest.raises(UsageError):
        Lake(config=write("c.toml", text)).ingest(write("a.log", log()))
