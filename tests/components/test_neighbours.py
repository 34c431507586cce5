"""The logs of etcd, the controllers and the audit: how each is known, and what it gives."""

import gzip
import re
from datetime import datetime

import polars as pl
import pytest

from bootlake import Lake
from bootlake.components.messages import milliseconds
from bootlake.errors import UsageError
from control_plane import FILES, audited, etcd, recorded, zap
from logs import DATA, SCHEDULER, START, boot, head, lines, log, recording, write
from stores import bootlake, fleet, ingested, plain, sizes, table
from wrapping import ENCODINGS, PACKINGS, WRAPPERS, as_bytes

TEXTS = {
    "etcd": recorded("slow_disk/01", "etcd.log"),
    "capnslog": recorded("slow_disk@etcd34/01", "etcd.log"),
    "audit": head(recorded("slow_disk/01", "audit.log"), 40),
    "kube-controller-manager": head(recorded("slow_disk/01", "kube-controller-manager.log"), 30),
    "kube-scheduler": recorded("slow_disk/01", "kube-scheduler.log"),
}
# These name the API server, or k3s, as the program of each line.
NAMING = ("journal-iso", "dump", "dump-timestamps", "minikube")


def logs_of(lake, *columns):
    return sorted(table(lake, "component_logs").select(columns).rows(), key=str)


def on_day(text, number):
    """The same log at another time, so that one store can hold both."""
    month, day = 1 + number // 28, 1 + number % 28
    text = re.sub(r"2026([-/])12[-/]26", rf"2026\g<1>{month:02}\g<1>{day:02}", text)
    return re.sub(r"(?m)^([IWEF])1226 ", rf"\g<1>{month:02}{day:02} ", text)


def test_go_durations():
    expected = {
        "1h2m3.5s": 3723500,
        "1.5s": 1500,
        "795ms": 795,
        "56.5µs": 0.0565,
        "381ns": 0.000381,
    }
    expected |= {"2m0s": 120000, "0s": 0, "soon": None, "5": None}
    found = pl.select(milliseconds(pl.lit(pl.Series(list(expected)))))
    assert found.to_series().to_list() == list(expected.values())


def test_each_is_known_by_content_in_every_wrapper_encoding_and_container(lake):
    forms = {f"w-{name}": form for name, form in WRAPPERS.items() if name not in NAMING}
    forms |= {f"e-{name}": lambda t, f=form: f(t.encode()) for name, form in ENCODINGS.items()}
    forms |= {f"c-{name}": lambda t, f=form: f(t.encode()) for name, form in PACKINGS.items()}
    del forms["w-loki-newest-first"]  # `wrapping.py` knows only the times of klog
    for number, (form_name, form) in enumerate(forms.items()):
        for place, text in enumerate(TEXTS.values()):
            write(f"logs/{form_name}/{place}.txt", as_bytes(form(on_day(text, number))))
    summary = lake.ingest("logs", year=2026, jobs=1)
    assert (summary.run_count, summary.problems) == (0, [])
    expected = [
        ("audit", None, 40),
        ("etcd", "3.4.16", len(lines(TEXTS["etcd"]))),
        ("etcd", "3.4.16", len(lines(TEXTS["capnslog"]))),
        ("kube-controller-manager", "v1.30.3", 30),
        ("kube-scheduler", "v1.30.3", len(lines(TEXTS["kube-scheduler"]))),
    ]
    found = table(lake, "component_logs")
    for name in forms:
        own = found.filter(pl.col("log_name").str.starts_with(f"{name}/"))
        assert set(own["component", "version", "event_count"].rows()) == set(expected), name
    assert table(lake, "component_events").filter(kind="slow_sync").height == 8 * len(forms)


