"""Where the marks of a trend and of a finding's history go. The templates draw them as SVG.

Across, a place is a percentage, so that a chart fits any width and its text keeps its size.
Down, it is in pixels.

No library draws them: a library's SVG has a fixed width, and too many bytes a dot for 50 jobs.
"""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from itertools import cycle, groupby
from typing import Literal, NamedTuple

import numpy as np

from bootlake.check.chain import Phase, median_of
from bootlake.check.finding import Finding, Reported, counted
from bootlake.output.report import words
from bootlake.output.statuses import Status, phase_of
from bootlake.schema import Row

TREND_NIGHTS, TREND_WIDTH, TREND_HEIGHT = 30, 120, 28
# The rows of a history, from the top.
_LANE_Y, _TOP_Y, ZERO_Y = 45, 68, 200
_LETTER_WIDTH = 3  # in percent, on a phone
_AFFECTED_WORDS = {
    "fatal": "a server crashed",
    "failing": "failed",
    "new_message": "printed it",
    "missing": "never logged it",
    "budget": "over budget",
    "slower": "slow",
}


class Mark(NamedTuple):
    at: float
    label: str = ""


class Dot(NamedTuple):
    x: float
    y: float
    kind: Literal["usual", "affected"]


class Trend(NamedTuple):
    points: list[tuple[float, float]]  # in pixels: the median total time of each night
    usual_y: float | None


@dataclass
class History:
    caption: str
    affected_words: str
    dots: list[Dot] = field(default_factory=list)
    levels: list[Mark] = field(default_factory=list)  # the ticks of the vertical axis
    reference: Mark | None = None  # a level to compare with: the usual time, or the budget
    days: list[Mark] = field(default_factory=list)
    onset: Mark | None = None
    versions: list[Mark] = field(default_factory=list)


def ticks(end: float, most: int = 4) -> list[float]:
    """Round numbers from 0 that reach `end`."""
    power = 10 ** math.floor(math.log10(end / most))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * most >= end)
    return [step * number for number in range(math.ceil(end / step) + 1)]


def time_ticks(end_s: float, most: int = 4) -> list[Mark]:
    unit, unit_s = ("s", 1) if end_s <= 600 else ("min", 60) if end_s <= 6 * 3600 else ("h", 3600)
    numbers = ticks(max(end_s, 0.1) / unit_s, most)
    return [Mark(each * unit_s, f"{each:,g} {unit}" if each else "0") for each in numbers]


def trends(statuses: Sequence[Status]) -> dict[str, Trend]:
    return {each.name: drawn for each in statuses if (drawn := _trend(each))}


def _trend(status: Status) -> Trend | None:
    """Its scale is at least half of the usual time either way, so that noise looks like noise."""
    cohort = status.cohort
    medians = {
        night: cohort.bootstraps.among(rows).median_s(cohort.total)
        for night, rows in groupby(cohort.bootstraps.rows, lambda each: each["night"])
    }
    known = {night: seconds for night, seconds in medians.items() if seconds is not None}
    last = max([0, *known])
    shown = {night: seconds for night, seconds in known.items() if night > last - TREND_NIGHTS}
    if len(shown) < 2:
        return None
    usual_s = cohort.usual_s(cohort.total)
    middle = usual_s or max(shown.values()) or 1
    low, high = min(middle / 2, *shown.values()), max(middle * 1.5, *shown.values())

    def y(seconds: float) -> float:
        return 3 + (TREND_HEIGHT - 6) * (high - seconds) / (high - low)

    step = (TREND_WIDTH - 6) / (TREND_NIGHTS - 1)
    points = [(TREND_WIDTH - 3 - step * (last - night), y(s)) for night, s in shown.items()]
    return Trend(points, None if usual_s is None else y(usual_s))


