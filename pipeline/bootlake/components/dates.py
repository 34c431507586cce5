"""Give each run the year and the zone that its headers leave out, from the best evidence.

A log can pass New Year, so evidence is compared as a *base year*: the year in which the log began.

The evidence, the best first, as `year_from` names it:

- `log`: a trace's first line, a JSON time, or a line of k3s's own.
- `wrapper`: a wrapper's time, or the newest `creationTimestamp` in a dump.
- `option`: `--year`.
- `printed`: a full date of the same day in the file, unless it is a certificate's or an object's.
- `path` and `sidecar`: a date in the file's path, and the build's times.
- `mtime`: the latest year that does not put the log over a day after its file's modification time.

The zone comes from the offset in an old trace, or from klog's clock beside a wrapper's, a JSON or
k3s's time. Failing that it is `--tz`, or else UTC.
"""

from datetime import timedelta, tzinfo

import polars as pl

from bootlake.components.clocks import (
    DAY_US,
    ELEVEN_MONTHS_US,
    HALF_A_YEAR_US,
    LEAP_DAY_US,
    epoch_us,
    is_leap,
    year_near,
)
from bootlake.components.segments import last_before
from bootlake.read.files import date_in
from bootlake.schema import TEXTS, TIME

_AUTUMN_TO_SPRING_US, _YEAR_US = 270 * DAY_US, 366 * DAY_US
_YEARS_TO_A_LEAP_YEAR = 8  # at most

first_clock, last_clock = pl.col("first_clock"), pl.col("last_clock")
new_years, base_year, year_from = pl.col("new_years"), pl.col("base_year"), pl.col("year_from")


def dated(
    segments: pl.DataFrame, logs: pl.DataFrame, year: int | None, zone: tzinfo | None
) -> pl.DataFrame:
    """Add each run's `year`, `year_from`, `utc_offset_s`, `zone_from` and `date_notes`.

    `clock_to_utc` turns a segment's clocks into UTC epoch microseconds.
    """
    segments = _with_new_years(segments)
    runs = (
        _from_inside(segments)
        .pipe(_from_outside, segments, logs, year)
        .pipe(_from_neighbours, logs)
        .with_columns(year=base_year + new_years)
        .pipe(_with_zone, zone)
    )
    decided = ("copy", "base_year", "year", "year_from", "utc_offset_s", "zone_from", "date_notes")
    local_to_epoch = epoch_us(base_year + new_years, first_clock) - first_clock
    return segments.join(runs.select(decided), "copy", maintain_order="left").with_columns(
        clock_to_utc=local_to_epoch - pl.col("utc_offset_s") * 1_000_000
    )


def _with_new_years(segments: pl.DataFrame) -> pl.DataFrame:
    """Add `new_years`: how many have passed before each timed segment, since its log began."""
    step = first_clock - last_before("last_clock", "log")
    opens_run = last_before("last_clock", "copy").is_null()
    # Pasted logs can be in any order, so between runs only autumn to spring counts.
    forward = step < -pl.when(opens_run).then(_AUTUMN_TO_SPRING_US).otherwise(HALF_A_YEAR_US)
    back = step > 364 * DAY_US  # records race each other at midnight too
    passed = (forward.cast(pl.Int64) - back.cast(pl.Int64)).fill_null(0)
    return segments.with_columns(passed=passed).with_columns(
        new_years=pl.when(first_clock.is_not_null()).then(pl.col("passed").cum_sum().over("log"))
    )


