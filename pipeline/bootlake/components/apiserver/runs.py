"""Where in a log one run ends and the next begins, and which id each has.

A run opens at the `Version:` line, with the flags and notices just before it, or at a journal's new
pid or boot. A start that fails before that line is a run too. With no time of its own it takes its
wrapper's, that of the run beside it, its build's end, or its file's. Records with another pid, or
with a clock that is over a day behind, are a fragment.

The id is a hash of the version, and of the printed time and pid of the first records, so it
outlasts copying, wrapping and flattening. A failed start with no time at all is known by its words,
and by its build or else its path. At a path that is used each night it counts only once.
"""

from collections.abc import Callable

import polars as pl

from bootlake.components.apiserver.rules import CONTROLLER_MANAGERS_CALLER, IS_FATAL, PREAMBLE_KINDS
from bootlake.components.clocks import DAY_US, HALF_A_YEAR_US, LEAP_YEAR, epoch_us, within_a_day
from bootlake.components.distinct import spread
from bootlake.components.segments import changes, last_before, with_ids
from bootlake.schema import TIME
from bootlake.wrappers.logs import REFUSED_FLAG
from bootlake.wrappers.wrapper import NO_YEAR

_LEAD_IN_US, _LAUNCH_US = 5_000_000, 300_000_000
_DYING_US = 2_000_000  # for so long after its fatal record, a process can still log
_RESTART_US = 100_000  # no process starts and fails again sooner
# A server that has run is past these.
_ONLY_AT_A_START = r"--[a-z]+-|feature gate|admission|listen|no such file|config|^exec /"

segment, role, pid, kind = map(pl.col, ("segment", "role", "pid", "kind"))
first_clock, opens, is_fatal = pl.col("first_clock"), pl.col("opens"), pl.col("is_fatal")
row, clock, collected = pl.col("row"), pl.col("clock"), pl.col("collected")
may_restart = ~pl.col("one_process")
_NAMES_A_START = (kind == "external_host") | (
    (kind == "host_started") & pl.col("subject").eq_missing("Starting")
)
IS_START = (role != "body") | _NAMES_A_START

# What `with_copy` must know of each segment's first record. The first two are added here.
FIRST = ("is_fatal", "last_words", "role", "kind", "subject", "caller", "format", "wrapper_epoch")


def without_other_commands(records: pl.DataFrame, within: str) -> pl.DataFrame:
    """In a job's own log, a later command's errors are `other`, unless it shows a server's log."""
    if not (records["kind"] == "command").any():
        return records
    is_bare = pl.col("format") == "bare"
    is_foreign = ~pl.col("message").str.contains("apiserver")
    opens = (kind == "command") & is_bare & ~pl.col("message").str.starts_with("##[endgroup]")
    in_command = pl.when(opens).then(is_foreign).when(~is_bare).then(False).forward_fill()
    is_others = in_command.over(within) & (kind != "command")
    return records.with_columns(
        kind=pl.when(is_others).then(pl.lit("other", records["kind"].dtype)).otherwise(kind),
        severity=pl.when(is_others & IS_FATAL)
        .then(pl.lit("info", records["severity"].dtype))
        .otherwise("severity"),
    )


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


# A run opens at its version line, and takes the flags and notices just before: its preamble.

MAX_PREAMBLE_RECORDS = 1000
# How long before the version line a record of a known kind may stand, and any other.
_KNOWN_WITHIN_US, _OTHER_WITHIN_US = 60_000_000, 1_000_000
_ROLE = pl.Enum(["preamble", "version", "body"])


