"""Whether some nights of a series are slower than others beyond reasonable doubt."""

from collections.abc import Callable
from functools import cache
from math import log, sqrt
from typing import Literal, NamedTuple

import numpy as np

from bootlake.check.series import LINGERING, Series
from bootlake.check.significance import Flags, Floats, Integers, rank_sum_p, student_p
from bootlake.check.spreads import mean_level

LEAST_EFFECT = log(1.14)
CLUSTERS_ALPHA = 0.0125  # what the rank-sum test may risk, for all of a cohort's phases together
HANDFUL = 4  # clusters
LEAST_CLUSTERS = 7  # of the time before, to say that one or two are far beyond them
# How many times the usual duration a few clusters must take, to be believed for that alone.
FAR, FAR_ALONE, FAR_AT_A_GATE = 2, 6.5, 2.5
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
    spells: Callable[[int], float]  # their `common_spells`
    test_count: int
    is_gate: bool  # then only the last night is on trial
    is_pace: bool = False  # whether the series on trial is the pace, and no phase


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
    earlier, later = series.values[is_before], series.values[is_since]
    night = int(series.nights[onset])
    step = Step("step", night, series.rows[is_before], series.rows[is_since], None)
    # Stalls and retries are no bell curve, so the order of the clusters must bear it out.
    clusters_p = rank_sum_p(later, earlier) * test_count
    # A handful of clusters cannot reach a lower p, once the history has a stall of its own.
    is_few = len(later) <= HANDFUL or context.is_gate
    can_be_ranked = len(later) >= (2 if context.is_gate else 3)
    if can_be_ranked and clusters_p < CLUSTERS_ALPHA * (2 if is_few else 1):
        return step._replace(p=max(nights_p, clusters_p))
    ratio = FAR if len(later) > 1 else FAR_AT_A_GATE if context.is_gate else FAR_ALONE
    return step if is_far(later - old, earlier - old, ratio, series, night, context) else None


def _nights_alpha(counts: Integers, effect: float, context: Context) -> float:
    """What the test of nights may risk. Most goes where a real slowdown is hardest to prove."""
    if context.is_gate:  # one night is tried, and a false alarm costs only a retest
        return 0.015 if counts.sum() <= 5 else 0.005
    # A younger step is often a passing spell, and an older one that is real has ample proof.
    is_due = 5 <= len(counts) <= 14 and (effect > log(1.3) or counts.sum() >= 15)
    return 0.001 if is_due else 0.00015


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
        return 4 * float(usual - 2 * error / sqrt(len(found)))

    return around


def is_far(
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
