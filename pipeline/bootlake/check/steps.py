"""Whether one series has become slower, since which night, and in what shape."""

from math import log, sqrt
from typing import Literal, NamedTuple

import numpy as np

from bootlake.check.rises import rise
from bootlake.check.series import LINGERING, Series
from bootlake.check.significance import Flags, Floats, Integers, rank_sum_p, student_p
from bootlake.check.spreads import core_spread, mean_level, median
from bootlake.check.stretches import Stretch, drift_start, level_of_each_night, stretches

LEAST_CLUSTERS = 7  # of the time before, to say that something is far beyond them
LEAST_NIGHTS = 7  # for a level in the midst of the history to be the usual one
LEAST_EFFECT = log(1.14)
# What each test may risk on one night, for all of a cohort's phases together.
NIGHTS_ALPHA, GATE_ALPHA, CLUSTERS_ALPHA, TAIL_ALPHA = 0.001, 0.02, 0.025, 0.03
# Most of that risk goes to steps of this many nights. A younger one is often a passing spell, and
# an older one that is real has ample proof.
PRIME_AGES = range(5, 15)
# How many times the usual duration a few clusters must take, to be believed for that alone.
FAR, FAR_ALONE, FAR_AT_A_GATE, FAR_AMONG_OTHERS = 2, 6.5, 2.5, 8
BACK_MISFIT = 8.5  # by so much the latest nights must fit the old level better, for a fix to count
Shape = Literal["step", "drift", "tail"]


class Step(NamedTuple):
    shape: Shape
    since: int  # the first slow night
    before: Integers  # the clusters that show the old level
    now: Integers  # those that show the new one; in a tail, the slow ones
    p: float | None  # None if it is believed for its size alone


class Context(NamedTuple):
    """What the whole cohort's history says."""

    series: list[Series]  # of all its phases
    test_count: int
    is_gate: bool  # then only the last night is on trial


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
    if series.levels[-1] - usual < 1.3 * (worst - usual):
        return None
    return _step(series, before, len(series.nights) - 1, context)


def _before_last_night(series: Series) -> Flags:
    earlier = stretches(series.levels[:-1], series.variances[:-1])
    usual = earlier[-1]
    if not _is_established(series, earlier, usual):
        usual = max(earlier[-2:], key=lambda each: each.level)
    return _nights_like(series, earlier, usual)


def _far_ones(series: Series, context: Context) -> Step | None:
    """One or two of a change's clusters that are far too slow, though its others are not."""
    is_before, is_last = (
        _before_last_night(series)[series.places],
        series.places == series.places[-1],
    )
    night, usual = int(series.nights[-1]), median(series.values[is_before])
    slowest = np.flatnonzero(is_last)[np.argsort(-series.values[is_last])]
    for chosen, ratio in ((slowest[:2], FAR_AT_A_GATE), (slowest[:1], FAR_AMONG_OTHERS)):
        later, earlier = series.values[chosen] - usual, series.values[is_before] - usual
        if len(chosen) < len(slowest) and _is_far(later, earlier, ratio, series, night, context):
            return Step("tail", night, series.rows[is_before], series.rows[np.sort(chosen)], None)
    return None


def _lasting(series: Series, context: Context) -> Step | None:
    """Compare the latest stretch with the last established one that was clearly faster."""
    *earlier, latest = series.stretches
    for usual in reversed(earlier):
        if _is_established(series, earlier, usual) and latest.level - usual.level >= LEAST_EFFECT:
            break
    else:
        return None
    onset = max(each.end for each in earlier if each.level < usual.level + LEAST_EFFECT / 2)
    step = _step(series, _nights_like(series, earlier, usual), onset, context)
    if not step or _is_back(series, latest, usual.level):
        return None
    step = step._replace(now=series.rows[series.places >= latest.start])
    return _as_drift(series, usual, step) or step


def _is_established(series: Series, found: list[Stretch], stretch: Stretch) -> bool:
    """Whether it is the first, or is long, or is too clear a speed-up for a lucky spell."""
    if stretch.start == 0 or stretch.end - stretch.start >= LEAST_NIGHTS:
        return True
    gain = found[found.index(stretch) - 1].level - stretch.level
    return bool(
        gain > log(1.4) and series.counts[stretch.start : stretch.end].sum() > LEAST_CLUSTERS
    )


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
        levels, variances = series.levels[end:], series.variances[end:]
        if (((levels - slow) ** 2 - (levels - usual_level) ** 2) / variances).sum() > BACK_MISFIT:
            # One cluster can be fast by luck, as when it finds an image in a cache.
            return bool(series.counts[end:].sum() > 1)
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


