"""Why a server ended fatally. Its last line often says only that its time was up."""

from datetime import timedelta

import polars as pl

from bootlake.components.apiserver.rules import IS_FATAL, NOISE_KINDS, SHUTDOWN_KINDS
from bootlake.schema import COMPONENT_EVENTS, COMPONENT_LOGS, EVENTS, FAILURES, RUNS
from bootlake.store.transaction import Transaction

# What some words show. The first that fits is taken.
_CAUSES = [
    ("port_in_use", r"(?i)address already in use|only one usage of each socket"),
    ("killed", r"(?i)code=killed|oom-kill|signal: killed"),
    (
        "certificate",
        r"x509: |tls: (?:bad|expired|unknown|failed to|private key|client didn't provide)"
        r"|certificate (?:has expired|required)",
    ),
    ("hook_failed", r'^"?PostStartHook '),
    ("other", r"too many open files|no space left|space exceeded|cannot (?:assign|allocate) "),
    (
        "bad_config",
        r"(?i)unknown (?:shorthand )?flag|invalid (?:argument|value|[\w-]+ (?:config|mode))"
        r"|unrecognized feature gate|feature is locked|no such file or directory|is a directory"
        r'|permission denied|(?:^|[ \[("])--[a-z]+-[a-z-]+|is a required flag|admission.plugin'
        r"|(?:pars|load|read|decod)\w* .{0,60}(?:config|policy|file)|does not take any arguments"
        r"|(?:IP|address) famil|service.{0,20} range|\bmust (?:match|be|not|specify|contain) ",
    ),
    (
        "etcd_unreachable",
        r"(?i:storage (?:factory|backend))|etcdserver: (?:request timed out|no leader)|:2379\b",
    ),
]
_TIME_IS_UP = r"context deadline exceeded|timed out waiting for|context canceled"
# Where it waited for these, etcd is not the reason.
_WAITED_FOR_OTHER = r"(?i)kms|encryption|oidc|issuer|authenticator|webhook"
_STACK = r"(?s)\s+goroutine \d+ \[.*"  # it names every package, and shows no cause
_LONGEST_WAIT = timedelta(seconds=90)  # a hook gives up after a minute at most
_LONGEST_BACKOFF = timedelta(minutes=6)  # of the kubelet, before it starts etcd again
_YEAR_S = 31_557_600
_COLUMNS = ("end_cause", "end_detail", "end_seq")

kind, seq, ts, words = pl.col("kind"), pl.col("seq"), pl.col("ts"), pl.col("words")
end_cause, end_detail = pl.col("end_cause"), pl.col("end_detail")


def refresh(transaction: Transaction, runs: pl.DataFrame) -> None:
    """Give these stored runs their `end_cause`, `end_detail` and `end_seq`."""
    runs = runs.filter((pl.col("end_kind") == "fatal") | end_cause.is_not_null())
    if runs.is_empty():
        return
    crashed = runs.filter(end_kind="fatal")
    ends = _by_own_log(transaction, crashed["run_id"])
    ends = _with_etcds_words(transaction, ends, crashed)
    blank = runs.with_columns(pl.lit(None, RUNS.schema[name]).alias(name) for name in _COLUMNS)
    transaction.update(RUNS, runs, blank.update(ends["run_id", *_COLUMNS], "run_id"))


