"""`check`: gather the findings, with their evidence, for the fleet or for each group of runs."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from bootlake.check.findings import Finding, NotJudged, outcomes
from bootlake.check.result import CheckResult, counted_runs
from bootlake.config import FINDINGS, Config
from bootlake.query import catalogue, caveats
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
    not_judged += [NotJudged("all", remark) for remark in caveats.none_chosen(session)]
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
                    NotJudged("all", f"{counted_runs(recent_count, 'recent')} with no '{by}'")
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
