"""All that `check` has to say of one cohort: which rules apply, and which findings are one.

One cause gives one finding. What only the same clusters show is told with it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from bootlake.check.chain import LEAST_OF_NODES_S
from bootlake.check.changes import Changes
from bootlake.check.cohorts import Cohort
from bootlake.check.finding import (
    Finding,
    Found,
    NotJudged,
    Outcome,
    begins_with,
    shortened,
    too_few,
)
from bootlake.check.rises import LEAST_BASELINE
from bootlake.check.rules import failing, fatal, missing, new_messages, over_budget
from bootlake.check.silence import is_fresh, is_pause, no_runs
from bootlake.check.slower import slower
from bootlake.check.steps import slower_steps
from bootlake.query.selection import Selection

Rule = Callable[[Cohort], Iterable[Outcome]]
MOST = 0.8
_OF_PODS = "image_pull", "scheduling", "network", "container_start", "crash_loop", "readiness"


def outcomes(cohort: Cohort, selection: Selection) -> Iterator[Outcome]:
    of_clusters = Changes(cohort.history, is_gate=cohort.is_gate)
    of_builds = Changes(cohort.builds.rows)
    has_recent = "recent" in cohort.runs
    for each in _of_recent(cohort) if has_recent else _of_silence(cohort, selection):
        if isinstance(each, Finding) and each.affected:
            changes = of_builds if each.finding == "failing" else of_clusters
            yield replace(each, changed=changes.of(each))
        else:
            yield each
    yield from no_runs(cohort, selection)


def _of_recent(cohort: Cohort) -> Iterator[Outcome]:
    if "baseline" not in cohort.runs:
        needed = f"it takes {LEAST_BASELINE} clusters that are older than the recent ones"
        yield NotJudged("all", f"there is no baseline: {needed}")
        causes = _Folding(cohort)
        causes.add(fatal(cohort))
        others = [*causes.unexplained(failing, ["fatal"]), *causes.unexplained(over_budget, [])]
        yield from (*causes.with_followers(), *others)
        return
    clusters = cohort.clusters
    is_short = clusters.earlier_count < LEAST_BASELINE
    reason = too_few(len(clusters.recent), clusters.earlier_count)
    if is_short and not clusters.can_tell:
        yield from (NotJudged(kind, reason) for kind in ("fatal", "missing"))
    found = _folded(cohort)
    yield from found
    if not any(each.finding in ("fatal", "missing") for each in found):
        yield from _unfinished(cohort)
    if is_short:
        yield NotJudged("new_message", reason)


def _unfinished(cohort: Cohort) -> Iterator[NotJudged]:
    """Neither is a finding, but with either it is not known that bootstraps still get through."""
    periods = {row["period"] for row in cohort.history if row["can_lack"]}
    recent, done = cohort.bootstraps.of_period("recent"), cohort.settings.done
    if "recent" not in periods and ("baseline" in periods or recent.rows):
        yield NotJudged(
            "missing",
            "each recent cluster was cut short with its build, or lacks a part of its log",
        )
    elif done and recent.rows and np.isnan(recent.times(done)).all():
        yield NotJudged("missing", f"no recent cluster reached {done}, which `done` names")
    elif cohort.is_gate and cohort.last_ends:
        lacked = [name for name in cohort.last_ends if recent.lacking(name)]
        if lacked or any(row["is_fatal"] for row in recent.rows):
            end = (lacked or cohort.last_ends)[-1]
            yield NotJudged("missing", f"a cluster died or did not reach {end}, as many before it")


def _of_silence(cohort: Cohort, selection: Selection) -> Iterable[Outcome]:
    """The last night with runs, or with builds, stands in for a while."""
    of_builds = list(failing(cohort)) if cohort.builds.rows else []
    if not any(row["counts"] for row in cohort.recent_builds):
        is_of_late = of_builds and is_fresh(cohort.builds.rows[-1], selection)
        of_builds = [*_findings(of_builds)] if is_of_late else []
    if not (is_pause(cohort.silence, selection) and len(cohort.clusters.nights) > 1):
        return of_builds
    notes = [each for each in of_builds if isinstance(each, NotJudged)]
    return [*_findings(_folded(cohort)), *notes]


def _folded(cohort: Cohort) -> list[Outcome]:
    """The outcomes of every rule that reads logs, and of `failing`."""
    causes = _Folding(cohort)
    causes.add(fatal(cohort))
    notes = causes.add(causes.unexplained(missing, ["fatal"]))
    notes += causes.add(causes.less_vain_waits(causes.unexplained(_slower, ["fatal"])))
    others = [
        *causes.unexplained_messages(_findings(new_messages(cohort))),
        *causes.unexplained(failing, ["fatal", "missing"]),
        # A budget is the user's own limit, so only a crash stands for it.
        *causes.unexplained(over_budget, ["fatal", "new_message"]),
    ]
    return [*causes.with_followers(), *notes, *others]


def _slower(cohort: Cohort) -> list[Outcome]:
    of_phases = list(slower(cohort))
    return [*of_phases, *slower_steps(cohort, _findings(of_phases))]


def with_one_for_each_culprit(found: Found) -> Found:
    """A slow step or pod can lie in several phases, and in the same step of two stages."""
    kept: Found = []
    for name, each in found:
        own = (
            n
            for n, (other, first) in enumerate(kept)
            if other == name and _is_same_fault(first, each)
        )
        if (place := next(own, None)) is None:
            kept.append((name, each))
        else:
            first = kept[place][1]
            kept[place] = name, replace(first, followers=[*first.followers, each, *each.followers])
    return kept


def _is_same_fault(first: Finding, other: Finding) -> bool:
    if first.finding != "slower" or other.finding != "slower" or abs(first.onset - other.onset) > 1:
        return False
    is_of_path = first.cause in ("step", *_OF_PODS) and first.culprit
    has_same_culprit = is_of_path and (first.cause, first.culprit) == (other.cause, other.culprit)
    is_its_step = other.phase and other.phase.is_step and other.step == first.step
    return bool(has_same_culprit or is_its_step)


def aftermath(followers: Iterable[Finding]) -> str:
    """In words, with the first of each kind."""
    by_kind: defaultdict[str, list[Finding]] = defaultdict(list)
    for each in followers:
        by_kind[each.finding].append(each)
    words = {
        "missing": "{} is not reached",
        "failing": "{} fail",
        "slower": "{} is slower",
        "budget": "{} is over its budget",
        "new_message": 'the message "{}" is new',
    }
    return ", ".join(
        words[kind].format(shortened(first.subject)) + (f" (and {len(more)} more)" if more else "")
        for kind, (first, *more) in by_kind.items()
    )


def _findings(outcomes: Iterable[Outcome]) -> list[Finding]:
    return [each for each in outcomes if isinstance(each, Finding)]


class _Folding:
    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort
        self.found: list[Finding] = []
        self._followers: defaultdict[tuple[str, str], list[Finding]] = defaultdict(list)

    def add(self, outcomes: Iterable[Outcome]) -> list[NotJudged]:
        """Take the findings as causes, and hand the rest back."""
        outcomes = list(outcomes)
        self.found += _findings(outcomes)
        return [each for each in outcomes if isinstance(each, NotJudged)]

    def with_followers(self) -> list[Finding]:
        return [
            replace(each, followers=[*each.followers, *self._followers[each.finding, each.subject]])
            for each in self.found
        ]

    def unexplained(self, rule: Rule, kinds: list[str]) -> list[Outcome]:
        """What a rule still finds without the clusters that causes of these kinds have struck."""
        outcomes = list(rule(self._cohort))
        causes = [each for each in self.found if each.finding in kinds]
        if not causes or not _findings(outcomes):
            return outcomes
        struck = set[str]().union(*(each.affected_ids for each in causes))
        left = {each.subject: each for each in _findings(rule(self._cohort.without(struck)))}
        kept: list[Outcome] = [each for each in outcomes if isinstance(each, NotJudged)]
        for finding in _findings(outcomes):
            stays = left.pop(finding.subject, None)
            cause = next((each for each in causes if _covers(each, finding)), None)
            if cause and not stays:
                self._followers[cause.finding, cause.subject].append(finding)
            else:
                kept.append(finding)
        # A loss that came after the crash's own was hidden behind it.
        return [*kept, *(each for each in left.values() if each.finding == "missing")]

    def less_vain_waits(self, outcomes: list[Outcome]) -> list[Outcome]:
        """A step that usually ends after a milestone that is lost now waits for it in vain."""
        losses = [each for each in self.found if each.finding == "missing"]
        medians = self._cohort.phases.usual().medians if losses else {}
        kept = []
        for each in outcomes:
            if isinstance(each, Finding) and each.phase in self._cohort.usual_steps:
                end_s = self._cohort.usual_steps[each.phase]["to_s"] or 0
                own = (x for x in losses if medians.get(x.subject, 0) <= end_s + LEAST_OF_NODES_S)
                if loss := next((x for x in own if _covers(x, each)), None):
                    self._followers[loss.finding, loss.subject].append(each)
                    continue
            kept.append(each)
        return kept

    def unexplained_messages(self, messages: list[Finding]) -> list[Finding]:
        """Where crashes are too few for `fatal`, their gravest new message stands for them."""
        kept: list[Finding] = []
        for message in messages:
            is_of_crashes = message.affected_ids <= self._cohort.crashed
            causes = (each for each in self.found if _goes_with(each, message, is_of_crashes))
            if cause := next(causes, None):
                self._followers[cause.finding, cause.subject].append(message)
            else:
                (self.found if is_of_crashes else kept).append(message)
        return kept


def _covers(cause: Finding, finding: Finding) -> bool:
    """Whether it struck most of the clusters, or builds, that show the finding."""
    ids = cause.affected_ids | {row["build_id"] for row in cause.affected}
    is_most = len(finding.affected_ids & ids) >= len(finding.affected) / 2
    return is_most and begins_with(finding.onset, cause.onset)


def _goes_with(cause: Finding, message: Finding, is_of_crashes: bool) -> bool:
    if not begins_with(message.onset, cause.onset):
        return False
    shared = len(message.affected_ids & cause.affected_ids)
    if cause.finding == "slower":  # which clusters are slow is less sure, so it takes several
        return shared >= max(3, MOST * len(cause.affected), MOST * len(message.affected))
    if is_of_crashes:  # an earlier spell of crashes may have printed it too
        return 0 < shared == sum(row["night"] >= cause.onset for row in message.affected)
    return shared >= MOST * len(cause.affected) and shared == len(message.affected)
