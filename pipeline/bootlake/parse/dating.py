"""The year and the zone that a klog header leaves out."""

import calendar
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache

from bootlake.klog import Hints
from bootlake.parse.lines import DAY_US
from bootlake.parse.segments import ZONE_STEP_S, Segment

_EPOCH = datetime(1970, 1, 1)
HALF_A_YEAR_DAYS = 183  # within a run, a longer step back of the clock is New Year
_MARCH_US = 60 * DAY_US
_MAX_LAG_S = 10  # between a record and a wrapper's time that is to show the zone
_ODD_HOURS = (-9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 8.75, 9.5, 10.5, 12.75, 13.75)
_ZONES_S = {int(hours * 3600) for hours in (*range(-12, 15), *_ODD_HOURS)}
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_OLD_START = re.compile(r"\(started: ([12]\d{3}-\d\d-\d\d \d\d:\d\d:\d\d)\S* ([+-]\d{4}) [^(]*$")
_NEW_START = re.compile(r"\((\d\d)-(\w{3})-([12]\d{3}) (\d\d):(\d\d):(\d\d)\.\d+\) *$")


@dataclass(slots=True)
class Dates:
    """When one run happened."""

    timed: list[Segment]
    new_years: list[int]  # how many have passed before each timed segment, since the log began
    base_year: int = 0  # the year in which the log began, as this run has it
    year_from: str = ""
    utc_offset_s: int = 0
    zone_from: str = "default"
    notes: list[str] = field(default_factory=list)

    @property
    def year(self) -> int:
        return self.base_year + self.new_years[0]

    def shifts(self) -> dict[int, int]:
        """For each timed segment, what turns its clocks into UTC epoch microseconds."""
        return {
            segment.index: _epoch_us(self.base_year + passed, segment.clocks[0])
            - segment.clocks[0]
            - self.utc_offset_s * 1_000_000
            for segment, passed in zip(self.timed, self.new_years, strict=True)
        }

    def fits(self, base_year: int) -> bool:
        """Whether any 29 February in the run falls in a leap year."""
        return all(
            calendar.isleap(base_year + passed)
            for segment, passed in zip(self.timed, self.new_years, strict=True)
            if segment.month == 2 and (segment.last_clock or 0) >= _MARCH_US - DAY_US
        )


def dates(runs: Sequence[list[Segment]], near: datetime | None, hints: Hints) -> list[Dates]:
    """Date the runs of one log, each from the best evidence that exists."""
    result = _with_new_years(runs)
    for source, evidence in (("log", _log_evidence), ("wrapper", _wrapper_evidence)):
        if source == "wrapper" and not any(s.stamps for own in result for s in own.timed):
            break
        found = [evidence(run, own) for run, own in zip(runs, result, strict=True)]
        years = _borrowed([year for year, _ in found])
        zones = _borrowed([zone for _, zone in found])
        for own, year, zone in zip(result, years, zones, strict=True):
            if year is not None and not own.year_from:
                own.base_year, own.year_from = year, source
            if zone is not None and own.zone_from == "default":
                own.utc_offset_s, own.zone_from = zone, source
    for own in result:
        if not own.year_from:
            _date_from_outside(own, near, hints, result[0].timed[0].clocks[0])
        if own.zone_from == "default" and hints.zone:
            local = _moment(own.year, own.timed[0].clocks[0])
            offset = hints.zone.utcoffset(local) or timedelta()
            own.utc_offset_s, own.zone_from = int(offset.total_seconds()), "option"
    return result


def _with_new_years(runs: Sequence[list[Segment]]) -> list[Dates]:
    result, passed, previous = [], 0, None
    for run in runs:
        own = Dates([segment for segment in run if segment.timed_count], [])
        for segment in own.timed:
            days = (segment.clocks[0] - previous) / DAY_US if previous is not None else 0
            # Pasted logs can be in any order, so between runs only autumn to spring counts.
            passed += (days < (-HALF_A_YEAR_DAYS if own.new_years else -270)) - (days > 364)
            own.new_years.append(passed)
            previous = segment.last_clock
        result.append(own)
    return result


def _borrowed(values: list[int | None]) -> list[int | None]:
    """A run with no evidence takes that of the run before it, else of the first that has any."""
    last = next((value for value in values if value is not None), None)
    return [last := (last if value is None else value) for value in values]


