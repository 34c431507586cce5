"""One phase's history, night by night: how much it varies, and its stretches of one level each.

The values are logarithms of durations, so a difference of 0.1 is about 10%.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from bootlake.check.statistics import Flags, Floats, Integers, capped_spread, mean_level, median

# Misfits and costs are in squared spreads. One odd night is no stretch, however odd: it takes two
# at either end of the history, and three in its midst.
MOST_MISFIT, COST_OF_A_CUT = 9.0, 10.5
SHORTEST_DRIFT = 5  # nights
# A high step, and a steep climb, are mostly steps, and get a lead over a drift for that.
HIGH_STEP, STEEP_CLIMB, LEAD = log(1.33), 0.025, 7.0
LEAST_SPREAD, LEAST_NIGHT_SPREAD = 0.01, 0.02
FIRST_NIGHT_SPREAD = 0.1  # assumed on top of that, and shared out as nights come
LINGERING = 0.8  # how much of a slow spell is left a night later


class Stretch(NamedTuple):
    start: int  # the index of its first night
    end: int  # that of the first night after it
    level: float


def stretches(levels: Floats, variances: Floats) -> list[Stretch]:
    """The cuts that fit best, by Viterbi's algorithm. Any night's level can be a stretch's."""
    # [night, level]: the least cost of the nights so far, if they end at that level.
    misfits = (levels[:, None] - levels) ** 2 / variances[:, None]
    # The trifle puts an odd night at a cut with the nearer level, so a fast one begins no slowdown.
    costs = np.minimum(misfits, MOST_MISFIT) + 1e-9 * misfits
    with_a_cut = np.zeros(len(levels))
    for night in range(1, len(levels)):
        so_far = costs[night - 1]
        # With `min`, this function takes 29% longer on 60 nights.
        with_a_cut[night] = so_far[so_far.argmin()] + COST_OF_A_CUT
        costs[night] += np.minimum(so_far, with_a_cut[night])
    cuts, level = [len(levels)], costs[-1].argmin()
    for night in reversed(range(1, len(levels))):
        if costs[night - 1, level] > with_a_cut[night]:
            cuts.append(night)
            level = costs[night - 1].argmin()
    found = _between([0, *reversed(cuts)], levels, variances)
    return _between(_with_erratic_nights(found, levels, variances), levels, variances)


def _between(cuts: list[int], levels: Floats, variances: Floats) -> list[Stretch]:
    return [
        Stretch(start, end, mean_level(levels[start:end], variances[start:end]))
        for start, end in pairwise(cuts)
    ]


def _with_erratic_nights(found: list[Stretch], levels: Floats, variances: Floats) -> list[int]:
    """The cuts. Slow nights can differ too much to fit one level, and are a stretch even so."""
    scores = (levels - level_of_each_night(found)) / np.sqrt(variances)
    gains = np.minimum(np.maximum(scores, 0) ** 2, MOST_MISFIT) - MOST_MISFIT / 3
    cuts = [0]
    for stretch, later in zip(found, [*found[1:], None], strict=True):
        # What is gained by cutting off none of its last nights, one, two, and so on.
        totals = np.cumsum([0, *gains[stretch.start + 1 : stretch.end][::-1]])
        earlier_end = stretch.end - int(totals.argmax())
        if later:
            cuts.append(earlier_end if later.level > stretch.level else stretch.end)
        else:
            cuts += [earlier_end, stretch.end] if totals.max() > COST_OF_A_CUT else [stretch.end]
    return cuts


def level_of_each_night(found: list[Stretch]) -> Floats:
    return np.repeat([each.level for each in found], [each.end - each.start for each in found])


def likeliest_onset(levels: Floats, variances: Floats, old: float, new: float) -> int:
    """The index of the night that is most likely within one night of the step from old to new."""
    old_misfits, new_misfits = (
        np.minimum((levels - level) ** 2 / variances, MOST_MISFIT) for level in (old, new)
    )
    new_misfits[(old_misfits == MOST_MISFIT) & (levels > old)] = 0  # slow nights can be erratic
    old_misfits[(old_misfits == MOST_MISFIT) & (levels < old)] = 0  # and broken ones fast
    gains = (old_misfits - new_misfits)[::-1].cumsum()[::-1]
    chances = np.exp((gains - gains.max()) / 2)
    return int(np.convolve(chances, [1, 1.05, 1])[1:-1].argmax())


