"""Every table and column of the store, declared once."""

import base64
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import polars as pl

TEXT, INTEGER, REAL, FLAG = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean()
TIME = pl.Datetime("us")  # UTC, with no zone attached, so that no session setting moves it
PAIRS = pl.Map(pl.String, pl.String)
TEXTS = pl.List(pl.String)

Row = dict[str, Any]

FORMAT_VERSION = 4  # of the store. Each format has its step in `migrations.py`.
# Starts a note in `sources.reason`. Stored sources have it, so it must never change.
GAP_NOTE = "lines are missing before this file"


def utc_now() -> datetime:
    """As `TIME` holds it."""
    return datetime.now(UTC).replace(tzinfo=None)


def make_id(letter: str, text: str) -> str:
    """80 bits of SHA-256. The leading letter keeps a spreadsheet from reading a number."""
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).digest()
    return letter + base64.b32encode(digest[:10]).decode().lower()


def frame_of(
    rows: Sequence[Any], schema: Mapping[str, Any], value: Callable[[Any, str], Any] = dict.get
) -> pl.DataFrame:
    return pl.DataFrame({n: _column([value(row, n) for row in rows], t) for n, t in schema.items()})


def _column(values: list[Any], dtype: Any) -> pl.Series:
    """Lists and maps are cut from one flat column. Row by row, ingest takes 5% longer."""
    if not dtype.is_nested() or not any(values):
        return pl.Series(values, dtype=dtype)
    import pyarrow as pa

    if is_map := dtype == PAIRS:
        items = [pair for each in values if each for pair in each.items()]
        dtype = pl.List(pl.Struct({"key": TEXT, "value": TEXT}))
    else:
        items = [item for each in values if each for item in each]
    if isinstance(dtype.inner, pl.Struct):
        flat = pl.DataFrame(items, dtype.inner.to_schema(), orient="row").to_struct()
    else:
        flat = pl.Series(items, dtype=dtype.inner)
    ends = pl.Series([0, *(len(each or ()) for each in values)]).cum_sum().to_arrow()
    is_null = pl.Series([each is None for each in values]).to_arrow()
    lists = pl.Series(pa.LargeListArray.from_arrays(ends, flat.to_arrow(), mask=is_null))
    return lists.list.to_map() if is_map else lists


@dataclass(frozen=True)
class Column:
    name: str
    dtype: pl.DataType
    meaning: str
    since_format: int = 1  # the format in which its table gained it


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    row: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    since_format: int = 1  # the format of the store in which it began
    # Of a large table: that of its runs or logs. Its parts are known by the dates when these began.
    owner: "Table | None" = None
    last_format: int = FORMAT_VERSION

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema({column.name: column.dtype for column in self.columns})

    def schema_of_format(self, version: int) -> pl.Schema:
        return pl.Schema({c.name: c.dtype for c in self.columns if c.since_format <= version})

    def columns_named(self, *names: str) -> tuple[Column, ...]:
        """For another table that repeats them."""
        return tuple(column for column in self.columns if column.name in names)

    def conform(self, frame: pl.DataFrame) -> pl.DataFrame:
        """This table's columns of `frame`, in their order and with their types.

        An enum stays one: Parquet stores it as text, and is spared building a dictionary. A column
        that the table gained in a later format is NULL if `frame` lacks it.
        """
        dtypes = frame.schema
        if dtypes == self.schema:
            return frame
        later = (c for c in self.columns if c.since_format > 1 and c.name not in dtypes)
        frame = frame.with_columns(pl.lit(None, c.dtype).alias(c.name) for c in later)
        casts = {
            name: dtype
            for name, dtype in self.schema.items()
            if dtypes.get(name, dtype) not in (dtype, pl.Enum)
        }
        frame = frame[self.schema.names()]
        return frame.with_columns(frame[name].cast(dtype) for name, dtype in casts.items())

    def frame(self, rows: Sequence[Mapping[str, Any]] = ()) -> pl.DataFrame:
        """Rows as a frame. What a row leaves out is NULL."""
        return frame_of(rows, self.schema) if rows else self._no_rows.clone()

    @cached_property
    def _no_rows(self) -> pl.DataFrame:
        """A commit asks for dozens of these, which costs a small ingest 10% of its time."""
        return pl.DataFrame(schema=self.schema)


RUN_ID = Column("run_id", TEXT, "The run. The same for every copy of its log.")
SEQ = Column("seq", INTEGER, "The record's place in its run, from 1. Order by this, not by time.")
TS = Column("ts", TIME, "When the record was logged.")
JOB = Column("job", TEXT, "Its job, if it has one.")
OF_BUILD = Column("build_id", TEXT, "Its build, if it has one.")
CLUSTER_ID = Column("cluster_id", TEXT, "The cluster, by the id of its first run.")


def _since_format_4(*columns: Column) -> tuple[Column, ...]:
    return tuple(replace(column, since_format=4) for column in columns)