def _by_own_log(transaction: Transaction, run_ids: pl.Series) -> pl.DataFrame:
    fatal = (
        transaction.lookup(FAILURES, "run_id", run_ids, IS_FATAL)
        .sort("seq")
        .unique("run_id", keep="first")
        .with_columns(words=pl.col("message").fill_null("").str.replace(_STACK, ""))
    )
    is_hook = kind == "hook_failed"
    fatal = fatal.with_columns(is_vague=words.str.contains(_TIME_IS_UP) & _telling(words).is_null())
    earlier = _earlier_events(transaction, fatal.filter(pl.col("is_vague") | is_hook))
    stops = earlier.filter(kind.is_in(SHUTDOWN_KINDS)).unique("run_id", keep="first")
    stops = stops.select("run_id", stop_words="words", stop_seq="seq")
    # What comes after the order to stop fails only because it is called off.
    earlier = earlier.join(stops, "run_id", "left").filter(
        (seq < pl.col("stop_seq")).fill_null(True)
    )
    reasons = _reasons(earlier.join(fatal.filter("is_vague"), "run_id", "semi"))
    was_stopped = pl.col("stop_seq").is_not_null() & (is_hook | words.str.contains("canceled"))
    return (
        fatal.join(stops, "run_id", "left")
        .join(reasons, "run_id", "left")
        .select(
            "run_id",
            "is_vague",
            "reason",
            end_cause=pl.coalesce(
                pl.when(was_stopped).then(pl.lit("stopped")),
                "reason",
                pl.when(kind == "panic", ~pl.col("is_vague")).then(pl.lit("panic")),
                _cause(words),
                pl.when(kind == "panic").then(pl.lit("panic")).otherwise(pl.lit("other")),
            ),
            end_detail=_quotable(
                pl.coalesce("reason_words", pl.when(was_stopped).then("stop_words"), words)
            ),
            end_seq=pl.coalesce("reason_seq", pl.when(was_stopped).then("stop_seq"), seq),
            adds_words=was_stopped | pl.col("reason_seq").is_not_null(),
            waited_for_other=words.str.contains(_WAITED_FOR_OTHER),
        )
    )


def _earlier_events(transaction: Transaction, fatal: pl.DataFrame) -> pl.DataFrame:
    """The complaints and the signs of a shutdown that came just before these events, in order."""
    is_complaint = (pl.col("severity") != "info") & ~kind.is_in(NOISE_KINDS)
    events = transaction.lookup(
        EVENTS,
        "run_id",
        fatal["run_id"],
        is_complaint | kind.is_in(["connection_failed", "etcd_error", *SHUTDOWN_KINDS]),
        (kind != "connection_failed") | pl.col("subject").is_null(),
        ~pl.col("message").str.contains(":4317", literal=True),  # the collector of traces
        only=("run_id", "seq", "ts", "severity", "kind", "message", "template"),
    )
    is_near = ts > pl.col("fatal_ts") - _LONGEST_WAIT
    waited_for_other = words.str.contains(_WAITED_FOR_OTHER).alias("waited_for_other")
    return (
        events.join(
            fatal.select("run_id", waited_for_other, fatal_seq="seq", fatal_ts="ts"), "run_id"
        )
        .filter(seq < pl.col("fatal_seq"), is_near.fill_null(True))
        .rename({"message": "words"})
        .sort("seq")
    )


def _reasons(earlier: pl.DataFrame) -> pl.DataFrame:
    """For each run, the event that says most: what it could not reach, else a repeated error."""
    is_of_socket = words.str.contains("dial unix")  # a KMS plug-in's
    is_of_etcd = kind.is_in(["connection_failed", "etcd_error"]) & ~is_of_socket
    is_of_etcd &= ~pl.col("waited_for_other")
    is_repeated = (pl.len().over("run_id", "template") >= 2) & (kind != "etcd_client")
    is_repeated &= (ts > pl.col("fatal_ts") - _LONGEST_WAIT / 3).fill_null(True)
    # Under TLS 1.3, only some attempts see why they are turned away.
    named = _telling(words)
    return (
        earlier.filter(is_of_etcd | is_repeated)
        .with_columns(is_of_etcd=is_of_etcd, is_named=named.is_not_null())
        .sort("is_of_etcd", "is_named", kind == "etcd_error", "seq")
        .unique("run_id", keep="last")
        .select(
            "run_id",
            reason=pl.when("is_of_etcd").then(named.fill_null("etcd_unreachable")),
            reason_words=pl.when(kind == "connection_failed")
            .then(words.str.replace(r'(?s).*?desc = "(.*)".*', "$1"))
            .otherwise(words),
            reason_seq="seq",
        )
    )


