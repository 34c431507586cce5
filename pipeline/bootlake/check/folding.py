"""One cause gives one finding. What only the same clusters show is told with it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from bootlake.check.budgets import over_budget
from bootlake.check.cohorts import Cohort
from bootlake.check.failures import failing, fatal
from bootlake.check.messages import new_messages
from bootlake.check.missing import missing
from bootlake.check.outcomes import Finding, NotJudged, Outcome, begins_with, shortened
from bootlake.check.slower import slower

Rule = Callable[[Cohort], Iterable[Outcome]]
MOST = 0.8


def folded(cohort: Cohort) -> list[Outcome]:
    """The outcomes of every rule that reads logs, and of `failing`."""
    causes = _Causes(cohort)
    causes.add(fatal(cohort))
    notes = causes.add(causes.unexplained(missing, ["fatal"]))
    notes += causes.add(causes.unexplained(slower, ["fatal"]))
    others = [
        *causes.unexplained_messages(_findings(new_messages(cohort))),
        *causes.unexplained(failing, ["fatal", "missing"]),
        # A budget is the user's own limit, so only a crash stands for it.
        *causes.unexplained(over_budget, ["fatal", "new_message"]),
    ]
    return [*causes.with_followers(), *notes, *others]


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


class _Causes:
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
            replace(each, followers=self._followers[each.finding, each.subject])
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
    is_close = is_of_crashes or shared >= MOST * len(cause.affected)
    return is_close and shared == len(message.affected)