SOURCES = Table(
    "sources",
    row="an input file",
    key=("source_id",),
    columns=(
        Column("source_id", TEXT, "The file, with the content that it had when it was read."),
        Column("path", TEXT, "Its absolute path or URL; `archive!/member` inside an archive."),
        Column("bytes", INTEGER, "Its size, before decompression."),
        Column("modified_at", TIME, "Its modification time."),
        Column("digest", TEXT, "SHA-256 of its bytes."),
        Column("wrapper", TEXT, "What stood around the log's lines, outermost first: `cri`."),
        Column("status", TEXT, "`ok`, `skipped` or `failed`."),
        Column("reason", TEXT, "Why it was skipped or failed, or what is amiss in a file read."),
        Column("record_count", INTEGER, "Its records that have a time."),
        Column("bare_count", INTEGER, "Its events with no header, and its broken audit lines."),
        Column("bad_byte_count", INTEGER, "Invalid bytes, replaced with U+FFFD."),
        Column("run_ids", TEXTS, "The runs, and the other logs, of which it holds a copy."),
        Column("ingested_at", TIME, "When this row was written."),
    ),
)

RUNS = Table(
    "runs",
    row="the life of one kube-apiserver process",
    key=("run_id",),
    columns=(
        RUN_ID,
        Column("run_name", TEXT, "The path below the folder given; `#2` for a file's second run."),
        Column("path", TEXT, "The file of the best copy; of rotated files, the newest."),
        Column("version", TEXT, "As the server printed it: `v1.28.13`."),
        Column("minor_version", INTEGER, "28, for v1.28.13."),
        Column("host", TEXT, "The server's external host, else the address that it advertised."),
        Column("started_at", TIME, "The time of the server's first record."),
        Column("ended_at", TIME, "The time of its latest record. An idle server is silent."),
        Column("run_date", pl.Date(), "The UTC date of `started_at`."),
        Column(
            "start_kind",
            TEXT,
            "`bootstrap` (it created the system priority classes or the `default/kubernetes` "
            "Service), `existing` (it found them there), `fragment` (no start), `unknown`.",
        ),
        Column(
            "end_kind",
            TEXT,
            "`fatal` (an F record, an unrecovered panic, a failed command, systemd's word), "
            "`shutdown`, or `unknown`: a log that merely stops is no failure.",
        ),
        Column(
            "year_from",
            TEXT,
            "`log`, `wrapper`, `option`, `printed`, `path`, `sidecar` or `mtime`.",
        ),
        Column("utc_offset_s", INTEGER, "How far the server's clock was ahead of UTC."),
        Column(
            "traces_logged",
            FLAG,
            "Whether slow requests would show: before 1.31, with `--v` of 2 or more, or with any "
            "trace. NULL for a fragment with none.",
        ),
        Column("event_count", INTEGER, "Its rows in `events`."),
        Column("labels", PAIRS, "From options, path patterns, CI sidecars and `store label`."),
        *_since_format_4(
            JOB,
            OF_BUILD,
            CLUSTER_ID,
            Column(
                "end_cause",
                TEXT,
                "Why it ended fatally: `etcd_unreachable`, `certificate`, `port_in_use`, "
                "`bad_config`, `hook_failed`, `panic`, `killed`, `stopped` or `other`.",
            ),
            Column("end_detail", TEXT, "The words that show it, which are often not its last."),
            Column("end_seq", INTEGER, "The event that has those words."),
            Column("is_failed_start", FLAG, "Whether it died, or was replaced, before it came up."),
        ),
    ),
)

CLUSTERS = Table(
    "clusters",
    row="the runs that share one etcd: the first server, further nodes, restarts and failed starts",
    key=("cluster_id",),
    columns=(
        Column("cluster_id", TEXT, "The run that bootstrapped it, else its first run."),
        OF_BUILD,
        Column("started_at", TIME, "When that run started."),
        Column("node_count", INTEGER, "Its control-plane nodes that came up; at least 1."),
        Column("restart_count", INTEGER, "How often a node's server came up again."),
        Column("failed_start_count", INTEGER, "Its runs that are failed starts."),
        JOB,
        *RUNS.columns_named("version", "minor_version"),
        Column("ended_at", TIME, "The time of the latest record of any of its runs."),
        Column("run_count", INTEGER, "Its runs."),
        Column("is_bootstrap", FLAG, "Whether its logs show it being made, or failing to be."),
        Column("is_fatal", FLAG, "Whether the last of its servers ended fatally."),
        Column("lost_from", TIME, "If a rotated file of its logs is missing: from when."),
        Column("lost_to", TIME, "And up to when."),
        Column(
            "node_families",
            TEXTS,
            "Which of the families `ready`, `running` and `node_ready` its logs can show.",
        ),
        Column(
            "untimed_milestones",
            TEXTS,
            "Those that it may have reached, at no known time. A family stands for all of its own.",
        ),
    ),
    since_format=4,
)

