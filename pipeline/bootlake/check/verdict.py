"""The result of `check`, and its verdict in words and as JUnit XML."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree import ElementTree

import polars as pl

from bootlake.check.cohorts import Cohort
from bootlake.check.finding import Finding, NotJudged, counted, place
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


class Reported(NamedTuple):
    finding: Finding  # as its rule gave it, with the clusters that show it
    row: Row  # as `CheckResult.findings` has it


@dataclass
class CohortResult:
    cohort: Cohort
    findings: list[Reported] = field(default_factory=list)
    not_judged: list[NotJudged] = field(default_factory=list)


@dataclass(frozen=True)
class CheckResult:
    findings: pl.DataFrame  # the acknowledged ones too, with their reason
    not_judged: list[NotJudged]
    recent_run_count: int
    baseline_run_count: int
    recent_fatal_count: int = 0
    recent_failed_build_count: int = 0
    failed_input_count: int = 0  # that are recent; for `gate`, builds with no log too
    reported: list[Reported] = field(default_factory=list, repr=False)
    by_cohort: dict[str, CohortResult] = field(default_factory=dict, repr=False)
    not_judged_anywhere: list[NotJudged] = field(default_factory=list)  # those of no one cohort

    @property
    def open_findings(self) -> pl.DataFrame:
        return self.findings.filter(pl.col("acknowledged").is_null())

    @property
    def ok(self) -> bool:
        return self.open_findings.is_empty()

    def most_pressing(self, count: int) -> list[Row]:
        """For where not all fit: the open findings first, and of each kind before many of one."""
        turn = pl.int_range(pl.len())
        places = turn.over("finding", "cohort"), turn.over("finding")
        rows = self.findings.with_row_index("order")
        rows = rows.sort(pl.col("acknowledged").is_not_null(), *places, "order").head(count)
        return rows.sort(pl.col("acknowledged").is_not_null(), "order").drop("order").to_dicts()

    @property
    def verdict(self) -> str:
        recent = counted(self.recent_run_count, "recent run")
        runs = f"{recent} against {counted(self.baseline_run_count, 'baseline run')}"
        if kinds := self.open_findings["finding"].unique(maintain_order=True).to_list():
            count, news = self.open_findings.height, "; ".join(_HEADLINES[kind] for kind in kinds)
            if self.recent_run_count:
                news = news.replace(_HEADLINES["no_runs"], "not every job sent logs")
            return f"{news.capitalize()}. {counted(count, 'finding')} in {runs}."
        known = f", besides {self.findings.height} acknowledged" if self.findings.height else ""
        if buts := self._reservations:
            return f"No findings{known}, but {', and '.join(buts)}: {runs}."
        nothing = "nothing else" if known else "nothing"
        return f"No findings{known}: {nothing} got slower or broke in {runs}."

    @property
    def is_all_clear(self) -> bool:
        return self.ok and not self._reservations

    @property
    def _reservations(self) -> list[str]:
        buts = []
        if count := self.recent_fatal_count:
            buts.append(f"{counted(count, 'recent run')} ended fatally")
        if count := self.recent_failed_build_count:
            buts.append(f"{counted(count, 'recent build')} failed")
        if count := self.failed_input_count:
            buts.append(f"{counted(count, 'input')} could not be judged")
        if leaves_doubt(self.not_judged):
            buts.append("not everything could be judged")
        return buts

    @property
    def remarks(self) -> list[str]:
        return remarks(self.not_judged)

    def junit(self) -> bytes:
        return _junit(self.findings, self.not_judged)


def leaves_doubt(not_judged: Iterable[NotJudged]) -> bool:
    """Whether it would be too much to say that nothing got slower or broke."""
    return any(each.finding in ("all", "slower", "missing") for each in not_judged)


def remarks(not_judged: Iterable[NotJudged]) -> list[str]:
    """What could not be judged, in one sentence for each reason."""
    by_reason: dict[str, list[str]] = {}
    for finding, reason in not_judged:
        by_reason.setdefault(reason, []).append("any change" if finding == "all" else finding)
    return [f"could not judge {', '.join(kinds)}: {why}" for why, kinds in by_reason.items()]


def _junit(findings: pl.DataFrame, not_judged: Sequence[NotJudged]) -> bytes:
    """One test case for each finding, and one for each kind that has none."""
    suite = ElementTree.Element("testsuite", name="bootlake check")
    suite.extend(list(_cases(findings, not_judged)))
    counts = {
        "tests": str(len(suite)),
        "failures": str(len(suite.findall("*/failure"))),
        "errors": "0",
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
    case = ElementTree.Element("testcase", classname=f"bootlake.{kind}", name=_xml(name))
    if result:
        ElementTree.SubElement(case, result, message=_xml(message)).text = _xml(text)
    return case


def _xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", visible(text))