def _from_inside(segments: pl.DataFrame) -> pl.DataFrame:
    """One row for each run, with what its log shows or, failing that, its wrapper."""

    def nearest(value: pl.Expr, within: str) -> pl.Expr:
        """The value here, else the last before, else the first after."""
        return value.forward_fill().backward_fill().over(within)

    def base_year_of(moment: str) -> pl.Expr:
        """A time in a record is within a month of its header's."""
        year = year_near(pl.col(moment), pl.col("near_clock"), ahead_us=ELEVEN_MONTHS_US)
        return year - pl.col("near_new_years")

    def first(*names: str) -> pl.Expr:
        return pl.col(*names).first(ignore_nulls=True)

    is_first_trace = pl.col("segment") == pl.when("is_traced").then("segment").min().over("copy")
    runs = (
        segments.with_columns(
            near_clock=nearest(first_clock, "copy"),
            near_new_years=nearest(new_years, "copy"),
            trace_start=pl.when(is_first_trace).then("trace_start"),
            trace_zone=pl.when(is_first_trace).then("trace_zone"),
        )
        .with_columns(
            trace_year=base_year_of("trace_start"),
            json_year=base_year_of("json_time"),
            wrapper_year=pl.col("wrapper_year") - new_years,
        )
        .group_by("copy", maintain_order=True)
        .agg(
            first("log", "first_clock", "new_years"),
            first("trace_year", "json_year", "wrapper_year"),
            first("trace_zone", "json_zone", "wrapper_zone"),
            pl.sum("wrapper_time_count", "wrapper_zone_count"),
            last_clock.last(ignore_nulls=True),
            last_new_years=new_years.last(ignore_nulls=True),
        )
    )
    # A CI console stamps lines when they are printed, long after: that shows the year only.
    most_show_a_zone = 2 * pl.col("wrapper_zone_count") > pl.col("wrapper_time_count")
    # A run with no evidence borrows that of the others in its log.
    runs = runs.with_columns(
        log_year=nearest(pl.coalesce("trace_year", "json_year"), "log"),
        log_zone=nearest(pl.coalesce("trace_zone", "json_zone"), "log"),
        wrapper_year=nearest(pl.col("wrapper_year"), "log"),
        wrapper_zone=nearest(pl.when(most_show_a_zone).then("wrapper_zone"), "log"),
        log_start=first_clock.first().over("log"),
    )
    return runs.with_columns(
        base_year=pl.coalesce("log_year", "wrapper_year"),
        year_from=_name_of_first(log="log_year", wrapper="wrapper_year"),
        utc_offset_s=pl.coalesce("log_zone", "wrapper_zone"),
        zone_from=_name_of_first(log="log_zone", wrapper="wrapper_zone"),
    )


def _name_of_first(**columns: str) -> pl.Expr:
    return pl.coalesce(
        pl.when(pl.col(column).is_not_null()).then(pl.lit(name)) for name, column in columns.items()
    )


def _from_outside(
    runs: pl.DataFrame, segments: pl.DataFrame, logs: pl.DataFrame, option: int | None
) -> pl.DataFrame:
    """Date the remaining runs by the first guess that has a 29 February where the log has one."""
    undated = runs.filter(base_year.is_null())
    if undated.is_empty():
        return runs.with_columns(date_notes=pl.lit(None, TEXTS))
    guesses = _guesses(undated, logs, option)
    leap_days = segments.filter(pl.col("month") == 2, last_clock >= LEAP_DAY_US)
    wrong = guesses.join(leap_days.select("copy", new_years), "copy").filter(
        ~is_leap(base_year + new_years)
    )
    fits = ~pl.col("guess").is_in(wrong["guess"].implode())
    note = pl.format("the {} says {}, but the log has a 29 February", year_from, base_year)
    is_passed_over = (pl.col("guess") < pl.col("guess").filter("fits").min()) & (
        year_from != "mtime"
    )
    chosen = (
        guesses.with_columns(fits=fits, note=note)
        .group_by("copy")
        .agg(
            # If no year fits, the log's own dates are at odds, and its file's time must do.
            pl.coalesce(
                base_year.filter("fits").first(), base_year.filter(year_from == "mtime").first()
            ),
            year_from.filter("fits").first().fill_null("mtime"),
            date_notes=pl.col("note").filter(is_passed_over),
        )
    )
    return runs.update(chosen.drop("date_notes"), "copy").join(
        chosen.select("copy", "date_notes"), "copy", "left"
    )


def _guesses(runs: pl.DataFrame, logs: pl.DataFrame, option: int | None) -> pl.DataFrame:
    """`copy`, `year_from` and `base_year`, numbered by `guess`: for each run, the best first."""
    # The log ends before its file was last written, give or take a day for the zone.
    latest = pl.col("modified_at") + timedelta(days=1)
    is_too_late = epoch_us(latest.dt.year(), last_clock) > latest.dt.epoch("us")
    by_mtime = latest.dt.year() - is_too_late.cast(pl.Int64) - pl.col("last_new_years")
    years = {
        "wrapper": year_near(pl.col("bundle_date"), first_clock) - new_years,
        "option": pl.lit(option, pl.Int64),
        "printed": pl.col("printed_year"),
        "path": year_near(pl.col("path_date"), pl.col("log_start")),
        "sidecar": year_near(pl.col("sidecar_date"), pl.col("log_start")),
        "mtime": by_mtime,
    }
    runs = runs.join(
        logs.select("log", "path", "bundle_date", "sidecar_date", "modified_at"), "log"
    ).join(_printed_years(runs, logs), "copy", "left")
    years_back = pl.int_ranges(
        pl.when(year_from == "mtime").then(_YEARS_TO_A_LEAP_YEAR).otherwise(1)
    )
    return (
        runs.with_columns(path_date=pl.Series(map(date_in, runs["path"]), dtype=TIME))
        .select("copy", **years)
        .unpivot(index="copy", variable_name="year_from", value_name="base_year")
        .drop_nulls()
        .with_columns(years_back=years_back)
        .explode("years_back")
        .select("copy", year_from, base_year - pl.col("years_back"))
        .with_row_index("guess")
    )


