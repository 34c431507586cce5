"""The five samples, against figures that were read from them without bootlake."""

from datetime import datetime

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest
from pytest import approx

from logs import SAMPLES, flattened, sample
from stores import content, files, misread, plain

COUNTS = {
    "sources": 5,
    "runs": 5,
    "events": 1024,
    "traces": 50,
    "trace_steps": 97,
    "allocations": 63,
}


def by_run(lake, value, relation):
    own = f"SELECT {value} FROM {relation} t.run_id = runs.run_id"
    sql = f"SELECT ({own}) FROM runs ORDER BY run_name"
    is_view = relation.startswith(("stalls", "webhook_failures"))
    return (lake.sql(sql) if is_view else plain(lake, sql)).to_series().to_list()


@pytest.mark.parametrize(
    ("relation", "expected"),
    [
        ("events t WHERE", [178, 348, 177, 152, 169]),
        ("events t WHERE severity = 'info' AND", [142, 278, 141, 120, 134]),
        ("events t WHERE severity = 'warning' AND", [33, 49, 33, 31, 33]),
        ("events t WHERE severity = 'error' AND", [3, 21, 3, 1, 2]),
        ("traces t WHERE", [8, 16, 9, 15, 2]),
        ("trace_steps t WHERE NOT is_span AND", [12, 17, 10, 17, 4]),
        ("trace_steps t WHERE is_span AND", [6, 9, 7, 14, 1]),
        ("allocations t WHERE", [5, 50, 3, 2, 3]),
        ("webhook_failures t WHERE outcome = 'failed_open' AND", [2, 18, 2, 0, 2]),
        ("traces t WHERE resource = 'leases' AND", [6, 13, 2, 5, 0]),
    ],
)
def test_counts_by_run(samples, relation, expected):
    assert by_run(samples, "count(*)", relation) == expected


@pytest.fixture(scope="module")
def milestone_times(samples):
    return samples.query("milestone_times")


@pytest.mark.parametrize(
    ("milestone", "expected"),
    [
        ("serving", [1.936, 1.932, 1.623, 2.007, 1.769]),
        ("priority_classes", [2.950, 2.949, 2.637, 3.024, 2.790]),
        ("service:default/kubernetes", [3.660, 3.857, 4.836, 3.824, 3.932]),
        ("service:kube-system/kube-dns", [5.517, 5.781, 6.337, 5.785, 5.872]),
        ("group:cilium.io", [47.033, 48.120, 47.927, 44.869, 38.303]),
    ],
)
def test_milestones(samples, milestone_times, milestone, expected):
    found = by_run(samples, "elapsed_s", f"milestones t WHERE milestone = '{milestone}' AND")
    assert found == approx(expected, abs=0.0005)
    row = milestone_times.row(by_predicate=pl.col("milestone") == milestone)
    low = sorted(expected)
    assert row[1:7] == approx(
        (5, 0, 0, low[2], low[3] + 0.8 * (low[4] - low[3]), low[4]), abs=0.0005
    )


def test_runs(samples):
    runs = samples.query("run_summary").sort("run_name")
    assert runs["started_at"].to_list() == [
        datetime(2026, 5, 28, 0, 35, 45, 670662),
        datetime(2026, 5, 28, 0, 35, 50, 46137),
        datetime(2026, 8, 11, 8, 13, 35, 157265),
        datetime(2026, 3, 17, 21, 53, 38, 314259),
        datetime(2026, 5, 29, 5, 1, 13, 863700),
    ]
    assert runs["logged_s"].to_list() == approx(
        [166.103, 2102.457, 64.694, 52.822, 66.224], abs=5e-4
    )
    assert runs["stall_count"].to_list() == [2, 3, 1, 2, 0]
    assert runs["error_count"].to_list() == [3, 21, 3, 1, 2]
    assert runs["webhook_failure_count"].to_list() == [2, 18, 2, 0, 2]
    assert samples.query("overview").rows()[0][:4] == ("v1.28.13", "bootstrap", "unknown", 5)


def test_run_id_follows_its_recipe(samples):
    # printf 'v1.28.13\n08-11 08:13:35.158193 1\n08-11 08:13:35.158231 1' \
    #   | openssl sha256 -binary | head -c 10 | base32
    assert by_run(samples, "t.run_id", "runs t WHERE")[2] == "r" + "HT4J5R7D4KJH7CTY".lower()


def test_trace_durations(samples):
    sql = "SELECT min(ms), median(ms), max(ms), sum(ms) FROM (SELECT duration_ms ms FROM traces)"
    assert plain(samples, sql).row(0) == approx((504.119, 623.349, 1162.406, 35142.529), abs=0.001)
    printed = plain(
        samples, "SELECT sum(duration_ms) FILTER (NOT is_span), sum(duration_ms) FROM trace_steps"
    )
    assert [round(100 * total / 35142.529) for total in printed.row(0)] == [109, 183]


def test_own_time(samples):
    steps = samples.query("slow_time")
    assert dict(steps.select("step_name", "self_ms").head(5).rows()) == approx(
        {
            "Txn call completed": 19035,
            "Txn call succeeded": 7303,
            "About to write a response": 6741,
            "Transaction prepared": 1163,
            "initial value restored": 687,
        },
        rel=0.01,
    )
    assert steps["self_ms"][5:].sum() < 250
    assert steps["share"].sum() == approx(1)


