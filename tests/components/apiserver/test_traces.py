"""Traces, their steps and their own times."""

from datetime import datetime

from logs import log, trace
from stores import ingested, table


def only_trace(message):
    lake = ingested(log((9, message)))
    return table(lake, "traces").row(0, named=True), table(lake, "trace_steps")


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


def traces_of(messages):
    return table(ingested(log(*((9, each) for each in messages))), "traces")


def test_old_traces_are_filled_from_name_and_url():
    expected = {
        ("Create /apis/apps/v1/namespaces/shop/deployments", ""): (
            (True, "POST", "apps", "deployments", "shop")
        ),
        ("Get", "url:/api/v1/namespaces/shop"): (True, "GET", None, "namespaces", "shop"),
        ("Patch", "url:/api/v1/nodes/n1/status"): (True, "PATCH", None, "nodes", None),
        ("List etcd3: key=/pods", ""): (False, None, None, None, None),
        ("Create etcd3", "audit-id:,key:/a,type:*b,resource:jobs.batch"): (
            (False, None, "batch", "jobs", None)
        ),
        ("Call mutating webhook", "webhook:w,resource:apps/v1, Resource=deployments"): (
            (False, None, "apps", "deployments", None)
        ),
        ("SerializeObject", "audit-id:a,method:GET,url:/api/v1/pods"): (
            (False, None, None, "pods", None)
        ),
    }
    found = traces_of(trace(600, name, fields, "x") for name, fields in expected)
    columns = "is_request", "verb", "api_group", "resource", "namespace"
    assert found[columns].rows() == list(expected.values())


def test_client_cannot_imitate_fields():
    agent = "odd,client:evil,accept:x,verb:FAKE,err:y (28-May-2020 10:00:00.000) (total time: 1ms):"
    layouts = [
        "url:/api/v1/pods,user-agent:{},client:::1",
        "url:/api/v1/pods,user-agent:{},audit-id:a,client:::1,accept:a,url:b,protocol:HTTP/2.0",
        "accept:a,verb:X,audit-id:a,client:::1,protocol:H,resource:pods,scope:cluster,"
        "url:/api/v1/pods,user-agent:{},verb:GET",
    ]
    found = traces_of(trace(600, "Get", fields.format(agent), "x") for fields in layouts)
    expected = agent, "::1", "GET", "/api/v1/pods", datetime(2026, 5, 28, 10, 0, 8, 400000)
    assert found["user_agent", "client_ip", "verb", "url", "started_at"].rows() == [expected] * 3


def test_stream_is_no_slow_request_in_any_query():
    def get(seconds, path):
        return 700, trace(seconds * 1000, "Get", f"url:/api/v1/namespaces/a/{path}", "Read")

    paths = ("pods/b/log", "pods/b/exec", "services/b:80/proxy/x", "configmaps/log", "pods/log")
    lake = ingested(log(*(get(600 - n, path) for n, path in enumerate(paths))))
    assert table(lake, "traces")["is_long_running"].to_list() == [True, True, True, False, False]
    assert lake.query("slow_requests")["duration_ms"].to_list() == [597_000, 596_000]
    assert lake.query("slow_by")["slow_request_count"].sum() == 2
    assert lake.query("slow_time")["self_ms"].sum() == 597_000 + 596_000
    assert lake.sql("SELECT trace_count FROM stalls").item() == 2