MILESTONES = Table(
    "milestones",
    row="the first time that any log of a cluster shows a milestone",
    key=("cluster_id", "milestone"),
    columns=(
        Column("run_id", TEXT, "The cluster's first run."),
        Column("milestone", TEXT, "Its name: `serving`, `group:cilium.io`."),
        Column("seq", INTEGER, "The event that shows it; NULL if another server logged it."),
        Column("ts", TIME, "The time of that event."),
        Column("elapsed_s", REAL, "Seconds from the start of the cluster."),
        Column("logged_by_run_id", TEXT, "The run, or the other log, that logged it."),
        Column("logged_by_seq", INTEGER, "Its event in that run."),
        CLUSTER_ID,
        JOB,
    ),
    since_format=4,
    owner=CLUSTERS,
)

EVENTS = Table(
    "events",
    row="a record, with all its lines",
    key=("run_id", "seq"),
    columns=(
        RUN_ID,
        SEQ,
        Column("ts", TIME, "When it was logged. NULL for a bare line, except the etcd client's."),
        Column("severity", TEXT, "`info`, `warning`, `error` or `fatal`."),
        Column("format", TEXT, "`klog`, `json`, or `bare` for a line with no header."),
        Column("pid", INTEGER, "The process id in the header."),
        Column("caller", TEXT, "The source file and line that logged it: `alloc.go:330`."),
        Column("message", TEXT, "The text after the header. JSON is written as klog would."),
        Column("kind", TEXT, "What it says: `serving`, `ip_allocated`, `trace`, ... or `other`."),
        Column("subject", TEXT, "What it says that of: a Service, an API group, a webhook."),
        Column(
            "template",
            TEXT,
            "The message with numbers, addresses and ids masked, up to 2,000 characters.",
        ),
        Column("attrs", PAIRS, "The `key=value` pairs of a structured message, unquoted."),
        Column("source_id", TEXT, "The file in which the record starts."),
        Column("line_number", INTEGER, "The line of that file, from 1."),
        Column("is_first", FLAG, "Whether it is its run's first event of this kind and subject."),
        Column("took_ms", REAL, "The time that it reports. A trace's is in `traces`.", 4),
    ),
    owner=RUNS,
)

TRACES = Table(
    "traces",
    row="a `Trace[...]` record: one slow operation",
    key=("run_id", "seq"),
    columns=(
        RUN_ID,
        SEQ,
        Column("trace_id", INTEGER, "The random number in the brackets. It is not unique."),
        Column("name", TEXT, "The operation, as printed: `Update`, `Create etcd3`."),
        Column("started_at", TIME, "When the operation began."),
        Column("ts", TIME, "When it ended and was logged."),
        Column("duration_ms", REAL, "Its total time."),
        Column("unattributed_ms", REAL, "The part of it that no step or span covers."),
        Column("verb", TEXT, "`GET`, `LIST`, `POST`, `PUT`, `PATCH`, `APPLY` or `DELETE`."),
        Column("url", TEXT, "The request's path, with no query string."),
        Column("api_group", TEXT, "NULL for the core group."),
        Column("resource", TEXT, "The plural name, with no group: `leases`."),
        Column("namespace", TEXT, "The namespace of the request."),
        Column("user_agent", TEXT, "As the client sent it."),
        Column("client_name", TEXT, "The product name that starts the user agent."),
        Column("client_ip", TEXT, "The client's address."),
        Column("audit_id", TEXT, "The request's id in the audit log."),
        Column("fields", PAIRS, "The other pairs of the trace's first line."),
        Column(
            "is_request",
            FLAG,
            "False for a storage or webhook trace logged on its own. Up to 1.25 one slow write "
            "gives both kinds, so count requests only.",
        ),
        Column("truncated", FLAG, "Whether the log was cut inside this trace."),
        Column(
            "is_long_running",
            FLAG,
            "A watch, `exec`, `log` or proxy, which is traced when its client hangs up, and is "
            "never slow.",
            since_format=4,
        ),
    ),
    owner=RUNS,
)

TRACE_STEPS = Table(
    "trace_steps",
    row="a step or a nested span of a trace",
    key=("run_id", "seq", "step"),
    columns=(
        RUN_ID,
        SEQ,
        Column("step", INTEGER, "Its place in the trace, from 1."),
        Column("parent_step", INTEGER, "The span that holds it; NULL at the top."),
        Column("depth", INTEGER, "How many spans hold it; 0 at the top."),
        Column("is_span", FLAG, "True for a nested span, false for a step."),
        Column("name", TEXT, "Its text. A step is named for the end of its interval."),
        Column("started_at", TIME, "When it began. NULL where 1.19 to 1.21 print false seconds."),
        Column("duration_ms", REAL, "As printed. These overlap: do not add them up."),
        Column("self_ms", REAL, "The time charged to it alone. Add these up."),
        Column("fields", PAIRS, "Its pairs."),
    ),
    owner=RUNS,
)

ALLOCATIONS = Table(
    "allocations",
    row="one address given to a Service",
    key=("run_id", "seq", "family"),
    columns=(
        RUN_ID,
        SEQ,
        TS,
        Column("namespace", TEXT, "The Service's namespace."),
        Column("service", TEXT, "The Service's name."),
        Column("family", TEXT, "`IPv4` or `IPv6`."),
        Column("ip", TEXT, "The address, as the server wrote it."),
    ),
    owner=RUNS,
)

