"""etcd's log: zap's JSON, or capnslog's text with raft's lines among it."""

import re
from collections.abc import Sequence

import polars as pl

from bootlake.components.neighbour import LineLog
from bootlake.components.rules import PANIC, Rule
from bootlake.text import has_any

RULES = (
    Rule(
        "version",
        "A process starts.",
        ("^starting an etcd server", "^etcd Version: "),
        pattern=r"^starting an etcd server$|^etcd Version: (\S+)",
        samples={"starting an etcd server": None, "etcd Version: 3.4.16": "3.4.16"},
        is_marker=True,
    ),
    Rule(
        "starting",
        "A remark on flags or listeners, printed before the version.",
        (
            *("^Running: ", "^[WARNING] Deprecated", "^recognized and used environment"),
            *("^failed to detect default", "^loaded server config", "^pprof is enabled"),
            *("^configuring peer", "^configuring client", "^configuring socket"),
            *("^starting with peer TLS", "^starting with client TLS", "^Initialize and start etcd"),
            *("server has been already initialized", "server is already initialized"),
            *("^Running http and grpc server", "^it isn't recommended to use default name"),
        ),
        samples={"configuring peer listeners": None, "Running: ": None},
        in_preamble=True,
    ),
    Rule(
        "member_name",
        "The member's name, in capnslog.",
        ("^name = ",),
        pattern=r"^name = (\S+)",
        samples={"name = node-a": "node-a"},
    ),
    Rule(
        "slow_sync",
        "A sync of the write-ahead log took over 1 s. No other line measures the disk.",
        ("^slow fdatasync", "^sync duration of "),
        duration=r"^sync duration of ([^\s,)]+)",
        samples={"slow fdatasync": None, "sync duration of 1.1s, expected less than 1s": None},
        is_marker=True,
    ),
    Rule(
        "slow_apply",
        "A read, or the applying of a write, took over 100 ms. The subject is its key.",
        ("^apply request took too long", 'request "'),
        pattern=r"^apply request took too long|request .* took too long \(\S+\) to execute",
        duration=r"took too long \(([^\s,)]+)",
        samples={
            "apply request took too long": None,
            'request "header:<>" with result "size:16" took too long (1.1s) to execute': None,
        },
    ),
    Rule(
        "trace",
        "An operation took over 100 ms. The subject is its name.",
        ("^trace[",),
        pattern=r"^trace\[[0-9]+\] (.+)",
        samples={"trace[1486663142] range": "range"},
    ),
    Rule(
        "slow_call",
        "A whole gRPC call took over 300 ms. From 3.5.",
        ("^request stats",),
        pattern="^request stats$",
        samples={"request stats": None},
    ),
    Rule(
        "read_waiting",
        "A read has waited for raft, which a disk or a peer can hold up.",
        ("^waiting for ReadIndex response", "^timed out waiting for read index"),
        samples={"waiting for ReadIndex response took too long, retrying": None},
    ),
    Rule(
        "late_heartbeat",
        "The leader was late with a heartbeat. The text guesses at the disk, and measures none.",
        ("failed to send out heartbeat on time",),
        samples={"leader failed to send out heartbeat on time; took too long": None},
    ),
    Rule(
        "leader_elected",
        "A member has a new leader. The subject is the term; a new cluster's first is 2.",
        (" elected leader ", " changed leader from "),
        pattern=r"^raft\.node: .* at term ([0-9]+)",
        samples={
            "raft.node: 8e9e elected leader 8e9e at term 2": "2",
            "raft.node: 8e9e changed leader from 8e9e to 91bc at term 3": "3",
        },
    ),
    Rule(
        "leader_lost",
        "A member has no leader. The subject is the term.",
        (" lost leader ",),
        pattern=r"^raft\.node: .* at term ([0-9]+)",
        samples={"raft.node: 8e9e lost leader 8e9e at term 3": "3"},
    ),
    Rule(
        "quorum_sought",
        "A member stands for election, or has waited in vain for a leader.",
        (" is starting a new election", "^failed to publish local member", "^publish error: "),
        samples={"8e9e is starting a new election at term 1": None, "publish error: x": None},
    ),
    Rule(
        "peer_failed",
        "Another member does not answer, or belongs to another cluster.",
        ("^prober detected unhealthy", "^health check for peer ", "cluster ID mismatch"),
        samples={"prober detected unhealthy status": None, "request cluster ID mismatch": None},
    ),
    Rule(
        "client_rejected",
        "It turned a connection away. A probe that only opens one causes this too.",
        ("^rejected connection",),
        samples={"rejected connection on client endpoint": None},
    ),
    Rule(
        "serving",
        "It serves clients.",
        ("^serving client ", "^serving insecure client "),
        pattern="client (?:traffic|requests)",
        samples={
            "serving client traffic securely": None,
            "serving insecure client requests on :2379": None,
        },
    ),
    Rule(
        "flags_refused",
        "It cannot start with these flags.",
        ("^failed to verify flags", "^error verifying flags"),
        samples={"failed to verify flags": None},
        ends_run="fatal",
    ),
    Rule(
        "shutdown",
        "It was told to stop.",
        ("^received signal; shutting down", " signal, shutting down"),
        samples={"received terminated signal, shutting down...": None},
        ends_run="shutdown",
    ),
    PANIC,
)

