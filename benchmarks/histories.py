"""Made-up timings of one CI job, as numbers, with the noise that real jobs have.

A job has 20 phases of 1 to 30 s, which vary by 5% to 30% from cluster to cluster. On top of that
each cluster's host varies by 10%, each night by 3%, and each phase by 2% a night. Three phases
retry in a fifth of the clusters. Of all clusters 1.5% have a bad host, and 1.5% stall in one phase,
both at two to five times the usual. A third of the jobs rest at weekends.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bootlake.check.detector import History
from bootlake.check.statistics import Floats, Integers

PHASE_COUNT, RETRYING_COUNT = 20, 3
TARGET = 9  # the phase that changes. It takes 4 to 20 s, and varies by 15%.
QUIET_NIGHTS = 40  # by the calendar, before night 0


@dataclass(frozen=True)
class Noise:
    freedom: int | None = None  # Student's t, in the place of the normal distribution
    stall_share: float = 0  # of all phases of all clusters, besides the 1.5%
    spell_spread: float = 0  # of slow and fast spells, of which 80% is left a night later
    is_uneven: bool = False  # a third of the clusters never ran, and 5% of the phases are lacking


class Change(NamedTuple):
    """From night 0 on."""

    factor: float = 1
    growth: float = 0  # each night
    share: float = 1  # of the clusters
    is_general: bool = False  # in every phase
    fixed_after: int | None = None  # nights with runs


@dataclass(frozen=True)
class Job:
    seconds: Floats  # [cluster, phase]
    nights: Integers
    luck: Floats  # for each cluster, from 0 to 1: a change of some share hits those below it

    def night(self, number: int) -> int:
        """The first night with runs from night 0 on is number 1, and the one before it number 0."""
        nights = np.unique(self.nights)
        return int(nights[np.searchsorted(nights, 0) + number - 1])

    def changed(self, change: Change) -> "Job":
        is_hit = (self.nights >= 0) & (self.luck < change.share)
        if change.fixed_after:
            is_hit &= self.nights <= self.night(change.fixed_after)
        factors = change.factor * (1.0 + change.growth) ** (self.nights - self.night(1) + 1)
        seconds = self.seconds.copy()
        phases = slice(None) if change.is_general else slice(TARGET, TARGET + 1)
        seconds[is_hit, phases] *= factors[is_hit, None]
        return replace(self, seconds=seconds)

    def until(self, number: int) -> History:
        """As `check` sees it on that night."""
        rows = self.nights <= self.night(number)
        return History(self.seconds[rows], self.nights[rows], np.ones(PHASE_COUNT, bool))

    def at_the_gate(self, run_count: int) -> History:
        """Ten nights of history, and some clusters of night 1."""
        rows = np.flatnonzero((self.nights >= self.night(-9)) & (self.nights <= self.night(1)))
        rows = rows[: (self.nights[rows] < 0).sum() + run_count]
        return History(self.seconds[rows], self.nights[rows], np.ones(PHASE_COUNT, bool))


def job(seed: int, runs_a_night: int, noise: Noise = Noise()) -> Job:
    rng = np.random.default_rng([runs_a_night, seed])
    days = np.arange(-QUIET_NIGHTS, 50)
    if rng.random() < 1 / 3:
        days = days[(days + rng.integers(7)) % 7 >= 2]
    places = np.repeat(np.arange(len(days)), runs_a_night)
    shape = len(places), PHASE_COUNT

    def draw(*size: int) -> Floats:
        return rng.standard_t(noise.freedom, size) if noise.freedom else rng.normal(size=size)

    usual_s = 30 ** rng.random(PHASE_COUNT)
    spreads = rng.uniform(0.05, 0.3, PHASE_COUNT)
    usual_s[TARGET], spreads[TARGET] = rng.uniform(4, 20), 0.15
    spells = draw(len(days), PHASE_COUNT)
    for night in range(1, len(days)):
        spells[night] = 0.6 * spells[night] + 0.8 * spells[night - 1]
    by_night = 0.03 * draw(len(days), 1) + 0.02 * draw(len(days), PHASE_COUNT)
    by_night += noise.spell_spread * spells
    seconds = usual_s * np.exp(spreads * draw(*shape) + 0.1 * draw(shape[0], 1) + by_night[places])

    for phase in range(PHASE_COUNT - RETRYING_COUNT, PHASE_COUNT):
        seconds[rng.random(shape[0]) < 0.2, phase] += usual_s[phase] * rng.uniform(0.5, 2)
    for row in np.flatnonzero(rng.random(shape[0]) < 0.03):
        phases = slice(None) if rng.random() < 0.5 else rng.integers(PHASE_COUNT)
        seconds[row, phases] *= rng.uniform(2, 5)
    stalls = rng.random(shape) < noise.stall_share
    seconds[stalls] *= rng.uniform(2, 5, stalls.sum())

    luck, ran = rng.random(shape[0]), np.ones(shape[0], bool)
    if noise.is_uneven:
        seconds[rng.random(shape) < 0.05] = np.nan
        ran = rng.random(shape[0]) < 2 / 3
    return Job(seconds[ran], days[places][ran], luck[ran])
