"""One phase's history, night by night, and how much it varies by itself.

The values are logarithms of durations, so a difference of 0.1 is about 10%.
"""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np

from bootlake.check.significance import Flags, Floats, Integers
from bootlake.check.spreads import capped_spread, median
from bootlake.check.stretches import Stretch, level_of_each_night, stretches

LEAST_SPREAD, LEAST_NIGHT_SPREAD = 0.01, 0.02
FIRST_NIGHT_SPREAD = 0.1  # assumed on top of that, and shared out as nights come
LINGERING = 0.8  # how much of a slow spell is left a night later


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
        numbers, places = np.unique(nights[rows], return_inverse=True)
        return cls(values[rows], rows, numbers, places, usual_s)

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
        ordered = self.values[np.lexsort((self.values, self.places))]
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
