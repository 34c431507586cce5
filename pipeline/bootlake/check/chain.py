"""When a cohort's bootstraps reached their milestones, and which of those make its chain.

A landmark is in the chain if 80% of the clusters reach it, it keeps its order in 95% of them, and
its median is 0.5 s after that of the one before. Otherwise phases would last 4 ms, or be negative.
Those that failed have no say, if most clusters reach it. Any other landmark that a tenth of the
clusters reach ends a phase beside the chain. So does one that another has become slow enough to
fall behind: a phase between the two would have no past, and could not show that slowdown.

A milestone is *due* in a cluster that has gone on to a later one, or has logged for 1.25 times its
95th percentile. It is *expected* if three clusters reached it, and these are 80% of those in which
it was due. An expected one is missed where it was due, or where the cluster ended fatally.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bootlake.check.statistics import Flags, Floats, Integers, median, p95
from bootlake.components import MILESTONE_FAMILIES, NO_LANDMARKS, NODE_FAMILIES
from bootlake.schema import Row

USUAL, STEADY, TOGETHER = 0.8, 0.95, 0.9  # shares of clusters
LEAST_PHASE_S = 0.5
LEAST_OF_NODES_S = 2.0  # objects have whole seconds, and a kubelet looks at its pods once a second
LEAST_OF_A_STEP_S = 3.0
STEP = "step:"  # starts the end of a `Phase` that stands for a step, and begins at `start`
END = "end"  # stands for the end of the total time
_SINCE_MINOR = {each.family: each.since_minor for each in MILESTONE_FAMILIES}
# The numbers and flags of `_cases`, and its rows as `row`. To choose among thousands of clusters by
# these, and not row by row, saves 3% of `show`.
Columns = Mapping[str, NDArray[Any]]


class Phase(NamedTuple):
    start: str
    end: str

    @property
    def is_step(self) -> bool:
        return self.end.startswith(STEP)

    @property
    def least_s(self) -> float:
        """Less than this, in its length or in a change of that, means nothing."""
        if self.is_step:
            return LEAST_OF_A_STEP_S
        return LEAST_OF_NODES_S if any(map(is_of_nodes, self)) else LEAST_PHASE_S


def is_of_nodes(milestone: str) -> bool:
    return milestone.partition(":")[0] in NODE_FAMILIES


def since_minor(milestone: str) -> int:
    """The first minor version whose log can show it."""
    return _SINCE_MINOR.get(milestone.partition(":")[0], 0)


def is_landmark(milestone: str) -> bool:
    return not milestone.startswith(NO_LANDMARKS)


def median_of(seconds: Floats) -> float | None:
    known = seconds[~np.isnan(seconds)]
    return median(known) if len(known) else None


@dataclass(frozen=True)
class Bootstraps:
    """Some of a cohort's clusters, as rows of `_cases`, with the times of their milestones."""

    places: Integers  # where they stand in the arrays below, which are the whole cohort's
    columns: Columns
    reached: Mapping[str, Floats]  # by milestone; NaN if it was not
    # By a family of nodes and by a single milestone, whether each `place` cannot show it.
    unobserved: Mapping[str, Flags] = field(default_factory=dict)
    other_times: Mapping[str, Floats] = field(default_factory=dict)  # of each `STEP`, and `END`

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def rows(self) -> list[Row]:
        return list(self.column("row"))

    def column(self, name: str) -> NDArray[Any]:
        """A cohort with only builds has no columns."""
        return self.columns[name][self.places] if self.columns else np.zeros(0, bool)

    def among(self, rows: Iterable[Row]) -> "Bootstraps":
        return replace(self, places=np.array([row["place"] for row in rows], np.int64))

    def where(self, chosen: Flags | Integers) -> "Bootstraps":
        return replace(self, places=self.places[chosen])

    def having(self, flag: str) -> "Bootstraps":
        return self.where(self.column(flag))

    def of_period(self, period: str) -> "Bootstraps":
        return self.having(f"is_{period}")

    def times(self, milestone: str) -> Floats:
        if milestone in self.reached:
            return self.reached[milestone][self.places]
        if milestone in self.other_times:
            return self.other_times[milestone][self.places]
        return np.full(len(self), 0.0 if milestone == "start" else np.nan)

    def seconds(self, phase: Phase) -> Floats:
        """NaN unless a cluster reached both its ends, and in this order."""
        seconds = np.round(self.times(phase.end) - self.times(phase.start), 6)
        return np.where(seconds >= 0, seconds, np.nan)

    def lacking(self, *milestones: str) -> list[Row]:
        """Those that lack any of them, though their kinds of log would show it."""
        lacks = np.zeros(len(self), bool)
        for name in milestones:
            lacks |= np.isnan(self.times(name)) & self.observes(name)
        return self.where(lacks).rows

    def median_s(self, phase: Phase | None) -> float | None:
        return median_of(self.seconds(phase)) if phase else None

    def can_log(self, milestone: str) -> Flags:
        return (self._minor_versions >= since_minor(milestone)) & self.observes(milestone)

    def observes(self, milestone: str) -> Flags:
        """Whether each has the kind of log that would show it."""
        has_logs = np.ones(len(self), bool)
        for name in (milestone, milestone.partition(":")[0]):
            if name in self.unobserved:
                has_logs &= ~self.unobserved[name][self.places]
        return has_logs

    @cached_property
    def medians(self) -> dict[str, float]:
        found = {name: median_of(self.times(name)) for name in self.reached}
        return {name: seconds for name, seconds in found.items() if seconds is not None}

    def in_order(self) -> list[str]:
        """The milestones that any of them reached: the landmarks first, by their median times."""
        return sorted(self.medians, key=lambda n: (not is_landmark(n), self.medians[n], n))

    @cached_property
    def _minor_versions(self) -> Floats:
        return self.column("minor_version")


