"""Each query: a few made-up records in, and rows out that were worked out on paper."""

import re
from datetime import date, datetime, timedelta

import duckdb
import pytest
from pytest import approx

from bootlake import Lake
from bootlake.query import catalogue
from ci_nights import CI
from logs import (
    CLASSES,
    ROOT,
    SERVING,
    allocated,
    boot,
    day,
    group,
    log,
    request,
    trace,
    webhook,
    write,
)
from stores import fleet, shared_fleet

DNS = allocated("kube-system/kube-dns", "10.96.0.10")


QUERIES = catalogue.shipped()


def pick(frame, *columns):
    return frame.select(columns).rows()


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Four healthy runs, and one of each kind that could bend a statistic."""
    logs = {f"ok{n}": boot(n, (10 * n, DNS), (100, "idle"), start=day(n)) for n in (1, 2, 3, 4)}
    logs |= {
        "lacks": boot(5, (100, "idle"), start=day(5), host="192.0.2.5"),
        "short": boot(3, start=day(6), version="v1.31.0"),
        "died": log((1, "F no etcd at 10.0.0.1"), start=day(7)),
        "old": boot(3, (100, "idle"), start=day(8), version="v1.20.3"),
        "restart": log((50, SERVING), (51, CLASSES), start=day(9)),
        "fragment": log((0, "x"), (70, SERVING), (90, DNS), start=day(10), version=None),
    }
    return shared_fleet(tmp_path_factory.mktemp("mixed"), logs, label_from=r"/(?P<kind>ok)\d$")


def test_overview(mixed):
    assert pick(
        mixed.query("overview"),
        "version",
        "start_kind",
        "end_kind",
        "run_count",
        "untraced_run_count",
    ) == [
        ("v1.20.3", "bootstrap", "unknown", 1, 0),
        ("v1.30.3", "bootstrap", "unknown", 5, 0),
        ("v1.30.3", "existing", "unknown", 1, 0),
        ("v1.30.3", "unknown", "fatal", 1, 0),
        ("v1.31.0", "bootstrap", "unknown", 1, 1),
        (None, "fragment", "unknown", 1, 1),
    ]


def test_run_summary_does_not_take_no_traces_for_none_slow(mixed):
    found = pick(
        mixed.query("run_summary"),
        "run_name",
        "serving_s",
        "dns_service_s",
        "slow_request_count",
        "error_count",
    )
    assert [found[n] for n in (1, 5, 6)] == [
        ("ok2", 2, 20, 0, 0),
        ("short", 3, None, None, 0),
        ("died", None, None, 0, 1),
    ]


def test_milestone_times(mixed):
    # Serving at 1 2 3 3 3 4 5. For DNS, `lacks` and `died` miss it; `short` and `old` cannot tell.
    assert mixed.query("milestone_times").drop("job", "cohort").rows() == [
        ("serving", 7, 1, 0, 3, 4.7, 5),
        ("service:kube-system/kube-dns", 4, 2, 2, 25, 38.5, 40),
    ]


def test_milestone_that_too_few_reach_is_not_missed():
    logs = {f"{n}": boot(2, *[(10, DNS)] * (n < 3), (100, "idle"), pid=n + 1) for n in range(4)}
    found = fleet(logs).query("milestone_times")
    assert found.row(1)[:4] == ("service:kube-system/kube-dns", 3, 0, 1)  # 3 of 4 is under 80%


def test_since_does_not_change_what_is_expected(mixed):
    found = mixed.query("milestone_times", since=day(2))
    assert found.row(1)[:4] == ("service:kube-system/kube-dns", 3, 2, 2)


def test_compare(mixed):
    found = mixed.query("compare", {"by": "kind"}).filter(milestone="serving")
    assert pick(found, "label_value", "run_count", "p50_s", "difference_s") == [
        ("ok", 4, 2.5, -0.5),
        (None, 3, 3, 0),
    ]


def test_attention(mixed):
    assert pick(mixed.query("attention"), "run_name", "reason", "detail", "line_number")[:2] == [
        ("died", "fatal", "ended with: no etcd at <ip>", 4),
        ("lacks", "missed", "never reached service:kube-system/kube-dns (usually at 25.0 s)", 6),
    ]


def test_attention_leads_to_the_line_of_each_reason():
    usual = [(10, DNS), (20, "idle")]
    logs = {f"ok{n}": boot(2, *usual, start=day(n)) for n in range(8)}
    logs |= {
        "panicked": boot(2, *usual, (21, "x"), start=day(10)) + "panic: boom\n",
        "refused": boot(2, (5, webhook("w", "EOF", "closed")), *usual, start=day(11)),
        "late": boot(2, (19, DNS), (20, "idle"), start=day(12)),
        "waited": boot(2, *usual, (30, request(12_000)), start=day(13)),
        "quiet": boot(2, (4, "x"), (3, "out of order"), start=day(14)),
    }
    found = fleet(logs).query("attention")
    assert pick(found, "run_name", "reason", "ts", "line_number") == [
        ("panicked", "fatal", None, 9),
        ("refused", "failed_closed", day(11, 5), 6),
        ("late", "slow_phase", day(12, 19), 6),
        ("waited", "long_request", day(13, 30), 8),
        ("quiet", "silent", day(14, 3), 7),
    ]
    assert all(path.endswith(f"/{name}") for name, path in pick(found, "run_name", "path"))


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({"since": "2026-06-05"}, "fragment old restart"),
        ({"until": "2026-05-30"}, "ok1 ok2"),
        ({"since": "2026/5/30 9:00", "until": "2026-05-31T12:00+02:00"}, "ok2"),
        ({"since": date(2026, 5, 31), "where": {"kind": "ok"}}, "ok3 ok4"),
        ({"where": {"version": ["1.20", "v1.31.0"]}}, "old short"),
        ({"where": {"host": "192.0.2.5", "version": "v1.30.3"}}, "lacks"),
        ({"where": {"kind": "' OR true --"}}, ""),
    ],
)
def test_filters_narrow_every_table(mixed, filters, names):
    found = mixed.sql(
        "SELECT (SELECT list(run_name ORDER BY 1) FROM runs),"
        " (SELECT count(DISTINCT run_id) FROM events),"
        " (SELECT count(*) FROM sources)",
        **filters,
    ).row(0)
    assert (sorted(found[0] or []), *found[1:]) == (
        names.split(),
        len(names.split()),
        len(names.split()),
    )


def test_span_counts_back_from_now():
    now = datetime.now()
    logs = {
        name: log((1, request(600)), start=now - timedelta(days))
        for name, days in (("new", 3), ("old", 9))
    }
    assert fleet(logs).sql("SELECT run_name FROM runs", since="7d").rows() == [("new",)]


def chained(n, **options):
    """Beside the chain: one milestone too close, one in either order, and one too rare."""
    records = [
        (2.1, CLASSES),
        (10 + n, group("a")),
        (11 + n + 5 * (n != 0) - 3, group("b")),
        (30 + 3 * n, group("c")),
    ]
    return boot(2, *sorted(records + [(50, group("rare"))] * (n < 3)), **options)


def test_phases_follow_a_chain():
    lake = fleet({f"r{n}": chained(n, start=day(n // 3, n)) for n in range(5)})
    assert pick(
        lake.query("phase_times"),
        "from_milestone",
        "to_milestone",
        "run_count",
        "p50_s",
        "p95_s",
        "max_s",
    ) == [
        ("start", "serving", 5, 2, 2, 2),
        ("serving", "group:a", 5, 10, 11.8, 12),
        ("group:a", "group:c", 5, 24, 27.6, 28),
    ]
    assert pick(
        lake.query("trend").filter(to_milestone="group:a"), "run_date", "run_count", "p50_s"
    ) == [
        (date(2026, 5, 28), 3, 9),
        (date(2026, 5, 29), 2, 11.5),
    ]
    write("bootlake.toml", 'chain = ["start", "group:a", "group:b"]')
    pinned = Lake(lake.path).query("phase_times")
    assert pick(pinned, "to_milestone", "run_count", "p50_s") == [
        ("group:a", 5, 12),
        ("group:b", 4, 3),
    ]


def test_addons():
    built_in = (0.5, group("apps"))
    records = [
        (5, allocated("mesh/a")),
        (6, allocated("mesh/b")),
        (7, group("apps")),
        (8, group("x.io")),
    ]
    lake = fleet(
        {
            "a": log(built_in, (1, SERVING), *records),
            "b": boot(1, (2, group("x.io")), (9, allocated("mesh/b")), pid=2),
        }
    )
    assert lake.query("addons").drop("job", "cohort").rows() == [
        (1, "x.io", "group", 2, 5, 7.7),
        (2, "mesh", "namespace", 2, 7, 8.8),
    ]


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    storage = trace(700, "GuaranteedUpdate etcd3", "type:*core.Pod", "Commit")
    return shared_fleet(
        tmp_path_factory.mktemp("slow"),
        {
            "a": log(
                (9.999, storage),
                (10, request(800, verb="PUT", name="Update", step="Store")),
                (10.01, request(600, "leases", agent="kube-vip/1")),
                (10.021, request(1000, "leases", agent="kube-vip/1")),
                (60, trace(500, "List etcd3", "key:/pods", "Listed", step_ms=400)),
            ),
            "b": log((10.005, request(900)), (10.006, request(700)), pid=2, host="192.0.2.2"),
            "piece": log((10, request(500)), (10.001, request(500)), pid=3, version=None),
            "quiet": log((99, "x"), version="v1.33.0"),
        },
    )


def test_slow_requests_by_size_and_by_group(slow):
    assert pick(
        slow.query("slow_requests", {"top": 2}),
        "run_name",
        "duration_ms",
        "audit_id",
        "line_number",
    ) == [
        ("a", 1000, "a1000", 13),
        ("b", 900, "a900", 4),
    ]
    assert slow.query("slow_by").drop("job", "cohort").rows() == [
        ("pods", 5, 3, 3400, 700, 880, 900),
        ("leases", 2, 1, 1600, 800, 980, 1000),
    ]
    assert pick(slow.query("slow_by", {"by": "verb"}), "name", "slow_request_count") == [
        ("GET", 6),
        ("PUT", 1),
    ]
    headroom = slow.query("lease_headroom", {"deadline_s": 0.75})
    assert pick(headroom, "client_name", "slow_request_count", "headroom_s") == [
        ("kube-vip", 2, -0.25)
    ]


def test_slow_time_counts_a_write_once(slow):
    found = slow.query("slow_time")
    assert pick(found, "step_name", "self_ms") == [
        ("Read", 4200),
        ("Store", 800),
        ("Listed", 400),
        ("(unattributed)", 100),
    ]
    assert found["share"].to_list() == approx([42 / 55, 8 / 55, 4 / 55, 1 / 55])


def test_slow_rate_leaves_out_what_it_cannot_count(slow):
    remarks = []
    found = Lake(slow.path, notify=remarks.append).query("slow_rate", {"window_s": 10.015})
    assert pick(found, "run_name", "slow_request_count", "left_out") == [
        ("a", 2, None),
        ("b", None, "the log is shorter than the window"),
        ("piece", None, "the log is shorter than the window"),
        ("quiet", None, "traces were not logged"),
    ]
    assert any(remark.startswith("1 of 4 runs could not log traces") for remark in remarks)


def test_stalls(slow):
    assert pick(
        slow.query("stall_list").sort("run_name"),
        "run_name",
        "trace_count",
        "longest_ms",
        "resources",
    ) == [
        ("a", 2, 800, "leases, pods"),
        ("b", 2, 900, "pods"),
        ("piece", 2, 500, "pods"),
    ]
    assert slow.query("shared_stalls").rows() == [
        (day(0, 10), 2, 4, "192.0.2.1, 192.0.2.2", 900, 1, approx(0.02 / 300))
    ]


def test_webhooks():
    refused, absent = "connect: connection refused", 'service "gone" not found'
    records = [
        (8, webhook("race", 'service "hook" not found')),
        (8, 'E failed calling webhook "race": the second line'),
        (10, allocated("shop/hook")),
        (10.5, webhook("race", refused)),
        (11, webhook("stays", refused, "closed")),
        (12, webhook("url", "context deadline exceeded", host="192.0.2.9")),
        (13, webhook("no-service", absent, host="gone.shop.svc")),
        (200, webhook("stays", refused, "closed")),
    ]
    lake = fleet({"a": log(*records)})
    columns = (
        "webhook",
        "verdict",
        "failure_count",
        "failed_closed_count",
        "earliest_offset_s",
        "causes",
    )
    assert pick(lake.query("webhooks"), *columns) == [
        ("stays", "lasting", 2, 2, 1, "connection refused"),
        ("no-service", "lasting", 1, 0, None, "service not found"),
        ("race", "race", 2, 0, -2, "connection refused, service not found"),
        ("url", "unknown", 1, 0, None, "timeout"),
    ]
    offsets = lake.sql("FROM webhook_offsets WHERE offset_s IS NOT NULL ORDER BY offset_s")
    assert pick(offsets, "webhook", "offset_s") == [
        ("race", -2),
        ("race", 0.5),
        ("stays", 1),
        ("stays", 190),
    ]


def test_problems_and_new_messages():
    routine = (1, "W Skipping API a/v1 because it has no resources.")
    lake = fleet(
        {
            "before": log(routine, (2, "W lost 1")),
            "now": log(
                routine, (2, "E lost 22"), (3, "W lost 3"), (4, "E new"), (5, "fine"), start=day(1)
            ),
        }
    )
    assert pick(
        lake.query("problems"), "template", "severity", "event_count", "run_count", "line_number"
    ) == [
        ("lost <n>", "error", 3, 2, 6),
        ("new", "error", 1, 1, 7),
    ]
    assert pick(lake.query("new_messages", until=day(1, 60)), "template", "run_name") == [
        ("new", "now")
    ]
    assert lake.query("new_messages", until=day(0, 60)).is_empty()


def test_service_ips():
    first = log((1, allocated("a/x", "10.0.0.1")), (2, allocated("a/y", "10.0.0.1")))
    lake = fleet(
        {
            "a": first,
            "b": log((1, allocated("a/x", "10.0.0.2")), (2, allocated("b/z", "10.0.0.1")), pid=2),
        }
    )
    assert lake.query("service_ips").drop("job", "cohort").rows() == [
        ("a", "x", 2, 2, 2, 1, "10.0.0.1"),
        ("a", "y", 1, 1, 1, 1, "10.0.0.1"),
        ("b", "z", 1, 1, 1, 0, None),
    ]


def test_ingest_problems(lake):
    for name, data in {
        "a/kube-apiserver.log": "",
        "b/kube-apiserver.log": "hi",
        "c.txt": "hi",
        "d.log": log(),
    }.items():
        write(f"logs/{name}", data)
    lake.ingest("logs")
    assert pick(lake.query("ingest_problems"), "status", "reason") == [
        ("failed", "it has no klog record; it starts: hi"),
        ("skipped", "it is empty"),
    ]


def test_changes(lake, no_files, no_causes):
    ci = CI()
    ci.nights(range(4))
    ci.nights([4], crashes=True)
    ci.nights([5])
    lake.ingest("logs")
    for night in (4, 5):
        lake.publish("out", until=day(night).date())
    columns = "job", "finding", "since", "raised_on", "fixed_on", "status"
    began = day(4).date()
    assert pick(lake.query("changes"), *columns) == [
        ("aio", "fatal", began, began, day(5).date(), "fixed")
    ]
    assert pick(lake.query("changes", until=began), "fixed_on", "status") == [(None, "standing")]
    assert lake.query("changes", since=day(6).date()).is_empty()


def test_every_query_has_a_test():
    paths = [*ROOT.glob("tests/query/test_*_queries.py"), ROOT / "tests/output/test_summary.py"]
    text = "".join(path.read_text() for path in paths)
    assert set(re.findall(r'query\(\s*"(\w+)"', text)) >= set(QUERIES)


def test_stock_duckdb_gets_the_same_tables_and_views(tmp_path):
    settings = "[jobs.\"it's\"]\ndone = 'serving'\n[[milestones]]\nname = 'x'\npattern = 'call.ng'"
    lake = Lake(tmp_path / "it's [x]", config=write("a.toml", settings))
    lake.ingest(
        write(
            "a.log", boot(2, (3, request(600)), (3, request(700)), (9, DNS), (9, webhook("a", "b")))
        ),
        labels={"job": "it's", "build": "1"},
    )
    stock = duckdb.connect()
    stock.execute(lake.duckdb_script())
    assert stock.sql("SELECT total_s FROM clusters").fetchall() == [(2,)]
    with lake.connect() as ours:
        for name in lake.schema()["table"].unique():
            sql = f"FROM {name} ORDER BY ALL"
            assert stock.sql(sql).fetchall() == ours.sql(sql).fetchall(), name
