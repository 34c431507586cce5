"""Events to the API server's tables, and to the columns of `runs` that follow from them."""

import polars as pl

from bootlake.components.apiserver import traces
from bootlake.components.apiserver.repeats import Firsts, Tallied
from bootlake.components.apiserver.rules import (
    CONTROLLER_MANAGERS_CALLER,
    FAILED_CALL_KINDS,
    FATAL_KINDS,
    IS_FATAL,
    MILESTONE_KINDS,
    NOISE_KINDS,
    PREAMBLE_KINDS,
    RULES,
    SHUTDOWN_KINDS,
)
from bootlake.components.apiserver.runs import without_other_commands
from bootlake.components.distinct import detached
from bootlake.components.rules import milestones
from bootlake.schema import ALLOCATIONS, ENDPOINTS, EVENTS, FAILURES, RUN_MILESTONES, Table

# Traces take several times their size in memory. So they wait until their events are freed, which
# lowers the peak by 5%, and until there are this many bytes of them or the task ends.
_TRACE_BYTES_AT_ONCE = 2 << 20

kind = pl.col("kind")
_IS_OLD_VERSION = pl.col("subject").str.contains(r"^v1\.(?:\d|1[0-4])\.")
# After such a sign in its run, an event of this kind is `other`. Only an old server says the
# first, and only as it starts. A controller says the second when it is stopped, too.
_OTHER_AFTER = {
    "start_failed": (kind == "serving") | ((kind == "version") & ~_IS_OLD_VERSION),
    "lease_lost": kind.is_in(SHUTDOWN_KINDS),
}
# JSON logs print warnings and fatal errors as plain information. But a panic that is mere
# information was glued to another record, whose template it has.
_HAS_LOST_ITS_SEVERITY = (pl.col("format") != "klog") & (
    kind.is_in([*FAILED_CALL_KINDS, "webhook_rejected"])
    | (kind.is_in(FATAL_KINDS) & (kind != "panic"))
    | (kind.is_in(["connection_failed", "etcd_error"]) & (pl.col("format") == "json"))
)
_IS_COMPLAINT = pl.all_horizontal(
    (pl.col("severity") != "info") | _HAS_LOST_ITS_SEVERITY,
    ~kind.is_in(NOISE_KINDS),
    (kind != "connection_failed") | pl.col("subject").is_null(),
    pl.col("template").is_not_null(),
).fill_null(False)


class ApiServerDeriver:
    def __init__(self) -> None:
        self._kinds, self._tallied = Firsts(), Tallied()
        self._signs: list[pl.DataFrame] = []  # see `_in_context`
        self._milestones: list[pl.DataFrame] = []
        self._traces: list[pl.DataFrame] = []
        self._facts = Facts()

    def add(self, events: pl.DataFrame) -> dict[Table, pl.DataFrame]:
        events = self._in_context(events)
        is_first = self._kinds.of(events.select("run_id", "kind", "subject"))
        events = EVENTS.conform(events.with_columns(is_first=is_first, took_ms="duration_ms"))
        once = events
        if len(repeats := self._tallied.repeats(events)):
            once = events.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(repeats.implode()))
        self._milestones.append(detached(milestone_candidates(events)))
        self._traces.append(detached(traces.candidates(once)))
        self._facts.add(events)
        return {
            EVENTS: events,
            ALLOCATIONS: allocations(once),
            FAILURES: detached(failures(once)),
            ENDPOINTS: detached(endpoints(events)),
        }

    def catch_up(self) -> dict[Table, pl.DataFrame]:
        saved_bytes = sum(saved["message"].str.len_bytes().sum() for saved in self._traces)
        return self._trace_tables() if saved_bytes >= _TRACE_BYTES_AT_ONCE else {}

    def finish(self) -> tuple[dict[Table, pl.DataFrame], pl.DataFrame]:
        rows = {RUN_MILESTONES: run_milestones(pl.concat(self._milestones))}
        return rows | self._trace_tables(), self._facts.by_run()

    def _trace_tables(self) -> dict[Table, pl.DataFrame]:
        saved, self._traces = self._traces, []
        return traces.traces_and_steps(pl.concat(saved)) if saved else {}

    def _in_context(self, events: pl.DataFrame) -> pl.DataFrame:
        events = without_other_commands(events, "run_id")
        narrow = events.select("run_id", "seq", "kind", "subject")
        signs = narrow.filter(kind.is_in(["serving", "version", *SHUTDOWN_KINDS]))
        self._signs.append(detached(signs.select("run_id", "seq", **_OTHER_AFTER)))
        for name in _OTHER_AFTER:
            if (events["kind"] == name).any():
                firsts = pl.concat(self._signs).filter(name).group_by("run_id").agg(pl.min("seq"))
                first = pl.col("run_id").replace_strict(
                    *firsts, default=None, return_dtype=pl.Int64
                )
                is_late = (kind == name) & (pl.col("seq") > first)
                other = pl.lit("other", events["kind"].dtype)
                events = events.with_columns(kind=pl.when(is_late).then(other).otherwise(kind))
        return events


