"""Where in a log one run ends and the next begins."""

import polars as pl

from bootlake.components.apiserver.failures import IS_FATAL
from bootlake.components.apiserver.rules import CONTROLLER_MANAGERS_CALLER, PREAMBLE_KINDS
from bootlake.components.klog.clocks import DAY_US, HALF_A_YEAR_US
from bootlake.components.klog.segments import changes, last_before
from bootlake.wrappers.logs import REFUSED_FLAG

_LEAD_IN_US, _LAUNCH_US = 5_000_000, 300_000_000
_DYING_US = 2_000_000  # for so long after its fatal record, a process can still log
_RESTART_US = 100_000  # no process starts and fails again sooner
# A server that has run is past these.
_ONLY_AT_A_START = r"--[a-z]+-|feature gate|admission|listen|no such file|config|^exec /"

segment, role, pid, kind = map(pl.col, ("segment", "role", "pid", "kind"))
first_clock, opens, is_fatal = pl.col("first_clock"), pl.col("opens"), pl.col("is_fatal")
may_restart = ~pl.col("one_process")
_NAMES_A_START = (kind == "external_host") | (
    (kind == "host_started") & pl.col("subject").eq_missing("Starting")
)

# What `with_copy` must know of each segment's first record. The first two are added here.
FIRST = ("is_fatal", "last_words", "role", "kind", "subject", "caller", "format", "wrapper_epoch")


def with_last_words(records: pl.DataFrame) -> pl.DataFrame:
    return records.with_columns(is_fatal=IS_FATAL, last_words=pl.when(IS_FATAL).then("message"))


def may_open() -> pl.Expr:
    """The records at which a run could open, so that a segment must."""
    is_timed = pl.col("clock").is_not_null()
    follows_fatal = pl.when(is_timed | is_fatal).then(is_fatal).forward_fill().shift()
    return (
        (role == "version")
        | changes(role == "preamble")
        | ((role == "body") & _NAMES_A_START)
        | is_fatal
        | (is_timed & follows_fatal.fill_null(False))
    )


def with_copy(segments: pl.DataFrame) -> pl.DataFrame:
    """Add `copy`: the number of the segment with which each segment's run opens."""
    return (
        segments.pipe(_with_starts)
        .pipe(_with_failed_starts)
        .pipe(_numbered)
        .pipe(_with_lead_ins)
        .pipe(_numbered)
        .pipe(_with_other_servers)
        .pipe(_numbered)
        .pipe(_rejoined)
        .sort("log", "copy", "segment")
    )


def _numbered(segments: pl.DataFrame) -> pl.DataFrame:
    return segments.with_columns(copy=pl.when(opens).then(segment).forward_fill())


def _with_starts(segments: pl.DataFrame) -> pl.DataFrame:
    """Open a run at each version line, unless a component in the server's process has printed it.

    One binary prints its server's version from one place, and only a server names its host.
    """
    caller, is_version = pl.col("caller"), role == "version"
    at_start = (role != "body") & (role.shift().fill_null("body") != "preamble")
    is_announced, at = pl.col("is_announced"), pl.col("at_start")
    segments = segments.with_columns(at_start=at_start).with_columns(start=at.cum_sum())
    servers_caller = pl.when(is_version).then(caller).first(ignore_nulls=True)
    is_others = (caller != servers_caller.over("log", "subject")) | caller.str.starts_with(
        CONTROLLER_MANAGERS_CALLER
    )
    segments = segments.with_columns(
        is_announced=((role == "preamble") & pl.col("has_own_message")).any().over("start"),
        is_others=(is_version & is_others).fill_null(False),
        follows_version=(is_version.cum_sum() - is_version).over("log") > 0,
    )
    is_embedded = pl.col("is_others").any().over("start") & ~is_announced
    restarts = at & ~is_embedded & (may_restart | (is_announced & pl.col("follows_version")))
    return segments.with_columns(
        opens=pl.col("log").is_first_distinct() | restarts,
        role=pl.when(is_embedded).then(pl.lit("body", segments["role"].dtype)).otherwise(role),
    )


