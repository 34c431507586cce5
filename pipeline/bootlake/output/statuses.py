"""How each cohort is doing: what the report, its summary and the metrics all say."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from bootlake.check.answers import Answers
from bootlake.check.chain import Bootstraps, Phase
from bootlake.check.cohorts import Cohort
from bootlake.check.finding import Reported, counted
from bootlake.check.rises import LEAST_BASELINE
from bootlake.check.verdict import CohortResult, leaves_doubt
from bootlake.config import FINDINGS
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
    about: str = ""  # the id of its first finding, or `builds`, `crashes` or `inputs`


@dataclass
class Status:
    """Of one cohort."""

    name: str
    labels: dict[str, str]
    totals: Row  # of `_report_cohorts`
    judged: CohortResult
    failed_inputs: list[Row]
    is_store_damaged: bool
    is_alone: bool  # whether there is no other cohort
    number: int  # its place among them by name, from 1

    @property
    def cohort(self) -> Cohort:
        return self.judged.cohort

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
    def has_slower_step(self) -> bool:
        return any(each.phase and each.phase.is_step for each, _ in self.open_findings)

    @property
    def recent_failed_input_count(self) -> int:
        return sum(each["is_recent"] for each in self.failed_inputs)

    def builds(self, period: str, outcome: str) -> int:
        return self._build_counts[period, outcome]

    @cached_property
    def _build_counts(self) -> Counter[tuple[str, str]]:
        return Counter((row["period"], row["outcome"]) for row in self.cohort.every_build)

    @cached_property
    def recent(self) -> Bootstraps:
        return self.cohort.bootstraps.of_period("recent")

    @cached_property
    def recent_total_s(self) -> float | None:
        return self.recent.median_s(self.cohort.total)

    @cached_property
    def usual_total_s(self) -> float | None:
        return self.cohort.usual_s(self.cohort.total)

    @property
    def is_total_up(self) -> bool:
        """By enough to point at. That is no verdict."""
        least = 1.05 if self.is_slower else 1.25
        now_s, usual_s = self.recent_total_s, self.usual_total_s
        return bool(now_s and usual_s and now_s > least * usual_s)

    @cached_property
    def is_young(self) -> bool:
        """Whether it has too few earlier clusters to compare with."""
        return sum(row["period"] != "recent" for row in self.cohort.history) < LEAST_BASELINE

    @cached_property
    def new_messages(self) -> list[str]:
        return [row["subject"] for _, row in self.findings if row["finding"] == "new_message"]

    @property
    def unfinished_count(self) -> int:
        """The recent bootstraps that have no total time."""
        return len(self.recent.lacking(*self.cohort.last_ends))

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """The gravest first. A cohort is OK only if there is nothing else to say."""
        kinds: dict[str, str] = {}
        for _, row in self.open_findings:
            kinds.setdefault(row["finding"], row["finding_id"])
        found = [Verdict("bad", KIND_IN_WORDS[kind], first) for kind, first in kinds.items()]
        cohort = self.cohort
        recent = cohort.runs.get("recent")
        if "failing" not in kinds and (count := self.builds("recent", "failed")):
            found.append(Verdict("warning", counted(count, "failed build"), "builds"))
        if "fatal" not in kinds and recent and (count := recent["fatal_run_count"]):
            found.append(Verdict("warning", counted(count, "crashed server"), "crashes"))
        if count := self.recent_failed_input_count:
            found.append(Verdict("warning", counted(count, "failed input"), "inputs"))
        if kinds:
            return found
        if self.is_in_doubt:
            found.append(Verdict("unsure", "not fully judged"))
        if self.findings:
            first = self.findings[0].row["finding_id"]
            found.append(Verdict("acknowledged", f"{len(self.findings)} acknowledged", first))
        if not recent:
            found.append(Verdict("idle", "retired" if cohort.is_retired else "no recent run"))
        return found or [Verdict("ok", "OK")]


def statuses_of(answers: Answers) -> list[Status]:
    """Those with findings come first."""
    session, result = answers.session, answers.check
    totals = session.frame("FROM _report_cohorts").to_dicts()
    inputs = session.frame("FROM _failed_inputs").rows_by_key("cohort", named=True)
    is_store_damaged = bool(session.store.damage())
    found = [
        Status(
            own["cohort"],
            _labels(own["cohort"], session.selection.cohort_labels),
            own,
            result.by_cohort.get(own["cohort"]) or CohortResult(Cohort(session.config)),
            inputs.get(own["cohort"], []),
            is_store_damaged,
            is_alone=len(totals) == 1,
            number=number,
        )
        for number, own in enumerate(totals, 1)
    ]
    return sorted(found, key=_urgency)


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
    """News comes first. New messages come in dozens, and must not bury what got slower or broke."""
    if reported.row["acknowledged"]:
        return 4
    return 2 * (not reported.row["is_new"]) + (reported.finding.finding == "new_message")


def _urgency(status: Status) -> tuple[int, bool, int]:
    """News comes first, and what broke before what got slower, as in `check`."""
    has_news = any(each.row["is_new"] for each in status.open_findings)
    kinds = (FINDINGS.index(each.finding.finding) for each in status.open_findings)
    return _LEVELS.index(status.verdicts[0].level), not has_news, min(kinds, default=0)


def phase_of(status: Status, reported: Reported) -> Phase | None:
    """The phase that a finding is about, or that ends at its milestone."""
    finding = reported.finding
    return status.cohort.phase_to(finding.subject) if finding.finding == "budget" else finding.phase


def _labels(name: str, by: Sequence[str]) -> dict[str, str]:
    """`job=a, branch=main` taken apart. A value can hold a comma too."""
    pattern = "".join(f"(?:, {re.escape(label)}=(.*?))?" for label in by)
    found = re.fullmatch(pattern, f", {name}", re.DOTALL)
    pairs = zip(by, found.groups(), strict=True) if found else ()
    return {label: value for label, value in pairs if value is not None}
