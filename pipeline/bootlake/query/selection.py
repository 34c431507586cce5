"""Which runs a command reads, and which of them are recent."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import TypedDict

from bootlake.errors import UsageError
from bootlake.schema import utc_now

When = str | date | datetime
By = str | Sequence[str] | None
RUN_COLUMNS = ("version", "minor_version", "host")  # these choose and group runs as labels do
DEFAULT_BY = ("job", "branch", "build_type")
BASELINE_DAYS, HISTORY_DAYS = 14, 60
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_SPAN = re.compile(r"(\d{1,5}(?:\.\d+)?) ?(s|m|min|h|hours?|d|days?|w|weeks?)(?: ago)?")
_DAY = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[ Tt]+(\d\d?:\d\d.*))?")
_FORMS = "write 2026-05-28, '2026-05-28 06:00' (UTC), 2026-05-28T06:00+02:00, or a span: 7d, 36h"


class Filters(TypedDict, total=False):
    """The keyword arguments of every method of `Lake` that reads runs."""

    since: When | None
    until: When | None
    where: Mapping[str, str | Sequence[str]] | None  # a key that ends in `!` leaves runs out
    recent: str | timedelta
    baseline_days: int | None


@dataclass(frozen=True)
class Selection:
    since: datetime | None
    until: datetime | None  # the first instant that is left out
    where: Mapping[str, Sequence[str]]  # in a value, `*` stands for any text
    recent_from: datetime
    recent_end: datetime  # `until`, or now
    baseline_days: int
    history_days: int  # how far `check` looks back for what was usual
    where_not: Mapping[str, Sequence[str]]  # of `--where K!=V`
    by: Sequence[str] = DEFAULT_BY  # the labels that make cohorts
    # If there are any, just these runs are shown, even if they are not chosen.
    named_runs: Sequence[str] = ()
    gated_cohorts: Sequence[str] = ()  # for each of those, the cohort that `gate` holds it to
    hides_older: bool = False  # whether only the recent runs and the baseline are shown
    ends_at_newest: bool = False  # whether the recent span was moved back to the newest run

    @property
    def night(self) -> date:
        return (self.recent_end - timedelta(microseconds=1)).date()

    @property
    def cohort_labels(self) -> Sequence[str]:
        """A job that runs for several projects is a cohort for each, whatever `by` says."""
        return [*self.by, "project"] if "job" in self.by and "project" not in self.by else self.by

    @property
    def conditions(self) -> list[tuple[str, str]]:
        """Each label of --where, with the option's text."""
        return [
            (label, f"{label}{sign}{value}")
            for sign, where in (("=", self.where), ("!=", self.where_not))
            for label, values in where.items()
            for value in values
        ]

    @property
    def within_cohorts(self) -> list[str]:
        """What --where says besides choosing whole cohorts."""
        return sorted(text for label, text in self.conditions if label not in self.cohort_labels)

    @property
    def scope(self) -> str:
        """Only nights of one scope compare."""
        return ", ".join(self.within_cohorts)

    def options(self, *, is_pinned: bool) -> list[str]:
        """Those that give another command the same usual times: with `is_pinned`, on any day."""
        words = ["--until", _text_of_end(self.recent_end)] if is_pinned or self.until else []
        if (length := self.recent_end - self.recent_from) != timedelta(days=1):
            words += ["--recent", f"{length / timedelta(hours=1):g}h"]
        if self.history_days == self.baseline_days:
            words += ["--baseline-days", str(self.baseline_days)]
        if tuple(self.by) != DEFAULT_BY:
            words += [word for label in self.by or ["none"] for word in ("--by", label)]
        return words + [word for text in self.within_cohorts for word in ("--where", text)]

    @property
    def is_narrow(self) -> bool:
        return bool(self.since or self.until or self.where or self.where_not or self.hides_older)

    @property
    def recent_to(self) -> datetime:
        """A server in an unknown zone east of UTC seems to start in the future, and is recent."""
        return self.until or self.recent_end + timedelta(days=1)


