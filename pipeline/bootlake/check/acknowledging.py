"""Which findings the settings acknowledge. An acknowledgement covers one change, and no more."""

from collections.abc import Set
from dataclasses import replace
from datetime import date
from math import exp, sqrt

import numpy as np

from bootlake.check.cohorts import Cohort
from bootlake.check.detector import ALL, Step
from bootlake.check.finding import Finding
from bootlake.check.phases import Phases
from bootlake.check.rises import Cases
from bootlake.check.statistics import core_spread, median
from bootlake.config import Acknowledgement
from bootlake.masking import masked
from bootlake.query.selection import fits
from bootlake.schema import Row

_FIRST_NIGHTS = 3  # these show how large a step was
_LEAST_FURTHER = 1.2  # times the accepted time
# How many times the accepted time last night alone must take, with several clusters and with one.
_FAR, _FAR_ALONE = 1.5, 3


def acknowledged(row: Row, finding: Finding, cohort: Cohort, night: date) -> Row:
    """The finding's row with the reason or, if none holds any longer, with a word on why not."""
    ends = []
    for each in cohort.config.acknowledged:
        if _is_about(each, row, cohort):
            if not (end := _end_of(each, finding, cohort, night)):
                return row | {"acknowledged": each.reason}
            ends.append(f"; it was acknowledged {end}")
    return row | {"acknowledged": None, "detail": row["detail"] + max(ends, default="")}


def _is_about(known: Acknowledgement, row: Row, cohort: Cohort) -> bool:
    """A change is held to what its job does now, so at a gate only a message needs one."""
    if known.finding != row["finding"] or (cohort.is_gate and known.finding != "new_message"):
        return False
    if not any(fits(name, known.job) for name in cohort.config.names_of(row["job"])):
        return False
    if fits(row["subject"], masked(known.subject)):
        return True
    # A phase is known by its end, since it gets another start when the chain changes.
    start, arrow, end = known.subject.partition(" -> ")
    is_of_all = start == "start" and any(last.end == end for last in cohort.chain.phases[-1:])
    return bool(
        arrow
        and row["finding"] == "slower"
        and row["phase"] in cohort.phases.all
        and row["phase"].end == end
        and not is_of_all
    )


def _end_of(known: Acknowledgement, finding: Finding, cohort: Cohort, night: date) -> str | None:
    if known.until and night > known.until:
        return f"until {known.until}"
    if known.up_to and finding.unit != "runs":
        level = 1 - finding.values[1] if finding.finding == "missing" else finding.values[1]
        return f"up to {_figure(known.up_to, finding)}" if level > known.up_to else None
    accepted = None
    if finding.finding == "slower" and finding.phase:
        phases = cohort.phases_with(finding.phase)
        accepted = _outgrown_time(finding, phases) or _used_up(known, finding, cohort)
    elif finding.unit == "share":
        accepted = _outgrown_share(*_cases(finding, cohort), finding.onset)
    return None if accepted is None else f"at {_figure(accepted, finding)}, and is worse now"


def _figure(value: float, finding: Finding) -> str:
    return f"{value:.1f} s" if finding.unit == "s" else f"{value:.0%}"


def _outgrown_time(finding: Finding, phases: Phases) -> float | None:
    """How long the phase took after the first step that stands, if it clearly takes longer now."""
    assert finding.phase
    column = phases.all.index(finding.phase) if finding.phase in phases.all else ALL
    step = first = phases.steps.get(column) or phases.steps[ALL]
    next_night = np.inf
    while earlier := _step_before(phases, column, first.since):
        first, next_night = earlier, first.since
    seconds, nights = phases.clusters.seconds(finding.phase), phases.nights
    known = np.flatnonzero(seconds > 0)
    then = known[(nights[known] >= first.since) & (nights[known] < next_night)]
    if first.shape == "tail":
        then = np.intersect1d(then, first.now)
    then = then[np.isin(nights[then], np.unique(nights[then])[:_FIRST_NIGHTS])]
    if not len(then):
        return None
    accepted_s = median(seconds[then])
    spread = core_spread(np.diff(np.log(seconds[known]))) / sqrt(2)
    last_night = known[nights[known] == nights[known[-1]]]
    far = _FAR if len(last_night) > 1 else _FAR_ALONE
    for now, least in ((np.intersect1d(step.now, known), _LEAST_FURTHER), (last_night, far)):
        # A median is a quarter less sure than a mean.
        chance = exp(3 * 1.25 * spread * sqrt(1 / len(then) + 1 / max(len(now), 1)))
        if len(now) and median(seconds[now]) > accepted_s * max(least, chance):
            return accepted_s
    return None


def _used_up(known: Acknowledgement, finding: Finding, cohort: Cohort) -> float | None:
    """Likewise, where only `nightly` remembers the first step: it is old, or was fixed."""
    before, now = finding.values
    for row in cohort.acknowledged_slowdowns:
        is_same = cohort.phase_named(row["subject"]).end == cohort.phase_named(finding.subject).end
        if is_same and row["acknowledged"] == masked(known.reason):
            is_on_top = before > sqrt(row["baseline"] * row["recent"])
            least = _LEAST_FURTHER if is_on_top else _FAR
            return row["recent"] if now > least * row["recent"] else None
    return None


def _step_before(phases: Phases, column: int, night: int) -> Step | None:
    """The slowdown that stood just before that night."""
    steps = replace(phases, clusters=phases.clusters.where(phases.nights < night)).steps
    return steps.get(column)


def _cases(finding: Finding, cohort: Cohort) -> tuple[Cases, Set[str]]:
    """With the ids of the bad ones."""
    if finding.finding == "failing":
        return cohort.builds, cohort.failed_build_ids
    if finding.finding == "fatal":
        return cohort.survivals, cohort.crashed
    able = cohort.whole_bootstraps
    able = able.where(able.observes(finding.subject))
    return Cases.of(able.rows), {row["id"] for row in able.lacking(finding.subject)}


def _outgrown_share(cases: Cases, bad_ids: Set[str], onset: int) -> float | None:
    """The share that was bad after the first rise that stands, if it has risen again."""
    rows = cases.whole.rows
    while earlier := Cases([row for row in rows if row["night"] < onset]).rise(bad_ids):
        onset = earlier.night
    further = Cases([row for row in rows if row["night"] >= onset]).rise(bad_ids)
    return further.old_share if further and further.share > 1.5 * further.old_share else None