def _with_failed_starts(segments: pl.DataFrame) -> pl.DataFrame:
    """Open a run for each start that ends before its version line."""
    is_timed, words = pl.col("format") != "bare", pl.col("last_words")
    gap = first_clock - pl.col("last_clock").shift()
    same_pid, same_words = pid == pid.shift(), words == words.shift()
    after_timed_end = (
        (same_pid & (gap > _DYING_US)) | (same_words & (gap > _RESTART_US)) | (is_fatal & ~same_pid)
    )
    after_end = pl.any_horizontal(
        is_timed & kind.is_in(PREAMBLE_KINDS),
        is_timed & is_timed.shift() & after_timed_end,
        ~is_timed & same_words & (kind != "panic"),
    )
    has_served = pl.coalesce(
        pl.when("has_served").then(True), pl.when(opens | is_fatal).then(False)
    ).forward_fill()
    is_another_process = pl.any_horizontal(
        words.str.contains(f"^{REFUSED_FLAG}"),  # flags are read before anything is logged
        has_served.shift()
        & (kind == "command_failed")
        & (words.str.contains(_ONLY_AT_A_START) | ~same_pid),
    )
    fails = pl.any_horizontal(
        _NAMES_A_START,
        is_another_process & ~pl.col("is_hosted").any().over("log"),  # k3s starts others later
        is_fatal.shift() & after_end,
    )
    return segments.with_columns(
        opens=opens | (may_restart & (role == "body") & fails).fill_null(False)
    )


def _with_lead_ins(segments: pl.DataFrame) -> pl.DataFrame:
    """What shows no server and stands just before a run is that run's: notices, or a launcher's."""
    is_version = role == "version"

    def at_version(name: str) -> pl.Expr:
        own = pl.col(name)
        return pl.coalesce(own.filter(is_version).first(), own.first(ignore_nulls=True))

    copies = segments.group_by("copy", maintain_order=True).agg(
        pl.first("log"),
        *map(at_version, ("first_clock", "pid")),
        version=pl.col("subject").filter(is_version).first(),
        has_ended=is_fatal.any(),
        is_running=(pl.col("is_running") | is_version).any(),
    )
    wait = (first_clock - first_clock.shift()).abs()
    # k3s is its own launcher.
    is_launched = (pid != pid.shift()) | pl.col("version").str.contains("+k3s", literal=True)
    is_near = first_clock.is_null() | (wait <= _LEAD_IN_US) | (is_launched & (wait <= _LAUNCH_US))
    is_led_in = ~pl.col("has_ended").shift() & (
        first_clock.shift().is_null() | (~pl.col("is_running").shift() & is_near)
    )
    leads_nowhere = first_clock.is_null() & ~pl.col("has_ended") & pl.col("log").is_last_distinct()
    joined = copies.filter(~changes(pl.col("log")), is_led_in | leads_nowhere)
    return segments.with_columns(opens=opens & ~segment.is_in(joined["copy"].implode()))


def _with_other_servers(segments: pl.DataFrame) -> pl.DataFrame:
    """Open a run where the records of a server follow whose version line is lost."""

    # A new pid alone is no proof: a program that wraps the server can log between its records.
    # So a pid counts if its records, up to the next pid, show a server.
    is_new_pid = pl.col("is_new_pid")
    shows_server = (pid > 0) & pl.any_horizontal("has_own_message", "is_traced", role == "version")
    segments = (
        segments.with_columns(known_pid=pl.when(pid > 0).then(pid))
        .with_columns(
            is_new_pid=(pid > 0).fill_null(False) & pid.ne_missing(last_before("known_pid", "copy"))
        )
        .with_columns(pid_number=is_new_pid.cum_sum())
        .with_columns(server=pl.when(is_new_pid, shows_server.any().over("pid_number")).then(pid))
    )
    is_new_server = pl.col("server") != last_before("server", "copy")
    step_back = last_before("last_clock", "copy") - first_clock
    is_days_earlier = step_back.is_between(DAY_US, HALF_A_YEAR_US, closed="none").fill_null(False)
    version = pl.when(role == "version").then(segment).max().over("copy").fill_null(-1)
    is_other = may_restart & (is_new_server | is_days_earlier) & (segment > version)
    is_other = is_other.fill_null(False) & ~opens
    return segments.with_columns(opens=opens | is_other, by_pid_alone=is_other & ~is_days_earlier)


def _rejoined(segments: pl.DataFrame) -> pl.DataFrame:
    """Where servers take turns in one log, each record goes back to the run of its pid."""
    server, copy = pl.col("server"), pl.col("copy")
    own_pid = pl.coalesce(pid.filter(role == "version").first(), server.first(ignore_nulls=True))
    segments = segments.with_columns(is_own=(pid == own_pid.over("copy")) & (pid > 0))
    had_run = pl.when("is_own").then(copy).forward_fill().shift().over("log", "pid").is_not_null()
    segments = segments.with_columns(returns=pl.col("by_pid_alone") & had_run)
    segments = segments.with_columns(pl.col("returns").any().over("copy"))
    is_home = ~pl.col("returns") & (pl.col("is_own") | opens)
    home = pl.when(~pl.col("returns"), "is_own").then(copy).forward_fill().over("log", "pid")
    return segments.with_columns(copy=pl.when(is_home).then(copy).otherwise(home).forward_fill())
