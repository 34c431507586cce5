"""Whether one series has become slower, since which night, and in what shape."""

from itertools import pairwise
from math import log

import numpy as np

from bootlake.check.proof import (
    FAR_AT_A_GATE,
    LEAST_CLUSTERS,
    LEAST_EFFECT,
    Context,
    Step,
    is_far,
    proven_step,
)
from bootlake.check.rises import rise
from bootlake.check.series import Series
from bootlake.check.significance import Flags
from bootlake.check.spreads import core_spread, mean_level, median
from bootlake.check.stretches import (
    Stretch,
    drift_start,
    level_of_each_night,
    likeliest_onset,
    stretches,
)

LEAST_NIGHTS = 7  # for a level in the midst of the history to be the usual one
TAIL_ALPHA = 0.03  # counts move in whole steps, so far less than this is really risked
FAR_AMONG_OTHERS = 8  # times the usual duration, for one of a change's clusters to stop it
BACK_MISFIT = 8.5  # by so much the latest nights must fit the old level better, for a fix to count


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
    return proven_step(series, before, len(series.nights) - 1, context)


def _before_last_night(series: Series) -> Flags:
    earlier = stretches(series.levels[:-1], series.variances[:-1])
    usual = earlier[-1]
    if not _is_established(series, earlier, usual):
        usual = max(earlier[-2:], key=lambda each: each.level)
    return _nights_like(series, earlier, usual)


def _far_ones(series: Series, context: Context) -> Step | None:
    """One or two of a change's clusters that are far too slow, though its others are not."""
    is_before = _before_last_night(series)[series.places]
    is_last = series.places == series.places[-1]
    night, usual = int(series.nights[-1]), median(series.values[is_before])
    slowest = np.flatnonzero(is_last)[np.argsort(-series.values[is_last])]
    # Two bad hosts among a change's clusters are far likelier than two stalls in one phase.
    pair_ratio = FAR_AMONG_OTHERS if context.is_pace else FAR_AT_A_GATE
    for chosen, ratio in ((slowest[:2], pair_ratio), (slowest[:1], FAR_AMONG_OTHERS)):
        later, earlier = series.values[chosen] - usual, series.values[is_before] - usual
        if len(chosen) < len(slowest) and is_far(later, earlier, ratio, series, night, context):
            return Step("tail", night, series.rows[is_before], series.rows[np.sort(chosen)], None)
    return None


def _lasting(series: Series, context: Context) -> Step | None:
    """Compare the latest stretch with the last established one that was clearly faster."""
    *earlier, latest = series.stretches
    for usual in reversed(earlier):
        if latest.level - usual.level < LEAST_EFFECT or not _is_established(series, earlier, usual):
            continue
        onset = max(each.end for each in earlier if each.level < usual.level + LEAST_EFFECT / 2)
        step = proven_step(series, _nights_like(series, earlier, usual), onset, context)
        if step and not _is_back(series, latest, usual.level):
            step = step._replace(now=series.rows[series.places >= latest.start])
            return _as_drift(series, usual, step) or _dated(series, onset, step)
    return None


def _dated(series: Series, onset: int, step: Step) -> Step:
    old, new = next(pair for pair in pairwise(series.stretches) if pair[1].start == onset)
    nights = slice(old.start + 1, new.end)
    first = likeliest_onset(series.levels[nights], series.variances[nights], old.level, new.level)
    return step._replace(since=int(series.nights[nights][first]))


def _is_established(series: Series, found: list[Stretch], stretch: Stretch) -> bool:
    """Whether it is the first, or is long, or is too clear a speed-up for a lucky spell."""
    if stretch.start == 0 or stretch.end - stretch.start >= LEAST_NIGHTS:
        return True
    gain = found[found.index(stretch) - 1].level - stretch.level
    count = series.counts[stretch.start : stretch.end].sum()
    return bool(gain > log(1.4) and count > LEAST_CLUSTERS)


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
        gain = (((levels - slow) ** 2 - (levels - usual_level) ** 2) / variances).sum()
        is_usual = (levels - usual_level < 3 * np.sqrt(variances)).all()
        # One cluster can be fast by luck, as when it finds an image in a cache.
        if gain > BACK_MISFIT and is_usual and series.counts[end:].sum() > 1:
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