# The columns of `runs` that follow from a run's events.

_TELLING_KINDS = [
    *("version", "endpoints_reset", "trace", *PREAMBLE_KINDS),
    *("priority_class_created", "priority_classes_ready", *SHUTDOWN_KINDS),
]
_LAST_MINOR_WITH_TRACES = 30


class Facts:
    """Gathers successive frames of events, of which it keeps very little."""

    def __init__(self) -> None:
        self._spans: list[pl.DataFrame] = []
        self._telling: list[pl.DataFrame] = []

    def add(self, events: pl.DataFrame) -> None:
        timed = pl.when(pl.col("format") != "bare").then("ts")
        self._spans.append(
            events.select("run_id", "pid", timed)
            .group_by("run_id", "pid", maintain_order=True)
            .agg(
                started_at=pl.col("ts").first(ignore_nulls=True),
                ended_at=pl.col("ts").max(),
                event_count=pl.len(),
            )
        )
        telling = pl.col("kind").is_in(_TELLING_KINDS) | (pl.col("subject") == "default/kubernetes")
        narrow = events.select(
            "run_id", "ts", "pid", "caller", "severity", "format", "kind", "subject", "is_first"
        ).filter((pl.col("is_first") & telling) | IS_FATAL)
        is_others = pl.col("caller").str.starts_with(CONTROLLER_MANAGERS_CALLER).fill_null(False)
        self._telling.append(detached(narrow.filter(IS_FATAL | ~is_others)))

    def by_run(self) -> pl.DataFrame:
        minor = pl.col("minor_version")

        def subject(name: str) -> pl.Expr:
            return pl.when(kind == name, pl.col("format") != "bare").then("subject").alias(name)

        signs = pl.concat(self._telling).select(
            "run_id",
            *map(subject, ("version", "external_host", "advertise_address", "endpoints_reset")),
            subject("verbosity").cast(pl.Int64),
            server_pid=pl.when(kind == "version").then("pid"),
            gave_up_at=pl.when(kind == "command_failed").then("ts"),
            announced=kind.is_in(PREAMBLE_KINDS),
            created=(kind == "priority_class_created") | (kind == "ip_allocated"),
            found=kind == "priority_classes_ready",
            fatal=IS_FATAL,
            shutdown=kind.is_in(SHUTDOWN_KINDS),
            traced=kind == "trace",
        )
        signs = signs.group_by("run_id").agg(
            pl.col(pl.String, pl.Int64, pl.Datetime).exclude("run_id").first(ignore_nulls=True),
            pl.col(pl.Boolean).any(),
        )
        start = pl.col("started_at")
        spans = (
            pl.concat(self._spans)
            .join(signs.select("run_id", "server_pid"), "run_id", "left", maintain_order="left")
            .group_by("run_id", maintain_order=True)
            .agg(
                # A launcher can wait long before it starts the server.
                pl.coalesce(
                    start.filter(pl.col("pid") == pl.col("server_pid")).first(),
                    start.first(ignore_nulls=True),
                ),
                pl.col("ended_at").max(),
                pl.col("event_count").sum(),
            )
        )
        # With no version line, the start is there all the same if the run failed in it.
        shows_start = pl.col("announced") | start.eq_missing(pl.col("gave_up_at"))
        has_served = pl.any_horizontal("created", "found", "traced", "shutdown")
        fragment = pl.col("version").is_null() & ~(pl.col("fatal") & shows_start & ~has_served)
        # The first server of a new cluster is the only endpoint; a later one lists others.
        endpoint = pl.col("endpoints_reset")
        own_endpoint = pl.when("created", ~endpoint.str.contains(" ", literal=True)).then(endpoint)
        return (
            spans.join(signs, "run_id", "left", maintain_order="left")
            .with_columns(
                pl.col(pl.Boolean).fill_null(False),
                minor_version=pl.col("version").str.split(".").list.get(1).cast(pl.Int64),
            )
            .select(
                "run_id",
                "version",
                "minor_version",
                "started_at",
                "ended_at",
                "event_count",
                host=pl.coalesce("external_host", "advertise_address", own_endpoint),
                run_date=pl.col("started_at").dt.date(),
                start_kind=_first_of(fragment=fragment, bootstrap="created", existing="found"),
                end_kind=_first_of(fatal="fatal", shutdown="shutdown"),
                traces_logged=pl.col("traced")
                | (pl.col("verbosity") >= 2).fill_null(False)
                | (minor <= _LAST_MINOR_WITH_TRACES),
            )
        )


