"""The rules of `check`: what in one cohort's recent runs is worse than in its baseline."""

from collections.abc import Iterator

from bootlake.check.cohorts import Cohort
from bootlake.check.missing import missing
from bootlake.check.outcomes import ALPHA, Finding, NotJudged, Outcome, can_tell, too_few
from bootlake.check.significance import fisher_p
from bootlake.check.slower import slower
from bootlake.query.selection import RUN_COLUMNS, Selection
from bootlake.schema import Row

MIN_BASELINE_RUNS_FOR_MESSAGES = 10


def outcomes(cohort: Cohort, selection: Selection) -> Iterator[Outcome]:
    failing = list(_failing(cohort))
    yield from failing
    baseline, recent = cohort.runs.get("baseline"), cohort.runs.get("recent")
    if not recent:
        if not any(isinstance(outcome, Finding) for outcome in failing):
            yield from _no_runs(cohort, selection)
        return
    if baseline:
        yield from _fatal(baseline, recent, cohort.least_bad_count)
        yield from missing(cohort, baseline, recent)
        yield from slower(cohort.phases)
        yield from _new_messages(cohort, baseline["cluster_count"], recent["cluster_count"])
    else:
        yield NotJudged("all", "there is no baseline: no run is older than the recent ones")
    yield from _over_budget(cohort)


def newest_run(silence: Row) -> str:
    newest = silence["newest_at"]
    return (
        f"the newest run started at {newest:%Y-%m-%d %H:%M} UTC, "
        f"and --until {newest:%Y-%m-%d} would judge it"
    )


def _no_runs(cohort: Cohort, selection: Selection) -> Iterator[Outcome]:
    silence = cohort.silence
    builds = cohort.builds.get("recent")
    if not silence or not silence["is_due"]:
        return
    if silence["is_retired"] and not (builds and builds["failed_count"]):
        return
    if silence["job_goes_on"] and set(selection.by) & set(RUN_COLUMNS):
        return  # it has moved to another version or host
    if silence["is_running"]:
        yield NotJudged("all", "the recent builds have not ended, and have no log yet")
        return
    detail = f"no run has started since {selection.recent_from:%Y-%m-%d %H:%M} UTC"
    if builds:
        count, failed = builds["build_count"], builds["failed_count"]
        detail += f", though there are recent builds ({failed} of {count} failed)"
    detail += f"; {newest_run(silence)}"
    count = cohort.runs["baseline"]["run_count"]
    yield Finding("no_runs", "runs", (count, 0), "runs", (count, 0), detail, silence["run_id"])


def _failing(cohort: Cohort) -> Iterator[Outcome]:
    if not (recent := cohort.builds.get("recent")):
        return
    baseline = cohort.builds.get("baseline", {"failed_count": 0, "build_count": 0})
    bad, count = recent["failed_count"], recent["build_count"]
    bad_before, count_before = baseline["failed_count"], baseline["build_count"]
    p = fisher_p(bad, count, bad_before, count_before)
    if not can_tell(count, count_before):
        if bad:
            yield NotJudged("failing", too_few(count, count_before, "builds"))
    elif p < ALPHA and (bad > 1 or not recent["is_presubmit"]):
        detail = f"{bad} of {count} recent builds failed, against {bad_before} of {count_before}"
        if no_log := recent["no_log_count"]:
            detail += f"; {no_log} of them left no API server log"
            if baseline["no_folder_count"]:
                detail += ". The baseline lacks such builds until its folders are ingested again"
        shares, counts = (bad_before / count_before, bad / count), (count_before, count)
        example = recent["build_id"]
        yield Finding(
            "failing", "builds", shares, "share", counts, detail, p_value=p, build_id=example
        )


def _fatal(baseline: Row, recent: Row, least_bad_count: int) -> Iterator[Outcome]:
    bad, count = recent["fatal_count"], recent["cluster_count"]
    bad_before, count_before = baseline["fatal_count"], baseline["cluster_count"]
    p = fisher_p(bad, count, bad_before, count_before)
    if not can_tell(count, count_before):
        yield NotJudged("fatal", too_few(count, count_before))
    elif p < ALPHA and bad >= least_bad_count:
        detail = (
            f"in {bad} of {count} recent clusters a server ended fatally, "
            f"against {bad_before} of {count_before}"
        )
        shares, counts = (bad_before / count_before, bad / count), (count_before, count)
        yield Finding(
            "fatal", "runs", shares, "share", counts, detail, recent["fatal_run_id"], p_value=p
        )


def _new_messages(cohort: Cohort, baseline: int, recent: int) -> Iterator[Outcome]:
    if baseline < MIN_BASELINE_RUNS_FOR_MESSAGES:
        yield NotJudged("new_message", too_few(recent, baseline))
        return
    for row in cohort.messages:
        template, count = row["template"], row["cluster_count"]
        if count >= cohort.least_bad_count:
            detail = (
                f"{count} of {recent} recent clusters print a new {row['severity']} message: "
                f"{template[:200]}{'...' if len(template) > 200 else ''}"
            )
            counts, example = (baseline, recent), (row["run_id"], row["seq"])
            yield Finding("new_message", template, (0, count), "runs", counts, detail, *example)


def _over_budget(cohort: Cohort) -> Iterator[Outcome]:
    for row in cohort.budgets:
        name, limit, worst = row["subject"], row["limit_s"], row["worst_s"]
        late, never = row["late_count"], 0 if row["is_foreign"] else row["never_count"]
        count = row["recent_count"] + never
        if not count:
            yield NotJudged("budget", f"no recent run reached {name}")
        elif late + never >= cohort.least_bad_count:
            detail = f"{late + never} of {count} recent clusters "
            if never:
                detail += f"were without {name} after its budget of {limit:g} s; "
                detail += f"in {never} it never came, though the log went on"
            else:
                detail += f"reached {name} after its budget of {limit:g} s, "
                detail += f"the slowest at {worst:.1f} s"
            counts, example = (row["baseline_count"], count), (row["run_id"], row["seq"])
            yield Finding("budget", name, (limit, worst), "s", counts, detail, *example)