def roles(records: pl.DataFrame) -> pl.Series:
    """The `role` of each record. It depends on the `MAX_PREAMBLE_RECORDS` that follow."""
    is_version = (kind == "version") & clock.is_not_null()
    is_known = kind.is_in(PREAMBLE_KINDS)
    is_harmless = kind.is_in(["other", "command"]) & pl.col("severity").is_in(["info", "warning"])
    place, version = pl.int_range(pl.len()), pl.col("version")
    next_version = pl.when(is_version).then(place).backward_fill()
    # The version lines, and the rows that lead up to one with no other kind of row between.
    leading = (
        records.select("log", "kind", "severity", "clock", "pid")
        .with_row_index("row")
        .filter(is_version | is_known | is_harmless)
        .filter(row.gather(next_version) - row == next_version - place)
        .with_columns(version=next_version)
    )
    gap = within_a_day(clock.gather(version) - clock).abs()
    is_near = gap <= pl.when(is_known).then(_KNOWN_WITHIN_US).otherwise(_OTHER_WITHIN_US)
    same_pid = pl.col("pid").eq_missing(pl.col("pid").gather(version))
    fits = (
        (pl.col("log") == pl.col("log").gather(version))
        & (version - place <= MAX_PREAMBLE_RECORDS)
        & (is_known | is_harmless)
        & (clock.is_null() | (is_near & same_pid))
    ).fill_null(False)
    all_fit_up_to_version = pl.when(~fits).then(place).backward_fill() == version
    role = (
        pl.when(is_version)
        .then(pl.lit("version", _ROLE))
        .when(all_fit_up_to_version)
        .then(pl.lit("preamble", _ROLE))
    )
    found = leading.select(role=role).to_series()
    return spread(found, leading["row"], records.height).fill_null("body")


# The recipe of `run_id`. Stores hold these ids for years, so it must never change.

_RECORDS_FROM_VERSION, _RECORDS_OF_FRAGMENT = 2, 3


def openings(records: pl.DataFrame) -> pl.DataFrame:
    """The first timed records of each segment: all that an id can need."""
    timed = records.select("segment", "clock", "pid", "role", "message").drop_nulls("clock")
    segment = pl.col("segment")
    version = pl.col("message").str.extract(r"^\S+\s+(\S+)")
    return timed.filter(segment.ne_missing(segment.shift(_RECORDS_OF_FRAGMENT))).select(
        "segment", "clock", "pid", version=pl.when(pl.col("role") == "version").then(version)
    )


def run_ids(segments: pl.DataFrame, openings: pl.DataFrame) -> pl.DataFrame:
    """`copy` and `run_id`: a hash of the version, and of the first times and pids from there on."""
    version, place = pl.col("version"), pl.col("place")
    start = pl.when(version.is_not_null()).then(place).min().over("copy")
    counts = pl.coalesce(
        place.is_between(start, start + _RECORDS_FROM_VERSION, closed="left"),
        place < place.min().over("copy") + _RECORDS_OF_FRAGMENT,
    )
    time = epoch_us(pl.lit(LEAP_YEAR), pl.col("clock")).cast(TIME)
    printed = pl.format(
        "{} {}", time.dt.to_string("%m-%d %H:%M:%S%.6f"), pl.col("pid").fill_null(0)
    )
    runs = (
        segments.select("copy", "segment")
        .join(openings, "segment", maintain_order="left_right")
        .with_row_index("place")
        .filter(counts)
        .with_columns(printed=printed)
        .group_by("copy")
        .agg(version.first(), "printed")
        .select("copy", text=version.fill_null("") + "\n" + pl.col("printed").list.join("\n"))
    )
    return with_ids(runs, "r")


# A start that fails before its first record leaves only bare last words, with no time or pid.

_HAS_NO_RECORD = (pl.col("timed_count") == 0).all().over("copy")