LOG_LETTER = "l"  # starts the id of each log that is no run
LOG_ID = Column("log_id", TEXT, "The log. The same for every copy of it.")

COMPONENT_LOGS = Table(
    "component_logs",
    row="the log of a process that is no API server; an audit log; or a file of steps or objects",
    key=("log_id",),
    columns=(
        LOG_ID,
        Column(
            "component",
            TEXT,
            "`etcd`, `kube-controller-manager`, `kube-scheduler`, `kubelet`, `containerd`, "
            "`cri-o`, `audit`, `steps` or `objects`.",
        ),
        Column("version", TEXT, "As printed. NULL with no start line."),
        *RUNS.columns_named("path"),
        Column("started_at", TIME, "The time of its first record."),
        Column("ended_at", TIME, "The time of its latest record. A healthy etcd is silent."),
        Column("log_name", TEXT, "The path below the folder given; `#2` for a file's second log."),
        Column("host", TEXT, "Its node, or the name of an etcd member, which is usually that."),
        *RUNS.columns_named("year_from", "utc_offset_s"),
        Column("event_count", INTEGER, "Its records, requests, steps or objects."),
        Column("labels", PAIRS, "From options, path patterns, CI sidecars and its build."),
        Column("end_kind", TEXT, "`fatal`, `shutdown` or `unknown`. NULL if it is no process.", 4),
        *_since_format_4(
            JOB,
            OF_BUILD,
            replace(CLUSTER_ID, meaning="The nearest cluster of its time, if there is one."),
        ),
    ),
    since_format=3,
)

COMPONENT_EVENTS = Table(
    "component_events",
    row="a record of etcd, a controller, the kubelet or a container runtime",
    key=("log_id", "seq"),
    columns=(
        LOG_ID,
        Column("seq", INTEGER, "The record's place in its log, from 1."),
        Column("ts", TIME, "When it was logged, which is when slow work ended. NULL if bare."),
        *EVENTS.columns_named("severity"),
        Column("format", TEXT, "`klog`, `json`, `zap`, `capnslog`, `text`, or `bare` for no time."),
        *EVENTS.columns_named("pid"),
        Column("caller", TEXT, "The source file and line that logged it, or etcd's package."),
        Column("message", TEXT, "As in `events`, or its `msg`. A container's spec is cut out."),
        Column("kind", TEXT, "What it says: `slow_sync`, `lease_lost`, ... or `other`."),
        Column("subject", TEXT, "What it says that of: a key, a lease, a controller."),
        *EVENTS.columns_named("template"),
        Column("attrs", PAIRS, "The pairs of a structured message, or a zap line's other fields."),
        *EVENTS.columns_named("source_id", "line_number"),
        Column("duration_ms", REAL, "The time that it reports. Several can report one wait."),
    ),
    since_format=3,
    owner=COMPONENT_LOGS,
)

# The column for each annotation below `apiserver.latency.k8s.io/`.
LATENCY_COLUMNS = {
    part: f"{part.replace('-', '_')}_ms"
    for part in (
        *("total", "etcd", "mutating-webhook", "validating-webhook", "apf-queue-wait"),
        *("authentication", "authorization", "impersonation", "decode-response-object"),
        *("transform-response-object", "serialize-response-object", "response-write"),
    )
}

REQUESTS = Table(
    "requests",
    row="an audited request, its stages merged",
    key=("log_id", "source_id", "line_number", "audit_id", "received_at"),
    columns=(
        LOG_ID,
        Column("audit_id", TEXT, "As in `traces`. A client may choose it, so it is not unique."),
        Column("received_at", TIME, "When the server read the request."),
        Column("duration_ms", REAL, "From then until it was answered. NULL if it is still open."),
        Column("verb", TEXT, "The API's verb: `get`, `list`, `watch`, `create`, ..."),
        *TRACES.columns_named("url", "api_group"),
        Column("resource", TEXT, "The plural name. NULL for a path such as `/readyz`."),
        Column("subresource", TEXT, "Such as `status`."),
        *TRACES.columns_named("namespace"),
        Column("name", TEXT, "The name of the object."),
        Column("user_name", TEXT, "Who was authenticated."),
        *TRACES.columns_named("user_agent", "client_name", "client_ip"),
        Column("status", INTEGER, "The HTTP status. NULL if the response had not begun."),
        Column("reason", TEXT, "Why it failed: `Forbidden`, or which webhook denied it or failed."),
        Column("is_long_running", FLAG, "A watch, `exec`, `log` or proxy, which is never slow."),
        *(
            Column(name, REAL, f"The latency annotation `{part}`, written above 500 ms.")
            for part, name in LATENCY_COLUMNS.items()
        ),
        Column("source_id", TEXT, "The file that has its last stage."),
        Column("line_number", INTEGER, "The line of that stage, from 1."),
        Column("mutating_webhooks", TEXT, "Those that it called, with `, ` between."),
        Column("refused_by", TEXT, "The webhook or policy that denied it, or that failed closed."),
        Column("failed_open_webhooks", TEXT, "Those that failed, and were ignored."),
    ),
    since_format=3,
    owner=COMPONENT_LOGS,
)

