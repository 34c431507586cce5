"""Group the segments of one log into runs, and give each its id and dates."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, islice, pairwise

from bootlake.klog import Hints, Log
from bootlake.parse.dating import HALF_A_YEAR_DAYS, Dates, dates
from bootlake.parse.lines import DAY_US, LEAP_YEAR
from bootlake.parse.pairs import QUOTED
from bootlake.parse.segments import STEP_BACK_US, Segment
from bootlake.schema import make_id

_FIRST_PREAMBLE_US = 5_000_000
_HALF_A_YEAR_US = HALF_A_YEAR_DAYS * DAY_US
_NEW_YEAR = datetime(LEAP_YEAR, 1, 1)
_CUT_START = re.compile(
    r'[IWEF]\d{1,4}(?: [\d:.]*)?$|\{"(?:ts|level)":.*[^}]$| *\d* ?\S*\.go[:\d]*$'
)


@dataclass(slots=True)
class Run:
    run_id: str
    segments: list[Segment]
    dates: Dates

    @property
    def tail_bytes(self) -> int:
        last = self.dates.timed[-1].index
        return sum(segment.tail_bytes for segment in self.segments if segment.index >= last)

    @property
    def steps_back_s(self) -> float:
        """The largest step back of its clock, if any is more than a race of records."""
        zone_us = abs(self.dates.utc_offset_s) * 1_000_000  # JSON records are in UTC, klog's not
        steps = [_step_back(*pair) for pair in pairwise(self.dates.timed)]
        odd = (s for s in steps if STEP_BACK_US < s < _HALF_A_YEAR_US)
        return max((s for s in odd if abs(s - zone_us) > STEP_BACK_US), default=0) / 1e6

    @property
    def ends_cut(self) -> bool:
        """Whether the last record visibly stops short. Many a cut cannot be seen."""
        text = self.segments[-1].last_message or ""
        if text.startswith("Trace["):
            return "] END" not in text and "(started: " not in text
        if text.startswith('"') and "\n" not in text:
            outside = re.sub(QUOTED, "", text)
            return '"' in outside or sum(map(outside.count, "[{")) > sum(map(outside.count, "]}"))
        return bool(_CUT_START.match(text))


def runs(segments: list[Segment], log: Log, hints: Hints) -> list[Run]:
    """The runs of a log, in order. There are none if no record has a time."""
    if not any(segment.timed_count for segment in segments):
        return []
    groups = [segments] if log.one_process else _split(segments)
    return [
        Run(_run_id(group), group, own)
        for group, own in zip(groups, dates(groups, log.near, hints), strict=True)
    ]


def _split(segments: list[Segment]) -> list[list[Segment]]:
    groups: list[list[Segment]] = []
    for segment in segments:
        if not groups or (segment.role != "body" and groups[-1][-1].role != "preamble"):
            groups.append([])
        groups[-1].append(segment)
    if len(groups) > 1 and _leads_into(groups[0], groups[1]):
        groups[:2] = [groups[0] + groups[1]]
    return [own for group in groups for own in _by_process(group)]


def _by_process(run: list[Segment]) -> Iterator[list[Segment]]:
    """Cut where records of another server follow, whose version line is lost."""
    timed = [segment for segment in run if segment.timed_count]
    cuts = {b.index for a, b in pairwise(timed) if DAY_US < _step_back(a, b) < _HALF_A_YEAR_US}
    # A pid alone is no proof: a program that wraps the server can log between its records.
    server = None
    for pid, alike in groupby((s for s in timed if s.pids[0]), lambda segment: segment.pids[0]):
        stretch = list(alike)
        if pid != server and any(s.apiserver or s.trace or s.role == "version" for s in stretch):
            cuts |= {stretch[0].index} if server else set()
            server = pid
    version = max((s.index for s in run if s.role == "version"), default=-1)
    starts = [at for at, s in enumerate(run) if s.index in cuts and s.index > version]
    return (run[start:end] for start, end in pairwise([0, *starts, len(run)]))


def _step_back(before: Segment, after: Segment) -> int:
    return (before.last_clock or 0) - after.clocks[0]


def _leads_into(start: list[Segment], run: list[Segment]) -> bool:
    """With no earlier run to claim them, unknown records get more room before a version line."""
    first = next((segment for segment in start if segment.timed_count), None)
    version = next(segment for segment in run if segment.role == "version")
    return first is None or (
        not any(segment.running for segment in start)
        and first.pids[0] == version.pids[0]
        and abs(version.clocks[0] - first.clocks[0]) <= _FIRST_PREAMBLE_US
    )


def _run_id(segments: list[Segment]) -> str:
    """Stores hold these ids for years: this recipe must never change."""
    at = next((at for at, segment in enumerate(segments) if segment.role == "version"), None)
    version = "" if at is None else (segments[at].first_message or "").split()[1]
    records = (pair for s in segments[at:] for pair in zip(s.clocks, s.pids, strict=True))
    printed = [
        f"{(_NEW_YEAR + timedelta(microseconds=clock)).isoformat(' ', 'microseconds')[5:]} "
        f"{pid or 0}"
        for clock, pid in islice(records, 2 if version else 3)
    ]
    return make_id("r", "\n".join([version, *printed]))
