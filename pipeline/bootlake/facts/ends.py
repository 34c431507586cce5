"""Why a server ended fatally."""

from datetime import timedelta

import polars as pl

from bootlake.components.apiserver.rules import IS_FATAL
from bootlake.schema import EVENTS, FAILURES, RUNS
from bootlake.store.transaction import Transaction

# What the words of a fatal record show. The first that fits is taken.
_CAUSES = [
    ("port_in_use", r"(?i)address already in use|only one usage of each socket"),
    ("killed", r"(?i)code=killed|oom-kill|signal: killed"),
    (
        "certificate",
        r"x509: |tls: (?:bad|expired|unknown|failed to|private key)"
        r"|certificate (?:has expired|required)",
    ),
    ("hook_failed", r'^"?PostStartHook '),
    ("other", r"too many open files|no space left|space exceeded"),
    (
        "bad_config",
        r"(?i)unknown (?:shorthand )?flag|invalid (?:argument|value|[\w-]+ (?:config|mode))"
        r"|unrecognized feature gate|feature is locked|no such file or directory|is a directory"
        r'|permission denied|(?:^|[ \[("])--[a-z]+-[a-z-]+|is a required flag|admission.plugin'
        r"|(?:pars|load|read|decod)\w* .{0,60}(?:config|policy|file)|does not take any arguments",
    ),
    (
        "etcd_unreachable",
        r"(?i:storage (?:factory|backend))|etcdserver: (?:request timed out|no leader)|:2379\b",
    ),
]
# A server that cannot reach etcd says only that its time is up.
_TIMEOUT = r'(?s)(?:^\w+: | err="|storage (?:factory|backend).*)context deadline exceeded'
_STACK = r"(?s)\s+goroutine \d+ \[.*"  # it names every package, and shows no cause
_COLUMNS = ("run_id", "end_cause", "end_detail", "end_seq")

words = pl.col("words")


def with_causes(transaction: Transaction, runs: pl.DataFrame) -> pl.DataFrame:
    """These runs with their `end_cause`, `end_detail` and `end_seq`."""
    runs = runs.with_columns(pl.lit(None, RUNS.schema[name]).alias(name) for name in _COLUMNS[1:])
    if (crashed := runs.filter(end_kind="fatal")["run_id"]).is_empty():
        return runs
    fatal = (
        transaction.lookup(FAILURES, "run_id", crashed, IS_FATAL)
        .sort("seq")
        .unique("run_id", keep="first")
        .with_columns(words=pl.col("message").fill_null("").str.replace(_STACK, ""))
        .with_columns(is_timeout=words.str.contains(_TIMEOUT))
    )
    ends = fatal.join(_last_connections(transaction, fatal.filter("is_timeout")), "run_id", "left")
    is_panic, connection = pl.col("kind") == "panic", pl.col("connection")
    cause = pl.coalesce(
        pl.when(_cause(connection) == "certificate").then(pl.lit("certificate")),
        pl.when(connection.is_not_null()).then(pl.lit("etcd_unreachable")),
        pl.when(is_panic & ~pl.col("is_timeout")).then(pl.lit("panic")),
        _cause(words),
        pl.when(is_panic).then(pl.lit("panic")).otherwise(pl.lit("other")),
    )
    told = pl.coalesce(connection.str.replace(r'(?s).*?desc = "(.*)".*', "$1"), words)
    ends = ends.select(
        "run_id",
        end_cause=cause,
        end_detail=_quotable(told),
        end_seq=pl.coalesce("connection_seq", "seq"),
    )
    return runs.update(ends, "run_id")


def _last_connections(transaction: Transaction, timeouts: pl.DataFrame) -> pl.DataFrame:
    """The last attempt to reach etcd that failed in the minute before each of these events."""
    failed = transaction.lookup(
        EVENTS,
        "run_id",
        timeouts["run_id"],
        pl.col("kind") == "connection_failed",
        pl.col("subject").is_null(),
        ~pl.col("message").str.contains(":4317", literal=True),  # the collector of traces
    )
    is_near = pl.col("ts") > pl.col("fatal_ts") - timedelta(minutes=1)
    return (
        failed.join(timeouts.select("run_id", fatal_seq="seq", fatal_ts="ts"), "run_id")
        .filter(pl.col("seq") < pl.col("fatal_seq"), is_near.fill_null(True))
        .sort("seq")
        .unique("run_id", keep="last")
        .select("run_id", connection="message", connection_seq="seq")
    )


def _cause(text: pl.Expr) -> pl.Expr:
    return pl.coalesce(pl.when(text.str.contains(each)).then(pl.lit(n)) for n, each in _CAUSES)


def _quotable(text: pl.Expr) -> pl.Expr:
    """On one line. Go puts the cause of an error at its end, so the middle is cut out."""
    text = text.str.replace_all(r"\s+", " ").str.strip_chars(" ").replace("", None)
    shortened = pl.concat_str(text.str.head(100), pl.lit(" ... "), text.str.tail(295))
    return pl.when(text.str.len_chars() > 400).then(shortened).otherwise(text)
