"""`delays`, and the queries on the other logs. A recording's answer is its injected fault."""

import json
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from pytest import approx

from benchmarks.causes import FAULTY_PHASE, LABELS, RIGHT_CAUSES
from bootlake import Lake
from control_plane import RECORDINGS, audited, etcd, recorded, zap
from logs import START, allocated, boot, day, lines, log, write
from stores import bootlake, fleet

pytestmark = pytest.mark.slow

DELAYS = "SELECT labels['case'] AS name, labels['condition'] AS condition, delays.* "
DELAYS += "FROM delays JOIN runs USING (run_id)"
MANAGER = "system:kube-controller-manager"
HOOK = {"mutation.webhook.admission.k8s.io/round_0_index_0": '{"webhook":"a.example"}'}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lake = Lake(tmp_path_factory.mktemp("lab") / "store")
    assert lake.ingest(RECORDINGS, label_from=LABELS, year=2026).problems == []
    return lake


def faults(delays):
    own = delays.filter(pl.col("condition") != "healthy", to_milestone=FAULTY_PHASE)
    return own.rows_by_key("name", named=True, unique=True)


def test_all_five_logs_name_each_fault_and_invent_none(lab):
    delays = lab.sql(DELAYS)
    found = faults(delays)
    assert len(found) == 25  # all but the floods, which stay within the healthy range
    assert [
        n for n, row in found.items() if row["cause"] not in RIGHT_CAUSES[row["condition"]]
    ] == []
    assert set(delays.filter(condition="healthy")["cause"]) == {"unknown"}
    assert set(delays.filter(cause="client_load")["culprit"]) == {"inventory-agent", "backup-agent"}
    expected = {
        "slow_disk/01": ("etcd_disk", "shown", None),
        "slow_disk/02": ("etcd", "shown", None),  # under 1 s
        "etcd_frozen/01": ("etcd", "likely", None),
        "slow_webhook/01": ("webhook", "shown", "defaults.policy.example.com"),
        "slow_webhook@1.34/05": ("webhook", "likely", "defaults.policy.example.com"),
        "failed_addon/01": ("refused", "shown", "ci-certs"),
        "failed_addon/02": ("refused", "shown", "defaults.policy.example.com"),
        "client_waits/01": ("waiting", "likely", "Helm"),
    }
    columns = ("cause", "certainty", "culprit")
    assert {name: tuple(map(found[name].get, columns)) for name in expected} == expected
    disk, refused = found["slow_disk/01"], found["failed_addon/01"]
    assert disk["path"].endswith("slow_disk/01/etcd.log")
    assert "fdatasync" in lines(recorded("slow_disk/01", "etcd.log"))[disk["line_number"] - 1]
    assert (refused["duration_s"], refused["explained_s"]) == (None, None)


def test_servers_log_alone_is_never_sure_and_says_what_would_tell(lake):
    archives = [RECORDINGS / f"round-{number}.tar.xz" for number in (1, 2, 5)]
    lake.ingest(archives, label_from=LABELS, year=2026, skip=["audit", "etcd", "controllers"])
    found = faults(lake.sql(DELAYS))
    named = {name: row["cause"] for name, row in found.items() if row["certainty"]}
    assert named == {
        "slow_disk/01": "etcd",
        **{f"etcd_frozen{long}/0{n}": "etcd" for long in ("", "_long") for n in (1, 2)},
        **{f"slow_webhook/0{n}": "webhook" for n in (1, 2)},
    }
    assert {found[name]["certainty"] for name in named} == {"likely"}
    assert all(flag in found["slow_disk@1.34/05"]["evidence"] for flag in ("--v=2", "--audit-log"))


def test_sample_002_waited_for_two_transactions(samples):
    delays = samples.sql("SELECT * FROM delays JOIN runs USING (run_id) WHERE cause != 'unknown'")
    (row,) = delays.to_dicts()
    assert (row["run_name"][:3], row["to_milestone"]) == ("002", "service:default/kubernetes")
    assert (row["cause"], row["certainty"]) == ("etcd", "likely")
    assert (row["duration_s"], row["usual_s"], row["explained_s"]) == approx((2.2, 0.9, 1.3), 0.02)