def _with_etcds_words(
    transaction: Transaction, ends: pl.DataFrame, runs: pl.DataFrame
) -> pl.DataFrame:
    """Where a server waited in vain, etcd may have died, had no quorum, or turned it away."""
    is_open = pl.col("is_vague") & pl.col("reason").fill_null("").is_in(["", "etcd_unreachable"])
    may_be_etcd = is_open | (end_cause == "etcd_unreachable")
    waiting = ends.filter(may_be_etcd, ~pl.col("waited_for_other")).join(
        runs["run_id", "cluster_id", "started_at", "ended_at"].drop_nulls(), "run_id"
    )
    if (events := _etcd_events(transaction, waiting)).is_empty():
        return ends
    is_turned_away = (kind == "client_rejected") & (_cause(words) == "certificate")
    waiting = waiting.sort("ended_at")
    for name, is_one in {
        "death": (pl.col("severity") == "fatal") | (kind == "panic"),
        "serving": kind == "serving",
        "rejection": is_turned_away,
        "search": kind == "quorum_sought",
        "leader": kind == "leader_elected",
        "peer": kind == "peer_failed",
    }.items():
        own = events.filter(is_one).select("cluster_id", words.alias(name), ts.alias(f"{name}_at"))
        waiting = waiting.join_asof(
            own, left_on="ended_at", right_on=f"{name}_at", by="cluster_id", check_sortedness=False
        )

    def stands(name: str, undone_by: str | None = None, age: timedelta = timedelta()) -> pl.Expr:
        at = pl.col(f"{name}_at")
        undone_at = pl.col(f"{undone_by}_at") if undone_by else None
        return (at >= pl.max_horizontal(pl.col("started_at") - age, undone_at)).fill_null(False)

    has_died = stands("death", undone_by="serving", age=_LONGEST_BACKOFF)
    peer = pl.when(stands("peer")).then("peer")
    told = (
        pl.when(has_died)
        .then("etcd ended with: " + _quotable(pl.col("death")))
        .when(stands("rejection"))
        .then("etcd logged: " + _quotable(pl.col("rejection")))
        .when(stands("search", undone_by="leader"))
        .then("etcd had no quorum, and logged: " + _quotable(pl.coalesce(peer, "search")))
    )
    found = waiting.filter(told.is_not_null()).select(
        "run_id",
        end_cause=pl.when(end_cause == "stopped")
        .then(end_cause)
        .when(stands("rejection") & ~has_died)
        .then(pl.lit("certificate"))
        .otherwise(pl.lit("etcd_unreachable")),
        end_detail=pl.concat_str(
            pl.when("adds_words").then(end_detail), told, separator="; ", ignore_nulls=True
        ),
    )
    return ends.update(found, "run_id")


def _etcd_events(transaction: Transaction, runs: pl.DataFrame) -> pl.DataFrame:
    """Those of these runs' clusters that can say why, in order. A run's year may be a guess."""
    logs = transaction.lookup(
        COMPONENT_LOGS,
        "cluster_id",
        runs["cluster_id"].unique(),
        pl.col("component") == "etcd",
        ~pl.col("path").str.contains("etcd-events"),
        only=("log_id", "cluster_id", "ended_at"),
    )
    if logs.is_empty():
        return logs
    kinds = [
        "serving",
        "leader_elected",
        "panic",
        "client_rejected",
        "quorum_sought",
        "peer_failed",
    ]
    is_wanted = kind.is_in(kinds) | (pl.col("severity") == "fatal")
    years = ((pl.col("run_at") - pl.col("ended_at")).dt.total_seconds() / _YEAR_S).round()
    error, message = pl.col("attrs").map.get("error"), pl.col("message").str.replace(_STACK, "")
    return (
        transaction.lookup(COMPONENT_EVENTS, "log_id", logs["log_id"], is_wanted)
        .join(logs, "log_id")
        .join(runs.group_by("cluster_id").agg(run_at=pl.min("started_at")), "cluster_id")
        .with_columns(
            ts=pl.coalesce(ts, "ended_at").dt.offset_by(pl.format("{}y", years.cast(pl.Int64))),
            words=pl.concat_str(message, error, separator=": ", ignore_nulls=True),
        )
        .drop_nulls("ts")
        .sort("ts", "log_id", "seq")
    )


def _cause(text: pl.Expr) -> pl.Expr:
    return pl.coalesce(pl.when(text.str.contains(each)).then(pl.lit(n)) for n, each in _CAUSES)


def _telling(text: pl.Expr) -> pl.Expr:
    """The cause, if it is one that says why a call failed."""
    return pl.when(_cause(text).is_in(["certificate", "other"])).then(_cause(text))


def _quotable(text: pl.Expr) -> pl.Expr:
    """On one line. Go puts the cause of an error at its end, so the middle is cut out."""
    text = text.str.replace_all(r"\s+", " ").str.strip_chars(" ").replace("", None)
    shortened = pl.concat_str(text.str.head(100), pl.lit(" ... "), text.str.tail(295))
    return pl.when(text.str.len_chars() > 400).then(shortened).otherwise(text)
