"""Records, kinds, templates, attributes and traces, from a few lines each."""

import json
from datetime import datetime

import polars as pl
import pytest
from bootlake.components.apiserver.meanings import meanings
from bootlake.components.apiserver.recognition import MARKERS

from bootlake.components.apiserver.rules import RULES
from logs import flattened, log, trace
from stores import ingested, table


def meaning(message):
    return meanings(pl.Series([message])).row(0, named=True)


def events(text):
    return table(ingested(log() + text), "events")[3:]


def only_trace(message):
    lake = ingested(log((9, message)))
    return table(lake, "traces").row(0, named=True), table(lake, "trace_steps")


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.kind)
def test_rule_matches_its_samples(rule):
    found = meanings(pl.Series(list(rule.samples)))
    assert found.select("kind", "subject").rows() == [(rule.kind, s) for s in rule.samples.values()]
    if rule.apiserver_only:  # or the search that precedes parsing would pass the file by
        assert all(any(marker in text.encode() for marker in MARKERS) for text in rule.samples)


@pytest.mark.parametrize(
    "message",
    [
        "Version: unknown",
        "saw Serving securely on x",
        '"[graceful-termination] waiting for shutdown"',
    ],
)
def test_lookalikes_are_other(message):
    assert meaning(message)["kind"] == "other"


@pytest.mark.parametrize(
    ("message", "template"),
    [
        (
            "dial tcp 10.1.2.3:443 and [fd00::1]:6443 or fd00:10::b3",
            "dial tcp <ip> and <ip> or <ip>",
        ),
        ("took 1m2.5s,  then\n\t12µs for 3 items", "took <n>, then <n> for <n> items"),
        ("pod coredns-5d78c9869d-x2v7k of v1beta1", "pod coredns-<id> of v1beta1"),
        ("uid 9ea0b653-1a54-47fd-a9fc-b8a6714303b2 at 0xc00512fad8", "uid <id> at <id>"),
        ("expired 2026-05-28T00:36:01Z on np0038123", "expired <time> on <id>"),
        ('failed calling webhook "hook-1.a": 503', 'failed calling webhook "hook-1.a": <n>'),
        ('"Unhandled Error" err="lost 3" logger="UnhandledError"', "lost <n>"),
        ("Observed a panic: nil\ngoroutine 7 [running]:\nmain.f(0x1)", "Observed a panic: nil"),
        ('Trace[81]: "Update" verb:PUT (28-May-2026 00:36:10.100)', 'Trace "Update"'),
    ],
)
def test_template(message, template):
    assert meaning(message)["template"] == template


@pytest.mark.parametrize(
    ("pairs", "attrs"),
    [
        (r'err="a \"b\" \\n\n" n=3', {"err": 'a "b" \\n\n', "n": "3"}),
        (r'v="é\x01\a\U0001f600\xc2\xb5"', {"v": "é\x01\a😀µ"}),
        (
            'm=map[a:[1 2] b:x] s=&{A:1 B:x} j={"k":"} ="}',
            {"m": "map[a:[1 2] b:x]", "s": "&{A:1 B:x}", "j": '{"k":"} ="}'},
        ),
        ('err=<\n\tone\n\t two > x\n > logger="x"', {"err": "one\n two > x", "logger": "x"}),
        ('err=< one two > logger="x"', {"err": "one two", "logger": "x"}),
        ('a=<nil> b="" a-b.c=1', {"a": "<nil>", "b": None, "a-b.c": "1"}),
        ("k=1 k=2", {"k": "2"}),
        ("is not a pair k=1", None),
    ],
)
def test_attributes(pairs, attrs):
    assert meaning(f'"a \\"message\\"" {pairs}')["attrs"] == attrs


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


@pytest.mark.parametrize(
    ("ending", "end_kind"),
    [
        ("panic: boom\n\ngoroutine 1 [running]:\nmain.main()\n", "fatal"),
        ("Error: context deadline exceeded\n", "fatal"),
        ("error: connection closed\n", "unknown"),
        (log((2, "E Observed a panic: x\ngoroutine 7 [running]:\nf()"), version=None), "unknown"),
    ],
)
def test_how_a_run_ends(ending, end_kind):
    assert table(ingested(log() + ending), "runs")["end_kind"].item() == end_kind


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


