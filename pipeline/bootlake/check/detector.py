"""Which phases have become slower, since which night, and in what shape. Numbers only.

`slowdowns` takes out each cluster's pace, `slowdown` picks the nights of one phase to compare, and
`proven_step` decides. After a change here, run `make bench-slower`.

1. Take out the host. On a slow machine most phases are slow, which is the cluster's *pace*. With
   five phases or more, each is corrected for the pace of the others. If the pace itself rose, that
   is one finding, from `start` to the last milestone.
2. Cut the nights into stretches of one level each. The latest is compared with the last long one
   that was faster, and last night alone with the stretch before it. So an old speed-up, or a fault
   that was fixed, hides nothing. A few nights that were faster still are taken for a broken job.
3. Ask for three things: the phase is up by 14% and 0.5 s; the nights since differ by more than
   nights and the job's own slow spells scatter (Student's t); and the order of the clusters bears
   that out (the rank-sum test), since stalls and retries follow no bell curve. Both tests are
   corrected for the number of phases, and `p_value` is that of the weaker.
4. Believe a few clusters only if they are far out: one at 6.5 times the usual time, several at 1.8
   times, and all at 1.5 times any cluster of the old level. Such a finding has no `p_value`.
5. Name the shape: a `drift` if a steady climb fits better than steps, a `tail` if most clusters are
   as they were and more are very slow (Fisher's test), and otherwise a `step`.
"""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from math import log, sqrt
from typing import Literal, NamedTuple

import numpy as np

from bootlake.check.rises import rise
from bootlake.check.series import (
    HIGH_STEP,
    LINGERING,
    Series,
    Stretch,
    drift_start,
    level_of_each_night,
    likeliest_onset,
)
from bootlake.check.statistics import (
    Flags,
    Floats,
    Integers,
    core_spread,
    mean_level,
    median,
    rank_sum_p,
    row_medians,
    student_p,
)

LEAST_EFFECT = log(1.14)
CLUSTERS_ALPHA = 0.0125  # what the rank-sum test may risk, for all of a cohort's phases together
STALLS_ALPHA = 0.001  # the chance that one of a cohort's steps stalls so often in a row
HANDFUL = 4  # clusters
LEAST_CLUSTERS = 7  # of the time before, to say that one or two are far beyond them
# How many times the usual duration a few clusters must take, to be believed for that alone.
# `FAR` is less than 2, so that a phase which doubles is not saved by a lucky cluster.
FAR, FAR_ALONE = 1.8, 6.5
RARE = 0.03  # so many of the clusters can stall, and be no part of the usual scatter
Shape = Literal["step", "drift", "tail"]
ALL = -1  # stands for all the phases of the chain
SHORTEST_S = 0.05  # below this, a ratio of durations means nothing
LEAST_EFFECT_S, LEAST_RATIO = 0.5, 1.08  # of the medians that a finding shows
LEAST_PHASES_FOR_PACE = 5
PULL_SPREAD = 0.4  # how far from fully a phase is expected to follow its cluster's pace
# For a level in the midst of the history to be the usual one.
LEAST_NIGHTS, LEAST_CLEAR_NIGHTS = 7, 4
LEAST_IN_A_TAIL = 3  # clusters
TAIL_ALPHA = 0.03  # counts move in whole steps, so far less than this is really risked
# Times the usual duration, for one or two of a change's clusters to stop it if the rest are normal.
FAR_AMONG_OTHERS, FAR_IN_A_PAIR = 8, 2.5
BACK_MISFIT = 8.5  # by so much the latest nights must fit the old level better, for a fix to count


class Step(NamedTuple):
    shape: Shape
    since: int  # the first slow night
    before: Integers  # the clusters that show the old level
    now: Integers  # those that show the new one; in a tail, the slow ones
    p: float | None  # None if it is believed for its size alone


class Context(NamedTuple):
    """What the whole cohort's history says."""

    series: list[Series]  # of all its phases
    spells: Callable[[int], float]  # their `common_spells`
    test_count: int
    is_gate: bool  # then only the last night is on trial
    least_alpha: float  # the test of nights may risk this much, whatever the step
    is_pace: bool = False  # whether the series on trial is the pace, and no phase
    are_steps: bool = False  # then they are too many for the order of a few clusters to prove any


