"""`gate`: hold logs that are not in the store to the history of their job.

A retest is cheap, so a few runs need less proof than in `check`:

- A single run fails if a phase takes 1.8 times what the job takes now, lies far outside the scatter
  of its nights, and takes a quarter longer than 97% of the earlier clusters.
- A run that is slow in all phases may have had a bad host, and must lie beyond the whole history.
- One slow run among normal ones must take eight times the usual time.
- A run that crashes or hangs fails if under a tenth of the baseline or of the history did. One that
  skips a milestone and still gets to the end fails if under 1% did.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial

from bootlake.check.answers import Answers
from bootlake.check.finding import counted
from bootlake.check.rises import LEAST_BASELINE
from bootlake.check.verdict import CheckResult
from bootlake.config import Config
from bootlake.errors import BootlakeError, did_you_mean
from bootlake.query.opening import Opener
from bootlake.query.selection import Selection, select
from bootlake.query.session import Session
from bootlake.schema import Row

_GATED_RUNS = """
SELECT _members.run_id, _clusters.is_bootstrap, _runs.labels['project'] AS project,
    list_transform(getvariable('cohort_labels'), LAMBDA name: _label(_runs, name)) AS label_values
FROM _members JOIN _clusters USING (cluster_id) JOIN _runs ON _members.cluster_id = _runs.run_id
"""
_LOST_BUILDS = """
SELECT _build_title(job, build) AS title, job, outcome FROM stored_builds
-- A job of a change that has no result yet must not pass for judged.
QUALIFY run_count = 0 AND (
    outcome NOT IN ('aborted', 'running')
    OR (build_type = 'presubmit' AND sum(run_count) OVER (PARTITION BY job) = 0)
)
ORDER BY title
"""


def gate(
    store: Opener,
    gated: Opener,
    selection: Selection,
    config: Config,
    notify: Callable[[str], None],
) -> CheckResult:
    """`gated` is a store of just those logs."""
    with closing(Session(gated, select(by=selection.by or "none"), config)) as own:
        runs, lost = own.rows(_GATED_RUNS), own.rows(_LOST_BUILDS)
    if not any(run["is_bootstrap"] for run in runs):
        _tell(lost, notify)
        raise BootlakeError(
            "no log in the input shows a cluster being made, so there is nothing to judge",
            "a restart, a further node or a fragment has no bootstrap; add the first server's log",
        )
    # All of the store is history, last night too.
    selection = replace(
        selection,
        recent_from=selection.recent_to,
        named_runs=[run["run_id"] for run in runs],
        gated_cohorts=[""] * len(runs),
    )
    with closing(Session(store, selection, config, gated)) as both:
        # A change's other jobs, such as its linters, never make a cluster.
        jobs = {None, *both.frame("SELECT DISTINCT job FROM stored_runs")["job"]}
        lost = [
            each for each in lost if each["outcome"] in ("failed", "unknown") or each["job"] in jobs
        ]
        _tell(lost, notify)
        known = both.rows("FROM _gate_cohorts")
        held_to = {run["run_id"]: _nearest(run, known, selection) for run in runs}
        for cohort in {each["cohort"]: each for each in held_to.values()}.values():
            clusters = counted(cohort["cluster_count"], "cluster")
            notify(
                f"compared with {cohort['cohort'] or 'the store'}: "
                f"{clusters} up to {cohort['newest_at']:%Y-%m-%d}"
            )
        both.select(replace(selection, gated_cohorts=[each["cohort"] for each in held_to.values()]))
        return replace(Answers(both).check, failed_input_count=len(lost))


def _tell(lost: list[Row], notify: Callable[[str], None]) -> None:
    for build in lost:
        what = "is still running" if build["outcome"] == "running" else "left no API server log"
        notify(f"failed: the build {build['title']} {what}")


def _labels(row: Row, selection: Selection) -> dict[str, str | None]:
    return dict(zip(selection.by, row["label_values"], strict=True))


def _nearest(run: Row, known: list[Row], selection: Selection) -> Row:
    """Of the job's cohorts, that with the most labels in common; merged work before presubmits."""

    labels = partial(_labels, selection=selection)

    def nearness(cohort: Row) -> tuple[object, ...]:
        theirs = labels(cohort)
        is_presubmit = theirs.pop("build_type", None) == "presubmit"
        shared = sum(value is not None and own[label] == value for label, value in theirs.items())
        count = cohort["cluster_count"]
        fits = cohort["project"] == run["project"] is not None, shared, count >= LEAST_BASELINE
        return *fits, not is_presubmit, count, cohort["newest_at"]

    own = labels(run)
    job, jobs = own.get("job"), {labels(cohort).get("job") for cohort in known}
    if job in jobs:
        return max((each for each in known if labels(each).get("job") == job), key=nearness)
    if len(jobs) == 1 and (job is None or selection.where):
        return max(known, key=nearness)
    raise _no_history(job, sorted(filter(None, jobs)), selection)


def _no_history(job: str | None, jobs: list[str], selection: Selection) -> BootlakeError:
    if jobs and job is None:
        return BootlakeError(
            "the input names no job, so it has no history to be judged by",
            f"add --where job=NAME; the store has {', '.join(jobs[:10])}",
        )
    what = f" for the job '{job}'" if job else ""
    if selection.until or selection.where or selection.where_not:
        what += " within --until and --where"
    help = (
        "--where job=NAME compares with another job, and --by none with all runs. What is judged "
        "is no history, so give a job's listing a short --newer-than"
    )
    return BootlakeError(f"the store has no history{what}", did_you_mean(job or "", jobs) + help)