def cluster(name, start, took, requests=(), etcd_lines=(), messages=()):
    """Its last phase runs from 2 s for `took` s, and a leader renews its lease all the while."""
    end = 2 + (took or 20)
    last = (end, allocated("shop/cart") if took else "still here")
    renewals = [
        audited(n / 2, verb="update", resource="leases", user="system:kube-scheduler", start=start)
        for n in range(2, 2 * int(end) + 3)
    ]
    renewals.append(audited(1.9, 0.01, "create", "services", start=start))
    made = audited(
        end - 0.01, 0.02, "create", "services", namespace="shop", name="cart", start=start
    )
    own = [audited(at, *rest, start=start, **more) for at, *rest, more in requests]
    return {
        f"{name}/server.log": boot(1, (2, allocated("a/b")), *messages, last, start=start),
        f"{name}/audit.log": "".join([*renewals, *own, made if took else ""]),
        f"{name}/etcd.log": etcd(
            *(zap(at, m, start=start, **f) for at, m, f in etcd_lines), start=start
        ),
    }


def test_what_only_looks_like_a_cause_is_none():
    syncs = [(at, "slow fdatasync", {"took": "2s"}) for at in (4, 6, 8)]
    hooked = {"annotations": HOOK}
    down = {"message": 'Internal error occurred: failed calling webhook "b.example": refused'}
    definition = (2, 0.01, "create", "customresourcedefinitions", {"name": "carts.shop.example"})
    carts = {"apiGroup": "shop.example", "annotations": HOOK}
    probes = [(at, 0.01, "get", "nodes", "system:anonymous", 403, {}) for at in range(3, 9)]
    piled = [(2 + n / 10, 6 - n / 10, "get", {}) for n in range(12)]
    flood = [(2 + n / 20, 0.3, "patch", "secrets", "exporter", {}) for n in range(130)]
    cases = {
        # A second etcd was slow, and every request was quick.
        "other-etcd": ("waiting", 7, [], syncs),
        "deliberate": (
            "waiting",
            7,
            [definition, *((t, 2.01, "create", "carts", carts) for t in (3, 5.1))],
        ),
        "watch": ("waiting", 7, [(2, 7, "watch", {})]),
        "probes": ("waiting", 7, probes),
        "validating": ("webhook", 7, [(t, 1.9, "create", {}) for t in (2, 4, 6)]),
        "two-slow-writes": ("unknown", 7, [(t, 2.9, "create", {}) for t in (2, 5)]),
        "hook-of-a-bystander": ("waiting", 7, [(2, 6, "create", "pods", "reporter", hooked)]),
        "same-user-still-at-it": ("waiting", 7, [(2, 7, "create", hooked | {"agent": "e2e"})]),
        "hook-of-a-controller": ("webhook", 7, [(2, 6, "create", "pods", MANAGER, hooked)]),
        "harmless-flood": ("waiting", 7, flood),
        "flood": (
            "client_load",
            7,
            [*flood, *((2 + n / 5, 0.15, "create", {}) for n in range(32))],
        ),
        "busy-installer": ("unknown", 7, [(2 + n / 5, 0.05, "create", {}) for n in range(32)]),
        "hook": ("webhook", 7, [(2, 6, "create", hooked)]),
        "hook-down": (
            "webhook",
            7,
            [(t, 0.01, "create", "pods", "admin", 500, down) for t in (2, 8)],
        ),
        "forbidden": (
            "refused",
            7,
            [(t, 0.01, "create", "pods", "admin", 403, {}) for t in (2, 8)],
        ),
        "one-probe": ("waiting", None, [(3, 0.01, "get", "nodes", "admin", 403, {})]),
        "errors": (
            "unknown",
            None,
            [(t, 0.01, "create", "pods", "admin", 500, {}) for t in (3, 4)],
        ),
        "throttled": (
            "unknown",
            7,
            [(t, 0.01, "create", "pods", "admin", 429, {}) for t in (2, 8)],
        ),
        "hook-and-other-etcd": ("webhook", 7, [(2, 6, "create", hooked)], syncs),
        "piled-up": ("unknown", 7, [*piled, (2, 6, "create", "pods", "victim", {})]),
        "never-asked": ("waiting", None, probes),
    }
    logs = {}
    for number, (name, (_, *case)) in enumerate(cases.items()):
        logs |= cluster(name, day(0, 3600 * number), *case)
    for number in range(20):
        logs |= cluster(f"usual-{number}", day(1, 3600 * number), 1)
    cases["narrow-policy"] = ("unknown",)
    logs |= cluster("narrow-policy", day(3), 7)
    logs["narrow-policy/audit.log"] = audited(1, start=day(3)) + audited(20, start=day(3))
    lake = fleet(logs)
    found = lake.sql("SELECT parse_path(runs.path)[-2], cause FROM delays JOIN runs USING (run_id)")
    assert dict(found.rows()) == {name: case[0] for name, case in cases.items()}