def history(status: Status, reported: Reported, end: datetime, most_dots: int) -> History | None:
    """A dot for each cluster that `check` judged or, for `failing`, for each build."""
    finding, cohort = reported.finding, status.cohort
    cases, noun = cohort.history, "cluster"
    if finding.finding == "failing":
        cases, noun = [row for row in cohort.every_build if row["counts"]], "build"
    if not cases:
        return None
    starts: list[datetime] = [row["started_at"] for row in cases]
    first, newest = min(starts), max(starts)
    margin = max((newest - first) / 40, timedelta(hours=1))
    # A silence goes on to the end of the night, and no axis goes further.
    last = max(newest, end if finding.finding == "no_runs" else min(newest + margin, end))
    first -= margin

    def x(moment: datetime) -> float:
        return 100 * (moment - first) / (last - first)

    if phase := phase_of(status, reported):
        # A budget counts from the start, and a milestone can come without the one before it.
        phase = phase if finding.finding == "slower" else Phase("start", phase.end)
        chart = _timed(finding, phase, status, x)
    else:
        chart = _stacked(finding, _bad_ids(status, finding), cases, noun, x)
    chart.caption += f", {words.days(starts[0], newest)}."
    if chart.affected_words:
        chart.affected_words += f" ({sum(dot.kind == 'affected' for dot in chart.dots):,})"
    if (step := math.ceil(len(chart.dots) / most_dots)) > 1:
        chart.caption += f" One in {step} of the dots is drawn."
        by_kind = ([dot for dot in chart.dots if dot.kind == k] for k in ("usual", "affected"))
        chart.dots = [dot for dots in by_kind for dot in dots[::step]]
    chart.days = [Mark(x(day), words.short_day(day)) for day in _days(first, last) or starts[:1]]
    if finding.since:
        began_at = max(datetime.combine(finding.since, time()), first)
        if finding.affected:
            onset = next(n for n, row in enumerate(cases) if row["night"] >= finding.onset)
            began_at = _just_before(cases, onset, margin)
        chart.onset = Mark(x(began_at), f"since {words.short_day(finding.since)}")
    changes = [Mark(x(_just_before(cases, n, margin)), name) for n, name in _new_versions(cases)]
    chart.versions = _with_room(changes, chart.onset.at if chart.onset else 100)
    return chart


def _timed(
    finding: Finding, phase: Phase, status: Status, x: Callable[[datetime], float]
) -> History:
    """Those that never ended the phase have a lane above, and so have times far beyond the rest."""
    affected_ids = finding.affected_ids
    own = status.cohort.bootstraps.having("counts")
    own = own.where(own.observes(phase.end))
    durations = own.seconds(phase)
    times = [
        (row, None if math.isnan(s) else s)
        for row, s in zip(own.rows, durations.tolist(), strict=True)
    ]
    known = sorted(seconds for _, seconds in times if seconds is not None)
    of_affected = median_of(durations[np.array([row["id"] in affected_ids for row in own.rows])])
    reference_s = (
        status.cohort.usual_s(phase) if finding.finding == "missing" else finding.values[0]
    )
    needed_s = max(*known[: math.ceil(len(known) * 0.9)], of_affected or 0, reference_s or 0, 0.1)
    levels = time_ticks(max([needed_s, *(s for s in known if s <= 3 * needed_s)]))

    def y(seconds: float | None) -> float:
        if seconds is None or seconds > levels[-1].at:
            return _LANE_Y
        return ZERO_Y - (ZERO_Y - _TOP_Y) * seconds / levels[-1].at

    what = words.phase(phase)
    what = f"The step {finding.subject}" if phase.is_step else what
    chart = History("", _AFFECTED_WORDS[finding.finding])
    in_lane, nudges = set(), cycle((0, -7, 7))  # or the dots of a night would hide each other
    for each, seconds in times:
        is_affected = each["id"] in affected_ids
        if finding.finding == "missing":
            is_affected = seconds is None
        elif seconds is None and not is_affected:
            continue
        elif finding.finding == "budget":
            is_affected |= (seconds or 0) > finding.values[0]
        dot = Dot(x(each["started_at"]), y(seconds), _kind(is_affected))
        if dot.y == _LANE_Y:
            in_lane.add("never" if seconds is None else "more")
            dot = dot._replace(y=_LANE_Y + next(nudges))
        chart.dots.append(dot)
    chart.caption = f"{what}, in {counted(len(chart.dots), 'cluster')}"
    chart.levels = [Mark(y(seconds), label) for seconds, label in levels]
    if in_lane:
        chart.levels.append(Mark(_LANE_Y, in_lane.pop() if len(in_lane) == 1 else "beyond"))
    if reference_s is not None:
        name = "budget" if finding.finding == "budget" else "usually"
        chart.reference = Mark(y(reference_s), f"{name} {words.duration(reference_s)}")
    return chart


