"""A cohort's phases in each of its clusters: which have become slower, and what is usual."""

from dataclasses import dataclass
from functools import cached_property
from math import comb, exp

import numpy as np

from bootlake.check.chain import Bootstraps, Chain, Phase, median_of
from bootlake.check.detector import (
    ALL,
    CLUSTERS_ALPHA,
    LEAST_CLUSTERS,
    LEAST_EFFECT,
    History,
    Step,
    slowdowns,
    sound_clusters,
)
from bootlake.check.growth import Growth
from bootlake.check.rises import is_one_change
from bootlake.check.statistics import Flags, Floats, Integers, median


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
        steps = {
            ALL if place == ALL else judged[place]: step
            for place, step in sorted(found.items())
            if not is_one_change(self.clusters.where(step.now).rows)
        }
        grown = {column: self.growth(column, steps[column]) for column in steps.keys() - {ALL}}
        slower: dict[int, Growth] = {}
        for column, own in sorted(grown.items(), key=lambda each: (each[1].ends_at_s, each[0])):
            if own.is_slower and not any(own.inherits(other) for other in slower.values()):
                slower[column] = own
        return {column: step for column, step in steps.items() if column == ALL or column in slower}

    def growth(self, column: int, step: Step) -> Growth:
        return Growth(self.clusters, self.chain, self.all[column], step)

    def usual(self, phase: Phase | None = None) -> Bootstraps:
        """The clusters that show what is usual for a phase: those from before it became slower.

        Otherwise they are the baseline or, if that lacks the phase, the recent ones. A slowdown
        that was fixed is not usual either. For any other stretch of time, such as the total, a
        slowdown of any phase counts.
        """
        own = self._columns.get(phase)
        steps = self.steps.values() if own is None else [self.steps.get(own) or self.steps.get(ALL)]
        step = min(filter(None, steps), key=lambda each: each.since, default=None)
        before = [self.clusters.where(step.before)] if step else []
        fixed = self._fixed.values() if own is None else filter(None, [self._fixed.get(own)])
        fitting = (
            each
            for each in (*before, *fixed, *self._periods)
            if (each.median_s(phase) is not None if phase else each.medians)
        )
        return next(fitting, self.clusters)

    @cached_property
    def _fixed(self) -> dict[int, Bootstraps]:
        """Where most of the baseline had a slowdown that is over: the last nights without it."""
        found, baseline = {}, self._periods[0]
        night_count = len(np.unique(baseline.column("night")))
        last_two = [self.seconds[self.nights == night] for night in np.unique(self.nights)[-2:]]
        for column in self.judged:
            phase, seconds = self.all[column], self.seconds[:, column]
            most_s = (baseline.median_s(phase) or 0) / exp(LEAST_EFFECT)
            if any((median_of(night[:, column]) or np.inf) < most_s for night in last_two):
                rows = sound_clusters(seconds, self.nights)
                rows = rows[~self.is_recent[rows]]
                rows = rows[np.isin(self.nights[rows], np.unique(self.nights[rows])[-night_count:])]
                if len(rows) and median(seconds[rows]) < most_s:
                    found[column] = self.clusters.where(rows)
        return found

    @cached_property
    def _columns(self) -> dict[Phase | None, int]:
        return {phase: column for column, phase in enumerate(self.all)}

    @cached_property
    def _periods(self) -> list[Bootstraps]:
        bootstraps = self.clusters.having("is_bootstrap")
        return [bootstraps.of_period("baseline"), bootstraps.of_period("recent")]