def test_a_webhook_that_failed_open_is_the_culprit():
    ignored = HOOK | {
        "failed-open.validating.webhook.admission.k8s.io/round_0_index_1": "b.example"
    }
    logs = cluster("slow", day(0), 11, [(2, 10, "create", {"annotations": ignored})])
    for number in range(4):
        logs |= cluster(f"usual-{number}", day(1, 3600 * number), 1)
    assert fleet(logs).sql("SELECT cause, culprit FROM delays").rows() == [("webhook", "b.example")]


def test_evidence_counts_once_and_only_beyond_the_usual():
    def hooked(*spans):
        return [(at, took, "create", {"annotations": HOOK, "auditID": "x"}) for at, took in spans]

    logs = cluster("same-hook", day(0), 12, hooked((2, 5)))
    logs |= cluster("overlapping", day(0, 3600), 12, hooked((2, 8), (2.1, 8), (3, 8)))
    for number in range(5):
        logs |= cluster(f"usual-{number}", day(1, 3600 * number), 6, hooked((2, 5)))
    found = fleet(logs).sql("SELECT cause, explained_s FROM delays ORDER BY cause")
    assert found.rows() == [("waiting", approx(6)), ("webhook", approx(4))]


def test_findings_have_the_cause_that_their_clusters_share(lake):
    """The slow nights outnumber the usual ones, so `delays` alone would see nothing."""
    slow = [(2, 6, "create", {"annotations": HOOK})]
    refused = [(t, 0.01, "create", "services", "admin", 403, {}) for t in (3, 4)]
    down = {"message": 'Internal error occurred: failed calling webhook "c.example": refused'}
    failing = [(t, 0.01, "create", "pods", "admin", 500, down) for t in (2.5, 8)]
    for night in range(14):
        for number in range(3 if night > 9 else 1):
            start, is_new = day(night, 3600 * number), night > 9
            usual = (1 + night % 3 / 50,)
            jobs = {
                "slow": (7, slow) if is_new else usual,
                "lost": (None, refused) if is_new else usual,
                "mixed": (7, *[(slow,), (), (failing,)][number]) if is_new else usual,
            }
            for place, (job, case) in enumerate(jobs.items()):
                own = cluster(
                    f"logs/{job}/{night}-{number}", start + timedelta(minutes=9 * place), *case
                )
                for path, text in own.items():
                    write(path, text)
    lake.ingest("logs", label_from=r"logs/(?P<job>\w+)/", year=2026)
    until = f"{day(13):%Y-%m-%d}"
    findings = lake.check(until=until).findings.filter(pl.col("finding") != "new_message")
    assert findings["cohort", "finding", "cause", "culprit"].rows() == [
        ("job=lost", "missing", "refused", "admin"),
        ("job=mixed", "slower", None, None),
        ("job=slow", "slower", "webhook", "a.example"),
    ]
    assert findings["evidence"][1] == "The clusters do not agree on one: 8 webhook, 4 waiting."
    assert findings["evidence_at"][2].startswith(str(Path("logs/slow").resolve()))
    printed = bootlake("check", "--store", lake.path, "--until", until).stdout
    assert "cause webhook a.example, 6.0 of the 6.0 s (likely, in 12 of 12 clusters)" in printed


