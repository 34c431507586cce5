"""Why a server ended fatally. Its last line often says only that its time was up.

Then the 90 s before it are searched for the failed connection or the error of etcd that says most,
or else a warning that kept coming. etcd's own log, which may arrive later, can add to that.
"""

from datetime import timedelta

import polars as pl

from bootlake.components import clocks, etcd
from bootlake.components.apiserver import rules
from bootlake.components.rules import is_fatal
from bootlake.schema import COMPONENT_EVENTS, COMPONENT_LOGS, EVENTS, FAILURES, RUNS
from bootlake.store.transaction import Transaction

# What some words show. The first that fits is taken.
_CAUSES = [
    ("port_in_use", r"(?i)address already in use|only one usage of each socket"),
    ("killed", r"(?i)code=killed|oom-kill|signal: killed"),
    (
        "certificate",
        r"x509: |tls: (?:bad|expired|unknown|failed to|private key|client didn't provide)"
        r"|certificate (?:has expired|required)|remote error: tls: ",
    ),
    ("hook_failed", r'^"?PostStartHook '),
    ("other", r"too many open files|no space left|space exceeded|connect: cannot assign"),
    (
        "bad_config",
        r"(?i)unknown (?:shorthand )?flag|invalid (?:argument|value|[\w-]+ (?:config|mode))"
        r"|unrecognized feature gate|feature is locked|no such file or directory|is a directory"
        r'|permission denied|(?:^|[ \[("])--[a-z]+-[a-z-]+|is a required flag|admission.plugin'
        r"|(?:pars|load|read|decod)\w* .{0,60}(?:config|policy|file)|does not take any arguments"
        r"|(?:IP|address) famil|service.{0,20} range|\bmust (?:match|be|not|specify|contain) "
        r"|bind: cannot assign|suitable network address",
    ),
    (
        "etcd_unreachable",
        r"(?i:storage (?:factory|backend))|etcdserver: (?:request timed out|no leader)|:2379\b",
    ),
]
_TIME_IS_UP = r"context deadline exceeded|timed out waiting for|context canceled"
# Where it waited for these, etcd is not the reason.
_WAITED_FOR_OTHER = r"(?i)kms|encryption|oidc|issuer|authenticator|calling webhook"
_CLOSED = r"EOF|broken pipe|connection reset|closed"
_STACK = r"(?s)\s+goroutine \d+ \[.*"  # it names every package, and shows no cause
_LONGEST_WAIT = timedelta(seconds=90)  # a hook gives up after a minute at most
_COLUMNS = ("end_cause", "end_detail", "end_seq")

kind, seq, ts, words = pl.col("kind"), pl.col("seq"), pl.col("ts"), pl.col("words")
end_cause, end_detail = pl.col("end_cause"), pl.col("end_detail")
_IS_STOP = kind.is_in(rules.SHUTDOWN_KINDS) | pl.col("message").str.contains('^"?Shutting down ')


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
    is_hook, is_panic = kind == "hook_failed", kind == "panic"
    fatal = (
        transaction.lookup(FAILURES, "run_id", run_ids, rules.IS_FATAL)
        .sort("seq")
        .unique("run_id", keep="first")
        .with_columns(words=pl.col("message").fill_null("").str.replace(_STACK, ""))
        .with_columns(
            is_vague=(is_hook | words.str.contains(_TIME_IS_UP)) & _telling(words).is_null(),
            waited_for_other=words.str.contains(_WAITED_FOR_OTHER),
        )
    )
    earlier = _earlier_events(transaction, fatal.filter("is_vague"))
    stops = earlier.filter(_IS_STOP).unique("run_id", keep="first")
    stops = stops.select("run_id", stop_words="words", stop_seq="seq")
    # A server that listens has got over what came before. After the order to stop, things fail
    # only because they are called off.
    served_at = seq.filter(kind == "serving").max().over("run_id").fill_null(0)
    earlier = earlier.join(stops, "run_id", "left", maintain_order="left").filter(
        seq > served_at, (seq < pl.col("stop_seq")).fill_null(True)
    )
    has_stop, is_called_off = pl.col("stop_seq").is_not_null(), words.str.contains("canceled")
    was_stopped = (is_hook & is_called_off) | (has_stop & (is_hook | is_called_off))
    return (
        fatal.join(stops, "run_id", "left")
        .join(_reasons(earlier), "run_id", "left")
        .select(
            "run_id",
            "is_vague",
            "waited_for_other",
            "reason",
            end_cause=pl.coalesce(
                pl.when(was_stopped).then(pl.lit("stopped")),
                "reason",
                pl.when(is_panic, ~pl.col("is_vague")).then(pl.lit("panic")),
                _cause(words),
                pl.when(is_panic).then(pl.lit("panic")).otherwise(pl.lit("other")),
            ),
            end_detail=_quotable(
                pl.coalesce("reason_words", pl.when(was_stopped).then("stop_words"), words)
            ),
            end_seq=pl.coalesce("reason_seq", pl.when(was_stopped).then("stop_seq"), seq),
            adds_words=was_stopped | pl.col("reason_seq").is_not_null(),
        )
    )


