"""The columns of `runs` that follow from a run's events."""

import polars as pl

from bootlake.components.apiserver.failures import IS_FATAL
from bootlake.components.apiserver.rules import (
    CONTROLLER_MANAGERS_CALLER,
    PREAMBLE_KINDS,
    SHUTDOWN_KINDS,
)
from bootlake.components.klog.distinct import detached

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
        kind, minor = pl.col("kind"), pl.col("minor_version")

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
