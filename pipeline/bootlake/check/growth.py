"""Whether a phase that has grown longer is slower.

Add-ons are installed side by side, so the end of a phase need not wait for its start. The phase
then grows if its start comes earlier, or if what its end does wait for comes later. A *leader* is
an earlier milestone from which the end is as far as it always was.
"""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np

from bootlake.check.chain import STEADY, TOGETHER, Bootstraps, Chain, Phase
from bootlake.check.detector import LEAST_EFFECT_S, SHORTEST_S, Step
from bootlake.check.statistics import Floats, core_spread, median, row_medians

_LAST_NIGHTS, _LAST_CLUSTERS = 3, 5  # show how things stood just before it grew
_SAME_FAULT_NIGHTS = 7
_LEAST_FOR_SLACK = 14  # clusters


@dataclass(frozen=True)
class Growth:
    clusters: Bootstraps
    chain: Chain
    phase: Phase
    step: Step

    @cached_property
    def seconds(self) -> float:
        return self._move(self.clusters.seconds(self.phase))

    @property
    def ends_at_s(self) -> float:
        return median(self._ends[self.step.now])

    @property
    def is_slower(self) -> bool:
        if self.seconds < self.phase.least_s or self._only_waits_for_another():
            return False
        return not (self._begins_early() and (self._ends_as_usual() or self._goes_by_a_leader()))

    def inherits(self, earlier: "Growth") -> bool:
        """Whether it only waits for that slowdown. Of two that overlap, the chain's counts."""
        is_over_side = self.phase in self.chain.phases and earlier.phase in self.chain.sides
        if not self.begins_with(earlier) or (is_over_side and self.overlaps(earlier)):
            return False
        return any((earlier._ends <= times)[self.step.now].mean() > 0.5 for times in self._leaders)

    def begins_with(self, other: "Growth") -> bool:
        """On about the same night, and in some of the same clusters."""
        is_as_old = abs(self.step.since - other.step.since) <= _SAME_FAULT_NIGHTS
        return is_as_old and bool(np.intersect1d(self.step.now, other.step.now).size)

    def overlaps(self, other: "Growth") -> bool:
        """Whether the two phases used to run at the same time."""
        starts, ends = zip(self._usual_span(), other._usual_span(), strict=True)
        return max(starts) < min(ends)

    def _only_waits_for_another(self) -> bool:
        """Whether a milestone from before its start now lies in it, and the rest is as long."""
        latest = self._starts
        for times in map(self.clusters.times, self.chain.usual_ends):
            was_before = (times <= self._starts)[self.step.before].mean() > 0.5
            is_inside = ((self._starts < times) & (times < self._ends))[self.step.now].mean() > 0.5
            if was_before and is_inside:
                latest = np.fmax(latest, times)
        if latest is self._starts:
            return False
        rest = self._ends - latest
        return self._move(rest) < max(self.phase.least_s, 2 * self._spread(rest))

    def _begins_early(self) -> bool:
        """Whether its start came early just as it grew. An older speed-up excuses nothing."""
        starts, before = self._starts, self.step.before
        nights = self.clusters.column("night")[before]
        count = (nights >= np.unique(nights)[-_LAST_NIGHTS:][0]).sum()
        last = before[-max(count, _LAST_CLUSTERS) :]
        is_new = median(starts[self.step.now]) - median(starts[last]) < self._move(starts) / 2
        return is_new and self._move(starts) < -max(2 * self._spread(starts), LEAST_EFFECT_S)

    def _ends_as_usual(self) -> bool:
        """If the end has come earlier too, the whole cluster is quicker, and this phase slower.

        But not if the two used to race, for then the end never waited for the start.
        """
        is_older = self.clusters.column("night") < self.step.since
        was_a_race = (self._ends < self._starts)[is_older].mean() > 1 - STEADY
        end_s = self._move(self._ends)
        noise_s = min(2 * self._spread(self._ends), -self._move(self._starts) / 4)
        return abs(end_s) < max(LEAST_EFFECT_S, noise_s) or bool(was_a_race and end_s < 0)

    def _goes_by_a_leader(self) -> bool:
        """Whether one is not late, and the end has always followed it more closely than the start.

        A speed-up of all earlier phases leaves some milestone at the old distance by chance.
        """
        if len(self.step.before) < _LEAST_FOR_SLACK:
            return False
        on_time = [times for times in self._leaders if self._move(times) < self.seconds / 4]
        return any(self._slack(times) <= self._slack(self._starts) for times in on_time)

    def _slack(self, times: Floats) -> float:
        """How loosely the end used to follow these times, on a host of the usual speed."""
        return round(self._spread((self._ends - times) / self._paces), 3)

    @cached_property
    def _paces(self) -> Floats:
        """For each cluster, how many times their usual length most of the chain's phases took."""
        phases = self.chain.phases or [self.phase]
        seconds = np.maximum([self.clusters.seconds(each) for each in phases], SHORTEST_S)
        paces = row_medians(seconds.T / row_medians(seconds[:, self.step.before]))
        return np.nan_to_num(paces, nan=1)

    @cached_property
    def _leaders(self) -> list[Floats]:
        """The times of each. One must show its distance to within a quarter of the growth."""
        if self.phase.is_step:  # the times of steps are lengths
            return []
        names = {"start", *(each.end for each in (*self.chain.phases, *self.chain.sides))}
        before, now, found = self.step.before, self.step.now, []
        for times in map(self.clusters.times, names - set(self.phase)):
            gaps = self._ends - times
            if all((gaps[rows] >= 0).mean() >= TOGETHER for rows in (before, now)):
                error_s = self._spread(gaps) * sqrt(1 / len(before) + 1 / len(now))
                if max(abs(self._move(gaps)), error_s) < self.seconds / 4:
                    found.append(times)
        return found

    @cached_property
    def _starts(self) -> Floats:
        return self.clusters.times(self.phase.start)

    @cached_property
    def _ends(self) -> Floats:
        return self.clusters.times(self.phase.end)

    def _usual_span(self) -> tuple[float, float]:
        end = median(self._ends[self.step.before])
        return end - median((self._ends - self._starts)[self.step.before]), end

    def _move(self, seconds: Floats) -> float:
        """By how much their median has risen."""
        return median(_known(seconds[self.step.now])) - median(_known(seconds[self.step.before]))

    def _spread(self, seconds: Floats) -> float:
        """By how much one cluster used to differ by chance."""
        before = _known(seconds[self.step.before])
        return core_spread(before - median(before))


def _known(seconds: Floats) -> Floats:
    return seconds[~np.isnan(seconds)]
