"""The finding `no_runs`, and what else holds for a cohort with no recent run."""

from collections.abc import Iterator
from datetime import timedelta

from bootlake.check.cohorts import Cohort
from bootlake.check.outcomes import Finding, NotJudged, Outcome
from bootlake.query.selection import RUN_COLUMNS, Selection
from bootlake.schema import Row


def no_runs(cohort: Cohort, selection: Selection) -> Iterator[Outcome]:
    silence = cohort.silence
    builds = [row for row in cohort.builds.rows if row["period"] == "recent"]
    failed = sum(row["has_failed"] for row in builds)
    if not silence or not silence["is_due"] or _has_moved(silence, selection):
        return
    if silence["is_retired"] and not failed:
        return
    if silence["is_running"]:
        yield NotJudged("all", "the recent builds have not ended, and have no log yet")
        return
    detail = f"no run has started since {selection.recent_from:%Y-%m-%d %H:%M} UTC"
    if builds:
        detail += f", though there are recent builds ({failed} of {len(builds)} failed)"
    detail += f"; {newest_run(silence)}"
    count = cohort.runs["baseline"]["run_count"]
    yield Finding("no_runs", "runs", (count, 0), "runs", (count, 0), detail, silence["run_id"])


def is_pause(silence: Row | None, selection: Selection) -> bool:
    """Whether the findings of the cohort's last night still stand, as over a weekend."""
    if not silence or _has_moved(silence, selection):
        return False
    longest = timedelta(days=selection.baseline_days)
    return bool(selection.recent_end - silence["newest_at"] < longest)


def newest_run(silence: Row) -> str:
    newest = silence["newest_at"]
    return (
        f"the newest run started at {newest:%Y-%m-%d %H:%M} UTC, "
        f"and --until {newest:%Y-%m-%d} would judge it"
    )


def _has_moved(silence: Row, selection: Selection) -> bool:
    """To another version or host, where those make cohorts."""
    return bool(silence["job_goes_on"] and set(selection.by) & set(RUN_COLUMNS))