_WHERE = (
    Column("source_id", TEXT, "The file that shows it."),
    Column("line_number", INTEGER, "The line of that file, from 1."),
)
_OF_CLUSTER = replace(CLUSTER_ID, meaning="Its cluster, if it has one.")

STEPS = Table(
    "steps",
    row="a step of a build",
    key=("log_id", "step"),
    columns=(
        OF_BUILD,
        JOB,
        Column("step", INTEGER, "Its place in its build, from 1."),
        Column("parent_step", INTEGER, "The step that holds it; NULL at the top."),
        Column("kind", TEXT, "`playbook`, `stage`, `task` for Ansible's, or `step`."),
        Column("stage", TEXT, "Molecule's, such as `converge`, else Zuul's, such as `pre-run`."),
        Column("role", TEXT, "The role of a task."),
        Column("name", TEXT, "As printed, with secrets masked. Names repeat."),
        Column("started_at", TIME, "When it began. NULL for kubetest2's, which do not say."),
        Column("duration_s", REAL, "With the steps in it. A task lasts until the next begins."),
        Column(
            "outcome",
            TEXT,
            "`passed`, `skipped`, `failed`, `ignored` if the job went on after its failure, or "
            "`unknown` if the log ends in it.",
        ),
        Column("retry_count", INTEGER, "How often it was tried again."),
        Column("error", TEXT, "Why it failed, with secrets masked."),
        *_WHERE,
        Column("is_innermost", FLAG, "Whether it holds no other step. Add up only these."),
        replace(CLUSTER_ID, meaning="The first cluster of its build, else the one beside it."),
        LOG_ID,
    ),
    since_format=4,
)

PODS = Table(
    "pods",
    row="a pod, as it was last seen",
    key=("log_id", "seq", "namespace", "name"),
    columns=(
        _OF_CLUSTER,
        Column("namespace", TEXT, "Its namespace."),
        Column("name", TEXT, "Its name."),
        Column("workload", TEXT, "Its owner, with no hash: `coredns`."),
        Column("node", TEXT, "Its node."),
        Column("created_at", TIME, "When it was created."),
        Column("scheduled_at", TIME, "When it got its node."),
        Column("started_at", TIME, "When the last of its containers started."),
        Column("ready_at", TIME, "When it last became ready. NULL if it is not, or no log says."),
        Column("restart_count", INTEGER, "Of all its containers."),
        Column("reason", TEXT, "Why it is not ready: `ImagePullBackOff`, `Completed`, ..."),
        *_WHERE,
        JOB,
        OF_BUILD,
        LOG_ID,
        Column("seq", INTEGER, "The record of that log."),
    ),
    since_format=4,
)

PULLS = Table(
    "pulls",
    row="one attempt to pull an image, however many logs tell of it",
    key=("log_id", "seq"),
    columns=(
        _OF_CLUSTER,
        Column("node", TEXT, "The node that pulled it."),
        Column("image", TEXT, "As the pod names it."),
        Column("started_at", TIME, "When it began. From `describe` alone, this is an estimate."),
        Column(
            "duration_s", REAL, "Less the queue, except in Events before 1.26. NULL if unknown."
        ),
        Column("queued_s", REAL, "How long it waited for other pulls first, if a log says."),
        Column("bytes", INTEGER, "What was fetched or, if no log says, the size of the image."),
        Column("error", TEXT, "Why it failed, with secrets masked."),
        *_WHERE,
        JOB,
        OF_BUILD,
        *PODS.columns_named("log_id", "seq"),
    ),
    since_format=4,
)

LOGGED_STEPS = Table(
    "_logged_steps",
    row="a step, as one file has it",
    key=("log_id", "seq"),
    columns=(
        *COMPONENT_EVENTS.columns_named("log_id", "seq"),
        Column("parent_seq", INTEGER, "The step that holds it."),
        *STEPS.columns_named("kind", "stage", "role", "name", "started_at", "duration_s"),
        *STEPS.columns_named("outcome", "retry_count", "error", "source_id", "line_number"),
    ),
    since_format=4,
    owner=COMPONENT_LOGS,
)

OBJECTS = Table(
    "_objects",
    row="a pod, a node or an Event, as one file has it",
    key=("log_id", "seq"),
    columns=(
        *COMPONENT_EVENTS.columns_named("log_id", "seq"),
        Column("kind", TEXT, "`pod`, `node` or `event`. An Event has the names of its pod."),
        *PODS.columns_named("namespace", "name", "workload", "node", "created_at", "scheduled_at"),
        *PODS.columns_named("started_at", "ready_at", "restart_count", "reason"),
        Column("uid", TEXT, "Its uid."),
        Column("owner_kind", TEXT, "That of its controller; `Node` for a static pod."),
        Column("images", TEXTS, "Those of its containers."),
        Column("crashed_from", TIME, "When the container that died last had started."),
        Column("crashed_at", TIME, "And when it died."),
        Column("ended_at", TIME, "When a pod finished, or an Event was last seen."),
        Column("message", TEXT, "Only where it is about a pull, a node, a mount or a probe."),
        Column("is_described", FLAG, "Whether it is from `describe`, whose times are rough."),
        *_WHERE,
    ),
    since_format=4,
    owner=COMPONENT_LOGS,
)

