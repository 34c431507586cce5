"""All that `check` has to say of one cohort."""

from collections.abc import Iterator
from dataclasses import replace

from bootlake.check.budgets import over_budget
from bootlake.check.cases import LEAST_BASELINE
from bootlake.check.changes import Changes
from bootlake.check.cohorts import Cohort
from bootlake.check.failures import failing
from bootlake.check.folding import folded
from bootlake.check.outcomes import Finding, NotJudged, Outcome, too_few
from bootlake.check.silence import is_pause, no_runs
from bootlake.query.selection import Selection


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


def _of_recent(cohort: Cohort) -> Iterator[Outcome]:
    if "baseline" not in cohort.runs:
        yield from _recent_failing(cohort)
        needed = f"it takes {LEAST_BASELINE} clusters that are older than the recent ones"
        yield NotJudged("all", f"there is no baseline: {needed}")
        yield from over_budget(cohort)
        return
    clusters = cohort.clusters
    is_short = clusters.earlier_count < LEAST_BASELINE
    reason = too_few(len(clusters.recent), clusters.earlier_count)
    if is_short and not clusters.can_tell:
        yield from (NotJudged(kind, reason) for kind in ("fatal", "missing"))
    found = folded(cohort)
    yield from found
    if not any(each.finding in ("fatal", "missing") for each in found):
        yield from _unfinished(cohort)
    if is_short:
        yield NotJudged("new_message", reason)


def _unfinished(cohort: Cohort) -> Iterator[NotJudged]:
    """Neither is a finding, but with either it is not known that bootstraps still get through."""
    periods = {row["period"] for row in cohort.history if row["can_lack"]}
    if "baseline" in periods and "recent" not in periods:
        yield NotJudged(
            "missing", "no recent bootstrap has a whole log; an aborted build, for one, has none"
        )
    elif cohort.unreached_done:
        yield NotJudged(
            "missing", f"no recent cluster reached {cohort.unreached_done}, which `done` names"
        )


def _of_silence(cohort: Cohort, selection: Selection) -> Iterator[Outcome]:
    found = list(_recent_failing(cohort))
    yield from found
    if not any(isinstance(each, Finding) for each in found):
        yield from no_runs(cohort, selection)
    if is_pause(cohort.silence, selection) and len(cohort.clusters.nights) > 1:
        told = {each.finding for each in found}
        standing = (each for each in folded(cohort) if isinstance(each, Finding))
        yield from (each for each in standing if each.finding not in told)


def _recent_failing(cohort: Cohort) -> Iterator[Outcome]:
    if any(row["period"] == "recent" for row in cohort.builds.rows):
        yield from failing(cohort)
