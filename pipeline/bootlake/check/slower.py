"""The finding `slower`: the slowdowns in a cohort's phases, in words and with an example."""

from collections.abc import Iterator
from dataclasses import replace
from math import exp, sqrt

import numpy as np

from bootlake.check.chain import STEP, Phase, is_of_nodes, median_of
from bootlake.check.cohorts import Cohort
from bootlake.check.detector import ALL, FAR_ALONE, LEAST_CLUSTERS, LEAST_EFFECT, Step
from bootlake.check.finding import Finding, NotJudged, Outcome, too_few
from bootlake.check.phases import Phases
from bootlake.check.rises import is_one_change
from bootlake.check.statistics import Flags, Floats, Integers, median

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
        columns = [column for column in phases.judged if recent[column]]
        yield from _slower_night(phases, columns) if named else _slow_night(cohort, columns)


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
    """It is too early for a finding, but nor is it true that nothing got slower."""
    phases, slow, are_any_up = cohort.phases, [], False
    for column in columns:
        phase, seconds = phases.all[column], phases.seconds[:, column]
        usual_s = cohort.usual_s(phase) or 0.0
        are_any_up |= (median_of(seconds[phases.is_recent]) or 0) > usual_s * exp(LEAST_EFFECT)
        if now_s := _far_slower_s(phases, column, ~phases.is_recent, usual_s):
            slow.append((phase, now_s, usual_s))
    if slow:
        yield _note(slow, "the usual {:.1f} s", "two or three more clusters")
    elif are_any_up and (slow := list(_nearly_proven(cohort))):
        yield _note(slow, "the usual {:.1f} s", "the next nights")


def _slower_night(phases: Phases, columns: list[int]) -> Iterator[NotJudged]:
    """Likewise where a slowdown stands, against the nights since it began."""
    since, slow = max(step.since for step in phases.steps.values()), []
    for column in columns:
        seconds = phases.seconds[:, column]
        is_earlier = ~phases.is_recent & (phases.nights >= since) & ~np.isnan(seconds)
        if is_earlier.sum() >= LEAST_CLUSTERS:
            before_s = median(seconds[is_earlier])
            if now_s := _far_slower_s(phases, column, is_earlier, before_s):
                slow.append((phases.all[column], now_s, before_s))
    if slow:
        yield _note(slow, "{:.1f} s of late", "two or three more clusters")


def _far_slower_s(phases: Phases, column: int, is_earlier: Flags, before_s: float) -> float | None:
    """What the recent clusters took, or the slowest of them, if that is far more than before."""
    seconds = phases.seconds[:, column]
    recent, old = (np.flatnonzero(x & ~np.isnan(seconds)) for x in (phases.is_recent, is_earlier))
    if is_one_change(phases.clusters.where(recent).rows):
        return None
    earlier, least_s = seconds[old], phases.all[column].least_s
    for_all = max(1.5 * before_s, before_s + least_s, 1.3 * np.quantile(earlier, 0.9))
    for_one = max(for_all, FAR_ALONE * before_s, 1.5 * earlier.max())
    for rows, least in ((recent, for_all), (recent[[seconds[recent].argmax()]], for_one)):
        step = Step("step", 0, old[earlier <= for_all], rows, None)
        if median(seconds[rows]) > least and phases.growth(column, step).is_slower:
            return median(seconds[rows])
    return None


def _note(slow: list[tuple[Phase, float, float]], before: str, wanted: str) -> NotJudged:
    """On the phase that lost most, of these with their new and their earlier times."""
    phase, now_s, before_s = max(slow, key=lambda each: each[1] - each[2])
    return NotJudged(
        "slower",
        f"{' -> '.join(phase)} took {now_s:.1f} s against {before.format(before_s)}, "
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