class History(NamedTuple):
    seconds: Floats  # [cluster, phase] in the order of time; NaN where a cluster lacks the phase
    nights: Integers  # the night of each cluster
    in_chain: Flags  # for each phase


def slowdowns(
    history: History, *, is_gate: bool = False, are_steps: bool = False, least_alpha: float = 0
) -> dict[int, Step]:
    """By the index of the phase, or `ALL`. Each phase must have clusters on two nights or more."""
    logs = np.log(np.maximum(history.seconds, SHORTEST_S))
    usual = row_medians(logs.T)
    off, usual_s, phases = logs - usual, np.exp(usual), range(len(usual))

    def series(values: Floats) -> list[Series]:
        return [Series.of(values[:, phase], history.nights, usual_s[phase]) for phase in phases]

    # A cluster's pace is how slow most of its phases are. It stands for its host.
    own = series(_less_pace(off, history.in_chain))
    if history.in_chain.sum() < 2:
        context = Context(own, common_spells(own), len(own), is_gate, least_alpha)
        return _slow_phases(history, own, context._replace(are_steps=are_steps))
    pace = row_medians(off[:, history.in_chain])
    of_pace = Series.of(pace, history.nights, usual_s[history.in_chain].sum())
    every = [*own, of_pace]
    context = Context(every, common_spells(every), len(every), is_gate, least_alpha)
    found = _slow_phases(history, own, context)
    general = slowdown(of_pace, context._replace(is_pace=True))
    # A quiet phase can show a general slowdown a night before the pace does.
    for phase, step in [*([(ALL, general)] if general else []), *found.items()]:
        least = LEAST_EFFECT
        if phase != ALL:
            least = max(0.7 * _effect(off[:, phase], step), 3 * _error(of_pace, step))
        if _effect(pace, step) >= least and _is_general(history, off, own, pace, step):
            beyond = series(off - np.nan_to_num(pace)[:, None])
            return {ALL: step} | _slow_phases(history, beyond, context)
    # If the pace rose, though many phases did not, then it hides the several that did.
    return found | _slow_phases(history, series(off), context) if general else found