def dated_runs(
    segments: pl.DataFrame, logs: pl.DataFrame, by_clock: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    """Date all runs. Those with no record also get `started_at`, and their `anchor` for an id.

    Such a run takes the time in its words or its wrapper's, else that of the run beside it in its
    log, else the end of its build, else its file's time. `by_clock` dates those that have a clock.
    """
    segments = segments.with_columns(has_no_record=_HAS_NO_RECORD)
    if not segments["has_no_record"].any():
        return by_clock(segments).with_columns(
            started_at=pl.lit(None, TIME), anchor=pl.lit(None, pl.String)
        )
    printed = pl.col("last_words").str.extract(r'^time="([^"]+)"').str.replace("Z", "+00:00")
    printed = printed.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%:z", time_unit="us", strict=False)
    time = pl.coalesce(printed.dt.epoch("us"), "wrapper_epoch")
    own = pl.when("has_no_record", is_fatal).then(time).first(ignore_nulls=True).over("copy")
    before = pl.col("last_clock").forward_fill()
    beside = pl.coalesce(before, first_clock.backward_fill())
    clock = (
        pl.when(~pl.col("has_no_record"))
        .then(None)
        .when(collected.is_null())
        .then(beside.over("log"))
        .when(collected.cast(TIME).dt.year() == NO_YEAR)
        .then(collected - epoch_us(pl.lit(NO_YEAR), pl.lit(0)))
    )
    segments = (
        segments.with_columns(collected=own)
        .with_columns(clock=clock, before=before.over("log"))
        .join(logs.select("log", "path", "build"), "log", maintain_order="left")
        .with_columns(anchor=_anchor())
        .with_columns(pl.col("first_clock", "last_clock").fill_null(pl.col("clock")))
    )
    lacks_clock = pl.col("has_no_record") & pl.col("clock").is_null()
    with_clock = by_clock(segments.filter(~lacks_clock)).with_columns(
        started_at=(pl.col("clock") + pl.col("clock_to_utc")).cast(TIME),
    )
    without = _by_moment(segments.filter(lacks_clock), logs)
    return pl.concat([with_clock, without], how="diagonal_relaxed").sort("log", "copy", "segment")


def _anchor() -> pl.Expr:
    """Nothing that follows in the log counts, so the id stays when the log grows."""
    # Each host of a build can collect the same pod's log.
    pod = pl.col("build") + pl.col("path").str.extract(r"(/[^/]*/[^/]*)$")
    return pl.coalesce(pl.coalesce(collected, "before").cast(pl.String), pod, "path")


def _by_moment(segments: pl.DataFrame, logs: pl.DataFrame) -> pl.DataFrame:
    moments = {"wrapper": collected.cast(TIME), "sidecar": pl.col("build_ended_at")}
    source = (pl.when(time.is_not_null()).then(pl.lit(name)) for name, time in moments.items())
    return (
        segments.join(logs.select("log", "build_ended_at", "modified_at"), "log")
        .with_columns(
            started_at=pl.coalesce(*moments.values(), "modified_at"),
            year_from=pl.coalesce(*source, pl.lit("mtime")),
        )
        .with_columns(
            year=pl.col("started_at").dt.year().cast(pl.Int64),
            utc_offset_s=pl.lit(0, pl.Int64),
            zone_from=pl.lit("unneeded"),
        )
    )


def ids_of_failed_starts(segments: pl.DataFrame) -> pl.DataFrame:
    """`copy` and `run_id` of those runs. Stores hold these ids, so the recipe must never change."""
    words = pl.col("last_words").str.extract("^.*", 0)
    nth = pl.int_range(pl.len()).over("family", "anchor", "words")
    runs = (
        segments.filter("has_no_record", "is_fatal")
        .filter(pl.col("copy").is_first_distinct())
        .with_columns(words=words)
        .select("copy", text=pl.concat_str("words", "anchor", nth, separator="\n"))
    )
    return with_ids(runs, "r")


def with_times(runs: pl.DataFrame, segments: pl.DataFrame) -> pl.DataFrame:
    """`Found.runs`, with the times that events will not give."""
    start = pl.col("started_at")
    times = segments.group_by("copy").agg(start.first())
    return runs.join(times, "copy", maintain_order="left").with_columns(
        ended_at=start, run_date=start.dt.date()
    )
