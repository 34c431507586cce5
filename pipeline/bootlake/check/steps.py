"""Whether one series has become slower, since which night, and in what shape."""

from math import log, sqrt
from typing import Literal, NamedTuple

import numpy as np

from bootlake.check.rises import rise
from bootlake.check.series import LINGERING, Series
from bootlake.check.significance import Flags, Floats, Integers, rank_sum_p, student_p
from bootlake.check.spreads import core_spread, mean_level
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
FAR, FAR_ALONE, FAR_ALONE_AT_A_GATE = 2, 6.5, 2.5
BACK_MISFIT = 8.5  # by so much the latest nights must fit the old level better, for a fix to count
Shape = Literal["step", "drift", "tail"]


class Step(NamedTuple):
    shape: Shape
    since: int  # the first slow night
    before: Integers  # the clusters that show the old level
    now: Integers  # those that show the new one; in a tail, the slow ones
    p: float | None  # None if it is believed for its size alone


class Spikes(NamedTuple):
    """How far each cluster was above the usual level, in each of the cohort's phases."""

    sizes: Floats
    scores: Floats  # in spreads of that phase
    nights: Integers


class Context(NamedTuple):
    """What the whole cohort's history says."""

    test_count: int
    spells: float  # as in `Series.spells`
    spikes: Spikes
    is_gate: bool  # then only the last night is on trial


def slowdown(series: Series, context: Context) -> Step | None:
    """The newest one that stands."""
    if step := _last_night(series, context):
        return step
    if context.is_gate:
        tail = _tail(series, context)
        return tail if tail and tail.since == series.nights[-1] else None
    return _lasting(series, context) or _tail(series, context)


def _last_night(series: Series, context: Context) -> Step | None:
    if series.levels[-1] - min(each.level for each in series.stretches) < LEAST_EFFECT / 2:
        return None
    earlier = stretches(series.levels[:-1], series.variances[:-1])
    before = _nights_like(series, earlier, earlier[-1])
    # A phase that has had a night like this, and got over it, has to show it twice.
    usual = mean_level(series.levels[before], series.variances[before])
    worst = series.levels[before & (series.counts > 1)].max(initial=usual)
    if series.levels[-1] - usual < 1.3 * (worst - usual):
        return None
    return _step(series, before, len(series.nights) - 1, context)


def _lasting(series: Series, context: Context) -> Step | None:
    """Compare the latest stretch with the last long one that was clearly faster."""
    *earlier, latest = series.stretches
    for usual in reversed(earlier):
        is_long = usual.start == 0 or usual.end - usual.start >= LEAST_NIGHTS
        if is_long and latest.level - usual.level >= LEAST_EFFECT:
            break
    else:
        return None
    onset = max(each.end for each in earlier if each.level < usual.level + LEAST_EFFECT / 2)
    step = _step(series, _nights_like(series, earlier, usual), onset, context)
    if not step or _is_back(series, latest, usual.level):
        return None
    step = step._replace(now=series.rows[series.places >= latest.start])
    return _as_drift(series, usual, step) or step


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
    return step if _is_far(later - old, earlier - old, series.spread, night, context) else None


def _nights_p(
    series: Series, before: Flags, since: Flags, effect: float, context: Context
) -> float:
    """Against the scatter from night to night, and the spells that the job is known to have."""
    variances, freedom = series.scatter(apart=since.sum() == 1)
    weights = np.zeros(len(series.nights))
    for sign, side in ((-1, before), (1, since)):
        weights[side] = sign / variances[side] / (1 / variances[side]).sum()
    own_spells, error = series.spells(before)
    spells = max(context.spells, own_spells - 2 * error, 0)
    shared = LINGERING ** np.abs(series.nights[:, None] - series.nights)
    variance = weights**2 @ variances + spells * weights @ shared @ weights
    return student_p(effect / sqrt(variance), freedom)


def _is_far(later: Floats, earlier: Floats, spread: float, night: int, context: Context) -> bool:
    """Whether clusters that are too few for a test are beyond all that the job has shown."""
    alone = FAR_ALONE_AT_A_GATE if context.is_gate else FAR_ALONE
    size = later.min()
    least = max(log(alone if len(later) == 1 else FAR), earlier.max() + log(1.5))
    if len(earlier) < LEAST_CLUSTERS or size < least:
        return False
    spikes, near = context.spikes, size - log(1.4)
    is_like = (spikes.nights < night) & (spikes.sizes >= near) & (spikes.scores >= near / spread)
    return bool(is_like.sum() < len(later))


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