class Chain(NamedTuple):
    phases: Sequence[Phase] = ()  # end to end, from `start`
    # Each of these ends at a milestone that only some clusters have, or that races with another.
    sides: Sequence[Phase] = ()
    usual_ends: Sequence[str] = ()  # those of both kinds that most clusters reach, in their order


def pinned_chain(ends: Sequence[str]) -> Chain:
    return Chain([Phase(*pair) for pair in pairwise(["start", *ends])], usual_ends=ends)


def chain_of(
    bootstraps: Bootstraps, earlier: Bootstraps, recent: Bootstraps, history: Bootstraps
) -> Chain:
    """`earlier` are those before last night. What is usual among them is usual, come what may.

    But the chain leaves out a milestone whose kind of log the `recent` ones no longer have.
    """
    shares, earlier_shares = _shares(bootstraps), _shares(earlier)
    usual = {name for each in (shares, earlier_shares) for name in each if each[name] >= USUAL}
    if recent:
        usual = {name for name in usual if recent.observes(name.partition(":")[0]).any()}
    names = [name for name in bootstraps.in_order() if name in shares or name in usual]
    times = np.array([bootstraps.times(name) for name in ("start", *names)], np.float32)
    medians = np.array([0, *(bootstraps.medians[name] for name in names)])

    def can_begin(starts: slice, end: int) -> Flags:
        """Whether each comes steadily before the end, and far enough before it."""
        gaps = times[end] - times[starts]
        is_steady = (gaps >= 0).sum(axis=1) >= STEADY * np.maximum((~np.isnan(gaps)).sum(axis=1), 1)
        least_s = Phase("start", names[end]).least_s
        return np.asarray(is_steady & (medians[starts] + least_s <= medians[end]))

    def fell_behind(start: int, end: int) -> bool:
        """Whether the end was once a fifth earlier than now, and then mostly before the start."""
        own, other = history.times(names[end]), history.times(names[start])
        was_early = own < 0.8 * medians[end]
        count = (was_early & (own < other)).sum()
        return bool(count > max(was_early.sum() / 2, (1 - STEADY) * len(own)))

    names, ends, sides = ["start", *names], [0], list[Phase]()
    for end in range(1, len(names)):
        if names[end] in usual and can_begin(slice(ends[-1], ends[-1] + 1), end):
            while fell_behind(ends[-1], end):
                sides.append(Phase(names[ends[-2]], names[ends.pop()]))
            ends.append(end)
            continue
        gaps = (times[end] - times[:end])[:, ~np.isnan(times[end])]
        # What always comes in the same moment as another milestone needs no phase of its own.
        is_together = np.abs(gaps[1:]) < Phase("start", names[end]).least_s
        companions = (np.flatnonzero(is_together.mean(axis=1) >= TOGETHER) + 1).tolist()
        if not all(fell_behind(each, end) for each in companions):
            continue
        fits = can_begin(slice(end), end) & ((~np.isnan(gaps)).mean(axis=1) >= TOGETHER)
        latest_first = sorted(np.flatnonzero(fits).tolist(), key=lambda start: -medians[start])
        start = next((each for each in latest_first if not fell_behind(each, end)), None)
        if start is not None:
            sides.append(Phase(names[start], names[end]))
    phases = [Phase(names[start], names[end]) for start, end in pairwise(ends)]
    usual &= {phase.end for phase in (*phases, *sides)}
    return Chain(phases, sides, [name for name in names if name in usual])


