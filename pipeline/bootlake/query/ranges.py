"""Which part of a log `cat` prints: a range of lines, or of time."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from bootlake.errors import UsageError
from bootlake.query.selection import When, moment

Instant = When | float | timedelta  # a number is seconds from the start
_LINES = re.compile(
    r"(?:(?P<file>.*[^\d:].*?):)?(?:(?P<only>\d{1,15})|(?P<first>\d{0,15})[-:,](?P<last>\d{0,15}))"
)
_SECONDS = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(s|m|h)?")
_UNIT_S = {None: 1, "s": 1, "m": 60, "h": 3600}
_CLOCK = re.compile(r"\d\d?:\d\d(?P<second>:\d\d(?P<fraction>[.,]\d+)?)?")
_LAST_LINE = 2**62


class Lines(NamedTuple):
    """Of the raw file, as findings number them. Both ends are included."""

    first: int = 1
    last: int = _LAST_LINE
    file: str = ""  # the end of its path


def lines(given: str | tuple[int, int] | None) -> Lines:
    if given is None:
        return Lines()
    text = given.strip() if isinstance(given, str) else "{}-{}".format(*given)
    if not (found := _LINES.fullmatch(text)):
        raise UsageError(
            f"'{text}' is not a range of lines",
            "write 120-140, 120- or 126, or FILE:120-140 for one of several files",
        )
    first = int(found["only"] or found["first"] or 1)
    last = int(found["only"] or found["last"] or _LAST_LINE)
    if first > last:
        raise UsageError(f"the range of lines '{text}' ends before it begins")
    return Lines(first, last, found["file"] or "")


def instant(given: Instant, started_at: datetime, *, is_end: bool = False) -> datetime:
    """Seconds count from `started_at`, and a time of day is the nearest to it, in UTC.

    As an end, a day, a minute or a second on the clock includes the whole of it.
    """
    if isinstance(given, int | float):
        return started_at + timedelta(seconds=given)
    if isinstance(given, timedelta):
        return started_at + given
    if not isinstance(given, str):
        return moment(given, end_of_day=is_end)
    text = given.strip()
    if found := _SECONDS.fullmatch(text):
        return started_at + timedelta(seconds=float(found[1]) * _UNIT_S[found[2]])
    clock = _CLOCK.search(text)
    is_time_of_day = bool(clock and clock.start() == 0)
    try:
        at = moment(f"{started_at:%Y-%m-%d} {text}" if is_time_of_day else text, end_of_day=is_end)
    except UsageError:
        raise UsageError(
            f"'{text}' is not a time",
            "write seconds from the start, such as 41.5; or 00:36:37 or '2026-05-28 00:36' (UTC)",
        ) from None
    if is_time_of_day:
        days = (at + timedelta(days=number) for number in (0, 1, -1))
        at = min(days, key=lambda each: abs(each - started_at))
    if is_end and clock and not clock["fraction"]:
        at += timedelta(seconds=1 if clock["second"] else 60, microseconds=-1)
    return at
