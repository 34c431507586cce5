"""Where in a log one run ends and the next begins."""

import polars as pl

from bootlake.components.klog.clocks import DAY_US, HALF_A_YEAR_US
from bootlake.components.klog.segments import last_before

_FIRST_PREAMBLE_US = 5_000_000

segment, role, pid = pl.col("segment"), pl.col("role"), pl.col("pid")
first_clock, opens = pl.col("first_clock"), pl.col("opens")
may_restart = ~pl.col("one_process")


def with_copy(segments: pl.DataFrame) -> pl.DataFrame:
    """Add `copy`: the number of the segment with which each segment's run opens."""
    at_version = (role != "body") & (role.shift() != "preamble")
    return (
        segments.with_columns(opens=pl.col("log").is_first_distinct() | (may_restart & at_version))
        .pipe(_with_first_preamble)
        .pipe(_numbered)
        .pipe(_with_other_servers)
        .pipe(_numbered)
    )


def _numbered(segments: pl.DataFrame) -> pl.DataFrame:
    return segments.with_columns(copy=pl.when(opens).then(segment).forward_fill())


def _with_first_preamble(segments: pl.DataFrame) -> pl.DataFrame:
    """With no earlier run to claim them, unknown records get more room before a version line."""

    def first(where: pl.Expr, value: pl.Expr) -> pl.Expr:
        return pl.when(where).then(value).first(ignore_nulls=True).over("log")

    nth = pl.col("nth")
    at_start, at_version = nth == 1, (nth == 2) & (role == "version")
    start_clock = first(at_start, first_clock)
    is_preamble = start_clock.is_null() | (
        ~(at_start & pl.col("is_running")).any().over("log")
        & (first(at_start, pid) == first(at_version, pid))
        & ((first(at_version, first_clock) - start_clock).abs() <= _FIRST_PREAMBLE_US)
    )
    segments = segments.with_columns(nth=opens.cum_sum().over("log"))
    return segments.with_columns(opens=opens & ~((nth == 2) & is_preamble))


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
    is_days_earlier = step_back.is_between(DAY_US, HALF_A_YEAR_US, closed="none")
    version = pl.when(role == "version").then(segment).max().over("copy").fill_null(-1)
    is_other = may_restart & (is_new_server | is_days_earlier) & (segment > version)
    return segments.with_columns(opens=opens | is_other.fill_null(False))
