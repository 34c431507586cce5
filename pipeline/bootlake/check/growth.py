"""Whether a phase that has grown longer is slower.

Add-ons are installed side by side, so the end of a phase need not wait for its start. The phase
then grows if its start comes earlier, or if what its end does wait for comes later. A *leader* is
an earlier milestone from which the end is as far as it always was.

Say that a, b and c come after 10, 45 and 58 s. In none of these cases is `b -> c` slower:

| a   | b  | c   | Why                                                                        |
| --- | -- | --- | -------------------------------------------------------------------------- |
| 10  | 20 | 58  | It begins early, and ends as usual.                                        |
| 2   | 20 | 50  | It begins early, and c goes by its leader a.                               |
| 36  | 45 | 84  | It inherits the slowdown of its leader a.                                  |
| 100 | 45 | 113 | It only waits for another: c comes 13 s after whichever of the two is last. |
"""

from dataclasses import dataclass
from functools import cached_property
from math import expm1, sqrt

import numpy as np

from bootlake.check.chain import STEADY, TOGETHER, Bootstraps, Chain, Phase
from bootlake.check.detector import LEAST_EFFECT, LEAST_EFFECT_S, SHORTEST_S, Step
from bootlake.check.statistics import Floats, Integers, core_spread, median, row_medians

_LITTLE = 1 / 4  # of the time that a phase has gained
_NEAR_NIGHTS, _NEAR_CLUSTERS = 3, 5  # show how things stood just before it grew, and just after
_SAME_FAULT_NIGHTS = 7
_LEAST_FOR_SLACK = 14  # clusters


@dataclass(frozen=True)
class Growth:
    clusters: Bootstraps
    chain: Chain
    phase: Phase
    step: Step

    @cached_property
    def added_s(self) -> float:
        return self._move(self.clusters.seconds(self.phase))

    @property
    def ends_at_s(self) -> float:
        return median(self._ends[self.step.now])

    @property
    def is_slower(self) -> bool:
        if self.added_s < self.phase.least_s or self._only_waits_for_another():
            return False
        return not (self._begins_early() and (self._ends_as_usual() or self._goes_by_a_leader()))

    def inherits(self, earlier: "Growth") -> bool:
        """Whether it only waits for that slowdown. Of two that overlap, the chain's counts."""
        is_over_side = self.phase in self.chain.phases and earlier.phase in self.chain.sides
        if not self.begins_with(earlier) or (is_over_side and self.overlaps(earlier)):
            return False
        late = (each for each in self._leaders if self._move_at_onset(each) > self.added_s / 2)
        return any((earlier._ends <= times)[self.step.now].mean() > 0.5 for times in late)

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
        """Whether its start came early just as it grew. A speed-up at another time is no excuse."""
        gain_s, new_gain_s = -self._move(self._starts), -self._move_at_onset(self._starts)
        return (
            gain_s > max(2 * self._spread(self._starts), LEAST_EFFECT_S) and new_gain_s > gain_s / 2
        )

    def _ends_as_usual(self) -> bool:
        """If the end has come earlier too, the whole cluster is quicker, and this phase slower.

        But not if the two used to race, for then the end never waited for the start.
        """
        is_older = self.clusters.column("night") < self.step.since
        was_a_race = (self._ends < self._starts)[is_older].mean() > 1 - STEADY
        end_s = self._move(self._ends)
        noise_s = min(2 * self._spread(self._ends), -self._move(self._starts) * _LITTLE)
        return abs(end_s) < max(LEAST_EFFECT_S, noise_s) or bool(was_a_race and end_s < 0)

    def _goes_by_a_leader(self) -> bool:
        """Whether one is not late, and the end has always followed it more closely than the start.

        A speed-up of all earlier phases leaves some milestone at the old distance by chance.
        """
        if len(self.step.before) < _LEAST_FOR_SLACK:
            return False
        on_time = [times for times in self._leaders if self._move(times) < self.added_s * _LITTLE]
        return bool(on_time) and min(map(self._slack, on_time)) <= self._slack(self._starts)

    def _slack(self, times: Floats) -> float:
        """By how many milliseconds the end's distance from them varied, on a usual host."""
        return round(1000 * self._spread((self._ends - times) / self._paces))

    @cached_property
    def _paces(self) -> Floats:
        """For each cluster, how many times their usual length most of the chain's phases took."""
        phases = self.chain.phases or [self.phase]
        seconds = np.maximum([self.clusters.seconds(each) for each in phases], SHORTEST_S)
        paces = row_medians(seconds.T / row_medians(seconds[:, self.step.before]))
        return np.nan_to_num(paces, nan=1)

    @cached_property
    def _leaders(self) -> list[Floats]:
        """The times of each."""
        if self.phase.is_step:  # the times of steps are lengths
            return []
        names = {"start", *(each.end for each in (*self.chain.phases, *self.chain.sides))}
        others = map(self.clusters.times, names - set(self.phase))
        return [times for times in others if self._is_unchanged(self._ends - times)]

    def _is_unchanged(self, gaps: Floats) -> bool:
        """Against the phase's growth, and against their own length."""
        before, now = self.step.before, self.step.now
        if any((gaps[rows] >= 0).mean() < TOGETHER for rows in (before, now)):
            return False
        move_s, error_s = (
            self._move(gaps),
            self._spread(gaps) * sqrt(1 / len(before) + 1 / len(now)),
        )
        most_s = median(_known(gaps[before])) * expm1(LEAST_EFFECT) + self.phase.least_s
        return max(abs(move_s), error_s) < self.added_s * _LITTLE and move_s < most_s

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

    def _move_at_onset(self, seconds: Floats) -> float:
        """Likewise, from the last nights before the phase grew to the first ones after."""

        def nearest(rows: Integers) -> float:
            rows = rows[~np.isnan(seconds[rows])]
            nights = self.clusters.column("night")[rows]
            is_near = np.abs(nights - nights[0]) < _NEAR_NIGHTS
            return median(seconds[rows[: max(is_near.sum(), _NEAR_CLUSTERS)]])

        return nearest(self.step.now) - nearest(self.step.before[::-1])

    def _spread(self, seconds: Floats) -> float:
        """By how much one cluster used to differ by chance."""
        before = _known(seconds[self.step.before])
        return core_spread(before - median(before))


def _known(seconds: Floats) -> Floats:
    return seconds[~np.isnan(seconds)]
