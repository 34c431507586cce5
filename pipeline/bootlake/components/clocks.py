"""The times in a log, and what they and their wrappers' show of its year and zone.

A klog header prints no year. Its *clock* is microseconds since 1 January of a leap year.
"""

import polars as pl

from bootlake.schema import TIME

LEAP_YEAR = 2000
DAY_US = 86_400_000_000
HALF_A_YEAR_US, ELEVEN_MONTHS_US = 183 * DAY_US, 334 * DAY_US
LEAP_DAY_US, MARCH_US = 59 * DAY_US, 60 * DAY_US
ZONE_STEP_S = 900  # every zone is a whole number of quarter hours from UTC
_YEAR_S = 31_557_600
PREAMBLE_US = 60_000_000  # how long before its start line a process can begin to log


def local(utc: str) -> pl.Expr:
    """That column as its log printed it, by the row's `utc_offset_s`."""
    return pl.col(utc) + pl.duration(seconds="utc_offset_s")


def whole_years(earlier: pl.Expr, later: pl.Expr) -> pl.Expr:
    """From one time to the other, rounded: how far apart two guesses of a year are."""
    return ((later - earlier).dt.total_seconds() / _YEAR_S).round().cast(pl.Int64)


def is_leap(year: pl.Expr) -> pl.Expr:
    return pl.date(year, 1, 1).dt.is_leap_year()


def epoch_us(year: pl.Expr, clock: pl.Expr) -> pl.Expr:
    """The clock in that year, read as UTC."""
    lacks_leap_day = (clock >= MARCH_US) & ~is_leap(year)
    days = pl.date(year, 1, 1).cast(pl.Int64) - lacks_leap_day.cast(pl.Int64)
    return days * DAY_US + clock


def clock_of(moment: pl.Expr) -> pl.Expr:
    in_leap_year = moment.dt.replace(year=LEAP_YEAR)
    return (in_leap_year - pl.datetime(LEAP_YEAR, 1, 1)).dt.total_microseconds()


def parsed_us(text: pl.Expr, format: str) -> pl.Expr:
    """A time that no log can have is none."""
    moment = _time(text, format)
    return pl.when(moment.dt.year().is_between(LEAP_YEAR + 1, 2099)).then(moment.dt.epoch("us"))


def year_near(moment: pl.Expr, clock: pl.Expr, *, ahead_us: int = HALF_A_YEAR_US) -> pl.Expr:
    """The year of a clock that is at most 11 months before `moment`, or `ahead_us` after it."""
    year = moment.dt.year().cast(pl.Int64)
    ahead = epoch_us(year, clock) - moment.dt.epoch("us")
    return year + (ahead < -ELEVEN_MONTHS_US).cast(pl.Int64) - (ahead > ahead_us).cast(pl.Int64)


