"""The findings `fatal` and `failing`."""

from collections.abc import Iterator
from dataclasses import replace

from bootlake.check.cases import LEAST_BASELINE
from bootlake.check.cohorts import Cohort
from bootlake.check.outcomes import Finding, NotJudged, Outcome, too_few
from bootlake.check.rises import Rise
from bootlake.schema import Row


def fatal(cohort: Cohort) -> Iterator[Outcome]:
    if rise := cohort.clusters.rise(cohort.crashed):
        crashed = cohort.clusters.among(cohort.crashed, rise.onset)
        detail = (
            f"in {rise.bad} of {rise.count} recent clusters a server ended fatally, "
            f"against {rise.old_bad} of {rise.old_count} before"
        )
        finding = of_rise("fatal", "runs", rise, crashed, detail)
        yield replace(finding, run_id=crashed[-1]["fatal_run_id"])


def failing(cohort: Cohort) -> Iterator[Outcome]:
    builds, failed_ids = cohort.builds, cohort.failed_build_ids
    if rise := builds.rise(failed_ids):
        failed = builds.among(failed_ids, rise.onset)
        detail = (
            f"{rise.bad} of {rise.count} recent builds failed, "
            f"against {rise.old_bad} of {rise.old_count} before"
        )
        if no_log := sum(not row["has_log"] for row in failed):
            detail += f"; {no_log} of them left no API server log"
            if not all(row["has_folder"] for row in builds.rows[: -rise.count]):
                detail += "; the baseline lacks such builds until its folders are ingested again"
        finding = of_rise("failing", "builds", rise, failed, detail)
        yield replace(finding, build_id=failed[-1]["id"])
    elif any(row["has_failed"] for row in builds.recent) and not builds.can_tell:
        counts = len(builds.recent), builds.earlier_count
        if builds.earlier_count < LEAST_BASELINE:
            yield NotJudged("failing", too_few(*counts, "builds"))
        elif len(builds.among(failed_ids, 0)) <= len(builds.recent) + builds.earlier_count / 10:
            yield NotJudged("failing", "too few builds ended to tell; a night or two more will")


def of_rise(kind: str, subject: str, rise: Rise, bad: list[Row], detail: str) -> Finding:
    return Finding(
        kind,
        subject,
        (rise.old_share, rise.share),
        "share",
        (rise.old_count, rise.count),
        detail,
        p_value=rise.p,
        since=bad[0]["started_at"].date(),
        onset=bad[0]["night"],
        affected=bad,
    )