def _earlier_events(transaction: Transaction, fatal: pl.DataFrame) -> pl.DataFrame:
    """The complaints and turning points that came just before these events, in order."""
    is_complaint = (pl.col("severity") != "info") & ~kind.is_in(rules.NOISE_KINDS)
    events = transaction.lookup(
        EVENTS,
        "run_id",
        fatal["run_id"],
        is_complaint | _IS_STOP | kind.is_in(["connection_failed", "etcd_error", "serving"]),
        (kind != "connection_failed") | pl.col("subject").is_null(),
        only=("run_id", "seq", "ts", "kind", "message", "template"),
    )
    is_near = (ts > pl.col("fatal_ts") - _LONGEST_WAIT) | (kind == "serving")
    own = fatal.select("run_id", "waited_for_other", fatal_seq="seq", fatal_ts="ts")
    return (
        events.join(own, "run_id")
        .filter(seq < pl.col("fatal_seq"), is_near.fill_null(True))
        .with_columns(words="message")
        .sort("seq")
    )


def _reasons(earlier: pl.DataFrame) -> pl.DataFrame:
    """For each run, the event that says most: its trouble with etcd, else what it kept logging."""
    is_connection = kind == "connection_failed"
    names_etcd = words.str.contains(rules.ETCDS_ADDRESSES)
    names_other = words.str.contains(rules.OTHER_ADDRESSES)
    is_answer = words.str.contains("etcdserver: ") & ~words.str.contains(rules.BAD_REQUESTS)
    is_etcds_connection = is_connection & (names_etcd | ~names_other)
    is_of_etcd = (is_answer | is_etcds_connection) & ~pl.col("waited_for_other")
    # The collector of traces holds nothing up, and the etcd client only repeats the timeout.
    is_idle_talk = (kind == "etcd_client") | (is_connection & ~words.str.contains("dial unix"))
    is_recent = (ts > pl.col("fatal_ts") - _LONGEST_WAIT / 3).fill_null(True)
    named = pl.when("is_of_etcd").then(_telling(words))
    return (
        earlier.with_columns(is_of_etcd=is_of_etcd, count=pl.len().over("run_id", "template"))
        .filter(pl.col("is_of_etcd") | ((pl.col("count") >= 2) & is_recent & ~is_idle_talk))
        # Under TLS 1.3, only some attempts see why they are turned away.
        .sort("is_of_etcd", named.is_not_null(), is_answer, kind != "etcd_client", "count", "seq")
        .unique("run_id", keep="last")
        .select(
            "run_id",
            reason=pl.when("is_of_etcd").then(named.fill_null("etcd_unreachable")),
            reason_words=pl.when(is_connection | (kind == "etcd_client"))
            .then(words.str.replace(r'(?s).*?(?:desc = |"error":)"(.*)".*', "$1"))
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
    is_of_peer = words.str.contains("peer endpoint")
    waiting = waiting.sort("ended_at")
    for name, is_one in {
        "death": pl.col("is_death"),
        "rejection": is_turned_away & ~is_of_peer,
        "search": kind == "quorum_sought",
        "leader": kind == "leader_elected",
        "peer": (kind == "peer_failed") | (is_turned_away & is_of_peer),
    }.items():
        named = words.alias(name), ts.alias(f"{name}_at"), pl.col("alive_at").alias(f"{name}_until")
        waiting = waiting.join_asof(
            events.filter(is_one).select("cluster_id", *named),
            left_on="ended_at",
            right_on=f"{name}_at",
            by="cluster_id",
            check_sortedness=False,
        )

    started_at, leader_at = pl.col("started_at"), pl.col("leader_at")
    is_back = (pl.col("death_until") < pl.col("ended_at")).fill_null(False)
    has_died = pl.col("death").is_not_null() & ~is_back
    peer = pl.when(pl.col("peer_at") >= started_at).then("peer")
    is_searching = pl.col("search_at") >= pl.max_horizontal(started_at, leader_at)
    has_no_quorum = is_searching.fill_null(False) | (peer.is_not_null() & leader_at.is_null())
    # Anyone can be turned away, so the server must have seen its connection closed.
    was_rejected = (pl.col("rejection_at") >= started_at) & end_detail.str.contains(_CLOSED)
    told = (
        pl.when(has_died)
        .then("etcd ended with: " + _quotable(pl.col("death")))
        .when(has_no_quorum)
        .then("etcd had no quorum, and logged: " + _quotable(pl.coalesce(peer, "search")))
        .when(was_rejected)
        .then("etcd logged: " + _quotable(pl.col("rejection")))
    )
    found = waiting.filter(told.is_not_null()).select(
        "run_id",
        end_cause=pl.when(end_cause == "stopped")
        .then(end_cause)
        .when(has_died | has_no_quorum)
        .then(pl.lit("etcd_unreachable"))
        .otherwise(pl.lit("certificate")),
        end_detail=pl.concat_str(
            pl.when("adds_words").then(end_detail), told, separator="; ", ignore_nulls=True
        ),
    )
    return ends.update(found, "run_id")


def _etcd_events(transaction: Transaction, runs: pl.DataFrame) -> pl.DataFrame:
    """Those of these runs' clusters that can say why, in order. A run's year may be a guess.

    `alive_at` is when the same member was next at work.
    """
    logs = transaction.lookup(
        COMPONENT_LOGS,
        "cluster_id",
        runs["cluster_id"].unique(),
        pl.col("component") == "etcd",
        ~pl.col("path").str.contains("etcd-events"),
        only=("log_id", "cluster_id", "host", "ended_at"),
    )
    if logs.is_empty():
        return logs
    is_death, is_alive = is_fatal(etcd.RULES), kind.is_in(["serving", "quorum_sought"])
    is_wanted = (
        is_death | is_alive | kind.is_in(["leader_elected", "client_rejected", "peer_failed"])
    )
    years = clocks.whole_years(pl.col("ended_at"), pl.col("run_at"))
    error, message = pl.col("attrs").map.get("error"), pl.col("message").str.replace(_STACK, "")
    return (
        transaction.lookup(COMPONENT_EVENTS, "log_id", logs["log_id"], is_wanted)
        .join(logs, "log_id")
        .join(runs.group_by("cluster_id").agg(run_at=pl.min("started_at")), "cluster_id")
        .with_columns(
            ts=pl.coalesce(ts, "ended_at").dt.offset_by(pl.format("{}y", years)),
            words=pl.concat_str(message, error, separator=": ", ignore_nulls=True),
            is_death=(seq == seq.filter(is_death).min()).over("log_id").fill_null(False),
        )
        .drop_nulls("ts")
        .sort("ts", "log_id", "seq")
        .with_columns(
            alive_at=pl.when(is_alive).then(ts).backward_fill().over("cluster_id", "host")
        )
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