@pytest.mark.parametrize(
    "section",
    [
        "==== START logs for container {0} of pod kube-system/{0}-n1 ====\n{1}"
        "==== END logs for container {0} of pod kube-system/{0}-n1 ====\n",
        "==> {0} [0a1b] <==\n{1}\n",
    ],
)
def test_sections_of_a_bundle_join_its_cluster(section):
    texts = {file[:-4]: recorded("slow_disk/01", file) for file in FILES if file != "audit.log"}
    texts["kube-scheduler"] = "".join(lines(texts["kube-scheduler"])[-5:])
    texts |= {"coredns": log(), "Audit": "| start | minikube |\n"}
    lake = ingested("".join(section.format(*each) for each in texts.items()), year=2026)
    assert plain(lake, "SELECT component, cluster_id FROM component_logs ORDER BY 1").rows() == [
        (name, table(lake, "runs")["run_id"].item())
        for name in ("etcd", "kube-controller-manager", "kube-scheduler")
    ]


def test_named_controller_is_no_run_and_lookalikes_are_no_component(lake):
    manager = recorded("healthy/01", "kube-controller-manager.log")
    named = [write("a.log", manager), write("kube-apiserver.log", SCHEDULER)]
    write("logs/cloud-controller-manager.log", manager.replace("1226", "1225"))
    write("logs/client.log", zap(0, "retrying", "v3@v3.5.9/retry_interceptor.go:62"))
    write("logs/etcd.yaml", "kind: Pod\n")
    write("logs/audit/audit.log", "type=SYSCALL msg=audit(1.2:3): arch=c000003e\n")
    summary = lake.ingest(named, "logs")
    assert (summary.run_count, summary.log_count, summary.problems) == (0, 2, [])
    assert logs_of(lake, "component") == [("kube-controller-manager",), ("kube-scheduler",)]


def test_restarts_in_one_file_are_logs_of_their_own():
    def scheduler(at):
        return log(
            (at, "Generated self-signed cert in-memory"),
            (at + 3, '"Starting Kubernetes Scheduler" version="v1.30.3"'),
            (at + 9, 'E "Leaderelection lost"'),
            version=None,
        )

    later = START.replace(minute=1)
    lake = fleet({"s": scheduler(0) + scheduler(10), "e": etcd() + etcd(start=later)})
    assert logs_of(lake, "log_name", "started_at", "event_count") == [
        ("e#2", datetime(2026, 5, 28, 10, 0, 58, 990000), 5),
        ("e", datetime(2026, 5, 28, 9, 59, 58, 990000), 5),
        ("s#2", START.replace(second=10), 3),
        ("s", START, 3),
    ]


def test_etcd_3_5_and_zones():
    stats = {"time spent": "301.5ms", "response type": "/etcdserverpb.KV/Txn"}
    new = etcd(
        zap(1, "request stats", "v3rpc/interceptor.go:197", "warn", **stats).replace("Z", "+0200"),
        zap(2, "apply request took too long", took="1m1s", request='key:"/registry/a" limit:1'),
        "panic: no space left\n",
    )
    old = "2026-05-28 15:30:00.000001 W | wal: sync duration of 1.5s, expected less than 1s\n"
    wrapped = "2026-05-28T10:00:00.1Z stderr F " + old.replace("15:30", "12:00")
    lake = fleet({"new": new, "old": old, "wrapped": wrapped}, tz="Asia/Kolkata")
    found = table(lake, "component_events").filter(pl.col("severity") != "info")
    assert set(found["ts", "kind", "subject", "duration_ms"].rows()) == {
        (START.replace(hour=8, second=1), "slow_call", "/etcdserverpb.KV/Txn", 301.5),
        (None, "panic", None, None),
        (START.replace(microsecond=1), "slow_sync", None, 1500),
    }
    assert found.filter(kind="slow_sync").height == 2
    applied = table(lake, "component_events").filter(kind="slow_apply")
    assert applied["subject", "duration_ms"].rows() == [("/registry/a", 61000)]