def select(
    since: When | None = None,
    until: When | None = None,
    where: Mapping[str, str | Sequence[str]] | None = None,
    recent: str | timedelta = "24h",
    baseline_days: int | None = None,
    by: By = None,
) -> Selection:
    start = None if since is None else moment(since)
    end = None if until is None else moment(until, end_of_day=True)
    if start and end and start >= end:
        raise UsageError(f"--since ({start}) is not before --until ({end})")
    length = span(recent, "--recent")
    if baseline_days is not None and baseline_days < 1:
        raise UsageError("--baseline-days must be at least 1")
    wanted, unwanted = dict[str, list[str]](), dict[str, list[str]]()
    for key, values in (where or {}).items():
        label = key.removesuffix("!").strip()
        side = unwanted if key.endswith("!") else wanted
        side.setdefault(label, []).extend(_as_stored(label, values))
    last = end or utc_now()
    days = baseline_days or BASELINE_DAYS, baseline_days or HISTORY_DAYS
    return Selection(start, end, wanted, last - length, last, *days, unwanted, _cohort_labels(by))


def _text_of_end(end: datetime) -> str:
    end += timedelta(microseconds=-end.microsecond % 10**6)
    return str(end.date() - timedelta(days=1)) if end.time() == time() else end.isoformat()


def _as_stored(label: str, values: str | Sequence[str]) -> list[str]:
    values = [values] if isinstance(values, str) else list(values)
    if label == "version":
        return ["v" + value.removeprefix("v") for value in values]
    return [value.upper() for value in values] if label == "result" else values


def fits(text: str, pattern: str) -> bool:
    """In the pattern, `*` stands for any text."""
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text, re.DOTALL))


def span(given: str | timedelta, option: str) -> timedelta:
    length = given if isinstance(given, timedelta) else _span(given)
    if not length:
        raise UsageError(
            f"{option} '{given}' is not a span of time", "write it like 24h, 90m or 3d"
        )
    return length


def _cohort_labels(by: By) -> Sequence[str]:
    if by is None:
        return DEFAULT_BY
    labels = list(dict.fromkeys([by] if isinstance(by, str) else by))
    if "none" not in labels:
        return labels if "job" in labels else ["job", *labels]
    if len(labels) > 1:
        raise UsageError("--by none pools all runs, and cannot be given with a label")
    return []


def moment(when: When, *, end_of_day: bool = False) -> datetime:
    """In UTC. A day with no time is its first instant or, with `end_of_day`, the next day's."""
    if isinstance(when, str):
        when = _parsed(when.strip())
    if not isinstance(when, datetime):
        return datetime(when.year, when.month, when.day) + timedelta(days=end_of_day)
    return when.astimezone(UTC).replace(tzinfo=None) if when.tzinfo else when


def _parsed(text: str) -> date | datetime:
    now = utc_now()
    words = {"now": now, "today": now.date(), "yesterday": now.date() - timedelta(days=1)}
    if text.lower() in words:
        return words[text.lower()]
    if length := _span(text):
        return now - length
    if not (found := _DAY.fullmatch(text)):
        problem = "ambiguous" if re.fullmatch(r"[\d./ :-]+", text) else "not a date"
        raise UsageError(f"'{text}' is {problem}", _FORMS)
    try:
        day = date(int(found[1]), int(found[2]), int(found[3]))
        if not 1970 <= day.year <= 9000:
            raise ValueError("the year is out of range")
        if not found[4]:
            return day
        clock = re.sub(r"^(?=\d:)", "0", found[4].upper().replace("UTC", "Z").replace(" ", ""))
        return datetime.fromisoformat(f"{day}T{clock}")
    except ValueError as error:
        raise UsageError(f"'{text}' is not a date: {error}", _FORMS) from None


def _span(text: str) -> timedelta | None:
    found = _SPAN.fullmatch(text.strip())
    return found and timedelta(**{_UNITS[found[2][0]]: float(found[1])})