def test_newline_in_a_steps_error_and_a_foreign_line_inside_a_trace():
    found, steps = only_trace(
        'Trace[7]: "Create" url:/api/v1/pods (28-May-2026 10:00:08.000) (total time: 1000ms):\n'
        'Trace[7]: ---"Write" len:3,err:first,key:x\n'
        "second 5ms (10:00:01.000) line 900ms (10:00:08.900)\n"
        "foreign\n"
        'Trace[7]: ---"Late" -3ms (10:00:08.950)\n'
        "Trace[7]: [1s] [1s] END"
    )
    assert steps.select("name", "duration_ms", "self_ms").rows() == [
        ("Write", 900, 900),
        ("Late", -3, 0),
    ]
    assert steps["fields"][0] == {"len": "3", "err": "first,key:x\nsecond 5ms (10:00:01.000) line"}
    assert (found["unattributed_ms"], found["truncated"]) == (100, False)


def test_consecutive_spans_are_not_charged_for_each_other():
    _, steps = only_trace(
        'Trace[7]: "Create" (28-May-2026 10:00:07.699) (total time: 1301ms):\n'
        'Trace[7]: ["first" 1301ms (10:00:07.699)]\n'
        'Trace[7]: ["second" 701ms (10:00:08.299)\n'
        'Trace[7]:  ["inner" 601ms (10:00:08.399)]]\n'
        "Trace[7]: [1.301s] [1.301s] END"
    )
    assert steps.select("depth", "parent_step", "self_ms").rows() == [
        (0, None, 600),
        (0, None, 100),
        (1, 2, 601),
    ]


def test_trace_without_end_is_truncated():
    found, _ = only_trace('Trace[7]: "Get" (28-May-2026 10:00:08.000) (total time: 1000ms):')
    assert (found["truncated"], found["duration_ms"], found["unattributed_ms"]) == (
        True,
        1000,
        1000,
    )


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        (
            "Create /apis/apps/v1/namespaces/shop/deployments",
            "",
            (True, "POST", "apps", "deployments", "shop"),
        ),
        ("Get", "url:/api/v1/namespaces/shop", (True, "GET", None, "namespaces", "shop")),
        ("Patch", "url:/api/v1/nodes/n1/status", (True, "PATCH", None, "nodes", None)),
        ("List etcd3: key=/pods", "", (False, None, None, None, None)),
        (
            "Create etcd3",
            "audit-id:,key:/a,type:*b,resource:jobs.batch",
            (False, None, "batch", "jobs", None),
        ),
        (
            "Call mutating webhook",
            "webhook:w,resource:apps/v1, Resource=deployments",
            (False, None, "apps", "deployments", None),
        ),
        (
            "SerializeObject",
            "audit-id:a,method:GET,url:/api/v1/pods",
            (False, None, None, "pods", None),
        ),
    ],
)
def test_old_traces_are_filled_from_name_and_url(name, fields, expected):
    found, _ = only_trace(trace(600, name, fields, "x"))
    assert (
        tuple(found[k] for k in ("is_request", "verb", "api_group", "resource", "namespace"))
        == expected
    )


@pytest.mark.parametrize(
    "fields",
    [
        "url:/api/v1/pods,user-agent:{},client:::1",
        "url:/api/v1/pods,user-agent:{},audit-id:a,client:::1,accept:a,url:b,protocol:HTTP/2.0",
        "accept:a,verb:X,audit-id:a,client:::1,protocol:H,resource:pods,scope:cluster,url:/api/v1/pods,user-agent:{},verb:GET",
    ],
)
def test_client_cannot_imitate_fields(fields):
    agent = "odd,client:evil,accept:x,verb:FAKE,err:y (28-May-2020 10:00:00.000) (total time: 1ms):"
    found, _ = only_trace(trace(600, "Get", fields.format(agent), "x"))
    assert [found[k] for k in ("user_agent", "client_ip", "verb", "url")] == [
        agent,
        "::1",
        "GET",
        "/api/v1/pods",
    ]
    assert found["started_at"] == datetime(2026, 5, 28, 10, 0, 8, 400000)


def test_address_that_is_cut_off_is_not_an_allocation():
    lake = ingested(
        log((1, '"allocated clusterIPs" service="a/b" clusterIPs={"IPv4":"10.96.0.1'))[:-1]
    )
    assert table(lake, "allocations").is_empty()
    assert "cut off" in table(lake, "sources")["reason"].item()
