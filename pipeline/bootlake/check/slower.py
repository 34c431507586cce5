"""The finding `slower`: the slowdowns in a cohort's phases, in words and with an example."""

from collections.abc import Iterator
from dataclasses import replace
from math import exp, sqrt

import numpy as np

from bootlake.check.chain import STEP, Phase, is_of_nodes
from bootlake.check.cohorts import Cohort
from bootlake.check.detector import ALL, FAR_ALONE, LEAST_CLUSTERS, LEAST_EFFECT, Step
from bootlake.check.finding import Finding, NotJudged, Outcome, too_few
from bootlake.check.phases import Phases
from bootlake.check.rises import is_one_change
from bootlake.check.statistics import Floats, Integers, median

# What a note may risk where a finding may not. With fewer clusters, a healthy job would have a note
# on one night in twenty.
_NOTE_ALPHA, _MANY_CLUSTERS = 0.02, 10


def slower(cohort: Cohort) -> Iterator[Outcome]:
    """The chain's phases, and then those beside it that no other slow phase accounts for."""
    phases = cohort.phases
    if not phases.all:
        yield NotJudged("slower", "the baseline's clusters have no phase in common")
        return
    named: dict[int, Step] = {}
    for column, step in phases.steps.items():
        if column == ALL:
            yield _all_phases(cohort, step)
        elif phases.in_chain[column] or not _is_accounted_for(phases, column, step, named):
            yield finding_of(cohort, phases.all[column], step)
        named[column] = step

    def name(column: int) -> str:
        return " -> ".join(phases.all[column])

    # A milestone that only some nights have is not worth a note on the others.
    (recent, earlier), judged = phases.counts, set(phases.judged)
    needed = np.flatnonzero(recent * phases.in_chain if cohort.is_gate else recent).tolist()
    # Nor is one that a new kind of log shows, while the chain covers its time.
    needed = [n for n in needed if phases.in_chain[n] or not any(map(is_of_nodes, phases.all[n]))]
    if short := [column for column in needed if column not in judged]:
        which = f" for {', '.join(map(name, short))}" if judged else ""
        counts = int(recent[short].max()), int(earlier[short].max())
        yield NotJudged("slower", too_few(*counts) + which)
    if len(unused := np.flatnonzero(phases.in_chain & (recent + earlier == 0))):
        yield NotJudged(
            "slower",
            f"no cluster went through {name(unused[0])} of the pinned chain; "
            "`bootlake query milestone_times` lists the milestones' names",
        )
    elif not recent[phases.in_chain].any():
        yield NotJudged("slower", "no recent cluster went through a phase of the baseline")
    if not cohort.is_gate:
        yield from _slow_night(cohort, [column for column in phases.judged if recent[column]])


def _is_accounted_for(phases: Phases, column: int, step: Step, named: dict[int, Step]) -> bool:
    """Whether a slow phase runs at the same time as this one, since about the same night."""
    own = phases.growth(column, step)
    others = (phases.growth(*each) for each in named.items() if each[0] != ALL)
    return any(own.begins_with(other) and own.overlaps(other) for other in others)


def _all_phases(cohort: Cohort, step: Step) -> Finding:
    finding = finding_of(cohort, *_whole(cohort.phases, step))
    return replace(finding, detail=f"the phases slowed down together: {finding.detail}")


def _whole(phases: Phases, step: Step) -> tuple[Phase, Step]:
    """From `start` to the last milestone of the chain that the clusters still reach."""
    known = ~np.isnan(phases.seconds)
    is_reached = known[step.now].any(axis=0) & known[step.before].any(axis=0)
    column = int(np.flatnonzero(phases.in_chain & is_reached)[-1])
    before, now = (rows[known[rows, column]] for rows in (step.before, step.now))
    return Phase("start", phases.all[column].end), step._replace(before=before, now=now)


