"""A few builds and folders that have some of everything which takes several files to know."""

import json
from datetime import UTC

from control_plane import audited, etcd, zap
from logs import CLASSES, SCHEDULER, SERVING, allocated, boot, day, endpoints, log

A, B, C = "192.0.2.1", "192.0.2.2", "192.0.2.3"
NO_ETCD = "F Error creating leases: error creating storage factory: context deadline exceeded"
REQUEST_COUNT = 12


def _joins(start, host, *listed):
    records = (2, SERVING), (3, CLASSES), (3, endpoints(*listed)), (9, allocated(f"shop/{host}"))
    return log(*records, start=start, host=host)


def _audit(first, last):
    return "".join(audited(second, start=day(0)) for second in range(first, last))


def _sidecars(number, result):
    start = day(number).replace(tzinfo=UTC).timestamp()
    yield f"e2e/{100 + number}/started.json", json.dumps({"timestamp": start - 60})
    if result:
        finished = {"timestamp": start + 600, "result": result}
        yield f"e2e/{100 + number}/finished.json", json.dumps(finished)


FILES = {
    **dict(_sidecars(0, "SUCCESS")),
    "e2e/100/n1/kube-apiserver.log": boot(2, (3, endpoints(A)), (90, "idle"), start=day(0)),
    "e2e/100/n2/kube-apiserver.log": _joins(day(0, 30), B, A, B),
    "e2e/100/n3/kube-apiserver.log": log((1, NO_ETCD), start=day(0, 50), host=C)
    + _joins(day(0, 60), C, A, B, C),
    "e2e/100/n1/etcd.log": etcd(zap(5, "slow fdatasync", level="warn", took="2s")),
    "e2e/100/n1/kube-scheduler.log": SCHEDULER,
    # Each repeats some requests of the one before.
    "e2e/100/n1/audit.log": _audit(0, 8),
    "e2e/100/n1/audit-tail.log": _audit(4, 10),
    "e2e/100/late/audit.log": _audit(6, REQUEST_COUNT),
    **dict(_sidecars(1, "FAILURE")),
    "e2e/101/n1/kube-apiserver.log": log((20, NO_ETCD), start=day(1)),
    **dict(_sidecars(2, "FAILURE")),
    **dict(_sidecars(3, "ABORTED")),
    **dict(_sidecars(4, None)),
    "loose/a/first.log": boot(3, (4, endpoints(A)), (90, "idle"), start=day(5)),
    "loose/a/second.log": _joins(day(5, 30), B, A, B),
    "loose/a/etcd.log": etcd(start=day(5)),
    "loose/b/first.log": boot(4, (5, endpoints(A)), (90, "idle"), start=day(5, 10)),
    "loose/b/etcd.log": etcd(start=day(5, 10)),
    "loose/c/etcd.log": etcd(start=day(5, 20)),
}