def test_copies_growth_rotation_reparse_and_pruning(lake):
    texts = {file: recorded("healthy/01", file) for file in FILES}
    for file, text in texts.items():
        write(f"logs/a/{file}", head(text, 20))
    lake.ingest("logs")
    for file, text in texts.items():
        write(f"logs/a/{file}", "".join(lines(text)[20:]))
        older = f"logs/a/{file[:-4]}-2026-12-26T19-00-00.000.log.gz"
        write(older, gzip.compress(head(text, 20).encode()))
        write(f"logs/b/{file}", head(text, 25))
    assert lake.ingest("logs", batch_bytes=200_000).log_count == 4
    whole = fleet(texts)
    place = ("source_id", "line_number")
    lake.compact()
    lake.reparse()
    lake.verify()
    for name in ("component_events", "requests"):
        own, expected = (table(each, name).drop(place) for each in (lake, whole))
        assert sorted(own.rows(), key=str) == sorted(expected.rows(), key=str)

    lake.ingest(write("alone/etcd.log", etcd()))
    lake.prune(runs="kube-apiserver")
    lake.ingest("logs", "alone", labels={"read": "again"})
    assert logs_of(lake, "version") == [("3.5.12",)]
    lake.prune(before="2026-06-01")
    lake.verify()
    assert table(lake, "component_events").is_empty() and table(lake, "requests").is_empty()


def test_damage_warns_unless_the_file_is_named(lake):
    write("logs/kube-apiserver.log", log())
    write("logs/audit.log.gz", gzip.compress(audited(0).encode())[:10] + b"\xff" * 40)
    write("logs/etcd.log", bytes(range(128, 256)))
    found = bootlake("ingest", "logs", "--store", lake.path)
    assert found.returncode == 0
    assert re.findall(r"warning: \S+/(\S+):", found.stderr) == ["audit.log.gz", "etcd.log"]
    assert lake.ingest("logs/etcd.log", "logs/audit.log.gz").failed == 2


def test_skip_leaves_a_component_out_until_it_is_wanted(lake):
    write("logs/server.log", log() + audited(0))
    write("logs/etcd.log", etcd())
    settings = write("bootlake.toml", 'skip = "audit"')
    assert Lake(lake.path, config=settings).ingest("logs", skip="etcd").log_count == 0
    assert table(lake, "events").height == 3
    assert lake.ingest("logs").log_count == 2
    with pytest.raises(UsageError, match="cannot skip 'kube-apiserver'"):
        lake.ingest("logs", skip="kube-apiserver")


def test_what_an_older_reader_passed_by_is_read(release, lake):
    release.replace("ingest/options.py", "READER_VERSION = ", "READER_VERSION = -")
    release.append("components/__init__.py", "COMPONENTS = COMPONENTS[:1]")
    write("logs/etcd.log", etcd())
    write("logs/all.txt", f"==> kube-apiserver <==\n{log()}==> kube-scheduler <==\n{SCHEDULER}")
    write("logs/shared.log", log(pid=2) + audited(0))
    named = write("logs/a.log", recorded("healthy/01", "kube-scheduler.log"))
    (before,) = release.rows("ingest", "logs", named, "--store", lake.path)
    assert (before["log_count"], sizes(lake)[:2], before["added"]) == (0, [3, 4], 3)
    after = lake.ingest("logs")
    assert (after.log_count, after.unchanged, after.replaced, sizes(lake)) == (4, 1, 1, [3, 3])
    lake.verify()


def test_each_log_joins_the_nearest_cluster_of_its_time():
    later = START.replace(hour=11)
    logs = {
        "a/server.log": boot(1),
        "a/pods/etcd.log": etcd(name="a"),
        "a/old/etcd.log": etcd(name="too early", start=START.replace(hour=9)),
        "b/server.log": boot(1, start=START.replace(second=1)),
        "b/etcd.log": etcd(name="b", start=START.replace(second=1)),
        "c/etcd.log": etcd(name="its server left no log", start=START.replace(second=2)),
        "flat/one-server.log": boot(1, start=later),
        "flat/two-server.log": boot(1, start=later.replace(second=1)),
        "flat/two-etcd.log": etcd(name="two", start=later),
    }
    lake = fleet(logs)
    found = plain(
        lake,
        "SELECT logs.host, regexp_extract(runs.path, 'logs/(.*)', 1) FROM component_logs AS logs"
        " LEFT JOIN runs ON logs.cluster_id = runs.run_id",
    )
    assert dict(found.rows()) == {
        "a": "a/server.log",
        "b": "b/server.log",
        "two": "flat/two-server.log",
        "too early": None,
        "its server left no log": None,
    }
    assert (
        lake.sql("SELECT host FROM component_logs", until="2026-05-28T09:30").item() == "too early"
    )