def test_show_has_phases_causes_and_all_components(lab):
    rows = lab.show("etcd_frozen_long/01").rows
    phase = rows.filter(what="milestone", detail=FAULTY_PHASE).row(0, named=True)
    assert (phase["duration_s"], phase["usual_s"]) == approx((15.62, 2.41), 0.01)
    assert rows.filter(what="delay", phase=phase["phase"])["cause"].item() == "etcd"
    lost = rows.filter(what="lease_lost")["component"].to_list()
    assert lost == ["kube-controller-manager", "kube-scheduler"]
    assert "POST /api/v1/namespaces by Helm took 10003 ms" in rows["detail"]
    untraced = lab.show("slow_webhook@1.34").rows.filter(what="request", component="audit")
    assert untraced["detail"].str.contains("configmaps by Helm").to_list() == [True] * 3


def test_causes(lab):
    found = lab.query("causes").rows_by_key(("cause", "culprit"), named=True, unique=True)
    assert found["refused", "ci-certs"]["never_ended_count"] == 2
    hook = found["webhook", "defaults.policy.example.com"]
    assert (hook["delay_count"], hook["shown_count"]) == (3, 2)
    assert hook["lost_s"] == approx(4.01 + 5.67 + 4.91 - 3 * 2.41, abs=0.05)


def test_api_latency_and_busy_clients():
    text = [audited(n / 100, n / 1000, "list", agent="a") for n in range(101)]
    text += [audited(5, 900, "watch", agent="b"), audited(6, 0.5, status=429, agent="b")]
    lake = fleet({"audit.log": "".join(text)})
    latency = lake.query("api_latency")["verb", "request_count", "p50_ms", "p99_ms", "max_ms"]
    assert latency.rows() == [("get", 1, 500, 500, 500), ("list", 101, 50, 99, 100)]
    assert lake.query("busy_clients").drop("job", "cohort").rows() == [
        ("a", 101, 1, 101, 0, 5.05, 100),
        ("b", 2, 1, 0, 1, 0.5, 1),
    ]


def test_refused_requests_leave_out_what_every_start_has(lab):
    events = map(json.loads, lines(recorded("healthy/01", "audit.log")))
    assert sum(event["responseStatus"]["code"] == 403 for event in events) > 10
    found = lab.query("refused_requests")["user_name", "status", "request_count", "refused_by"]
    assert found.rows() == [
        ("ci-certs", 403, 12, None),
        ("ci-certs", 400, 6, "defaults.policy.example.com"),
    ]


def test_etcd_health(lab):
    for name in ("slow_disk/01", "slow_disk@etcd34/01"):
        text = recorded(name, "etcd.log")
        found = lab.query("etcd_health", where={"case": name})
        assert found["host", "slow_sync_count", "slow_apply_count", "election_count"].rows() == [
            ("control-plane", 4, text.count("took too long"), 0)
        ]
    terms = [zap(t, f"raft.node: a1 elected leader b2 at term {t}") for t in (2, 3, 5)]
    assert fleet({"etcd.log": etcd(*terms)}).query("etcd_health")["election_count"].item() == 2


def test_leader_elections_and_lease_headroom(lab):
    assert lab.query("leader_elections")["component", "elected_count", "lost_count"].rows() == [
        ("kube-controller-manager", 56, 3),
        ("kube-scheduler", 56, 3),
    ]
    alone = fleet({"a.log": recorded("etcd_frozen_long/01", "kube-apiserver.log")})
    for lake, case in ((alone, {}), (lab, {"case": "etcd_frozen_long@1.34/05"})):
        found = lake.query("lease_headroom", where=case)
        assert (
            found.filter(
                pl.col("client_name") != "kube-apiserver", pl.col("headroom_s") <= 0
            ).height
            == 2
        )

    stopped = log(
        (0, "attempting to acquire leader lease kube-system/kube-scheduler..."),
        (2.5, "successfully acquired lease kube-system/kube-scheduler"),
        (9, "failed to renew lease kube-system/kube-scheduler: context canceled"),
        version=None,
        start=START,
    )
    assert fleet({"a": stopped}).query("leader_elections")["max_s", "lost_count"].row(0) == (2.5, 0)