def within_a_day(difference: pl.Expr) -> pl.Expr:
    """A difference of clocks across New Year or 28 February is out by days. This drops them."""
    return (difference + DAY_US // 2) % DAY_US - DAY_US // 2


def nearest_zone(ahead_s: pl.Expr) -> pl.Expr:
    return (ahead_s / ZONE_STEP_S).round().cast(pl.Int64) * ZONE_STEP_S


_NEIGHBOUR_S = 60  # between a JSON time and the klog record beside it
WRAPPER_LAG_S = 10  # between a record and its wrapper's time
_ODD_HOURS = (-9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 8.75, 9.5, 10.5, 12.75, 13.75)
_ZONES_S = [int(hours * 3600) for hours in (*range(-12, 15), *_ODD_HOURS)]
_TOTAL = "(total time: "
_OLD_START = (
    r"\(started: (?<day_and_time>[12]\d{3}-\d\d-\d\d \d\d:\d\d:\d\d)\S* "
    r"(?<sign>[+-])(?<hours>[0-9]{2})(?<minutes>[0-9]{2}) [^(]*$"
)
_NEW_START = r"\((\d\d-\w{3}-[12]\d{3} \d\d:\d\d:\d\d)\.\d+\) *$"

clock, epoch = pl.col("clock"), pl.col("epoch")


def with_printed_times(records: pl.DataFrame) -> pl.DataFrame:
    """Add the `printed_at` of a line among klog records, and the `zone` that it shows them to have.

    That is a JSON record, or a line of the etcd client's, or of the program that hosts the server.
    """
    is_logrus = (pl.col("format") == "bare") & pl.col("message").str.starts_with('time="')
    if records.select((epoch.is_null() & ~is_logrus.fill_null(False)).all()).item():
        return records.with_columns(printed_at=epoch, zone=epoch)
    said = pl.when(is_logrus).then("message").str.extract('^time="([^"]+)"')
    said = said.str.replace("Z", "+00:00")
    utc = parsed_us(said, "%Y-%m-%dT%H:%M:%S%.f%:z")
    local = parsed_us(said.str.head(-len("+00:00")), "%Y-%m-%dT%H:%M:%S%.f")
    time, hosts_zone = pl.col("printed_at"), pl.col("hosts_zone")
    records = records.with_columns(
        printed_at=pl.coalesce(epoch, utc), hosts_zone=(local - utc) // 1_000_000
    )

    def against(shift: int) -> pl.Expr:
        is_klog = (pl.col("format") == "klog").shift(shift)
        same_log = pl.col("log") == pl.col("log").shift(shift)
        middle_us = 2 * 3_600_000_000  # zones run from -10 h to +14 h
        ahead_s = (within_a_day(clock.shift(shift) - time - middle_us) + middle_us) / 1e6
        is_near = (ahead_s - nearest_zone(ahead_s)).abs() < _NEIGHBOUR_S
        return pl.when(is_klog & same_log & is_near).then(nearest_zone(ahead_s))

    # crictl prints such lines too, at any time and in the zone of another machine.
    is_confirmed = (against(1) == hosts_zone) | (against(-1) == hosts_zone)
    # An idle server can be silent for a round quarter of an hour, so the etcd client's own
    # offset gives way only to both neighbours.
    zone = (
        pl.when(epoch.is_null())
        .then(pl.when(is_confirmed).then(hosts_zone))
        .when(pl.col("format") == "json")
        .then(against(1))
        .when(against(1) == against(-1))
        .then(against(1))
        .otherwise("printed_zone")
    )
    printed_at = pl.when(epoch.is_not_null() | is_confirmed).then(time)
    return records.with_columns(zone=zone, printed_at=printed_at).drop("hosts_zone")


def date_evidence(records: pl.DataFrame) -> pl.DataFrame:
    """One row for each segment that has any evidence.

    From its first trace: `is_traced`, `trace_start` and `trace_zone`. From its first `printed_at`:
    `json_time` and `json_zone`. From its wrapper's times: `wrapper_year`, `wrapper_zone`,
    `wrapper_time_count`, and the `wrapper_zone_count` of those that show a zone.
    """
    rows = pl.concat(
        [_traces(records), _json_times(records), _wrapper_times(records)], how="diagonal"
    )
    return rows.group_by("segment").agg(
        pl.all().first(ignore_nulls=True),
        wrapper_time_count=pl.col("wrapper_year").count(),
        wrapper_zone_count=pl.col("wrapper_zone").count(),
    )


def _traces(records: pl.DataFrame) -> pl.DataFrame:
    """A trace prints its start with the year; up to 1.18, with the zone too."""
    message, old, start = pl.col("message"), pl.col("old"), pl.col("trace_start")
    traces = (
        records.select("segment", "clock", "epoch", "kind", "message")
        .filter(pl.col("kind") == "trace", clock.is_not_null())
        .filter(message.str.contains(_TOTAL, literal=True))
        .filter(pl.col("segment").is_first_distinct())
        .with_columns(head=message.str.split(_TOTAL).list.get(-2).str.tail(100))
        .with_columns(old=pl.col("head").str.extract_groups(_OLD_START))
        .with_columns(
            trace_start=pl.coalesce(
                _time(pl.col("head").str.extract(_NEW_START), "%d-%b-%Y %H:%M:%S"),
                _time(old.struct["day_and_time"], "%Y-%m-%d %H:%M:%S"),
            )
        )
    )
    printed = old.struct["sign"].replace_strict({"+": 1, "-": -1}, default=None) * (
        old.struct["hours"].cast(pl.Int64) * 3600 + old.struct["minutes"].cast(pl.Int64) * 60
    )
    against_json = real_zone(start.dt.epoch("us") - epoch, ZONE_STEP_S / 2)
    return traces.select(
        "segment",
        start,
        is_traced=True,
        trace_zone=pl.when(epoch.is_not_null())
        .then(against_json)
        .when(start.is_not_null())
        .then(printed),
    )


def _json_times(records: pl.DataFrame) -> pl.DataFrame:
    times = records.select("segment", json_time=pl.col("printed_at").cast(TIME), json_zone="zone")
    return times.drop_nulls("json_time")


def _wrapper_times(records: pl.DataFrame) -> pl.DataFrame:
    collected, year = pl.col("wrapper_epoch"), pl.col("wrapper_year")
    return (
        records.select("segment", clock, collected)
        .drop_nulls()
        .filter(collected.cast(TIME).dt.year() > LEAP_YEAR)  # else it is a mere clock
        .with_columns(wrapper_year=year_near(collected.cast(TIME), clock))
        .select(
            "segment",
            year,
            wrapper_zone=real_zone(epoch_us(year, clock) - collected, WRAPPER_LAG_S),
        )
    )


def _time(text: pl.Expr, format: str) -> pl.Expr:
    return text.str.to_datetime(format, time_unit="us", strict=False)


def real_zone(ahead_us: pl.Expr, tolerance_s: float) -> pl.Expr:
    """The zone in which a clock is that far ahead of UTC, if there is one."""
    ahead_s = ahead_us / 1e6
    zone = nearest_zone(ahead_s)
    return pl.when((ahead_s - zone).abs() <= tolerance_s, zone.is_in(_ZONES_S)).then(zone)