def _step(series: Series, before: Flags, onset: int, context: Context) -> Step | None:
    """Are the nights from the index `onset` on slower than those of `before`?"""
    since = np.arange(len(series.nights)) >= onset
    old, new = (mean_level(series.levels[side], series.variances[side]) for side in (before, since))
    if new - old < LEAST_EFFECT:
        return None
    nights_p = _nights_p(series, before, since, new - old, context) * context.test_count
    alpha = NIGHTS_ALPHA if since.sum() in PRIME_AGES else NIGHTS_ALPHA / 5
    if nights_p >= (GATE_ALPHA if context.is_gate else alpha):
        return None
    is_before, is_since = before[series.places], since[series.places]
    earlier, later = series.values[is_before], series.values[is_since]
    night = int(series.nights[onset])
    step = Step("step", night, series.rows[is_before], series.rows[is_since], None)
    # Stalls and retries are no bell curve, so the order of the clusters must bear it out.
    clusters_p = rank_sum_p(later, earlier) * context.test_count
    # A handful of clusters cannot reach a lower p, once the history has a stall of its own.
    is_few = len(later) < PRIME_AGES.start or context.is_gate
    if clusters_p < CLUSTERS_ALPHA / (1 if is_few else 2) and len(later) > 1:
        return step._replace(p=max(nights_p, clusters_p))
    ratio = FAR if len(later) > 1 else FAR_AT_A_GATE if context.is_gate else FAR_ALONE
    return step if _is_far(later - old, earlier - old, ratio, series, night, context) else None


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
    variance = weights**2 @ variances + spells * weights @ shared @ weights
    return student_p(effect / sqrt(variance), freedom)


def _spells(series: Series, before: Flags, night: int, context: Context) -> float:
    """The variance of the spells that this phase, or most phases, clearly have."""
    own, own_error = series.spells(before)
    # A step that many phases took on that night is no spell, so only its longer side counts.
    sides = (max(each.nights < night, each.nights >= night, key=np.sum) for each in context.series)
    found = [each.spells(side) for each, side in zip(context.series, sides, strict=True)]
    usual, error = np.median(found, axis=0)
    # A few weeks show half of it, and the two sides were picked for their levels, which doubles it.
    return max(own - 2 * own_error, 4 * float(usual - 2 * error / sqrt(len(found))), 0)


def _is_far(
    later: Floats, earlier: Floats, ratio: float, series: Series, night: int, context: Context
) -> bool:
    """Whether clusters that are too few for a test are beyond all that the job has shown."""
    size = later.min()
    are_enough = len(earlier) >= LEAST_CLUSTERS or min(len(earlier), len(later)) >= 3
    if not are_enough or size < max(log(ratio), earlier.max() + log(1.5)):
        return False
    near, spike_count = size - log(1.4), 0
    for each in context.series:
        # A phase that often retries is no excuse for a steady one, nor a short one for a long one.
        in_spreads = each.spread * min(near / series.spread, 6)
        in_seconds = size + log(series.usual_s / each.usual_s / 15)
        is_spike = each.excess >= max(near, in_spreads, in_seconds)
        spike_count += (is_spike & (each.nights[each.places] < night)).sum()
    return bool(spike_count < len(later))


def _tail(series: Series, context: Context) -> Step | None:
    """Are more of the clusters very slow, while the others are as they were?"""
    is_slow = series.excess > max(4 * core_spread(series.excess), log(1.5))
    slow, counts = np.bincount(series.places[is_slow], minlength=len(series.nights)), series.counts
    is_bad_night = (slow >= 3) & (slow > 0.7 * counts)  # that is one event, and not many
    slow, counts = np.where(is_bad_night, 0, slow), np.where(is_bad_night, 0, counts)
    found = rise(slow, counts, len(slow) - 1, TAIL_ALPHA / context.test_count)
    if not found:
        return None
    is_since = series.places >= found.onset
    now = series.rows[is_since & is_slow]
    if len(now) < 3 or found.share < max(0.05, 2 * found.old_share):
        return None
    night, p = int(series.nights[found.onset]), found.p * context.test_count
    return Step("tail", night, series.rows[~is_since], now, p)