WAITS = Table(
    "_waits",
    row="a stretch of a cluster's time, with what it went on",
    key=("cluster_id", "goal", "from_ts"),
    columns=(
        CLUSTER_ID,
        Column(
            "goal",
            TEXT,
            "The milestone or the `namespace/workload` that waited. The rows with '' are the "
            "build's own, and have no gap. Those of one goal never overlap.",
        ),
        Column("from_ts", TIME, "When it began."),
        Column("to_ts", TIME, "When it ended."),
        Column("activity", TEXT, "As in `critical_path`."),
        Column("subject", TEXT, "The image, the workload or the step."),
        Column("pod", TEXT, "The `namespace/name` of the pod that waited, or that pulled."),
        Column("step", TEXT, "The step that was running, in the build's own rows."),
        Column("stage", TEXT, "The stage of that."),
        Column("error", TEXT, "What a log gives as the reason."),
        Column("is_final", FLAG, "Whether it is a step that failed, or a pod that stayed stuck."),
        *_WHERE,
    ),
    since_format=4,
    owner=CLUSTERS,
)

BUILD_ID = Column("build_id", TEXT, "The build. It is made from the CI's names for job and build.")

LABELS_WITH_COLUMNS = (
    "job",
    "build",
    "branch",
    "build_type",
    "change",
    "result",
    "revision",
    "url",
)
BUILDS = Table(
    "builds",
    row="one execution of a CI job, whether it left an API server's log or not",
    key=("build_id",),
    columns=(
        BUILD_ID,
        Column("job", TEXT, "The job's name."),
        Column("build", TEXT, "The CI's own id for it."),
        Column("branch", TEXT, "The branch that it tested, or that its change is for."),
        Column("build_type", TEXT, "`periodic`, `presubmit` or `postsubmit`."),
        Column("change", TEXT, "The pull request or change. A batch has several, with commas."),
        Column("revision", TEXT, "The commit."),
        Column("url", TEXT, "Where it is in the CI."),
        Column("result", TEXT, "In upper case, such as `FAILURE`. NULL until it is known."),
        Column(
            "started_at",
            TIME,
            "When it started. If no sidecar says so: when its first run did, else `finished_at`, "
            "else when its sidecars were written.",
        ),
        Column("finished_at", TIME, "When it ended. For Zuul, the time of its newest file."),
        Column("path", TEXT, "Its folder. NULL if it is known from its runs' labels alone."),
        Column("labels", PAIRS, "Its own labels, and those on which its runs do not differ."),
        *_since_format_4(
            Column(
                "outcome",
                TEXT,
                "`passed`, `failed` or `aborted`, by its result. With no result it is `running` "
                "if its sidecars show a start and no end, and otherwise `unknown`.",
            ),
            Column("run_count", INTEGER, "Its runs; 0 if it left no API server's log."),
        ),
    ),
    since_format=3,
)

RUN_MILESTONES = Table(
    "_milestones",
    row="the event with which a run first reached something",
    key=("run_id", "seq"),
    columns=(RUN_ID, SEQ, TS, Column("milestone", TEXT, "What it reached.")),
    since_format=2,
    owner=RUNS,
)

FAILURES = Table(
    "_failures",
    row="an event that is fatal, a failed call of an admission webhook, or a complaint",
    key=("run_id", "seq"),
    columns=(
        *EVENTS.columns_named(
            "run_id", "seq", "ts", "severity", "message", "kind", "subject", "template"
        ),
        *_since_format_4(
            *EVENTS.columns_named("source_id", "line_number"),
            Column("is_complaint", FLAG, "Whether it is a row of `complaints`."),
        ),
    ),
    since_format=2,
    owner=RUNS,
)

ENDPOINTS = Table(
    "_endpoints",
    row="an event that lists the servers of a run's cluster",
    key=("run_id", "seq"),
    columns=(RUN_ID, SEQ, TS, Column("addresses", TEXT, "Theirs, with spaces between.")),
    since_format=3,
)

