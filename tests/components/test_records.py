"""Which lines make a record."""

import json
from datetime import datetime

from logs import flattened, log
from stores import ingested, table


def events(text):
    return table(ingested(log() + text), "events")[3:]


def test_quoted_header_starts_no_record():
    quoted = "I0528 10:00:00.000000       1 a.go:1] Version: v1.2.3"
    messages = [f"saw {quoted}", f'"x" err="{quoted}"', f'"x" err="a\\n{quoted}"']
    assert events(log(*((1, m) for m in messages), version=None))["message"].to_list() == messages


def test_stack_dump_stays_with_its_record():
    stack = (
        "\ngoroutine 1 [running]:\nmain.main()\n\t/src/main.go:43 +0xcd\n\ngoroutine 2 [idle]:\nf()"
    )
    found = events(log((1, "E Observed a panic: x" + stack), (2, "F gone" + stack), version=None))
    assert found["message"].to_list() == ["Observed a panic: x" + stack, "gone" + stack]


def test_flattened_log_keeps_its_panic_and_its_etcd_lines():
    etcd = '{"level":"warn","ts":"2026-05-28T10:00:01.5Z","msg":"retrying"}\n'
    text = log() + etcd + log((2, "x"), version=None) + "panic: a\n\ngoroutine 1 [running]:\nf()"
    lake = ingested(flattened(text))
    assert table(lake, "runs")["end_kind"].item() == "fatal"
    line = table(lake, "events").filter(kind="etcd_client").select("format", "severity", "ts")
    assert line.rows() == [("bare", "warning", datetime(2026, 5, 28, 10, 0, 1, 500000))]


def test_json_record_is_written_as_klog_would():
    record = {
        "ts": 1779962401000.5,
        "caller": "a/b.go:7",
        "msg": "Sync",
        "pod": {"name": "p", "namespace": "n"},
    }
    record |= {"n": 3, "list": ["a b"], "text": "one\ntwo", "err": 'no "way"'}
    (event,) = events(json.dumps(record) + "\n").to_dicts()
    assert (
        event["message"]
        == '"Sync" err="no \\"way\\"" pod="n/p" n=3 list=["a b"] text=<\n\tone\n\ttwo\n >'
    )
    assert (event["format"], event["severity"], event["caller"]) == ("json", "error", "b.go:7")
    assert event["ts"] == datetime(2026, 5, 28, 10, 0, 1, 500)