def _printed_years(runs: pl.DataFrame, logs: pl.DataFrame) -> pl.DataFrame:
    """The latest base year in which the file prints a run's first or last day in full."""
    day = pl.col("printed_dates")

    def if_on_that_day(clock: pl.Expr, passed: str) -> pl.Expr:
        year = day.dt.year().cast(pl.Int64)
        is_same_day = epoch_us(year, clock).cast(TIME).dt.date() == day
        return pl.when(is_same_day).then(year - pl.col(passed))

    year = pl.coalesce(
        if_on_that_day(first_clock, "new_years"), if_on_that_day(last_clock, "last_new_years")
    )
    dates = logs.select("log", day).drop_nulls().explode("printed_dates")
    return runs.join(dates, "log").group_by("copy").agg(printed_year=year.max())


def _from_neighbours(runs: pl.DataFrame, logs: pl.DataFrame) -> pl.DataFrame:
    """A year that one log of a family shows holds for the others; in a journal, the zone too."""
    if logs["family"].is_unique().all():
        return runs
    runs = runs.join(logs.select("log", "family", "in_journal"), "log", maintain_order="left")
    is_shown = year_from.is_in(["log", "wrapper"])
    runs = _borrowing(runs, lends=is_shown, borrows=~is_shown)
    is_guess = year_from.is_in(["path", "sidecar", "mtime"])
    runs = _borrowing(runs, lends=year_from == "printed", borrows=is_guess)
    zone = pl.col("utc_offset_s", "zone_from")
    nearest = zone.forward_fill().backward_fill().over("family")
    return runs.with_columns(pl.when("in_journal").then(nearest).otherwise(zone).name.keep())


def _borrowing(runs: pl.DataFrame, lends: pl.Expr, borrows: pl.Expr) -> pl.DataFrame:
    """Take the year of the last lender before, else the first after. A journal runs forward."""
    start = pl.when(lends).then(epoch_us(base_year + new_years, first_clock))
    lender, is_later = pl.col("lender"), pl.col("is_later")
    runs = runs.with_columns(
        lender=start.forward_fill().backward_fill().over("family"),
        lenders_source=pl.when(lends).then(year_from).forward_fill().backward_fill().over("family"),
        is_later=start.forward_fill().over("family").is_not_null(),
    )
    year = lender.cast(TIME).dt.year().cast(pl.Int64)
    ahead = epoch_us(year, first_clock) - lender
    most_ahead = (
        pl.when(~pl.col("in_journal"))
        .then(HALF_A_YEAR_US)
        .when(is_later)
        .then(ELEVEN_MONTHS_US)
        .otherwise(_YEAR_US - ELEVEN_MONTHS_US)
    )
    year += (ahead < most_ahead - _YEAR_US).cast(pl.Int64) - (ahead > most_ahead).cast(pl.Int64)
    takes = borrows & lender.is_not_null()
    return runs.with_columns(
        base_year=pl.when(takes).then(year - new_years).otherwise(base_year),
        year_from=pl.when(takes).then("lenders_source").otherwise(year_from),
    )


def _with_zone(runs: pl.DataFrame, option: tzinfo | None) -> pl.DataFrame:
    """Where nothing has shown the zone, it is the user's, else UTC."""
    offset, source = pl.lit(0), "default"
    if option:
        starts = runs.select(epoch_us(pl.col("year"), first_clock).cast(TIME)).to_series()
        offsets = [(option.utcoffset(start) or timedelta()).total_seconds() for start in starts]
        offset, source = pl.lit(pl.Series(offsets).cast(pl.Int64)), "option"
    return runs.with_columns(
        pl.col("utc_offset_s").fill_null(offset), pl.col("zone_from").fill_null(source)
    )