SPAN = {"source_id": TEXT, "bytes": INTEGER, "digest": TEXT} | dict.fromkeys(
    ("first_line", "last_line", "record_count", "first_clock"), INTEGER
)
COPIES = Table(
    "_run_copies",
    row="a run or another log, as one file or one set of rotated files has it",
    key=("run_id", "rank"),
    columns=(
        RUN_ID,
        Column("rank", INTEGER, "Where copies differ in a label, the lowest is believed."),
        Column("is_stored", FLAG, "Whether the run's events are this copy's."),
        Column("read_by", TEXT, "The name of its component."),
        Column("number", INTEGER, "Its place among that component's copies in the family."),
        Column("spans", pl.List(pl.Struct(SPAN)), "Where it lies in each of its sources."),
        Column("has_start", FLAG, "Whether it shows its process starting."),
        Column("timed_count", INTEGER, "Its records that have a time."),
        Column("flattened", FLAG, "Whether it had lost its line ends."),
        Column("tail_bytes", INTEGER, "The length of its last record and the lines after it."),
        Column("first_clock", INTEGER, "The day and time printed on its first record."),
        Column("year", INTEGER, "The year of that record, by the best evidence of any copy."),
        *RUNS.columns_named("year_from", "utc_offset_s"),
        Column("zone_from", TEXT, "`log`, `wrapper`, `option`, `unneeded` or `default`."),
        Column("reader_version", INTEGER, "Of the code that cut it out of its sources."),
        Column("family", TEXT, "The `source_id` of the newest file that was read with it."),
        Column("path", TEXT, "That file."),
        Column("name", TEXT, "Its path below the folder given."),
        Column("live_path", TEXT, "Where it is, or was, before rotation renames it."),
        Column("read_with", TEXT, "A hash of all else that decides what that file's bytes give."),
        Column("folder_id", TEXT, "The folder with sidecars in which it lay."),
        Column("labels", PAIRS, "From `--label`."),
        Column("path_labels", PAIRS, "From `--label-from`."),
        Column("options", TEXT, "A hash of the options of its ingest."),
        Column("read_at", TIME, "When that ingest began."),
    ),
    since_format=4,
)

INPUTS = Table(
    "_inputs",
    row="a file, archive or rotated family that an ingest has looked at",
    key=("path",),
    columns=(
        Column("path", TEXT, "The file; of rotated files, the newest."),
        Column("signature", TEXT, "A hash of its sizes, times, sidecars and the options given."),
        Column("read_with", TEXT, "The reader, `--year`, `--tz` and `--skip` that read it."),
        Column("run_ids", TEXTS, "The runs found in it."),
        Column("skipped_count", INTEGER, "Its files that were skipped."),
        Column("failed", FLAG, "Whether it is to be tried again."),
        Column("build_count", INTEGER, "For an address that a CI has listed, its builds."),
    ),
    since_format=4,
)

LISTED = Table(
    "_listed",
    row="a build that an address has listed, so that the next listing can start after it",
    key=("address", "url"),
    columns=(
        Column("address", TEXT, "The address that the user gave."),
        Column("url", TEXT, "The build's, which is among the inputs once it is fetched."),
        Column("number", TEXT, "The CI's number for it, which rises from build to build."),
        Column("started_at", TIME, "When it started or, if that is unknown, was first listed."),
        Column("is_settled", FLAG, "Whether no build with a lower number can still turn up."),
        Column("since", TIME, "From when on the address has no other builds before this one."),
    ),
    since_format=4,
)

SIDECARS = Table(
    "_sidecars",
    row="what one sidecar, or one option, has said of a build's folder",
    key=("folder_id", "name"),
    columns=(
        Column("folder_id", TEXT, "The folder, for as long as it holds one build."),
        Column("name", TEXT, "The sidecar or the option. It is empty for what format 3 had."),
        replace(BUILD_ID, meaning="The build, if anything names it."),
        *BUILDS.columns_named("path", "labels", "revision", "url", "started_at", "finished_at"),
        Column("recap", TEXT, "The result that the job's output shows."),
        Column("modified_at", TIME, "The sidecar's modification time."),
        Column("size", INTEGER, "Its size."),
    ),
    since_format=4,
)

SET_LABELS = Table(
    "_set_labels",
    row="a run or a build that `store label` has labelled",
    key=("id",),
    columns=(Column("id", TEXT, "Its id."), Column("labels", PAIRS, "The labels.")),
    since_format=4,
)

PRUNED = Table(
    "_pruned",
    row="a run, another log or a build that was deleted, and must stay out",
    key=("id",),
    columns=(
        Column("id", TEXT, "Its id."),
        Column(
            "is_meant", FLAG, "False if it merely went with its runs, its cluster or its build."
        ),
        Column("left_id", TEXT, "Of a run: another that was left in its cluster."),
        *RUNS.columns_named("path", "started_at", "ended_at", "start_kind", "year_from"),
        *RUNS.columns_named("job", "build_id"),
    ),
    since_format=4,
)

NIGHT = Column("night", pl.Date(), "The UTC day on which the night's recent span ended.")
COHORT = Column("cohort", TEXT, "The cohort that was judged.")
SCOPE = Column("scope", TEXT, "The `--where` that chose among the cohort's runs; usually empty.")

