"""Causes at the second site, with several nodes, with two faults, and in outages."""

import json
from datetime import UTC, timedelta

import pytest

from benchmarks.causes import LABELS, SECOND_SITE, delays_among, unpack
from bootlake import Lake
from ci_nights import CI, date_of
from control_plane import audited, etcd, zap
from logs import CLASSES, CREATED, SERVING, allocated, boot, day, endpoints, log, trace, webhook
from stores import fleet

pytestmark = pytest.mark.slow

HOSTS = "192.0.2.1", "192.0.2.2", "192.0.2.3"
REFUSED = (
    'W [core] grpc: addrConn.createTransport failed to connect to {{Addr: "{0}", }}. '
    'Err: connection error: desc = "dial {1} {0}: connect: connection refused"'
)
DELAYS = (
    "SELECT regexp_extract(runs.path, '/logs/([^/]+)', 1) AS name, delays.* "
    "FROM delays JOIN runs USING (run_id)"
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site") / "logs"
    return folder, unpack([SECOND_SITE], folder)


def delays_in(site, **options):
    """Three faults at a time leave the median to the four healthy recordings."""
    folder, recordings = site
    Lake("store").ingest(folder, label_from=LABELS, year=2026, **options)
    found = {}
    for node_count in (1, 3):
        own = [each for each in recordings if each.node_count == node_count]
        faults, healthy = ([each for each in own if bool(each.right) == b] for b in (True, False))
        for start in range(0, len(faults), 3):
            delays = delays_among(Lake("store").path, [*faults[start : start + 3], *healthy])
            found |= {(row["name"], row["to_milestone"]): row for row in delays}
    return found


def test_second_site(site):
    found, recordings = delays_in(site), site[1]
    faults = {each: found.pop((each.name, each.phase)) for each in recordings if each.right}
    assert [each.name for each, delay in faults.items() if each.mark(delay) != "right"] == []
    assert {row["cause"] for row in found.values()} <= {"unknown"}
    by_name = {each.name.removesuffix("/07"): delay for each, delay in faults.items()}
    assert by_name["write_flood"]["culprit"] == "state-exporter"
    assert by_name["slow_validating_webhook@1.30"]["culprit"] == "verify.guard.example.org"
    assert "webhook inject.mesh.example.org explains" in by_name["two_faults"]["evidence"]
    assert "database space exceeded" in by_name["etcd_nospace"]["evidence"]
    assert "lost its leader" in by_name["etcd_leader_killed"]["evidence"]


def test_second_site_by_the_servers_log_alone(site):
    found = delays_in(site, skip=["audit", "etcd", "controllers"])
    delays = {each: found[each.name, each.phase] for each in site[1] if each.right}
    marks = [each.mark(delay) for each, delay in delays.items()]
    assert set(marks) == {"right", "unknown"} and marks.count("right") >= len(marks) / 3
    unknown = [delay for delay in delays.values() if delay["cause"] == "unknown"]
    assert all("--audit-log-path" in delay["evidence"] for delay in unknown)


def assert_causes(logs, cases):
    """Each case begins with its cause, and with words that its evidence must have."""
    found = fleet(logs).sql(DELAYS).rows_by_key("name", named=True, unique=True)
    assert {name: row["cause"] for name, row in found.items()} == {
        name: case[0] for name, case in cases.items()
    }
    said = {name: found[name]["evidence"] for name in cases}
    assert {name: said[name] for name, case in cases.items() if case[1] not in said[name]} == {}


def one_node(start, end, records=()):
    """Its last phase runs from 2 s to `end`."""
    records = [(2, allocated("a/b")), *records, (end, allocated("shop/cart"))]
    return boot(1, *sorted(records, key=lambda each: each[0]), start=start)


def three_nodes(name, start, took, requests=(), etcd_lines=(), silent=(0, 0, 0), audits=3):
    """The last phase runs from 10 s. The installer asks node 1, and node 2 leads etcd.

    `requests` and `etcd_lines` begin with their node, and `silent` is a node, a start and an end.
    """
    end, logs = 10 + took, {}
    for node, host in enumerate(HOSTS, 1):
        last = (10, allocated("a/b")), (end, allocated("shop/cart"))
        joined = (2, SERVING), (3, CLASSES), (3, endpoints(*HOSTS))
        logs[f"{name}/server-{node}.log"] = (
            boot(1, *last, start=start)
            if node == 1
            else log(*joined, start=start + timedelta(seconds=node), host=host)
        )
        times = [at + node / 100 for at in range(3, end + 9)]
        own = [(at, 0.01, "get", "leases", "system:kube-scheduler", {}) for at in times]
        if node == 1:
            own += [(end - 0.01, 0.02, "create", "services", {"namespace": "shop", "name": "cart"})]
        own += [rest for of, *rest in requests if of == node]
        own = [each for each in own if not (silent[0] == node and silent[1] < each[0] < silent[2])]
        if node <= audits:
            lines = (audited(at, *rest, start=start, **more) for at, *rest, more in own)
            logs[f"{name}/audit-{node}.log"] = "".join(lines)
        said = [(0, f"raft.node: m{node} elected leader m2 at term 2", {})]
        said += [rest for of, *rest in etcd_lines if of == node]
        lines = (zap(at, message, start=start, **more) for at, message, more in said)
        logs[f"{name}/etcd-{node}.log"] = etcd(
            *lines, start=start - timedelta(seconds=node), name=f"cp-{node}"
        )
    return logs


def test_several_nodes():
    def syncs(node):
        return [(node, at, "slow fdatasync", {"took": "2s"}) for at in (12, 14, 16)]

    def election(elected_at):
        lost = (1, 11.5, "raft.node: m1 lost leader m2 at term 3", {})
        return [lost, (1, elected_at, "raft.node: m1 elected leader m3 at term 4", {})]

    waits = [(1, 10.1, 6, "create", {})]
    served = [(1, at, 0.01, "create", "pods", "system:kube-scheduler", {}) for at in (12, 14)]
    kubelet = "update", "nodes", "system:node:cp-3", {}
    cut_off = [
        (3, 11, "raft.node: m3 lost leader m2 at term 2", {}),
        (3, 16.5, "raft.node: m3 elected leader m2 at term 2", {}),
    ]
    resumes = [(1, 16, 0.01, "create", {})]
    cases = {
        "slow-leader": ("etcd_disk", "cp-2, the leader", waits, syncs(2)),
        "own-follower": ("etcd_disk", "cp-1, a follower", waits, syncs(1)),
        "other-follower": ("waiting", "quickly", [], syncs(3)),
        "overtaken": ("unknown", "nothing shows why", [*waits, *served], syncs(3)),
        "others-kubelet": ("waiting", "quickly", [(3, 10.1, 6, *kubelet)], syncs(3)),
        "election": ("etcd", "another was elected", waits, election(11.6)),
        "no-quorum": ("etcd", "lost its quorum", waits, election(16)),
        "own-server-frozen": ("apiserver", "no request", resumes, [], (1, 10, 16)),
        "other-server-frozen": ("unknown", "may have hung", [], [], (3, 10, 19)),
        "one-audit-log": ("unknown", "from every node", [], [], (0, 0, 0), 1),
        "follower-and-no-audit": ("unknown", "--audit-log-path", [], syncs(3), (0, 0, 0), 0),
        "cut-off-and-no-audit": ("unknown", "--audit-log-path", [], cut_off, (0, 0, 0), 0),
        "leader-and-no-audit": ("etcd_disk", "the leader", [], syncs(2), (0, 0, 0), 0),
    }
    logs = {}
    for number, (name, (_, _, *case)) in enumerate(cases.items()):
        logs |= three_nodes(name, day(0, 3600 * number), 7, *case)
    for number in range(16):
        logs |= three_nodes(f"usual-{number}", day(1, 3600 * number), 1)
    assert_causes(logs, cases)


def test_what_the_servers_log_alone_shows():
    def every(step, message, first=3, last=22):
        return [(at, message) for at in range(first, last, step)]

    def hooked(agent, namespace):
        url = f"/api/v1/namespaces/{namespace}/pods"
        fields = f"resource:pods,url:{url},user-agent:{agent}/v1,verb:POST,webhook:a.example"
        return trace(3900, "Create", fields, "Call validating webhook")

    down, hook = REFUSED.format("127.0.0.1:2379", "tcp"), webhook("a.example", "EOF", "closed")
    cases = {
        "etcd-down": ("etcd", "refused", [(at, down) for at in (3, 4, 6, 10, 18)]),
        "one-member-down-for-good": ("unknown", "Nothing", every(2, down, last=40)),
        "one-member-down-before": ("unknown", "Nothing", every(2, down, 0)),
        "two-blips": ("unknown", "Nothing", [(3, down), (3.1, down), (22, down)]),
        "one-more-after": ("etcd", "refused", [*every(2, down), (25, down)]),
        "kms": ("unknown", "/run/kms.sock", every(2, REFUSED.format("/run/kms.sock", "unix"))),
        "tracing": ("unknown", ":4317", every(2, REFUSED.format("127.0.0.1:4317", "tcp"))),
        "no-leader": ("etcd", "no leader", every(3, "E watch failed: etcdserver: no leader")),
        "compacted": (
            "unknown",
            "compacted",
            every(3, "W etcdserver: mvcc: required revision has been compacted"),
        ),
        "hook-down": ("webhook", "failed closed", every(3, hook)),
        "hook-down-for-good": ("unknown", "Nothing", every(3, hook, last=40)),
        "installers-hook": ("webhook", "Traces", every(4, hooked("helm", "shop"), 6, 23)),
        "bystanders-hook": ("unknown", "Nothing", every(4, hooked("cron", "other"), 8, 25)),
        "two-short-ones": (
            "unknown",
            "At most, etcd explains 6.0 s",
            [*every(2, down, 3, 10), *every(1, hook, 15, 19)],
        ),
        "two-long-ones": (
            "etcd",
            "Besides, webhook a.example explains 8.0 s",
            [*every(3, down, 3, 13), *every(2, hook, 13, 22)],
        ),
    }

    logs = {f"usual-{n}/log": one_node(day(1, 3600 * n), 3) for n in range(18)}
    for number, (name, case) in enumerate(cases.items()):
        logs[f"{name}/log"] = one_node(day(0, 3600 * number), 23, case[2])
    assert_causes(logs, cases)


def test_outage_in_a_json_log_and_in_etcds_own():
    def as_json(at, message):
        line = {"ts": day(2, at).replace(tzinfo=UTC).timestamp() * 1000, "caller": "a/b.go:1"}
        return json.dumps(line | {"msg": message.removeprefix("W "), "v": 0}) + "\n"

    down = REFUSED.format("127.0.0.1:2379", "tcp")
    records = [(0, "Version: v1.30.3"), (1, SERVING), (1, CREATED), (2, allocated("a/b"))]
    records += [*((at, down) for at in range(3, 22, 2)), (23, allocated("shop/cart"))]
    logs = {f"usual-{n}/log": one_node(day(0, 3600 * n), 3) for n in range(5)} | {
        "json/log": "".join(as_json(*each) for each in records),
        "stopped/log": one_node(day(1), 23),
        "stopped/etcd.log": etcd(
            zap(3, "received signal; shutting down", start=day(1)), start=day(1)
        )
        + etcd(zap(22, "serving client traffic securely", start=day(1)), start=day(1, 22)),
    }
    found = fleet(logs).sql(DELAYS)
    assert dict(found["name", "cause"].rows()) == {"json": "etcd", "stopped": "etcd"}


def test_a_phase_that_never_ended_has_no_cause_from_long_after():
    def server(start, *records):
        return boot(1, (2, allocated("a/b")), *records, start=start)

    errors = [(at, "E etcdserver: no leader") for at in range(600, 3600, 10)]
    logs = {f"usual-{n}/log": server(day(0, 3600 * n), (3, allocated("c/d"))) for n in range(9)}
    logs |= {
        "late/log": server(day(1), *errors),
        "at-once/log": server(day(2), *((at - 595, words) for at, words in errors)),
    }
    assert dict(fleet(logs).sql(DELAYS)["name", "cause"].rows()) == {
        "late": "unknown",
        "at-once": "etcd",
    }


def test_log_that_ends_where_a_lost_phase_begins_shows_no_cause(lake):
    ci = CI()
    ci.nights(range(9))
    ci.nights([9], hangs=True)
    lake.ingest("logs")
    findings = lake.check(until=date_of(9)).findings
    assert findings["finding", "cause", "why"].rows() == [("missing", None, None)]