@pytest.mark.parametrize(
    ("trace_id", "parents", "own", "rest"),
    [
        (944187110, [None, 1, None], [2.76, 1138, 1], 1),
        (1638084903, [None, None, None, 3, None], [19, 26, 6, 536, 29], 1.14),
    ],
)
def test_worked_examples_of_attribution(samples, trace_id, parents, own, rest):
    steps = plain(
        samples,
        "SELECT parent_step, self_ms, unattributed_ms FROM trace_steps"
        f" JOIN traces USING (run_id, seq) WHERE trace_id = {trace_id} ORDER BY step",
    )
    assert steps["parent_step"].to_list() == parents
    assert steps["self_ms"].to_list() == approx(own, abs=0.01)
    assert steps["unattributed_ms"][0] == approx(rest, abs=0.01)


def test_three_traces_are_the_servers_own(samples):
    own = plain(samples, "SELECT verb, url, audit_id FROM traces WHERE NOT is_request")
    assert own.rows() == [(None, None, None)] * 3
    assert samples.query("slow_requests").height == 47


def test_unescaped_fields(samples):
    found = plain(samples, "SELECT fields['accept'] AS accept, client_ip FROM traces")
    assert "application/json, */*" in found["accept"]
    assert "::1" in found["client_ip"]


def test_stalls(samples):
    sizes = by_run(samples, "list(trace_count ORDER BY released_at)", "stalls t WHERE")
    assert sizes == [[2, 2], [4, 3, 3], [5], [9, 3], None]
    assert samples.query("stall_list")["trace_count"].sum() == 31
    (shared,) = samples.query("shared_stalls").rows()
    assert shared[:3] == (datetime(2026, 5, 28, 0, 37, 22, 283570), 2, 6)


def test_leases(samples):
    clients = samples.query("lease_headroom")
    worst = clients.row(0, named=True)
    assert worst["worst_ms"] == approx(929.547, abs=0.001)
    assert (worst["client_name"][:15], worst["run_name"][:3]) == ("cilium-operator", "000")
    assert clients.filter(client_name="kube-vip")["slow_request_count"].item() == 7


def test_webhook_failures_are_races(samples):
    prometheus, envoy = samples.query("webhooks").to_dicts()
    assert [(w["verdict"], w["failure_count"], w["run_count"]) for w in (prometheus, envoy)] == [
        ("race", 16, 1),
        ("race", 8, 4),
    ]
    assert prometheus["earliest_offset_s"] == approx(0.14, abs=0.005)
    offsets = samples.sql(
        "SELECT offset_s FROM webhook_offsets WHERE webhook LIKE '%envoy%' ORDER BY 1"
    )
    assert offsets["offset_s"].gather([0, 3]).to_list() == approx([-13.4, -9.6], abs=0.05)
    assert offsets["offset_s"].gather([4, 7]).to_list() == approx([0.025, 0.038], abs=0.0005)


def test_attention_names_the_slow_run_and_the_one_without_gateway_api(samples):
    details = {row["run_name"][:3]: row["detail"] for row in samples.query("attention").to_dicts()}
    assert details["002"].startswith("priority_classes -> service:default/kubernetes took 2.2 s")
    assert details["003"].startswith("never reached group:gateway.networking.k8s.io")
    assert "000" not in details and "001" not in details


def test_traps(samples):
    assert plain(samples, "SELECT count(*) FROM events WHERE kind = 'api_skipped'").item() == 150
    assert not samples.query("problems")["template"].str.contains("Skipping API").any()
    backwards = "SELECT 1 FROM events QUALIFY ts < lag(ts) OVER (PARTITION BY run_id ORDER BY seq)"
    assert plain(samples, backwards).height == 10
    assert samples.query("slow_rate").sort("run_name")["slow_request_count"].to_list() == [
        2,
        1,
        9,
        14,
        1,
    ]
    assert samples.query("service_ips")["allocation_count"].sum() == 63


@pytest.mark.parametrize("number", [2, 3])
def test_flattening_changes_only_white_space(number):
    forms = {"flat": flattened}
    assert misread(forms, sample(number), lambda lake: content(lake, squeeze=True)) == []


@pytest.mark.parametrize("name", COUNTS)
def test_stock_readers_see_the_tables(samples, name):
    folder = samples.path / "current" / name
    glob = f"{folder}/*.parquet"
    assert len(duckdb.execute("FROM read_parquet(?)", [glob]).fetchall()) == COUNTS[name]
    assert pl.read_parquet(glob).height == pq.read_table(folder).num_rows == COUNTS[name]


def test_second_ingest_changes_nothing(lake):
    lake.ingest(SAMPLES)
    before = files(lake)
    summary = lake.ingest(SAMPLES)
    assert (summary.added, summary.replaced, summary.unchanged) == (0, 0, 5)
    assert files(lake) == before


@pytest.mark.parametrize("number", range(5))
def test_cat_prints_the_log_back(samples, number):
    assert "".join(samples.cat(f"{number:03}_")).split() == sample(number).split()