def _first_of(**conditions: pl.Expr | str) -> pl.Expr:
    named = (pl.when(condition).then(pl.lit(name)) for name, condition in conditions.items())
    return pl.coalesce(*named, pl.lit("unknown"))


def allocations(events: pl.DataFrame) -> pl.DataFrame:
    """One row per address; a dual-stack Service gives two."""
    # `{"IPv4":"a","IPv6":"b"}` or, up to 1.27, `map[IPv4:a IPv6:b]`. An address needs the mark
    # after it, or a log cut in mid-address would give a wrong one.
    entries = pl.col("message").str.extract_all(r'IPv[46]"?:"?[0-9a-fA-F.:]+[" \]]')
    service, entry = pl.col("subject").str.splitn("/", 2), pl.col("entry")
    return (
        events.select("run_id", "seq", "ts", "kind", "subject", "message")
        .filter(pl.col("kind") == "ip_allocated")
        .with_columns(entry=entries, namespace=service.struct[0], service=service.struct[1])
        .explode("entry")
        .with_columns(
            family=entry.str.head(4),
            ip=entry.str.slice(4).str.strip_prefix('"').str.slice(1).str.strip_chars('" ]'),
        )
        .filter(pl.struct("run_id", "seq", "family").is_first_distinct())
        .pipe(ALLOCATIONS.conform)
    )


def endpoints(events: pl.DataFrame) -> pl.DataFrame:
    resets = events.select("run_id", "seq", "ts", "kind", addresses="subject")
    return (
        resets.filter(kind="endpoints_reset")
        .drop_nulls(["ts", "addresses"])
        .pipe(ENDPOINTS.conform)
    )


def failures(events: pl.DataFrame) -> pl.DataFrame:
    marked = FAILURES.conform(events.with_columns(is_complaint=_IS_COMPLAINT))
    return marked.filter(pl.col("is_complaint") | IS_FATAL | kind.is_in(FAILED_CALL_KINDS))


def milestone_candidates(events: pl.DataFrame) -> pl.DataFrame:
    narrow = events.select("run_id", "seq", "ts", "kind", "subject", "is_first")
    return narrow.filter("is_first", kind.is_in(MILESTONE_KINDS))


def run_milestones(candidates: pl.DataFrame) -> pl.DataFrame:
    """`candidates` holds whole runs."""
    return RUN_MILESTONES.conform(milestones(candidates, RULES))
