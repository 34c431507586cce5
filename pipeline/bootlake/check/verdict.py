"""The result of `check`, and its verdict in words and as JUnit XML."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from xml.etree import ElementTree

import polars as pl

from bootlake.check.cohorts import Cohort
from bootlake.check.finding import NotJudged, Reported, counted, day, place, shortened
from bootlake.check.news import Ended
from bootlake.config import FINDINGS
from bootlake.schema import Row
from bootlake.terminal import visible

_HEADLINES = {
    "no_runs": "no logs arrived",
    "failing": "more builds failed",
    "fatal": "more servers crashed",
    "missing": "fewer clusters reached a milestone",
    "slower": "bootstraps got slower",
    "budget": "a budget was exceeded",
    "new_message": "a new warning or error appeared",
}
_WHAT_IS_JUDGED = {
    "all": "any change",
    "failing": "failing builds",
    "fatal": "fatal ends",
    "missing": "missing milestones",
    "slower": "slower phases",
    "budget": "budgets",
    "new_message": "new messages",
    "intended": "intended changes",
}


@dataclass
class CohortResult:
    cohort: Cohort
    findings: list[Reported] = field(default_factory=list)
    not_judged: list[NotJudged] = field(default_factory=list)
    ended: list[Ended] = field(default_factory=list)


@dataclass(frozen=True)
class CheckResult:
    findings: pl.DataFrame  # the acknowledged ones too, with their reason
    not_judged: list[NotJudged]
    recent_cluster_count: int
    baseline_cluster_count: int
    recent_build_count: int = 0
    recent_fatal_count: int = 0
    recent_failed_build_count: int = 0
    failed_input_count: int = 0  # that are recent; for `gate`, builds with no log too
    reported: list[Reported] = field(default_factory=list, repr=False)
    by_cohort: dict[str, CohortResult] = field(default_factory=dict, repr=False)
    not_judged_anywhere: list[NotJudged] = field(default_factory=list)  # those of no one cohort
    failed_inputs: list[Row] = field(default_factory=list)  # each with a `path` and a `reason`
    is_cut_off: bool = False  # whether those leave a cohort with no recent run
    ended: list[Ended] = field(default_factory=list)  # the findings of the night before that did
    night: date | None = None  # None at a gate
    ends_at_newest: bool = False  # as in `Selection`
    quiet_since: date | None = None  # the day of the newest run, if no job ran and none was due

    @property
    def open_findings(self) -> pl.DataFrame:
        return self.findings.filter(pl.col("acknowledged").is_null())

    @property
    def ok(self) -> bool:
        return self.open_findings.is_empty()

    @property
    def new_findings(self) -> pl.DataFrame:
        """Of the open ones."""
        return self.open_findings.filter("is_new")

    @property
    def standing_findings(self) -> pl.DataFrame:
        return self.open_findings.filter(~pl.col("is_new"))

    @property
    def fixed(self) -> list[Ended]:
        return [each for each in self.ended if each.ending == "fixed"]

    @property
    def told_endings(self) -> list[Ended]:
        """The fixed ones first. What got worse is told as a new finding."""
        return self.fixed + [each for each in self.ended if each.ending in ("intended", "lapsed")]

    def age_days(self, row: Row) -> int:
        """A finding that began on the day that is judged is one day old."""
        return max((self.night - row["since"]).days, 0) + 1 if self.night else 0

    def most_pressing(self, count: int) -> list[Row]:
        """For where not all fit: the new, the standing, and then the acknowledged findings.

        Among those, one of each kind goes before many of one.
        """
        turn = pl.int_range(pl.len())
        rank = pl.when(pl.col("acknowledged").is_null()).then(~pl.col("is_new")).otherwise(2)
        places = turn.over("finding", "cohort"), turn.over("finding")
        rows = self.findings.with_row_index("order").sort(rank, *places, "order").head(count)
        return rows.sort(rank, "order").drop("order").to_dicts()

    @property
    def verdict(self) -> str:
        """What could not be read, what is new, what was fixed, and what still stands."""
        sentences = [self._unread, self._news, self._fixes, self._standing]
        if self.ends_at_newest and self.night:
            sentences.append(f"This first night ends with the newest data, on {day(self.night)}.")
        if self.quiet_since:
            sentences.append(f"No job has run since {day(self.quiet_since)}, and none was due.")
        return " ".join(filter(None, sentences))

    @property
    def _unread(self) -> str:
        if not self.failed_inputs:
            return ""
        first, *others = self.failed_inputs
        more = f", and {counted(len(others), 'more input')}" if others else ""
        path = first["path"] if len(first["path"]) <= 300 else "..." + first["path"][-300:]
        return f"Could not read {path} ({shortened(first['reason'])}){more}."

    @property
    def _news(self) -> str:
        judged = f" in {self._judged}" if self._judged else ""
        if new := self.new_findings.height:
            noun = "new finding" if self.standing_findings.height or self.ended else "finding"
            return f"{self._kinds(self.new_findings).capitalize()}. {counted(new, noun)}{judged}."
        if not self.ok:
            return f"No new findings{judged}."
        known = f", besides {self.findings.height} acknowledged" if self.findings.height else ""
        if buts := self._reservations:
            tally = f": {self._judged}" if self._judged else ""
            return f"No findings{known}, but {', and '.join(buts)}{tally}."
        if self.quiet_since:
            return f"No findings{known}."
        nothing = "nothing else" if known else "nothing"
        return f"No findings{known}: {nothing} got slower or broke{judged}."

    @property
    def _judged(self) -> str:
        builds, clusters = self.recent_build_count, self.recent_cluster_count
        if not clusters:
            return counted(builds, "recent build") if builds else ""
        recent = counted(clusters, "recent cluster")
        if builds:
            recent = f"{counted(builds, 'recent build')} with {counted(clusters, 'cluster')}"
        earlier = self.baseline_cluster_count
        return f"{recent}, against {counted(earlier, 'earlier cluster')}" if earlier else recent

    @property
    def _fixes(self) -> str:
        count = len(self.fixed)
        return (
            f"{counted(count, 'finding')} {'is' if count == 1 else 'are'} fixed." if count else ""
        )

    @property
    def _standing(self) -> str:
        if (rows := self.standing_findings).is_empty():
            return ""
        age = counted(max(map(self.age_days, rows.to_dicts())), "day")
        if rows.height == 1:
            return f"1 finding still stands, for {age}: {self._kinds(rows)}."
        return f"{rows.height:,} findings still stand, the oldest for {age}: {self._kinds(rows)}."

    def _kinds(self, findings: pl.DataFrame) -> str:
        words = dict(_HEADLINES)
        if findings.filter(finding="no_runs")["run_id"].null_count():
            words["no_runs"] = "builds left no logs"
        elif self.recent_cluster_count:
            words["no_runs"] = "not every job sent logs"
        return "; ".join(words[kind] for kind in findings["finding"].unique(maintain_order=True))

    @property
    def is_judged(self) -> bool:
        """Whether each input was read, and could be held to a history."""
        return not self.failed_input_count and not leaves_doubt(self.not_judged)

    @property
    def is_all_clear(self) -> bool:
        return self.ok and not self._reservations and not self.quiet_since

    @property
    def _reservations(self) -> list[str]:
        buts = []
        if count := self.recent_fatal_count:
            buts.append(f"{counted(count, 'recent server')} ended fatally")
        if count := self.recent_failed_build_count:
            buts.append(f"{counted(count, 'recent build')} failed")
        if count := self.failed_input_count:
            buts.append(f"{counted(count, 'input')} could not be judged")
        if leaves_doubt(self.not_judged) and not self.quiet_since:
            buts.append("not everything could be judged")
        return buts

    @property
    def remarks(self) -> list[str]:
        return remarks(self.not_judged)

    def junit(self) -> bytes:
        return _junit(self.findings, self.not_judged, self._unread)


def leaves_doubt(not_judged: Iterable[NotJudged]) -> bool:
    """Whether it would be too much to say that nothing got slower or broke."""
    return any(each.finding in ("all", "slower", "missing") for each in not_judged)


def remarks(not_judged: Iterable[NotJudged]) -> list[str]:
    """What could not be judged, in one sentence for each reason."""
    by_reason: dict[str, list[str]] = {}
    for finding, reason in not_judged:
        by_reason.setdefault(reason, []).append(_WHAT_IS_JUDGED[finding])
    return [f"could not judge {_any_of(kinds)}: {why}" for why, kinds in by_reason.items()]


def _any_of(words: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _junit(findings: pl.DataFrame, not_judged: Sequence[NotJudged], unread: str) -> bytes:
    """One test case for each finding, and one for each kind that has none."""
    suite = ElementTree.Element("testsuite", name="bootlake check")
    suite.extend(list(_cases(findings, not_judged)))
    if unread:
        suite.append(_case("inputs", "inputs", "error", unread))
    counts = {
        "tests": str(len(suite)),
        "failures": str(len(suite.findall("*/failure"))),
        "errors": str(len(suite.findall("*/error"))),
        "skipped": str(len(suite.findall("*/skipped"))),
    }
    suite.attrib |= counts
    notes = (_xml(f"could not judge {kind}: {why}") for kind, why in not_judged)
    ElementTree.SubElement(suite, "system-out").text = "\n".join(notes)
    root = ElementTree.Element("testsuites", counts)
    root.append(suite)
    ElementTree.indent(root)
    text: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return text + b"\n"


def _cases(
    findings: pl.DataFrame, not_judged: Sequence[NotJudged]
) -> Iterator[ElementTree.Element]:
    for row in findings.iter_rows(named=True):
        name = " ".join(filter(None, [f"{row['finding']}: {row['subject']}", row["cohort"]]))
        why = row["why"] and f"cause: {row['why']}"
        example = [row["title"], row["ts"], place(row), row["url"]]
        facts = [row["changed"], why, row["evidence"], *example]
        evidence = ", ".join(map(str, filter(None, facts)))
        if row["acknowledged"]:
            yield _case(row["finding"], name, "skipped", f"acknowledged: {row['acknowledged']}")
        else:
            yield _case(row["finding"], name, "failure", row["detail"], evidence)
    for kind in FINDINGS:
        why = "; ".join(reason for finding, reason in not_judged if finding in (kind, "all"))
        if kind not in findings["finding"]:
            yield _case(kind, kind, "skipped" if why else None, f"not judged: {why}")


def _case(
    kind: str, name: str, result: str | None, message: str, text: str = ""
) -> ElementTree.Element:
    """GitLab shows only the text of a failure, so that has the message too."""
    case = ElementTree.Element("testcase", classname=f"bootlake.{kind}", name=_xml(name))
    if result:
        lines = map(_xml, filter(None, [message, text]))
        ElementTree.SubElement(case, result, message=_xml(message)).text = "\n".join(lines)
    return case


def _xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", visible(text))