def _stacked(
    finding: Finding,
    bad_ids: set[str],
    cases: list[Row],
    noun: str,
    x: Callable[[datetime], float],
) -> History:
    """A column of dots for each night, with the bad ones at its foot."""
    most = max(Counter(row["night"] for row in cases).values())
    counts = ticks(max(most, 4))
    step = (ZERO_Y - _LANE_Y) / counts[-1]
    chart = History(
        f"{counted(len(cases), noun)}, night by night", _AFFECTED_WORDS.get(finding.finding, "")
    )
    for _, own in groupby(cases, lambda row: row["night"]):
        rows = list(own)
        night_x = x(rows[0]["started_at"])
        are_bad = sorted((row["id"] in bad_ids for row in rows), reverse=True)
        for count, is_bad in enumerate(are_bad, 1):
            chart.dots.append(Dot(night_x, ZERO_Y - step * count, _kind(is_bad)))
    chart.levels = [Mark(ZERO_Y - step * count, f"{count:,.0f}") for count in counts]
    return chart


def _kind(is_affected: bool) -> Literal["usual", "affected"]:
    return "affected" if is_affected else "usual"


def _bad_ids(status: Status, finding: Finding) -> set[str]:
    """Also those from before the onset: they are what the finding is measured against."""
    cohort = status.cohort
    if finding.finding == "failing":
        return cohort.failed_build_ids
    return cohort.crashed if finding.finding == "fatal" else finding.affected_ids


def _just_before(cases: list[Row], place: int, margin: timedelta) -> datetime:
    """Between this case and the one before it, so that a line there hides no dot."""
    started_at: datetime = cases[place]["started_at"]
    gap = started_at - cases[place - 1]["started_at"] if place else margin
    return started_at - min(gap / 2, margin / 2)


def _new_versions(cases: list[Row]) -> Iterator[tuple[int, str]]:
    """Where each version but the first comes for the first time."""
    seen = set[str]()
    for place, row in enumerate(cases):
        version = json.loads(row["labels"]).get("version")
        if version and version not in seen:
            if seen:
                yield place, version
            seen.add(version)


def _with_room(marks: Sequence[Mark], onset_x: float) -> list[Mark]:
    """Where not all labels fit, those nearest to the onset keep theirs."""
    kept, taken = list[Mark](), list[tuple[float, float]]()
    for at, version in sorted(marks, key=lambda mark: abs(mark.at - onset_x))[:60]:
        label = words.version(version)
        width = _LETTER_WIDTH * (len(label) + 1)
        left, right = (at - width, at) if at > 50 else (at, at + width)  # as the template sets it
        has_room = all(right < start or end < left for start, end in taken)
        kept.append(Mark(at, label if has_room else ""))
        if has_room:
            taken.append((left, right))
    return kept


def _days(first: datetime, last: datetime) -> list[datetime]:
    """Up to five midnights, counted back from the last."""
    day = datetime.combine((last - timedelta(microseconds=1)).date(), time())
    step = (last - first).days // 5 + 1
    days = (day - timedelta(days=step * number) for number in range(5))
    return [each for each in days if each >= first]
