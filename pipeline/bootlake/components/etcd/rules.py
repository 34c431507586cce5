"""What etcd says. A pattern is searched for in a zap line's `msg`, or in a capnslog line's text."""

from bootlake.components.kinds import Kind

# Of a zap line, the subject is the first of these fields that it has.
SUBJECT_FIELDS = ("etcd-version", "response type")

KINDS = (
    Kind(
        "version",
        "A process starts.",
        r"^starting an etcd server$|^etcd Version: (\S+)",
        {"starting an etcd server": None, "etcd Version: 3.4.16": "3.4.16"},
    ),
    Kind(
        "starting",
        "A remark on flags or listeners, printed before the version.",
        r"^(?:Running: |\[WARNING\] Deprecated|recognized and used environment"
        r"|failed to detect default|loaded server config"
        r"|configuring (?:peer|client|socket)|starting with (?:peer|client) TLS|pprof is enabled"
        r"|(?:the )?server (?:has been|is) already initialized|Running http and grpc server"
        r"|it isn't recommended to use default name|Initialize and start etcd)",
        {"configuring peer listeners": None, "Running: ": None},
    ),
    Kind(
        "member_name",
        "The member's name, in capnslog.",
        r"^name = (\S+)",
        {"name = node-a": "node-a"},
    ),
    Kind(
        "slow_sync",
        "A sync of the write-ahead log took over 1 s. No other line measures the disk.",
        r"^slow fdatasync|^sync duration of ",
        {"slow fdatasync": None, "sync duration of 1.1s, expected less than 1s": None},
    ),
    Kind(
        "slow_apply",
        "A read, or the applying of a write, took over 100 ms. The subject is its key.",
        r"^apply request took too long|request .* took too long \(\S+\) to execute",
        {
            "apply request took too long": None,
            'request "header:<>" with result "size:16" took too long (1.1s) to execute': None,
        },
    ),
    Kind(
        "trace",
        "An operation took over 100 ms. The subject is its name.",
        r"^trace\[[0-9]+\] (.+)",
        {"trace[1486663142] range": "range"},
    ),
    Kind(
        "slow_call",
        "A whole gRPC call took over 300 ms. From 3.5.",
        r"^request stats$",
        {"request stats": None},
    ),
    Kind(
        "read_waiting",
        "A read has waited for raft, which a disk or a peer can hold up.",
        r"^waiting for ReadIndex response|^timed out waiting for read index",
        {"waiting for ReadIndex response took too long, retrying": None},
    ),
    Kind(
        "late_heartbeat",
        "The leader was late with a heartbeat. The text guesses at the disk, and measures none.",
        r"failed to send out heartbeat on time",
        {"leader failed to send out heartbeat on time; took too long": None},
    ),
    Kind(
        "leader_elected",
        "A member has a new leader. The subject is the term; a new cluster's first is 2.",
        r"^raft\.node: \w+ (?:elected leader|changed leader from \w+ to) \w+ at term ([0-9]+)",
        {
            "raft.node: 8e9e elected leader 8e9e at term 2": "2",
            "raft.node: 8e9e changed leader from 8e9e to 91bc at term 3": "3",
        },
    ),
    Kind(
        "leader_lost",
        "A member has no leader. The subject is the term.",
        r"^raft\.node: \w+ lost leader \w+ at term ([0-9]+)",
        {"raft.node: 8e9e lost leader 8e9e at term 3": "3"},
    ),
    Kind(
        "serving",
        "It serves clients.",
        r"^serving (?:insecure )?client (?:traffic|requests)",
        {
            "serving client traffic securely": None,
            "serving insecure client requests on :2379": None,
        },
    ),
    Kind(
        "panic",
        "A panic that ended the process.",
        r"^(?:panic|fatal error): ",
        {"panic: runtime error": None},
    ),
)
