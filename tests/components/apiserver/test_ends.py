"""Why a server died, where its last line does not say."""

from control_plane import etcd, zap
from logs import SERVING, day, log, write
from stores import fleet

TIME_IS_UP = (
    20,
    "F Error creating leases: error creating storage factory: context deadline exceeded",
)
HOOK = (31, 'F PostStartHook "rbac/bootstrap-roles" failed: timed out waiting for the condition')
SHUTDOWN = "Shutting down kubernetes service endpoint reconciler"
DIED = (-0.5, "failed to open WAL", {"level": "fatal", "error": "wal: crc mismatch"})
SERVES = (1, "serving client traffic securely", {})
ENDS = "SELECT parse_path(path)[-2], end_cause, end_detail FROM runs"


def failed(why, address="127.0.0.1:2379"):
    return (
        f'W grpc: addrConn.createTransport failed to connect to {{Addr: "{address}"}}. Err: {why}'
    )


def etcd_log(start, *lines):
    return etcd(*(zap(at, text, start=start, **more) for at, text, more in lines), start=start)


def test_reasons():
    refused = (5, failed("connection refused"))
    searches = [(at, "a1 is starting a new election at term 1", {}) for at in (2, 9)]
    rejection = (5, "rejected connection", {"error": "tls: client didn't provide a certificate"})
    cases = {
        "expired": (
            "certificate",
            "expired",
            [(3, failed("x509: certificate has expired")), (9, failed("EOF")), TIME_IS_UP],
        ),
        "socket": (
            "other",
            "/kms.sock",
            [
                *((at, failed("dial unix /kms.sock: refused", "/kms.sock")) for at in (3, 9)),
                (20, 'E "command failed" err="kms-provider: context deadline exceeded"'),
            ],
        ),
        "hook-and-etcd": ("etcd_unreachable", "no leader", [(9, "E etcdserver: no leader"), HOOK]),
        "hook-and-other": (
            "hook_failed",
            "not allowed",
            [*((at, "E unable to reconcile: not allowed") for at in (9, 29)), HOOK],
        ),
        "hook-after-a-blip": (
            "hook_failed",
            "not allowed",
            [refused, (6, SERVING), *((at, "E not allowed") for at in (9, 29)), HOOK],
        ),
        "hook-called-off": (
            "stopped",
            "canceled",
            [(2, 'F PostStartHook "a" failed: context canceled')],
        ),
        "hook-and-old-news": (
            "hook_failed",
            "timed out",
            [*((at, "W a remark at the start") for at in (0.2, 0.3)), HOOK],
        ),
        "stopped": (
            "stopped",
            SHUTDOWN,
            [(1, SERVING), (30, SHUTDOWN), (30.5, failed("connection refused")), HOOK],
        ),
        "stopped-for-a-reason": (
            "stopped",
            "no leader",
            [(9, "E etcdserver: no leader"), (30, SHUTDOWN), HOOK],
        ),
        "etcd-died": ("etcd_unreachable", "crc mismatch", [refused, TIME_IS_UP], DIED),
        "etcd-came-back": ("etcd_unreachable", "refused$", [refused, TIME_IS_UP], DIED, SERVES),
        "no-quorum": ("etcd_unreachable", "no quorum", [HOOK], *searches),
        "no-quorum-and-a-stranger": ("etcd_unreachable", "quorum", [HOOK], *searches, rejection),
        "elected": (
            "hook_failed",
            "timed out",
            [HOOK],
            *searches,
            (9.1, "raft.node: a1 elected leader a1 at term 2", {}),
        ),
        "turned-away": ("certificate", "provide a", [(5, failed("EOF")), TIME_IS_UP], rejection),
        "own-fault": ("port_in_use", "in use$", [(1, "F bind: address already in use")], DIED),
    }
    logs = {}
    for number, (name, (_, _, records, *lines)) in enumerate(cases.items()):
        logs[f"{name}/server.log"] = log(*records, start=day(number))
        logs[f"{name}/etcd.log"] = etcd_log(day(number), *lines)
    found = fleet(logs).sql(ENDS)
    assert {name: cause for name, cause, _ in found.rows()} == {n: c[0] for n, c in cases.items()}
    wanted = found[:, 0].replace_strict({name: case[1] for name, case in cases.items()})
    assert found.filter(~found["end_detail"].str.contains(wanted)).rows() == []


def test_reason_follows_when_etcds_log_comes_later(lake):
    write("logs/a/server.log", log((5, failed("connection refused")), TIME_IS_UP))
    lake.ingest("logs", year=2026)
    before = lake.sql(ENDS).row(0)
    write("logs/a/etcd.log", etcd_log(day(0), DIED))
    lake.ingest("logs", year=2026)
    assert lake.sql(ENDS).row(0)[2] == (
        f"{before[2]}; etcd ended with: failed to open WAL: wal: crc mismatch"
    )
    assert "crc mismatch" in lake.query("attention")["detail"].item()
    lake.verify()