def _shares(bootstraps: Bootstraps) -> dict[str, float]:
    """For each landmark that is usual or at least not rare, the share of clusters that reach it.

    A cluster that never came up has no say, and nor has a version that cannot log the milestone.
    One that lacks a kind of log has, or the phases around what few show could not be judged.
    """
    reached = {n: ~np.isnan(bootstraps.times(n)) for n in bootstraps.reached if is_landmark(n)}
    came_up = np.any(list(reached.values()), axis=0)
    has_failed, shares = bootstraps.column("has_failed"), {}
    for name, own in reached.items():
        is_able = came_up & (is_of_nodes(name) | bootstraps.can_log(name))
        count, able = own.sum(), is_able.sum()
        if able and (count >= USUAL * able or count >= max(3, able / 10)):
            # Or the chain of a flaky job, and so its total time, would end where its failures do.
            excused = (is_able & has_failed & ~own).sum() if count > able / 2 else 0
            shares[name] = count / (able - excused)
    return shares


class Expectation(NamedTuple):
    is_expected: bool
    order_s: float  # its median
    overdue_s: float
    is_mostly_seen: bool  # whether at least as many reached it as left it unobserved


def expectations(bootstraps: Bootstraps) -> dict[str, Expectation]:
    """For each milestone that three reached: whether they are 80% of those in which it was due.

    The view `gaps` holds each cluster to the same rule.
    """
    times = {name: bootstraps.times(name) for name in bootstraps.medians}
    times = {name: own for name, own in times.items() if (~np.isnan(own)).sum() >= 3}
    medians, furthest_s = bootstraps.medians, np.zeros(len(bootstraps))
    for name in filter(is_landmark, times):
        furthest_s = np.maximum(furthest_s, np.where(np.isnan(times[name]), 0, medians[name]))
    logged_s, hidden_s = bootstraps.column("logged_s"), bootstraps.column("hidden_s")
    is_fatal = bootstraps.column("is_fatal")
    found = {}
    for name, own in times.items():
        lacks = np.isnan(own)
        overdue_s = 1.25 * p95(own[~lacks])
        is_due = (logged_s > overdue_s) | (furthest_s > medians[name]) | is_of_nodes(name)
        could_show = lacks & bootstraps.can_log(name) & (hidden_s <= medians[name])
        count, is_missed = int((~lacks).sum()), could_show & (is_due | is_fatal)
        found[name] = Expectation(
            is_expected=count >= 4 * int((could_show & is_due).sum()),
            order_s=medians[name],
            overdue_s=overdue_s,
            is_mostly_seen=count >= int((lacks & ~is_missed).sum()),
        )
    return found