def drift_start(
    nights: Integers, levels: Floats, variances: Floats, stairs: list[Stretch]
) -> int | None:
    """The index of the night on which a steady climb began, if that fits better than the stairs."""
    stepped, reach = level_of_each_night(stairs), np.sqrt(MOST_MISFIT * variances)
    levels = np.clip(levels, stepped - reach, stepped + reach)
    # A step can be put wherever the noise suits it, and each further one must earn that.
    least_misfit = ((levels - stepped) ** 2 / variances).sum() + 5 * (len(stairs) - 2)
    is_high = len(stairs) == 2 and stairs[1].level - stairs[0].level > HIGH_STEP
    best = None
    for start in range(1, len(levels) - SHORTEST_DRIFT + 1):
        climb = np.maximum(nights - nights[start] + 1, 0)
        slope, base = np.polyfit(climb, levels, 1, w=1 / np.sqrt(variances))
        misfit = ((levels - base - slope * climb) ** 2 / variances).sum()
        misfit += LEAD * (is_high or slope > STEEP_CLIMB)
        if misfit < least_misfit:
            least_misfit, best = misfit, start
    return best


@dataclass(frozen=True)
class Series:
    values: Floats  # one for each cluster that has the phase, in the order of time
    rows: Integers  # where those clusters stand among all
    nights: Integers  # the numbers of the nights with such clusters
    places: Integers  # for each cluster, the index of its night
    usual_s: float  # how long the phase takes

    @classmethod
    def of(cls, values: Floats, nights: Integers, usual_s: float) -> "Series":
        """From the value, or NaN, and the night of each cluster."""
        rows = np.flatnonzero(~np.isnan(values))
        is_first = np.diff(own := nights[rows], prepend=own[:1] - 1) > 0
        return cls(values[rows], rows, own[is_first], is_first.cumsum() - 1, usual_s)

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.places)

    @cached_property
    def spread(self) -> float:
        """From one cluster to the next."""
        return max(capped_spread(np.diff(self.values)) / sqrt(2), LEAST_SPREAD)

    @cached_property
    def levels(self) -> Floats:
        """Each night's mean, with its clusters held within two spreads of its (lower) median."""
        # The nights are set apart so that one sort orders each, five times as fast as `lexsort`.
        ordered = self.values[np.argsort(self.values + 1000 * self.places)]
        starts = self.counts.cumsum() - self.counts
        middle = ordered[starts + (self.counts - 1) // 2][self.places]
        held = np.clip(self.values, middle - 2 * self.spread, middle + 2 * self.spread)
        return np.bincount(self.places, held) / self.counts

    @cached_property
    def variances(self) -> Floats:
        """Of each night's level: that of its clusters' mean, and what whole nights add to it."""
        expected = self._least_variances(self.spread)
        if len(self.nights) < 3:
            return expected
        seen = capped_spread(np.diff(self.levels) / np.sqrt(expected[1:] + expected[:-1]))
        return expected + max(seen**2 - 1, 0) * median(expected)

    @cached_property
    def stretches(self) -> list[Stretch]:
        return stretches(self.levels, self.variances)

    def stretches_before(self, end: int) -> list[Stretch]:
        """As they were before the night with this index."""
        return stretches(self.levels[:end], self.variances[:end])

    @cached_property
    def excess(self) -> Floats:
        """For each cluster, how far it is above the median of its stretch."""
        cuts = np.searchsorted(self.places, [each.start for each in self.stretches[1:]])
        return np.concatenate([each - median(each) for each in np.split(self.values, cuts)])

    def scatter(self, *, apart: bool) -> tuple[Floats, float]:
        """As `variances`, but about the stretches, which is surer; and its degrees of freedom.

        With `apart`, the last night has a level of its own.
        """
        fitted = level_of_each_night(self.stretches)
        if apart:
            fitted[-1] = self.levels[-1]
        fitted_count = len(self.stretches) + apart
        cluster_freedom = max(len(self.values) - fitted_count, 1)
        night_freedom = max(len(self.nights) - fitted_count, 1)
        off = np.clip(self.values - fitted[self.places], -3 * self.spread, 3 * self.spread)
        expected = self._least_variances(max(sqrt(off @ off / cluster_freedom), LEAST_SPREAD))
        reach = 3 * np.sqrt(self.variances)
        seen = (np.clip(self.levels - fitted, -reach, reach) ** 2 / expected).sum() / night_freedom
        of_nights = 1 - 1 / max(seen, 1)  # the share that clusters do not explain
        freedom = 1 / ((1 - of_nights) ** 2 / cluster_freedom + of_nights**2 / night_freedom)
        return expected + max(seen - 1, 0) * median(expected), freedom

    def _least_variances(self, spread: float) -> Floats:
        of_a_night = LEAST_NIGHT_SPREAD**2 + (FIRST_NIGHT_SPREAD / len(self.nights)) ** 2
        return spread**2 / self.counts + of_a_night

    def spells(self, chosen: Flags) -> tuple[float, float]:
        """The variance of slow and fast spells that last for days, and the error of that figure.

        It shows in how alike neighbouring nights are, among those that are chosen.
        """
        levels, reach = self.levels[chosen], 3 * np.sqrt(self.variances[chosen])
        off = np.clip(levels - median(levels), -reach, reach)
        off -= off.mean()
        scale = len(off) * LINGERING
        return float(off[1:] @ off[:-1]) / scale, float(off @ off) / scale / sqrt(len(off))