def test_a_build_binds_logs_that_come_later_and_a_guessed_year_does_not_part_them(lake):
    lake.ingest(write("x/etcd.log", etcd()), labels={"job": "j", "build": "1"})
    lake.ingest(write("y/etcd.log", etcd(start=START.replace(second=1))), labels={"build": "2"})
    lake.ingest(write("y/2025-05-28/server.log", boot(1)), labels={"job": "j", "build": "1"})
    run = plain(lake, "SELECT run_id, build_id, year(started_at) FROM runs").row(0)
    found = plain(lake, "SELECT cluster_id, build_id, 2025 FROM component_logs ORDER BY path")
    assert found.rows() == [run, (None, None, 2025)]

    lake.ingest(write("y/2025-05-28/2023-05-28/a.log", SCHEDULER))
    years = "SELECT year(ts) FROM component_events WHERE format = 'klog'"
    assert set(lake.sql(years).to_series()) == {2025}
    assert set(table(lake, "component_events").filter(format="klog")["ts"].dt.year()) == {2025}


def test_end_causes():
    bind = "failed to listen on 0.0.0.0:6443: listen tcp 0.0.0.0:6443: bind: address already in use"
    expired = (
        'W [core] grpc: addrConn.createTransport failed to connect to {Addr: "127.0.0.1:2379"'
        + " " * 150
        + '}. Err: connection error: desc = "transport: x509: certificate has expired"'
    )
    timeout = "F Error creating leases: error creating storage factory: context deadline exceeded"
    ends = {
        "certificate": [expired, timeout],
        "port_in_use": [f'E "command failed" err="failed to create listener: {bind}"'],
        "bad_config": ['E "command failed" err="open /etc/sa.key: no such file or directory"'],
        "hook_failed": ['F PostStartHook "rbac/bootstrap-roles" failed: context deadline exceeded'],
        "other": [expired, "F oidc: fetching keys: context deadline exceeded"],
        "a/other": ["F failed to read config: too many open files"],
        "etcd_unreachable": [
            expired.replace("x509: certificate has expired", "no such file"),
            timeout,
        ],
        "None": [expired],
    }
    logs = {name: log(*enumerate(own), pid=n) for n, (name, own) in enumerate(ends.items())}
    logs["panic"] = log(pid=99) + "panic: no such file or directory\n\ngoroutine 1 [running]:\n"
    down = [path.name for path in (DATA / "recorded").glob("*-etcd-down")]
    lake = fleet(logs | {f"{name}/etcd_unreachable": recording(name) for name in down})
    found = plain(lake, "SELECT run_name, end_cause, end_detail FROM runs")
    assert [str(cause) for cause in found["end_cause"]] == found["run_name"].to_list()
    assert found.height == 12
    for text in (
        found.filter(end_cause="certificate")["end_detail"].item(),
        lake.query("attention").filter(run_name="certificate")["detail"].item(),
        lake.show("certificate").rows.filter(what="warning")["detail"].item(),
    ):
        assert text.endswith("transport: x509: certificate has expired")


def test_in_a_crowd_of_clusters_a_log_goes_by_its_name_or_else_its_time():
    logs = {f"s/c{n}.log": boot(1, (90, "x"), start=START.replace(second=n)) for n in range(50)}
    logs["e/c7-etcd.log"] = etcd(name="c7", start=START.replace(second=30))
    logs["e/etcd.log"] = etcd(name="c20", start=START.replace(second=21))
    found = fleet(logs).sql(
        "SELECT logs.host || '.log', run_name FROM component_logs AS logs"
        " JOIN runs ON logs.cluster_id = runs.run_id"
    )
    assert found.sort("run_name").rows() == [("c20.log",) * 2, ("c7.log",) * 2]