def finding_of(cohort: Cohort, phase: Phase, step: Step) -> Finding:
    phases = cohort.phases_with(phase)
    name = phase.end.removeprefix(STEP) if phase.is_step else " -> ".join(phase)
    clusters, seconds = phases.clusters.rows, phases.clusters.seconds(phase)
    before, now = cohort.usual_s(phase) or 0.0, median(seconds[step.now])
    since = np.flatnonzero((phases.nights >= step.since) & ~np.isnan(seconds))
    growth = f"up from {before:.1f} s" + (f" (+{now / before - 1:.0%})" if before else "")
    if step.shape == "tail":
        slow = step.now
        detail = f"{name} takes {now:.1f} s in {len(slow)} of {len(since)} clusters, {growth}"
    else:
        slow = since[seconds[since] > sqrt(before * now)]
        verb = "has crept to" if step.shape == "drift" else "takes"
        detail = f"{name} {verb} {now:.1f} s, {growth}"
    return Finding(
        "slower",
        name,
        (before, now),
        "s",
        (len(step.before), len(since)),
        detail,
        clusters[_typical(step.now, seconds, phases.nights, now)]["id"],
        milestone=phase.end,
        p_value=step.p,
        shape=step.shape,
        since=clusters[since[0]]["started_at"].date(),
        onset=step.since,
        affected=[clusters[row] for row in slow],
        phase=phase,
    )


def _typical(rows: Integers, seconds: Floats, nights: Integers, usual_s: float) -> int:
    """Of the latest slow clusters, whose logs the CI still has, the nearest to their median."""
    latest = rows[nights[rows] == nights[rows[-1]]]
    if len(latest) < 3:
        latest = rows[-5:]
    return int(latest[np.abs(seconds[latest] - usual_s).argmin()])


def _slow_night(cohort: Cohort, columns: list[int]) -> Iterator[NotJudged]:
    """It is too early for a finding, but nor is it true that nothing got slower.

    Where a slowdown stands, the night is held to those since it began.
    """
    phases, slow, are_any_up = cohort.phases, [], False
    since = max((step.since for step in phases.steps.values()), default=None)
    is_recent = phases.is_recent
    is_earlier = ~is_recent if since is None else ~is_recent & (phases.nights >= since)
    for column in columns:
        phase, seconds = phases.all[column], phases.seconds[:, column]
        rows, old = (np.flatnonzero(side & ~np.isnan(seconds)) for side in (is_recent, is_earlier))
        is_too_few = since is not None and len(old) < LEAST_CLUSTERS
        if is_too_few or is_one_change(phases.clusters.where(rows).rows):
            continue
        now, earlier = seconds[rows], seconds[old]
        usual = (cohort.usual_s(phase) or 0.0) if since is None else median(earlier)
        least = max(1.5 * usual, usual + phase.least_s, 1.3 * np.quantile(earlier, 0.9))
        are_any_up |= median(now) > usual * exp(LEAST_EFFECT)
        if median(now) <= least:
            rows = rows[[now.argmax()]]
            least = max(least, FAR_ALONE * usual, 1.5 * earlier.max())
        now_s = median(seconds[rows])
        if now_s > least and phases.growth(column, Step("step", 0, old, rows, None)).is_slower:
            slow.append((phase, now_s, usual))
    wanted = "two or three more clusters"
    if are_any_up and not slow and since is None:
        slow, wanted = list(_nearly_proven(cohort)), "the next nights"
    if slow:
        phase, now_s, usual = max(slow, key=lambda each: each[1] - each[2])
        before = f"the usual {usual:.1f} s" if since is None else f"{usual:.1f} s of late"
        yield NotJudged(
            "slower",
            f"{' -> '.join(phase)} took {now_s:.1f} s against {before}, "
            f"which can be chance; {wanted} will tell",
        )


def _nearly_proven(cohort: Cohort) -> Iterator[tuple[Phase, float, float]]:
    """The phases whose many slow clusters lack only more nights, with the new and usual times."""
    phases = cohort.phases
    for column, step in phases.steps_at(least_alpha=_NOTE_ALPHA).items():
        if len(step.now) >= _MANY_CLUSTERS:
            phase, step = _whole(phases, step) if column == ALL else (phases.all[column], step)
            seconds = phases.clusters.seconds(phase)
            yield phase, median(seconds[step.now]), cohort.usual_s(phase) or 0.0
