"""`check`: gather the findings of each cohort, with their causes and examples."""

from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import Any

import polars as pl

from bootlake.check.acknowledgements import acknowledged
from bootlake.check.causes import with_causes, with_end_causes
from bootlake.check.cohorts import Cohort, cohorts
from bootlake.check.findings import outcomes
from bootlake.check.folding import aftermath
from bootlake.check.outcomes import Finding, NotJudged
from bootlake.check.result import CheckResult, CohortResult, Reported
from bootlake.check.silence import newest_run
from bootlake.config import FINDINGS, Config
from bootlake.query import catalogue, caveats, labels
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
    "since": pl.Date,
    "shape": pl.String,
    "changed": pl.String,
    "cause": pl.String,
    "culprit": pl.String,
    "url": pl.String,
    "build_id": pl.String,
    "title": pl.String,
    "why": pl.String,
    "evidence": pl.String,
    "evidence_at": pl.String,
}


def check(session: Session, config: Config) -> CheckResult:
    by_name = cohorts(session, config)
    results = {name: CohortResult(cohort) for name, cohort in by_name.items()}
    found, not_judged = list[tuple[str, Finding]](), list[NotJudged]()
    for name, cohort in by_name.items():
        which = f" ({name})" if name else ""
        for outcome in outcomes(cohort, session.selection):
            if isinstance(outcome, Finding):
                found.append((name, outcome))
            else:
                results[name].not_judged.append(outcome)
                not_judged.append(outcome._replace(reason=outcome.reason + which))
    reported = _reported(session, found, config)
    for each in reported:
        results[each.row["cohort"] or ""].findings.append(each)
    anywhere = [
        *(() if found else _nothing_recent(session, by_name.values())),
        *_unused_settings(session, config),
        *(NotJudged("all", damage) for damage in session.store.damage()),
    ]
    running = [each for each in by_name.values() if not each.is_retired]
    runs = [row for cohort in running for row in cohort.runs.values()]
    builds = [row for cohort in by_name.values() for row in cohort.every_build]
    cells = [[each.row[name] for name in COLUMNS] for each in reported]
    return CheckResult(
        pl.DataFrame(cells, COLUMNS, orient="row"),
        [*not_judged, *anywhere],
        _total(runs, "recent", "run_count"),
        _total(runs, "baseline", "run_count"),
        _total(runs, "recent", "fatal_run_count"),
        _total(builds, "recent", "has_failed"),
        by_cohort=results,
        not_judged_anywhere=anywhere,
    )


def _total(rows: list[Row], period: str, column: str) -> int:
    return sum(row[column] for row in rows if row["period"] == period)


def _nothing_recent(session: Session, every: Collection[Cohort]) -> Iterator[NotJudged]:
    if any("recent" in cohort.runs for cohort in every):
        return
    if silences := [cohort.silence for cohort in every if cohort.silence]:
        newest = max(silences, key=lambda silence: silence["newest_at"])
        yield NotJudged("all", f"no run is recent; {newest_run(newest)}")
    else:
        yield NotJudged("all", next(iter(caveats.none_chosen(session)), "there are no runs"))


def _unused_settings(session: Session, config: Config) -> Iterator[NotJudged]:
    """A mistyped `[jobs.<name>]` would leave its job without them."""
    for name, error in labels.unknown_values(session, "job", config.jobs).items():
        kind = "budget" if config.jobs[name].budgets else "slower"
        yield NotJudged(kind, f"[jobs.{name}] is not used: {error.in_one_line}")


def _reported(session: Session, found: list[tuple[str, Finding]], config: Config) -> list[Reported]:
    reported = []
    findings = with_end_causes(session, with_causes(session, [finding for _, finding in found]))
    examples = _examples(session, findings)
    day = (session.selection.recent_end - timedelta(microseconds=1)).date()
    for (cohort, _), finding, example in zip(found, findings, examples, strict=True):
        row = _row(finding, is_gate=bool(session.selection.gated_runs)) | example
        row = acknowledged(row | {"cohort": cohort or None}, config.acknowledged, day)
        reported.append(Reported(finding, row))
    return sorted(reported, key=lambda each: FINDINGS.index(each.finding.finding))


def _row(finding: Finding, *, is_gate: bool) -> Row:
    names = ("baseline", "recent", "baseline_run_count", "recent_run_count")
    numbers: Row = dict(zip(names, (*finding.values, *finding.run_counts), strict=True))
    since, detail = None if is_gate else finding.since, finding.detail
    if since:
        day = f"since {since:%a} {since.day} {since:%B}"
        if finding.finding == "new_message":  # the message ends the sentence
            detail = f"{day}, {detail}"
        else:
            gist, semicolon, rest = detail.partition("; ")
            detail = f"{gist}, {day}{semicolon}{rest}"
    if finding.followers:
        detail += f"; in the same clusters, {aftermath(finding.followers)}"
    return vars(finding) | numbers | {"since": since, "detail": detail}


def _examples(session: Session, found: list[Finding]) -> list[Row]:
    if not found:
        return []
    asked: dict[str, list[Any]] = {
        "run_ids": [each.run_id for each in found],
        "seqs": [each.seq for each in found],
        "build_ids": [each.build_id for each in found],
    }
    with session.opening(asked["run_ids"], asked["build_ids"]):
        return session.run(catalogue.shipped("check")["examples"], asked).to_dicts()
