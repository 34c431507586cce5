"""A cohort's phases in each of its clusters: which have become slower, and what is usual."""

from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np

from bootlake.check.chain import STEADY, Bootstraps, Chain, Phase
from bootlake.check.detector import (
    ALL,
    CLUSTERS_ALPHA,
    LEAST_CLUSTERS,
    LEAST_EFFECT_S,
    History,
    Step,
    slowdowns,
)
from bootlake.check.rises import is_one_change
from bootlake.check.statistics import Flags, Floats, Integers, core_spread, median


@dataclass(frozen=True)
class Phases:
    """Its tables have a row for each cluster, in the order of time, and a column for each phase."""

    clusters: Bootstraps
    chain: Chain
    is_gate: bool

    @cached_property
    def all(self) -> list[Phase]:
        return [*self.chain.phases, *self.chain.sides]

    @cached_property
    def in_chain(self) -> Flags:
        return np.arange(len(self.all)) < len(self.chain.phases)

    @cached_property
    def seconds(self) -> Floats:
        """NaN where a cluster lacks the phase, or is older than `slower` looks back."""
        is_old = self.clusters.column("is_old")
        columns = [np.where(is_old, np.nan, self.clusters.seconds(phase)) for phase in self.all]
        return np.array(columns).reshape(len(columns), len(self.clusters)).T

    @cached_property
    def nights(self) -> Integers:
        return self.clusters.column("night").astype(np.int64)

    @cached_property
    def is_recent(self) -> Flags:
        """On a night off, the last one with runs stands in."""
        return self.nights >= min(self.nights.max(initial=np.iinfo(np.int64).min), 0)

    @cached_property
    def counts(self) -> tuple[Integers, Integers]:
        """For each phase, the recent clusters that went through it, and the earlier ones."""
        known = ~np.isnan(self.seconds)
        return known[self.is_recent].sum(axis=0), known[~self.is_recent].sum(axis=0)

    @cached_property
    def judged(self) -> list[int]:
        """The phases that have enough clusters, on two nights or more."""
        found = []
        for column, (recent, earlier) in enumerate(zip(*self.counts, strict=True)):
            nights = self.nights[~np.isnan(self.seconds[:, column])]
            are_enough = (
                earlier >= LEAST_CLUSTERS
                or (len(self.all) + 1) / comb(recent + earlier, earlier) < CLUSTERS_ALPHA
            )
            if are_enough and nights[0] != nights[-1] and (recent or not self.is_gate):
                found.append(column)
        return found

    @cached_property
    def steps(self) -> dict[int, Step]:
        """The slowdowns that stand, by the column of their phase, or `ALL`. That comes first."""
        return self.steps_at(least_alpha=0)

    def steps_at(self, least_alpha: float) -> dict[int, Step]:
        """Likewise, if the test of nights may always risk this much."""
        if not (judged := self.judged):
            return {}
        history = History(self.seconds[:, judged], self.nights, self.in_chain[judged])
        are_steps = self.all[0].is_step
        found = slowdowns(
            history, is_gate=self.is_gate, are_steps=are_steps, least_alpha=least_alpha
        )
        return {
            ALL if place == ALL else judged[place]: step
            for place, step in sorted(found.items())
            if not is_one_change(self.clusters.where(step.now).rows)
            and (place == ALL or self._is_slower(self.all[judged[place]], step))
        }

    def _is_slower(self, phase: Phase, step: Step) -> bool:
        seconds = self.clusters.seconds(phase)
        growth_s = median(seconds[step.now]) - median(seconds[step.before])
        return growth_s >= phase.least_s and not (
            self._only_begins_early(phase, step) or self._only_waits_for_another(phase, step)
        )

    def _only_waits_for_another(self, phase: Phase, step: Step) -> bool:
        """Whether a milestone from before its start now lies in it, and the rest is as long."""
        starts, ends = map(self.clusters.times, phase)
        latest = starts
        for times in map(self.clusters.times, self.chain.usual_ends):
            was_before = (times <= starts)[step.before].mean() > 0.5
            if was_before and ((starts < times) & (times < ends))[step.now].mean() > 0.5:
                latest = np.fmax(latest, times)
        if latest is starts:
            return False
        rest = ends - latest
        usual_s = median(rest[step.before])
        noise_s = 2 * core_spread(rest[step.before] - usual_s)
        return median(rest[step.now]) - usual_s < max(phase.least_s, noise_s)

    def _only_begins_early(self, phase: Phase, step: Step) -> bool:
        """Whether the milestone before it now comes early, and its end at the usual time."""

        def move(milestone: str) -> tuple[float, float]:
            """How much later it comes, and how much one cluster differs by chance."""
            times = self.clusters.times(milestone)
            usual = median(times[step.before])
            return median(times[step.now]) - usual, 2 * core_spread(times[step.before] - usual)

        (start_s, start_noise_s), (end_s, end_noise_s) = map(move, phase)
        # If the end has come earlier too, then the whole cluster is quicker, and this phase slower.
        is_end_usual = abs(end_s) < max(LEAST_EFFECT_S, min(end_noise_s, -start_s / 4))
        # But not if the two used to race, for then the end never waited for the start.
        gaps = self.clusters.times(phase.end) - self.clusters.times(phase.start)
        was_a_race = (gaps[self.nights < step.since] < 0).mean() > 1 - STEADY
        is_early = start_s < -max(start_noise_s, LEAST_EFFECT_S)
        return is_early and (is_end_usual or bool(was_a_race and end_s < 0))

    def usual(self, phase: Phase | None = None) -> Bootstraps:
        """The clusters that show what is usual for a phase: those from before it became slower.

        Otherwise they are the baseline or, if that lacks the phase, the recent ones. For any other
        stretch of time, such as the total, a slowdown of any phase counts.
        """
        own = self._columns.get(phase)
        steps = self.steps.values() if own is None else [self.steps.get(own) or self.steps.get(ALL)]
        step = min(filter(None, steps), key=lambda each: each.since, default=None)
        before = [self.clusters.where(step.before)] if step else []
        fitting = (
            each
            for each in (*before, *self._periods)
            if (each.median_s(phase) is not None if phase else each.medians)
        )
        return next(fitting, self.clusters)

    @cached_property
    def _columns(self) -> dict[Phase | None, int]:
        return {phase: column for column, phase in enumerate(self.all)}

    @cached_property
    def _periods(self) -> list[Bootstraps]:
        bootstraps = self.clusters.having("is_bootstrap")
        return [bootstraps.of_period("baseline"), bootstraps.of_period("recent")]