# etcd's clients print lines of the same shape, so only the server's own packages count.
_PACKAGES = "etcdserver|etcdmain|embed|wal|mvcc|traceutil|v3rpc|txn|rafthttp"
_SIGNATURE = re.compile(
    rf'"caller": ?"(?:{_PACKAGES})/|"starting an etcd server"'
    rf"|\d [CEWNI] \| (?:{_PACKAGES})\b".encode()
)
_OWN_LINE = re.compile(
    rb'\{"level":"\w+","ts":"[^"]*",(?:"logger":"raft"|"caller":"(?!v3@|clientv3/))'
    rb"|(?:raft)?\d{4}[-/]\d\d[-/]\d\d [\d:.]{8,} (?:[CEWNI] \| |INFO: )"
)
_KLOG_RECORD = re.compile(rb"(?m)^[IWEF]\d{4} \d\d:")

kind, attrs = pl.col("kind"), pl.col("attrs")


class Etcd(LineLog):
    name, rules = "etcd", RULES
    program_names = re.compile(r"(?:^|_)etcd(?![a-z])")
    more_markers = (
        *(b"etcdserver/", b"etcdmain", b" | etcdserver", b" | wal: ", b"request took too long"),
        *(b"traceutil/", b"mvcc/", b" | mvcc: "),
    )

    line = (
        r"^(?<caller>raft)?(?<time>[0-9]{4}[-/][0-9]{2}[-/][0-9]{2} [0-9:]{8}(?:\.[0-9]+)?) "
        r"(?<level>[CEWNIDT] \||[A-Z]+:) (?:(?<caller_package>[a-z0-9/]+): )?(?<message>.*)"
    )
    line_format = "capnslog"
    duration_keys = ("took", "duration", "time spent")

    def recognises(self, text: bytes, names: Sequence[str]) -> bool:
        is_etcds = super().recognises(text, names) and _SIGNATURE.search(text)
        return bool(is_etcds) and not _KLOG_RECORD.search(text)

    def split(self, text: bytes) -> tuple[bytes, bytes] | None:
        """Among klog records, its lines are those of an embedded etcd, as in k3s."""
        if not has_any(text, (b'","caller":"', b"|")):
            return None
        if not _KLOG_RECORD.search(text) or not _SIGNATURE.search(text):
            return None
        pairs = ((x, b"") if _OWN_LINE.match(x) else (b"", x) for x in text.split(b"\n"))
        own, rest = zip(*pairs, strict=True)
        return (b"\n".join(own), b"\n".join(rest)) if any(own) else None

    def with_pairs(self, events: pl.DataFrame) -> pl.DataFrame:
        request = pl.coalesce(attrs.map.get("request"), "message")
        key = pl.when(kind == "slow_apply").then(request).str.extract(r'key:\\?"([^"\\]+)')
        named = pl.coalesce(attrs.map.get("etcd-version"), attrs.map.get("response type"))
        subject = pl.coalesce("subject", key, pl.when(kind != "other").then(named))
        return super().with_pairs(events.with_columns(subject=subject))