def _log_evidence(run: list[Segment], own: Dates) -> tuple[int | None, int | None]:
    """The base year and the zone, from the run's first trace and its first JSON time."""
    year, zone = None, next((s.zone for s in run if s.zone is not None), None)
    traced = next((at for at, segment in enumerate(own.timed) if segment.trace), None)
    if traced is not None:
        segment = own.timed[traced]
        start, printed_zone = _trace_start(segment.trace or "")
        if start:
            year = _year_near(start, segment.clocks[0], within_month=True) - own.new_years[traced]
            if segment.trace_epoch:
                printed_zone = _zone(_since_epoch(start) - segment.trace_epoch, ZONE_STEP_S / 2)
            zone = zone if printed_zone is None else printed_zone
    if year is None and (dated := next((s for s in run if s.epoch), None)):
        at = max(0, sum(segment.index <= dated.index for segment in own.timed) - 1)
        moment = _EPOCH + timedelta(microseconds=dated.epoch or 0)
        year = _year_near(moment, own.timed[at].clocks[0], within_month=True) - own.new_years[at]
    return year, zone


def _wrapper_evidence(run: list[Segment], own: Dates) -> tuple[int | None, int | None]:
    year, zones = None, []
    for segment, passed in zip(own.timed, own.new_years, strict=True):
        for stamp, clock in zip(segment.stamps, segment.stamp_clocks, strict=True):
            near = _year_near(_EPOCH + timedelta(microseconds=stamp), clock)
            year = near - passed if year is None else year
            zones.append(_zone(_epoch_us(near, clock) - stamp, _MAX_LAG_S))
    # A CI console stamps lines when they are printed, long after: that shows the year only.
    agreeing = [zone for zone in zones if zone is not None]
    return year, agreeing[0] if 2 * len(agreeing) > len(zones) else None


def _date_from_outside(own: Dates, near: datetime | None, hints: Hints, log_start: int) -> None:
    start = own.timed[0].clocks[0]
    years = {"wrapper": near and _year_near(near, start) - own.new_years[0], "option": hints.year}
    years |= {source: _year_near(date, log_start) for source, date in hints.dates.items()}
    for source, year in years.items():
        if year and own.fits(year):
            own.base_year, own.year_from = year, source
            return
        if year:
            own.notes.append(f"the {source} says {year}, but the log has a 29 February")
    latest = _since_epoch(hints.modified_at) + DAY_US
    end, year = own.timed[-1].last_clock or 0, hints.modified_at.year + 1
    while _epoch_us(year + own.new_years[-1], end) > latest:
        year -= 1
    year = next((earlier for earlier in range(year, year - 8, -1) if own.fits(earlier)), year)
    own.base_year, own.year_from = year, "mtime"


def _year_near(date: datetime, clock: int, *, within_month: bool = False) -> int:
    """The date's own year, unless that New Year lies just between it and the clock."""
    days = (_epoch_us(date.year, clock) - _since_epoch(date)) / DAY_US
    # A log is collected soon after it is written, and not before.
    return date.year + (days < -334) - (days > (334 if within_month else HALF_A_YEAR_DAYS))


def _trace_start(trace: str) -> tuple[datetime | None, int | None]:
    head = trace.rpartition("(total time: ")[0][-100:]
    with suppress(ValueError):
        if found := _NEW_START.search(head):
            day, month, year, *time = found.groups()
            hour, minute, second = map(int, time)
            return datetime(
                int(year), _MONTHS.index(month) // 3 + 1, int(day), hour, minute, second
            ), None
        if found := _OLD_START.search(head):
            start = datetime.fromisoformat(found[1] + found[2])
            offset = start.utcoffset() or timedelta()
            return start.replace(tzinfo=None), int(offset.total_seconds())
    return None, None


def _zone(ahead_us: int, tolerance_s: float) -> int | None:
    zone = round(ahead_us / 1e6 / ZONE_STEP_S) * ZONE_STEP_S
    return zone if abs(ahead_us / 1e6 - zone) <= tolerance_s and zone in _ZONES_S else None


def _since_epoch(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


@cache
def _new_year_us(year: int) -> int:
    return _since_epoch(datetime(year, 1, 1))


def _epoch_us(year: int, clock: int) -> int:
    """The clock in that year, read as UTC."""
    no_leap_day = clock >= _MARCH_US and not calendar.isleap(year)
    return _new_year_us(year) + clock - DAY_US * no_leap_day


def _moment(year: int, clock: int) -> datetime:
    return _EPOCH + timedelta(microseconds=_epoch_us(year, clock))