PAST_FINDINGS = Table(
    "past_findings",
    row="a finding, as `nightly` gave it on one night",
    key=("past_finding_id",),
    columns=(
        Column("past_finding_id", TEXT, "The finding on that night."),
        Column("finding_id", TEXT, "The finding. It stays the same for as long as that stands."),
        NIGHT,
        JOB,
        COHORT,
        SCOPE,
        Column("finding", TEXT, "Its kind. This and the rest are as in `findings`."),
        Column("subject", TEXT, "The phase, milestone or message."),
        Column("is_new", FLAG, "Whether it was news on that night."),
        Column("since", pl.Date(), "The UTC day on which it began."),
        Column("baseline", REAL, "The value before it began."),
        Column("recent", REAL, "The value since then."),
        Column("unit", TEXT, "`s`, `share` or `runs`."),
        Column("shape", TEXT, "For `slower`: `step`, `drift` or `tail`."),
        Column("detail", TEXT, "The finding as a sentence."),
        Column("changed", TEXT, "The version or label that changed with it."),
        Column("cause", TEXT, "The cause that its clusters shared."),
        Column("culprit", TEXT, "The webhook, client, refused user, step, image or workload."),
        Column("why", TEXT, "The cause in words."),
        Column("acknowledged", TEXT, "The reason, if the settings acknowledged it."),
        Column("run_id", TEXT, "The run of its example."),
        Column("build_id", TEXT, "The example's build."),
        Column("url", TEXT, "Where the example is in the CI."),
        Column("step", TEXT, "The step that lost most of the time, or that failed."),
    ),
    since_format=4,
)

NIGHTS = Table(
    "_nights",
    row="a cohort that `nightly` judged on one night, with findings or none",
    key=("night_id",),
    columns=(
        Column("night_id", TEXT, "The night, for this cohort and scope."),
        NIGHT,
        JOB,
        COHORT,
        SCOPE,
        Column("judged_to", TIME, "The end of the recent span, when the night was first run."),
        Column("judged_at", TIME, "When `nightly` ran."),
        Column("ends_at_newest", FLAG, "Whether it was a first night with only older logs."),
        Column("endings", PAIRS, "By `finding_id`, how each finding of the night before ended."),
    ),
    since_format=4,
)

SEEN = Table(
    "_seen",
    row="a run or a build that `nightly` has seen",
    key=("state",),
    columns=(
        Column("state", TEXT, "Its id, and how it had ended. A crash or a result can come later."),
        replace(NIGHT, meaning="The first night that saw it so."),
    ),
    since_format=4,
)

UNREAD = Table(
    "_unread",
    row="a path, an address or a file that could not be read when it was last tried",
    key=("path",),
    columns=(
        Column("path", TEXT, "Its absolute path or URL."),
        Column("reason", TEXT, "Why it failed."),
        Column("failed_at", TIME, "When it did or, for `nightly`, the end of the recent span."),
        Column("is_source", FLAG, "Whether `sources` has it too, and says when it is mended."),
        Column("is_of_nightly", FLAG, "Whether the next `nightly` drops it, whatever that reads."),
    ),
    since_format=4,
)

# What ingest and the user have said, which no query reads.
LEDGERS = (COPIES, INPUTS, LISTED, SIDECARS, SET_LABELS, PRUNED)
ALL_TABLES = (
    *(SOURCES, RUNS, EVENTS, TRACES, TRACE_STEPS, ALLOCATIONS, BUILDS, CLUSTERS, MILESTONES),
    *(COMPONENT_LOGS, COMPONENT_EVENTS, REQUESTS, STEPS, PODS, PULLS, LOGGED_STEPS, OBJECTS, WAITS),
    *(PAST_FINDINGS, NIGHTS, SEEN, UNREAD),
    *(RUN_MILESTONES, FAILURES, ENDPOINTS),  # indexes, which spare a scan of `events`
    *LEDGERS,
)
PUBLIC_TABLES = tuple(table for table in ALL_TABLES if not table.name.startswith("_"))


def _former(name: str, formats: range, **dtypes: pl.DataType) -> Table:
    columns = tuple(Column(column, dtype, "") for column, dtype in dtypes.items())
    return Table(name, "", (columns[0].name,), columns, formats[0], last_format=formats[-1])


# Only `migrations.py` reads these.
FORMER_COPIES = _former(
    "_copies",
    range(1, 4),
    run_id=TEXT,
    path=TEXT,
    source_ids=TEXTS,
    digest=TEXT,
    timed_count=INTEGER,
    flattened=FLAG,
    tail_bytes=INTEGER,
    first_clock=INTEGER,
    year=INTEGER,
    zone_from=TEXT,
    label_origins=PAIRS,
    pruned=FLAG,
)
FORMER_INPUTS = _former(
    "_streams",
    range(1, 4),
    path=TEXT,
    signature=TEXT,
    time_options=TEXT,
    run_ids=TEXTS,
    family_digests=TEXTS,
    skipped_count=INTEGER,
    failed=FLAG,
)
FORMER_FOLDERS = _former(
    "_build_folders",
    range(3, 4),
    build_id=TEXT,
    build=TEXT,
    revision=TEXT,
    url=TEXT,
    started_at=TIME,
    finished_at=TIME,
    path=TEXT,
    modified_at=TIME,
    labels=PAIRS,
    set_labels=PAIRS,
    pruned=FLAG,
)
FORMER_BUILD_RUNS = _former("_build_runs", range(3, 4), run_id=TEXT, build_id=TEXT)
FORMER_TABLES = (FORMER_COPIES, FORMER_INPUTS, FORMER_FOLDERS, FORMER_BUILD_RUNS)


def tables_of_format(version: int) -> list[Table]:
    tables = (*ALL_TABLES, *FORMER_TABLES)
    return [each for each in tables if each.since_format <= version <= each.last_format]
