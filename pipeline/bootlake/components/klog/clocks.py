"""A klog header prints no year. Its *clock* is microseconds since 1 January of a leap year."""

import polars as pl

LEAP_YEAR = 2000
DAY_US = 86_400_000_000
HALF_A_YEAR_US, ELEVEN_MONTHS_US = 183 * DAY_US, 334 * DAY_US
LEAP_DAY_US, MARCH_US = 59 * DAY_US, 60 * DAY_US
ZONE_STEP_S = 900  # every zone is a whole number of quarter hours from UTC


def is_leap(year: pl.Expr) -> pl.Expr:
    return pl.date(year, 1, 1).dt.is_leap_year()


def epoch_us(year: pl.Expr, clock: pl.Expr) -> pl.Expr:
    """The clock in that year, read as UTC."""
    lacks_leap_day = (clock >= MARCH_US) & ~is_leap(year)
    days = pl.date(year, 1, 1).cast(pl.Int64) - lacks_leap_day.cast(pl.Int64)
    return days * DAY_US + clock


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
