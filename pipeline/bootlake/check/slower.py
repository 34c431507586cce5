"""The finding `slower`: the slowdowns in a cohort's phases, in words and with an example."""

from collections.abc import Iterator
from dataclasses import replace
from math import comb, sqrt

import numpy as np

from bootlake.check.cases import is_one_change
from bootlake.check.cohorts import Cohort
from bootlake.check.outcomes import Finding, NotJudged, Outcome, too_few
from bootlake.check.phases import Phases
from bootlake.check.proof import CLUSTERS_ALPHA, FAR_ALONE, LEAST_CLUSTERS, Step
from bootlake.check.significance import Flags, Floats, Integers
from bootlake.check.slowdowns import ALL, LEAST_EFFECT_S, slowdowns
from bootlake.check.spreads import median


def slower(cohort: Cohort) -> Iterator[Outcome]:
    """The chain's phases, and then those beside it that no other slow phase accounts for."""
    if cohort.passages is None:
        yield NotJudged("slower", "the baseline's clusters have no phase in common")
        return
    phases = Phases.of(cohort.history, cohort.passages)
    known, nights = ~np.isnan(phases.seconds), phases.nights
    is_recent = nights >= min(max(nights, default=0), 0)  # as in `Cases.first_recent`
    recent, earlier = known[is_recent].sum(axis=0), known[~is_recent].sum(axis=0)
    columns = range(len(phases.ends))
    enough = [c for c in columns if _are_enough(recent[c], earlier[c], len(columns))]
    judged = [c for c in enough if len(set(nights[known[:, c]])) > 1]
    if cohort.is_gate:
        judged = [c for c in judged if recent[c]]

    steps = slowdowns(phases.history(judged), is_gate=cohort.is_gate) if judged else {}
    named: dict[int, Step] = {}
    for place, step in sorted(steps.items()):
        column = ALL if place == ALL else judged[place]
        if is_one_change([phases.clusters[row] for row in step.now]):
            continue
        if column == ALL:
            yield _all_phases(phases, step)
        elif phases.in_chain[column] or not _is_accounted_for(phases, column, step, named):
            yield _finding(phases, phases.ends[column], phases.seconds[:, column], column, step)
        named[column] = step

    # A milestone that only some nights have is not worth a note on the others.
    if short := [c for c in columns if c not in judged and recent[c]]:
        which = f" for {', '.join(map(phases.name, short))}" if judged else ""
        counts = int(recent[short].max()), int(earlier[short].max())
        yield NotJudged("slower", too_few(*counts) + which)
    if unused := [c for c in columns if phases.in_chain[c] and not known[:, c].any()]:
        yield NotJudged(
            "slower",
            f"no cluster went through {phases.name(unused[0])} of the pinned chain; "
            "`bootlake query milestone_times` lists the milestones' names",
        )
    elif not recent[phases.in_chain].any():
        yield NotJudged("slower", "no recent cluster went through a phase of the baseline")
    if not named:
        yield from _slow_night(phases, [c for c in judged if recent[c]], is_recent)


def _are_enough(recent: int, earlier: int, phase_count: int) -> bool:
    if earlier >= LEAST_CLUSTERS:
        return True
    return (phase_count + 1) / comb(recent + earlier, earlier) < CLUSTERS_ALPHA


def _is_accounted_for(phases: Phases, column: int, step: Step, named: dict[int, Step]) -> bool:
    """Whether a slow phase runs at the same time as this one, in the same clusters."""

    def span(column: int, step: Step) -> tuple[float, float]:
        end = median(phases.ends_s[step.before, column])
        return end - median(phases.seconds[step.before, column]), end

    for other, other_step in named.items():
        if other != ALL and np.intersect1d(step.now, other_step.now).size:
            starts, ends = zip(span(column, step), span(other, other_step), strict=True)
            if max(starts) < min(ends):
                return True
    return False


def _all_phases(phases: Phases, step: Step) -> Finding:
    """From `start` to the last milestone of the chain that the clusters still reach."""
    known = ~np.isnan(phases.ends_s)
    is_reached = known[step.now].any(axis=0) & known[step.before].any(axis=0)
    column = int(np.flatnonzero(phases.in_chain & is_reached)[-1])
    before, now = (rows[known[rows, column]] for rows in (step.before, step.now))
    ends, step = ("start", phases.ends[column][1]), step._replace(before=before, now=now)
    finding = _finding(phases, ends, phases.ends_s[:, column], column, step)
    return replace(finding, detail=f"the phases slowed down together: {finding.detail}")


def _finding(
    phases: Phases, ends: tuple[str, str], seconds: Floats, column: int, step: Step
) -> Finding:
    name = " -> ".join(ends)
    before, now = median(seconds[step.before]), median(seconds[step.now])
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
        *phases.end_event(_typical(step.now, seconds, phases.nights, now), column),
        p_value=step.p,
        shape=step.shape,
        since=phases.clusters[since[0]]["started_at"].date(),
        onset=step.since,
        affected=[phases.clusters[row] for row in slow],
        phase=ends,
        usual=[phases.clusters[row] for row in step.before],
    )


def _typical(rows: Integers, seconds: Floats, nights: Integers, usual_s: float) -> int:
    """Of the latest slow clusters, whose logs the CI still has, the nearest to their median."""
    latest = rows[nights[rows] == nights[rows[-1]]]
    if len(latest) < 3:
        latest = rows[-5:]
    return int(latest[np.abs(seconds[latest] - usual_s).argmin()])


def _slow_night(phases: Phases, columns: list[int], is_recent: Flags) -> Iterator[NotJudged]:
    """It is too early for a finding, but nor is it true that nothing got slower."""
    slow = []
    for column in columns:
        seconds = phases.seconds[:, column]
        now, earlier = (seconds[side & ~np.isnan(seconds)] for side in (is_recent, ~is_recent))
        rows = np.flatnonzero(is_recent & ~np.isnan(seconds))
        usual = median(earlier)
        least = max(1.5 * usual, usual + LEAST_EFFECT_S, 1.3 * np.quantile(earlier, 0.9))
        if is_one_change([phases.clusters[row] for row in rows]):
            continue
        if median(now) > least:
            slow.append((median(now) - usual, median(now), usual, column))
        elif now.max() > max(least, FAR_ALONE * usual, 1.5 * earlier.max()):
            slow.append((now.max() - usual, now.max(), usual, column))
    if slow:
        _, now_s, usual, column = max(slow)
        yield NotJudged(
            "slower",
            f"{phases.name(column)} took {now_s:.1f} s against the usual {usual:.1f} s, "
            "which can be chance; two or three more clusters will tell",
        )
