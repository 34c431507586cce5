"""How each cohort is doing: what the report, its summary and the metrics all say."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile
from statistics import median
from typing import Literal, NamedTuple, get_args

from bootlake.check.check import check
from bootlake.check.cohorts import Cohort
from bootlake.check.outcomes import counted
from bootlake.check.result import CheckResult, CohortResult, Reported, leaves_doubt
from bootlake.config import FINDINGS, Config
from bootlake.query import catalogue
from bootlake.query.session import Session
from bootlake.schema import Row

Level = Literal["bad", "warning", "unsure", "acknowledged", "ok", "idle"]
_LEVELS = get_args(Level)
KIND_IN_WORDS = {
    "no_runs": "no logs",
    "failing": "builds fail",
    "fatal": "servers crash",
    "missing": "milestone lost",
    "slower": "slower",
    "budget": "over budget",
    "new_message": "new message",
}


class Verdict(NamedTuple):
    level: Level
    words: str


class Phase(NamedTuple):
    start: str
    end: str

    def seconds(self, bootstrap: Row) -> float | None:
        """None unless the cluster reached both its ends, and in this order."""
        start_s, end_s = (reached_s(bootstrap, milestone) for milestone in self)
        return None if start_s is None or end_s is None or end_s < start_s else end_s - start_s

    def median_s(self, bootstraps: Iterable[Row]) -> float | None:
        return median_of(map(self.seconds, bootstraps))


def reached_s(bootstrap: Row, milestone: str) -> float | None:
    return 0.0 if milestone == "start" else bootstrap["reached"].get(milestone)


def median_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def median_total_s(bootstraps: Iterable[Row]) -> float | None:
    return median_of(each["total_s"] for each in bootstraps)


@dataclass
class Status:
    """Of one cohort. The rows are those of the queries in `queries/report/`."""

    name: str
    labels: dict[str, str]
    totals: Row
    judged: CohortResult
    chain: list[Phase]
    bootstraps: list[Row]
    build_counts: dict[tuple[str, str], int]  # by period and outcome
    failed_inputs: list[Row]
    is_store_damaged: bool
    is_alone: bool  # whether there is no other cohort

    @property
    def findings(self) -> list[Reported]:
        return self.judged.findings

    @cached_property
    def open_findings(self) -> list[Reported]:
        return [each for each in self.findings if not each.row["acknowledged"]]

    @property
    def is_in_doubt(self) -> bool:
        return self.is_store_damaged or leaves_doubt(self.judged.not_judged)

    @property
    def doubt(self) -> str:
        """The first reason for it."""
        return next((each.reason for each in self.judged.not_judged if leaves_doubt([each])), "")

    @property
    def is_slower(self) -> bool:
        return any(each.finding.finding == "slower" for each in self.open_findings)

    @property
    def recent_failed_input_count(self) -> int:
        return sum(each["is_recent"] for each in self.failed_inputs)

    def builds(self, period: str, outcome: str) -> int:
        return self.build_counts.get((period, outcome), 0)

    def of_period(self, period: str) -> list[Row]:
        return [each for each in self.bootstraps if each["period"] == period]

    def among(self, clusters: Iterable[Row]) -> list[Row]:
        """The bootstraps of these clusters of `check`."""
        ids = {each["id"] for each in clusters}
        return [each for each in self.bootstraps if each["id"] in ids]

    @cached_property
    def usual(self) -> list[Row]:
        """The baseline. But a slowdown can fill that, so then the clusters from before it."""
        slower = [each.finding for each in self.findings if each.finding.finding == "slower"]
        if slower:
            return self.among(min(slower, key=lambda finding: finding.onset).usual)
        return self.of_period("baseline")

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """The gravest first. A cohort is OK only if there is nothing else to say."""
        kinds = dict.fromkeys(each.finding.finding for each in self.open_findings)
        found = [Verdict("bad", KIND_IN_WORDS[kind]) for kind in kinds]
        cohort = self.judged.cohort
        recent = cohort.runs.get("recent")
        if "failing" not in kinds and (count := self.builds("recent", "failed")):
            found.append(Verdict("warning", counted(count, "failed build")))
        if "fatal" not in kinds and recent and (count := recent["fatal_run_count"]):
            found.append(Verdict("warning", counted(count, "crashed server")))
        if count := self.recent_failed_input_count:
            found.append(Verdict("warning", counted(count, "failed input")))
        if kinds:
            return found
        if self.is_in_doubt:
            found.append(Verdict("unsure", "not fully judged"))
        if self.findings:
            found.append(Verdict("acknowledged", f"{len(self.findings)} acknowledged"))
        if not recent:
            found.append(Verdict("idle", "retired" if cohort.is_retired else "no recent run"))
        return found or [Verdict("ok", "OK")]


def checked(
    session: Session, config: Config, failed_input_count: int = 0
) -> tuple[CheckResult, list[Status]]:
    """The result of `check`, and each cohort's status. Those with findings come first.

    An input of a recent build that failed before is no news to an ingest, but is still unjudged.
    """
    result = check(session, config)
    statuses = _statuses(session, result)
    count = max(failed_input_count, sum(each.recent_failed_input_count for each in statuses))
    return replace(result, failed_input_count=count), statuses


def most_pressing(statuses: Sequence[Status], count: int) -> list[tuple[Status, Reported]]:
    """For where not all findings fit: among equals, one of each job before a second of any."""
    ranked = [
        (_mildness(reported), turn, place, status, reported)
        for place, status in enumerate(statuses)
        for turn, reported in enumerate(status.findings)
    ]
    kept = sorted(ranked, key=lambda each: each[:3])[:count]
    return [each[3:] for each in sorted(kept, key=lambda each: (each[0], each[2], each[1]))]


def _mildness(reported: Reported) -> int:
    """New messages come in dozens, and must not bury what got slower or broke."""
    return 2 if reported.row["acknowledged"] else reported.finding.finding == "new_message"


def _urgency(status: Status) -> tuple[int, int]:
    """What broke comes before what got slower, as in `check`."""
    kinds = (FINDINGS.index(each.finding.finding) for each in status.open_findings)
    return _LEVELS.index(status.verdicts[0].level), min(kinds, default=0)


def _statuses(session: Session, result: CheckResult) -> list[Status]:
    def rows(name: str, **given: object) -> dict[str, list[Row]]:
        frame = session.run(catalogue.shipped("report")[name], given)
        return frame.rows_by_key("cohort", named=True)

    totals, outcomes, inputs = rows("cohorts"), rows("outcomes"), rows("inputs")
    judged = {
        name: result.by_cohort.get(name) or CohortResult(Cohort(is_gate=False)) for name in totals
    }
    own_chains = rows("chains")
    chains = {name: _chain(judged[name].cohort, own_chains.get(name, [])) for name in totals}
    wanted = [(name, each) for name in totals for each in _milestones(judged[name], chains[name])]
    bootstraps = rows(
        "bootstraps",
        cohorts=[name for name, _ in wanted],
        milestones=[milestone for _, milestone in wanted],
    )
    is_store_damaged = bool(session.store.damage())
    found = [
        Status(
            name,
            _labels(name, session.selection.by),
            own,
            judged[name],
            chains[name],
            bootstraps.get(name, []),
            {(r["period"], r["ending"]): r["build_count"] for r in outcomes.get(name, [])},
            inputs.get(name, []),
            is_store_damaged,
            is_alone=len(totals) == 1,
        )
        for name, (own,) in totals.items()
    ]
    return sorted(found, key=_urgency)


def phase_of(reported: Reported, chain: Sequence[Phase]) -> Phase | None:
    """The phase that a finding is about, or that ends at its milestone."""
    finding = reported.finding
    if finding.phase and (start := finding.phase[0]):
        return Phase(start, finding.phase[1])
    if finding.finding in ("missing", "budget"):
        own = (phase for phase in chain if phase.end == finding.subject)
        return next(own, Phase("start", finding.subject))
    return None


def _chain(cohort: Cohort, of_all_clusters: list[Row]) -> list[Phase]:
    """The chain that `check` judges by, which is the baseline's.

    The total time goes by the chain of all clusters. Where that goes on further, so does this one.
    """
    whole = [Phase(row["from_milestone"], row["to_milestone"]) for row in of_all_clusters]
    if cohort.passages is None:
        return whole
    ends = cohort.passages.filter(is_side=False)["from_milestone", "to_milestone"]
    judged = [Phase(*row) for row in ends.unique(maintain_order=True).rows()]
    last = judged[-1].end if judged else "start"
    further = dropwhile(lambda phase: phase.start != last, whole)
    return [*judged, *further]


def _milestones(judged: CohortResult, chain: list[Phase]) -> set[str]:
    phases = [*chain, *(phase_of(each, chain) for each in judged.findings)]
    return {milestone for phase in phases if phase for milestone in phase}


def _labels(name: str, by: Sequence[str]) -> dict[str, str]:
    """`job=a, branch=main` taken apart. A value can hold a comma too."""
    pattern = "".join(f"(?:, {re.escape(label)}=(.*?))?" for label in by)
    found = re.fullmatch(pattern, f", {name}", re.DOTALL)
    pairs = zip(by, found.groups(), strict=True) if found else ()
    return {label: value for label, value in pairs if value is not None}
