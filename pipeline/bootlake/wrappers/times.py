"""The times that wrappers put beside a line."""

import re
from datetime import UTC, datetime

RFC_3339 = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)"
NO_YEAR = 2000  # a leap year, and earlier than any log
_SYSLOG_TIME = re.compile(r"[A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d")
_WORDS = re.compile(r"^[A-Z][a-z]{2} | [A-Z]{2,5}$")  # a weekday, and a zone's ambiguous name

Time = bytes | str | float | None  # ISO 8601, syslog's, or a Unix time in any unit


def epoch_us(time: Time) -> int | None:
    """In microseconds. None without a zone."""
    moment = _parsed(time)
    return _microseconds(moment) if moment and moment.tzinfo else None


def sort_key(time: Time) -> int | None:
    """As `epoch_us`, with UTC for a zone that is not given."""
    moment = _parsed(time)
    return _microseconds(moment) if moment else None


def epoch_or_clock_us(time: Time) -> int | None:
    """As `epoch_us`. A time with no zone is put into `NO_YEAR`, and is a mere clock."""
    moment = _parsed(time)
    if not moment:
        return None
    return _microseconds(moment if moment.tzinfo else moment.replace(year=NO_YEAR))


def _microseconds(moment: datetime) -> int:
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6)


def _parsed(time: Time) -> datetime | None:
    if not time:
        return None
    try:
        text = time.decode() if isinstance(time, bytes) else str(time)
        if syslog := _SYSLOG_TIME.match(text):
            return datetime.strptime(f"{NO_YEAR} {syslog[0]}", "%Y %b %d %H:%M:%S")
        if ":" in text:
            iso = _WORDS.sub("", text.replace("/", "-").replace(" UTC", "Z"))
            moment = datetime.fromisoformat(iso)
        else:
            seconds = float(text)
            while 1e11 < seconds < 1e20:
                seconds /= 1000
            moment = datetime.fromtimestamp(seconds, UTC)
    except (ValueError, OverflowError, OSError):
        return None
    return moment if NO_YEAR + 1 < moment.year < 2096 else None