def _less_pace(off: Floats, in_chain: Flags) -> Floats:
    """Each phase less the pace of the others, as far as it follows that: a timer does not."""
    if in_chain.sum() < LEAST_PHASES_FOR_PACE:
        return off
    adjusted, chain = off.copy("F"), off[:, in_chain]
    ordered, counts = np.sort(chain, axis=1), (~np.isnan(chain)).sum(axis=1)
    for phase, values in enumerate(off.T):
        known = np.flatnonzero(~np.isnan(values))
        count = counts[known] - in_chain[phase]
        # The median of the others, from one sort for all: from its own value on, take the next.
        middles = []
        for place in ((count - 1) // 2, count // 2):
            is_past_own = in_chain[phase] & (ordered[known, place] >= values[known])
            middles.append(ordered[known, place + is_past_own])
        pace = np.where(count >= LEAST_PHASES_FOR_PACE - 2, sum(middles) / 2, 0)
        changes, pace_changes = np.diff(values[known]), np.diff(pace)
        doubt = np.var(changes - pace_changes) / PULL_SPREAD**2 + 1e-9
        pull = (changes @ pace_changes + doubt) / (pace_changes @ pace_changes + doubt)
        adjusted[known, phase] -= np.clip(pull, 0, 1) * pace
    return adjusted


def _slow_phases(history: History, series: list[Series], context: Context) -> dict[int, Step]:
    """The clock must agree: a phase is no slower because the others got faster."""
    found = {}
    for phase, own in enumerate(series):
        if step := slowdown(own, context):
            step = step._replace(before=_latest_level(history, phase, step.before))
            old, new = (median(history.seconds[rows, phase]) for rows in (step.before, step.now))
            judged = np.full(len(history.nights), np.nan)
            judged[own.rows] = own.values
            least_ratio = max(LEAST_RATIO, np.exp(_effect(judged, step) / 3))
            if new >= max(old * least_ratio, old + LEAST_EFFECT_S):
                found[phase] = step
    return found


def _latest_level(history: History, phase: int, rows: Integers) -> Integers:
    """Those of the clusters at their last level by the clock.

    Once the pace is taken out, the nights before and after a speed-up of all phases look alike.
    """
    if len(rows) <= LEAST_CLUSTERS:
        return rows
    clock = _by_the_clock(history.seconds[rows, phase], history.nights[rows])
    return rows[_nights_like(clock, clock.stretches, clock.stretches[-1])[clock.places]]


def _by_the_clock(seconds: Floats, nights: Integers) -> Series:
    """With no pace taken out."""
    return Series.of(np.log(np.maximum(seconds, SHORTEST_S)), nights, 1)


def _effect(values: Floats, step: Step) -> float:
    now, before = (row_medians(values[None, rows])[0] for rows in (step.now, step.before))
    return float(now - before)


def _error(series: Series, step: Step) -> float:
    return series.spread * sqrt(1 / len(step.now) + 1 / len(step.before))


def _is_general(history: History, off: Floats, own: list[Series], pace: Floats, step: Step) -> bool:
    """Whether the whole takes longer, and at most a fifth of the phases clearly stayed the same."""
    chain = history.seconds[:, history.in_chain]
    old, new = (row_medians(chain[rows].T) for rows in (step.before, step.now))
    if not np.nansum(new - old) >= LEAST_EFFECT_S:
        return False
    effects = np.array([_effect(values, step) for values in off.T])
    errors = np.array([_error(each, step) for each in own])
    general = _effect(pace, step)
    stays = (effects < general / 3) & (effects < general - 2 * errors)
    return bool(stays[history.in_chain].mean() <= 0.2)


def slowdown(series: Series, context: Context) -> Step | None:
    """The newest one that stands."""
    last_night, tail = _last_night(series, context), _tail(series, context)
    if context.is_gate:
        tail = tail if tail and tail.since == series.nights[-1] else None
        return last_night or tail or _far_ones(series, context)
    step = _lasting(series, context)
    is_young = step and step.since in series.nights[-3:]
    step = step if is_young else last_night or step
    # A heavy tail raises the nights' means too, but most clusters are as they were.
    return tail if tail and not (step and _median_effect(series, step) > LEAST_EFFECT) else step


def _median_effect(series: Series, step: Step) -> float:
    now, before = (series.values[np.isin(series.rows, rows)] for rows in (step.now, step.before))
    return median(now) - median(before)


def _last_night(series: Series, context: Context) -> Step | None:
    if series.levels[-1] - min(each.level for each in series.stretches) < LEAST_EFFECT / 2:
        return None
    before = _before_last_night(series)
    # A phase that has had a night like this, and got over it, has to show it twice.
    usual = mean_level(series.levels[before], series.variances[before])
    worst = series.levels[before & (series.counts > 1)].max(initial=usual)
    if series.levels[-1] - usual < 1.3 * (worst - usual) and not context.is_gate:
        return None
    return proven_step(series, before, len(series.nights) - 1, context)


def _before_last_night(series: Series) -> Flags:
    earlier = series.stretches_before(-1)
    if (sound := _without_fixed(series, earlier)) is not None:
        return sound
    usual = earlier[-1]
    if not _is_established(usual, series.levels[-1]):
        usual = max(earlier[-2:], key=lambda each: each.level)
    return _nights_like(series, earlier, usual)


def sound_clusters(seconds: Floats, nights: Integers) -> Integers:
    """Those at a phase's old level, if it was back there last night or the one before; or none."""
    series = _by_the_clock(seconds, nights)
    for end in (len(series.nights), -1):
        found = series.stretches_before(end)
        if (sound := _without_fixed(series, found)) is not None:
            return series.rows[sound[series.places]]
    return series.rows[:0]


def _without_fixed(series: Series, found: list[Stretch]) -> Flags | None:
    """The nights at the usual level, if these stretches have a slowdown and it is over."""
    latest = found[-1]
    for place, old in reversed(list(enumerate(found[:-1]))):
        highest = max(each.level for each in found[place:])
        is_long = old.end - old.start >= LEAST_CLEAR_NIGHTS and _is_established(old, highest)
        if not (is_long and highest - old.level >= LEAST_EFFECT):
            continue
        if latest.level - old.level >= LEAST_EFFECT:  # a fix can be too young for a stretch
            return _nights_like(series, found, old) if _is_back(series, latest, old.level) else None
        is_alike = abs(latest.level - old.level) < LEAST_EFFECT / 2
        return _nights_like(
            series, found, latest if is_alike or _is_established(latest, highest) else old
        )
    return None


def _far_ones(series: Series, context: Context) -> Step | None:
    """One or two of a change's clusters that are far too slow, though its others are not."""
    is_before = _before_last_night(series)[series.places]
    is_last = series.places == series.places[-1]
    night, usual = int(series.nights[-1]), median(series.values[is_before])
    slowest = np.flatnonzero(is_last)[np.argsort(-series.values[is_last])]
    # Two bad hosts among a change's clusters are far likelier than two stalls in one phase.
    pair_ratio = FAR_AMONG_OTHERS if context.is_pace else FAR_IN_A_PAIR
    for chosen, ratio in ((slowest[:2], pair_ratio), (slowest[:1], FAR_AMONG_OTHERS)):
        later, earlier = series.values[chosen] - usual, series.values[is_before] - usual
        if len(chosen) < len(slowest) and is_far(later, earlier, ratio, series, night, context):
            return Step("tail", night, series.rows[is_before], series.rows[np.sort(chosen)], None)
    return None


def _lasting(series: Series, context: Context) -> Step | None:
    """Compare the latest stretch with the last established one that was clearly faster."""
    *earlier, latest = series.stretches
    for usual in reversed(earlier):
        if latest.level - usual.level < LEAST_EFFECT or not _is_established(usual, latest.level):
            continue
        onset = max(each.end for each in earlier if each.level < usual.level + LEAST_EFFECT / 2)
        step = proven_step(series, _nights_like(series, earlier, usual), onset, context)
        if step and not _is_back(series, latest, usual.level):
            step = step._replace(now=series.rows[series.places >= latest.start])
            if drift := _as_drift(series, usual, step):
                return drift
            halfway = (usual.level + latest.level) / 2
            return _as_relapse(series, _dated(series, onset, step), halfway)
    return None


def _as_relapse(series: Series, step: Step, halfway: float) -> Step:
    """If a slowdown was over for a night or two, this one began after them."""
    is_slow_again = (series.levels[:-1] < halfway) & (series.levels[1:] > halfway)
    for onset in np.flatnonzero(is_slow_again & (series.nights[1:] >= step.since))[::-1] + 1:
        if (sound := _without_fixed(series, series.stretches_before(onset))) is not None:
            now = np.intersect1d(step.now, series.rows[series.places >= onset])
            since, before = int(series.nights[onset]), series.rows[sound[series.places]]
            return step._replace(since=since, before=before, now=now)
    return step


def _dated(series: Series, onset: int, step: Step) -> Step:
    """Where a jump makes most of a rise that began earlier, that is the night."""
    pairs = [pair for pair in pairwise(series.stretches) if pair[1].start >= onset]
    whole = pairs[-1][1].level - pairs[0][0].level
    old, new = next((p for p in pairs if p[1].level - p[0].level > 0.75 * whole), pairs[0])
    nights = slice(old.start + 1, new.end)
    first = likeliest_onset(series.levels[nights], series.variances[nights], old.level, new.level)
    return step._replace(since=int(series.nights[nights][first]))


def _is_established(stretch: Stretch, new_level: float) -> bool:
    """Whether it is the first, or is long, or is too far below the new level for a lucky spell.

    A few nights that were many times as fast are those of a broken job, which skipped its work.
    """
    night_count = stretch.end - stretch.start
    is_clear = log(1.4) < new_level - stretch.level < log(4)
    return stretch.start == 0 or night_count >= (LEAST_CLEAR_NIGHTS if is_clear else LEAST_NIGHTS)


def _nights_like(series: Series, found: list[Stretch], usual: Stretch) -> Flags:
    """The nights of a stretch, and those of earlier ones at the same level."""
    is_like = np.zeros(len(series.nights), bool)
    levels = level_of_each_night(found)[: usual.end]
    is_like[: usual.end] = np.abs(levels - usual.level) < LEAST_EFFECT / 2
    return is_like


def _is_back(series: Series, latest: Stretch, usual_level: float) -> bool:
    """A fix needs less proof than a cut between stretches, for the old level is known."""
    for end in range((latest.start + latest.end + 1) // 2, latest.end):
        slow = mean_level(series.levels[latest.start : end], series.variances[latest.start : end])
        levels, variances = series.levels[end : latest.end], series.variances[end : latest.end]
        gain = (((levels - slow) ** 2 - (levels - usual_level) ** 2) / variances).sum()
        is_usual = (levels - usual_level < 3 * np.sqrt(variances)).all()
        # One cluster can be fast by luck, as when it finds an image in a cache.
        if gain > BACK_MISFIT and is_usual and series.counts[end : latest.end].sum() > 1:
            return True
    return False


def _as_drift(series: Series, usual: Stretch, step: Step) -> Step | None:
    found = series.stretches
    place = found.index(usual)
    while place and found[place - 1].level < found[place].level:
        place -= 1
    first = found[place].start
    nights, levels, variances = series.nights, series.levels, series.variances
    start = drift_start(nights[first:], levels[first:], variances[first:], found[place:])
    if start is None:
        return None
    before = series.rows[(series.places >= first) & (series.places < first + start)]
    now = series.rows[series.places >= len(nights) - 3]
    return Step("drift", int(nights[first + start]), before, now, step.p)


def _tail(series: Series, context: Context) -> Step | None:
    """Are more of the clusters very slow, while the others are as they were?"""
    is_slow = series.excess > max(4 * core_spread(series.excess), log(1.5))
    if is_slow.sum() < LEAST_IN_A_TAIL:
        return None
    slow, counts = np.bincount(series.places[is_slow], minlength=len(series.nights)), series.counts
    is_bad_night = (slow >= 3) & (slow > 0.7 * counts)  # that is one event, and not many
    slow, counts = np.where(is_bad_night, 0, slow), np.where(is_bad_night, 0, counts)
    found = rise(slow, counts, len(slow) - 1, TAIL_ALPHA / context.test_count)
    if not found:
        return None
    is_since = series.places >= found.onset
    now = series.rows[is_since & is_slow]
    if len(now) < LEAST_IN_A_TAIL or found.share < max(0.05, 2 * found.old_share):
        return None
    night, p = int(series.nights[found.onset]), found.p * context.test_count
    return Step("tail", night, series.rows[~is_since], now, p)


def proven_step(series: Series, before: Flags, onset: int, context: Context) -> Step | None:
    """Are the nights from the index `onset` on slower than those of `before`?"""
    since = np.arange(len(series.nights)) >= onset
    old, new = (mean_level(series.levels[side], series.variances[side]) for side in (before, since))
    if new - old < LEAST_EFFECT:
        return None
    # Slower hosts are as likely as several slow phases, so they get a third of a night's risk.
    test_count = 3 if context.is_pace and not context.is_gate else context.test_count
    nights_p = _nights_p(series, before, since, new - old, context) * test_count
    if nights_p >= _nights_alpha(series.counts[since], new - old, context):
        return None
    is_before, is_since = before[series.places], since[series.places]
    earlier, later = series.values[is_before] - old, series.values[is_since] - old
    night = int(series.nights[onset])
    step = Step("step", night, series.rows[is_before], series.rows[is_since], None)
    # Stalls and retries are no bell curve, so the order of the clusters must bear it out. Every
    # earlier cluster has a say, by how far it was above the level of its own time.
    usual_excess = series.excess[~is_since]
    clusters_p = rank_sum_p(later, usual_excess) * test_count
    # A handful of clusters cannot reach a lower p, once the history has a stall of its own.
    is_few = len(later) <= HANDFUL or context.is_gate
    can_be_ranked = len(later) >= (2 if context.is_gate else 3)
    if can_be_ranked and clusters_p < CLUSTERS_ALPHA * (2 if is_few else 1):
        return step._replace(p=max(nights_p, clusters_p))
    # A rare stall in the history excuses no change. Bad hosts do, or they would stop too many.
    if context.is_gate and not context.is_pace and len(usual_excess) >= LEAST_CLUSTERS:
        least = max(log(FAR), np.quantile(usual_excess, 1 - RARE) + log(1.25))
        return step if later.min() >= least else None
    if context.are_steps and len(later) >= 3 and len(earlier) >= LEAST_CLUSTERS:
        return step if _is_no_run_of_stalls(later, earlier, series, night, context) else None
    ratio = FAR if len(later) > 1 or context.is_gate else FAR_ALONE
    return step if is_far(later, earlier, ratio, series, night, context) else None


def _is_no_run_of_stalls(
    later: Floats, earlier: Floats, series: Series, night: int, context: Context
) -> bool:
    """Of hundreds of steps, some stall every night. Those of its own length show how often."""
    size = later.min()
    if size < np.quantile(earlier, 0.9) + log(1.25):
        return False
    peers = [each for each in context.series if 1 / 3 < each.usual_s / series.usual_s < 3]
    stalls = [
        each.excess[each.nights[each.places] < night]
        >= max(size, each.spread * min(size / series.spread, 3))
        for each in peers
    ]
    return bool(len(peers) * np.concatenate(stalls).mean() ** len(later) < STALLS_ALPHA)


def _nights_alpha(counts: Integers, effect: float, context: Context) -> float:
    """What the test of nights may risk. Most goes where a real slowdown is hardest to prove."""
    if context.is_gate:  # one night is tried, and a false alarm costs only a retest
        return 0.015 if 2 <= counts.sum() <= 5 else 0.005
    # A younger step is often a passing spell, and an older one that is real has ample proof.
    is_due = 5 <= len(counts) <= 14 and (effect > log(1.3) or counts.sum() >= 15)
    return max(0.001 if is_due else 0.00015, context.least_alpha)


def _nights_p(
    series: Series, before: Flags, since: Flags, effect: float, context: Context
) -> float:
    """Against the scatter from night to night, and the spells that the job is known to have."""
    variances, freedom = series.scatter(apart=since.sum() == 1)
    weights = np.zeros(len(series.nights))
    for sign, side in ((-1, before), (1, since)):
        weights[side] = sign / variances[side] / (1 / variances[side]).sum()
    shared = LINGERING ** np.abs(series.nights[:, None] - series.nights)
    spells = _spells(series, before, series.nights[since][0], context)
    # Old steps and speed-ups are measured as spells too, and must not hide a high step.
    if effect > HIGH_STEP:
        spells = min(spells, (series.spread / 2) ** 2)
    variance = weights**2 @ variances + spells * weights @ shared @ weights
    return student_p(effect / sqrt(variance), freedom)


def _spells(series: Series, before: Flags, night: int, context: Context) -> float:
    """The variance of the spells that this phase, or most phases, clearly have."""
    own, own_error = series.spells(before)
    return max(own - 2 * own_error, context.spells(night), 0)


def common_spells(series: list[Series]) -> Callable[[int], float]:
    """By the night of a step, the variance of the spells that most of these phases clearly have."""

    @cache  # or the time would grow with the square of the phases
    def around(night: int) -> float:
        # A step that many phases took on that night is no spell, so only its longer side counts.
        sides = (max(each.nights < night, each.nights >= night, key=np.sum) for each in series)
        found = [each.spells(side) for each, side in zip(series, sides, strict=True)]
        usual, error = np.median(found, axis=0)
        # A few weeks show half of it, and picking the two sides for their levels doubles it.
        return 4 * float(usual - error / sqrt(len(found)))

    return around


def is_far(
    later: Floats, earlier: Floats, ratio: float, series: Series, night: int, context: Context
) -> bool:
    """Whether clusters that are too few for a test are beyond all that the job has shown."""
    size = later.min()
    are_enough = len(earlier) >= LEAST_CLUSTERS or min(len(earlier), len(later)) >= 3
    if not are_enough or size < max(log(ratio), earlier.max() + log(1.5)):
        return False
    near, spiked = size - log(1.4), set[int]()  # one bad cluster counts once
    for each in context.series:
        # A phase that often retries is no excuse for a steady one, nor a short one for a long one.
        in_spreads = each.spread * min(near / series.spread, 6)
        in_seconds = size + log(series.usual_s / each.usual_s / 15)
        is_spike = each.excess >= max(near, in_spreads, in_seconds)
        spiked.update(each.rows[is_spike & (each.nights[each.places] < night)])
    return len(spiked) < len(later)
