"""`check`: gather the findings, with their evidence, for the fleet or for each group of runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from bootlake.config import FINDINGS, Config
from bootlake.query import catalogue, junit
from bootlake.query.findings import Finding, NotJudged, outcomes
from bootlake.query.session import Session
from bootlake.schema import Row

COLUMNS: dict[str, type[pl.DataType] | pl.DataType] = {
    "finding": pl.String,
    "subject": pl.String,
    "baseline": pl.Float64,
    "recent": pl.Float64,
    "unit": pl.String,
    "baseline_run_count": pl.Int64,
    "recent_run_count": pl.Int64,
    "run_id": pl.String,
    "run_name": pl.String,
    "ts": pl.Datetime("us"),
    "path": pl.String,
    "line_number": pl.Int64,
    "p_value": pl.Float64,
    "cohort": pl.String,
    "acknowledged": pl.String,
    "detail": pl.String,
}

_HEADLINES = {
    "no_runs": "no logs arrived",
    "fatal": "more servers crashed",
    "missing": "fewer runs reached a milestone",
    "slower": "bootstraps got slower",
    "budget": "a budget was passed",
    "new_message": "a new warning or error appeared",
}


@dataclass(frozen=True)
class CheckResult:
    findings: pl.DataFrame  # the acknowledged ones too, with their reason
    not_judged: list[NotJudged]
    recent_run_count: int
    baseline_run_count: int
    still_slow: list[str]  # phases that are slow, but have been as slow on a baseline day
    recent_fatal_count: int = 0

    @property
    def open_findings(self) -> pl.DataFrame:
        return self.findings.filter(pl.col("acknowledged").is_null())

    @property
    def ok(self) -> bool:
        return self.open_findings.is_empty()

    @property
    def verdict(self) -> str:
        recent = _runs(self.recent_run_count, "recent")
        runs = f"{recent} against {_runs(self.baseline_run_count, 'baseline')}"
        if kinds := self.open_findings["finding"].unique(maintain_order=True).to_list():
            count, news = self.open_findings.height, "; ".join(_HEADLINES[kind] for kind in kinds)
            if self.recent_run_count:
                news = news.replace(_HEADLINES["no_runs"], "a group sent no logs")
            return f"{news.capitalize()}. {count} finding{'s' * (count > 1)} in {runs}."
        known = f", besides {self.findings.height} acknowledged" if self.findings.height else ""
        buts = []
        if count := len(self.still_slow):
            buts.append(f"{count} phases are still slow" if count > 1 else "1 phase is still slow")
        if count := self.recent_fatal_count:
            buts.append(f"{_runs(count, 'recent')} ended fatally")
        if {"all", "slower"} & {each.finding for each in self.not_judged}:
            buts.append("not everything could be judged")
        if buts:
            return f"No findings{known}, but {', and '.join(buts)}: {runs}."
        return f"No findings{known}: nothing {'else ' * bool(known)}got slower or broke in {runs}."

    @property
    def remarks(self) -> list[str]:
        """What is still slow; and what could not be judged, in one sentence for each reason."""
        by_reason: dict[str, list[str]] = {}
        for finding, reason in self.not_judged:
            by_reason.setdefault(reason, []).append("any change" if finding == "all" else finding)
        since = "as on an earlier day; the query change_points says since when"
        return [
            *(f"still slow: {detail}, {since}" for detail in self.still_slow),
            *(f"could not judge {', '.join(kinds)}: {why}" for why, kinds in by_reason.items()),
        ]

    def junit(self) -> bytes:
        return junit.document(self.findings, self.not_judged)


def check(session: Session, config: Config, by: str | None) -> CheckResult:
    periods = session.run(catalogue.shipped("check")["periods"])
    counts = dict(periods.select("period", "run_count").iter_rows())
    rows, not_judged, still_slow = list[Row](), list[NotJudged](), list[str]()
    for cohort, own in _cohorts(session, by if "recent" in counts else None, not_judged):
        found, which = [], f" ({cohort})" if cohort else ""
        for outcome in outcomes(own, config.budgets):
            if isinstance(outcome, Finding):
                found.append(outcome)
            elif isinstance(outcome, NotJudged):
                not_judged.append(outcome._replace(reason=outcome.reason + which))
            else:
                still_slow.append(outcome.detail + which)
        for finding, evidence in zip(found, _evidence(own, found), strict=True):
            rows.append(
                finding.row()
                | evidence
                | {"cohort": cohort, "acknowledged": _reason(finding, config)}
            )
        own.connection.close()
    not_judged += [NotJudged("all", remark) for remark in session.none_chosen()]
    rows.sort(key=lambda row: FINDINGS.index(row["finding"]))
    frame = pl.DataFrame([[row[name] for name in COLUMNS] for row in rows], COLUMNS, orient="row")
    recent, baseline = counts.get("recent", 0), counts.get("baseline", 0)
    fatal = int(periods.filter(period="recent")["fatal_count"].sum())
    return CheckResult(frame, not_judged, recent, baseline, still_slow, fatal)


def _cohorts(
    session: Session, by: str | None, not_judged: list[NotJudged]
) -> Iterator[tuple[str | None, Session]]:
    """Each group has a baseline and a chain of its own."""
    selection = session.selection
    if by is None:
        yield None, session.for_check(selection)
        return
    cohorts = session.run(catalogue.shipped("check")["cohorts"], {"by": by})
    for value, recent_count, is_nightly in cohorts.iter_rows():
        if value is None:
            if recent_count:
                not_judged.append(
                    NotJudged("all", f"{_runs(recent_count, 'recent')} with no '{by}'")
                )
        elif recent_count or is_nightly:  # a retired version is no broken collection
            yield (
                f"{by}={value}",
                session.for_check(replace(selection, where={**selection.where, by: [value]})),
            )


def _evidence(session: Session, found: list[Finding]) -> list[Row]:
    if not found:
        return []
    asked = {"run_ids": [each.run_id for each in found], "seqs": [each.seq for each in found]}
    return session.run(catalogue.shipped("check")["evidence"], asked).to_dicts()


def _reason(finding: Finding, config: Config) -> str | None:
    for known in config.acknowledged:
        pattern = ".*".join(map(re.escape, known.subject.split("*")))
        if known.finding == finding.finding and re.fullmatch(pattern, finding.subject):
            return known.reason
    return None


def _runs(count: int, kind: str) -> str:
    return f"{count:,} {kind} run{'s' * (count != 1)}"
